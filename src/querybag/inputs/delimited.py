"""CSV and TSV. The header is the first line that names the needed columns, under whichever separator does so."""

import csv
from itertools import islice, product
from operator import itemgetter
from typing import TextIO

import polars as pl

from querybag.inputs.table import PLACE, Layout, Table
from querybag.schema.errors import InputError
from querybag.schema.reports import Problem

SEPARATORS = ",\t;|"
MAX_LINES_ABOVE_HEADER = 20
MAX_CELL_CHARACTERS = 2**24
CHUNK_ROWS = 20_000  # rows held as Python objects at once


def read_delimited(stream: TextIO, source: str, layout: Layout) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    top = list(islice(stream, MAX_LINES_ABOVE_HEADER + 1))
    if not "".join(top).strip():
        raise InputError(f"{source}: the file is empty. It needs a header with {' and '.join(layout.required)}.")

    def cells(choice: tuple[int, str]) -> list[str]:
        return next(csv.reader([top[choice[0]]], delimiter=choice[1], skipinitialspace=True), [])

    def fit(choice: tuple[int, str]) -> tuple[int, bool]:
        header = cells(choice)
        found = layout.find(header)
        return len(found.keys() & set(layout.needed(found))), len(header) > 1

    above, separator = choice = max(product(range(len(top)), SEPARATORS), key=fit)
    try:
        return _rows(stream, source, layout, cells(choice), above, separator, quoted=True)
    except InputError:
        if separator != "\t":
            raise
    # Spreadsheets quote the cells of a TSV; by its own standard a quote is just a character.
    return _rows(stream, source, layout, cells(choice), above, separator, quoted=False)


def _frame(cells: list[str], lines: list[int], names: list[str]) -> pl.DataFrame:
    columns = [pl.Series(name, cells[place :: len(names)], pl.String) for place, name in enumerate(names)]
    return pl.DataFrame([*columns, pl.Series(PLACE, lines, pl.Int64)])


def _rows(
    stream: TextIO, source: str, layout: Layout, header: list[str], above: int, separator: str, *, quoted: bool
) -> Table:
    places = layout.places(header, source)
    pick, width = itemgetter(*places.values()), len(header)
    stream.seek(0)
    reader = csv.reader(
        islice(stream, above + 1, None),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    frames, cells, lines, too_wide, next_line = [], list[str](), list[int](), [], above + 2
    try:
        for row in reader:
            line, next_line = next_line, above + 2 + reader.line_num
            if len(row) != width:
                if any(row[width:]):
                    too_wide.append(line)
                    continue
                row += [""] * (width - len(row))
            if any(row):
                cells += pick(row) if len(places) > 1 else [pick(row)]
                lines.append(line)
                if len(lines) == CHUNK_ROWS:
                    frames.append(_frame(cells, lines, list(places)))
                    cells, lines = [], []
    except csv.Error as error:
        raise InputError(
            f"{source}, line {next_line}: {error}. Close the quoted cell, and double any quote inside it."
        ) from error
    frame = pl.concat([*frames, _frame(cells, lines, list(places))])
    reason = "more cells than the header (quote a cell that holds the separator)"
    return Table(
        source, layout.kind, "line", frame, [Problem(reason, len(too_wide), f"line {n}") for n in too_wide[:1]]
    )
