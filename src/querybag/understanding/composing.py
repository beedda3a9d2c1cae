"""A query's base vector without running the encoder: a sum over its words, each through one linear map.

The map is a ridge regression to the encoder's own vectors of phrases from the titles.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.retrieval.documents import language_of, text_of
from querybag.retrieval.generation import Generation
from querybag.store.vectors import Vectors, unit
from querybag.text.analyzer import Token, analyze
from querybag.understanding.words import TitleWords

# In a smaller catalog more queries lack a match by words, so the encoder's finer sense decides more of them.
MIN_DOCUMENTS = 10_000
MAX_WORDS = 8  # a longer query is a sentence, which is more than its words
MIN_LETTERS = 3  # an unknown word of this length may be what the query is about
PHRASES, PHRASE_WORDS, RIDGE = 6000, (2, 5), 3.0


@dataclass(frozen=True)
class Composer:
    vectors: Vectors  # for each title word, what it adds to a phrase; none if every query goes to the encoder
    checked_on: int = 0  # how many queries with feedback have shown that it does no harm

    @classmethod
    def none(cls) -> Self:
        return cls(Vectors.of(np.zeros((0, 1))))

    @classmethod
    def fit(cls, generation: Generation, words: TitleWords, encoder: Encoder) -> Self:
        if len(generation) < MIN_DOCUMENTS or not generation.settings.compose_queries:
            return cls.none()
        phrases = title_phrases(generation, PHRASES, PHRASE_WORDS)
        known = {text: rows for text, tokens in phrases.items() if (rows := _rows(words, tokens, False))}
        if len(known) < PHRASES / 4:
            return cls.none()
        sums = np.array([words.vectors[np.array(rows)].sum(axis=0) / len(rows) ** 0.5 for rows in known.values()])
        mapping = np.linalg.solve(sums.T @ sums + RIDGE * np.eye(sums.shape[1]), sums.T @ encoder.queries(list(known)))
        return cls(words.vectors.mapped(lambda block: block @ mapping.astype(np.float32)))

    def vector(self, tokens: list[Token], words: TitleWords, *, misspelled: bool = False) -> np.ndarray | None:
        """None if it takes the encoder. A word that is `misspelled` has been read another way, so it is left out."""
        rows = _rows(words, tokens, misspelled) if len(self.vectors) and len(tokens) <= MAX_WORDS else []
        if not rows:
            return None
        vectors = words.vectors if len(rows) == len(tokens) == 1 else self.vectors
        return unit(vectors.total(np.array(rows), np.ones(len(rows), np.float32)))


def _rows(words: TitleWords, tokens: list[Token], misspelled: bool) -> list[int]:
    """Those of its words and units. None if a word is unknown, or if it has only numbers."""
    rows, has_word = [], False
    for token in tokens:
        row = words.row_of(token.word, token.stem, alone=len(tokens) == 1)
        if token.is_number:
            rows += [row, words.row_of(token.extras[1], token.extras[1])] if token.written != token.word else [row]
        elif row >= 0:
            rows.append(row)
            has_word = True
        elif not misspelled and (len(token.word) >= MIN_LETTERS or not token.word.isascii()):
            return []
    return [row for row in rows if row >= 0] * has_word


def title_phrases(generation: Generation, count: int, sizes: tuple[int, int]) -> dict[str, list[Token]]:
    """At most `count`."""
    random, phrases = np.random.default_rng(generation.settings.seed), {}
    for number, fields in enumerate(generation.fields_of(random.integers(len(generation), size=count))):
        text = phrase_of(text_of(fields.get("title", "")).lower().split(), sizes, random, is_run=bool(number % 2))
        phrases[text] = analyze(text, language_of(fields, generation.settings))
    return phrases


def phrase_of(words: list[str], sizes: tuple[int, int], random: np.random.Generator, *, is_run: bool) -> str:
    """A run of the words, or some from all over."""
    size = int(random.integers(sizes[0], sizes[1] + 1))
    start = int(random.integers(max(len(words) - size, 0) + 1))
    places = range(len(words))[start : start + size] if is_run else random.permutation(len(words))[:size]
    return " ".join(words[place] for place in sorted(places))
