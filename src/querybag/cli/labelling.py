"""The commands for a catalog that is short of feedback: whether it is ready for bags, and labels from a model."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import querybag
from querybag.cli import printing
from querybag.cli.arguments import (
    UNFINISHED,
    Catalog,
    CatalogLanguage,
    Clicks,
    Config,
    Encoder,
    Engine,
    EngineQuery,
    Folder,
    Json,
    Judgments,
    Policy,
    Seed,
    connections,
    lines_of,
    parsed,
)
from querybag.schema.reports import Labelled
from querybag.schema.settings import MAX_CALLS

Labels = Annotated[Path, Option(metavar="FILE.csv", help="The file to write.", show_default=False)]
_ENDPOINT = Option(metavar="URL", help="An OpenAI-compatible API, such as http://localhost:8080/v1.")
Model = Annotated[str, Option(metavar="NAME", help="The endpoint's model.")]
Documents = Annotated[int, Option(metavar="N", help="How many, at random.")]
MaxCalls = Annotated[int, Option(metavar="N", help="The most calls to the endpoint. Exits with 3 if more are needed.")]
Options = Annotated[str | None, Option(metavar="JSON", help="What to add to each request; a null takes ours out.")]


def readiness(
    catalog: Catalog,
    judgments: Judgments = None,
    clicks: Clicks = None,
    config: Config = None,
    encoder: Encoder = None,
    language: CatalogLanguage = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Say whether bags would help this catalog: go, pilot or skip. No index is made."""
    found = querybag.readiness(
        catalog,
        judgments=judgments,
        clicks=clicks,
        config=config,
        encoder=encoder,
        language=language,
        seed=seed,
        progress=True,
    )
    printing.print_json(found) if as_json else printing.print_readiness(found)


def judge(
    folder: Folder,
    queries: Annotated[Path, Argument(metavar="FILE", help="A query on each line, or a table with a query column.")],
    out: Labels,
    model: Annotated[str | None, Option(metavar="NAME", help="A cross-encoder, or the endpoint's model.")] = None,
    endpoint: Annotated[str | None, _ENDPOINT] = None,
    pool: Annotated[
        list[str] | None, Option(metavar="SYSTEM", help="A mode, MODE@VERSION or a file of hits. May be repeated.")
    ] = None,
    depth: Annotated[int, Option(metavar="N", help="How many hits of each system.")] = 10,
    max_calls: MaxCalls = MAX_CALLS,
    options: Options = None,
    engine: Engine = None,
    policy: Policy = "first",
    engine_query: EngineQuery = None,
    as_json: Json = False,
) -> None:
    """Have a model grade the hits for some queries, and write them as judgments. With two systems, compare them."""
    from querybag.inputs.labels import read_queries

    index = querybag.open(folder, **connections(engine, policy, engine_query, None))
    asked = lines_of(queries) if queries.suffix.lower() in ("", ".txt") else read_queries(queries)
    found = index.judge(
        asked, out, model=model, endpoint=endpoint, pool=pool or ["best"], depth=depth, **_calling(max_calls, options)
    )
    _finish(found, out, as_json)


def invent(
    folder: Folder,
    out: Labels,
    endpoint: Annotated[str, _ENDPOINT],
    model: Model,
    documents: Documents = 500,
    each: Annotated[int, Option(metavar="N", help="Queries for each document.")] = 3,
    max_calls: MaxCalls = MAX_CALLS,
    options: Options = None,
    as_json: Json = False,
) -> None:
    """Have a language model write queries for some documents, as judgments."""
    index = querybag.open(folder)
    found = index.invent(
        out, model=model, endpoint=endpoint, documents=documents, each=each, **_calling(max_calls, options)
    )
    _finish(found, out, as_json)


def describe(
    folder: Folder,
    out: Labels,
    endpoint: Annotated[str, _ENDPOINT],
    model: Model,
    documents: Documents = 500,
    categories: Annotated[Path | None, Option(metavar="FILE", help="Those to choose from, one on each line.")] = None,
    max_calls: MaxCalls = MAX_CALLS,
    options: Options = None,
    as_json: Json = False,
) -> None:
    """Have a language model write first categories and short descriptions, for `enrich --labels`."""
    index, names = querybag.open(folder), lines_of(categories) if categories else []
    found = index.describe(
        out, model=model, endpoint=endpoint, documents=documents, categories=names, **_calling(max_calls, options)
    )
    _finish(found, out, as_json)


def _calling(max_calls: int, options: str | None) -> dict[str, Any]:
    given = parsed(options, "--options", """an object in single quotes, such as '{"max_tokens": 2000}'""")
    return {"max_calls": max_calls, "options": given, "progress": True}


def _finish(found: Labelled, out: Path, as_json: bool) -> None:
    printing.print_json(found) if as_json else printing.print_labelled(found, out)
    if found.pending:
        raise typer.Exit(UNFINISHED)
