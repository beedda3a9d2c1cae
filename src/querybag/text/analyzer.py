"""The one analyzer, for documents and queries alike."""

import threading
from functools import lru_cache
from typing import NamedTuple

import regex
import Stemmer

from querybag.text import quantities
from querybag.text.folding import fold

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
LETTER = rf"[[\p{{L}}\p{{M}}]--{UNSPACED}]"
_PIECE = regex.compile(
    rf"(?P<word>{LETTER}+(?:'[st](?!{LETTER}))?)"
    rf"|(?P<number>{quantities.NUMBER})"
    rf"|(?P<character>{UNSPACED}\p{{M}}*)"
    r"""|(?P<sign>(?<=[0-9]\ ?)(?:''|"|'(?!s\b)|%|°))""",
    regex.V1,
)
_CODE = regex.compile(r"(?<![a-z0-9])(?=[a-z-]{0,40}[0-9])[a-z0-9]+(?:-[a-z0-9]+)*")
_CODE_PART = regex.compile(r"[a-z]+|[0-9]+")
_DIMENSIONS = regex.compile(r"[0-9](?:ft|in|[cm]?m)?x[0-9]")
_NEXT_IS_NUMBER = regex.compile(r" ?\.?[0-9]")
_DIMENSION_LABELS = frozenset("wlhd")


class Token(NamedTuple):
    word: str  # folded; a number in its one spelling
    stem: str
    extras: tuple[str, ...] = ()  # further terms at this place: a quantity, its unit, a whole model number
    start: int = 0  # in the folded text
    end: int = 0  # after its unit, if it has one
    gap: str = ""  # the spaces and punctuation before it

    @property
    def is_number(self) -> bool:
        return self.stem[0].isdigit()

    @property
    def written(self) -> str:
        """The word, or the number with its unit."""
        return self.extras[0] if self.extras and " " in self.extras[0] else self.word


def language_code(name: str) -> str:
    """`de-AT`, `de_AT` and `DE` are all `de`."""
    return name.strip().lower().replace("_", "-").partition("-")[0]


def has_stemmer(language: str) -> bool:
    return _stemmer(language) is not None


def analyze(text: str, language: str) -> list[Token]:
    """Words, numbers, and single characters of scripts without spaces. A unit belongs to its number."""
    text = fold(text)
    codes = _whole_codes(text)
    tokens: list[Token] = []
    measure = ""  # how far a measure has come: "number", "unit" or not at all
    end = 0
    for piece in _PIECE.finditer(text):
        word, kind, start = piece[0], piece.lastgroup, piece.start()
        gap, end = text[end:start], piece.end()
        if kind == "number":
            in_code = gap == "" and start > 0 and not measure and text[start - 1].isascii()
            word = _number(piece)
            tokens.append(Token(word, word, codes.get(start, ()), start, end, gap))
            measure = "" if in_code else "number"
            continue
        if measure == "number" and (unit := _unit(word, gap, text[end : end + 1])):
            number = tokens[-1]
            extras = (f"{number.word} {unit}", stem(unit, language), *number.extras)
            tokens[-1] = number._replace(extras=extras, end=end)
            measure = "unit"
        elif measure and word in ("x", "by") and _NEXT_IS_NUMBER.match(text, end):
            measure = "unit"
        elif kind != "sign" and not (measure == "unit" and word in _DIMENSION_LABELS):
            word = word.replace("'", "")
            tokens.append(Token(word, stem(word, language), codes.get(start, ()), start, end, gap))
            measure = ""
    return tokens


def _number(piece: regex.Match[str]) -> str:
    if piece["fraction"]:
        return quantities.fraction_value(piece["whole"], piece["fraction"])
    return quantities.decimal_value(piece[0]) if piece["decimal"] else piece[0].replace(",", "")


def _unit(word: str, gap: str, following: str) -> str | None:
    if gap not in ("", " ", "-") or (following.isdigit() and word.isalpha() and not word.endswith("x")):
        return None
    return (quantities.UNITS if gap else quantities.ATTACHED_UNITS).get(word.removesuffix("x"))


def _whole_codes(text: str) -> dict[int, tuple[str, ...]]:
    """Model numbers without their hyphens, by where they start. A letter part and a digit part make a pair anyway."""
    codes: dict[int, tuple[str, ...]] = {}
    for code in _CODE.finditer(text):
        parts = _CODE_PART.findall(code[0])
        is_within_number = text.startswith("/", code.end()) or text.endswith(("/", "."), 0, code.start())
        is_measure = is_within_number or _DIMENSIONS.search(code[0])
        if (len(parts) > 2 or (len(parts) == 2 and parts[0].isdigit() and parts[1].isdigit())) and not is_measure:
            codes[code.start()] = ("".join(parts),)
    return codes


_STEMMING = threading.Lock()  # a stemmer holds state


@lru_cache(maxsize=2**18)
def stem(word: str, language: str) -> str:
    word = quantities.FREE_UNITS.get(word, word)
    if language == "en" and word in quantities.ENGLISH_NUMBERS:
        return quantities.ENGLISH_NUMBERS[word]
    stemmer = _stemmer(language)
    with _STEMMING:
        return (stemmer and stemmer.stemWord(word)) or word


@lru_cache(maxsize=256)
def _stemmer(language: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError, UnicodeError:
        return None
