import pytest

import querybag
from querybag.schema.settings import MODES
from tests import market
from tests.shop import ids


@pytest.fixture
def ruled(open_market):
    def setting(*rules, **others):
        open_market.set_rules({"rule": list(rules), **others})
        return open_market

    return setting


@pytest.mark.parametrize("mode", MODES)
def test_pins_lead_in_order_count_and_obey_filters(ruled, mode):
    index = ruled({"query": "sofa", "pin": ["stock pot/1", "sofa/7", "gone"]})
    results = index.search("Sofas!", mode=mode, facets=["brand"])
    assert ids(results)[:2] == ["stock pot/1", "sofa/7"] and results.facets["brand"]["Lodge"] == 1
    assert ids(index.search("sofa", mode=mode, filter={"brand": "Ikea"}))[0] == "sofa/7"
    assert "stock pot/1" not in ids(index.search("sofa", 50, mode=mode, filter={"brand": {"not": "Lodge"}}))
    assert ids(index.search("sofa", mode=mode, sort="-price"))[0] != "stock pot/1"
    assert "stock pot/1" not in ids(index.search("leather sofa", 3, mode=mode))


def test_a_buried_document_comes_last_and_a_hidden_one_never(ruled, busy):
    first, second = ids(busy.search("sofa", 2))
    index = ruled({"query": "sofa", "bury": first, "pin": second}, {"hide": second})
    results = index.search("sofa", 100)
    assert results.total == busy.search("sofa").total - 1 and ids(results)[results.total - 1] == first
    for query in ("sofa", "", second, "laptop"):
        assert index.search(query, filter={"id": second}).hits == []
    assert ids(index.rerank("sofa", [second, first, "laptop/0"])) == ["laptop/0", first, second]


def test_a_rule_can_cover_an_equivalence_class(ruled):
    index = ruled(
        {"query": "sofa", "equivalents": True, "pin": "laptop/0"},
        {"query": "mens tshirts", "equivalents": True, "pin": "laptop/1"},
        {"query": "leather sofa", "pin": "laptop/2"},
    )
    firsts = {
        query: ids(index.search(query))[0]
        for query in ("couch", "couches", "t-shirts for men", "leather couch", "drill")
    }
    assert [firsts["couch"], firsts["couches"], firsts["t-shirts for men"]] == ["laptop/0", "laptop/0", "laptop/1"]
    assert firsts["leather couch"] != "laptop/2" and "drill" in firsts["drill"]


@pytest.mark.parametrize("mode", ["best", "keyword"])
def test_synonyms_go_one_way_or_both(ruled, mode):
    index = ruled(
        synonyms=[
            {"from": "zorp", "to": "circular saw"},
            {"from": "wrench", "to": "laptop"},
            {"words": ["shoes", "juice"]},
        ]
    )

    def kinds(query):
        return {hit.id.split("/")[0] for hit in index.search(query, 100, mode=mode).hits if not hit.related}

    assert ids(index.search("makita zorps", mode=mode))[0] in market.titled("Makita", "saw")
    assert {"pipe wrench", "laptop"} <= kinds("wrench") and "pipe wrench" not in kinds("laptop")
    assert kinds("shoes") == kinds("juice") >= {"shoes", "apple juice"}
    assert index.search("zorp", mode=mode, without=["synonyms"]).total == 0


def test_a_word_that_is_never_corrected(ruled, busy):
    assert busy.understand("cordles dril").corrected == "cordless drill"
    assert ruled(never_correct=["Cordles"]).understand("cordles dril").corrected == "cordles drill"


def test_a_pair_that_is_never_equated(ruled, busy):
    index = ruled({"query": "sofa", "equivalents": True, "pin": "laptop/0"}, never_equate=[["couch", "sofa"]])
    for query, other in (("couch", "sofa"), ("leather couch", "leather sofa")):
        assert other in [found.query for found in busy.understand(query).equivalents]
        meaning = index.understand(query)
        assert other not in [meaning.canonical, *(found.query for found in meaning.equivalents)]
        assert meaning.evidence < busy.understand(query).evidence and not index.compare(query, other).equivalent
    assert "expanded" not in [action.kind for action in index.search("couch").actions]
    assert ids(index.search("couch"))[0] != "laptop/0"


def test_a_category_override(ruled):
    for path, kind in (("Grocery > Drinks", "apple juice"), ("electronics>computers", "laptop")):
        results = ruled({"query": "apple", "category": path}).search("apple", 3)
        assert {id_.split("/")[0] for id_ in ids(results)} == {kind}
    assert results.understanding.category == {"category": "Electronics > Computers"}


def test_a_redirect(ruled):
    index = ruled({"query": ["return policy", "returns"], "redirect": "/help/returns"})
    assert [index.search(query).redirect for query in ("Return  Policy?", "sofa")] == ["/help/returns", None]


def test_rules_reach_an_open_index_and_outlive_a_build(build, tmp_path, command):
    index, file = build(rules={"rule": [{"hide": "tub"}]}), tmp_path / "rules.toml"
    assert "tub" not in ids(index.search("bathtub"))
    file.write_text('[[rule]]\nquery = "drill"\npin = ["tub", "tob"]\n')
    assert "not in the catalog now: tob" in command("rules", "index", file).stdout
    assert ids(index.search("drill"))[0] == ids(build().search("drill"))[0] == "tub"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]]\npin = 'a'", "number 1: it needs a query"),
        ("[[rule]]\nquery = 'a'", "does nothing"),
        ("[[rule]]\nquery = []\nhide = 'a'", "needs a query"),
        ("[[rule]]\nquery = 'a'\npin = [123]", "in quotes"),
        ("[[rule]]\nquery = 'a'\nboost = 'b'", "unknown setting"),
        ("[[rule]]\nquery = 'a'\nredirect = 'javascript:alert(1)'", "must start with"),
        ("[[rule]]\nquery = 'a'\ncategory = {brand = 'b'}", "not a category field"),
        ("[[synonyms]]\nwords = ['a']", "two or more"),
        ("never_equate = ['a', 'b']", "takes pairs"),
        ("never_correct = ['?']", "no word"),
        ("[[rule]", "rules.toml"),
    ],
)
def test_a_bad_rule_is_named(busy, tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(querybag.ConfigError, match=message):
        busy.set_rules(tmp_path / "rules.toml")
