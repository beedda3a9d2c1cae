"""The values of the catalog's keyword and category fields, numbered. A category's parents are values too."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings, offsets_of
from querybag.store.lists import Lists
from querybag.text.folding import fold
from querybag.text.terms import key_of

SEPARATOR = " > "
MAX_LEVELS = 16  # a deeper path is cut here


def listed(cell: Any) -> list[Any]:
    return cell if isinstance(cell, list) else [] if cell is None else [cell]


@lru_cache(maxsize=2**16)
def path_of(field: str, value: str, is_category: bool) -> tuple[tuple[int, str], ...]:
    """The key and name of each step from the top down to a value. Case and spacing make no new value."""
    steps = [" ".join(step.split()) for step in (value.split(">") if is_category else [value]) if step.strip()]
    names = [SEPARATOR.join(steps[: depth + 1]) for depth in range(min(len(steps), MAX_LEVELS))]
    return tuple((key_of(f"{field}:{fold(name)}"), name) for name in names)


@dataclass(frozen=True)
class Values:
    """They are numbered field by field, and a parent comes before its children."""

    fields: list[str]  # those that have any value
    categorical: list[bool]
    starts: list[int]  # each field's first number, and the end of the last
    names: Strings  # the commonest spelling; for a category, its whole path
    rows: Lookup  # a value's key -> its number
    field: np.ndarray  # per value, its field's place
    parents: np.ndarray  # -1 at the top
    lineage: Lists  # value -> its parents from the top, and itself
    counts: np.ndarray  # the documents that have the value itself
    numbering: int  # the same for two that number the same values alike

    @classmethod
    def of(cls, documents: Sequence[Mapping[str, Any]], settings: Settings) -> Self:
        fields, categorical, starts, names = [], [], [0], list[str]()
        lines: dict[int, list[int]] = {}
        counts: Counter[int] = Counter()
        for field, kind in settings.field_types.items():
            cells = (document.get(field) for document in documents if kind in ("keyword", "category"))
            for value, count in Counter(value for cell in cells for value in listed(cell)).most_common():
                line: list[int] = []
                for key, name in path_of(field, value, kind == "category"):
                    if key not in lines:
                        lines[key] = [*line, len(names)]
                        names.append(name)
                    line = lines[key]
                counts.update(dict.fromkeys(line[-1:], count))
            if len(names) > starts[-1]:
                fields.append(field)
                categorical.append(kind == "category")
                starts.append(len(names))
        steps = np.array([step for line in lines.values() for step in line], np.int32)
        return cls(
            fields,
            categorical,
            starts,
            Strings.of(names),
            Lookup.of_rows(np.array(list(lines), np.int64)),
            np.repeat(np.arange(len(fields)), np.diff(starts)),
            np.array([line[-2] if len(line) > 1 else -1 for line in lines.values()], np.int64),
            Lists(offsets_of(map(len, lines.values())), steps, np.ones(len(steps), np.float32), len(names)),
            np.array([counts[number] for number in range(len(names))], np.float32),
            key_of(str(list(lines))),
        )

    def __len__(self) -> int:
        return len(self.names)

    def span(self, field: int) -> slice:
        return slice(self.starts[field], self.starts[field + 1])

    def is_category(self) -> np.ndarray:
        return np.array(self.categorical, bool)[self.field]

    def category_fields(self) -> list[int]:
        return [field for field, categorical in enumerate(self.categorical) if categorical]

    def renumbered(self, labels: Lists, other: Values) -> Lists:
        """Labels in this numbering, as `other` numbers them. One that it lacks goes to its deepest known step."""
        numbers = other.rows[self.rows.keys_by_value()]
        for _ in range(MAX_LEVELS):
            numbers = np.where((numbers < 0) & (self.parents >= 0), numbers[self.parents], numbers)
        items = numbers[labels.items]
        kept = items >= 0
        return Lists(offsets_of(kept)[labels.offsets], items[kept].astype(np.int32), labels.weights[kept], len(other))

    def of_documents(self, documents: Sequence[Mapping[str, Any]]) -> Lists:
        """Each document's values. Those of a path that the catalog lacks go to its deepest known step."""
        owners, numbers, weights = [], [], []
        for field, categorical in zip(self.fields, self.categorical, strict=True):
            known: dict[str, int] = {}
            for row, document in enumerate(documents):
                own = listed(document.get(field))
                for value in own:
                    if value not in known:
                        steps = (int(self.rows.get(key)) for key, _ in path_of(field, value, categorical))
                        known[value] = max(steps, default=-1)
                    if known[value] >= 0:
                        owners.append(row)
                        numbers.append(known[value])
                        weights.append(1 / len(own))
        shape = len(documents), len(self)
        return Lists.of(np.array(owners, np.int64), np.array(numbers, np.int64), np.array(weights), shape)
