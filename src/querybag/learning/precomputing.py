"""Work out the understanding of the head queries."""

from collections.abc import Callable

import numpy as np

from querybag.evaluation.experiment import HEAD_VOTES
from querybag.schema.progress import Progress, tracked
from querybag.schema.requests import Request
from querybag.search.head import MAX_QUERIES, Entry, Head
from querybag.search.reading import Reader
from querybag.search.snapshot import Model, Snapshot


def head_queries(model: Model) -> list[str]:
    """Those that were searched more than once or have many votes, the most searched first."""
    usage, bags = model.usage, model.queries.memory.bags
    votes = np.append(bags.votes, 0)[bags.rows[usage.rows.keys_by_value()]]
    rows = np.flatnonzero((usage.searches > 1) | (votes >= HEAD_VOTES))
    return list(dict.fromkeys(usage.queries.take(rows[:MAX_QUERIES])))


def head_of(snapshot: Snapshot, encode: Callable[[str], np.ndarray], progress: Progress) -> Head:
    encoded: dict[str, np.ndarray] = {}
    reader, entries = Reader(snapshot, lambda text: encoded.setdefault(text, encode(text))), []
    for query in tracked(head_queries(snapshot.model), "Understanding the head", progress):
        if (reading := reader.read(Request(query))).intent:
            entries.append(Entry.of(reading.intent, reader.describe(reading)))
    return Head.of(snapshot.generation.edition, entries, encoded)
