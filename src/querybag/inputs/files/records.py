"""Dicts; and the files that hold them: JSON, JSON Lines, an engine's bulk NDJSON, and XML feeds."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import polars as pl

from querybag.inputs.files.frames import strings
from querybag.inputs.layout import Layout
from querybag.inputs.paths import value_at
from querybag.inputs.table import PLACE, Table
from querybag.schema.errors import InputError

Numbered = Iterable[tuple[int, Mapping[str, Any]]]

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)
_VALUE = re.compile(r"\S")
_ITEMS = ("item", "entry", "product")
_GOOGLE = "{http://base.google.com/ns/1.0}"


def read_records(records: Numbered, source: str, layout: Layout, unit: str) -> Table:
    numbered = list(records)
    keys = dict.fromkeys(key for _, record in numbered for key in record) or dict.fromkeys(layout.required)
    paths = dict.fromkeys(path for path in layout.paths if path not in keys and path.partition(".")[0] in keys)
    header = [*keys, *paths]
    match = layout.match(header, source)

    def cells(name: str) -> list[object]:
        return [value_at(record, name) if name in paths else record.get(name) for _, record in numbered]

    columns = [strings(ours, cells(header[place])) for ours, place in match.places.items()]
    places = pl.Series(PLACE, [number for number, _ in numbered], pl.Int64)
    return Table(source, layout.kind, unit, pl.DataFrame([*columns, places]), match)


def read_json(text: str, source: str, layout: Layout) -> Table:
    """Objects one after another, an array of them, or an object around one such array."""
    values, unit = list(_values(text, source)), "line"
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict):
        arrays = [own for own in whole.values() if isinstance(own, list) and own and isinstance(own[0], dict)]
        if len(arrays) == 1 and layout.fit(list(arrays[0][0])) >= layout.fit(list(whole)):
            whole = arrays[0]
    if isinstance(whole, list):
        values, unit = list(enumerate(whole, 1)), "item"
    for number in (number for number, value in values if not isinstance(value, dict)):
        raise InputError(
            f"{source}, {unit} {number}: not a JSON object. Give an array of objects, or one on each line."
        )
    return read_records(_documents(values), source, layout, unit)


def _values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    line, start, end = 1, 0, 0
    while found := _VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{source}, line {error.lineno}: not JSON ({error.msg}). Mend it there.") from error
        except RecursionError as error:
            raise InputError(f"{source}, line {line}: the JSON is nested too deeply.") from error
        yield line, value


def _documents(values: Numbered) -> Numbered:
    """In bulk NDJSON a line that names an action stands before each document, and may give its `_id`."""
    action: Mapping[str, Any] = {}
    for number, record in values:
        if len(record) == 1 and isinstance(own := record.get("index", record.get("create")), dict):
            action = own
            continue
        if isinstance(record.get("_source"), dict):
            action, record = record, record["_source"]
        yield number, {"_id": action["_id"], **record} if "_id" in action else record
        action = {}


def read_xml(data: IO[bytes], source: str, layout: Layout) -> Table:
    """RSS or Atom. The file names its own encoding, and the parser neither fetches entities nor lets them swell."""
    try:
        items = [_item(element) for _, element in iterparse(data) if _name(element) in _ITEMS and len(element)]
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source}: cannot read the XML ({error}). Write & as &amp; and < as &lt;.") from error
    if not items:
        raise InputError(f"{source}: no <item> or <entry> is in it. Of XML, product feeds and TREC topics are read.")
    return read_records(enumerate(items, 1), source, layout, "item")


def _item(element: Element) -> dict[str, list[str]]:
    """Google's own elements overrule those of the feed, such as Atom's `id`."""
    feed, google = dict[str, list[str]](), dict[str, list[str]]()
    for child in element:
        text = " ".join(child.itertext()).strip() or child.get("href", "")
        (google if child.tag.startswith(_GOOGLE) else feed).setdefault(_name(child), []).append(text)
    element.clear()
    return feed | google


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower()
