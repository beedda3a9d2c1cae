"""Three maps from a query's base vector, fitted in closed form on the bags. They carry over to unseen words and
to documents that have no feedback, because neither names a query or a document."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from querybag.store.vectors import Vectors, unit, unit_rows

QUERY_RIDGE, DOCUMENT_RIDGE = 2.0, 1.0  # in units of the mean variance; more trusts the data less
HALF_TRUST_BAGS = 200  # with this many bags, the maps speak at half strength


def whitening(centred: np.ndarray, ridge: float) -> np.ndarray:
    """A matrix that evens out the variance of some vectors, as far as the ridge lets it."""
    spread, axes = np.linalg.eigh(centred.T @ centred / max(len(centred), 1))
    spread = spread.clip(0) + 1e-9
    return (axes * (spread + ridge * spread.mean()) ** -0.5).astype(np.float32)


@dataclass(frozen=True)
class Spread:
    """How a catalog's vectors lie."""

    mean: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, sample: np.ndarray) -> Self:
        return cls(mean := sample.mean(axis=0), whitening(sample - mean, DOCUMENT_RIDGE))


@dataclass(frozen=True)
class Bridge:
    mean: np.ndarray  # of the known queries' vectors
    to_documents: Vectors  # ridge regression to the bag's centroid, weighted by what tells documents apart
    word_queries: Vectors  # per title word, the direction of the queries that lead to titles with it
    filed: np.ndarray  # the categories that the bags have
    to_categories: Vectors  # for each, a ridge regression to its share of the bag
    typical_shares: np.ndarray
    trust: float

    @classmethod
    def fit(cls, queries: np.ndarray, centroids: np.ndarray, word_uses: Any, categories: Any, catalog: Spread) -> Self:
        """`word_uses` is title words x known queries, and `categories` known queries x values."""
        mean = queries.sum(axis=0) / max(len(queries), 1)
        centred = queries - mean
        even, apart = whitening(centred, QUERY_RIDGE), catalog.whitening
        to_documents = even @ even.T @ (centred.T @ (centroids - catalog.mean)) @ apart @ apart.T
        words = unit_rows(word_uses @ centred @ even) @ even.T
        filed, count = np.unique(categories.indices).astype(np.int64), max(len(queries), 1)
        return cls(
            mean.astype(np.float32),
            Vectors.of(to_documents.T / max(np.abs(to_documents).max(), 1e-30)),
            Vectors.of(words / max(np.linalg.norm(centred @ even, axis=1).mean() if len(queries) else 0, 1e-6)),
            filed,
            Vectors.of(categories[:, filed].T @ centred @ even @ even.T / count),
            (categories[:, filed].sum(axis=0) / count).astype(np.float32),
            len(queries) / (len(queries) + HALF_TRUST_BAGS),
        )

    def vector(self, base: np.ndarray) -> np.ndarray:
        """Where such queries' bags lie among the documents. Its length is the trust."""
        return self.trust * unit(self.to_documents.dot(base - self.mean))

    def categories(self, base: np.ndarray, values: int) -> np.ndarray:
        """Each value's share of such queries' bags; 0 for a keyword's."""
        shares = np.zeros(values, np.float32)
        shares[self.filed] = (self.typical_shares + self.to_categories.dot(base - self.mean)).clip(0)
        return shares

    def word_affinity(self, base: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.word_queries.dot(base - self.mean, rows)
