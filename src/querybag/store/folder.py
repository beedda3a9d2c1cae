"""The index folder, and who may write to it.

New spaces, generations and models are written under names that nothing refers to yet. One SQLite transaction
then makes them live, so a build that is killed at any point has either happened or not.
"""

import json
import os
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from querybag.schema.errors import StoreError
from querybag.store.database import BELL_FILE, DATABASE_FILE, Database, State
from querybag.store.records import load_record, save_record

FORMAT_VERSION = 1
_MARKER, _LEARNING_LOCK, _PARTS_LOCK = "querybag.json", "learning.lock", "parts.lock"
BUNDLE_POINTER = "querybag-bundle.json"
_PARTS = ("space", "generation", "model")


class Busy(Exception):
    """Another process is writing folders."""


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._bell = str(self.path / BELL_FILE)

    def part(self, kind: str, name: str) -> Path:
        return self.path / f"{kind}s" / name

    def new_part(self, kind: str, name: str) -> Path:
        folder = self.part(kind, name)
        folder.mkdir(parents=True)
        return folder

    def save(self, kind: str, record: object) -> str:
        """Write a generation or a model to the disk, and return its name."""
        name = secrets.token_hex(6)
        save_record(record, self.new_part(kind, name), with_room=kind == "generation")
        self.flush(kind, name)
        return name

    def load[Record](self, record: type[Record], kind: str, name: str) -> Record:
        with self.explained("read", ValueError, TypeError, KeyError, EOFError):
            return load_record(record, self.part(kind, name))

    def flush(self, kind: str, name: str) -> None:
        folder = self.part(kind, name)
        for path in [*folder.rglob("*"), folder, folder.parent, self.path]:
            flush(path)

    def bell(self) -> bytes | None:
        """The stamp of the last change that was begun, or None if the folder has gone."""
        try:
            bell = os.open(self._bell, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        except OSError:
            return None
        try:
            return os.read(bell, 8)
        finally:
            os.close(bell)

    @contextmanager
    def database(self, verb: str = "read") -> Iterator[Database]:
        """A connection to an index that has been built."""
        with self.explained(verb):
            if not self._has_marker() or not (self.path / DATABASE_FILE).exists():
                raise self._missing()
            with closing(Database(self.path)) as database:
                yield database

    def state(self, database: Database | None = None) -> State:
        if database is None:
            with self.database() as database:
                return self.state(database)
        if (state := database.state()) is None:
            raise self._missing()
        return state

    @contextmanager
    def learning(self) -> Iterator[Database]:
        """The right to build or train. A second is refused; a compaction is waited for."""
        from filelock import FileLock, Timeout

        with self.explained("write"):
            self._claim()
            try:
                held = FileLock(self.path / _LEARNING_LOCK).acquire(timeout=0)
            except Timeout:
                raise StoreError(f"{self.path}: another build or train is running. Wait for it to end.") from None
            with held, self.writing_parts() as database:
                yield database

    @contextmanager
    def writing_parts(self, *, wait: bool = True) -> Iterator[Database]:
        """The right to add folders, or `Busy` if it is taken and not waited for. What is not live is removed."""
        from filelock import FileLock, Timeout

        with self.explained("write"):
            try:
                lock = FileLock(self.path / _PARTS_LOCK).acquire(timeout=-1 if wait else 0)
            except Timeout:
                raise Busy from None
        with lock, self.explained("write"), closing(Database(self.path, create=True)) as database:
            database.create()
            self._sweep(database)
            try:
                yield database
            finally:
                self._sweep(database)

    @contextmanager
    def explained(self, verb: str, *also: type[Exception]) -> Iterator[None]:
        """Turn a failure of the disk or the database into an error that names the index."""
        failures: tuple[type[Exception], ...] = (OSError, sqlite3.DatabaseError, *also)
        try:
            yield
        except failures as error:
            raise StoreError(
                f"{self.path}: cannot {verb} the index ({error}). "
                "Check its permissions and the free space on its disk; if it is damaged, restore it or build in a "
                "new folder."
            ) from error

    def _missing(self) -> StoreError:
        return StoreError(f"{self.path}: no index here. Make one with `querybag build`.")

    def _has_marker(self) -> bool:
        marker = self.path / _MARKER
        if not marker.is_file() or not marker.stat().st_size:  # empty if the first build died while writing it
            return False
        with self.explained("read", ValueError, KeyError, TypeError):
            version = json.loads(marker.read_bytes())["format_version"]
        if version != FORMAT_VERSION:
            raise StoreError(
                f"{self.path}: the index has format version {version}, and this querybag reads {FORMAT_VERSION}. "
                "Upgrade querybag."
            )
        return True

    def _claim(self) -> None:
        if self._has_marker():
            return
        if (self.path / BUNDLE_POINTER).exists():
            raise StoreError(f"{self.path}: it is a bundle, which only `export` writes. Choose another folder.")
        for kind in _PARTS:
            if (self.path / f"{kind}s").exists():
                raise StoreError(f"{self.path}: it has a '{kind}s' folder but is not an index. Choose another folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARKER).write_text(json.dumps({"format_version": FORMAT_VERSION}), encoding="utf-8")
        flush(self.path / _MARKER)

    def _sweep(self, database: Database) -> None:
        state = database.state()
        kept = {state.space, state.generation, *(model.folder for model in state.models)} if state else set()
        for kind in _PARTS:
            for folder in self.path.glob(f"{kind}s/*"):
                if folder.name not in kept:
                    shutil.rmtree(folder, ignore_errors=True)  # Windows keeps files that a reader has mapped


def flush(path: Path) -> None:
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
