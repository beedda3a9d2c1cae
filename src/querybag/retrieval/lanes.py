"""The lanes: words, vectors and bags. Together they give the window that the ranker orders."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from querybag.retrieval.conditions import Condition
from querybag.retrieval.generation import Generation
from querybag.store.lists import union
from querybag.store.vectors import top
from querybag.text import terms
from querybag.text.analyzer import Token

PAIR_WEIGHT, EXTRA_WEIGHT = 0.25, 0.3  # beside a word's 1
COMPOUND_WEIGHT = 0.8  # a pair that the catalog also writes as one word: "bath tub" asks for "bathtub"
# How many documents each lane puts in the window. Each one costs the ranker a few microseconds.
WORD_DEPTH, VECTOR_DEPTH, MIXED_DEPTH, BAG_DEPTH = 50, 40, 60, 40
WORD_SHARE = 0.5  # in the first-stage score: what the best word match adds to a cosine
NEAREST = 100  # how many of the first stage's best are kept in order
EXACT_DOCUMENTS = 10_000  # a larger catalog's vectors would push the encoder out of the processor's cache
SHORTLIST, REMOTE_SHORTLIST = 800, 250  # the rows whose cosine is then taken exactly

Lanes = tuple[tuple[str, np.ndarray], ...]
"""The rows that each lane found. A lane may stand more than once."""
VectorLane = Callable[[str, np.ndarray, int, Condition | None], dict[str, float]]
"""Another store's nearest ids with their cosines, given a space, a vector, how many, and a filter."""


@dataclass(frozen=True)
class Retrieved:
    window: np.ndarray  # rows, ascending
    complete: np.ndarray  # rows, ascending: those with all of the query's words
    leading: np.ndarray  # the first stage's best, in order
    first_stage: Callable[[np.ndarray], np.ndarray]  # the score of any rows
    lanes: Lanes

    def adding(self, lane: str, rows: np.ndarray, depth: int) -> "Retrieved":
        """With the best of some more rows in the window."""
        best = rows[top(self.first_stage(rows), depth, -np.inf)]
        return replace(self, window=union(self.window, best), lanes=(*self.lanes, (lane, best)))


def word_scores(generation: Generation, tokens: list[Token]) -> np.ndarray:
    """BM25F of every row, over the query's stems, pairs, quantities and model numbers."""
    weights = dict.fromkeys(terms.extras(tokens), EXTRA_WEIGHT)
    for pair in terms.pairs(tokens):
        weights[pair] = COMPOUND_WEIGHT if generation.stems.get(terms.key_of(pair)) else PAIR_WEIGHT
    weights |= {token.stem: 1.0 for token in tokens}
    keys, factors = terms.keys_of(weights), list(weights.values())
    scores = generation.postings.total(keys, generation.statistics.rarity(keys) * factors)
    scores[generation.unlisted] = 0
    return scores


def near_rows(
    generation: Generation,
    vector: np.ndarray,
    allowed: np.ndarray,
    lane: VectorLane | None,
    condition: Condition | None = None,
) -> np.ndarray:
    """Rows among which the nearest allowed ones are: all of those if they are few, so no filter is too narrow.

    Another store's `lane` cannot read `allowed`, so it gets the filter behind it as `condition`.
    """
    sketched = len(generation.sketches)
    if lane:
        shortlist = np.sort(generation.rows_of(lane(generation.space, vector, REMOTE_SHORTLIST, condition)))
        shortlist = shortlist[allowed[shortlist] & (shortlist < sketched)]
    elif np.count_nonzero(allowed) <= EXACT_DOCUMENTS:
        return np.flatnonzero(allowed)
    else:
        shortlist = generation.sketches.shortlist(vector, SHORTLIST, allowed)
    return np.append(shortlist, sketched + np.flatnonzero(allowed[sketched:]))


def retrieve(
    generation: Generation,
    tokens: list[Token],
    vector: np.ndarray,
    bag_keys: np.ndarray,
    bag_weights: np.ndarray,
    lane: VectorLane | None,
) -> Retrieved:
    """`bag_keys` are the keys of ids, which need not all be listed."""
    words, vectors = word_scores(generation, tokens), generation.documents.vectors
    by_words = top(words, NEAREST)
    word_scale = WORD_SHARE / words[by_words[0]] if len(by_words) else 0
    rows = union(by_words, near_rows(generation, vector, generation.listed, lane))
    cosines = vectors.dot(vector, rows)
    by_both = rows[top(cosines + word_scale * words[rows], NEAREST, -np.inf)]
    by_bag = generation.rows[bag_keys[top(bag_weights, 2 * BAG_DEPTH)]]  # deeper, as some will have departed
    lanes = (
        ("words", by_words[:WORD_DEPTH]),
        ("vector", rows[top(cosines, VECTOR_DEPTH, -np.inf)]),
        ("words and vector", by_both[:MIXED_DEPTH]),
        ("bags", by_bag[by_bag >= 0][:BAG_DEPTH]),
    )
    return Retrieved(
        union(*(found for _, found in lanes)),
        generation.having(token.stem for token in tokens),
        by_both,
        lambda rows: vectors.dot(vector, rows) + word_scale * words[rows],
        lanes,
    )
