"""Work out the understanding of the head queries."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from querybag.schema.progress import Progress, tracked
from querybag.schema.requests import Request
from querybag.search.head import MAX_QUERIES, Entry, Head
from querybag.search.reading import Reader
from querybag.search.snapshot import Snapshot


def head_of(snapshot: Snapshot, encode: Callable[[str], np.ndarray], progress: Progress) -> Head:
    encoded: dict[str, np.ndarray] = {}
    reader, entries = Reader(snapshot, lambda text: encoded.setdefault(text, encode(text))), []
    queries = list(dict.fromkeys(islice(snapshot.model.usage.queries, MAX_QUERIES)))
    for query in tracked(queries, "Understanding the head", progress):
        if (reading := reader.read(Request(query))).intent:
            entries.append(Entry.of(reading.intent, reader.describe(reading)))
    return Head.of(snapshot.generation.edition, entries, encoded)
