"""The engine's names for our fields, and its hits as our documents."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from querybag.engines.connection import Connection, Json
from querybag.inputs.layout import Layout
from querybag.inputs.names import CATALOG_NAMES
from querybag.inputs.paths import value_at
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
        paths = {name: [*settings.columns.get(name, []), name][0] for name in settings.field_types}
        return cls(paths, paths, settings.field_types)

    @classmethod
    def of(cls, connection: Connection, settings: Settings, seconds: float | None) -> Self:
        mapped: dict[str, Json] = {}
        for index in connection.call("GET", connection.path("_mapping"), None, seconds).values():
            mapped |= _leaves(index.get("mappings", {}).get("properties", {}) if isinstance(index, dict) else {}, "")
        layout = Layout("engine", (), ("id", *settings.field_types), settings, CATALOG_NAMES | {"id": ""})
        paths, wholes = {name: list(mapped)[places[0]] for name, places in layout.find(list(mapped)).items()}, {}
        for name, path in paths.items():
            subfields = mapped[path].get("fields", {}).items()
            if mapped[path].get("type") not in _TEXT:
                wholes[name] = path
            elif keywords := [sub for sub, mapping in subfields if mapping.get("type") == "keyword"]:
                wholes[name] = f"{path}.{keywords[0]}"
        if "title" not in paths:
            names = ", ".join(list(mapped)[:30]) or "none"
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
