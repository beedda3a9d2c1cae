"""Which candidates match a query, which are only related to it, and which have nothing to do with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.ranking.columns import PLACE
from querybag.retrieval.conditions import Condition
from querybag.retrieval.nearest import Nearest
from querybag.schema.settings import MAX_RELATED
from querybag.search.matches import NOTHING, Scored
from querybag.store.vectors import top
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
_READ = (
    "cosine_corrected",
    "cosine_own",
    "cosine_neighbours",
    "query_nearest",
    "cover",
    "cover_grams",
    "own",
    "judged",
    "evidence",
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
        feature = {name: matrix[:, PLACE[name]] for name in _READ}
        cosine, cover, own = feature["cosine_corrected"], feature["cover"], feature["own"]
        chosen = _is_chosen(own, feature["evidence"]) | (feature["judged"] > 0)
        if self.has_word:
            linked = feature["query_nearest"] * (own == 0)  # the query's own clicks have had their say
            like_bags = np.maximum(feature["cosine_own"], feature["cosine_neighbours"])
            near = _is_near(cosine, self.match) | _is_near(like_bags, MIN_BAG_COSINE)
            near |= (cover >= MIN_COVER) | (linked >= MIN_QUERY_COSINE)
            plausible = (cosine >= self.related) | (cover > 0) | (np.maximum(linked, like_bags) >= MIN_RELATED_COSINE)
        else:
            near = plausible = (cosine >= self.match) | (feature["cover_grams"] >= MIN_GRAMS) & self.has_letters
        matching = full | chosen | near & (scores >= scores.max() - (BESIDE_FULL_MARGIN if full.any() else MARGIN))
        plausible = plausible | matching | (own > 0)
        return with_better(matching, scores, plausible), plausible

    def nearest(self, vector: np.ndarray, base: np.ndarray, allowed: np.ndarray) -> Scored:
        """The allowed rows that are plausible by the `base` vector, with their cosines to `vector`."""
        if not self.has_word:
            return NOTHING
        vectors, rows = (
            self.search.generation.documents.vectors,
            np.sort(self.search.rows(vector, allowed, self.condition)),
        )
        rows = rows[vectors.dot(base, rows) >= self.related]
        cosines = vectors.dot(vector, rows)
        best = top(cosines, MAX_RELATED, -np.inf)
        return rows[best], cosines[best].astype(np.float64)


def _is_near(cosines: np.ndarray, floor: float) -> np.ndarray:
    return cosines >= max(floor, float(cosines.max()) - COSINE_MARGIN)


def _is_chosen(shares: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    least = np.where(shares * (evidence + 1) > 1.5, CLICKS_SHARE, ONE_CLICK_SHARE)
    return (shares > 0) & (shares >= least * shares.max())


def with_better(matching: np.ndarray, scores: np.ndarray, plausible: np.ndarray) -> np.ndarray:
    """What ranks on the first page above a match is a match too. So the match set never spoils that page."""
    if not matching.any():
        return matching
    page = np.sort(scores[plausible])[-FIRST_PAGE:]
    return matching | plausible & (scores >= max(page[0], scores[matching].min()))
