"""What a search does with its understanding."""

from dataclasses import replace

import numpy as np
import pytest

import querybag
from querybag.intent import categories
from querybag.schema.results import Action
from querybag.search.narrowing import narrow
from tests import market
from tests.shop import ids


def actions(results, kind):
    return [action.detail for action in results.actions if action.kind == kind]


def lines(results):
    return {hit.id.partition("/")[0] for hit in results.hits}


def test_the_kind_of_thing_comes_first(either):
    assert lines(either.search("case for iphone", k=5)) == {"case for iPhone"}
    assert lines(either.search("iphone", k=5)) == {"iPhone"}


def test_a_price_limit_orders_and_removes_nothing(either):
    results = either.search("drill under $100", k=1000)
    within = [hit.fields["price"] <= 100 for hit in results.hits if not hit.related]
    assert within == sorted(within, reverse=True) and not all(within)
    assert "drill" in results.hits[0].id and set(market.titled("drill")) <= set(ids(results))
    assert actions(results, "demoted") == ["price not <= 100"]
    pages = [either.search("drill under $100", k=40, offset=offset) for offset in range(0, results.total, 40)]
    assert [id_ for page in pages for id_ in ids(page)][: results.total] == ids(results)[: results.total]


def test_what_is_negated_is_demoted_in_search_and_in_rerank(either):
    assert lines(either.search("stock pot without lid", k=6)) == {"stock pot"}
    assert ids(either.rerank("pot without lid", ["stock pot with lid/0", "stock pot/0"]))[0] == "stock pot/0"
    hits = [{"id": "a", "title": "Clay pot with lid"}, {"id": "b", "title": "Clay pot without lid"}]
    assert ids(either.rerank("clay pot without lid", hits)) == ["b", "a"]


def test_a_mined_synonym_expands_an_unseen_query(busy):
    results = busy.search("ikea fabric couch", k=3)
    assert actions(results, "expanded") == ["couch -> sofa"] and not actions(results, "relaxed")
    assert set(ids(results)) == set(market.titled("Ikea", "fabric"))
    assert results.hits[0].score > busy.search("ikea fabric couch", without=["synonyms"]).hits[0].score


def test_with_no_full_match_the_least_needed_word_is_dropped(either):
    results = either.search("makita organic circular saw")
    assert actions(results, "relaxed") == ["organic"]
    assert not actions(either.search("makita circular saw"), "relaxed")
    assert not actions(either.search("makita organic circular saw", without="relaxation"), "relaxed")


def test_the_guardrail_holds_the_predicted_category_and_those_like_it(stall):
    searcher = stall._searcher()
    intent = searcher.analyst.analyse(searcher.interpreter.read("cordless drill", None))
    documents = searcher.generation.documents
    inside = documents.ids.take(np.flatnonzero(intent.guardrail.allows(documents, np.arange(len(documents)))))
    assert set(market.titled("drill")) <= set(inside)
    assert all(market.BY_ID[id_]["category"].startswith("Tools") for id_ in inside)


def test_a_guess_boosts_and_never_narrows(either):
    guided, plain = (either.search("leather sofa", k=1000, without=parts) for parts in ([], ["categories"]))
    assert "category: Home > Furniture" in actions(guided, "boosted") and not actions(guided, "filtered")
    assert set(ids(guided)) == set(ids(plain))


@pytest.fixture(scope="module")
def judged(tmp_path_factory, config):
    """Each product judged for several wordings, so that held-out categories are nearly always right."""
    rows = [
        {"query": f"{opening} {product['title']}", "id": product["id"]}
        for product in market.CATALOG
        for opening in ("", "buy", "good")
    ]
    catalog = [*market.CATALOG, {"id": "unfiled", "title": "Ryobi red cordless drill"}]
    catalog += [
        {"id": "toy", "title": "Chocolate in the shape of a Ryobi red cordless drill", "category": "Grocery > Sweets"}
    ]
    return querybag.build(tmp_path_factory.mktemp("judged"), catalog, judgments=rows, config=config | market.CONFIG)


def test_a_category_filters_only_above_its_held_out_threshold(judged):
    sure = judged.search("ryobi red cordless drill", k=1000)
    (category,) = actions(sure, "filtered")
    assert all(hit.fields.get("category", category).startswith(category) for hit in sure.hits[: sure.total])
    assert "unfiled" in ids(sure) and judged.explain("ryobi red cordless drill", "toy").stage == "category"
    assert judged.search("ryobi red cordless drill", without=["categories"]).total > sure.total
    assert not actions(judged.search("red"), "filtered")
    assert len(judged.rerank("ryobi red cordless drill", ["sofa/0", "laptop/0"]).hits) == 2


def test_no_threshold_is_set_where_held_out_bags_stray(judged):
    searcher = judged._searcher()
    values, classifier = searcher.generation.statistics.values, searcher.analyst.calibration.categories
    (guess,) = searcher.analyst.analyse(searcher.interpreter.read("ryobi red cordless drill", None)).guesses
    right, wrong = np.eye(len(guess.observed))[[guess.leaves[0], list(values.names).index("Grocery > Sweets")]]

    def threshold(strays):
        return categories.filter_threshold([(guess, right, 1)] * 200 + [(guess, wrong, 1)] * strays, classifier, values)

    assert threshold(0) < 1 < threshold(10)


def test_a_filter_that_leaves_nothing_is_tried_again_without(build):
    """The query's clicks are all on a product that has left, and none of its matches is in that category."""
    gone = {"id": "gone", "title": "Walnut gramophone", "category": "Home > Furniture"}
    searcher = build(market.CATALOG, history=[gone], clicks=market.clicks("red drill", ["gone"], 200))._searcher()
    analyst, rows = searcher.analyst, searcher.generation.having(["drill"])
    analyst.calibration = replace(analyst.calibration, filters=[0.9, 2, 2])
    kept, done = narrow(analyst.analyse(searcher.interpreter.read("red drill", None)), rows, analyst)
    assert kept.all() and done == [Action("retried", "Home > Furniture")]


def test_spelling_can_be_switched_off_and_an_unknown_part_is_refused(stall):
    assert actions(stall.search("cordles drill"), "corrected") == ["cordless drill"]
    assert stall.search("cordles drill", without=["spelling"]).understanding.corrected == "cordles drill"
    with pytest.raises(querybag.InputError, match="spelling, pooling"):
        stall.search("drill", without=["typos"])
