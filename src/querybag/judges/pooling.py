"""Grade what some systems find for each query, and compare the systems on those grades."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from querybag.evaluation.cases import Case
from querybag.evaluation.experiment import System
from querybag.evaluation.metrics import compare, measure
from querybag.judges.grading import Grader
from querybag.judges.language_model import Answers
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Scores


@dataclass(frozen=True)
class Pooled:
    grades: dict[str, dict[str, float]]  # query -> id -> grade, for the queries of which no pair is pending
    answers: Answers[int]
    systems: Scores | None


def grade_pool(
    queries: Sequence[str],
    systems: Mapping[str, System],
    depth: int,
    grader: Grader,
    generation: Generation,
    progress: Progress,
) -> Pooled:
    """The judge never learns which system found a document. One that is not in the catalog counts as a miss."""
    pages, pairs = {}, list[tuple[str, str]]()
    for query in tracked(queries, "Finding candidates", progress):
        pages[query] = {name: system(Case(query, None, {}, True))[:depth] for name, system in systems.items()}
        rows = generation.rows_of(dict.fromkeys(id_ for page in pages[query].values() for id_ in page))
        pairs += [(query, id_) for id_ in generation.documents.ids.take(rows)]
    ids = list({id_ for _, id_ in pairs})
    fields = dict(zip(ids, generation.fields_of(generation.rows_of(ids)), strict=True))
    answers = grader([(query, fields[id_]) for query, id_ in pairs], generation.settings, progress)
    unfinished, grades = {pairs[place][0] for place in answers.pending}, dict[str, dict[str, float]]()
    for place, grade in answers.found.items():
        if pairs[place][0] not in unfinished:
            grades.setdefault(pairs[place][0], {})[pairs[place][1]] = grade
    cases = [Case(query, None, own, True) for query, own in grades.items() if any(own.values())]
    if len(systems) < 2 or not cases:
        return Pooled(grades, answers, None)
    figures = {name: np.array([measure(case, pages[case.query][name]) for case in cases]) for name in systems}
    return Pooled(grades, answers, compare(figures, np.ones(len(cases)), next(iter(systems))))
