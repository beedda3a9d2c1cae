"""Find the vectors that may be nearest to a query, without reading them.

The vectors are clustered, and each is sketched by the signs of its difference from its cluster's centre: one bit
for each dimension. The centre and the sketch together estimate its product with a query.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.store.columns import offsets_of
from querybag.store.compiled import AHEAD, compiled, inlined, prefetch
from querybag.store.vectors import BLOCK, Vectors, highest, unit_rows

FINE, COARSE = 4, 2  # clusters, over the root of the number of vectors; the second takes a fifth as long to make
MIN_CLUSTER = 48  # on average; a centre takes as long to read as eight sketches
SAMPLE, ROUNDS = 12, 6  # of k-means; the first is per cluster, times the fineness
RADIUS_SHARE = 0.15  # how far above its centre's product a cluster's best may be, as a share of its radius


@dataclass(frozen=True)
class Sketches:
    centres: Vectors
    radii: np.ndarray
    offsets: np.ndarray  # each cluster's first place
    rows: np.ndarray  # per place
    signs: np.ndarray  # per place, in 64-bit words
    scales: np.ndarray  # per place: what makes the signs' product with a query an unbiased estimate
    places: np.ndarray  # per row
    clusters: np.ndarray  # per row

    @classmethod
    def of(cls, vectors: Vectors, fineness: int = FINE) -> Self:
        directions = _directions(vectors, fineness)
        blocks = [slice(start, start + BLOCK) for start in range(0, len(vectors) + 1, BLOCK)]
        clusters = np.concatenate([_nearest(vectors[block], directions) for block in blocks])
        sizes = np.bincount(clusters, minlength=len(directions))
        sums = sum(_sums(vectors[block], clusters[block], len(sizes)) for block in blocks)
        centres = Vectors.of(sums / np.maximum(sizes, 1)[:, None])
        signs, squares, lengths = [], [], []
        for block in blocks:
            rest = vectors[block] - centres[clusters[block]]
            signs.append(_packed(rest > 0))
            squares.append(np.einsum("ij,ij->i", rest, rest))
            lengths.append(np.abs(rest).sum(axis=1))
        rows, square = np.argsort(clusters, kind="stable").astype(np.int32), np.concatenate(squares)
        return cls(
            centres,
            np.sqrt(np.bincount(clusters, square, len(sizes)) / np.maximum(sizes, 1)).astype(np.float32),
            offsets_of(sizes),
            rows,
            np.concatenate(signs)[rows],
            (square / np.maximum(np.concatenate(lengths), 1e-30))[rows],
            np.argsort(rows).astype(np.int32),
            clusters,
        )

    @classmethod
    def above(cls, least: int, vectors: Vectors, fineness: int = FINE) -> Self:
        """Empty unless there are more than `least`."""
        return cls.of(vectors if len(vectors) > least else Vectors.of(vectors[:0]), fineness)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def _words(self) -> tuple[int, ...]:
        """A tuple's length is part of its type, so the loops over it are unrolled for this number of dimensions."""
        return (0,) * self.signs.shape[1]

    def shortlist(self, query: np.ndarray, count: int, share: float, allowed: np.ndarray | None) -> np.ndarray:
        """About `count` allowed rows, from the nearest clusters that hold `share` of all."""
        bases = self.centres.dot(query)
        order = (-RADIUS_SHARE * self.radii - bases).argsort()
        mask = np.empty(0, bool) if allowed is None else allowed
        arrays = self.offsets, self.rows, self.signs, self.scales, self._words
        return _from_clusters(*arrays, query, bases, order, count, int(share * len(self.rows)), mask)

    def among(self, query: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
        """About `count` of the given rows."""
        bases = self.centres.dot(query)[self.clusters[rows]]
        return rows[_from_places(self.signs, self.scales, self._words, query, bases, self.places[rows], count)]


def _directions(vectors: Vectors, fineness: int) -> np.ndarray:
    """Spherical k-means on a sample."""
    count = min(int(fineness * len(vectors) ** 0.5), -(-len(vectors) // MIN_CLUSTER))
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: count * SAMPLE * fineness]]
    directions = sample[:count]
    for _ in range(ROUNDS):
        directions = unit_rows(_sums(sample, _nearest(sample, directions), len(directions)) + 1e-6 * directions)
    return directions


def _nearest(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    blocks = (vectors[start : start + 2048] for start in range(0, len(vectors), 2048))
    found = [(block @ directions.T).argmax(axis=1) for block in blocks]
    return np.concatenate([np.empty(0, np.int32), *found], dtype=np.int32)


def _sums(vectors: np.ndarray, clusters: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    if len(vectors):
        from scipy.sparse import csr_array

        sums += (
            csr_array((np.ones(len(vectors), np.float32), (clusters, range(len(vectors)))), (count, len(vectors)))
            @ vectors
        )
    return sums


def _packed(bits: np.ndarray) -> np.ndarray:
    words = np.zeros((len(bits), -(-bits.shape[1] // 64) * 8), np.uint8)
    words[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return words.view("<u8")


@compiled
def _planes(query: np.ndarray) -> tuple[np.ndarray, int, np.float32]:
    """A query in seven levels: for each word its signs, ones and twos; the sum of the levels; and a level's size."""
    step, total = np.float32(1e-30), 0
    for value in query:
        step += abs(value) / np.float32(1.5 * len(query))
    planes = np.zeros(((len(query) + 63) // 64, 3), np.uint64)
    for column in range(len(query)):
        level = min(int(abs(query[column]) / step + 0.5), 3)
        total += level
        for plane, bit in enumerate((int(query[column] > 0), level & 1, level >> 1)):
            planes[column >> 6, plane] |= np.uint64(bit) << np.uint64(column & 63)
    return planes, total, step


@compiled
def _ones(word: np.uint64) -> np.uint64:
    """LLVM knows this idiom, and uses the processor's own instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@inlined
def _against(signs: np.ndarray, words: tuple[int, ...], place: int, planes: np.ndarray) -> int:
    """The levels of the dimensions in which a sketch's sign is not the query's."""
    levels = np.uint64(0)
    for word in range(len(words)):
        differ = signs[np.uint64(place), word] ^ planes[word, 0]
        levels += _ones(differ & planes[word, 1]) + np.uint64(2) * _ones(differ & planes[word, 2])
    return np.int64(levels)  # type: ignore[return-value]


@compiled
def _from_clusters(
    offsets: np.ndarray,
    rows: np.ndarray,
    signs: np.ndarray,
    scales: np.ndarray,
    words: tuple[int, ...],
    query: np.ndarray,
    bases: np.ndarray,
    order: np.ndarray,
    count: int,
    budget: int,
    allowed: np.ndarray,
) -> np.ndarray:
    """Candidates gather until there is no room. Then the best stay, and the least of those is a floor from there on."""
    planes, total, step = _planes(query)
    room = 0
    for cluster in range(len(order)):
        room = max(room, 4 * count + offsets[cluster + 1] - offsets[cluster])
    found, estimates = np.empty(room, np.int32), np.empty(room, np.float32)
    size, read, floor, latest = 0, 0, np.float32(-np.inf), np.empty(room, np.float32)
    for turn, cluster in enumerate(order):
        start, end, following = offsets[cluster], offsets[cluster + 1], offsets[order[min(turn + 1, len(order) - 1)]]
        prefetch(rows, following)
        base, own_signs, own_scales, own_rows = bases[cluster], signs[start:end], scales[start:end], rows[start:end]
        for place in range(end - start):
            prefetch(signs, (following + place) * len(words))  # the next cluster is somewhere else
            prefetch(scales, following + place)
            levels = np.float32(total - 2 * _against(own_signs, words, place, planes))
            latest[place] = base + own_scales[place] * step * levels
        for place in range(end - start):
            if latest[place] > floor and (not len(allowed) or allowed[own_rows[place]]):
                found[size], estimates[size], size = own_rows[place], latest[place], size + 1
        read += end - start
        if size > 4 * count:
            best = highest(estimates[:size], count, -np.inf)[: 4 * count]
            size, floor = len(best), np.float32(np.inf)
            for slot, place in enumerate(best):
                found[slot], estimates[slot], floor = found[place], estimates[place], min(floor, estimates[place])
        if read >= budget and floor > -np.inf:  # under a filter, it reads on until enough have passed
            break
    return found[highest(estimates[:size], count, -np.inf)]


@compiled
def _from_places(
    signs: np.ndarray,
    scales: np.ndarray,
    words: tuple[int, ...],
    query: np.ndarray,
    bases: np.ndarray,
    places: np.ndarray,
    count: int,
) -> np.ndarray:
    planes, total, step = _planes(query)
    for at, place in enumerate(places):
        later = places[min(at + 2 * AHEAD, len(places) - 1)]
        prefetch(signs, later * len(planes))
        prefetch(scales, later)
        bases[at] += scales[place] * step * (total - 2 * _against(signs, words, place, planes))
    return highest(bases, count, -np.inf)
