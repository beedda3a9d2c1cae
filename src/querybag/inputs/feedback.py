"""Click logs and judgments as typed tables."""

from collections.abc import Callable
from functools import partial

import polars as pl

from querybag.inputs import values
from querybag.inputs.labels import restore
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import Layout, Table
from querybag.schema.errors import InputError
from querybag.schema.settings import (
    CLICK_COLUMNS,
    JUDGMENT_COLUMNS,
    MAX_QUERY_CHARACTERS,
    MODEL_SOURCE,
    NO_DOCUMENT,
    Settings,
)
from querybag.schema.variants import VARIANT_IN_QUERY_ID
from querybag.text.analyzer import language_code

MAX_COUNT = 10**9
MAX_GRADE = 1000


def read_feedback(judgments: Source, clicks: Source, settings: Settings) -> list[Table]:
    return _judgments(judgments, settings) + _clicks(clicks, settings)


def _judgments(source: Source, settings: Settings) -> list[Table]:
    tables = _read(source, settings, "judgments", JUDGMENT_COLUMNS)
    for table in tables:
        table.skip(pl.col("id").is_null(), "no id")
        restore(table, "query", "id")
        table.note(
            pl.col("source").str.starts_with(MODEL_SOURCE), "model-labelled (see [sources] for its weight)", "source"
        )
        if table.frame["grade"].is_not_null().any():  # among graded rows, a blank is a row not yet judged
            table.skip(pl.col("grade").is_null(), "no grade")
        grades = values.numbers(table.frame["grade"])
        convert(table, "grade", grades.set((grades > MAX_GRADE).fill_null(False), None), f"a number up to {MAX_GRADE}")
        table.frame = table.frame.with_columns(
            pl.col("grade").fill_null(1).clip(lower_bound=0), pl.col("source").fill_null("")
        )
    return tables


def _clicks(source: Source, settings: Settings) -> list[Table]:
    tables = _read(source, settings, "clicks", CLICK_COLUMNS)
    for table in tables:
        _convert_given(table, "timestamp", partial(_times, table, settings), "a date (see the date_format setting)")
        for name in ("position", "count"):
            _convert_given(table, name, _whole_numbers, "a whole number, 0 or more")
        unnamed, action = pl.col("id").is_null(), pl.col("action").str.to_lowercase()
        table.note(unnamed & pl.col("action").is_null(), "no id, so it counts as a search with no click", "query")
        table.skip(unnamed & ~action.is_in(["search", "impression"]), "no id")
        _fill(table, "count", pl.lit(1, pl.Int64))
        if table.frame["action"].count():
            table.frame = table.frame.with_columns(action)
        _fill(table, "action", pl.lit("click"))
        if table.frame["id"].has_nulls():
            searched = pl.when(unnamed).then(pl.lit("search")).otherwise("action")
            table.frame = table.frame.with_columns(pl.col("id").fill_null(NO_DOCUMENT), action=searched)
        if table.frame["query_id"].count():
            _fill(table, "variant", pl.col("query_id").str.extract(VARIANT_IN_QUERY_ID))
        table.skip(~pl.col("action").is_in(list(settings.actions)), "unknown action (weigh it in [actions])", "action")
        table.skip(pl.col("count") == 0, "a count of 0")
    return tables


def _times(table: Table, settings: Settings, cells: pl.Series) -> pl.Series:
    return values.milliseconds(cells, settings.date_format, table.source)


def _whole_numbers(cells: pl.Series) -> pl.Series:
    number = values.numbers(cells)
    wrong = (number < 0) | (number > MAX_COUNT) | (number != number.round())
    return number.set(wrong.fill_null(False), None).cast(pl.Int64)


def _convert_given(table: Table, name: str, read: Callable[[pl.Series], pl.Series], expected: str) -> None:
    if table.frame[name].count():
        convert(table, name, read(table.frame[name]), expected)
    else:
        table.frame = table.frame.with_columns(pl.lit(None, pl.Int64).alias(name))


def _fill(table: Table, name: str, value: pl.Expr) -> None:
    """A column that is one literal takes no room, however long the log."""
    filled = pl.col(name).fill_null(value) if table.frame[name].count() else value
    table.frame = table.frame.with_columns(filled.alias(name))


def _read(source: Source, settings: Settings, kind: str, columns: tuple[str, ...]) -> list[Table]:
    tables = read_tables(source, Layout(kind, columns[:2], columns[2:], settings.columns), settings.encoding)
    for table in tables:
        table.skip(~pl.col("query").fill_null("").str.contains(r"[\p{L}\p{Nd}]"), "no word in the query")
        table.skip(pl.col("query").str.len_chars() > MAX_QUERY_CHARACTERS, "the query is too long", "query")
        codes = {name: language_code(name) for name in table.frame["language"].drop_nulls().unique()}
        if codes:
            table.frame = table.frame.with_columns(pl.col("language").replace(codes))
    return tables


def convert(table: Table, name: str, converted: pl.Series, expected: str) -> None:
    """Put a typed column in place of its text. A few bad cells cost their rows; a mostly bad column is an error."""
    cells = table.frame[name]
    unread = converted.is_null() & cells.is_not_null()
    if 2 * unread.sum() > cells.count():
        raise InputError(f"{table.source}: the {name} {cells.filter(unread)[0][:60]!r} is not {expected}.")
    table.skip(unread, f"{name} is not {expected}", name)
    table.frame = table.frame.with_columns(converted.filter(~unread).alias(name))
