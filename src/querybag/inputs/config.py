"""A TOML file, or a dict of the same shape, to checked settings."""

import codecs
import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from querybag.schema import settings as schema
from querybag.schema.errors import ConfigError
from querybag.schema.settings import EncoderSettings, Settings
from querybag.text.analyzer import has_stemmer, language_code

Config = str | os.PathLike[str] | Mapping[str, Any]

_NUMBER = (int, float)
_TOP = {
    "columns": Mapping,
    "fields": Mapping,
    "actions": Mapping,
    "encoder": (str, Mapping),
    "language": str,
    "half_life_days": _NUMBER,
    "date_format": str,
    "encoding": str,
    "seed": int,
}
_ENCODER = dict.fromkeys(["name", "precision", "pooling", "query_prefix", "document_prefix"], str) | {"max_tokens": int}
_UNSTEMMED_LANGUAGES = ("none", "zh", "ja", "ko", "th", "lo", "km", "my", "vi")


def read_settings(config: Config | None, **overrides: object) -> Settings:
    """The settings in `config`, with each override that is not `None` on top."""
    place = "config" if config is None or isinstance(config, Mapping) else os.fspath(config)
    try:
        given = config if isinstance(config, Mapping) else tomllib.loads(_text(config))
        values = _table(given, _TOP, "")
        if isinstance(values.get("encoder"), str):
            values["encoder"] = {"name": values["encoder"]}
        if (encoder := overrides.pop("encoder", None)) is not None:
            values["encoder"] = {**values.get("encoder", {}), "name": str(encoder)}
        return _settings(_table(values | {k: v for k, v in overrides.items() if v is not None}, _TOP, ""))
    except OSError as error:
        raise ConfigError(f"{place}: cannot read it ({error.strerror}). Check the path.") from error
    except (ValueError, LookupError) as error:
        raise ConfigError(f"{place}: {error}") from error


def _text(file: str | os.PathLike[str] | None) -> str:
    return "" if file is None else Path(file).read_text(encoding="utf-8-sig")


def _settings(values: dict[str, Any]) -> Settings:
    fields = {str(name).lower(): _field_type(name, table) for name, table in values.get("fields", {}).items()}
    ours = {"id", *schema.CATALOG_FIELDS, *schema.JUDGMENT_COLUMNS, *schema.CLICK_COLUMNS, *fields}
    ours |= {*schema.SPAN_COLUMNS, *schema.BIO_COLUMNS}
    columns = _table(values.get("columns", {}), dict.fromkeys(sorted(ours), (str, list)), "columns.")
    actions = {str(name).lower(): weight for name, weight in values.get("actions", {}).items()}
    encoder = EncoderSettings(**_table(values.get("encoder", {}), _ENCODER, "encoder."))
    checked: dict[str, Any] = {
        "fields": fields,
        "columns": {name: [str(c) for c in ([to] if isinstance(to, str) else to)] for name, to in columns.items()},
        "actions": schema.ACTION_WEIGHTS | _table(actions, dict.fromkeys(actions, _NUMBER), "actions."),
        "encoder": encoder,
        "language": language_code(values.get("language", Settings.language)),
    }
    settings = Settings(**values | checked)
    codecs.lookup(settings.encoding)
    _choice("encoder.precision", encoder.precision, ("int8", "fp32"))
    _choice("encoder.pooling", encoder.pooling or "mean", ("mean", "cls", "max", "last"))
    _require(encoder.max_tokens is None or encoder.max_tokens >= 16, "encoder.max_tokens must be 16 or more.")
    _require(settings.half_life_days > 0, "half_life_days must be above 0.")
    _require(settings.seed >= 0, "seed must be 0 or more.")
    _require(all(0 <= weight <= 1000 for weight in settings.actions.values()), "an action's weight must be 0 to 1000.")
    _require(
        has_stemmer(settings.language) or settings.language in _UNSTEMMED_LANGUAGES,
        f"no stemmer for the language {settings.language!r}. Give a code such as 'en' or 'de', or 'none'.",
    )
    return settings


def _field_type(name: str, table: object) -> str:
    _require(isinstance(table, Mapping), f"declare the field as [fields.{name}], with a type under it.")
    _require(name.lower() not in ("id", "title", "language"), f"fields.{name} is built in. Remove the declaration.")
    kind = _table(table, {"type": str}, f"fields.{name}.").get("type", "")
    _choice(f"fields.{name}.type", kind, schema.FIELD_TYPES)
    return kind


def _table(table: Any, types: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    for key, value in table.items():
        _require(key in types, f"unknown setting '{prefix}{key}'. Left of the '=' use one of: {', '.join(types)}.")
        _require(isinstance(value, types[key]), f"{prefix}{key} cannot be {value!r}: it is of the wrong type.")
    return dict(table)


def _choice(name: str, value: str, choices: Collection[str]) -> None:
    _require(value in choices, f"{name} is {value!r}. Use one of: {', '.join(choices)}.")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
