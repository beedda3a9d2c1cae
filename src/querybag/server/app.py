"""The application of one worker."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

import querybag
from querybag.index import Index
from querybag.schema.errors import ConfigError, EngineError, InputError, QuerybagError
from querybag.server.bodies import Refusal
from querybag.server.gate import TOKEN_VARIABLE, Gate, has_token, reply
from querybag.server.metrics import Metrics
from querybag.server.reads import read_routes
from querybag.server.running import SETUP_VARIABLE, Setup
from querybag.server.writes import Compactor, write_routes

WORKBENCH = Path(__file__).with_name("workbench")
_SHOWN_ERRORS = 3


def create_app(setup: Setup, token: str) -> FastAPI:
    folder, metrics = setup.folder, Metrics()
    index, compactor = querybag.open(folder, **setup.opening), Compactor(folder)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with suppress(QuerybagError):  # an engine may come up later
            _warm_up(index)
        yield
        compactor.stop()

    app = FastAPI(
        title="querybag",
        version=version("querybag"),
        lifespan=lifespan,
        docs_url=None,  # both pages load their scripts from elsewhere
        redoc_url=None,
        responses={status: {"model": Refusal} for status in (400, 413, 422, 429, 502, 503)},
        exception_handlers={QuerybagError: _refused, RequestValidationError: _invalid},
    )
    app.state.token, app.state.folder = token, folder.absolute()
    app.add_middleware(Gate, metrics=metrics)
    is_remote = bool(setup.opening.get("engine") or setup.opening.get("vectors"))
    app.include_router(read_routes(index, metrics, setup.pictures, is_remote=is_remote))
    app.include_router(write_routes(index, compactor))
    app.get("/", include_in_schema=False)(lambda: FileResponse(WORKBENCH / "index.html"))
    app.mount("/workbench", StaticFiles(directory=WORKBENCH))
    return app


def from_environment() -> FastAPI:
    return create_app(Setup.loads(os.environ[SETUP_VARIABLE]), os.environ.get(TOKEN_VARIABLE, "").strip())


def _warm_up(index: Index) -> None:
    """Load the compiled loops before the first request, not during it."""
    for hit in index.search("", 1, facets=list(index.status().fields.keys() - {"id", "title"})[:5]).hits:
        for mode in index.modes:
            index.search(f"{hit.fields.get('title', '')!s:.60} x1000", 100, mode=mode, filter={"id": {"not": hit.id}})


async def _refused(request: Request, error: QuerybagError) -> Response:
    if isinstance(error, EngineError):  # where the engine is, and what it says of its insides, is for the owner
        logging.getLogger("querybag").error("%s", error.address + f": {error.status}" if error.status == 400 else error)
        return reply({"detail": str(error) if has_token(request) else "The search engine failed."}, 502)
    if isinstance(error, InputError | ConfigError):
        return reply({"detail": str(error)}, 422)
    folder = str(request.app.state.folder)
    return reply({"detail": str(error).replace(folder, Path(folder).name)}, 503)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """Without the input, which FastAPI would send back whole."""
    faults = [
        f"{'.'.join(map(str, fault['loc'])):.100}: {fault['msg']:.200}" for fault in error.errors()[:_SHOWN_ERRORS]
    ]
    if request.method in ("POST", "PUT") and "json" not in request.headers.get("content-type", ""):
        faults = ["Send JSON, with the header 'Content-Type: application/json'"]
    return reply({"detail": "; ".join(faults) + "."}, 422)
