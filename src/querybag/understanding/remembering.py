"""Feedback to a `Memory`. Training does this for several parts of the feedback, so shared work is done once."""

from collections import Counter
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
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, silent
from querybag.store.columns import Lookup
from querybag.store.lists import Lists
from querybag.store.vectors import Vectors
from querybag.text import terms
from querybag.text.analyzer import Token, analyze, stem
from querybag.understanding.memory import Memory, gram_rarity, link_weights, query_grams
from querybag.understanding.vocabulary import Vocabulary

HALF_TRUST_EVIDENCE = 2.0  # a bag with this much evidence votes at half strength
TYPO_SHARE = 0.25  # a logged word is a typo if this much of its bags has a catalog word that is near it
MIN_VOTES_TO_OFFER = 5  # a word that only a few people typed is never shown to others as a correction
_BLOCK = 16_384


class Rememberer:
    """`ids` and `vectors` are the generation's documents in order, then the departed ones."""

    def __init__(
        self,
        generation: Generation,
        ids: Sequence[str],
        vectors: Vectors,
        vocabulary: Vocabulary,
        encoder: Encoder,
    ) -> None:
        self._generation, self._ids, self._vectors = generation, ids, vectors
        self._vocabulary, self._encoder = vocabulary, encoder
        self._near = cache(vocabulary.near)
        self._analyze = cache(analyze)
        self._grams = cache(lambda text, language: query_grams(self._analyze(text, language)))
        self._encoded: dict[str, np.ndarray] = {}

    def tokens(self, bags: Bags) -> list[list[Token]]:
        return [self._analyze(*query) for query in _queries(bags)]

    def encode(self, query: str) -> np.ndarray:
        return self._encoded[query] if query in self._encoded else self._encoder.query(query)

    def remember(self, feedback: Feedback, progress: Progress = silent) -> Memory:
        bags = make_bags(feedback, self._ids, self._vectors, self._generation.settings.half_life_days)
        queries, tokens = _queries(bags), self.tokens(bags)
        new = sorted({text for text, _ in queries} - self._encoded.keys())
        self._encoded |= zip(new, self._encoder.queries(new, progress), strict=True)
        vectors = np.array([self._encoded[text] for text, _ in queries]).reshape(-1, self._encoder.dimensions)
        grams, gram_lists = _gram_index([self._grams(*query) for query in queries])
        found = [term for query in tokens for term in {*(token.stem for token in query), *terms.pairs(query)}]
        sizes, held = np.diff(bags.members.offsets), bags.holders.matrix().sign()
        largest = np.append(bags.members.weights, 1)[bags.members.offsets[:-1]]
        blocks = [held[start : start + _BLOCK] for start in range(0, held.shape[0], _BLOCK)]
        return Memory(
            bags=bags,
            spoken=sorted({language for _, language in queries}),
            languages=terms.keys_of(language for _, language in queries),
            vectors=Vectors.of(vectors),
            grams=grams,
            gram_lists=gram_lists,
            words=self._own_words(bags, tokens),
            terms=Lookup.of_sums(terms.keys_of(found)),
            links=replace(bags.holders, weights=link_weights(sizes)[bags.holders.items]),
            spreads=np.concatenate([np.linalg.norm(block @ vectors, axis=1) for block in blocks]).astype(np.float32),
            loudness=(largest**-0.5).astype(np.float32),  # between a vote per bag and a vote per member
            trust=bags.evidence / (bags.evidence + np.float32(HALF_TRUST_EVIDENCE)),
        )

    def _reached(self, bags: Bags, tokens: list[list[Token]]) -> tuple[Lookup, Any]:
        """The logged stems, and for each of them and each row, its share of the bags of the queries with that stem."""
        stems, typed = _incidence([terms.keys_of({token.stem for token in query}) for query in tokens])
        rows = self._generation.rows[bags.keys]
        listed = np.flatnonzero(rows >= 0)
        shape = (bags.members.width, len(self._generation))
        placed = csr_array((np.ones(len(listed), np.float32), (listed, rows[listed])), shape)
        return Lookup.of_rows(stems), (typed @ bags.members.matrix() @ placed).tocsr()

    def _own_words(self, bags: Bags, tokens: list[list[Token]]) -> Vocabulary:
        stems, reached = self._reached(bags, tokens)
        uses: Counter[tuple[str, str]] = Counter()
        votes: Counter[tuple[str, str]] = Counter()
        judged = np.diff(bags.grades.offsets) > 0
        for row, ((_, language), query) in enumerate(zip(_queries(bags), tokens, strict=True)):
            for word in {token.word for token in query if token.word.isalpha()}:
                uses[language, word] += 1 + (len(query) == 1)  # a word that is a whole query is no stray fragment
                votes[language, word] += MIN_VOTES_TO_OFFER if judged[row] else bags.votes[row]

        def is_typo(language: str, word: str) -> bool:
            row = int(stems.get(terms.key_of(stem(word, language))))
            span = slice(reached.indptr[row], reached.indptr[row + 1])
            rows, mass = reached.indices[span], reached.data[span]
            meant = [stem(near, language) for near in self._near(word, language)]
            if not self._vocabulary.has(stem(word, language), language):
                meant.append(stem(word, language))  # as a term, this is two of the catalog's words run together
            lists = self._generation.terms[terms.keys_of(meant)]
            found = self._generation.postings.total(lists, np.ones(len(lists)))[rows] > 0
            return self._encoder.pieces(word) > 1 and mass[found].sum() > TYPO_SHARE * mass.sum()

        return Vocabulary.of(
            {
                entry: uses[entry] * (votes[entry] >= MIN_VOTES_TO_OFFER)
                for entry in sorted(uses)
                if uses[entry] > 1 and not self._vocabulary.has(entry[1], entry[0]) and not is_typo(*entry)
            }
        )


def _queries(bags: Bags) -> list[tuple[str, str]]:
    rows = np.arange(len(bags))
    return list(zip(bags.queries.take(rows), bags.languages.take(rows), strict=True))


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
