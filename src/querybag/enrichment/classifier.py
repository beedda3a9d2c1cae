"""A softmax regression over sparse features, for fields of a few values or of thousands.

A feature has a weight only for the classes that it was seen with, so the model is as sparse as the data.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from querybag.store.compiled import compiled
from querybag.store.lists import Lists

EPOCHS, MIN_STEPS = 4, 5000
RATE, DAMPING = 0.5, 0.1  # Adagrad's step, and what stands in for the gradients before the first
DROPOUT = 0.25  # of a document's features, so that no single word is relied on


@dataclass(frozen=True)
class Classifier:
    weights: Lists  # feature -> classes

    @classmethod
    def fit(cls, features: Any, labels: np.ndarray, classes: int, random: np.random.Generator) -> Self:
        """`features` is a SciPy matrix of documents x features."""
        chosen = csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)), (len(labels), classes))
        weights = Lists.of_matrix((features.T @ chosen).tocsr())
        weights.weights[:] = 0
        squares, documents = np.full(len(weights.items), DAMPING, np.float32), Lists.of_matrix(features)
        for _ in range(max(EPOCHS, MIN_STEPS // len(labels))):
            values = documents.weights * (random.random(len(documents.items), np.float32) >= DROPOUT)
            rows = documents.offsets, documents.items, values / np.float32(1 - DROPOUT)
            model = weights.offsets, weights.items, weights.weights, squares
            _epoch(*rows, labels, random.permutation(len(labels)), *model, classes)
        return cls(weights)

    def probabilities(self, features: Any) -> np.ndarray:
        scores = (features @ self.weights.matrix()).toarray()
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


@compiled
def _epoch(
    offsets: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    squares: np.ndarray,
    width: int,
) -> None:
    scores = np.empty(width, np.float32)
    for row in order:
        scores[:] = 0
        for entry in range(offsets[row], offsets[row + 1]):
            if values[entry]:
                for at in range(starts[features[entry]], starts[features[entry] + 1]):
                    scores[classes[at]] += values[entry] * weights[at]
        best, total = scores.max(), 0.0
        for place in range(width):
            scores[place] = np.exp(scores[place] - best) if scores[place] > best - 14 else 0
            total += scores[place]
        scores /= total
        scores[labels[row]] -= 1
        for entry in range(offsets[row], offsets[row + 1]):
            if values[entry]:
                for at in range(starts[features[entry]], starts[features[entry] + 1]):
                    slope = values[entry] * scores[classes[at]]
                    if abs(slope) > 1e-4:
                        squares[at] += slope * slope
                        weights[at] -= RATE * slope / np.sqrt(squares[at])
