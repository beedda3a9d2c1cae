import re

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

import querybag
from querybag.evaluation.cases import Case
from querybag.evaluation.metrics import METRICS, compare, measure
from tests import shop

TREC_NAMES = {"ndcg@10": "ndcg_cut_10", "recall@10": "recall_10", "recall@100": "recall_100"}
DOCUMENTS = st.integers(0, 25).map(str)


@given(
    st.dictionaries(DOCUMENTS, st.integers(0, 3)).filter(lambda g: any(g.values())), st.lists(DOCUMENTS, unique=True)
)
def test_metrics_are_trec_evals(grades, ranking):
    def oracle(name, depth):
        run = {"q": {id_: -float(rank) for rank, id_ in enumerate(ranking[:depth])}}
        return pytrec_eval.RelevanceEvaluator({"q": grades}, {name}).evaluate(run)["q"][name]

    ours = dict(zip(METRICS, measure(Case("q", None, grades, graded=True), ranking), strict=True))
    expected = {metric: oracle(name, 100) for metric, name in TREC_NAMES.items()}
    expected |= {f"mrr@{depth}": oracle("recip_rank", depth) for depth in (5, 10)}
    assert {metric: ours[metric] for metric in expected} == pytest.approx(expected)


def test_intervals_are_paired():
    random = np.random.default_rng(0)
    hard_and_easy = random.random((400, len(METRICS)))
    better = hard_and_easy + random.normal(0.02, 0.05, hard_and_easy.shape)
    gap = compare({"a": better, "b": hard_and_easy}, np.ones(400), "a").differences["b"]["ndcg@10"]
    assert 0 < gap.low < gap.mean < gap.high
    assert gap.high - gap.low == pytest.approx(2 * 1.96 * 0.05 / 20, rel=0.2)


def test_clicks_are_measured_click_by_click(cold):
    clicks = [{"query": "iphone", "id": "phone", "count": 2}, {"query": "iphone", "id": "case"}]
    evaluation = cold.evaluate(clicks=[*clicks, {"query": "qqqqq", "id": "gone"}])
    figures = evaluation.metrics["keyword"]
    assert (figures["mrr@5"], figures["recall@10"], figures["zero_results"]) == pytest.approx((2.5 / 4, 3 / 4, 1 / 4))
    assert evaluation.inputs[0].notes[0].rows == 1


def test_slices_and_the_count_of_trained_queries(learned):
    own = [{"query": "acrylic bathtub", "id": "tub", "tag": "plumbing, easy"}, {"query": "sofa", "id": "stud"}]
    evaluation = learned.evaluate(judgments=[shop.TRAIN[0], *({"grade": 1} | row for row in own)])
    sizes = {name: scores.queries for name, scores in evaluation.slices.items()}
    assert (evaluation.queries, evaluation.trained_on) == (3, 1)
    assert {"tail": 1, "unseen": 2, "out of vocabulary": 2, "tag: plumbing": 1, "tag: easy": 1}.items() <= sizes.items()
    assert evaluation.slices["base all right"].metrics["base"]["recall@10"] == 1
    assert evaluation.slices["base all wrong"].metrics["base"]["recall@10"] == 0


def test_trec_files_give_the_same_figures(learned, tmp_path):
    evaluation = learned.evaluate(judgments=shop.DEV, trec=tmp_path)
    qrels = pytrec_eval.parse_qrel((tmp_path / "qrels.txt").read_text().splitlines())
    for mode in ("base", "best"):
        run = pytrec_eval.parse_run((tmp_path / f"{mode}.run").read_text().splitlines())
        figures = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_10"}).evaluate(run).values()
        assert np.mean([row["ndcg_cut_10"] for row in figures]) == pytest.approx(evaluation.metrics[mode]["ndcg@10"])


def test_the_report_stands_alone_and_shows_markup_as_text(build, tmp_path):
    judgments = [{"query": "<img src=x> red hose", "id": "markup", "tag": "<b>"}]
    judgments += [{"query": judgments[0]["query"], "id": id_} for id_ in ("tub", "rtx")]
    build(judgments=judgments).evaluate(judgments=judgments, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "&lt;img src=x&gt; red hose" in page and "<svg" in page
    assert not re.search(r"<(script|img|link)|https?:|url\(", page)


@pytest.mark.parametrize(
    ("judgments", "message"),
    [
        (None, "Nothing to evaluate"),
        ([{"query": "a", "id": "tub", "grade": 0}], "nothing to measure"),
        ([{"query": "a", "id": "gone"}], "none of its ids"),
    ],
)
def test_nothing_to_measure_is_an_error(cold, judgments, message):
    with pytest.raises(querybag.InputError, match=message):
        cold.evaluate(judgments=judgments)


def test_a_trec_run_is_scored_as_trec_eval_does_and_leads_the_report(cold, tmp_path):
    random, ids = np.random.default_rng(0), [document["id"] for document in shop.CATALOG[:60]]
    qrels = {str(n): {id_: int(random.integers(3)) for id_ in random.choice(ids, 20)} for n in range(8)}
    run = {n: {id_: float(random.integers(4)) for id_ in random.choice([*ids, "gone"], 40)} for n in list(qrels)[1:]}
    lines = {
        "topics.tsv": [f"{n}\tdrill {n}" for n in qrels],
        "qrels": [f"{n} 0 {id_} {grade}" for n, own in qrels.items() for id_, grade in own.items()],
        "old.run": [f"{n} Q0 {id_} 1 {score} old" for n, own in run.items() for id_, score in own.items()],
    }
    for name, own in lines.items():
        (tmp_path / name).write_text("\n".join(own))
    found = cold.evaluate(judgments=tmp_path / "qrels", run=tmp_path / "old.run", report=tmp_path / "report.html")
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate(run).values()
    for metric, name in TREC_NAMES.items():  # the query that the run lacks counts as 0, as with trec_eval -c
        assert found.metrics["incumbent"][metric] == pytest.approx(sum(row[name] for row in expected) / len(qrels))
    assert found.inputs[-1].notes[0].first == "'drill 0'"
    assert "for <b>incumbent</b>" in (tmp_path / "report.html").read_text()


def test_a_run_may_be_a_table_or_our_own(learned, tmp_path):
    first = learned.evaluate(judgments=shop.DEV, trec=tmp_path)
    again = learned.evaluate(judgments=shop.DEV, run=tmp_path / "base.run")
    assert again.metrics["incumbent"] == first.metrics["base"]
    hits = [{"query": "Bathtub", "sku": id_, "rank": rank} for id_, rank in (("tub", 2), ("stud", 1))]
    assert (
        learned.evaluate(judgments=[{"query": "bathtub", "id": "tub"}], run=hits).metrics["incumbent"]["mrr@5"] == 0.5
    )
    with pytest.raises(querybag.InputError, match="none of the queries"):
        learned.evaluate(judgments=shop.DEV, run=hits)
