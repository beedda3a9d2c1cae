"""Metrics of one ranking, and paired comparisons between systems.

For judgments they are trec_eval's. For clicks each click is a search with one right answer, so MRR is the mean
reciprocal rank of the clicked document, and recall is the share of clicks that were on the page.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from querybag.evaluation.cases import Case
from querybag.schema.reports import Difference, Scores

METRICS = ("ndcg@10", "mrr@5", "mrr@10", "recall@10", "recall@100", "zero_results", "judged@10")
DEPTH = 100
RESAMPLES = 1000
_DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
_RECIPROCALS = 1 / np.arange(1, 11)


def ndcg(case: Case, ranking: Sequence[str]) -> float:
    gains = [case.gains.get(id_, 0.0) for id_ in ranking[:10]]
    ideal = sorted(case.gains.values(), reverse=True)[:10] if case.graded else [sum(case.gains.values())]
    return float(_DISCOUNTS[: len(gains)] @ gains / (_DISCOUNTS[: len(ideal)] @ ideal))


def measure(case: Case, ranking: Sequence[str]) -> list[float]:
    """The figures named in `METRICS`."""
    gains = np.zeros(DEPTH)
    gains[: len(ranking)] = [case.gains.get(id_, 0.0) for id_ in ranking[:DEPTH]]
    if case.graded:
        shares = (gains > 0) / sum(gain > 0 for gain in case.gains.values())
        reciprocals = [((gains[:k] > 0) * _RECIPROCALS[:k]).max() for k in (5, 10)]
    else:
        shares = gains / sum(case.gains.values())
        reciprocals = [np.dot(shares[:k], _RECIPROCALS[:k]) for k in (5, 10)]
    judged = sum(id_ in case.gains for id_ in ranking[:10]) / max(len(ranking[:10]), 1)
    return [ndcg(case, ranking), *reciprocals, shares[:10].sum(), shares.sum(), float(not ranking), judged]


def compare(figures: Mapping[str, np.ndarray], weights: np.ndarray, leader: str) -> Scores:
    """From each system's figures (queries x metrics). All systems are resampled with the same queries."""
    random, count = np.random.default_rng(0), len(weights)
    rivals = [name for name in figures if name != leader]
    gaps = np.hstack([figures[leader] - figures[name] for name in rivals])
    draws = (weights * np.bincount(random.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    low, high = np.percentile([draw @ gaps / draw.sum() for draw in draws], [2.5, 97.5], axis=0)
    differences = iter(
        map(Difference, (weights @ gaps / weights.sum()).tolist(), low.tolist(), high.tolist(), strict=True)
    )
    means = {name: (weights @ rows / weights.sum()).tolist() for name, rows in figures.items()}
    return Scores(
        queries=count,
        metrics={name: dict(zip(METRICS, row, strict=True)) for name, row in means.items()},
        differences={name: {metric: next(differences) for metric in METRICS} for name in rivals},
    )
