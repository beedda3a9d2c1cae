"""Documents that a query should not find. Impressions play no part: shown and not clicked is not irrelevant."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from querybag.finetune.lessons import Lessons
from querybag.store.vectors import top, unit_rows

DEPTH, KEPT = 200, 30  # of the documents nearest to a query
AGREED_SHARE = 0.8  # of a bag that has one value, for another value of that field to conflict with it
_QUERIES_AT_ONCE, _TRIES = 256, 32


class Negatives:
    def __init__(self, lessons: Lessons, kind: str) -> None:
        self._lessons = lessons
        choose = {"mined": self._mined, "attributes": self._conflicting}.get(kind)
        self._pools = [choose(row, near) for row, near in enumerate(self._nearest())] if choose else []

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """One for each query: of its own kind if it has any, or else at random. -1 if its bag is about everything."""
        drawn = []
        for row in rows:
            pool = self._pools[row] if self._pools else ()
            if not len(pool):
                pool = self._allowed(row, random.choice(self._lessons.sample, _TRIES))
            drawn.append(random.choice(pool) if len(pool) else -1)
        return np.array(drawn)

    def _nearest(self) -> Iterator[np.ndarray]:
        lessons = self._lessons
        documents = lessons.corpus.vectors[lessons.sample]
        for start in range(0, len(lessons), _QUERIES_AT_ONCE):
            for row, cosines in enumerate(lessons.vectors[start : start + _QUERIES_AT_ONCE] @ documents.T, start):
                yield self._allowed(row, lessons.sample[top(cosines, DEPTH, -np.inf)])

    def _allowed(self, row: int, documents: np.ndarray) -> np.ndarray:
        return documents[~np.isin(documents, _entries(self._lessons.barred, row))]

    def _mined(self, row: int, near: np.ndarray) -> np.ndarray:
        """Those judged irrelevant, and near ones that are less like the bag than its members are.

        One that is as like it is probably relevant too, and only has no feedback.
        """
        lessons, vectors = self._lessons, self._lessons.corpus.vectors
        centroid, members = lessons.centroids[row], _entries(lessons.members, row)
        typical = float(np.median(unit_rows(vectors[members]) @ centroid))
        # A member pulls the centroid to itself, most of all in a bag of one.
        unlike = near[vectors.dot(centroid, near) < typical - 0.15 / len(members)]
        return np.append(_entries(lessons.irrelevant, row), unlike[:KEPT])

    def _conflicting(self, row: int, near: np.ndarray) -> np.ndarray:
        """Near ones with another brand, colour or category than the one that the bag agrees on."""
        lessons, labels = self._lessons, self._lessons.corpus.labels
        field = lessons.corpus.generation.statistics.values.field
        shares = (lessons.members[[row]] @ labels).tocoo()
        theirs = labels[near].tocoo()
        agreed = np.isin(field[theirs.col], field[shares.col[shares.data >= AGREED_SHARE]])
        shared = np.isin(theirs.col, shares.col)
        spared = (theirs.row * len(field) + field[theirs.col])[shared]  # a product in two colours has the right one too
        conflicts = agreed & ~np.isin(theirs.row * len(field) + field[theirs.col], spared)
        return near[np.unique(theirs.row[conflicts])][:KEPT]


def _entries(matrix: Any, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
