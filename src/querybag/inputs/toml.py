"""Read and check a TOML file, or a dict of the same shape."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from querybag.schema.errors import ConfigError

Toml = str | os.PathLike[str] | Mapping[str, Any]


@contextmanager
def reading(source: Toml, name: str) -> Iterator[Mapping[str, Any]]:
    """A failed `require` within becomes an error that names the file."""
    place = name if isinstance(source, Mapping) else os.fspath(source)
    try:
        yield source if isinstance(source, Mapping) else tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{place}: cannot read it ({error.strerror}). Check the path.") from error
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{place}: {error}") from error


def checked_table(table: Any, types: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    require(isinstance(table, Mapping), f"{prefix}it must be a table of settings.")
    for key, value in table.items():
        require(key in types, f"unknown setting '{prefix}{key}'. Left of the '=' use one of: {', '.join(types)}.")
        require(isinstance(value, types[key]), f"{prefix}{key} cannot be {value!r}: it is of the wrong type.")
    return dict(table)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
