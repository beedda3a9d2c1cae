"""The query table: a vector for each stem, stem pair and character trigram. A query's vector is their sum."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from querybag.store.columns import Lookup
from querybag.store.vectors import Vectors, unit
from querybag.text import terms
from querybag.text.analyzer import Token


@lru_cache(maxsize=2**16)
def stem_parts(stem: str) -> tuple[int, ...]:
    """A stem's own key, and those of its trigrams, which carry over to words that were never seen."""
    return tuple(map(terms.key_of, [stem, *(terms.trigrams(stem) if stem.isalpha() else [])]))


def pair_parts(stems: np.ndarray) -> np.ndarray:
    """A key for each two stems that stand side by side along the last axis."""
    return (stems[..., :-1] * 31 + stems[..., 1:]) & (2**63 - 1)


def query_parts(tokens: list[Token]) -> np.ndarray:
    own = np.array([key for token in tokens for key in stem_parts(token.stem)], np.int64)
    return np.concatenate([own, pair_parts(terms.keys_of(token.stem for token in tokens))])


@dataclass(frozen=True)
class QueryTable:
    rows: Lookup  # a part's key -> its row
    vectors: Vectors

    def embed(self, tokens: list[Token]) -> np.ndarray:
        """Of unit length, or all zeros if no part of the query is in the table."""
        rows = self.rows[query_parts(tokens)]
        rows = rows[rows >= 0]
        return unit(self.vectors.total(rows, np.ones(len(rows), np.float32)))
