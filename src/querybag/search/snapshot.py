"""A snapshot: one generation, one model and their encoder. A request sees one from start to end."""

from dataclasses import dataclass

from querybag.bags.usage import Usage
from querybag.encoders.encoder import Encoder
from querybag.intent.analyst import Calibration
from querybag.intent.suggestions import Suggestions
from querybag.intent.tagger import Tagger
from querybag.intent.taxonomy import Taxonomy
from querybag.ranking.ranker import Ranker
from querybag.ranking.tier import Tier
from querybag.retrieval.generation import Generation
from querybag.retrieval.nearest import Effort, VectorLane
from querybag.retrieval.values import Values
from querybag.search.head import Head
from querybag.understanding.interpreter import QueryModel
from querybag.understanding.rulebook import NO_RULES, Rulebooks


@dataclass(frozen=True)
class Model:
    """Everything learned. It names documents by id and words by term, so it outlives a generation."""

    space: str
    change: int  # it has the evidence up to this change
    catalog_change: int  # and was learned on the documents up to this one
    values: Values  # as it numbers them
    fitted_until: int | None  # the time of the last click behind its table, blend and ranker
    queries: QueryModel
    taxonomy: Taxonomy
    calibration: Calibration
    tagger: Tagger
    usage: Usage
    suggestions: Suggestions
    ranker: Ranker
    tier: Tier
    effort: Effort  # of the vector lane
    head: Head


@dataclass(frozen=True)
class Snapshot:
    generation: Generation
    model: Model
    encoder: Encoder
    rulebooks: Rulebooks = NO_RULES
    version: int = 0  # of the model; 0 while it is being learned
    lane: VectorLane | None = None  # in place of the generation's own vector search
