"""In front of a real OpenSearch."""

import base64
import json
import shutil
import time

import pytest
from hypothesis import given, settings

import querybag
from benchmarks.serving import serving
from querybag.schema.settings import POLICIES
from tests import boutique, market
from tests.engines import call, put, site_index, source, stand_in
from tests.shop import ids

STRICT = {"match": {"name": {"query": "{query}", "operator": "and"}}}


@pytest.fixture(autouse=True)
def no_silent_fallback(caplog, request):
    yield
    errors = [record for record in caplog.get_records("call") if record.name == "querybag"]
    assert "fails" in request.node.name or not errors


@pytest.fixture(scope="module")
def front(site_folder, site):
    return querybag.open(site_folder, engine=site)


@pytest.fixture
def changing(opensearch, site_folder, tmp_path):
    with site_index(opensearch, market.CATALOG) as address:
        yield querybag.open(shutil.copytree(site_folder, tmp_path / "copy"), engine=address), address


def kinds(results):
    return [action.kind for action in results.actions]


def lines(results):
    return {id_.split("/")[0] for id_ in ids(results)}


def test_a_build_from_the_engine_equals_one_from_a_file(site_folder, busy):
    assert querybag.open(site_folder).search("leather couch", 30) == busy.search("leather couch", 30)


def test_clicks_are_read_from_ubi_indexes(changing):
    index, address = changing
    put(
        f"{address}-queries",
        {n: {"query_id": f"q{n}", "user_query": q, "client_id": "c"} for n, q in enumerate(["zorp", "blick"])},
    )
    clicked = {"object": {"object_id": "sofa/1"}, "position": {"ordinal": 1}}
    events = [("add_to_cart", clicked), ("page_exit", {}), ("impression", {"object": {"object_id": "sofa/2"}})]
    put(
        f"{address}-events",
        {n: {"action_name": a, "query_id": "q0", "event_attributes": e} for n, (a, e) in enumerate(events)},
    )
    searched = {"action_name": "on_search", "query_id": "q9", "message_type": "QUERY", "message": "quonk"}
    put(
        f"{address}-events",
        {8: searched, 9: {"action_name": "item_click", "query_id": "q9", "event_attributes": clicked}},
    )
    (report,) = index.train(clicks=f"{address}-events", force=True).inputs
    assert (report.source, report.rows, report.used) == (f"{address}-events", 7, 6) and index.bag("quonk")
    assert [(problem.reason, problem.rows) for problem in report.skipped] == [("no id", 1)]  # the page_exit
    assert (index.bag("zorp").documents, index.bag("zorp").evidence) == ({"sofa/1": 1}, 3)
    assert "blick" in [row.query for row in index.insights().failing]


@pytest.mark.parametrize("policy", POLICIES)
def test_the_engines_hits_are_corrected_expanded_and_reranked(front, busy, policy):
    for query in ("cordles dril", "ikea fabric couch", "iphone", "case for iphone", "drill under $80"):
        assert ids(front.search(query, 3, mode=policy, engine_query=STRICT)) == ids(busy.search(query, 3))
    assert front.search("cordles dril", mode="engine", engine_query=STRICT).hits == []
    assert front.search("qzxv wkjh", mode=policy).total == 0


def test_each_policy_adds_matches_by_meaning_when_it_should(front):
    def blended(query):
        return ["blended" in kinds(front.search(query, mode=policy)) for policy in POLICIES]

    assert blended("footwear") == [True, True, True]  # the engine finds nothing
    assert blended("drill") == [False, True, True]  # a head query
    assert blended("aluminum") == [False, False, True]
    assert lines(front.search("footwear")) == {"shoes"}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("query", ["sofa", "lether sofs", "couch", "seating"])
def test_the_users_filters_hold_wherever_they_stand(front, policy, query):
    own = {"bool": {"must": [STRICT, {"term": {"Brand.raw": "Ikea"}}], "must_not": {"term": {"colour.raw": "red"}}}}
    results = front.search(query, 50, mode=policy, engine_query={"function_score": {"query": own}})
    assert results.hits and {(hit.fields["brand"], hit.fields["colour"] != "red") for hit in results.hits} == {
        ("Ikea", True)
    }


@pytest.mark.parametrize("text", ["{query}", "leather"])
def test_a_filter_on_the_very_word_that_was_typed_holds_too(front, text):
    own = {"bool": {"must": [{"match": {"name": text}}, {"match": {"Brand": "leather"}}]}}
    assert front.search("leather", mode="blend", engine_query=own).hits == []


def test_an_empty_query_browses_under_the_users_filters(front):
    own = {"query": {"bool": {"must": STRICT, "filter": {"term": {"Brand.raw": "Ikea"}}}}, "size": 1}
    assert set(ids(front.search("", engine_query=own))) == set(market.titled("Ikea"))


def test_totals_and_aggregations_pass_through_and_pages_join(front, site):
    body = {"query": {"match": {"name": "red black"}}, "aggs": {"most": {"max": {"field": "offer.price"}}}}
    direct, results = call("POST", f"{site}/_search", json=body), front.search("red black", 200, engine_query=body)
    assert (results.total, results.aggregations) == (direct["hits"]["total"]["value"], direct["aggregations"])
    pages = [front.search("red black", 30, offset, engine_query=body) for offset in range(0, results.total, 30)]
    assert len(pages) > 2 and [id_ for page in pages for id_ in ids(page)] == ids(results)
    assert "1234.5" not in str(results.hits)


def test_facets_and_sorting_are_the_engines(front, busy):
    asked = {"facets": ["brand", "category"], "filter": {"category": "Tools > Power Tools"}, "sort": "-price"}
    theirs, ours = (index.search("", 5, **asked) for index in (front, busy))
    assert (theirs.total, theirs.facets) == (ours.total, ours.facets)
    assert [hit.fields["price"] for hit in theirs.hits] == [hit.fields["price"] for hit in ours.hits]
    for value, count in front.search("drill", facets="price").facets["price"].items():
        assert front.search("drill", filter={"price": value}).total == count


@pytest.fixture(scope="module")
def exported_boutique(boutique_folder, opensearch):
    address = f"{opensearch}/test-boutique"
    querybag.open(boutique_folder).export(opensearch=address)
    yield querybag.open(boutique_folder, engine=address)
    call("DELETE", f"{address}-*")


@settings(max_examples=40)
@given(boutique.FILTERS.filter(lambda written: "ACME" not in str(written)))  # a keyword's case is the engine's affair
def test_a_filter_passes_the_same_in_the_engine(exported_boutique, written):
    theirs, ours = (
        exported_boutique.search("", 0, mode=mode, filter=written, collapse=False) for mode in ("best", "base")
    )
    assert theirs.total == ours.total


def test_an_unseen_document_is_ranked_from_its_fields_and_rules_hold(changing):
    index, address = changing
    put(address, {"new": source({"title": "Festool green cordless drill", "brand": "Festool", "price": "12.50"})})
    (hit,) = index.search("festool cordless drill", 1, highlight=True).hits
    assert (hit.id, hit.fields["price"], hit.highlights["title"][0]) == ("new", 12.5, (0, 7))
    assert "new" in ids(index.search("drill", 50))
    index.set_rules({"rule": [{"query": "drill", "pin": "sofa/0", "hide": "new"}]})
    results = index.search("drill", 50)
    assert ids(results)[0] == "sofa/0" and "new" not in ids(results) and results.total == len(results.hits)


def test_the_clauses_work_in_a_backends_own_query(site_folder, site):
    def search(query, parts):
        clauses = querybag.open(site_folder).understand(query).clauses
        match = {"bool": {"should": [{"match": {"name": query}}, *clauses.match]}}
        body = {"query": {"bool": {"must": match, "should": [c for part in parts for c in getattr(clauses, part)]}}}
        return [hit["_id"].split("/")[0] for hit in call("POST", f"{site}/_search?size=3", json=body)["hits"]["hits"]]

    assert search("couch", []) == ["sofa"] * 3
    assert search("milk chocolate", ["category"]) == ["milk chocolate"] * 3
    assert search("chocolate milk", ["category"]) == ["chocolate milk"] * 3
    assert search("stock pot without lid", ["entities"]) == ["stock pot"] * 3 != search("stock pot without lid", [])


@pytest.mark.parametrize(
    "part", ["querybag.ranking.ranker.Ranker.score", "querybag.understanding.interpreter.Interpreter._composed"]
)
def test_if_querybag_fails_the_engines_order_comes_back_marked(front, monkeypatch, part, caplog):
    monkeypatch.setattr(part, lambda *_: 1 / 0)
    results = front.search("red drill")
    assert kinds(results) == ["unranked"] and results.hits == front.search("red drill", mode="engine").hits != []
    assert "ZeroDivisionError" in caplog.text


def _cut_short(request, _):
    request.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n{"hits"')


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda *_: time.sleep(1), "no answer within 0.5 seconds"),
        (lambda *_: (401, {}), "login was refused"),
        (lambda *_: (200, b""), "empty, or not JSON"),
        (lambda *_: (200, {}), "no list of hits"),
        (lambda *_: (429, {"error": "busy"}), r"429 \(busy"),
        (_cut_short, "connection broke"),
    ],
)
def test_an_engines_fault_is_named(site_folder, site, opensearch, fault, message):
    with stand_in(opensearch, lambda r, forward: fault(r, forward) if "_search" in r.path else forward()) as proxy:
        index = querybag.open(site_folder, engine=site.replace(opensearch, proxy), timeout=0.5)
        with pytest.raises(querybag.EngineError, match=message):
            index.search("sofa")
    with pytest.raises(querybag.EngineError, match="cannot connect"):
        index.search("sofa")


def test_failed_shards_mark_a_search_and_stop_a_sync(site_folder, site, opensearch):
    def partly(request, forward):
        status, reply = forward()
        return status, reply | {"_shards": {"failed": 1}} if "_search" in request.path else reply

    with stand_in(opensearch, partly) as proxy:
        index = querybag.open(site_folder, engine=site.replace(opensearch, proxy))
        assert "partial" in kinds(index.search("sofa"))
        with pytest.raises(querybag.EngineError, match="shards failed"):
            index.sync(force=True)
    assert len(index) == len(market.CATALOG)


def test_credentials_come_from_the_environment_and_are_kept_nowhere(
    site, opensearch, command, tmp_path, encoder_folder
):
    login = base64.b64encode("ada:pässw0rd".encode()).decode()
    (tmp_path / "shop.toml").write_text(
        f"[columns]\ntitle = 'name'\n[encoder]\nname = '{encoder_folder}'\nprecision = 'fp32'"
    )
    with stand_in(
        opensearch, lambda r, on: on() if r.headers["Authorization"] == f"Basic {login}" else (401, {})
    ) as proxy:
        address = site.replace(opensearch, proxy)
        runs = [
            command(
                "build",
                "index",
                "--catalog",
                given,
                "--config",
                "shop.toml",
                QUERYBAG_ENGINE_USER="ada",
                QUERYBAG_ENGINE_PASSWORD=word,
            )
            for given, word in (
                (address, "pässw0rd"),
                (address, "pässw0rd2"),
                (address.replace("//", "//ada:pässw0rd@"), ""),
            )
        ]
    assert [run.returncode for run in runs] == [0, 2, 2] and "refused" in runs[1].stderr
    written = b"".join(path.read_bytes() for path in (tmp_path / "index").rglob("*") if path.is_file())
    for text in (written, *((run.stdout + run.stderr).encode() for run in runs)):
        assert b"ssw0rd" not in text and login.encode() not in text


def test_sync_follows_changes_and_deletions(changing, command, tmp_path):
    index, address = changing
    assert vars(index.sync()) == {"changed": 0, "deleted": 0, "embedded": 0}
    put(
        address,
        {"new": source({"title": "Sea kayak"}), "sofa/0": source(market.BY_ID["sofa/0"] | {"price": 1}), "sofa/2": {}},
    )
    call("DELETE", f"{address}/_doc/sofa%2F1?refresh=true")
    index.upsert([{"id": "sofa/3", "price": 2}])
    done = command("sync", tmp_path / "copy", "--engine", address, "--json")
    assert json.loads(done.stdout) == {"changed": 3, "deleted": 2, "embedded": 1}
    found = index.documents(["new", "sofa/0", "sofa/1", "sofa/2", "sofa/3"])
    assert {id_: own.get("price") for id_, own in found.items()} == {
        "new": None,
        "sofa/0": 1,
        "sofa/3": market.BY_ID["sofa/3"]["price"],
    }
    call("POST", f"{address}/_delete_by_query?refresh=true", json={"query": {"exists": {"field": "category"}}})
    with pytest.raises(querybag.InputError, match="nothing was changed"):
        index.sync()
    assert index.sync(force=True).deleted > 100 and len(index) == 1


def test_evaluate_compares_the_policies_with_the_engine_alone(front, tmp_path):
    judged = [
        {"query": query, "id": id_}
        for query in ("couch", "sofs", "leather")
        for id_ in market.titled("leather", "sofa")
    ]
    evaluation = front.evaluate(judgments=judged, report=tmp_path / "report.html")
    assert evaluation.leader == "first" and {"engine", *POLICIES} <= evaluation.metrics.keys()
    assert evaluation.differences["engine"]["ndcg@10"].mean > 0.2
    assert "for <b>engine</b>" in (tmp_path / "report.html").read_text()


def test_a_replica_serves_a_bundle_and_swaps_it(changing, tmp_path, opensearch):
    (index, site), bundle = changing, tmp_path / "bundle"
    index.export(bundle=bundle, opensearch=f"{site}-out")
    assert b"Ikea red leather sofa" not in b"".join(path.read_bytes() for path in bundle.rglob("*") if path.is_file())
    for address in (site, f"{site}-out"):  # without vectors in its hits, and with
        replica = querybag.open(bundle, engine=address)
        assert set(ids(replica.search("ikea fabrik couch", 3))) == set(market.titled("Ikea", "fabric"))
        assert lines(replica.search("iphone", 5)) == {"iPhone"} and lines(replica.search("settee", 4)) == {"sofa"}
        assert replica.understand("makita drill").category == index.understand("makita drill").category != {}
    assert replica.understand("sofa").specificity == pytest.approx(index.understand("sofa").specificity, abs=0.03)
    hits = [{"id": "a", "title": "Leather case"}, {"id": "b", "title": "Leather sofa"}]
    assert ids(querybag.open(bundle).rerank("couch", hits)) == ["b", "a"]
    with pytest.raises(querybag.InputError, match="read-only"):
        replica.delete("sofa/0")

    with serving(bundle, "--engine", site) as service, service.client() as client:
        asked = {"query": "zorp"}
        assert client.post("/search", json=asked).json()["total"] == 0
        assert client.post("/search", json=asked | {"engine_query": {"match_all": {}}}).status_code == 401
        index.train(clicks=market.clicks("zorp", ["laptop/3"], 9), force=True)
        index.export(bundle=tmp_path / "next")
        shutil.copy(tmp_path / "next" / "querybag-bundle.json", bundle)  # before its files, as a careless copy would
        assert client.post("/search", json=asked).json()["model"] == 1
        shutil.copytree(tmp_path / "next", bundle, dirs_exist_ok=True)
        found = client.post("/search", json=asked).json()
        assert (found["model"], found["hits"][0]["id"]) == (2, "laptop/3")
        call("DELETE", site)
        failed = client.post("/search", json=asked)
        assert failed.status_code == 502 and opensearch not in failed.text


@pytest.mark.parametrize("address", ["localhost:9200/a", "http://localhost:9200", "http://localhost:9200/"])
def test_a_bad_address_is_named(cold_folder, address):
    with pytest.raises(querybag.ConfigError, match="no index's address"):
        querybag.open(cold_folder, engine=address)


def test_an_engines_mode_needs_an_engine(cold):
    with pytest.raises(querybag.InputError, match="through an engine"):
        cold.search("a", mode="blend")
