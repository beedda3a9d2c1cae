"""The base vector of each title word, to tell how near a query comes to single words of a title."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.retrieval.documents import TITLE, Documents
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress
from querybag.store.columns import Lookup, offsets_of
from querybag.store.lists import Lists
from querybag.store.vectors import Vectors
from querybag.text.terms import key_of, keys_of

MAX_WORDS = 60_000  # the commonest; each costs an encoding


@dataclass(frozen=True)
class TitleWords:
    rows: Lookup  # a stem's term -> its row; the last row is for any other word
    spellings: Lookup  # a word's key -> its row
    vectors: Vectors
    rarity: np.ndarray

    @classmethod
    def fit(cls, generation: Generation, encoder: Encoder, progress: Progress) -> Self:
        documents, lexicon = generation.documents, generation.documents.lexicon
        counts = np.bincount(documents.words[documents.in_titles()], minlength=len(lexicon.terms))
        commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MAX_WORDS)]
        words, terms = lexicon.words.take(commonest), lexicon.terms[commonest]
        vectors = encoder.queries(words, lambda _, *steps: progress("Embedding words", *steps))
        return cls(
            Lookup.of(*np.unique(terms, return_index=True), -1),
            Lookup.of(*np.unique(keys_of(words), return_index=True), -1),
            Vectors.of(np.vstack([vectors, np.zeros(encoder.dimensions, np.float32)])),
            np.append(generation.statistics.rarity(terms), 0).astype(np.float32),
        )

    def row_of(self, word: str, stem: str, *, alone: bool = False) -> int:
        """Or -1. Unless the word stands `alone`, its stem's commonest spelling will do."""
        row = int(self.spellings.get(key_of(word)))
        return row if row >= 0 or alone else int(self.rows.get(key_of(stem)))

    def of_titles(self, documents: Documents) -> Lists:
        """Each document's title words. Those that have no row have no weight."""
        rows = self.rows[documents.lexicon.terms][documents.words[documents.in_titles()]]
        offsets = offsets_of(documents.lengths[:, TITLE])
        return Lists(offsets, rows.clip(0), (rows >= 0).astype(np.float32), len(self.rarity))
