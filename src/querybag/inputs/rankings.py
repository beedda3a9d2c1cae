"""What another system returns for each query: a TREC run, or a table of queries and ids."""

from collections.abc import Sequence

import polars as pl

from querybag.inputs import values
from querybag.inputs.feedback import convert
from querybag.inputs.formats.topics import BY_TOPIC, name_queries, topics_beside
from querybag.inputs.layout import Layout
from querybag.inputs.names import RANKING_NAMES
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import Table
from querybag.schema.settings import Settings


def ranking_layout(settings: Settings) -> Layout:
    return Layout("run", ("query", "id"), ("position", "score", "query_id"), settings, RANKING_NAMES, BY_TOPIC)


def read_run(source: Source, settings: Settings, judgments: Sequence[Table] = ()) -> list[Table]:
    """The query ids of a TREC run are those of the topics given with it, of the `judgments`, or of topics beside it."""
    tables = read_tables(source, layout := ranking_layout(settings))
    topics = [table.frame for table in judgments if table.kind == "judgments" and table.frame["query_id"].count()]
    for table in tables:
        if len(table.frame) and not table.frame["query"].count():
            name_queries(table, topics or topics_beside(table.source, layout))
        table.skip(pl.col("query").is_null() | pl.col("id").is_null(), "no query, or no id")
        for name in ("position", "score"):
            cells = table.frame[name]
            numbers = cells.cast(pl.Float64, strict=False).fill_null(values.numbers(cells))
            convert(table, name, numbers, "a number")
    return tables


def rankings_of(tables: Sequence[Table]) -> dict[str, list[str]]:
    """By `position`; or as trec_eval has it, by score and then by id, both falling; or else in the file's order."""
    rankings: dict[str, list[str]] = {}
    for frame in (table.frame for table in tables):
        if frame["score"].count() and not frame["position"].count():
            frame = frame.sort("score", "id", descending=True, nulls_last=True)
        ordered = frame.sort("position", nulls_last=True, maintain_order=True)
        rankings |= dict(ordered.group_by("query").agg(pl.col("id").unique(maintain_order=True)).iter_rows())
    return rankings
