"""User Behavior Insights queries and events, reshaped to the rows of a click log."""

from collections.abc import Iterable, Mapping
from typing import Any

QUERY_FIELDS = ["query_id", "user_query", "client_id", "timestamp"]
_ACTIONS = {"add_to_cart": "cart", "item_click": "click", "product_click": "click", "on_search": "search"}

Record = Mapping[str, Any]


def is_event(record: Record) -> bool:
    return "action_name" in record


def clicks(queries: Iterable[Record], events: Iterable[Record]) -> list[dict[str, Any]]:
    """An event without its query's text takes it by the query's id. A query with no event is a search with no click."""
    asked, rows = {query.get("query_id"): query for query in queries}, list(map(_row, events))
    texts: dict[object, set[str]] = {}
    for row in rows:
        texts.setdefault(row["query_id"], set()).update([row["query"]] if row["query"] else [])
    for row in (row for row in rows if row["query_id"]):
        query, own = asked.get(row["query_id"], {}), texts[row["query_id"]]
        # Some sites keep one id while the shopper types on. Which text led to an event is then unknown.
        row["query"] = row["query"] or query.get("user_query") or (min(own) if len(own) == 1 else None)
        row["user"] = row["user"] or query.get("client_id")
    return rows + [_row({**query, "action_name": "search"}) for id_, query in asked.items() if id_ not in texts]


def _row(event: Record) -> dict[str, Any]:
    attributes, action = event.get("event_attributes") or {}, str(event.get("action_name")).lower()
    return {
        "query": event.get("user_query") or (event.get("message") if event.get("message_type") == "QUERY" else None),
        "id": (attributes.get("object") or {}).get("object_id"),
        "action": _ACTIONS.get(action, action),
        "position": (attributes.get("position") or {}).get("ordinal"),
        "timestamp": event.get("timestamp"),
        "user": event.get("user_id") or event.get("client_id"),
        "session": event.get("session_id") or attributes.get("session_id"),
        "query_id": event.get("query_id"),
    }
