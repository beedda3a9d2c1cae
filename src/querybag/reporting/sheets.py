"""Lists of findings as CSV files that are safe to open in a spreadsheet."""

import csv
import os
import re
from dataclasses import astuple, fields
from pathlib import Path
from typing import get_args, get_type_hints

from querybag.schema.reports import Enrichment, Insights


def write_sheets(findings: Enrichment | Insights, folder: str | os.PathLike[str]) -> None:
    """A file for each list, named as it is."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, hint in get_type_hints(type(findings)).items():
        with Path(folder, f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(field.name for field in fields(get_args(hint)[0]))
            writer.writerows(map(_cell, astuple(row)) for row in getattr(findings, name))


def as_text(text: str) -> str:
    """On one line, and never a formula to a spreadsheet."""
    return defused(" ".join(text.split()))


def defused(text: str) -> str:
    return re.sub(r"""^(?=[=+\-@"'])""", "'", text.strip())


def _cell(value: object) -> object:
    return as_text(value) if isinstance(value, str) else round(value, 4) if isinstance(value, float) else value
