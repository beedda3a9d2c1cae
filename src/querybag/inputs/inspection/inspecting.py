"""Settle each file's kind and columns, then read them all as a build would."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from querybag.inputs.catalog import Catalog, read_catalog
from querybag.inputs.feedback import read_feedback
from querybag.inputs.inspection.config import is_public, starting_config
from querybag.inputs.inspection.guessing import Guesser, field_type
from querybag.inputs.inspection.sheets import Sheet, layouts_of, sources_in
from querybag.inputs.joining import join
from querybag.inputs.layout import Layout
from querybag.inputs.names import OTHER_ID
from querybag.inputs.rankings import read_run
from querybag.inputs.table import LIST_SEPARATOR, Table
from querybag.schema.errors import InputError
from querybag.schema.inspection import ColumnReading, FileReading, Inspection, Join
from querybag.schema.settings import NO_DOCUMENT, Settings

EXAMPLE_CHARACTERS = 50


def inspect(paths: Iterable[str | os.PathLike[str]], settings: Settings) -> Inspection:
    sheets, files = [], dict[str, FileReading]()
    for source in dict.fromkeys(source for path in paths for source in sources_in(path, settings)):
        try:
            sheets.append(Sheet.read(source, settings))
        except InputError as error:
            files[source] = FileReading(source, problem=str(error))
    guesser = Guesser(sheets, settings)
    settings = replace(settings, columns=guesser.columns())
    further = dict(_further_fields(sheets, layouts_of(settings)["catalog"]))
    settings = replace(settings, fields={n: kind for n, kind in further.items() if is_public(n)} | settings.fields)
    layouts = layouts_of(settings)
    described = {sheet.source: _described(sheet, layouts[sheet.kind]) for sheet in sheets}
    offered = {name: kind for name, kind in further.items() if name not in settings.fields}
    readings = [*_read(described, settings).values(), *files.values()]
    return Inspection(readings, guesser.guesses, starting_config(settings, offered, guesser.guesses))


def _further_fields(sheets: list[Sheet], layout: Layout) -> Iterator[tuple[str, str]]:
    for sheet in (sheet for sheet in sheets if sheet.kind == "catalog"):
        found, format_, _ = layout.read(sheet.header)
        taken = {place for places in found.values() for place in places}
        for place, (name, cells) in enumerate(zip(map(str.lower, sheet.header), sheet.cells, strict=True)):
            if (
                not format_
                and place not in taken
                and name not in ("", "id", *layout.settings.field_types)
                and cells.count()
            ):
                yield name, field_type(sheet.header[place], cells)


def _described(sheet: Sheet, layout: Layout) -> FileReading:
    found, format_, _ = layout.read(sheet.header)
    columns = []
    for place, (name, cells) in enumerate(zip(sheet.header, sheet.cells, strict=True)):
        ours = [own for own, places in found.items() if place in places and own != OTHER_ID]
        ours = ours or ["grade"] * bool(format_ and format_.keeps_rest)
        filled = cells.drop_nulls()
        example = " ".join(filled[0].replace(LIST_SEPARATOR, ", ").split())[:EXAMPLE_CHARACTERS] if len(filled) else ""
        columns.append(ColumnReading(name, ours, len(filled) / max(len(cells), 1), filled.n_unique(), example))
    return FileReading(sheet.source, sheet.kind, format_.name if format_ else "", columns)


def _read(files: dict[str, FileReading], settings: Settings) -> dict[str, FileReading]:
    """Files of one kind are read together, as they may refer to each other."""
    catalog, judgments = Catalog(), list[Table]()
    for kind in ("catalog", "judgments", "clicks", "run"):
        if not (sources := [source for source, file in files.items() if file.kind == kind]):
            continue
        try:
            if kind == "catalog":
                catalog, settings, reports = read_catalog(sources, settings)
                files |= {report.source: replace(files[report.source], report=report) for report in reports}
                continue
            if kind == "run":
                tables = read_run(sources, settings, judgments)
            else:
                tables = read_feedback(sources * (kind == "judgments"), sources * (kind == "clicks"), settings)
            judgments += tables
            join(tables if catalog else [], catalog, catalog.items)
            for table in tables:
                files[table.source] = _joined(files[table.source], table, catalog)
        except InputError as error:
            faulty = next((source for source in sources if str(error).startswith(source)), sources[0])
            files[faulty] = replace(files[faulty], problem=str(error))
    return files


def _joined(file: FileReading, table: Table, catalog: Catalog) -> FileReading:
    ids = table.frame["id"].filter(table.frame["id"] != NO_DOCUMENT)
    if not catalog or not len(ids):
        return replace(file, report=table.report())
    known = ids.is_in(pl.Series(list(catalog)).implode())
    example = "" if known.all() else ids.filter(~known)[0][:EXAMPLE_CHARACTERS]
    found = Join(len(ids), int(known.sum()), example, ids.filter(known).n_unique() / len(catalog))
    problem = "" if known.any() else f"{file.source}: none of its ids, such as {example!r}, is in the catalog."
    return replace(file, report=table.report(), join=found, problem=problem)
