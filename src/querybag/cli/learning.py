"""The commands that build, train and measure an index."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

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
    Finetune,
    Folder,
    Json,
    Judgments,
    NoPublish,
    Out,
    Policy,
    Report,
    Rerankers,
    Seed,
    Spans,
    TuneReranker,
    Vectors,
    Version,
    check_writable,
    connections,
    lines_of,
    section,
)


def build(
    folder: Folder,
    catalog: Catalog,
    clicks: Clicks = None,
    judgments: Judgments = None,
    history: Annotated[list[Path] | None, Option(metavar="FILE", help="Products that have left the catalog.")] = None,
    spans: Spans = None,
    config: Config = None,
    rules: Annotated[Path | None, Option(metavar="FILE.toml", help="Pins, synonyms, redirects and the like.")] = None,
    encoder: Encoder = None,
    vectors: Annotated[Path | None, Option(metavar="FILE", help="The documents' own, made by that encoder.")] = None,
    tower: Annotated[bool | None, Option(help="Train a product and a query tower on top of the encoder.")] = None,
    pictures: Annotated[str | None, Option(metavar="DIR", help="Where `image` names start from; or none.")] = None,
    picture_vectors: Annotated[Path | None, Option(metavar="FILE", help="In place of the pictures' files.")] = None,
    finetune: Finetune = None,
    sides: Annotated[str | None, Option(metavar="WHICH", help="To tune: query, or both.")] = None,
    reranker: Rerankers = None,
    tune_reranker: TuneReranker = None,
    language: CatalogLanguage = None,
    seed: Seed = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Embed and count on this Ray cluster.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Build an index from a catalog and any feedback. Over an existing index, its evidence and rules are kept."""
    check_writable(report)
    index = querybag.build(
        folder,
        catalog,
        clicks=clicks,
        judgments=judgments,
        history=history,
        spans=spans,
        config=config,
        rules=rules,
        encoder=encoder,
        vectors=vectors,
        tower=tower,
        pictures=False if pictures == "none" else pictures,
        picture_vectors=picture_vectors,
        finetune=section(loss=finetune, sides=sides),
        rerank=section(models=reranker, tune=tune_reranker),
        language=language,
        seed=seed,
        ray=ray,
        progress=True,
    )
    _finish_training(index, report, as_json)


def train(
    folder: Folder,
    clicks: Clicks = None,
    judgments: Judgments = None,
    spans: Spans = None,
    finetune: Finetune = None,
    reranker: Rerankers = None,
    tune_reranker: TuneReranker = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="For its [finetune] and [rerank].")] = None,
    no_publish: NoPublish = False,
    force: Annotated[bool, Option("--force", help="Publish even a model that is worse than the live one.")] = False,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Add feedback and learn again. Exits with 3 if the new model is worse than the live one."""
    check_writable(report)
    index = querybag.open(folder)
    training = index.train(
        clicks=clicks,
        judgments=judgments,
        spans=spans,
        finetune=finetune,
        rerank=section(models=reranker, tune=tune_reranker),
        config=config,
        publish=not no_publish,
        force=force,
        progress=True,
    )
    _finish_training(index, report, as_json)
    if training.refused:
        raise typer.Exit(UNFINISHED)


def evaluate(
    folder: Folder,
    judgments: Judgments = None,
    clicks: Clicks = None,
    run: Annotated[list[Path] | None, Option(metavar="FILE", help="Your engine's hits, such as a TREC run.")] = None,
    model: Version = None,
    engine: Engine = None,
    policy: Policy = "first",
    engine_query: EngineQuery = None,
    vectors: Vectors = None,
    report: Report = None,
    trec: Annotated[Path | None, Option(metavar="DIR", help="Write TREC runs, qrels and topics here.")] = None,
    as_json: Json = False,
) -> None:
    """Measure every mode on judgments or clicks. With neither, compare the variants in the recorded events."""
    check_writable(report)
    index = querybag.open(folder, **connections(engine, policy, engine_query, vectors))
    evaluation = index.evaluate(
        judgments=judgments, clicks=clicks, run=run, model=model, report=report, trec=trec, progress=True
    )
    printing.print_json(evaluation) if as_json else printing.print_evaluation(evaluation)


def bench(
    folder: Folder,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="One on each line; by default the index's own.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write the table with a chart.")] = None,
    as_json: Json = False,
) -> None:
    """Measure the overlap, time and memory of vector search at several levels."""
    check_writable(report)
    found = querybag.open(folder).bench(lines_of(queries) if queries else None, report=report, progress=True)
    printing.print_json(found) if as_json else printing.print_trade_offs(found)


def enrich(
    folder: Folder,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Categories and descriptions to start from.")] = None,
    out: Out = None,
    no_publish: NoPublish = False,
    as_json: Json = False,
) -> None:
    """Fill in missing values for search to use, and list wrong values and duplicates."""
    found = querybag.open(folder).enrich(labels=labels, out=out, publish=not no_publish, progress=True)
    if as_json:
        printing.print_json(found)
        return
    printing.print_lists(found, out)
    used = sum(value.used for value in found.filled)
    printing.say(
        "Not published." if no_publish else f"Published. Search uses the {used:,} filled values that are sure."
    )


def insights(
    folder: Folder,
    out: Out = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write the top of each list as a page.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most rows in each list.")] = 1000,
    as_json: Json = False,
) -> None:
    """List broad, failing and zero-result queries, equivalence classes and mined synonyms."""
    check_writable(report)
    found = querybag.open(folder).insights(limit, out=out, report=report, progress=True)
    printing.print_json(found) if as_json else printing.print_lists(found, out)


def _finish_training(index: querybag.Index, report: Path | None, as_json: bool) -> None:
    training = index.training
    assert training is not None
    printing.print_json(training) if as_json else printing.print_training(training)
    if report and training.held_out:
        index.save_evaluation(training.held_out, report=report)
    elif report:
        print(f"{report} was not written: nothing was held out.", file=sys.stderr)
