import json
import shlex
import tomllib

import pytest

import querybag
from querybag import InputError
from tests import shop
from tests.shop import write_csv

PRODUCTS = [(f"00{100 + n}", document["title"]) for n, document in enumerate(shop.CATALOG[:40])]
LOG = [(f"drill {word}", PRODUCTS[n % 7][0]) for n, word in enumerate(["red", "blue", "small"] * 10)]
CATALOG = [{"id": id_, "title": title} for id_, title in PRODUCTS]


def read_as(file):
    return {column.name: column.read_as for column in file.columns if column.read_as}


def test_the_command_that_it_offers_builds(command, tmp_path, encoder_folder):
    rows = [{"Product ID": n, "SKU": id_, "Name": t, "Colour": "red", "Cost": 3} for n, (id_, t) in enumerate(PRODUCTS)]
    write_csv(tmp_path / "my products.csv", rows)
    clicks = [{"id": n, "Search Term": q, "item_id": id_} for n, (q, id_) in enumerate([*LOG, ("saw", "gone")])]
    write_csv(tmp_path / "log.csv", clicks)
    shown = command("inspect", "my products.csv", "log.csv")
    assert shown.returncode == 0 and "96.8% of the 31 rows" in shown.stdout and "'gone'" in shown.stdout
    config = tomllib.loads((tmp_path / "querybag.toml").read_text())
    assert config["columns"]["id"] == ["SKU", "item_id"] and config["fields"] == {"colour": {"type": "keyword"}}

    built = command(*shlex.split(shown.stdout.rpartition("Next: querybag ")[2]), "--encoder", encoder_folder)
    assert "used 30 of 31 rows" in built.stdout
    assert querybag.open(tmp_path / "shop").documents("00100")["00100"].keys() == {"title", "sku", "colour"}

    (tmp_path / "querybag.toml").write_text("# mine")
    alone = command("inspect", "my products.csv", "--json")
    assert alone.returncode == 2 and "could be the document's id" in json.loads(alone.stdout)["files"][0]["problem"]
    assert (tmp_path / "querybag.toml").read_text() == "# mine"


def test_unknown_names_are_guessed_from_the_values(tmp_path):
    odd = 'Be"zeich\\nung'
    catalog = write_csv(tmp_path / "a.csv", [{"Nr": n, "Artikel": i, odd: t} for n, (i, t) in enumerate(PRODUCTS)])
    log = write_csv(tmp_path / "b.csv", [{"Zeile": n, "Suche": q, "Treffer": i} for n, (q, i) in enumerate(LOG)])
    found = querybag.inspect([catalog, log])
    assert [read_as(file) for file in found.files] == [
        {"Artikel": ["id"], odd: ["title"]},
        {"Suche": ["query"], "Treffer": ["id"]},
    ]
    assert (found.files[1].join.joined, found.files[1].join.covered) == (30, 7 / 40) and len(found.guesses) == 5
    assert querybag.inspect([catalog, log], config=tomllib.loads(found.config)).files == found.files


def test_each_file_is_told_apart_and_a_bad_one_spares_the_others(tmp_path):
    (tmp_path / "old.csv").write_bytes("query,id\ncafé,1\n".encode("cp1252"))
    (tmp_path / "a.run").write_text("1 Q0 00100 1 2.5 mine\n")
    files = [
        write_csv(tmp_path / "a.csv", [row | {"keywords": "x"} for row in CATALOG]),
        write_csv(tmp_path / "b.csv", [{"qid": 1, "query": q, "id": i, "title": "x", "rating": 1} for q, i in LOG]),
        write_csv(tmp_path / "c.csv", [{"query": q, "id": i, "title": "x"} for q, i in LOG]),
    ]
    found = querybag.inspect([*files, tmp_path / "a.run", tmp_path / "old.csv"]).files
    assert [file.kind for file in found] == ["catalog", "judgments", "clicks", "run", ""]
    assert [bool(file.problem) for file in found] == [False] * 4 + [True] and "encoding" in found[4].problem


@pytest.mark.parametrize(
    ("catalog", "logged", "cause"),
    [
        ("123", "123.0", "decimal numbers.*'123.0' for the catalog's '123'"),
        ("123.0", "123", "decimal numbers"),
        ("00123", "123", "leading zeros"),
        ("4006381333931", "4.00638E+12", "rounded"),
        ("AB-1", "ab-1", "letter case"),
    ],
)
def test_damaged_ids_stop_a_build_with_their_cause(build, tmp_path, catalog, logged, cause):
    with pytest.raises(InputError, match=f"log.csv.*{cause}"):
        build([{"id": catalog, "title": "hat"}], clicks=write_csv(tmp_path / "log.csv", [{"query": "a", "id": logged}]))


def test_a_few_damaged_ids_are_counted_with_their_cause(build):
    index = build(CATALOG, clicks=[{"query": q, "id": i} for q, i in [*LOG, ("saw", "101")]])
    (skipped,) = index.training.inputs[1].skipped
    assert skipped.rows == 1 and "leading zeros" in skipped.reason
    for call in (index.train, index.evaluate):
        with pytest.raises(InputError, match="leading zeros"):
            call(clicks=[{"query": "saw", "id": "101.0"}])


def test_a_feeds_name_does_not_replace_a_document(build):
    index = build([{"id": "a", "title": "Hat", "description": "Warm"}])
    index.upsert([{"id": "a", "name": "HAT-1", "price": 5}])
    assert index.documents("a") == {"a": {"title": "Hat", "description": "Warm", "price": 5}}
