"""querybag in front of a three-shard OpenSearch with its stock English analyzer, on homedepot."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import querybag
from benchmarks.checks import Check, Table
from benchmarks.datasets import Dataset
from benchmarks.measures import measure
from benchmarks.servers import OPENSEARCH
from benchmarks.timing import timed_in_turns
from querybag.engines.connection import Connection
from querybag.engines.loading import load
from querybag.schema.settings import POLICIES

KEPT_GAIN, ADDED_SHARE = 0.85, 0.5
OWN_QUERY = {"multi_match": {"query": "{query}", "fields": ["title^2", "brand^0.5"], "type": "most_fields"}}

Search = Callable[[str], list[str]]


def run_engine(data: Dataset, folder: Path, peer_search: Callable[[str], object]) -> Table:
    """`folder` has an index of the data. The peer stack's search is timed in the same turns."""
    embedded, bundle = querybag.open(folder), folder.with_name(f"{folder.name}-bundle")
    with _stock_index(data) as address, _alias() as exported:
        embedded.export(bundle=bundle, opensearch=exported, shards=3)
        fronts = {
            policy: querybag.open(folder, engine=address, policy=policy, engine_query=OWN_QUERY) for policy in POLICIES
        }
        fronts["replica, no vectors"] = querybag.open(bundle, engine=address, engine_query=OWN_QUERY)
        fronts["replica, exported vectors"] = querybag.open(bundle, engine=exported, engine_query=OWN_QUERY)
        searches = {"engine alone": _alone(Connection(address)), "embedded": _ids(embedded)}
        searches |= {name: _ids(index) for name, index in fronts.items()}
        scores = {
            name: measure(data, {q: search(q) for q in data.queries})["nDCG@10"] for name, search in searches.items()
        }
        # The engine's compiler is warm now. These are opened again, so that no query is remembered.
        searches |= {p: _ids(querybag.open(folder, engine=address, policy=p, engine_query=OWN_QUERY)) for p in POLICIES}
        searches["embedded"] = _ids(querybag.open(folder))
        times = timed_in_turns(searches | {"usual stack": peer_search}, data.queries)
    median = {name: float(np.median(own)) for name, own in times.items()}
    kept = {
        name: (score - scores["engine alone"]) / (scores["embedded"] - scores["engine alone"])
        for name, score in scores.items()
    }
    figures = {
        name: {"nDCG@10": scores[name], "share of the gain": kept[name], "p50 ms": median[name]} for name in scores
    }
    added = (median["first"] - median["engine alone"]) / median["usual stack"]
    checks = [
        Check("in front of OpenSearch: share of the gain kept", kept["first"], KEPT_GAIN),
        Check(f"time added, over the usual stack's {median['usual stack']:.1f} ms", added, ADDED_SHARE, at_most=True),
    ]
    return Table("engine", figures, checks)


@contextmanager
def _alias() -> Iterator[str]:
    connection = Connection(f"{os.environ[OPENSEARCH]}/benchmark-{secrets.token_hex(4)}")
    try:
        yield connection.address
    finally:
        connection.call("DELETE", f"{connection.index}-*")


@contextmanager
def _stock_index(data: Dataset) -> Iterator[str]:
    mappings = {"properties": {name: {"type": "text", "analyzer": "english"} for name in ("title", "brand")}}
    with _alias() as address:
        documents = ((row.pop("id"), row) for row in data.catalog.iter_rows(named=True))
        load(Connection(address), {"number_of_shards": 3, "number_of_replicas": 0}, mappings, documents)
        yield address


def _alone(connection: Connection) -> Search:
    def search(query: str) -> list[str]:
        body = {"query": {"multi_match": OWN_QUERY["multi_match"] | {"query": query}}}
        return [hit["_id"] for hit in connection.search(body, 10)["hits"]["hits"]]

    return search


def _ids(index: querybag.Index) -> Search:
    return lambda query: [hit.id for hit in index.search(query).hits]
