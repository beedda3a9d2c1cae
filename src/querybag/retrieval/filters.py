"""A filter as the user writes it, to a test of rows."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from numbers import Real

import numpy as np

from querybag.retrieval.fields import Column, column_of, flagged
from querybag.schema.errors import InputError
from querybag.schema.settings import MAX_FILTER_CONDITIONS, MAX_FILTER_DEPTH, MAX_FILTER_VALUES

Filter = Callable[[np.ndarray], np.ndarray]
"""Which of some rows pass."""

RANGE = ".."  # "10..25" is from 10 up to, but without, 25
_BOUNDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_LISTS = (list, tuple, set, frozenset, np.ndarray)


def read_filter(written: object, columns: Mapping[str, Column]) -> Filter | None:
    """None if it lets everything pass."""
    if written is None or (isinstance(written, Mapping) and not written):
        return None
    return _Reader(columns).fields(written, 1)


class _Reader:
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns, self._conditions, self._values = columns, 0, 0

    def fields(self, written: object, depth: int) -> Filter:
        self._count(depth)
        if not isinstance(written, Mapping):
            raise InputError('A filter is a dict of fields, such as {"brand": "Ryobi", "price": {"lte": 100}}.')
        return _joined([self._field(str(name), value, depth) for name, value in written.items()], every=True)

    def _field(self, name: str, written: object, depth: int) -> Filter:
        if name in self._columns or name not in ("and", "or", "not"):
            return self._condition(name, column_of(self._columns, name, "filter"), written, depth)
        if name == "not":
            return _negated(self.fields(written, depth + 1))
        if not isinstance(written, list | tuple):
            raise InputError(f"In a filter, {name!r} takes a list of filters.")
        return _joined([self.fields(part, depth + 1) for part in written], every=name == "and")

    def _condition(self, name: str, column: Column, written: object, depth: int) -> Filter:
        self._count(depth)
        if not isinstance(written, Mapping):
            return self._any_of(name, column, list(written) if isinstance(written, _LISTS) else [written], depth)
        bounds = {key: value for key, value in written.items() if key in _BOUNDS}
        tests = [_within(name, column, bounds)] if bounds else []
        for key, value in written.items():
            if key == "not":
                tests.append(_negated(self._condition(name, column, value, depth + 1)))
            elif key == "all" and isinstance(value, _LISTS):
                tests += [self._condition(name, column, part, depth + 1) for part in value]
            elif key == "exists" and isinstance(value, bool):
                exists = _has(column, lambda cells: np.ones(len(cells), bool))
                tests.append(exists if value else _negated(exists))
            elif key not in _BOUNDS:
                raise InputError(
                    f"The filter on {name!r} has {str(key)[:60]!r}. Use gt, gte, lt or lte with a number, "
                    "not with a condition, all with a list, or exists with true or false."
                )
        return _joined(tests, every=True)

    def _any_of(self, name: str, column: Column, values: list[object], depth: int) -> Filter:
        self._values += len(values)
        if self._values > MAX_FILTER_VALUES:
            raise InputError(f"The filter has more than {MAX_FILTER_VALUES:,} values.")
        if column.kind != "number":
            numbers = np.array([column.number_of(_text(name, value)) for value in values], np.int64)
            return _has(column, lambda cells: np.isin(cells, numbers))
        ranges = [value for value in values if isinstance(value, str) and RANGE in value]
        amounts = [_amount(name, value) for value in values if not (isinstance(value, str) and RANGE in value)]
        tests = [_has(column, lambda cells: np.isin(cells, amounts))] if amounts else []
        for text in ranges:
            ends = zip(("gte", "lt"), text.split(RANGE, 1), strict=True)
            tests.append(self._condition(name, column, {key: end for key, end in ends if end.strip()}, depth))
        return _joined(tests, every=False)

    def _count(self, depth: int) -> None:
        self._conditions += 1
        if depth > MAX_FILTER_DEPTH:
            raise InputError(f"The filter is nested more than {MAX_FILTER_DEPTH} deep.")
        if self._conditions > MAX_FILTER_CONDITIONS:
            raise InputError(f"The filter has more than {MAX_FILTER_CONDITIONS} conditions. Give values as one list.")


def _has(column: Column, test: Callable[[np.ndarray], np.ndarray]) -> Filter:
    def passes(rows: np.ndarray) -> np.ndarray:
        owners, cells = column.entries(rows)
        return flagged(owners[test(cells)], len(rows))

    return passes


def _within(name: str, column: Column, bounds: Mapping[str, object]) -> Filter:
    """One cell has to meet all the bounds."""
    if column.kind != "number":
        raise InputError(f"{name!r} is not a number field, so it has no range. Give a value or a list of values.")
    limits = [(_BOUNDS[key], _amount(name, value)) for key, value in bounds.items()]
    return _has(column, lambda cells: np.logical_and.reduce([holds(cells, limit) for holds, limit in limits]))


def _negated(test: Filter) -> Filter:
    return lambda rows: ~test(rows)


def _joined(tests: Sequence[Filter], *, every: bool) -> Filter:
    def passes(rows: np.ndarray) -> np.ndarray:
        passed = np.full(len(rows), every)
        for test in tests:
            passed = passed & test(rows) if every else passed | test(rows)
        return passed

    return passes


def _text(name: str, value: object) -> str:
    if not isinstance(value, str | Real | np.bool_):
        raise InputError(
            f"The filter on {name!r} has a value of type {type(value).__name__}. Give text or a number, "
            'or {"exists": false} for documents without the field.'
        )
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _amount(name: str, value: object) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | Real) and not isinstance(value, bool) and isfinite(amount := float(value)):
            return amount
    raise InputError(f"{name!r} is a number field, and its filter has a value that is not a finite number.")
