"""The query path: text -> intent -> match set -> rules -> page -> results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from querybag.intent.analyst import Analyst, Intent
from querybag.intent.describer import Describer, spelling_only
from querybag.intent.equivalents import compare
from querybag.schema.requests import Request
from querybag.schema.results import Action, Bag, Comparison, Explanation, Hint, Hit, Results, Understanding
from querybag.schema.rules import QueryRule
from querybag.schema.variants import new_query_id
from querybag.search import modes, reranking
from querybag.search.explaining import explain_hit, explain_row
from querybag.search.highlights import Highlighter
from querybag.search.identifying import identified
from querybag.search.matches import Matches
from querybag.search.narrowing import entity_actions
from querybag.search.paging import Page, Pager
from querybag.search.plausibility import Plausibility
from querybag.search.snapshot import Snapshot
from querybag.search.steering import Steering
from querybag.text.terms import keys_of
from querybag.understanding.interpreter import Interpreter, Wording


@dataclass(frozen=True)
class Reading:
    """What a mode makes of a query."""

    wording: Wording
    rules: list[QueryRule]
    intent: Intent | None = None  # for `best` alone
    vector: np.ndarray | None = None
    base: np.ndarray | None = None


class Searcher:
    def __init__(self, snapshot: Snapshot, encode: Callable[[str], np.ndarray] | None = None) -> None:
        self.snapshot, self.generation, model = snapshot, snapshot.generation, snapshot.model
        self.interpreter = Interpreter(
            model.queries,
            self.generation.statistics,
            snapshot.encoder,
            self.generation.settings.language,
            snapshot.rulebooks,
            encode,
        )
        self.analyst = Analyst(self.interpreter, self.generation, model.taxonomy, model.calibration)
        self._describer = Describer(self.analyst, model.usage, model.tagger, snapshot.encoder)
        self._steering = Steering(self.interpreter, self._describer, self.generation)

    def search(self, request: Request) -> Results:
        pager = Pager(request, self.generation)
        reading = self._read(self._wording(request), request)
        matches = self._matches(reading, request)
        page = pager.page(matches)
        hits = self._hits(page, matches, reading, request)
        actions = [*_correction(reading.wording, request.mode), *matches.actions]
        return self._results(hits, page.total, reading, actions, request.mode, page.facets)

    def rank(self, wording: Wording, request: Request) -> list[str]:
        """The ids on the page, and nothing else."""
        matches = self._matches(self._read(wording, request), request)
        return self.generation.documents.ids.take(Pager(request, self.generation).page(matches).rows)

    def explain(self, request: Request, id_: str) -> Explanation:
        pager, rows = Pager(request, self.generation), self.generation.rows_of([id_])
        if not len(rows):
            return Explanation("catalog", "No document has this id: it was never added, or was deleted.", None, [], {})
        matches = self._matches(self._read(self._wording(request), request), request)
        return explain_row(matches, pager, pager.page(matches), request.offset, int(rows[0]), self.generation)

    def understand(self, query: str, language: str | None) -> Understanding:
        request = Request(query, language=language)
        return self._understanding(self._read(self._wording(request), request))

    def compare(self, queries: tuple[str, str], language: str | None) -> Comparison:
        """As among a query's equivalents, the one with more evidence stands for its observed bag."""
        left, right = (self.interpreter.read(query, language) for query in queries)
        if not (self._can_answer(left) and self._can_answer(right)):
            return Comparison(0.0, 1.0, False)
        intents = sorted(
            map(self.analyst.analyse, (left, right)), key=lambda i: (i.meaning.prediction.evidence, i.wording.query)
        )
        found = compare(self._describer.outline(intents[0]), self._describer.outline(intents[1], as_observed=True))
        is_apart = self.interpreter.rulebooks[left.language].apart(left.tokens, right.tokens)
        return replace(found, equivalent=found.equivalent and not is_apart)

    def rerank(self, query: str, candidates: Sequence[tuple[str, dict[str, Any]]], language: str | None) -> Results:
        """All come back: one that a rule hides comes last."""
        request, generation = Request(query, language=language), self.generation
        reading, rows = self._read(self._wording(request), request), generation.rows[keys_of(c[0] for c in candidates)]
        hits, same = reranking.hits_of(candidates, rows, generation)
        if not reading.intent:
            return self._results(hits, len(hits), reading, [], "best", {})
        scores = reranking.scores_of(hits, rows, same, reading.intent, self.analyst, self.snapshot.model.ranker)
        steered = self._steering.steered(identified(Matches(), reading.wording, generation), reading.rules)
        scores += steered.lift_of(rows)
        scores[np.isin(rows, self._steering.hidden(reading.rules))] = scores.min(initial=0) - 1
        hits = [replace(hits[place], score=float(scores[place])) for place in np.argsort(-scores, kind="stable")]
        actions = [*_correction(reading.wording, "best"), *entity_actions(reading.intent, self.analyst)]
        return self._results(hits, len(hits), reading, actions, "best", {})

    def suggest(self, typed: str, count: int) -> list[str]:
        model = self.snapshot.model
        if model.catalog_change == self.generation.change:
            return model.suggestions.complete(typed, count)
        return list(islice(filter(self._leads_somewhere, model.suggestions.complete(typed, 3 * count + 20)), count))

    def bag(self, query: str, language: str | None) -> Bag | None:
        wording = self.interpreter.read(query, language, corrected=False)
        row, bags = self.interpreter.bag_row(wording.typed, wording.language), self.interpreter.model.memory.bags
        return bags.describe(row) if row >= 0 and bags.evidence[row] else None

    def _leads_somewhere(self, query: str) -> bool:
        """Its documents may have been deleted since the model was trained."""
        wording, bags = self.interpreter.read(query, None, corrected=False), self.interpreter.model.memory.bags
        row = self.interpreter.bag_row(wording.typed, wording.language)
        if row >= 0 and (self.generation.rows[bags.keys[bags.members[row][0]]] >= 0).any():
            return True
        return bool(wording.tokens) and len(self.generation.having(token.stem for token in wording.tokens)) > 0

    def _wording(self, request: Request) -> Wording:
        return self.interpreter.read(request.query, request.language, corrected="spelling" not in request.without)

    def _can_answer(self, wording: Wording) -> bool:
        return bool(wording.tokens and self.generation.statistics.documents)

    def _read(self, wording: Wording, request: Request) -> Reading:
        if self._can_answer(wording) and request.mode == "best":
            intent = self.analyst.analyse(wording, request.without)
            rules = self._steering.rules_for(wording, intent)
            return Reading(wording, rules, self._steering.categorised(intent, rules), intent.meaning.vector)
        rules = self._steering.rules_for(wording, None)
        if not self._can_answer(wording) or request.mode == "keyword":
            return Reading(wording, rules)
        if request.mode == "base":
            return Reading(wording, rules, None, base := self.interpreter.encode(wording.query), base)
        meaning = self.interpreter.understand(wording)
        return Reading(wording, rules, None, meaning.vector, meaning.corrected)

    def _matches(self, reading: Reading, request: Request) -> Matches:
        if not request.query.strip():
            return self._steering.steered(
                modes.browse(self.generation, self.interpreter.model.memory.bags), reading.rules
            )
        matches = self._by_mode(reading, request)
        for other, action in self._steering.rewritten(reading.wording) if "synonyms" not in request.without else ():
            matches = matches.merged(self._by_mode(self._read(other, request), request)).noting(action)
        return self._steering.steered(identified(matches, reading.wording, self.generation), reading.rules)

    def _by_mode(self, reading: Reading, request: Request) -> Matches:
        if not self._can_answer(reading.wording):
            return Matches()
        plausibility = Plausibility.of(reading.wording, self.interpreter, self.generation)
        if reading.intent:
            ranker = self.snapshot.model.ranker
            return modes.match_best(reading.intent, self.analyst, ranker, plausibility, request.without)
        if reading.vector is None or reading.base is None:
            return modes.match_keywords(reading.wording, plausibility)
        return modes.match_vector(reading.vector, reading.base, plausibility)

    def _hits(self, page: Page, matches: Matches, reading: Reading, request: Request) -> list[Hit]:
        generation, rows, variants = self.generation, page.rows, page.variants.tolist()
        related = [place >= len(variants) for place in range(len(rows))]
        ids, fields = generation.documents.ids.take(rows), generation.fields_of(rows)
        variants += [1] * sum(related)
        hits = list(map(Hit, ids, page.scores.tolist(), fields, generation.inferred_of(rows), related, variants))
        if request.highlight:
            wordings = [reading.wording, *(other for other, _ in self._steering.rewritten(reading.wording))]
            mined = [stem for synonym in (reading.intent.synonyms if reading.intent else ()) for stem in synonym.stems]
            highlighter = Highlighter(wordings, mined, generation.settings)
            hits = [replace(hit, highlights=highlighter.spans(hit.fields)) for hit in hits]
        if request.explain:
            ranked = enumerate(zip(hits, rows.tolist(), strict=True), request.offset + 1)
            hits = [
                replace(hit, explanation=explain_hit(matches, row, rank, related=hit.related))
                for rank, (hit, row) in ranked
            ]
        return hits

    def _understanding(self, reading: Reading) -> Understanding:
        if not reading.intent:
            return spelling_only(reading.wording, reading.vector)
        meaning = self._describer.describe(reading.intent)
        overruled = any(
            rule.pin[:1] not in ([], meaning.hint.options) or set(meaning.hint.options) & {*rule.hide, *rule.bury}
            for rule in reading.rules
        )
        return replace(meaning, hint=Hint("list", [])) if meaning.hint.kind == "hero" and overruled else meaning

    def _results(
        self,
        hits: list[Hit],
        total: int,
        reading: Reading,
        actions: list[Action],
        mode: str,
        facets: dict[str, dict[str, int]],
    ) -> Results:
        redirect, version = (
            next((rule.redirect for rule in reading.rules if rule.redirect), None),
            self.snapshot.version,
        )
        meaning = self._understanding(reading)
        return Results(hits, total, meaning, actions, facets, redirect, version, new_query_id(mode, version))


def _correction(wording: Wording, mode: str) -> list[Action]:
    return [Action("corrected", wording.corrected)] if wording.changes and mode != "base" else []
