"""Spelling correction in context: the likeliest reading of a query, given edits, splits and joins.

A word that the catalog has is never edited, and nothing that touches a digit is changed at all.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from math import log
from typing import NamedTuple

import regex

from querybag.retrieval.generation import Statistics
from querybag.text.analyzer import LETTER, stem
from querybag.text.folding import fold
from querybag.text.quantities import UNITS
from querybag.text.terms import key_of
from querybag.understanding.memory import Memory
from querybag.understanding.vocabulary import Vocabulary

# All costs are negative log probabilities. Raising one makes that kind of correction rarer.
SPLIT_COST = 2.0
JOIN_COST = 4.0
REAL_WORDS_JOIN_COST = 12.0  # "bath tub" is no mistake, and finds "bathtub" as it stands
UNKNOWN_COST, UNKNOWN_COST_PER_LETTER = 10.0, 1.3  # a long word is seldom near another by chance
INFLECTION_COST = 14.0  # a new form of a stem that the catalog has
COMMON_WORD_COST = 10.0  # a word of the language at large, which this catalog happens to lack
COMMON_WORD_EDIT_COST = 3.0  # so that only context turns "pen" into "pin"
MIN_CORPUS_WORDS = 100_000  # or every word of a small catalog would look common
CONTEXT_SHARE = 0.5
MIN_EDITED_LETTERS = 3
REMEMBERED_WORDS = 2**15
MAX_WORDS, MAX_LETTERS = 32, 30

_CHUNK = regex.compile(r"\S+")
_WORD = regex.compile(rf"(?<![\w']){LETTER}+(?![\w'])", regex.V1)
_NOT_PROSE = regex.compile(r"[\d_@]|\w\.\w")
_CONSONANTS = regex.compile(r"[b-df-hj-np-tv-xz]+")


class Reading(NamedTuple):
    cost: float
    last: str  # the stem that the next word follows; empty if there is none
    changes: tuple[tuple[int, int, str], ...]  # start, end, replacement
    doubt: float  # the cost of the changes alone


class Speller:
    def __init__(
        self, statistics: Statistics, catalog: Vocabulary, memory: Memory, pieces: Callable[[str], int]
    ) -> None:
        """`pieces` says how many pieces the encoder cuts a word into; a common word is one."""
        self._statistics, self._catalog, self._logged, self._logged_terms = (
            statistics,
            catalog,
            memory.words,
            memory.terms,
        )
        # Where the log shows that unknown words are seldom typos, keeping one costs less.
        self._unknown_cost = UNKNOWN_COST + 2 * min(log(2 * memory.typo_share), 0)
        remembered = lru_cache(REMEMBERED_WORDS)
        self._pieces, self._entry = remembered(pieces), remembered(self._look_up)

    def correct(self, query: str, language: str) -> tuple[str, float]:
        """The corrected query, and how doubtful the correction is: 0 where nothing was changed."""
        spans = [
            word.span()
            for chunk in _CHUNK.finditer(query)
            if not _NOT_PROSE.search(chunk[0])
            for word in _WORD.finditer(query, *chunk.span())
        ][:MAX_WORDS]
        words = [fold(query[start:end]) for start, end in spans]
        touching = [query[left[1] : right[0]].isspace() for left, right in pairwise(spans)]
        options = [list(self._options(words, place, touching, language)) for place in range(len(words))]
        if all(len(choices) == 1 for choices in options):
            return query, 0.0
        readings: list[dict[str, Reading]] = [{"": Reading(0.0, "", (), 0.0)}, *({} for _ in words)]
        for place, choices in enumerate(options):
            for taken, written, cost in choices:
                change = ((spans[place][0], spans[place + taken - 1][1], " ".join(written)),) if cost else ()
                for before in readings[place].values():
                    total, last = before.cost + cost, before.last
                    for word in written:
                        total, last = total + self._cost(word, last, language), stem(word, language)
                    if total < readings[place + taken].get(last, (float("inf"),))[0]:
                        readings[place + taken][last] = Reading(
                            total, last, before.changes + change, before.doubt + cost
                        )
        best = min(readings[-1].values())
        for start, end, replacement in reversed(best.changes):
            query = query[:start] + replacement + query[end:]
        return query, best.doubt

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
                real = all(len(part) > 2 and (self._knows(part, language) or self._pieces(part) == 1) for part in parts)
                yield taken, ("".join(parts),), (taken - 1) * (REAL_WORDS_JOIN_COST if real else JOIN_COST)
        is_code = _CONSONANTS.fullmatch(word)
        if self._knows(word, language) or is_code or not MIN_EDITED_LETTERS <= len(word) <= MAX_LETTERS:
            return
        common = COMMON_WORD_EDIT_COST * (self._pieces(word) == 1)
        for near, cost in {**self._logged.near(word, language), **self._catalog.near(word, language)}.items():
            yield 1, (near,), cost + common
        for cut in range(2, len(word) - 1):
            if self._count(word[:cut], language) and self._count(word[cut:], language):
                yield 1, (word[:cut], word[cut:]), SPLIT_COST * (1 + (min(cut, len(word) - cut) < 3)) + common

    def _look_up(self, word: str, language: str) -> float:
        return max(self._catalog.count(word, language), self._logged.count(word, language), -(word not in UNITS))

    def _knows(self, word: str, language: str) -> bool:
        return self._entry(word, language) >= 0

    def _count(self, word: str, language: str) -> float:
        return max(self._entry(word, language), 0)

    def _frequency(self, term: str) -> float:
        key = key_of(term)
        return self._statistics.frequencies.get(key) + self._logged_terms.get(key)

    def _cost(self, word: str, last: str, language: str) -> float:
        own = stem(word, language)
        if self._knows(word, language):
            cost = -log(max(self._count(word, language), 1) / max(self._catalog.total, MIN_CORPUS_WORDS))
        elif self._pieces(word) == 1 and len(word) > 2:
            cost = COMMON_WORD_COST
        else:
            cost = self._unknown_cost + UNKNOWN_COST_PER_LETTER * len(word)
            return min(cost, INFLECTION_COST) if self._catalog.has(own, language) else cost
        together = self._frequency(last + own) + self._frequency(own + last) / 2 if last else 0
        if not together:
            return cost
        return min(cost, -log(CONTEXT_SHARE * min(together / (self._frequency(last) + 1), 1)))
