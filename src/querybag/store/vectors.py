"""Vectors in int8, with a scale for each, and their exact products with a query."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.compiled import AHEAD, compiled, inlined, prefetch
from querybag.store.growth import appended

BLOCK = 16_384  # rows held as floats at once
_NO_ROWS = np.empty(0, np.int64)
_BINS = 256


@dataclass(frozen=True)
class Vectors:
    codes: np.ndarray
    scales: np.ndarray  # 0 for a row that has no vector

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        codes, scales = np.empty(vectors.shape, np.int8), np.empty(len(vectors), np.float32)
        for start in range(0, len(vectors), BLOCK):
            rows = slice(start, start + BLOCK)
            _quantise(np.ascontiguousarray(vectors[rows], np.float32), codes[rows], scales[rows])
        return cls(codes, scales)

    @classmethod
    def joined(cls, parts: list[Vectors]) -> Self:
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate([part.scales for part in parts]))

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        chosen = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows.astype(np.int64, copy=False)
        return _floats(self.codes, self.scales, chosen)

    def total(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of some rows."""
        total = np.zeros(self.codes.shape[1], np.float32)
        _total(self.codes, self.scales, rows, weights, total)
        return total

    def appended(self, other: Vectors) -> Vectors:
        return Vectors(appended(self.codes, other.codes), appended(self.scales, other.scales))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Vectors:
        """These vectors through a function of their rows, without ever holding all of them as floats."""
        return Vectors.joined([Vectors.of(change(self[start : start + BLOCK])) for start in range(0, len(self), BLOCK)])

    def dot(self, query: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The query's product with every row, or with the given ones.

        It is summed in integers, so a row's product does not depend on its neighbours or on the processor.
        """
        chosen = _NO_ROWS if rows is None else rows.astype(np.int64, copy=False)
        found = np.empty(len(self.scales if rows is None else rows), np.float32)
        _scan(self.codes, self.scales, np.ascontiguousarray(query, np.float32), chosen, found)
        return found


@compiled
def _largest(vector: np.ndarray) -> np.float32:
    """Without its sign, a float sorts as its bits do, and a loop over those is vectorised."""
    largest, bits = np.int32(0), vector.view(np.int32)
    for column in range(len(bits)):
        largest = max(largest, np.int32(bits[column] & 0x7FFFFFFF))
    return np.int32(largest).view(np.float32)


@compiled
def _quantise(floats: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> None:
    for row in range(len(floats)):
        scales[row] = _largest(floats[row]) / np.float32(127)
        scale = max(scales[row], np.float32(1e-30))
        for column in range(floats.shape[1]):
            codes[row, column] = np.rint(floats[row, column] / scale)


@inlined
def _ask_ahead(codes: np.ndarray, scales: np.ndarray, rows: np.ndarray, place: int) -> None:
    later = rows[min(place + AHEAD, len(rows) - 1)]
    prefetch(scales, later)
    for line in range(0, codes.shape[1], 64):
        prefetch(codes, later * codes.shape[1] + line)


@compiled
def _floats(codes: np.ndarray, scales: np.ndarray, rows: np.ndarray) -> np.ndarray:
    floats = np.empty((len(rows), codes.shape[1]), np.float32)
    for place, row in enumerate(rows):
        _ask_ahead(codes, scales, rows, place)
        code, scale, own = codes[row], scales[row], floats[place]
        for column in range(len(own)):
            own[column] = np.float32(code[column]) * scale
    return floats


@compiled
def _total(codes: np.ndarray, scales: np.ndarray, rows: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    for place, row in enumerate(rows):
        _ask_ahead(codes, scales, rows, place)
        code, weight = codes[row], np.float32(scales[row] * weights[place])
        for column in range(len(total)):
            total[column] += np.float32(code[column]) * weight


@compiled
def _scan(codes: np.ndarray, scales: np.ndarray, query: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    step, levels = max(_largest(query) / np.float32(2047), np.float32(1e-30)), np.empty(len(query), np.int16)
    for column in range(len(query)):
        levels[column] = np.rint(query[column] / step)
    every = not len(rows)
    for place in range(len(found)):
        row = place if every else rows[place]
        if not every:
            _ask_ahead(codes, scales, rows, place)
        code, total = codes[row], np.int32(0)
        for column in range(len(levels)):
            total = np.int32(total + np.int32(code[column]) * np.int32(levels[column]))
        found[place] = total * scales[row] * step


@compiled
def products(left: np.ndarray, right: np.ndarray, mirrored: bool) -> np.ndarray:
    """`left @ right.T` on one thread. At a query's sizes BLAS wakes a second, which then spins on the other core.

    `mirrored` says that `left` starts with `right`, which saves half of the work.
    """
    result = np.empty((len(left), len(right)), np.float32)
    for row in range(0, len(left), 2):  # two by four, so that each number that is read is used several times
        below = min(row + 1, len(left) - 1)
        upper, lower = left[row], left[below]
        for first in range(row if mirrored and below < len(right) else 0, len(right), 4):
            second, third = min(first + 1, len(right) - 1), min(first + 2, len(right) - 1)
            fourth = min(first + 3, len(right) - 1)
            w, x, y, z = right[first], right[second], right[third], right[fourth]
            a = b = c = d = e = f = g = h = np.float32(0)
            for at in range(len(upper)):
                a, b, c, d = a + upper[at] * w[at], b + upper[at] * x[at], c + upper[at] * y[at], d + upper[at] * z[at]
                e, f, g, h = e + lower[at] * w[at], f + lower[at] * x[at], g + lower[at] * y[at], h + lower[at] * z[at]
            result[row, first], result[row, second], result[row, third], result[row, fourth] = a, b, c, d
            result[below, first], result[below, second], result[below, third], result[below, fourth] = e, f, g, h
    for row in range(len(right) if mirrored else 0):
        for other in range(row):
            result[row, other] = result[other, row]
    return result


def unit(vector: np.ndarray) -> np.ndarray:
    _normalise(own := vector.astype(np.float32))
    return own


@compiled
def _normalise(vector: np.ndarray) -> None:
    square = np.float32(1e-24)
    for value in vector:
        square += value * value
    vector /= np.sqrt(square)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def top(scores: np.ndarray, count: int, floor: float = 0.0) -> np.ndarray:
    """The places of the `count` highest scores above `floor`, best first; of equal scores, the earlier place."""
    best = np.empty(min(count, len(scores)), np.int64)
    return best[: _top(scores.astype(np.float32, copy=False), float(floor), best)]


@compiled
def _top(scores: np.ndarray, floor: float, best: np.ndarray) -> int:
    places = ranked(scores, len(best), floor)
    for slot, place in enumerate(places):
        best[slot] = place
    return len(places)


@compiled
def highest(scores: np.ndarray, count: int, floor: float) -> np.ndarray:
    """Ascending places, among which are those of the `count` highest scores above `floor`, and few others."""
    places, size, low, high = np.empty(len(scores) + 1, np.int64), 0, np.float32(np.inf), np.float32(-np.inf)
    for place, score in enumerate(scores):
        places[size] = place
        size += score > floor
    if size <= count:
        return places[:size]
    for place in places[:size]:
        low, high = min(low, scores[place]), max(high, scores[place])
    bins, tally, scale = np.empty(size, np.uint8), np.zeros(_BINS, np.int64), (_BINS - 1) / (high - low + 1e-30)
    for at in range(size):
        bins[at] = (scores[places[at]] - low) * scale
        tally[bins[at]] += 1
    found, least = 0, _BINS
    while found < count:
        found, least = found + tally[least - 1], least - 1
    found = 0
    for at in range(size):
        places[found] = places[at]
        found += bins[at] >= least
    return places[:found]


@compiled
def ranked(scores: np.ndarray, count: int, floor: float) -> np.ndarray:
    """`top`, for compiled loops."""
    places = highest(scores, count, floor)
    best, values, size = np.empty(len(places) + 1, np.int64), np.empty(len(places) + 1, np.float32), 0
    for place in places:
        score, slot = scores[place], size
        while slot and values[slot - 1] < score:
            best[slot], values[slot], slot = best[slot - 1], values[slot - 1], slot - 1
        best[slot], values[slot], size = place, score, min(size + 1, count)
    return best[:size]
