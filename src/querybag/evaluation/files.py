"""Evaluate an index on a user's own judgments or clicks."""

from dataclasses import replace

import polars as pl

from querybag.bags.feedback import Feedback
from querybag.encoders.query_vectors import QueryVectors
from querybag.engines.reading import clicks_from
from querybag.evaluation.cases import Case, cases_of
from querybag.evaluation.experiment import System, compare_modes
from querybag.evaluation.metrics import DEPTH
from querybag.evaluation.variants import compare_variants
from querybag.front.front import Front
from querybag.inputs.feedback import read_feedback
from querybag.inputs.joining import join
from querybag.inputs.rankings import rankings_of, read_run
from querybag.inputs.sources import Source
from querybag.inputs.table import LIST_SEPARATOR, Table
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Evaluation, Problem
from querybag.schema.settings import NO_DOCUMENT
from querybag.search.searcher import Searcher
from querybag.store.evidence import Evidence, People
from querybag.store.folder import Store
from querybag.store.ledger import read_rows
from querybag.text.terms import keys_of

MAX_RECORDED_QUERIES = 1500  # for the modes; the variants are compared on all events


def evaluate_feedback(
    searcher: Searcher, judgments: Source, clicks: Source, run: Source, progress: Progress, front: Front | None
) -> Evaluation:
    generation, settings, evidence = searcher.generation, searcher.generation.settings, Evidence.none()
    tables = read_feedback(judgments, clicks_from(clicks), settings, "test")
    runs, tags = read_run(run, settings, tables), _tags(tables)
    if not front:
        join([*tables, *runs], generation.documents.ids.take(generation.listed.nonzero()[0]), generation.each_listed)
    for table in tables:
        evidence = evidence.adding(table, change=0, people=People(b"", {}))
        unlisted = pl.Series(generation.rows[keys_of(table.frame["id"])] < 0) & (not front)
        table.note(unlisted & (table.frame["id"] != NO_DOCUMENT), "not in the catalog, so it counts as a miss", "id")
    ids = sorted(evidence.ids())
    cases = cases_of(Feedback.of(evidence, ids, [""] * len(ids), settings, pooled=False), ids)
    sources = ", ".join(table.source for table in tables)
    if not tables:
        raise InputError("Nothing to evaluate on. Give judgments or clicks.")
    if not cases:
        raise InputError(f"{sources}: no query has a click or a grade above 0, so there is nothing to measure.")
    if not front and (generation.rows[keys_of(ids)] < 0).all():
        raise InputError(f"{sources}: none of its ids, such as {ids[0]!r}, is in the catalog. Check the id column.")
    evaluation = compare_modes(
        _prepared(searcher, cases, progress), cases, tags, progress, front, _incumbent(runs, cases) if runs else None
    )
    inputs = [table.report() for table in (*tables, *runs)]
    return replace(evaluation, inputs=inputs, variants=compare_variants(evidence.events, settings))


def _prepared(searcher: Searcher, cases: list[Case], progress: Progress) -> Searcher:
    """With the queries encoded once for all modes."""
    vectors = QueryVectors(searcher.snapshot.encoder)
    vectors.encode_ahead((case.query for case in cases), progress)
    return Searcher(searcher.snapshot, vectors)


def _tags(tables: list[Table]) -> dict[str, list[str]]:
    tags: dict[str, set[str]] = {}
    for table in (table for table in tables if table.kind == "judgments"):
        for query, cell in table.frame.select("query", "tag").drop_nulls().unique().iter_rows():
            tags.setdefault(query, set()).update(tag.strip() for tag in cell.replace(LIST_SEPARATOR, ",").split(","))
    return {query: sorted(own - {""}) for query, own in tags.items()}


def _incumbent(runs: list[Table], cases: list[Case]) -> System:
    """A query that the run lacks found nothing."""
    rankings = rankings_of(runs)
    folded = {" ".join(query.lower().split()): ids for query, ids in rankings.items()}

    def ids(case: Case) -> list[str]:
        return (rankings.get(case.query) or folded.get(" ".join(case.query.lower().split()), []))[:DEPTH]

    lacking = [case.query for case in cases if not ids(case)]
    if len(lacking) == len(cases):
        raise InputError(
            f"{runs[0].source}: it has none of the queries, such as {lacking[0][:60]!r}. Check its topics."
        )
    reason = "a query that the run lacks, which counts as one with no results"
    runs[0].notes += [Problem(reason, len(lacking), repr(query[:60])) for query in lacking[:1]]
    return ids


def evaluate_recorded(searcher: Searcher, store: Store, progress: Progress, front: Front | None) -> Evaluation:
    """On the stored events that name a variant."""
    with store.database() as database:
        evidence = replace(Evidence.none(), events=read_rows(database, "events", "variant NOT NULL"))
    settings, ids = searcher.generation.settings, sorted(evidence.ids())
    cases = cases_of(Feedback.of(evidence, ids, [""] * len(ids), settings, pooled=False), ids, MAX_RECORDED_QUERIES)
    if not cases:
        raise InputError("Nothing to evaluate on. Give judgments or clicks, or record clicks with their query ids.")
    evaluation = compare_modes(_prepared(searcher, cases, progress), cases, {}, progress, front)
    return replace(evaluation, variants=compare_variants(evidence.events, settings))
