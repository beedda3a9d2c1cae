"""A column for each field that can be filtered, counted or sorted. A document has any number of cells in it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from querybag.retrieval.codes import exact_forms
from querybag.retrieval.values import listed, path_of
from querybag.schema.errors import InputError
from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings, offsets_of
from querybag.store.growth import appended, appended_offsets
from querybag.store.lists import entries
from querybag.text.folding import fold
from querybag.text.terms import key_of

EXACT = ""  # the name of the column of ids and SKUs as a query would have them; no field can have it
SORTED_LETTERS = 48  # of a title
_KINDS = {"number": "number", "keyword": "keyword", "code": "keyword", "category": "category"}


def steps_of(kind: str, value: str) -> tuple[tuple[int, str], ...]:
    """The key and name of a value, after those of its parents. An `exact` value keeps its case and spacing."""
    return path_of("", value, kind == "category") if kind in ("keyword", "category") else ((key_of(value), value),)


@dataclass(frozen=True)
class Column:
    kind: str  # number, keyword, category, exact or title
    offsets: np.ndarray
    cells: np.ndarray  # numbers as they are; otherwise the numbers of values, a category's parents among them
    numbers: Lookup  # a value's key -> its number
    names: Strings  # the commonest spelling
    ordered: int  # this many values are numbered in order; those that came later are not
    # The other way round, for the rows that it was made with:
    sorted_cells: np.ndarray
    holders: np.ndarray  # each one's row

    @classmethod
    def of(cls, kind: str, documents: Sequence[Sequence[Any]]) -> Self:
        """From each document's values."""
        if kind == "number":
            amounts = np.array([amount for own in documents for amount in own], np.float64)
            nothing = Lookup.of_rows(np.empty(0, np.int64))
            offsets = offsets_of(map(len, documents))
            return cls(kind, offsets, amounts, nothing, Strings.of([]), 0, *_inverted(offsets, amounts))
        counts: dict[str, int] = {}
        for own in documents:
            for value in own:
                counts[value] = counts.get(value, 0) + 1
        steps = {value: steps_of(kind, value) for value in counts}
        names = dict(step for value in sorted(counts, key=counts.__getitem__) for step in steps[value])
        keys = sorted(names, key=lambda key: _order(kind, names[key]))
        numbers = {key: number for number, key in enumerate(keys)}
        cells, sizes = list[int](), []
        for own in documents:
            cells += (held := {numbers[key] for value in own for key, _ in steps[value]})
            sizes.append(len(held))
        offsets, flat = offsets_of(sizes), np.array(cells, np.int32)
        return cls(
            kind,
            offsets,
            flat,
            Lookup.of_rows(np.array(keys, np.int64)),
            Strings.of(names[key] for key in keys),
            len(keys),
            *_inverted(offsets, flat),
        )

    def appended(self, other: Column) -> Column:
        offsets = appended_offsets(self.offsets, other.offsets)
        if self.kind == "number":
            return replace(self, offsets=offsets, cells=appended(self.cells, other.cells))
        keys = other.numbers.keys_by_value()
        numbers = self.numbers[keys]
        new = np.flatnonzero(numbers < 0)
        numbers[new] = len(self.names) + np.arange(len(new))
        return replace(
            self,
            offsets=offsets,
            cells=appended(self.cells, numbers[other.cells]),
            numbers=self.numbers.patched(keys[new], numbers[new]),
            names=self.names.appended(Strings.of(other.names.take(new))),
        )

    def entries(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells of some rows: each one's place in `rows`, and the cell."""
        return entries(self.offsets, self.cells, rows.astype(np.int64, copy=False))

    def number_of(self, value: str) -> int:
        steps = steps_of(self.kind, value)
        return int(self.numbers.get(steps[-1][0])) if steps else -1

    def rows_with(self, value: str) -> np.ndarray:
        if (number := self.number_of(value)) < 0:
            return np.empty(0, np.int64)
        late = len(self.holders) + np.flatnonzero(self.cells[len(self.holders) :] == number)
        return np.append(self.holding(number, number), self.offsets.searchsorted(late, "right") - 1)

    def holding(self, least: float, most: float) -> np.ndarray:
        """Of the rows that it was made with, those with a cell from `least` to `most`."""
        cells, kind = self.sorted_cells, self.sorted_cells.dtype.type  # or all the cells would be converted
        return self.holders[cells.searchsorted(kind(least)) : cells.searchsorted(kind(most), "right")]

    def sort_keys(self, rows: np.ndarray, *, descending: bool = False) -> np.ndarray:
        """Least first. A row goes by the cell that puts it earliest, and one with none comes last."""
        owners, cells = self.entries(rows)
        keys, ranks = np.full(len(rows), np.inf), cells if self.kind == "number" else self._ranks(cells)
        np.minimum.at(keys, owners, -ranks if descending else ranks)
        return keys

    def _ranks(self, numbers: np.ndarray) -> np.ndarray:
        ranks, is_late = numbers.astype(np.float64), numbers >= self.ordered
        if is_late.any():
            late, places = np.unique(numbers[is_late], return_inverse=True)
            names = [_order(self.kind, name) for name in self.names.take(late)]
            after = [
                bisect_left(self.names, name, hi=self.ordered, key=lambda other: _order(self.kind, other))
                for name in names
            ]
            among = np.argsort(sorted(range(len(late)), key=names.__getitem__))
            ranks[is_late] = (after - (len(late) - among) / (len(late) + 1))[places]
        return ranks


def make_columns(documents: Sequence[tuple[str, Mapping[str, Any]]], settings: Settings) -> dict[str, Column]:
    """Of the user's own values: an inferred one never decides what a filter lets through."""
    kinds = {name: _KINDS[kind] for name, kind in settings.field_types.items() if kind in _KINDS}
    kinds = {"group": "exact", "language": "keyword"} | kinds
    cells = {name: [listed(fields.get(name)) for _, fields in documents] for name in kinds}
    titles = [[fold(title)[:SORTED_LETTERS] for title in listed(fields.get("title"))[:1]] for _, fields in documents]
    return {
        "id": Column.of("exact", [[id_] for id_, _ in documents]),
        "title": Column.of("title", titles),
        **{name: Column.of(kind, cells[name]) for name, kind in kinds.items()},
        EXACT: Column.of("exact", [exact_forms(id_, fields) for id_, fields in documents]),
    }


def column_of(columns: Mapping[str, Column], name: str, use: str) -> Column:
    """`use` is filter, facet or sort."""
    usable = [other for other, column in columns.items() if other and (column.kind != "title" or use == "sort")]
    if name.lower() not in usable:
        raise InputError(
            f"Cannot {use} by {name[:60]!r}. Use one of: {', '.join(usable)}; "
            "or declare the column in the config as a keyword, number or category, and build again."
        )
    return columns[name.lower()]


def flagged(owners: Iterable[int] | np.ndarray, count: int) -> np.ndarray:
    flags = np.zeros(count, bool)
    flags[np.asarray(owners, np.int64)] = True
    return flags


def _inverted(offsets: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(cells, kind="stable")
    return cells[order], np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))[order]


def _order(kind: str, name: str) -> str:
    return fold(name) if kind in ("keyword", "category") else name
