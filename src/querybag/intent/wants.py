"""What a query's entities ask of a document, and how far each document has it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from querybag.intent.mentions import Mention
from querybag.retrieval.documents import LABELS, TITLE, Documents
from querybag.retrieval.values import Values
from querybag.text import terms
from querybag.text.analyzer import Token
from querybag.text.conditions import Negation, PriceLimit

_DENIALS_BEFORE, _DENIALS_AFTER = ("without", "no", "non", "not", "o", "ohne", "sans", "sin"), ("free", "not", "sold")


class Fit(NamedTuple):
    """For each document."""

    values: np.ndarray  # how many of the named values it has, less those for which it has another
    kind: np.ndarray  # whether it is the kind of thing that is asked for
    excluded: np.ndarray  # whether it has what the query negates
    overpriced: np.ndarray  # whether its price is outside the limit, on either side


@dataclass(frozen=True)
class Wants:
    tokens: list[Token]
    mentions: list[Mention]
    head: int  # the place of the word that says what is wanted, or -1
    headness: float  # the share of the titles with that word that name such a thing
    negations: list[Negation]
    limit: PriceLimit | None

    def exclusions(self) -> list[Negation]:
        return [negation for negation in self.negations if negation.excludes]

    def required(self) -> list[Token]:
        """The words that a match has to have."""
        unwanted = {place for negation in self.exclusions() for place in range(negation.first, negation.last + 1)}
        return [token for place, token in enumerate(self.tokens) if place not in unwanted] or self.tokens

    def fit(self, documents: Documents, rows: np.ndarray, values: Values) -> Fit:
        named, none = np.zeros(len(rows), np.float32), np.zeros(len(rows), bool)
        if self.mentions:
            worth = np.zeros(len(values), np.float32)
            for mention in self.mentions:
                worth[values.span(values.field[mention.name.value])] = -mention.probability / 2
            for mention in self.mentions:
                worth[mention.name.value] = mention.probability
            named = documents.labels.summarise(rows, worth)[0]
        kind = documents.heads[rows] == terms.key_of(self.tokens[self.head].stem) if self.head >= 0 else none
        excluded, overpriced = none, none
        for negation in self.exclusions():
            excluded = excluded | self._has(negation, documents, rows)
        if self.limit:
            overpriced = (documents.prices[rows] < self.limit.low) | (documents.prices[rows] > self.limit.high)
        return Fit(named, kind, excluded, overpriced)

    def _has(self, negation: Negation, documents: Documents, rows: np.ndarray) -> np.ndarray:
        """A title that says "without lid" or "lid not included" has the word, and no lid."""
        stem, marker = (self.tokens[place].stem for place in (negation.negated, negation.negated - 1))
        denials = [*(word + stem for word in (marker, *_DENIALS_BEFORE)), *(stem + word for word in _DENIALS_AFTER)]
        zones = documents.find(rows, terms.keys_of([stem, *denials]))[1]
        return (zones[:, 0] & (1 << TITLE | 1 << LABELS) > 0) & ~zones[:, 1:].any(axis=1)
