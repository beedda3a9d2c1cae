"""Files with all their columns as they stand, and the kind of input that each seems to be."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from querybag.inputs.catalog import catalog_layout
from querybag.inputs.feedback import click_layout, judgment_layout
from querybag.inputs.formats.releases import file_in
from querybag.inputs.layout import Layout, Match
from querybag.inputs.rankings import ranking_layout
from querybag.inputs.sources import WORKBOOK, read_columns
from querybag.schema.errors import InputError
from querybag.schema.settings import Settings


def layouts_of(settings: Settings) -> dict[str, Layout]:
    own = (catalog_layout(settings), click_layout(settings), judgment_layout(settings), ranking_layout(settings))
    return {layout.kind: layout for layout in own}


@dataclass(frozen=True)
class _Any(Layout):
    """It finds the header as any of the others would, and keeps every column."""

    others: Sequence[Layout] = ()

    @property
    def paths(self) -> list[str]:
        return [path for other in self.others for path in other.paths]

    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        return max(other.fit(header) for other in self.others)

    def match(self, header: Iterable[object], source: str) -> Match:
        names = [str(name).strip() for name in header]
        if not any(names):
            raise InputError(f"{source}: it has no header.")
        return Match(names, {f"column {place}": place for place in range(len(names))}, None)


@dataclass
class Sheet:
    source: str
    header: list[str]
    cells: list[pl.Series]
    kind: str = ""

    @classmethod
    def read(cls, source: str, settings: Settings) -> Sheet:
        layouts = layouts_of(settings)
        table = read_columns(source, _Any("input", ("id",), settings=settings, others=list(layouts.values())))
        sheet = cls(source, table.match.header, [table.frame[name] for name in table.match.places])
        return replace(sheet, kind=sheet._kind(layouts))

    def is_unique(self, place: int) -> bool:
        cells = self.cells[place].drop_nulls()
        return 0 < len(cells) == cells.n_unique()

    def _kind(self, layouts: dict[str, Layout]) -> str:
        """Empty if the names do not tell."""
        is_judged = re.search("judg|qrel|topic|rating|label|quer(y|ies)", Path(self.source).name.lower())

        def fit(kind: str) -> tuple[bool, bool, int, bool]:
            found, format_, lacking = layouts[kind].read(self.header)
            if kind == "catalog":
                is_likely = format_ is not None or any(map(self.is_unique, found.get("id", ())))
                return "title" in found or not lacking, not lacking and is_likely, len(found), True
            is_topics = kind == "judgments" and format_ is not None
            return (
                "query" in found or not lacking,
                not lacking,
                len(found),
                is_topics or (kind == "judgments") == bool(is_judged),
            )

        best = max(layouts, key=fit)
        return best if fit(best)[0] else ""


def sources_in(path: str | os.PathLike[str], settings: Settings) -> Iterator[str]:
    """A published data set's folder has two files to read, and a workbook may have several sheets."""
    name = os.fspath(path)
    book = WORKBOOK.fullmatch(name)
    if not Path(book[1] if book else name).exists():
        raise InputError(f"{name}: there is no such file. Check the path.")
    if Path(name).is_dir():
        yield file_in(Path(name), catalog_layout(settings))
        with suppress(InputError):
            yield file_in(Path(name), judgment_layout(settings))
    elif book and not book[2]:
        from querybag.inputs.files.workbooks import filled_sheets

        sheets = filled_sheets(name)
        yield from [f"{name}#{sheet}" for sheet in sheets] if len(sheets) > 1 else [name]
    else:
        yield name
