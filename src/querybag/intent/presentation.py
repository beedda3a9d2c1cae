"""How to show a query's results: one hero, a choice of categories, facets, or a plain list."""

import numpy as np

from querybag.intent import categories
from querybag.intent.analyst import Analyst, Intent
from querybag.intent.equivalents import Outline
from querybag.intent.forecast import observed_weight
from querybag.schema.results import Hint
from querybag.store.vectors import top

HERO_SHARE = 0.5  # of the bag
CHOICE_PROBABILITY, MAX_CHOICES = 0.2, 4
MIN_FACET_BITS, MAX_FACET_BITS, MAX_FACETS = 0.5, 3.0, 3  # more than eight even values help no more
MIN_PRICE_SPREAD = 0.2  # the standard deviation of the logarithm of prices, below which they count as the same


def hint(intent: Intent, bag: Outline, analyst: Analyst) -> Hint:
    generation = analyst.generation
    if intent.sense < 0.5:
        return Hint("list", [])
    key = max(bag.shares, key=bag.shares.__getitem__)
    if bag.shares[key] >= HERO_SHARE and (row := int(generation.rows.get(key))) >= 0:
        fit = intent.wants.fit(generation.documents, np.array([row]), generation.statistics.values)
        if not (fit.excluded | fit.overpriced).any():
            return Hint("hero", [generation.documents.ids[row]])
    if choices := _choices(intent, analyst):
        return Hint("categories", choices)
    facets = _facets(intent, analyst)
    return Hint("facets" if facets else "list", facets)


def _choices(intent: Intent, analyst: Analyst) -> list[str]:
    """Likely categories that are unlike each other, one level below the last that is sure."""
    values = analyst.generation.statistics.values
    for field in values.category_fields():
        sure, span = categories.deepest(intent.categories, field, 1 - CHOICE_PROBABILITY, values), values.span(field)
        children = intent.categories[span] * (values.parents[span] == sure)
        likely = (span.start + top(children, MAX_CHOICES, CHOICE_PROBABILITY)).tolist()
        if any(other not in analyst.taxonomy.similar[likely[0]][0] for other in likely[1:]):
            return [values.names[value] for value in likely]
    return []


def _facets(intent: Intent, analyst: Analyst) -> list[str]:
    """The fields that most results have, and that divide them most evenly. One that the query names is no use."""
    forecast, values = intent.forecast, analyst.generation.statistics.values
    shares = forecast.broad_shares
    predicted = 1 - observed_weight(intent.meaning.prediction.evidence) / 2
    labels = predicted * forecast.documents.labels.total(forecast.rows, shares) + intent.observed / 2
    named = {values.field[mention.name.value] for mention in intent.wants.mentions}
    bits = {}
    for field, name in enumerate(values.fields):
        own = labels[values.span(field)]
        own = own[own > 0]
        if field not in named and len(own):
            bits[name] = own.sum() * min(float(own @ np.log2(own.sum() / own) / own.sum()), MAX_FACET_BITS)
    prices = forecast.documents.prices[forecast.rows]
    if not intent.wants.limit and (priced := prices > 0).any():
        spread = np.cov(np.log(prices[priced]), aweights=shares[priced] + 1e-9, bias=True) ** 0.5
        bits["price"] = shares[priced].sum() * min(np.log2(1 + spread / MIN_PRICE_SPREAD), MAX_FACET_BITS)
    return sorted((name for name in bits if bits[name] >= MIN_FACET_BITS), key=lambda name: -bits[name])[:MAX_FACETS]
