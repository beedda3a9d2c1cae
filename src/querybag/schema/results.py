"""What a search returns."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

NOT_IN_JSON = {"json": False}


@dataclass(frozen=True)
class Understanding:
    query: str
    corrected: str  # the query as typed where nothing was corrected
    language: str
    # Of unit length, in the space of the document vectors. A keyword search needs none and has none.
    vector: "np.ndarray | None" = field(repr=False, compare=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Hit:
    id: str
    score: float  # orders the hits of one query; it is not comparable between queries or modes
    fields: dict[str, Any]


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    total: int
    understanding: Understanding


@dataclass(frozen=True)
class Bag:
    query: str
    documents: dict[str, float]  # id -> its share, largest first
    centroid: "np.ndarray" = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    specificity: float
    evidence: float


def as_json(result: Any) -> Any:
    """A result as plain dicts and lists."""
    if is_dataclass(result):
        return {f.name: as_json(getattr(result, f.name)) for f in fields(result) if f.metadata.get("json", True)}
    if isinstance(result, dict):
        return {key: as_json(value) for key, value in result.items()}
    return [as_json(item) for item in result] if isinstance(result, list | tuple) else result
