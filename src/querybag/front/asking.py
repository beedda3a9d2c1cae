"""One search as a request to the engine, and its reply as candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from querybag.engines import queries
from querybag.engines.connection import Json, is_partial, total_of
from querybag.engines.naming import PACKED, Naming
from querybag.retrieval.conditions import read_filter
from querybag.retrieval.fields import column_of
from querybag.retrieval.generation import Generation
from querybag.schema.requests import Request
from querybag.schema.results import Clauses

WINDOW = 50  # the engine's best, which are reranked whatever the page. More cost it time to fetch.
FAVOURED_BOOST = 1000.0  # so that these are in the window, if they match at all
_FACET = "querybag_facet_"


@dataclass(frozen=True)
class Plan:
    """What querybag adds to the user's own query."""

    clauses: Clauses = field(default_factory=lambda: Clauses([], [], [], [], []))
    favoured: Sequence[str] = ()  # ids that are fetched first
    joining: Sequence[str] = ()  # ids that match even without the words
    hidden: Sequence[str] = ()
    reranked: bool = False


@dataclass(frozen=True)
class Answer:
    hits: list[Json]
    start: int  # the place of the first
    total: int
    facets: dict[str, dict[str, int]]
    aggregations: Json
    partial: bool

    def sources(self) -> list[Json]:
        return [hit.get("_source") or {} for hit in self.hits]


class Question:
    def __init__(
        self, request: Request, template: Mapping[str, object] | None, naming: Naming, generation: Generation
    ) -> None:
        """`template` is the user's own search body, or only its query."""
        columns, self._needs_vectors = generation.columns, not len(generation)
        self.request, self.naming, self.condition = request, naming, read_filter(request.filter, columns)
        own = dict(template or {})
        self._own: Json = (
            own if not own or own.keys() & {"query", "aggs", "aggregations", "post_filter", "sort"} else {"query": own}
        )
        self._facets = {name: column_of(columns, name, "facet").kind for name in request.facets}
        self._sorts = [(key.removeprefix("-"), "desc" if key.startswith("-") else "asc") for key in request.sort]
        for name, _ in self._sorts:
            column_of(columns, name, "sort")
        self.is_sorted = bool(self._sorts or self._own.get("sort"))

    def body(self, plan: Plan) -> Json:
        request, naming, clauses = self.request, self.naming, plan.clauses
        default = queries.matching(queries.PLACEHOLDER, naming)
        joining = [queries.with_ids(plan.joining, naming)] if plan.joining else []
        joining = joining if request.query.strip() else [{"match_all": {}}]
        own = queries.widened(self._own.get("query", default), request.query, clauses.rewrites, joining, naming)
        favoured = (
            [queries.boosted(queries.with_ids(plan.favoured, naming), FAVOURED_BOOST)]
            if plan.favoured and plan.reranked
            else []
        )
        parts = {
            "must": [queries.filled(own, request.query)],
            "should": [*clauses.category, *clauses.entities, *favoured],
            "filter": [
                *clauses.guardrail,
                *([queries.filter_clause(self.condition, naming)] if self.condition else []),
            ],
            "must_not": [queries.with_ids(plan.hidden, naming)] if plan.hidden else [],
        }
        start, end = request.offset, request.offset + request.k
        if plan.reranked and start < WINDOW:
            start, end = 0, max(end, WINDOW)
        body = queries.filled(self._own, request.query) | {
            "query": {"bool": {key: part for key, part in parts.items() if part}}
        }
        body |= {
            "from": start,
            "size": end - start,
            "_source": [*naming.paths.values(), *[PACKED] * (plan.reranked and self._needs_vectors)],
        }
        if self._sorts:
            body["sort"] = [*({naming.whole(name.lower()): order} for name, order in self._sorts), "_score"]
        if counted := {name: kind for name, kind in self._facets.items() if name.lower() in ("id", *naming.paths)}:
            body["aggs"] = body.pop("aggregations", body.get("aggs", {})) | {
                _FACET + str(number): queries.facet_aggregation(naming.whole(name.lower()), kind, request.facet_size)
                for number, (name, kind) in enumerate(self._facets.items())
                if name in counted
            }
        return body

    def answer(self, body: Json, reply: Json) -> Answer:
        aggregations = dict(reply.get("aggregations") or {})
        facets = {
            name: queries.facet_counts(aggregations.pop(_FACET + str(number), {}), kind, self.request.facet_size)
            for number, (name, kind) in enumerate(self._facets.items())
        }
        return Answer(reply["hits"]["hits"], body["from"], total_of(reply), facets, aggregations, is_partial(reply))
