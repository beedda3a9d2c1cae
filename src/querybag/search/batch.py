"""Several queries, a step at a time: the encoder takes them together, and each step's code stays in the caches."""

from collections.abc import Sequence
from itertools import chain, starmap

from querybag.encoders.query_vectors import QueryVectors
from querybag.engines.naming import Naming
from querybag.schema.requests import Request
from querybag.schema.results import Results, Understanding
from querybag.search.paging import Pager
from querybag.search.reading import Reading
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Snapshot

KEPT_VECTORS = 4096


class Batch:
    def __init__(self, snapshot: Snapshot) -> None:
        self._vectors = QueryVectors(snapshot.encoder, KEPT_VECTORS)
        self._searcher = Searcher(snapshot, self._vectors)

    def search(self, requests: Sequence[Request]) -> list[Results]:
        searcher = self._searcher
        pagers = [Pager(request, searcher.generation) for request in requests]
        return [
            searcher.paged(request, pager, reading, searcher.matches(reading, request))
            for request, pager, reading in zip(requests, pagers, self._readings(requests), strict=True)
        ]

    def understand(self, requests: Sequence[Request]) -> list[Understanding]:
        naming, reader = Naming.assumed(self._searcher.generation.settings), self._searcher.reader
        read = zip(requests, self._readings(requests), strict=True)
        return [reader.understand(request, naming, reading) for request, reading in read]

    def _readings(self, requests: Sequence[Request]) -> list[Reading]:
        reader = self._searcher.reader
        spelled = [(request, *reader.spelled(request)) for request in requests]
        self._vectors.encode_ahead(chain.from_iterable(starmap(reader.encoded_texts, spelled)))
        readings = list(starmap(reader.read, spelled))
        for reading in readings:
            reader.describe(reading)
        return readings
