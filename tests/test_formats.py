"""Other systems' exports, in small files written after their publishers' specifications."""

import gzip
import json
from datetime import datetime

import polars as pl
import pytest
import xlsxwriter

from querybag import InputError
from querybag.inputs.catalog import read_catalog, read_history
from querybag.inputs.config import read_settings
from querybag.inputs.feedback import read_feedback

SHOPIFY = """\
Handle,Title,Body (HTML),Vendor,Type,Tags,Published,Option1 Name,Option1 Value,Option2 Name,Option2 Value,\
Variant SKU,Variant Price,Image Src,Status
tee,Tee,"<style>p{}</style><p><b>S</b>oft &amp; light</p><ul><li>Cotton<li>2 < 3</ul>",Acme,Shirts,"a, b",TRUE,\
Size,S,Colour,Red,'007,12.50,one.jpg,active
tee,,,,,,,,M,,Red,T-M,9.00,,
mug,Mug,,Acme,Mugs,,true,Title,Default Title,,,M-1,5,,active
tee,,,,,,,,,,,,,two.jpg,
old,Old,,Acme,Mugs,,false,Scent,Pine,,,O-1,5,,active
old,,,,,,,,Oak,,,O-2,5,,
new,New,,Acme,Mugs,,true,Title,Default Title,,,N-1,5,,draft
"""
NEWER_NAMES = {
    "Handle": "URL handle",
    "Body (HTML)": "Description",
    "Published": "Published on online store",
    "Variant SKU": "SKU",
    "Variant Price": "Price",
    "Image Src": "Product image URL",
}
TEE = {"title": "Tee", "description": "Soft & light Cotton 2 < 3", "category": "Shirts", "brand": "Acme", "price": 9}
TEE |= {"image": "one.jpg", "sku": ["007", "T-M"], "tags": ["a", "b"], "color": "Red", "size": ["S", "M"]}

GOOGLE = 'xmlns:g="http://base.google.com/ns/1.0"'
OFFER = """<title>Café chair</title><g:id>007</g:id><description><![CDATA[<p>Oak</p>]]></description>
<g:price>1,299.00 USD</g:price><g:shipping><g:price>5 USD</g:price></g:shipping><g:color>Red/Blue</g:color>
<g:google_product_category>Furniture &gt; Chairs</g:google_product_category><g:item_group_id>c</g:item_group_id>
<g:gtin>0123</g:gtin><g:image_link>a.jpg</g:image_link><g:availability>in_stock</g:availability>"""
FEEDS = {
    "rss.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?><rss {GOOGLE}><channel><title>Shop</title>'
    f"<item>{OFFER}</item></channel></rss>".encode("latin-1"),
    "atom.xml.gz": gzip.compress(
        f'<feed xmlns="http://www.w3.org/2005/Atom" {GOOGLE}><entry><id>tag:1</id>{OFFER}</entry></feed>'.encode()
    ),
    "feed.txt": "id\ttitle\tdescription\tprice\tcolor\tgoogle product category\titem group id\tgtin\timage link\t"
    "availability\n007\tCafé chair\tOak\t1299.00 USD\tRed/Blue\tFurniture > Chairs\tc\t0123\ta.jpg\tin_stock\n",
}
TOPICS = {
    "topics.tsv": "51\tiphone case 12\n52\tred & blue\n",
    "topics.txt": "51:iphone case 12\n52:red & blue\n",
    "topics.51-52": "<top>\n<num> Number: 051\n<title> Topic: iphone\n case 12\n<desc> Any.\n</top>\n"
    "<top><num>52</num><title>red &amp; blue</title></top>",
    "topics.xml": '<topics>\n<topic number="51"><query>iphone case 12</query></topic>'
    '<topic type="x" number="52"><query>red &amp; blue</query></topic></topics>',
    "queries.jsonl": '{"_id": "51", "text": "iphone case 12"}\n{"_id": "52", "text": "red & blue"}',
    "query.csv": "query_id\tquery\tquery_class\n51\tiphone case 12\tCases\n52\tred & blue\t\n",
}
QRELS, GRADES = "51 0 007 2\n\n52\tQ0\tb\t-1\n", [("iphone case 12", "007", 2), ("red & blue", "b", 0)]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (file := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save


def documents(source, **config):
    return read_catalog(source, read_settings(config)).documents


def grades(source, *columns, split="train", **config):
    tables = read_feedback(source, None, read_settings(config), split)
    return [row for table in tables for row in table.frame.select("query", "id", "grade", *columns).rows()]


def events(source, *columns):
    tables = read_feedback(None, source, read_settings(None))
    return [row for table in tables for row in table.frame.select("query", "id", "action", *columns).rows()]


@pytest.mark.parametrize("names", [{}, NEWER_NAMES])
def test_shopify_has_a_document_for_each_published_handle(saved, names):
    header, _, rows = SHOPIFY.partition("\n")
    file = saved("export.csv", ",".join(names.get(name, name) for name in header.split(",")) + "\n" + rows)
    found, settings, (report,) = read_catalog(file, read_settings(None))
    assert found == {"tee": TEE, "mug": {"title": "Mug", "category": "Mugs", "brand": "Acme", "price": 5, "sku": "M-1"}}
    assert (report.used, report.rows, list(settings.fields)) == (4, 7, ["tags", "color", "size"])
    assert list(read_history(file, settings, found)[0]) == ["old", "new"]


def test_shopifys_variants_can_be_the_documents(saved):
    found = documents(saved("export.csv", SHOPIFY), columns={"id": "Variant SKU"})
    assert list(found) == ["007", "T-M", "M-1"]
    assert found["T-M"] == TEE | {"sku": "T-M", "size": "M", "group": "tee"}


def test_a_shopify_export_is_searched_filtered_and_joined_by_sku(build, saved):
    index = build(saved("export.csv", SHOPIFY), clicks=[{"search_term": "zorp", "sku": "T-M"}] * 3)
    assert [hit.id for hit in index.search("zorp", filter={"size": "M"}).hits] == ["tee"]
    assert index.evaluate(judgments=[{"query": "mug", "id": "M-1"}]).metrics["best"]["ndcg@10"] == 1
    assert index.upsert(saved("more.csv", SHOPIFY.partition("\nold")[0].replace("9.00", "8"))).changed == 1


@pytest.mark.parametrize("name", FEEDS)
def test_a_merchant_feed(saved, name):
    expected = {"title": "Café chair", "description": "Oak", "category": "Furniture > Chairs", "price": 1299}
    expected |= {"image": "a.jpg", "sku": "0123", "group": "c", "color": ["Red", "Blue"], "availability": "in_stock"}
    assert documents(saved(name, FEEDS[name])) == {"007": expected}


@pytest.mark.parametrize(
    "entities",
    [
        '<!ENTITY e9 SYSTEM "secret.txt">',
        '<!ENTITY e0 "lol">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)),
    ],
    ids=["a file", "swelling"],
)
def test_xml_entities_are_refused(saved, entities):
    saved("secret.txt", "secret")
    with pytest.raises(InputError, match="cannot read the XML"):
        documents(saved("a.xml", f"<!DOCTYPE rss [{entities}]><rss><item><id>1</id><title>&e9;</title></item></rss>"))


def test_each_input_finds_its_sheet_in_a_workbook(tmp_path):
    sheets = {
        "Notes": [["Exported on Monday"]],
        "Products": [["Our range"], [], ["SKU", "Name", "Price"], ["007", "Hat", 9.5], [], [12345678901, 1984, "$5"]],
        "March": [["Search term", "SKU", "Date"], ["hat", "007", datetime(2024, 3, 25, 14, 30)]],
        "April": [["query", "id"], ["book", 12345678901]],
    }
    with xlsxwriter.Workbook(file := tmp_path / "shop.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    assert {id_: (own["title"], own["price"]) for id_, own in documents(file).items()} == {
        "007": ("Hat", 9.5),
        "12345678901": ("1984", 5),
    }
    with pytest.raises(InputError, match=r"'March' and 'April'.*shop.xlsx#March"):
        events(file)
    both = events([f"{file}#March", f"{file}#April"], "timestamp")
    assert both == [("hat", "007", "click", 1711377000000), ("book", "12345678901", "click", None)]


@pytest.mark.parametrize(
    "content",
    [
        '[\n {"id": "007", "title": "a", "offer": {"price": 5}}\n]',
        '{"count": 1, "products": [{"id": "007", "title": "a", "offer": {"price": 5}}]}',
        '{"id": "007", "title": "a", "offer": [{"price": 5}]}',
        '{"index": {"_id": "007"}}\n{"title": "a", "offer": {"price": 5}}\n',
        '{"_id": "007", "_source": {"title": "a", "offer": {"price": 5}}}\n',
    ],
)
def test_shapes_of_json(saved, content):
    assert documents(saved("a.json", content), columns={"price": "offer.price"}) == {"007": {"title": "a", "price": 5}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("basic.csv", "query,docid,rating\nhat,007,3\nhat,b,0\nhat,c,\nunrated\n"),
        ("detailed.csv", "Team Name,Query Text,Doc ID,Title,Rating\nt,hat,007,Hat,3\nt,hat,b,Cap,0\n"),
        ("case.json", '{"queries": [{"query": "hat", "ratings": {"007": 3, "b": 0}}, {"query": "unrated"}]}'),
        ("book.csv", "query,docid,Ann,Bo\nhat,007,3.0,\nhat,b,,0\nhat,c,,\n"),
    ],
)
def test_quepid(saved, name, content):
    assert grades(saved(name, content)) == [("hat", "007", 3), ("hat", "b", 0)]


def test_each_judge_of_a_quepid_book_is_a_source(saved):
    book = saved("book.csv", "query,docid,Ann,Bo\nhat,a,3,1\n")
    assert grades(book, "source") == [("hat", "a", 3, "Ann"), ("hat", "a", 1, "Bo")]


@pytest.mark.parametrize("name", TOPICS)
def test_qrels_take_their_topics_as_given_or_from_beside_them(saved, name):
    topics = saved(f"set/{name}", TOPICS[name])
    assert grades([saved("qrels.test", QRELS), topics]) == grades(saved("set/qrels.txt", QRELS)) == GRADES


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"qrels": QRELS}, "Give the file of their topics"),
        ({"a.tsv": TOPICS["topics.tsv"]}, "Give their judgments"),
        ({"qrels": QRELS, "a.tsv": "7\that\n"}, "none of its query ids, such as '51'"),
        ({"qrels": QRELS + "51 0 c\n"}, "line 4"),
        ({"a.run": "51 Q0 a 1 2.5 mine\n"}, "those of a run"),
    ],
)
def test_a_mistake_with_trec_files(saved, files, message):
    with pytest.raises(InputError, match=message):
        grades([saved(*file) for file in files.items()])


def test_a_beir_folder_trains_on_train_and_is_measured_on_test(build, saved, tmp_path):
    saved(
        "set/corpus.jsonl", '{"_id": "007", "title": "", "text": "A case"}\n{"_id": "b", "title": "Hat", "text": "Red"}'
    )
    saved("set/queries.jsonl", TOPICS["queries.jsonl"])
    saved("set/qrels/test.tsv", "query-id\tcorpus-id\tscore\n52\tb\t1\n")
    with pytest.raises(InputError, match=r"qrels/train\.tsv"):
        grades(tmp_path / "set")
    saved("set/qrels/train.tsv", "query-id\tcorpus-id\tscore\n51\t007\t1\n")
    index = build(tmp_path / "set", judgments=tmp_path / "set")
    assert index.bag("iphone case 12") and not index.bag("red & blue")
    assert [result.query for result in index.evaluate(judgments=tmp_path / "set").results] == ["red & blue"]


def test_wands(saved, tmp_path):
    header = "product_id\tproduct_name\tproduct_class\tcategory hierarchy\tproduct_description\taverage_rating\n"
    saved("dataset/product.csv", header + '7\t"oak" bed\tBeds|Cots\tFurniture / Beds\tsolid\t4.5\n')
    saved("dataset/query.csv", TOPICS["query.csv"])
    saved(
        "dataset/label.csv",
        "id\tquery_id\tproduct_id\tlabel\n0\t51\t7\tExact\n1\t52\t7\tPartial\n2\t52\t8\tIrrelevant\n",
    )
    expected = {"title": '"oak" bed', "description": "solid", "category": "Furniture > Beds"}
    assert documents(tmp_path) == {"7": expected | {"class": ["Beds", "Cots"], "average_rating": 4.5}}
    assert grades(tmp_path) == [("iphone case 12", "7", 2), ("red & blue", "7", 1), ("red & blue", "8", 0)]


def test_esci_is_read_by_locale_and_split(tmp_path):
    names = ["id", "title", "description", "bullet_point", "brand", "color", "locale"]
    products = [
        ("B1", "Fan", "<p>Quiet</p>", "Small", "Acme", None, "us"),
        ("B1", "Ventilador", *[None] * 3, "Rojo", "es"),
    ]
    pl.DataFrame(products, [f"product_{name}" for name in names], orient="row").write_parquet(
        tmp_path / "shopping_queries_dataset_products.parquet"
    )
    names = ["example_id", "query", "query_id", "product_id", "product_locale", "esci_label", "small_version", "split"]
    examples = [(0, "fan", 0, "B1", "us", "E", 0, "train"), (1, "cooler", 1, "B1", "us", "S", 1, "test")]
    pl.DataFrame([*examples, (2, "aire", 2, "B1", "es", "C", 0, "train")], names, orient="row").write_parquet(
        tmp_path / "shopping_queries_dataset_examples.parquet"
    )
    assert documents(tmp_path) == {
        "B1": {"title": "Fan", "description": "Small Quiet", "brand": "Acme", "language": "en"}
    }
    assert documents(tmp_path, language="es") == {"B1": {"title": "Ventilador", "language": "es", "color": "Rojo"}}
    assert grades(tmp_path) == [("fan", "B1", 1)] and grades(tmp_path, language="es") == [("aire", "B1", 0.01)]
    assert grades(tmp_path, "tag", split="test") == [("cooler", "B1", 0.1, "small version")]


def test_ubi_in_bulk_or_in_two_files(saved):
    asked = [
        {"query_id": f"q{n}", "user_query": q, "client_id": "c", "query": "{}"} for n, q in enumerate(["hat", "x"])
    ]
    shown = {"object": {"object_id": 7}, "position": {"ordinal": 2}}
    done = [{"action_name": name, "query_id": "q0", "event_attributes": shown} for name in ("add_to_cart", "hover")]
    done += [
        {"action_name": "click", "query_id": "q9", "user_query": "cap", "event_attributes": {**shown, "position": 1}}
    ]
    bulk = "".join(f'{{"index": {{"_id": "{n}"}}}}\n{json.dumps(row)}\n' for n, row in enumerate(asked + done))
    expected = [("x", "", "search", "c", None), ("hat", "7", "cart", "c", 2), ("cap", "7", "click", None, None)]
    files = [saved("queries.json", json.dumps(asked)), saved("events.json", json.dumps(done))]
    assert events(saved("ubi.ndjson", bulk), "user", "position") == events(files, "user", "position") == expected
    with pytest.raises(InputError, match="no events"):
        events(files[0])


def test_a_result_that_was_only_shown_is_no_click(saved):
    log = saved("log.csv", "query,id,clicked\nhat,a,1\nhat,b,0\nhat,c,FALSE\nhat,d,\n")
    assert [action for *_, action in events(log)] == ["click", *["impression"] * 3]
