"""A sentence encoder on ONNX Runtime.

Each text is run alone, on one thread. Dynamic int8 scales a whole batch together, so this is what keeps a
vector independent of its batch; it also needs no padding. Many texts are spread over threads instead.
"""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from querybag.schema.errors import EncoderError
from querybag.schema.progress import Progress, silent

MODEL_FILE, TOKENIZER_FILE, RECIPE_FILE = "model.onnx", "tokenizer.json", "recipe.json"
TEXTS_PER_TASK = 64

_POOL: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.sum(axis=0),  # the length is normalised away
    "max": lambda states: states.max(axis=0),
    "cls": lambda states: states[0],
    "last": lambda states: states[-1],
}


@dataclass(frozen=True)
class Recipe:
    pooling: str
    query_prefix: str
    document_prefix: str
    max_tokens: int


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.float32(max(float(vector @ vector) ** 0.5, 1e-12))


class Encoder:
    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.recipe = Recipe(**json.loads((folder / RECIPE_FILE).read_bytes()))
            self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
            self._tokenizer.no_padding()
            self._tokenizer.no_truncation()
            self._pieces = lru_cache(2**14)(lambda word: len(tokenizer.encode(word, add_special_tokens=False)))
            self._session = onnxruntime.InferenceSession(str(folder / MODEL_FILE), options, ["CPUExecutionProvider"])
            self._inputs = {
                feed.name: np.int32 if "int32" in feed.type else np.int64 for feed in self._session.get_inputs()
            }
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = ["sentence_embedding" if "sentence_embedding" in outputs else outputs[0]]
            self._states = [output.name for output in self._session.get_outputs() if len(output.shape) == 3][:1]
            self.dimensions = len(self.query("test"))
        except Exception as error:  # tokenizers and ONNX Runtime raise plain exceptions
            raise EncoderError(f"{folder}: cannot run the encoder ({error}).") from error

    def query(self, text: str) -> np.ndarray:
        return self._encode(self.recipe.query_prefix, text)

    def remembering(self) -> Callable[[str], np.ndarray]:
        """`query`, for a caller that reads each query more than once."""
        return lru_cache(64)(self.query)

    def queries(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        return self._encode_all(self.recipe.query_prefix, texts, "Embedding queries", progress)

    def documents(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        return self._encode_all(self.recipe.document_prefix, texts, "Embedding documents", progress)

    def pieces(self, word: str) -> int:
        """How many pieces the tokenizer cuts a word into. A common word is one piece."""
        return self._pieces(word)

    def in_context(self, query: str, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """A row for each span: how its pieces' states differ from the query's mean state, then that mean."""
        prefix = self.recipe.query_prefix
        encoding = self._tokenizer.encode(prefix + query)
        ids = encoding.ids[: self.recipe.max_tokens]
        states = self._outputs(self._states or self._output, ids)
        states = np.broadcast_to(states, (len(ids), states.shape[-1]))  # a model may give one state for the whole
        states = states / np.linalg.norm(states, axis=1).mean()
        starts, ends = np.array(encoding.offsets[: len(ids)]).T - len(prefix)
        inside = np.array([(starts < end) & (ends > start) for start, end in spans], np.float32)
        mean = states.mean(axis=0)
        own = inside @ (states - mean) / np.maximum(inside.sum(axis=1, keepdims=True), 1)
        return np.hstack([own, np.broadcast_to(mean, own.shape)])

    def _encode_all(self, prefix: str, texts: Sequence[str], stage: str, progress: Progress) -> np.ndarray:
        vectors = np.empty((len(texts), self.dimensions), np.float32)

        def fill(start: int) -> int:
            chunk = texts[start : start + TEXTS_PER_TASK]
            vectors[start : start + len(chunk)] = [self._encode(prefix, text) for text in chunk]
            return start + len(chunk)

        with ThreadPoolExecutor(cores()) as pool:
            for done in pool.map(fill, range(0, len(texts), TEXTS_PER_TASK)):
                progress(stage, done, len(texts))
        return vectors

    def _encode(self, prefix: str, text: str) -> np.ndarray:
        """The mean of a text's chunks, weighted by their length."""
        encoding = self._tokenizer.encode(prefix + text)
        ids = encoding.ids
        if len(ids) <= self.recipe.max_tokens:
            return self._run(ids)
        # Every chunk is wrapped in the same special tokens and prefix as the whole.
        own = [place for place, (_, end) in enumerate(encoding.offsets) if end > len(prefix)]
        head, body, tail = ids[: own[0]], ids[own[0] : own[-1] + 1], ids[own[-1] + 1 :]
        room = max(self.recipe.max_tokens - len(head) - len(tail), 1)
        chunks = [body[start : start + room] for start in range(0, len(body), room)]
        return unit(np.sum([len(chunk) * self._run(head + chunk + tail) for chunk in chunks], axis=0))

    def _run(self, ids: list[int]) -> np.ndarray:
        states = self._outputs(self._output, ids)
        return unit(states if states.ndim == 1 else _POOL[self.recipe.pooling](states))

    def _outputs(self, names: list[str], ids: list[int]) -> np.ndarray:
        known = {"input_ids": ids, "attention_mask": [1] * len(ids), "position_ids": range(len(ids))}
        feeds = {name: np.array([known.get(name, [0] * len(ids))], dtype) for name, dtype in self._inputs.items()}
        return self._session.run(names, feeds)[0][0].astype(np.float32, copy=False)
