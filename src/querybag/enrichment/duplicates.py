"""Listings of one product: their titles have one canonical form, and their fields do not disagree."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from querybag.retrieval.documents import language_of, text_of
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Duplicate
from querybag.text import grammar, terms
from querybag.text.analyzer import Token, analyze
from querybag.text.conditions import negations

# What sellers add to a title, and no buyer would call another product.
_PUFFERY = frozenset(["new", "brand", "genuine", "authentic", "sale", "hot", "nwt", "nib", "shipping", "fast"])
MIN_HEADNESS = 0.25


def find_duplicates(generation: Generation, progress: Progress) -> list[Duplicate]:
    by_form: dict[str, list[int]] = defaultdict(list)
    for row in tracked(range(len(generation)), "Finding duplicates", progress):
        (fields,) = generation.fields_of(np.array([row]))
        language = language_of(fields, generation.settings)
        title, brand = (analyze(text_of(fields.get(name, "")), language) for name in ("title", "brand"))
        if title:
            by_form[canonical_form(title, brand, language, generation)].append(row)
    groups = [
        (form, rows) for form, alike in by_form.items() if len(alike) > 1 for rows in _agreeing(alike, generation)
    ]
    groups.sort(key=lambda group: (-len(group[1]), group[0]))
    return [
        Duplicate(number, form, id_, generation.title_of(id_))
        for number, (form, rows) in enumerate(groups, 1)
        for id_ in generation.documents.ids.take(np.array(rows))
    ]


def canonical_form(title: list[Token], brand: list[Token], language: str, generation: Generation) -> str:
    """The distinct stems in alphabetical order, then the numbers in their own: a 2 x 4 is no 4 x 2."""
    negated = {negation.negated for negation in negations(title, language)}
    words = {f"-{title[place].stem}" for place in negated}
    for tokens in (title, brand):
        puffed = {place - 1 for place, token in enumerate(tokens) if token.word == "shipping"}  # "free shipping"
        kept = [token for place, token in enumerate(tokens) if token.word not in _PUFFERY and place not in puffed]
        words.update(_compounded(grammar.content(kept or tokens, language), generation))
    return " ".join([*sorted(words), *(token.written for token in title if token.is_number)])


def _compounded(tokens: list[Token], generation: Generation) -> Iterator[str]:
    """Two words that the catalog also writes as one are one: "t shirt" and "tshirt"."""
    stems = [token.stem for token in tokens if not token.is_number]
    while stems:
        size = 2 if generation.stems.get(terms.key_of("".join(stems[:2]))) else 1
        yield "".join(stems[:size])
        stems = stems[size:]


def _agreeing(rows: list[int], generation: Generation) -> list[list[int]]:
    """Split listings that differ in a keyword field, or in what they are: milk chocolate is no chocolate milk.

    A missing value agrees with any.
    """
    values, groups = generation.statistics.values, list[tuple[dict[int, set[int]], list[int]]]()
    for row in rows:
        own = defaultdict(set)
        for value in generation.documents.labels[row][0].tolist():
            if not values.categorical[field := values.field[value]]:
                own[field].add(value)
        if generation.statistics.heads.get(head := int(generation.documents.heads[row])) >= MIN_HEADNESS:
            own[-1].add(head)
        for fields, members in groups:
            if all(fields.get(field, held) == held for field, held in own.items()):
                fields |= own
                members.append(row)
                break
        else:
            groups.append((dict(own), [row]))
    return [members for _, members in groups if len(members) > 1]
