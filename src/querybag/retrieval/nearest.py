"""The vector lane: exact, by sketches or by clusters, as the catalog's size and the filter's width call for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from querybag.retrieval.conditions import Condition
from querybag.retrieval.generation import Generation

EXACT_SHORTLISTS = 4  # this many times the shortlist are quicker to read whole than to sketch
SCATTERED_COST = 2  # of a sketch that is read alone, beside one that is read with its cluster
REMOTE_SHORTLIST = 250

VectorLane = Callable[[str, np.ndarray, int, Condition | None], dict[str, float]]
"""Another store's nearest ids with their cosines, given a space, a vector, how many, and a filter."""


@dataclass(frozen=True)
class Effort:
    """The defaults hold until it is tuned, as when a small catalog has grown by upserts."""

    share: float = 0.5  # of the sketches, how many are read
    shortlist: int = 400  # the rows whose cosine is then taken exactly; 0 for all
    overlap: float = 1.0  # with exact search, as it was measured

    def doubled(self) -> Effort:
        return Effort(min(2 * self.share, 1.0), 2 * self.shortlist)

    def method(self, generation: Generation) -> str:
        if not (self.shortlist and len(generation.sketches)):
            return "exact"
        return "quantised" if self.share == 1 else "approximate"


EXACT = Effort(1.0, 0)


@dataclass(frozen=True)
class Nearest:
    generation: Generation
    effort: Effort
    lane: VectorLane | None = None  # in place of the generation's own search

    def rows(
        self, vector: np.ndarray, allowed: np.ndarray | None = None, condition: Condition | None = None
    ) -> np.ndarray:
        """Rows among which the nearest are, of the listed or else the `allowed` ones. No filter is too narrow.

        Another store cannot read `allowed`, so it gets the filter behind it as `condition`.
        """
        generation, share, count = self.generation, self.effort.share, self.effort.shortlist
        sketches, mask = generation.sketches, generation.listed if allowed is None else allowed
        if self.lane:
            found = generation.rows_of(self.lane(generation.space, vector, REMOTE_SHORTLIST, condition))
            found = found[mask[found] & (found < generation.settled)]
        elif not (count and len(sketches)):
            return mask.nonzero()[0]
        elif allowed is None:
            found = sketches.shortlist(vector, count, share, mask if len(generation.unlisted) else None)
        elif np.count_nonzero(allowed) <= max(share * len(sketches) / SCATTERED_COST, EXACT_SHORTLISTS * count):
            return self.among(vector, allowed.nonzero()[0])
        else:
            found = sketches.shortlist(vector, count, share, allowed)
        return self._with_late(found, mask)

    def renewed(self, rows: np.ndarray) -> np.ndarray:
        """Some that were nearest when the generation was made, less those that have gone and with all that are new."""
        return self._with_late(rows[self.generation.listed[rows]], self.generation.listed)

    def _with_late(self, rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        settled = self.generation.settled
        return rows if len(allowed) == settled else np.concatenate([rows, settled + allowed[settled:].nonzero()[0]])

    def among(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those of some ascending rows that may be the nearest."""
        sketches, count = self.generation.sketches, self.effort.shortlist
        sketched = int(rows.searchsorted(len(sketches)))
        if not count or sketched <= EXACT_SHORTLISTS * count:
            return rows
        return np.concatenate([sketches.among(vector, count, rows[:sketched]), rows[sketched:]])
