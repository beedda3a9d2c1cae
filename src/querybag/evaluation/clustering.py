"""Whether a query's relevant documents lie together under the encoder, and near the query, beyond chance."""

from collections.abc import Sequence

import numpy as np

from querybag.evaluation.cases import Case
from querybag.schema.reports import Contrast
from querybag.store.columns import Lookup
from querybag.store.vectors import Vectors
from querybag.text.terms import keys_of

DRAWS, MIN_QUERIES = 24, 10  # pairs for each query; and queries for a figure


def contrasts(
    cases: Sequence[Case], queries: np.ndarray, ids: Sequence[str], vectors: Vectors
) -> dict[str, Contrast | None]:
    """By the names that `Readiness` has for them.

    Chance is another query's relevant document, not any in the catalog: popular ones resemble each other anyway.
    """
    random, rows = np.random.default_rng(0), Lookup.of_rows(keys_of(ids))
    bags = [(rows[keys_of(case.gains)], np.array(list(case.gains.values()))) for case in cases]
    drawn = np.array([random.choice(own, (2, DRAWS), p=gains / gains.sum()) for own, gains in bags])
    found: dict[str, list[tuple[float, float]]] = {"against_random": [], "against_negatives": [], "to_query": []}

    def cosine(left: np.ndarray, right: np.ndarray) -> float:
        apart = left != right
        return float((vectors[left[apart]] * vectors[right[apart]]).sum(axis=1).mean()) if apart.any() else np.nan

    for place, ((own, gains), (left, right), query) in enumerate(zip(bags, drawn, queries, strict=True)):
        others = drawn[(place + random.integers(1, max(len(cases), 2), DRAWS)) % len(cases), 0, np.arange(DRAWS)]
        found["against_random"].append((inside := cosine(left, right), cosine(left, others)))
        found["to_query"].append((vectors.dot(query, left).mean(), vectors.dot(query, others).mean()))
        if (gains == 0).any():
            found["against_negatives"].append((inside, cosine(left, random.choice(own[gains == 0], DRAWS))))
    return {name: _contrast(np.array(pairs).reshape(-1, 2)) for name, pairs in found.items()}


def _contrast(pairs: np.ndarray) -> Contrast | None:
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if len(pairs) < MIN_QUERIES:
        return None
    gaps, (own, other) = pairs[:, 0] - pairs[:, 1], pairs.mean(axis=0).tolist()
    return Contrast(len(pairs), own, other, float(gaps.mean() / (gaps.std() + 1e-6)))
