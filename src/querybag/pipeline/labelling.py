"""`judge`, `invent` and `describe`: have a model label an index's documents, and write that to a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from querybag.encoders.cross import CrossEncoder
from querybag.encoders.model_files import is_cross_encoder, source_folder
from querybag.encoders.packing import Packed
from querybag.evaluation.experiment import System
from querybag.inputs.labels import LABEL_FIELDS
from querybag.judges import tasks
from querybag.judges.grading import Grader, by_cross_encoder, by_language_model
from querybag.judges.language_model import Answers, LanguageModel
from querybag.judges.output import Output
from querybag.judges.pooling import grade_pool
from querybag.pipeline.embedding.installing import install_model
from querybag.retrieval.generation import Generation
from querybag.schema.errors import ConfigError
from querybag.schema.progress import Progress
from querybag.schema.reports import Labelled
from querybag.schema.settings import MODEL_TOP_GRADE, EncoderSettings

DEFAULT_JUDGE = "cross-encoder/ms-marco-MiniLM-L6-v2"
MAX_LISTED_CATEGORIES = 300  # they are in every prompt


@dataclass(frozen=True)
class Labeller:
    out: str | os.PathLike[str]
    model: str | None
    endpoint: str | None
    max_calls: int
    options: Mapping[str, Any]

    def output(self, *columns: str) -> Output:
        if self.endpoint is not None and not self.model:
            raise ConfigError("Name the endpoint's model too.")
        return Output(self.out, columns, self.model or DEFAULT_JUDGE)

    def language_model(self, output: Output) -> LanguageModel:
        return LanguageModel(self.endpoint or "", self.model or "", output.cache, self.max_calls, self.options)


def judge(
    generation: Generation,
    queries: Sequence[str],
    systems: Mapping[str, System],
    depth: int,
    by: Labeller,
    progress: Progress,
) -> Labelled:
    output = by.output("query", "id", "grade")
    model = None if by.endpoint is None else by.language_model(output)
    grader: Grader = partial(by_language_model, model) if model else partial(by_cross_encoder, _cross_encoder(by.model))
    pooled = grade_pool(queries, systems, depth, grader, generation, progress)
    rows = [(query, id_, grade) for query, own in pooled.grades.items() for id_, grade in own.items()]
    output.write(rows)
    answers, calls = pooled.answers, model.calls if model else 0
    return Labelled(output.source, len(rows), answers.invalid, len(answers.pending), calls, pooled.systems)


def invent(generation: Generation, documents: int, each: int, by: Labeller, progress: Progress) -> Labelled:
    """Each query is a judgment too, of the document that it was written for."""
    model = by.language_model(output := by.output("query", "id", "grade"))
    ids, questions = _sample(generation, documents, ())
    answers = model.ask(tasks.inventing(each), questions, "Writing queries", progress)
    rows = [(query, ids[place], MODEL_TOP_GRADE) for place, own in answers.found.items() for query in own]
    return _written(output, rows, model, answers)


def describe(
    generation: Generation, documents: int, categories: Sequence[str], by: Labeller, progress: Progress
) -> Labelled:
    """Only what a document lacks. The catalog's own categories are those to choose from, if none are given."""
    model, values = by.language_model(output := by.output("id", *LABEL_FIELDS)), generation.statistics.values
    if not categories and "category" in values.fields:
        categories = values.names.take(
            np.flatnonzero((values.field == values.fields.index("category")) & (values.counts > 0))
        )
        if len(categories) > MAX_LISTED_CATEGORIES:
            categories = []  # so many are labels enough for `enrich` to learn from
    elif len(categories) > MAX_LISTED_CATEGORIES:
        raise ConfigError(f"There are {len(categories):,} categories. Give at most {MAX_LISTED_CATEGORIES}.")
    labels, found = dict[str, dict[str, str]](), []
    for field, task in zip(LABEL_FIELDS, (tasks.filing(categories), tasks.DESCRIBING), strict=True):
        if field != "category" or categories or "category" not in values.fields:
            ids, questions = _sample(generation, documents, (field,))
            found.append(model.ask(task, questions, f"Writing each {field}", progress))
            for place, label in found[-1].found.items():
                labels.setdefault(ids[place], {})[field] = label
    rows = [(id_, *(own.get(field, "") for field in LABEL_FIELDS)) for id_, own in labels.items()]
    return _written(output, rows, model, *found)


def _sample(generation: Generation, count: int, lacking: Sequence[str]) -> tuple[list[str], list[str]]:
    """Ids and questions. A larger count takes the same documents and more, so the replies that are kept hold."""
    rows, ids, questions = np.flatnonzero(generation.listed), list[str](), []
    for row in rows[np.argsort(generation.documents.keys[rows])]:
        if len(ids) == count:
            break
        (fields,) = generation.fields_of(np.array([row]))
        if not fields.keys() & lacking:
            ids.append(generation.documents.ids[row])
            questions.append(tasks.question(item=tasks.product_of(fields, generation.settings)))
    return ids, questions


def _written(
    output: Output, rows: Sequence[Sequence[object]], model: LanguageModel, *answers: Answers[Any]
) -> Labelled:
    output.write(rows)
    invalid, pending = sum(own.invalid for own in answers), sum(len(own.pending) for own in answers)
    return Labelled(output.source, len(rows), invalid, pending, model.calls, None)


def _cross_encoder(name: str | None) -> CrossEncoder:
    if not is_cross_encoder(source_folder(name := name or DEFAULT_JUDGE)):
        raise ConfigError(f"{name} is not a cross-encoder. For a language model, name its endpoint too.")
    return CrossEncoder(Packed.written_by(partial(install_model, EncoderSettings(name, "int8"))))
