"""Fit a `Calibration` from intents, and the bags that were held out while those were predicted."""

import numpy as np

from querybag.bags.bags import Bags
from querybag.intent import categories, mentions, specificity
from querybag.intent.analyst import Calibration, Intent
from querybag.intent.categories import Guess
from querybag.retrieval.values import Values
from querybag.store.lists import Lists

MIN_LABELLED = 0.1  # the share of a bag that has to have a field, for the bag to say anything about it


class Calibrator:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._spreads: list[tuple[np.ndarray, float, int]] = []
        self._guesses: list[tuple[Guess, np.ndarray, float]] = []
        self._mentions: list[tuple[np.ndarray, bool]] = []

    def add(self, intent: Intent, known: Bags, held_out: Bags, labels: Lists, row: int) -> None:
        """`intent` was predicted from the `known` bags. Its truth is a row of `held_out` and of their `labels`."""
        votes, values = int(held_out.votes[row]), self._values
        clues = specificity.clues(intent.forecast, intent.meaning.prediction, known)
        self._spreads.append((clues, held_out.specificity[row], votes))
        truth = labels.total(np.array([row]), np.ones(1))
        for guess in intent.guesses:
            shares = truth[values.span(guess.field)]
            if shares.sum() >= MIN_LABELLED:
                self._guesses.append((guess, shares / shares.sum(), min(votes, specificity.TELLING_VOTES)))
        for mention in intent.candidates:
            labelled = truth[values.span(values.field[mention.name.value])].sum()
            if labelled >= MIN_LABELLED:
                self._mentions.append((mention.clues, truth[mention.name.value] >= labelled / 2))

    def calibration(self, *, filtering: bool = True) -> Calibration:
        fields = len(self._values.fields)
        default = Calibration.default(fields)
        classifier = categories.fit(self._guesses, self._values) if self._guesses else default.categories
        by_field = ([example for example in self._guesses if example[0].field == field] for field in range(fields))
        return Calibration(
            specificity.fit(*map(np.array, zip(*self._spreads, strict=True))) if self._spreads else default.specificity,
            classifier,
            mentions.fit(self._mentions) if self._mentions else default.mentions,
            [categories.filter_threshold(examples, classifier, self._values) for examples in by_field]
            if filtering
            else default.filters,
        )
