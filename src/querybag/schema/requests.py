"""A search's arguments, checked once. The filter is checked against the index's own fields, where it is read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypedDict

from querybag.schema import settings
from querybag.schema.errors import InputError


class Options(TypedDict, total=False):
    """What `search_many` and `explain` pass on to `search`."""

    filter: Any
    facets: Collection[str] | None
    facet_size: int
    sort: str | Collection[str] | None
    collapse: bool
    highlight: bool
    explain: bool
    language: str | None
    without: Collection[str]
    engine_query: Any


@dataclass(frozen=True)
class Request:
    query: str
    k: int = 10
    offset: int = 0
    mode: str = "best"
    filter: Any = None
    facets: Any = None
    facet_size: int = settings.MAX_FACET_SIZE
    sort: Any = None
    collapse: bool = True
    highlight: bool = False
    explain: bool = False
    language: str | None = None
    without: Any = ()
    engine_query: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.engine_query, Mapping | None):
            raise InputError("engine_query must be a dict: the body of a search, or its query.")
        if self.mode not in (*settings.MODES, *settings.ENGINE_MODES):
            raise InputError(
                f"mode is {self.mode!r:.60}. Use one of: "
                f"{', '.join(settings.MODES)}; "
                f"or with an engine: {', '.join(settings.ENGINE_MODES)}."
            )
        most, counts = settings.MAX_RESULTS, (self.k, self.offset)
        if not all(isinstance(n, Integral) and n >= 0 for n in counts) or sum(counts) > most:
            raise InputError(f"k and offset must be whole numbers from 0, and at most {most:,} together.")
        if (self.explain or self.highlight) and self.k > settings.MAX_EXPLAINED:
            raise InputError(f"With explain or highlight, k can be at most {settings.MAX_EXPLAINED:,}.")
        checked = {
            "query": checked_query(self.query),
            "k": int(self.k),
            "offset": int(self.offset),
            "facets": _names("facets", self.facets, settings.MAX_FACETS),
            "facet_size": checked_count("facet_size", self.facet_size, settings.MAX_FACET_SIZE),
            "sort": _names("sort", self.sort, settings.MAX_SORTS),
            "without": _names("without", self.without, len(settings.PARTS)),
        }
        vars(self).update(checked)
        if any(part not in settings.PARTS for part in self.without):
            raise InputError(f"without is {self.without!r:.60}. Use any of: {', '.join(settings.PARTS)}.")


def checked_query(query: str) -> str:
    if not isinstance(query, str):
        raise InputError(f"A query must be a string, not {type(query).__name__}.")
    if len(query) > settings.MAX_QUERY_CHARACTERS:
        raise InputError(f"The query has {len(query):,} characters. The limit is {settings.MAX_QUERY_CHARACTERS:,}.")
    return query.encode(errors="replace").decode()


def checked_count(name: str, count: int, most: int) -> int:
    if not isinstance(count, Integral) or not 0 <= count <= most:
        raise InputError(f"{name} is {count!r:.60}. Give a whole number from 0 to {most:,}.")
    return int(count)


def _names(argument: str, given: object, most: int) -> list[str]:
    names: list[Any] = (
        list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] if given else []
    )
    if not all(isinstance(name, str) for name in names) or len(set(names)) > most:
        raise InputError(f"{argument} takes a name, or a list of at most {most}.")
    return list(dict.fromkeys(names))
