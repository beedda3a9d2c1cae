"""What a query rules out: prices beyond a limit, and things that it negates."""

from math import inf
from typing import NamedTuple

import regex

from querybag.text.analyzer import Token
from querybag.text.grammar import is_filler

MIN_BARE_PRICE = 10  # "under 5" with no currency is more often an age or a size

_CURRENCY = r"(?:\p{Sc}|(?:dollars?|bucks|usd|euros?|eur|gbp)\b)"
_AMOUNT = (
    rf"(?<![\w.,])(?:\p{{Sc}} ?)?(?P<amount>[0-9]{{1,9}}(?:[.,][0-9]{{1,3}}){{0,3}})(?![.,/]?[0-9])(?: ?{_CURRENCY})?"
)
_BELOW = r"under|below|less than|cheaper than|no more than|up to|at most|max(?:imum)?|unter|bis|moins de|menos de"
_ABOVE = r"over|above|more than|at least|from|min(?:imum)?|uber|ab|plus de|mas de"
_LIMIT = regex.compile(
    rf"(?P<range>(?:\b(?:between|from) )?{_AMOUNT} ?(?:-|to|and) ?{_AMOUNT})"
    rf"|(?P<below>(?:\b(?P<bare>{_BELOW})|<=?) ?{_AMOUNT}|{_AMOUNT} (?:or|and) (?:less|under|below)\b)"
    rf"|(?:\b(?:{_ABOVE})|>=?) ?{_AMOUNT}|{_AMOUNT} (?:or|and) (?:more|over|up)\b"
)
_HAS_CURRENCY = regex.compile(_CURRENCY)
_BARE_WORDS = ("under", "below", "less than", "cheaper than")
_MAY_BE_LIMIT = regex.compile("|".join([_CURRENCY, *_BARE_WORDS]))
_AGES = regex.compile(r"\b(?:kids?|child(?:ren)?|boys?|girls?|teens?|toddlers?|bab(?:y|ies)|ages?|adults?) $")
_AMOUNT_PARTS = regex.compile(r"(.*?)(?:[.,]([0-9]{1,2}))?")

_EXCLUDING = {
    "en": ("without", "not", "excluding", "except"),
    "de": ("ohne",),
    "nl": ("zonder",),
    "fr": ("sans",),
    "es": ("sin",),
    "it": ("senza",),
    "pt": ("sem",),
}
_NAMING = ("no", "non")
_FREE_THINGS = ("shipping", "delivery", "standing")


class PriceLimit(NamedTuple):
    start: int  # in the folded text
    end: int
    low: float
    high: float

    def __str__(self) -> str:
        low, high = f"{self.low:.15g}", f"{self.high:.15g}"
        return f">= {low}" if self.high == inf else f"{low} to {high}" if self.low else f"<= {high}"


class Negation(NamedTuple):
    first: int  # the places of its tokens, with the word that negates
    last: int
    negated: int
    # "Without lid" rules out a lid. "Non slip" and "sugar free" name a quality, as a title would.
    excludes: bool


def price_limit(folded: str) -> PriceLimit | None:
    """A limit needs a currency, but for a plain "under 50" that ends the query."""
    for found in _LIMIT.finditer(folded, overlapped=True) if _MAY_BE_LIMIT.search(folded) else ():
        amounts = sorted(map(_amount, found.captures("amount")))
        is_plain = (
            found["bare"] in _BARE_WORDS
            and amounts[0] >= MIN_BARE_PRICE
            and not folded[found.end() :].strip()
            and not _AGES.search(folded, 0, found.start())
        )
        if is_plain or _HAS_CURRENCY.search(found[0]):
            low, high = amounts if found["range"] else (0, amounts[0]) if found["below"] else (amounts[0], inf)
            return PriceLimit(*found.span(), low, high)
    return None


def _amount(text: str) -> float:
    """A last group of one or two digits is the cents, whichever sign stands before it."""
    whole, cents = _AMOUNT_PARTS.fullmatch(text).groups("0")  # type: ignore[union-attr]
    return float(f"{whole.replace(',', '').replace('.', '')}.{cents}")


def negations(tokens: list[Token], language: str) -> list[Negation]:
    found = []
    for place, token in enumerate(tokens):
        before = tokens[place - 1].word if place else ""
        following = tokens[place + 1].word if place + 1 < len(tokens) else ""
        split = (before, token.word) == ("with", "out") or (before, token.gap, token.word) == ("w", "/", "o")
        excludes = split or token.word in _EXCLUDING.get(language, ())
        if excludes or (language == "en" and token.word in _NAMING):
            after = next((at for at in range(place + 1, len(tokens)) if not is_filler(tokens[at], language)), None)
            if after is not None and not tokens[after].is_number:  # "no 2 pencil"
                found.append(Negation(place - split, after, after, excludes or (token.word == "no" and place > 0)))
        elif language == "en" and token.word == "free" and before.isalpha() and following not in _FREE_THINGS:
            found.append(Negation(place - 1, place, place - 1, False))
    return found
