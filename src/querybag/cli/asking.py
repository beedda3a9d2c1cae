"""The commands that answer queries."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import querybag
from querybag.cli import printing
from querybag.cli.arguments import (
    Collapse,
    Count,
    Engine,
    EngineQuery,
    Filter,
    Folder,
    Json,
    Language,
    Mode,
    Offset,
    Policy,
    Queries,
    Query,
    Sort,
    Vectors,
    Version,
    Without,
    connections,
    filter_of,
    lines_of,
    parsed,
    text_of,
)
from querybag.schema.errors import InputError
from querybag.schema.requests import Options


def search(
    folder: Folder,
    query: Query = "",
    k: Count = 10,
    offset: Offset = 0,
    mode: Mode = "best",
    image: Annotated[Path | None, Option(metavar="FILE", help="Search by this picture.")] = None,
    filter: Filter = None,
    facet: Annotated[list[str] | None, Option(metavar="FIELD", help="Count its values. May be repeated.")] = None,
    sort: Sort = None,
    collapse: Collapse = True,
    highlight: Annotated[bool, Option("--highlight", help="Give where the query's words stand.")] = False,
    explain: Annotated[bool, Option("--explain", help="Say what found each hit, and what moved it.")] = False,
    without: Without = None,
    language: Language = None,
    model: Version = None,
    engine: Engine = None,
    policy: Policy = "first",
    engine_query: EngineQuery = None,
    vectors: Vectors = None,
    as_json: Json = False,
) -> None:
    """Search an index. An empty query browses it."""
    shape = Options(facets=facet, sort=sort, collapse=collapse, highlight=highlight, explain=explain)
    shape |= Options(filter=filter_of(filter), language=language, without=without or ())
    index = querybag.open(folder, **connections(engine, policy, engine_query, vectors))
    results = index.search(query, k, offset, mode, image=image, model=model, **shape)
    printing.print_json(results) if as_json else printing.print_results(results, offset)


def similar(
    folder: Folder,
    id: Annotated[str, Argument(metavar="ID", show_default=False)],
    k: Count = 10,
    offset: Offset = 0,
    filter: Filter = None,
    collapse: Collapse = True,
    as_json: Json = False,
) -> None:
    """List the documents that are most like one."""
    results = querybag.open(folder).similar(id, k, offset, filter=filter_of(filter), collapse=collapse)
    printing.print_json(results) if as_json else printing.print_results(results, offset)


def explain(
    folder: Folder,
    query: Query,
    id: Annotated[str, Argument(metavar="ID", show_default=False)],
    k: Count = 10,
    offset: Offset = 0,
    mode: Mode = "best",
    filter: Filter = None,
    sort: Sort = None,
    collapse: Collapse = True,
    without: Without = None,
    language: Language = None,
    model: Version = None,
    as_json: Json = False,
) -> None:
    """Say why a document stands where it does in a search, or which stage lost it."""
    shape = Options(filter=filter_of(filter), sort=sort, collapse=collapse, language=language, without=without or ())
    found = querybag.open(folder).explain(query, id, k, offset, mode, model=model, **shape)
    printing.print_json(found) if as_json else printing.print_explanation(id, found)


def search_many(
    folder: Folder,
    queries: Queries,
    k: Count = 10,
    mode: Mode = "best",
    filter: Filter = None,
    sort: Sort = None,
    without: Without = None,
    language: Language = None,
    model: Version = None,
    engine: Engine = None,
    policy: Policy = "first",
    engine_query: EngineQuery = None,
    vectors: Vectors = None,
    as_json: Json = False,
) -> None:
    """Search for each query in a file."""
    shape = Options(filter=filter_of(filter), sort=sort, language=language, without=without or ())
    index = querybag.open(folder, **connections(engine, policy, engine_query, vectors))
    found = index.search_many(lines_of(queries), k, mode=mode, model=model, progress=True, **shape)
    if as_json:
        printing.print_json(found)
        return
    for results in found:
        printing.print_results(results)
        printing.say()


def understand(
    folder: Folder, query: Query, language: Language = None, engine: Engine = None, as_json: Json = False
) -> None:
    """Say what a query means."""
    meaning = querybag.open(folder, engine=engine).understand(query, language=language)
    printing.print_json(meaning) if as_json else printing.print_understanding(meaning)


def understand_many(folder: Folder, queries: Queries, language: Language = None, as_json: Json = False) -> None:
    """Say what each query in a file means."""
    meanings = querybag.open(folder).understand_many(lines_of(queries), language=language, progress=True)
    if as_json:
        printing.print_json(meanings)
        return
    for meaning in meanings:
        printing.print_understanding(meaning)
        printing.say()


def suggest(
    folder: Folder,
    typed: Annotated[str, Argument(metavar="TEXT", show_default=False)],
    k: Annotated[int, Option("-k", metavar="N", help="How many suggestions.")] = 10,
    as_json: Json = False,
) -> None:
    """Complete the start of a query."""
    found = querybag.open(folder).suggest(typed, k)
    printing.print_json(found) if as_json else printing.say(*found)


def rerank(
    folder: Folder,
    query: Query,
    ids: Annotated[list[str] | None, Argument(metavar="ID...", show_default=False)] = None,
    hits: Annotated[
        Path | None, Option(metavar="FILE", help="A JSON list of ids, or of objects with fields; - for standard input.")
    ] = None,
    language: Language = None,
    as_json: Json = False,
) -> None:
    """Put another engine's hits in order."""
    if (hits is None) == (not ids):
        raise InputError("Give the hits either as ids after the query, or with --hits FILE.")
    results = querybag.open(folder).rerank(
        query, ids or parsed(text_of(hits), hits, "a list of ids, or of objects with an 'id'"), language=language
    )
    printing.print_json(results) if as_json else printing.print_results(results)
