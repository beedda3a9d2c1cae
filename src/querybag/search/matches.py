"""A query's match set. It is fixed before any filter, sort or page is looked at."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from querybag.retrieval.lanes import Lanes
from querybag.schema.results import Action
from querybag.store.lists import among, union

Scored = tuple[np.ndarray, np.ndarray]  # rows, and a score for each
NOTHING: Scored = np.empty(0, np.int64), np.empty(0)
TIER = 10_000.0  # far more than any two scores differ by


@dataclass(frozen=True)
class Matches:
    rows: np.ndarray = field(default_factory=lambda: NOTHING[0])
    scores: np.ndarray = field(default_factory=lambda: NOTHING[1])
    spare: Scored = NOTHING  # the plausible candidates that do not match
    nearest: Callable[[np.ndarray], Scored] = lambda allowed: NOTHING  # more of those, among the rows of a mask
    lanes: Lanes = ()
    moves: Callable[[int], dict[str, float]] = lambda row: {}  # the parts of a row's score, before any lift
    window: Scored = NOTHING  # the rows that the ranker scored, ascending, before any lift
    lifts: tuple[tuple[str, Scored], ...] = ()
    joined: tuple[int, ...] = ()  # the rows that only a lift brought in
    removed: Lanes = ()  # the rows that a stage has ruled out, also as related ones
    actions: tuple[Action, ...] = ()
    # A broad query has thousands of matches that no page reaches. They stand at a bound until one does.
    bounded: np.ndarray = field(default_factory=lambda: NOTHING[0])  # rows, ascending
    shortfall: Callable[[np.ndarray], np.ndarray] = np.zeros_like  # how far below it their scores are

    def scores_of(self, places: np.ndarray) -> np.ndarray:
        """The true scores of some of `rows`."""
        rows, scores = self.rows[places], self.scores[places]
        if len(self.bounded) and (is_bound := among(rows, self.bounded)).any():
            scores[is_bound] -= self.shortfall(rows[is_bound])
        return scores

    def lifted(self, name: str, rows: np.ndarray, amounts: np.ndarray | float, *, joining: bool = False) -> Matches:
        """With some distinct rows' scores moved. If they are `joining`, they match even if they did not."""
        if not len(rows):
            return self
        order = np.argsort(rows)
        rows, amounts, matches = rows[order], np.broadcast_to(amounts, len(rows))[order], self
        if joining:
            new = np.setdiff1d(rows, self.rows)
            scores = np.append(self.scores, np.zeros(len(new)))
            matches = replace(self, rows=np.append(self.rows, new), scores=scores, lanes=(*self.lanes, (name, rows)))
            matches = replace(matches, joined=(*self.joined, *new.tolist()))
        return replace(
            matches,
            scores=matches.scores + _amounts(matches.rows, rows, amounts),
            spare=(self.spare[0], self.spare[1] + _amounts(self.spare[0], rows, amounts)),
            lifts=(*self.lifts, (name, (rows, amounts))),
        )

    def lift_of(self, rows: np.ndarray) -> np.ndarray:
        return sum((_amounts(rows, *lift) for _, lift in self.lifts), np.zeros(len(rows)))

    def without(self, stage: str, rows: np.ndarray) -> Matches:
        if not len(rows):
            return self
        kept = ~among(self.rows, rows := union(rows))
        bounded, removed = self.bounded[~among(self.bounded, rows)], (*self.removed, (stage, rows))
        return replace(self, rows=self.rows[kept], scores=self.scores[kept], bounded=bounded, removed=removed)

    def merged(self, other: Matches) -> Matches:
        """With the matches of a synonym. A document has the better of its scores."""
        rows, scores, theirs = _better(*((own.rows, own.scores_of(np.arange(len(own.rows)))) for own in (self, other)))
        return replace(
            self,
            rows=rows,
            scores=scores,
            bounded=NOTHING[0],
            window=_better(self.window, other.window)[:2],
            lanes=(*self.lanes, ("synonym rule", other.rows)),
            moves=lambda row: (other if row in theirs else self).moves(row),
        )

    def noting(self, *actions: Action) -> Matches:
        return replace(self, actions=(*self.actions, *actions)) if actions else self


def _better(left: Scored, right: Scored) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of both, ascending; their higher scores; and the rows for which that is the right one's."""
    rows, scores = np.append(left[0], right[0]), np.append(left[1], right[1])
    order = np.lexsort((-scores, rows))
    best = order[np.diff(rows[order], prepend=-1) != 0]
    return rows[best], scores[best], rows[best[best >= len(left[0])]]


def _amounts(rows: np.ndarray, lifted: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    return among(rows, lifted) * amounts.take(lifted.searchsorted(rows), mode="clip")
