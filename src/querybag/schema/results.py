"""What a search returns, and what a query means."""

import json
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

NOT_IN_JSON = {"json": False}


@dataclass(frozen=True)
class Category:
    field: str
    value: str  # its whole path
    probability: float
    level: int  # 1 at the top


@dataclass(frozen=True)
class Entity:
    start: int  # in the query as typed
    end: int
    type: str  # a field's name, product_type, quantity, price, negation, or a type from labelled spans
    value: str
    exact: bool  # false if the query has it misspelled, or has a field's value in other words than the catalog


@dataclass(frozen=True)
class Equivalent:
    query: str
    similarity: float


@dataclass(frozen=True)
class Comparison:
    similarity: float
    bar: float  # it rises with the queries' specificity
    equivalent: bool


@dataclass(frozen=True)
class Hint:
    kind: str  # hero, categories, facets or list
    options: list[str]  # the hero's id, the categories to choose from, or the fields to facet on


@dataclass(frozen=True)
class Clauses:
    """For the `bool` query of OpenSearch or Elasticsearch."""

    rewrites: list[str]  # other texts to search for: the correction, and the query with each synonym
    match: list[dict[str, Any]]  # a full-text query for each of those
    category: list[dict[str, Any]]  # boosts, for `should`
    entities: list[dict[str, Any]]  # likewise
    guardrail: list[dict[str, Any]]  # for `filter`; empty unless the category is sure enough


@dataclass(frozen=True)
class Understanding:
    """Past `vector`, it is empty for a query with no word, and in a search by any mode but `best`."""

    query: str
    corrected: str  # the query as typed where nothing was corrected
    language: str
    # Of unit length, in the space of the document vectors. A keyword search needs none and has none.
    vector: "np.ndarray | None" = field(repr=False, compare=False)
    evidence: float = 0.0  # behind its observed bag; with none, all is predicted
    specificity: float = 0.0
    journey: float | None = None
    categories: list[Category] = field(default_factory=list)
    category: dict[str, str] = field(default_factory=dict)  # field -> its deepest confident value, if any is
    segments: list[str] = field(default_factory=list)
    entities: list[Entity] = field(default_factory=list)
    equivalents: list[Equivalent] = field(default_factory=list)
    canonical: str | None = None  # the query that leads its equivalence class
    hint: Hint = field(default_factory=lambda: Hint("list", []))
    clauses: Clauses | None = field(default=None, repr=False, compare=False)  # only from `understand`
    # Whether enough users typed it that anyone may know that it was typed.
    public: bool = field(default=False, repr=False, metadata=NOT_IN_JSON)


@dataclass(frozen=True)
class Action:
    kind: str  # such as corrected, expanded, relaxed, boosted or filtered
    detail: str


@dataclass(frozen=True)
class Explanation:
    stage: str  # shown or related; or what lost it: catalog, retrieval, threshold, category, hidden, filter, ...
    detail: str
    rank: int | None  # from 1
    lanes: list[str]
    moves: dict[str, float]  # the parts of its score, the largest first


@dataclass(frozen=True)
class Hit:
    id: str
    score: float  # orders the hits of one query; it is not comparable between queries or modes
    fields: dict[str, Any]
    inferred: dict[str, Any]  # the fields that `enrich` filled in
    related: bool = False  # it does not match, and only tops up the first page
    variants: int = 1  # the matches in its group
    highlights: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    explanation: Explanation | None = None


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    total: int
    understanding: Understanding = field(metadata={"omit": ("vector", "clauses")})
    actions: list[Action]
    facets: dict[str, dict[str, int]]
    redirect: str | None
    model: int = field(compare=False)  # its version
    query_id: str = field(compare=False, metadata=NOT_IN_JSON)  # for the events that follow; the service adds it
    aggregations: dict[str, Any] = field(default_factory=dict)  # an engine's own


@dataclass(frozen=True)
class Bag:
    query: str
    documents: dict[str, float]  # id -> its share, largest first
    centroid: "np.ndarray" = field(repr=False, compare=False, metadata=NOT_IN_JSON)
    specificity: float
    evidence: float
    public: bool


def as_json(result: Any) -> Any:
    """A result as plain dicts and lists."""
    return json.loads(dumps(result))


def dumps(result: Any) -> str:
    return json.dumps(result, default=shown, check_circular=False)


def shown(result: Any, omit: tuple[str, ...] = ()) -> Any:
    """One level of `as_json`."""
    if not is_dataclass(result):
        return result.tolist()
    own, (hidden, shortened) = vars(result).copy(), _plan(result.__class__)
    for name in (*hidden, *omit):
        del own[name]
    for name, left_out in shortened:
        own[name] = shown(own[name], left_out)
    return own


@cache
def _plan(kind: Any) -> tuple[list[str], list[tuple[str, tuple[str, ...]]]]:
    hidden = [own.name for own in fields(kind) if not own.metadata.get("json", True)]
    return hidden, [(own.name, own.metadata["omit"]) for own in fields(kind) if "omit" in own.metadata]
