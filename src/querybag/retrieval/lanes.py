"""The lanes: words, vectors and bags. Together they give the window that the ranker orders."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from querybag.retrieval.generation import Generation
from querybag.store.lists import among, union
from querybag.store.vectors import top
from querybag.text import terms
from querybag.text.analyzer import Token

PAIR_WEIGHT, EXTRA_WEIGHT = 0.25, 0.3  # beside a word's 1
COMPOUND_WEIGHT = 0.8  # a pair that the catalog also writes as one word: "bath tub" asks for "bathtub"
# How many documents each lane puts in the window. Each one costs the ranker a few microseconds.
WORD_DEPTH, VECTOR_DEPTH, MIXED_DEPTH, BAG_DEPTH = 50, 40, 60, 40
WORD_SHARE = 0.5  # in the first-stage score: what the best word match adds to a cosine
NEAREST = 100  # this many of the first stage's best belong to the match set, whatever words they lack
EXACT_DOCUMENTS = 10_000  # a larger catalog's vectors would push the encoder out of the processor's cache
SHORTLIST = 800  # the rows whose cosine is then taken exactly


@dataclass(frozen=True)
class Retrieved:
    """The match set is the window and the other matches."""

    window: np.ndarray  # rows, ascending
    matches: np.ndarray  # rows, ascending: those with all of the query's words, and the first stage's best
    complete: np.ndarray  # rows, ascending: those with all of its words
    leading: np.ndarray  # the first stage's best, in order
    first_stage: Callable[[np.ndarray], np.ndarray]  # the score of any rows

    def adding(self, rows: np.ndarray, depth: int) -> "Retrieved":
        """With the best of some more rows among the matches, and the very best in the window."""
        best = rows[top(self.first_stage(rows), NEAREST, -np.inf)]
        return replace(self, window=union(self.window, best[:depth]), matches=union(self.matches, best))

    def rest(self) -> np.ndarray:
        return self.matches[~among(self.matches, self.window)]


def word_scores(generation: Generation, tokens: list[Token]) -> np.ndarray:
    """BM25F of every row, over the query's stems, pairs, quantities and model numbers."""
    weights = dict.fromkeys(terms.extras(tokens), EXTRA_WEIGHT)
    for pair in terms.pairs(tokens):
        weights[pair] = COMPOUND_WEIGHT if generation.stems.get(terms.key_of(pair)) else PAIR_WEIGHT
    weights |= {token.stem: 1.0 for token in tokens}
    keys, factors = terms.keys_of(weights), list(weights.values())
    return generation.postings.total(generation.terms[keys], generation.statistics.rarity(keys) * factors)


def retrieve(
    generation: Generation, tokens: list[Token], vector: np.ndarray, bag_keys: np.ndarray, bag_weights: np.ndarray
) -> Retrieved:
    """`bag_keys` are the keys of ids, which need not all be listed."""
    words, vectors = word_scores(generation, tokens), generation.documents.vectors
    by_words = top(words, NEAREST)
    word_scale = WORD_SHARE / words[by_words[0]] if len(by_words) else 0
    if len(generation) <= EXACT_DOCUMENTS:
        rows, cosines = np.arange(len(generation)), vectors.dot(vector)
    else:
        rows = union(by_words, generation.sketches.shortlist(vector, SHORTLIST))
        cosines = vectors.dot(vector, rows)
    by_vector = rows[top(cosines, VECTOR_DEPTH, -np.inf)]
    by_both = rows[top(cosines + word_scale * words[rows], NEAREST, -np.inf)]
    by_bag = generation.rows[bag_keys[top(bag_weights, 2 * BAG_DEPTH)]]  # deeper, as some will have departed
    window = union(by_words[:WORD_DEPTH], by_vector, by_both[:MIXED_DEPTH], by_bag[by_bag >= 0][:BAG_DEPTH])
    complete = generation.having(token.stem for token in tokens)
    return Retrieved(
        window,
        union(complete, by_both),
        complete,
        by_both,
        lambda rows: vectors.dot(vector, rows) + word_scale * words[rows],
    )
