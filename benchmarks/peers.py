"""What a search engineer would use instead. Each peer turns a data set into a run."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import bm25s
import numpy as np
import polars as pl
import Stemmer
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from benchmarks.datasets import Dataset, plain
from benchmarks.measures import Run, measure
from querybag.finetune.fitting import quick_precision

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEPTH = 100
WARM_STEPS, TIMED_STEPS = 20, 40
BM25_SETTINGS = ((1.2, 0.75), (0.6, 0.4))
STEMMER = Stemmer.Stemmer("english")


def tokenize(texts: list[str]) -> list[list[str]]:
    return bm25s.tokenize(texts, stopwords="en", stemmer=STEMMER, return_ids=False, show_progress=False)


def fuse(*rankings: list[str]) -> list[str]:
    """Reciprocal-rank fusion."""
    scores: Counter[str] = Counter()
    for ranking in rankings:
        for rank, document in enumerate(ranking):
            scores[document] += 1 / (61 + rank)
    return [document for document, _ in scores.most_common(DEPTH)]


class Peers:
    """The peers' runs on one data set, kept in a cache folder. Each gets its best setting on dev."""

    def __init__(self, data: Dataset, cache: Path) -> None:
        self.data = data
        self.cache = cache / data.name
        self.ids = data.catalog["id"].to_list()
        self.wordings = [data.texts()] + ([data.texts(category=False)] if "category" in data.catalog.columns else [])
        positive = data.train.filter(pl.col("grade") != "0") if data.kind == "judgments" else data.train
        self.pairs = positive.filter(pl.col("id").is_in(self.ids)).select("query", "id").rows()

    def runs(self, *, slow: bool) -> dict[str, Run]:
        peers = {
            "BM25": self.bm25,
            "base encoder": self.encoder,
            "fusion": self.fusion,
            "BM25 + training queries": self.expanded_bm25,
        }
        if self.data.kind == "clicks":
            peers["remembered clicks, then fusion"] = self.remembered
        if slow and self.data.name == "homedepot":
            peers |= {"BM25 + cross-encoder": self.cross_encoder, "fine-tuned encoder": self.fine_tuned}
        return {name: self._cached(peer) for name, peer in peers.items()}

    def bm25(self) -> Run:
        return self._best([run for texts in self.wordings for run in self._bm25_runs(texts)])

    def expanded_bm25(self) -> Run:
        queries = defaultdict(list)
        for query, document in self.pairs:
            queries[document].append(query)
        expanded = [
            [" ".join([text, *queries[document]]) for document, text in zip(self.ids, texts, strict=True)]
            for texts in self.wordings
        ]
        return self._best([run for texts in expanded for run in self._bm25_runs(texts)])

    def encoder(self) -> Run:
        model = SentenceTransformer(ENCODER, device="cpu")
        return self._best([self._dense_run(model, texts) for texts in self.wordings])

    def fusion(self) -> Run:
        words, vectors = self._cached(self.bm25), self._cached(self.encoder)
        return {query: fuse(words[query], vectors[query]) for query in self.data.queries}

    def remembered(self) -> Run:
        clicks: dict[str, Counter[str]] = defaultdict(Counter)
        for query, document in self.pairs:
            clicks[plain(query)][document] += 1
        return {
            query: list(dict.fromkeys([document for document, _ in clicks[plain(query)].most_common()] + fused))
            for query, fused in self._cached(self.fusion).items()
        }

    def cross_encoder(self) -> Run:
        model = CrossEncoder(CROSS_ENCODER, device="cpu")
        texts = dict(zip(self.ids, self.data.texts(), strict=True))
        run = {}
        for query, ranking in self._cached(self.bm25).items():
            scores = model.predict([(query, texts[document]) for document in ranking[:30]]) if ranking else []
            run[query] = [ranking[place] for place in np.argsort(scores)[::-1]]
        return run

    def fine_tuned(self) -> Run:
        """The usual recipe: both sides, in-batch negatives (MNRL), two epochs in batches of 32."""
        model = SentenceTransformer(ENCODER, device="cpu")
        for _ in self._tuning(model, bf16=True):
            pass
        return self._dense_run(model.eval(), self.data.texts())

    def fine_tuning_seconds(self) -> float:
        """From a sample of its steps, in whichever precision is faster here."""
        seconds = []
        for bf16 in (True, False):
            steps = self._tuning(SentenceTransformer(ENCODER, device="cpu"), bf16=bf16)
            count, start = list(islice(steps, WARM_STEPS))[-1], time.perf_counter()
            list(islice(steps, TIMED_STEPS))
            seconds.append((time.perf_counter() - start) / TIMED_STEPS * count)
        return min(seconds)

    def _tuning(self, model: SentenceTransformer, *, bf16: bool) -> Iterator[int]:
        """After each step, how many there are in all."""
        torch.manual_seed(0)
        model.train()
        texts = dict(zip(self.ids, self.data.texts(), strict=True))
        batches = [batch for _ in range(2) for batch in torch.randperm(len(self.pairs)).split(32)]
        optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, 2e-5, len(batches), pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
        )
        for batch in batches:
            queries, documents = zip(*(self.pairs[place] for place in batch), strict=True)
            with quick_precision("cpu") if bf16 else nullcontext():
                left, right = (
                    model(model.preprocess(side))["sentence_embedding"]
                    for side in (list(queries), [texts[document] for document in documents])
                )
            torch.nn.functional.cross_entropy(20 * left.float() @ right.float().T, torch.arange(len(batch))).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            yield len(batches)

    def _bm25_runs(self, texts: list[str]) -> list[Run]:
        runs = []
        for k1, b in BM25_SETTINGS:
            model = bm25s.BM25(k1=k1, b=b)
            model.index(tokenize(texts), show_progress=False)
            rows, scores = model.retrieve(tokenize(self.data.queries), k=DEPTH, show_progress=False)
            runs.append(self._run([found[score > 0] for found, score in zip(rows, scores, strict=True)]))
        return runs

    def _dense_run(self, model: SentenceTransformer, texts: list[str]) -> Run:
        documents = model.encode(texts, normalize_embeddings=True, convert_to_tensor=True)
        queries = model.encode(self.data.queries, normalize_embeddings=True, convert_to_tensor=True)
        return self._run(list((queries @ documents.T).topk(DEPTH).indices.numpy()))

    def _run(self, rows: list[np.ndarray]) -> Run:
        return {query: [self.ids[row] for row in found] for query, found in zip(self.data.queries, rows, strict=True)}

    def _best(self, runs: list[Run]) -> Run:
        return max(runs, key=lambda run: next(iter(measure(self.data, run).values())))

    def _cached(self, peer: Callable[[], Run]) -> Run:
        file = self.cache / f"{peer.__name__}.json"
        if not file.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(peer()))
        return json.loads(file.read_text())
