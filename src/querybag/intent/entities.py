"""An intent's entities and segments, placed in the query as it was typed."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from querybag.intent.analyst import Intent
from querybag.retrieval.generation import Statistics
from querybag.schema.results import Entity
from querybag.text import grammar, terms
from querybag.text.analyzer import Token
from querybag.text.folding import fold

PRODUCT_TYPE, QUANTITY, PRICE, NEGATION = "product_type", "quantity", "price", "negation"
# Two words are a phrase if this share of the documents with the rarer have them together.
COHESION, MIN_TOGETHER = 0.2, 2
MAX_TYPE_WORDS = 3
ALSO_A_THING = 0.5  # a word that ends this share of its titles is no part of another type: "iphone case"
_WORD = regex.compile(r"[^\W_]+")


def find_entities(intent: Intent, statistics: Statistics) -> list[Entity]:
    """In the query's order. Where two would overlap, the one found first stands."""
    entities: list[Entity] = []
    for start, end, kind, value, is_value in _found(intent, statistics):
        first, last = intent.wording.typed_span(start, end)
        meant = value if is_value else fold(intent.wording.corrected)[start:end]
        typed, meant = fold(intent.wording.query[first:last]), fold(meant)
        add(entities, Entity(first, last, kind, value, typed == meant or _WORD.findall(typed) == _WORD.findall(meant)))
    return sorted(entities, key=lambda entity: entity.start)


def add(entities: list[Entity], new: Entity) -> None:
    if all(new.end <= entity.start or new.start >= entity.end for entity in entities):
        entities.append(new)


def segments(intent: Intent, entities: list[Entity], statistics: Statistics) -> list[str]:
    """The query as typed, cut into its entities, the catalog's phrases, and single words."""
    wording, tokens = intent.wording, intent.wording.tokens
    spans, joinable = [(entity.start, entity.end) for entity in entities], False
    for place, token in enumerate(tokens):
        start, end = wording.typed_span(token.start, token.end)
        if any(start < entity.end and end > entity.start for entity in entities):
            joinable = False
            continue
        is_filler = grammar.is_filler(token, wording.language)
        if (
            joinable
            and not is_filler
            and (start < spans[-1][1] or token.gap in ("", "-") or _cohere(tokens[place - 1], token, statistics))
        ):
            start = spans.pop()[0]
        spans.append((start, end))
        joinable = not is_filler
    return [wording.query[start:end] for start, end in sorted(spans)]


def _found(intent: Intent, statistics: Statistics) -> Iterator[tuple[int, int, str, str, bool]]:
    """Each with its place in the corrected query, its type and value, and whether that is a field's."""
    wants, tokens, values = intent.wants, intent.wants.tokens, statistics.values
    if wants.limit:
        yield wants.limit.start, wants.limit.end, PRICE, str(wants.limit), False
    for negation in wants.negations:
        yield tokens[negation.first].start, tokens[negation.last].end, NEGATION, tokens[negation.negated].word, False
    named = set()
    for name in (mention.name for mention in wants.mentions):
        named |= {*range(name.first, name.last + 1)}
        field = values.fields[values.field[name.value]]
        yield tokens[name.first].start, tokens[name.last].end, field, values.names[name.value], True
    for run in _measures(tokens, fold(intent.wording.corrected)):
        yield run[0].start, run[-1].end, QUANTITY, " x ".join(token.written for token in run), False
    if (first := wants.head) >= 0:
        named |= {negation.last for negation in wants.negations}
        while first and wants.head - first + 1 < MAX_TYPE_WORDS and first - 1 not in named:
            word = tokens[first - 1]
            is_thing = statistics.heads.get(terms.key_of(word.stem)) >= ALSO_A_THING
            if (
                is_thing
                or grammar.is_filler(word, intent.wording.language)
                or not _cohere(word, tokens[first], statistics)
            ):
                break
            first -= 1
        yield (
            tokens[first].start,
            tokens[wants.head].end,
            PRODUCT_TYPE,
            terms.wording(tokens[first : wants.head + 1]),
            False,
        )


def _measures(tokens: list[Token], folded: str) -> Iterator[list[Token]]:
    """Each number with a unit, and each run such as "2 x 4"."""
    runs = [tokens[:1]]
    for left, right in pairwise(tokens):
        if left.is_number and right.is_number and folded[left.end : right.start].strip(" .wlhd") in ("x", "by"):
            runs[-1].append(right)
        else:
            runs.append([right])
    return (run for run in runs if len(run) > 1 or (run[0].is_number and run[0].written != run[0].word))


def _cohere(left: Token, right: Token, statistics: Statistics) -> bool:
    if left.is_number or right.is_number:
        return False
    together = statistics.frequencies.get(terms.key_of(left.stem + right.stem))
    rarer = min(statistics.frequencies.get(terms.key_of(token.stem)) for token in (left, right))
    return together >= max(MIN_TOGETHER, COHESION * rarer)
