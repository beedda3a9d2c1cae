"""Exports to files, to a real OpenSearch and to a real PostgreSQL."""

import json
import secrets
import shutil

import numpy as np
import polars as pl
import psycopg
import pytest
from hypothesis import given

import querybag
from benchmarks.servers import POSTGRES
from querybag.engines.pgvector import Table
from querybag.retrieval.conditions import read_filter
from tests import boutique, engines, market
from tests.engines import call, stand_in
from tests.shop import ids


@pytest.fixture
def alias(opensearch):
    address = f"{opensearch}/test-{secrets.token_hex(4)}"
    yield address
    call("DELETE", f"{address}*")


@pytest.fixture(scope="module")
def postgres():
    return engines.server(POSTGRES)


@pytest.fixture(scope="module")
def table(postgres, boutique_folder):
    address = f'{postgres}#Our "odd" 100% name'
    querybag.open(boutique_folder).export(postgres=address)
    return address


def test_parquet_tables_have_only_public_queries(busy, market_folder, command, tmp_path):
    assert command("export", market_folder, "--parquet", "out").returncode == 0
    meanings, bags, vectors = (
        pl.read_parquet(tmp_path / "out" / f"{n}.parquet") for n in ("understanding", "bags", "vectors")
    )
    sofa = meanings.row(by_predicate=pl.col("query") == "sofa", named=True)
    assert (
        sofa["categories"][0]["value"] == busy.understand("sofa").categories[0].value
        and json.loads(sofa["clauses"])["category"]
    )
    assert dict(bags.filter(query="sofa").select("id", "share").iter_rows()) == pytest.approx(
        busy.bag("sofa").documents
    )
    assert not {market.SECRET, "settee"} & {*meanings["query"], *bags["query"]}
    nearest = vectors["id"][int(np.argmax(vectors["vector"].to_numpy() @ sofa["vector"]))]
    assert len(vectors) == len(busy) and nearest == busy.search("sofa", mode="semantic").hits[0].id


def test_an_index_with_no_feedback_exports_empty_tables(cold, tmp_path):
    cold.export(parquet=tmp_path / "out", synonyms=tmp_path / "synonyms.txt")
    assert pl.read_parquet(tmp_path / "out" / "bags.parquet").is_empty() and not (tmp_path / "synonyms.txt").read_text()


def test_opensearch_reads_the_synonyms(open_market, opensearch, tmp_path):
    open_market.set_rules({"synonyms": [{"from": "#1 tap, hot=>cold", "to": "faucet"}]})
    open_market.export(synonyms=tmp_path / "synonyms.txt")
    lines = (tmp_path / "synonyms.txt").read_text().splitlines()

    def analysed(text):
        body = {"tokenizer": "whitespace", "filter": [{"type": "synonym_graph", "synonyms": lines}], "text": text}
        return {token["token"] for token in call("POST", f"{opensearch}/_analyze", json=body)["tokens"]}

    assert analysed("couch") == {"couch", "sofa"} and "faucet" in analysed("#1 tap, hot=>cold") - analysed("hot")


def test_an_export_has_what_was_learned_and_replaces_the_last(open_market, alias):
    open_market.upsert([{"id": "a b/é", "title": "Makita red cordless drill"}])
    open_market.enrich()
    open_market.export(opensearch=alias, shards=2)
    (first,) = call("GET", f"{alias}/_alias")
    open_market.delete("sofa/0")
    open_market.export(opensearch=alias)
    assert first not in call("GET", f"{alias}*") and call("GET", f"{alias}/_count")["count"] == len(open_market)
    sofa, new = (own["_source"] for own in call("POST", f"{alias}/_mget", json={"ids": ["sofa/1", "a b/é"]})["docs"])
    assert "couch" in sofa["querybag"]["queries"] and market.SECRET not in sofa["querybag"]["queries"]
    assert np.linalg.norm(sofa["querybag"]["vector"]) == pytest.approx(1, abs=0.01)
    assert "category" not in new and new["querybag"]["inferred"]["category"].endswith("Drills")


def test_a_busy_engine_is_tried_again_and_a_refused_item_stops_the_swap(busy, opensearch, alias, monkeypatch):
    faults = [429, "item 429", None, "item 400"]

    def answer(request, forward):
        fault = faults.pop(0) if "_bulk" in request.path else None
        if not isinstance(fault, str):
            return (fault, {}) if fault else forward()
        status, reply = forward(request.body.split(b"\n", 2)[2])
        refused = {"status": int(fault[5:]), "error": {"type": "some_exception", "reason": "no"}}
        return status, reply | {"items": [{"index": refused}, *reply["items"]]}

    monkeypatch.setattr("querybag.engines.connection.PAUSES", (0, 0))
    with stand_in(opensearch, answer) as proxy:
        busy.export(opensearch=alias.replace(opensearch, proxy))
        before = call("GET", f"{alias}*")
        assert call("GET", f"{alias}/_count")["count"] == len(busy)
        with pytest.raises(querybag.EngineError, match=r"refused 'apple juice/0' \(some_exception"):
            busy.export(opensearch=alias.replace(opensearch, proxy))
    assert call("GET", f"{alias}*").keys() == before.keys() and faults == []


def test_an_export_never_replaces_a_sites_own_index(busy, site):
    with pytest.raises(querybag.EngineError, match="that is an index"):
        busy.export(opensearch=site)


@given(boutique.FILTERS)
def test_postgres_fills_the_page_under_any_filter(boutique_folder, table, written):
    index = querybag.open(boutique_folder)
    generation, vector = index._searcher().generation, index.understand("boots").vector
    found = Table(table).nearest(generation.space, vector, 20, read_filter(written, generation.columns))
    passing = {hit.id for hit in boutique.matches(index, "", filter=written)}
    assert set(found) <= passing and len(found) == min(20, len(passing))


def test_postgres_is_the_vector_lane_also_after_a_train(boutique_folder, table, tmp_path, monkeypatch):
    folder = shutil.copytree(boutique_folder, tmp_path / "index")
    own, remote = querybag.open(folder), querybag.open(folder, vectors=table)
    own.train(clicks=market.clicks("zorp", ["p1"], 9))
    own.upsert([{"id": "new", "title": "Sea kayak"}])
    narrow = {"brand": "Acme", "sizes": 40, "category": "Clothing > Knitwear"}
    assert len(remote.search("boots", 5, filter=narrow).hits) == len(own.search("boots", 5, filter=narrow).hits) > 2
    assert all(
        "shoes" in hit.fields["title"] or "boots" in hit.fields["title"] for hit in remote.search("footwear").hits
    )
    assert [ids(remote.search(query))[0] for query in ("canoe", "zorp")] == ["new", "p1"]
    with pytest.raises(querybag.EngineError, match="no such table"):
        querybag.open(folder, vectors=table + "2").search("boots")


def test_a_replica_takes_its_matches_by_meaning_from_postgres(site_folder, site, postgres, tmp_path):
    querybag.open(site_folder).export(bundle=tmp_path / "bundle", postgres=f"{postgres}#replica")
    assert querybag.open(tmp_path / "bundle", engine=site).search("notebook computer").total == 0
    replica = querybag.open(tmp_path / "bundle", engine=site, vectors=f"{postgres}#replica")
    hits = replica.search("notebook computer", filter={"brand": "Apple"}).hits
    assert hits and all(hit.fields["brand"] == "Apple" and "laptop" in hit.id for hit in hits)


def test_postgres_refuses_another_space_anothers_table_and_a_password(cold_folder, postgres, table, build):
    other = build(settings={"fields": {"cost": {"type": "text"}}}, name="other")
    with pytest.raises(querybag.EngineError, match="not from this index's encoder"):
        querybag.open(other._store.path, vectors=table).search("drill")
    with psycopg.connect(postgres) as database:
        database.execute("CREATE TABLE IF NOT EXISTS orders (id int)")
    with pytest.raises(querybag.EngineError, match="did not make"):
        other.export(postgres=f"{postgres}#orders")
    with pytest.raises(querybag.ConfigError, match="PGPASSWORD") as refusal:
        querybag.open(cold_folder, vectors=postgres.replace("@", ":s3cret@"))
    assert "s3cret" not in str(refusal.value)
