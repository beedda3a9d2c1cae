"""The arguments that several commands take, and the files that they name."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from querybag.schema.errors import InputError
from querybag.schema.settings import ENGINE_MODES, LOSSES, MODES, PARTS, POLICIES

MISTAKE, UNFINISHED = 2, 3  # exit codes; the second is for a refused model, or a cap that was reached

Folder = Annotated[Path, Argument(metavar="DIR", help="The index folder.", show_default=False)]
Query = Annotated[str, Argument(metavar="QUERY", show_default=False)]
Catalog = Annotated[list[str], Option(metavar="FILE", help="The documents, or their index's URL. May be repeated.")]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Column names, fields and settings.")]
Encoder = Annotated[str | None, Option(metavar="NAME", help="A sentence encoder's hub name or folder.")]
CatalogLanguage = Annotated[str | None, Option(metavar="CODE", help="The catalog's language; en by default.")]
Seed = Annotated[int | None, Option(metavar="N", help="For the splits and the learning; 0 by default.")]
Finetune = Annotated[str | None, Option(metavar="LOSS", help=f"Tune the encoder by: {', '.join(LOSSES)}; or none.")]
Rerankers = Annotated[list[str] | None, Option(metavar="MODEL", help="For the slower tier, or none. May be repeated.")]
TuneReranker = Annotated[bool | None, Option(help="Tune the cross-encoders among those on the feedback.")]
Clicks = Annotated[list[str] | None, Option(metavar="FILE", help="A click log, or its index's URL. May be repeated.")]
Judgments = Annotated[list[Path] | None, Option(metavar="FILE", help="Relevance judgments. May be repeated.")]
Spans = Annotated[list[Path] | None, Option(metavar="FILE", help="Queries with labelled entities. May be repeated.")]
Queries = Annotated[Path, Argument(metavar="FILE", help="A query on each line; - for standard input.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write each list there, whole, as a CSV file.")]
Without = Annotated[list[str] | None, Option(metavar="PART", help=f"Switch off any of: {', '.join(PARTS)}.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the comparison as an HTML report.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
NoPublish = Annotated[bool, Option("--no-publish", help="Only report: change nothing.")]
Count = Annotated[int, Option("-k", metavar="N", help="How many hits.")]
Offset = Annotated[int, Option(metavar="N", help="How many hits to pass over.")]
Mode = Annotated[
    str, Option(metavar="NAME", help=f"One of: {', '.join(MODES)}; or with --engine: {', '.join(ENGINE_MODES)}.")
]
Language = Annotated[str | None, Option(metavar="CODE", help="The query's language, if the index has several.")]
Version = Annotated[int | None, Option(metavar="VERSION", help="A kept model, in place of the live one.")]
Filter = Annotated[str | None, Option(metavar="JSON", help='Such as \'{"brand": "Ryobi", "price": {"lte": 100}}\'.')]
Sort = Annotated[list[str] | None, Option(metavar="FIELD", help="-FIELD for the highest first. May be repeated.")]
Collapse = Annotated[bool, Option(help="One hit for each group of variants.")]
Engine = Annotated[str | None, Option(metavar="URL", help="Search through this OpenSearch or Elasticsearch index.")]
Policy = Annotated[str, Option(metavar="NAME", help=f"With --engine, one of: {', '.join(POLICIES)}.")]
EngineQuery = Annotated[Path | None, Option(metavar="FILE.json", help='Your own search, with "{query}" for the text.')]
Vectors = Annotated[str | None, Option(metavar="URL", help="A PostgreSQL table to use as the vector lane.")]
Host = Annotated[str, Option(metavar="HOST", help="The address to listen on.")]
Port = Annotated[int, Option(metavar="PORT", help="0 for any that is free.")]


def check_writable(report: Path | None) -> None:
    """Before minutes of work, not after."""
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise InputError(f"{report}: cannot write a report there. Name a file in a folder that exists.")


def text_of(file: Path | None) -> str:
    try:
        return (sys.stdin.buffer.read() if file is None or str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file}: cannot read it ({error}). Give a UTF-8 text file.") from error


def lines_of(file: Path) -> list[str]:
    return [line.strip() for line in text_of(file).split("\n") if line.strip()]


def parsed(text: str | None, place: object, wanted: str) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: not JSON ({error}). Give {wanted}.") from error


def section(**given: object) -> dict[str, object] | None:
    """The options that were given, as a table of the config."""
    return {name: value for name, value in given.items() if value is not None} or None


def filter_of(text: str | None) -> Any:
    return parsed(text, "--filter", """an object in single quotes, such as '{"brand": "Ryobi"}'""")


def connections(engine: str | None, policy: str, query: Path | None, vectors: str | None) -> dict[str, Any]:
    """The arguments of `querybag.open`."""
    template = parsed(text_of(query), query, "the body of a search") if query else None
    return {"engine": engine, "policy": policy, "engine_query": template, "vectors": vectors}
