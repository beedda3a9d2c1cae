"""A bundle: a model without its documents, in a folder that replicas only read. Each version has its own subfolder."""

import json
import logging
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from querybag.encoders.query_vectors import QueryVectors
from querybag.encoders.space import open_space
from querybag.retrieval.generation import Generation
from querybag.retrieval.nearest import VectorLane
from querybag.schema.errors import InputError, QuerybagError, StoreError
from querybag.schema.reports import Status
from querybag.schema.rules import Rules
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Model, Snapshot
from querybag.store.folder import BUNDLE_POINTER, FORMAT_VERSION
from querybag.store.records import load_record
from querybag.understanding.rulebook import Rulebooks

KEPT_VECTORS = 64  # a request reads its query again once it has the hits
_log = logging.getLogger("querybag")


@dataclass(frozen=True)
class Contents:
    hollow: Generation  # the catalog's statistics and settings, with no document
    model: Model
    rules: str


def is_bundle(folder: Path) -> bool:
    return (folder / BUNDLE_POINTER).is_file()


class Replica:
    """It swaps to a new version between two requests. Until that one has arrived whole, it keeps the old."""

    def __init__(self, folder: Path, lane: VectorLane | None) -> None:
        self._folder, self._lane, self._lock = folder, lane, threading.Lock()
        self._complained = b""
        try:
            self._held = self._load((folder / BUNDLE_POINTER).read_bytes())
        except OSError as error:
            raise StoreError(f"{folder}: cannot read the bundle ({error}).") from error

    def searcher(self, version: int | None = None) -> Searcher:
        with suppress(OSError):
            pointer = (self._folder / BUNDLE_POINTER).read_bytes()
            if pointer != self._held[0] and self._lock.acquire(blocking=False):  # the other threads go on meanwhile
                try:
                    self._held = self._load(pointer)
                except QuerybagError as error:
                    if pointer != self._complained:
                        _log.warning("The old model stays for now: %s", error)
                    self._complained = pointer
                finally:
                    self._lock.release()
        searcher = self._held[1]
        if version not in (None, searcher.snapshot.version):
            raise InputError(f"model is {version!r:.60}, and this bundle has only {searcher.snapshot.version}.")
        return searcher

    def status(self) -> Status:
        self.searcher()
        return self._held[2]

    def _load(self, pointer: bytes) -> tuple[bytes, Searcher, Status]:
        try:
            said = json.loads(pointer)
            if said["format_version"] != FORMAT_VERSION:
                raise StoreError(
                    f"{self._folder}: the bundle has format version {said['format_version']}. Upgrade querybag."
                )
            folder = self._folder / Path(said["folder"]).name
            if sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) != said["bytes"]:
                raise StoreError(f"{self._folder}: the bundle's files are not all there. Copy it again.")
            contents = load_record(Contents, folder / "contents")
            status = Status(said["documents"], said["fields"], said["model"], {said["model"]: said["trained"]}, False)
        except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
            raise StoreError(f"{self._folder}: cannot read the bundle ({error}). Export it again.") from error
        books, encoder = Rulebooks(Rules.loads(contents.rules)), open_space(folder / "space")
        snapshot = Snapshot(contents.hollow, contents.model, encoder, books, status.model, self._lane)
        return pointer, Searcher(snapshot, QueryVectors(encoder, KEPT_VECTORS)), status
