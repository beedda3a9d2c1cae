"""The little grammar that product names have: which word says what a thing is, and which only join the others."""

from collections.abc import Iterator

import regex

from querybag.text.analyzer import Token


def _words(**by_language: str) -> dict[str, frozenset[str]]:
    return {language: frozenset(words.split()) for language, words in by_language.items()}


# What follows one of these describes the thing: a "case for iphone" is a case.
_PREPOSITIONS = _words(
    en="for with without w in to from that which compatible fits by excluding except",
    de="fur mit ohne aus von zum zur",
    nl="voor met zonder van",
    fr="pour avec sans de du en",
    es="para con sin de en",
    it="per con senza di da",
    pt="para com sem de em",
)
# These can be left out and the query means the same.
_FILLERS = _words(
    en="a an the and for of in with",
    de="der die das und fur mit aus",
    nl="de het een en voor met van",
    fr="le la les un une et pour avec de du en",
    es="el la los las un una y para con de en",
    it="il lo la le un una e per con di da",
    pt="o a os as um uma e para com de em",
)
_HEAD_FIRST = frozenset(["fr", "es", "it", "pt"])
# A title may end with these, though they do not say what it is.
_TRAILERS = frozenset(
    ["black", "white", "red", "green", "blue", "yellow", "pink", "purple", "brown", "gray", "grey", "silver", "only"]
)
_NONE: frozenset[str] = frozenset()
_PAUSE = regex.compile(r"[,;:(|\[]| [-/—] ")


def is_filler(token: Token, language: str) -> bool:
    return token.word in _FILLERS.get(language, _NONE)


def words(tokens: list[Token], language: str) -> list[Token]:
    """Those that say something alone. Numbers, fillers, and the letters within a code are found in any nonsense."""

    def is_word(place: int, token: Token) -> bool:
        touching = [
            tokens[at] for at in (place - 1, place + 1) if 0 <= at < len(tokens) and not tokens[max(at, place)].gap
        ]
        is_whole = len(token.word) > 3 or not any(other.is_number for other in touching)
        return is_whole and (len(token.word) > 1 or not token.word.isascii()) and not token.word[0].isdigit()

    return [token for place, token in enumerate(tokens) if is_word(place, token) and not is_filler(token, language)]


def content(tokens: list[Token], language: str) -> list[Token]:
    """Without the fillers, unless there is nothing else. A last word is no filler: "vitamin a"."""
    fillers = _FILLERS.get(language, _NONE)
    return [token for token in tokens[:-1] if token.word not in fillers] + tokens[-1:]


def head_candidates(tokens: list[Token], language: str) -> Iterator[int]:
    """The places of the words that may say what the thing is, likeliest first."""
    prepositions = _PREPOSITIONS.get(language, _NONE)
    end = next(
        (place for place, token in enumerate(tokens) if place and token.word in prepositions and token.gap != "-"),
        len(tokens),
    )
    for place in range(end) if language in _HEAD_FIRST else reversed(range(end)):
        token = tokens[place]
        in_code = any(
            tokens[at].is_number and not tokens[max(at, place)].gap
            for at in (place - 1, place + 1)
            if 0 <= at < len(tokens)
        )
        if len(token.word) > 2 and not token.is_number and not in_code and token.word not in _TRAILERS:
            yield place


def title_head(tokens: list[Token], language: str) -> Token | None:
    """The head of a title's longest clause."""
    cuts = [place for place, token in enumerate(tokens) if len(token.gap) > 1 and _PAUSE.search(token.gap)]
    clause = max((tokens[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)), key=len)
    return next((clause[place] for place in head_candidates(clause, language)), None)
