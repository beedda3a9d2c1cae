"""Sums over a few weighted lists, at a cost that does not depend on how many items there can be."""

from typing import NamedTuple

import numpy as np

from querybag.store.compiled import compiled, inlined, prefetch
from querybag.store.lists import Lists


class Tally(NamedTuple):
    items: np.ndarray  # those that any of the lists has, as they were met
    totals: np.ndarray  # a row for each way of weighing the lists, and a column for each item, then spare ones of 0
    slots: np.ndarray  # a hash table: an item's place, from 1

    @classmethod
    def of(cls, lists: Lists, owners: np.ndarray, factors: np.ndarray) -> Tally:
        """`factors` has a row for each way, and a column for each owner. The owner -1 has no list."""
        return cls(*_tally(lists.offsets, lists.items, lists.weights, owners, factors.astype(np.float32, copy=False)))

    @classmethod
    def of_totals(cls, totals: dict[int, float]) -> Tally:
        items, weights = np.array([*totals], np.int32), np.array([*totals.values()], np.float32)
        return cls.of(Lists(np.array([0, len(items)]), items, weights, 0), np.zeros(1, np.int64), np.ones((1, 1)))

    def at(self, items: np.ndarray) -> np.ndarray:
        """The columns of any items; 0 for one that no list has."""
        return _at(*self, items.astype(np.int64, copy=False))


@inlined
def hash_table(most: int) -> np.ndarray:
    size = 4
    while size < 1.5 * most:
        size *= 2
    return np.zeros(size, np.int32)


@inlined
def slot_of(slots: np.ndarray, items: np.ndarray, item: int) -> int:
    """The one that has an item's place, or the empty one that is for it."""
    slot = (item * 0x9E3779B1 >> 12) & (len(slots) - 1)
    while slots[slot] and items[slots[slot] - 1] != item:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled
def _tally(
    offsets: np.ndarray, items: np.ndarray, weights: np.ndarray, owners: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    entries, count = 0, 0
    for owner in owners:
        if owner >= 0:
            entries += offsets[owner + 1] - offsets[owner]
            prefetch(items, offsets[owner])
            prefetch(weights, offsets[owner])
    slots, found = hash_table(entries), np.empty(entries, np.int64)
    totals = np.zeros((len(factors), entries), np.float32)
    for column, owner in enumerate(owners):
        for entry in range(offsets[owner], offsets[owner + 1] if owner >= 0 else 0):
            slot = slot_of(slots, found, items[entry])
            if not slots[slot]:
                found[count], slots[slot], count = items[entry], count + 1, count + 1
            for way in range(len(factors)):
                totals[way, slots[slot] - 1] += factors[way, column] * weights[entry]
    return found[:count], totals, slots


@compiled
def _at(items: np.ndarray, totals: np.ndarray, slots: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    found = np.zeros((len(totals), len(wanted)), np.float32)
    for column, item in enumerate(wanted):
        place = slots[slot_of(slots, items, item)]
        for way in range(len(totals) if place else 0):
            found[way, column] = totals[way, place - 1]
    return found
