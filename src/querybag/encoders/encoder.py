"""A sentence encoder. On a processor, a text's vector is the same to the bit whatever it is encoded with.

Texts of one length make a batch, so none is padded. The model is loaded when it is first needed: most searches
of a large catalog never run it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from querybag.encoders.hardware import cores, gpu
from querybag.encoders.packing import Packed, Transformer, explained
from querybag.schema.memo import Memo
from querybag.schema.progress import Progress, silent
from querybag.store.vectors import unit

if TYPE_CHECKING:
    from tokenizers import Encoding

    from querybag.encoders.session import Session

BATCH_TOKENS, GPU_BATCH_TOKENS = 384, 16_384  # the first keeps a batch's states in a core's own cache
TEXTS_AT_ONCE = 4096  # that are tokenised, and sorted by length

_POOL: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "mean": lambda states: states.sum(axis=0),  # the length is normalised away
    "max": lambda states: states.max(axis=0),
    "cls": lambda states: states[0],
    "last": lambda states: states[-1],
}


class Encoder(Transformer):
    def __init__(self, source: Path | Packed) -> None:
        super().__init__(source)
        self._pieces = Memo[int]()

    @cached_property
    def dimensions(self) -> int:
        with explained(self.folder):
            return len(self.query("test"))

    def query(self, text: str) -> np.ndarray:
        prefix = self.recipe.query_prefix
        chunks = self._chunks(self._tokenizer.encode(prefix + text), prefix)
        return _joined(chunks, [self._vectors(self._session, [ids])[0] for ids, _ in chunks])

    def queries(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        return self._encode_all(self.recipe.query_prefix, texts, "Embedding queries", progress, cores())

    def documents(self, texts: Sequence[str], progress: Progress = silent, threads: int | None = None) -> np.ndarray:
        return self._encode_all(self.recipe.document_prefix, texts, "Embedding documents", progress, threads or cores())

    def pieces(self, word: str) -> int:
        """How many pieces the tokenizer cuts a word into. A common word is one piece."""
        return self._pieces(lambda own: len(self._tokenizer.encode(own, add_special_tokens=False)), word)

    def in_context(self, query: str, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """A row for each span: how its pieces' states differ from the query's mean state, then that mean."""
        prefix = self.recipe.query_prefix
        encoding = self._tokenizer.encode(prefix + query)
        ids = encoding.ids[: self.recipe.max_tokens]
        states = self._session.run([ids], by_token=True)[0]
        states = np.broadcast_to(states, (len(ids), states.shape[-1]))  # a model may give one state for the whole
        states = states / np.linalg.norm(states, axis=1).mean()
        starts, ends = np.array(encoding.offsets[: len(ids)]).T - len(prefix)
        inside = np.array([(starts < end) & (ends > start) for start, end in spans], np.float32)
        mean = states.mean(axis=0)
        own = inside @ (states - mean) / np.maximum(inside.sum(axis=1, keepdims=True), 1)
        return np.hstack([own, np.broadcast_to(mean, own.shape)])

    @cached_property
    def _bulk(self) -> tuple[Session, int]:
        """For many texts: where they run, and the tokens in a batch. A model that a batch would sway gets none."""
        if self.recipe.precision == "fp32" and (provider := gpu()) and (session := self._started(provider)).on_gpu:
            return session, GPU_BATCH_TOKENS
        probes = [self._tokenizer.encode(f"{n} red hats for sale, in {n}0 sizes").ids[:8] for n in range(24)]
        alone = np.concatenate([self._session.run([ids]) for ids in probes[::-5]])
        return self._session, BATCH_TOKENS * np.array_equal(alone, self._session.run(probes)[::-5])

    def _encode_all(
        self, prefix: str, texts: Sequence[str], stage: str, progress: Progress, threads: int
    ) -> np.ndarray:
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        session, tokens = self._bulk if len(texts) > 1 else (self._session, 0)
        with ThreadPoolExecutor(1 if session.on_gpu else threads) as pool:
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                block = [prefix + text for text in texts[start : start + TEXTS_AT_ONCE]]
                chunked = [self._chunks(own, prefix) for own in self._tokenizer.encode_batch(block)]
                batches = list(_batches([ids for chunks in chunked for ids, _ in chunks], tokens))
                found: dict[tuple[int, ...], np.ndarray] = {}
                for batch, own in zip(batches, pool.map(lambda b: self._vectors(session, b), batches), strict=True):
                    found |= zip(map(tuple, batch), own, strict=True)
                for row, chunks in enumerate(chunked, start):
                    vectors[row] = _joined(chunks, [found[tuple(ids)] for ids, _ in chunks])
                progress(stage, start + len(block), len(texts))
        return vectors

    def _chunks(self, encoding: Encoding, prefix: str) -> list[tuple[list[int], int]]:
        """Each with how many of the text's own tokens it has."""
        ids = encoding.ids
        if len(ids) <= self.recipe.max_tokens:
            return [(ids, len(ids))]
        # Every chunk is wrapped in the same special tokens and prefix as the whole.
        own = [place for place, (_, end) in enumerate(encoding.offsets) if end > len(prefix)]
        head, body, tail = ids[: own[0]], ids[own[0] : own[-1] + 1], ids[own[-1] + 1 :]
        room = max(self.recipe.max_tokens - len(head) - len(tail), 1)
        chunks = (body[start : start + room] for start in range(0, len(body), room))
        return [(head + chunk + tail, len(chunk)) for chunk in chunks]

    def _vectors(self, session: Session, texts: list[list[int]]) -> list[np.ndarray]:
        return [unit(own if own.ndim == 1 else _POOL[self.recipe.pooling](own)) for own in session.run(texts)]


def _batches(texts: list[list[int]], tokens: int) -> Iterator[list[list[int]]]:
    by_length = defaultdict(list)
    for ids in texts:
        by_length[len(ids)].append(ids)
    for length, own in by_length.items():
        size = max(tokens // max(length, 1), 1)
        yield from (own[start : start + size] for start in range(0, len(own), size))


def _joined(chunks: list[tuple[list[int], int]], vectors: list[np.ndarray]) -> np.ndarray:
    """The mean of a text's chunks, weighted by their length."""
    if len(vectors) == 1:
        return vectors[0]
    return unit(np.sum([size * vector for (_, size), vector in zip(chunks, vectors, strict=True)], axis=0))
