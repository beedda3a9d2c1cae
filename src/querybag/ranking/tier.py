"""The slower tier: models that read the ranker's best candidates again, each as one more feature of their score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from querybag.encoders.cross import CrossEncoder
from querybag.encoders.encoder import Encoder
from querybag.encoders.packing import Packed
from querybag.intent.analyst import Intent
from querybag.ranking.ranker import PREDICTION_EVIDENCE
from querybag.retrieval.documents import embedded_text
from querybag.retrieval.generation import Generation
from querybag.schema.memo import Memo
from querybag.schema.settings import RerankSettings, TuningSettings
from querybag.store.vectors import top, unit

QUERY_ENCODER = "tuned query encoder"  # its name among the rerankers

Fields = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Reranker:
    kind: str  # "cross"; "encoder", which embeds the candidates too; or "query", which meets their stored vectors
    files: Packed
    weight: float

    def scores(self, query: str, rows: np.ndarray, fields: Fields, generation: Generation) -> np.ndarray:
        """A candidate whose row is -1 has no stored vector, and is taken to be as near as the others."""
        if self.kind == "query":
            cosines = generation.documents.vectors.dot(self.vector(query), rows.clip(0))
            return np.where(rows >= 0, cosines, cosines[rows >= 0].sum() / max((rows >= 0).sum(), 1))
        texts = [embedded_text(own, generation.settings) for own in fields]
        if self.kind == "cross":
            return self._cross.scores(query, texts)
        vectors = [self._embedded(lambda own: self._encoder.documents([own], threads=1)[0], text) for text in texts]
        return np.array(vectors) @ self.vector(query)

    def vector(self, query: str) -> np.ndarray:
        return self._encoder.query(query)

    @cached_property
    def _cross(self) -> CrossEncoder:
        return CrossEncoder(self.files)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.files)

    @cached_property
    def _embedded(self) -> Memo[np.ndarray]:
        return Memo()


@dataclass(frozen=True)
class Tier:
    finetune: TuningSettings = field(default_factory=TuningSettings)  # as asked: the next `train` tries it again
    rerank: RerankSettings = field(default_factory=RerankSettings)
    rerankers: dict[str, Reranker] = field(default_factory=dict)  # those that gained
    query_share: float = 0.0  # of the tuned query encoder, in the vector of `semantic`

    @cached_property
    def is_used(self) -> bool:
        return any(own.weight for own in self.rerankers.values())

    def semantic(self, query: str, vector: np.ndarray) -> np.ndarray:
        if not self.query_share:
            return vector
        return unit((1 - self.query_share) * vector + self.query_share * self.rerankers[QUERY_ENCODER].vector(query))

    def features(self, intent: Intent, rows: np.ndarray, fields: Fields, generation: Generation) -> np.ndarray:
        """A column for each reranker, from 0 up. They count for less as the query's own evidence grows."""
        query, evidence = intent.meaning.wording.corrected, intent.meaning.prediction.evidence
        found = [
            own.scores(query, rows, fields, generation) if own.weight else np.zeros(len(rows))
            for own in self.rerankers.values()
        ]
        return (np.array(found).T - np.min(found, axis=1)) * PREDICTION_EVIDENCE / (PREDICTION_EVIDENCE + evidence)

    def lifts(
        self,
        intent: Intent,
        rows: np.ndarray,
        scores: np.ndarray,
        fields_at: Callable[[np.ndarray], Fields],
        generation: Generation,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The places of the best candidates, and how far each rises. None falls, so the rest stay behind them."""
        places = top(scores, self.rerank.depth, -np.inf)
        if not len(places):
            return places, np.empty(0)
        weights = [own.weight for own in self.rerankers.values()]
        return places, (self.features(intent, rows[places], fields_at(places), generation) @ weights).round(4)
