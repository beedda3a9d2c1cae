"""Scores of a run, computed without querybag's own evaluation code."""

from statistics import mean

import pytrec_eval

from benchmarks.datasets import Dataset, plain

Run = dict[str, list[str]]


def measure(data: Dataset, run: Run) -> dict[str, float]:
    return {"nDCG@10": _ndcg(data, run)} if data.kind == "judgments" else _reciprocal_ranks(data, run)


def _ndcg(data: Dataset, run: Run) -> float:
    qrels: dict[str, dict[str, int]] = {}
    for query, document, grade in data.dev.select("query", "id", "grade").iter_rows():
        qrels.setdefault(query, {})[document] = int(grade)
    answerable = {query: grades for query, grades in qrels.items() if any(grades.values())}
    scores = {query: {document: -float(rank) for rank, document in enumerate(run[query])} for query in answerable}
    figures = pytrec_eval.RelevanceEvaluator(answerable, {"ndcg_cut.10"}).evaluate(scores)
    return mean(figures.get(query, {}).get("ndcg_cut_10", 0.0) for query in answerable)


def _reciprocal_ranks(data: Dataset, run: Run) -> dict[str, float]:
    seen = {plain(query) for query in data.train["query"]}
    clicks = [
        (plain(query) in seen, 1 / (run[query].index(document) + 1) if document in run[query][:5] else 0.0)
        for query, document in data.dev.select("query", "id").iter_rows()
    ]
    return {
        "MRR@5": mean(score for _, score in clicks),
        "MRR@5 unseen": mean(score for known, score in clicks if not known),
    }
