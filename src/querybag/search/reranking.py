"""Score another engine's hits against the window of the query's own search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from querybag.intent.analyst import Analyst, Intent
from querybag.ranking.features import Candidates
from querybag.ranking.ranker import Ranker
from querybag.retrieval.documents import analyse_documents
from querybag.retrieval.generation import Generation
from querybag.schema.results import Hit
from querybag.search.modes import window_of
from querybag.store.vectors import Vectors


def hits_of(
    candidates: Sequence[tuple[str, dict[str, Any]]], rows: np.ndarray, generation: Generation
) -> tuple[list[Hit], np.ndarray]:
    """Given fields lie over the stored ones. Also says which hits are just as they are stored."""
    stored = zip(generation.fields_of(rows[rows >= 0]), generation.inferred_of(rows[rows >= 0]), strict=True)
    hits, same = [], np.zeros(len(rows), bool)
    for place, (id_, given) in enumerate(candidates):
        own, inferred = next(stored) if rows[place] >= 0 else ({}, {})
        hits.append(Hit(id_, 0.0, own | given, {name: value for name, value in inferred.items() if name not in given}))
        same[place] = rows[place] >= 0 and own == hits[-1].fields
    return hits, same


def scores_of(
    hits: list[Hit], rows: np.ndarray, same: np.ndarray, intent: Intent, analyst: Analyst, ranker: Ranker
) -> np.ndarray:
    """A candidate that is not listed has no vector, and needs none."""
    generation, changed = analyst.generation, np.flatnonzero(~same)
    tables = [Candidates(generation.documents, rows[same])]
    if len(changed):
        tables.append(_analysed([hits[place] for place in changed], rows[changed], generation))
    window, scores = window_of(intent, analyst, *tables), np.zeros(len(rows))
    size = len(window.found.window)
    scores[np.append(np.flatnonzero(same), changed)] = ranker.score(window.matrix, size)[size:]
    scores[[not hit.fields for hit in hits]] = scores.min(initial=0) - 1  # nothing is known of these
    return scores


def _analysed(hits: list[Hit], rows: np.ndarray, generation: Generation) -> Candidates:
    """A table of candidates from their fields. Those that have a row keep its vector."""
    listed, values = generation.documents, generation.statistics.values
    vectors = Vectors(listed.vectors.codes[rows], listed.vectors.scales[rows] * (rows >= 0))
    fresh = [(hit.id, hit.inferred | hit.fields) for hit in hits]
    documents = analyse_documents(fresh, vectors, generation.settings, values, listed.mean_lengths)
    return Candidates(documents, np.arange(len(hits)))
