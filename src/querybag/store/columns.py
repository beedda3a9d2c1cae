"""Strings and keys in plain arrays, so that they can be memory-mapped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.compiled import compiled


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
        return self.values[_places(self.keys, keys.ravel()).reshape(keys.shape)]

    def get(self, key: int) -> float:
        place = self.keys.searchsorted(key)
        return self.values.item(place if self.keys.item(place) == key else -1)


@compiled
def _places(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each wanted key's place, or -1. All the searches halve in step, so they wait for memory together."""
    places, span = np.zeros(len(wanted), np.int64), len(keys)
    while span > 1:
        half = span >> 1
        for search in range(len(wanted)):
            places[search] += half * (keys[places[search] + half] <= wanted[search])
        span -= half
    for search in range(len(wanted)):
        if keys[places[search]] != wanted[search]:
            places[search] = -1
    return places
