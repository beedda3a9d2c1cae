"""A product that is relisted under a new id keeps its clicks."""

from dataclasses import replace

import numpy as np
import polars as pl

from querybag.bags.feedback import Feedback
from querybag.store.vectors import Vectors

# Lower, and a different product inherits; higher, and a reworded title does not. Below it, a departed
# document still teaches through its vector.
MIN_HEIR_COSINE = 0.9
_BLOCK = 4096


def inherited(feedback: Feedback, vectors: Vectors, listed: int) -> Feedback:
    """Pass each departed document's clicks to the nearest listed one. The first `listed` vectors are listed.

    Judgments stay where they are: a rater graded that product, and its near twin may be the wrong size.
    """
    documents = feedback.votes["document"].unique().sort().to_numpy()
    heirs: dict[int, int] = {}
    departed = documents[documents >= listed]
    for start in range(0, len(departed), _BLOCK):
        block = departed[start : start + _BLOCK]
        nearest, cosines = block.copy(), np.full(len(block), MIN_HEIR_COSINE)
        for first in range(0, listed, _BLOCK):
            products = vectors[block] @ vectors[first : min(first + _BLOCK, listed)].T
            nearest = np.where(products.max(axis=1) > cosines, first + products.argmax(axis=1), nearest)
            cosines = np.maximum(cosines, products.max(axis=1))
        heirs |= dict(zip(block.tolist(), nearest.tolist(), strict=True))
    return replace(feedback, votes=feedback.votes.with_columns(pl.col("document").replace(heirs)))
