"""Terms are 64-bit hashes, so a model, a generation and another engine's hit agree on them with no dictionary."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from querybag.text.analyzer import Token


@lru_cache(1024)  # a search asks for each of its terms several times
def key_of(text: str) -> int:
    return xxh3_64_intdigest(text.encode("utf-8", "replace")) >> 1


def keys_of(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(key_of, texts), np.int64)


def pairs(tokens: list[Token]) -> list[str]:
    """Neighbours run together, so that "bath tub" meets "bathtub" and "SC-141" meets "sc141"."""
    return [
        f"{left.stem} {right.stem}" if left.is_number and right.is_number else left.stem + right.stem
        for left, right in pairwise(tokens)
    ]


def extras(tokens: list[Token]) -> list[str]:
    return [extra for token in tokens for extra in token.extras]


def trigrams(word: str) -> list[str]:
    padded = f"<{word}>"
    return [f"#{padded[start : start + 3]}" for start in range(len(word))]


def wording(tokens: list[Token]) -> str:
    """What is left of a query without case, accents and punctuation. Queries with one wording share a bag."""
    return " ".join(token.written for token in tokens)


def query_key(tokens: list[Token], language: str) -> int:
    return key_of(f"{language}:{wording(tokens)}")


def family(tokens: list[Token]) -> str:
    """The same for every reordering and inflection of a query."""
    return " ".join(sorted({token.stem for token in tokens}))
