"""The settings of an index. They are fixed by `build` and stored with it."""

from dataclasses import dataclass, field

MODES = ("keyword", "base", "semantic", "best")
POLICIES = ("first", "route", "blend")  # in front of an engine
ENGINE_MODES = ("engine", *POLICIES)
INCUMBENT = "incumbent"  # in an evaluation, the system whose run was given
ENGINE_SECONDS = 5.0
# What a `best` search does beyond matching and ranking. Each can be switched off for one call.
PARTS = ("spelling", "pooling", "categories", "entities", "synonyms", "relaxation", "rerankers")
MIN_USERS = 5  # a logged query is shown to others only if this many typed it
NO_DOCUMENT = ""  # the id in an event that is a search and nothing more
MAX_QUERY_CHARACTERS = 2000
MAX_RESULTS = 10_000  # for k + offset, and for the candidates of one rerank
MAX_INSIGHTS = 200_000
MAX_FILTER_DEPTH, MAX_FILTER_CONDITIONS, MAX_FILTER_VALUES = 8, 200, 10_000
MAX_FACETS, MAX_FACET_SIZE, MAX_SORTS = 30, 1000, 4
MAX_RELATED, MAX_EXPLAINED = 100, 1000  # hits on one page; the second is for highlights too

FIELD_TYPES = ("text", "keyword", "number", "category", "stored")
CATALOG_FIELDS = {
    "title": "text",
    "description": "text",
    "category": "category",
    "brand": "keyword",
    "price": "number",
    "image": "stored",
    "sku": "code",
    "group": "stored",
    "language": "stored",
}
JUDGMENT_COLUMNS = ("query", "id", "grade", "language", "source", "tag", "query_id")
CLICK_COLUMNS = (
    "query",
    "id",
    "timestamp",
    "user",
    "session",
    "language",
    "position",
    "action",
    "count",
    "query_id",
    "variant",
)
# A source of judgments whose name starts so is a model. Its grades run from 0 to the top, and weigh less than 1.
MODEL_SOURCE, MODEL_TOP_GRADE, MODEL_WEIGHT = "model:", 3, 0.25
LOSSES, SIDES, NEGATIVES = (
    ("softmax", "mnrl", "triplet", "centroid"),
    ("query", "both"),
    ("mined", "random", "attributes"),
)
TUNING_FILE = "querybag-tuning.json"  # in a model that was tuned here: the part of the feedback that it learned from
MAX_RERANK_DEPTH = 200
MAX_DIMENSIONS = 8192  # of a vector that a user gives
MAX_CALLS = 1000  # to a language model in one run, by default
SPAN_COLUMNS, BIO_COLUMNS = ("query", "start", "end", "type"), ("tokens", "labels")
ACTION_WEIGHTS = {"search": 0.0, "impression": 0.0, "click": 1.0, "cart": 3.0, "purchase": 5.0}


@dataclass(frozen=True)
class EncoderSettings:
    """Which encoder to use. A `None` is read from the model's own files."""

    name: str = "all-MiniLM-L6-v2"
    precision: str | None = None  # int8, or fp32 where there is a GPU
    pooling: str | None = None
    query_prefix: str | None = None
    document_prefix: str | None = None
    max_tokens: int | None = None


@dataclass(frozen=True)
class TuningSettings:
    """How to fine-tune the encoder on the bags."""

    loss: str = ""  # none
    sides: str = "query"
    negatives: str = "mined"
    epochs: int = 4  # at most; in each, every query is seen once
    batch_size: int = 64
    learning_rate: float | None = None  # by default, what suits the loss
    save: str = ""  # a folder for the model as sentence-transformers loads it
    keep: str = "better"  # or "always"


@dataclass(frozen=True)
class TowerSettings:
    enabled: bool = False  # a catalog with pictures has one in any case
    attributes: list[str] | None = None  # by default, the fields whose values the products' text mentions
    keep: str = "better"


@dataclass(frozen=True)
class PictureSettings:
    enabled: bool | None = None  # by default, if `image` names local files
    folder: str = ""  # by default, the catalog's
    encoder: str = "facebook/dinov2-small"
    size: int | None = None  # in pixels; by default the least that suits the model
    tuned_layers: int = 0


@dataclass(frozen=True)
class RerankSettings:
    """The slower tier."""

    models: list[str] = field(default_factory=list)
    tune: bool = False  # the cross-encoders, on the feedback
    epochs: int = 1
    depth: int = 20


@dataclass(frozen=True)
class Settings:
    columns: dict[str, list[str]] = field(default_factory=dict)  # our name -> the names in the user's files
    fields: dict[str, str] = field(default_factory=dict)  # further catalog column -> its type
    separators: dict[str, str] = field(default_factory=dict)  # column -> what stands between its several values
    actions: dict[str, float] = field(default_factory=lambda: dict(ACTION_WEIGHTS))
    encoder: EncoderSettings = EncoderSettings()
    finetune: TuningSettings = TuningSettings()
    tower: TowerSettings = TowerSettings()
    pictures: PictureSettings = PictureSettings()
    rerank: RerankSettings = field(default_factory=RerankSettings)
    sources: dict[str, float] = field(default_factory=dict)  # a source of judgments -> its weight
    language: str = "en"
    half_life_days: float = 30.0
    retention_days: float | None = None
    date_format: str | None = None
    decimal: str | None = None  # for numbers such as 1.299, which could have either
    encoding: str = "utf-8-sig"
    seed: int = 0
    vector_overlap: float = 0.98  # of the ten nearest documents, the share that the vector lane has to find
    compose_queries: bool = True

    def weight_of(self, source: str) -> float:
        return float(self.sources.get(source, MODEL_WEIGHT if source.startswith(MODEL_SOURCE) else 1))

    @property
    def field_types(self) -> dict[str, str]:
        """Every catalog field that is kept, understood or declared, with its type."""
        return CATALOG_FIELDS | self.fields
