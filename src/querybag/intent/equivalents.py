"""Compare any query's bag, observed or predicted, with another's."""

from dataclasses import dataclass
from math import log1p

import numpy as np

from querybag.bags.usage import Usage
from querybag.intent.analyst import Analyst, Intent
from querybag.intent.forecast import observed_weight
from querybag.schema.results import Comparison, Equivalent
from querybag.store.lists import union
from querybag.store.vectors import unit
from querybag.text.analyzer import analyze
from querybag.understanding.equivalence import Pairs, bar, signature

PREDICTED_VOTES = 10  # what a predicted bag counts as
PER_DOUBT, MIN_SURENESS = 0.008, 0.94
TAIL_SLACK = 0.06  # a predicted bag is blurred, so its bar is this much lower
NEAREST, MAX_EQUIVALENTS, MAX_MEMBERS = 10, 5, 200
# What each of these is worth in similarity, when equivalents are put in order.
PER_LOG_SEARCH, PER_SUCCESS, PER_LOG_RESULT, FULL_PAGE = 0.01, 0.05, 0.01, 20


@dataclass(frozen=True)
class Outline:
    """A query's bag: the observed and the predicted, blended by the weight of evidence."""

    centroid: np.ndarray
    shares: dict[int, float]  # the key of an id -> its share
    observed: float  # the weight of the observed part
    votes: float
    sureness: float  # below 1 if the query was corrected, as a correction can be wrong
    specificity: float
    base: np.ndarray
    signature: np.ndarray


def outline(intent: Intent, specificity: float, analyst: Analyst, *, as_observed: bool = False) -> Outline:
    """`as_observed` leaves out the prediction, if anything was observed."""
    meaning, forecast, model = intent.meaning, intent.forecast, analyst.interpreter.model
    bags, (own, worth) = model.memory.bags, meaning.prediction.own
    votes = float(worth @ bags.votes[own])
    observed = 1.0 if as_observed and votes else observed_weight(votes)
    keys = forecast.documents.keys[forecast.rows]
    shares = dict(zip(keys.tolist(), ((1 - observed) * forecast.shares / forecast.counts).tolist(), strict=True))
    if observed:
        members = union(*(bags.members[row][0][:MAX_MEMBERS] for row in own))
        seen = meaning.prediction.own_votes(members) * observed / meaning.prediction.members.totals[0].sum()
        for key, share in zip(bags.keys[members].tolist(), seen.tolist(), strict=True):
            shares[key] = shares.get(key, 0) + share
    centroid = (1 - observed) * unit(forecast.mean) + observed * unit(meaning.prediction.own_centroid)
    wording = intent.wording
    named = intent.names if wording.tokens is meaning.wording.tokens else model.catalog.names.find(wording.tokens)
    keys = np.array(signature(wording.tokens, wording.language, named, analyst.generation.statistics))
    votes += PREDICTED_VOTES * (observed < 1)
    sureness = max(1 - PER_DOUBT * wording.doubt * (1 - observed), MIN_SURENESS)
    return Outline(unit(centroid), shares, observed, votes, sureness, specificity, meaning.base, keys)


def compare(left: Outline, right: Outline) -> Comparison:
    pair = Pairs(
        np.array([left.centroid @ right.centroid]),
        np.array([sum((share * right.shares.get(key, 0)) ** 0.5 for key, share in left.shares.items())]),
        np.array([min(left.votes, right.votes)]),
        np.array([left.base @ right.base]),
        (left.signature == right.signature)[None],
    )
    least = bar(np.array(max(left.specificity, right.specificity))) - TAIL_SLACK * (
        1 - min(left.observed, right.observed)
    )
    similarity = float(pair.similarity()[0]) * left.sureness * right.sureness
    return Comparison(similarity, float(least), bool(similarity >= least))


def equivalent_rows(intent: Intent, own: Outline, analyst: Analyst) -> dict[int, float]:
    """The other known queries that may be shown and mean the same, with their similarities."""
    memory, prediction, wording = analyst.interpreter.model.memory, intent.meaning.prediction, intent.wording
    bags = memory.bags
    rows = union(prediction.own[0], prediction.by_wording[0][:NEAREST], prediction.by_topic[0][:NEAREST])
    itself = analyst.interpreter.bag_row(wording.typed, wording.language)
    centroids = bags.centroids.dot(own.centroid, rows)
    kept = bags.public[rows] & (rows != itself) & (memory.signatures[rows, 1] == own.signature[1])
    rows, centroids = rows[kept], centroids[kept]
    least = bar(np.maximum(bags.specificity[rows], own.specificity)) - TAIL_SLACK * (1 - own.observed)
    near = centroids >= least - 0.25  # no wording lifts a further pair to the bar often enough to look
    rows, least, centroids = rows[near], least[near], centroids[near]
    if not len(rows) or not intent.sense:
        return {}

    def overlap(row: int) -> float:
        members, shares = bags.members[row]
        held = zip(bags.keys[members[:MAX_MEMBERS]].tolist(), shares[:MAX_MEMBERS].tolist(), strict=True)
        return sum([(share * own.shares[key]) ** 0.5 for key, share in held if key in own.shares])

    pairs = Pairs(
        centroids,
        np.array([overlap(row) for row in rows.tolist()]),
        np.minimum(bags.votes[rows], own.votes),
        prediction.cosines(rows),
        memory.signatures[rows] == own.signature,
    )
    similarity = pairs.similarity() * own.sureness
    passed = zip(rows[similarity >= least].tolist(), similarity[similarity >= least].tolist(), strict=True)
    return {row: figure for row, figure in passed if not analyst.interpreter.is_apart(wording, row)}


def equivalents(intent: Intent, own: Outline, analyst: Analyst, usage: Usage) -> list[Equivalent]:
    """The most useful first."""
    bags, similarity = analyst.interpreter.model.memory.bags, equivalent_rows(intent, own, analyst)

    def usefulness(row: int) -> float:
        logged = int(usage.rows.get(int(bags.query_keys[row])))
        searches, successes = (int(usage.searches[logged]), int(usage.successes[logged])) if logged >= 0 else (1, 1)
        tokens = analyze(bags.queries[row], intent.wording.language)
        results = min(len(analyst.generation.having(token.stem for token in tokens)), FULL_PAGE)
        used = PER_LOG_SEARCH * log1p(searches) + PER_SUCCESS * successes / max(searches, 1)
        return similarity[row] + used + PER_LOG_RESULT * log1p(results)

    best = sorted(similarity, key=usefulness, reverse=True) if len(similarity) > 1 else list(similarity)
    return [Equivalent(bags.queries[row], similarity[row]) for row in best[:MAX_EQUIVALENTS]]
