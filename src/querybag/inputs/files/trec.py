"""TREC's qrels, runs and topics. They have no header, so they are known by the shape of their lines."""

import html
import re
from collections.abc import Iterator
from typing import TextIO

from querybag.inputs.files.rows import tabulate
from querybag.inputs.layout import Layout
from querybag.inputs.table import Table
from querybag.schema.errors import InputError

_TOPICS = ["query_id", "query"]
_SHAPES = {
    r"(\S+)\s+Q?[\d.]+\s+(\S+)\s+(-?[\d.]+)": ["query_id", "id", "grade"],
    r"(\S+)\s+\S+\s+(\S+)\s+-?\d+\s+([-+\d.eE]+|-?inf)\s+\S+": ["query_id", "id", "run score"],
    r"([^\s,;:]*\d[^\s,;:]*)[\t:]([^\t]+)(?:\t.*)?": _TOPICS,
}
_TOPIC = re.compile(r"<top(?:ic)?[\s>]", re.IGNORECASE)
_NUMBER = re.compile(r"""<num>\s*(?:Number:)?\s*([^\s<]+)|^[^<>]*number=["']([^"']+)""", re.IGNORECASE)
_TEXT = re.compile(r"<(?:title|query)>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)


def read_trec(stream: TextIO, top: list[str], source: str, layout: Layout) -> Table | None:
    """None if the first lines are of none of these, or could be topics where none are wanted."""
    lines = [line.strip() for line in top if line.strip()]
    stream.seek(0)
    if lines[0].startswith("<") and _TOPIC.search("".join(top)):
        header, rows, unit = _TOPICS, _tagged(stream), "topic"
    elif shape := next((s for s in _SHAPES if 2 * sum(bool(re.fullmatch(s, own)) for own in lines) > len(lines)), None):
        header, rows, unit = _SHAPES[shape], _shaped(stream, source, re.compile(shape), _SHAPES[shape]), "line"
    else:
        return None
    if layout.fit(header) >= (True, len(header)):
        return tabulate(rows, layout.match(header, source), source, layout.kind, unit)
    if header is not _TOPICS:
        raise InputError(
            f"{source}: its lines are those of {'qrels' if 'grade' in header else 'a run'}, not of the {layout.kind}."
        )
    return None


def _shaped(stream: TextIO, source: str, shape: re.Pattern[str], names: list[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(stream, 1):
        if found := shape.fullmatch(line.strip()):
            yield number, list(found.groups())
        elif line.strip() and not line.startswith("#"):
            raise InputError(
                f"{source}, line {number}: {line.strip()[:60]!r} is not like the other lines, "
                f"which are TREC's, with a {' and a '.join(names)}. Mend or remove it."
            )


def _tagged(stream: TextIO) -> Iterator[tuple[int, list[str]]]:
    """The older topics leave their tags open, so they are not XML."""
    for place, topic in enumerate(_TOPIC.split(stream.read())[1:], 1):
        number, text = _NUMBER.search(topic), _TEXT.search(topic)
        words = html.unescape(text[1]).split() if text else []
        yield place, [number[1] or number[2] if number else "", " ".join(words)]
