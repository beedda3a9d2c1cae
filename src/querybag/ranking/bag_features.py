"""What the feedback says of each candidate. All are 0 for one that has none; only a rater's "not relevant" is less."""

import numpy as np

from querybag.store.compiled import compiled
from querybag.store.tallies import Tally
from querybag.store.vectors import ranked
from querybag.understanding.memory import LINK_SLACK, Memory
from querybag.understanding.neighbours import Prediction

LINKED_QUERIES, LINK_TEMPERATURE = 30, 0.1


def history(prediction: Prediction, numbers: np.ndarray, memory: Memory) -> np.ndarray:
    """A row for each of `columns.HISTORY`."""
    places, queries = memory.links.entries(numbers)
    return _history(numbers, places, prediction.cosines(queries), memory.spreads, memory.bags.popularity)


def links(
    prediction: Prediction, numbers: np.ndarray, leaders: np.ndarray, say: np.ndarray, memory: Memory
) -> np.ndarray:
    """The other members of the bags that hold the leaders: whatever those bags' queries say, and if they are near."""
    members, (sharing, overlap, _) = memory.bags.members, Tally.of(memory.links, numbers[leaders], say[None])
    return Tally.of(members, *_voters(sharing, overlap, prediction.cosines(sharing), members.offsets)).at(numbers)


@compiled
def _history(
    numbers: np.ndarray, places: np.ndarray, cosines: np.ndarray, spreads: np.ndarray, popularity: np.ndarray
) -> np.ndarray:
    found = np.zeros((4, len(numbers)), np.float32)
    for entry, place in enumerate(places):
        found[0, place] += cosines[entry]
        found[1, place] = max(found[1, place], cosines[entry])
    for place, number in enumerate(numbers):
        found[0, place] = max(found[0, place], 0) / max(spreads[number], 1e-6)
        for kind in range(2):
            found[2 + kind, place] = np.log1p(popularity[number, kind] * (len(popularity) - 1))
    return found


@compiled
def _voters(
    sharing: np.ndarray, overlap: np.ndarray, cosines: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest bags by each of the two ways, with their say in it."""
    voters, factors = np.full(2 * LINKED_QUERIES, -1), np.zeros((2, 2 * LINKED_QUERIES), np.float32)
    weights = np.empty(len(sharing), np.float32)
    for way in range(2):
        for place in range(len(sharing)):
            weights[place] = overlap[0, place] * (
                np.exp(cosines[place] / LINK_TEMPERATURE) if way else overlap[0, place]
            )
        best, total = ranked(weights, LINKED_QUERIES, 0.0), 0.0
        for place in best:
            total += float(weights[place])
        for slot, place in enumerate(best, way * LINKED_QUERIES):
            size = offsets[sharing[place] + 1] - offsets[sharing[place]] + LINK_SLACK
            voters[slot], factors[way, slot] = sharing[place], weights[place] * (size**0.5 if way else size) / total
    return voters, factors
