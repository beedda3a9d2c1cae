"""Keep documents to some categories. One that has no category is never kept out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.intent.taxonomy import Taxonomy
from querybag.retrieval.documents import Documents
from querybag.retrieval.values import Values

LIKELY = 0.15  # a category with this probability is inside the guardrail, with those like it
MIN_COVERED = 0.5  # if the likely ones together have less, too little is known for a guardrail
_INSIDE, _OUTSIDE = 1e4, -1.0  # so that one label inside outweighs all that are outside


@dataclass(frozen=True)
class Guardrail:
    marks: np.ndarray  # per value

    @classmethod
    def around(cls, probabilities: np.ndarray, values: Values, taxonomy: Taxonomy) -> Self:
        """The deepest likely categories of each field, and those that are similar to them."""
        likely = np.flatnonzero(probabilities >= LIKELY)
        likely = likely[~np.isin(likely, values.parents[likely])]
        sure = np.bincount(values.field[likely], probabilities[likely], len(values.fields)) >= MIN_COVERED
        likely = likely[sure[values.field[likely]]]
        similar = np.flatnonzero(taxonomy.similar.total(likely, np.ones(len(likely))))
        peers = np.isin(values.lineage.sizes(similar), values.lineage.sizes(likely))  # a parent is like its child
        return cls.of(np.append(likely, similar[peers]), values)

    @classmethod
    def of(cls, categories: np.ndarray, values: Values) -> Self:
        """These categories, with all below them, and the documents that are filed no deeper than above them."""
        chosen = np.zeros(len(values), np.float32)
        chosen[categories] = 1
        below = values.lineage.summarise(np.arange(len(values)), chosen)[0]
        inside = below + values.lineage.total(categories, np.ones(len(categories))) > 0
        outside = _OUTSIDE * np.isin(values.field, values.field[categories])
        return cls(np.where(inside, _INSIDE, outside).astype(np.float32))

    def allows(self, documents: Documents, rows: np.ndarray) -> np.ndarray:
        return documents.labels.summarise(rows, self.marks)[0] >= 0
