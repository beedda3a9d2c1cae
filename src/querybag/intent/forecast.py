"""A query's bag as the first stage of retrieval predicts it, beside what was observed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from querybag.intent.softmax import softmax
from querybag.retrieval.documents import Documents
from querybag.retrieval.values import Values

SIZE = 50
TEMPERATURE, BROAD_TEMPERATURE = 0.06, 0.13  # the fall in first-stage score that cuts a document's share by e
HALF_OBSERVED = 3.0  # with this much evidence, what was observed counts as much as the prediction


@dataclass(frozen=True)
class Forecast:
    documents: Documents
    rows: np.ndarray
    scores: np.ndarray

    @cached_property
    def shares(self) -> np.ndarray:
        return softmax(self.scores / TEMPERATURE)

    @cached_property
    def broad_shares(self) -> np.ndarray:
        """Flatter: nearer to all that is relevant than to what is clicked."""
        return softmax(self.scores / BROAD_TEMPERATURE)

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
