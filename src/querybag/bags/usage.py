"""How each query is used: how often, by how many people, and with what success."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from querybag.store.columns import Lookup, Strings

if TYPE_CHECKING:
    import polars as pl

MAX_QUERIES = 200_000  # the most used are kept: each with a bag costs an encoding, and is scanned per query


@dataclass(frozen=True)
class Usage:
    """The logged and judged queries, the most searched first. Those that never led to a click are among them."""

    queries: Strings
    languages: Strings
    rows: Lookup  # a query's key -> its row
    searches: np.ndarray  # a judged query counts as one
    successes: np.ndarray  # the searches that led to a click or more
    journeys: np.ndarray  # NaN where no session with the query converted

    @classmethod
    def of(cls, queries: pl.DataFrame) -> Self:
        """From `Feedback.queries`."""
        kept = queries.sort("searches", "text", "language", descending=[True, False, False]).head(MAX_QUERIES)
        return cls(
            Strings.of(kept["text"]),
            Strings.of(kept["language"]),
            Lookup.of_rows(kept["key"].to_numpy()),
            *(kept[name].to_numpy().copy() for name in ("searches", "successes", "journey")),
        )
