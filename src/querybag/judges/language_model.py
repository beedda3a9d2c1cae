"""Ask a language model many things: each reply is kept on disk and checked, and the calls are capped."""

import hashlib
import json
import random
import re
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from querybag.judges.endpoint import Busy, Endpoint
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress

THREADS = 4
PAUSES, LONGEST_PAUSE = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0), 120.0  # seconds before each new try
_THOUGHTS = re.compile(r"(?s)^.*</think>")


@dataclass(frozen=True)
class Task[Answer]:
    instruction: str
    form: str  # of the reply; it is said again after one that does not keep to it
    read: Callable[[str], Answer | None]  # None if the reply is not of that form
    max_tokens: int


@dataclass(frozen=True)
class Answers[Answer]:
    found: dict[int, Answer]  # by the question's place
    pending: set[int]  # not asked, for the cap
    invalid: int


class _Stopped(Exception):
    """The cap is reached, or another call has failed."""


class LanguageModel:
    def __init__(self, address: str, name: str, cache: Path, max_calls: int, options: Mapping[str, Any]) -> None:
        """`options` go into each request as they are; one that is None takes ours of that name out."""
        self._endpoint, self._name, self._cache, self._options = Endpoint(address), name, cache, options
        self._max_calls, self._lock, self._stop = max_calls, threading.Lock(), threading.Event()
        self.calls = 0

    def ask[Answer](
        self, task: Task[Answer], questions: Sequence[str], stage: str, progress: Progress
    ) -> Answers[Answer]:
        """What has been answered before costs no call, so the same again goes on from where it stopped."""
        distinct, answers = list(dict.fromkeys(questions)), dict[str, Answer | None]()
        try:
            with closing(sqlite3.connect(self._cache, isolation_level=None, check_same_thread=False)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS replies (request BLOB PRIMARY KEY, reply TEXT NOT NULL)")
                pool = ThreadPoolExecutor(THREADS)
                try:
                    for done, answer in enumerate(pool.map(partial(self._answer, task, cache), distinct), 1):
                        answers |= answer
                        progress(stage, done, len(distinct))
                except BaseException:
                    self._stop.set()
                    raise
                finally:
                    pool.shutdown(cancel_futures=True)  # those under way are paid for, so they are kept
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._cache}: cannot keep the replies there ({error}).") from error
        found = {place: own for place, question in enumerate(questions) if (own := answers.get(question)) is not None}
        pending = {place for place, question in enumerate(questions) if question not in answers}
        return Answers(found, pending, len(questions) - len(found) - len(pending))

    def _answer[Answer](self, task: Task[Answer], cache: sqlite3.Connection, question: str) -> dict[str, Answer | None]:
        """Empty if it could not be asked. All is in the user's turn, as some models have no system prompt."""
        messages = [{"role": "user", "content": f"{task.instruction}\n\n{question}\n\n{task.form}"}]
        try:
            if (answer := task.read(reply := self._reply(messages, task, cache))) is None:
                messages += [{"role": "assistant", "content": reply or "?"}, {"role": "user", "content": task.form}]
                answer = task.read(self._reply(messages, task, cache))
        except _Stopped:
            return {}
        return {question: answer}

    def _reply[Answer](self, messages: list[dict[str, str]], task: Task[Answer], cache: sqlite3.Connection) -> str:
        body = {
            "temperature": 0,
            "max_tokens": task.max_tokens,
            **self._options,
            "model": self._name,
            "messages": messages,
        }
        body = {name: value for name, value in body.items() if value is not None}
        key = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).digest()
        with self._lock:
            kept = cache.execute("SELECT reply FROM replies WHERE request = ?", [key]).fetchone()
        reply = kept[0] if kept else self._call(body)
        if not kept:
            with self._lock:
                cache.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", [key, reply])
        return _THOUGHTS.sub("", reply).strip()

    def _call(self, body: dict[str, Any]) -> str:
        """Every try counts against the cap."""
        pauses = iter(PAUSES)
        while True:
            with self._lock:
                if self.calls >= self._max_calls or self._stop.is_set():
                    raise _Stopped
                self.calls += 1
            try:
                return self._endpoint.complete(body)
            except Busy as busy:
                if (pause := next(pauses, None)) is None or busy.pause > LONGEST_PAUSE:
                    raise self._endpoint.error(f"{busy}, and goes on so. Run this again later to go on.") from busy
                self._stop.wait(max(pause * random.uniform(0.5, 1), busy.pause))
