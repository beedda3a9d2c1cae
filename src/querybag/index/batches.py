"""A long list of queries on every core: this process and some helpers take chunks of it in turn.

A helper is a new interpreter that opens the same index. Threads would share one interpreter, and multiprocessing
would run the caller's own script again. Whatever a helper does not finish is done here, so errors are raised here.
"""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import querybag
from querybag.encoders.hardware import cores
from querybag.schema.packing import packed
from querybag.schema.progress import Progress

CHUNK = 64  # more make larger batches for the encoder, and a longer wait for the last chunk
QUERIES_PER_HELPER, MAX_HELPERS = 600, 15  # one takes as long to start as some hundreds of queries take


def answered[Result](
    queries: list[str],
    ask: Callable[[list[str]], list[Result]],
    task: tuple[Path, str, Mapping[str, object]] | None,
    unpacked: Callable[[Any], Result],
    stage: str,
    progress: Progress,
) -> list[Result]:
    """`task` is `ask` for a helper: the index, the name of the call and its other arguments."""
    chunks = [queries[start : start + CHUNK] for start in range(0, len(queries), CHUNK)]
    waiting, done = deque(range(len(chunks))), dict[int, list[Result]]()

    def feed(helper: subprocess.Popen[str]) -> None:
        assert helper.stdin and helper.stdout
        with suppress(OSError, ValueError, IndexError, TypeError):  # it has ended, or nothing is waiting
            _send(helper.stdin, task and [str(task[0]), *task[1:]])
            json.loads(helper.stdout.readline())
            while True:
                _send(helper.stdin, chunks[number := waiting.pop()])
                done[number] = list(map(unpacked, json.loads(helper.stdout.readline())))

    with ExitStack() as helpers:
        for _ in range(min(cores() - 1, len(queries) // QUERIES_PER_HELPER, MAX_HELPERS) if task else 0):
            with suppress(OSError):
                helper = _started()
                (feeder := threading.Thread(target=feed, args=[helper], daemon=True)).start()
                helpers.callback(_stop, helper, feeder)
        for number, chunk in enumerate(chunks):
            with suppress(IndexError):
                waiting.popleft()
            if number not in done:
                done[number] = ask(chunk)
            progress(stage, min(CHUNK * len(done), len(queries)), len(queries))
    return [result for number in range(len(chunks)) for result in done[number]]


def _started() -> subprocess.Popen[str]:
    command = [sys.executable, "-P", "-c", f"import {__name__} as batches; batches.help_out()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, text=True)


def _stop(helper: subprocess.Popen[str], feeder: threading.Thread) -> None:
    with suppress(OSError), helper:
        helper.kill()
        feeder.join()


def _send(stream: IO[str], message: object) -> None:
    print(json.dumps(message), file=stream, flush=True)


def help_out() -> None:
    """A helper's life. It ends with its input, so it does not outlive its parent."""
    folder, name, arguments = json.loads(sys.stdin.readline())
    ask = querybag.open(folder)._asker(name, arguments)
    _send(sys.stdout, "ready")
    for line in sys.stdin:
        print(packed(ask(json.loads(line))), flush=True)
