import random

import numpy as np
import pytest

import querybag
from querybag.encoders.encoder import Encoder
from querybag.ranking import columns
from querybag.schema.settings import MODES
from tests import shop
from tests.shop import ids


def ndcg(index, mode="best"):
    return index.evaluate(judgments=shop.DEV).metrics[mode]["ndcg@10"]


def shuffled(rows):
    documents = [row["id"] for row in rows]
    random.Random(0).shuffle(documents)
    return [row | {"id": id_} for row, id_ in zip(rows, documents, strict=True)]


def test_feedback_teaches_unseen_queries(learned, cold):
    assert learned.training.ranker == "learned"
    assert ndcg(learned) > 0.9 > 0.5 > ndcg(cold)
    assert ndcg(learned, "semantic") > ndcg(learned, "base") + 0.3


def test_the_held_out_table_is_on_queries_that_the_model_never_saw(learned):
    held_out = learned.training.held_out
    assert tuple(held_out.metrics) == MODES
    assert (held_out.trained_on, held_out.queries > 30) == (0, True)
    assert all(learned.bag(result.query) for result in held_out.results)  # refreshed from everything afterwards


def test_random_labels_earn_no_credit(build):
    training = build(judgments=shuffled(shop.TRAIN)).training
    assert training.held_out.metrics["best"]["ndcg@10"] < 0.12
    assert "ids are the catalog's" in training.warnings[0]


def test_sound_feedback_gets_no_warning(learned, busy):
    assert learned.training.warnings == busy.training.warnings == []


def test_a_learned_ranker_that_loses_is_not_used(build, monkeypatch):
    from querybag.learning import learner
    from querybag.ranking.ranker import Ranker, Trees

    backwards = Ranker("learned", -Ranker.of_formula("default").weights, Trees.of([]))
    monkeypatch.setattr(learner, "fit_ranker", lambda *_: backwards)
    index = build(judgments=shop.TRAIN)
    assert index.training.ranker in columns.FORMULAS
    assert ndcg(index) > 0.8


def test_more_feedback_never_lowers_a_score(learned):
    ranker = learned._searcher().snapshot.model.ranker
    matrix = np.random.default_rng(0).uniform(-1, 1, (500, len(columns.NAMES))).astype(np.float32)
    for name in columns.RISING:
        more = matrix.copy()
        more[:, columns.PLACE[name]] += 0.5
        assert (ranker.predict(more) >= ranker.predict(matrix) - 1e-4).all()


def test_the_same_inputs_and_seed_give_the_same_results(learned, build):
    again = build(shop.CATALOG[::-1], judgments=shop.TRAIN)
    queries = [row["query"] for row in shop.DEV[:60]]
    assert again.search_many(queries) == learned.search_many(queries)
    assert again.training.held_out == learned.training.held_out


def test_a_few_clicks_steer_their_own_query_and_leave_the_rest(build, cold):
    clicks = [{"query": "pick me up", "id": "drink", "count": 3}, {"query": "iphone case", "id": "case", "count": 900}]
    index = build(clicks=[*clicks, {"query": "x", "id": "gone"}])
    assert (index.training.ranker, index.training.held_out) == ("default", None)
    assert [(report.rows, report.used) for report in index.training.inputs[1:]] == [(3, 2)]
    assert ids(index.search("Pick me up!"))[0] == "drink"
    assert ids(index.search("iphone"))[0] == "phone"
    assert ids(index.search("acme red door lock", k=3)) == ids(cold.search("acme red door lock", k=3))
    assert index.queries_of("drink") == {"pick me up": 1.0}
    assert (index.queries_of("tub"), index.bag("bathtub")) == ({}, None)


def test_a_judged_query_follows_its_judgments(build):
    index = build(
        judgments=[{"query": "iphone", "id": "phone", "grade": 0}, {"query": "iphone", "id": "rtx", "grade": 2}]
    )
    assert ids(index.search("iphone", k=2)) == ["rtx", "case"]


def test_a_new_document_with_no_feedback_can_rank(learned_copy, config):
    new = {"id": "new", "title": "Bosch red cordless drill", "brand": "Bosch"}
    index = querybag.build(learned_copy, [*shop.CATALOG, new], config=config)
    assert "new" in ids(index.search("bosch cordless drill", k=1))
    assert "new" in ids(index.search("nice red zorp", k=6))


def test_products_that_have_left_still_teach(build):
    history = [{"id": "old", "title": "Red Bull energy drink"}, {"id": "sold", "title": "Cast iron soaking tub"}]
    clicks = [{"query": "zorp", "id": "old", "count": 9}, {"query": "wumple", "id": "sold", "count": 9}]
    index = build(clicks=clicks, history=history)
    assert (ids(index.search("zorp"))[0], ids(index.search("wumple"))[0]) == ("drink", "tub")
    assert not {"old", "sold"} & set(ids(index.search("wumple", k=1000)))


def test_a_rebuild_replaces_the_catalog_and_keeps_the_evidence(build):
    build(clicks=[{"query": "zorp", "id": "drink", "count": 9}])
    index = build([row | {"id": f"new-{row['id']}"} for row in shop.CATALOG])
    assert ids(index.search("zorp"))[0] == "new-drink"


def test_train_adds_evidence_and_embeds_no_document(build, monkeypatch):
    index = build()
    monkeypatch.delattr(Encoder, "documents")
    training = index.train(judgments=shop.TRAIN)
    assert training.published
    assert training.against_live.differences["live"]["ndcg@10"].low > 0.3
    assert ndcg(index) > 0.9


def test_the_same_file_again_changes_nothing(learned, learned_copy):
    index = querybag.open(learned_copy)
    training = index.train(judgments=shop.TRAIN)
    assert (training.published, training.inputs[0].used) == (True, 0)
    assert training.against_live.metrics["new"] == training.against_live.metrics["live"]
    assert index.search("good red zorp") == learned.search("good red zorp")


def test_no_publish_changes_nothing(build, tmp_path):
    index = build()
    assert not index.train(judgments=shop.TRAIN, publish=False).published
    assert index.bag(shop.TRAIN[0]["query"]) is None
    assert querybag.open(tmp_path / "index").train().bags == 0


def test_a_worse_model_is_refused_and_its_evidence_kept(learned, learned_copy, poison):
    index, before = querybag.open(learned_copy), learned.search("good red zorp")
    training = index.train(judgments=poison)
    assert (training.refused, training.published) == (True, False)
    assert querybag.open(learned_copy).search("good red zorp") == before
    assert index.train(force=True).published
    assert list(index.bag(poison[0]["query"]).documents) == ["tub"]


def test_a_click_log_is_split_by_time_and_follows_a_trend(build):
    chance, queries = random.Random(0), sorted({row["query"] for row in shop.TRAIN})[:80]
    wanted = {row["query"]: row["id"] for row in shop.TRAIN}
    log = [
        {"query": query, "id": wanted[query], "user": str(hour), "timestamp": 1_700_000_000 + 3600 * hour}
        for hour, query in enumerate(chance.choices(queries, k=1500))
    ]
    trend = [row | {"query": "treat", "id": "cafe"} for row in log[:12]]
    trend += [row | {"query": "treat", "id": "drink"} for row in log[-8:]]
    index = build(clicks=log + trend)
    assert index.training.held_out.metrics["best"]["mrr@5"] == pytest.approx(1, abs=0.06)
    assert ids(index.search("treat", k=2)) == ["drink", "cafe"]
