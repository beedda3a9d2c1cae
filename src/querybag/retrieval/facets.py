"""Count a field's values among some rows. Each key is what a filter takes to choose that value."""

from itertools import pairwise

import numpy as np

from querybag.retrieval.conditions import RANGE
from querybag.retrieval.fields import Column

MAX_PLAIN_NUMBERS, RANGES = 12, 6  # more distinct numbers are counted in ranges, of about one size
_SAMPLE = 10_000  # cells that the ranges are drawn from


def count_values(column: Column, rows: np.ndarray, groups: np.ndarray | None, size: int) -> dict[str, int]:
    """The commonest first, or for numbers the lowest. With `groups` (a number for each row), a group counts once."""
    owners, cells = column.entries(rows)
    if column.kind == "number":
        keys, places = _ranges(cells)
        counts = _counts(places, owners if groups is None else groups[owners])
        return dict([(keys[place], int(counts[place])) for place in np.flatnonzero(counts)][:size])
    counts = np.bincount(cells) if groups is None else _counts(cells, groups[owners])
    held = np.flatnonzero(counts)
    held = held[np.argsort(-counts[held], kind="stable")[:size]]
    return dict(zip(column.names.take(held), counts[held].tolist(), strict=True))


def _counts(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How many distinct units have each value."""
    pairs = np.sort(units << 32 | values, kind="stable")  # quick, as they are nearly in order
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] & 0xFFFFFFFF)


def _ranges(amounts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The keys, and each amount's place among them."""
    sample = np.sort(amounts[:: len(amounts) // _SAMPLE + 1])
    distinct = np.unique(sample)
    if len(distinct) <= MAX_PLAIN_NUMBERS and np.isin(amounts, distinct).all():
        return list(map(_written, distinct.tolist())), distinct.searchsorted(amounts)
    cuts = sample[np.arange(1, RANGES) * len(sample) // RANGES]
    step = max(cuts[-1] / 2 - cuts[0] / 2, 1e-9) / RANGES  # so that years are not all rounded to 2000
    edges = sorted({float(f"{cut:.{_digits(cut, step)}g}") for cut in cuts.tolist()})
    keys = [f"{low}{RANGE}{high}" for low, high in pairwise(["", *map(_written, edges), ""])]
    return keys, np.searchsorted(edges, amounts, "right")


def _digits(amount: float, step: float) -> int:
    return int(np.clip(np.ceil(np.log10(abs(amount) / step + 1)), 2, 15))


def _written(amount: float) -> str:
    return repr(amount).removesuffix(".0")
