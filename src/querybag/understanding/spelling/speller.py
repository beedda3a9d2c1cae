"""Spelling correction in context: the likeliest reading of a query, given edits, splits and joins.

A number or a code is never edited. A word that the catalog has is edited only where its neighbours or the log say so.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import log
from typing import NamedTuple

import regex

from querybag.retrieval.generation import Statistics
from querybag.schema.memo import Memo
from querybag.text.analyzer import LETTER, stem
from querybag.text.folding import fold
from querybag.text.quantities import UNITS
from querybag.text.terms import key_of
from querybag.understanding.memory import Memory
from querybag.understanding.spelling.vocabulary import Vocabulary

# All costs are negative log probabilities. Raising one makes that kind of correction rarer.
SPLIT_COST = 2.0
JOIN_COST = 4.0
REAL_WORDS_JOIN_COST = 5.0  # "dry wall" is hardly a mistake, and finds "drywall" as it stands
UNKNOWN_COST, UNKNOWN_COST_PER_LETTER = 11.0, 1.3  # a long word is seldom near another by chance
INFLECTION_COST = 16.0  # a new form of a stem that the catalog has
COMMON_WORD_COST, RARE_WORD_COST = 10.0, 16.0  # a word of the language at large, which this catalog happens to lack
COMMON_WORD_EDIT_COST = 2.0  # so that only context turns "pen" into "pin"
MIN_CORPUS_WORDS, MIN_LOGGED_QUERIES = 100_000, 5000  # or every word of a small catalog or log would look common
LOG_SHARE = 0.2  # shoppers' words are likelier than the catalog alone shows
FORM_SHARE = 0.1  # of its stem's count, for a form that the catalog lacks
CONTEXT_SHARE = 0.5
FORM_POWER = 0.5  # pairs are counted by stem; this is how far a rare form of the stem is doubted
FOREIGN_COST, SLIGHT_SLIP, MIN_FOREIGN_LETTERS = 2.0, 4.5, 6  # for an edit to a word that the catalog lacks
MIN_ATTACHED_COUNT = 3  # in the catalog, for a word to be set apart from a number that touches it
# For editing a known word: one of the language at large, one that may be the catalog's own slip, and one that the
# log shows to be a slip.
KNOWN_WORD_EDIT_COST, KNOWN_SLIP_EDIT_COST, LEARNED_EDIT_COST = 1.0, -1.9, 0.1
MAX_CATALOG_SLIPS, MISPLACED_SLIP = 2, 5.5
MAX_MISPLACED_WORDS = 7  # in a sentence, most neighbours are new to the catalog
MIN_EDITED_LETTERS = 3
MAX_WORDS, MAX_LETTERS = 32, 30

_CHUNK = regex.compile(r"\S+")
_WORD = regex.compile(rf"(?<![\w']){LETTER}+(?![\w'])", regex.V1)
_NOT_PROSE = regex.compile(r"[\d_@]|\w\.\w")
_ATTACHED = regex.compile(
    r"(?<!\S)(?:[\d./x]*\d(?P<word>[a-z]{4,})|(?P<word>[a-z]{4,})\d{1,2}(?:x\d+)*)(?!\S)", regex.I
)
_CONSONANTS = regex.compile(r"[b-df-hj-np-tv-xz]+")

Changes = tuple[tuple[int, int, str], ...]  # start, end, replacement


class Reading(NamedTuple):
    cost: float
    last: str  # the stem that the next word follows; empty if there is none
    changes: Changes
    doubt: float  # the cost of the changes alone


class Speller:
    def __init__(
        self,
        statistics: Statistics,
        catalog: Vocabulary,
        dictionary: Vocabulary,
        memory: Memory,
        pieces: Callable[[str], int],
    ) -> None:
        """`pieces` says how many pieces the encoder cuts a word into; a common word is one."""
        self._statistics, self._catalog, self._dictionary = statistics, catalog, dictionary
        self._logged, self._logged_terms = memory.words, memory.terms
        self._slips = memory.slips
        # Where the log shows that unknown words are seldom typos, keeping one costs less.
        self._unknown_cost = UNKNOWN_COST + 2 * min(log(2 * memory.typo_share), 0)
        self._pieces, self._entries = pieces, Memo[float]()
        self._queries = max(len(memory.bags), MIN_LOGGED_QUERIES)

    def correct(self, query: str, language: str, kept: frozenset[str]) -> tuple[Changes, float]:
        """What to change in the query, and how doubtful that is: 0 where nothing is changed.

        A word with one of the `kept` stems stays as it is.
        """
        changes, doubt = self._likeliest(query, language, kept)
        return tuple(sorted((*changes, *self._detached(query, language, kept)))), doubt

    def _detached(self, query: str, language: str, kept: frozenset[str]) -> Iterator[tuple[int, int, str]]:
        """A space between a number and a whole word, as in "5gallon". The number stays as it is."""
        for found in _ATTACHED.finditer(query):
            word = found["word"].lower()
            if stem(word, language) in kept:
                continue
            if word in UNITS or (self.is_word(word, language) and self._count(word, language) >= MIN_ATTACHED_COUNT):
                cut = found.start("word") if found.end("word") == found.end() else found.end("word")
                yield *found.span(), f"{query[found.start() : cut]} {query[cut : found.end()]}".lower()

    def _likeliest(self, query: str, language: str, kept: frozenset[str]) -> tuple[Changes, float]:
        spans = [
            word.span()
            for chunk in _CHUNK.finditer(query)
            if not _NOT_PROSE.search(chunk[0])
            for word in _WORD.finditer(query, *chunk.span())
        ][:MAX_WORDS]
        words = [fold(query[start:end]) for start, end in spans]
        touching = [query[left[1] : right[0]].isspace() for left, right in pairwise(spans)]
        options = [list(self._options(words, place, touching, language)) for place in range(len(words))]
        for place in (place for place, word in enumerate(words) if kept and stem(word, language) in kept):
            for start in range(max(place - 2, 0), place + 1):  # the first option is the word itself
                options[start][1:] = [option for option in options[start][1:] if start + option[0] <= place]
        if all(len(choices) == 1 for choices in options):
            return (), 0.0
        costs = Memo[float]()
        readings: list[dict[str, Reading]] = [{"": Reading(0.0, "", (), 0.0)}, *({} for _ in words)]
        for place, choices in enumerate(options):
            for taken, written, cost in choices:
                change = ((spans[place][0], spans[place + taken - 1][1], " ".join(written)),) if cost else ()
                for before in readings[place].values():
                    total, last = before.cost + cost, before.last
                    for word in written:
                        total += costs(self._cost, word, last, language)
                        last = stem(word, language) if self._knows(word, language) else ""  # a typo is no context
                    if total < readings[place + taken].get(last, (float("inf"),))[0]:
                        readings[place + taken][last] = Reading(
                            total, last, before.changes + change, before.doubt + cost
                        )
        best = min(readings[-1].values())
        return best.changes, best.doubt

    def _options(
        self, words: list[str], place: int, touching: list[bool], language: str
    ) -> Iterator[tuple[int, tuple[str, ...], float]]:
        """The ways to read on from a word: how many words each takes, what it writes, and its cost."""
        word = words[place]
        yield 1, (word,), 0.0
        for taken in (2, 3):
            parts = words[place : place + taken]
            if (
                len(parts) == taken
                and all(touching[place : place + taken - 1])
                and self._count("".join(parts), language)
            ):
                real = all(
                    len(part) > 2 and (self._knows(part, language) or self.is_word(part, language)) for part in parts
                )
                yield taken, ("".join(parts),), (taken - 1) * (REAL_WORDS_JOIN_COST if real else JOIN_COST)
        is_code = _CONSONANTS.fullmatch(word)
        if is_code or not MIN_EDITED_LETTERS <= len(word) <= MAX_LETTERS:
            return
        if self._knows(word, language):
            yield from ((1, (near,), cost) for near, cost in self._misplaced(words, place, language))
            return
        common = COMMON_WORD_EDIT_COST * self.is_word(word, language)
        for near, cost in self._near(word, language).items():
            yield 1, (near,), cost + common
        for cut in range(2, len(word) - 1):
            left, right = word[:cut], word[cut:]
            if self._count(left, language) and self._count(right, language):
                yield 1, (left, right), SPLIT_COST * (1 + (min(cut, len(word) - cut) < 3)) + common

    def _misplaced(self, words: list[str], place: int, language: str) -> Iterator[tuple[str, float]]:
        """A known word can be a slip too, if it never stands beside its neighbours and a word near it often does."""
        word, own = words[place], stem(words[place], language)
        beside = [stem(words[at], language) for at in (place - 1, place + 1) if 0 <= at < len(words)]

        def together(term: str) -> float:
            return sum(self._in_catalog(other + term) + self._in_catalog(term + other) for other in beside)

        if word in UNITS or (usual := together(own)) > MAX_CATALOG_SLIPS:
            return
        if learned := self._slips.get(f"{language}:{word}"):
            yield learned, LEARNED_EDIT_COST
        is_word = self._dictionary.has(word, language) or not self._dictionary.total
        if beside and len(words) <= MAX_MISPLACED_WORDS and not (is_word and usual):
            for near, cost in self._catalog.near(word, language, 1 if is_word else 2).items():
                meant = stem(near, language)
                if cost <= MISPLACED_SLIP and meant != own and together(meant) > usual:
                    yield near, cost + (KNOWN_WORD_EDIT_COST if is_word else KNOWN_SLIP_EDIT_COST)

    def _in_catalog(self, term: str) -> float:
        return self._statistics.frequencies.get(key_of(term))

    def _near(self, word: str, language: str) -> dict[str, float]:
        """A word of the language at large is offered only for a slight slip, or if the catalog has its stem."""
        general = {
            near: cost + FOREIGN_COST
            for near, cost in self._dictionary.near(word, language, 2).items()
            if self._knows(near, language) or (cost <= SLIGHT_SLIP and len(word) >= MIN_FOREIGN_LETTERS)
        }
        return {**general, **self._logged.near(word, language), **self._catalog.near(word, language)}

    def _look_up(self, word: str, language: str) -> float:
        """How common a word is, or -1 if it is unknown. Another form of a catalog word is known if it is a word."""
        count = max(self._catalog.count(word, language), self._logged.count(word, language), -(word not in UNITS))
        if count < 1:  # it may have come with a document since the last training
            count = self._statistics.words.get(key_of(f"{language}:{word}")) or count
        is_plural = word.endswith("s") and self._catalog.count(word[:-1], language) > 1 and word[-2] != "s"
        if count < 0 and (is_plural or self._dictionary.has(word, language)):
            return FORM_SHARE * self._statistics.frequencies.get(key_of(stem(word, language))) or -1
        return count

    def is_word(self, word: str, language: str) -> bool:
        """Of the language at large."""
        return len(word) > 2 and (self._pieces(word) == 1 or self._dictionary.has(word, language))

    def _knows(self, word: str, language: str) -> bool:
        return self._entries(self._look_up, word, language) >= 0

    def _count(self, word: str, language: str) -> float:
        return max(self._entries(self._look_up, word, language), 0)

    def _frequency(self, term: str) -> float:
        key = key_of(term)
        return self._statistics.frequencies.get(key) + self._logged_terms.get(key)

    def _cost(self, word: str, last: str, language: str) -> float:
        own = stem(word, language)
        if self._knows(word, language):
            count, key = max(self._count(word, language), 1), key_of(own)
            asked = self._logged_terms.get(key) * min(count / (self._statistics.frequencies.get(key) + 1), 1)
            cost = -log(count / max(self._catalog.total, MIN_CORPUS_WORDS) + LOG_SHARE * asked / self._queries)
        elif self.is_word(word, language):
            share = max(self._dictionary.count(word, language), 1) / max(self._dictionary.total, 1)
            cost = (
                COMMON_WORD_COST if self._pieces(word) == 1 else min(max(-log(share), COMMON_WORD_COST), RARE_WORD_COST)
            )
        else:
            cost = self._unknown_cost + UNKNOWN_COST_PER_LETTER * len(word)
            return min(cost, INFLECTION_COST) if self._catalog.has(own, language) else cost
        together = self._frequency(last + own) + self._frequency(own + last) / 2 if last else 0
        if not together:
            return cost
        form = (self._count(word, language) + 1) / (self._statistics.frequencies.get(key_of(own)) + 1)
        share = min(together / (self._frequency(last) + 1), 1) * min(form, 1) ** FORM_POWER
        return min(cost, -log(CONTEXT_SHARE * share))
