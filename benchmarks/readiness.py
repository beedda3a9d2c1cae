"""`readiness` against what a whole training then gains, on true labels and on shuffled ones."""

import time
from dataclasses import replace
from pathlib import Path

import polars as pl

import querybag
from benchmarks.checks import Check, Table
from benchmarks.datasets import Dataset
from benchmarks.relevance import build_cold, build_trained, measured

WORTHWHILE = 0.01  # a gain on dev


def run_readiness(sets: list[Dataset], scratch: Path, seed: int) -> Table:
    figures, right = {}, []
    for data in sets:
        shuffled = replace(
            data, name=f"{data.name}, shuffled", train=data.train.with_columns(pl.col("id").shuffle(seed))
        )
        for own in (data, shuffled):
            start = time.perf_counter()
            found = querybag.readiness(own.catalog, seed=seed, **{own.kind: own.train})
            seconds, pilot = round(time.perf_counter() - start), found.pilot
            trained, cold = (
                next(iter(measured(build(own, scratch / data.name, seed), own).values()))
                for build in (build_trained, build_cold)
            )
            figures[own.name] = {
                "verdict": found.verdict,
                "in a bag": found.against_random.own,
                "at random": found.against_random.other,
                "pilot's gain": pilot.gain.mean,
                "whole training's gain": trained - cold,
                "s": seconds,
            }
            right.append((found.verdict != "skip") == (own is data and trained - cold > WORTHWHILE))
    return Table("readiness", figures, [Check("readiness: share of verdicts that hold", sum(right) / len(right), 1.0)])
