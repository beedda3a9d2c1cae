"""Specificity: how alike a query's documents are. It is predicted from the documents, never from the query's length."""

import numpy as np

from querybag.bags.bags import Bags
from querybag.intent.forecast import Forecast
from querybag.understanding.neighbours import Prediction

FIRST_PAGE = 10
TELLING_VOTES = 6  # more votes than these make a bag's own figure little better
HALF_OBSERVED_VOTES = 3.0
DEFAULT_WEIGHTS = np.array([0.0, 0.25, 0.45, 0.3, 0.0, 0.2, 0.2])
PULL = 0.5


def reliability(votes: np.ndarray) -> np.ndarray:
    """One vote says nothing of a bag's spread."""
    return (votes - 1).clip(0, TELLING_VOTES) / TELLING_VOTES


def clues(forecast: Forecast, prediction: Prediction, bags: Bags) -> np.ndarray:
    """The features from which the mean cosine between two of its documents is predicted."""
    page = np.zeros(len(forecast.rows), np.float32)
    page[np.argsort(-forecast.scores)[:FIRST_PAGE]] = 1 / min(FIRST_PAGE, len(page))
    shares = np.array([page, forecast.broad_shares, forecast.shares], np.float32)
    means = shares @ forecast.vectors
    cosines, own = (means * means).sum(axis=1), (shares * shares).sum(axis=1)
    first, broad, sharp = (cosines - own + 1e-4) / (1 - own + 1e-4)  # between different documents
    neighbours = []
    for rows, weights in (prediction.by_wording, prediction.by_topic):
        weights = weights * reliability(bags.votes[rows])
        neighbours.append(weights @ (bags.specificity[rows] ** 2 - first) / (weights.sum() + 0.1))
    sharp += (1 - sharp) * (forecast.shares**2 / forecast.counts).sum()  # two votes may fall on one document
    return np.array([1, first, broad, sharp, forecast.scores.max() - 1, *neighbours])


def specificity(clues: np.ndarray, weights: np.ndarray, prediction: Prediction, bags: Bags) -> float:
    rows, worth = prediction.own
    others = worth * (bags.votes[rows] - 1).clip(0)
    observed = others @ bags.specificity[rows] ** 2
    blended = (observed + HALF_OBSERVED_VOTES * (clues @ weights)) / (others.sum() + HALF_OBSERVED_VOTES)
    return min(max(float(blended), 0.0), 1.0) ** 0.5


def fit(table: np.ndarray, observed: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Ridge regression, drawn towards the default weights."""
    weighted = table.T * reliability(votes)
    errors = observed**2 - table @ DEFAULT_WEIGHTS
    return DEFAULT_WEIGHTS + np.linalg.solve(weighted @ table + PULL * np.eye(len(weighted)), weighted @ errors)
