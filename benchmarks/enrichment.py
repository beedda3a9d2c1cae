"""`enrich` on fashion, with some article types hidden and some made wrong, beside TF-IDF and logistic regression."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import querybag
from benchmarks.checks import Check, Table

HIDDEN, WRONG, PRECISION, RECALL = 0.3, 0.02, 0.9, 0.8
# What is left to infer from. The parent categories are left out: they nearly give the answer away.
CASES = {"titles": (), "titles and attributes": ("gender", "baseColour", "usage")}


def run_enrichment(folder: Path, scratch: Path, seed: int) -> Iterator[Table]:
    with (folder / "fashion" / "styles.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if None not in row and row["productDisplayName"]]
    catalog = pl.DataFrame(rows).rename({"productDisplayName": "title"})
    random, truth = np.random.default_rng(seed), catalog["articleType"].to_numpy()
    draws, (kinds, numbers) = random.random(len(truth)), np.unique(truth, return_inverse=True)
    hidden, wrong = draws < HIDDEN, draws > 1 - WRONG
    given = np.where(wrong, kinds[(numbers + random.integers(1, len(kinds), len(truth))) % len(kinds)], truth)
    for case, columns in CASES.items():
        damaged = catalog.select("id", "title", *columns, category=pl.Series(np.where(hidden, "", given).tolist()))
        results = {
            "TF-IDF + logistic regression": _peer(damaged, given, hidden),
            "querybag": _ours(damaged, columns, scratch / case, seed),
        }
        figures = {}
        for name, (filled, doubts) in results.items():
            order = np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts)]
            found = np.cumsum(wrong[order])
            precise = found[found >= PRECISION * np.arange(1, len(found) + 1)]
            figures[name] = {
                "fill errors": np.mean(filled[hidden] != truth[hidden]),
                "wrong ones found at 90% precision": precise.max(initial=0) / wrong.sum(),
            }
        peer, own = figures.values()
        listed = results["querybag"][1] > 0
        yield Table(
            f"fashion, from {case}",
            figures,
            [
                Check(f"fashion, {case}: fill errors", own["fill errors"], peer["fill errors"], at_most=True),
                Check(f"fashion, {case}: wrong ones found", own["wrong ones found at 90% precision"], RECALL),
                Check(f"fashion, {case}: precision of the whole list of suspects", wrong[listed].mean(), PRECISION),
                Check(f"fashion, {case}: recall of the whole list of suspects", listed[wrong].mean(), RECALL),
            ],
        )


def _ours(catalog: pl.DataFrame, columns: tuple[str, ...], folder: Path, seed: int) -> tuple[np.ndarray, np.ndarray]:
    config = {"fields": {name: {"type": "keyword"} for name in columns}}
    found = querybag.build(folder, catalog, config=config, seed=seed).enrich(publish=False)
    filled = {row.id: row.value for row in found.filled if row.field == "category"}
    doubts = {row.id: row.probability for row in found.suspects if row.field == "category"}
    return np.array([filled.get(id_) for id_ in catalog["id"]]), np.array([doubts.get(id_, 0) for id_ in catalog["id"]])


def _peer(catalog: pl.DataFrame, given: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A label is doubted as far as a model that never saw it finds it unlikely.

    Single words and this C were the best of six settings, on other damage than the benchmark's.
    """
    texts = catalog.select(pl.concat_str(pl.exclude("id", "category"), separator=" ")).to_series()
    features = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts)

    def fit(rows: np.ndarray) -> LogisticRegression:
        return LogisticRegression(C=10, solver="saga", tol=0.01, random_state=0).fit(features[rows], given[rows])

    labelled, doubts = np.flatnonzero(~hidden), np.zeros(len(given))
    for train, test in KFold(5, shuffle=True, random_state=0).split(labelled):
        model, rows = fit(labelled[train]), labelled[test]
        doubts[rows] = 1 - (model.predict_proba(features[rows]) * (model.classes_ == given[rows, None])).sum(axis=1)
    return fit(labelled).predict(features), doubts
