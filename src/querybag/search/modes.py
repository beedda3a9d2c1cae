"""Each mode's match set, with a score for every match."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from querybag.bags.bags import Bags
from querybag.intent.analyst import Analyst, Intent
from querybag.ranking.features import Candidates, features
from querybag.ranking.ranker import OVERPRICED, Ranker
from querybag.retrieval.generation import Generation
from querybag.retrieval.lanes import NEAREST, Retrieved, word_scores
from querybag.schema.results import Action
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import NOTHING, Matches, Scored
from querybag.search.narrowing import entity_actions, narrow
from querybag.search.plausibility import COSINE_MARGIN, Plausibility, with_better
from querybag.search.widening import widen, with_all_words
from querybag.store.lists import among, union
from querybag.store.vectors import top
from querybag.understanding.interpreter import Wording

KEYWORD_SHARE = 0.8  # of the best score, for a match where no document has every word


@dataclass(frozen=True)
class Window:
    found: Retrieved
    full: np.ndarray  # all rows with every required word, ascending
    matrix: np.ndarray  # the features of `found.window`, followed by those of any other candidates
    actions: list[Action]


def window_of(intent: Intent, analyst: Analyst, *others: Candidates, without: Collection[str] = ()) -> Window:
    (found, full, actions), generation = widen(intent, analyst, without), analyst.generation
    tables = [Candidates(generation.documents, found.window), *(table for table in others if len(table.rows))]
    matrix = features(intent, tables, len(found.window), analyst.interpreter.model, generation.statistics)
    return Window(found, full, matrix, actions)


def match_best(
    intent: Intent, analyst: Analyst, ranker: Ranker, plausibility: Plausibility, without: Collection[str]
) -> Matches:
    """The ranker orders its window. The other full matches follow, by their first-stage score."""
    window = window_of(intent, analyst, without=without)
    ranked, scores = window.found.window, ranker.score(window.matrix)
    matching, plausible = plausibility.of_window(window.matrix, scores, among(ranked, window.full))
    floor = scores[scores > -OVERPRICED / 2].min(initial=0) - 3  # a first-stage score is below 2

    def following(rows: np.ndarray) -> np.ndarray:
        after = floor + window.found.first_stage(rows).astype(np.float64)
        if intent.wants.limit:  # all that are within it come first
            fit = intent.wants.fit(analyst.generation.documents, rows, analyst.generation.statistics.values)
            after -= 2 * OVERPRICED * fit.overpriced
        return after

    def nearest(allowed: np.ndarray) -> Scored:
        rows, _ = plausibility.nearest(intent.meaning.vector, intent.meaning.corrected, allowed)
        return rows, following(rows)

    moves = cache(lambda: ranker.moves(window.matrix))

    def moves_of(row: int) -> dict[str, float]:
        if row not in ranked:
            return {"first stage": float(following(np.array([row]))[0])}
        return {name: float(amounts[ranked.searchsorted(row)]) for name, amounts in moves().items()}

    rest, spare = window.full[~among(window.full, ranked)], plausible & ~matching
    rows = np.append(ranked[matching], rest)
    matches = Matches(
        rows,
        np.append(scores[matching], following(rest)),
        (ranked[spare], scores[spare]),
        nearest,
        (*window.found.lanes, ("all words", window.full)),
        moves_of,
        (ranked, scores),
    )
    kept, narrowing = narrow(intent, rows, analyst)
    return matches.without("category", rows[~kept]).noting(
        *window.actions, *entity_actions(intent, analyst), *narrowing
    )


def match_keywords(wording: Wording, plausibility: Plausibility) -> Matches:
    generation = plausibility.generation
    scores, full = word_scores(generation, wording.tokens), with_all_words(wording.tokens, wording.language, generation)

    def nearest(allowed: np.ndarray) -> Scored:
        rows = top(scores * allowed, MAX_RELATED)
        return (rows, scores[rows].astype(np.float64)) if plausibility.has_word else NOTHING

    best = top(scores, NEAREST * plausibility.has_word)
    matching = among(best, full) if len(full) else scores[best] >= KEYWORD_SHARE * scores[best].max(initial=0)
    beyond = len(full) > matching.sum()  # a full match that scores less than all of these
    matching = with_better(np.append(matching, beyond), np.append(scores[best], 0), np.ones(len(best) + 1, bool))[:-1]
    rows, lanes = union(full, best[matching]), (("words", best), ("all words", full))
    return Matches(rows, scores[rows].astype(np.float64), NOTHING, nearest, lanes, lambda row: {"words": scores[row]})


def match_vector(vector: np.ndarray, base: np.ndarray, plausibility: Plausibility) -> Matches:
    """An exact scan. A document is as plausible as the nearer of the two vectors makes it."""
    generation = plausibility.generation
    vectors = generation.documents.vectors
    cosines = vectors.dot(vector)
    cosines[generation.unlisted] = -np.inf

    def nearest(allowed: np.ndarray) -> Scored:
        rows = top(np.where(allowed, cosines, -np.inf), MAX_RELATED * plausibility.has_word, -np.inf)
        rows = rows[np.maximum(vectors.dot(base, rows), cosines[rows]) >= plausibility.related]
        return rows, cosines[rows].astype(np.float64)

    best = top(cosines, NEAREST, -np.inf)
    sureness = cosines[best] if plausibility.has_word else vectors.dot(base, best)
    rows = best[(sureness >= plausibility.match) & (cosines[best] >= cosines[best[0]] - COSINE_MARGIN)]
    scores, lanes = cosines[rows].astype(np.float64), (("vector", best),)
    return Matches(rows, scores, NOTHING, nearest, lanes, lambda row: {"vectors": cosines[row]})


def browse(generation: Generation, bags: Bags) -> Matches:
    """The whole catalog, the most wanted first."""
    shares, placed = np.zeros(len(generation)), generation.rows[bags.keys]
    shares[placed[placed >= 0]] = bags.popularity[:-1, 0][placed >= 0]
    rows = np.flatnonzero(generation.listed)
    return Matches(rows, shares[rows], lanes=(("browse", rows),), moves=lambda row: {"popularity": shares[row]})
