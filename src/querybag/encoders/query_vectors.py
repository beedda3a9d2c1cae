"""Queries' vectors for a caller that reads a query more than once, or knows which are to come."""

from collections.abc import Iterable
from math import inf

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.schema.progress import Progress, silent


class QueryVectors:
    def __init__(self, encoder: Encoder, most: float = inf) -> None:
        """Past `most` vectors, it starts afresh."""
        self._encoder, self._most = encoder, most
        self._known: dict[str, np.ndarray] = {}

    def __call__(self, query: str) -> np.ndarray:
        if (vector := self._known.get(query)) is None:
            vector = self._with_room()[query] = self._encoder.query(query)
        return vector

    def encode_ahead(self, queries: Iterable[str], progress: Progress = silent) -> None:
        """Together is several times as fast."""
        known = self._with_room()
        if new := sorted(set(queries).difference(known)):
            known.update(zip(new, self._encoder.queries(new, progress), strict=True))

    def _with_room(self) -> dict[str, np.ndarray]:
        if len(self._known) >= self._most:
            self._known = {}
        return self._known
