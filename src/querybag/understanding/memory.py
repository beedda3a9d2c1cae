"""All that a model remembers of its feedback: the bags, the way to similar queries, and the log's own words."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from querybag.bags.bags import Bags
from querybag.store.columns import Lookup
from querybag.store.lists import Lists
from querybag.store.sketches import Sketches
from querybag.store.vectors import Vectors, unit
from querybag.text import terms
from querybag.text.analyzer import Token
from querybag.understanding.adoption import Adopted
from querybag.understanding.bridge import Bridge
from querybag.understanding.classes import Classes
from querybag.understanding.spelling.vocabulary import Vocabulary
from querybag.understanding.synonyms import Synonyms

LINK_SLACK = 3  # members that a bag counts as having besides its own


def query_grams(tokens: list[Token]) -> np.ndarray:
    """The distinct trigrams of a query's stems, run together so that spacing does not matter."""
    grams = dict.fromkeys(terms.trigrams("".join([token.stem for token in tokens])))
    return np.array([*map(_gram_key, grams)], np.int64)


_gram_key = lru_cache(2**14)(terms.key_of)


@dataclass(frozen=True)
class Memory:
    bags: Bags
    spoken: list[str]  # the languages of the known queries
    languages: np.ndarray  # per known query, its language's key
    vectors: Vectors  # per known query, its base vector
    vector_sketches: Sketches  # empty unless there are many
    centroid_sketches: Sketches
    grams: Lookup  # trigram -> its list
    gram_lists: Lists  # trigram -> known queries, by its share of their unit tf-idf vector
    words: Vocabulary  # the log's words that are neither the catalog's nor typos
    terms: Lookup  # a stem or pair -> the known queries that have it
    slips: dict[str, str]  # "language:word" of the catalog's -> the word that its queries' bags show to be meant
    typo_share: float  # of the log's words that the catalog lacks
    bridge: Bridge
    links: Lists  # document -> its queries, weighted down by the size of their bags
    spreads: np.ndarray  # per document, the length of the sum of its queries' vectors
    loudness: np.ndarray  # per known query, the factor on its bag's shares when it votes as a neighbour
    trust: np.ndarray  # per known query, 0 to 1, by its evidence
    labels: Lists  # known query -> values, by the share of its bag that has each
    signatures: np.ndarray
    classes: Classes
    synonyms: Synonyms
    adopted: Adopted  # empty until the index is enriched

    def gram_similarity(self, tokens: list[Token]) -> np.ndarray:
        """The tf-idf cosine between a query's trigrams and each known query's."""
        lists = self.grams[query_grams(tokens)]
        return self.gram_lists.total(lists, unit(gram_rarity(self.gram_lists.sizes(lists), self.gram_lists.width)))


def gram_rarity(frequencies: np.ndarray, queries: int) -> np.ndarray:
    return np.log((queries + 2) / (frequencies + 1))


def link_weights(sizes: np.ndarray) -> np.ndarray:
    """Sharing a bag says less about two documents the larger the bag is."""
    return ((sizes + LINK_SLACK) ** -0.5).astype(np.float32)
