"""Tuning encoders and towers, other base models, and users' own vectors."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sentence_transformers import SentenceTransformer

import querybag
from querybag import ConfigError, InputError
from querybag.encoders.encoder import Encoder
from querybag.learning import learner
from querybag.pipeline.embedding.installing import install_encoder
from querybag.pipeline.tuning.tuner import SPACE_END
from querybag.schema.settings import EncoderSettings
from tests import shallow, shop

QUICK = {"epochs": 2, "batch_size": 16, "learning_rate": 3e-4}
WITHOUT_TORCH = "import sys; sys.modules['torch'] = sys.modules['sentence_transformers'] = None; import querybag\n"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    small = shallow.encoder(tmp_path_factory.mktemp("shallow"))
    return partial(querybag.build, catalog=shop.CATALOG, judgments=shop.TRAIN, encoder=small)


@pytest.fixture(scope="module")
def untuned_folder(tuned, tmp_path_factory):
    tuned(folder := tmp_path_factory.mktemp("untuned"))
    return folder


@pytest.fixture(scope="module")
def untuned(untuned_folder):
    return querybag.open(untuned_folder)


def without_torch(program, *arguments):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH + program, *map(str, arguments)], capture_output=True, text=True
    )


def figure(index, mode):
    return index.evaluate(judgments=shop.DEV).metrics[mode]["ndcg@10"]


@pytest.fixture(scope="module")
def towers_folder(tuned, tmp_path_factory):
    folder = tmp_path_factory.mktemp("towers")
    tuned(folder, tower={"keep": "always"})
    return folder


@pytest.mark.parametrize("loss", ["softmax", "mnrl", "triplet", "centroid"])
def test_each_loss_teaches_the_query_side_words_that_it_never_knew(loss, tuned, tmp_path, untuned):
    index = tuned(tmp_path, finetune={"loss": loss, "keep": "always", **QUICK})
    assert figure(index, "base") == figure(untuned, "base")  # the documents' vectors stay
    assert figure(index, "semantic") > figure(index, "base") + 0.25
    assert [(trial.kept, *trial.gains) for trial in index.training.trials] == [(True, "best", "semantic")]


def test_both_sides_make_a_new_space_and_a_model_that_sentence_transformers_loads(tuned, tmp_path, untuned):
    settings = {"loss": "mnrl", "sides": "both", "save": tmp_path / "model", "keep": "always", **QUICK}
    index = tuned(tmp_path / "index", finetune=settings, config={"encoder": {"precision": "fp32"}})
    assert figure(index, "base") > figure(untuned, "base") + 0.25
    saved = SentenceTransformer(str(tmp_path / "model"), device="cpu")
    assert saved.max_seq_length == 256
    ours = index.search("red zorp", mode="base").understanding.vector
    assert saved.encode_query("red zorp", normalize_embeddings=True) @ ours > 0.9999
    with pytest.raises(ConfigError, match="query side alone"):
        index.train(finetune="softmax")

    again = tuned(tmp_path / "again", encoder=tmp_path / "model")  # it says what it has seen
    assert again._searcher().snapshot.encoder.recipe.taught_until == SPACE_END


def test_the_ranker_learns_only_from_queries_that_the_space_never_saw(tuned, tmp_path, monkeypatch):
    from querybag.pipeline.tuning import tuner

    taught, ranked, train_tower, window = [], [], tuner.train_tower, learner.window
    monkeypatch.setattr(
        tuner, "train_tower", lambda lessons, *rest: taught.append(lessons) or train_tower(lessons, *rest)
    )
    monkeypatch.setattr(learner, "window", lambda searcher, case: ranked.append(case.query) or window(searcher, case))
    index = tuned(tmp_path, tower={"keep": "always"})
    index.train()
    seen = {*taught[0].queries, *(case.query for case in taught[0].checks)}
    reported = {result.query for result in index.training.held_out.results}
    assert len(seen) > 100 and len(ranked) > 100 and len(reported) > 20
    assert not seen & {*ranked, *reported}


def test_train_tunes_the_query_side_and_goes_on_doing_so_until_told_not_to(untuned_folder, tmp_path):
    index = querybag.open(shutil.copytree(untuned_folder, tmp_path / "index"))
    before = index.search("red zorp", mode="semantic").understanding.vector
    assert index.train(finetune={"loss": "softmax", "keep": "always", "epochs": 1}, force=True).trials[0].kept
    assert index.search("red zorp", mode="semantic").understanding.vector @ before < 0.95
    assert index.train(force=True).trials[0].kept
    assert not index.train(finetune=False, force=True).trials
    assert np.array_equal(index.search("red zorp", mode="semantic").understanding.vector, before)
    with pytest.raises(ConfigError, match="Use build"):
        index.train(finetune={"loss": "mnrl", "sides": "both"})


def test_a_tuning_that_does_not_win_is_dropped(tuned, tmp_path, untuned):
    index = tuned(
        tmp_path, finetune={"loss": "mnrl", "sides": "both", "learning_rate": 0.1, "epochs": 1, "batch_size": 16}
    )
    (trial,) = index.training.trials
    assert not trial.kept and trial.gains["semantic"] < 0
    assert figure(index, "base") == figure(untuned, "base")


def test_towers_serve_upserts_and_bundles_without_pytorch(towers_folder, untuned, tmp_path):
    index = querybag.open(towers_folder)
    assert figure(index, "base") > figure(untuned, "base") + 0.1
    index.export(bundle=tmp_path / "bundle")
    program = (
        "index = querybag.open(sys.argv[1])\n"
        "twin = index.documents('tub')['tub']\n"
        "index.upsert({'id': 'twin', **twin}); hit = index.similar('tub').hits[0]; index.delete('twin')\n"
        "encoders = [querybag.open(folder)._searcher().snapshot.encoder for folder in sys.argv[1:]]\n"
        "print(hit.id, round(hit.score, 2), (encoders[0].query('zorp') == encoders[1].query('zorp')).all())"
    )
    assert without_torch(program, towers_folder, tmp_path / "bundle").stdout.split() == ["twin", "1.0", "True"]


def test_a_rebuild_with_towers_embeds_no_document_again_and_gives_the_same_space(tuned, towers_folder):
    space, stages = querybag.open(towers_folder)._searcher().generation.space, set()
    index = tuned(towers_folder, tower={"keep": "always"}, progress=lambda stage, *_: stages.add(stage))
    assert "Training the towers" in stages and "Embedding documents" not in stages
    assert index._searcher().generation.space == space


@pytest.mark.parametrize("size", [1, 3])
def test_towers_need_no_feedback_and_few_documents(size, tmp_path):
    index = querybag.build(tmp_path, shop.CATALOG[-size:], tower=True)
    assert shop.ids(index.search("poster", mode="semantic"))[0] == "markup"


@pytest.mark.parametrize(
    "name", ["intfloat/e5-small-v2", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"]
)
def test_a_model_with_no_onnx_export_is_a_base_and_can_be_tuned(name, tuned, tmp_path):
    settings, small = {"loss": "softmax", "keep": "always", **QUICK}, tmp_path / Path(name).name
    index = tuned(tmp_path / "index", encoder=shallow.encoder(small, name, exported=False), finetune=settings)
    prefix = "query: " * ("e5" in name)
    theirs = SentenceTransformer(str(small), device="cpu").encode(
        prefix + "rote Bohrmaschine", normalize_embeddings=True
    )
    assert index.search("rote Bohrmaschine", mode="base").understanding.vector @ theirs > 0.985
    assert figure(index, "semantic") > figure(index, "base") + 0.2


def test_a_dense_layer_is_part_of_the_export(tmp_path):
    from sentence_transformers.sentence_transformer.modules import Dense

    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    model = SentenceTransformer(modules=[model[0], model[1], Dense(384, 64)], device="cpu")
    model.save(str(tmp_path / "model"))
    install_encoder(EncoderSettings(str(tmp_path / "model"), "fp32"), tmp_path)
    assert Encoder(tmp_path).query("hat") @ model.encode("hat", normalize_embeddings=True) > 0.9999


def test_without_the_extra_a_tuning_names_its_install_command_before_any_work(tmp_path):
    (catalog := tmp_path / "c.jsonl").write_text(json.dumps(shop.CATALOG[0]))
    done = without_torch("querybag.build(sys.argv[1], sys.argv[2], tower=True)", tmp_path / "index", catalog)
    assert 'pip install "querybag[finetune]"' in done.stderr
    assert not (tmp_path / "index").exists()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"finetune": "hinge"}, ConfigError, "softmax, mnrl"),
        ({"finetune": {"sides": "both"}}, ConfigError, "name a finetune.loss"),
        ({"finetune": {"loss": "mnrl", "epochs": "two"}}, ConfigError, "wrong type"),
        ({"finetune": "mnrl", "tower": True}, ConfigError, "query side alone"),
        ({"tower": {"attributes": ["price"]}}, ConfigError, "category, brand"),
        ({"rerank": {"depth": 5000}}, ConfigError, "2 to 200"),
        ({"finetune": {"loss": "mnrl", "save": Path(__file__).parent}}, ConfigError, "neither a new folder"),
        ({"finetune": "mnrl"}, InputError, "too little feedback"),
    ],
)
def test_what_cannot_be_tuned_is_explained(options, error, message, build):
    with pytest.raises(error, match=message):
        build(**options)


@pytest.fixture(scope="module")
def own_vectors():
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    vectors = model.encode([f"Product: {row['title']}" for row in shop.CATALOG])
    return pl.DataFrame({"ID": [row["id"] for row in shop.CATALOG], "embedding": vectors})


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "npz"])
def test_users_own_vectors_are_used_as_they_are(suffix, own_vectors, build, tmp_path):
    file, stages = tmp_path / f"vectors.{suffix}", {}
    given = own_vectors.filter(pl.col("ID") != "tub")
    if suffix == "npz":
        np.savez(file, ids=given["ID"].to_list(), vectors=given["embedding"].to_numpy())
    else:
        given.write_parquet(file) if suffix == "parquet" else given.write_ndjson(file)
    index = build(vectors=file, progress=lambda stage, _, total: stages.update({stage: total}))
    assert stages["Embedding documents"] == 1
    assert index.upsert({"id": "00123", "price": 5}).embedded == 0
    generation = index._searcher().generation
    stored = generation.documents.vectors[generation.rows_of(["00123"])][0]
    assert stored @ given.filter(ID="00123")["embedding"].to_numpy()[0] > 0.999


def test_vectors_that_are_not_the_encoders_are_refused(own_vectors, build):
    vectors = pl.col("embedding")
    faults = {
        "not what": own_vectors.with_columns(vectors.shuffle(0)),
        "have 100 numbers": own_vectors.with_columns(vectors.arr.to_list().list.head(100)),
        "two vectors": pl.concat([own_vectors, own_vectors[:1]]),
        "none of its ids": own_vectors.with_columns(pl.col("ID") + "?"),
        "no number": {"tub": [float("nan")] * 384},
        "cannot read it": {"tub": [1.0, 2.0], "rtx": [1.0]},
    }
    for message, given in faults.items():
        with pytest.raises(InputError, match=message):
            build(vectors=given)
