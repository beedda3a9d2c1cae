"""What a document says of itself, as sparse features: its words, what its title names, and its other fields."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from querybag.retrieval.documents import BODY, TITLE
from querybag.retrieval.generation import Generation

BODY_WEIGHT, EDGE_WEIGHT, LABEL_WEIGHT = 0.3, 1.5, 1.0  # beside a title word's 1


@dataclass(frozen=True)
class Clues:
    words: Any  # documents x features
    labels: Any  # documents x values, with their parents
    fields: np.ndarray  # per value

    @classmethod
    def of(cls, generation: Generation) -> Self:
        """The generation must have no inferred values."""
        documents, values = generation.documents, generation.statistics.values
        worth = np.where(documents.zones >> TITLE & 1, 1, BODY_WEIGHT * (documents.zones >> BODY & 1))
        titled = documents.lengths[:, TITLE] > 0
        places = documents.word_offsets[:-1], documents.word_offsets[:-1] + documents.lengths[:, TITLE] - 1
        terms = np.append(documents.lexicon.terms, 0)
        edges = [terms[np.append(documents.words, -1)[place]] * titled for place in places]
        each = np.arange(len(documents) + 1)
        parts = [
            _matrix(documents.terms, worth, documents.term_offsets),
            *(_matrix(keys, EDGE_WEIGHT * (keys > 0), each) for keys in (documents.heads, *edges)),
        ]
        labels = LABEL_WEIGHT * (documents.labels.matrix() @ values.lineage.matrix())
        return cls(hstack(parts, format="csr"), labels.tocsr(), values.field)

    def for_field(self, field: int) -> Any:
        """All but the field itself."""
        always = csr_array(np.ones((self.words.shape[0], 1), np.float32))
        return hstack([always, self.words, self.labels[:, self.fields != field]], format="csr", dtype=np.float32)


def _matrix(keys: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> Any:
    """A column for each key that two documents have."""
    distinct, columns = np.unique(keys, return_inverse=True)
    matrix = csr_array((weights.astype(np.float32), columns, offsets.copy()), (len(offsets) - 1, len(distinct)))
    matrix.eliminate_zeros()
    return matrix[:, np.bincount(matrix.indices, minlength=len(distinct)) > 1]
