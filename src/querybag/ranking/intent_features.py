"""How a candidate meets the query's categories, entities and synonyms."""

import numpy as np

from querybag.intent.analyst import SURE_HEADNESS, Intent
from querybag.intent.categories import CONFIDENT
from querybag.intent.wants import Wants
from querybag.retrieval.documents import Documents
from querybag.retrieval.generation import Statistics
from querybag.text import terms

PLAIN_KIND = 0.1  # more costs a little relevance where the words alone say what is wanted


def intent_features(
    intent: Intent, documents: Documents, rows: np.ndarray, statistics: Statistics
) -> dict[str, np.ndarray]:
    fit = intent.wants.fit(documents, rows, statistics.values)
    found = {
        "values": fit.values,
        "kind": fit.kind * _kind_weight(intent.wants),
        "excluded": fit.excluded,
        "overpriced": fit.overpriced,
    }
    if intent.guesses and intent.categories.max() >= CONFIDENT:  # an unsure guess costs more than it gains
        found["category"] = _category(intent, documents, rows, statistics)
    if intent.synonyms:
        found["synonyms"] = _synonyms(intent, documents, rows, statistics) * intent.guardrail.allows(documents, rows)
    return found


def _kind_weight(wants: Wants) -> float:
    """The kind matters most where later words could be taken for it: "case for iphone"."""
    is_described = any(not token.is_number for token in wants.tokens[wants.head + 2 :])
    return wants.headness * (wants.headness >= SURE_HEADNESS) * (1 if is_described else PLAIN_KIND)


def _category(intent: Intent, documents: Documents, rows: np.ndarray, statistics: Statistics) -> np.ndarray:
    """The mean probability of the confident steps of its path. One with no category gets half of what is typical."""
    values, every = statistics.values, np.arange(len(statistics.values))
    paths = values.lineage.summarise(every, intent.categories * (intent.categories >= CONFIDENT))[0] / np.diff(
        values.lineage.offsets
    )
    is_category = values.is_category().astype(np.float32)
    filed = documents.labels.summarise(rows, is_category)[1] > 0
    typical = float(intent.forecast.labels @ paths) / max(float(intent.forecast.labels @ is_category), 1e-6)
    return np.where(filed, documents.labels.summarise(rows, paths.astype(np.float32))[1], typical / 2)


def _synonyms(intent: Intent, documents: Documents, rows: np.ndarray, statistics: Statistics) -> np.ndarray:
    """The share of the query that it lacks, and has a synonym for."""
    keys = terms.keys_of(token.stem for token in intent.wants.tokens)
    rarity, covered = statistics.rarity(keys), np.zeros((len(rows), len(keys)), bool)
    for synonym in intent.synonyms:
        has = documents.find(rows, terms.keys_of(synonym.stems))[1].all(axis=1, keepdims=True)
        covered[:, synonym.first : synonym.last + 1] |= has
    return (covered & (documents.find(rows, keys)[1] == 0)) @ (rarity / rarity.sum())
