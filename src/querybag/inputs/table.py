"""One input as a frame of strings, with an account of the rows that could not be used."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from querybag.schema.errors import InputError
from querybag.schema.reports import InputReport, Problem

PLACE = "_place"  # the column that holds each row's line or row number
LIST_SEPARATOR = "\x1f"  # between the items of a cell that was a list
BLOCK_ROWS = 500_000


def by_blocks(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """So that the steps of a conversion never copy the whole of a long column."""
    return pl.concat(convert(cells[start : start + BLOCK_ROWS]) for start in range(0, len(cells) or 1, BLOCK_ROWS))


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of input."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    renamed: Mapping[str, list[str]]
    instead: tuple[str, ...] = ()  # optional columns that together stand in for the required ones

    def find(self, header: Iterable[object]) -> dict[str, list[int]]:
        """For each of our columns that a header has, the places that carry its name."""
        names = [str(name).strip().lower() for name in header]
        found = {}
        for ours in (*self.required, *self.optional):
            spellings = [name.strip().lower() for name in [*self.renamed.get(ours, []), ours]]
            if spelling := next((name for name in spellings if name in names), None):
                found[ours] = [place for place, name in enumerate(names) if name == spelling]
        return found

    def needed(self, found: Collection[str]) -> tuple[str, ...]:
        return self.instead if self.instead and set(self.instead) <= set(found) else self.required

    def places(self, header: Iterable[object], source: str) -> dict[str, int]:
        """Where each of our columns stands. Refuses a header that lacks a needed one or has one twice."""
        names = [str(name) for name in header]
        found = self.find(names)
        for ours in self.needed(found):
            if ours not in found:
                raise InputError(
                    f"{source}: no column {ours!r} among {', '.join(repr(name[:40]) for name in names[:30])}. "
                    f'Rename one, or map it in the config: [columns] {ours} = "your column".'
                )
        for places in found.values():
            if len(places) > 1:
                raise InputError(f"{source}: two columns are named {names[places[0]]!r}. Rename or remove one.")
        return {ours: places[0] for ours, places in found.items()}


@dataclass
class Table:
    source: str
    kind: str
    unit: str  # what PLACE counts: "line" or "row"
    frame: pl.DataFrame
    skipped: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)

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
        rows = len(self.frame) + sum(problem.rows for problem in self.skipped)
        return InputReport(self.source, self.kind, rows, len(self.frame), self.skipped, self.notes)

    def _problems(self, condition: pl.Expr | pl.Series, reason: str, column: str | None) -> list[Problem]:
        rows = self.frame.filter(condition)
        if rows.is_empty():
            return []
        value = f": {str(rows[column][0])[:60]!r}" if column else ""
        return [Problem(reason, len(rows), f"{self.unit} {rows[PLACE][0]}{value}")]
