"""A TOML file, or a dict of the same shape, to checked settings."""

import codecs
from collections.abc import Collection, Mapping
from dataclasses import fields as fields_of
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from querybag.inputs.toml import Toml, checked_table, reading, require
from querybag.schema import settings as schema
from querybag.schema.settings import RerankSettings, Settings, TuningSettings
from querybag.text.analyzer import has_stemmer, language_code

_NUMBER = (int, float)
_TOP = {
    "columns": Mapping,
    "fields": Mapping,
    "actions": Mapping,
    "sources": Mapping,
    "language": str,
    "half_life_days": _NUMBER,
    "retention_days": _NUMBER,
    "date_format": str,
    "decimal": str,
    "encoding": str,
    "seed": int,
    "vector_overlap": _NUMBER,
    "compose_queries": bool,
}
# Each has a table of its own. A plain value in the table's place stands for the setting named here.
_SECTIONS = {"encoder": "name", "finetune": "loss", "tower": "enabled", "pictures": "folder", "rerank": "models"}
_TYPES: dict[object, object] = {float | None: _NUMBER, list[str]: list, list[str] | None: list}
_UNSTEMMED_LANGUAGES = ("none", "zh", "ja", "ko", "th", "lo", "km", "my", "vi")


def read_settings(config: Toml | None, **overrides: object) -> Settings:
    """The settings in `config`, with each override that is not `None` on top."""
    with reading({} if config is None else config, "config") as given:
        values, sections = checked_table(given, _TOP | dict.fromkeys(_SECTIONS, object), ""), {}
        for name in _SECTIONS:
            sections[name] = _section(
                name, getattr(Settings(), name), values.pop(name, None), overrides.pop(name, None)
            )
        values = checked_table(values | {k: v for k, v in overrides.items() if v is not None}, _TOP, "")
        return _settings(values | sections)


def read_tier_settings(
    last: tuple[TuningSettings, RerankSettings], config: Toml | None, finetune: object, rerank: object
) -> tuple[TuningSettings, RerankSettings]:
    """Those that a `train` may change, on top of the `last` one's. The config's others are the build's business."""
    with reading({} if config is None else config, "config") as given:
        checked_table(given, _TOP | dict.fromkeys(_SECTIONS, object), "")
        configured = _section("finetune", last[0], given.get("finetune"))
        tuning = _section("finetune", configured if configured.sides == "query" else last[0], finetune)
        require(tuning.sides == "query", "tuning both sides changes the documents' vectors. Use build for that.")
        tier = tuning, _section("rerank", last[1], given.get("rerank"), rerank)
        _check_tier(*tier)
        return tier


def _section(name: str, settings: Any, *layers: object) -> Any:
    types = {own.name: _TYPES.get(own.type, own.type) for own in fields_of(settings)}
    for given in (layer for layer in layers if layer is not None):
        if not isinstance(given, Mapping):
            given = _in_full(name, given)
        elif name == "tower" or (name == "pictures" and given):
            given = {"enabled": True, **given}
        # Folders are made absolute, as a later `train` may run elsewhere.
        table = {key: _plain(value) for key, value in given.items()}
        if isinstance(models := table.get("models"), str | list):
            names = [own for own in ([models] if isinstance(models, str) else models) if own not in ("none", "")]
            table["models"] = [str(Path(own).absolute()) if Path(own).is_dir() else own for own in names]
        if table.get("save") and isinstance(table["save"], str):
            table["save"] = str(Path(table["save"]).absolute())
        if table.get("loss") == "none":
            table |= {"loss": "", "sides": "query"}
        settings = replace(settings, **checked_table(table, types, f"{name}."))
    return settings


def _in_full(name: str, value: object) -> dict[str, object]:
    if name == "pictures":
        return {"enabled": value} if isinstance(value, bool) else {"enabled": True, "folder": value}
    if value is False and name in ("finetune", "rerank"):
        value = "none"
    return {_SECTIONS[name]: schema.LOSSES[0] if (name, value) == ("finetune", True) else value}


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    return fspath(value) if isinstance(value, PathLike) else value


def _settings(values: dict[str, Any]) -> Settings:
    fields = {str(name).lower(): _field_type(name, table) for name, table in values.get("fields", {}).items()}
    ours = {"id", *schema.CATALOG_FIELDS, *schema.JUDGMENT_COLUMNS, *schema.CLICK_COLUMNS, *fields}
    ours |= {*schema.SPAN_COLUMNS, *schema.BIO_COLUMNS}
    columns = checked_table(values.get("columns", {}), dict.fromkeys(sorted(ours), (str, list)), "columns.")
    actions = {str(name).lower(): weight for name, weight in values.get("actions", {}).items()}
    sources = values.get("sources", {})
    checked: dict[str, Any] = {
        "fields": fields,
        "separators": {
            str(n).lower(): t["separator"] for n, t in values.get("fields", {}).items() if t.get("separator")
        },
        "columns": {name: [str(c) for c in ([to] if isinstance(to, str) else to)] for name, to in columns.items()},
        "actions": schema.ACTION_WEIGHTS | checked_table(actions, dict.fromkeys(actions, _NUMBER), "actions."),
        "sources": checked_table(sources, dict.fromkeys(sources, _NUMBER), "sources."),
        "language": language_code(values.get("language", Settings.language)),
    }
    settings = Settings(**values | checked)
    codecs.lookup(settings.encoding)
    _check_space(settings)
    _check_tier(settings.finetune, settings.rerank)
    require(settings.half_life_days > 0, "half_life_days must be above 0.")
    require(settings.retention_days is None or 0 < settings.retention_days < 10**6, "retention_days must be above 0.")
    require(0.5 <= settings.vector_overlap <= 1, "vector_overlap must be from 0.5 to 1, which is exact search.")
    _choice("decimal", settings.decimal or ".", (".", ","))
    require(settings.seed >= 0, "seed must be 0 or more.")
    require(all(0 <= weight <= 1000 for weight in settings.actions.values()), "an action's weight must be 0 to 1000.")
    require(all(0 <= weight <= 1 for weight in settings.sources.values()), "a source's weight must be 0 to 1.")
    require(
        has_stemmer(settings.language) or settings.language in _UNSTEMMED_LANGUAGES,
        f"no stemmer for the language {settings.language!r}. Give a code such as 'en' or 'de', or 'none'.",
    )
    return settings


def _check_space(settings: Settings) -> None:
    encoder, pictures = settings.encoder, settings.pictures
    _choice("encoder.precision", encoder.precision or "int8", ("int8", "fp32"))
    _choice("encoder.pooling", encoder.pooling or "mean", ("mean", "cls", "max", "last"))
    require(encoder.max_tokens is None or encoder.max_tokens >= 16, "encoder.max_tokens must be 16 or more.")
    _choice("tower.keep", settings.tower.keep, ("better", "always"))
    labels = [name for name, kind in settings.field_types.items() if kind in ("keyword", "category")]
    for name in settings.tower.attributes or ():
        _choice("one of tower.attributes", name.lower(), labels)
    require(pictures.size is None or 28 <= pictures.size <= 1024, "pictures.size must be from 28 to 1024.")
    require(pictures.tuned_layers >= 0, "pictures.tuned_layers must be 0 or more.")
    require(not pictures.folder or Path(pictures.folder).is_dir(), f"pictures.folder: no folder {pictures.folder!r}.")


def _check_tier(tuning: TuningSettings, rerank: RerankSettings) -> None:
    _choice("finetune.loss", tuning.loss or schema.LOSSES[0], schema.LOSSES)
    require(bool(tuning.loss) or tuning.sides == "query", f"name a finetune.loss: one of {', '.join(schema.LOSSES)}.")
    _choice("finetune.sides", tuning.sides, schema.SIDES)
    _choice("finetune.negatives", tuning.negatives, schema.NEGATIVES)
    _choice("finetune.keep", tuning.keep, ("better", "always"))
    folder = Path(tuning.save)
    is_free = folder.parent.is_dir() and (not folder.exists() or (folder.is_dir() and not any(folder.iterdir())))
    require(
        not tuning.save or is_free or (folder / schema.TUNING_FILE).is_file(),
        f"finetune.save: {tuning.save} is neither a new folder, an empty one, nor a model that was saved so.",
    )
    require(tuning.epochs >= 1 and rerank.epochs >= 1, "epochs must be 1 or more.")
    require(2 <= tuning.batch_size <= 4096, "finetune.batch_size must be from 2 to 4096.")
    require(
        tuning.learning_rate is None or 0 < tuning.learning_rate < 1, "finetune.learning_rate must be between 0 and 1."
    )
    require(2 <= rerank.depth <= schema.MAX_RERANK_DEPTH, f"rerank.depth must be from 2 to {schema.MAX_RERANK_DEPTH}.")


def _field_type(name: str, table: object) -> str:
    require(isinstance(table, Mapping), f"declare the field as [fields.{name}], with a type under it.")
    require(name.lower() not in ("", "id", "title", "language"), f"fields.{name} is built in. Remove the declaration.")
    kind = checked_table(table, {"type": str, "separator": str}, f"fields.{name}.").get("type", "")
    _choice(f"fields.{name}.type", kind, schema.FIELD_TYPES)
    return kind


def _choice(name: str, value: str, choices: Collection[str]) -> None:
    require(value in choices, f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
