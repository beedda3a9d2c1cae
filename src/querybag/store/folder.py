"""The index folder, and how a change to it is published.

New spaces, generations and models are written under names that nothing refers to yet. One SQLite transaction
then makes them live, so a build that is killed at any point has either happened or not.
"""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from querybag.schema.errors import StoreError
from querybag.store.database import Change, Database, StoredDocument
from querybag.store.evidence import Evidence

FORMAT_VERSION = 1
_MARKER, _DATABASE, _LOCK = "querybag.json", "querybag.sqlite", "querybag.lock"
_PARTS = ("space", "generation", "model")
KEPT_MODELS = 2  # the live one, and the one that a reader may be opening just now


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()

    def part(self, kind: str, name: str) -> Path:
        return self.path / f"{kind}s" / name

    def new_part(self, kind: str, name: str) -> Path:
        folder = self.part(kind, name)
        folder.mkdir(parents=True)
        return folder

    def live(self) -> Change:
        changes = []
        with self.explained("read"):
            if self._has_marker() and (self.path / _DATABASE).exists():
                with closing(Database(self.path / _DATABASE)) as database:
                    changes = database.changes()
        if not changes:
            raise StoreError(f"{self.path}: no index here. Make one with `querybag build`.")
        return changes[0]

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """The right to build or train. Whatever is written and not published is removed afterwards."""
        with self.explained("write"):
            self._claim()
            lock = FileLock(self.path / _LOCK)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                raise StoreError(f"{self.path}: another build or train is running. Wait for it to end.") from None
            try:
                with closing(Database(self.path / _DATABASE)) as database:
                    database.create()
                    self._sweep(database)
                    try:
                        yield database
                    finally:
                        self._sweep(database)
            finally:
                lock.release()

    def publish(
        self, database: Database, change: Change, evidence: Evidence, documents: Iterable[StoredDocument] | None = None
    ) -> None:
        for kind in _PARTS:
            folder = self.part(kind, getattr(change, kind))
            for path in [*folder.rglob("*"), folder, folder.parent, self.path]:
                _flush(path)
        database.commit(change, evidence, documents)

    @contextmanager
    def explained(self, verb: str, *also: type[Exception]) -> Iterator[None]:
        """Turn a failure of the disk or the database into an error that names the index."""
        failures: tuple[type[Exception], ...] = (OSError, sqlite3.DatabaseError, *also)
        try:
            yield
        except failures as error:
            raise StoreError(
                f"{self.path}: cannot {verb} the index ({error}). "
                "Check its permissions and the free space; if it is damaged, restore it or build in a new folder."
            ) from error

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
        for kind in _PARTS:
            if (self.path / f"{kind}s").exists():
                raise StoreError(f"{self.path}: it has a '{kind}s' folder but is not an index. Choose another folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / _MARKER).write_text(json.dumps({"format_version": FORMAT_VERSION}), encoding="utf-8")
        _flush(self.path / _MARKER)

    def _sweep(self, database: Database) -> None:
        by_model = {change.model: change for change in database.changes()}
        kept = list(by_model.values())[:KEPT_MODELS]
        for kind in _PARTS:
            for folder in self.path.glob(f"{kind}s/*"):
                if all(getattr(change, kind) != folder.name for change in kept):
                    shutil.rmtree(folder, ignore_errors=True)  # Windows keeps files that a reader has mapped


def _flush(path: Path) -> None:
    if os.name == "posix" or path.is_file():
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
