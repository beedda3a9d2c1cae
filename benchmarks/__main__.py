"""Run the benchmark, and print Markdown tables. Exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import datasets, relevance
from benchmarks.speed import run_speed

PARTS = (*datasets.NAMES, "speed")


def print_figures(title: str, figures: relevance.Figures) -> None:
    measures = list(next(iter(figures.values())))
    print(f"\n| {title} | {' | '.join(measures)} |\n|---|{'---|' * len(measures)}")
    for method, row in figures.items():
        print(f"| {method} | {' | '.join(f'{row[measure]:.3f}' for measure in measures)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tune", action="store_true", help="measure on a part of train, and check no target")
    parser.add_argument("--skip-slow", action="store_true", help="leave out the cross-encoder and the fine-tuning")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "querybag-benchmarks")
    options = parser.parse_args()

    checks: list[relevance.Check] = []
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            if name == "speed":
                figures, own = run_speed(options.data, Path(scratch))
            else:
                data = datasets.load(options.data, name)
                data = datasets.for_tuning(data) if options.tune else data
                peers = relevance.run_peers(data, options.cache, slow=not options.skip_slow)
                ours = relevance.run_querybag(data, Path(scratch), options.seed)
                figures, own = peers | ours, [] if options.tune else list(relevance.checks(name, ours, peers))
        print_figures(name, figures)
        checks += own

    print("\n| Check | Figure | Target | Met |\n|---|---|---|---|")
    for check in checks:
        print(f"| {check.name} | {check.figure:.3f} | {check.target:.3f} | {'yes' if check.met else 'NO'} |")
    return int(not all(check.met for check in checks))


if __name__ == "__main__":
    sys.exit(main())
