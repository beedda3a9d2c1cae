"""Weigh the slower tier's models on held-out cases, and say what each gains."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from querybag.evaluation.cases import Case
from querybag.evaluation.metrics import ndcg
from querybag.intent.softmax import fit_softmax
from querybag.learning.choosing import mean_ndcg, window
from querybag.ranking.tier import Tier
from querybag.schema.progress import Progress, tracked
from querybag.search.searcher import Searcher
from querybag.store.vectors import top

QUERY_SHARES = (0.25, 0.5, 0.75)
MIN_GAIN = 0.001  # of nDCG@10, to be worth a model's time
PRIOR_QUERIES = 5.0  # how many the default weights count as


class _Page(NamedTuple):
    case: Case
    ids: list[str]
    table: np.ndarray  # the ranker's score, then each reranker's
    gains: np.ndarray


def weighed(tier: Tier, searcher: Searcher, cases: list[Case], progress: Progress) -> tuple[Tier, dict[str, float]]:
    """Fit all together, then drop the one that adds least for as long as it adds too little."""
    pages = [_page(case, tier, searcher) for case in tracked(cases, "Weighing the rerankers", progress)]
    defaults = np.array([1.0, *(own.weight for own in tier.rerankers.values())])

    def fitted(used: list[int]) -> tuple[np.ndarray, float]:
        found, columns = np.zeros(len(defaults)), [0, *used]
        found[columns] = _fit([page for page in pages if page.gains.any()], columns, defaults[columns])
        figures = [ndcg(page.case, [page.ids[n] for n in top(page.table @ found, 10, -np.inf)]) for page in pages]
        return found, float(np.average(figures, weights=[case.weight**0.5 for case in cases]))

    used, gains = list(range(1, len(defaults))), dict[int, float]()
    while used:
        figure = fitted(used)[1]
        gains |= {own: figure - fitted([other for other in used if other != own])[1] for own in used}
        if gains[least := min(used, key=gains.__getitem__)] >= MIN_GAIN:
            break
        used.remove(least)
    weights, columns = fitted(used)[0].tolist(), {name: column for column, name in enumerate(tier.rerankers, 1)}
    rerankers = {name: replace(own, weight=weights[columns[name]]) for name, own in tier.rerankers.items()}
    return replace(tier, rerankers=rerankers), {name: gains[column] for name, column in columns.items()}


def shared(tier: Tier, searcher: Searcher, cases: list[Case], progress: Progress) -> tuple[Tier, float]:
    """With the share of the tuned query encoder under which `semantic` does best."""

    def figure(share: float) -> float:
        model = replace(searcher.snapshot.model, tier=replace(tier, query_share=share))
        return mean_ndcg(
            Searcher(replace(searcher.snapshot, model=model), searcher.interpreter.encode), "semantic", cases
        )

    shares = (1.0,) if (is_forced := tier.finetune.keep == "always") else QUERY_SHARES
    gains = np.array([figure(share) for share in tracked(shares, "Weighing the tuned encoder", progress)]) - figure(0.0)
    share = shares[gains.argmax()] if is_forced or gains.max() >= MIN_GAIN else 0.0
    return replace(tier, query_share=share), float(gains.max())


def _page(case: Case, tier: Tier, searcher: Searcher) -> _Page:
    (intent, rows, matrix), generation = window(searcher, case), searcher.generation
    best = top(scores := searcher.snapshot.model.ranker.score(matrix), tier.rerank.depth, -np.inf)
    features = tier.features(intent, rows[best], generation.fields_of(rows[best]), generation)
    ids = generation.documents.ids.take(rows[best])
    return _Page(
        case, ids, np.column_stack([scores[best], features]), np.array([case.gains.get(id_, 0.0) for id_ in ids])
    )


def _fit(pages: list[_Page], columns: list[int], prior: np.ndarray) -> np.ndarray:
    """The columns' weights, where the ranker's score has 1."""
    if not pages:
        return prior
    table = np.concatenate([page.table[:, columns] for page in pages]) * prior
    wanted = np.concatenate([page.gains / page.gains.sum() * page.case.weight**0.5 for page in pages])
    sizes = np.array([len(page.ids) for page in pages])
    found = prior * fit_softmax(table, wanted, sizes, np.ones(len(prior)), PRIOR_QUERIES, least=0)
    return np.append(1.0, found[1:] / max(found[0], 0.1))
