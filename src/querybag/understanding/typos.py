"""Which of the log's words are real. A typo gives itself away: its bag has a catalog word that is near it."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from querybag.bags.bags import Bags
from querybag.retrieval.generation import Generation
from querybag.store.columns import Lookup
from querybag.text import terms
from querybag.text.analyzer import Token, stem
from querybag.understanding.vocabulary import Vocabulary

TELLING_SHARE = 0.25  # how much of a word's bags must have the near word
PRIOR_WORDS = 50  # until the log has about this many words of its own, half are taken to be typos


class TypoFinder:
    def __init__(self, generation: Generation, catalog: Vocabulary, pieces: Callable[[str], int]) -> None:
        self._generation, self._catalog, self._pieces = generation, catalog, pieces
        self._meant = cache(self._terms_meant)

    def own_words(
        self, bags: Bags, queries: list[list[Token]], stems: Lookup, reached: Any
    ) -> tuple[Vocabulary, float]:
        """The real words that the catalog lacks, and the share of all that it lacks that are typos.

        `reached` has a row for each of `stems`: what the bags of its queries give each of the generation's rows.
        """
        uses: Counter[tuple[str, str]] = Counter()
        public: set[tuple[str, str]] = set()  # only these may be offered to others as a correction
        for row, query in enumerate(queries):
            for entry in {(bags.languages[row], token.word) for token in query if token.word.isalpha()}:
                uses[entry] += 1 + (len(query) == 1)  # a word that is a whole query is no stray fragment
                if bags.public[row]:
                    public.add(entry)

        def is_typo(language: str, word: str) -> bool:
            if not len(meant := self._meant(language, word)):
                return False
            row = int(stems.get(terms.key_of(stem(word, language))))
            span = slice(reached.indptr[row], reached.indptr[row + 1])
            found = self._generation.postings.total(meant, np.ones(len(meant)))[reached.indices[span]] > 0
            return reached.data[span][found].sum() >= TELLING_SHARE * reached.data[span].sum()

        lacking = [(language, word) for language, word in sorted(uses) if not self._catalog.has(word, language)]
        real = [entry for entry in lacking if not is_typo(*entry)]
        counts = {entry: uses[entry] * (entry in public) for entry in real if uses[entry] > 1}
        return Vocabulary.of(counts), (len(lacking) - len(real) + PRIOR_WORDS / 2) / (len(lacking) + PRIOR_WORDS)

    def _terms_meant(self, language: str, word: str) -> np.ndarray:
        """The postings of what a word may be a slip for. Its own stem is among them if it is two words run together."""
        own = stem(word, language)
        meant = [] if self._pieces(word) == 1 else [stem(near, language) for near in self._catalog.near(word, language)]
        if not self._generation.stems.get(terms.key_of(own)):
            meant.append(own)
        lists = self._generation.terms[terms.keys_of(meant)]
        return lists[lists >= 0]
