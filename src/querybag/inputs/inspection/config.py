"""A starting config, as TOML."""

import json
import re
from collections.abc import Mapping

from querybag.schema.settings import Settings

# A declared field is returned with every hit, so others are only offered: a catalog may have costs or suppliers.
_PUBLIC = re.compile(
    r"colou?r|size|material|pattern|style|gender|season|usage|finish|categor|department|type$|^tags$|^(in.?)?stock$"
)
_OFFERED = {
    "language": ('"de"', "of the catalog, if it is not English"),
    "encoding": ('"cp1252"', "of text files that are not UTF-8"),
    "date_format": ('"%d/%m/%Y %H:%M"', "for dates that could have the day or the month first"),
    "decimal": ('","', "for numbers such as 1.299"),
}


def is_public(name: str) -> bool:
    return bool(_PUBLIC.search(name)) and not re.search("cost|supplier|internal|margin|file|id$", name)


def starting_config(settings: Settings, offered: Mapping[str, str], guesses: list[str]) -> str:
    """`offered` are further fields with their types."""
    lines = []
    for name, (example, use) in _OFFERED.items():
        is_set = getattr(settings, name) != getattr(Settings(), name)
        lines.append(f"{name} = {_text(getattr(settings, name))}" if is_set else f"# {name} = {example}  # {use}")
    lines += ["", "[columns]  # our name = the names in your files"]
    lines += [f"# Guessed: {_text(guess)[1:-1]}" for guess in guesses]
    lines += [f"{_key(ours)} = [{', '.join(map(_text, names))}]" for ours, names in settings.columns.items()]
    for name, kind in settings.fields.items():
        lines += ["", f"[fields.{_key(name)}]", f'type = "{kind}"']
        lines += [f"separator = {_text(settings.separators[name])}"] if name in settings.separators else []
    if offered:
        lines += ["", "# A field is searched, and is returned with every hit. Declare those that anyone may see."]
    for name, kind in offered.items():
        lines += [f"# [fields.{_key(name)}]", f'# type = "{kind}"']
    return "\n".join([*lines, ""])


def _text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _text(name)
