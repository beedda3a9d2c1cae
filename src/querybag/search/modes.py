"""Each mode's match set, with a score for every match."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from querybag.bags.bags import Bags
from querybag.intent.analyst import Analyst, Intent
from querybag.ranking.features import Candidates, features
from querybag.ranking.ranker import OVERPRICED, Ranker
from querybag.retrieval.generation import Generation
from querybag.retrieval.lanes import NEAREST, Retrieved
from querybag.retrieval.nearest import Nearest
from querybag.retrieval.words import Words
from querybag.schema.results import Action
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import NOTHING, TIER, Matches, Scored
from querybag.search.narrowing import entity_actions, narrow
from querybag.search.plausibility import COSINE_MARGIN, Plausibility, with_better
from querybag.search.widening import widen, with_all_words
from querybag.store.lists import among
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

    moves: dict[str, np.ndarray] = {}

    def moves_of(row: int) -> dict[str, float]:
        if row not in ranked:
            return {"first stage": float(following(np.array([row]))[0])}
        moves.update(moves or ranker.moves(window.matrix))
        return {name: float(amounts[ranked.searchsorted(row)]) for name, amounts in moves.items()}

    rest, spare = window.full[~among(window.full, ranked)], plausible & ~matching
    rows = np.append(ranked[matching], rest)
    matches = Matches(
        rows,
        np.append(scores[matching], np.full(len(rest), floor + 2)),
        (ranked[spare], scores[spare]),
        nearest,
        (*window.found.lanes, ("all words", window.full)),
        moves_of,
        (ranked, scores),
        bounded=rest,
        shortfall=lambda rows: floor + 2 - following(rows),
    )
    kept, narrowing = narrow(intent, rows, analyst)
    return matches.without("category", rows[~kept]).noting(
        *window.actions, *entity_actions(intent, analyst), *narrowing
    )


def match_keywords(wording: Wording, plausibility: Plausibility) -> Matches:
    generation = plausibility.search.generation
    words, full = Words(generation, wording.tokens), with_all_words(wording.tokens, wording.language, generation)

    def best_of(allowed: np.ndarray, count: int) -> Scored:
        rows = words.best(count, allowed)[0] if plausibility.has_word else NOTHING[0]
        scores = words.scores(rows)
        best = top(scores, count)
        return rows[best], scores[best].astype(np.float64)

    def moves(row: int) -> dict[str, float]:
        return {"words": words.scores(np.array([row]))[0]}

    best, scores = best_of(generation.listed, NEAREST)
    matching = among(best, full) if len(full) else scores >= KEYWORD_SHARE * scores.max(initial=0)
    rest, bound = full[~among(full, np.sort(best))], scores[-1] if len(best) else TIER / 2
    matching = with_better(np.append(matching, len(rest) > 0), np.append(scores, 0), np.ones(len(best) + 1, bool))[:-1]
    return Matches(
        np.append(best[matching], rest),
        np.append(scores[matching], np.full(len(rest), bound)),
        nearest=lambda allowed: best_of(allowed, MAX_RELATED),
        lanes=(("words", best), ("all words", full)),
        moves=moves,
        bounded=rest,
        shortfall=lambda rows: bound - words.scores(rows),
    )


def match_vector(wording: Wording, vector: np.ndarray, base: np.ndarray, plausibility: Plausibility) -> Matches:
    """A document is as plausible as the nearer of the two vectors makes it."""
    search = Nearest(plausibility.search.generation, plausibility.search.effort.doubled())  # no other lane backs it up
    generation, vectors = search.generation, search.generation.documents.vectors

    def best_of(allowed: np.ndarray | None, count: int) -> Scored:
        rows = search.rows(vector, allowed)
        if search.effort.method(generation) != "exact":  # the words only add candidates that clusters may miss
            rows, _ = Words(generation, wording.tokens).best(
                NEAREST, generation.listed if allowed is None else allowed, rows
            )
        return generation.nearest_of(vector, rows, count)

    def nearest(allowed: np.ndarray) -> Scored:
        rows, cosines = best_of(allowed, MAX_RELATED * plausibility.has_word)
        kept = np.maximum(vectors.dot(base, rows), cosines) >= plausibility.related
        return rows[kept], cosines[kept]

    def moves(row: int) -> dict[str, float]:
        return {"vectors": vectors.dot(vector, np.array([row]))[0]}

    best, cosines = best_of(None, NEAREST)
    sureness = cosines if plausibility.has_word else vectors.dot(base, best)
    kept = (sureness >= plausibility.match) & (cosines >= cosines[0] - COSINE_MARGIN)
    return Matches(best[kept], cosines[kept], NOTHING, nearest, (("vector", best),), moves)


def browse(generation: Generation, bags: Bags) -> Matches:
    """The whole catalog, the most wanted first."""
    shares, placed = np.zeros(len(generation)), generation.rows[bags.keys]
    shares[placed[placed >= 0]] = bags.popularity[:-1, 0][placed >= 0]
    rows = np.flatnonzero(generation.listed)
    return Matches(rows, shares[rows], lanes=(("browse", rows),), moves=lambda row: {"popularity": shares[row]})
