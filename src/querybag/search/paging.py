"""A match set to one page: filter, count, sort, collapse, and top up with related documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap

import numpy as np

from querybag.retrieval.conditions import read_filter
from querybag.retrieval.facets import count_values
from querybag.retrieval.fields import Column, column_of
from querybag.retrieval.filters import all_passing, passing
from querybag.retrieval.generation import Generation
from querybag.schema.requests import Request
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import Matches, Scored
from querybag.store.lists import among, union

Key = Callable[[np.ndarray], np.ndarray]  # of some places; least first
_SORTED_WHOLE = 64


@dataclass(frozen=True)
class Page:
    rows: np.ndarray
    scores: np.ndarray
    variants: np.ndarray  # for each row that matches, the matches that it stands for; the other rows are related
    total: int
    facets: dict[str, dict[str, int]]


class Pager:
    """It checks a request's fields before any searching is done."""

    def __init__(self, request: Request, generation: Generation) -> None:
        columns = generation.columns
        self._request, self._generation = request, generation
        self._filter = read_filter(request.filter, columns)
        self._facets = {name: column_of(columns, name, "facet") for name in request.facets}
        self._sorts = [(column_of(columns, key.removeprefix("-"), "sort"), key.startswith("-")) for key in request.sort]
        self._groups = columns["group"] if request.collapse and len(columns["group"].cells) else None

    def page(self, matches: Matches) -> Page:
        request, passed = self._request, self.passes(matches.rows).nonzero()[0]
        rows = matches.rows[passed]
        groups = self.groups(rows)
        sizes = None if groups is None else np.bincount(groups)
        places = self.ordered(matches, passed, groups, request.offset + request.k)[request.offset :]
        total = len(rows) if sizes is None else int(np.count_nonzero(sizes))
        variants = np.ones(len(places), np.int64) if sizes is None or groups is None else sizes[groups[places]]
        facets = {name: count_values(own, rows, groups, request.facet_size) for name, own in self._facets.items()}
        rows, scores = rows[places], matches.scores_of(passed[places])
        if not request.offset and total < request.k:
            related, nearness = self._related(matches, rows, min(request.k - total, MAX_RELATED))
            nearness = np.minimum.accumulate(np.minimum(nearness, scores.min(initial=np.inf)))
            rows, scores = np.append(rows, related), np.append(scores, nearness)
        return Page(rows, scores, variants, total, facets)

    def passes(self, rows: np.ndarray) -> np.ndarray:
        return passing(self._filter, self._generation.columns, rows) if self._filter else np.ones(len(rows), bool)

    def groups(self, rows: np.ndarray) -> np.ndarray | None:
        """A number for each row, the same for the variants of one product. None if nothing is collapsed."""
        if self._groups is None:
            return None
        numbers, (owners, cells) = rows.astype(np.int64) + len(self._groups.names), self._groups.entries(rows)
        numbers[owners] = cells
        return numbers

    def ordered(self, matches: Matches, passed: np.ndarray, groups: np.ndarray | None, count: int) -> np.ndarray:
        """Among the places `passed` of the matches, the places of the first `count`, each the first of its group."""
        rows, bounds = matches.rows[passed], matches.scores[passed]

        def by_field(column: Column, descending: bool) -> Key:
            return lambda places: column.sort_keys(rows[places], descending=descending)

        def first(by_score: Key) -> np.ndarray:
            keys = [*starmap(by_field, self._sorts), by_score, lambda places: self._generation.by_id(rows[places])]
            depth = count
            while True:
                places = _first(np.arange(len(rows)), keys, depth)
                if groups is not None:
                    places = places[np.sort(np.unique(groups[places], return_index=True)[1])]
                if len(places) >= count or depth >= len(rows):
                    return places[:count]
                depth *= 8

        if not self._sorts:  # after a sort, only its ties are scored in any case
            places = first(lambda places: -bounds[places])
            if not (len(matches.bounded) and among(rows[places], matches.bounded).any()):
                return places
        return first(lambda places: -matches.scores_of(passed[places]))

    def _related(self, matches: Matches, shown: np.ndarray, count: int) -> Scored:
        """The candidates that were ranked anyway, and if those are too few, the nearest of all that pass the filter."""
        barred, (rows, scores) = union(matches.rows, *(removed for _, removed in matches.removed)), matches.spare
        usable = ~among(rows, barred) & self.passes(rows)
        related = self._others(rows[usable], scores[usable], shown, count)
        if len(related[0]) == count:
            return related
        allowed = self._generation.listed.copy()
        allowed[rows] = allowed[barred] = False
        if self._filter:
            allowed &= all_passing(self._filter, self._generation)
        more = self._others(*matches.nearest(allowed), np.append(shown, related[0]), count - len(related[0]))
        return np.append(related[0], more[0]), np.append(related[1], more[1])

    def _others(self, rows: np.ndarray, scores: np.ndarray, shown: np.ndarray, count: int) -> Scored:
        """The best of some rows, but no variant of what is shown."""
        order = np.lexsort((self._generation.by_id(rows), -scores))
        if (groups := self.groups(np.append(shown, rows[order]))) is not None:
            firsts = np.sort(np.unique(groups, return_index=True)[1])
            order = order[firsts[firsts >= len(shown)] - len(shown)]
        return rows[order[:count]], scores[order[:count]]


def _first(places: np.ndarray, keys: Sequence[Key], count: int) -> np.ndarray:
    """The first `count` by some keys, of which the last has no ties. Only those are sorted."""
    if not count:
        return places[:0]
    if len(places) > max(count, _SORTED_WHOLE):
        values = keys[0](places)
        cut = np.partition(values, count - 1)[count - 1]
        before = places[values < cut]
        places = np.append(before, _first(places[values == cut], keys[1:] or keys, count - len(before)))
    return places[np.lexsort([key(places) for key in reversed(keys)])[:count]]
