"""Score another engine's hits against the window of the query's own search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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


class _Document(NamedTuple):
    id: str
    fields: dict[str, Any]
    inferred: dict[str, Any]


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
    documents, same = _documents(candidates, rows, searcher.generation)
    if not reading.intent or not documents:
        return [Hit(id_, 0.0, fields, inferred) for id_, fields, inferred in documents]
    scores, is_known = np.full(len(rows), -np.inf), same & among(rows, known[0])
    scores[is_known] = known[1][known[0].searchsorted(rows[is_known])]
    has_fields = [bool(document.fields) for document in documents]
    asked = np.flatnonzero(~(same if is_known.sum() >= FIRST_PAGE else is_known) & has_fields)
    others = (searcher.reader.read(request, other) for other, _ in searcher.reader.with_synonyms(reading, request))
    for intent in (reading.intent, *(other.intent for other in others)) if len(asked) else ():
        if intent:
            own = _scores([documents[place] for place in asked], rows[asked], same[asked], intent, searcher)
            scores[asked] = np.maximum(scores[asked], own)
    if (tier := searcher.snapshot.model.tier).is_used and "rerankers" not in request.without:
        places, amounts = tier.lifts(
            reading.intent, rows, scores, lambda places: [documents[n].fields for n in places], searcher.generation
        )
        scores[places] += amounts
    scores[np.isinf(scores)] = scores[np.isfinite(scores)].min(initial=0) - 1
    scores += searcher.steered(Matches(), reading).lift_of(rows)
    hidden = {id_ for rule in reading.rules for id_ in rule.hide}
    scores[[id_ in hidden for id_, _ in candidates]] = scores.min(initial=0) - 1
    scored = zip(documents, scores.tolist(), strict=True)
    hits = [Hit(id_, score, fields, inferred) for (id_, fields, inferred), score in scored]
    return [hits[place] for place in np.argsort(-scores, kind="stable").tolist()]


def _documents(
    candidates: Sequence[Candidate], rows: np.ndarray, generation: Generation
) -> tuple[list[_Document], np.ndarray]:
    """Given fields lie over the stored ones. Also says which documents are just as they are stored."""
    stored = zip(generation.fields_of(rows[rows >= 0]), generation.inferred_of(rows[rows >= 0]), strict=True)
    documents, same = [], []
    for (id_, given), is_listed in zip(candidates, (rows >= 0).tolist(), strict=True):
        own, inferred = next(stored) if is_listed else ({}, {})
        inferred = inferred and {name: value for name, value in inferred.items() if name not in given}
        documents.append(_Document(id_, fields := own | given, inferred))
        same.append(is_listed and own == fields)
    return documents, np.array(same, bool)


def _scores(
    documents: list[_Document], rows: np.ndarray, same: np.ndarray, intent: Intent, searcher: Searcher
) -> np.ndarray:
    """A candidate that is not listed has no vector, and needs none."""
    generation, changed = searcher.generation, np.flatnonzero(~same)
    tables = [Candidates(generation.documents, rows[same])]
    if len(changed):
        tables.append(_analysed([documents[place] for place in changed], rows[changed], generation))
    window, scores = window_of(intent, searcher.analyst, *tables), np.zeros(len(rows))
    size = len(window.found.window)
    scores[np.append(np.flatnonzero(same), changed)] = searcher.snapshot.model.ranker.score(window.matrix, size)[size:]
    return scores


def _analysed(given: list[_Document], rows: np.ndarray, generation: Generation) -> Candidates:
    """A table of candidates from their fields. Those that have a row keep its vector."""
    listed, values = generation.documents, generation.statistics.values
    vectors = Vectors(listed.vectors.codes[rows], listed.vectors.scales[rows] * (rows >= 0))
    fresh = [(id_, inferred | fields) for id_, fields, inferred in given]
    documents = analyse_documents(fresh, vectors, generation.settings, values, listed.mean_lengths)
    return Candidates(documents, np.arange(len(given)))
