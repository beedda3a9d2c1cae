"""The query path: text -> intent -> lanes -> ranker -> results."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from querybag.intent.analyst import Analyst, Intent
from querybag.intent.describer import Describer, spelling_only
from querybag.intent.equivalents import compare
from querybag.ranking.features import Candidates, features
from querybag.ranking.ranker import OVERPRICED
from querybag.retrieval.documents import analyse_documents
from querybag.retrieval.lanes import Retrieved, word_scores
from querybag.schema.results import Action, Comparison, Hit, Results, Understanding
from querybag.search.narrowing import entity_actions, narrow
from querybag.search.snapshot import Snapshot
from querybag.search.widening import widen
from querybag.store.vectors import Vectors, top
from querybag.text.terms import keys_of
from querybag.understanding.interpreter import Interpreter, Wording

VECTOR_MATCHES = 1000  # the nearest documents are all that a vector alone can be said to match


@dataclass(frozen=True)
class Ranking:
    rows: np.ndarray
    scores: np.ndarray
    total: int
    vector: np.ndarray | None = None
    intent: Intent | None = None
    actions: list[Action] = field(default_factory=list)


@dataclass(frozen=True)
class Window:
    found: Retrieved
    matrix: np.ndarray  # the features of `found.window`, followed by those of any other candidates
    actions: list[Action]


class Searcher:
    def __init__(self, snapshot: Snapshot, encode: Callable[[str], np.ndarray] | None = None) -> None:
        self.snapshot, self.generation, model = snapshot, snapshot.generation, snapshot.model
        statistics, language = self.generation.statistics, self.generation.settings.language
        self.interpreter = Interpreter(model.queries, statistics, snapshot.encoder, language, encode)
        self.analyst = Analyst(self.interpreter, self.generation, model.taxonomy, model.calibration)
        self._describer = Describer(self.analyst, model.usage, model.tagger, snapshot.encoder)

    def understand(self, query: str, language: str | None) -> Understanding:
        wording = self.interpreter.read(query, language)
        return self._describer.describe(self.analyst.analyse(wording)) if wording.tokens else spelling_only(wording)

    def compare(self, queries: tuple[str, str], language: str | None) -> Comparison:
        """As among a query's equivalents, the one with more evidence stands for its observed bag."""
        wordings = [self.interpreter.read(query, language) for query in queries]
        if not all(wording.tokens for wording in wordings):
            return Comparison(0.0, 1.0, False)
        intents = sorted(
            map(self.analyst.analyse, wordings), key=lambda i: (i.meaning.prediction.evidence, i.wording.query)
        )
        return compare(self._describer.outline(intents[0]), self._describer.outline(intents[1], as_observed=True))

    def search(
        self, query: str, k: int, offset: int, mode: str, language: str | None, without: Collection[str] = ()
    ) -> Results:
        wording = self.interpreter.read(query, language, corrected="spelling" not in without)
        ranking = self.rank(wording, offset + k, mode, without)
        rows, scores, generation = ranking.rows[offset:], ranking.scores[offset:].tolist(), self.generation
        ids = generation.documents.ids.take(rows)
        hits = list(map(Hit, ids, scores, generation.fields_of(rows), generation.inferred_of(rows)))
        meaning = self._describer.describe(ranking.intent) if ranking.intent else spelling_only(wording, ranking.vector)
        return Results(hits, ranking.total, meaning, [*_correction(wording, mode), *ranking.actions])

    def rank(self, wording: Wording, depth: int, mode: str, without: Collection[str] = ()) -> Ranking:
        if mode == "keyword" or not wording.tokens:
            scores = word_scores(self.generation, wording.tokens)
            rows = top(scores, depth)
            return Ranking(rows, scores[rows], int(np.count_nonzero(scores)))
        if mode == "base":
            return self._nearest(self.interpreter.encode(wording.query), depth)
        if mode == "semantic":
            return self._nearest(self.interpreter.understand(wording).vector, depth)
        intent = self.analyst.analyse(wording, without)
        window = self.window(intent, without=without)
        rows, scores, rest = window.found.window, self.snapshot.model.ranker.score(window.matrix), window.found.rest()
        kept, narrowing = narrow(intent, np.append(rows, rest), self.analyst)
        rows, scores, rest = rows[kept[: len(rows)]], scores[kept[: len(rows)]], rest[kept[len(rows) :]]
        total = len(rows) + len(rest)
        if len(rest) and (depth > len(rows) or intent.wants.limit):
            rows, scores = np.append(rows, rest), np.append(scores, self._following(intent, scores, rest))
        order = np.argsort(-scores, kind="stable")[:depth]
        actions = [*window.actions, *entity_actions(intent, self.analyst), *narrowing]
        return Ranking(rows[order], scores[order], total, intent.meaning.vector, intent, actions)

    def window(self, intent: Intent, *others: Candidates, without: Collection[str] = ()) -> Window:
        found, actions = widen(intent, self.analyst, without)
        tables = [Candidates(self.generation.documents, found.window), *(table for table in others if len(table.rows))]
        matrix = features(intent, tables, len(found.window), self.interpreter.model, self.generation.statistics)
        return Window(found, matrix, actions)

    def rerank(self, query: str, candidates: Sequence[tuple[str, dict[str, Any]]], language: str | None) -> Results:
        """Given fields lie over the stored ones. A candidate that is not listed has no vector, and needs none."""
        generation, wording = self.generation, self.interpreter.read(query, language)
        rows = generation.rows[keys_of(id_ for id_, _ in candidates)]
        stored = zip(generation.fields_of(rows[rows >= 0]), generation.inferred_of(rows[rows >= 0]), strict=True)
        hits, same = [], np.zeros(len(rows), bool)
        for place, (id_, given) in enumerate(candidates):
            own, inferred = next(stored) if rows[place] >= 0 else ({}, {})
            hits.append(
                Hit(id_, 0.0, own | given, {name: value for name, value in inferred.items() if name not in given})
            )
            same[place] = rows[place] >= 0 and own == hits[-1].fields
        if not wording.tokens:
            return Results(hits, len(hits), spelling_only(wording), [])
        intent, changed = self.analyst.analyse(wording), np.flatnonzero(~same)
        tables = [Candidates(generation.documents, rows[same])]
        if len(changed):
            tables.append(self._analysed([hits[place] for place in changed], rows[changed]))
        window, scores = self.window(intent, *tables), np.zeros(len(rows))
        size = len(window.found.window)
        scores[np.append(np.flatnonzero(same), changed)] = self.snapshot.model.ranker.score(window.matrix, size)[size:]
        scores[[not hit.fields for hit in hits]] = scores.min(initial=0) - 1  # nothing is known of these
        hits = [replace(hits[place], score=float(scores[place])) for place in np.argsort(-scores, kind="stable")]
        actions = [*_correction(wording, "best"), *entity_actions(intent, self.analyst)]
        return Results(hits, len(hits), self._describer.describe(intent), actions)

    def _analysed(self, hits: list[Hit], rows: np.ndarray) -> Candidates:
        """A table of candidates from their fields. Those that have a row keep its vector."""
        generation, listed = self.generation, self.generation.documents
        vectors = Vectors(listed.vectors.codes[rows], listed.vectors.scales[rows] * (rows >= 0))
        fresh = [(hit.id, hit.inferred | hit.fields) for hit in hits]
        values = generation.statistics.values
        return Candidates(
            analyse_documents(fresh, vectors, generation.settings, values, listed.mean_lengths), np.arange(len(hits))
        )

    def _following(self, intent: Intent, window_scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The rest follow the window, by their first-stage score. All that are within a price limit come first."""
        within = window_scores[window_scores > -OVERPRICED / 2]
        first_stage = intent.found.first_stage(rows).astype(np.float64)
        scores = within.min(initial=0) - 1 + first_stage - first_stage.max()
        if intent.wants.limit:
            fit = intent.wants.fit(self.generation.documents, rows, self.generation.statistics.values)
            scores -= 2 * OVERPRICED * fit.overpriced
        return scores

    def _nearest(self, vector: np.ndarray, depth: int) -> Ranking:
        cosines = self.generation.documents.vectors.dot(vector)
        rows = top(cosines, min(depth, VECTOR_MATCHES), -np.inf)
        return Ranking(rows, cosines[rows], min(len(cosines), VECTOR_MATCHES), vector)


def _correction(wording: Wording, mode: str) -> list[Action]:
    return [Action("corrected", wording.corrected)] if wording.changes and mode != "base" else []
