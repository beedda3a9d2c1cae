"""Labelled entities in queries: a row for each span, or a row for each query with its words and their BIO labels."""

import json
from collections import defaultdict
from itertools import pairwise

import polars as pl

from querybag.inputs import values
from querybag.inputs.feedback import convert
from querybag.inputs.layout import Layout
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import Table
from querybag.schema.errors import InputError
from querybag.schema.settings import BIO_COLUMNS, MAX_QUERY_CHARACTERS, SPAN_COLUMNS, Settings

MAX_TYPES = 100

Span = tuple[int, int, str]


def read_spans(source: Source, settings: Settings) -> list[Table]:
    """Tables whose rows have a `query`, and all of its `spans` as JSON."""
    layout = Layout("spans", SPAN_COLUMNS, BIO_COLUMNS, settings, instead=BIO_COLUMNS)
    tables = read_tables(source, layout)
    for table in tables:
        labelled = _from_bio(table) if table.frame["tokens"].count() else _from_offsets(table)
        if len({kind for spans in labelled for _, _, kind in spans or ()}) > MAX_TYPES:
            raise InputError(f"{table.source}: more than {MAX_TYPES} types of entity. Check the column of types.")
        texts = [None if spans is None else json.dumps(spans) for spans in labelled]
        table.frame = table.frame.with_columns(spans=pl.Series(texts, dtype=pl.String))
        table.skip(pl.col("query").is_null(), "no query")
        table.skip(pl.col("query").str.len_chars() > MAX_QUERY_CHARACTERS, "the query is too long", "query")
        table.skip(pl.col("spans").is_null(), "its labels do not fit its text, or overlap", "query")
    return tables


def _from_bio(table: Table) -> list[list[Span] | None]:
    rows = [(words.split(), labels.split()) for words, labels in table.frame[BIO_COLUMNS].fill_null("").iter_rows()]
    table.frame = table.frame.with_columns(query=pl.Series([" ".join(words) or None for words, _ in rows]))
    return [_joined(words, labels) if len(words) == len(labels) else None for words, labels in rows]


def _joined(words: list[str], labels: list[str]) -> list[Span] | None:
    spans: list[Span] = []
    start = 0
    for word, label in zip(words, labels, strict=True):
        mark, kind, end = label[:2].upper(), label[2:], start + len(word)
        if mark == "I-" and spans and spans[-1][1:] == (start - 1, kind):
            spans[-1] = (spans[-1][0], end, kind)
        elif mark in ("B-", "I-") and kind:
            spans.append((start, end, kind))
        elif mark != "O":
            return None
        start = end + 1
    return spans


def _from_offsets(table: Table) -> list[list[Span] | None]:
    """A row with no span says that its query has no entity."""
    for name in ("start", "end"):
        convert(table, name, values.numbers(table.frame[name]).cast(pl.Int64, strict=False), "a place in the query")
    spans: dict[str, set[Span]] = defaultdict(set)
    faulty = set()
    for query, start, end, kind in table.frame[SPAN_COLUMNS].iter_rows():
        if None not in (query, start, end, kind) and 0 <= start < end <= len(query):
            spans[query].add((start, end, kind))
        elif (start, end, kind) != (None, None, None):
            faulty.add(query)
    faulty |= {query for query, own in spans.items() if any(a[1] > b[0] for a, b in pairwise(sorted(own)))}
    return [None if query in faulty else sorted(spans[query]) for query in table.frame["query"]]
