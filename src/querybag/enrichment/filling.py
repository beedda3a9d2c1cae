"""Fill in a field where it is missing, and find where it looks wrong, from the documents that have it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex

from querybag.enrichment.classifier import Classifier
from querybag.enrichment.clues import Clues
from querybag.intent.softmax import GRID, reliability_curve
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Filled, Suspect
from querybag.store.columns import Lookup
from querybag.text.folding import fold

FOLDS = 5
MAX_TRAINING, MAX_VALUES = 200_000, 20_000  # documents and values behind one classifier
MIN_SHARED = 0.5  # a field whose values mostly occur once is a kind of id, and cannot be guessed
USED_PROBABILITY = 0.8  # from which search uses a value
MIN_APPLICABLE = 0.15  # a field applies to a kind of product if this share of that kind has it
# A label is suspect if it is likelier a slip than true, where this share of labels are slips to any value.
SLIP_RATE, SUSPECT_PROBABILITY, MIN_RIVAL = 0.02, 0.4, 0.5
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class _Verdicts:
    best: np.ndarray  # per document, its likeliest class
    probability: np.ndarray
    given: np.ndarray  # the probability of the class that it has


def check_fields(generation: Generation, progress: Progress) -> tuple[list[Filled], list[Suspect]]:
    clues, filled, suspects = Clues.of(generation), list[Filled](), list[Suspect]()
    for field in range(len(generation.statistics.values.fields)):
        for finding in _check(generation, field, clues.for_field(field), progress):
            filled.append(finding) if isinstance(finding, Filled) else suspects.append(finding)
    return filled, sorted(suspects, key=lambda suspect: -suspect.probability)


def _check(generation: Generation, field: int, features: Any, progress: Progress) -> Iterator[Filled | Suspect]:
    documents, values = generation.documents, generation.statistics.values
    name, random = values.fields[field], np.random.default_rng(generation.settings.seed)
    entries = values.field[documents.labels.items] == field
    rows, given = documents.labels.owners()[entries], documents.labels.items[entries]
    classes, labels, counts = np.unique(given, return_inverse=True, return_counts=True)
    if not 2 <= len(classes) <= MAX_VALUES or np.mean(counts[labels] > 1) < MIN_SHARED:
        return

    def fit(places: np.ndarray) -> Classifier:
        places = random.permutation(places)[:MAX_TRAINING]
        return Classifier.fit(features[rows[places]], labels[places], len(classes), random)

    # Each document is judged by a classifier that never saw it.
    folds, held = random.permutation(len(documents))[rows] % FOLDS, _Verdicts(*np.zeros((3, len(rows))))
    for part in tracked(range(FOLDS), f"Checking {name}", progress):
        if 0 < len(places := np.flatnonzero(folds == part)) < len(rows):
            verdicts = _judge(fit(np.flatnonzero(folds != part)), features[rows[places]], labels[places])
            held.best[places], held.probability[places], held.given[places] = vars(verdicts).values()
    slip = SLIP_RATE * (counts[labels] / len(rows) + 1 / len(classes)) / 2
    wrong = slip / (slip + (1 - SLIP_RATE) * held.given)
    doubted = (wrong >= SUSPECT_PROBABILITY) & (held.probability >= MIN_RIVAL) & (np.bincount(rows)[rows] == 1)
    for place in np.flatnonzero(doubted):
        id_, own, rival = documents.ids[rows[place]], given[place], classes[int(held.best[place])]
        title, value, suggested = generation.title_of(id_), values.names[own], values.names[rival]
        is_kin = own in values.lineage[rival][0] or rival in values.lineage[own][0]
        if not is_kin and (_names(title, suggested) or not _names(title, value)):
            yield Suspect(id_, title, name, value, suggested, float(wrong[place]))

    missing = np.setdiff1d(_applicable(generation, rows), rows)
    if len(missing):
        guessed = _judge(fit(np.flatnonzero(~doubted)), features[missing], np.zeros(len(missing), np.int64))
        curve = reliability_curve(held.probability, held.best == labels, np.ones(len(labels)))
        probabilities = np.interp(guessed.probability, GRID, curve).round(4).tolist()
        for id_, best, probability in zip(documents.ids.take(missing), guessed.best, probabilities, strict=True):
            value = values.names[classes[best]]
            yield Filled(id_, generation.title_of(id_), name, value, probability, probability >= USED_PROBABILITY)


def _names(title: str, value: str) -> bool:
    return regex.search(rf"(?<![\w-]){regex.escape(fold(value))}(?!\w)", fold(title)) is not None


def _judge(classifier: Classifier, features: Any, labels: np.ndarray) -> _Verdicts:
    parts = []
    for start in range(0, len(labels), _ROWS_AT_ONCE):
        own = labels[start : start + _ROWS_AT_ONCE]
        probabilities = classifier.probabilities(features[start : start + _ROWS_AT_ONCE])
        parts.append((probabilities.argmax(axis=1), probabilities.max(axis=1), probabilities[np.arange(len(own)), own]))
    return _Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


def _applicable(generation: Generation, having: np.ndarray) -> np.ndarray:
    """The rows of the kinds of product that have the field: a shoe has no sleeve length to fill in."""
    heads = generation.documents.heads
    filled, every = Lookup.of_sums(heads[having]), Lookup.of_sums(heads)
    typical = len(np.unique(having)) / len(heads)
    return np.flatnonzero((filled[heads] + 2 * typical) / (every[heads] + 2) >= MIN_APPLICABLE * typical)
