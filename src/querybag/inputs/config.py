"""A TOML file, or a dict of the same shape, to checked settings."""

import codecs
from collections.abc import Collection, Mapping
from typing import Any

from querybag.inputs.toml import Toml, checked_table, reading, require
from querybag.schema import settings as schema
from querybag.schema.settings import EncoderSettings, Settings
from querybag.text.analyzer import has_stemmer, language_code

_NUMBER = (int, float)
_TOP = {
    "columns": Mapping,
    "fields": Mapping,
    "actions": Mapping,
    "encoder": (str, Mapping),
    "language": str,
    "half_life_days": _NUMBER,
    "retention_days": _NUMBER,
    "date_format": str,
    "encoding": str,
    "seed": int,
    "vector_overlap": _NUMBER,
    "compose_queries": bool,
}
_ENCODER = dict.fromkeys(["name", "precision", "pooling", "query_prefix", "document_prefix"], str) | {"max_tokens": int}
_UNSTEMMED_LANGUAGES = ("none", "zh", "ja", "ko", "th", "lo", "km", "my", "vi")


def read_settings(config: Toml | None, **overrides: object) -> Settings:
    """The settings in `config`, with each override that is not `None` on top."""
    with reading({} if config is None else config, "config") as given:
        values = checked_table(given, _TOP, "")
        if isinstance(values.get("encoder"), str):
            values["encoder"] = {"name": values["encoder"]}
        if (encoder := overrides.pop("encoder", None)) is not None:
            values["encoder"] = {**values.get("encoder", {}), "name": str(encoder)}
        return _settings(checked_table(values | {k: v for k, v in overrides.items() if v is not None}, _TOP, ""))


def _settings(values: dict[str, Any]) -> Settings:
    fields = {str(name).lower(): _field_type(name, table) for name, table in values.get("fields", {}).items()}
    ours = {"id", *schema.CATALOG_FIELDS, *schema.JUDGMENT_COLUMNS, *schema.CLICK_COLUMNS, *fields}
    ours |= {*schema.SPAN_COLUMNS, *schema.BIO_COLUMNS}
    columns = checked_table(values.get("columns", {}), dict.fromkeys(sorted(ours), (str, list)), "columns.")
    actions = {str(name).lower(): weight for name, weight in values.get("actions", {}).items()}
    encoder = EncoderSettings(**checked_table(values.get("encoder", {}), _ENCODER, "encoder."))
    checked: dict[str, Any] = {
        "fields": fields,
        "separators": {
            str(n).lower(): t["separator"] for n, t in values.get("fields", {}).items() if t.get("separator")
        },
        "columns": {name: [str(c) for c in ([to] if isinstance(to, str) else to)] for name, to in columns.items()},
        "actions": schema.ACTION_WEIGHTS | checked_table(actions, dict.fromkeys(actions, _NUMBER), "actions."),
        "encoder": encoder,
        "language": language_code(values.get("language", Settings.language)),
    }
    settings = Settings(**values | checked)
    codecs.lookup(settings.encoding)
    _choice("encoder.precision", encoder.precision or "int8", ("int8", "fp32"))
    _choice("encoder.pooling", encoder.pooling or "mean", ("mean", "cls", "max", "last"))
    require(encoder.max_tokens is None or encoder.max_tokens >= 16, "encoder.max_tokens must be 16 or more.")
    require(settings.half_life_days > 0, "half_life_days must be above 0.")
    require(settings.retention_days is None or 0 < settings.retention_days < 10**6, "retention_days must be above 0.")
    require(0.5 <= settings.vector_overlap <= 1, "vector_overlap must be from 0.5 to 1, which is exact search.")
    require(settings.seed >= 0, "seed must be 0 or more.")
    require(all(0 <= weight <= 1000 for weight in settings.actions.values()), "an action's weight must be 0 to 1000.")
    require(
        has_stemmer(settings.language) or settings.language in _UNSTEMMED_LANGUAGES,
        f"no stemmer for the language {settings.language!r}. Give a code such as 'en' or 'de', or 'none'.",
    )
    return settings


def _field_type(name: str, table: object) -> str:
    require(isinstance(table, Mapping), f"declare the field as [fields.{name}], with a type under it.")
    require(name.lower() not in ("", "id", "title", "language"), f"fields.{name} is built in. Remove the declaration.")
    kind = checked_table(table, {"type": str, "separator": str}, f"fields.{name}.").get("type", "")
    _choice(f"fields.{name}.type", kind, schema.FIELD_TYPES)
    return kind


def _choice(name: str, value: str, choices: Collection[str]) -> None:
    require(value in choices, f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
