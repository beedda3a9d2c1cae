"""How near a document has to be, set for each catalog and encoder by how near random letters come to it."""

from dataclasses import dataclass
from string import ascii_lowercase
from typing import Self

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.store.vectors import BLOCK, Vectors

PROBES = 200
SPREADS = 1.0  # how far above their mean cosine a related document stands, in standard deviations
MATCH_QUANTILE = 0.8  # of the probes' best cosines; a word that the catalog has nothing for does about as well


@dataclass(frozen=True)
class Floors:
    """Cosines between a query's base vector and a document's."""

    related: float
    match: float
    unknown: float  # what no probe reached: the floor for a query that has no known word

    @classmethod
    def fit(cls, vectors: Vectors, encoder: Encoder) -> Self:
        random, letters = np.random.default_rng(0), list(ascii_lowercase)
        words = ["".join(random.choice(letters, size)) for size in random.integers(4, 10, 2 * PROBES)]
        probes = encoder.queries([" ".join(words[2 * at : 2 * at + 1 + at % 2]) for at in range(PROBES)])
        starts = range(0, len(vectors), BLOCK)
        best = np.max([(vectors[start : start + BLOCK] @ probes.T).max(axis=0) for start in starts], axis=0)
        sample = vectors[:: len(vectors) // BLOCK + 1] @ probes.T
        related = float(sample.mean() + SPREADS * sample.std())
        match = max(float(np.quantile(best, MATCH_QUANTILE)), related + float(sample.std()))
        return cls(*(round(floor, 3) for floor in (related, match, float(best.max() + sample.std()))))
