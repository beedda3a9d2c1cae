"""Evidence into the database and out of it."""

import time
from collections.abc import Collection

import polars as pl

from querybag.store.database import Database
from querybag.store.evidence import EVENTS, JUDGMENTS, SPANS, Evidence, People

_CHUNK_ROWS = 100_000
_DAY = 86_400_000
_TABLES = {"events": EVENTS, "judgments": JUDGMENTS, "spans": SPANS}


def now() -> int:
    """In milliseconds, as events' times are."""
    return time.time_ns() // 10**6


def read_evidence(database: Database, change: int) -> Evidence:
    """All up to a change."""
    return Evidence(*(read_rows(database, table, "change <= ?", change) for table in _TABLES))


def read_rows(database: Database, table: str, condition: str, *values: object) -> pl.DataFrame:
    schema = _TABLES[table]
    cursor = database.run(f"SELECT {', '.join(schema)} FROM {table} WHERE {condition} ORDER BY rowid", *values)
    frames = [pl.DataFrame(schema=schema)]
    while rows := cursor.fetchmany(_CHUNK_ROWS):
        frames.append(pl.DataFrame(rows, schema, orient="row"))
    return pl.concat(frames, rechunk=True).sort("change", maintain_order=True)


def write_evidence(database: Database, evidence: Evidence, change: int) -> None:
    """The rows that one change brought."""
    for table, frame in vars(evidence.where(pl.col("change") == change)).items():
        database.insert(table, frame.columns, frame.iter_rows())


def people(database: Database) -> People:
    return People(database.secret(), dict(database.run("SELECT person, timestamp FROM forgotten")))


def retention_start(events: pl.DataFrame, days: float | None) -> int | None:
    """The days count back from the newest event, so that an old log can still be learned from."""
    newest = events["timestamp"].max()
    return min(newest, now()) - round(days * _DAY) if days and isinstance(newest, int) else None


def erase_people(database: Database, users: Collection[int], sessions: Collection[int]) -> int:
    """Their events, and the nameless ones in the users' sessions. They are remembered, to be kept out of later logs."""
    erased, sessions = 0, set(sessions)
    for user in users:
        own = database.run("SELECT DISTINCT session FROM events WHERE user = ? AND session NOT NULL", user).fetchall()
        erased += database.run("DELETE FROM events WHERE user = ?", user).rowcount
        nameless = "DELETE FROM events WHERE user IS NULL AND session IN (SELECT value FROM json_each(?))"
        erased += database.run(nameless, str([session for (session,) in own])).rowcount if own else 0
        database.insert("forgotten", ("person", "timestamp"), ((session, now()) for (session,) in own), "REPLACE")
    for session in sessions:
        erased += database.run("DELETE FROM events WHERE session = ?", session).rowcount
    database.insert(
        "forgotten", ("person", "timestamp"), ((person, now()) for person in (*users, *sessions)), "REPLACE"
    )
    return erased
