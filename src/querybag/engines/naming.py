"""The engine's names for our fields, and its hits as our documents."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from querybag.engines.connection import Connection, Json
from querybag.schema.errors import InputError
from querybag.schema.settings import Settings

OWN = "querybag"  # the object in an exported document that holds what querybag adds
PACKED = f"{OWN}.packed"
_TEXT = ("text", "match_only_text", "search_as_you_type")


@dataclass(frozen=True)
class Naming:
    paths: dict[str, str]  # our name -> the engine's, for the fields that it has
    wholes: dict[str, str]  # our name -> the field or subfield that holds whole values
    types: dict[str, str]  # our name -> our type

    @classmethod
    def assumed(cls, settings: Settings) -> Self:
        """With no engine to ask, the names are those of the config."""
        paths = {name: settings.columns.get(name, [name])[0] for name in settings.field_types}
        return cls(paths, paths, settings.field_types)

    @classmethod
    def of(cls, connection: Connection, settings: Settings, seconds: float | None) -> Self:
        mapped: dict[str, tuple[str, Json]] = {}
        for index in connection.call("GET", connection.path("_mapping"), None, seconds).values():
            properties = index.get("mappings", {}).get("properties", {}) if isinstance(index, dict) else {}
            mapped |= {path.lower(): (path, mapping) for path, mapping in _leaves(properties, "")}
        paths, wholes = {}, {}
        for name in ("id", *settings.field_types):
            spellings = (spelling.lower() for spelling in (*settings.columns.get(name, []), name))
            if found := next((mapped[spelling] for spelling in spellings if spelling in mapped), None):
                paths[name], subfields = found[0], found[1].get("fields", {}).items()
                if found[1].get("type") not in _TEXT:
                    wholes[name] = found[0]
                elif keywords := [sub for sub, mapping in subfields if mapping.get("type") == "keyword"]:
                    wholes[name] = f"{found[0]}.{keywords[0]}"
        if "title" not in paths:
            names = ", ".join(path for path, _ in list(mapped.values())[:30]) or "none"
            raise connection.error(f'it has no field "title" (it has: {names}). Map one in the config\'s [columns].')
        return cls(paths, wholes, settings.field_types)

    def searched(self) -> list[str]:
        weights = {"text": "", "keyword": "^0.5", "category": "^0.5", "code": ""}
        fields = [(name, path) for name, path in self.paths.items() if self.types.get(name) in weights]
        return [path + ("^2" if name == "title" else weights[self.types[name]]) for name, path in fields]

    def whole(self, name: str) -> str:
        """For a filter, a facet or a sort."""
        if name == "id" and "id" not in self.paths:
            return "_id"
        if name not in self.wholes:
            raise InputError(f"The engine has no keyword or number field for {name!r}. Add one to its mapping.")
        return self.wholes[name]

    def document(self, hit: Json) -> Json:
        """A hit's id and kept fields under our names, as the engine gave them."""
        source = hit.get("_source") or {}
        cells = {name: cell for name, path in self.paths.items() if (cell := value_at(source, path)) not in (None, [])}
        return cells | {"id": str(cells.get("id", hit.get("_id")))}


def value_at(source: Any, path: str) -> Any:
    """A dotted path leads through objects, and through lists of them. A key may have dots of its own."""
    if isinstance(source, dict) and path in source:
        return source[path]
    if isinstance(source, list):
        found = [value for item in source if (value := value_at(item, path)) is not None]
        return [item for value in found for item in (value if isinstance(value, list) else [value])]
    if not isinstance(source, dict):
        return None
    steps = ((path[:at], path[at + 1 :]) for at, letter in enumerate(path) if letter == ".")
    return next((value_at(source[head], rest) for head, rest in steps if head in source), None)


def pack(space: str, code: np.ndarray, scale: float) -> str:
    """A vector in a quarter of the bytes of floats, and with no numbers to parse."""
    return f"{space}:{b64encode(np.array(scale, '<f4').tobytes() + code.tobytes()).decode()}"


def unpack(source: Any, space: str, dimensions: int) -> np.ndarray:
    """The vector in a hit's fields; zeros if it has none, or one of another space."""
    own, _, data = str(value_at(source, PACKED)).partition(":")
    with suppress(ValueError):
        if own == space and len(raw := b64decode(data)) == dimensions + 4:
            vector = np.frombuffer(raw, np.int8, offset=4) * np.frombuffer(raw, "<f4", 1)
            if (np.abs(vector) <= 1.01).all():
                return vector
    return np.zeros(dimensions, np.float32)


def _leaves(properties: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    for name, mapping in properties.items():
        if "properties" in mapping:
            yield from _leaves(mapping["properties"], f"{prefix}{name}.")
        else:
            yield prefix + name, mapping
