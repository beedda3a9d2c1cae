"""Every public call through Python, HTTP and the command line: on a tenth of homedepot, and on all of it.

A call that takes many things gets ten times as many in the second.
"""

import time
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path

import numpy as np
import polars as pl

import querybag
from benchmarks import datasets
from benchmarks.checks import Table
from benchmarks.serving import PROGRAM, serving
from benchmarks.timing import run_timed

SIZES = {"small": 10, "large": 1}  # the catalog is divided by it
MANY = 1000  # queries, candidates or rows, in the large case
MAX_SECONDS, MAX_REPEATS = 1.0, 60  # a quick call is repeated, and its median taken

Calls = Iterator[tuple[str, Callable[[], object]]]


class Inputs:
    """No call gets a query twice."""

    def __init__(self, data: datasets.Dataset, divisor: int, scratch: Path) -> None:
        self.catalog, self.folder, self._scratch = data.catalog[::divisor], scratch / "index", scratch
        self.train, self.dev = (
            part.filter(pl.col("id").is_in(self.catalog["id"].implode())) for part in (data.train, data.dev)
        )
        self.many, self._queries, self._numbers = MANY // divisor, cycle(data.queries), count()
        self.ids, self.known = self.catalog["id"][: self.many].to_list(), self.train["query"][0]
        self._leaving = iter(self.catalog["id"][self.many :])

    def query(self) -> str:
        return next(self._queries)

    def queries(self) -> list[str]:
        return [self.query() for _ in range(self.many)]

    def leaving(self) -> str:
        return next(self._leaving)

    def new(self, size: int = 1) -> list[dict[str, object]]:
        return [{"id": f"new-{next(self._numbers)}", "title": self.query()} for _ in range(size)]

    def prices(self) -> list[dict[str, object]]:
        return [{"id": id_, "price": next(self._numbers)} for id_ in self.ids]

    def clicks(self) -> list[dict[str, object]]:
        return [{"query": self.query(), "id": id_} for id_ in self.ids]

    def file(self, content: pl.DataFrame | list[str]) -> Path:
        path = self._scratch / f"{next(self._numbers)}.csv"
        path.write_text(content.write_csv() if isinstance(content, pl.DataFrame) else "\n".join(content), "utf-8")
        return path


def run_calls(folder: Path, scratch: Path) -> Table:
    data, figures = datasets.load(folder, "homedepot"), {}
    for size, divisor in SIZES.items():
        (scratch / size).mkdir()
        inputs = Inputs(data, divisor, scratch / size)
        index = querybag.build(inputs.folder, inputs.catalog, judgments=inputs.train)
        for way, calls in (("HTTP", _http(inputs)), ("command", _commands(inputs)), ("Python", _python(index, inputs))):
            for name, call in calls:
                figures.setdefault(name, {})[f"{way} {size}"] = _milliseconds(call)
    columns = [f"{way} {size}" for way in ("Python", "HTTP", "command") for size in SIZES]
    return Table("ms", {name: {own: row.get(own, np.nan) for own in columns} for name, row in figures.items()}, [])


def _milliseconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < MAX_SECONDS and len(times) < MAX_REPEATS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


_SHAPED = {"filter": {"brand": {"not": "GE"}}, "facets": ["brand"], "sort": "title", "highlight": True}


def _python(index: querybag.Index, inputs: Inputs) -> Calls:
    query, out = inputs.query, inputs.folder.parent
    yield from {
        "open": lambda: querybag.open(inputs.folder),
        "search": lambda: index.search(query()),
        "search, filtered, sorted, with facets and highlights": lambda: index.search(query(), **_SHAPED),
        "browse, with facets": lambda: index.search("", facets=["brand"]),
        "explain": lambda: index.explain(query(), inputs.ids[0]),
        "understand": lambda: index.understand(query()),
        "suggest": lambda: index.suggest(query()[:5]),
        "compare": lambda: index.compare(query(), query()),
        "bag": lambda: index.bag(inputs.known),
        "queries_of": lambda: index.queries_of(inputs.train["id"][0]),
        "grades": lambda: index.grades(inputs.known),
        "status": index.status,
        "documents, many": lambda: index.documents(inputs.ids),
        "rerank, many": lambda: index.rerank(query(), inputs.ids),
        "search_many": lambda: index.search_many(inputs.queries()),
        "understand_many": lambda: index.understand_many(inputs.queries()),
        "evaluate": lambda: index.evaluate(judgments=inputs.dev),
        "insights": index.insights,
        "bench": index.bench,
        "export a bundle": lambda: index.export(bundle=out / "bundle"),
        "export Parquet": lambda: index.export(parquet=out / "parquet"),
        "upsert one": lambda: index.upsert(inputs.new(), compact=False),
        "upsert prices, many": lambda: index.upsert(inputs.prices(), compact=False),
        "delete": lambda: index.delete(inputs.leaving(), compact=False),
        "record, many": lambda: index.record(clicks=inputs.clicks()),
        "set_rules": lambda: index.set_rules({}),
        "compact": lambda: (index.delete(inputs.leaving(), compact=False), index.compact()),
        "forget a user": lambda: index.forget(user="someone"),
    }.items()


def _http(inputs: Inputs) -> Calls:
    with serving(inputs.folder, "--workers", 1) as service, service.client(owner=True) as client:

        def ask(route: str, **body: object) -> object:
            return client.post(route, json={"query": inputs.query(), **body}).raise_for_status()

        def send(method: str, route: str, body: object = None, **parameters: str) -> object:
            return client.request(method, route, json=body, params=parameters).raise_for_status()

        yield from {
            "search": lambda: ask("/search"),
            "search, filtered, sorted, with facets and highlights": lambda: ask("/search", **_SHAPED),
            "browse, with facets": lambda: ask("/search", query="", facets=["brand"]),
            "explain": lambda: ask("/explain", id=inputs.ids[0]),
            "understand": lambda: ask("/understand"),
            "suggest": lambda: send("GET", "/suggest", query=inputs.query()[:5]),
            "bag": lambda: send("GET", "/bag", query=inputs.known),
            "grades": lambda: send("GET", "/judgments", query=inputs.known),
            "status": lambda: send("GET", "/health"),
            "rerank, many": lambda: ask("/rerank", ids=inputs.ids),
            "upsert one": lambda: send("PUT", "/documents", inputs.new()),
            "delete": lambda: send("DELETE", f"/documents/{inputs.leaving()}"),
            "record, many": lambda: send("POST", "/events", inputs.clicks()),
        }.items()


def _commands(inputs: Inputs) -> Calls:
    def run(command: str, *arguments: object) -> object:
        return run_timed(PROGRAM, command, inputs.folder, *arguments)

    yield from {
        "search": lambda: run("search", inputs.query()),
        "explain": lambda: run("explain", inputs.query(), inputs.ids[0]),
        "understand": lambda: run("understand", inputs.query()),
        "suggest": lambda: run("suggest", inputs.query()[:5]),
        "status": lambda: run("status"),
        "rerank, many": lambda: run("rerank", inputs.query(), *inputs.ids),
        "search_many": lambda: run("search-many", inputs.file(inputs.queries()), "--json"),
        "understand_many": lambda: run("understand-many", inputs.file(inputs.queries()), "--json"),
        "evaluate": lambda: run("evaluate", "--judgments", inputs.file(inputs.dev)),
        "upsert one": lambda: run("upsert", inputs.file(pl.DataFrame(inputs.new()))),
        "delete": lambda: run("delete", inputs.leaving()),
    }.items()
