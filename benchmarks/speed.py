"""querybag beside the usual stack in the same run: on homedepot, and on electronics, which nothing was tuned to."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

import querybag
from benchmarks import datasets, peers
from benchmarks.checks import Check, Table
from benchmarks.embedders import plain_onnx, run_embedders
from benchmarks.engine import run_engine
from benchmarks.load import searches_a_second
from benchmarks.servers import OPENSEARCH
from benchmarks.serving import PROGRAM, Service, serving, wait_for
from benchmarks.stack import FOLDER_VARIABLE, Stack
from benchmarks.timing import percentiles, run_timed, timed_in_turns
from querybag.encoders.hardware import cores
from querybag.evaluation.overlap import Trial
from querybag.learning.precomputing import head_queries
from querybag.search.following import Follower
from querybag.server.running import free_port
from querybag.store.folder import Store

OURS, THEIRS = "querybag", "usual stack"
TIMED_QUERIES, COLD_STARTS = 2400, 5


def run_speed(folder: Path, scratch: Path, cache: Path) -> Iterator[Table]:
    data, index = datasets.load(folder, "homedepot"), scratch / "homedepot"
    titles = data.catalog["title"].to_list()
    _as_installed(folder, scratch)
    table, vectors = _learning(folder / "homedepot", data, index, cache)
    yield table
    yield run_embedders("homedepot", titles, index)
    Stack.save(scratch / "stack", titles, vectors)
    head = head_queries(Follower(Store(index)).searcher().snapshot.model)
    yield from _asking("homedepot", index, scratch / "stack", data.queries, head)
    yield _starting(index, data.queries)
    if OPENSEARCH in os.environ:
        yield run_engine(data, index, Stack(scratch / "stack").search)
    else:
        print("The engine's table is left out: run this under `python -m benchmarks.servers`.", file=sys.stderr)

    catalog, queries = datasets.electronics(folder)
    querybag.build(scratch / "electronics", catalog)
    Stack.save(scratch / "other stack", catalog["title"].to_list(), plain_onnx(catalog["title"].to_list()))
    yield from _asking("electronics", scratch / "electronics", scratch / "other stack", queries, [])


def overlap(index: Path, queries: list[str]) -> float:
    searcher = Follower(Store(index)).searcher()
    return float(Trial(searcher, queries).overlaps(searcher.snapshot.model.effort).mean())


def _as_installed(folder: Path, scratch: Path) -> None:
    """With bytecode, as pip leaves it, and with the loops compiled, as they are after the first build."""
    compileall.compile_dir(Path(querybag.__file__).parent, quiet=1)
    data = datasets.load(folder, "homedepot")
    querybag.build(scratch / "first", data.catalog[:10_500], judgments=data.train[::4])


def _learning(folder: Path, data: datasets.Dataset, index: Path, cache: Path) -> tuple[Table, np.ndarray]:
    files = ["--catalog", folder / "catalog.csv", "--judgments", folder / "judgments.train.csv"]
    built, gigabytes = run_timed(PROGRAM, "build", index, *files)
    model, start = SentenceTransformer(peers.ENCODER, device="cpu"), time.perf_counter()
    vectors = model.encode(data.catalog["title"].to_list(), normalize_embeddings=True)
    embedded = time.perf_counter() - start
    trained, tuned = run_timed(PROGRAM, "train", index)[0], peers.Peers(data, cache).fine_tuning_seconds()
    checks = [
        Check("whole build, over the peer's embedding alone", built / embedded, 0.5, at_most=True),
        Check("build's peak memory, GB", gigabytes, 3, at_most=True),
        Check("train, times as fast as two epochs of MNRL", tuned / trained, 20),
    ]
    figures = {OURS: {"build s": built, "train s": trained}, THEIRS: {"build s": embedded, "train s": tuned}}
    return Table("learning", figures, checks), vectors


def _asking(name: str, folder: Path, saved: Path, queries: list[str], head: list[str]) -> Iterator[Table]:
    """Each part opens the index anew, so that nothing of a query is remembered."""
    stack, timed, figures, checks = Stack(saved), queries[:TIMED_QUERIES], {}, []

    def compare(
        what: str, ours: Callable[[str], object], theirs: Callable[[str], object], asked: list[str], target: float
    ) -> None:
        times = timed_in_turns({OURS: ours, THEIRS: theirs}, asked)
        figures.update({f"{what}, {own}": percentiles(times[own]) for own in times})
        checks.append(
            Check(f"{name}: {what}, times as fast", np.median(times[THEIRS]) / np.median(times[OURS]), target)
        )

    compare("unseen query", querybag.open(folder).search, stack.search, timed, 6)
    p50, p99 = figures[f"unseen query, {OURS}"].values()
    checks.append(Check(f"{name}: p99 over p50", p99 / p50, 3, at_most=True))
    if head:
        compare("head query", querybag.open(folder).search, stack.search, head, 12)
    compare("understand", querybag.open(folder).understand, stack.model.encode, timed, 6)
    checks.append(Check(f"{name}: overlap@10 of the vector lane", overlap(folder, timed), 0.98))
    yield Table(name, figures, checks)

    rates = {OURS: {}, THEIRS: {}}
    for own, search_many in ((OURS, querybag.open(folder).search_many), (THEIRS, stack.search_many)):
        start = time.perf_counter()
        search_many(queries)
        rates[own]["search_many"] = len(queries) / (time.perf_counter() - start)
    for own, running in ((OURS, serving(folder)), (THEIRS, _serving_stack(saved))):
        with running as service:
            time.sleep(5)  # one worker has answered; the others are not far behind
            rates[own]["HTTP"] = searches_a_second(service.address, timed)
    targets = {"search_many": 3, "HTTP": 5}
    checks = [
        Check(f"{name}: {way}, times as many", rates[OURS][way] / rates[THEIRS][way], targets[way]) for way in targets
    ]
    yield Table(f"{name}, searches a second", rates, checks)


@contextmanager
def _serving_stack(saved: Path) -> Iterator[Service]:
    """A worker for each core, with one thread each, which serves more than one worker with all."""
    port = free_port("127.0.0.1", 0)
    options = ["--factory", "--port", str(port), "--workers", str(cores()), "--log-level", "error"]
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.stack:service",
        "--timeout-worker-healthcheck",
        "120",
        *options,
    ]
    environment = os.environ | {FOLDER_VARIABLE: str(saved), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stdout=sys.stderr, text=True) as run:
        try:
            wait_for(service := Service(f"http://127.0.0.1:{port}", run, []))
            yield service
        finally:
            run.terminate()


def _starting(index: Path, queries: list[str]) -> Table:
    """The peer's model is read from the hub's cache, with no network."""
    load = f"from sentence_transformers import SentenceTransformer as S; S({peers.ENCODER!r}, local_files_only=True)"
    times: dict[str, list[float]] = {}
    for query in queries[:: len(queries) // COLD_STARTS][:COLD_STARTS]:
        for name, command in (
            ("querybag search", [PROGRAM, "search", index, query]),
            ("querybag --help", [PROGRAM, "--help"]),
            ("sentence-transformers", [sys.executable, "-c", load]),
        ):
            times.setdefault(name, []).append(run_timed(*command)[0])
    figures = {name: {"s": float(np.median(own))} for name, own in times.items()}
    ratio = figures["sentence-transformers"]["s"] / figures["querybag search"]["s"]
    return Table("cold process", figures, [Check("search from a cold process, times as fast", ratio, 8)])
