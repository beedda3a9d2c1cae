"""Widen the match set beyond the query's own words, within its guardrail. Nothing that was found is taken away."""

from collections.abc import Collection

import numpy as np

from querybag.intent.analyst import Analyst, Intent
from querybag.retrieval.generation import Generation
from querybag.retrieval.lanes import Retrieved
from querybag.schema.results import Action
from querybag.store.lists import among, union
from querybag.store.vectors import top
from querybag.text import terms
from querybag.text.analyzer import Token

WINDOW_DEPTH = 15  # what one widening adds to the window
CONDITION_DEPTH = 40
MIN_ADOPTED = 0.25  # of the neighbours' vote
ENTITY_NEED = 1.0  # what being the product type or a named value adds to a word's need, which is 0 to 1 otherwise
MIN_KEPT_SHARE = 0.5  # of a query's words; with fewer it is another query


def widen(intent: Intent, analyst: Analyst, without: Collection[str]) -> tuple[Retrieved, list[Action]]:
    found, actions, wants, generation = intent.found, [], intent.wants, analyst.generation
    adopted = analyst.interpreter.model.memory.adopted
    if len(adopted.keys):  # the unclicked documents that belong in the bags of this query and its like
        rows = generation.rows[
            adopted.keys[top(adopted.members.total(*intent.meaning.prediction.by_wording), WINDOW_DEPTH, MIN_ADOPTED)]
        ]
        found = found.adding(_guarded(rows[rows >= 0], intent, generation), WINDOW_DEPTH)
    required = wants.required()
    if wants.limit or wants.exclusions():
        rows = union(generation.having(token.stem for token in required), found.leading)
        fit = wants.fit(generation.documents, rows, generation.statistics.values)
        found = found.adding(rows[~(fit.excluded | fit.overpriced)], CONDITION_DEPTH)
    matched = len(generation.having(token.stem for token in required) if wants.exclusions() else found.complete) > 0
    for synonym in intent.synonyms:
        replaced = wants.tokens[synonym.first : synonym.last + 1]
        stems = [*synonym.stems, *(token.stem for token in required if token not in replaced)]
        if len(rows := _guarded(generation.having(stems), intent, generation)):
            found, matched = found.adding(rows, WINDOW_DEPTH), True
            actions.append(Action("expanded", f"{terms.wording(replaced)} -> {synonym.words}"))
    if not matched and "relaxation" not in without:
        rows, dropped = _relaxed(required, intent, generation)
        if 0 < len(dropped) <= (1 - MIN_KEPT_SHARE) * len(required):
            found = found.adding(rows, WINDOW_DEPTH)
            actions.append(Action("relaxed", terms.wording(dropped)))
    return found, actions


def _guarded(rows: np.ndarray, intent: Intent, generation: Generation) -> np.ndarray:
    return rows[intent.guardrail.allows(generation.documents, rows)] if intent.guesses else rows


def _relaxed(tokens: list[Token], intent: Intent, generation: Generation) -> tuple[np.ndarray, list[Token]]:
    """Take the words from the most needed down, and drop each that would leave nothing.

    A word is needed as far as the query's predicted bag has it.
    """
    keys, wants = terms.keys_of(token.stem for token in tokens), intent.wants
    entities = [token for m in wants.mentions for token in wants.tokens[m.name.first : m.name.last + 1]]
    head = wants.tokens[wants.head] if wants.head >= 0 else None
    need = intent.forecast.shares @ (generation.documents.find(intent.forecast.rows, keys)[1] > 0)
    need += ENTITY_NEED * np.array([(token == head) + (token in entities) / 2 for token in tokens])
    lists, rows, dropped = generation.terms[keys].tolist(), np.empty(0, np.int32), []
    for place in np.argsort(-need, kind="stable").tolist():
        having = generation.postings[lists[place]][0] if lists[place] >= 0 else rows[:0]
        kept = rows[among(rows, having)] if len(rows) else _guarded(having, intent, generation)
        if len(kept):
            rows = kept
        else:
            dropped.append(place)
    return rows, [tokens[place] for place in sorted(dropped)]
