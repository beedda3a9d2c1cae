"""Feedback to a `Memory`. Training does this for several parts of the feedback, so shared work is done once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from querybag.bags.bags import Bags
from querybag.bags.feedback import Feedback
from querybag.bags.weighing import make_bags
from querybag.encoders.encoder import Encoder
from querybag.encoders.query_vectors import QueryVectors
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, silent
from querybag.store.columns import Lookup
from querybag.store.lists import Lists
from querybag.store.sketches import COARSE, Sketches
from querybag.store.vectors import BLOCK, Vectors
from querybag.text import terms
from querybag.text.analyzer import Token, analyze
from querybag.understanding.adoption import Adopted
from querybag.understanding.bridge import Bridge, Spread
from querybag.understanding.classes import Classes, equivalent_pairs
from querybag.understanding.equivalence import signature
from querybag.understanding.interpreter import CatalogLessons
from querybag.understanding.memory import Memory, gram_rarity, link_weights, query_grams
from querybag.understanding.spelling.typos import TypoFinder
from querybag.understanding.synonyms import Synonyms

HALF_TRUST_EVIDENCE = 2.0  # a bag with this much evidence votes at half strength
# Up to this many known queries, a query is compared with all. Beyond, a document speaks for its heaviest only.
EXACT_QUERIES, MAX_LINKS = 6000, 48


class Rememberer:
    """`ids`, `vectors` and the rows of `labels` are the generation's documents in order, then the departed ones."""

    def __init__(
        self,
        generation: Generation,
        ids: Sequence[str],
        vectors: Vectors,
        labels: Any,
        catalog: CatalogLessons,
        encoder: Encoder,
    ) -> None:
        self._generation, self._ids, self._vectors, self._labels = generation, ids, vectors, labels
        self._catalog, self._encoder = catalog, encoder
        self.places = Lookup.of_rows(terms.keys_of(ids))
        self._typos = TypoFinder(generation, catalog.vocabulary, encoder.pieces)
        self._titles = catalog.title_words.of_titles(generation.documents).matrix()
        self._spread = Spread.of(vectors[:: len(vectors) // BLOCK + 1])
        self._analyze = cache(analyze)
        self._grams = cache(lambda text, language: query_grams(self._analyze(text, language)))
        self._signature = cache(
            lambda text, language: signature(
                tokens := self._analyze(text, language), language, catalog.names.find(tokens), generation.statistics
            )
        )
        self._composed = cache(
            lambda text, language: catalog.composer.vector(self._analyze(text, language), catalog.title_words)
        )
        self.encoded = QueryVectors(encoder)

    def tokens(self, bags: Bags) -> list[list[Token]]:
        return [self._analyze(*query) for query in _queries(bags)]

    def bags(self, feedback: Feedback) -> Bags:
        return make_bags(feedback, self._ids, self._vectors, self._generation.settings.half_life_days)

    def labels(self, bags: Bags) -> Lists:
        """Each bag's share of each value."""
        return Lists.of_matrix(bags.members.matrix()[:, :-1] @ self._labels[self.places[bags.keys]])

    def remember(self, feedback: Feedback, progress: Progress = silent, *, adopting: bool = False) -> Memory:
        bags = self.bags(feedback)
        queries, tokens = _queries(bags), self.tokens(bags)
        vectors, is_many = self._bases(queries, progress), len(bags) > EXACT_QUERIES
        grams, gram_lists = _gram_index([self._grams(*query) for query in queries])
        found = [term for query in tokens for term in {*(token.stem for token in query), *terms.pairs(query)}]
        holders = bags.holders.leading(MAX_LINKS) if is_many else bags.holders
        sizes, held = np.diff(bags.members.offsets), holders.matrix().sign()
        largest = np.append(bags.members.weights, 1)[bags.members.offsets[:-1]]
        blocks = [held[start : start + BLOCK] for start in range(0, held.shape[0], BLOCK)]
        spreads = np.concatenate([np.linalg.norm(block @ vectors, axis=1) for block in blocks])
        placed = self._placed(bags)
        stems, typed = _incidence([terms.keys_of({token.stem for token in query}) for query in tokens])
        reached = Lookup.of_rows(stems), (typed @ bags.members.matrix() @ placed).tocsr()
        words, typo_share, slips = self._typos.read_log(bags, tokens, *reached)
        word_uses = (placed @ self._titles).T @ (held / np.sqrt(held.sum(axis=1) + 1)[:, None])
        labels = self.labels(bags)
        filed = labels.matrix().multiply(self._generation.statistics.values.is_category()).tocsr()
        filed.eliminate_zeros()
        languages = terms.keys_of(language for _, language in queries)
        signatures = np.array([self._signature(*query) for query in queries], np.int64).reshape(-1, 3)
        pairs, similarity = equivalent_pairs(bags, vectors, signatures, languages)
        return Memory(
            bags=bags,
            spoken=sorted({language for _, language in queries}),
            languages=languages,
            vectors=(stored := Vectors.of(vectors)),
            vector_sketches=Sketches.above(EXACT_QUERIES, stored, COARSE),
            centroid_sketches=Sketches.above(EXACT_QUERIES, bags.centroids, COARSE),
            grams=grams,
            gram_lists=gram_lists,
            words=words,
            slips=slips,
            typo_share=typo_share,
            bridge=Bridge.fit(vectors, bags.centroids[:], word_uses, filed, self._spread),
            terms=Lookup.of_sums(terms.keys_of(found)),
            links=replace(holders, weights=link_weights(sizes)[holders.items]),
            spreads=spreads.astype(np.float32),
            loudness=(largest**-0.5).astype(np.float32),  # between a vote per bag and a vote per member
            trust=bags.evidence / (bags.evidence + np.float32(HALF_TRUST_EVIDENCE)),
            labels=labels,
            signatures=signatures,
            classes=Classes.of(bags, pairs, similarity),
            synonyms=Synonyms.mine(bags, tokens, pairs, self._generation, self._catalog.vocabulary),
            adopted=Adopted.of(bags, self._generation.documents, np.arange(len(self._generation) * adopting)),
        )

    def _bases(self, queries: list[tuple[str, str]], progress: Progress) -> np.ndarray:
        composed = {query: vector for query in queries if (vector := self._composed(*query)) is not None}
        self.encoded.encode_ahead((query[0] for query in queries if query not in composed), progress)
        vectors = [composed[query] if query in composed else self.encoded(query[0]) for query in queries]
        return np.array(vectors, np.float32).reshape(-1, self._encoder.dimensions)

    def _placed(self, bags: Bags) -> Any:
        """The bags' documents x the generation's rows. A departed document has none."""
        rows = self._generation.rows[bags.keys]
        listed = np.flatnonzero(rows >= 0)
        shape = (bags.members.width, len(self._generation))
        return csr_array((np.ones(len(listed), np.float32), (listed, rows[listed])), shape)


def _queries(bags: Bags) -> list[tuple[str, str]]:
    return list(zip(bags.queries, bags.languages, strict=True))


def _incidence(keys: list[np.ndarray]) -> tuple[np.ndarray, Any]:
    """The distinct keys, and a matrix of them x the queries that have them."""
    distinct, numbers = np.unique(np.concatenate([np.empty(0, np.int64), *keys]), return_inverse=True)
    queries = np.repeat(np.arange(len(keys)), [len(own) for own in keys])
    return distinct, csr_array((np.ones(len(numbers), np.float32), (numbers, queries)), (len(distinct), len(keys)))


def _gram_index(grams: list[np.ndarray]) -> tuple[Lookup, Lists]:
    keys, matrix = _incidence(grams)
    numbers, queries = matrix.nonzero()
    weights = gram_rarity(np.diff(matrix.indptr), len(grams))[numbers]
    weights /= np.sqrt(np.bincount(queries, weights**2))[queries]
    return Lookup.of_rows(keys), Lists.of(numbers, queries, weights, matrix.shape)
