"""A query's bag as the first stage of retrieval predicts it, beside what was observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from querybag.intent.softmax import softmax
from querybag.retrieval.documents import Documents
from querybag.retrieval.lanes import Retrieved
from querybag.retrieval.values import Values
from querybag.store.lists import among, union

SIZE, SAMPLE = 50, 24  # the first stage's best, and a sample of the other rows that have all of the query's words
TEMPERATURE, BROAD_TEMPERATURE = 0.06, 0.13  # the fall in first-stage score that cuts a document's share by e
HALF_OBSERVED = 3.0  # with this much evidence, what was observed counts as much as the prediction


@dataclass(frozen=True)
class Forecast:
    documents: Documents
    rows: np.ndarray
    scores: np.ndarray
    counts: np.ndarray  # how many documents each row stands for

    @classmethod
    def of(cls, documents: Documents, found: Retrieved, *more: np.ndarray) -> Self:
        best = union(found.leading[:SIZE], *more)
        others = found.complete[~among(found.complete, best)]
        sample = others[:: len(others) // SAMPLE + 1]
        rows, counts = np.concatenate([best, sample]), np.ones(len(best) + len(sample), np.float32)
        counts[len(best) :] = len(others) / max(len(sample), 1)
        return cls(documents, rows, found.first_stage(rows), counts)

    @cached_property
    def shares(self) -> np.ndarray:
        return softmax(self.scores / TEMPERATURE + np.log(self.counts))

    @cached_property
    def broad_shares(self) -> np.ndarray:
        """Flatter: nearer to all that is relevant than to what is clicked."""
        return softmax(self.scores / BROAD_TEMPERATURE + np.log(self.counts))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.documents.vectors.total(self.rows, self.shares)

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.documents.vectors[self.rows]

    @cached_property
    def labels(self) -> np.ndarray:
        """For each value, the share of the bag that has it."""
        return self.documents.labels.total(self.rows, self.shares)


def observed_weight(evidence: float) -> float:
    return evidence / (evidence + HALF_OBSERVED)


def share_in_field(shares: np.ndarray, value: int, values: Values, slack: float = 1e-6) -> float:
    """A value's share among the documents that have its field. `slack` stands for those that might not."""
    return float(shares[value] / (shares[values.span(values.field[value])].sum() + slack))
