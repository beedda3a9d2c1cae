"""Build time, memory and query time on homedepot, beside the usual stack in the same run."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import bm25s
import faiss
import numpy as np
from sentence_transformers import SentenceTransformer

import querybag
from benchmarks import datasets, peers
from benchmarks.checks import Check, Table
from benchmarks.engine import run_engine
from benchmarks.servers import OPENSEARCH
from benchmarks.timing import timed_in_turns


def run_speed(folder: Path, scratch: Path) -> Iterator[Table]:
    data = datasets.load(folder, "homedepot")
    seconds, gigabytes = _build(folder / "homedepot", scratch / "timed")
    peer_seconds, peer_search = _usual_stack(data.catalog["title"].to_list())
    searches = {"querybag": querybag.open(scratch / "timed").search, "usual stack": peer_search}
    times = timed_in_turns(searches, data.queries)
    figures = {
        name: {
            "build s": build,
            "p50 ms": float(np.median(times[name])),
            "p99 ms": float(np.percentile(times[name], 99)),
        }
        for name, build in zip(searches, (seconds, peer_seconds), strict=True)
    }
    speed_up = figures["usual stack"]["p50 ms"] / figures["querybag"]["p50 ms"]
    checks = [
        Check("whole build, over the peer's embedding alone", seconds / peer_seconds, 1, at_most=True),
        Check("build's peak memory, GB", gigabytes, 3, at_most=True),
        Check("unseen query, times as fast at p50", speed_up, 2),
    ]
    yield Table("speed", figures, checks)
    if OPENSEARCH in os.environ:
        yield run_engine(data, scratch / "timed", peer_search)
    else:
        print("The engine's table is left out: run this under `python -m benchmarks.servers`.", file=sys.stderr)


def _build(folder: Path, index: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of the command, in a process of its own."""
    files = ["--catalog", folder / "catalog.csv", "--judgments", folder / "judgments.train.csv"]
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("querybag"), "build", index, *files]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise RuntimeError("the timed build failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _usual_stack(titles: list[str]) -> tuple[float, Callable[[str], object]]:
    """The seconds that sentence-transformers takes to embed, and a search by it, bm25s and FAISS HNSW."""
    model = SentenceTransformer(peers.ENCODER, device="cpu")
    start = time.perf_counter()
    vectors = model.encode(titles, normalize_embeddings=True)
    seconds = time.perf_counter() - start
    graph = faiss.IndexHNSWFlat(vectors.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    graph.add(vectors)
    words = bm25s.BM25()
    words.index(peers.tokenize(titles), show_progress=False)

    def search(query: str) -> object:
        _, near = graph.search(model.encode([query], normalize_embeddings=True), peers.DEPTH)
        found, _ = words.retrieve(peers.tokenize([query]), k=peers.DEPTH, show_progress=False)
        return peers.fuse(near[0].tolist(), found[0].tolist())[:10]

    return seconds, search
