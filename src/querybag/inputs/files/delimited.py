"""CSV and TSV. The header is the first line that names the needed columns, under whichever separator does so."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

from querybag.inputs.files.rows import TOP_ROWS, best_header, tabulate
from querybag.inputs.files.trec import read_trec
from querybag.inputs.layout import Layout
from querybag.inputs.table import Table
from querybag.schema.errors import InputError

SEPARATORS = ",\t;|"
MAX_CELL_CHARACTERS = 2**24


def read_delimited(stream: TextIO, source: str, layout: Layout) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    top = list(islice(stream, TOP_ROWS))
    if not "".join(top).strip():
        raise InputError(f"{source}: the file is empty. It needs a header with {' and '.join(layout.required)}.")
    if "\0" in top[0]:  # UTF-16 with no byte-order mark passes for UTF-8
        raise UnicodeError
    cut = {by: [next(csv.reader([line], delimiter=by, skipinitialspace=True), []) for line in top] for by in SEPARATORS}
    headers = {by: best_header(rows, layout) for by, rows in cut.items()}
    separator = max(SEPARATORS, key=lambda by: headers[by][0])
    (fits, *_), above = headers[separator]
    if not fits and (table := read_trec(stream, top, source, layout)):
        return table
    match = layout.match(cut[separator][above], source)

    def read(quoting: int) -> Table:
        table = tabulate(_rows(stream, source, above + 1, separator, quoting), match, source, layout.kind, "line")
        table.is_continental = separator == ";"
        return table

    try:
        return read(csv.QUOTE_MINIMAL)
    except InputError:
        if separator != "\t":
            raise
    return read(csv.QUOTE_NONE)  # spreadsheets quote the cells of a TSV; by its own standard a quote is a character


def _rows(stream: TextIO, source: str, start: int, separator: str, quoting: int) -> Iterator[tuple[int, list[str]]]:
    stream.seek(0)
    lines, number = islice(stream, start, None), start + 1
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    try:
        for row in reader:
            yield number, row
            number = start + 1 + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{source}, line {number}: {error}. Close the quoted cell, and double any quote inside it."
        ) from error
