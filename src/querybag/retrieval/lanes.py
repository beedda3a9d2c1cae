"""The lanes: words, vectors and bags. Together they give the window that the ranker orders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from querybag.retrieval.nearest import Nearest
from querybag.retrieval.words import Words
from querybag.store.lists import among, union
from querybag.store.vectors import top
from querybag.text.analyzer import Token

# How many documents each lane puts in the window. Each one costs the ranker a few microseconds.
WORD_DEPTH, VECTOR_DEPTH, MIXED_DEPTH, BAG_DEPTH = 35, 25, 50, 35
WORD_SHARE = 0.5  # in the first-stage score: what the best word match adds to a cosine
NEAREST = 100  # how many of the first stage's best are kept in order

Lanes = tuple[tuple[str, np.ndarray], ...]
"""The rows that each lane found. A lane may stand more than once."""


class Retrieved(NamedTuple):
    window: np.ndarray  # rows, ascending
    complete: np.ndarray  # rows, ascending: those with all of the query's words
    leading: np.ndarray  # the first stage's best, in order
    first_stage: Callable[[np.ndarray], np.ndarray]  # the score of any rows
    hopeful: Callable[[np.ndarray], np.ndarray]  # of any ascending rows, those that may score best
    lanes: Lanes

    def best_of(self, rows: np.ndarray, depth: int) -> np.ndarray:
        rows = self.hopeful(rows)
        return rows[top(self.first_stage(rows), depth, -np.inf)]

    def adding(self, lane: str, rows: np.ndarray, depth: int) -> Retrieved:
        """With the best of some more ascending rows in the window."""
        best = self.best_of(rows, depth)
        return self._replace(window=union(self.window, best), lanes=(*self.lanes, (lane, best)))


def retrieve(
    nearest: Nearest, tokens: list[Token], vector: np.ndarray, bag_keys: np.ndarray, near: np.ndarray | None
) -> Retrieved:
    """`bag_keys` are the keys of the ids that the bags vote for most, which need not all be listed.

    `near` are the rows that were nearest when the generation was made, if those are known.
    """
    generation = nearest.generation
    words, vectors = Words(generation, tokens), generation.documents.vectors
    rows, scores = words.best(
        NEAREST, generation.listed, nearest.rows(vector) if near is None else nearest.renewed(near)
    )
    by_words, cosines = top(scores, WORD_DEPTH), vectors.dot(vector, rows)
    word_scale = WORD_SHARE / scores[by_words[0]] if len(by_words) else 0
    by_both = rows[top(cosines + word_scale * scores, NEAREST, -np.inf)]
    by_bag = generation.rows[bag_keys]
    lanes = (
        ("words", rows[by_words]),
        ("vector", rows[top(cosines, VECTOR_DEPTH, -np.inf)]),
        ("words and vector", by_both[:MIXED_DEPTH]),
        ("bags", by_bag[by_bag >= 0][:BAG_DEPTH]),
    )

    def hopeful(given: np.ndarray) -> np.ndarray:
        kept = nearest.among(vector, given)
        return given if kept is given else union(kept, rows[among(rows, given)])

    return Retrieved(
        union(*[found for _, found in lanes]),
        generation.having(token.stem for token in tokens),
        by_both,
        lambda rows: vectors.dot(vector, rows) + word_scale * words.scores(rows),
        hopeful,
        lanes,
    )
