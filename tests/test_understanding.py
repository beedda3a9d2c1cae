import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from querybag.schema.results import as_json
from tests import market


def entities(index, query):
    return {(e.type, e.value, query[e.start : e.end]) for e in index.understand(query).entities}


def equivalents(index, query):
    return [other.query for other in index.understand(query).equivalents]


def test_a_search_and_a_file_of_queries_understand_as_one_call_does(either):
    meaning = either.understand("ryobi cordles drill")
    assert meaning.corrected == "ryobi cordless drill"
    assert np.linalg.norm(meaning.vector) == pytest.approx(1, abs=1e-3)
    assert meaning == either.search(meaning.query).understanding == either.understand_many(["x", meaning.query])[1]


def test_specificity_follows_the_need_and_not_the_length(either):
    figure = {
        query: either.understand(query).specificity
        for query in ("drill", "ryobi cordless drill", "shoes that would fit men", "nike red men's running shoes")
    }
    assert figure["drill"] < figure["ryobi cordless drill"]
    assert figure["shoes that would fit men"] < min(
        figure["nike red men's running shoes"], figure["ryobi cordless drill"]
    )


def test_evidence_moves_a_reading_from_the_prediction_to_the_bag(build):
    sofas = market.titled("sofa")
    log = market.clicks("red wrench", sofas, 1) + market.clicks("blue saw", sofas, 60)
    index = build(market.CATALOG, clicks=log)
    share = {
        query: sum(c.probability for c in index.understand(query).categories if c.value == "Home")
        for query in ("black laptop", "red wrench", "blue saw")
    }
    assert share["black laptop"] < 0.1 < share["red wrench"] < 0.8 < share["blue saw"]
    assert index.understand("blue saw").specificity == pytest.approx(index.bag("blue saw").specificity, abs=0.02)


def test_the_journey_is_the_share_of_converting_sessions_that_converted_here(busy):
    journeys = [busy.understand(query).journey for query in ("power tools", "circular saw", "sofa")]
    assert journeys == [0.25, 1.0, None]


def test_categories_back_off_and_then_abstain(either):
    chosen = [either.understand(q).category.get("category") for q in ("cordless drill", "nestle", "xqzv wrtkp")]
    assert chosen == ["Tools > Power Tools > Drills", "Grocery", None]
    assert not either.understand("xqzv wrtkp").categories
    assert not either.understand("red").category


def test_any_field_can_be_a_category(build):
    catalog = [{"id": row["id"], "title": row["title"], "aisle": row["category"]} for row in market.CATALOG]
    meaning = build(catalog, settings={"fields": {"aisle": {"type": "category"}}}).understand("pipe wrench")
    assert meaning.category == {"aisle": "Tools > Hand Tools > Wrenches"}
    assert {(c.field, c.level) for c in meaning.categories if c.probability > 0.6} == {("aisle", n) for n in (1, 2, 3)}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("apple laptop", {("brand", "Apple", "apple"), ("product_type", "laptop", "laptop")}),
        ("apple juice", {("product_type", "apple juice", "apple juice")}),
        ("case for iphone", {("product_type", "case", "case")}),
        (
            "RED sofa under $450",
            {("colour", "red", "RED"), ("product_type", "sofa", "sofa"), ("price", "<= 450", "under $450")},
        ),
        ("pot without a lid", {("product_type", "pot", "pot"), ("negation", "lid", "without a lid")}),
        (
            "makitta 18v drill",
            {("brand", "Makita", "makitta"), ("quantity", "18 volt", "18v"), ("product_type", "drill", "drill")},
        ),
        ("ﬁne™ Ｒyobi saw", {("brand", "Ryobi", "Ｒyobi"), ("product_type", "saw", "saw")}),
        ("lenovolaptop", {("brand", "Lenovo Group", "lenovo"), ("product_type", "laptop", "laptop")}),
        (
            "black and decker wrench",
            {("brand", "Black & Decker", "black and decker"), ("product_type", "wrench", "wrench")},
        ),
    ],
)
def test_entities(either, query, expected):
    assert entities(either, query) == expected


def test_an_entity_says_whether_it_was_typed_as_the_catalog_has_it(stall):
    exact = [
        stall.understand(f"{brand} laptop").entities[0].exact for brand in ("LENOVO group", "lenovo", "lenvo group")
    ]
    assert exact == [True, False, False]


def test_segments(stall):
    assert stall.understand("cheap ryobi circular saw 18 volt").segments == [
        "cheap",
        "ryobi",
        "circular saw",
        "18 volt",
    ]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("mens tshirts", "t-shirts for men", True),
        ("milk chocolate", "chocolate milk", False),
        ("iphone 6", "iphone 7", False),
        ("pot with lid", "pot without lid", False),
        ("red sofa", "blue sofa", False),
        ("drill", "ryobi cordless drill", False),
        ("case for iphone", "iphone case", True),
        ("case for iphone", "iphone with case", False),
        ("mens shoes", "womens shoes", False),
    ],
)
def test_equivalence(either, one, other, same):
    assert either.compare(one, other) == either.compare(other, one)
    assert either.compare(one, other).equivalent == same
    assert same or other not in equivalents(either, one)


def test_the_bar_rises_with_specificity(busy):
    assert busy.compare("gifts", "nike").bar < busy.compare("iphone 6", "iphone 7").bar


def test_a_class_has_a_canonical_query_and_pools_its_evidence(busy):
    assert [busy.understand(q).canonical for q in ("couch", "t-shirts for men", "never typed")] == [
        "sofa",
        "mens tshirts",
        None,
    ]
    pooled, alone = (busy.search("t-shirts for men", without=parts).understanding for parts in ([], ["pooling"]))
    assert pooled.evidence == pytest.approx(alone.evidence + busy.bag("mens tshirts").evidence / 2)


def test_a_tail_query_maps_to_the_most_used_of_its_equivalents(busy):
    assert equivalents(busy, "men t shirt") == ["mens tshirts", "t-shirts for men"]


def test_hints(either, stall):
    hero, broad = (either.understand(query).hint for query in ("ridgid blue steel pipe wrench", "drill"))
    assert (hero.kind, hero.options) == ("hero", market.titled("Ridgid", "blue", "steel"))
    assert broad.kind == "facets" and {"brand", "colour"} <= set(broad.options)
    assert "brand" not in either.understand("makita drill").hint.options
    ambiguous = stall.understand("leather").hint
    assert ambiguous.kind == "categories" and set(ambiguous.options) == {"Home", "Electronics"}


_TEXT = "apple red drill without no under $5 18v ½ for and lid ryobbi tshirts & é 中 2x4 w/o free"
_WORDS = st.sampled_from(_TEXT.split())


@given(st.lists(_WORDS | st.text(max_size=5), max_size=12), st.sampled_from([" ", "", "-", "  "]))
def test_any_text_gets_a_consistent_answer(busy, words, gap):
    query = gap.join(words)
    meaning = busy.understand(query)
    assert 0 <= meaning.specificity <= 1
    assert all(0 <= entity.start < entity.end <= len(query) for entity in meaning.entities)
    assert all(left.end <= right.start for left, right in pairwise(meaning.entities))
    chances = {category.value: category.probability for category in meaning.categories}
    assert list(chances.values()) == sorted(chances.values(), reverse=True)
    assert all(chances.get(value.rpartition(" > ")[0], 1) >= chance - 1e-3 for value, chance in chances.items())
    assert sum(category.probability for category in meaning.categories if category.level == 1) <= 1.001
    json.dumps(as_json(busy.search(query)), allow_nan=False)
    assert len(busy.suggest(query, 3)) <= 3
