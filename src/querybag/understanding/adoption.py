"""An inferred bag of queries for each document that has none: the known queries whose centroids are nearest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.bags.bags import Bags
from querybag.retrieval.documents import Documents
from querybag.store.columns import Lookup
from querybag.store.lists import Lists
from querybag.text.terms import key_of

MAX_QUERIES = 20_000  # those with most evidence; each is compared with every such document
PER_DOCUMENT = 5
# A document joins a bag if it is about as near its centroid as the members are.
SLACK, MIN_COSINE, TEMPERATURE = 0.2, 0.55, 0.05
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Adopted:
    keys: np.ndarray  # of the documents' ids
    numbers: Lookup
    queries: Lists  # document -> known queries, by share, largest first
    members: Lists  # known query -> documents, by their cosine to its centroid

    @classmethod
    def of(cls, bags: Bags, documents: Documents, rows: np.ndarray) -> Self:
        """For those of the given rows that no feedback names."""
        rows = rows[bags.numbers[documents.keys[rows]] < 0]
        known = np.argsort(-bags.evidence, kind="stable")[: min(MAX_QUERIES, np.count_nonzero(bags.evidence))]
        centroids, least = bags.centroids[known], np.maximum(bags.specificity[known] - SLACK, MIN_COSINE)
        count, found = min(PER_DOCUMENT, len(known)), [np.empty((3, 0))]
        for start in range(0, len(rows) if count else 0, _ROWS_AT_ONCE):
            cosines = documents.vectors[rows[start : start + _ROWS_AT_ONCE]] @ centroids.T
            cosines *= cosines >= least
            best = np.argpartition(cosines, -count, axis=1)[:, -count:]
            near = np.take_along_axis(cosines, best, 1)
            owners = np.nonzero(near)[0]
            found.append(np.array([start + owners, known[best[near > 0]], near[near > 0]]))
        entries = np.hstack(found)
        owners, queries, cosines = entries[:, np.argsort(-entries[2], kind="stable")]
        owners, queries, odds = owners.astype(np.int64), queries.astype(np.int64), np.exp(cosines / TEMPERATURE)
        return cls(
            documents.keys[rows],
            Lookup.of_rows(documents.keys[rows]),
            Lists.of(owners, queries, odds / np.bincount(owners, odds)[owners], (len(rows), len(bags))),
            Lists.of(queries, owners, cosines, (len(bags), len(rows))),
        )

    def queries_of(self, id_: str, bags: Bags) -> dict[str, float]:
        number = int(self.numbers.get(key_of(id_)))
        return bags.by_text(*self.queries[number]) if number >= 0 else {}
