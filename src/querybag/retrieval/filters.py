"""Which rows of a generation meet a condition."""

import operator
from collections.abc import Mapping
from functools import reduce
from math import inf, nextafter

import numpy as np

from querybag.retrieval.conditions import Condition, Exists, Joined, Not, OneOf, Within
from querybag.retrieval.fields import Column, flagged
from querybag.retrieval.generation import Generation
from querybag.store.lists import among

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
        is_wanted = (
            np.isin(cells, wanted) if column.kind == "number" else among(cells, np.sort(np.array(wanted, np.int64)))
        )
        owners = owners[is_wanted]
    return flagged(owners, len(rows))


def all_passing(condition: Condition, generation: Generation) -> np.ndarray:
    """`passing` for every row, without reading the cells of those that fail."""
    passed, late = (
        _holding(condition, generation.columns, len(generation)),
        np.arange(generation.settled, len(generation)),
    )
    if len(late):
        passed[late] = passing(condition, generation.columns, late)
    return passed


def _holding(condition: Condition, columns: Mapping[str, Column], count: int) -> np.ndarray:
    if isinstance(condition, Not):
        return ~_holding(condition.part, columns, count)
    if isinstance(condition, Joined):
        parts = (_holding(part, columns, count) for part in condition.parts)
        join = operator.iand if condition.every else operator.ior
        return reduce(join, parts) if condition.parts else np.full(count, condition.every)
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
