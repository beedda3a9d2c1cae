"""Each way of tuning beside the default, and what the slower tier gains and costs."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.checks import Check, Table
from benchmarks.datasets import Dataset
from benchmarks.peers import CROSS_ENCODER, Peers
from benchmarks.relevance import build_trained, measured

SETS = ("homedepot", "icons", "nfcorpus")
SEMANTIC, TIME_SHARE, SLOWER_TIER = 0.37, 0.2, 0.445
# Each is kept whether or not it wins, so that its figures show.
TUNINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "towers": {"tower": {"keep": "always"}},
    **{
        f"{loss}, query": {"finetune": {"loss": loss, "keep": "always"}}
        for loss in ("centroid", "triplet", "mnrl", "softmax")
    },
    "mnrl, both": {"finetune": {"loss": "mnrl", "sides": "both", "keep": "always"}},
}


def rerankers(scratch: Path) -> dict[str, dict[str, Any]]:
    return {
        "none": {},
        "cross-encoder": {"models": CROSS_ENCODER},
        "tuned encoder": {"models": scratch / "encoder"},
        "tuned cross-encoder": {"models": CROSS_ENCODER, "tune": True},
    }


def run_tuning(data: Dataset, scratch: Path, cache: Path, seed: int) -> Iterator[Table]:
    figures = {name: tuned(data, scratch, seed, options) for name, options in TUNINGS.items()}
    checks = []
    if data.name == "homedepot":
        towers, usual = figures["towers"], Peers(data, cache).fine_tuning_seconds()
        checks.append(Check("homedepot: semantic with towers", towers["semantic"], SEMANTIC))
        checks.append(Check("homedepot: the usual recipe's time over theirs", usual / towers["s"], 1 / TIME_SHARE))
    yield Table(f"{data.name}, tuned", figures, checks)
    figures = {name: reranked(data, scratch, seed, rerank) for name, rerank in rerankers(scratch).items()}
    for name, rerank in (("no feedback", {}), ("no feedback, cross-encoder", {"models": CROSS_ENCODER})):
        figures[name] = reranked(replace(data, train=data.train[:0]), scratch, seed, rerank)
    best = Check("homedepot: best with the slower tier", figures["tuned cross-encoder"]["best"], SLOWER_TIER)
    yield Table(f"{data.name}, slower tier", figures, [best] * (data.name == "homedepot"))


def tuned(data: Dataset, scratch: Path, seed: int, options: dict[str, Any]) -> dict[str, float]:
    is_both = options.get("finetune", {}).get("sides") == "both"  # that model then serves as a reranker too
    config = {"finetune": {"save": scratch / "encoder"}} if is_both else None
    index = build_trained(data, scratch, seed, config=config, **options)
    return {
        "semantic": measured(index, data, mode="semantic")["nDCG@10"],
        "best": measured(index, data)["nDCG@10"],
        "s": round(sum(trial.seconds for trial in index.training.trials)),
    }


def reranked(data: Dataset, scratch: Path, seed: int, rerank: dict[str, Any]) -> dict[str, float]:
    index, times = build_trained(data, scratch, seed, rerank=rerank), []
    for query in data.queries[:: len(data.queries) // 300 + 1]:
        start = time.perf_counter()
        index.search(query)
        times.append(time.perf_counter() - start)
    return {
        "kept": int(index.has_rerankers),
        "best": measured(index, data)["nDCG@10"],
        "p50 ms": 1000 * median(times),
        "s": round(sum(trial.seconds for trial in index.training.trials)),
    }
