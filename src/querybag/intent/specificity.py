"""Specificity: how alike a query's documents are. It is predicted from the documents, never from the query's length."""

import numpy as np

from querybag.bags.bags import Bags
from querybag.intent.forecast import Forecast
from querybag.store.compiled import compiled
from querybag.store.vectors import top
from querybag.understanding.neighbours import Prediction

FIRST_PAGE = 10
TELLING_VOTES = 6  # more votes than these make a bag's own figure little better
HALF_OBSERVED_VOTES = 3.0
DEFAULT_WEIGHTS = np.array([0.0, 0.25, 0.45, 0.3, 0.0, 0.2, 0.2])
PULL = 0.5
_RELIABILITY = np.append(0, np.linspace(0, 1, TELLING_VOTES + 1))  # by votes


def reliability(votes: np.ndarray) -> np.ndarray:
    """One vote says nothing of a bag's spread."""
    return _RELIABILITY.take(votes, mode="clip")


def clues(forecast: Forecast, prediction: Prediction, bags: Bags) -> np.ndarray:
    """The features from which the mean cosine between two of its documents is predicted."""
    page, vectors = top(forecast.scores, FIRST_PAGE, -np.inf), forecast.documents.vectors
    even = np.full(len(page), 1 / len(page), np.float32)
    first = _between(vectors.total(forecast.rows[page], even), even)
    broad = _between(vectors.total(forecast.rows, forecast.broad_shares), forecast.broad_shares)
    sharp = _between(forecast.mean, forecast.shares)
    sharp += (1 - sharp) * float(forecast.shares.dot(forecast.shares / forecast.counts))  # two votes on one document
    neighbours = [
        _beyond(first, *own, bags.votes, bags.specificity) for own in (prediction.by_wording, prediction.by_topic)
    ]
    return np.array([1, first, broad, sharp, forecast.scores.item(page[0]) - 1, *neighbours])


def _between(mean: np.ndarray, shares: np.ndarray) -> float:
    """The mean cosine between different documents."""
    own = float(shares.dot(shares))
    return (float(mean.dot(mean)) - own + 1e-4) / (1 - own + 1e-4)


@compiled
def _beyond(cosine: float, rows: np.ndarray, weights: np.ndarray, votes: np.ndarray, figures: np.ndarray) -> float:
    """How far that of some neighbours' bags is above `cosine`."""
    above, total = 0.0, 0.1
    for place, row in enumerate(rows):
        weight = weights[place] * _RELIABILITY[min(votes[row], len(_RELIABILITY) - 1)]
        above, total = above + weight * (figures[row] ** 2 - cosine), total + weight
    return above / total


def specificity(clues: np.ndarray, weights: np.ndarray, prediction: Prediction, bags: Bags) -> float:
    (rows, worth), figure = prediction.own, float(clues.dot(weights))
    if len(rows):
        others = worth * np.maximum(bags.votes[rows] - 1, 0)
        observed = float(others.dot(bags.specificity[rows] ** 2))
        figure = (observed + HALF_OBSERVED_VOTES * figure) / (float(others.sum()) + HALF_OBSERVED_VOTES)
    return min(max(figure, 0.0), 1.0) ** 0.5


def fit(table: np.ndarray, observed: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Ridge regression, drawn towards the default weights."""
    weighted = table.T * reliability(votes)
    errors = observed**2 - table @ DEFAULT_WEIGHTS
    return DEFAULT_WEIGHTS + np.linalg.solve(weighted @ table + PULL * np.eye(len(weighted)), weighted @ errors)
