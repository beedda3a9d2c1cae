"""A snapshot: one generation, one model and their encoder. A request sees one from start to end."""

from dataclasses import dataclass
from typing import Self

from querybag.bags.usage import Usage
from querybag.encoders.encoder import Encoder
from querybag.intent.analyst import Calibration
from querybag.intent.suggestions import Suggestions
from querybag.intent.tagger import Tagger
from querybag.intent.taxonomy import Taxonomy
from querybag.ranking.ranker import Ranker
from querybag.retrieval.generation import Generation
from querybag.schema.errors import StoreError
from querybag.store.database import Change
from querybag.store.folder import Store
from querybag.store.records import load_record
from querybag.understanding.interpreter import QueryModel


@dataclass(frozen=True)
class Model:
    """Everything learned. It names documents by id and words by term, so it outlives a generation."""

    space: str
    change: int  # it has the evidence up to this change
    fitted_until: int | None  # the time of the last click behind its table, blend and ranker
    queries: QueryModel
    taxonomy: Taxonomy
    calibration: Calibration
    tagger: Tagger
    usage: Usage
    suggestions: Suggestions
    ranker: Ranker


@dataclass(frozen=True)
class Snapshot:
    generation: Generation
    model: Model
    encoder: Encoder

    @classmethod
    def load(cls, store: Store, change: Change) -> Self:
        with store.explained("read", ValueError, TypeError, EOFError):
            generation = load_record(Generation, store.part("generation", change.generation))
            model = load_record(Model, store.part("model", change.model))
        if not generation.space == model.space == change.space:
            raise StoreError(f"{store.path}: its model and its documents have different vector spaces. Build it again.")
        return cls(generation, model, Encoder(store.part("space", change.space)))
