"""querybag beside its peers on one data set, with the targets that it is held to."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

import querybag
from benchmarks import datasets
from benchmarks.checks import Check, Figures
from benchmarks.datasets import Dataset
from benchmarks.measures import measure
from benchmarks.peers import Peers
from querybag.schema.settings import PARTS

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


def run_peers(data: Dataset, cache: Path, *, slow: bool) -> Figures:
    return {name: measure(data, run) for name, run in Peers(data, cache).runs(slow=slow).items()}


def build_cold(data: Dataset, scratch: Path, seed: int) -> querybag.Index:
    """With no feedback, on default settings, unless it is built already."""
    folder = scratch / "cold"
    return querybag.open(folder) if folder.exists() else querybag.build(folder, data.catalog, seed=seed)


def build_trained(data: Dataset, scratch: Path, seed: int, **options: Any) -> querybag.Index:
    """Over a copy of the cold one, to embed only once. It takes the place of the last one."""
    build_cold(data, scratch, seed)
    shutil.rmtree(folder := scratch / "trained", ignore_errors=True)
    shutil.copytree(scratch / "cold", folder)
    return querybag.build(folder, data.catalog, seed=seed, **{data.kind: data.train} | options)


def run_querybag(data: Dataset, index: querybag.Index, cold: querybag.Index, scratch: Path, seed: int) -> Figures:
    feedback = {data.kind: data.train}
    figures = {"querybag, no feedback": measured(cold, data)}
    figures |= {f"querybag {mode}": measured(index, data, mode=mode) for mode in ("keyword", "semantic")}
    figures["querybag"] = measured(index, data)
    figures |= {f"querybag without {part}": measured(index, data, without=[part]) for part in PARTS}
    if data.kind == "clicks":
        moved = datasets.relisted(data)
        reworded = pl.when(pl.col("id").str.starts_with("new-")).then(pl.col("title") + " (new)").otherwise("title")
        for name, catalog in (
            ("relisted", moved.catalog),
            ("relisted, retitled", moved.catalog.with_columns(title=reworded)),
        ):
            index = querybag.build(scratch / name, catalog, history=moved.history, seed=seed, **feedback)
            figures[f"querybag, {name}"] = measured(index, moved)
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


def measured(index: querybag.Index, data: Dataset, **options: Any) -> dict[str, float]:
    found = index.search_many(data.queries, **options)
    return measure(data, {query: [hit.id for hit in r.hits] for query, r in zip(data.queries, found, strict=True)})
