"""Which of the log's words are real. A typo gives itself away: its bag has a catalog word that is near it."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from querybag.bags.bags import Bags
from querybag.retrieval.generation import Generation
from querybag.store.columns import Lookup
from querybag.store.lists import among
from querybag.text import terms
from querybag.text.analyzer import Token, stem
from querybag.understanding.spelling.vocabulary import Vocabulary

TELLING_SHARE = 0.25  # how much of a word's bags must have the near word
# A catalog word is a slip if several queries have it, their bags do not, and they have one that is near it.
MIN_SLIP_QUERIES, OWN_SHARE, MEANT_SHARE, MAX_SLIP_COST = 2, 0.2, 0.5, 7.0
PRIOR_WORDS = 50  # until the log has about this many words of its own, half are taken to be typos


class TypoFinder:
    def __init__(self, generation: Generation, catalog: Vocabulary, pieces: Callable[[str], int]) -> None:
        self._generation, self._catalog, self._pieces = generation, catalog, pieces
        self._meant, self._near = cache(self._terms_meant), cache(catalog.near)

    def read_log(
        self, bags: Bags, queries: list[list[Token]], stems: Lookup, reached: Any
    ) -> tuple[Vocabulary, float, dict[str, str]]:
        """The real words that the catalog lacks; the share of all that it lacks that are typos; and the catalog's
        words that people type for others, as "anderson" for "andersen".

        `reached` has a row for each of `stems`: what the bags of its queries give each of the generation's rows.
        """
        uses, asked = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        public: set[tuple[str, str]] = set()  # only these may be offered to others as a correction
        for row, query in enumerate(queries):
            for entry in {(bags.languages[row], token.word) for token in query if token.word.isalpha()}:
                uses[entry] += 1 + (len(query) == 1)  # a word that is a whole query is no stray fragment
                asked[entry] += len(entry[1]) > 3 and bags.evidence[row] > 0
                if bags.public[row]:
                    public.add(entry)

        def share(language: str, word: str, lists: np.ndarray) -> float:
            """How much of a word's bags is in any of some postings. An empty bag clears no word."""
            row = int(stems.get(terms.key_of(stem(word, language))))
            span = slice(reached.indptr[row], reached.indptr[row + 1])
            found = np.any([among(reached.indices[span], postings[number][0]) for number in lists], axis=0)
            return float((reached.data[span][found].sum() + 1e-9) / (reached.data[span].sum() + 1e-9))

        def is_typo(language: str, word: str) -> bool:
            return len(meant := self._meant(language, word)) > 0 and share(language, word, meant) > TELLING_SHARE

        postings, slips = self._generation.postings.lists, {}
        for language, word in sorted(entry for entry in uses if asked[entry] >= MIN_SLIP_QUERIES):
            if self._catalog.has(word, language) and share(language, word, self._lists(language, word)) < OWN_SHARE:
                near = [other for other, cost in self._near(word, language).items() if cost <= MAX_SLIP_COST]
                meant = [other for other in near if share(language, word, self._lists(language, other)) >= MEANT_SHARE]
                if meant:
                    slips[f"{language}:{word}"] = max(meant, key=lambda other: self._catalog.count(other, language))
        lacking = [(language, word) for language, word in sorted(uses) if not self._catalog.has(word, language)]
        real = [entry for entry in lacking if not is_typo(*entry)]
        counts = {entry: uses[entry] * (entry in public) for entry in real if uses[entry] > 1}
        return Vocabulary.of(counts), (len(lacking) - len(real) + PRIOR_WORDS / 2) / (len(lacking) + PRIOR_WORDS), slips

    def _lists(self, language: str, word: str) -> np.ndarray:
        return self._generation.postings.numbers[terms.keys_of([stem(word, language)])]

    def _terms_meant(self, language: str, word: str) -> np.ndarray:
        """The postings of what a word may be a slip for. Its own stem is among them if it is two words run together."""
        own = stem(word, language)
        meant = [] if self._pieces(word) == 1 else [stem(near, language) for near in self._near(word, language)]
        if not self._generation.stems.get(terms.key_of(own)):
            meant.append(own)
        lists = self._generation.postings.numbers[terms.keys_of(meant)]
        return lists[lists >= 0]
