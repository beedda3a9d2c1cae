"""Words with their counts, by language, and those that are near a misspelling."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from querybag.retrieval.documents import Documents
from querybag.store.columns import Lookup, Strings
from querybag.text.terms import key_of, keys_of

# Negative log probabilities, as in the speller.
EDIT_COST = 5.0
SOUNDALIKE_EDIT_COST = 3.0  # a wrong vowel, a doubled letter, k for c
OMISSION_DISCOUNT = 1.0  # leaving letters out is the commonest slip
FIRST_LETTER_COST = 2.5
MAX_NEAR = 12

_SOUNDS = str.maketrans("kqzj", "ccsg", "aeiouyh")
_DOUBLED = re.compile(r"(.)\1+")


def _sound(word: str) -> str:
    return _DOUBLED.sub(r"\1", word.replace("ph", "f").translate(_SOUNDS))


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
        )

    @classmethod
    def of_catalog(cls, documents: Documents) -> Self:
        lexicon, rows = documents.lexicon, np.arange(len(documents.lexicon.terms))
        entries = zip(lexicon.languages.take(rows), lexicon.words.take(rows), strict=True)
        return cls.of(dict(zip(entries, np.bincount(documents.words).tolist(), strict=True)))

    def has(self, word: str, language: str) -> bool:
        return self.count(word, language) >= 0

    def count(self, word: str, language: str) -> float:
        return self.counts.get(key_of(f"{language}:{word}"))

    def near(self, word: str, language: str) -> dict[str, float]:
        """The words that may have been meant, each with the cost of the slip."""
        if language not in self.languages:
            return {}
        edits = 1 if len(word) < 5 else 2 if len(word) < 9 else 3
        shelf = self.languages.index(language) * 256 + min(len(word), 250)
        start, end = self.shelves.searchsorted([shelf - min(edits, len(word)), shelf + edits + 1])
        alike = np.bitwise_count(self.letters[start:end] ^ np.uint32(_letters(word))) <= edits + 1
        choices = self.words.take(start + np.flatnonzero(alike))
        costs, sound = {}, _sound(word)
        for near, distance, _ in process.extract(word, choices, scorer=OSA.distance, score_cutoff=edits, limit=40):
            easy = _sound(near) == sound or sorted(near) == sorted(word)
            cost = distance * (SOUNDALIKE_EDIT_COST if easy else EDIT_COST) + FIRST_LETTER_COST * (near[0] != word[0])
            costs[near] = cost - OMISSION_DISCOUNT * distance * (len(near) - len(word) == distance)
        return dict(sorted(costs.items(), key=lambda item: item[1])[:MAX_NEAR])
