"""Bags: for each known query, a distribution over its relevant documents."""

from dataclasses import dataclass

import numpy as np

from querybag.schema.results import Bag
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists
from querybag.store.vectors import Vectors
from querybag.text.terms import key_of


@dataclass(frozen=True)
class Bags:
    """Queries and documents have numbers of their own here, so bags hold across generations."""

    queries: Strings
    languages: Strings
    rows: Lookup  # a query's key -> its number
    query_keys: np.ndarray
    ids: Strings
    keys: np.ndarray  # of the ids
    numbers: Lookup  # an id's key -> the document's number
    members: Lists  # query -> documents, by share of the bag, largest first
    recent: Lists  # the same, with shares that fade much faster
    holders: Lists  # document -> queries, by weight, largest first: its bag of queries
    grades: Lists  # query -> judged documents, by grade from 0 to 1
    centroids: Vectors
    specificity: np.ndarray
    evidence: np.ndarray  # a bag's total weight; a fresh click on the first result weighs 1
    votes: np.ndarray  # the clicks that count, and the relevant judgments
    public: np.ndarray  # whether the query may be shown to other users
    popularity: np.ndarray  # per document, and a last row of zeros: its share of all weight, and of recent weight

    def __len__(self) -> int:
        return len(self.queries)

    def describe(self, row: int) -> Bag:
        documents, shares = self.members[row]
        return Bag(
            query=self.queries[row],
            documents=dict(zip(self.ids.take(documents), shares.tolist(), strict=True)),
            centroid=self.centroids[np.array([row])][0],
            specificity=float(self.specificity[row]),
            evidence=float(self.evidence[row]),
            public=bool(self.public[row]),
        )

    def queries_of(self, id_: str) -> dict[str, float]:
        number = int(self.numbers.get(key_of(id_)))
        return self.by_text(*self.holders[number]) if number >= 0 else {}

    def by_text(self, queries: np.ndarray, weights: np.ndarray) -> dict[str, float]:
        shares: dict[str, float] = {}
        for query, share in zip(self.queries.take(queries), (weights / weights.sum()).tolist(), strict=True):
            shares[query] = shares.get(query, 0.0) + share  # the same text can be a query in two languages
        return shares
