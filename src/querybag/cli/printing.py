"""Results and reports for a terminal."""

import json
import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from querybag.schema.reports import Evaluation, InputReport, Scores, Training
from querybag.schema.results import Results, as_json

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_COLUMNS = ("ndcg@10", "mrr@10", "recall@100", "zero_results", "judged@10")


def plain(text: object) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(" ", str(text))


def say(text: str = "") -> None:
    print(plain(text))


def print_json(result: Any) -> None:
    print(json.dumps(as_json(result)))


def print_table(header: list[str], rows: list[list[str]], *, text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(header):
        table.add_column(plain(name), justify="left" if place < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log or a pipe has no edge to wrap at
    console.print(table)


def print_results(results: Results, offset: int = 0) -> None:
    understanding = results.understanding
    reading = f", read as {understanding.corrected!r}" if understanding.corrected != understanding.query else ""
    say(f"{results.total:,} found for {understanding.query!r}{reading}")
    rows = [
        [str(rank), hit.id, hit.fields.get("title", ""), f"{hit.score:.3f}"]
        for rank, hit in enumerate(results.hits, offset + 1)
    ]
    if rows:
        print_table(["#", "id", "title", "score"], rows, text_columns=3)


def print_training(training: Training) -> None:
    _print_inputs(training.inputs)
    say(f"{training.documents:,} documents, {training.bags:,} bags.")
    if training.position_bias:
        say(f"Position bias, from the top: {' '.join(f'{seen:.2f}' for seen in training.position_bias[:10])}")
    say()
    if training.held_out:
        say(f"Held out: {training.held_out.queries:,} queries whose feedback played no part in fitting or choosing")
        _print_scores(training.held_out, "best", _COLUMNS)
    else:
        say("Nothing was held out: that takes feedback for about fifty queries.")
    if training.against_live:
        say()
        say(f"Against the live model, on {training.against_live.queries:,} queries whose feedback neither saw")
        _print_scores(training.against_live, "new", _COLUMNS)
    say()
    say(training.message)
    say("Published." if training.published else "Not published.")


def print_evaluation(evaluation: Evaluation) -> None:
    _print_inputs(evaluation.inputs)
    say(f"{evaluation.queries:,} queries; the model was trained on feedback for {evaluation.trained_on:,} of them.")
    say()
    _print_scores(evaluation, evaluation.leader, _COLUMNS)
    say()
    rows = [
        [name, f"{scores.queries:,}", *(f"{figures['ndcg@10']:.3f}" for figures in scores.metrics.values())]
        for name, scores in evaluation.slices.items()
    ]
    print_table(["ndcg@10 by slice", "queries", *evaluation.metrics], rows)


def _print_inputs(reports: list[InputReport]) -> None:
    for report in reports:
        say(f"{report.source}: used {report.used:,} of {report.rows:,} rows")
        for verb, problems in (("skipped", report.skipped), ("kept", report.notes)):
            for problem in problems:
                say(f"  {problem.rows:,} {verb}: {problem.reason}; first at {problem.first}")


def _print_scores(scores: Scores, leader: str, metrics: tuple[str, ...]) -> None:
    rows = []
    for system, figures in scores.metrics.items():
        gap = scores.differences.get(system, {}).get("ndcg@10")
        lead = f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})" if gap else ""
        rows.append([system, *(f"{figures[metric]:.3f}" for metric in metrics), lead])
    print_table(["", *metrics, f"ndcg lead of {leader} (95%)"], rows)
