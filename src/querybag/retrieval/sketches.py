"""One bit per dimension of each document's vector: enough to shortlist the nearest at an eighth of the reading."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.compiled import compiled
from querybag.store.vectors import BLOCK, Vectors


def _packed(bits: np.ndarray) -> np.ndarray:
    """Rows of bits as rows of 64-bit words."""
    words = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    words[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1)
    return words.view(np.uint64)


@dataclass(frozen=True)
class Sketches:
    words: np.ndarray  # words x rows: whether each dimension is above its mean

    @classmethod
    def of(cls, vectors: Vectors) -> Self:
        if not len(vectors):
            return cls(np.empty((0, 0), np.uint64))
        mean = vectors[:: len(vectors) // BLOCK + 1].mean(axis=0)
        blocks = [_packed(vectors[start : start + BLOCK] > mean) for start in range(0, len(vectors), BLOCK)]
        return cls(np.ascontiguousarray(np.concatenate(blocks).T))

    def __len__(self) -> int:
        return self.words.shape[1]

    def shortlist(self, query: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """At least `count` allowed rows, ascending, whose signs agree best with the query's where it is large."""
        sizes = np.abs(query)
        levels = np.minimum(sizes * (1.5 / max(float(sizes.mean()), 1e-30)) + 0.5, 3).astype(np.uint8)
        signs, ones, twos = _packed(np.array([query > 0, levels & 1, levels & 2], bool))
        return _closest(self.words, signs, ones, twos, count, allowed)


@compiled
def _ones(word: np.uint64) -> np.uint64:
    """LLVM knows this idiom, and uses the processor's own instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@compiled
def _closest(
    words: np.ndarray, signs: np.ndarray, ones: np.ndarray, twos: np.ndarray, count: int, allowed: np.ndarray
) -> np.ndarray:
    distances = np.zeros(words.shape[1], np.uint16)
    for word in range(len(words)):
        sign, one, two, column = signs[word], ones[word], twos[word], words[word]
        for row in range(len(distances)):
            differ = column[row] ^ sign
            distances[row] += _ones(differ & one) + np.uint64(2) * _ones(differ & two)
    barred = 3 * 64 * len(words) + 1
    tally = np.zeros(barred + 1, np.int64)
    for row in range(len(distances)):
        distances[row] = distances[row] if allowed[row] else barred
        tally[distances[row]] += 1
    found, limit = 0, 0
    while found < count and limit < barred:
        found, limit = found + tally[limit], limit + 1
    rows, found = np.empty(found, np.int64), 0
    for row in range(len(distances)):
        if distances[row] < limit:
            rows[found] = row
            found += 1
    return rows
