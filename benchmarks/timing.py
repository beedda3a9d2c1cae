"""Time some searches on the same queries, or a command."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import numpy as np

WARM_UP = 50
ROUNDS = 4  # the searches take turns, each on queries it has not had, so that all meet the same noise
_TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed_in_turns(searches: Mapping[str, Callable[[str], object]], queries: list[str]) -> dict[str, list[float]]:
    """In milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in searches}
    for turn in range(ROUNDS):
        for name, search in searches.items():
            times[name] += [_milliseconds(search, query) for query in queries[turn::ROUNDS]][WARM_UP:]
    return times


def percentiles(times: list[float]) -> dict[str, float]:
    return {f"p{share} ms": float(np.percentile(times, share)) for share in (50, 99)}


def run_timed(*command: object) -> tuple[float, float]:
    """Seconds and peak gigabytes. A small process starts it, as a child's peak begins at its parent's size."""
    said = subprocess.check_output([sys.executable, "-c", _TIMER, *map(str, command)], text=True)
    seconds, peak = map(float, said.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def _milliseconds(search: Callable[[str], object], query: str) -> float:
    start = time.perf_counter()
    search(query)
    return 1000 * (time.perf_counter() - start)
