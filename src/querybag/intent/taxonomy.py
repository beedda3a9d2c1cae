"""How the catalog's categories stand to each other and to its other values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.retrieval.generation import Generation
from querybag.store.lists import Lists
from querybag.store.vectors import BLOCK, unit_rows

MIN_SIMILAR_COSINE = 0.45  # between centroids, measured from the catalog's mean
MAX_SIMILAR = 8
MAX_CATEGORIES = 20_000  # in one field; a larger taxonomy has no similar ones
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Taxonomy:
    similar: Lists  # category -> the others of its field that hold like documents
    homes: Lists  # a keyword's value -> the categories of its documents, by share

    @classmethod
    def fit(cls, generation: Generation) -> Self:
        values, documents = generation.statistics.values, generation.documents
        is_category = values.is_category()
        labels = documents.labels.matrix()
        filed = labels.multiply(is_category).tocsr()
        homes = (labels.multiply(~is_category / np.maximum(values.counts, 1)).T @ filed).tocsr()
        homes.eliminate_zeros()
        under = (filed @ values.lineage.matrix()).tocsr()
        mean = documents.vectors[:: len(documents) // BLOCK + 1].mean(axis=0)
        pairs = [np.empty((2, 0), np.int64)]
        for span in map(values.span, values.category_fields()):
            if span.stop - span.start <= MAX_CATEGORIES:
                blocks = (slice(start, start + BLOCK) for start in range(0, len(documents), BLOCK))
                sums = sum(under[rows, span].T @ (documents.vectors[rows] - mean) for rows in blocks)
                pairs.append(span.start + _similar(unit_rows(np.asarray(sums, np.float32))))
        owners, others = np.hstack(pairs)
        return cls(Lists.of(owners, others, np.ones(len(owners)), homes.shape), Lists.of_matrix(homes))


def _similar(centroids: np.ndarray) -> np.ndarray:
    pairs = []
    for start in range(0, len(centroids), _ROWS_AT_ONCE):
        cosines = centroids[start : start + _ROWS_AT_ONCE] @ centroids.T
        nearest = np.argsort(-cosines, axis=1)[:, : MAX_SIMILAR + 1]
        rows, places = np.nonzero(np.take_along_axis(cosines, nearest, 1) >= MIN_SIMILAR_COSINE)
        pairs.append([start + rows, nearest[rows, places]])
    return np.hstack(pairs)
