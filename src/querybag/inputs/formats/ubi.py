"""User Behavior Insights. Its queries and its events may be in one file or in several."""

import polars as pl

from querybag.inputs.layout import Format, Layout
from querybag.inputs.table import Table
from querybag.schema.errors import InputError

QUERY_FIELDS = ["query_id", "user_query", "client_id", "timestamp"]
_NAMES = {
    "query": "user_query",
    "id": "event_attributes.object.object_id",
    "action": "action_name",
    "position": "event_attributes.position.ordinal",
    "user": "user_id",
    "client": "client_id",
    "session": "session_id",
    "older session": "event_attributes.session_id",
    "message": "",
    "message_type": "",
}


def _reshape(tables: list[Table], layout: Layout) -> list[Table]:
    """An event without its query's text takes it by the query's id. A query with no event is a search with no click."""
    query, is_query = pl.col("query"), pl.col("action").is_null()
    for table in tables:
        table.frame = table.frame.with_columns(
            query=pl.coalesce("query", pl.when(pl.col("message_type") == "QUERY").then("message")),
            user=pl.coalesce("user", "client"),
            session=pl.coalesce("session", "older session"),
        )
    rows = pl.concat(table.frame.select("query_id", "query", "user", "action") for table in tables)
    if not rows["action"].count():
        raise InputError(f"{tables[0].source}: it has UBI queries, and no events. Give the events' file too.")
    typed = query.filter(~is_query).drop_nulls()
    known = rows.group_by("query_id").agg(
        # Some sites keep one id while the shopper types on. Which text led to an event is then unknown.
        text=pl.coalesce(query.filter(is_query).last(), pl.when(typed.n_unique() == 1).then(typed.first())),
        asker=pl.col("user").filter(is_query).last(),
        has_events=(~is_query).any(),
    )
    for table in tables:
        joined = table.frame.join(known, "query_id", "left", maintain_order="left")
        table.frame = joined.filter(~(is_query & pl.col("has_events").fill_null(False))).with_columns(
            query=pl.coalesce("query", "text"),
            user=pl.coalesce("user", "asker"),
            action=pl.col("action").fill_null("search"),
        )
        table.merged += len(joined) - len(table.frame)
    return tables


_EVENTS = ("action name", "event attributes, event attributes.object.object id, message type")
_QUERIES = ("user query", "query id", "client id, query attributes, application, query response id")
UBI = (
    Format("UBI events", _EVENTS, _NAMES, _reshape, supplies=("query", "id")),
    Format("UBI queries", _QUERIES, _NAMES, _reshape, unless=("id",), supplies=("id",)),
)
