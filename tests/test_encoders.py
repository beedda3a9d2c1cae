import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from onnxruntime.quantization import quantize_dynamic

from querybag import EncoderError
from querybag.encoders.encoder import Encoder
from querybag.pipeline.embedding.installing import install_encoder
from querybag.schema.settings import EncoderSettings


@pytest.fixture(scope="module")
def encoder(encoder_folder):
    return Encoder(encoder_folder)


def installed(source, target, **settings):
    target.mkdir()
    install_encoder(EncoderSettings(str(source), "fp32", **settings), target)
    return Encoder(target)


def test_a_vector_does_not_depend_on_its_batch(encoder):
    texts = ["drill", "a much longer text about garden hoses " * 9, "", *(f"item {n}" for n in range(150))]
    together = encoder.documents(texts)
    assert np.array_equal(together[:3], [encoder.documents([text])[0] for text in texts[:3]])
    assert np.array_equal(together, encoder.documents(texts[::-1])[::-1])
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_it_still_runs_after_its_folder_is_removed(encoder, encoder_folder, tmp_path):
    held = Encoder(shutil.copytree(encoder_folder, tmp_path / "gone"))
    shutil.rmtree(tmp_path / "gone")
    assert np.array_equal(held.query("hat"), encoder.query("hat"))


def test_a_model_that_scales_by_the_batch_gets_no_batches(tmp_path):
    installed(EncoderSettings.name, folder := tmp_path / "dynamic")
    quantize_dynamic(folder / "model.onnx", folder / "model.onnx", ["MatMul"])
    encoder, texts = Encoder(folder), ["red hat", "blue boots", "cordless drill"]
    assert np.array_equal(encoder.documents(texts), [encoder.query(text) for text in texts])


def test_int8_stays_close_to_full_precision(encoder, tmp_path):
    full = installed(EncoderSettings.name, tmp_path / "full")
    assert 0.99 < full.query("cordless drill") @ encoder.query("cordless drill") < 0.9999


def test_text_past_the_limit_is_not_lost(encoder):
    filler = "The committee met and talked about the budget. " * 30
    plain, with_ending = encoder.documents([filler, filler + "Volcanoes erupt with lava and ash. " * 25])
    assert encoder.recipe.max_tokens == 256
    assert with_ending @ encoder.query("volcano") > plain @ encoder.query("volcano") + 0.15


def test_a_folder_brings_its_own_pooling_prefixes_and_limit(encoder, encoder_folder, tmp_path):
    source = shutil.copytree(encoder_folder, tmp_path / "source")
    (source / "config_sentence_transformers.json").write_text(
        json.dumps({"prompts": {"query": "q: ", "passage": "p: "}})
    )
    (source / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 64}))
    prefixed = installed(source, tmp_path / "prefixed")
    assert prefixed.recipe.max_tokens == 64
    assert np.array_equal(prefixed.query("hat"), encoder.query("q: hat"))
    assert np.array_equal(prefixed.documents(["hat"])[0], encoder.query("p: hat"))

    (source / "1_Pooling").mkdir()
    flags = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (source / "1_Pooling" / "config.json").write_text(json.dumps(flags))
    first_token = installed(source, tmp_path / "cls")
    assert first_token.recipe.pooling == "cls"
    assert first_token.query("hat") @ prefixed.query("hat") < 0.95


def test_a_model_is_fetched_under_the_timeout_that_a_mirror_asks_for(tmp_path):
    fetch = f"from querybag.encoders.model_files import source_folder; source_folder({EncoderSettings.name!r})"
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    subprocess.run([sys.executable, "-c", fetch], env=environment, check=True)
    assert list(tmp_path.rglob("model.onnx"))


def test_a_folder_without_a_usable_model_is_explained(encoder_folder, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    shutil.copy(encoder_folder / "tokenizer.json", source)
    with pytest.raises(EncoderError, match="safetensors"):
        installed(source, tmp_path / "one")
    (source / "model.onnx").write_text("not a model")
    with pytest.raises(EncoderError, match="not a usable ONNX model"):
        installed(source, tmp_path / "two")
