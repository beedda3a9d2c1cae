"""Changes to a live index: documents, models and what is forgotten."""

import json
import random
import shutil

import numpy as np
import pytest

import querybag
from querybag.encoders.encoder import Encoder
from querybag.schema.results import as_json
from querybag.schema.settings import MODES
from querybag.store.growth import appended
from querybag.store.records import load_record, save_record
from querybag.store.vectors import Vectors
from tests import boutique, market
from tests.boutique import matches
from tests.shop import ids

QUERIES = ["sofa", "couch", "drill", "nike shoes", "gifts", "leather", market.SECRET, ""]


@pytest.fixture
def changing(boutique_folder, tmp_path):
    return shutil.copytree(boutique_folder, tmp_path / "boutique")


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def answers(index):
    return [as_json(index.search(query, 30, facets=["brand"])) | {"model": 0} for query in QUERIES]


def test_any_run_of_changes_gives_what_a_fresh_build_has(changing, build):
    writer, reader, draw = querybag.open(changing), querybag.open(changing), random.Random(2)
    truth = {row["id"]: row for row in boutique.CATALOG}
    for step in range(60):
        number = draw.choice([draw.randrange(12), draw.randrange(1600)])
        id_, kind = f"p{number}", draw.random()
        if kind < 0.3:
            assert writer.delete([id_]).changed == (truth.pop(id_, None) is not None)
        elif kind < 0.6 and id_ in truth:
            truth[id_] = truth[id_] | {"price": step}
            writer.upsert([{"id": id_, "price": step}])
        else:
            truth[id_] = boutique.product(number, draw)
            writer.upsert([truth[id_]])
        if step == 30:
            assert writer.compact() and not writer.compact()
        assert ids(reader.search("", filter={"id": id_})) == [id_] * (id_ in truth) and len(reader) == len(truth)
    fresh = build(list(truth.values()), settings=boutique.CONFIG)
    for index in (reader, querybag.open(changing)):
        assert matches(index, "", sort="title") == matches(fresh, "", sort="title")
        assert index.search("", facets=boutique.FACETS).facets == fresh.search("", facets=boutique.FACETS).facets
        assert matches(index, "boots", mode="base") == matches(fresh, "boots", mode="base")
        ours, theirs = ({hit.id: hit.score for hit in matches(i, "red mug", mode="keyword")} for i in (index, fresh))
        assert ours == pytest.approx(theirs, rel=0.01)  # the mean length of a title is that of the last compaction


@pytest.mark.parametrize("compacted", [False, True])
def test_a_new_documents_words_and_values_are_known_at_once(open_market, compacted):
    assert open_market.understand("makito").corrected == "makita"
    open_market.upsert(
        {"id": "n", "title": "Makito qzxvk kayak XR-5521", "brand": "Makito", "category": "Boats > Small"}
    )
    assert not compacted or open_market.compact()
    for query in ("makito", "qzxvk", "canoe", "r552"):
        assert [(hit.id, hit.related) for hit in open_market.search(query, 1).hits] == [("n", False)]
    assert open_market.search("", filter={"category": "Boats"}, facets="brand").facets == {"brand": {"Makito": 1}}


def test_a_deleted_document_comes_from_no_lane_and_still_teaches(open_market):
    gone = market.titled("leather", "sofa")
    open_market.set_rules({"rule": [{"query": "couch", "pin": gone[0]}]})
    assert open_market.delete([*gone, "never there"]).unchanged == 1
    assert open_market.upsert([{"id": gone[0], "price": 1}]).unchanged == 1
    for step in (lambda: None, open_market.compact, open_market.train):
        step()
        for query in ("leather couch", "couch", "", gone[0]):
            for mode in MODES:
                results = open_market.search(query, 500, mode=mode, facets=["id"])
                assert not set(gone) & {*ids(results), *results.facets["id"], *results.understanding.hint.options}
    assert open_market.bag("leather couch").evidence > 40


def test_what_has_left_is_no_longer_suggested(open_market):
    assert {"couch", "circular saw"} <= set(open_market.suggest("c", 50))
    open_market.delete(market.titled("sofa"))
    assert open_market.suggest("cou") == open_market.suggest("ashl") == [] and open_market.suggest("circ")


def test_an_emptied_catalog_answers_and_fills_again(open_market):
    open_market.delete(list(market.BY_ID))
    assert [open_market.search(query, mode=mode).hits for query in ("sofa", "") for mode in MODES] == [[]] * 8
    with pytest.raises(querybag.InputError, match="Every document"):
        open_market.train()
    open_market.upsert([market.BY_ID["sofa/0"]])
    assert ids(open_market.search("couch")) == ["sofa/0"]


def test_a_price_or_stock_change_embeds_nothing(changing, monkeypatch):
    index, row = querybag.open(changing), boutique.CATALOG[0]
    monkeypatch.setattr(Encoder, "documents", None)
    assert index.upsert([row]).changed == 0
    assert index.upsert([row | {"price": "$7.50", "stock": "sold out"}, {"id": "p1", "stock": True}]).changed == 2
    assert ids(index.search("", filter={"price": 7.5, "stock": "sold out"})) == ["p0"]
    assert ids(index.search("", filter={"stock": True})) == ["p1"]
    assert index.documents("p1")["p1"]["title"] == boutique.CATALOG[1]["title"]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"title": "a"}, "row 2: no id"),
        ({"id": "unknown", "price": 1}, "needs a title"),
        ({"id": "sofa/0", "price": "cheap"}, "not a number"),
        ({"id": "sofa/0", "cost": 3}, "no field that the index keeps"),
    ],
)
def test_a_bad_upsert_changes_nothing(busy, bad, message):
    with pytest.raises(querybag.InputError, match=message):
        busy.upsert([{"id": "new", "title": "kayak"}, bad])
    assert busy.documents(["new"]) == {}


def test_compaction_is_automatic(changing):
    index, (before,) = querybag.open(changing), changing.glob("generations/*")
    index.upsert([{"id": f"p{number}", "price": 999} for number in range(499)])
    assert before.exists()
    index.delete("p1400")
    assert not before.exists() and not index.status().compaction_due
    assert index.search("", filter={"price": 999}, collapse=False).total == 499


def test_another_process_changes_an_open_index(open_market, market_copy, command, tmp_path):
    (tmp_path / "new.csv").write_text("ID;Title;Price\nk;Sea kayak;12,50\nsofa/1;;9\n")
    assert json.loads(command("upsert", market_copy, "new.csv", "--json").stdout)["embedded"] == 1
    assert open_market.search("kayak").hits[0].fields == {"title": "Sea kayak", "price": 12.5}
    assert "1 deleted" in command("delete", market_copy, "k").stdout
    assert "k" not in ids(open_market.search("kayak"))
    found = command("search", market_copy, "-sofa", "--sort", "price", "--filter", '{"price": {"lt": 99}}', "--json")
    assert json.loads(found.stdout)["hits"][0]["id"] == "sofa/1"


@pytest.mark.parametrize("work", ["train", "build", "compact"])
def test_no_change_is_lost_during_long_work(open_market, market_copy, config, work):
    other, done = querybag.open(market_copy), []
    other.upsert([{"id": "sofa/5", "price": 1}])

    def meanwhile(stage, *_):
        if stage == "Publishing" and not done:
            done.append(other.upsert([{"id": "late", "title": "Sea kayak", "colour": "red"}]))
            other.delete("sofa/0")
            other.record(clicks=[{"query": "boat", "id": "late"}])

    if work == "build":  # and into another space, without the colour
        encoder = {"encoder": config["encoder"] | {"document_prefix": "product: "}}
        querybag.build(market_copy, market.CATALOG, config=encoder, progress=meanwhile)
    else:
        getattr(open_market, work)(progress=meanwhile)
    for index in (other, querybag.open(market_copy)):
        assert ids(index.search("canoe", 1, mode="base")) == ["late"] and index.documents("sofa/0") == {}
        assert ("colour" in index.documents("late")["late"]) == (work != "build")
    other.train(force=True)
    assert other.bag("boat").documents == {"late": 1}


def test_a_rollback_restores_the_model_and_not_the_catalog(open_market, market_copy, command):
    with pytest.raises(querybag.InputError, match="none to go back to"):
        open_market.rollback()
    before = open_market.understand("ryobi drill")
    open_market.upsert([{"id": f"k{n}", "title": "Sea kayak", "brand": "Aaa", "category": "Boats"} for n in range(40)])
    open_market.train(clicks=market.clicks("zorp", ["k1"], 9), force=True)
    assert (open_market.search("zorp").model, ids(open_market.search("zorp"))[0]) == (2, "k1")
    assert open_market.search("zorp", model=1).total == 0
    assert command("rollback", market_copy).stdout == "Model 1 is live.\n"
    after = open_market.understand("ryobi drill")
    assert (after.entities, after.category) == (before.entities, before.category)
    assert open_market.search("zorp").total == 0 and open_market.search("kayak").total == 40
    assert open_market.rollback(2) == open_market.status().model == 2


def test_forgetting_equals_never_having_had(build, tmp_path, command):
    secret = {"id": "x", "title": "Wojtek's velvet sofa", "brand": "Wojtekmeble", "category": "Home > Velvet"}
    theirs = [row for row in market.LOG if row.get("user") == "one"]
    log = [row for row in market.LOG if row not in theirs]
    judged = [{"query": "velvet", "id": "x"}]
    index = build([*market.CATALOG, secret], clicks=market.LOG + market.clicks("sofa", ["x"], 30), judgments=judged)
    done = command("forget", "index", "--user", "one", "--document", "x", "--json")
    assert json.loads(done.stdout) == {"events": len(theirs) + 30, "judgments": 1, "documents": 1}
    assert "x" not in ids(index.search("velvet sofa"))
    training = index.train(clicks=theirs)  # an overlapping export does not bring them back
    assert training.published and training.inputs[0].skipped[0].reason == "its user was forgotten"
    assert answers(index) == answers(build(market.CATALOG, "never", clicks=log))
    assert list(index.status().models) == [2]
    left = stored_bytes(tmp_path / "index").lower()
    assert b"wojtek" not in left and market.SECRET.encode() not in left and b"leather couch" in left


def test_old_events_are_erased_by_the_retention_setting(build, tmp_path):
    def click(query, day):
        return [{"query": query, "id": "tub", "timestamp": day}]

    index = build(
        clicks=click("ancient soak", "2020-01-01") + click("older soak", "2020-03-01"), settings={"retention_days": 30}
    )
    assert index.bag("ancient soak") is None and index.bag("older soak")
    index.train(clicks=click("new soak", "2020-05-01"))
    assert index.bag("older soak") is None and index.bag("new soak")
    assert b"older soak" not in (tmp_path / "index" / "querybag.sqlite").read_bytes()


def test_a_recorded_click_from_the_future_is_refused(open_market):
    (report,) = open_market.record(clicks=[{"query": "a", "id": "sofa/0", "timestamp": "2099-01-01"}])
    assert (report.used, report.skipped[0].reason) == (0, "the timestamp is in the future")


def test_variants_are_compared_by_their_searches(open_market, tmp_path):
    draw, events = random.Random(0), []
    for number in range(500):
        mode, chance = ("best", 0.6) if number % 5 < 3 else ("keyword", 0.3)
        shared = {"query": "sofa", "id": "sofa/0", "user": number, "position": 2}
        shared["query_id"] = open_market.search("sofa", 0, mode=mode).query_id
        events += [shared | {"action": "impression", "position": 1}, *[shared] * 2 * (draw.random() < chance)]
    open_market.record(clicks=events)
    variants = open_market.evaluate(report=tmp_path / "report.html").variants
    assert variants == open_market.evaluate(clicks=events).variants
    assert [(name, variant.searches) for name, variant in variants.items()] == [("best-v1", 300), ("keyword-v1", 200)]
    rates = [variant.metrics["click_rate"] for variant in variants.values()]
    assert sum(rate * n for rate, n in zip(rates, (300, 200), strict=True)) == pytest.approx((len(events) - 500) / 2)
    assert variants["best-v1"].metrics["mrr"] == pytest.approx(rates[0] / 2)
    gap, error = (
        variants["keyword-v1"].differences["click_rate"],
        sum(r * (1 - r) / n for r, n in zip(rates, (300, 200), strict=True)) ** 0.5,
    )
    assert (gap.mean, gap.high - gap.mean) == pytest.approx((rates[1] - rates[0], 1.96 * error))
    assert "Variants in the log" in (tmp_path / "report.html").read_text()


def test_a_mapped_array_grows_in_place_and_its_file_stays(tmp_path):
    vectors = Vectors.of(np.random.default_rng(0).normal(size=(2000, 384)))
    save_record(vectors, tmp_path / "v", with_room=True)
    codes = load_record(Vectors, tmp_path / "v").codes
    grown, outgrown = appended(codes, codes[:100]), appended(appended(codes, codes[:100]), codes[:100])
    assert np.shares_memory(grown, codes) and not np.shares_memory(outgrown, codes)
    assert np.array_equal(outgrown, np.vstack([vectors.codes, codes[:100], codes[:100]]))
    assert not load_record(Vectors, tmp_path / "v").codes.base[codes.size :].any()
