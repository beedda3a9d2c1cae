"""A catalog as documents: an id and the fields that are understood or declared."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from querybag.inputs import values
from querybag.inputs.formats.merchant import MERCHANT
from querybag.inputs.formats.releases import ESCI_PRODUCTS, WANDS_PRODUCTS
from querybag.inputs.formats.shopify import SHOPIFY
from querybag.inputs.layout import Layout
from querybag.inputs.names import CATALOG_NAMES
from querybag.inputs.sources import Records, Source, read_tables
from querybag.inputs.table import LIST_SEPARATOR, PLACE, Table
from querybag.schema.errors import InputError
from querybag.schema.reports import InputReport
from querybag.schema.settings import MAX_RESULTS, Settings

Fields = dict[str, Any]
Catalog = dict[str, Fields]


class Listing(NamedTuple):
    documents: Catalog
    settings: Settings  # with the names that the files were found to have, and the fields that their formats bring
    reports: list[InputReport]


def catalog_layout(settings: Settings, kind: str = "catalog", required: tuple[str, ...] = ("id", "title")) -> Layout:
    optional = tuple(name for name in settings.field_types if name not in required)
    return Layout(kind, required, optional, settings, CATALOG_NAMES, (SHOPIFY, ESCI_PRODUCTS, WANDS_PRODUCTS, MERCHANT))


def read_catalog(source: Source, settings: Settings) -> Listing:
    tables = read_tables(source, catalog_layout(settings))
    declared, settings = settings.fields, _as_found(settings, tables)
    _type(tables, settings)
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
    for name in declared:
        if all(table.frame[name].null_count() == len(table.frame) for table in tables):
            raise InputError(f"{sources}: no values in a column {name!r}. Add them, or remove [fields.{name}].")
    return Listing(catalog, settings, [table.report() for table in tables])


def _as_found(settings: Settings, tables: list[Table]) -> Settings:
    """So that later files are read as these were, and an engine's fields are looked for under the same names."""
    columns, fields = dict(settings.columns), dict(settings.fields)
    for table in tables:
        if own := table.match.format:
            fields |= {n: kind for n, kind in own.fields.items() if n not in fields and table.frame[n].count()}
            continue
        for ours in table.match.places:
            if (name := table.match.name_of(ours)).lower() not in (ours, "_id") and name not in columns.get(ours, ()):
                columns[ours] = [*columns.get(ours, ()), name]
    return replace(settings, columns=columns, fields=fields)


def read_history(source: Source, settings: Settings, catalog: Catalog) -> tuple[Catalog, list[InputReport]]:
    """Documents that have left the catalog. Old exports overlap, so an id's last row stands."""
    tables = _read(source, catalog_layout(settings, "history"))
    for table in tables:
        table.skip(pl.Series([id_ in catalog for id_ in table.frame["id"]], dtype=pl.Boolean), "still listed", "id")
    return _documents(tables), [table.report() for table in tables]


def read_changes(source: Source, settings: Settings) -> list[tuple[str, Fields]]:
    """The rows of an upsert, in order. It is all or nothing, so a row that a build would pass over is an error."""
    # With no common names: a feed's `name` would turn a change of price into a new document with nothing else.
    layout = replace(catalog_layout(settings, "documents", ("id",)), common={"id": CATALOG_NAMES["id"]})
    tables = _read([source] if isinstance(source, Mapping) else source, layout)
    for table in tables:
        unkept = f"no field that the index keeps ({', '.join(settings.field_types)})"
        table.skip(pl.all_horizontal(pl.exclude(PLACE, "id").is_null()), unkept, "id")
        for problem in (*table.notes, *table.skipped):
            raise InputError(f"{table.source}, {problem.first}: {problem.reason}. Nothing was changed.")
    return [row for table in tables for row in _rows(table)]


def read_again(documents: Catalog, settings: Settings) -> Catalog:
    """Stored documents, as other settings have them."""
    rows = [{"id": id_, **fields} for id_, fields in documents.items()]
    return _documents(_read(Records("catalog", rows, is_ours=True), catalog_layout(settings, required=("id",))))


def read_candidates(candidates: Iterable[object], settings: Settings) -> list[tuple[str, Fields]]:
    """Another engine's hits, in their order: ids, or dicts with the fields beside the id or under "fields"."""
    if isinstance(candidates, str | Mapping) or not isinstance(candidates, Iterable):
        raise InputError("candidates: give a list of ids, or of dicts with an 'id'.")
    listed = list(islice(candidates, MAX_RESULTS + 1))
    if len(listed) > MAX_RESULTS:
        raise InputError(f"candidates: there are more than {MAX_RESULTS:,}. Send the engine's best only.")
    if all(isinstance(candidate, str) for candidate in listed):
        return [(str(id_), {}) for id_ in listed]
    layout = replace(catalog_layout(settings, "candidates", ("id",)), formats=())
    (table,) = _read([_record(candidate) for candidate in listed], layout)
    if len(table.frame) < len(listed):
        raise InputError("candidates: one has no id. Give each as an id, or as a dict with an 'id'.")
    return _rows(table)


def _record(candidate: object) -> Mapping[str, object]:
    if not isinstance(candidate, Mapping):
        return {"id": candidate}
    nested = candidate.get("fields")
    return {**candidate, **nested} if isinstance(nested, Mapping) else candidate


def _read(source: Source, layout: Layout) -> list[Table]:
    return _type(read_tables(source, layout), layout.settings)


def _type(tables: list[Table], settings: Settings) -> list[Table]:
    for table in tables:
        lacking = {name: pl.lit(None, pl.String) for name in settings.field_types if name not in table.frame}
        table.frame = table.frame.with_columns(**lacking).select(PLACE, "id", *settings.field_types)
        table.skip(pl.col("id").is_null(), "no id")
        for name, separator in settings.separators.items():
            table.frame = table.frame.with_columns(
                pl.col(name).str.replace_all(separator, LIST_SEPARATOR, literal=True)
            )
        for name, field_type in settings.field_types.items():
            if field_type == "number":
                numbers, unread = _numbers(table.frame[name], table.decimal(settings), table.source)
                table.note(unread, f"{name} is not a number", name)
                table.frame = table.frame.with_columns(numbers)
    return tables


def _numbers(cells: pl.Series, decimal: str | None, source: str) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, or list of them; and whether any of it could not be read."""
    if not cells.str.contains(LIST_SEPARATOR, literal=True).any():
        numbers = values.numbers(cells, decimal, source)
        return numbers, numbers.is_null() & cells.is_not_null()
    parts = pl.DataFrame({"text": cells.str.split(LIST_SEPARATOR)}).with_row_index().explode("text")
    parts = parts.with_columns(number=values.numbers(parts["text"].alias(cells.name), decimal, source))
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
