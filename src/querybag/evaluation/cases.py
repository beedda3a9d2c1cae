"""Feedback as cases: a query, and what finding each document is worth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from querybag.bags.feedback import Feedback


@dataclass(frozen=True)
class Case:
    query: str
    language: str | None
    gains: dict[str, float]  # id -> its grade, or its weight of clicks
    graded: bool
    weight: float = 1.0  # a judged query counts as its source does, and a clicked one by its share of the clicks


def cases_of(feedback: Feedback, ids: Sequence[str], limit: int | None = None) -> list[Case]:
    """The queries that have a relevant document, or a fixed sample of `limit` of them."""
    clicks = feedback.votes.group_by("query", "document").agg(gain=(pl.col("weight") * pl.col("count")).sum().round(6))
    cases = []
    for pairs, graded in ((feedback.grades().rename({"grade": "gain"}), True), (clicks, False)):
        by_query = (
            pairs.sort("query", "document")
            .group_by("query", maintain_order=True)
            .agg("document", "gain", total=pl.col("gain").sum(), weight=pl.col("weight").max() if graded else 1.0)
            .filter(pl.col("total") > 0)
            .with_columns(total=pl.col("weight") if graded else pl.col("total") / pl.col("total").mean())
        )
        queries = feedback.queries[by_query["query"]]
        cases.append(by_query.hstack(queries).with_columns(graded=graded))
    chosen = pl.concat(cases)
    if limit is not None and len(chosen) > limit:
        chosen = _sample(chosen, limit)
    rows = chosen.select("text", "language", "document", "gain", "graded", "total").iter_rows()
    return [
        Case(text, language or None, {ids[d]: gain for d, gain in zip(documents, gains, strict=True)}, graded, weight)
        for text, language, documents, gains, graded, weight in rows
    ]


def _sample(cases: pl.DataFrame, limit: int) -> pl.DataFrame:
    """Priority sampling: a heavy query is always kept, and a light one that is kept stands for those that are not."""
    weights = cases["total"].to_numpy()
    priorities = weights / ((cases["key"].to_numpy() % 2**32 + 1) / 2**32)
    order = np.argsort(-priorities, kind="stable")
    kept = np.sort(order[:limit])
    return cases[kept].with_columns(total=np.maximum(weights[kept], priorities[order[limit]]))
