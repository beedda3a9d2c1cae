"""A query's categories. Leaves get calibrated probabilities, and a parent has the sum of its children's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from querybag.intent.softmax import GRID, fit_softmax, reliability_curve, softmax
from querybag.retrieval.values import Values
from querybag.store.vectors import top

CANDIDATES = 20
SHARPNESS = 100.0  # a share of 1 in this many is as good as none
CONFIDENT = 0.6  # the least probability at which a category is the answer
DEFAULT_WEIGHTS = np.array(
    [
        *(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.1, 1.0),  # the logarithm of each source's share, and of the votes' mean
        *(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),  # each as it is
        *(0.0, 1.0),  # the category's size; how much of the query is its name
        # For "none of these": 1; how far the query is gibberish; how far from any document; its unknown words.
        *(2.0, 6.0, 8.0, 1.5),
    ]
)
PULL = 10.0
MAIN_POWER = 4  # shares are raised to it, so that what is learned is the chance of being the bag's main category
NEVER = 2.0
FILTER_PRECISION, MIN_FILTER_PROBABILITY, MIN_FILTERED_QUERIES = 0.98, 0.9, 100


@dataclass(frozen=True)
class Classifier:
    weights: np.ndarray
    curve: np.ndarray  # how often the likeliest leaf is right, by its probability

    def chances(self, clues: np.ndarray) -> np.ndarray:
        """Of each candidate. The likeliest is moved along the curve, but never below another."""
        chances = softmax(clues @ self.weights)
        if len(chances) > 1:
            best = chances[:-1].argmax()
            claimed, chances[best] = chances[best], 0
            chances /= chances.sum() + 1e-12
            rival = chances[:-1].max()
            sure = max(float(np.interp(claimed, GRID, self.curve)), rival / (1 + rival) + 1e-4)
            chances *= 1 - sure
            chances[best] = sure
        return chances[:-1]


DEFAULT = Classifier(DEFAULT_WEIGHTS, GRID)


@dataclass(frozen=True)
class Guess:
    """One field's candidates, with what speaks for each."""

    field: int
    leaves: np.ndarray
    clues: np.ndarray  # a row for each, and a last one for "none of these"
    observed: np.ndarray  # per value of the field: its share of the query's own bag, times that bag's weight

    def probabilities(self, classifier: Classifier, values: Values) -> np.ndarray:
        """For every value; 0 outside the field."""
        shares = self.observed.copy()
        shares[self.leaves - values.starts[self.field]] += (1 - shares.sum()) * classifier.chances(self.clues)
        held = np.flatnonzero(shares)
        return values.lineage.total(held + values.starts[self.field], shares[held]).clip(0, 1)


def guess(
    field: int, sources: np.ndarray, named: np.ndarray, observed: np.ndarray, doubts: Sequence[float], values: Values
) -> Guess:
    """`sources` comes from `category_sources`. It, `named` and `observed` cover all values."""
    span = values.span(field)
    shares = sources[:, span].copy()
    shares[0] /= shares[0].sum() + 0.02  # documents that have no category say nothing
    mean = shares[:4].sum(axis=0) / max(float(shares[:4].sum()), 1)
    leaves = top(mean + 0.1 * shares[4:].sum(axis=0) + named[span], CANDIDATES, 1e-4)
    shares, leaves = np.vstack([shares[:, leaves], mean[leaves]]), leaves + span.start
    size = np.log1p(values.counts[leaves] / values.counts[span].mean())
    clues = np.zeros((len(leaves) + 1, len(DEFAULT_WEIGHTS)), np.float32)
    clues[:-1, :-4] = np.vstack([np.log1p(SHARPNESS * shares), shares, size, named[leaves]]).T
    clues[-1, -4:] = 1, *doubts
    return Guess(field, leaves, clues, observed[span])


def deepest(probabilities: np.ndarray, field: int, least: float, values: Values) -> int:
    """The deepest of a field's categories that has a probability of `least` (above a half), or -1."""
    span = values.span(field)
    likely = np.flatnonzero(probabilities[span] >= least)
    return span.start + int(likely[-1]) if len(likely) else -1  # they form one path, and children come later


def fit(examples: Sequence[tuple[Guess, np.ndarray, float]], values: Values) -> Classifier:
    """An example has a guess, the held-out bag's share of each of the field's values, and a weight."""
    wanted, mains = [], []
    for guessed, truth, weight in examples:
        shares = truth[guessed.leaves - values.starts[guessed.field]]
        sharpened = shares**MAIN_POWER / (truth**MAIN_POWER).sum()
        wanted.append(weight * np.append(sharpened, max(1 - sharpened.sum(), 0)))
        mains.append(shares >= truth.max() - 1e-6)
    table = np.concatenate([guessed.clues for guessed, _, _ in examples])
    weights = fit_softmax(table, np.concatenate(wanted), np.array([*map(len, wanted)]), DEFAULT_WEIGHTS, PULL)
    outcomes = [
        (chances.max(), main[chances.argmax()], weight)
        for (guessed, _, weight), main in zip(examples, mains, strict=True)
        if len(chances := softmax(guessed.clues @ weights)[:-1])
    ]
    return Classifier(weights, reliability_curve(*np.array(outcomes).reshape(-1, 3).T))


def filter_threshold(
    examples: Sequence[tuple[Guess, np.ndarray, float]], classifier: Classifier, values: Values
) -> float:
    """The least probability from which a category held `FILTER_PRECISION` of the held-out bags, or `NEVER`."""
    thresholds = 1 - (1 - MIN_FILTER_PROBABILITY) * 0.5 ** np.arange(5)
    kept: list[list[float]] = [[] for _ in thresholds]
    for guessed, truth, _ in examples:
        probabilities, held = guessed.probabilities(classifier, values), np.flatnonzero(truth)
        within = values.lineage.total(held + values.starts[guessed.field], truth[held])
        for threshold, shares in zip(thresholds, kept, strict=True):
            if (category := deepest(probabilities, guessed.field, threshold, values)) >= 0:
                shares.append(within[category])
    for threshold, shares in zip(thresholds, kept, strict=True):
        # Less a standard error, so that a lucky sample does not set it.
        if (
            len(shares) >= MIN_FILTERED_QUERIES
            and np.mean(shares) - np.std(shares) / len(shares) ** 0.5 >= FILTER_PRECISION
        ):
            return float(threshold)
    return NEVER
