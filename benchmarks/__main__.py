"""Run the benchmark, and print Markdown tables. Exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import datasets, relevance, tuning, understanding
from benchmarks.agreement import run_agreement
from benchmarks.calls import run_calls
from benchmarks.checks import Check, Table
from benchmarks.enrichment import run_enrichment
from benchmarks.entities import run_entities
from benchmarks.judging import run_judging
from benchmarks.pictures import run_pictures
from benchmarks.readiness import run_readiness
from benchmarks.scale import run_clicks, run_million
from benchmarks.speed import run_speed

PARTS = (
    *datasets.NAMES,
    "trec_eval",
    "queryner",
    "fashion",
    "pictures",
    "readiness",
    "judge",
    "tuning",
    "speed",
    "million",
    "clicks",
    "calls",
)


def print_table(table: Table) -> None:
    measures = list(next(iter(table.figures.values())))
    print(f"\n| {table.title} | {' | '.join(measures)} |\n|---|{'---|' * len(measures)}")
    for method, row in table.figures.items():
        cells = (f"{row[measure]:{'.4f' if isinstance(row[measure], float) else ''}}" for measure in measures)
        print(f"| {method} | {' | '.join(cells).replace('nan', '')} |", flush=True)


def run(name: str, scratch: Path, options: argparse.Namespace) -> Iterator[Table]:
    def load(name: str) -> datasets.Dataset:
        data = datasets.load(options.data, name)
        return datasets.for_tuning(data) if options.tune else data

    if name == "speed":
        yield from run_speed(options.data, scratch, options.cache)
    elif name == "million":
        yield from run_million(options.data, scratch)
    elif name == "clicks":
        yield run_clicks(options.data, scratch)
    elif name == "calls":
        yield run_calls(options.data, scratch)
    elif name == "pictures":
        yield run_pictures(options.data, scratch, options.seed, tune=options.tune)
    elif name == "readiness":
        yield run_readiness(list(map(load, datasets.NAMES)), scratch, options.seed)
    elif name == "judge":
        yield from run_judging(load("homedepot"), scratch, options.seed)
    elif name == "tuning":
        for own in tuning.SETS:
            yield from tuning.run_tuning(load(own), scratch / own, options.cache, options.seed)
    elif name == "trec_eval":
        yield run_agreement(options.data, scratch)
    elif name == "queryner":
        yield run_entities(options.data, scratch, options.seed, tune=options.tune)
    elif name == "fashion":  # it has no split, so tuning damages other rows
        yield from run_enrichment(options.data, scratch, options.seed + 1000 * options.tune)
    else:
        data = load(name)
        peers = relevance.run_peers(data, options.cache, slow=not options.skip_slow)
        cold, index = (build(data, scratch, options.seed) for build in (relevance.build_cold, relevance.build_trained))
        ours = relevance.run_querybag(data, index, cold, scratch, options.seed)
        yield Table(name, peers | ours, list(relevance.checks(name, ours, peers)))
        yield from understanding.tables(data, index, cold, options.data)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tune", action="store_true", help="measure on a part of train, and check no target")
    parser.add_argument("--skip-slow", action="store_true", help="leave out the cross-encoder and the fine-tuning")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "querybag-benchmarks")
    options = parser.parse_args()

    checks: list[Check] = []
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            for table in run(name, Path(scratch), options):
                print_table(table)
                checks += [] if options.tune else table.checks

    print("\n| Check | Figure | Target | Met |\n|---|---|---|---|")
    for check in checks:
        print(f"| {check.name} | {check.figure:.3f} | {check.target:.3f} | {'yes' if check.met else 'NO'} |")
    return int(not all(check.met for check in checks))


if __name__ == "__main__":
    sys.exit(main())
