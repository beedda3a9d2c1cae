"""The path through an engine: text -> understanding -> clauses -> the engine -> ranker -> results."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from querybag.engines.engine import Engine
from querybag.engines.meanwhile import meanwhile
from querybag.front.asking import WINDOW, Answer, Plan, Question
from querybag.front.candidates import hits_of, searcher_over
from querybag.front.planning import Planner
from querybag.schema.errors import ConfigError, EngineError, InputError
from querybag.schema.requests import Request
from querybag.schema.results import Action, Hit, Results, Understanding
from querybag.schema.settings import POLICIES
from querybag.search.narrowing import entity_actions
from querybag.search.reading import Reading
from querybag.search.reranking import ranked
from querybag.search.searcher import Searcher
from querybag.understanding.interpreter import Wording

_log = logging.getLogger("querybag")


class Front:
    def __init__(self, engine: Engine, policy: str, template: Mapping[str, object] | None) -> None:
        if policy not in POLICIES:
            raise ConfigError(f"policy is {policy!r:.60}. Use one of: {', '.join(POLICIES)}.")
        self.engine, self.policy, self._template = engine, policy, template

    def search(self, searcher: Searcher, request: Request) -> Results:
        """If the engine fails, so does this. If querybag does, the engine's own order is returned, and marked."""
        if request.explain:
            raise InputError("explain is for querybag's own search. Open the index without an engine.")
        request = replace(request, mode=self.policy) if request.mode == "best" else request
        template = self._template if request.engine_query is None else request.engine_query
        question = Question(request, template, self.engine.naming(searcher.generation.settings), searcher.generation)
        if request.mode == "engine":
            return self._alone(searcher, question, Plan(), [])
        try:
            return self._through(searcher, question)
        except Exception as error:  # a fault of ours must not take a site's search down
            if isinstance(error, InputError) or self._is_engines(error):
                raise
            _log.error("querybag failed, so the engine's own order is returned.", exc_info=error)
            hidden = [
                id_ for rule in searcher.snapshot.rulebooks.rules.queries if not rule.queries for id_ in rule.hide
            ]
            return self._alone(searcher, question, Plan(hidden=hidden), [Action("unranked", type(error).__name__)])

    def understand(self, searcher: Searcher, request: Request) -> Understanding:
        """A replica first asks the engine for the documents that it reads the meaning off."""
        naming = self.engine.naming(searcher.generation.settings)
        if not searcher.reader.has_documents:
            planner = Planner(searcher, question := Question(request, self._template, naming, searcher.generation))
            answer = self._ask(question, planner.by_meaning(planner.by_words))
            searcher = searcher_over(hits_of(answer, naming, searcher), answer.sources(), searcher)
        return searcher.reader.understand(request, naming)

    def _is_engines(self, error: Exception) -> bool:
        """A query that it calls malformed may be so by our clauses."""
        is_its = isinstance(error, EngineError) and error.address == self.engine.connection.address
        return is_its and getattr(error, "status", None) != 400

    def _alone(self, searcher: Searcher, question: Question, plan: Plan, actions: list[Action]) -> Results:
        answer, query = self._ask(question, plan), question.request.query
        reading = Reading(Wording(query, query, searcher.generation.settings.language, 0.0, [], [], ()), [])
        return _results(searcher, question, reading, answer, hits_of(answer, question.naming, searcher), actions)

    def _through(self, searcher: Searcher, question: Question) -> Results:
        planner = Planner(searcher, question)
        answer, reading, request = self._answer(question, planner), planner.reading, planner.request
        hits = hits_of(answer, question.naming, searcher)
        if planner.by_words.reranked and answer.start == 0:
            window, known = hits[:WINDOW], planner.matches.window
            if not searcher.reader.has_documents:
                searcher = searcher_over(window, answer.sources()[:WINDOW], searcher)
                reading = searcher.reader.read(request, reading.wording)
            window = ranked(searcher, request, reading, [(hit.id, hit.fields) for hit in window], known)
            hits = window + [replace(hit, score=window[-1].score - n) for n, hit in enumerate(hits[WINDOW:], 1)]
        actions = [*planner.actions, *(entity_actions(reading.intent, searcher.analyst) if reading.intent else ())]
        return _results(searcher, question, reading, answer, hits, actions)

    def _answer(self, question: Question, planner: Planner) -> Answer:
        """While nothing is found, it tries without the guardrail, and then with the matches by meaning."""
        plan, is_blended = planner.first(question.request.mode)
        with meanwhile(planner.prepare):
            answer = self._ask(question, plan)
        if plan.clauses.guardrail:
            planner.actions.append(Action("filtered" if answer.total else "retried", "the query's category"))
            if not answer.total:
                answer = self._ask(question, plan := replace(plan, clauses=replace(plan.clauses, guardrail=[])))
        if not answer.total and not is_blended and (wider := planner.by_meaning(plan)) != plan:
            answer = self._ask(question, wider)
        return answer

    def _ask(self, question: Question, plan: Plan) -> Answer:
        body = question.body(plan)
        return question.answer(body, self.engine.search(body))


def _results(
    searcher: Searcher, question: Question, reading: Reading, answer: Answer, hits: list[Hit], actions: list[Action]
) -> Results:
    request, partial = question.request, Action("partial", "some of the engine's shards failed or timed out")
    page, actions = hits[request.offset - answer.start :][: request.k], actions + [partial] * answer.partial
    results = searcher.results(request, reading, page, answer.total, actions, answer.facets)
    return replace(results, aggregations=answer.aggregations)
