"""The lanes: words, vectors and bags. Together they give the window that the ranker orders."""

from dataclasses import dataclass

import numpy as np

from querybag.retrieval.generation import Generation
from querybag.store.vectors import top
from querybag.text import terms
from querybag.text.analyzer import Token

PAIR_WEIGHT, EXTRA_WEIGHT = 0.25, 0.3  # beside a word's 1
# How many documents each lane puts in the window. Each one costs the ranker a few microseconds.
WORD_DEPTH, VECTOR_DEPTH, MIXED_DEPTH, BAG_DEPTH = 50, 40, 60, 40
WORD_SHARE = 0.5  # in the first-stage score: what the best word match adds to a cosine
NEAREST = 100  # this many of the first stage's best belong to the match set, whatever words they lack


@dataclass(frozen=True)
class Retrieved:
    window: np.ndarray  # rows, ascending
    rest: np.ndarray  # the other rows of the match set, ascending
    first_stage: np.ndarray  # a score for every row


def word_scores(generation: Generation, tokens: list[Token]) -> np.ndarray:
    """BM25F of every row, over the query's stems, pairs, quantities and model numbers."""
    kinds = ((terms.extras(tokens), EXTRA_WEIGHT), (terms.pairs(tokens), PAIR_WEIGHT), ([t.stem for t in tokens], 1.0))
    weights = {term: weight for found, weight in kinds for term in found}
    keys = terms.keys_of(weights)
    factors = generation.statistics.rarity(keys) * np.array(list(weights.values()))
    return generation.postings.total(generation.terms[keys], factors)


def retrieve(
    generation: Generation, tokens: list[Token], vector: np.ndarray, bag_keys: np.ndarray, bag_weights: np.ndarray
) -> Retrieved:
    """`bag_keys` are the keys of ids, which need not all be listed."""
    words, cosines = word_scores(generation, tokens), generation.documents.vectors.dot(vector)
    by_words = top(words, WORD_DEPTH)
    first_stage = cosines + words * (WORD_SHARE / words[by_words[0]]) if len(by_words) else cosines
    nearest = top(first_stage, NEAREST, -np.inf)
    by_bag = generation.rows[bag_keys[top(bag_weights, 3 * BAG_DEPTH)]]  # deeper, as some will have departed
    lanes = [by_words, top(cosines, VECTOR_DEPTH, -np.inf), nearest[:MIXED_DEPTH], by_bag[by_bag >= 0][:BAG_DEPTH]]
    window = np.unique(np.concatenate(lanes))
    complete = generation.postings.common(generation.terms[terms.keys_of(token.stem for token in tokens)])
    return Retrieved(window, np.setdiff1d(np.append(complete, nearest), window), first_stage)
