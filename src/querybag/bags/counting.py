"""Count each query's searches, people and conversions."""

import polars as pl

from querybag.schema.settings import MIN_USERS, NO_DOCUMENT, Settings

_DAY = 86_400_000


def person() -> pl.Expr:
    """Who an event is from: its user, the user of its session, or else the session."""
    session = pl.col("session")
    return pl.coalesce("user", pl.when(session.is_not_null()).then(pl.col("user").min().over(session)), session)


def usage_of(events: pl.DataFrame, judgments: pl.DataFrame, queries: int, settings: Settings) -> pl.DataFrame:
    """searches, successes, people, public and journey, for the queries in the order of their numbers."""
    wanted = [action for action, weight in settings.actions.items() if weight > 0]
    events = events.with_columns(succeeded=pl.col("action").is_in(wanted))
    known = events.drop_nulls("person")
    judged = judgments.group_by("query").agg(searches=1, successes=(pl.col("grade") > 0).any())
    counts = [_visits(known), _anonymous(events.filter(pl.col("person").is_null())), judged]
    parts = (
        pl.concat(part.cast(pl.Int64) for part in counts).group_by("query").sum(),
        known.group_by("query").agg(people=pl.col("person").n_unique()),
        judged.select("query", judged=True),
        _journeys(events.drop_nulls("session")),
    )
    usage = pl.DataFrame({"query": range(queries)}, {"query": pl.Int64})
    for part in parts:
        usage = usage.join(part, "query", "left", maintain_order="left")
    people = pl.col("people").fill_null(0)
    public = (people >= MIN_USERS) | pl.col("judged").fill_null(False)
    return usage.select("searches", "successes", people, pl.col("journey").fill_null(float("nan")), public=public)


def _visits(events: pl.DataFrame) -> pl.DataFrame:
    """A query is searched once in a session, or without one, once a day by a user."""
    day = pl.when(pl.col("session").is_null()).then(pl.col("timestamp") // _DAY)
    visits = events.group_by("query", "person", "session", day=day).agg(pl.col("succeeded").any())
    return visits.group_by("query").agg(searches=pl.len(), successes=pl.col("succeeded").sum())


def _anonymous(events: pl.DataFrame) -> pl.DataFrame:
    """Each click is a search, and there were at least as many as the most shown result had impressions."""
    count = pl.col("count")
    pairs = events.group_by("query", "id").agg(
        shown=count.filter(pl.col("action") == "impression").sum(),
        bare=count.filter(pl.col("id") == NO_DOCUMENT).sum(),
        successes=count.filter("succeeded").sum(),
    )
    totals = pairs.group_by("query").agg(pl.col("shown").max(), pl.col("bare", "successes").sum())
    return totals.select(
        "query", searches=pl.max_horizontal("shown", "successes") + pl.col("bare"), successes="successes"
    )


def _journeys(events: pl.DataFrame) -> pl.DataFrame:
    """Of the sessions that had the query and a purchase, the share whose purchase came from it."""
    sessions = events.group_by("query", "session").agg(here=(pl.col("action") == "purchase").any())
    return sessions.filter(pl.col("here").any().over("session")).group_by("query").agg(journey=pl.col("here").mean())
