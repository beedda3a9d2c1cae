"""Predict a query's bag from its own evidence and from the bags of the known queries that are like it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from querybag.store.compiled import compiled
from querybag.store.lists import union
from querybag.store.tallies import Tally
from querybag.store.vectors import ranked, top, unit
from querybag.text.analyzer import Token
from querybag.understanding.memory import Memory

NEIGHBOURS = 50
# Among many known queries, only these are compared: so many by each of letters, vectors and centroids.
SHORTLIST, MIN_READ, READ_SHARE = 80, 1800, 0.05
GRAM_SHARE = 0.3  # of the likeness of two queries, the part that is their letters and not their vectors
SHARP, BROAD = 0.04, 0.12  # temperatures: the fall in likeness that cuts a neighbour's vote by e
# A made-up neighbour with an empty bag stands at these likenesses, so that remote queries have little say.
EQUIVALENT, RELATED = 0.9, 0.5

# The ways of voting for documents: by the bags' members, by their recent members, and by the query's own grades.
VOTES = ("own", "equivalent", "topic_sharp", "topic_broad", "letters", "own_recent", "related_recent", "judged")
Weighted = tuple[np.ndarray, np.ndarray]  # rows among the bags, and a weight for each


class Prediction(NamedTuple):
    members: Tally
    recent: Tally
    grades: Tally | None  # of its own: -1 for a document that was judged not relevant, or else .5 to 1
    centroid: np.ndarray  # of unit length where the neighbours are near, and shorter where they are not
    own_centroid: np.ndarray  # as long as its own evidence is strong
    cosines: Callable[[np.ndarray], np.ndarray]  # to some known queries; 0 for those of another language
    evidence: float  # of its own
    nearest: float  # the likeness of its nearest neighbour
    own: Weighted  # its own rows and its class's, by how much of their evidence counts
    by_wording: Weighted  # its neighbours, nearest first; the weights sum to less than 1 as they are remote
    by_topic: Weighted
    voters: np.ndarray  # all of its neighbours, some more than once

    def votes(self, numbers: np.ndarray) -> np.ndarray:
        """For some documents of the bags, a row for each of `VOTES`."""
        return np.concatenate([self.members.at(numbers), self.recent.at(numbers), self._graded(numbers)[None]])

    def own_votes(self, numbers: np.ndarray) -> np.ndarray:
        return self.members.at(numbers)[0]

    def most_voted(self, count: int) -> np.ndarray:
        """The documents that the bag lane retrieves."""
        numbers, totals, _ = self.members
        return numbers[top(totals[:4, : len(numbers)].sum(axis=0) + self._graded(numbers), count)]

    def surely_meant(self, count: int, floor: float) -> np.ndarray:
        """The documents that its own bag and its equivalents' vote for."""
        return self.members.items[top(self.members.totals[:2].sum(axis=0), count, floor)]

    def _graded(self, numbers: np.ndarray) -> np.ndarray:
        return self.grades.at(numbers)[0] if self.grades else np.zeros(len(numbers), np.float32)


def predict(
    memory: Memory,
    pool: dict[int, float],
    barred: list[int],
    tokens: list[Token],
    language: int,
    base: np.ndarray,
    table: np.ndarray,
    rows: np.ndarray | None,
) -> Prediction:
    """`pool` has the rows whose evidence is the query's own: as typed and as corrected (by 1), and its class's.

    The `barred` rows have no say. Its neighbours are among `rows`, if those are known already.
    """
    own, worth = np.array(list(pool), np.int64), np.array(list(pool.values()), np.float32)
    bags, spoken, asked = memory.bags, memory.languages == language, unit(base + table)
    if barred:
        spoken[barred] = False
    grams = memory.gram_similarity(tokens) * spoken

    def cosines(rows: np.ndarray) -> np.ndarray:
        return memory.vectors.dot(base, rows) * spoken[rows]

    if not len(memory.vector_sketches):
        cosines = (memory.vectors.dot(base) * spoken).take
        rows = spoken.nonzero()[0] if rows is None else rows
    elif rows is None:
        share = max(READ_SHARE, MIN_READ / len(bags))
        allowed = spoken if barred or len(memory.spoken) > 1 or not spoken[0] else None
        rows = union(
            top(grams, SHORTLIST),
            memory.vector_sketches.shortlist(base, SHORTLIST, share, allowed),
            memory.centroid_sketches.shortlist(asked, SHORTLIST, share, allowed),
        )
    evidence = worth * bags.evidence[own]
    total = float(evidence.sum())
    shares = evidence / (total + 1)
    likenesses = cosines(rows), grams[rows], bags.centroids.dot(asked, rows)
    voters, factors, by_wording, by_topic, nearest = _weighed(
        rows, *likenesses, memory.trust, memory.loudness, own, shares
    )
    grades = {
        document: (1 + grade) / 2 if grade > 0 else -1
        for row in pool
        if pool[row] == 1
        for document, grade in zip(*(part.tolist() for part in bags.grades[row]), strict=True)
    }
    recent = len(own) + len(by_wording[0])
    return Prediction(
        Tally.of(bags.members, voters, factors[:5]),
        Tally.of(bags.recent, voters[:recent], factors[5:]),
        Tally.of_totals(grades) if grades else None,
        unit(bags.centroids.total(*by_wording)) * by_wording[1].sum(),
        bags.centroids.total(own, shares),
        cosines,
        total,
        nearest,
        (own, worth),
        by_wording,
        by_topic,
        voters[len(own) :],
    )


@compiled
def _say(likeness: np.ndarray, trust: np.ndarray, temperature: float, floor: float) -> np.ndarray:
    weights, total = np.empty(len(likeness), np.float32), 1.0
    for place in range(len(weights)):
        weights[place] = np.exp((likeness[place] - floor) / temperature) * trust[place]
        total += weights[place]
    return weights / np.float32(total)


@compiled
def _weighed(
    rows: np.ndarray,
    cosines: np.ndarray,
    grams: np.ndarray,
    centroids: np.ndarray,
    trust: np.ndarray,
    loudness: np.ndarray,
    own: np.ndarray,
    shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, Weighted, Weighted, float]:
    """The voters: its own rows, then its neighbours by wording, by topic and by letters. And their say in each way."""
    alike = np.float32(1 - GRAM_SHARE) * cosines + np.float32(GRAM_SHARE) * grams
    about = (alike + centroids) / np.float32(2)  # its bag is what this query asks for
    wording, topic, letters = (
        ranked(alike, NEIGHBOURS, 0.0),
        ranked(about, NEIGHBOURS, 0.0),
        ranked(grams, NEIGHBOURS, 0.0),
    )
    by_wording, by_topic, by_letters = rows[wording], rows[topic], rows[letters]
    related = _say(alike[wording], trust[by_wording], SHARP, RELATED)
    topical = _say(about[topic], trust[by_topic], SHARP, RELATED / 2)
    voters = np.concatenate((own, by_wording, by_topic, by_letters))
    factors, topics = np.zeros((7, len(voters)), np.float32), len(own) + len(wording)
    for way, start, say in (
        (0, 0, shares),
        (1, len(own), _say(alike[wording], trust[by_wording], SHARP, EQUIVALENT) * loudness[by_wording]),
        (2, topics, topical * loudness[by_topic]),
        (3, topics, _say(about[topic], trust[by_topic], BROAD, RELATED / 2) * loudness[by_topic]),
        (4, topics + len(topic), _say(grams[letters], trust[by_letters], BROAD, RELATED) * loudness[by_letters]),
        (5, 0, shares),
        (6, len(own), related),
    ):
        for place in range(len(say)):
            factors[way, start + place] = say[place]
    return voters, factors, (by_wording, related), (by_topic, topical), alike[wording[0]] if len(wording) else 0.0
