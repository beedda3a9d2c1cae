"""Polars and pandas data frames, and any value as a cell."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from querybag.inputs.layout import Layout
from querybag.inputs.table import LIST_SEPARATOR, PLACE, Table


def read_frame(frame: Any, source: str, layout: Layout) -> Table:
    header = list(frame.columns)
    match = layout.match(header, source)
    columns = [_column(ours, frame[header[place]]) for ours, place in match.places.items()]
    return Table(source, layout.kind, "row", pl.DataFrame(columns).with_row_index(PLACE, 1), match)


def _column(name: str, column: Any) -> pl.Series:
    if not isinstance(column, pl.Series):
        return strings(name, column.astype(object).where(column.notna(), None).tolist())
    if column.dtype == pl.String or column.dtype.is_integer() or column.dtype == pl.Datetime:
        return column.cast(pl.String).alias(name)
    return strings(name, column.to_list())


def strings(name: str, values: list[object]) -> pl.Series:
    return pl.Series(name, [cell_text(value) for value in values], pl.String)


def cell_text(value: object) -> str:
    """A whole float loses its ".0": spreadsheets keep integer ids so, and so do frames when one is missing."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        return LIST_SEPARATOR.join(filter(None, map(cell_text, value)))
    if isinstance(value, Mapping):
        return cell_text(json.dumps(dict(value), default=str, skipkeys=True, ensure_ascii=False))
    if value is None or value != value:
        return ""
    return cell_text(str(int(value) if isinstance(value, float) and value.is_integer() else value))
