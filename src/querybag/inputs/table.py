"""One input as a frame of strings, with an account of the rows that could not be used."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from querybag.inputs.layout import Match
from querybag.schema.reports import InputReport, Problem
from querybag.schema.settings import Settings

PLACE = "_place"  # the column that holds each row's line or row number
LIST_SEPARATOR = "\x1f"  # between the items of a cell that was a list
BLOCK_ROWS = 500_000


def by_blocks(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """So that the steps of a conversion never copy the whole of a long column."""
    return pl.concat(convert(cells[start : start + BLOCK_ROWS]) for start in range(0, len(cells) or 1, BLOCK_ROWS))


@dataclass(eq=False)
class Table:
    source: str
    kind: str
    unit: str  # what PLACE counts: such as "line" or "row"
    frame: pl.DataFrame
    match: Match
    skipped: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    merged: int = 0  # rows that have become part of others
    is_continental: bool = False  # saved with semicolons, as spreadsheets do where the comma is the decimal sign

    def decimal(self, settings: Settings) -> str | None:
        """The decimal sign for numbers that do not show theirs; None if it has to be asked for."""
        return settings.decimal or (None if self.is_continental else ".")

    def skip(self, condition: pl.Expr | pl.Series, reason: str, column: str | None = None) -> None:
        """Leave out the rows that meet a condition, and count them."""
        condition = condition.fill_null(False)
        if problems := self._problems(condition, reason, column):
            self.skipped += problems
            self.frame = self.frame.filter(~condition)

    def note(self, condition: pl.Expr | pl.Series, reason: str, column: str | None = None) -> None:
        """Count rows that are used in spite of a fault."""
        self.notes += self._problems(condition, reason, column)

    def report(self) -> InputReport:
        used = len(self.frame) + self.merged
        rows = used + sum(problem.rows for problem in self.skipped)
        return InputReport(self.source, self.kind, rows, used, self.skipped, self.notes)

    def _problems(self, condition: pl.Expr | pl.Series, reason: str, column: str | None) -> list[Problem]:
        rows = self.frame.filter(condition)
        if rows.is_empty():
            return []
        value = f": {str(rows[column][0])[:60]!r}" if column else ""
        return [Problem(reason, len(rows), f"{self.unit} {rows[PLACE][0]}{value}")]
