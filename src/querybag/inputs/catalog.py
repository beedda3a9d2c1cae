"""A catalog as documents: an id and the fields that are understood or declared."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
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


def read_changes(source: Source, settings: Settings) -> list[tuple[str, Fields]]:
    """The rows of an upsert, in order. It is all or nothing, so a row that a build would pass over is an error."""
    tables = _read([source] if isinstance(source, Mapping) else source, settings, "documents", ("id",))
    for table in tables:
        unkept = f"no field that the index keeps ({', '.join(settings.field_types)})"
        table.skip(pl.all_horizontal(pl.exclude(PLACE, "id").is_null()), unkept, "id")
        for problem in (*table.notes, *table.skipped):
            raise InputError(f"{table.source}, {problem.first}: {problem.reason}. Nothing was changed.")
    return [row for table in tables for row in _rows(table)]


def read_again(documents: Catalog, settings: Settings) -> Catalog:
    """Stored documents, as other settings have them."""
    rows = [{"id": id_, **fields} for id_, fields in documents.items()]
    return _documents(_read(rows, replace(settings, columns={}), "catalog", ("id",)))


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
        for name, separator in settings.separators.items():
            table.frame = table.frame.with_columns(
                pl.col(name).str.replace_all(separator, LIST_SEPARATOR, literal=True)
            )
        for name, field_type in settings.field_types.items():
            if field_type == "number":
                numbers, unread = _numbers(table.frame[name])
                table.note(unread, f"{name} is not a number", name)
                table.frame = table.frame.with_columns(numbers)
    return tables


def _numbers(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, or list of them; and whether any of it could not be read."""
    if not cells.str.contains(LIST_SEPARATOR, literal=True).any():
        numbers = values.numbers(cells)
        return numbers, numbers.is_null() & cells.is_not_null()
    parts = pl.DataFrame({"text": cells.str.split(LIST_SEPARATOR)}).with_row_index().explode("text")
    parts = parts.with_columns(number=values.numbers(parts["text"]))
    unread = pl.col("number").is_null() & (pl.col("text").str.strip_chars() != "")
    rows = parts.group_by("index", maintain_order=True).agg(pl.col("number").drop_nulls(), unread=unread.any())
    return rows["number"].alias(cells.name), rows["unread"]


def _documents(tables: list[Table]) -> Catalog:
    return dict(row for table in tables for row in _rows(table))


def _rows(table: Table) -> list[tuple[str, Fields]]:
    return [
        (
            row.pop("id"),
            {name: value for name, cell in row.items() if cell is not None and (value := _value(cell)) != []},
        )
        for row in table.frame.drop(PLACE).iter_rows(named=True)
    ]


def _value(cell: Any) -> Any:
    """A list only if it has several items."""
    if isinstance(cell, str) and LIST_SEPARATOR in cell:
        cell = [item.strip() for item in cell.split(LIST_SEPARATOR) if item.strip()]
    return cell[0] if isinstance(cell, list) and len(cell) == 1 else cell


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
