import asyncio
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

import querybag
from benchmarks.serving import OWNER, serving
from querybag.schema.results import as_json
from querybag.server.app import create_app
from querybag.server.running import Setup
from tests import market

WRITES = [
    ("PUT", "/documents", [{"id": "a", "title": "b"}]),
    ("DELETE", "/documents/sofa/0", None),
    ("POST", "/events", [{"query": "a", "id": "sofa/0"}]),
    ("POST", "/judgments", [{"query": "a", "id": "sofa/0"}]),
    ("GET", "/judgments?query=a", None),
]


@pytest.fixture(scope="module")
def folder(busy, market_folder, tmp_path_factory):
    return shutil.copytree(market_folder, tmp_path_factory.mktemp("served") / "index")


@pytest.fixture(scope="module")
def service(folder):
    (folder.parent / "pictures").mkdir()
    with serving(folder, "--workers", 2, "--pictures", folder.parent / "pictures") as service:
        yield service
    assert service.process.returncode == 0 and "Traceback" not in "".join(service.log)


@pytest.fixture
def anyone(service):
    with service.client() as client:
        yield client


@pytest.fixture
def owner(service):
    with service.client(owner=True) as client:
        yield client


def plain(result):
    return json.loads(json.dumps(as_json(result)))


def test_replies_are_what_python_gives(anyone, folder):
    index = querybag.open(folder)
    asked = {"k": 3, "filter": {"price": {"lte": 450}}, "facets": ["brand"], "sort": "-price", "explain": True}
    first, second = (anyone.post("/search", json={"query": "sofa", **asked}).json() for _ in range(2))
    assert first.pop("query_id") != second.pop("query_id") and first == plain(index.search("sofa", **asked))
    assert anyone.post("/understand", json={"query": "drill"}).json() == plain(index.understand("drill"))
    hits = ["laptop/0", {"id": "x", "title": "leather sofa"}]
    assert anyone.post("/rerank", json={"query": "sofa", "ids": hits}).json()["hits"] == plain(
        index.rerank("sofa", hits).hits
    )
    assert anyone.post("/explain", json={"query": "sofa", "id": "x"}).json()["stage"] == "catalog"
    assert anyone.get("/suggest?q=lea").json() == index.suggest("lea")
    assert anyone.get("/health").json()["documents"] == len(index)


@pytest.mark.parametrize(("method", "path", "body"), WRITES)
@pytest.mark.parametrize("header", [None, "Bearer wrong", "Bearer", b"Bearer \xe9", "Basic a token for loopback"])
def test_a_write_needs_the_token(anyone, method, path, body, header):
    assert anyone.request(method, path, json=body, headers=header and {"Authorization": header}).status_code == 401


def test_with_no_token_set_writes_are_refused_and_a_stop_finishes_its_requests(folder):
    with serving(folder, token="") as service, service.client() as client:
        assert urlsplit(service.address).hostname == "127.0.0.1"
        for header in (OWNER, {"Authorization": "Bearer"}):
            assert {client.request(m, path, json=body, headers=header).status_code for m, path, body in WRITES} == {403}
        with socket.create_connection(("127.0.0.1", urlsplit(service.address).port)) as slow:
            head = "POST /search HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 17\r\n"
            slow.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
            assert b"100" in slow.recv(99)
            service.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                service.process.wait(1)
            slow.sendall(b'{"query": "sofa"}')
            assert slow.recv(99).startswith(b"HTTP/1.1 200")
        assert service.process.wait() == 0


def test_every_worker_sees_a_change_and_no_undeclared_column(owner, service):
    def found():
        replies = [httpx.post(f"{service.address}search", json={"query": "kayak"}, trust_env=False) for _ in range(6)]
        assert all("cost" not in reply.text for reply in replies)
        return {any(hit["id"] == "a/b\nc?" for hit in reply.json()["hits"]) for reply in replies}

    document = {"id": "a/b\nc?", "title": "Sea kayak", "cost": 77, "other": {"deep": [1]}}
    assert owner.put("/documents", json=[document]).json() == {
        "changed": 1,
        "unchanged": 0,
        "embedded": 1,
        "unread_pictures": 0,
    }
    assert found() == {True}
    assert owner.delete("/documents/a%2Fb%0Ac%3F").json()["changed"] == 1
    assert found() == {False}


def test_a_rare_query_is_shown_only_to_the_owner(anyone, owner):
    assert owner.get("/bag", params={"query": market.SECRET}).json()["documents"]
    assert anyone.get("/bag", params={"query": market.SECRET}).json() is None
    assert anyone.get("/bag", params={"query": "couch"}).json()["documents"]
    asked = {"query": market.SECRET}
    assert owner.post("/understand", json=asked).json()["evidence"] > 0
    assert anyone.post("/understand", json=asked).json()["evidence"] == 0
    assert anyone.post("/search", json=asked).json()["understanding"]["evidence"] == 0
    seen = [
        anyone.get("/suggest?query=sofa for mrs"),
        anyone.post("/search", json={"query": "sofa for mrs", "explain": True}),
    ]
    assert all("wojciech" not in reply.text for reply in (*seen, anyone.get("/metrics")))


def test_events_teach_the_next_model_and_name_their_variant(owner, folder):
    for user in range(6):
        query_id = owner.post("/search", json={"query": "zorp", "mode": ["best", "base"][user % 2]}).json()["query_id"]
        event = {"query": "zorp", "id": "laptop/3", "user": f"ada{user}@example.org", "query_id": query_id}
        recorded = owner.post("/events", json=[event | {"action": "purchase"}, event | {"id": "unknown"}]).json()
        assert (recorded["used"], len(recorded["skipped"])) == (1, 1)
    assert owner.post("/judgments", json={"query": "blick", "id": "sofa/2", "grade": 2}).status_code == 200
    index = querybag.open(folder)
    index.train(force=True)
    new, old = (owner.post("/search", json={"query": "zorp", "model": model}).json() for model in (None, 1))
    assert (new["model"], new["hits"][0]["id"], old["model"], old["total"]) == (2, "laptop/3", 1, 0)
    assert index.bag("blick").documents == {"sofa/2": 1}
    assert index.evaluate().variants.keys() == {"best-v1", "base-v1"}
    assert all(b"example.org" not in path.read_bytes() for path in folder.glob("querybag.*"))


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/search", {"query": "a" * 2001}, 422, "2000 characters"),
        ("/search", {"query": "a", "k": 10_001}, 422, "10000"),
        ("/search", {"query": "a", "k": 5, "offset": 9999}, 422, "together"),
        ("/search", {"query": "a", "filters": {}}, 422, "filters"),
        ("/search", {"query": "a", "filter": json.loads('{"not":' * 9 + "{}" + "}" * 9)}, 422, "nested"),
        ("/search", {"query": "a", "filter": {"cost": 1}}, 422, "Cannot filter"),
        ("/search", b'{"query": "a", "filter": ' + b"[" * 100_000, 400, "body"),
        ("/search", b'{"query": "\\ud83d", "k": NaN}', 422, "integer"),
        ("/search", b" " * 600_000, 413, "bytes"),
        ("/search", [b" " * 60_000] * 10, 413, "bytes"),
        ("/events", [{"query": "a", "id": "sofa/0", "action": "wink"}], 422, "unknown action"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_limit_gets_a_short_refusal(owner, path, body, status, message):
    sent = (
        {"content": body} if isinstance(body, bytes) else {"content": iter(body)} if status == 413 else {"json": body}
    )
    reply = owner.post(path, headers={"Content-Type": "application/json"}, **sent)
    assert reply.status_code == status and message in reply.json()["detail"] and len(reply.text) < 500


def test_a_long_queue_is_refused(folder, monkeypatch):
    async def burst():
        transport = httpx.ASGITransport(create_app(Setup(folder), ""))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            replies = await asyncio.gather(*(client.post("/search", json={"query": "sofa"}) for _ in range(9)))
            return [reply.status_code for reply in (*replies, await client.get("/health"))]

    monkeypatch.setattr("querybag.server.gate.MAX_WAITING", 5)
    assert asyncio.run(burst()) == [200] * 5 + [429] * 4 + [200]


def test_metrics_sum_over_the_workers(anyone, service):
    def count():
        lines = anyone.get("/metrics").text.splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith('querybag_requests_total{route="/suggest"')
        )

    before = count()
    for _ in range(8):
        httpx.get(f"{service.address}suggest", trust_env=False)
    assert count() - before == 8


def test_pictures_come_only_from_their_folder(owner, folder):
    for name in ("pictures/in.png", "pictures/notes.txt", "out.png"):
        (folder.parent / name).write_bytes(b"bytes")
    images = ["in.png", "notes.txt", "../out.png", str(folder.parent / "out.png"), "x" * 999 + ".png"]
    owner.put("/documents", json=[{"id": n, "title": "poster", "image": image} for n, image in enumerate(images)])
    assert [owner.get("/picture", params={"id": n}).status_code for n in range(6)] == [200] + [404] * 5


def test_a_busy_port_is_named(service, folder, command):
    refused = command("serve", folder, "--port", urlsplit(service.address).port)
    assert refused.returncode == 2 and "Cannot listen" in refused.stderr


def test_generated_requests_get_no_server_error(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{service.address}openapi.json",
        "--checks",
        checks,
    ]
    command += ["--max-examples", "25", "--seed", "1", "--header", f"Authorization: {OWNER['Authorization']}"]
    run = subprocess.run(
        [*command, "--phases", "examples,coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
