"""The routes that need the token. A write is answered once it is on the disk."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter, Body, Depends, Response
from fastapi.security import HTTPBearer
from starlette.convertors import PathConvertor, register_url_convertor

from querybag.index import Index
from querybag.schema.errors import InputError
from querybag.schema.reports import Grades, InputReport, Update
from querybag.server import bodies
from querybag.server.bodies import MAX_ROWS, reply_of
from querybag.server.gate import OwnerRoute, reply
from querybag.server.reads import Typed

THREADS = 2  # apart from those that read, as a write may have to wait for another process
COMPACTION_PAUSE = 10.0  # seconds between tries; one does nothing while a train is running


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # an id may have slashes, and line breaks too


register_url_convertor("text", _AnyText())


class Compactor:
    """It compacts in a process of its own, which takes neither this one's interpreter nor its memory."""

    def __init__(self, folder: Path) -> None:
        program = "import sys, querybag; querybag.open(sys.argv[1]).compact()"
        self._command, self._lock = [sys.executable, "-P", "-c", program, str(folder)], threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._next_try = 0.0

    def start(self) -> None:
        with self._lock:
            if (self._process is None or self._process.poll() is not None) and time.monotonic() >= self._next_try:
                self._process, self._next_try = subprocess.Popen(self._command), time.monotonic() + COMPACTION_PAUSE

    def stop(self) -> None:
        if self._process:
            self._process.kill()  # it has either published or changed nothing
            self._process.wait()


def write_routes(index: Index, compactor: Compactor) -> APIRouter:
    router = APIRouter(
        route_class=OwnerRoute,
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={status: {"model": bodies.Refusal} for status in (401, 403)},
    )
    run = partial(run_sync, limiter=CapacityLimiter(THREADS))

    def changing(change: Callable[..., Update], given: object) -> Update:
        update = change(given, compact=False)
        if index.status().compaction_due:
            compactor.start()
        return update

    def recording(kind: str, rows: list[bodies.Event] | list[bodies.Judgment] | bodies.Body) -> InputReport:
        listed = [vars(row) for row in (rows if isinstance(rows, list) else [rows])]
        reports = index.record(**{kind: listed}) or [InputReport(kind, kind, 0, 0, [], [])]
        if reports[0].skipped and not reports[0].used:
            raise InputError(f"Nothing was recorded: {reports[0].skipped[0].reason}; {reports[0].skipped[0].first}.")
        return reports[0]

    @router.put("/documents", response_model=reply_of(Update))
    async def upsert(documents: Annotated[list[bodies.Document], Body(max_length=MAX_ROWS)]) -> Response:
        """Add or replace documents, all or none. One with no title changes only the fields that it gives."""
        return reply(await run(changing, index.upsert, documents))

    @router.delete("/documents/{id:text}", response_model=reply_of(Update))
    async def delete(id: str) -> Response:
        """Take a document out of the catalog. One that is not there counts as unchanged."""
        return reply(await run(changing, index.delete, [id]))

    @router.post("/events", response_model=reply_of(InputReport))
    async def events(rows: bodies.Events) -> Response:
        """Record impressions, clicks and purchases for the next training."""
        return reply(await run(recording, "clicks", rows))

    @router.post("/judgments", response_model=reply_of(InputReport))
    async def judgments(rows: bodies.Judgments) -> Response:
        """Record grades for the next training. A source's later grade replaces its earlier one."""
        return reply(await run(recording, "judgments", rows))

    @router.get("/judgments", response_model=reply_of(Grades))
    async def grades(query: Typed, source: Typed = "") -> Response:
        """The grades that one source has given for a query, as it was typed."""
        return reply(await run(partial(index.grades, query, source=source)))

    return router
