"""Evidence made ready for learning: queries by wording, documents by number, each user's vote counted once.

Every piece has a place between 0 and 1, which is how it is split. Judgments are placed by their query's family,
so reorderings and inflections stay together. Clicks are placed by time; those that share a time, or have none,
are spread over their stretch at random. A judgment's place does not change as evidence is added.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from querybag.bags import position
from querybag.bags.counting import person, usage_of
from querybag.schema.settings import MIN_USERS, NO_DOCUMENT, Settings
from querybag.store.evidence import Evidence
from querybag.text.analyzer import Token, analyze
from querybag.text.terms import family, key_of, wording


def query_key(tokens: list[Token], language: str) -> int:
    return key_of(f"{language}:{wording(tokens)}")


@dataclass(frozen=True)
class Feedback:
    queries: pl.DataFrame  # a row for each wording: text, language, key, and the columns of `usage_of`
    votes: pl.DataFrame  # query, document, change, timestamp, count, weight (of each), start, end, draw
    judgments: pl.DataFrame  # query, document, change, source, grade, place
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
    ) -> "Feedback":
        """`ids` number the documents. A row that names no language takes its document's.

        Queries with one wording are one query, unless they are not to be `pooled`.
        """
        documents = pl.DataFrame({"id": ids, "own": languages}, pl.Schema({"id": pl.String, "own": pl.String}))
        documents = documents.with_row_index("document").with_columns(pl.col("document").cast(pl.Int64))
        events, judgments = (
            rows.join(documents, "id", "left", maintain_order="left")
            .filter(pl.col("document").is_not_null() | (pl.col("id") == NO_DOCUMENT))
            .with_columns(language=pl.coalesce("language", "own", pl.lit(settings.language)))
            for rows in (evidence.events, evidence.judgments)
        )
        events = events.with_columns(person=person())
        typed = _typed_queries(events, judgments, settings)
        if not pooled:
            typed = typed.sort("query", "language").with_columns(number=pl.int_range(pl.len()))
        events, judgments = (
            rows.join(typed, ["query", "language"], maintain_order="left").with_columns(query="number")
            for rows in (events, judgments)
        )
        queries = typed.unique("number", keep="first", maintain_order=True).select("language", "key", text="query")
        usage, events = usage_of(events, judgments, len(queries), settings), events.drop_nulls("document")
        curve = position.propensities(events)
        return cls(
            queries.hstack(usage),
            _placed(_votes(events, curve, settings), settings.seed),
            judgments.select("query", "document", "change", "source", "grade", "place"),
            curve,
        )

    def between(self, start: float, end: float) -> "Feedback":
        def before(cut: float) -> pl.Expr:
            passed = ((cut - pl.col("start")) / (pl.col("end") - pl.col("start"))).clip(0, 1)
            return (pl.col("all") * passed + pl.col("draw")).floor().cast(pl.Int64)

        return replace(
            self,
            votes=self.votes.with_columns(count=before(end) - before(start)).filter(pl.col("count") > 0),
            judgments=self.judgments.filter(pl.col("place").is_between(start, end, "left")),
        )

    def known_to(self, start: float, end: float, limit: float) -> "Feedback":
        """What may be known while predicting `between(start, end)`: earlier clicks, other judgments up to `limit`."""
        judgments = pl.concat([self.between(0, start).judgments, self.between(end, limit).judgments])
        return replace(self.between(0, start), judgments=judgments)

    def as_of(self, change: int) -> "Feedback":
        held = pl.col("change") <= change
        return replace(self, votes=self.votes.filter(held), judgments=self.judgments.filter(held))

    def grades(self) -> pl.DataFrame:
        """query, document, grade: the mean of each source's latest."""
        latest = self.judgments.unique(["query", "document", "source"], keep="last", maintain_order=True)
        return latest.group_by("query", "document").agg(pl.col("grade").mean()).sort("query", "document")


def _typed_queries(events: pl.DataFrame, judgments: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Each query as typed, with the number of its wording. The form that most people typed comes first."""
    forms = ["query", "language"]
    logged = events.group_by(forms).agg(people=pl.col("person").drop_nulls().n_unique(), rows=pl.len())
    judged = judgments.group_by(forms).agg(people=pl.lit(MIN_USERS, pl.UInt32), rows=pl.len())
    typed = pl.concat([logged, judged]).group_by(forms).sum()
    keys, places = [], []
    for query, language in typed.select(forms).iter_rows():
        tokens = analyze(query, language)
        keys.append(query_key(tokens, language) if tokens else None)
        places.append(key_of(f"{settings.seed}:{family(tokens)}") % 2**32 / 2**32)
    return (
        typed.with_columns(key=pl.Series(keys, dtype=pl.Int64), place=pl.Series(places, dtype=pl.Float64))
        .drop_nulls("key")  # a few letters, such as a lone accent, fold to nothing
        .sort("key", "people", "rows", "query", descending=[False, True, True, False])
        .with_columns(number=pl.col("key").rle_id().cast(pl.Int64), place=pl.col("place").first().over("key"))
    )


def _votes(events: pl.DataFrame, curve: np.ndarray, settings: Settings) -> pl.DataFrame:
    """A user, or failing that a session, has one vote for a query and document: their strongest, at their latest."""
    pair = ["query", "document"]
    seen = position.slot().replace_strict(range(len(curve)), curve, default=None, return_dtype=pl.Float64)
    # A purchase seldom has a position of its own. It was reached by a click on the same pair.
    typical = pl.col("seen").mean().over(pair).fill_null(pl.col("seen").mean()).fill_null(1.0)
    action = pl.col("action").replace_strict(settings.actions, default=0.0, return_dtype=pl.Float64)
    events = (
        events.with_columns(seen=seen, weight=action, voter=pl.coalesce("user", "session"))
        .filter(pl.col("weight") > 0)
        .with_columns(pl.col("weight") / pl.col("seen").fill_null(typical))
    )
    columns = [*pair, "change", "timestamp", "count", "weight"]
    once = (
        events.drop_nulls("voter")
        .group_by(*pair, "voter")
        .agg(pl.col("change").min(), pl.col("timestamp", "weight").max(), count=pl.lit(1, pl.Int64))
    )
    return (
        pl.concat([once.select(columns), events.filter(pl.col("voter").is_null()).select(columns)])
        .group_by(*pair, "timestamp", "change", pl.col("weight").round(6))
        .agg(pl.col("count").sum())
        .sort("timestamp", *pair, "change", "weight")
    )


def _placed(votes: pl.DataFrame, seed: int) -> pl.DataFrame:
    dated = pl.col("timestamp").is_not_null()
    counted = pl.col("count") * dated
    end = counted.cum_sum() / counted.sum()
    start = (counted.cum_sum() - counted) / counted.sum()
    return votes.with_columns(
        all="count",
        start=pl.when(dated).then(start).otherwise(0.0),
        end=pl.when(dated).then(end).otherwise(1.0),
        draw=np.random.default_rng(seed).random(len(votes)),
    ).with_columns(pl.col("start").min().over("timestamp"), pl.col("end").max().over("timestamp"))
