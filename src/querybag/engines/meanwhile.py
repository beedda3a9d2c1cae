"""Work between sending a request and reading its reply. A second thread would wait too long for the interpreter."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_work: ContextVar[Callable[[], None] | None] = ContextVar("work", default=None)


def overlapping(connection: Any) -> Any:
    """One of urllib3's connection classes, made to run the work of `meanwhile`."""

    class Overlapping(connection):  # type: ignore[misc]
        def getresponse(self) -> Any:
            if work := _work.get():
                _work.set(None)
                work()
            return super().getresponse()

    return Overlapping


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Run `work` once the block's first request is sent. Its errors are raised afterwards, never as the network's."""
    errors: list[Exception] = []

    def guarded() -> None:
        try:
            work()
        except Exception as error:
            errors.append(error)

    token = _work.set(guarded)
    try:
        yield
    finally:
        _work.reset(token)
    if errors:
        raise errors[0]
