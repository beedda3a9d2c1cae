"""A million documents beside homedepot's 55,000, and ten million generated clicks."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

import polars as pl
import psutil

import querybag
from benchmarks import datasets
from benchmarks.checks import Check, Table
from benchmarks.load import searches_a_second
from benchmarks.logs import write_log
from benchmarks.serving import PROGRAM, serving
from benchmarks.speed import TIMED_QUERIES, overlap
from benchmarks.timing import percentiles, run_timed, timed_in_turns

LOG_ROWS = (1_000_000, 10_000_000)
UPSERTS, OVERLAP_QUERIES = 400, 500


def run_million(folder: Path, scratch: Path) -> Iterator[Table]:
    file, large, small = folder / "million" / "catalog.parquet", scratch / "million", scratch / "homedepot"
    seconds, gigabytes = run_timed(PROGRAM, "build", large, "--catalog", file)
    data = datasets.load(folder, "homedepot")
    querybag.build(small, data.catalog, judgments=data.train)
    queries = [query for pair in zip(data.queries, datasets.electronics(folder)[1], strict=False) for query in pair]
    queries, brands = queries[:TIMED_QUERIES], _commonest_brands(pl.read_parquet(file))
    with serving(large, "--workers", 1) as service:
        for options in ({}, {"filter": {"brand": brands}, "facets": ["brand"]}):
            searches_a_second(service.address, queries, **options)
        served = psutil.Process(service.process.pid).memory_info().rss / 1e9
    sizes = {"build minutes": (seconds / 60, 20), "build GB": (gigabytes, 6), "serving GB": (served, 1.5)}
    checks = [Check(f"million: {name}", *pair, at_most=True) for name, pair in sizes.items()]
    checks.append(Check("million: overlap@10 of the vector lane", overlap(large, queries[:OVERLAP_QUERIES]), 0.98))
    yield Table("million", {"querybag": {name: figure for name, (figure, _) in sizes.items()}}, checks)

    searches = {"55k": querybag.open(small).search, "million": querybag.open(large).search}
    for name, written in (("ten brands", brands), ("all but ten brands", {"not": brands})):
        searches[f"million, {name}"] = partial(querybag.open(large).search, filter={"brand": written}, facets=["brand"])
    times, numbers = timed_in_turns(searches, queries), count()

    def upsert(index: querybag.Index, title: str) -> None:
        index.upsert([{"id": f"new-{next(numbers)}", "title": title, "brand": brands[0]}])

    upserts = {
        f"upsert, {name}": partial(upsert, querybag.open(own)) for name, own in (("55k", small), ("million", large))
    }
    times |= timed_in_turns(upserts, queries[:UPSERTS])
    figures = {name: percentiles(own) for name, own in times.items()}
    pairs = [*((name, "55k", 3) for name in searches if name != "55k"), ("upsert, million", "upsert, 55k", 2)]
    checks = [
        Check(f"{name}: p50 over that at 55k", figures[name]["p50 ms"] / figures[base]["p50 ms"], most, at_most=True)
        for name, base, most in pairs
    ]
    yield Table("by size", figures, checks)


def run_clicks(folder: Path, scratch: Path) -> Table:
    catalog, figures = datasets.load(folder, "homedepot").catalog, {}
    querybag.build(scratch / "index", catalog)
    for rows in LOG_ROWS:
        write_log(catalog, rows, scratch / "log.csv")
        seconds, gigabytes = run_timed(sys.executable, "-m", "benchmarks.logs", scratch / "index", scratch / "log.csv")
        figures[f"{rows:,} rows"] = {"s": seconds, "GB": gigabytes}
    fewer, more = figures.values()
    checks = [
        Check("ten million clicks to bags, seconds", more["s"], 60, at_most=True),
        Check("ten million clicks to bags, GB", more["GB"], 3, at_most=True),
        Check("ten times the rows, times as long", more["s"] / fewer["s"], 11, at_most=True),
    ]
    return Table("clicks to bags", figures, checks)


def _commonest_brands(catalog: pl.DataFrame) -> list[str]:
    return catalog["brand"].drop_nulls().value_counts().sort("count", "brand", descending=True)["brand"][:10].to_list()
