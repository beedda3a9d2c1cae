"""What a build chooses for each catalog, by trying the options on held-out cases."""

from itertools import product

import numpy as np

from querybag.evaluation.cases import Case
from querybag.evaluation.experiment import system_of
from querybag.evaluation.metrics import ndcg
from querybag.intent.analyst import Intent
from querybag.ranking.columns import FORMULAS
from querybag.ranking.ranker import Ranker
from querybag.schema.progress import Progress, tracked
from querybag.search.modes import window_of
from querybag.search.searcher import Searcher
from querybag.store.lists import union
from querybag.store.vectors import top
from querybag.understanding.interpreter import DEFAULT_BLEND

BLENDS = [DEFAULT_BLEND, *map(list, product([1.0], (0.0, 0.4, 1.0, 3.0), (0.0, 0.5, 2.0), (0.0, 0.5, 1.5)))]
MAX_BLEND_QUERIES = 400
BEARABLE_LOSS, STANDARD_ERRORS = 0.003, 2.0  # of nDCG@10: a fall has to be beyond both


def window(searcher: Searcher, case: Case) -> tuple[Intent, np.ndarray, np.ndarray]:
    """A case's intent, and the rows and features of its candidates."""
    intent = searcher.analyst.analyse(searcher.interpreter.read(case.query, case.language))
    own = window_of(intent, searcher.analyst)
    return intent, own.found.window, own.matrix


def best_blend(searcher: Searcher, cases: list[Case], progress: Progress) -> list[float]:
    documents, interpreter = searcher.generation.documents, searcher.interpreter
    blends, totals = np.array(BLENDS, np.float32), np.zeros(len(BLENDS))
    for case in tracked(sorted(cases, key=lambda case: -case.weight)[:MAX_BLEND_QUERIES], "Blending vectors", progress):
        meaning = interpreter.understand(interpreter.read(case.query, case.language))
        rows = union(*map(searcher.analyst.nearest.rows, (meaning.vector, *meaning.parts[:3])))
        cosines = blends @ [documents.vectors.dot(part, rows) for part in meaning.parts]
        totals += [case.weight**0.5 * ndcg(case, documents.ids.take(rows[top(own, 10, -np.inf)])) for own in cosines]
    return BLENDS[totals.argmax()]


def best_ranker(searcher: Searcher, learned: Ranker, cases: list[Case], progress: Progress) -> Ranker:
    """The learned ranker, with its trees or without, if it is no worse than every formula; or the best of those."""
    rankers = [learned, learned.linear(), *map(Ranker.of_formula, reversed(FORMULAS))]
    totals = np.zeros(len(rankers))
    for case in tracked(cases, "Choosing a ranker", progress):
        _, rows, matrix = window(searcher, case)
        ids = searcher.generation.documents.ids.take(rows)
        orders = (np.argsort(-ranker.score(matrix), kind="stable")[:10] for ranker in rankers)
        totals += [case.weight**0.5 * ndcg(case, [ids[place] for place in order]) for order in orders]
    return rankers[totals.argmax()]


def mean_ndcg(searcher: Searcher, mode: str, cases: list[Case]) -> float:
    system = system_of(searcher, mode)
    return float(np.average([ndcg(case, system(case)) for case in cases], weights=[case.weight**0.5 for case in cases]))


def is_worse(searcher: Searcher, other: Searcher, cases: list[Case], stage: str, progress: Progress) -> bool:
    own, others = system_of(searcher, "best"), system_of(other, "best")
    losses = np.array([ndcg(case, others(case)) - ndcg(case, own(case)) for case in tracked(cases, stage, progress)])
    return bool(losses.mean() > max(BEARABLE_LOSS, STANDARD_ERRORS * losses.std() / len(losses) ** 0.5))
