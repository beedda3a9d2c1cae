"""Results to JSON and back with nothing left out, for a model's own files and for helper processes."""

import json
from typing import Any

import numpy as np

from querybag.schema import results
from querybag.schema.results import Hit, Results, Understanding

_LISTS = {"categories": results.Category, "entities": results.Entity, "equivalents": results.Equivalent}


def packed(result: object) -> str:
    return json.dumps(result, default=lambda part: part.tobytes().hex() if isinstance(part, np.ndarray) else vars(part))


def unpacked_understanding(said: dict[str, Any]) -> Understanding:
    said |= {name: [kind(**own) for own in said[name]] for name, kind in _LISTS.items()}
    said["hint"], said["clauses"] = results.Hint(**said["hint"]), said["clauses"] and results.Clauses(**said["clauses"])
    if isinstance(said["vector"], str):
        said["vector"] = np.frombuffer(bytearray.fromhex(said["vector"]), np.float32)
    return Understanding(**said)


def unpacked_results(said: dict[str, Any]) -> Results:
    for hit in said["hits"]:
        hit["highlights"] = {name: list(map(tuple, spans)) for name, spans in hit["highlights"].items()}
        hit["explanation"] = hit["explanation"] and results.Explanation(**hit["explanation"])
    said["hits"], said["actions"] = (
        [Hit(**hit) for hit in said["hits"]],
        [results.Action(**own) for own in said["actions"]],
    )
    said["understanding"] = unpacked_understanding(said["understanding"])
    return Results(**said)
