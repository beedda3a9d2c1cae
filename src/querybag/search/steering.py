"""Which rules hold for a query, and what they do to its categories and its matches."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from querybag.intent.analyst import Intent
from querybag.intent.describer import Describer
from querybag.retrieval.generation import Generation
from querybag.retrieval.values import path_of
from querybag.schema.results import Action
from querybag.schema.rules import QueryRule
from querybag.search.matches import TIER, Matches
from querybag.text import terms
from querybag.text.analyzer import Token
from querybag.text.folding import unfolded
from querybag.understanding.equivalence import signature
from querybag.understanding.interpreter import Interpreter, Wording

PIN_LIFT, BURY_LIFT = 4 * TIER, -4 * TIER
MAX_REWRITES = 8  # each costs a search


class Steering:
    def __init__(self, interpreter: Interpreter, describer: Describer, generation: Generation) -> None:
        self._interpreter, self._describer, self._generation = interpreter, describer, generation
        self._classes: dict[str, dict[object, list[tuple[list[Token], QueryRule]]]] = {}

    def rules_for(self, wording: Wording, intent: Intent | None) -> list[QueryRule]:
        """With an `intent`, a query that has no class of its own takes those of its equivalents."""
        book = self._interpreter.rulebooks[wording.language]
        rules = [*book.rules_for(wording.typed), *book.rules_for(wording.tokens)] if wording.tokens else []
        if book.by_class and wording.tokens:
            marks = {*self._marks(wording.typed, wording.language), *self._marks(wording.tokens, wording.language)}
            if intent:
                marks |= set(self._describer.classes_near(intent))
            covered = (entry for mark in sorted(marks, key=str) for entry in self._by_mark(wording).get(mark, ()))
            rules += [rule for tokens, rule in covered if not book.apart(wording.tokens, tokens)]
        return list({id(rule): rule for rule in (*rules, *book.everywhere)}.values())

    def rewritten(self, wording: Wording) -> Iterator[tuple[Wording, Action]]:
        """The query with each of its synonyms in turn."""
        tokens, text = wording.tokens, wording.corrected
        for first, last, words in islice(self._interpreter.rulebooks[wording.language].rewrites(tokens), MAX_REWRITES):
            start, end = unfolded(text, tokens[first].start, tokens[last].end)
            other = self._interpreter.read(text[:start] + words + text[end:], wording.language, corrected=False)
            yield other, Action("expanded", f"{terms.wording(tokens[first : last + 1])} -> {words}")

    def categorised(self, intent: Intent, rules: list[QueryRule]) -> Intent:
        values, probabilities = self._generation.statistics.values, intent.categories
        for field, path in _categories(rules).items():
            steps = path_of(field, path, True)
            if steps and (value := int(values.rows.get(steps[-1][0]))) >= 0:
                probabilities = np.where(values.field == values.field[value], 0, probabilities)
                probabilities[values.lineage[value][0]] = 1
        return intent if probabilities is intent.categories else replace(intent, categories=probabilities)

    def steered(self, matches: Matches, rules: list[QueryRule]) -> Matches:
        if not rules:
            return matches
        generation = self._generation
        for field, path in _categories(rules).items():
            if column := generation.columns.get(field):
                matches = matches.lifted("category rule", column.rows_with(path), TIER)
                matches = matches.noting(Action("categorised", path))
        hidden = generation.rows_of(id_ for rule in rules for id_ in rule.hide)
        pinned, buried = (
            generation.rows_of(dict.fromkeys(id_ for rule in rules for id_ in getattr(rule, name)))
            for name in ("pin", "bury")
        )
        pinned, buried = pinned[~np.isin(pinned, hidden)], buried[~np.isin(buried, pinned)]
        matches = matches.lifted("pin", pinned, PIN_LIFT * np.arange(len(pinned), 0, -1), joining=True)
        counts = {"pinned": len(pinned), "buried": np.isin(buried, matches.rows).sum()}
        matches = matches.noting(*(Action(kind, str(count)) for kind, count in counts.items() if count))
        return matches.lifted("bury", buried, BURY_LIFT).without("hidden", hidden)

    def _marks(self, tokens: list[Token], language: str) -> Iterator[object]:
        """What two queries of one class share: their canonical query, or else their words in any order."""
        model = self._interpreter.model
        yield signature(tokens, language, model.catalog.names.find(tokens), self._generation.statistics)
        if (row := self._interpreter.bag_row(tokens, language)) >= 0:
            yield int(model.memory.classes.canonical[row])

    def _by_mark(self, wording: Wording) -> dict[object, list[tuple[list[Token], QueryRule]]]:
        if (marked := self._classes.get(language := wording.language)) is None:
            marked = {}
            for tokens, rule in self._interpreter.rulebooks[language].by_class:
                for mark in self._marks(tokens, language):
                    marked.setdefault(mark, []).append((tokens, rule))
            self._classes = dict(list(self._classes.items())[-7:]) | {language: marked}
        return marked


def _categories(rules: list[QueryRule]) -> dict[str, str]:
    """The first rule stands."""
    return {field: path for rule in reversed(rules) for field, path in rule.category.items()}
