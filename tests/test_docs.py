"""Every example in the README and the docs runs, every link leads somewhere, and the reference is whole."""

import inspect
import re
import secrets
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from pathlib import Path

import pytest
import typer

import querybag
from benchmarks.servers import OPENSEARCH, POSTGRES
from querybag.cli.commands import app
from tests import engines, manual, shallow, test_pictures
from tests.shop import write_csv
from tests.test_judging import mock, sensible  # noqa: F401

REFERENCE = (manual.ROOT / "docs/reference.md").read_text()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    manual.write_files(folder := tmp_path_factory.mktemp("desk"))
    querybag.build(folder / "shop", folder / "products.csv", clicks=folder / "clicks.csv")
    return folder


@contextmanager
def own_indexes(*, with_products):
    """The start of the address of a site's `products` and its UBI indexes."""
    start = f"{engines.server(OPENSEARCH)}/docs-{secrets.token_hex(4)}-"
    try:
        if with_products:
            engines.put(f"{start}products", {row["id"]: row | {"in_stock": True} for row in manual.CATALOG})
        engines.put(f"{start}ubi_queries", {0: {"query_id": "q", "user_query": "sofa"}})
        click = {"action_name": "click", "query_id": "q", "event_attributes": {"object": {"object_id": "sofa/1"}}}
        engines.put(f"{start}ubi_events", {0: click})
        yield start
    finally:
        engines.call("DELETE", f"{start}*")


def add_pictures():
    Path("photos").mkdir()
    rows = [row | {"id": f"a{number}"} for number, row in enumerate(test_pictures.CATALOG[::3])]
    for row in rows:
        test_pictures.drawing(*Path(row["image"]).stem.split("-")[:2]).save(row["image"])
    write_csv(Path("products.csv"), rows)
    test_pictures.drawing("red", "box").save("photo.jpg")


@pytest.mark.parametrize("page", list(filter(manual.blocks, manual.PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, desk, tmp_path, monkeypatch, mock):  # noqa: F811
    blocks = manual.blocks(page)
    code = "".join(code for _, code in blocks)
    is_built = re.search(r"querybag (\w+) shop|$", code)[1] == "build"
    shutil.copytree(desk, tmp_path / "desk", ignore=shutil.ignore_patterns(*["shop"] * is_built))
    monkeypatch.chdir(tmp_path / "desk")
    mock.answer = lambda asked: sensible(asked) if "query" in asked else "Tools > Drills"
    with ExitStack() as stack:
        addresses = {"http://localhost:8080/v1": mock.asking["endpoint"], "/shared/": "", " --every 60": ""}
        if "localhost:9200" in code:
            indexes = own_indexes(with_products="--opensearch" not in code)
            addresses["http://localhost:9200/"] = stack.enter_context(indexes)
        if "postgresql://" in code:
            addresses["postgresql://search@localhost/shop"] = engines.server(POSTGRES)
        if "--tune-reranker" in code:
            addresses["cross-encoder/ms-marco-MiniLM-L6-v2"] = str(shallow.cross_encoder(tmp_path / "cross"))
        reader = manual.Reader(addresses, stack, monkeypatch)
        reader.names |= {"text": "drill", "body": {"query": {"match": {"title": "drill"}}}}
        if "photo.jpg" in code:
            add_pictures()
            reader.names["photo_bytes"] = Path("photo.jpg").read_bytes()
        for language, own in blocks:
            getattr(reader, language)(own)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", manual.FENCED.sub("", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in (*manual.PAGES, manual.ROOT / "CHANGELOG.md"):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", manual.FENCED.sub("", page.read_text())):
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_reference_has_every_command_and_option():
    usages = dict(re.findall(r"(?m)^querybag (\S+)(.*(?:\n +\[.*)*)", REFERENCE))
    commands = typer.main.get_command(app).commands
    assert usages.keys() == commands.keys()
    shared = {"--engine", "--policy", "--engine-query", "--vectors", "--timeout"}  # told below the list
    for name, command in commands.items():
        real = [{*own.opts, *own.secondary_opts} for own in command.params if own.opts[0][0] == "-"]
        told = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usages[name]))
        assert told <= set().union(*real), name
        assert name == "explain" or not [option for option in real if not option & (told | shared)], name


def test_the_reference_has_every_call():
    methods = {name for name, _ in inspect.getmembers(querybag.Index, callable) if name[0] != "_"}
    assert methods == set(re.findall(r"`index\.(\w+)\(", REFERENCE))


def test_every_public_signature_can_be_shown():
    calls = [getattr(querybag, name) for name in querybag.__all__]
    calls += [method for name, method in inspect.getmembers(querybag.Index, callable) if name[0] != "_"]
    shown = {call: inspect.signature(call) for call in calls if inspect.isfunction(call) or is_dataclass(call)}
    assert "catalog" in shown[querybag.build].parameters and "clicks" in shown[querybag.Index.train].parameters
