"""querybag beside its peers on one data set, with the targets that it is held to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import querybag
from benchmarks import datasets
from benchmarks.datasets import Dataset
from benchmarks.measures import measure
from benchmarks.peers import Peers

Figures = dict[str, dict[str, float]]  # method -> measure -> figure

TARGETS = {
    ("homedepot", "querybag", "nDCG@10"): 0.425,
    ("homedepot", "querybag, no feedback", "nDCG@10"): 0.40,
    ("nfcorpus", "querybag", "nDCG@10"): 0.43,
    ("icons", "querybag", "nDCG@10"): 0.55,
    ("xbox", "querybag", "MRR@5"): 0.735,
    ("xbox", "querybag", "MRR@5 unseen"): 0.62,
}
COLD_MARGIN = 0.02
COLD_SETS = ("icons", "nfcorpus", "scifact")


@dataclass(frozen=True)
class Check:
    name: str
    figure: float
    target: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.figure <= self.target if self.at_most else self.figure >= self.target


def run_peers(data: Dataset, cache: Path, *, slow: bool) -> Figures:
    return {name: measure(data, run) for name, run in Peers(data, cache).runs(slow=slow).items()}


def run_querybag(data: Dataset, scratch: Path, seed: int) -> Figures:
    """With default settings. The second build is over the first, only so that it need not embed again."""
    feedback = {data.kind: data.train}
    index = querybag.build(scratch / data.name, data.catalog, seed=seed)
    figures = {"querybag, no feedback": _measured(index, data, "best")}
    index = querybag.build(scratch / data.name, data.catalog, seed=seed, **feedback)
    figures |= {f"querybag {mode}": _measured(index, data, mode) for mode in ("keyword", "semantic")}
    figures["querybag"] = _measured(index, data, "best")
    if data.kind == "clicks":
        moved = datasets.relisted(data)
        reworded = pl.when(pl.col("id").str.starts_with("new-")).then(pl.col("title") + " (new)").otherwise("title")
        for name, catalog in (
            ("relisted", moved.catalog),
            ("relisted, retitled", moved.catalog.with_columns(title=reworded)),
        ):
            index = querybag.build(scratch / name, catalog, history=moved.history, seed=seed, **feedback)
            figures[f"querybag, {name}"] = _measured(index, moved, "best")
    return figures


def checks(name: str, ours: Figures, peers: Figures) -> Iterator[Check]:
    for (data, method, metric), target in TARGETS.items():
        if data == name:
            yield Check(f"{name}: {method}, {metric}", ours[method][metric], target)
    cold = ours["querybag, no feedback"]
    for metric, figure in ours["querybag"].items():
        yield Check(f"{name}: above every peer, {metric}", figure, max(peer[metric] for peer in peers.values()))
        if name in COLD_SETS:
            best = max(peers[peer][metric] for peer in ("BM25", "base encoder", "fusion"))
            yield Check(f"{name}: no feedback, near the best peer without it", cold[metric], best - COLD_MARGIN)
    if "querybag, relisted" in ours:
        gain, kept = (ours[method]["MRR@5"] - cold["MRR@5"] for method in ("querybag", "querybag, relisted"))
        yield Check(f"{name}: share of the clicks' gain kept after relisting", kept / gain, 0.5)


def _measured(index: querybag.Index, data: Dataset, mode: str) -> dict[str, float]:
    found = index.search_many(data.queries, mode=mode)
    return measure(data, {query: [hit.id for hit in r.hits] for query, r in zip(data.queries, found, strict=True)})
