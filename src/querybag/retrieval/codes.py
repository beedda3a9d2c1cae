"""Ids, SKUs and model numbers. Hyphens make no difference, and any part of a model number finds it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import regex

from querybag.retrieval.values import listed
from querybag.store.columns import Strings
from querybag.store.compiled import compiled
from querybag.text.analyzer import analyze
from querybag.text.folding import fold

MIN_CHARACTERS, MAX_CODES = 4, 3  # a shorter part is in too many codes by chance
_CODE = regex.compile(r"(?<![a-z0-9])(?=[a-z-]{0,40}[0-9])[a-z0-9]+(?:-[a-z0-9]+)*")
_SPACING = regex.compile(r"""[\s"'-]+""")


class Code(NamedTuple):
    start: int  # in the folded query
    end: int
    text: str


def exact_forms(id_: str, fields: Mapping[str, Any]) -> list[str]:
    return [f"id:{id_.casefold()}", *(f"sku:{_bare(sku)}" for sku in listed(fields.get("sku")) if _bare(sku))]


def asked_forms(query: str) -> list[str]:
    """The `exact_forms` that a query may be, the surest first."""
    ids = dict.fromkeys(f"id:{text.casefold()}" for text in (query.strip(), query.strip().strip("\"'")))
    return [*ids, f"sku:{_bare(query)}"]


def codes_of(texts: list[str]) -> str:
    """The model numbers in a document's short fields, each followed by a space."""
    found = (code.replace("-", "") for text in texts for code in _CODE.findall(fold(text)))
    return "".join(f"{code} " for code in dict.fromkeys(found) if len(code) >= MIN_CHARACTERS)


def codes_in(query: str, language: str) -> list[Code]:
    """What may be a model number, or part of one. A measure such as "18-volt" or "2x4x8" is not."""
    codes = [Code(*found.span(), found[0].replace("-", "")) for found in _CODE.finditer(fold(query))]
    return [
        code
        for code in codes
        if len(code.text) >= MIN_CHARACTERS
        and (code.text.isdigit() or not all(token.is_number for token in analyze(code.text, language)))
    ][:MAX_CODES]


def rows_with_part(codes: Strings, part: str) -> np.ndarray:
    places = _places(codes.data, np.frombuffer(bytearray(part.encode()), np.uint8))
    return np.unique(codes.offsets.searchsorted(places, "right") - 1)


def places_of_part(folded: str, part: str) -> list[tuple[int, int]]:
    return [found.span() for found in regex.finditer("-?".join(part), folded)]


def _bare(code: str) -> str:
    return _SPACING.sub("", fold(code))


@compiled
def _places(data: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Horspool's search: it skips as far as the last character allows."""
    skips, last = np.full(256, len(part), np.int64), len(part) - 1
    for at in range(last):
        skips[part[at]] = last - at
    found, start = [], 0
    while start + last < len(data):
        at = last
        while at >= 0 and data[start + at] == part[at]:
            at -= 1
        if at < 0:
            found.append(start)
        start += skips[data[start + last]]
    return np.array(found, np.int64)
