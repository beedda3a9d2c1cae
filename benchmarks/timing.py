"""Time some searches on the same queries."""

import time
from collections.abc import Callable, Mapping

WARM_UP = 50
ROUNDS = 4  # the searches take turns, each on queries it has not had, so that all meet the same noise


def timed_in_turns(searches: Mapping[str, Callable[[str], object]], queries: list[str]) -> dict[str, list[float]]:
    """In milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in searches}
    for turn in range(ROUNDS):
        for name, search in searches.items():
            times[name] += [_milliseconds(search, query) for query in queries[turn::ROUNDS]][WARM_UP:]
    return times


def _milliseconds(search: Callable[[str], object], query: str) -> float:
    start = time.perf_counter()
    search(query)
    return 1000 * (time.perf_counter() - start)
