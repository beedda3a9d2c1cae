"""Which rows of a generation meet a condition."""

import operator
from collections.abc import Mapping
from functools import reduce
from math import inf, nextafter

import numpy as np

from querybag.retrieval.conditions import Condition, Exists, Joined, Not, OneOf, Within
from querybag.retrieval.fields import Column, flagged
from querybag.retrieval.generation import Generation

_HOLDS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def passing(condition: Condition, columns: Mapping[str, Column], rows: np.ndarray) -> np.ndarray:
    if isinstance(condition, Not):
        return ~passing(condition.part, columns, rows)
    if isinstance(condition, Joined):
        passed = np.full(len(rows), condition.every)
        for own in (passing(part, columns, rows) for part in condition.parts):
            passed = passed & own if condition.every else passed | own
        return passed
    column = columns[condition.field]
    owners, cells = column.entries(rows)
    if isinstance(condition, Within):
        owners = owners[np.logical_and.reduce([_HOLDS[key](cells, limit) for key, limit in condition.bounds.items()])]
    elif not isinstance(condition, Exists):
        wanted = _cells(condition, column)
        owners = owners[cells == wanted[0] if len(wanted) == 1 else np.isin(cells, wanted)]
    return flagged(owners, len(rows))


def all_passing(condition: Condition, generation: Generation) -> np.ndarray:
    """`passing` for every row, without reading the cells of those that fail."""
    late = passing(condition, generation.columns, np.arange(generation.settled, len(generation)))
    return np.append(_holding(condition, generation.columns, generation.settled), late)


def _holding(condition: Condition, columns: Mapping[str, Column], count: int) -> np.ndarray:
    if isinstance(condition, Not):
        return ~_holding(condition.part, columns, count)
    if isinstance(condition, Joined):
        parts = (_holding(part, columns, count) for part in condition.parts)
        return reduce(operator.and_ if condition.every else operator.or_, parts, np.full(count, condition.every))
    column = columns[condition.field]
    if isinstance(condition, Exists):
        return flagged(column.holders, count)
    if isinstance(condition, OneOf):
        return flagged(
            np.concatenate([column.holders[:0], *(column.holding(c, c) for c in _cells(condition, column))]), count
        )
    bounds = {"gt": -inf, "gte": -inf, "lt": inf, "lte": inf} | condition.bounds
    least, most = max(bounds["gte"], nextafter(bounds["gt"], inf)), min(bounds["lte"], nextafter(bounds["lt"], -inf))
    return flagged(column.holding(least, most), count)


def _cells(condition: OneOf, column: Column) -> list[float]:
    return condition.values if column.kind == "number" else list(map(column.number_of, condition.values))
