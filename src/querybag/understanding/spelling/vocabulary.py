"""Words with their counts, by language, and those that are near a misspelling."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from querybag.retrieval.documents import Documents
from querybag.schema.memo import Memo
from querybag.store.columns import Lookup, Strings, offsets_of
from querybag.text.folding import fold
from querybag.text.terms import key_of, keys_of
from querybag.understanding.spelling.slips import code_points, near_words

MAX_NEAR = 12
MAX_GENERAL, MAX_GENERAL_OFFERED = 200_000, 40_000  # of a language's commonest words


def _letters(word: str) -> int:
    """A bit for each letter that a word has. An edit flips two at most."""
    return sum({1 << ord(letter) % 32 for letter in word})


@dataclass(frozen=True)
class Vocabulary:
    counts: Lookup  # 0 for a word that is accepted when typed but never offered; -1 for an unknown one
    total: float
    languages: list[str]  # the one with most words first
    words: Strings  # those that may be offered, by language and then by length
    shelves: np.ndarray  # per word: its language's place x 256 + its length
    letters: np.ndarray
    spelled: np.ndarray  # all their code points
    starts: np.ndarray  # of each word among those

    @classmethod
    def of(cls, counts: Mapping[tuple[str, str], float]) -> Self:
        """From counts by language and word."""
        sizes: dict[str, float] = {}
        for (language, _), count in counts.items():
            sizes[language] = sizes.get(language, 0) + count
        languages = sorted(sizes, key=lambda language: (-sizes[language], language))
        offered = sorted(
            (languages.index(language) * 256 + len(word), word)
            for (language, word), count in counts.items()
            if count and word.isalpha() and 2 < len(word) < 250
        )
        return cls(
            Lookup.of(keys_of(map(":".join, counts)), np.array(list(counts.values()), np.float32), -1),
            float(sum(counts.values())),
            languages,
            Strings.of(word for _, word in offered),
            np.array([shelf for shelf, _ in offered], np.int64),
            np.array([_letters(word) for _, word in offered], np.uint32),
            code_points("".join(word for _, word in offered)),
            offsets_of(len(word) for _, word in offered),
        )

    @classmethod
    def of_catalog(cls, documents: Documents) -> Self:
        entries = zip(documents.lexicon.languages, documents.lexicon.words, strict=True)
        return cls.of(dict(zip(entries, np.bincount(documents.words).tolist(), strict=True)))

    @classmethod
    @cache
    def of_languages(cls, *languages: str) -> Self:
        """The words of each language at large, where pyspellchecker has a list for it."""
        from spellchecker import SpellChecker

        counts = {}
        for language in sorted(set(languages) & set(SpellChecker.languages())):
            words = Counter(SpellChecker(language).word_frequency.dictionary).most_common(MAX_GENERAL)
            for place, (word, count) in reversed(list(enumerate(words))):
                counts[language, fold(word)] = count * (place < MAX_GENERAL_OFFERED)
        return cls.of(counts)

    def has(self, word: str, language: str) -> bool:
        return self.count(word, language) >= 0

    def count(self, word: str, language: str) -> float:
        return self.counts.get(key_of(f"{language}:{word}"))

    def near(self, word: str, language: str, most_edits: int = 3) -> dict[str, float]:
        """The words that may have been meant, each with the cost of the slip."""
        return self._remembered(self._near, word, language, most_edits)

    @cached_property
    def _remembered(self) -> Memo[dict[str, float]]:
        return Memo()

    def _near(self, word: str, language: str, most_edits: int) -> dict[str, float]:
        if language not in self.languages:
            return {}
        edits = min(1 if len(word) < 5 else 2 if len(word) < 8 else 3, most_edits)
        shelf = self.languages.index(language) * 256 + min(len(word), 250)
        start, end = self.shelves.searchsorted([shelf - min(edits, len(word)), shelf + edits + 1]).tolist()
        rows, costs = near_words(word, _letters(word), self.letters, self.spelled, self.starts, start, end, edits)
        best = costs.argsort(kind="stable")[:MAX_NEAR]
        return dict(zip(self.words.take(rows[best]), costs[best].tolist(), strict=True))
