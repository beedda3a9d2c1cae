"""Fit the weights of a choice among a few options, and calibrate the chance that its best option is right."""

import numpy as np

from querybag.store.columns import offsets_of
from querybag.store.compiled import compiled

GRID = np.linspace(0, 1, 21)
ANCHOR_WEIGHT = 2.0  # each point of the grid counts as this many guesses that were as right as they claimed


@compiled
def softmax(scores: np.ndarray) -> np.ndarray:
    odds, best, total = np.empty_like(scores), -np.inf, 0.0
    for score in scores:
        best = max(best, score)
    for place, score in enumerate(scores):
        odds[place] = np.exp(score - best)
        total += odds[place]
    odds /= total
    return odds


def fit_softmax(
    table: np.ndarray, wanted: np.ndarray, sizes: np.ndarray, prior: np.ndarray, pull: float, least: float | None = None
) -> np.ndarray:
    """`table` has a row for each option, choice after choice; `wanted` is how much each was chosen.

    A weight that the data is silent on stays at its `prior`. None goes below `least`.
    """
    from scipy.optimize import minimize

    starts = offsets_of(sizes)[:-1]
    weights = np.add.reduceat(wanted, starts)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (table @ point.astype(table.dtype)).astype(np.float64)
        scores -= np.maximum.reduceat(scores, starts).repeat(sizes)
        odds = np.exp(scores)
        totals = np.add.reduceat(odds, starts)
        slope = (odds * (weights / totals).repeat(sizes) - wanted).astype(table.dtype) @ table
        back = pull * (point - prior)
        return weights @ np.log(totals) - wanted @ scores + back @ (point - prior) / 2, slope + back

    bounds = [(least, None)] * len(prior)
    return minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40}).x


def reliability_curve(claimed: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each probability on the `GRID`, how often held-out guesses that were as sure were right. It never falls."""
    from scipy.optimize import isotonic_regression

    nearness = (1 - np.abs(GRID[:, None] - claimed) / (2 * GRID[1])).clip(0) * weights
    totals = nearness.sum(axis=1) + ANCHOR_WEIGHT
    return isotonic_regression((GRID + nearness @ (right - claimed) / totals).clip(0, 1), weights=totals).x
