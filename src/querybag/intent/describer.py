"""An intent as the `Understanding` that users see."""

from math import isnan

import numpy as np

from querybag.bags.usage import Usage
from querybag.encoders.encoder import Encoder
from querybag.intent import categories, entities, specificity
from querybag.intent.analyst import Analyst, Intent
from querybag.intent.equivalents import Outline, equivalent_rows, equivalents, outline
from querybag.intent.presentation import hint
from querybag.intent.tagger import Tagger
from querybag.schema.results import Category, Entity, Understanding
from querybag.store.vectors import top
from querybag.understanding.interpreter import Wording

MIN_LISTED_PROBABILITY, MAX_LISTED = 0.05, 20


def spelling_only(wording: Wording, vector: np.ndarray | None = None) -> Understanding:
    return Understanding(wording.query, wording.corrected, wording.language, vector)


class Describer:
    def __init__(self, analyst: Analyst, usage: Usage, tagger: Tagger, encoder: Encoder) -> None:
        self._analyst, self._usage, self._tagger, self._encoder = analyst, usage, tagger, encoder
        self._memory, self._statistics = analyst.interpreter.model.memory, analyst.generation.statistics

    def describe(self, intent: Intent) -> Understanding:
        wording, bag, found = intent.wording, self.outline(intent), self._entities(intent)
        rows = self._analyst.interpreter.bag_rows(wording)
        return Understanding(
            wording.query,
            wording.corrected,
            wording.language,
            intent.meaning.vector,
            evidence=intent.meaning.prediction.evidence,
            specificity=bag.specificity,
            journey=self._journey(wording),
            categories=self._categories(intent),
            category=self._chosen(intent),
            segments=entities.segments(intent, found, self._statistics),
            entities=found,
            equivalents=equivalents(intent, bag, self._analyst, self._usage),
            canonical=self._canonical(wording, rows),
            hint=hint(intent, bag, self._analyst),
            public=bool(rows) and all(self._memory.bags.public[row] for row in rows),
        )

    def classes_near(self, intent: Intent) -> list[int]:
        """The canonical queries of its equivalents."""
        rows = equivalent_rows(intent, self.outline(intent), self._analyst)
        return self._memory.classes.canonical[list(rows)].tolist()

    def outline(self, intent: Intent, *, as_observed: bool = False) -> Outline:
        prediction, bags = intent.meaning.prediction, self._memory.bags
        clues = specificity.clues(intent.forecast, prediction, bags)
        figure = specificity.specificity(clues, self._analyst.calibration.specificity, prediction, bags)
        return outline(intent, figure * intent.sense, self._analyst, as_observed=as_observed)

    def _categories(self, intent: Intent) -> list[Category]:
        """Of a parent and a child that are as likely, the child says more and comes first."""
        if not intent.guesses and not intent.categories.any():
            return []
        values = self._statistics.values
        likely = top(intent.categories, MAX_LISTED, MIN_LISTED_PROBABILITY)
        found = zip(
            likely.tolist(), intent.categories[likely].tolist(), values.lineage.sizes(likely).tolist(), strict=True
        )
        listed = [
            Category(values.fields[values.field[value]], values.names[value], round(probability, 4), level)
            for value, probability, level in found
        ]
        return sorted(listed, key=lambda category: (-category.probability, -category.level))

    def _chosen(self, intent: Intent) -> dict[str, str]:
        values = self._statistics.values
        chosen = (
            categories.deepest(intent.categories, guess.field, categories.CONFIDENT, values) for guess in intent.guesses
        )
        return {values.fields[values.field[value]]: values.names[value] for value in chosen if value >= 0}

    def _entities(self, intent: Intent) -> list[Entity]:
        """The user's own labels come first. Where one agrees with the catalog's, it takes the catalog's value."""
        own, query = entities.find_entities(intent, self._statistics), intent.wording.query
        known = {(entity.start, entity.end, entity.type): entity for entity in own}
        tagged = self._tagger.tag(query, self._encoder)
        found = [known.get(span) or Entity(*span, query[span[0] : span[1]], exact=True) for span in tagged]
        for entity in own:
            entities.add(found, entity)
        return sorted(found, key=lambda entity: entity.start)

    def _journey(self, wording: Wording) -> float | None:
        for key in wording.keys:
            row = int(self._usage.rows.get(key))
            if row >= 0 and not isnan(self._usage.journeys[row]):
                return float(self._usage.journeys[row])
        return None

    def _canonical(self, wording: Wording, rows: list[int]) -> str | None:
        bags = self._memory.bags
        for row in rows:
            if bags.public[leader := self._memory.classes.canonical[row]]:
                return None if self._analyst.interpreter.is_apart(wording, leader) else bags.queries[leader]
        return None
