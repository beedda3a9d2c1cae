"""SQLite holds the truth: what is live, the documents and the evidence. Each row has the number of its change."""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

DATABASE_FILE, BELL_FILE = "querybag.sqlite", "querybag.bell"
KEPT_MODELS = 3  # those that were live last
_SCHEMA = """
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (
    secret BLOB NOT NULL, number INTEGER NOT NULL, stamp BLOB NOT NULL, space TEXT NOT NULL,
    generation TEXT NOT NULL, rules TEXT NOT NULL, erased INTEGER NOT NULL, changed INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS models (
    version INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT NOT NULL, change INTEGER NOT NULL, space TEXT NOT NULL,
    trained TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')), made_live INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS documents (
    id TEXT PRIMARY KEY, change INTEGER NOT NULL, listed INTEGER NOT NULL,
    fields TEXT NOT NULL, digest INTEGER NOT NULL, vector BLOB NOT NULL,
    stamp TEXT  -- its version in the engine that it was synced from; any other change clears it
);
CREATE INDEX IF NOT EXISTS documents_by_change ON documents (change);
CREATE TABLE IF NOT EXISTS events (
    change INTEGER NOT NULL, query TEXT NOT NULL, id TEXT NOT NULL, language TEXT, timestamp INTEGER,
    user INTEGER, session INTEGER, query_id INTEGER, position INTEGER, action TEXT NOT NULL, variant TEXT,
    count INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS judgments (
    change INTEGER NOT NULL, query TEXT NOT NULL, id TEXT NOT NULL, language TEXT,
    source TEXT NOT NULL, grade REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS spans (change INTEGER NOT NULL, query TEXT NOT NULL, spans TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS labels (id TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (id, field));
CREATE TABLE IF NOT EXISTS forgotten (person INTEGER PRIMARY KEY, timestamp INTEGER NOT NULL);
"""
_BUSY_SECONDS = 120  # writers queue, and the longest is a build's commit


@dataclass(frozen=True)
class KeptModel:
    version: int
    folder: str
    trained: str


@dataclass(frozen=True)
class State:
    """What is live."""

    stamp: bytes  # new with every change that a search must see
    space: str
    generation: str
    rules: str  # JSON
    erased: int  # the last change that erased a user or a document
    changed: int  # how often a document was changed since the generation was made
    models: list[KeptModel]  # the live one first; empty until the first build is published


@dataclass(frozen=True, slots=True)
class StoredDocument:
    id: str
    listed: bool  # a document that has left the catalog is kept for what its evidence teaches
    fields: dict[str, Any]
    digest: int  # of its space and the text that was embedded
    vector: np.ndarray  # float16


class Database:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self._bell = folder / BELL_FILE
        address = f"{(folder / DATABASE_FILE).as_uri()}?mode={'rwc' if create else 'rw'}"
        self._connection = sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)

    def close(self) -> None:
        self._connection.close()

    def create(self) -> None:
        with self._connection as connection:
            connection.executescript(_SCHEMA)
            fill = "INSERT INTO state SELECT ?, 0, x'', '', '', '{}', 0, 0 WHERE NOT EXISTS (SELECT 1 FROM state)"
            connection.execute(fill, [secrets.token_bytes(32)])

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], clash: str = "ABORT") -> None:
        marks = ", ".join("?" * len(columns))
        self._connection.executemany(f"INSERT OR {clash} INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All that is read within is as of one moment."""
        with self._connection:
            self.run("BEGIN")
            yield

    @contextmanager
    def changing(self, *, quiet: bool = False) -> Iterator[int]:
        """One durable transaction, and its number. Unless it is `quiet`, searches in every process take it up.

        They learn of it from the bell, a file that is far quicker to read than the database. It is rung before the
        commit, so a crash between the two can only make them look for nothing.
        """
        self.run("PRAGMA synchronous = FULL")
        self.run("PRAGMA secure_delete = ON")  # what is replaced now may have to be forgotten later
        with self._connection:
            self.run("BEGIN IMMEDIATE")
            self.run("UPDATE state SET number = number + 1")
            yield self.run("SELECT number FROM state").fetchone()[0]
            if not quiet:
                stamp = secrets.token_bytes(8)
                self.run("UPDATE state SET stamp = ?", stamp)
                self._bell.touch()
                with self._bell.open("r+b") as bell:  # in place: it needs no free space, and is never empty
                    bell.write(stamp)

    def next_number(self) -> int:
        """A number for long work: it takes in all that came before, and what comes meanwhile is numbered after."""
        with self.changing(quiet=True) as number:
            return number

    def empty_log(self) -> None:
        """Move the write-ahead log into the database, so that it takes no room and holds nothing that was erased."""
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    def secret(self) -> bytes:
        return self.run("SELECT secret FROM state").fetchone()[0]

    def state(self) -> State | None:
        if not self.run("SELECT 1 FROM sqlite_master WHERE name = 'state'").fetchone():
            return None
        rows = self.run(
            "SELECT stamp, state.space, generation, rules, erased, changed, version, folder, trained "
            "FROM state, models ORDER BY made_live DESC"
        ).fetchall()
        if not rows:
            return None
        stamp, space, generation, rules, erased, changed = rows[0][:6]
        return State(stamp, space, generation, rules, erased, changed, [KeptModel(*row[6:]) for row in rows])

    def set_generation(self, space: str, generation: str, change: int) -> None:
        later = "SELECT count(*) FROM documents WHERE change > ?"
        self.run(f"UPDATE state SET space = ?, generation = ?, changed = ({later})", space, generation, change)

    def add_model(self, folder: str, change: int, number: int) -> None:
        """Make a model live. Those of another space are dropped, and so are those that knew what was since erased."""
        self.run("DELETE FROM models WHERE space != (SELECT space FROM state) OR change < (SELECT erased FROM state)")
        add = "INSERT INTO models (folder, change, space, made_live) SELECT ?, ?, space, ? FROM state"
        self.run(add, folder, change, number)
        newest = "SELECT version FROM models ORDER BY made_live DESC LIMIT ?"
        self.run(f"DELETE FROM models WHERE version NOT IN ({newest})", KEPT_MODELS)

    def documents(self, condition: str = "1", *values: object) -> list[StoredDocument]:
        return sorted(self.each_document(condition, *values), key=lambda document: document.id)

    def each_document(self, condition: str = "1", *values: object) -> Iterator[StoredDocument]:
        rows = self.run(f"SELECT id, listed, fields, digest, vector FROM documents WHERE {condition}", *values)
        for id_, listed, fields, digest, vector in rows:
            yield StoredDocument(id_, bool(listed), json.loads(fields), digest, np.frombuffer(vector, "<f2"))

    def documents_named(self, ids: Iterable[str]) -> dict[str, StoredDocument]:
        return {document.id: document for id_ in ids for document in self.documents("id = ?", id_)}

    def put_documents(self, documents: Iterable[StoredDocument], change: int, clash: str = "REPLACE") -> None:
        rows = (
            (d.id, change, d.listed, json.dumps(d.fields), d.digest, d.vector.astype("<f2").tobytes())
            for d in documents
        )
        self.insert("documents", ("id", "change", "listed", "fields", "digest", "vector"), rows, clash)

    def change_documents(self, documents: Sequence[StoredDocument], change: int) -> None:
        self.put_documents(documents, change)
        self.run("UPDATE state SET changed = changed + ?", len(documents))

    def last_document_change(self) -> int:
        return self.run("SELECT coalesce(max(change), 0) FROM documents").fetchone()[0]
