"""A long list of queries is shared with helper processes."""

from threading import Event

import numpy as np
import psutil
import pytest

import querybag
from querybag.index import asking, batches
from tests import market

QUERIES = [f"{row['query']}{limit}" for limit in ("", " under $50", " cheap") for row in market.LOG[:50]]
SHAPED = {"k": 3, "facets": ["brand"], "highlight": True, "explain": True, "filter": {"price": {"gte": 1}}}


@pytest.fixture(autouse=True)
def one_helper(monkeypatch):
    monkeypatch.setattr("querybag.index.batches.cores", lambda: 2)
    monkeypatch.setattr("querybag.index.batches.QUERIES_PER_HELPER", 1)


@pytest.mark.parametrize(
    ("call", "unpacker", "options"),
    [("search", "unpacked_results", SHAPED), ("understand", "unpacked_understanding", {})],
)
def test_a_helpers_answers_are_the_callers_own(busy, monkeypatch, call, unpacker, options):
    expected, unpack, helped = (
        [getattr(busy, call)(query, **options) for query in QUERIES],
        getattr(asking, unpacker),
        [],
    )
    two_chunks = Event()

    def unpacked(said):
        helped.append(unpack(said))
        if len(helped) > len(QUERIES) % batches.CHUNK:
            two_chunks.set()
        return helped[-1]

    monkeypatch.setattr(asking, unpacker, unpacked)
    found = getattr(busy, f"{call}_many")(QUERIES, progress=lambda *_: two_chunks.wait(120), **options)
    assert found == expected and any(found[-1] is own for own in helped)
    last, meant = (getattr(results[-1], "understanding", results[-1]) for results in (found, expected))
    assert np.array_equal(last.vector, meant.vector) and last.clauses == meant.clauses


@pytest.mark.parametrize("mode", ["best", "semantic", "base", "keyword"])
def test_queries_taken_together_get_what_each_gets_alone(either, mode):
    queries = [*dict.fromkeys(QUERIES[:20] + QUERIES[50:55]), "", "?", "lapptop", "lapptop", "qzxv wkj"]
    found = either.search_many(queries, mode=mode)
    for query, results in zip(queries, found, strict=True):
        alone = either.search(query, mode=mode)
        assert results == alone and np.array_equal(results.understanding.vector, alone.understanding.vector)


def test_a_mistake_is_raised_by_the_caller_and_no_helper_is_left(busy):
    with pytest.raises(querybag.InputError, match="must be a string"):
        busy.search_many([*QUERIES, None])
    assert not [child for child in psutil.Process().children() if "help_out" in " ".join(child.cmdline())]


def test_with_no_helper_to_be_had_the_caller_does_all(busy, monkeypatch):
    expected = busy.search_many(QUERIES, filter={"brand": {"not": {"Acme"}}})  # JSON has no sets
    monkeypatch.setattr("sys.executable", "/no/such/python")
    assert busy.search_many(QUERIES, filter={"brand": {"not": ["Acme"]}}) == expected
