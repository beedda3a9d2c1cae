"""One chat completion from an OpenAI-compatible endpoint. The key comes from the environment, and goes nowhere else."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from querybag.schema.errors import ConfigError, EndpointError

KEY = "QUERYBAG_LLM_KEY"
SECONDS, MAX_REPLY_BYTES = 120.0, 2**20
_PASSING = (408, 409, 429, 500, 502, 503, 504, 529)


class Busy(Exception):
    """A failure that may pass, with how many seconds the server asks to be left alone."""

    def __init__(self, reason: str, pause: float = 0.0) -> None:
        super().__init__(reason)
        self.pause = pause


class _Staying(HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """A redirect would take the key along."""


class Endpoint:
    def __init__(self, address: str) -> None:
        if "@" in address:  # it is not repeated, as it has a password
            raise ConfigError(f"The endpoint's address has credentials in it. Put its key in {KEY}.")
        if not (
            parts := re.fullmatch(r"(?i)(https?://(?![/?])[!->@-~]+?)(?:/chat/completions)?/?(\?[!-~]*)?", address)
        ):
            raise ConfigError(f"{address!r} is no endpoint's address. Give one such as http://localhost:8080/v1.")
        self.address, self._url = parts[1], f"{parts[1]}/chat/completions{parts[2] or ''}"
        self._key, self._opener = os.environ.get(KEY, "").strip(), build_opener(_Staying)
        if not re.fullmatch(r"[!-~]*", self._key):
            raise ConfigError(f"{KEY} has a space or a letter outside ASCII. Give the key alone.")

    def complete(self, body: Mapping[str, Any]) -> str:
        headers = {"Content-Type": "application/json", "User-Agent": "querybag"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            with self._opener.open(Request(self._url, json.dumps(body).encode(), headers), timeout=SECONDS) as reply:
                text = reply.read(MAX_REPLY_BYTES)
        except HTTPError as error:
            raise self._refusal(error) from error
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError | ConnectionResetError | BrokenPipeError | HTTPException):
                raise Busy("the connection broke or timed out") from error
            raise self.error(f"cannot connect ({cause}). Check the address, and that the server is running.") from error
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if isinstance(content := json.loads(text)["choices"][0]["message"]["content"], str | None):
                return (content or "").encode(errors="replace").decode()
        raise self.error("its reply is no chat completion. Check the address: most end in /v1.")

    def error(self, message: str) -> EndpointError:
        return EndpointError(f"{self.address}: {message}")

    def _refusal(self, error: HTTPError) -> Exception:
        if error.code in _PASSING:
            pause = error.headers.get("Retry-After", "")
            return Busy(f"it answered {error.code}", float(pause) if pause.isdecimal() else 0.0)
        if error.code in (401, 403):
            return self.error(f"the key was refused ({error.code}). Set {KEY}.")
        said = " ".join(error.read(MAX_REPLY_BYTES).decode(errors="replace").split())
        said = said.replace(self._key, "...") if self._key else said
        return self.error(f"it answered {error.code} ({said[:300] or error.reason}). Check the address and the model.")
