import csv
import shutil

import pytest

import querybag
from tests import market
from tests.shop import ids

HIDDEN, MISFILED = ["pipe wrench/1", "sofa/3", "laptop/5"], "circular saw/4"
TWINS = [
    {"id": "twin", "title": "NEW Sofa - Ashley leather, red (Free Shipping)", "brand": "ashley"},
    {"id": "other colour", "title": "Ashley red leather sofa", "colour": "blue"},
]
DAMAGED = TWINS + [
    row
    | ({"category": ""} if row["id"] in HIDDEN else {"category": "Grocery > Sweets"} if row["id"] == MISFILED else {})
    for row in market.CATALOG
]
LOG = market.clicks("couch", market.titled("Ikea"), 30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("enriched")


@pytest.fixture(scope="module")
def found(folder, config):
    index = querybag.build(folder / "index", DAMAGED, clicks=LOG, config=config | market.CONFIG)
    dry = index.enrich(publish=False)
    assert "pipe wrench/1" not in ids(index.search("hand", k=50, mode="keyword"))
    assert index.enrich(out=folder / "lists") == dry
    return dry


@pytest.fixture
def index(found, folder):
    return querybag.open(folder / "index")


def test_missing_values_are_filled_where_the_field_applies(found):
    filled = {(row.id, row.field): row.value for row in found.filled if row.used}
    assert all(filled[id_, "category"] == market.BY_ID[id_]["category"] for id_ in HIDDEN)
    assert filled["twin", "colour"] == "red"
    assert not [id_ for id_, field in filled if field == "colour" and id_.partition("/")[0] in market.FOODS]


def test_a_wrong_value_is_listed_and_left(found, index):
    suspects = [(row.id, row.suggested) for row in found.suspects if row.field == "category"]
    assert suspects == [(MISFILED, "Tools > Power Tools > Saws")]
    assert index.rerank("saw", [MISFILED]).hits[0].fields["category"] == "Grocery > Sweets"


def test_duplicates_share_a_canonical_form(found):
    groups = {}
    for row in found.duplicates:
        groups.setdefault(row.group, set()).add(row.id)
    assert any({"twin", "sofa/0"} <= group for group in groups.values())
    assert not any({"other colour", "sofa/0"} <= group for group in groups.values())
    assert not any("chocolate" in id_ for group in groups.values() for id_ in group)


def test_inferred_values_are_searched_and_kept_apart(index):
    hits = {hit.id: hit for hit in index.search("hand", k=50, mode="keyword").hits}
    assert hits["pipe wrench/1"].inferred == {"category": "Tools > Hand Tools > Wrenches"}
    assert "category" not in hits["pipe wrench/1"].fields and hits["pipe wrench/0"].inferred == {}


def test_an_unclicked_document_gets_an_inferred_bag(found, index):
    assert index.queries_of("sofa/0") == {} and index.queries_of("sofa/0", inferred=True) == {"couch": 1.0}
    assert index.queries_of("laptop/0", inferred=True) == {}
    assert not {row.id for row in found.inferred_queries} & {row["id"] for row in LOG}


def test_an_index_stays_enriched_and_the_users_own_value_wins(found, folder, build, tmp_path):
    shutil.copytree(folder / "index", tmp_path / "index")
    mended = [row | {"category": "Clothing > Shoes"} if row["id"] == "sofa/3" else row for row in DAMAGED]
    index = build(mended, settings=market.CONFIG)
    index.train(clicks=market.clicks("spanner", ["pipe wrench/0"], 3))
    hits = {hit.id: hit.inferred for hit in index.rerank("x", HIDDEN).hits}
    assert hits["sofa/3"] == {} and hits["laptop/5"] == {"category": "Electronics > Computers"}


def test_each_list_is_a_csv_file(found, folder):
    for name, rows in vars(found).items():
        with (folder / "lists" / f"{name}.csv").open(encoding="utf-8-sig") as file:
            assert [row["id"] for row in csv.DictReader(file)] == [row.id for row in rows] != []


def test_a_catalog_with_nothing_to_infer_from(build):
    found = build([{"id": "1", "title": "lamp", "brand": "Acme"}, {"id": "2", "title": "?"}]).enrich()
    assert not any(vars(found).values())
