"""Evidence made ready for learning: queries by wording, documents by number, each user's vote counted once.

Every piece has a place between 0 and 1, which is how it is split. Judgments are placed by their query's family,
so reorderings and inflections stay together. Clicks are placed by time; those that share a time, or have none,
are spread over their stretch at random. A judgment's place does not change as evidence is added.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from querybag.bags import position
from querybag.bags.counting import Counter, Part, count, person
from querybag.schema.settings import MODEL_SOURCE, MODEL_TOP_GRADE, NO_DOCUMENT, Settings
from querybag.store.evidence import Evidence
from querybag.text.analyzer import analyze
from querybag.text.terms import family, key_of, query_key

PART_ROWS = 500_000  # events that are counted at once


@dataclass(frozen=True)
class Feedback:
    queries: pl.DataFrame  # a row for each wording: text, language, key, and the counts of its usage
    votes: pl.DataFrame  # query, document, change, timestamp, count, weight (of each), start, end, draw
    judgments: pl.DataFrame  # query, document, change, source, weight (of the source), grade, place
    propensities: np.ndarray

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        ids: Sequence[str],
        languages: Sequence[str],
        settings: Settings,
        *,
        pooled: bool = True,
        counter: Counter = map,
    ) -> Feedback:
        """`ids` number the documents. A row that names no language takes its document's.

        Queries with one wording are one query, unless they are not to be `pooled`.
        """
        numbers = pl.Series(range(len(ids)), dtype=pl.Int32)
        document = pl.col("id").replace_strict(pl.Series(ids, dtype=pl.String), numbers, default=None)
        own = pl.lit(pl.Series(languages, dtype=pl.Categorical)).gather("document").fill_null(settings.language)
        events, judgments = (
            rows.with_columns(document=document.cast(pl.Int32))
            .filter(pl.col("document").is_not_null() | (pl.col("id") == NO_DOCUMENT))
            .with_columns(pl.col("language").cast(pl.Categorical).fill_null(own))
            for rows in (evidence.events, evidence.judgments)
        )
        judgments = _weighed(judgments, settings)
        forms = _forms(events, judgments, settings, pooled=pooled)
        events, judgments = _numbered(events, forms), _numbered(judgments, forms)
        curve = position.propensities(events)
        events, judgments = _in_context(events, curve), judgments.with_columns(place=forms["place"][judgments["form"]])
        seen = events.select(pl.col("seen").filter(pl.col("action").is_in(_wanted(settings))).mean()).item()
        size = len(events) // PART_ROWS + 1
        parts = (Part(*(rows.filter(pl.col("query") % size == n) for rows in (events, judgments))) for n in range(size))
        counted = counter(partial(count, weights=settings.actions, typically_seen=seen or 1.0), parts)
        usage, votes = map(pl.concat, zip(*counted, strict=True))
        usage = usage.sort("query")
        del events
        votes = votes.sort("timestamp", "query", "document", "change", "weight")
        return cls(
            forms[usage["form"]]
            .select(pl.col("language").cast(pl.String), "key", "text")
            .hstack(usage.drop("query", "form")),
            _placed(votes, settings.seed),
            judgments.select("query", "document", "change", "source", "weight", "grade", "place"),
            curve,
        )

    def between(self, start: float, end: float) -> Feedback:
        def before(cut: float) -> pl.Expr:
            passed = ((cut - pl.col("start")) / (pl.col("end") - pl.col("start"))).clip(0, 1)
            return (pl.col("all") * passed + pl.col("draw")).floor().cast(pl.Int64)

        return replace(
            self,
            votes=self.votes.with_columns(count=before(end) - before(start)).filter(pl.col("count") > 0),
            judgments=self.judgments.filter(pl.col("place").is_between(start, end, "left")),
        )

    def known_to(self, start: float, end: float, limit: float) -> Feedback:
        """What may be known while predicting `between(start, end)`: earlier clicks, other judgments up to `limit`."""
        judgments = pl.concat([self.between(0, start).judgments, self.between(end, limit).judgments])
        return replace(self.between(0, start), judgments=judgments)

    def as_of(self, change: int) -> Feedback:
        held = pl.col("change") <= change
        return replace(self, votes=self.votes.filter(held), judgments=self.judgments.filter(held))

    def grades(self) -> pl.DataFrame:
        """query, document, grade (the weighted mean of each source's latest), weight (of the sources, at most 1).

        No lesser source makes relevant what those of full weight find irrelevant.
        """
        grade, weight = pl.col("grade"), pl.col("weight")
        mean = (grade * weight).sum() / weight.sum() * grade.filter(weight == 1).max().ne_missing(0)
        latest = self.judgments.unique(["query", "document", "source"], keep="last", maintain_order=True)
        return latest.group_by("query", "document").agg(mean, weight.sum().clip(0, 1)).sort("query", "document")


def _weighed(judgments: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """With each source's weight, and with a model's grades on the scale of the others'."""
    weights = {source: settings.weight_of(source) for source in judgments["source"].unique()}
    grade, by_model = pl.col("grade"), pl.col("source").str.starts_with(MODEL_SOURCE)
    top = judgments.select(grade.filter(~by_model).max()).item() or MODEL_TOP_GRADE
    return judgments.with_columns(
        pl.when(by_model).then(grade * top / MODEL_TOP_GRADE).otherwise(grade),
        weight=pl.col("source").replace_strict(weights, default=None, return_dtype=pl.Float64),
    ).filter(pl.col("weight") > 0)


def _forms(events: pl.DataFrame, judgments: pl.DataFrame, settings: Settings, *, pooled: bool) -> pl.DataFrame:
    """Each query as it was typed, with the number of its wording."""
    typed = pl.concat(rows.lazy().select("language", text="query") for rows in (events, judgments))
    forms, keys, places = typed.unique().collect(engine="streaming"), [], []
    for language, query in forms.iter_rows():
        tokens = analyze(query, language)
        keys.append(query_key(tokens, language) if tokens else None)
        places.append(key_of(f"{settings.seed}:{family(tokens)}") % 2**32 / 2**32)
    forms = forms.with_columns(key=pl.Series(keys, dtype=pl.Int64), place=pl.Series(places, dtype=pl.Float64))
    forms = forms.drop_nulls("key")  # a few letters, such as a lone accent, fold to nothing
    forms = forms.sort(*["key"] * pooled, "text", pl.col("language").cast(pl.String))
    number = pl.col("key").rle_id() if pooled else pl.int_range(pl.len())
    return forms.with_columns(pl.col("place").first().over("key"), number=number.cast(pl.Int32)).with_row_index("form")


def _numbered(rows: pl.DataFrame, forms: pl.DataFrame) -> pl.DataFrame:
    """With `form`, and numbers in place of text."""
    known = forms.lazy().select("form", "number", "language", query="text")
    typed = rows.lazy().select("query", "language").join(known, ["query", "language"], "left", maintain_order="left")
    numbers = typed.select("form", query="number").collect(engine="streaming")
    return rows.drop("query", "id", "language").hstack(numbers).drop_nulls("form")


def _in_context(events: pl.DataFrame, curve: np.ndarray) -> pl.DataFrame:
    """With what takes the whole log to know."""
    session, is_purchase = pl.col("session"), pl.col("action") == "purchase"
    seen = position.slot().replace_strict(range(len(curve)), curve, default=None, return_dtype=pl.Float64)
    return events.drop("query_id", "variant").with_columns(
        person=person(events),
        bought=session.is_in(session.filter(is_purchase).implode()).fill_null(False),
        seen=pl.when(pl.col("document").is_not_null()).then(seen),
    )


def _wanted(settings: Settings) -> list[str]:
    return [action for action, weight in settings.actions.items() if weight > 0]


def _placed(votes: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The votes are in order of time. Those that share one share its stretch, and those with none have all."""
    undated = votes["timestamp"].null_count()
    times, counts = (votes[name][undated:].to_numpy() for name in ("timestamp", "count"))
    passed = np.append(0, np.cumsum(counts)) / max(counts.sum(), 1)
    return votes.with_columns(
        all="count",
        start=np.append(np.zeros(undated), passed[times.searchsorted(times)]),
        end=np.append(np.ones(undated), passed[times.searchsorted(times, "right")]),
        draw=np.random.default_rng(seed).random(len(votes)),
    )
