"""The two judges of how well documents answer queries. Each gives grades from 0 to 3."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import numpy as np

from querybag.encoders.cross import CrossEncoder
from querybag.encoders.hardware import cores
from querybag.judges import tasks
from querybag.judges.language_model import Answers, LanguageModel
from querybag.retrieval.documents import embedded_text
from querybag.schema.progress import Progress
from querybag.schema.settings import Settings

LEAST_LOGITS = (-2.0, 2.0, 5.0)  # for the grades 1, 2 and 3; where the default model agrees best with raters

Pair = tuple[str, Mapping[str, Any]]  # a query, and a document's fields
Grader = Callable[[Sequence[Pair], Settings, Progress], Answers[int]]


def by_cross_encoder(
    model: CrossEncoder, pairs: Sequence[Pair], settings: Settings, progress: Progress
) -> Answers[int]:
    pages = [
        (query, [embedded_text(fields, settings) for _, fields in own])
        for query, own in groupby(pairs, lambda pair: pair[0])
    ]
    grades: list[int] = []
    with ThreadPoolExecutor(cores()) as pool:
        for logits in pool.map(lambda page: model.scores(*page), pages):
            grades += np.searchsorted(LEAST_LOGITS, logits).tolist()
            progress("Grading", len(grades), len(pairs))
    return Answers(dict(enumerate(grades)), set(), 0)


def by_language_model(
    model: LanguageModel, pairs: Sequence[Pair], settings: Settings, progress: Progress
) -> Answers[int]:
    questions = [tasks.question(query=query, item=tasks.product_of(fields, settings)) for query, fields in pairs]
    return model.ask(tasks.GRADING, questions, "Grading", progress)
