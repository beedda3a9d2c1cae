"""What every request passes: limits on its size and on the queue, the token, and the count of it."""

import secrets
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from querybag.schema.results import dumps
from querybag.server.metrics import Metrics

TOKEN_VARIABLE = "QUERYBAG_TOKEN"
MAX_BODY, MAX_BULK_BODY = 2**19, 10 * 2**20  # bytes; the second is for writes and `rerank`
MAX_WAITING = 256  # requests in one worker at once
_BULK = ("/documents", "/events", "/judgments", "/rerank")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-cache"),
    (  # the workbench fetches a catalog's remote pictures only when it is told to
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        b"img-src 'self' data: http: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
]


def reply(result: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(result), status, headers, "application/json")


def has_token(request: Request) -> bool:
    token, (scheme, _, given) = request.app.state.token, request.headers.get("authorization", "").partition(" ")
    return (
        bool(token) and scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), token.encode())
    )


def require_token(request: Request) -> None:
    if not request.app.state.token:
        raise HTTPException(403, f"This needs a token, and the service was started without {TOKEN_VARIABLE}.")
    if not has_token(request):
        detail = "This needs the token, as the header 'Authorization: Bearer TOKEN'."
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class OwnerRoute(APIRoute):
    """It needs the token, which is checked before the body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            require_token(request)
            return await handle(request)

        return checked


class Gate:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics, self._waiting = app, metrics, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit = MAX_BULK_BODY if scope["path"] in _BULK else MAX_BODY
        start, status, size, too_large = time.perf_counter(), 500, 0, f"The body is over {limit:,} bytes."

        async def limited() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > limit:
                raise HTTPException(413, too_large)
            return message

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        app = self._app
        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            app = reply({"detail": too_large}, 413)
        elif self._waiting >= MAX_WAITING:
            app = reply({"detail": "Too many requests are waiting. Try again soon."}, 429, {"Retry-After": "1"})
        self._waiting += 1
        try:
            await app(scope, limited, sending)
        finally:
            self._waiting -= 1
            self._metrics.count_request(
                getattr(scope.get("route"), "path", "other"), status, time.perf_counter() - start
            )
