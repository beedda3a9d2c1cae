"""Suggestions, and who may see a logged query."""

import json

import pytest

import querybag
from querybag.schema.results import as_json
from tests import market


def test_a_cold_start_completes_from_the_catalog(stall):
    assert "cordless drill" in stall.suggest("cordl")[:2]
    assert stall.suggest("maki")[0] == "makita"
    assert stall.suggest("zzzq") == stall.suggest("!!") == []


def test_a_catalog_phrase_keeps_its_accents(cold):
    assert "café crème mugs" in cold.suggest("cafe cr")


@pytest.mark.parametrize("typed", ["ryobi cor", "RYOBI  cordless d", "ryboi cordl", "ryobi crodl", "cordless ry"])
def test_a_successful_query_comes_first_in_spite_of_typos(busy, typed):
    assert busy.suggest(typed)[0] == "ryobi cordless drill"


def test_one_for_each_class_and_none_that_fails(busy):
    assert [text for text in busy.suggest("leather") if text in ("leather sofa", "leather couch")] == ["leather sofa"]
    assert busy.suggest("leather cou") == ["leather couch"]
    assert busy.suggest("return") == []
    assert busy.suggest("", 1) == ["sofa"]


def test_a_query_of_fewer_than_five_users_helps_ranking_and_is_never_shown(busy):
    assert "sofa" in busy.search("settee").hits[0].id
    shown = [busy.suggest(typed, 100) for typed in ("", "s", "sett", "sofa for", "woj")]
    shown += [
        as_json(busy.search(query))
        for query in ("sofa", "couch", "sofa for mrs", "sofa for mrs wojciechowsky", "settees")
    ]
    assert "wojciechowski" not in json.dumps(shown) and '"settee"' not in json.dumps(shown)


def test_five_users_five_sessions_or_a_judgment_make_a_query_public(build):
    def rows(query, **columns):
        return [{"query": query, "id": "sofa/0"} | {k: v(n) for k, v in columns.items()} for n in range(5)]

    log = [
        *rows("qq users", user=str),
        *rows("qq sessions", session=str),
        *rows("qq one user", user=lambda _: "u", session=lambda n: f"s{n}"),
        *({"query": "qq signed out", "id": "sofa/1", "session": f"s{n}"} for n in range(5)),
        {"query": "qq anonymous", "id": "sofa/2", "count": 900},
    ]
    log = [row | {"id": f"laptop/{len(row['query']) % 12}"} for row in log]
    index = build(market.CATALOG, clicks=log, judgments=[{"query": "qq judged", "id": "shoes/0"}])
    assert sorted(index.suggest("qq")) == ["qq judged", "qq sessions", "qq users"]
    (note,) = index.training.inputs[-1].notes
    assert note.rows == 1 and "no user or session" in note.reason


def test_a_bad_count_is_refused(stall):
    with pytest.raises(querybag.InputError, match="k is -1"):
        stall.suggest("d", -1)
