"""Synonyms: the words by which equivalent queries differ."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from querybag.bags.bags import Bags
from querybag.retrieval.generation import Generation
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists, among
from querybag.text import grammar, terms
from querybag.text.analyzer import Token
from querybag.understanding.spelling.vocabulary import Vocabulary

MAX_WORDS = 3
MAX_TARGETS = 3
# One pair of queries with this many votes each is proof enough, and so are two pairs with half as many.
PROVING_VOTES = 4
MAX_TOGETHER = 0.5  # words that mostly stand in the same documents are parts of one name, as "arkham" and "city"
# The target's share of what the source's queries want: of that which the source does not match, and of all.
MIN_WANTED, MIN_GAIN = 0.4, 0.1
MIN_UNLIKENESS = 0.3  # nearer words are a misspelling


class Synonym(NamedTuple):
    first: int  # the places of the query's tokens that it stands for
    last: int
    words: str
    stems: list[str]


@dataclass(frozen=True)
class Synonyms:
    """One-way: a target is made of the catalog's words, so using it shows nothing of the log."""

    rows: Lookup  # a source's key -> its list
    lists: Lists  # source -> entries, by their support
    sources: Strings  # per entry
    targets: Strings
    stems: Strings  # the target's

    @classmethod
    def mine(
        cls, bags: Bags, queries: list[list[Token]], pairs: np.ndarray, generation: Generation, catalog: Vocabulary
    ) -> Self:
        support: dict[tuple[int, str], float] = defaultdict(float)
        phrases: dict[tuple[int, str], tuple[list[Token], list[Token]]] = {}
        for pair in pairs.tolist():
            language = bags.languages[pair[0]]
            left, right = (queries[row] for row in pair)
            sides = _difference(left, right, language), _difference(right, left, language)
            for source, target in (sides, sides[::-1]) if all(sides) else ():
                if all(catalog.has(token.word, language) for token in target):
                    entry = _key(source, language), _stems(target)
                    support[entry] += min(bags.votes[pair].min() / PROVING_VOTES, 1)
                    phrases.setdefault(entry, (source, target))
        asking: dict[str, set[int]] = defaultdict(set)
        for row, query in enumerate(queries if support else []):
            for token in query:
                asking[token.stem].add(row)

        def holds(source: list[Token], target: list[Token]) -> bool:
            """Whether all the queries with the source want the target, and not only the pairs that suggested it."""
            rows = np.array(sorted(set.intersection(*(asking[token.stem] for token in source))))
            shares = bags.members.total(rows, np.ones(len(rows)))[:-1]
            held = np.flatnonzero(shares)
            shares, listed = shares[held], generation.rows[bags.keys[held]]
            own, other = (among(listed, generation.having(token.stem for token in side)) for side in (source, target))
            return bool(shares[other & ~own].sum() > max(MIN_WANTED * shares[~own].sum(), MIN_GAIN * shares.sum()))

        proven = [
            entry
            for entry in support
            if support[entry] >= 1 and _differ(*phrases[entry], generation) and holds(*phrases[entry])
        ]
        proven.sort(key=lambda entry: -support[entry])
        keys, owners = np.unique(np.array([key for key, _ in proven], np.int64), return_inverse=True)
        weights = np.array([support[entry] for entry in proven])
        return cls(
            Lookup.of_rows(keys),
            Lists.of(owners, np.arange(len(proven)), weights, (len(keys), len(proven))),
            Strings.of(terms.wording(phrases[entry][0]) for entry in proven),
            Strings.of(terms.wording(phrases[entry][1]) for entry in proven),
            Strings.of(stems for _, stems in proven),
        )

    def find(self, tokens: list[Token], language: str) -> Iterator[Synonym]:
        for first in range(len(tokens) if len(self.rows) else 0):
            for last in range(first, min(first + MAX_WORDS, len(tokens))):
                if (row := int(self.rows.get(_key(tokens[first : last + 1], language)))) >= 0:
                    for entry in self.lists[row][0][:MAX_TARGETS]:
                        yield Synonym(first, last, self.targets[entry], self.stems[entry].split())


def _stems(tokens: list[Token]) -> str:
    return " ".join(token.stem for token in tokens)


def _key(tokens: list[Token], language: str) -> int:
    return terms.key_of(f"{language}:{_stems(tokens)}")


def _difference(tokens: list[Token], other: list[Token], language: str) -> list[Token]:
    """The words that the other query lacks, if they are one short phrase."""
    shared = {token.stem for token in other}
    places = [
        place
        for place, token in enumerate(tokens)
        if token.stem not in shared and not grammar.is_filler(token, language)
    ]
    phrase = tokens[places[0] : places[-1] + 1] if places else []
    return phrase if len(phrase) <= MAX_WORDS and len(grammar.content(phrase, language)) == len(places) else []


def _differ(source: list[Token], target: list[Token], generation: Generation) -> bool:
    from rapidfuzz.distance import OSA

    left, right = (_stems(side) for side in (source, target))
    if OSA.normalized_distance(left.replace(" ", ""), right.replace(" ", "")) < MIN_UNLIKENESS:
        return False
    own, other, together = (len(generation.having(stems.split())) for stems in (left, right, f"{left} {right}"))
    return together <= MAX_TOGETHER * max(own, other)
