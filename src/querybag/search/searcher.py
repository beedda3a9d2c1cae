"""The query path: text -> meaning -> lanes -> ranker -> results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from querybag.ranking.features import Candidates, features
from querybag.retrieval.documents import analyse_documents
from querybag.retrieval.lanes import Retrieved, retrieve, word_scores
from querybag.schema.results import Hit, Results, Understanding
from querybag.search.snapshot import Snapshot
from querybag.store.vectors import Vectors, top
from querybag.text.terms import keys_of
from querybag.understanding.interpreter import Interpreter, Meaning, Wording

VECTOR_MATCHES = 1000  # the nearest documents are all that a vector alone can be said to match
_BAG_LANE = ("judged", "own", "equivalent", "topic_sharp", "topic_broad")


@dataclass(frozen=True)
class Ranking:
    rows: np.ndarray
    scores: np.ndarray
    total: int
    vector: np.ndarray | None


class Searcher:
    def __init__(self, snapshot: Snapshot, encode: Callable[[str], np.ndarray] | None = None) -> None:
        self.snapshot, self.generation, self._model = snapshot, snapshot.generation, snapshot.model.queries
        statistics, language = self.generation.statistics, self.generation.settings.language
        self.interpreter = Interpreter(self._model, statistics, snapshot.encoder, language, encode)

    def search(self, query: str, k: int, offset: int, mode: str, language: str | None) -> Results:
        wording = self.interpreter.read(query, language)
        ranking = self.rank(wording, offset + k, mode)
        rows, scores = ranking.rows[offset:], ranking.scores[offset:].tolist()
        hits = list(map(Hit, self.generation.documents.ids.take(rows), scores, self.generation.fields_of(rows)))
        return Results(hits, ranking.total, _understanding(wording, ranking.vector))

    def rank(self, wording: Wording, depth: int, mode: str) -> Ranking:
        if mode == "keyword" or not wording.tokens:
            scores = word_scores(self.generation, wording.tokens)
            rows = top(scores, depth)
            return Ranking(rows, scores[rows], int(np.count_nonzero(scores)), None)
        if mode == "base":
            return self._nearest(self.interpreter.encode(wording.query), depth)
        meaning = self.interpreter.understand(wording)
        if mode == "semantic":
            return self._nearest(meaning.vector, depth)
        found, matrix = self.window(meaning)
        scores = self.snapshot.model.ranker.score(matrix)
        order = np.argsort(-scores, kind="stable")[:depth]
        rows, scores = found.window[order], scores[order]
        if depth > len(rows):  # the rest follow the window, by their first-stage score
            first_stage = found.first_stage(found.rest)
            order = top(first_stage, depth - len(rows), -np.inf)
            rows = np.append(rows, found.rest[order])
            scores = np.append(scores, scores[-1] - 1 + first_stage[order] - first_stage[order[:1]])
        return Ranking(rows, scores, len(found.window) + len(found.rest), meaning.vector)

    def window(self, meaning: Meaning, *others: Candidates) -> tuple[Retrieved, np.ndarray]:
        """What the lanes find, and the features of the window followed by those of any other candidates."""
        bag = sum(meaning.prediction.votes[name] for name in _BAG_LANE)
        vector, keys = meaning.vector, self._model.memory.bags.keys
        found = retrieve(self.generation, meaning.wording.tokens, vector, keys, np.asarray(bag))
        tables = [Candidates(self.generation.documents, found.window), *(table for table in others if len(table.rows))]
        return found, features(meaning, tables, len(found.window), self._model, self.generation.statistics)

    def rerank(self, query: str, candidates: Sequence[tuple[str, dict[str, Any]]], language: str | None) -> Results:
        """Given fields lie over the stored ones. A candidate that is not listed has no vector, and needs none."""
        documents, wording = self.generation.documents, self.interpreter.read(query, language)
        rows = self.generation.rows[keys_of(id_ for id_, _ in candidates)]
        stored = iter(self.generation.fields_of(rows[rows >= 0]))
        held = [next(stored) if row >= 0 else None for row in rows]
        merged = [(id_, (own or {}) | given) for (id_, given), own in zip(candidates, held, strict=True)]
        scores, vector = np.zeros(len(rows)), None
        if wording.tokens:
            same = np.array([own == fields for own, (_, fields) in zip(held, merged, strict=True)], bool)
            changed = np.flatnonzero(~same)
            tables = [Candidates(documents, rows[same])]
            if len(changed):
                own = rows[changed]
                vectors = Vectors(documents.vectors.codes[own], documents.vectors.scales[own] * (own >= 0))
                fresh = [merged[place] for place in changed]
                analysed = analyse_documents(fresh, vectors, self.generation.settings, documents.mean_lengths)
                tables.append(Candidates(analysed, np.arange(len(changed))))
            meaning = self.interpreter.understand(wording)
            found, matrix = self.window(meaning, *tables)
            places = np.append(np.flatnonzero(same), changed)
            scores[places] = self.snapshot.model.ranker.score(matrix, len(found.window))[len(found.window) :]
            scores[[not fields for _, fields in merged]] = scores.min(initial=0) - 1  # nothing is known of these
            vector = meaning.vector
        order = np.argsort(-scores, kind="stable")
        hits = [Hit(merged[place][0], float(scores[place]), merged[place][1]) for place in order]
        return Results(hits, len(hits), _understanding(wording, vector))

    def _nearest(self, vector: np.ndarray, depth: int) -> Ranking:
        cosines = self.generation.documents.vectors.dot(vector)
        rows = top(cosines, min(depth, VECTOR_MATCHES), -np.inf)
        return Ranking(rows, cosines[rows], min(len(cosines), VECTOR_MATCHES), vector)


def _understanding(wording: Wording, vector: np.ndarray | None) -> Understanding:
    return Understanding(wording.query, wording.corrected, wording.language, vector)
