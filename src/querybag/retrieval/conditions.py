"""A filter as the user writes it, checked and taken apart. Each store turns these parts into its own test."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from querybag.retrieval.fields import Column, column_of
from querybag.schema.errors import InputError
from querybag.schema.settings import MAX_FILTER_CONDITIONS, MAX_FILTER_DEPTH, MAX_FILTER_VALUES

RANGE = ".."  # "10..25" is from 10 up to, but without, 25
BOUNDS = ("gt", "gte", "lt", "lte")
_LISTS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class OneOf:
    field: str
    kind: str  # its column's
    values: list[Any]  # floats for a number field, and text for any other


@dataclass(frozen=True)
class Within:
    field: str
    bounds: dict[str, float]  # one value has to meet them all


@dataclass(frozen=True)
class Exists:
    field: str


@dataclass(frozen=True)
class Not:
    part: Condition


@dataclass(frozen=True)
class Joined:
    parts: list[Condition]
    every: bool  # or else any


Condition = OneOf | Within | Exists | Not | Joined


def read_filter(written: object, columns: Mapping[str, Column]) -> Condition | None:
    """None if there is no filter."""
    if written is None or (isinstance(written, Mapping) and not written):
        return None
    return _Reader(columns).fields(written, 1)


class _Reader:
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns, self._conditions, self._values = columns, 0, 0

    def fields(self, written: object, depth: int) -> Condition:
        self._count(depth)
        if not isinstance(written, Mapping):
            raise InputError('A filter is a dict of fields, such as {"brand": "Ryobi", "price": {"lte": 100}}.')
        return Joined([self._field(str(name), value, depth) for name, value in written.items()], every=True)

    def _field(self, name: str, written: object, depth: int) -> Condition:
        if name in self._columns or name not in ("and", "or", "not"):
            return self._condition(name.lower(), column_of(self._columns, name, "filter").kind, written, depth)
        if name == "not":
            return Not(self.fields(written, depth + 1))
        if not isinstance(written, list | tuple):
            raise InputError(f"In a filter, {name!r} takes a list of filters.")
        return Joined([self.fields(part, depth + 1) for part in written], every=name == "and")

    def _condition(self, name: str, kind: str, written: object, depth: int) -> Condition:
        self._count(depth)
        if not isinstance(written, Mapping):
            return self._one_of(name, kind, list(written) if isinstance(written, _LISTS) else [written], depth)
        if kind != "number" and any(key in written for key in BOUNDS):
            raise InputError(f"{name!r} is not a number field, so it has no range. Give a value or a list of values.")
        bounds = {key: _amount(name, written[key]) for key in BOUNDS if key in written}
        parts: list[Condition] = [Within(name, bounds)] if bounds else []
        for key, value in written.items():
            if key == "not":
                parts.append(Not(self._condition(name, kind, value, depth + 1)))
            elif key == "all" and isinstance(value, _LISTS):
                parts += [self._condition(name, kind, part, depth + 1) for part in value]
            elif key == "exists" and isinstance(value, bool):
                parts.append(Exists(name) if value else Not(Exists(name)))
            elif key not in BOUNDS:
                raise InputError(
                    f"The filter on {name!r} has {str(key)[:60]!r}. Use gt, gte, lt or lte with a number, "
                    "not with a condition, all with a list, or exists with true or false."
                )
        return Joined(parts, every=True)

    def _one_of(self, name: str, kind: str, values: list[object], depth: int) -> Condition:
        self._values += len(values)
        if self._values > MAX_FILTER_VALUES:
            raise InputError(f"The filter has more than {MAX_FILTER_VALUES:,} values.")
        if kind != "number":
            return OneOf(name, kind, [_text(name, value) for value in values])
        ranges = [value for value in values if isinstance(value, str) and RANGE in value]
        amounts = [_amount(name, value) for value in values if not (isinstance(value, str) and RANGE in value)]
        parts: list[Condition] = [OneOf(name, kind, amounts)] if amounts else []
        for text in ranges:
            ends = zip(("gte", "lt"), text.split(RANGE, 1), strict=True)
            parts.append(self._condition(name, kind, {key: end for key, end in ends if end.strip()}, depth))
        return Joined(parts, every=False)

    def _count(self, depth: int) -> None:
        self._conditions += 1
        if depth > MAX_FILTER_DEPTH:
            raise InputError(f"The filter is nested more than {MAX_FILTER_DEPTH} deep.")
        if self._conditions > MAX_FILTER_CONDITIONS:
            raise InputError(f"The filter has more than {MAX_FILTER_CONDITIONS} conditions. Give values as one list.")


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
