"""Overlap@10: of the ten documents nearest to a query's vector, the share that the vector lane finds.

The lane takes the cosines of its shortlist and of the best matches by words. Those are the ones that clusters
miss most: a rare word draws a query's vector to documents that have little else in common.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from querybag.retrieval.lanes import NEAREST
from querybag.retrieval.nearest import EXACT, Effort, Nearest
from querybag.retrieval.words import Words
from querybag.search.searcher import Searcher
from querybag.store.vectors import top
from querybag.understanding.composing import title_phrases
from querybag.understanding.interpreter import Meaning

DEPTH, QUERIES = 10, 500
SHORTLISTS = (150, 200, 300, 400, 600, 800, 1200, 1600, 3200)  # the window takes its deeper candidates from it too
SHARES = tuple(round(2 ** (step / 3), 4) for step in range(-21, 1))
SHORTLIST_LOSS = 1 / 3  # of what may be missed, the part that is left to the shortlist


def own_queries(searcher: Searcher, logged: Iterable[str], count: int) -> list[str]:
    """Logged queries, and as far as those are too few, a few words from titles."""
    queries = list(dict.fromkeys(logged))
    queries = [queries[place] for place in np.random.default_rng(0).permutation(len(queries))[:count]]
    lacking = count - len(queries)
    invented = title_phrases(searcher.generation, 4 * lacking, (1, 3))
    return (
        queries
        + [text for text, tokens in invented.items() if tokens and not any(t.is_number for t in tokens)][:lacking]
    )


class Trial:
    """Some queries that have a word, with what exact search finds for them."""

    def __init__(self, searcher: Searcher, queries: list[str]) -> None:
        interpreter, self._generation = searcher.interpreter, searcher.generation
        wordings = (interpreter.read(query, None) for query in queries)
        self.meanings = [interpreter.understand(wording) for wording in wordings if wording.tokens]
        vectors, listed = self._generation.documents.vectors, self._generation.listed
        self._tenths = [_best(vectors.dot(own.vector)[listed])[-1] for own in self.meanings]

    def cosines(self, meaning: Meaning, effort: Effort) -> np.ndarray:
        """Of the nearest that are found."""
        near = Nearest(self._generation, effort).rows(meaning.vector)
        rows, _ = Words(self._generation, meaning.wording.tokens).best(NEAREST, self._generation.listed, near)
        return _best(self._generation.documents.vectors.dot(meaning.vector, rows))

    def overlaps(self, effort: Effort) -> np.ndarray:
        """By their cosines, so that one twin is as good as another."""
        asked = zip(self.meanings, self._tenths, strict=True)
        return np.array([(self.cosines(meaning, effort) >= tenth).mean() for meaning, tenth in asked])

    def tuned(self, level: float) -> Effort:
        """The least effort whose overlap is above `level` by its standard error."""
        overlaps = cache(self.overlaps)

        def reaches(effort: Effort, least: float) -> bool:
            return bool(overlaps(effort).mean() - overlaps(effort).std() / len(self.meanings) ** 0.5 >= least)

        ample = 1 - SHORTLIST_LOSS * (1 - level)
        count = next((count for count in SHORTLISTS if reaches(Effort(1.0, count), ample)), SHORTLISTS[-1])
        if not reaches(Effort(1.0, count), level):
            return EXACT
        effort = Effort(SHARES[bisect_left(SHARES, True, key=lambda own: reaches(Effort(own, count), level))], count)
        return replace(effort, overlap=float(overlaps(effort).mean()))


def _best(cosines: np.ndarray) -> np.ndarray:
    return cosines[top(cosines, DEPTH, -np.inf)]


def tuned_effort(searcher: Searcher, logged: Iterable[str]) -> Effort:
    level = searcher.generation.settings.vector_overlap
    if level == 1:
        return EXACT
    if not len(searcher.generation.sketches):
        return Effort()
    queries = own_queries(searcher, logged, QUERIES)
    return Trial(searcher, queries).tuned(level) if queries else EXACT
