"""Remember results without holding their function, whose owner can then be freed as soon as it is replaced."""

from collections.abc import Callable, Hashable

SIZE = 2**14


class Memo[Result]:
    def __init__(self) -> None:
        self._results: dict[tuple[Hashable, ...], Result] = {}

    def __call__(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        if (result := self._results.get(arguments)) is None:
            if len(self._results) >= SIZE:
                self._results = {}
            result = self._results[arguments] = compute(*arguments)
        return result
