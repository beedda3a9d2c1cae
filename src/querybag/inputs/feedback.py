"""Click logs and judgments as typed tables."""

from collections.abc import Callable
from functools import partial
from unicodedata import normalize

import polars as pl

from querybag.inputs import times, values
from querybag.inputs.formats.impressions import IMPRESSIONS
from querybag.inputs.formats.quepid import QUEPID
from querybag.inputs.formats.releases import ESCI_EXAMPLES
from querybag.inputs.formats.topics import BY_TOPIC
from querybag.inputs.formats.ubi import UBI
from querybag.inputs.labels import restore
from querybag.inputs.layout import Layout, two_ids
from querybag.inputs.names import ACTION_NAMES, CLICK_NAMES, GRADE_NAMES, JUDGMENT_NAMES, OTHER_ID
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import PLACE, Table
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
_TOTAL = r"(?i)^(grand )?(totals?|sum):?$"


def judgment_layout(settings: Settings, split: str = "train") -> Layout:
    optional, formats = (*JUDGMENT_COLUMNS[2:], OTHER_ID), (ESCI_EXAMPLES, *QUEPID, *BY_TOPIC)
    return Layout("judgments", JUDGMENT_COLUMNS[:2], optional, settings, JUDGMENT_NAMES, formats, split=split)


def click_layout(settings: Settings) -> Layout:
    return Layout(
        "clicks", CLICK_COLUMNS[:2], (*CLICK_COLUMNS[2:], OTHER_ID), settings, CLICK_NAMES, (*UBI, IMPRESSIONS)
    )


def read_feedback(judgments: Source, clicks: Source, settings: Settings, split: str = "train") -> list[Table]:
    """`split` is the part to take of a published data set."""
    return _judgments(judgments, settings, split) + _clicks(clicks, settings)


def _judgments(source: Source, settings: Settings, split: str) -> list[Table]:
    tables = _read(source, judgment_layout(settings, split))
    for table in tables:
        table.skip(pl.col("id").is_null(), "no id")
        restore(table, "query", "id")
        table.note(
            pl.col("source").str.starts_with(MODEL_SOURCE), "model-labelled (see [sources] for its weight)", "source"
        )
        if table.frame["grade"].is_not_null().any():  # among graded rows, a blank is a row not yet judged
            table.skip(pl.col("grade").is_null(), "no grade")
        elif unread := table.match.unread:
            table.note(pl.col("grade").is_null(), f"no column of grades, so it is relevant ({unread[0]!r} is not read)")
        cells = table.frame["grade"].str.to_lowercase().replace(GRADE_NAMES)
        grades = values.numbers(cells, "," if cells.str.contains(",").any() else ".")  # no grade is in the thousands
        convert(table, "grade", grades.set((grades > MAX_GRADE).fill_null(False), None), f"a number up to {MAX_GRADE}")
        table.frame = table.frame.with_columns(
            pl.col("grade").fill_null(1).clip(lower_bound=0), pl.col("source").fill_null("")
        )
    return tables


def _clicks(source: Source, settings: Settings) -> list[Table]:
    tables = _read(source, click_layout(settings))
    for table in tables:
        _convert_given(table, "timestamp", partial(_times, table, settings), "a date (see the date_format setting)")
        for name in ("position", "count"):
            _convert_given(table, name, _whole_numbers, "a whole number, 0 or more")
        named = {name: _action(name, settings) for name in table.frame["action"].drop_nulls().unique()}
        unnamed, action = pl.col("id").is_null(), pl.col("action").replace(named)
        if table.frame.tail(1).select(is_total := unnamed & pl.col("query").str.contains(_TOTAL)).to_series().any():
            table.skip(is_total & (pl.col(PLACE) == pl.col(PLACE).max()), "a row of totals")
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


def _action(name: str, settings: Settings) -> str:
    plain = name.lower() if name.lower() in settings.actions else normalize("NFKC", name).lower().rstrip(".")
    return plain if plain in settings.actions else ACTION_NAMES.get(plain, plain)


def _times(table: Table, settings: Settings, cells: pl.Series) -> pl.Series:
    return times.milliseconds(cells, settings.date_format, table.source)


def _whole_numbers(cells: pl.Series) -> pl.Series:
    number = values.numbers(cells, "," if cells.str.contains(r"^[1-9]\d*\.\d{3}$").any() else ".")  # thousands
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


def _read(source: Source, layout: Layout) -> list[Table]:
    tables = read_tables(source, layout)
    for table in tables:
        _check_id(table, layout)
        table.skip(~pl.col("query").fill_null("").str.contains(r"[\p{L}\p{Nd}]"), "no word in the query")
        table.skip(pl.col("query").str.len_chars() > MAX_QUERY_CHARACTERS, "the query is too long", "query")
        codes = {name: language_code(name) for name in table.frame["language"].drop_nulls().unique()}
        if codes:
            table.frame = table.frame.with_columns(pl.col("language").replace(codes))
    return tables


def _check_id(table: Table, layout: Layout) -> None:
    """Many logs number their own rows in a column `id`, and those numbers may be products' ids too."""
    ids, others, match = table.frame["id"], table.frame[OTHER_ID].drop_nulls(), table.match
    is_chosen = match.name_of("id").lower() in (name.lower() for name in layout.settings.columns.get("id", ()))
    if len(others) and not is_chosen and others.n_unique() < len(others) and ids.n_unique() == len(ids):
        raise two_ids(table.source, match.name_of("id"), match.name_of(OTHER_ID))
    table.frame = table.frame.drop(OTHER_ID)


def convert(table: Table, name: str, converted: pl.Series, expected: str) -> None:
    """Put a typed column in place of its text. A few bad cells cost their rows; a mostly bad column is an error."""
    cells = table.frame[name]
    unread = converted.is_null() & cells.is_not_null()
    if 2 * unread.sum() > cells.count():
        raise InputError(f"{table.source}: the {name} {cells.filter(unread)[0][:60]!r} is not {expected}.")
    table.skip(unread, f"{name} is not {expected}", name)
    table.frame = table.frame.with_columns(converted.filter(~unread).alias(name))
