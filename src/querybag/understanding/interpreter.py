"""Text to meaning, once per query and before any retrieval."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from querybag.encoders.encoder import Encoder
from querybag.retrieval.generation import Statistics
from querybag.store.vectors import top, unit
from querybag.text import grammar, terms
from querybag.text.analyzer import Token, analyze, language_code
from querybag.text.folding import fold, unfolded
from querybag.text.terms import query_key
from querybag.understanding.composing import Composer
from querybag.understanding.floors import Floors
from querybag.understanding.memory import Memory
from querybag.understanding.names import Names
from querybag.understanding.neighbours import NEIGHBOURS, Prediction, predict
from querybag.understanding.rulebook import Rulebooks
from querybag.understanding.spelling.speller import Changes, Speller
from querybag.understanding.spelling.vocabulary import Vocabulary
from querybag.understanding.synonyms import Synonym
from querybag.understanding.table import QueryTable
from querybag.understanding.words import TitleWords

DEFAULT_BLEND = [1.0, 1.0, 0.3, 0.5]
GIBBERISH_LETTERS = 2.0  # per piece of the encoder's; a real word has about one more
JARGON_PIECES, JARGON_LETTERS = 2, 8  # the encoder cuts nonsense into more; a word this long may have one more
_SHORT_NAME = regex.compile(r"[a-z]{2,3}[0-9]{1,2}(?: [a-z]{2,3}[0-9]{0,2})?")  # "mp3", "mw3 ps3"
_KEY_RUNS = "qwertyuiop asdfghjkl zxcvbnm abcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class CatalogLessons:
    """What is learned from the catalog alone. `train` starts from it again."""

    source: str  # a digest of the text and the vectors
    floors: Floors
    vocabulary: Vocabulary
    dictionary: Vocabulary  # of its languages at large
    title_words: TitleWords
    composer: Composer
    table: QueryTable
    names: Names

    def is_like(self, other: CatalogLessons) -> bool:
        return self.source == other.source and len(self.composer.vectors) == len(other.composer.vectors)


@dataclass(frozen=True)
class QueryModel:
    catalog: CatalogLessons
    table: QueryTable  # the catalog's table, taught further by the bags
    memory: Memory
    blend: list[float]  # of the base vector, the table's, the neighbours' centroid and the bridge's


class Shortlists(NamedTuple):
    """What the two searches by vector came to for a head query, ascending."""

    neighbours: np.ndarray
    documents: np.ndarray


@dataclass(frozen=True)
class Wording:
    query: str
    corrected: str
    language: str
    doubt: float  # of the correction; 0 if there is none
    typed: list[Token]
    tokens: list[Token]
    changes: Changes
    shortlists: Shortlists | None = None

    @cached_property
    def keys(self) -> list[int]:
        """By which it would be known: as typed, and as corrected if that is another."""
        forms = [self.typed] if self.tokens is self.typed else [self.typed, self.tokens]
        return list(dict.fromkeys([query_key(tokens, self.language) for tokens in forms]))

    def typed_span(self, start: int, end: int) -> tuple[int, int]:
        """Where a stretch of the corrected query, in its tokens' terms, was typed."""
        start, end = unfolded(self.corrected, start, end)
        for first, last, written in self.changes:  # each moves what follows it back to its typed place
            growth, is_split = len(written) - (last - first), written.replace(" ", "") == self.query[first:last].lower()
            if start >= first + len(written):
                start -= growth
            elif start > first:
                start = start - written.count(" ", 0, start - first) if is_split else first
            if end >= first + len(written):
                end -= growth
            elif end > first:
                end = end - written.count(" ", 0, end - first) if is_split else last
        return start, end


@dataclass(frozen=True)
class Meaning:
    wording: Wording
    typed: np.ndarray  # the base vector of the query as typed
    corrected: np.ndarray
    base: np.ndarray  # between the two: a correction can be wrong
    table: np.ndarray
    bridged: np.ndarray
    familiarity: float  # the share of its words that the catalog has
    prediction: Prediction
    parts: np.ndarray  # what `vector` is blended from; the table counts as far as it knows the words
    vector: np.ndarray


class Interpreter:
    def __init__(
        self,
        model: QueryModel,
        statistics: Statistics,
        encoder: Encoder,
        language: str,
        rulebooks: Rulebooks,
        encode: Callable[[str], np.ndarray],
    ) -> None:
        """`encode` gives what the encoder would, which it may have at hand."""
        self.model, self.statistics, self.encode = model, statistics, encode
        self.rulebooks = rulebooks
        self._vocabularies = (model.catalog.vocabulary, model.memory.words)
        spoken = [*model.catalog.vocabulary.languages, *model.memory.spoken]
        self._languages = sorted(dict.fromkeys(spoken), key=lambda other: other != language) or [language]
        self._pieces = encoder.pieces
        self._speller = Speller(
            statistics, model.catalog.vocabulary, model.catalog.dictionary, model.memory, encoder.pieces
        )

    def read(self, query: str, language: str | None, *, corrected: bool = True) -> Wording:
        language = language_code(language) if language else self._likeliest_language(query)
        book = self.rulebooks[language]
        changes, doubt = self._speller.correct(query, language, book.kept) if corrected else ((), 0.0)
        wording = self.worded(query, language, changes, doubt)
        return (
            self.worded(query, language, (), 0.0) if changes and book.apart(wording.typed, wording.tokens) else wording
        )

    def worded(
        self, query: str, language: str, changes: Changes, doubt: float, shortlists: Shortlists | None = None
    ) -> Wording:
        text, typed = query, analyze(query, language)
        for start, end, replacement in reversed(changes):
            text = text[:start] + replacement + text[end:]
        tokens = analyze(text, language) if changes else typed
        return Wording(query, text, language, doubt, typed, tokens, changes, shortlists)

    def understand(self, wording: Wording, *, pooled: bool = True) -> Meaning:
        forms = [self.encode(text) if own is None else own for text, own in self._composed(wording).items()]
        corrected, typed = forms[0], forms[-1]
        base, table = unit(typed + corrected), self.model.table.embed(wording.tokens)
        own = sorted(self.bag_rows(wording))
        pool = self.model.memory.classes.pool(own) if pooled else dict.fromkeys(own, 1.0)
        known = [self.statistics.frequencies.get(terms.key_of(token.stem)) > 0 for token in wording.typed]
        language = terms.key_of(wording.language)
        barred = self._barred(wording, base, pool)
        pool = {row: worth for row, worth in pool.items() if row not in barred}
        near = wording.shortlists.neighbours if wording.shortlists else None
        prediction = predict(self.model.memory, pool, barred, wording.tokens, language, base, table, near)
        bridged, familiarity = self.model.memory.bridge.vector(base), sum(known) / max(len(known), 1)
        parts = np.array([base, familiarity * table, prediction.centroid, bridged])
        vector = unit(np.array(self.model.blend, np.float32) @ parts)
        return Meaning(wording, typed, corrected, base, table, bridged, familiarity, prediction, parts, vector)

    def encoded_texts(self, wording: Wording) -> list[str]:
        """The forms of the query whose vectors cannot be composed."""
        return [text for text, vector in self._composed(wording).items() if vector is None]

    def sense(self, meaning: Meaning) -> float:
        """1 if the catalog, the log or the language has a word of the query; 0 if the encoder cuts all to letters."""
        wording = meaning.wording
        words = [token.word for token in wording.tokens]
        if meaning.familiarity or meaning.prediction.evidence:
            return 1.0
        if any(
            known.has(word, wording.language)
            for known in (*self._vocabularies, self.model.catalog.dictionary)
            for word in words
        ):
            return 1.0
        letters = max(len(word) / max(self._pieces(word), 1) for word in words)
        return min(max(letters - GIBBERISH_LETTERS, 0.0), 1.0)

    def has_word(self, wording: Wording) -> bool:
        """Whether the catalog, the log or the language has a word of the query. If none has, it may be nonsense."""
        language, frequencies, memory = wording.language, self.statistics.frequencies, self.model.memory
        words = grammar.words(wording.tokens, language)
        measures = [token.written for token in wording.tokens if token.written != token.word]
        keys = map(terms.key_of, [*(token.stem for token in words), *measures])
        if (
            any(frequencies.get(key) or memory.terms.get(key) for key in keys)
            or self.bag_row(wording.typed, language) >= 0
        ):
            return True
        typed = [token.word for token in words if token.word not in _KEY_RUNS and len(set(token.word)) > 1]
        if any(self._speller.is_word(word, language) for word in typed):
            return True
        most = JARGON_PIECES + (len("".join(typed)) >= JARGON_LETTERS)  # jargon has few: "rgb", "downvote"
        is_short_name = bool(_SHORT_NAME.fullmatch(fold(wording.corrected).strip()))
        return is_short_name or (bool(typed) and self._pieces(wording.corrected) <= most)

    def synonyms(self, wording: Wording) -> list[Synonym]:
        """The mined ones that no rule forbids."""
        tokens, language, book = wording.tokens, wording.language, self.rulebooks[wording.language]
        return [
            found
            for found in self.model.memory.synonyms.find(tokens, language)
            if not book.apart(tokens[found.first : found.last + 1], analyze(found.words, language))
        ]

    def is_apart(self, wording: Wording, row: int) -> bool:
        """Whether a rule forbids equating the query with a known one."""
        book = self.rulebooks[wording.language]
        return book.opposes(wording.tokens) and book.apart(
            wording.tokens, analyze(self.model.memory.bags.queries[row], wording.language)
        )

    def _composed(self, wording: Wording) -> dict[str, np.ndarray | None]:
        """The base vector of the corrected query, and of the typed one if that is another."""
        composer, words = self.model.catalog.composer, self.model.catalog.title_words
        forms = {wording.corrected: composer.vector(wording.tokens, words)}
        if wording.corrected != wording.query:
            forms[wording.query] = composer.vector(wording.typed, words, misspelled=bool(wording.changes))
        return forms

    def _barred(self, wording: Wording, base: np.ndarray, pool: dict[int, float]) -> list[int]:
        if not self.rulebooks[wording.language].opposes(wording.tokens):
            return []
        near = top(self.model.memory.vectors.dot(base), 2 * NEIGHBOURS).tolist()
        return [row for row in {*near, *pool} if self.is_apart(wording, row)]

    def bag_row(self, tokens: list[Token], language: str) -> int:
        """The query's row among the bags, or -1."""
        return int(self.model.memory.bags.rows.get(query_key(tokens, language)))

    def bag_rows(self, wording: Wording) -> list[int]:
        """Those that it has: as typed, then as corrected."""
        return [int(row) for row in map(self.model.memory.bags.rows.get, wording.keys) if row >= 0]

    def _likeliest_language(self, query: str) -> str:
        """The one that has a bag for the query, or else knows most of its words; on a tie, the index's own."""
        if len(self._languages) == 1:
            return self._languages[0]

        def fit(language: str) -> tuple[bool, int]:
            tokens = analyze(query, language)
            known = [any(words.has(token.word, language) for words in self._vocabularies) for token in tokens]
            return self.bag_row(tokens, language) >= 0, sum(known)

        return max(self._languages, key=fit)
