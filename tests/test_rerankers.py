"""The slower tier."""

import json
import shutil
import zlib

import numpy as np
import pytest
from sentence_transformers import CrossEncoder as Theirs

import querybag
from querybag import EncoderError
from querybag.encoders.cross import CrossEncoder
from querybag.finetune import cross
from querybag.pipeline.embedding.installing import install_model
from querybag.pipeline.tuning import weighing
from querybag.schema.settings import EncoderSettings
from tests import shallow, shop

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def tiered_folder(tmp_path_factory, config, encoder_folder):
    folder = tmp_path_factory.mktemp("tiered")
    querybag.build(folder, shop.CATALOG, config=config, rerank={"models": [MODEL, encoder_folder], "depth": 12})
    return folder


@pytest.fixture(scope="module")
def tiered(tiered_folder):
    return querybag.open(tiered_folder)


def test_the_export_scores_as_the_original_whatever_the_batch(tmp_path):
    install_model(EncoderSettings(MODEL, "int8"), tmp_path)
    texts = ["Ryobi cordless drill", "garden hose", "Makita cordless saw", "", "long " * 5000]
    ours = CrossEncoder(tmp_path).scores("battery drill", texts)
    theirs = Theirs(MODEL, device="cpu", max_length=128).predict([("battery drill", text) for text in texts])
    assert np.abs(ours - theirs).max() < 0.5
    assert ours[0] == CrossEncoder(tmp_path).scores("battery drill", texts[:1])[0]


def test_it_reorders_only_the_first_hits_and_can_be_left_out(tiered, cold):
    plain, slow = (index.search("red tool for holes", 100, explain=True) for index in (cold, tiered))
    assert shop.ids(tiered.search("red tool for holes", 100, without=["rerankers"])) == shop.ids(plain)
    assert shop.ids(slow)[:12] != shop.ids(plain)[:12] and shop.ids(slow)[12:] == shop.ids(plain)[12:]
    assert slow.total == plain.total and len(slow.hits) > 12
    moves = slow.hits[0].explanation.moves
    assert moves["rerankers"] > 0 and sum(moves.values()) == pytest.approx(slow.hits[0].score, abs=0.01)


def test_rerank_and_a_bundle_use_it_too(tiered, cold, tmp_path):
    hits = tiered.search("red tool for holes", 12).hits
    ids = sorted(hit.id for hit in hits)
    assert shop.ids(tiered.rerank("red tool for holes", ids)) == [hit.id for hit in hits]
    assert shop.ids(cold.rerank("red tool for holes", ids)) != [hit.id for hit in hits]
    tiered.export(bundle=tmp_path / "bundle")
    assert querybag.open(tmp_path / "bundle").has_rerankers
    assert tiered.rerank("drill", ["unknown"]).hits[0].id == "unknown"


def test_enrich_keeps_it(tiered_folder, tmp_path):
    index = querybag.open(shutil.copytree(tiered_folder, tmp_path / "copy"))
    index.enrich()
    assert index.has_rerankers and index.status().model == 2


def test_one_that_gains_nothing_is_dropped(learned_copy, command):
    said = json.loads(command("train", learned_copy, "--reranker", MODEL, "--force", "--json").stdout)
    assert [(trial["name"], trial["kept"]) for trial in said["trials"]] == [(MODEL, False)]
    assert not querybag.open(learned_copy).has_rerankers


def test_one_that_knows_what_the_ranker_cannot_gets_the_credit(build, encoder_folder, monkeypatch):
    def wanted(query):
        return shop.BRANDS[zlib.crc32(query.encode()) % 3]

    def knowing(self, query, texts):
        return np.array([8.0 * (wanted(query) in text) for text in texts])

    monkeypatch.setattr(CrossEncoder, "scores", knowing)
    judgments = [row for row in shop.TRAIN if row["id"].endswith(wanted(row["query"]).lower())]
    index = build(judgments=judgments, rerank={"models": [MODEL, encoder_folder], "depth": 5})
    known, rival = index.training.trials
    assert known.kept and known.gains["best"] > 0.1
    assert rival.gains["best"] < 0.03 and index.training.held_out.metrics["best"]["ndcg@10"] > 0.85


def test_a_tuned_cross_encoder_learns_the_shoppers_words(build, monkeypatch, tmp_path):
    small = str(shallow.cross_encoder(tmp_path / "cross"))
    monkeypatch.setattr(weighing, "MIN_GAIN", -1)  # the ranker knows them too, so it would be dropped
    monkeypatch.setattr(cross, "RATE", 1e-3)
    snapshot = build(judgments=shop.TRAIN, rerank={"models": small, "tune": True, "epochs": 3})._searcher().snapshot
    (reranker,), titles = snapshot.model.tier.rerankers.values(), [{"title": f"Acme red {kind}"} for kind in shop.KINDS]
    firsts = [
        reranker.scores(f"red {word}", None, titles, snapshot.generation).argmax() for word in shop.KINDS.values()
    ]
    assert np.mean(np.array(firsts) == np.arange(len(titles))) >= 0.7


def test_a_cross_encoder_is_no_base_model(build):
    with pytest.raises(EncoderError, match="as a reranker"):
        build(encoder=MODEL)
