"""User Behavior Insights queries and events, reshaped to the rows of a click log."""

from collections.abc import Iterable, Mapping
from typing import Any

QUERY_FIELDS = ["query_id", "user_query", "client_id", "timestamp"]
_ACTIONS = {"add_to_cart": "cart", "item_click": "click", "product_click": "click", "on_search": "search"}

Record = Mapping[str, Any]


def is_event(record: Record) -> bool:
    return "action_name" in record


def clicks(queries: Iterable[Record], events: Iterable[Record]) -> list[dict[str, Any]]:
    """An event without its query's text takes it from that query. A query with no event is a search with no click."""
    asked = {query.get("query_id"): query for query in queries}
    rows = [_row(event, asked.get(event.get("query_id") or object(), {})) for event in events]
    seen = {row["query_id"] for row in rows}
    return rows + [_row({**query, "action_name": "search"}, {}) for id_, query in asked.items() if id_ not in seen]


def _row(event: Record, query: Record) -> dict[str, Any]:
    attributes, action = event.get("event_attributes") or {}, str(event.get("action_name")).lower()
    return {
        "query": event.get("user_query") or query.get("user_query"),
        "id": (attributes.get("object") or {}).get("object_id"),
        "action": _ACTIONS.get(action, action),
        "position": (attributes.get("position") or {}).get("ordinal"),
        "timestamp": event.get("timestamp"),
        "user": event.get("user_id") or event.get("client_id") or query.get("client_id"),
        "session": event.get("session_id"),
        "query_id": event.get("query_id"),
    }
