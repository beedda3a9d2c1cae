"""Judgments and runs that name each query by an id, and the topics that give its text: TREC, BEIR and WANDS."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from querybag.inputs.layout import Format, Layout
from querybag.inputs.sources import read_tables
from querybag.inputs.table import Table
from querybag.schema.errors import InputError

_QUERY_IDS = "query id, query-id, qid, topic id"
_TOPIC_FILES = ("*topics*", "queries.*", "query.csv")
_WANDS_GRADES = {"exact": "2", "partial": "1", "irrelevant": "0"}


def _reshape(tables: list[Table], layout: Layout) -> list[Table]:
    topics = [table for table in tables if table.match.format in _TOPICS]
    numbered = [table for table in tables if table not in topics]
    if not numbered:
        raise InputError(f"{topics[0].source}: it has queries, but no column 'id'. Give their {layout.kind} too.")
    for table in numbered:
        if table.match.format is _WANDS:
            table.frame = table.frame.with_columns(pl.col("grade").str.to_lowercase().replace(_WANDS_GRADES))
        if layout.kind == "judgments" or topics:  # a run may go by the topics of the judgments
            name_queries(table, [own.frame for own in topics] or topics_beside(table.source, layout))
    return numbered


def name_queries(table: Table, topics: list[pl.DataFrame]) -> None:
    """NIST pads a topic's number with zeros, and its qrels do not."""
    number = pl.col("query_id").str.replace(r"^0+(\d+)$", "$1")
    texts = dict(pl.concat(own.select(number, "query") for own in topics).drop_nulls().iter_rows())
    named = table.frame.with_columns(query=number.replace_strict(texts, default=None, return_dtype=pl.String))
    if len(named) and not named["query"].count():
        raise InputError(f"{table.source}: none of its query ids, such as {named['query_id'][0]!r}, is in the topics.")
    table.frame = named
    table.skip(pl.col("query").is_null(), "its query id is not in the topics", "query_id")


def topics_beside(source: str, layout: Layout) -> list[pl.DataFrame]:
    """BEIR keeps them a folder above the qrels."""
    folder = Path(source).absolute().parent
    folders = [folder, *[folder.parent] * (folder.name == "qrels")] if Path(source).is_file() else []
    files = {file for own in folders for name in _TOPIC_FILES for file in own.glob(name) if file.is_file()}
    if len(files := files - {Path(source).absolute()}) != 1:
        raise InputError(f"{source}: it names its queries by id. Give the file of their topics too, in the same way.")
    columns = replace(layout, required=("query_id", "query"), optional=(), formats=())
    named = {"query_id": f"{layout.common['query_id']}, _id", "query": f"{layout.common['query']}, text"}
    return [table.frame for table in read_tables(files.pop(), replace(columns, common=named))]


_WANDS = Format(
    "WANDS labels", ("query id", "product id", "label"), {"id": "product id"}, _reshape, ("query",), ("query",)
)
_TOPICS = (
    Format("topics", (_QUERY_IDS, "query"), {}, _reshape, unless=("id",), supplies=("id",)),
    Format("topics", (" id", "text"), {"query_id": "_id", "query": "text"}, _reshape, ("id",), ("id",)),
)
BY_TOPIC = (_WANDS, *_TOPICS, Format("with query ids", (_QUERY_IDS,), {}, _reshape, ("query",), ("query",)))
