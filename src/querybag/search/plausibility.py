"""Which candidates match a query, which are only related to it, and which have nothing to do with it."""

from dataclasses import dataclass

import numpy as np

from querybag.ranking.columns import PLACE
from querybag.retrieval.generation import Generation
from querybag.retrieval.lanes import near_rows
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import NOTHING, Scored
from querybag.store.vectors import top
from querybag.understanding.floors import Floors

MARGIN = 2.3  # in log odds: a match that lacks a word is at least a tenth as likely as the best
MIN_COVER = 0.5  # of the query's words, by their rarity
MIN_GRAMS = 0.6  # of the trigrams of a query that has no known word
MIN_QUERY_COSINE = 0.7  # between the query and one that led to the document
MIN_OWN_SHARE = 0.1  # of the largest in the query's own bag, so that a stray click makes no match
FIRST_PAGE = 10


@dataclass(frozen=True)
class Plausibility:
    generation: Generation
    floors: Floors
    has_word: bool  # whether the query has any word that is known

    @property
    def related(self) -> float:
        return self.floors.related if self.has_word else self.floors.unknown

    @property
    def match(self) -> float:
        return self.floors.match if self.has_word else self.floors.unknown

    def of_window(self, matrix: np.ndarray, scores: np.ndarray, full: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the ranker's candidates match, and which are plausible. `full` ones have every required word."""
        cosine, cover, own = (matrix[:, PLACE[name]] for name in ("cosine_corrected", "cover", "own"))
        chosen = (own > 0) & (own >= MIN_OWN_SHARE * own.max()) | (matrix[:, PLACE["judged"]] > 0)
        if self.has_word:
            linked = matrix[:, PLACE["query_nearest"]]
            near = (cosine >= self.match) | (cover >= MIN_COVER) | (linked >= MIN_QUERY_COSINE)
            plausible = near | (cosine >= self.related) | (cover > 0) | (linked >= self.match)
        else:
            near = plausible = (cosine >= self.match) | (matrix[:, PLACE["cover_grams"]] >= MIN_GRAMS) & full.any()
        matching = full | chosen | near & (scores >= scores.max() - MARGIN)
        plausible = plausible | matching | (own > 0)
        return with_better(matching, scores, plausible), plausible

    def nearest(self, vector: np.ndarray, base: np.ndarray, allowed: np.ndarray) -> Scored:
        """The allowed rows that are plausible by the `base` vector, with their cosines to `vector`."""
        if not self.has_word:
            return NOTHING
        vectors, rows = self.generation.documents.vectors, near_rows(self.generation, vector, allowed)
        rows = rows[vectors.dot(base, rows) >= self.related]
        cosines = vectors.dot(vector, rows)
        best = top(cosines, MAX_RELATED, -np.inf)
        return rows[best], cosines[best].astype(np.float64)


def with_better(matching: np.ndarray, scores: np.ndarray, plausible: np.ndarray) -> np.ndarray:
    """What ranks on the first page above a match is a match too. So the match set never spoils that page."""
    if not matching.any():
        return matching
    page = np.sort(scores[plausible])[-FIRST_PAGE:]
    return matching | plausible & (scores >= max(page[0], scores[matching].min()))
