"""A catalog as documents: an id and the fields that are understood or declared."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import polars as pl

from querybag.inputs import values
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import LIST_SEPARATOR, PLACE, Layout, Table
from querybag.schema.errors import InputError
from querybag.schema.reports import InputReport
from querybag.schema.settings import MAX_RESULTS, Settings

Fields = dict[str, Any]
Catalog = dict[str, Fields]


def read_catalog(source: Source, settings: Settings) -> tuple[Catalog, list[InputReport]]:
    tables = _read(source, settings, "catalog", ("id", "title"))
    texts = [name for name, field_type in settings.field_types.items() if field_type == "text"]
    for table in tables:
        table.skip(pl.all_horizontal(pl.col(texts).is_null()), "no title or other text", "id")
        table.note(pl.col("title").is_null(), "no title", "id")
    sources = ", ".join(table.source for table in tables) or "catalog"
    catalog = _documents(tables)
    if not catalog:
        raise InputError(f"{sources}: the catalog is empty. It needs at least one row with an id and a title.")
    if len(catalog) < sum(len(table.frame) for table in tables):
        raise _duplicate(tables)
    for name in settings.fields:
        if all(table.frame[name].null_count() == len(table.frame) for table in tables):
            raise InputError(f"{sources}: no values in a column {name!r}. Add them, or remove [fields.{name}].")
    return catalog, [table.report() for table in tables]


def read_history(source: Source, settings: Settings, catalog: Catalog) -> tuple[Catalog, list[InputReport]]:
    """Documents that have left the catalog. Old exports overlap, so an id's last row stands."""
    tables = _read(source, settings, "history", ("id", "title"))
    for table in tables:
        table.skip(pl.Series([id_ in catalog for id_ in table.frame["id"]], dtype=pl.Boolean), "still listed", "id")
    return _documents(tables), [table.report() for table in tables]


def read_candidates(candidates: Iterable[object], settings: Settings) -> list[tuple[str, Fields]]:
    """Another engine's hits, in their order: ids, or dicts with the fields beside the id or under "fields"."""
    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Iterable):
        raise InputError("candidates: give a list of ids, or of dicts with an 'id'.")
    listed = list(islice(candidates, MAX_RESULTS + 1))
    if len(listed) > MAX_RESULTS:
        raise InputError(f"candidates: there are more than {MAX_RESULTS:,}. Send the engine's best only.")
    if all(isinstance(candidate, str) for candidate in listed):
        return [(str(id_), {}) for id_ in listed]
    (table,) = _read([_record(candidate) for candidate in listed], settings, "candidates", ("id",))
    if len(table.frame) < len(listed):
        raise InputError("candidates: one has no id. Give each as an id, or as a dict with an 'id'.")
    return _rows(table)


def _record(candidate: object) -> Mapping[str, object]:
    if not isinstance(candidate, Mapping):
        return {"id": candidate}
    nested = candidate.get("fields")
    return {**candidate, **nested} if isinstance(nested, Mapping) else candidate


def _read(source: Source, settings: Settings, kind: str, required: tuple[str, ...]) -> list[Table]:
    optional = tuple(name for name in settings.field_types if name not in required)
    tables = read_tables(source, Layout(kind, required, optional, settings.columns), settings.encoding)
    for table in tables:
        table.skip(pl.col("id").is_null(), "no id")
        for name, field_type in settings.field_types.items():
            if field_type == "number":
                numbers = values.numbers(table.frame[name])
                table.note(numbers.is_null() & table.frame[name].is_not_null(), f"{name} is not a number", name)
                table.frame = table.frame.with_columns(numbers)
    return tables


def _documents(tables: list[Table]) -> Catalog:
    return dict(row for table in tables for row in _rows(table))


def _rows(table: Table) -> list[tuple[str, Fields]]:
    return [
        (row.pop("id"), {name: _value(cell) for name, cell in row.items() if cell is not None})
        for row in table.frame.drop(PLACE).iter_rows(named=True)
    ]


def _value(cell: str | float) -> str | float | list[str]:
    return cell.split(LIST_SEPARATOR) if isinstance(cell, str) and LIST_SEPARATOR in cell else cell


def _duplicate(tables: list[Table]) -> InputError:
    rows = pl.concat(
        table.frame.select("id", where=pl.lit(f"{table.source}, {table.unit} ") + pl.col(PLACE).cast(pl.String))
        for table in tables
    )
    repeats = rows.filter(~pl.col("id").is_first_distinct())
    id_, again = repeats.row(0)
    first = rows.filter(pl.col("id") == id_)["where"][0]
    return InputError(
        f"{again}: duplicate id {id_!r}, first seen at {first} ({len(repeats):,} repeated in all). "
        "Give each document its own id, and its variants a common 'group'."
    )
