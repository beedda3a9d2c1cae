"""The one reader: paths, data frames and dicts, each to a table of strings in our columns."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from querybag.inputs.files.delimited import read_delimited
from querybag.inputs.files.frames import read_frame
from querybag.inputs.files.records import read_json, read_records, read_xml
from querybag.inputs.formats.releases import file_in
from querybag.inputs.layout import Layout
from querybag.inputs.table import PLACE, Table, by_blocks
from querybag.schema.errors import InputError

Source = Any
"""A path, a Polars or pandas data frame, a list of those, or an iterable of dicts."""


class Records(NamedTuple):
    """Dicts from a place that has a name."""

    name: str
    rows: list[dict[str, Any]]
    is_ours: bool = False  # their keys are our columns already


WORKBOOK = re.compile(r"(.*?\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(.+))?", re.IGNORECASE | re.DOTALL)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")


def read_tables(source: Source, layout: Layout) -> list[Table]:
    """A table for each file or frame, with every column of the layout, trimmed, and null where empty."""
    tables = [read_columns(part, layout) for part in _parts(source, layout.kind)]
    for reshape in dict.fromkeys(table.match.format.reshape for table in tables if table.match.format):
        own = [table for table in tables if table.match.format and table.match.format.reshape is reshape]
        kept = reshape(own, layout)
        tables = [table for table in tables if table in kept or table not in own]
    for table in tables:
        further = table.match.format.fields if table.match.format else ()
        table.frame = table.frame.select(PLACE, *dict.fromkeys((*layout.required, *layout.optional, *further)))
    return tables


def read_columns(source: Source, layout: Layout) -> Table:
    """One file or frame, before any format has reshaped it."""
    table = _read(source, layout)
    given, own = list(table.match.places), table.match.format
    for name in given:  # one at a time, as each is copied
        table.frame = table.frame.with_columns(by_blocks(table.frame[name], _trimmed))
    names = {*layout.required, *layout.optional, *(own.names if own else ()), *(own.fields if own else ())}
    table.frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in names.difference(given))
    table.frame = table.frame.filter(pl.any_horizontal(pl.col(name).is_not_null() for name in given))
    return table


def _trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().replace("", None)


def _is_one(source: Source) -> bool:
    return isinstance(source, str | os.PathLike | Records) or hasattr(type(source), "columns")


def _parts(source: Source, kind: str) -> list[Source]:
    if source is None:
        return []
    if _is_one(source):
        return [source]
    items = list(source) if isinstance(source, Iterable) else [source]
    if all(map(_is_one, items)):
        return items
    if all(isinstance(item, Mapping) for item in items):
        return [items]
    raise InputError(f"{kind}: give a path, a list of paths, a data frame or an iterable of dicts.")


def _read(source: Source, layout: Layout) -> Table:
    if isinstance(source, list):
        source = Records(layout.kind, source)
    if isinstance(source, Records):
        layout = replace(layout.unmapped(), common={}, formats=()) if source.is_ours else layout
        return read_records(enumerate(source.rows, 1), source.name, layout, "row")
    if not isinstance(source, str | os.PathLike):
        return read_frame(source.collect() if isinstance(source, pl.LazyFrame) else source, layout.kind, layout)
    name = os.fspath(source)
    try:
        return _read_file(file_in(Path(name), layout) if Path(name).is_dir() else name, layout)
    except UnicodeError as error:
        kinds = "" if _suffix(name) in _TEXT_SUFFIXES else " Besides text, Excel, Parquet and .gz files are read."
        raise InputError(
            f"{name}: the text is not {layout.settings.encoding.removesuffix('-sig')}. Save it as UTF-8, "
            f'or name its encoding in the config, such as encoding = "cp1252" or "utf-16".{kinds}'
        ) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name}: cannot read it ({cause}). Check the path, and that the file is whole.") from error


def _read_file(name: str, layout: Layout) -> Table:
    if book := WORKBOOK.fullmatch(name):
        from querybag.inputs.files.workbooks import read_workbook

        return read_workbook(book[1], book[2], name, layout)
    opened: Any = gzip.open if name.lower().endswith(".gz") else open
    suffix = _suffix(name)
    if suffix in (".parquet", ".pq"):
        with opened(name, "rb") as data:
            return read_frame(pl.read_parquet(data.read()), name, layout)
    if suffix in (".xml", ".rss", ".atom") and "topic" not in Path(name).name.lower():
        with opened(name, "rb") as data:
            return read_xml(data, name, layout)
    with opened(name, "rt", encoding=layout.settings.encoding, newline="") as text:
        if suffix in (".json", ".jsonl", ".ndjson"):
            return read_json(text.read(), name, layout)
        return read_delimited(text, name, layout)


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix
