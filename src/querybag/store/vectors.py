"""Vectors in int8, with a scale for each, and their exact products with a query."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.compiled import compiled
from querybag.store.growth import appended

BLOCK = 16_384  # rows held as floats at once


@dataclass(frozen=True)
class Vectors:
    codes: np.ndarray
    scales: np.ndarray  # 0 for a row that has no vector

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        codes, scales = np.empty(vectors.shape, np.int8), np.empty(len(vectors), np.float32)
        for start in range(0, len(vectors), BLOCK):
            rows = slice(start, start + BLOCK)
            block = vectors[rows].astype(np.float32)
            scales[rows] = np.abs(block).max(axis=1) / 127
            codes[rows] = np.rint(block / np.maximum(scales[rows], 1e-30)[:, None])
        return cls(codes, scales)

    @classmethod
    def joined(cls, parts: list["Vectors"]) -> Self:
        return cls(np.concatenate([part.codes for part in parts]), np.concatenate([part.scales for part in parts]))

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        floats = self.codes[rows].astype(np.float32)
        floats *= self.scales[rows, None]
        return floats

    def appended(self, other: "Vectors") -> "Vectors":
        return Vectors(appended(self.codes, other.codes), appended(self.scales, other.scales))

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Vectors":
        """These vectors through a function of their rows, without ever holding all of them as floats."""
        return Vectors.joined([Vectors.of(change(self[start : start + BLOCK])) for start in range(0, len(self), BLOCK)])

    def dot(self, query: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The query's product with every row, or with the given ones.

        It is summed in integers, so a row's product does not depend on its neighbours or on the processor.
        """
        chosen = np.empty(0, np.int64) if rows is None else rows
        return _scan(self.codes, self.scales, query.astype(np.float32, copy=False), chosen, rows is None)


@compiled
def _scan(codes: np.ndarray, scales: np.ndarray, query: np.ndarray, rows: np.ndarray, every: bool) -> np.ndarray:
    step, levels = 1e-30, np.empty(len(query), np.int16)
    for value in query:
        step = max(step, abs(value) / 2047)
    for column in range(len(query)):
        levels[column] = np.rint(query[column] / step)
    found = np.empty(len(codes) if every else len(rows), np.float32)
    for place in range(len(found)):
        row = place if every else rows[place]
        code, total = codes[row], np.int32(0)
        for column in range(len(levels)):
            total = np.int32(total + np.int32(code[column]) * np.int32(levels[column]))
        found[place] = total * scales[row] * step
    return found


@compiled
def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T` on one thread. At a query's sizes BLAS wakes a second, which then spins on the other core."""
    result = np.empty((len(left), len(right)), np.float32)
    for row in range(len(left)):
        for other in range(len(right)):
            total = np.float32(0)
            for column in range(left.shape[1]):
                total += left[row, column] * right[other, column]
            result[row, other] = total
    return result


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def top(scores: np.ndarray, count: int, floor: float = 0.0) -> np.ndarray:
    """The places of the `count` highest scores above `floor`, best first; of equal scores, the earlier place."""
    return _top(scores.astype(np.float32, copy=False), int(count), float(floor)) if count else np.empty(0, np.int64)


@compiled
def _top(scores: np.ndarray, count: int, floor: float) -> np.ndarray:
    best = np.empty(min(count, len(scores)) + 1, np.int64)
    size = 0
    for place in range(len(scores)):
        score = scores[place]
        if score > floor:
            slot = size
            while slot > 0 and scores[best[slot - 1]] < score:
                best[slot] = best[slot - 1]
                slot -= 1
            best[slot] = place
            size = min(size + 1, count)
            if size == count:
                floor = scores[best[size - 1]]
    return best[:size]
