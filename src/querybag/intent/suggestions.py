"""Complete what a user has typed so far, from successful queries and then from the catalog's phrases."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import regex

from querybag.store.columns import Strings
from querybag.store.lists import Lists, among
from querybag.text.analyzer import UNSPACED
from querybag.text.folding import fold

MAX_WORDS = 12
LOGGED_BONUS = 12.0  # beside the logarithm of a count, so a logged query comes before any phrase of the catalog's
EDIT_COST, START_BONUS, LENGTH_COST = 30.0, 1.5, 0.3  # so a completion as typed comes before any that needs an edit
_WORD = regex.compile(rf"{UNSPACED}|[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]+", regex.V1)


class Phrase(NamedTuple):
    text: str
    weight: float
    group: int  # of those in one group, only the best is offered


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text).replace("'", ""))[:MAX_WORDS]


@dataclass(frozen=True)
class Suggestions:
    texts: Strings
    weights: np.ndarray
    groups: np.ndarray
    words: Strings  # sorted
    holders: Lists  # word -> texts, by a bonus if they start with it

    @classmethod
    def of(cls, phrases: Iterable[Phrase]) -> Self:
        listed = list(phrases)
        split = [_words(phrase.text) for phrase in listed]
        numbers = {word: number for number, word in enumerate(sorted({word for words in split for word in words}))}
        entries = [(numbers[word], row, word == words[0]) for row, words in enumerate(split) for word in set(words)]
        owners, rows, first = np.array(sorted(entries), np.int64).reshape(-1, 3).T
        return cls(
            Strings.of(phrase.text for phrase in listed),
            np.array([phrase.weight - LENGTH_COST * len(words) for phrase, words in zip(listed, split, strict=True)]),
            np.array([phrase.group for phrase in listed], np.int64),
            Strings.of(numbers),
            Lists.of(owners, rows, START_BONUS * first, (len(numbers), len(listed))),
        )

    def complete(self, typed: str, count: int) -> list[str]:
        words = _words(typed)
        if not words:
            return [] if typed.strip() else self._best(np.arange(len(self.weights)), self.weights, count)
        found: list[str] = []
        for tolerant in (False, True):
            if len(found) < count:
                found = self._best(*self._matching(words, not typed[-1].isspace(), tolerant), count)
        return found

    @cached_property
    def _vocabulary(self) -> list[str]:
        return list(self.words)

    def _matching(self, words: list[str], unfinished: bool, tolerant: bool) -> tuple[np.ndarray, np.ndarray]:
        """The texts that have something for each word, with their scores."""
        rows, scores = np.empty(0, np.int64), np.empty(0)
        for place, word in enumerate(words):
            numbers, edits = self._meant(word, unfinished and place == len(words) - 1, tolerant)
            sizes = self.holders.sizes(numbers)
            entries = np.repeat(self.holders.offsets[numbers] - np.cumsum(sizes) + sizes, sizes) + np.arange(
                sizes.sum()
            )
            own = self.holders.weights[entries] * (place == 0) - EDIT_COST * edits.repeat(sizes)
            order = np.argsort(-own, kind="stable")
            having, best = np.unique(self.holders.items[entries][order], return_index=True)
            if place == 0:
                rows, scores = having, self.weights[having]
            kept = among(rows, having)
            rows = rows[kept]
            scores = scores[kept] + own[order][best][having.searchsorted(rows)]
        return rows, scores

    def _meant(self, word: str, unfinished: bool, tolerant: bool) -> tuple[np.ndarray, np.ndarray]:
        """The words that a typed one may be, or be the start of, and the edits that each takes."""
        vocabulary = self._vocabulary
        start = bisect_left(vocabulary, word)
        exact = np.arange(start, bisect_left(vocabulary, word + ("\U0010ffff" if unfinished else "\0"), start))
        allowed = 0 if len(word) < 4 or not word.isalpha() else 1 if len(word) < 7 else 2
        if not tolerant or not allowed or len(exact):  # a word that is right is not taken for another
            return exact, np.zeros(len(exact))
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        sizes = range(len(word) - 1, len(word) + 2) if unfinished else [None]
        rows = (
            process.cdist([word], self._starts(size), scorer=OSA.distance, score_cutoff=allowed)[0] for size in sizes
        )
        edits = np.min(list(rows), axis=0)
        near = np.flatnonzero(edits <= min(allowed, edits.min(initial=allowed)))
        return near, edits[near].astype(np.float64)

    def _starts(self, size: int | None) -> list[str]:
        return [word[:size] for word in self._vocabulary]

    def _best(self, rows: np.ndarray, scores: np.ndarray, count: int) -> list[str]:
        rows = rows[np.argsort(-scores, kind="stable")]
        return self.texts.take(rows[np.sort(np.unique(self.groups[rows], return_index=True)[1])[:count]])
