"""Events to votes, and to each query's searches, people and conversions.

A log is cut into parts that share no query. Each is counted alone, here or on another machine.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from querybag.schema.settings import MIN_USERS, MODEL_SOURCE

_DAY = 86_400_000
# A query that only a model has judged may be one person's, or the model's own, so that does not make it public.
_BY_PEOPLE = ~pl.col("source").str.starts_with(MODEL_SOURCE)


class Part(NamedTuple):
    """Queries, their typed forms and documents are numbers here."""

    events: pl.DataFrame  # `bought` is true if its session has a purchase; `seen` is the propensity of its position
    judgments: pl.DataFrame


class Counts(NamedTuple):
    usage: pl.DataFrame  # query, its commonest form, searches, successes, people, journey, public
    votes: pl.DataFrame  # query, document, timestamp, change, weight, count


Counting = Callable[[Part], Counts]
Counter = Callable[[Counting, Iterable[Part]], Iterable[Counts]]
"""`map`, or something that spreads it. The order of the results does not matter."""


def person(events: pl.DataFrame) -> pl.Expr:
    """Who an event is from: its user, the user of its session, or else the session."""
    session, user = pl.col("session"), pl.col("user")
    nameless = session.filter(user.is_null()).drop_nulls().unique().implode()
    owners = events.select(session, user).filter(session.is_in(nameless)).group_by(session).min()
    return user.fill_null(session.replace_strict(owners["session"], owners["user"], default=None)).fill_null(session)


def count(part: Part, weights: dict[str, float], typically_seen: float) -> Counts:
    weight = pl.col("action").replace_strict(weights, default=0.0, return_dtype=pl.Float64)
    events = part.events.with_columns(weight=weight)
    return Counts(_usage(events, part.judgments), _votes(events.drop_nulls("document"), typically_seen))


def _usage(events: pl.DataFrame, judgments: pl.DataFrame) -> pl.DataFrame:
    events = events.with_columns(succeeded=pl.col("weight") > 0)
    known = events.drop_nulls("person")
    judged = judgments.group_by("query").agg(searches=1, successes=(pl.col("grade") > 0).any())
    counts = [_visits(known), _anonymous(events.filter(pl.col("person").is_null())), judged]
    usage = _commonest_forms(events, judgments)
    for part in (
        pl.concat(part.cast(pl.Int64).cast({"query": pl.Int32}) for part in counts).group_by("query").sum(),
        known.group_by("query").agg(people=pl.col("person").n_unique()),
        judgments.filter(_BY_PEOPLE).select(pl.col("query").unique(), judged=True),
        _journeys(events.filter("bought")),
    ):
        usage = usage.join(part, "query", "left")
    people, journey = pl.col("people").fill_null(0), pl.col("journey").fill_null(float("nan"))
    public = (people >= MIN_USERS) | pl.col("judged").fill_null(False)
    return usage.select("query", "form", "searches", "successes", people, journey, public=public)


def _commonest_forms(events: pl.DataFrame, judgments: pl.DataFrame) -> pl.DataFrame:
    """The one that most people typed."""
    logged = events.group_by("query", "form").agg(people=pl.col("person").drop_nulls().n_unique(), rows=pl.len())
    judged = judgments.group_by("query", "form").agg(people=_BY_PEOPLE.any().cast(pl.UInt32) * MIN_USERS, rows=pl.len())
    forms = pl.concat([logged, judged]).group_by("query", "form").sum()
    ordered = forms.sort("people", "rows", "form", descending=[True, True, False])
    return ordered.unique("query", keep="first").select("query", "form")


def _visits(events: pl.DataFrame) -> pl.DataFrame:
    """A query is searched once in a session, or without one, once a day by a user."""
    day = pl.when(pl.col("session").is_null()).then(pl.col("timestamp") // _DAY)
    visits = events.group_by("query", "person", "session", day=day).agg(pl.col("succeeded").any())
    return visits.group_by("query").agg(searches=pl.len(), successes=pl.col("succeeded").sum())


def _anonymous(events: pl.DataFrame) -> pl.DataFrame:
    """Each click is a search, and there were at least as many as the most shown result had impressions."""
    count = pl.col("count")
    pairs = events.group_by("query", "document").agg(
        shown=(count * (pl.col("action") == "impression")).sum(),
        bare=(count * pl.col("document").is_null()).sum(),
        successes=(count * pl.col("succeeded")).sum(),
    )
    totals = pairs.group_by("query").agg(pl.col("shown").max(), pl.col("bare", "successes").sum())
    return totals.select(
        "query", searches=pl.max_horizontal("shown", "successes") + pl.col("bare"), successes="successes"
    )


def _journeys(bought: pl.DataFrame) -> pl.DataFrame:
    """Of the sessions that had the query and a purchase, the share whose purchase came from it."""
    sessions = bought.group_by("query", "session").agg(here=(pl.col("action") == "purchase").any())
    return sessions.group_by("query").agg(journey=pl.col("here").mean())


def _votes(events: pl.DataFrame, typically_seen: float) -> pl.DataFrame:
    """A user, or failing that a session, has one vote for a query and document: their strongest, at their latest."""
    pair = ["query", "document"]
    # A purchase seldom has a position of its own. It was reached by a click on the same pair.
    typical = pl.col("seen").mean().over(pair).fill_null(typically_seen)
    events = events.filter(pl.col("weight") > 0).with_columns(
        pl.col("weight") / pl.col("seen").fill_null(typical), voter=pl.coalesce("user", "session")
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
    )
