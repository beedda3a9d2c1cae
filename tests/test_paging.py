"""Filters, facets, sorting, collapsing and paging against a plain oracle, on a fresh index and on a changed one."""

import random
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import querybag
from querybag.schema.settings import MODES
from tests import boutique
from tests.boutique import FACETS, FILTERS, QUERIES, SORTS, collapsed, in_order, matches, passes, values_of
from tests.shop import ids

ANY_MODE = st.sampled_from(["best", *MODES])


@pytest.fixture(scope="module", params=["built", "changed"])
def index(request, boutique_folder, tmp_path_factory):
    if request.param == "built":
        return querybag.open(boutique_folder)
    index, draw = querybag.open(shutil.copytree(boutique_folder, tmp_path_factory.mktemp("c") / "x")), random.Random(1)
    for start in range(0, 1800, 300):
        index.upsert([boutique.product(number, draw) for number in range(start, start + 30)])
        index.upsert([{"id": f"a{start}", "title": "Aardvark red running shoes", "brand": f"Aardvark {-start}"}])
        index.delete([f"p{number}" for number in range(start + 20, start + 50)])
    return index


@given(QUERIES, ANY_MODE, FILTERS, SORTS, st.booleans(), st.integers(1, 40), st.sampled_from([0, 0, 3, 17, 140]))
def test_a_page_is_a_slice_of_one_match_set(index, query, mode, written, sort, collapse, k, offset):
    passing = [hit for hit in matches(index, query, mode=mode) if passes(hit, written)]
    expected = collapsed(in_order(passing, sort)) if collapse else in_order(passing, sort)
    page = index.search(query, k, offset, mode, filter=written, sort=sort, collapse=collapse)
    assert page.total == len(expected)
    assert [hit.id for hit in page.hits if not hit.related] == [hit.id for hit in expected[offset : offset + k]]
    related = [hit for hit in page.hits if hit.related]
    assert not related or (offset == 0 and page.total < k and page.hits[page.total :] == related)
    assert all(passes(hit, written) for hit in related)
    assert len(page.hits) <= k and len(set(ids(page))) == len(page.hits)
    if collapse:
        assert collapsed(page.hits) == page.hits
        sizes = Counter(hit.fields.get("group", hit.id) for hit in passing)
        assert all(hit.variants == sizes[hit.fields.get("group", hit.id)] for hit in page.hits if not hit.related)


@given(QUERIES, FILTERS, st.booleans(), st.sampled_from(FACETS), st.data())
def test_a_facets_count_is_the_total_after_choosing_it(index, query, written, collapse, field, data):
    counts = index.search(query, 0, filter=written, facets=[field], collapse=collapse).facets[field]
    if field != "price":
        passing = [hit for hit in matches(index, query) if passes(hit, written)]
        units = {
            (v, hit.fields.get("group", hit.id) if collapse else hit.id)
            for hit in passing
            for v in values_of(hit, field)
        }
        assert counts == Counter(f"{value:g}" if field == "sizes" else value for value, _ in units)
    if counts:
        value = data.draw(st.sampled_from(sorted(counts)))
        chosen = {"and": [written, {field: value}]}
        assert index.search(query, 0, filter=chosen, collapse=collapse).total == counts[value]


@pytest.mark.parametrize("query", ["", "shoes"])
def test_pages_join_into_one_ranking_by_score_then_id(index, query):
    whole = matches(index, query)
    assert len(whole) > 200 and whole == sorted(whole, key=lambda hit: (-hit.score, hit.id))
    pages = [hit for start in range(0, 200, 25) for hit in index.search(query, 25, start, collapse=False).hits]
    assert pages == whole[:200]


def test_an_empty_query_browses_and_punctuation_does_not(index):
    assert index.search("  ", collapse=False).total == len(index)
    assert index.search("?!").hits == []


def test_price_ranges_cover_every_priced_match(index):
    results = index.search("", 0, facets="price", collapse=False)
    assert 3 < len(results.facets["price"]) < 8
    assert sum(results.facets["price"].values()) == index.search("", filter={"price": {"gte": 0}}, collapse=False).total


@pytest.mark.parametrize("mode", MODES)
def test_the_cheapest_match_is_no_junk(index, mode):
    found = matches(index, "sweater", mode=mode, sort="price")
    assert found and all("sweater" in hit.fields["title"] for hit in found)


def test_every_document_with_the_words_matches(index):
    wanted = {hit.id for hit in matches(index, "") if "running shoes" in hit.fields["title"]}
    assert wanted <= {hit.id for hit in matches(index, "shoes for running")}


def test_the_narrowest_filter_still_gets_its_related_documents(index):
    boots = [hit.id for hit in matches(index, "leather boots")][-2:]
    results = index.search("running shoes", filter={"id": boots}, collapse=False, facets=["brand"])
    assert sorted(ids(results)) == sorted(boots) and all(hit.related for hit in results.hits)
    assert (results.total, results.facets) == (0, {"brand": {}})
    assert index.search("running shoes", offset=1, filter={"id": boots}).hits == []


def _nested(depth):
    return {"not": _nested(depth - 1)} if depth else {"brand": "Acme"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filter": {"cost": {"lte": 5}}}, "Cannot filter by 'cost'"),
        ({"facets": ["title"]}, "Cannot facet"),
        ({"sort": "-cost"}, "Cannot sort"),
        ({"filter": "brand:Acme"}, "dict of fields"),
        ({"filter": {"brand": {"lte": 5}}}, "no range"),
        ({"filter": {"brand": None}}, "exists"),
        ({"filter": {"price": {"below": 5}}}, "gt, gte"),
        ({"filter": {"price": {"lte": float("nan")}}}, "finite"),
        ({"filter": {"price": 10**400}}, "finite"),
        ({"filter": _nested(8)}, "nested"),
        ({"filter": {"or": [{"brand": "a"}] * 200}}, "conditions"),
        ({"filter": {"id": list(range(10_001))}}, "values"),
        ({"facets": [3]}, "facets takes"),
        ({"k": 1001, "explain": True}, "at most 1,000"),
        ({"model": 7}, "kept are: 1"),
    ],
)
def test_a_bad_request_names_its_fault(index, options, message):
    with pytest.raises(querybag.InputError, match=message):
        index.search("shoes", **options)
