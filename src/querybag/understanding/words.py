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

MAX_WORDS = 30_000  # the commonest; each costs an encoding


@dataclass(frozen=True)
class TitleWords:
    rows: Lookup  # a stem's term -> its row; the last row is for any other word
    vectors: Vectors
    rarity: np.ndarray

    @classmethod
    def fit(cls, generation: Generation, encoder: Encoder, progress: Progress) -> Self:
        documents, lexicon = generation.documents, generation.documents.lexicon
        counts = np.bincount(documents.words[documents.in_titles()], minlength=len(lexicon.terms))
        commonest: dict[int, str] = {}
        for row in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            if len(commonest) < MAX_WORDS:
                commonest.setdefault(int(lexicon.terms[row]), lexicon.words[row])
        terms = np.array(list(commonest), np.int64)
        vectors = encoder.queries(list(commonest.values()), lambda _, *steps: progress("Embedding words", *steps))
        return cls(
            Lookup.of_rows(terms),
            Vectors.of(np.vstack([vectors, np.zeros(encoder.dimensions)])),
            np.append(generation.statistics.rarity(terms), 0).astype(np.float32),
        )

    def of_titles(self, documents: Documents) -> Lists:
        """Each document's title words. Those that have no row have no weight."""
        rows = self.rows[documents.lexicon.terms][documents.words[documents.in_titles()]]
        offsets = offsets_of(documents.lengths[:, TITLE])
        return Lists(offsets, rows.clip(0), (rows >= 0).astype(np.float32), len(self.rarity))
