"""Run some search functions on the same cases, and compare them overall and by slice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from querybag.evaluation.cases import Case
from querybag.evaluation.metrics import DEPTH, compare, measure
from querybag.front.front import Front
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Evaluation, QueryResult
from querybag.schema.requests import Request
from querybag.schema.settings import ENGINE_MODES, INCUMBENT, MODES
from querybag.search.searcher import Searcher
from querybag.text.terms import keys_of
from querybag.understanding.interpreter import Wording

System = Callable[[Case], list[str]]
"""The ids that a system returns for a case, best first."""

HEAD_VOTES = 10  # a query with this many clicks and relevant judgments is in the head
_SLICES = ("head", "tail", "unseen", "out of vocabulary", "base all wrong", "base all right")


def experiment(
    cases: Sequence[Case],
    systems: Mapping[str, System],
    leader: str,
    slices_of: Callable[[Case, QueryResult], Iterable[str]],
    stage: str,
    progress: Progress,
) -> Evaluation:
    results, rows, members = [], [], {name: list[int]() for name in _SLICES}
    for place, case in enumerate(tracked(cases, stage, progress)):
        rankings = {name: system(case) for name, system in systems.items()}
        rows.append([measure(case, ranking) for ranking in rankings.values()])
        ndcg = {name: row[0] for name, row in zip(systems, rows[-1], strict=True)}
        results.append(QueryResult(case.query, ndcg, rankings, case.gains))
        for name in slices_of(case, results[-1]):
            members.setdefault(name, []).append(place)
    figures, weights = np.array(rows).swapaxes(0, 1), np.array([case.weight for case in cases])
    slices = {
        name: compare(dict(zip(systems, figures[:, places], strict=True)), weights[places], leader)
        for name, places in members.items()
        if places
    }
    overall = compare(dict(zip(systems, figures, strict=True)), weights, leader)
    return Evaluation(**vars(overall), leader=leader, slices=slices, trained_on=0, results=results)


def system_of(searcher: Searcher, mode: str, read: Callable[[str, str | None], Wording] | None = None) -> System:
    def ids(case: Case) -> list[str]:
        wording = (read or searcher.interpreter.read)(case.query, case.language)
        return searcher.rank(wording, Request(case.query, DEPTH, mode=mode, collapse=False))  # feedback names variants

    return ids


def _through(front: Front, searcher: Searcher, mode: str, case: Case) -> list[str]:
    return [
        hit.id for hit in front.search(searcher, Request(case.query, DEPTH, mode=mode, language=case.language)).hits
    ]


def compare_modes(
    searcher: Searcher,
    cases: Sequence[Case],
    tags: Mapping[str, Iterable[str]],
    progress: Progress,
    front: Front | None = None,
    incumbent: System | None = None,
) -> Evaluation:
    """`best` against the other modes; or with a `front`, its policy against the others and the engine alone.

    `tags` are the user's own slices, by query.
    """
    interpreter, read = searcher.interpreter, lru_cache(1)(searcher.interpreter.read)

    def slices_of(case: Case, result: QueryResult) -> Iterable[str]:
        wording = read(case.query, case.language)
        row = interpreter.bag_row(wording.typed, wording.language)
        yield "unseen" if row < 0 else "head" if interpreter.model.memory.bags.votes[row] >= HEAD_VOTES else "tail"
        if not interpreter.statistics.frequencies[keys_of(token.stem for token in wording.typed)].all():
            yield "out of vocabulary"
        relevant = {id_ for id_, gain in case.gains.items() if gain > 0}
        found = len(relevant.intersection(result.rankings.get("base", [])[:10]))
        if "base" in result.rankings and found in (0, min(len(relevant), 10)):
            yield "base all right" if found else "base all wrong"
        yield from (f"tag: {tag}" for tag in tags.get(case.query, ()))

    systems = {INCUMBENT: incumbent} if incumbent else {}
    systems |= {mode: system_of(searcher, mode, read) for mode in MODES if searcher.reader.has_documents or not front}
    systems |= {mode: partial(_through, front, searcher, mode) for mode in ENGINE_MODES} if front else {}
    evaluation = experiment(cases, systems, front.policy if front else "best", slices_of, "Evaluating", progress)
    seen = sum(evaluation.slices[name].queries for name in ("head", "tail") if name in evaluation.slices)
    return replace(evaluation, trained_on=seen)
