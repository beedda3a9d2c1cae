"""The phrases by which a query may name a field's value, and how often each means that value in the catalog."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from querybag.retrieval.generation import Generation, Statistics
from querybag.retrieval.values import SEPARATOR
from querybag.store.columns import Lookup
from querybag.store.lists import Lists
from querybag.text import grammar, terms
from querybag.text.analyzer import Token, analyze

MAX_WORDS, MAX_QUERY_WORDS = 6, 32
MAX_SHORT_WORDS = 2  # a value's first words can stand for it: "LG" for "LG Electronics"
MIN_SHORT_PRECISION, MIN_SHORT_DOCUMENTS = 0.8, 3
MIN_HEADNESS, HEAD_RATIO = 0.08, 0.2  # a product type ends this share of its titles, and this much of a rival's


class Name(NamedTuple):
    first: int  # the places of its tokens
    last: int
    value: int
    precision: float
    whole: bool
    exact: bool  # it has the value's own words, not only their stems


def phrase_key(tokens: list[Token]) -> int:
    """The same for "Black & Decker" and "black and decker", and for "SharkBite" and "shark bite"."""
    return terms.key_of("".join(token.stem for token in tokens if token.word != "and"))


def _spelling_key(tokens: list[Token]) -> int:
    return terms.key_of("".join(token.word for token in tokens if token.word != "and"))


@dataclass(frozen=True)
class Names:
    rows: Lookup  # a phrase's key -> its list
    values: Lists  # phrase -> values, by the share that have it of the documents with the phrase and the field
    wholes: np.ndarray  # per value, the key of its whole name
    spellings: np.ndarray

    @classmethod
    def fit(cls, generation: Generation) -> Self:
        values, language = generation.statistics.values, generation.settings.language
        labels = generation.documents.labels
        filled = np.zeros((len(values.fields), len(generation)), bool)
        filled[values.field[labels.items], labels.owners()] = True
        phrases: dict[int, dict[int, float]] = defaultdict(dict)
        wholes, spellings = np.zeros((2, len(values)), np.int64)
        for value, name in enumerate(values.names):
            field, count = values.field[value], float(values.counts[value])
            is_category = values.categorical[field]
            tokens = analyze(name.rpartition(SEPARATOR)[2] if is_category else name, language)
            wholes[value], spellings[value] = phrase_key(tokens), _spelling_key(tokens)
            can_shorten = not is_category and count >= MIN_SHORT_DOCUMENTS
            for size in range(1, min(len(tokens), MAX_WORDS) + 1):
                if size == len(tokens) or (can_shorten and size <= MAX_SHORT_WORDS):
                    having = generation.having(terms.pairs(tokens[:size]) or [tokens[0].stem])
                    precision = count / (max(float(filled[field, having].sum()), count) + 0.25)
                    if size == len(tokens) or precision >= MIN_SHORT_PRECISION:
                        phrases[phrase_key(tokens[:size])][value] = precision
        entries = [(row, *entry) for row, own in enumerate(phrases.values()) for entry in own.items()]
        rows, named, precisions = np.array(entries).reshape(-1, 3).T
        lists = Lists.of(rows.astype(np.int64), named, precisions, (len(phrases), len(values)))
        return cls(Lookup.of_rows(np.array(list(phrases), np.int64)), lists, wholes, spellings)

    def find(self, tokens: list[Token]) -> Iterator[Name]:
        """Every stretch of a query that could name a value."""
        if not len(self.rows):
            return
        edges = [place for place, token in enumerate(tokens[:MAX_QUERY_WORDS]) if token.word != "and"]
        spans = [(first, last) for at, first in enumerate(edges) for last in edges[at : at + MAX_WORDS]]
        keys = np.array([phrase_key(tokens[first : last + 1]) for first, last in spans], np.int64)
        for (first, last), key, row in zip(spans, keys.tolist(), self.rows[keys].tolist(), strict=True):
            if row >= 0:
                spelling = _spelling_key(tokens[first : last + 1])
                for value, precision in zip(*(part.tolist() for part in self.values[row]), strict=True):
                    whole = bool(self.wholes[value] == key)
                    yield Name(first, last, value, precision, whole, not whole or self.spellings[value] == spelling)


def head_place(tokens: list[Token], language: str, statistics: Statistics, taken: frozenset[int] = frozenset()) -> int:
    """The place of the word that says what is wanted, or -1. `taken` places count only if nothing else does."""
    places = list(grammar.head_candidates(tokens, language))
    headness = {place: statistics.heads.get(terms.key_of(tokens[place].stem)) for place in places}
    for among in ([place for place in places if place not in taken], places):
        floor = max([MIN_HEADNESS, *(HEAD_RATIO * headness[place] for place in among)])
        for place in among:
            if headness[place] >= floor:
                return place
    return -1
