"""One form for text that differs only in case, accents, width or typography."""

import html
import unicodedata
from collections.abc import Callable

import regex

# Marks are accents on Latin and Greek letters. In other scripts they make a different letter.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_FRACTION_AFTER_DIGIT = regex.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_ENTITY = regex.compile(r"&#?\w{1,10};")
_FOLDED_ALONE = regex.compile(rf"{_ENTITY.pattern}|\d[¼-¾⅐-⅞]|\X")
_DIGIT = regex.compile(r"\d")
_BEFORE = str.maketrans(
    dict.fromkeys("™®©", " ")
    | dict.fromkeys("’‘′´", "'")
    | dict.fromkeys("“”″", '"')
    | dict.fromkeys("‐‑–−", "-")
    | dict.fromkeys("\u00ad\u200b\ufeff", "")
    | {"×": " x "}
)
_AFTER = str.maketrans({"⁄": "/", "ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ı": "i", "ё": "е"})


def fold(text: str) -> str:
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if text.isascii():
        return text.lower()
    text = _FRACTION_AFTER_DIGIT.sub(" ", text.translate(_BEFORE))
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    text = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), text)
    return unicodedata.normalize("NFC", text).translate(_AFTER)


def unfolded(text: str, start: int, end: int) -> tuple[int, int]:
    """Where a stretch of `fold(text)` stands in `text`."""
    return origins(text)(start, end)


def origins(text: str) -> Callable[[int, int], tuple[int, int]]:
    """`unfolded`, for many stretches of one text."""
    if text.isascii() and "&" not in text:
        return lambda start, end: (start, end)
    spans = [piece.span() for piece in _FOLDED_ALONE.finditer(text) for _ in fold(piece[0])]
    return lambda start, end: (spans[min(start, len(spans) - 1)][0], spans[min(end, len(spans)) - 1][1])
