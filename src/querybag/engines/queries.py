"""Write the engine's query language. Users' text is only ever a value in it."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from querybag.engines.connection import Json
from querybag.engines.naming import Naming
from querybag.retrieval.conditions import RANGE, Condition, Exists, Joined, Not, Within
from querybag.retrieval.values import SEPARATOR, listed, path_of

PLACEHOLDER = "{query}"
_BY_FIELD = ("match", "match_phrase", "match_bool_prefix", "match_phrase_prefix")
_BY_OPTION = ("multi_match", "combined_fields", "simple_query_string", "query_string")
_FILTERS = ("filter", "must_not", "negative", "functions")
_EDGES = ["", *(f"{step * 10**power}" for power in range(7) for step in (1, 2, 5)), ""]  # of a number's facet


def matching(text: str, naming: Naming) -> Json:
    return {"multi_match": {"query": text, "fields": naming.searched(), "type": "most_fields", "lenient": True}}


def filled(template: Any, text: str) -> Any:
    """With the query wherever the placeholder is a whole value."""
    if isinstance(template, dict):
        return {key: filled(value, text) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(value, text) for value in template]
    return text if template == PLACEHOLDER else template


def widened(query: Any, typed: str, rewrites: Sequence[str], also: Sequence[Json], naming: Naming) -> Any:
    """The user's query, in which each full-text clause on the typed text also takes the rewrites, and `also`.

    They go inside it, in that clause's place. So all of its filters hold for them, wherever they stand. A filter's
    value may happen to be what was typed, so without a placeholder only a clause on a text field counts.
    """
    is_marked = filled(query, "") != query
    texts = [path for name, path in naming.paths.items() if naming.types.get(name) == "text"]

    def is_asked(text: object, fields: Sequence[str]) -> bool:
        on_text = not fields or any(
            fnmatchcase(path, own.partition("^")[0]) or own.startswith(f"{path}.") for own in fields for path in texts
        )
        return text == PLACEHOLDER if is_marked else text == typed and on_text

    def walk(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(walk, part))
        if not isinstance(part, dict):
            return part
        if (rewrite := _rewriter(part, is_asked)) and (rewrites or also):
            return {"dis_max": {"queries": [part, *map(rewrite, rewrites), *also]}}
        return {key: own if key in _FILTERS else walk(own) for key, own in part.items()}

    return walk(query)


def _rewriter(clause: Json, is_asked: Callable[[object, Sequence[str]], bool]) -> Callable[[str], Json] | None:
    kind, body = next(iter(clause.items())) if len(clause) == 1 else ("", None)
    if kind in _BY_OPTION and isinstance(body, dict):
        if is_asked(body.get("query"), listed(body.get("fields", body.get("default_field")))):
            return lambda text: {kind: body | {"query": text}}
    elif kind in _BY_FIELD and isinstance(body, dict) and len(body) == 1:
        ((field, asked),) = body.items()
        options = asked if isinstance(asked, dict) else {"query": asked}
        if is_asked(options.get("query"), [field]):
            return lambda text: {kind: {field: options | {"query": text}}}
    return None


def boosted(clause: Json, boost: float) -> Json:
    return {"constant_score": {"filter": clause, "boost": round(boost, 3)}}


def any_of(clauses: Sequence[Json]) -> Json:
    return {"bool": {"should": list(clauses), "minimum_should_match": 1}} if clauses else {"match_none": {}}


def none_of(clause: Json) -> Json:
    return {"bool": {"must_not": [clause]}}


def in_category(field: str, path: str) -> Json:
    """It, or any below it. The first clause does that for a text field, and the two together for a keyword."""
    return any_of([{"match_phrase": {field: path}}, {"prefix": {field: path + SEPARATOR}}])


def with_ids(ids: Sequence[str], naming: Naming) -> Json:
    if "id" not in naming.paths:
        return {"ids": {"values": list(ids)}}
    if "id" in naming.wholes:
        return {"terms": {naming.wholes["id"]: list(ids)}}
    return any_of([{"match_phrase": {naming.paths["id"]: id_}} for id_ in ids])


def filter_clause(condition: Condition, naming: Naming) -> Json:
    if isinstance(condition, Not):
        return none_of(filter_clause(condition.part, naming))
    if isinstance(condition, Joined):
        parts = [filter_clause(part, naming) for part in condition.parts]
        return {"bool": {"filter": parts}} if condition.every else any_of(parts)
    if condition.field != "id" and condition.field not in naming.paths:
        return {"match_none": {}}
    field = naming.whole(condition.field)
    if isinstance(condition, Exists):
        return {"exists": {"field": field}}
    if isinstance(condition, Within):
        return {"range": {field: condition.bounds}}
    if condition.kind == "category":
        paths = (steps[-1][1] for value in condition.values if (steps := path_of("", value, True)))
        return any_of([in_category(field, path) for path in paths])
    return {"terms": {field: condition.values}}


def facet_aggregation(field: str, kind: str, size: int) -> Json:
    if kind != "number":
        return {"terms": {"field": field, "size": 10_000 if kind == "category" else max(size, 1)}}
    ends = [{"from": low, "to": high, "key": f"{low}{RANGE}{high}"} for low, high in pairwise(_EDGES)]
    return {"range": {"field": field, "ranges": [{key: end for key, end in own.items() if end} for own in ends]}}


def facet_counts(aggregation: Json, kind: str, size: int) -> dict[str, int]:
    counts: dict[str, int] = {}
    for bucket in aggregation.get("buckets", []):
        key = str(bucket.get("key_as_string", bucket["key"]))
        for name in [name for _, name in path_of("", key, True)] if kind == "category" else [key]:
            counts[name] = counts.get(name, 0) + bucket["doc_count"]
    ordered = counts.items() if kind == "number" else sorted(counts.items(), key=lambda item: -item[1])
    return dict([item for item in ordered if item[1]][:size])
