"""The towers. A product's joins its text's vector, its words, its attributes and its picture; a query's joins its
vector and its words. They share the words' table and the last layer."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from querybag.store.columns import Lookup, offsets_of
from querybag.store.lists import Lists
from querybag.store.vectors import Vectors, unit_rows
from querybag.text import terms
from querybag.text.analyzer import Token, analyze
from querybag.text.folding import fold


def word_parts(tokens: list[Token]) -> set[str]:
    return {*(token.stem for token in tokens), *terms.extras(tokens)}


def attribute_values(fields: Mapping[str, Any], attributes: Iterable[str]) -> list[tuple[str, str]]:
    cells = ((name, fields[name]) for name in attributes if name in fields)
    return [(name, value) for name, cell in cells for value in (cell if isinstance(cell, list) else [cell])]


def product_parts(text: str, values: Iterable[tuple[str, str]], language: str) -> set[str]:
    """An attribute's value counts as one more word, and by its own words, as a query has only those."""
    parts = word_parts(analyze(text, language))
    for name, value in values:
        parts |= {f"{name}={fold(value)}", *word_parts(analyze(value, language))}
    return parts


@dataclass(frozen=True)
class Parts:
    """The words and attribute values that have a row in the table."""

    rows: Lookup
    weights: np.ndarray  # by rarity

    def of(self, sets: Sequence[set[str]]) -> Lists:
        """For each set its rows, with weights of unit length."""
        rows = self.rows[terms.keys_of(chain.from_iterable(map(sorted, sets)))]
        owners = np.repeat(np.arange(len(sets)), [len(own) for own in sets])[rows >= 0]
        weights = self.weights[rows := rows[rows >= 0]]
        weights = weights / np.sqrt(np.bincount(owners, weights**2))[owners].astype(np.float32)
        offsets = offsets_of(np.bincount(owners, minlength=len(sets)))
        return Lists(offsets, rows.astype(np.int32), weights, len(self.weights))


@dataclass(frozen=True)
class Layer:
    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.matrix


@dataclass(frozen=True)
class Tower:
    language: str
    attributes: list[str]
    parts: Parts
    table: Vectors
    query: Layer
    text: Layer
    picture: Layer
    picture_share: float  # its length, beside the words' 1
    last: np.ndarray

    @property
    def has_pictures(self) -> bool:
        return len(self.picture.mean) > 0

    def queries(self, vectors: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        return self._out(
            self.query(vectors) + self._summed([word_parts(analyze(text, self.language)) for text in texts])
        )

    def products(
        self, vectors: np.ndarray, texts: Sequence[str], fields: Sequence[Mapping[str, Any]], pictures: np.ndarray
    ) -> np.ndarray:
        """A product with no picture has a row of zeros in `pictures`."""
        values = (attribute_values(own, self.attributes) for own in fields)
        parts = [product_parts(text, own, self.language) for text, own in zip(texts, values, strict=True)]
        joined = self.text(vectors) + self._summed(parts)
        if self.has_pictures:
            joined += self.picture_share * unit_rows(self.picture(pictures)) * pictures.any(axis=1, keepdims=True)
        return self._out(joined)

    def pictures(self, features: np.ndarray) -> np.ndarray:
        """As queries."""
        return self._out(self.picture(features))

    def _summed(self, sets: Sequence[set[str]]) -> np.ndarray:
        lists = self.parts.of(sets)
        sums = [
            self.table.total(rows.astype(np.int64), weights)
            for rows, weights in map(lists.__getitem__, range(len(sets)))
        ]
        return np.array(sums, np.float32).reshape(-1, len(self.last))

    def _out(self, joined: np.ndarray) -> np.ndarray:
        return unit_rows(joined @ self.last).astype(np.float32)
