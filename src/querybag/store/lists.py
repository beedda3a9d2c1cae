"""Weighted lists of numbered items: a term's documents, a bag's members, a document's queries."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from querybag.store.columns import offsets_of
from querybag.store.compiled import compiled
from querybag.store.growth import appended, appended_offsets


def among(items: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """Which of some items an ascending array has."""
    if not len(ascending):
        return np.zeros(len(items), bool)
    return ascending.take(ascending.searchsorted(items), mode="clip") == items


def union(*lists: np.ndarray) -> np.ndarray:
    """Ascending. Several times as fast as `np.unique` on short lists."""
    items = np.sort(np.concatenate(lists))
    return items[np.append(True, items[1:] != items[:-1])[: len(items)]]


@dataclass(frozen=True)
class Lists:
    offsets: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    width: int  # how many different items there can be

    @classmethod
    def of(cls, owners: np.ndarray, items: np.ndarray, weights: np.ndarray, shape: tuple[int, int]) -> Self:
        """Entries keep their order within each owner's list."""
        order = np.argsort(owners, kind="stable")
        offsets = offsets_of(np.bincount(owners, minlength=shape[0]))
        return cls(offsets, items[order].astype(np.int32), weights[order].astype(np.float32), shape[1])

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

    def appended(self, other: "Lists") -> "Lists":
        offsets = appended_offsets(self.offsets, other.offsets)
        return Lists(offsets, appended(self.items, other.items), appended(self.weights, other.weights), self.width)

    def sizes(self, owners: np.ndarray) -> np.ndarray:
        """The length of each list; 0 for the owner -1."""
        return np.where(owners < 0, 0, self.offsets[owners + 1] - self.offsets[owners])

    def owners(self) -> np.ndarray:
        """Each entry's owner."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def matrix(self) -> Any:
        """The same lists as the rows of a SciPy matrix."""
        from scipy.sparse import csr_array

        return csr_array((self.weights, self.items, self.offsets), (len(self), self.width), copy=True)

    def total(self, owners: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """For every item, the sum over the given lists of its weight times the list's factor. -1 is no list."""
        totals = np.zeros(self.width, np.float32)
        _accumulate(self.offsets, self.items, self.weights, owners, factors.astype(np.float32), totals)
        return totals

    def common(self, owners: np.ndarray) -> np.ndarray:
        """The items that all of the given lists have. Each list must be in ascending order."""
        if (owners < 0).any():
            return np.empty(0, np.int32)
        shortest, *others = sorted((self[owner][0] for owner in owners), key=len)
        for items in others:
            shortest = shortest[among(shortest, items)]
        return shortest

    def summarise(self, owners: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each given list, the sum and the greatest of its items' values: two rows, 0 where there is no list."""
        return _summarise(self.offsets, self.items, owners, values)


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
