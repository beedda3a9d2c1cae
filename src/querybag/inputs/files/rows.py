"""Rows of cells under a header, which may have a title above it."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter
from statistics import median_low

import polars as pl

from querybag.inputs.layout import Layout, Match
from querybag.inputs.table import PLACE, Table
from querybag.schema.reports import Problem

TOP_ROWS = 21  # the header is among them
CHUNK_ROWS = 20_000  # held as Python objects at once
# How databases and spreadsheets write an empty cell. As text, it would make one user or one group of all such rows.
_NOTHING, _AS_TYPED = ["NULL", "null", r"\N", "NaN", "nan", "N/A", "n/a", "#N/A", "(not set)"], ("query", "title")
_GUARDED = r"""^'(\d+)$|^="(\w+)"$"""  # the two ways to keep a spreadsheet from dropping leading zeros
_TOO_WIDE = "more cells than the header (quote a cell that holds the separator)"

Fit = tuple[bool, int, int]


def best_header(top: Sequence[list[str]], layout: Layout) -> tuple[Fit, int]:
    """How well the likeliest row does, and its place. With no name to go by, it is the first that is like the most."""
    filled, lengths = [sum(map(bool, row)) for row in top], Counter(map(len, top))
    usual = max(median_low([count for count in filled if count] or [0]), 2)
    fits = [(*layout.fit(row), lengths[len(row)] * (count >= usual)) for row, count in zip(top, filled, strict=True)]
    return max(zip(fits, range(len(top)), strict=True), key=itemgetter(0))


def tabulate(rows: Iterable[tuple[int, list[str]]], match: Match, source: str, kind: str, unit: str) -> Table:
    """From the rows below the header, each with its number."""
    names, width = list(match.places), len(match.header)
    pick, is_open = itemgetter(*match.places.values(), 0), not match.header[-1]
    named = max(place for place, name in enumerate(match.header, 1) if name)
    frames, cells, numbers = [], list[str](), list[int]()
    too_wide, padded, spilled = array("q"), array("q"), array("q")
    for number, row in rows:
        if len(row) != width:
            if any(row[width:]):
                too_wide.append(number)
                continue
            if len(row) > width and any(row):
                padded.append(number)
            row += [""] * (width - len(row))
        if any(row):
            cells += pick(row)
            numbers.append(number)
            if is_open and any(row[named:]):
                spilled.append(number)
            if len(numbers) == CHUNK_ROWS:
                frames.append(_frame(cells, numbers, names))
                cells, numbers = [], []
    table = Table(source, kind, unit, pl.concat([*frames, _frame(cells, numbers, names)]), match)
    table.skipped += [Problem(_TOO_WIDE, len(too_wide), f"{unit} {number}") for number in too_wide[:1]]
    # Most rows may end in a separator. Where few do, an empty last cell has been pushed out by a stray one.
    if 0 < 2 * len(padded) < len(table.frame):
        table.skip(table.frame[PLACE].is_in(padded.tolist()), _TOO_WIDE)
    if spilled:
        table.note(table.frame[PLACE].is_in(spilled.tolist()), "a cell past the last named column, which is not read")
    if len(names) > 1:
        again = (pl.col(name).str.strip_chars("\ufeff ") == match.header[match.places[name]] for name in names[:2])
        table.skip(pl.all_horizontal(again), "the header again")
    return table


def _frame(cells: list[str], numbers: list[int], names: list[str]) -> pl.DataFrame:
    step = len(names) + 1  # one more is picked, so that a single cell comes as a tuple too
    columns = [pl.Series(name, cells[place::step], pl.String) for place, name in enumerate(names)]
    return pl.DataFrame([*map(_meant, columns), pl.Series(PLACE, numbers, pl.Int64)])


def _meant(cells: pl.Series) -> pl.Series:
    if cells.name in ("id", "sku") and cells.str.contains("^['=]").any():
        cells = cells.str.replace(_GUARDED, "$1$2")
    return cells if cells.name in _AS_TYPED else cells.set(cells.is_in(_NOTHING), None)
