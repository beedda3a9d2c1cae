"""Which candidates match a query, which are only related to it, and which have nothing to do with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.ranking.columns import places
from querybag.retrieval.conditions import Condition
from querybag.retrieval.nearest import Nearest
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import NOTHING, Scored
from querybag.store.compiled import compiled
from querybag.understanding.floors import Floors
from querybag.understanding.interpreter import Interpreter, Wording

MARGIN = 3.5  # behind the best score; on held-out queries, a document there is relevant an eighth as often
BESIDE_FULL_MARGIN = 2.3  # where some documents have every word, the others are less needed
COSINE_MARGIN = 0.15  # how far behind the nearest a document still counts as near
MIN_COVER = 0.5  # of the query's words, by their rarity
MIN_GRAMS, MIN_LETTERS = 0.6, 5  # of the trigrams of a query that has no known word
MIN_QUERY_COSINE = 0.7  # between the query and one that led to the document
MIN_BAG_COSINE = 0.5  # to the centroid of the query's bag, or of its neighbours'
MIN_RELATED_COSINE = 0.35  # either of those two, for a related document
# Of the largest share in the query's own bag: for one click and for several. So a stray click makes no match.
ONE_CLICK_SHARE, CLICKS_SHARE = 0.5, 0.1
FIRST_PAGE = 10
_COSINE, _OWN_COSINE, _NEIGHBOURS = places(("cosine_corrected", "cosine_own", "cosine_neighbours"))
_QUERY, _COVER, _GRAMS, _OWN, _JUDGED, _EVIDENCE = places(
    ("query_nearest", "cover", "cover_grams", "own", "judged", "evidence")
)


@dataclass(frozen=True)
class Plausibility:
    search: Nearest
    floors: Floors
    has_word: bool  # whether the query has any word that is known
    has_letters: bool  # whether it has a run of letters long enough that a title's trigrams say something
    condition: Condition | None = None  # the filter, for another store's vector lane

    @classmethod
    def of(cls, wording: Wording, interpreter: Interpreter, search: Nearest) -> Self:
        has_letters = any(len(set(token.word)) >= MIN_LETTERS and not token.is_number for token in wording.tokens)
        return cls(search, interpreter.model.catalog.floors, interpreter.has_word(wording), has_letters)

    @property
    def related(self) -> float:
        return self.floors.related if self.has_word else self.floors.unknown

    @property
    def match(self) -> float:
        return self.floors.match if self.has_word else self.floors.unknown

    def of_window(self, matrix: np.ndarray, scores: np.ndarray, full: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the ranker's candidates match, and which are plausible. `full` ones have every required word."""
        return _judged(matrix.T, scores, full, self.match, self.related, self.has_word, self.has_letters)

    def nearest(self, vector: np.ndarray, base: np.ndarray, allowed: np.ndarray) -> Scored:
        """The allowed rows that are plausible by the `base` vector, with their cosines to `vector`."""
        if not self.has_word:
            return NOTHING
        generation, rows = self.search.generation, self.search.rows(vector, allowed, self.condition)
        return generation.nearest_of(
            vector, rows[generation.documents.vectors.dot(base, rows) >= self.related], MAX_RELATED
        )


@compiled
def _judged(
    table: np.ndarray,
    scores: np.ndarray,
    full: np.ndarray,
    match: float,
    related: float,
    has_word: bool,
    has_letters: bool,
) -> tuple[np.ndarray, np.ndarray]:
    matching, plausible = np.empty(len(scores), np.bool_), np.empty(len(scores), np.bool_)
    near_query, near_bags, largest, best, margin = match, MIN_BAG_COSINE, 0.0, -np.inf, MARGIN
    for place, own in enumerate(table.T):
        near_query = max(near_query, own[_COSINE] - COSINE_MARGIN)
        near_bags = max(near_bags, max(own[_OWN_COSINE], own[_NEIGHBOURS]) - COSINE_MARGIN)
        largest, best = max(largest, own[_OWN]), max(best, scores[place])
        margin = BESIDE_FULL_MARGIN if full[place] else margin
    for place, own in enumerate(table.T):
        cosine, cover, share = own[_COSINE], own[_COVER], own[_OWN]
        least = CLICKS_SHARE if share * (own[_EVIDENCE] + 1) > 1.5 else ONE_CLICK_SHARE
        chosen = (share > 0 and share >= least * largest) or own[_JUDGED] > 0
        if has_word:
            linked = own[_QUERY] * (share == 0)  # the query's own clicks have had their say
            like_bags = max(own[_OWN_COSINE], own[_NEIGHBOURS])
            near = cosine >= near_query or like_bags >= near_bags or cover >= MIN_COVER or linked >= MIN_QUERY_COSINE
            akin = cosine >= related or cover > 0 or max(linked, like_bags) >= MIN_RELATED_COSINE
        else:
            near = akin = cosine >= match or (own[_GRAMS] >= MIN_GRAMS and has_letters)
        matching[place] = full[place] or chosen or (near and scores[place] >= best - margin)
        plausible[place] = akin or matching[place] or share > 0
    return with_better(matching, scores, plausible), plausible


@compiled
def with_better(matching: np.ndarray, scores: np.ndarray, plausible: np.ndarray) -> np.ndarray:
    """What ranks on the first page above a match is a match too. So the match set never spoils that page."""
    found, least = matching.copy(), np.inf
    for place, score in enumerate(scores):
        least = min(least, score) if matching[place] else least
    for place, score in enumerate(scores):
        if plausible[place] and not matching[place] and score >= least:
            better = 0
            for other in range(len(scores)):
                better += plausible[other] & (scores[other] > score)
            found[place] = better < FIRST_PAGE
    return found
