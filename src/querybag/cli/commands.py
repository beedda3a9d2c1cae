"""The commands. Results go to standard output; progress and errors go to standard error."""

import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import querybag
from querybag.cli import printing
from querybag.schema.errors import InputError, QuerybagError
from querybag.schema.settings import MODES, PARTS

MISTAKE, REFUSED = 2, 3  # exit codes

app = typer.Typer(
    help="Learn what a site's queries mean from its catalog and clicks, and search better.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Folder = Annotated[Path, Argument(metavar="DIR", help="The index folder.", show_default=False)]
Query = Annotated[str, Argument(metavar="QUERY", show_default=False)]
Clicks = Annotated[list[Path] | None, Option(metavar="FILE", help="A click log. May be repeated.")]
Judgments = Annotated[list[Path] | None, Option(metavar="FILE", help="Relevance judgments. May be repeated.")]
Spans = Annotated[list[Path] | None, Option(metavar="FILE", help="Queries with labelled entities. May be repeated.")]
Queries = Annotated[Path, Argument(metavar="FILE", help="A query on each line; - for standard input.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Write each list there, whole, as a CSV file.")]
Without = Annotated[list[str] | None, Option(metavar="PART", help=f"Switch off any of: {', '.join(PARTS)}.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the comparison as an HTML report.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
NoPublish = Annotated[bool, Option("--no-publish", help="Only report: change nothing.")]
Count = Annotated[int, Option("-k", metavar="N", help="How many hits.")]
Mode = Annotated[str, Option(metavar="NAME", help=f"One of: {', '.join(MODES)}.")]
Language = Annotated[str | None, Option(metavar="CODE", help="The query's language, if the index has several.")]


@app.command()
def demo(
    keep: Annotated[Path | None, Option(metavar="DIR", help="Build the index here, to try it afterwards.")] = None,
) -> None:
    """Build the bundled icon catalog, and compare the modes on it."""
    from querybag.cli.demo import run_demo

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run_demo(keep or Path(scratch))


@app.command()
def build(
    folder: Folder,
    catalog: Annotated[list[Path], Option(metavar="FILE", help="The documents. May be repeated.")],
    clicks: Clicks = None,
    judgments: Judgments = None,
    history: Annotated[list[Path] | None, Option(metavar="FILE", help="Products that have left the catalog.")] = None,
    spans: Spans = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Column names, fields and settings.")] = None,
    encoder: Annotated[str | None, Option(metavar="NAME", help="An ONNX encoder's hub name or folder.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="The catalog's language; en by default.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For the splits and the learning; 0 by default.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Build an index from a catalog and any feedback. Over an existing index, its evidence is kept."""
    _check_writable(report)
    index = querybag.build(
        folder,
        catalog,
        clicks=clicks,
        judgments=judgments,
        history=history,
        spans=spans,
        config=config,
        encoder=encoder,
        language=language,
        seed=seed,
        progress=True,
    )
    _finish_training(index, report, as_json)


@app.command()
def train(
    folder: Folder,
    clicks: Clicks = None,
    judgments: Judgments = None,
    spans: Spans = None,
    no_publish: NoPublish = False,
    force: Annotated[bool, Option("--force", help="Publish even a model that is worse than the live one.")] = False,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Add feedback and learn again. Exits with 3 if the new model is worse than the live one."""
    _check_writable(report)
    index = querybag.open(folder)
    training = index.train(
        clicks=clicks, judgments=judgments, spans=spans, publish=not no_publish, force=force, progress=True
    )
    _finish_training(index, report, as_json)
    if training.refused:
        raise typer.Exit(REFUSED)


@app.command()
def search(
    folder: Folder,
    query: Query,
    k: Count = 10,
    offset: Annotated[int, Option(metavar="N", help="How many hits to pass over.")] = 0,
    mode: Mode = "best",
    without: Without = None,
    language: Language = None,
    as_json: Json = False,
) -> None:
    """Search an index."""
    results = querybag.open(folder).search(query, k, offset, mode, language=language, without=without or ())
    printing.print_json(results) if as_json else printing.print_results(results, offset)


@app.command()
def search_many(
    folder: Folder,
    queries: Queries,
    k: Count = 10,
    mode: Mode = "best",
    without: Without = None,
    language: Language = None,
    as_json: Json = False,
) -> None:
    """Search for each query in a file."""
    found = querybag.open(folder).search_many(
        _lines(queries), k, mode=mode, language=language, without=without or (), progress=True
    )
    if as_json:
        printing.print_json(found)
        return
    for results in found:
        printing.print_results(results)
        printing.say()


@app.command()
def understand(folder: Folder, query: Query, language: Language = None, as_json: Json = False) -> None:
    """Say what a query means."""
    meaning = querybag.open(folder).understand(query, language=language)
    printing.print_json(meaning) if as_json else printing.print_understanding(meaning)


@app.command()
def understand_many(folder: Folder, queries: Queries, language: Language = None, as_json: Json = False) -> None:
    """Say what each query in a file means."""
    meanings = querybag.open(folder).understand_many(_lines(queries), language=language, progress=True)
    if as_json:
        printing.print_json(meanings)
        return
    for meaning in meanings:
        printing.print_understanding(meaning)
        printing.say()


@app.command()
def suggest(
    folder: Folder,
    typed: Annotated[str, Argument(metavar="TEXT", show_default=False)],
    k: Annotated[int, Option("-k", metavar="N", help="How many suggestions.")] = 10,
    as_json: Json = False,
) -> None:
    """Complete the start of a query."""
    found = querybag.open(folder).suggest(typed, k)
    printing.print_json(found) if as_json else printing.say(*found)


@app.command()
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
    results = querybag.open(folder).rerank(query, ids or _json(hits), language=language)
    printing.print_json(results) if as_json else printing.print_results(results)


@app.command()
def evaluate(
    folder: Folder,
    judgments: Judgments = None,
    clicks: Clicks = None,
    report: Report = None,
    trec: Annotated[Path | None, Option(metavar="DIR", help="Write TREC runs, qrels and topics here.")] = None,
    as_json: Json = False,
) -> None:
    """Measure every mode on judgments or clicks."""
    _check_writable(report)
    index = querybag.open(folder)
    evaluation = index.evaluate(judgments=judgments, clicks=clicks, report=report, trec=trec, progress=True)
    printing.print_json(evaluation) if as_json else printing.print_evaluation(evaluation)


@app.command()
def enrich(folder: Folder, out: Out = None, no_publish: NoPublish = False, as_json: Json = False) -> None:
    """Fill in missing values for search to use, and list wrong values and duplicates."""
    found = querybag.open(folder).enrich(out=out, publish=not no_publish, progress=True)
    if as_json:
        printing.print_json(found)
        return
    printing.print_lists(found, out)
    used = sum(value.used for value in found.filled)
    printing.say(
        "Not published." if no_publish else f"Published. Search uses the {used:,} filled values that are sure."
    )


@app.command()
def insights(
    folder: Folder,
    out: Out = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write the top of each list as a page.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most rows in each list.")] = 1000,
    as_json: Json = False,
) -> None:
    """List broad, failing and zero-result queries, equivalence classes and mined synonyms."""
    _check_writable(report)
    found = querybag.open(folder).insights(limit, out=out, report=report, progress=True)
    printing.print_json(found) if as_json else printing.print_lists(found, out)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a title may have letters that the terminal lacks
    try:
        app()
    except QuerybagError as error:
        print(f"error: {printing.plain(error)}", file=sys.stderr)
        sys.exit(MISTAKE)


def _finish_training(index: "querybag.Index", report: Path | None, as_json: bool) -> None:
    training = index.training
    assert training is not None
    printing.print_json(training) if as_json else printing.print_training(training)
    if report and training.held_out:
        index.save_evaluation(training.held_out, report=report)
    elif report:
        print(f"{report} was not written: nothing was held out.", file=sys.stderr)


def _check_writable(report: Path | None) -> None:
    """Before minutes of work, not after."""
    if report and (report.is_dir() or not report.parent.is_dir()):
        raise InputError(f"{report}: cannot write a report there. Name a file in a folder that exists.")


def _text(file: Path | None) -> str:
    try:
        return (sys.stdin.buffer.read() if file is None or str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file}: cannot read it ({error}). Give a UTF-8 text file.") from error


def _lines(file: Path) -> list[str]:
    return [line.strip() for line in _text(file).split("\n") if line.strip()]


def _json(file: Path | None) -> Any:
    try:
        return json.loads(_text(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not JSON ({error}). Give a list of ids, or of objects with an 'id'.") from error
