"""What a build, a training and an evaluation have to say."""

from dataclasses import dataclass, field

from querybag.schema.results import NOT_IN_JSON
from querybag.schema.settings import INCUMBENT


@dataclass(frozen=True)
class Problem:
    reason: str
    rows: int
    first: str  # where the first such row is, and its value


@dataclass(frozen=True)
class InputReport:
    source: str
    kind: str  # catalog, history, judgments or clicks
    rows: int
    used: int
    skipped: list[Problem]
    notes: list[Problem]  # faults in rows that were used all the same


@dataclass(frozen=True)
class Difference:
    """A paired difference between two systems, with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Scores:
    """The figures of some systems on one set of queries."""

    queries: int
    metrics: dict[str, dict[str, float]]  # system -> metric -> its mean
    differences: dict[str, dict[str, Difference]]  # system -> metric -> the leading system minus this one


@dataclass(frozen=True)
class QueryResult:
    query: str
    ndcg: dict[str, float]  # system -> nDCG@10
    rankings: dict[str, list[str]]  # system -> ids
    gains: dict[str, float]  # id -> its grade, or its weight of clicks


@dataclass(frozen=True)
class Variant:
    """One arm of an A/B test."""

    searches: int
    people: int
    metrics: dict[str, float]
    differences: dict[str, Difference]  # metric -> this variant minus the control; empty for the control


@dataclass(frozen=True)
class Evaluation(Scores):
    leader: str  # the system that the others are compared with
    slices: dict[str, Scores]
    trained_on: int  # the queries that the model has feedback for
    inputs: list[InputReport] = field(default_factory=list)
    variants: dict[str, Variant] = field(default_factory=dict)
    results: list[QueryResult] = field(default_factory=list, repr=False, metadata=NOT_IN_JSON)

    @property
    def baseline(self) -> str:
        """What the site has now, or else the stronger of the two searches that need no learning."""
        rivals = [name for name in (INCUMBENT, "engine") if name in self.metrics][:1] or ["keyword", "base"]
        return max(rivals, key=lambda system: self.metrics[system]["ndcg@10"])


@dataclass(frozen=True)
class Trial:
    """A tuned space or a reranker that was asked for."""

    name: str
    kept: bool
    gains: dict[str, float]  # mode -> what it adds to nDCG@10 on the queries that chose; empty if none did
    seconds: float  # to make it


@dataclass(frozen=True)
class Training:
    """The outcome of `build` or `train`."""

    published: bool
    refused: bool  # the new model was worse than the live one
    message: str
    warnings: list[str]  # of feedback that looks wrong as a whole
    inputs: list[InputReport]
    documents: int
    bags: int
    ranker: str  # what `best` ranks with: learned, default, semantic, base or keyword
    position_bias: list[float]  # from the top down; empty if the log has no positions
    held_out: Evaluation | None  # None when there is too little feedback to hold any out
    against_live: Scores | None  # `new` and `live`, on feedback that neither saw
    trials: list[Trial]
    vector_search: str  # exact, quantised or approximate
    vector_overlap: float  # with exact search, on the catalog's own queries
    composes_queries: bool


@dataclass(frozen=True)
class TradeOff:
    level: float  # of the setting `vector_overlap`
    method: str
    live: bool
    overlap: float  # of the ten nearest vectors, with exact search
    same_page: float  # of the first ten hits, with exact search
    lane_ms: float  # the median, for the vector lane alone
    p50_ms: float  # for a whole search
    p99_ms: float
    held_mb: float  # what the lane scans, which has to stay in memory
    read_mb: float  # by one query


@dataclass(frozen=True)
class TradeOffs:
    """The outcome of `bench`."""

    documents: int
    queries: int
    rows: list[TradeOff]


@dataclass(frozen=True)
class Update:
    """The outcome of `upsert` or `delete`, in documents."""

    changed: int
    unchanged: int  # they were so already, or were not there to be deleted
    embedded: int
    unread_pictures: int = 0  # of those embedded, the ones whose picture is missing or broken


@dataclass(frozen=True)
class Synced:
    changed: int
    deleted: int
    embedded: int


@dataclass(frozen=True)
class Forgotten:
    events: int
    judgments: int
    documents: int


@dataclass(frozen=True)
class Grades:
    grades: dict[str, float]  # id -> one source's latest
    top: float | None  # the highest that any other source has given, for any query


@dataclass(frozen=True)
class Status:
    documents: int
    fields: dict[str, str]  # those that have values to filter, count or sort by -> number, keyword, category, ...
    model: int  # the live version
    models: dict[int, str]  # each kept version -> when it was published
    compaction_due: bool


@dataclass(frozen=True)
class Filled:
    id: str
    title: str
    field: str
    value: str
    probability: float | None  # None for one that was given as a label
    used: bool  # whether it is sure enough for search to use


@dataclass(frozen=True)
class Suspect:
    id: str
    title: str
    field: str
    value: str
    suggested: str
    probability: float  # that the value is wrong


@dataclass(frozen=True)
class Duplicate:
    group: int
    canonical: str
    id: str
    title: str


@dataclass(frozen=True)
class InferredQuery:
    id: str
    query: str
    share: float


@dataclass(frozen=True)
class Enrichment:
    filled: list[Filled]
    suspects: list[Suspect]
    duplicates: list[Duplicate]
    inferred_queries: list[InferredQuery]


@dataclass(frozen=True)
class BroadQuery:
    query: str
    searches: int
    specificity: float
    journey: float | None
    offer: str  # its presentation hint


@dataclass(frozen=True)
class FailingQuery:
    query: str
    searches: int
    success: float  # the share of its searches that led to a click
    instead: str  # an equivalent, or its correction


@dataclass(frozen=True)
class ZeroResultQuery:
    query: str
    searches: int
    rescue: str  # what querybag's search does about it
    first_hit: str


@dataclass(frozen=True)
class ClassMember:
    canonical: str
    query: str
    similarity: float
    searches: int


@dataclass(frozen=True)
class MinedSynonym:
    words: str
    synonym: str
    support: float  # the pairs of equivalent queries that differ so; one with few votes counts as less than 1


@dataclass(frozen=True)
class Insights:
    broad: list[BroadQuery]
    failing: list[FailingQuery]
    zero_results: list[ZeroResultQuery]
    classes: list[ClassMember]
    synonyms: list[MinedSynonym]


@dataclass(frozen=True)
class Labelled:
    """The outcome of `judge`, `invent` or `describe`."""

    source: str  # that every row is marked with
    rows: int
    invalid: int  # questions that twice got a reply of the wrong form; they have no row
    pending: int  # questions that the cap on calls left unasked
    calls: int
    systems: Scores | None  # the pooled systems on these grades, if there are several


@dataclass(frozen=True)
class Contrast:
    """Two mean cosines."""

    queries: int
    own: float
    other: float
    effect: float  # their difference, in its spreads over the queries


@dataclass(frozen=True)
class Lift:
    queries: int
    share: float
    change: float  # of nDCG@10, from the base model to the pilot


@dataclass(frozen=True)
class Pilot:
    """A build on a sample, by nDCG@10 on its held-out queries."""

    queries: int
    base: float
    headroom: float  # of the base model
    cold: float  # of `best`, with no feedback
    bagged: float
    gain: Difference  # between those two
    base_wrong: Lift  # it has nothing relevant on its first page
    base_right: Lift  # its first hit is among the best


@dataclass(frozen=True)
class Readiness:
    verdict: str  # go, pilot or skip
    reasons: list[str]
    inputs: list[InputReport]
    documents: int  # in the sample
    queries: int
    positives: float  # a query's relevant documents, as a median
    single_share: float  # of the queries, those with only one
    against_random: Contrast | None  # two members of a bag, against a member and another bag's; None if too few
    against_negatives: Contrast | None  # against a member and a document that was judged irrelevant
    to_query: Contrast | None  # the query and a member, against the query and another bag's
    pilot: Pilot | None
