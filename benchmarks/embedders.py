"""Titles a second, by querybag and by the other ways to run the same encoder."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from benchmarks import peers
from benchmarks.checks import Check, Table
from querybag.encoders.encoder import Encoder
from querybag.encoders.model_files import DEFAULT_EXPORT

ROUNDS, TITLES = 3, 4096
BATCH = 32
PLAIN = "ONNX Runtime, fp32"


def plain_onnx(titles: list[str]) -> np.ndarray:
    """Sorted by length, so that little is padded."""
    session = onnxruntime.InferenceSession(hf_hub_download(DEFAULT_EXPORT, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(DEFAULT_EXPORT, "tokenizer.json"))
    tokenizer.enable_padding()
    order, sums = np.argsort([len(title) for title in titles]), []
    for start in range(0, len(titles), BATCH):
        encoded = tokenizer.encode_batch([titles[place] for place in order[start : start + BATCH]])
        ids, mask = np.array([own.ids for own in encoded]), np.array([own.attention_mask for own in encoded])
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        sums.append(np.einsum("btd,bt->bd", states, mask.astype(np.float32)))
    vectors = np.concatenate(sums)[np.argsort(order)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def run_embedders(name: str, titles: list[str], index: Path) -> Table:
    embedders: dict[str, Callable[[list[str]], object]] = {
        "querybag": Encoder(next((index / "spaces").iterdir())).documents,
        "sentence-transformers": SentenceTransformer(peers.ENCODER, device="cpu").encode,
        PLAIN: plain_onnx,
    }
    seconds = dict.fromkeys(embedders, 0.0)
    for turn in range(ROUNDS):
        sample = titles[turn :: len(titles) // TITLES][:TITLES]
        for method, embed in embedders.items():
            start = time.perf_counter()
            embed(sample)
            seconds[method] += time.perf_counter() - start
    checks = [
        Check(f"{name}: embedding, times as fast as {method}", seconds[method] / seconds["querybag"], target)
        for method, target in (("sentence-transformers", 6), (PLAIN, 1))
    ]
    return Table(f"embedding {name}", {own: {"titles/s": ROUNDS * TITLES / seconds[own]} for own in seconds}, checks)
