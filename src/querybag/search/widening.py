"""The documents that have a query's words, or what may stand for them. Nothing that was found is taken away."""

from collections.abc import Collection

import numpy as np

from querybag.intent.analyst import Analyst, Intent
from querybag.retrieval.generation import Generation
from querybag.retrieval.lanes import Retrieved
from querybag.schema.results import Action
from querybag.store.lists import among, union
from querybag.store.vectors import top
from querybag.text import grammar, terms
from querybag.text.analyzer import Token

WINDOW_DEPTH = 15  # what one widening adds to the window
CONDITION_DEPTH = 40
MIN_ADOPTED = 0.25  # of the neighbours' vote
ENTITY_NEED = 1.0  # what being the product type or a named value adds to a word's need, which is 0 to 1 otherwise
MIN_KEPT_SHARE = 0.5  # of a query's words; with fewer it is another query


def with_all_words(tokens: list[Token], language: str, generation: Generation) -> np.ndarray:
    """Fillers such as "for" are not required, and two words may be written as one."""
    tokens = grammar.content(tokens, language)
    stems = [token.stem for token in tokens]
    joined = (
        [*stems[:place], pair, *stems[place + 2 :]]
        for place, pair in enumerate(terms.pairs(tokens))
        if generation.stems.get(terms.key_of(pair)) and not (tokens[place].is_number or tokens[place + 1].is_number)
    )
    return union(generation.having(stems), *map(generation.having, joined))


def widen(intent: Intent, analyst: Analyst, without: Collection[str]) -> tuple[Retrieved, np.ndarray, list[Action]]:
    """A wider window, and the rows that have every required word, after synonyms and relaxation."""
    found, actions, wants, generation = intent.found, [], intent.wants, analyst.generation
    adopted, language = analyst.interpreter.model.memory.adopted, intent.wording.language
    if len(adopted.keys):  # the unclicked documents that belong in the bags of this query and its like
        votes = adopted.members.total(*intent.meaning.prediction.by_wording)
        rows = generation.rows[adopted.keys[top(votes, WINDOW_DEPTH, MIN_ADOPTED)]]
        found = found.adding("inferred bags", _guarded(np.sort(rows[rows >= 0]), intent, generation), WINDOW_DEPTH)
    required = grammar.content(wants.required(), language)
    full = with_all_words(required, language, generation)
    if wants.limit or wants.exclusions():
        rows = union(full, found.leading)
        fit = wants.fit(generation.documents, rows, generation.statistics.values)
        found = found.adding("conditions", rows[~(fit.excluded | fit.overpriced)], CONDITION_DEPTH)
        full = union(found.complete, rows[among(rows, full) & ~fit.excluded])
    elif len(full) > len(found.complete):
        found = found.adding("words", full, WINDOW_DEPTH)
    for synonym in intent.synonyms:
        replaced = wants.tokens[synonym.first : synonym.last + 1]
        stems = [*synonym.stems, *(token.stem for token in required if token not in replaced)]
        if len(rows := _guarded(generation.having(stems), intent, generation)):
            found, full = found.adding("synonyms", rows, WINDOW_DEPTH), union(full, rows)
            actions.append(Action("expanded", f"{terms.wording(replaced)} -> {synonym.words}"))
    if not len(full) and "relaxation" not in without:
        rows, dropped = _relaxed(required, intent, generation)
        kept = [token for token in required if token not in dropped]
        if (
            dropped
            and len(kept) >= MIN_KEPT_SHARE * len(required)
            and set(kept) & set(grammar.words(required, language))
        ):
            found = found.adding("relaxation", rows, WINDOW_DEPTH)
            if wants.head >= 0 and wants.tokens[wants.head] in kept:  # "red kayak" must not match all that is red
                full = rows
                actions.append(Action("relaxed", terms.wording(dropped)))
    return found, full, actions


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
    rows, dropped = np.empty(0, np.int32), []
    for place in np.argsort(-need, kind="stable").tolist():
        having = generation.having([tokens[place].stem])
        kept = rows[among(rows, having)] if len(rows) else _guarded(having, intent, generation)
        if len(kept):
            rows = kept
        else:
            dropped.append(place)
    return rows, [tokens[place] for place in sorted(dropped)]
