"""The words lane: BM25F over a query's stems, pairs, quantities and model numbers."""

import numpy as np

from querybag.retrieval.generation import Generation
from querybag.store.compiled import compiled
from querybag.store.lists import union
from querybag.text import terms
from querybag.text.analyzer import Token

PAIR_WEIGHT, EXTRA_WEIGHT = 0.25, 0.3  # beside a word's 1
COMPOUND_WEIGHT = 0.8  # a pair that the catalog also writes as one word: "bath tub" asks for "bathtub"
_ROWS_AT_ONCE = 4096  # their sums fit in the processor's nearest cache


class Words:
    def __init__(self, generation: Generation, tokens: list[Token]) -> None:
        weights = dict.fromkeys(terms.extras(tokens), EXTRA_WEIGHT)
        for pair in terms.pairs(tokens):
            weights[pair] = COMPOUND_WEIGHT if generation.stems.get(terms.key_of(pair)) else PAIR_WEIGHT
        weights |= {token.stem: 1.0 for token in tokens}
        self._generation, self._keys = generation, terms.keys_of(weights)
        self._factors = generation.statistics.rarity(self._keys) * np.array([*weights.values()], np.float32)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return (self._generation.documents.find(rows, self._keys)[0] * self._factors).sum(axis=1)

    def best(self, count: int, allowed: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ascending rows with their scores. Among them are the `count` best allowed ones, and the `others`."""
        postings, settled = self._generation.postings, self._generation.settled
        wanted, lists = union(np.empty(0, np.int64), *others), postings.lists
        arrays = lists.offsets, lists.items, lists.weights, postings.numbers[self._keys], self._factors
        if len(allowed) == settled:
            return _best(*arrays, count, allowed, wanted)
        late = postings.late(self._keys)
        late = union(wanted[wanted >= settled], late[allowed[late]])
        rows, scores = _best(*arrays, count, allowed, wanted[wanted < settled])
        return np.append(rows, late), np.append(scores, self.scores(late))


@compiled
def _best(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    lists: np.ndarray,
    factors: np.ndarray,
    count: int,
    allowed: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """It sums one stretch of rows at a time, and looks at those only that a list names."""
    cursors = np.array([offsets[max(own, 0)] for own in lists])
    ends, starts = np.array([offsets[own + 1] for own in lists]), cursors.copy()
    sums, size, floor, asked = np.zeros(_ROWS_AT_ONCE, np.float32), 0, np.float32(1e-30), 0
    rows, scores = np.empty(count + 1 + len(wanted), np.int64), np.empty(count + 1 + len(wanted), np.float32)
    wanted_scores = np.empty(len(wanted), np.float32)
    for first in range(0, len(allowed), _ROWS_AT_ONCE):
        for term in range(len(lists)):
            entry = starts[term] = cursors[term]
            while entry < ends[term] and items[entry] < first + _ROWS_AT_ONCE:
                sums[np.uint32(items[entry] - first)] += factors[term] * weights[entry]
                entry += 1
            cursors[term] = entry
        while asked < len(wanted) and wanted[asked] < first + _ROWS_AT_ONCE:
            wanted_scores[asked], asked = sums[wanted[asked] - first], asked + 1
        for term in range(len(lists)):
            for row in items[starts[term] : cursors[term]]:
                score, sums[np.uint32(row - first)] = sums[np.uint32(row - first)], 0
                if score >= floor and allowed[row]:
                    slot = size
                    while slot and (scores[slot - 1] < score or (scores[slot - 1] == score and rows[slot - 1] > row)):
                        rows[slot], scores[slot], slot = rows[slot - 1], scores[slot - 1], slot - 1
                    rows[slot], scores[slot], size = row, score, min(size + 1, count)
                    floor = scores[size - 1] if size == count else floor
    return _merged(rows[:size], scores[:size], wanted, wanted_scores)


@compiled
def _merged(
    rows: np.ndarray, scores: np.ndarray, wanted: np.ndarray, wanted_scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Ascending and distinct. `wanted` is so already."""
    merged, values = np.empty(len(rows) + len(wanted), np.int64), np.empty(len(rows) + len(wanted), np.float32)
    order, size, asked = np.empty(len(rows), np.int64), 0, 0
    for place, row in enumerate(rows):
        rank = 0
        for other in rows:
            rank += other < row
        order[rank] = place
    for turn in range(len(rows) + 1):
        row = rows[order[turn]] if turn < len(rows) else 2**62
        while asked < len(wanted) and wanted[asked] <= row:
            merged[size], values[size] = wanted[asked], wanted_scores[asked]
            size, asked = size + (wanted[asked] < row), asked + 1
        if turn < len(rows):
            merged[size], values[size], size = row, scores[order[turn]], size + 1
    return merged[:size], values[:size]
