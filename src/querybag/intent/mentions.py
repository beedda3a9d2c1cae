"""Which of the names in a query are meant as values: "apple" is a brand in "apple laptop", and not in "apple juice"."""

from collections.abc import Sequence
from math import exp, log1p
from typing import NamedTuple

import numpy as np

from querybag.intent.forecast import share_in_field
from querybag.intent.softmax import fit_softmax
from querybag.intent.taxonomy import Taxonomy
from querybag.retrieval.values import Values
from querybag.understanding.names import Name

# In the order of the clues in `weigh`.
DEFAULT_WEIGHTS = np.array([-4.0, 2.5, 5.0, -3.0, 1.0, 4.0, -0.5, -1.0, 0.5, 0.1, 2.0])
PULL = 1.0
UNLABELLED_SLACK = 0.15  # a value that only a sliver of the bag has is not sure, though the rest has none


class Mention(NamedTuple):
    name: Name
    clues: np.ndarray
    probability: float


class Surroundings(NamedTuple):
    """Each value's share of some bags."""

    predicted: np.ndarray
    neighbours: np.ndarray
    observed: np.ndarray  # times the weight of the query's own evidence


def weigh(name: Name, around: Surroundings, weights: np.ndarray, values: Values, taxonomy: Taxonomy) -> Mention:
    homes, _ = taxonomy.homes[name.value]
    filed = sum(around.predicted[values.span(field)].sum() for field in values.category_fields()) if len(homes) else 0
    span = values.span(values.field[name.value])
    clues = np.array(
        [
            1,
            name.precision,
            share_in_field(around.predicted, name.value, values, UNLABELLED_SLACK),
            1 - around.predicted[homes].sum() / filed
            if filed
            else 0,  # how far the query is from the value's categories
            around.neighbours[name.value],
            2 * around.observed[name.value] - around.observed[span].sum(),
            not name.whole,
            not name.exact,
            name.last > name.first,
            log1p(values.counts[name.value]),
            name.precision * (1 - around.predicted[span].sum()),  # a bag that lacks the field does not speak against it
        ]
    )
    return Mention(name, clues, 1 / (1 + exp(-float(clues @ weights))))


def choose(mentions: list[Mention]) -> list[Mention]:
    """The likely ones that do not overlap, in the query's order. A longer name wins."""
    chosen: list[Mention] = []
    for mention in sorted(mentions, key=lambda m: (m.name.first - m.name.last, -m.probability)):
        name = mention.name
        if mention.probability >= 0.5 and all(name.last < m.name.first or name.first > m.name.last for m in chosen):
            chosen.append(mention)
    return sorted(chosen, key=lambda mention: mention.name.first)


def fit(examples: Sequence[tuple[np.ndarray, bool]]) -> np.ndarray:
    """From each mention's clues, and whether most of the held-out bag had the value."""
    table = np.array([row for clues, _ in examples for row in (clues, 0 * clues)])
    wanted = np.array([share for _, meant in examples for share in (meant, not meant)], float)
    return fit_softmax(table, wanted, np.full(len(examples), 2), DEFAULT_WEIGHTS, PULL)
