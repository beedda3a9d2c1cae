"""Nonsense, ids and model numbers, highlights and explanations."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from querybag.schema.settings import MODES
from tests.shop import ids


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "query", ["qzxv wkjh", "asdfghjkl", "asdf", "xq7z9k", "flurbnax glorptastic", "zzqx 18", "jdhfk for"]
)
def test_nonsense_finds_nothing(either, query, mode):
    results = either.search(query, mode=mode, facets=["brand"])
    assert (results.hits, results.total, results.facets) == ([], 0, {"brand": {}})


def test_a_word_that_no_document_has_matches_by_meaning_and_not_everything(stall):
    results = stall.search("couch", k=200, sort="price")
    assert results.total >= 6 and all("sofa" in hit.fields["title"] for hit in results.hits[: results.total])


def test_the_thing_itself_is_not_dropped_to_match_all_of_a_colour(either):
    results = either.search("black kayak")
    assert "relaxed" not in [action.kind for action in results.actions]
    assert results.total < either.search("black").total


def test_a_stray_click_makes_no_match(open_market):
    open_market.train(clicks=[{"query": "sofa", "id": "apple juice/0", "user": "stray"}], force=True)
    assert "sofa" in open_market.search("sofa", sort="price").hits[0].fields["title"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("query", "id_"),
    [
        *(("00123", "00123"), ("12e3", "12E3"), (" stud ", "stud"), ("acme-red", None), ("door-lock-red-acme",) * 2),
        *(("ZX-99817", "00123"), ("zx99817", "00123"), ('"ZX 99817"', "00123"), ("zx-998", "00123"), ("9817", "00123")),
        *(("DCD771", "00123"), ("dcd-771-c2", "00123"), ("cd77", "00123"), ("dewalt dcd99", "12E3"), ("996b", "12E3")),
    ],
)
def test_an_id_a_sku_or_part_of_a_model_number_comes_first(cold, query, id_, mode):
    first = cold.search(query, mode=mode, explain=True).hits[0]
    assert (first.id, first.related) == (id_, False) if id_ else "exact id or SKU" not in first.explanation.lanes


def test_an_exact_id_obeys_the_filter(cold):
    assert "00123" not in ids(cold.search("00123", filter={"brand": "Acme"}))


@pytest.mark.parametrize(
    "query", ['"red drill', '"red" "drill"', "red:drill", "red -drill", "-red drill", "red* (drill"]
)
def test_query_syntax_is_just_text(cold, query):
    assert set(ids(cold.search(query, k=3))) == set(ids(cold.search("red drill", k=3)))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("cordles drills for ryobi", ["Ryobi", "cordless", "drill"]),
        ("bath tub acrylic", ["Acrylic", "bathtub"]),
        ("CAFE creme", ["Café", "crème"]),
        ("cd77", ["CD77"]),
        ("half 1/2 inch hammer", ['1/2"', "hammer"]),
    ],
)
def test_highlights_are_offsets_in_the_field(cold, query, words):
    (hit,) = cold.search(query, k=1, highlight=True).hits
    assert [hit.fields["title"][start:end] for start, end in hit.highlights["title"]] == words


@given(
    st.sampled_from(["red zorp", "drill", "hose under $5", "00123", ""]),
    st.sampled_from(MODES),
    st.sampled_from([0, 15]),
)
def test_an_explanations_moves_add_up_to_the_score(learned, query, mode, offset):
    for rank, hit in enumerate(learned.search(query, 5, offset, mode, explain=True).hits, offset + 1):
        assert hit.explanation.rank == rank and hit.explanation.lanes
        assert hit.related or sum(hit.explanation.moves.values()) == pytest.approx(hit.score, abs=0.01)
        assert learned.explain(query, hit.id, 5, offset, mode) == hit.explanation


def test_an_explanation_names_what_lifted_a_hit(busy):
    found = busy.search("couch", explain=True).hits[0].explanation
    assert "bags" in found.lanes and found.moves["feedback"] > 0


def test_a_missing_document_is_traced_to_its_stage(open_market):
    index = open_market
    index.upsert([{"id": f"sofa/{n}", "group": "g"} for n in (0, 1)])
    index.delete("sofa/2")
    index.set_rules({"rule": [{"hide": "sofa/3"}]})

    def stage(id_, **options):
        return index.explain("sofa", id_, **options).stage

    assert [stage("nothing"), stage("sofa/2"), stage("sofa/3")] == ["catalog", "catalog", "hidden"]
    assert stage("sofa/4", filter={"brand": "Ikea"}) == "filter"
    assert sorted(stage(f"sofa/{n}") for n in (0, 1)) == ["collapsed", "shown"]
    third = index.search("sofa").hits[2].id
    assert (stage(third, k=2), index.explain("sofa", third, k=2).rank) == ("page", 3)
    assert {stage(hit.id, k=1) for hit in index.search("", 500, filter={"price": {"lt": 100}}).hits} == {
        "retrieval",
        "threshold",
    }
