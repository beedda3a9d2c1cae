"""Requests to one index of OpenSearch or Elasticsearch. Credentials come from the environment, and go nowhere else."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from querybag.engines.meanwhile import overlapping
from querybag.schema.errors import ConfigError, EngineError, needing

USER, PASSWORD, API_KEY, CERTIFICATES = (f"QUERYBAG_ENGINE_{name}" for name in ("USER", "PASSWORD", "API_KEY", "CA"))
TIDYING_SECONDS, BATCH_SECONDS = 5.0, 120.0
PAUSES = (0.5, 1, 2, 4, 8, 16, 30)  # seconds before each new try of a batch that the engine was too busy for
SCROLL_SIZE, CONNECTIONS = 2000, 16

Json = dict[str, Any]


def is_address(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


class Connection:
    def __init__(self, address: str) -> None:
        with needing("opensearch"):
            import urllib3
        if "@" in address:  # it is not repeated, as it has a password
            raise ConfigError(f"The engine's address has credentials in it. Put them in {USER} and {PASSWORD}.")
        if not is_address(address) or not re.fullmatch(r"\w+://[^/?#\s]+/[^?#\s]*[^/?#\s]/?(\?\S*)?", address):
            raise ConfigError(f"{address!r} is no index's address. Give one such as http://localhost:9200/products.")
        parts = urlsplit(address)
        prefix, _, index = parts.path.rstrip("/").rpartition("/")
        self.index, self.options = unquote(index), dict(parse_qsl(parts.query))
        self._prefix, self.address = prefix, f"{parts.scheme}://{parts.netloc}{prefix}/{self.index}"
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get(API_KEY, "").strip():
            if not re.fullmatch(r"[!-~]+", key):
                raise ConfigError(f"{API_KEY} has a space or a letter outside ASCII. Give the key's encoded form.")
            headers["Authorization"] = f"ApiKey {key}"
        elif user := os.environ.get(USER):
            login = f"{user}:{os.environ.get(PASSWORD, '')}"
            headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
        self._failures, self._headers = urllib3.exceptions, headers
        certificates = os.environ.get(CERTIFICATES) or None
        pools = urllib3.PoolManager(maxsize=CONNECTIONS, ca_certs=certificates, retries=False)
        try:
            self._pool = pools.connection_from_url(address)
        except urllib3.exceptions.LocationValueError as error:
            raise ConfigError(f"{address!r} has no usable host and port.") from error
        self._pool.ConnectionCls = overlapping(self._pool.ConnectionCls)

    def path(self, *steps: str, index: str | None = None) -> str:
        return "/".join([quote(index or self.index, ",*"), *steps])

    def call(self, method: str, path: str, body: Json | bytes | None = None, seconds: float | None = None) -> Json:
        """Without `seconds` it is a batch: it has long, and is tried again while the engine is too busy."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        for pause in (*(PAUSES if seconds is None else ()), None):
            status, text = self._send(method, path, data, seconds or BATCH_SECONDS)
            if status != 429 or pause is None:
                break
            time.sleep(pause)
        reply = None
        with suppress(ValueError):
            reply = json.loads(text)
        if status in (401, 403):
            raise self.error(f"the login was refused ({status}). Set {USER} and {PASSWORD}, or {API_KEY}.", status)
        if status >= 300:
            raise self.error(f"it answered {status} ({reason_of(reply)}).", status)
        if not isinstance(reply, dict):
            raise self.error("its reply is empty, or not JSON. Check the address.")
        return reply

    def search(self, body: Json, seconds: float | None, path: str | None = None) -> Json:
        reply = self.call("POST", path or self.path("_search"), body, seconds)
        hits = reply.get("hits")
        if not isinstance(hits, dict) or not isinstance(hits.get("hits"), list):
            raise self.error("its reply has no list of hits. Check the address.")
        return reply

    def scroll(self, body: Json, index: str | None = None) -> Iterator[Json]:
        """Every hit, as of one moment. It fails if any is missing, so that a part is never taken for the whole."""
        body = body | {"size": SCROLL_SIZE, "sort": ["_doc"], "track_total_hits": True}
        reply, count = self.search(body, None, self.path("_search?scroll=5m", index=index)), 0
        total = total_of(reply)
        try:
            while not is_partial(reply) and (hits := reply["hits"]["hits"]):
                yield from hits
                count += len(hits)
                reply = self.search({"scroll": "5m", "scroll_id": reply.get("_scroll_id")}, None, "_search/scroll")
        finally:
            with suppress(EngineError):
                self.call("DELETE", "_search/scroll", {"scroll_id": reply.get("_scroll_id")}, TIDYING_SECONDS)
        if is_partial(reply) or count != total:
            raise self.error(f"it gave only {count:,} documents, as some shards failed or timed out. Try again.")

    def error(self, message: str, status: int | None = None) -> EngineError:
        return EngineError(self.address, message, status)

    def _send(self, method: str, path: str, data: bytes | None, seconds: float) -> tuple[int, bytes]:
        failures, request = self._failures, (method, f"{self._prefix}/{path}", data, self._headers)
        # No redirect is followed: it would take the credentials along.
        send = partial(self._pool.urlopen, *request, timeout=seconds, redirect=False)
        try:
            try:
                reply = send()
            except failures.ProtocolError:
                if not path.endswith("_search"):
                    raise
                reply = send()  # the server may have closed an idle connection just now; a search is safe to repeat
        except failures.NewConnectionError as error:  # a kind of time-out, to urllib3
            raise self.error("cannot connect. Check the address, and that the engine is running.") from error
        except failures.TimeoutError as error:
            raise self.error(f"no answer within {seconds:g} seconds.") from error
        except failures.SSLError as error:
            raise self.error(f"TLS failed ({error}). Name a private authority's file in {CERTIFICATES}.") from error
        except failures.HTTPError as error:
            raise self.error("the connection broke before the answer was whole.") from error
        return reply.status, reply.data


def total_of(reply: Json) -> int:
    total = reply["hits"].get("total", len(reply["hits"]["hits"]))
    return int(total["value"] if isinstance(total, dict) else total)


def is_partial(reply: Json) -> bool:
    return bool(reply.get("timed_out") or reply.get("_shards", {}).get("failed"))


def reason_of(reply: Any) -> str:
    error = reply.get("error") if isinstance(reply, dict) else None
    if isinstance(error, dict):
        error = (error.get("root_cause") or [error])[0]
        error = f"{error.get('type')}: {error.get('reason')}"
    return str(error or "no reason given")[:300]
