"""Long work reports to a callback; nothing is drawn unless the caller asks for bars."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The callback that shows nothing."""


def tracked[Item](items: Sequence[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(stage, done, len(items))
        yield item
    if items:
        progress(stage, len(items), len(items))


@contextmanager
def reporting(progress: Progress | bool) -> Iterator[Progress]:
    """The callback for a public call's `progress` argument: its own, none, or bars on standard error."""
    if progress is not True:
        yield progress or silent
        return
    from rich import console
    from rich import progress as rich

    columns = ("{task.description}", rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn())
    with rich.Progress(*columns, console=console.Console(stderr=True), redirect_stdout=False) as bars:
        tasks: dict[str, rich.TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield draw
