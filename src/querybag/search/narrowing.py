"""What a query's categories and entities do to its results. Only a category that is nearly certain removes any."""

import numpy as np

from querybag.intent import categories
from querybag.intent.analyst import Analyst, Intent
from querybag.intent.guardrail import Guardrail
from querybag.retrieval.values import Values
from querybag.schema.results import Action

MIN_AGREEMENT = 0.8  # held-out queries may all be unlike this one, so its own bag has to lie in the category too


def narrow(intent: Intent, rows: np.ndarray, analyst: Analyst) -> tuple[np.ndarray, list[Action]]:
    """Which of the matches stay. One that the query's own evidence names always does."""
    generation, kept, actions = analyst.generation, np.ones(len(rows), bool), []
    values, bags = generation.statistics.values, analyst.interpreter.model.memory.bags
    for category in sure_categories(intent, analyst):
        own = intent.meaning.prediction.own_votes(bags.numbers[generation.documents.keys[rows]]) > 0
        inside = kept & (own | Guardrail.of(np.array([category]), values).allows(generation.documents, rows))
        if not inside.any():
            actions.append(Action("retried", values.names[category]))
        elif inside.sum() < kept.sum():
            kept = inside
            actions.append(Action("filtered", values.names[category]))
    return kept, actions


def sure_categories(intent: Intent, analyst: Analyst) -> list[int]:
    """Those that may filter."""
    least, values = analyst.calibration.filters, intent.values
    deepest = (categories.deepest(intent.categories, own.field, least[own.field], values) for own in intent.guesses)
    return [category for category in deepest if category >= 0 and _agreement(intent, category, values) >= MIN_AGREEMENT]


def _agreement(intent: Intent, category: int, values: Values) -> float:
    forecast, span = intent.forecast, values.span(values.field[category])
    predicted = forecast.documents.labels.total(forecast.rows, forecast.broad_shares)
    shares = intent.observed + predicted * (1 - intent.observed[span].sum()) / max(predicted[span].sum(), 1e-6)
    return float(values.lineage.total(np.arange(span.start, span.stop), shares[span])[category])


def entity_actions(intent: Intent, analyst: Analyst) -> list[Action]:
    values, wants = analyst.generation.statistics.values, intent.wants
    chosen = (
        categories.deepest(intent.categories, guess.field, categories.CONFIDENT, values) for guess in intent.guesses
    )
    boosted = [*(value for value in chosen if value >= 0), *(mention.name.value for mention in wants.mentions)]
    actions = [
        Action("boosted", f"{values.fields[values.field[value]]}: {values.names[value]}")
        for value in dict.fromkeys(boosted)
    ]
    actions += [Action("demoted", f"with {wants.tokens[negation.negated].word}") for negation in wants.exclusions()]
    if wants.limit and not np.isnan(intent.forecast.documents.prices[intent.forecast.rows]).all():
        actions.append(Action("demoted", f"price not {wants.limit}"))
    return actions
