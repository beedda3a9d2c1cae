"""The routes that anyone may call. Without the token, they say nothing of a query that few users typed."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from querybag.encoders.pictures import picture_name
from querybag.index import Index
from querybag.schema.reports import Status
from querybag.schema.results import Explanation, Results, Understanding, shown
from querybag.schema.settings import MAX_QUERY_CHARACTERS
from querybag.server import bodies
from querybag.server.bodies import reply_of
from querybag.server.gate import has_token, reply, require_token
from querybag.server.metrics import Metrics

THREADS = 3  # more only wait for the interpreter; with fewer, one slow request would hold up all
ENGINE_THREADS = 16  # those mostly wait for the engine
QUICK_HITS, QUICK_CHARACTERS = 200, 300
MAX_SUGGESTIONS, BAG_DOCUMENTS = 100, 20
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".svg")

Typed = Annotated[str, Query(max_length=MAX_QUERY_CHARACTERS)]


def read_routes(index: Index, metrics: Metrics, pictures: Path | None, *, is_remote: bool) -> APIRouter:
    """`is_remote` if a search waits for an engine or a database."""
    threads = ENGINE_THREADS if is_remote else THREADS
    router, run = APIRouter(), partial(run_sync, limiter=CapacityLimiter(threads))
    results_reply = reply_of(Results, query_id=str)

    async def answer[Answer](call: Callable[..., Answer], body: bodies.Understand, hits: int = 0) -> Answer:
        """An ordinary query is answered on the event loop: handing it to a thread would double its cost."""
        is_slow = is_remote or getattr(body, "image", None) is not None or index.has_rerankers
        if is_slow or hits > QUICK_HITS or not 0 < len(body.query.strip()) <= QUICK_CHARACTERS:
            return await run(partial(call, **vars(body)))
        await asyncio.sleep(0)  # so that the others that have arrived are counted as waiting
        return call(**vars(body))

    @router.post(
        "/search", response_model=results_reply, responses={status: {"model": bodies.Refusal} for status in (401, 403)}
    )
    async def search(body: bodies.Search, request: Request) -> Response:
        """One page of hits, with totals and facets. An empty query browses."""
        if body.engine_query is not None:  # it runs with the service's login, and could read any field
            require_token(request)
        results = await answer(index.search, body, body.k + body.offset)
        metrics.count_search(body.mode, results)
        return _results(results, request)

    @router.post("/similar", response_model=results_reply)
    async def similar(body: bodies.Similar, request: Request) -> Response:
        """The documents that are most like one."""
        return _results(await run(partial(index.similar, **vars(body))), request)

    @router.post("/understand", response_model=reply_of(Understanding))
    async def understand(body: bodies.Understand, request: Request) -> Response:
        """What a query means."""
        return reply(_discreet(await answer(index.understand, body), request))

    @router.post("/rerank", response_model=results_reply)
    async def rerank(body: bodies.Rerank, request: Request) -> Response:
        """Another engine's hits, best first."""
        return _results(await run(partial(index.rerank, **vars(body))), request)

    @router.post("/explain", response_model=reply_of(Explanation))
    async def explain(body: bodies.Explain) -> Response:
        """Why a document stands where it does in a search, or the stage that lost it."""
        return reply(await run(partial(index.explain, **vars(body))))

    @router.get("/suggest", response_model=list[str])
    async def suggest(
        query: Typed = "", q: Typed = "", k: Annotated[int, Query(ge=0, le=MAX_SUGGESTIONS)] = 10
    ) -> Response:
        """Completions of what has been typed, which is given as `query` or `q`."""
        return reply(await run(index.suggest, query or q, k))

    @router.get("/bag", response_model=bodies.BagView | None)
    async def bag(query: Typed, request: Request, model: int | None = None) -> Response:
        """The largest shares of a query's observed bag. Null if it has none, or none that the caller may see."""
        return reply(await run(_bag, index, query, model, has_token(request)))

    @router.get("/health", response_model=reply_of(Status, status=str, pictures=bool, modes=list[str]))
    async def health() -> Response:
        """The catalog's size and fields, and the kept models."""
        return reply(
            {
                "status": "ok",
                **shown(await run_sync(index.status)),
                "pictures": pictures is not None,
                "modes": index.modes,
            }
        )

    @router.get("/metrics", response_class=PlainTextResponse)
    def prometheus() -> Response:
        """For Prometheus."""
        return Response(metrics.exposed(index.status()), media_type=CONTENT_TYPE_LATEST)

    @router.get("/picture", include_in_schema=False)
    def picture(id: Typed) -> Response:
        """The file that a document's `image` names, if it is a picture within the pictures folder."""
        name = picture_name(index.documents(id).get(id, {}))
        if pictures and name.isprintable() and name.lower().endswith(_PICTURES):
            file = (pictures / name).resolve()
            if file.is_relative_to(pictures.resolve()) and os.path.isfile(file):  # noqa: PTH113 - it never raises
                return FileResponse(file)
        raise HTTPException(404, "No picture for this document.")

    return router


def _discreet(meaning: Understanding, request: Request) -> Understanding:
    """Evidence, a journey or a class of its own would show that the query was typed."""
    if (
        meaning.public
        or not (meaning.evidence or meaning.canonical or meaning.journey is not None)
        or has_token(request)
    ):
        return meaning
    return replace(meaning, evidence=0.0, journey=None, canonical=None)


def _results(results: Results, request: Request) -> Response:
    if (meaning := _discreet(results.understanding, request)) is not results.understanding:
        results = replace(results, understanding=meaning)
    return reply(shown(results) | {"query_id": results.query_id})


def _bag(index: Index, query: str, model: int | None, is_owner: bool) -> dict[str, Any] | None:
    bag = index.bag(query, model=model)
    if bag is None or not (bag.public or is_owner):
        return None
    ids = list(bag.documents)[:BAG_DOCUMENTS]
    shown = {hit.id: hit.fields for hit in index.search("", len(ids), filter={"id": ids}, collapse=False).hits}
    documents = [{"id": id_, "share": bag.documents[id_], "fields": shown[id_]} for id_ in ids if id_ in shown]
    figures = {"specificity": bag.specificity, "evidence": bag.evidence, "size": len(bag.documents)}
    return {"query": bag.query, **figures, "documents": documents}
