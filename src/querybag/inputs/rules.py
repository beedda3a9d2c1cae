"""A rules file, or a dict of the same shape, to checked rules."""

import re
from collections.abc import Mapping
from typing import Any

from querybag.inputs.toml import Toml, checked_table, reading, require
from querybag.schema.rules import QueryRule, Rules
from querybag.schema.settings import Settings
from querybag.text.analyzer import analyze

MAX_RULES, MAX_PINS = 10_000, 100
_TEXTS = (str, list)
_TOP = dict.fromkeys(["rule", "synonyms", "never_correct", "never_equate"], list)
_RULE = dict.fromkeys(["query", "pin", "bury", "hide"], _TEXTS) | {
    "equivalents": bool,
    "category": (str, Mapping),
    "redirect": str,
}
_ADDRESS = re.compile(r"(https?://|/(?![/\\]))\S*")


def read_rules(source: Toml, settings: Settings) -> Rules:
    with reading(source, "rules") as given:
        top = checked_table(given, _TOP, "")
        require(all(len(entries) <= MAX_RULES for entries in top.values()), f"a list has over {MAX_RULES:,} entries.")
        synonyms: dict[str, list[str]] = {}
        for number, table in enumerate(top.get("synonyms", []), 1):
            for source_words, targets in _synonyms(table, f"[[synonyms]] number {number}: ").items():
                synonyms.setdefault(source_words, []).extend(targets)
        pairs = [_phrases(pair, "never_equate") for pair in top.get("never_equate", [])]
        require(all(len(pair) == 2 for pair in pairs), 'never_equate takes pairs, such as [["sofa", "sofa bed"]].')
        return Rules(
            [
                _rule(table, f"[[rule]] number {number}: ", settings)
                for number, table in enumerate(top.get("rule", []), 1)
            ],
            synonyms,
            _phrases(top.get("never_correct", []), "never_correct"),
            pairs,
        )


def _synonyms(table: object, place: str) -> dict[str, list[str]]:
    given = checked_table(table, dict.fromkeys(["words", "from", "to"], _TEXTS), place)
    both, sources, targets = (_phrases(given.get(key, []), place + key) for key in ("words", "from", "to"))
    require(
        (len(both) > 1 and not sources + targets) or bool(sources and targets and not both),
        f"{place}give two or more `words`, or `from` and `to`.",
    )
    return {source: [target for target in both or targets if target != source] for source in both or sources}


def _rule(table: object, place: str, settings: Settings) -> QueryRule:
    given = checked_table(table, _RULE, place)
    pin, bury, hide = (_texts(given.get(key, []), place + key) for key in ("pin", "bury", "hide"))
    category = given.get("category", {})
    rule = QueryRule(
        queries=_phrases(given.get("query", []), place + "query"),
        equivalents=given.get("equivalents", False),
        pin=pin,
        bury=bury,
        hide=hide,
        category={"category": category} if isinstance(category, str) else {k.lower(): v for k, v in category.items()},
        redirect=given.get("redirect"),
    )
    _texts(list(rule.category.values()), place + "category")
    for name in rule.category:
        require(settings.field_types.get(name) == "category", f"{place}{name!r} is not a category field.")
    aimed = bool(pin or rule.category or rule.redirect is not None)
    require(aimed or bool(bury or hide), f"{place}it does nothing. Add pin, bury, hide, category or redirect.")
    require(bool(rule.queries) or not (aimed or "query" in given), f"{place}it needs a query.")
    require(len(pin) <= MAX_PINS, f"{place}it pins more than {MAX_PINS} documents.")
    require(
        rule.redirect is None or bool(_ADDRESS.fullmatch(rule.redirect)),
        f"{place}redirect must start with /, http:// or https://.",
    )
    return rule


def _texts(given: Any, name: str) -> list[str]:
    texts = given if isinstance(given, list | tuple) else [given]
    require(all(isinstance(text, str) for text in texts), f"{name} takes text: put each entry in quotes.")
    return [text.strip() for text in texts]


def _phrases(given: Any, name: str) -> list[str]:
    phrases = _texts(given, name)
    require(all(analyze(phrase, "none") for phrase in phrases), f"{name} has an entry with no word in it.")
    return phrases
