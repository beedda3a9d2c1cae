import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from functools import partial

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from querybag import ConfigError, InputError
from querybag.inputs.catalog import read_catalog
from querybag.inputs.config import read_settings
from querybag.inputs.feedback import read_feedback
from querybag.schema.settings import Settings
from tests.shop import write_csv

ROWS = [{"id": "00123", "title": '12" tv, red', "price": 1299.5}, {"id": "12E3", "title": "NA", "price": 5.0}]
EXPECTED = {row["id"]: {"title": row["title"], "price": row["price"]} for row in ROWS}
CSV = 'id,title,price\n00123,"12"" tv, red",1299.5\n12E3,NA,5\n'


def catalog(tmp_path, name, content, config=None):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    documents, _, reports = read_catalog(tmp_path / name, read_settings(config))
    return documents, reports


def clicks(rows, **config):
    (table,) = read_feedback(None, [{"query": "q", "id": "a"} | row for row in rows], read_settings(config))
    return table


def reasons(report):
    return {problem.reason.partition(" (")[0]: problem.rows for problem in report.skipped}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        ("packed.CSV.gz", gzip.compress(CSV.encode())),
        ("windows.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("titled.csv", "Product export\n\n" + CSV.replace("\n", "\n,,\n")),
        ("european.csv", ' ID ;Title;PRICE\n00123;12" tv, red;1.299,50 €\n12E3;NA;5\n'),
        ("guarded.csv", CSV.replace("00123", "'00123").replace("12E3", '="12E3"')),
        ("wide.csv", CSV.replace("1299.5", "１２９９.５")),
        ("dollars.csv", CSV.replace("1299.5", '"$1,299.50"')),
        ("tabs.tsv", 'id\ttitle\tprice\n00123\t12" tv, red\t1299.5\n12E3\tNA\t5\n'),
        ("lines.jsonl", "\n\n".join(map(json.dumps, ROWS))),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    documents, (report,) = catalog(tmp_path, name, content)
    assert documents == EXPECTED
    assert (report.rows, report.used) == (2, 2)


def test_parquet_frames_and_dicts(tmp_path):
    pl.DataFrame(ROWS).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.parquet.gz").write_bytes(gzip.compress((tmp_path / "a.parquet").read_bytes()))
    frames = [pl.DataFrame(ROWS), pl.LazyFrame(ROWS), pd.DataFrame(ROWS), [pl.DataFrame([row]) for row in ROWS]]
    for source in [tmp_path / "a.parquet", str(tmp_path / "a.parquet.gz"), *frames, iter(ROWS)]:
        assert read_catalog(source, Settings())[0] == EXPECTED


def test_ids_that_a_frame_made_floats_still_join():
    documents, _, (report,) = read_catalog(pd.DataFrame({"id": [7, None], "title": ["a", "b"]}), Settings())
    assert list(documents) == ["7"]
    assert reasons(report) == {"no id": 1}


def test_a_tsv_may_have_bare_quotes(tmp_path):
    documents, _ = catalog(tmp_path, "a.tsv", 'id\ttitle\n1\t"Best" drill\n2\t"open\n')
    assert documents == {"1": {"title": '"Best" drill'}, "2": {"title": '"open'}}


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('\n",;\t')), min_size=1))
def test_any_title_survives_a_csv(tmp_path_factory, titles):
    rows = [{"id": str(number), "title": f"x{title}x"} for number, title in enumerate(titles)]
    documents, *_ = read_catalog(write_csv(tmp_path_factory.mktemp("csv") / "a.csv", rows), Settings())
    assert [fields["title"] for fields in documents.values()] == [row["title"] for row in rows]


WORDS = st.text(st.characters(categories=["L", "Nd"]) | st.sampled_from(' ",;|\t\n'), max_size=12).map("x{}x".format)
NUMBERS = {
    "plain": "{:.2f}".format,
    "dollars": "${:,.2f}".format,
    "code": "{:,.2f} USD".format,
    "euros": lambda number: f"{number:,.2f} €".translate(str.maketrans(",.", ".,")),
    "spaces": lambda number: f"{number:,.2f}".translate(str.maketrans(",.", "\xa0,")),
}


@given(
    rows=st.dictionaries(
        st.from_regex(r"[0-9E.]{1,8}", fullmatch=True), st.tuples(WORDS, st.integers(0, 10**9)), min_size=1
    ),
    header=st.sampled_from(
        [("id", "title", "price"), (" SKU", "Product Name", "PRICE "), ("productId", "name", "Price")]
    ),
    order=st.permutations(range(3)),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], [["Export"], []], [["Stock", "as of Monday", "", ""]]]),
    spelling=st.sampled_from(list(NUMBERS)),
    mark=st.sampled_from(["", "\ufeff"]),
    gaps=st.booleans(),
)
def test_however_it_is_saved_a_catalog_is_the_same(
    tmp_path_factory, rows, header, order, separator, ending, above, spelling, mark, gaps
):
    cells = [header, *((id_, title, NUMBERS[spelling](cents / 100)) for id_, (title, cents) in rows.items())]
    lines = [line for row in cells for line in [[row[place] for place in order], *[[""] * 3] * gaps]]
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=csv.QUOTE_ALL).writerows(
        above + lines
    )
    documents, _ = catalog(tmp_path_factory.mktemp("csv"), "a.csv", mark + text.getvalue())
    assert {id_: (own["title"], round(100 * own["price"])) for id_, own in documents.items()} == rows


@given(
    st.lists(st.datetimes(datetime(2001, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=5),
    st.integers(-24, 28),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z", "%m/%d/%Y %I:%M:%S %p %z"]
    ),
    st.sampled_from([1, 100]),
)
def test_a_time_is_the_same_in_any_zone_and_spelling(moments, half_hours, spelling, copies):
    moments = [own.replace(microsecond=0, tzinfo=UTC) for own in (*moments, datetime(2024, 3, 25))] * copies
    zone = timezone(timedelta(minutes=30 * half_hours))
    table = clicks([{"timestamp": moment.astimezone(zone).strftime(spelling)} for moment in moments])
    assert table.frame["timestamp"].to_list() == [1000 * moment.timestamp() for moment in moments]


PIECES = [
    "id",
    "title",
    "query",
    "query_id",
    "Handle",
    "Variant SKU",
    "docid",
    "ratings",
    "action_name",
    "message_type",
]
PIECES += ["<item>", "</item>", "<top>", "<num>", "1 0 a 1", "1", "a", "^.*$", "_place", *',;\t\n\n"{}[]:\0é']


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["csv", "json", "xml", "xlsx", "parquet"]))
def test_any_file_is_read_or_refused_with_a_message(tmp_path_factory, content, suffix):
    (file := tmp_path_factory.mktemp("any") / f"a.{suffix}").write_bytes(content.encode())
    for read in (read_catalog, partial(read_feedback, None), lambda own, given: read_feedback(own, None, given)):
        try:
            read(file, Settings())
        except InputError as error:
            assert file.name in str(error)


def test_an_empty_cell_may_be_spelled_out(tmp_path):
    documents, _ = catalog(tmp_path, "a.csv", "id,title,group,brand\n1,NULL,NULL,\\N\nid,title,group,brand\n")
    assert documents == {"1": {"title": "NULL"}}


def test_a_stray_separator_is_seen_even_if_the_last_cell_is_empty(tmp_path):
    documents, (report,) = catalog(tmp_path, "a.csv", "id,title,brand\n1,hat, red,\n2,cap,\n3,fez,x\n")
    assert list(documents) == ["2", "3"] and reasons(report) == {"more cells than the header": 1}
    assert len(catalog(tmp_path, "a.csv", "id,title,brand\n1,hat,x,\n2,cap,,\n")[0]) == 2


def test_a_logs_row_numbers_are_not_taken_for_ids():
    rows = [{"id": number, "product_id": 7} for number in range(3)]
    with pytest.raises(InputError, match="either 'id' or 'product_id'"):
        clicks(rows)
    assert clicks(rows, columns={"id": "product_id"}).frame["id"].to_list() == ["7"] * 3
    assert clicks(rows, columns={"id": "id"}).frame["id"].to_list() == ["0", "1", "2"]


def test_a_common_name_can_be_switched_off():
    assert clicks([{"Rank": 3}]).frame["position"][0] == 3
    assert clicks([{"Rank": 3}], columns={"position": []}).frame["position"][0] is None


def test_columns_are_mapped_and_only_declared_ones_kept(tmp_path):
    config = {"columns": {"id": ["SKU", "product"], "title": "name"}, "fields": {"Colour": {"type": "keyword"}}}
    content = '{"sku": 7, "name": "hat", "colour": ["red", "blue"], "cost": 3}'
    documents, _ = catalog(tmp_path, "a.jsonl", content, config)
    assert documents == {"7": {"title": "hat", "sku": "7", "colour": ["red", "blue"]}}


def test_a_row_that_is_too_wide_is_counted_and_never_shifted(tmp_path):
    documents, (report,) = catalog(tmp_path, "a.csv", "id,title,price\n1,hat, red,5\n2,cap,soon\nTotal,,5\n")
    assert documents == {"2": {"title": "cap"}}
    assert [(problem.rows, problem.first) for problem in report.skipped] == [(1, "line 2"), (1, "line 4: 'Total'")]
    assert [problem.first for problem in report.notes] == ["line 3: 'soon'"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "code,title\n1,a\n", "no column 'id' among 'code', 'title'"),
        ("a.csv", "SKU,Product ID,name\n1,2,a\n", "either 'SKU' or 'Product ID' could be"),
        ("a.csv", "id;title;price\n1;a;1.299\n", "'1.299'.*decimal ="),
        ("a.csv", "id,title\n1,a\n".encode("utf-16-le"), "encoding"),
        ("a.json", '[{"id": 1, "title": "a"}, 2]', "item 2"),
        ("a.xml", "<rss><item><title>a & b</title></item></rss>", "line 1"),
        ("a.csv", "id,title\n1,a\n2,b\n1,c\n", "line 4: duplicate id '1'.*line 2"),
        ("a.csv", "id,title\n", "catalog is empty"),
        ("a.csv", "", "file is empty"),
        ("a.csv", "id,title,Title\n1,a,b\n", "two columns"),
        ("a.csv", 'id,title\n1,"open\n2,b\n', "line 2"),
        ("a.csv", "id,title\n1,café\n".encode("cp1252"), "encoding"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-12], "cannot read"),
        ("a.parquet", "not parquet", "cannot read"),
        ("a.jsonl", '{"id": 1, "title": "a"}\n{"id": 2', "line 2"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.xlsx", "PK", "cannot read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_a_message_that_names_it(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        catalog(tmp_path, name, content)


def test_another_encoding_is_a_setting(tmp_path):
    documents, _ = catalog(tmp_path, "a.csv", "id,title\n1,café\n".encode("utf-16"), {"encoding": "utf-16"})
    assert documents["1"]["title"] == "café"


@pytest.mark.parametrize(
    "timestamp",
    [
        *("2024-03-25 14:30:00", "2024-03-25T14:30:00.000Z", "2024-03-25T16:30:00+02:00", "2024/03/25 14:30"),
        *("25.03.2024 14:30", "25/03/2024 14:30", "3/25/2024 2:30 PM", "3/25/24 14:30", "Mar 25, 2024 14:30"),
        *("2024-03-25 15:30 CET", "2024-03-25 07:30:00 PDT", "2024-03-25 14:30:00,000", "2024-03-25 10:30-04:00"),
        *("Mon, 25 Mar 2024 14:30:00 GMT", "25/Mar/2024:15:30:00 +0100", "2024-03-25T15:30+01:00[Europe/Berlin]"),
        *("20240325143000", "45376.6041667", "25.03.24 14:30", "2024-03-25 14:30:00 UTC", "2024-03-25 20:00 GMT+05:30"),
        *("1711377000", 1711377000000, "1711377000000000000", datetime(2024, 3, 25, 14, 30, tzinfo=UTC)),
    ],
)
def test_date_spellings(timestamp):
    assert clicks([{"timestamp": timestamp}]).frame["timestamp"].to_list() == [1711377000000]


def test_an_ambiguous_date_is_asked_about():
    rows = [{"timestamp": "01/02/2024"}]
    with pytest.raises(InputError, match=r"01/02/2024.*date_format"):
        clicks(rows)
    february = clicks([{"timestamp": "2024-02-01"}]).frame["timestamp"][0]
    assert clicks(rows, date_format="%d/%m/%Y").frame["timestamp"][0] == february
    assert clicks([*rows, {"timestamp": "13/02/2024"}]).frame["timestamp"][0] == february


def test_unusable_clicks_are_counted_by_reason():
    good = {"timestamp": "2024-01-01", "position": 1, "action": "Purchase"}
    bad = [{"query": "?!"}, {"id": ""}, {"timestamp": "soon"}, {"position": -1}, {"action": "wink"}, {"count": 0}]
    report = clicks([good, good, *(good | row for row in bad)]).report()
    assert (report.rows, report.used, len(report.skipped)) == (8, 2, 6)


def test_a_column_that_is_mostly_unreadable_is_an_error():
    with pytest.raises(InputError, match="grade 'Exact' is not a number"):
        read_feedback([{"query": "q", "id": "a", "grade": "Exact"}], None, Settings())


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("langauge = 'de'", "unknown setting 'langauge'"),
        ("language = 'klingon'", "no stemmer"),
        ("[columns]\nproduct = 'id'", "unknown setting 'columns.product'"),
        ("[fields.size]\ntype = 'big'", "fields.size.type"),
        ("half_life_days = 0", "above 0"),
        ("seed = 'one'", "wrong type"),
        ("encoding = 'morse'", "morse"),
        ("[columns", "line 1|end of document"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, toml, message):
    (tmp_path / "shop.toml").write_text(toml)
    with pytest.raises(ConfigError, match=f"shop.toml.*({message})"):
        read_settings(tmp_path / "shop.toml")
