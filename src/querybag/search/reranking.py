"""Score another engine's hits against the window of the query's own search."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from querybag.intent.analyst import Intent
from querybag.ranking.features import Candidates
from querybag.retrieval.documents import analyse_documents
from querybag.retrieval.generation import Generation
from querybag.schema.requests import Request
from querybag.schema.results import Hit, Results
from querybag.search.matches import NOTHING, Matches, Scored
from querybag.search.modes import window_of
from querybag.search.narrowing import entity_actions
from querybag.search.plausibility import FIRST_PAGE
from querybag.search.reading import Reading
from querybag.search.searcher import Searcher
from querybag.store.lists import among
from querybag.store.vectors import Vectors
from querybag.text.terms import keys_of

Candidate = tuple[str, dict[str, Any]]


def rerank(searcher: Searcher, request: Request, candidates: Sequence[Candidate]) -> Results:
    reading = searcher.reader.read(request)
    hits = ranked(searcher, request, reading, candidates)
    actions = entity_actions(reading.intent, searcher.analyst) if reading.intent else []
    return searcher.results(request, reading, hits, len(hits), actions, {})


def ranked(
    searcher: Searcher, request: Request, reading: Reading, candidates: Sequence[Candidate], known: Scored = NOTHING
) -> list[Hit]:
    """All come back: one that a rule hides comes last.

    `known` are the scores of the query's own window. If that has a page of the candidates, the other listed ones
    follow in their given order, as they would in a search.
    """
    rows = searcher.generation.rows[keys_of(id_ for id_, _ in candidates)]
    hits, same = _hits(candidates, rows, searcher.generation)
    if not reading.intent or not hits:
        return hits
    scores, is_known = np.full(len(rows), -np.inf), same & among(rows, known[0])
    scores[is_known] = known[1][known[0].searchsorted(rows[is_known])]
    asked = np.flatnonzero(~(same if is_known.sum() >= FIRST_PAGE else is_known) & [bool(hit.fields) for hit in hits])
    others = (searcher.reader.read(request, other) for other, _ in searcher.reader.with_synonyms(reading, request))
    for intent in (reading.intent, *(other.intent for other in others)) if len(asked) else ():
        if intent:
            own = _scores([hits[place] for place in asked], rows[asked], same[asked], intent, searcher)
            scores[asked] = np.maximum(scores[asked], own)
    scores[np.isinf(scores)] = scores[np.isfinite(scores)].min(initial=0) - 1
    scores += searcher.steered(Matches(), reading).lift_of(rows)
    hidden = {id_ for rule in reading.rules for id_ in rule.hide}
    scores[[hit.id in hidden for hit in hits]] = scores.min(initial=0) - 1
    return [replace(hits[place], score=float(scores[place])) for place in np.argsort(-scores, kind="stable")]


def _hits(candidates: Sequence[Candidate], rows: np.ndarray, generation: Generation) -> tuple[list[Hit], np.ndarray]:
    """Given fields lie over the stored ones. Also says which hits are just as they are stored."""
    stored = zip(generation.fields_of(rows[rows >= 0]), generation.inferred_of(rows[rows >= 0]), strict=True)
    hits, same = [], np.zeros(len(rows), bool)
    for place, (id_, given) in enumerate(candidates):
        own, inferred = next(stored) if rows[place] >= 0 else ({}, {})
        hits.append(Hit(id_, 0.0, own | given, {name: value for name, value in inferred.items() if name not in given}))
        same[place] = rows[place] >= 0 and own == hits[-1].fields
    return hits, same


def _scores(hits: list[Hit], rows: np.ndarray, same: np.ndarray, intent: Intent, searcher: Searcher) -> np.ndarray:
    """A candidate that is not listed has no vector, and needs none."""
    generation, changed = searcher.generation, np.flatnonzero(~same)
    tables = [Candidates(generation.documents, rows[same])]
    if len(changed):
        tables.append(_analysed([hits[place] for place in changed], rows[changed], generation))
    window, scores = window_of(intent, searcher.analyst, *tables), np.zeros(len(rows))
    size = len(window.found.window)
    scores[np.append(np.flatnonzero(same), changed)] = searcher.snapshot.model.ranker.score(window.matrix, size)[size:]
    return scores


def _analysed(hits: list[Hit], rows: np.ndarray, generation: Generation) -> Candidates:
    """A table of candidates from their fields. Those that have a row keep its vector."""
    listed, values = generation.documents, generation.statistics.values
    vectors = Vectors(listed.vectors.codes[rows], listed.vectors.scales[rows] * (rows >= 0))
    fresh = [(hit.id, hit.inferred | hit.fields) for hit in hits]
    documents = analyse_documents(fresh, vectors, generation.settings, values, listed.mean_lengths)
    return Candidates(documents, np.arange(len(hits)))
