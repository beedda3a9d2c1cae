import json

import pytest

import querybag
from tests import market


@pytest.fixture(scope="module")
def insights(busy):
    return busy.insights()


def test_the_lists(insights):
    assert insights.broad[0].query == "gifts" and "iphone 6" not in [row.query for row in insights.broad]
    assert [(row.query, row.searches, row.success) for row in insights.failing] == [("=return policy", 7, 0)]
    rescues = {row.query: row.rescue for row in insights.zero_results}
    assert rescues["couch"] == "expanded couch -> sofa" and "sofa" not in rescues
    assert ("sofa", "couch") in [(row.canonical, row.query) for row in insights.classes]
    assert [(row.words, row.synonym) for row in insights.synonyms if row.words == "couch"] == [("couch", "sofa")]


def test_impressions_without_clicks_are_failures(build):
    shown = [{"query": q, "id": "tub", "action": "impression", "count": 50} for q in ("bath", "shower")]
    clicked = [{"query": "bath", "id": "tub", "count": 30}, {"query": "shower", "id": "tub", "count": 2}]
    (row,) = build(clicks=shown + clicked).insights().failing
    assert (row.query, row.searches, row.success) == ("shower", 50, 0.04)


def test_users_text_stays_text_in_the_files_and_pages(build, tmp_path):
    log = market.clicks("=cmd|<script>alert(1)</script>", [""], 3) + market.clicks("bath", ["tub"], 3)
    index = build(clicks=log)
    index.insights(out=tmp_path / "lists", report=tmp_path / "insights.html")
    index.evaluate(clicks=log, report=tmp_path / "report.html")
    assert "\n'=cmd" in (tmp_path / "lists" / "failing.csv").read_text(encoding="utf-8-sig")
    for name in ("insights.html", "report.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert "Failing queries" in page and "=cmd|&lt;script&gt;" in page and "<script" not in page


def test_no_feedback_gives_empty_lists_and_a_bad_folder_an_error(stall, tmp_path):
    assert not any(vars(stall.insights()).values())
    (tmp_path / "file").touch()
    with pytest.raises(querybag.InputError, match="cannot write"):
        stall.insights(out=tmp_path / "file" / "lists")


def test_the_commands(busy, market_folder, command, tmp_path):
    meaning = json.loads(command("understand", market_folder, "ryobi cordles drill", "--json").stdout)
    assert meaning["entities"][0] == {"start": 0, "end": 5, "type": "brand", "value": "Ryobi", "exact": True}
    assert meaning["vector"] == busy.understand("ryobi cordles drill").vector.tolist()
    printed = command("understand-many", market_folder, "-", stdin="couch\n\nred drill\n").stdout
    assert "canonical   sofa" in printed and "colour = red" in printed
    assert command("suggest", market_folder, "ryobi cor", "-k", 1).stdout == "ryobi cordless drill\n"
    assert "expanded couch -> sofa" in command("search", market_folder, "red couch").stdout
    assert "Failing: 1" in command("insights", market_folder, "--out", "lists").stdout
    assert "Not published" in command("enrich", market_folder, "--no-publish", "--out", "lists").stdout
    assert len(list((tmp_path / "lists").glob("*.csv"))) == 9
