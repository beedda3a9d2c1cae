"""Results and reports for a terminal."""

import re
from pathlib import Path
from typing import Any

from querybag.schema.reports import (
    Difference,
    Enrichment,
    Evaluation,
    InputReport,
    Insights,
    Labelled,
    Readiness,
    Scores,
    TradeOffs,
    Training,
)
from querybag.schema.results import Explanation, Hit, Results, Understanding, dumps

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_TOP_ROWS, _TOP_VALUES, _WIDEST_CELL, _BAR = 5, 10, 60, 12
_COLUMNS = ("ndcg@10", "mrr@10", "recall@100", "zero_results", "judged@10")


def plain(text: object) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(" ", str(text))


def say(*lines: str) -> None:
    print("\n".join(map(plain, lines)))


def print_json(result: Any) -> None:
    print(dumps(result))


def print_table(header: list[str], rows: list[list[str]], *, text_columns: int = 1) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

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
    say(f"{results.total:,} found" + f" for {understanding.query!r}{reading}" * bool(understanding.query))
    if results.redirect:
        say(f"  redirect to {results.redirect}")
    for action in results.actions:
        if action.kind != "corrected":
            say(
                f"  {action.kind} {action.detail}"
                if action.kind != "relaxed"
                else f"  relaxed: dropped {action.detail}"
            )
    rows = [[str(rank), hit.id, _title(hit), f"{hit.score:.3f}"] for rank, hit in enumerate(results.hits, offset + 1)]
    if rows:
        print_table(["#", "id", "title", "score"], rows, text_columns=3)
    for field, counts in results.facets.items():
        shown = [f"{value} ({count:,})" for value, count in list(counts.items())[:_TOP_VALUES]]
        say(f"{field}: {', '.join(shown) or 'no values'}{', ...' * (len(counts) > _TOP_VALUES)}")
    for hit in results.hits:
        if hit.explanation:
            print_explanation(hit.id, hit.explanation)


def _title(hit: Hit) -> str:
    title = str(hit.fields.get("title", ""))
    for start, end in reversed(hit.highlights.get("title", [])):
        title = f"{title[:start]}*{title[start:end]}*{title[end:]}"
    return title + f" ({hit.variants} variants)" * (hit.variants > 1) + " (related)" * hit.related


def print_explanation(id_: str, found: Explanation) -> None:
    say(f"{id_}: {found.stage}. {found.detail}" + (f" Rank {found.rank:,}." if found.rank else ""))
    if found.lanes:
        moves = ", ".join(f"{name} {amount:+.2f}" for name, amount in found.moves.items())
        say(f"  found by: {', '.join(found.lanes)}", f"  score: {moves or 0}")


def print_understanding(meaning: Understanding) -> None:
    query = meaning.query
    lines = {
        "corrected": meaning.corrected if meaning.corrected != query else "",
        "segments": " | ".join(meaning.segments),
        "entities": "; ".join(f"{e.type} = {e.value} ({query[e.start : e.end]!r})" for e in meaning.entities),
        "category": "; ".join(meaning.category.values()) or ("unsure" if meaning.categories else ""),
        "categories": "; ".join(f"{category.value} {category.probability:.2f}" for category in meaning.categories[:5]),
        "specificity": f"{meaning.specificity:.2f}",
        "evidence": f"{meaning.evidence:,.1f}" if meaning.evidence else "none, so all is predicted",
        "journey": "" if meaning.journey is None else f"{meaning.journey:.2f}",
        "canonical": meaning.canonical or "",
        "equivalents": "; ".join(f"{other.query} {other.similarity:.2f}" for other in meaning.equivalents),
        "hint": ": ".join(filter(None, [meaning.hint.kind, "; ".join(meaning.hint.options)])),
    }
    say(repr(query), *(f"  {name:12}{text}" for name, text in lines.items() if text))


def print_lists(findings: Enrichment | Insights, out: Path | None) -> None:
    """The top of each list."""
    for name, rows in vars(findings).items():
        say(f"{name.replace('_', ' ').capitalize()}: {len(rows):,}" + (f", in {out / name}.csv" if out else ""))
        if rows:
            cells = [[_cell(value) for value in vars(row).values()] for row in rows[:_TOP_ROWS]]
            print_table(list(vars(rows[0])), cells, text_columns=len(cells[0]))
        say()


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)[:_WIDEST_CELL]


def print_training(training: Training) -> None:
    _print_inputs(training.inputs)
    say(f"{training.documents:,} documents, {training.bags:,} bags.")
    if training.vector_search != "exact":
        say(f"Vector search is {training.vector_search}, with an overlap@10 of {training.vector_overlap:.3f}.")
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
    for trial in training.trials:
        gains = ", ".join(f"{gain:+.3f} in `{mode}`" for mode, gain in trial.gains.items())
        compared = f"nDCG@10 {gains} on the queries that choose" if gains else "not compared"
        say(f"{'Kept' if trial.kept else 'Dropped'}: {trial.name}, made in {trial.seconds:.0f} s; {compared}.")
    if any(not trial.kept and trial.gains.get("semantic", 0) > 0.01 for trial in training.trials):
        say('If the vectors are what you want, set keep = "always" under [tower] or [finetune] in the config.')
    say(training.message, *(f"Warning: {warning}" for warning in training.warnings))
    say("Published." if training.published else "Not published.")


def print_readiness(found: Readiness) -> None:
    _print_inputs(found.inputs)
    say(
        f"Measured on {found.documents:,} documents and {found.queries:,} queries, "
        f"with a median of {found.positives:g} relevant documents each.",
        "",
    )
    contrasts = {
        "in a bag, against random pairs": found.against_random,
        "in a bag, against judged negatives": found.against_negatives,
        "to the query, against random": found.to_query,
    }
    rows = [
        [name, f"{own.own:.3f}", f"{own.other:.3f}", f"{own.effect:+.2f}", f"{own.queries:,}"]
        for name, own in contrasts.items()
        if own
    ]
    if rows:
        print_table(["mean cosine", "own", "other", "effect", "queries"], rows)
    if pilot := found.pilot:
        say("", f"Pilot, nDCG@10 on {pilot.queries:,} held-out queries:")
        say(f"  base model {pilot.base:.3f} (headroom {pilot.headroom:.3f})")
        say(f"  no feedback {pilot.cold:.3f}", f"  with bags {pilot.bagged:.3f}")
    say("", f"Verdict: {found.verdict}", *(f"  {reason}" for reason in found.reasons))


def print_labelled(found: Labelled, out: Path) -> None:
    say(f"{out}: {found.rows:,} rows, marked as {found.source}." + f" {found.calls:,} calls." * bool(found.calls))
    if found.invalid:
        say(f"{found.invalid:,} questions got no reply of the right form, and were left out.")
    if found.systems:
        say("", f"On these grades, for {found.systems.queries:,} queries:")
        _print_scores(found.systems, next(iter(found.systems.metrics)), ("ndcg@10", "mrr@10", "zero_results"))
    if found.pending:
        say(f"The cap on calls left {found.pending:,} questions unasked. Run this again to go on.")


def print_trade_offs(found: TradeOffs) -> None:
    say(f"{found.documents:,} documents, {found.queries:,} queries.")
    slowest, rows = max(row.p50_ms for row in found.rows), []
    for row in found.rows:
        costs = (row.lane_ms, row.p50_ms, row.p99_ms, row.held_mb, row.read_mb)
        bar = ("#" * max(round(_BAR * row.p50_ms / slowest), 1)).ljust(_BAR, ".")
        level = f"{row.level:g}{' (in use)' * row.live}"
        rows.append([level, row.method, f"{row.overlap:.3f}", f"{row.same_page:.3f}", *map(_cell, costs), bar])
    header = ["level", "method", "overlap@10", "same page", "lane ms", "p50 ms", "p99 ms", "held MB", "read MB", "p50"]
    print_table(header, rows, text_columns=2)
    if len(rows) == 1:
        say("A catalog of this size is always searched exactly.")


def print_evaluation(evaluation: Evaluation) -> None:
    _print_inputs(evaluation.inputs)
    say(f"{evaluation.queries:,} queries; the model was trained on feedback for {evaluation.trained_on:,} of them.")
    leader, baseline = evaluation.leader, evaluation.baseline
    ours, theirs = (evaluation.metrics[system]["ndcg@10"] for system in (leader, baseline))
    lead = _gap(evaluation.differences[baseline]["ndcg@10"])
    say(f"nDCG@10 is {ours:.3f} for {leader} and {theirs:.3f} for {baseline}: {lead}.")
    say()
    _print_scores(evaluation, evaluation.leader, _COLUMNS)
    say()
    rows = [
        [name, f"{scores.queries:,}", *(f"{figures['ndcg@10']:.3f}" for figures in scores.metrics.values())]
        for name, scores in evaluation.slices.items()
    ]
    print_table(["ndcg@10 by slice", "queries", *evaluation.metrics], rows)
    if evaluation.variants:
        say("", "What users did after each variant's searches, and its difference from the first (95%)")
        rows = [
            [name, f"{own.searches:,}", f"{own.people:,}"]
            + [f"{value:.3f} {_gap(own.differences.get(metric))}".strip() for metric, value in own.metrics.items()]
            for name, own in evaluation.variants.items()
        ]
        print_table(["variant", "searches", "people", *next(iter(evaluation.variants.values())).metrics], rows)


def _gap(gap: Difference | None) -> str:
    return f"{gap.mean:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})" if gap else ""


def _print_inputs(reports: list[InputReport]) -> None:
    for report in reports:
        say(f"{report.source}: used {report.used:,} of {report.rows:,} rows")
        print_problems(report)


def print_problems(report: InputReport) -> None:
    for verb, problems in (("skipped", report.skipped), ("kept", report.notes)):
        for problem in problems:
            say(f"  {problem.rows:,} {verb}: {problem.reason}; first at {problem.first}")


def _print_scores(scores: Scores, leader: str, metrics: tuple[str, ...]) -> None:
    rows = []
    for system, figures in scores.metrics.items():
        lead = _gap(scores.differences.get(system, {}).get("ndcg@10"))
        rows.append([system, *(f"{figures[metric]:.3f}" for metric in metrics), lead])
    print_table(["", *metrics, f"ndcg lead of {leader} (95%)"], rows)
