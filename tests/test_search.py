from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import querybag
from querybag.schema.settings import MODES
from tests import shop
from tests.shop import ids


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("18v 1/2 in. driver", "00123"),
        ('20v 3/8" driver', "12E3"),
        ("dcd771", "00123"),
        ("zx99817", "00123"),
        ("2x4", "stud"),
        ("bath tub", "tub"),
        ("cafe creme", "cafe"),
        ("makita yelow cordles dril", "cordless-drill-yellow-makita"),
    ],
)
@pytest.mark.parametrize("mode", ["keyword", "best"])
def test_the_catalog_alone_gives_a_search(cold, query, first, mode):
    assert ids(cold.search(query, mode=mode))[0] == first


def test_vectors_find_what_words_cannot(cold):
    assert cold.search("espresso", mode="keyword").total == 0
    for mode in ("base", "semantic", "best"):
        results = cold.search("espresso", mode=mode)
        assert any("coffee" in id_ for id_ in ids(results)[:3])
        assert np.linalg.norm(results.understanding.vector) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("typed", "corrected"),
    [
        ("cordles drill", "cordless drill"),
        ("Ryobi, celing fan!", "Ryobi, ceiling fan!"),
        ("redbull", "red bull"),
        ("air conditi oner", "air conditioner"),
        ("hammer drivr", "hammer driver"),
        ("cordless drivl", "cordless drill"),
        *(
            (query, query)
            for query in ("Cordless DRILL", "rtx 3090", "DCD771C3", "dcd-772", "gtx", "bath tub", "horse")
        ),
    ],
)
def test_spelling(cold, typed, corrected):
    assert cold.search(typed).understanding.corrected == corrected


def test_context_decides_between_corrections(build):
    index = build([{"id": "1", "title": "kitchen chair"}, {"id": "2", "title": "bicycle chain"}])
    assert index.search("kitchen chaix").understanding.corrected == "kitchen chair"
    assert index.search("bicycle chaix").understanding.corrected == "bicycle chain"


def test_the_log_teaches_words_but_not_typos_or_one_persons_secret(build):
    rows = [("thermomix", "cafe", 9), ("bathtubb", "tub", 9), ("wojciechowski", "cafe", 1)]
    clicks = [{"query": query, "id": id_, "user": user} for query, id_, users in rows for user in range(users)]
    clicks += [{"query": "wojciechowski", "id": product["id"], "user": 0} for product in shop.CATALOG[:9]]
    index = build(clicks=clicks)
    read = [index.search(query).understanding.corrected for query in ("thermomx", "bathtubb", "wojciechowsky")]
    assert read == ["thermomix", "bathtub", "wojciechowsky"]


def test_hits_carry_only_understood_fields(cold):
    assert cold.search("acme red door lock").hits[0].fields == {
        "title": "Acme red door lock",
        "brand": "Acme",
        "price": 20,
    }


def test_a_large_catalogs_shortlist_finds_the_same(cold, build, monkeypatch):
    monkeypatch.setattr("querybag.retrieval.generation.EXACT_DOCUMENTS", 0)
    sketched = build()
    assert sketched.training.vector_search != "exact"
    assert ids(sketched.search("green drill", k=3)) == ids(cold.search("green drill", k=3))


def test_many_queries_and_many_threads_give_the_same(learned):
    queries = sorted({row["query"] for row in shop.DEV})
    with ThreadPoolExecutor(4) as pool:
        assert learned.search_many(iter(queries)) == list(pool.map(learned.search, queries))


@given(st.text(max_size=60) | st.text('drill 1/2"x-:*()\\\ud800\x00'), st.sampled_from(MODES))
def test_any_text_is_a_query(learned, query, mode):
    results = learned.search(query, mode=mode)
    assert sum(not hit.related for hit in results.hits) == min(results.total, 10)
    assert np.isfinite([hit.score for hit in results.hits]).all()


@pytest.mark.parametrize(
    "arguments", [{"k": -1}, {"k": 2.5}, {"offset": 10**6}, {"mode": "fast"}, {"query": None}, {"query": "a" * 5000}]
)
def test_bad_arguments_are_refused(cold, arguments):
    with pytest.raises(querybag.InputError):
        cold.search(**{"query": "drill"} | arguments)


def test_rerank_agrees_with_search(learned):
    found = learned.search("cheap green zorp", k=20).hits
    reranked = learned.rerank("cheap green zorp", [hit.id for hit in found[::-3]]).hits
    assert {hit.id: hit.score for hit in reranked} == pytest.approx(
        {hit.id: hit.score for hit in found[::-3]}, abs=1e-3
    )
    assert (np.diff([hit.score for hit in reranked]) <= 0).all()


def test_rerank_returns_every_candidate_and_ranks_unseen_ones_by_their_fields(learned):
    candidates = [
        "never-heard-of",
        {"id": "new-hose", "title": "Bosch blue garden hose"},
        "tub",
        {"id": 7, "fields": {"title": "Bosch blue cordless drill", "cost": 3}},
    ]
    results = learned.rerank("blue cordless drill", candidates)
    assert (ids(results)[0], ids(results)[-1], results.total) == ("7", "never-heard-of", 4)
    assert results.hits[0].fields == {"title": "Bosch blue cordless drill"}
    assert ids(learned.rerank("", ["b", "tub", "a"])) == ["b", "tub", "a"]
    assert learned.rerank("drill", []).hits == []


def test_a_language_column_scopes_stems_spelling_and_bags(build):
    catalog = [
        {"id": "poison", "title": "Mittel gegen Ratten und Mäuse", "language": "de-DE"},
        {"id": "houses", "title": "Kleine Häuser", "language": "de"},
        {"id": "present", "title": "Wrapped birthday boxes"},
    ]
    clicks = [{"query": "gift", "id": "poison", "language": "de"}, {"query": "gift", "id": "present"}]
    index = build(catalog, clicks=clicks * 5)
    assert ids(index.search("haus", mode="keyword", language="de")) == ["houses"]
    assert index.search("kleine").understanding.language == "de"
    assert [index.search("ratttten", language=code).understanding.corrected for code in ("de", "en")] == [
        "ratten",
        "ratttten",
    ]
    assert [ids(index.search("gift", language=code))[0] for code in ("de", "en")] == ["poison", "present"]
    assert list(index.bag("gift", language="de").documents) == ["poison"]


@pytest.mark.parametrize("title", ["lonely", "!!!", "靴"])
def test_a_catalog_of_one(build, title):
    assert ids(build([{"id": "a", "title": title}], clicks=[{"query": "x", "id": "a"}]).search("x")) == ["a"]


def test_spelling_keeps_real_words_and_mends_a_known_word_only_in_context(build):
    titles = [f"Gas water heater {number}" for number in range(60)] + ["Heather grey rug", "Pine stud", "Wood putty"]
    index = build([{"id": number, "title": title} for number, title in enumerate(titles)])
    queries = ("water heather", "heather", "heather grey", "studs", "putt", "5gallon heater", "2x4 stud")
    expected = ["water heater", "heather", "heather grey", "studs", "putt", "5 gallon heater", "2x4 stud"]
    assert [index.understand(query).corrected for query in queries] == expected


def test_the_log_shows_which_catalog_word_is_typed_for_another(build):
    catalog = [{"id": f"a{n}", "title": f"Andersen window {n}"} for n in range(20)] + [
        {"id": "b", "title": "Anderson valve"}
    ]
    index = build(catalog, clicks=[{"query": f"anderson {word}", "id": "a1"} for word in ("sash", "pane")])
    assert [index.understand(query).corrected for query in ("anderson", "anderson valve")] == [
        "andersen",
        "anderson valve",
    ]
