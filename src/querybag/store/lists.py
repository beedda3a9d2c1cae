"""Weighted lists of numbered items: a term's documents, a bag's members, a document's queries."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from querybag.store.columns import offsets_of
from querybag.store.compiled import compiled, inlined
from querybag.store.growth import appended, appended_offsets


def among(items: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Which of some items an ascending array has."""
    return _among(items.astype(np.int64, copy=False), ascending.astype(np.int64, copy=False))


def union(*lists: np.ndarray) -> np.ndarray:
    """Ascending. Several times as fast as `np.unique` on short lists."""
    items = np.concatenate(lists, dtype=np.int64)
    items.sort()
    return items[: _distinct(items)]


@dataclass(frozen=True)
class Lists:
    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    width: int  # how many different items there can be

    @classmethod
    def of(cls, owners: np.ndarray, items: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> Self:
        """Entries keep their order within each owner's list."""
        offsets = offsets_of(np.bincount(owners, minlength=shape[0]))
        order = _grouped(np.require(owners, np.int64, ["C", "W"]), offsets[:-1].copy())
        items, weights = items.astype(np.int32, copy=False), weights.astype(np.float32, copy=False)
        return cls(offsets, items[order], weights[order], shape[1])

    @classmethod
    def of_matrix(cls, matrix: Any) -> Self:
        """From the rows of a SciPy matrix."""
        entries = matrix.tocoo()
        return cls.of(entries.row, entries.col, entries.data, matrix.shape)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, owner: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(self.offsets[owner], self.offsets[owner + 1])
        return self.items[span], self.weights[span]

    def appended(self, other: Lists) -> Lists:
        offsets = appended_offsets(self.offsets, other.offsets)
        return Lists(offsets, appended(self.items, other.items), appended(self.weights, other.weights), self.width)

    def sizes(self, owners: np.ndarray) -> np.ndarray:
        """The length of each list; 0 for the owner -1."""
        return (self.offsets[owners + 1] - self.offsets[owners]) * (owners >= 0)

    def owners(self) -> np.ndarray:
        """Each entry's owner."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def leading(self, count: int) -> Lists:
        """The first `count` items of each list."""
        kept = np.arange(len(self.items)) - self.offsets[self.owners()] < count
        return Lists(
            offsets_of(np.diff(self.offsets).clip(max=count)), self.items[kept], self.weights[kept], self.width
        )

    def matrix(self) -> Any:
        """The same lists as the rows of a SciPy matrix."""
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.items, self.offsets), (len(self), self.width), copy=True)

    def total(self, owners: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """For every item, the sum over the given lists of its weight times the list's factor. -1 is no list."""
        totals = np.zeros(self.width, np.float32)
        _accumulate(self.offsets, self.items, self.weights, owners, factors.astype(np.float32, copy=False), totals)
        return totals

    def common(self, owners: np.ndarray) -> np.ndarray:
        """The items that all of the given lists have. Each list must be in ascending order."""
        return _common(self.offsets, self.items, owners)

    def entries(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items of some lists: each one's place in `owners`, and the item. -1 is no list."""
        return entries(self.offsets, self.items, owners.astype(np.int64, copy=False))

    def summarise(self, owners: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each given list, the sum and the greatest of its items' values: two rows, 0 where there is no list."""
        return _summarise(self.offsets, self.items, owners, values)


@compiled
def _grouped(owners: np.ndarray, cursors: np.ndarray) -> np.ndarray:
    """A stable order by owner, given where each one's entries start."""
    order = np.empty(len(owners), np.int64)
    for entry, owner in enumerate(owners):
        order[cursors[owner]] = entry
        cursors[owner] += 1
    return order


@compiled
def _distinct(ascending: np.ndarray) -> int:
    size = min(len(ascending), 1)
    for item in ascending[1:]:
        ascending[size] = item
        size += item != ascending[size - 1]
    return size


@inlined
def _reached(ascending: np.ndarray, start: int, item: int) -> int:
    """The first place from `start` on whose item is not less. The nearer it is, the sooner it is found."""
    end, stride = start, 1
    while end < len(ascending) and ascending[end] < item:
        start, end, stride = end + 1, end + stride, 2 * stride
    end = min(end, len(ascending))
    while start < end:
        middle = (start + end) >> 1
        start, end = (middle + 1, end) if ascending[middle] < item else (start, middle)
    return start


@compiled
def _among(items: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    found, place = np.empty(len(items), np.bool_), 0
    for at, item in enumerate(items):
        place = _reached(ascending, place if at and item >= items[at - 1] else 0, item)
        found[at] = place < len(ascending) and ascending[place] == item
    return found


@compiled
def _common(offsets: np.ndarray, items: np.ndarray, owners: np.ndarray) -> np.ndarray:
    shortest = owners[0]
    for owner in owners:
        if owner < 0:
            return np.empty(0, np.int64)
        if offsets[owner + 1] - offsets[owner] < offsets[shortest + 1] - offsets[shortest]:
            shortest = owner
    found = items[offsets[shortest] : offsets[shortest + 1]].astype(np.int64)
    for owner in owners:
        if owner != shortest:
            other, place, size = items[offsets[owner] : offsets[owner + 1]], 0, 0
            for item in found:
                found[size], place = item, _reached(other, place, item)
                size += place < len(other) and other[place] == item
            found = found[:size]
    return found


@compiled
def entries(offsets: np.ndarray, items: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = 0
    for owner in owners:
        count += offsets[owner + 1] - offsets[owner] if owner >= 0 else 0
    places, found, count = np.empty(count, np.int64), np.empty(count, items.dtype), 0
    for place, owner in enumerate(owners):
        for entry in range(offsets[owner], offsets[owner + 1] if owner >= 0 else 0):
            places[count], found[count] = place, items[entry]
            count += 1
    return places, found


@compiled
def _accumulate(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    factors: np.ndarray,
    totals: np.ndarray,
) -> None:
    for place in range(len(owners)):
        if owners[place] >= 0:
            for entry in range(offsets[owners[place]], offsets[owners[place] + 1]):
                totals[items[entry]] += factors[place] * weights[entry]


@compiled
def _summarise(offsets: np.ndarray, items: np.ndarray, owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    summary = np.zeros((2, len(owners)), np.float32)
    for place in range(len(owners)):
        if owners[place] >= 0:
            for entry in range(offsets[owners[place]], offsets[owners[place] + 1]):
                summary[0, place] += values[items[entry]]
                summary[1, place] = max(summary[1, place], values[items[entry]])
    return summary
