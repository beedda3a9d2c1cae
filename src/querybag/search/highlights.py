"""Where a hit's fields have the query's words. They are offsets and not markup, so the text stays text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from querybag.retrieval.codes import codes_in, places_of_part
from querybag.retrieval.documents import language_of, zones_of
from querybag.schema.settings import Settings
from querybag.text import grammar, terms
from querybag.text.analyzer import analyze
from querybag.text.folding import fold, origins
from querybag.understanding.interpreter import Wording

MAX_CHARACTERS = 5000  # of a field; what follows is not looked at


class Highlighter:
    def __init__(self, wordings: Sequence[Wording], synonyms: Sequence[str], settings: Settings) -> None:
        """`synonyms` are stems."""
        self._settings, self._searched = settings, zones_of(settings)
        self._stems, self._pairs, self._codes = set(synonyms), set[str](), set[str]()
        for wording in wordings:
            self._stems |= {token.stem for token in grammar.content(wording.tokens, wording.language)}
            self._pairs |= set(terms.pairs(wording.tokens))
            self._codes |= {code.text for code in codes_in(wording.corrected, wording.language)}

    def spans(self, fields: Mapping[str, Any]) -> dict[str, list[tuple[int, int]]]:
        """For each field of one text that has any, the start and end of each, in order."""
        language, found = language_of(fields, self._settings), {}
        for name, text in fields.items():
            if name in self._searched and isinstance(text, str):
                spans: list[tuple[int, int]] = []
                place = origins(text := text[:MAX_CHARACTERS])
                for start, end in sorted(place(*span) for span in self._found(text, language)):
                    if spans and start <= spans[-1][1]:
                        start, end = spans[-1][0], max(end, spans.pop()[1])
                    spans.append((start, end))
                found[name] = spans
        return {name: spans for name, spans in found.items() if spans}

    def _found(self, text: str, language: str) -> Iterator[tuple[int, int]]:
        tokens = analyze(text, language)
        yield from ((token.start, token.end) for token in tokens if token.stem in self._stems | self._pairs)
        for place, pair in enumerate(terms.pairs(tokens)):
            if pair in self._stems:
                yield tokens[place].start, tokens[place + 1].end
        for code in self._codes:
            yield from places_of_part(fold(text), code)
