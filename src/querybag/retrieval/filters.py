"""Which rows of a generation meet a condition."""

import operator
from collections.abc import Mapping

import numpy as np

from querybag.retrieval.conditions import Condition, Exists, Joined, Not, Within
from querybag.retrieval.fields import Column, flagged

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
        wanted = condition.values if column.kind == "number" else list(map(column.number_of, condition.values))
        owners = owners[np.isin(cells, wanted)]
    return flagged(owners, len(rows))
