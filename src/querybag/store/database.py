"""SQLite holds the truth: documents, evidence, and the numbered log of changes that says what is live."""

import json
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from querybag.store.evidence import EVENTS, JUDGMENTS, SPANS, Evidence

_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS secret (key BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, space TEXT NOT NULL, generation TEXT NOT NULL, model TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS documents (
    id TEXT PRIMARY KEY, change INTEGER NOT NULL, listed INTEGER NOT NULL,
    fields TEXT NOT NULL, digest INTEGER NOT NULL, vector BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS events (
    change INTEGER NOT NULL, query TEXT NOT NULL, id TEXT NOT NULL, language TEXT, timestamp INTEGER,
    user INTEGER, session INTEGER, position INTEGER, action TEXT NOT NULL, count INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS judgments (
    change INTEGER NOT NULL, query TEXT NOT NULL, id TEXT NOT NULL, language TEXT,
    source TEXT NOT NULL, grade REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS spans (change INTEGER NOT NULL, query TEXT NOT NULL, spans TEXT NOT NULL);
"""
_CHUNK_ROWS = 100_000
_BUSY_SECONDS = 60


@dataclass(frozen=True)
class Change:
    """An entry in the log, with the folders that are live once it is made."""

    number: int
    kind: str
    space: str
    generation: str
    model: str


@dataclass(frozen=True)
class StoredDocument:
    id: str
    listed: bool  # a document that has left the catalog is kept for what its evidence teaches
    fields: dict[str, Any]
    digest: int  # of its space and the text that was embedded
    vector: np.ndarray  # float16


class Database:
    def __init__(self, file: Path) -> None:
        self._connection = sqlite3.connect(file, timeout=_BUSY_SECONDS)

    def close(self) -> None:
        self._connection.close()

    def create(self) -> None:
        with self._connection as connection:
            connection.executescript(_SCHEMA)
            fill = "INSERT INTO secret SELECT ? WHERE NOT EXISTS (SELECT 1 FROM secret)"
            connection.execute(fill, [secrets.token_bytes(32)])

    def secret(self) -> bytes:
        return self._connection.execute("SELECT key FROM secret").fetchone()[0]

    def changes(self) -> list[Change]:
        """The log, newest first. Empty until the first build is published."""
        if not self._connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'changes'").fetchone():
            return []
        return [Change(*row) for row in self._connection.execute("SELECT * FROM changes ORDER BY number DESC")]

    def documents(self, *, departed_only: bool = False) -> list[StoredDocument]:
        rows = self._connection.execute(
            "SELECT id, listed, fields, digest, vector FROM documents WHERE NOT (listed AND ?) ORDER BY id",
            [departed_only],
        )
        return [
            StoredDocument(id_, bool(listed), json.loads(fields), digest, np.frombuffer(vector, "<f2"))
            for id_, listed, fields, digest, vector in rows
        ]

    def evidence(self) -> Evidence:
        return Evidence(self._frame("events", EVENTS), self._frame("judgments", JUDGMENTS), self._frame("spans", SPANS))

    def commit(self, change: Change, evidence: Evidence, documents: Iterable[StoredDocument] | None) -> None:
        """One transaction: the change's evidence, all documents if they are given, and the change itself."""
        new = evidence.where(pl.col("change") == change.number)
        self._connection.execute("PRAGMA synchronous = FULL")
        with self._connection as connection:
            if documents is not None:
                connection.execute("DELETE FROM documents")
                self._insert(
                    "documents",
                    6,
                    (
                        (
                            d.id,
                            change.number,
                            d.listed,
                            json.dumps(d.fields),
                            d.digest,
                            d.vector.astype("<f2").tobytes(),
                        )
                        for d in documents
                    ),
                )
            self._insert("events", len(EVENTS), new.events.iter_rows())
            self._insert("judgments", len(JUDGMENTS), new.judgments.iter_rows())
            self._insert("spans", len(SPANS), new.spans.iter_rows())
            self._insert("changes", 5, [astuple(change)])

    def _insert(self, table: str, width: int, rows: Iterable[tuple[Any, ...]]) -> None:
        self._connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * width)})", rows)

    def _frame(self, table: str, schema: pl.Schema) -> pl.DataFrame:
        cursor = self._connection.execute(f"SELECT {', '.join(schema)} FROM {table} ORDER BY rowid")
        frames = [pl.DataFrame(schema=schema)]
        while rows := cursor.fetchmany(_CHUNK_ROWS):
            frames.append(pl.DataFrame(rows, schema, orient="row"))
        return pl.concat(frames, rechunk=True)
