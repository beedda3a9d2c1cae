"""Position bias: how much less a result is seen for standing lower on the page.

A click is modelled as P(seen at this position) x P(this document suits this query). The two are told apart by
the (query, document) pairs that stood at more than one position.
"""

import numpy as np
import polars as pl

MAX_POSITION = 50  # deeper positions are too rare to estimate, and share the last figure
MIN_PROPENSITY = 0.05  # one click never counts as more than twenty
PRIOR_CLICKS = 5.0  # a position with few clicks leans on the one above it
MIN_MOVED_CLICKS = 100
_ROUNDS = 50


def slot() -> pl.Expr:
    """The position counted from 0, whether the log starts at 0 or at 1."""
    first = pl.col("position").min().clip(upper_bound=1)
    return (pl.col("position") - first).clip(upper_bound=MAX_POSITION - 1)


def propensities(events: pl.DataFrame) -> np.ndarray:
    """For each slot, the chance of being seen relative to the first. Empty if no click has a position."""
    count, action = pl.col("count"), pl.col("action")
    cells = (
        events.lazy()
        .drop_nulls(["position", "document"])
        .group_by("query", "document", slot=slot())
        .agg(clicks=(count * (action == "click")).sum(), shown=(count * (action == "impression")).sum())
        .sort("query", "document", "slot")
        .collect(engine="streaming")
    )
    if not cells["clicks"].sum():
        return np.empty(0)
    slots = int(cells["slot"].to_numpy().max()) + 1
    exposed = _moved(cells.filter(pl.col("shown") > 0))
    if exposed["clicks"].sum() >= MIN_MOVED_CLICKS:
        return _from_impressions(exposed, slots)
    clicked = _moved(cells.filter(pl.col("clicks") > 0))
    if clicked["clicks"].sum() >= MIN_MOVED_CLICKS:
        return _from_clicks(clicked, slots)
    # A ranking that never moved cannot tell bias from merit: put half of the fall in clicks down to each.
    clicks = np.bincount(cells["slot"], cells["clicks"], slots)
    return np.sqrt(_curve(clicks, np.full(slots, clicks.max())))


def _moved(cells: pl.DataFrame) -> pl.DataFrame:
    pair = ("query", "document")
    informative = (pl.len().over(pair) > 1) & (pl.col("clicks").sum().over(pair) > 0)
    return cells.filter(informative).with_columns(pair=pl.struct(pair).rle_id())


def _from_impressions(cells: pl.DataFrame, slots: int) -> np.ndarray:
    """The most likely curve if clicks are Poisson, with a mean of impressions x propensity x appeal."""
    pair, place, clicks, shown = (cells[name].to_numpy() for name in ("pair", "slot", "clicks", "shown"))
    curve = np.ones(slots)
    for _ in range(_ROUNDS):
        appeal = np.bincount(pair, clicks) / np.bincount(pair, shown * curve[place])
        curve = _curve(np.bincount(place, clicks, slots), np.bincount(place, shown * appeal[pair], slots))
    return curve


def _from_clicks(cells: pl.DataFrame, slots: int) -> np.ndarray:
    """With no impressions, use that each position of a query's page is filled equally often.

    A pair's corrected clicks say how its time was shared among positions. The curve is the one at which those
    shares fill all positions alike. A pair counts by its clicks, up to a point, so that chance does not decide.
    """
    pair, place, clicks = (cells[name].to_numpy() for name in ("pair", "slot", "clicks"))
    curve = np.ones(slots)
    for _ in range(_ROUNDS):
        share = clicks / (np.bincount(pair, clicks / curve[place]) + PRIOR_CLICKS)[pair]
        filled = np.bincount(place, share, slots) * clicks.sum() / share.sum()
        curve = _curve(filled, np.full(slots, filled.max()))
    return curve


def _curve(clicks: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Clicks over expected clicks, relative to the top, and never rising down the page."""
    from scipy.optimize import isotonic_regression

    rates, above = np.empty(len(clicks)), max(clicks.sum(), 1e-9) / max(expected.sum(), 1e-9)
    for place in range(len(clicks)):
        rates[place] = above = (clicks[place] + PRIOR_CLICKS) / (expected[place] + PRIOR_CLICKS / above)
    falling = isotonic_regression(rates, weights=expected + 1e-9, increasing=False).x
    return np.maximum(falling / falling[0], MIN_PROPENSITY)
