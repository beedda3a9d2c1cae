"""Load documents into a new index, and point an alias at it only once all of them are in."""

import json
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress

from querybag.engines import connection as engine
from querybag.engines.connection import Connection, Json, reason_of
from querybag.schema.errors import EngineError

BULK_BYTES = 4 * 2**20


def vector_mapping(connection: Connection, dimensions: int) -> tuple[Json, Json]:
    """The mapping of a vector field, and the settings that it needs. Without a k-NN plugin it is only stored."""
    if connection.call("GET", "").get("version", {}).get("distribution") != "opensearch":
        return {"type": "dense_vector", "dims": dimensions, "index": True, "similarity": "cosine"}, {}
    nodes = connection.call("GET", "_nodes/plugins").get("nodes", {}).values()
    if not any(plugin.get("name") == "opensearch-knn" for node in nodes for plugin in node.get("plugins", [])):
        return {"type": "float", "index": False, "doc_values": False}, {}
    method = {"name": "hnsw", "space_type": "cosinesimil", "engine": "lucene"}
    return {"type": "knn_vector", "dimension": dimensions, "method": method}, {"knn": True}


def load(connection: Connection, settings: Json, mappings: Json, documents: Iterable[tuple[str, Json]]) -> None:
    """The connection's index is the alias. Earlier indexes that this made are removed."""
    alias, before = connection.index, _behind(connection)
    name = f"{alias}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"
    body = {"settings": settings | {"refresh_interval": "-1"}, "mappings": mappings | {"_meta": {"querybag": alias}}}
    connection.call("PUT", connection.path(index=name), body)
    try:
        batch, size = list[tuple[str, bytes]](), 0
        for id_, source in documents:
            batch.append((id_, f"{json.dumps({'index': {'_id': id_}})}\n{json.dumps(source)}\n".encode()))
            size += len(batch[-1][1])
            if size >= BULK_BYTES:
                _send(connection, name, batch)
                batch, size = [], 0
        _send(connection, name, batch)
        connection.call("PUT", connection.path("_settings", index=name), {"refresh_interval": None})
        connection.call("POST", connection.path("_refresh", index=name))
    except BaseException:
        with suppress(EngineError):
            connection.call("DELETE", connection.path(index=name), None, engine.TIDYING_SECONDS)
        raise
    moves = [{"remove": {"index": old, "alias": alias}} for old in before]
    connection.call("POST", "_aliases", {"actions": [*moves, {"add": {"index": name, "alias": alias}}]})
    for old, found in before.items():
        if found.get("mappings", {}).get("_meta", {}).get("querybag") == alias and found["aliases"].keys() == {alias}:
            connection.call("DELETE", connection.path(index=old))


def _behind(connection: Connection) -> Json:
    """The indexes that the alias points at now."""
    if any(sign in connection.index for sign in "*,"):
        raise connection.error("export needs the name of one alias, with no * or comma.")
    found = connection.call("GET", connection.path() + "?ignore_unavailable=true")
    if connection.index in found:
        raise connection.error("that is an index, and export would replace it. Name an alias, or a name not in use.")
    return found


def _send(connection: Connection, index: str, batch: list[tuple[str, bytes]]) -> None:
    """A bulk request succeeds as a whole though its items fail, so each is checked."""
    for pause in (*engine.PAUSES, None):
        if not batch:
            return
        reply = connection.call("POST", connection.path("_bulk", index=index), b"".join(lines for _, lines in batch))
        outcomes = [item.get("index", {}) for item in reply.get("items", [])]
        if len(outcomes) != len(batch):
            raise connection.error(f"it answered for {len(outcomes):,} of {len(batch):,} documents.")
        failed = [(entry, own) for entry, own in zip(batch, outcomes, strict=True) if own.get("status", 500) >= 300]
        for (id_, _), outcome in failed:
            if outcome.get("status") != 429 or pause is None:
                raise connection.error(f"it refused {id_[:60]!r} ({reason_of(outcome)}). The alias is as it was.")
        if batch := [entry for entry, _ in failed]:
            time.sleep(pause or 0)
