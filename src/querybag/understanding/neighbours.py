"""Predict a query's bag from its own evidence and from the bags of the known queries that are like it."""

from dataclasses import dataclass

import numpy as np

from querybag.encoders.encoder import unit
from querybag.store.vectors import top
from querybag.text.analyzer import Token
from querybag.understanding.memory import Memory

NEIGHBOURS = 50
GRAM_SHARE = 0.3  # of the likeness of two queries, the part that is their letters and not their vectors
SHARP, BROAD = 0.04, 0.12  # temperatures: the fall in likeness that cuts a neighbour's vote by e
# A made-up neighbour with an empty bag stands at these likenesses, so that remote queries have little say.
EQUIVALENT, RELATED = 0.9, 0.5

Weighted = tuple[np.ndarray, np.ndarray]  # rows among the bags, and a weight for each


@dataclass(frozen=True)
class Prediction:
    votes: dict[str, np.ndarray]  # for each way of predicting, a score for each document of the bags
    centroid: np.ndarray  # of unit length where the neighbours are near, and shorter where they are not
    own_centroid: np.ndarray  # as long as its own evidence is strong
    cosines: np.ndarray  # to each known query; 0 for those of another language
    evidence: float  # of its own
    nearest: float  # the likeness of its nearest neighbour
    own: Weighted  # its own rows and its class's, by how much of their evidence counts
    by_wording: Weighted  # its neighbours, nearest first; the weights sum to less than 1 as they are remote
    by_topic: Weighted

    def lane(self) -> np.ndarray:
        """The votes by which the bag lane retrieves."""
        return np.asarray(
            sum(self.votes[name] for name in ("judged", "own", "equivalent", "topic_sharp", "topic_broad"))
        )


def predict(
    memory: Memory,
    pool: dict[int, float],
    barred: list[int],
    tokens: list[Token],
    language: int,
    base: np.ndarray,
    table: np.ndarray,
) -> Prediction:
    """`pool` has the rows whose evidence is the query's own: as typed and as corrected (by 1), and its class's.

    The `barred` rows have no say.
    """
    own, worth = np.array(list(pool), np.int64), np.array(list(pool.values()), np.float32)
    bags, spoken = memory.bags, memory.languages == language
    spoken[barred] = False
    cosines = memory.vectors.dot(base) * spoken
    grams = memory.gram_similarity(tokens) * spoken
    alike = (1 - GRAM_SHARE) * cosines + GRAM_SHARE * grams
    about = (alike + bags.centroids.dot(unit(base + table)) * spoken) / 2  # its bag is what this query asks for
    by_wording, by_topic, by_letters = (top(likeness, NEIGHBOURS) for likeness in (alike, about, grams))

    def weigh(likeness: np.ndarray, near: np.ndarray, temperature: float, floor: float) -> np.ndarray:
        weights = np.exp((likeness[near] - floor) / temperature) * memory.trust[near]
        return weights / (weights.sum() + 1)

    def vote(likeness: np.ndarray, near: np.ndarray, temperature: float, floor: float) -> np.ndarray:
        return bags.members.total(near, weigh(likeness, near, temperature, floor) * memory.loudness[near])

    evidence, related = worth * bags.evidence[own], weigh(alike, by_wording, SHARP, RELATED)
    topical = weigh(about, by_topic, SHARP, RELATED / 2)
    shares = evidence / (evidence.sum() + 1)
    grades = np.zeros(bags.members.width, np.float32)
    for documents, grade in map(bags.grades.__getitem__, own[worth == 1]):
        grades[documents] = np.where(grade > 0, (1 + grade) / 2, -1)
    votes = {
        "judged": grades,
        "own": bags.members.total(own, shares),
        "own_recent": bags.recent.total(own, shares),
        "equivalent": vote(alike, by_wording, SHARP, EQUIVALENT),
        "related_recent": bags.recent.total(by_wording, related),
        "topic_sharp": bags.members.total(by_topic, topical * memory.loudness[by_topic]),
        "topic_broad": vote(about, by_topic, BROAD, RELATED / 2),
        "letters": vote(grams, by_letters, BROAD, RELATED),
    }
    centroid = unit(related @ bags.centroids[by_wording]) * related.sum()
    nearest = float(alike[by_wording[:1]].sum())
    rows = (own, worth), (by_wording, related), (by_topic, topical)
    return Prediction(votes, centroid, shares @ bags.centroids[own], cosines, float(evidence.sum()), nearest, *rows)
