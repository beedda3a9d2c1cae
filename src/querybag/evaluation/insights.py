"""What the log shows: broad, failing and zero-result queries, equivalence classes and synonyms."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import BroadQuery, ClassMember, FailingQuery, Insights, MinedSynonym, ZeroResultQuery
from querybag.schema.requests import Request
from querybag.schema.results import Understanding
from querybag.search.searcher import Searcher

BROAD_SHARE, MIN_BROAD_VOTES = 0.25, 5  # the broadest quarter of the queries with votes enough to tell
FAILING_SHARE = 0.5  # of the site's own rate of success
_RESCUES = {"corrected": "corrected to {}", "expanded": "expanded {}", "relaxed": "dropped {}"}


def find_insights(searcher: Searcher, limit: int, progress: Progress) -> Insights:
    """Each list has the `limit` rows that matter most."""
    finders = tracked((_broad, _failing, _zero_results, _classes, _synonyms), "Finding insights", progress)
    lists: list[Any] = [list(islice(find(searcher), limit)) for find in finders]
    return Insights(*lists)


def _meaning(searcher: Searcher, query: str, language: str) -> Understanding:
    return searcher.reader.describe(searcher.reader.read(Request(query, language=language)))


def _searches(searcher: Searcher) -> np.ndarray:
    """Of each query that has a bag."""
    usage = searcher.snapshot.model.usage
    return np.append(usage.searches, 0)[usage.rows[searcher.interpreter.model.memory.bags.query_keys]]


def _broad(searcher: Searcher) -> Iterator[BroadQuery]:
    bags, searches = searcher.interpreter.model.memory.bags, _searches(searcher)
    rows = np.flatnonzero(bags.votes >= MIN_BROAD_VOTES)
    if len(rows):
        rows = rows[bags.specificity[rows] <= np.quantile(bags.specificity[rows], BROAD_SHARE)]
    for row in rows[np.lexsort((bags.specificity[rows], -searches[rows]))]:
        meaning = _meaning(searcher, bags.queries[row], bags.languages[row])
        offer = f"{meaning.hint.kind}: {', '.join(meaning.hint.options)}" if meaning.hint.options else ""
        if meaning.hint.kind != "hero":
            yield BroadQuery(meaning.query, int(searches[row]), meaning.specificity, meaning.journey, offer)


def _failing(searcher: Searcher) -> Iterator[FailingQuery]:
    usage = searcher.snapshot.model.usage
    typical = usage.successes.sum() / max(usage.searches.sum(), 1)
    rows = np.flatnonzero(usage.successes <= FAILING_SHARE * typical * usage.searches)
    for row in rows[np.argsort((usage.successes - usage.searches)[rows], kind="stable")]:
        meaning, searches = _meaning(searcher, usage.queries[row], usage.languages[row]), int(usage.searches[row])
        instead = meaning.equivalents[0].query if meaning.equivalents else ""
        instead = instead or (meaning.corrected if meaning.corrected != meaning.query else "")
        yield FailingQuery(meaning.query, searches, int(usage.successes[row]) / searches, instead)


def _zero_results(searcher: Searcher) -> Iterator[ZeroResultQuery]:
    """No document has all of their words as typed, so an engine that asks for all finds nothing."""
    usage = searcher.snapshot.model.usage
    for row, (query, language) in enumerate(zip(usage.queries, usage.languages, strict=True)):
        typed = searcher.interpreter.read(query, language, corrected=False).typed
        if not len(searcher.generation.having(token.stem for token in typed)):
            results = searcher.search(Request(query, 1, language=language))
            done = "; ".join(
                _RESCUES[action.kind].format(action.detail) for action in results.actions if action.kind in _RESCUES
            )
            best = searcher.generation.title_of(results.hits[0].id) if results.hits else ""
            yield ZeroResultQuery(query, int(usage.searches[row]), done, best)


def _classes(searcher: Searcher) -> Iterator[ClassMember]:
    memory, searches = searcher.interpreter.model.memory, _searches(searcher)
    members, queries = memory.classes.members, memory.bags.queries
    leaders = np.flatnonzero(np.diff(members.offsets) > 1)
    for leader in leaders[np.argsort(-np.bincount(memory.classes.canonical, searches)[leaders], kind="stable")]:
        for row, similarity in list(zip(*members[leader], strict=True))[1:]:
            yield ClassMember(queries[leader], queries[row], float(similarity), int(searches[row]))


def _synonyms(searcher: Searcher) -> Iterator[MinedSynonym]:
    synonyms = searcher.interpreter.model.memory.synonyms
    for at in np.argsort(synonyms.lists.items):  # entries are numbered by their support
        entry = synonyms.lists.items[at]
        yield MinedSynonym(synonyms.sources[entry], synonyms.targets[entry], float(synonyms.lists.weights[at]))
