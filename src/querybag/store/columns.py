"""Strings and keys in plain arrays, so that they can be memory-mapped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.compiled import compiled, prefetch
from querybag.store.growth import appended, appended_offsets

_UNPATCHED = -2


def offsets_of(lengths: Iterable[int] | np.ndarray) -> np.ndarray:
    """Where each of a run of lists starts, and where the last ends."""
    counts = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


@dataclass(frozen=True)
class Strings:
    data: np.ndarray  # UTF-8
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        encoded = [text.encode(errors="replace") for text in texts]
        return cls(np.frombuffer(bytearray().join(encoded), np.uint8), offsets_of(map(len, encoded)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> str:
        return str(self.data.data[self.offsets[row] : self.offsets[row + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        return iter(self.take(np.arange(len(self))))

    def take(self, rows: np.ndarray) -> list[str]:
        data, spans = self.data.data, zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in spans]

    def appended(self, other: Strings) -> Strings:
        return Strings(appended(self.data, other.data), appended_offsets(self.offsets, other.offsets))


@dataclass(frozen=True)
class Lookup:
    """A map from 64-bit keys to numbers."""

    keys: np.ndarray  # sorted; the last is a sentinel above every key
    values: np.ndarray  # the last is what a missing key gives

    @classmethod
    def of(cls, keys: np.ndarray, values: np.ndarray, missing: float = 0) -> Self:
        order = np.argsort(keys, kind="stable")
        return cls(
            np.append(keys[order].astype(np.int64), np.iinfo(np.int64).max),
            np.append(values[order], missing).astype(values.dtype),
        )

    @classmethod
    def of_rows(cls, keys: np.ndarray) -> Self:
        """From each key to its place in `keys`, and to -1 for any other."""
        return cls.of(keys, np.arange(len(keys)), -1)

    @classmethod
    def of_sums(cls, keys: np.ndarray, amounts: np.ndarray | None = None) -> Self:
        """From each key to the sum of its amounts, or to how often it occurs."""
        distinct, places = np.unique(keys, return_inverse=True)
        return cls.of(distinct, np.bincount(places, amounts).astype(np.float32))

    def __len__(self) -> int:
        return len(self.keys) - 1

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        places = np.empty(keys.shape, np.int64)
        _places(self.keys, keys.ravel(), places.ravel())
        return self.values[places]

    def get(self, key: int) -> float:
        return self.values.item(_place(self.keys, key))

    def keys_by_value(self) -> np.ndarray:
        """The keys as they were given to `of_rows`."""
        return self.keys[:-1][np.argsort(self.values[:-1])]

    def patched(self, keys: np.ndarray, values: np.ndarray) -> Lookup:
        """With other values for some distinct keys. Nothing is copied but the patch."""
        if not len(keys):
            return self
        return Patched(self.keys, self.values, Lookup.of(keys, values.astype(self.values.dtype), _UNPATCHED))

    def plus(self, amounts: Lookup) -> Lookup:
        changed = np.flatnonzero(amounts.values[:-1])
        return self.patched(amounts.keys[changed], self[amounts.keys[changed]] + amounts.values[changed])


@dataclass(frozen=True)
class Patched(Lookup):
    patch: Lookup

    def __getitem__(self, keys: np.ndarray) -> np.ndarray:
        patched = self.patch[keys]
        return np.where(patched == _UNPATCHED, super().__getitem__(keys), patched)

    def get(self, key: int) -> float:
        patched = self.patch.get(key)
        return super().get(key) if patched == _UNPATCHED else patched

    def patched(self, keys: np.ndarray, values: np.ndarray) -> Lookup:
        if not len(keys):
            return self
        order, old = np.argsort(keys), self.patch
        keys, values = keys[order], values[order]
        places = old.keys.searchsorted(keys)
        new, kept = old.keys[places] != keys, old.values.copy()
        kept[places[~new]] = values[~new]
        patch = Lookup(np.insert(old.keys, places[new], keys[new]), np.insert(kept, places[new], values[new]))
        return Patched(self.keys, self.values, patch)


@compiled
def _place(keys: np.ndarray, key: int) -> int:
    """A key's place, or -1. Hashes are spread evenly, so a few guesses come close; halving ends it in any case."""
    low, high, guess = 0, len(keys) - 1, int(key / 2.0**63 * (len(keys) - 1))
    for _ in range(6):
        if low < high:
            guess = min(max(guess, low), high - 1)
            if keys[guess] == key:
                return guess
            low, high = (guess + 1, high) if keys[guess] < key else (low, guess)
            guess += int((float(key) - float(keys[guess])) / 2.0**63 * len(keys) * 1.1) + (
                2 if keys[guess] < key else -2
            )
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low if keys[low] == key else -1


@compiled
def _places(keys: np.ndarray, wanted: np.ndarray, places: np.ndarray) -> None:
    for search, key in enumerate(wanted):  # the first two guesses wait for memory together
        places[search] = min(max(int(key / 2.0**63 * (len(keys) - 1)), 0), len(keys) - 1)
        prefetch(keys, places[search])
    for search, key in enumerate(wanted):
        prefetch(keys, places[search] + int((float(key) - float(keys[places[search]])) / 2.0**63 * len(keys) * 1.1))
    for search, key in enumerate(wanted):
        places[search] = _place(keys, key)
