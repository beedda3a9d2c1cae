"""The rules in one language's stems, so that case, punctuation and plurals make no difference to them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from querybag.schema.rules import QueryRule, Rules
from querybag.text.analyzer import Token, analyze

MAX_LANGUAGES = 32


class Rewrite(NamedTuple):
    first: int  # the places of the query's tokens
    last: int
    words: str


def _phrase(tokens: list[Token]) -> str:
    return f" {' '.join(token.stem for token in tokens)} "


class Rulebook:
    def __init__(self, rules: Rules, language: str) -> None:
        self.everywhere = [rule for rule in rules.queries if not rule.queries]
        aimed = [(analyze(query, language), rule) for rule in rules.queries for query in rule.queries]
        self.by_class = [(tokens, rule) for tokens, rule in aimed if rule.equivalents]
        self._by_query: dict[str, list[QueryRule]] = defaultdict(list)
        for tokens, rule in aimed:
            self._by_query[_phrase(tokens)].append(rule)
        self._synonyms: dict[str, list[str]] = defaultdict(list)
        for source, targets in rules.synonyms.items():
            self._synonyms[_phrase(analyze(source, language))] += targets
        self._longest = max((phrase.count(" ") - 1 for phrase in self._synonyms), default=0)
        pairs = [[_phrase(analyze(side, language)) for side in pair] for pair in rules.never_equate]
        self._opposed = [(pair[side], pair[1 - side]) for pair in pairs for side in (0, 1)]
        never = [*rules.never_correct, *rules.synonyms]
        self.kept = frozenset(token.stem for phrase in never for token in analyze(phrase, language))

    def rules_for(self, tokens: list[Token]) -> list[QueryRule]:
        return self._by_query.get(_phrase(tokens), [])

    def rewrites(self, tokens: list[Token]) -> Iterator[Rewrite]:
        for first in range(len(tokens) if self._synonyms else 0):
            for last in range(first, min(first + self._longest, len(tokens))):
                for words in self._synonyms.get(_phrase(tokens[first : last + 1]), ()):
                    yield Rewrite(first, last, words)

    def opposes(self, tokens: list[Token]) -> bool:
        """Whether a query has one side of a pair that is never to be equated."""
        phrase = _phrase(tokens) if self._opposed else ""
        return any(side in phrase for side, _ in self._opposed)

    def apart(self, tokens: list[Token], other: list[Token]) -> bool:
        """Whether one query has one side of such a pair, and the other has the other in its place."""
        left, right = _phrase(tokens), _phrase(other)
        return any(
            own in left and rival in right and (rival not in left or own not in right) for own, rival in self._opposed
        )


class Rulebooks:
    def __init__(self, rules: Rules) -> None:
        self.rules, self._books = rules, dict[str, Rulebook]()

    def __getitem__(self, language: str) -> Rulebook:
        if (book := self._books.get(language)) is None:
            if len(self._books) >= MAX_LANGUAGES:  # a request may name any
                self._books = {}
            book = self._books[language] = Rulebook(self.rules, language)
        return book


NO_RULES = Rulebooks(Rules())
