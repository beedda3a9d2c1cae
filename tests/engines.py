"""The real OpenSearch, and a stand-in in front of it that can misbehave."""

import json
import os
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

LABEL = {"type": "text", "fields": {"raw": {"type": "keyword"}}}
# A site's own mapping of the marketplace: other names, a nested price, and a column that must not get out.
MAPPING = {
    "name": {"type": "text", "analyzer": "english"},
    "Brand": LABEL,
    "colour": LABEL,
    "category": {"type": "keyword"},
    "offer": {"properties": {"price": {"type": "double"}, "cost": {"type": "double"}}},
}
COLUMNS = {"columns": {"title": "name", "price": "offer.price"}}


def server(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set; .ci/run starts that server")
    return os.environ[variable]


def call(method, address, **options):
    return httpx.request(method, address, trust_env=False, timeout=60, **options).raise_for_status().json()


def source(row):
    own = {"name": row["title"], "Brand": row.get("brand"), "offer": {"price": row.get("price"), "cost": 1234.5}}
    return own | {name: row[name] for name in ("colour", "category") if name in row}


def put(address, documents):
    lines = "".join(f"{json.dumps({'index': {'_id': id_}})}\n{json.dumps(own)}\n" for id_, own in documents.items())
    headers = {"Content-Type": "application/x-ndjson"}
    assert not call("POST", f"{address}/_bulk?refresh=true", content=lines, headers=headers)["errors"]


@contextmanager
def site_index(root, catalog):
    address = f"{root}/test-{secrets.token_hex(4)}"
    call("PUT", address, json={"settings": {"number_of_shards": 3}, "mappings": {"properties": MAPPING}})
    try:
        put(address, {row["id"]: source(row) for row in catalog})
        yield address
    finally:
        call("DELETE", f"{address}*")


@contextmanager
def stand_in(root, answer):
    """`answer(request, forward)` gives a status and a body, or None if it has dealt with the request itself."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

            def forward(body=self.body):
                headers = {"Content-Type": "application/json"}
                real = httpx.request(
                    self.command, root + self.path, content=body, headers=headers, trust_env=False, timeout=60
                )
                return real.status_code, real.json()

            if (answered := answer(self, forward)) is not None:
                data = answered[1] if isinstance(answered[1], bytes) else json.dumps(answered[1]).encode()
                self.send_response(answered[0])
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
