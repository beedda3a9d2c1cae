"""Paths, data frames and dicts, each to a table of strings. Nothing is guessed to be a number, so ids stay whole."""

import gzip
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import polars as pl

from querybag.inputs.delimited import read_delimited
from querybag.inputs.table import LIST_SEPARATOR, PLACE, Layout, Table, by_blocks
from querybag.schema.errors import InputError

Source = Any
"""A path, a Polars or pandas data frame, a list of those, or an iterable of dicts."""


class Records(NamedTuple):
    """Dicts from a place that has a name."""

    name: str
    rows: list[dict[str, Any]]


_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", "")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PARQUET_SUFFIXES = (".parquet", ".pq")


def read_tables(source: Source, layout: Layout, encoding: str) -> list[Table]:
    """A table for each file or frame, with every column of the layout, trimmed, and null where empty."""
    tables = [_read(part, layout, encoding) for part in _parts(source, layout.kind)]
    for table in tables:
        given, names = [name for name in table.frame.columns if name != PLACE], (*layout.required, *layout.optional)
        for name in names:  # one at a time, as each is copied
            cells = by_blocks(table.frame[name], _trimmed) if name in given else pl.lit(None, pl.String)
            table.frame = table.frame.with_columns(cells.alias(name))
        table.frame = table.frame.select(PLACE, *names).filter(pl.any_horizontal(pl.col(given).is_not_null()))
    return tables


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


def _read(source: Source, layout: Layout, encoding: str) -> Table:
    if isinstance(source, Records):
        return _from_records(enumerate(source.rows, 1), source.name, replace(layout, renamed={}), "row")
    if isinstance(source, list):
        return _from_records(enumerate(source, 1), layout.kind, layout, "row")
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source.collect() if isinstance(source, pl.LazyFrame) else source, layout.kind, layout)
    name = os.fspath(source)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    opened: Any = gzip.open if name.lower().endswith(".gz") else open
    if suffix not in (*_TEXT_SUFFIXES, *_JSON_SUFFIXES, *_PARQUET_SUFFIXES):
        raise InputError(f"{name}: cannot read a {suffix} file. Give .csv, .tsv, .jsonl or .parquet, plain or .gz.")
    try:
        if suffix in _PARQUET_SUFFIXES:
            with opened(name, "rb") as data:
                return _from_frame(pl.read_parquet(data.read()), name, layout)
        with opened(name, "rt", encoding=encoding, newline="") as text:
            if suffix in _JSON_SUFFIXES:
                return _from_records(_json_lines(text, name), name, layout, "line")
            return read_delimited(text, name, layout)
    except UnicodeError as error:
        raise InputError(
            f"{name}: the text is not {encoding.removesuffix('-sig')}. Save it as UTF-8, "
            'or name its encoding in the config, such as encoding = "cp1252" or "utf-16".'
        ) from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{name}: cannot read it ({cause}). Check the path, and that the file is whole.") from error


def _json_lines(text: TextIO, name: str) -> Iterator[tuple[int, Mapping[str, object]]]:
    for number, line in enumerate(text, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{name}, line {number}: not a JSON object. JSON Lines has one whole object on each line.")
        yield number, record


def _from_records(records: Iterable[tuple[int, Mapping[str, object]]], name: str, layout: Layout, unit: str) -> Table:
    numbered = list(records)
    header = list(dict.fromkeys(key for _, record in numbered for key in record)) or list(layout.required)
    columns = [
        _strings(ours, [record.get(header[place]) for _, record in numbered])
        for ours, place in layout.places(header, name).items()
    ]
    places = pl.Series(PLACE, [number for number, _ in numbered], pl.Int64)
    return Table(name, layout.kind, unit, pl.DataFrame([*columns, places]))


def _from_frame(frame: Any, name: str, layout: Layout) -> Table:
    header = list(frame.columns)
    columns = [_column(ours, frame[header[place]]) for ours, place in layout.places(header, name).items()]
    return Table(name, layout.kind, "row", pl.DataFrame(columns).with_row_index(PLACE, 1))


def _column(name: str, column: Any) -> pl.Series:
    if not isinstance(column, pl.Series):
        return _strings(name, column.astype(object).where(column.notna(), None).tolist())
    if column.dtype == pl.String or column.dtype.is_integer() or column.dtype == pl.Datetime:
        return column.cast(pl.String).alias(name)
    return _strings(name, column.to_list())


def _strings(name: str, values: list[object]) -> pl.Series:
    return pl.Series(name, [cell_text(value) for value in values], pl.String)


def cell_text(value: object) -> str:
    """Any cell as text. A whole float loses its ".0": frames turn integer ids into floats when one is missing."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return LIST_SEPARATOR.join(filter(None, map(cell_text, value)))
    if value is None or value != value:
        return ""
    return (
        str(int(value) if isinstance(value, float) and value.is_integer() else value).encode(errors="replace").decode()
    )
