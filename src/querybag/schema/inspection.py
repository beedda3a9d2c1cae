"""What `inspect` has to say."""

from dataclasses import dataclass, field

from querybag.schema.reports import InputReport


@dataclass(frozen=True)
class ColumnReading:
    name: str
    read_as: list[str]  # our columns; none if it is not read
    filled: float  # the share of rows
    distinct: int
    example: str


@dataclass(frozen=True)
class Join:
    """Of a file's rows that name a document."""

    rows: int
    joined: int
    example: str  # of an id that is not in the catalog
    covered: float  # the share of the catalog that they name


@dataclass(frozen=True)
class FileReading:
    source: str
    kind: str = ""  # catalog, judgments, clicks or run; empty if it cannot be opened
    format: str = ""
    columns: list[ColumnReading] = field(default_factory=list)
    report: InputReport | None = None
    join: Join | None = None
    problem: str = ""  # what would stop a build


@dataclass(frozen=True)
class Inspection:
    files: list[FileReading]
    guesses: list[str]  # the choices that were made by a column's values, not by its name
    config: str  # as TOML; the files were read under it
