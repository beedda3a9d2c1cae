"""`judge` on homedepot: how far the cross-encoder agrees with the raters, and what its bags add to a cold start."""

import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from scipy.stats import spearmanr
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import querybag
from benchmarks.checks import Table
from benchmarks.datasets import Dataset, draw
from benchmarks.relevance import build_cold, build_trained, measured

QUERIES, DEPTH, RATED_SHARE = 4000, 20, 0.05


def run_judging(data: Dataset, scratch: Path, seed: int) -> Iterator[Table]:
    cold = build_cold(data, scratch, seed)
    yield Table("the cross-encoder against the raters", {"dev pairs": agreement(cold, data, scratch)}, [])

    queries, start = sorted(set(data.train["query"]), key=draw), time.perf_counter()
    cold.judge(queries[:QUERIES], labels := scratch / "labels.csv", depth=DEPTH)
    seconds, rated = (
        time.perf_counter() - start,
        data.train.filter(pl.col("query").is_in(queries[-round(RATED_SHARE * len(queries)) :])),
    )
    figures = {}
    for name, judgments in {
        "no feedback": [],
        f"model labels, made in {seconds:.0f} s": [labels],
        f"{rated['query'].n_unique()} rated queries": [rated],
        "both": [labels, rated],
    }.items():
        index = build_trained(data, scratch, seed, judgments=judgments)
        figures[name] = {mode: measured(index, data, mode=mode)["nDCG@10"] for mode in ("semantic", "best")}
    yield Table("a cold start on homedepot", figures, [])


def agreement(index: querybag.Index, data: Dataset, scratch: Path) -> dict[str, float]:
    data.dev.write_csv(pairs := scratch / "pairs.csv")
    index.judge(data.queries, out := scratch / "agreement.csv", pool=[pairs], depth=200)
    both = data.dev.join(pl.read_csv(out, infer_schema=False), ["query", "id"])
    raters, model = (both[name].cast(int).to_numpy() for name in ("grade", "grade_right"))
    return {
        "pairs": len(both),
        "Spearman": float(spearmanr(raters, model).statistic),
        "weighted kappa": cohen_kappa_score(raters, model, weights="quadratic"),
        "AUC, relevant or not": roc_auc_score(raters > 0, model),
        "same grade": float((raters == model).mean()),
    }
