"""Evaluate an index on a user's own judgments or clicks."""

from dataclasses import replace

import polars as pl

from querybag.bags.feedback import Feedback
from querybag.engines.reading import clicks_from
from querybag.evaluation.cases import cases_of
from querybag.evaluation.experiment import compare_modes
from querybag.evaluation.variants import compare_variants
from querybag.front.front import Front
from querybag.inputs.feedback import read_feedback
from querybag.inputs.sources import Source
from querybag.inputs.table import LIST_SEPARATOR
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Evaluation
from querybag.schema.settings import NO_DOCUMENT
from querybag.search.searcher import Searcher
from querybag.store.evidence import Evidence, People
from querybag.store.folder import Store
from querybag.store.ledger import read_rows
from querybag.text.terms import keys_of

MAX_RECORDED_QUERIES = 1500  # for the modes; the variants are compared on all events


def evaluate_feedback(
    searcher: Searcher, judgments: Source, clicks: Source, progress: Progress, front: Front | None
) -> Evaluation:
    settings, evidence = searcher.generation.settings, Evidence.none()
    tables = read_feedback(judgments, clicks_from(clicks, settings), settings)
    tags: dict[str, set[str]] = {}
    for table in tables:
        if table.kind == "judgments":
            for query, cell in table.frame.select("query", "tag").drop_nulls().unique().iter_rows():
                tags.setdefault(query, set()).update(
                    tag.strip() for tag in cell.replace(LIST_SEPARATOR, ",").split(",")
                )
        evidence = evidence.adding(table, change=0, people=People(b"", {}))
        unlisted = pl.Series(searcher.generation.rows[keys_of(table.frame["id"])] < 0) & (not front)
        table.note(unlisted & (table.frame["id"] != NO_DOCUMENT), "not in the catalog, so it counts as a miss", "id")
    ids = sorted(evidence.ids())
    cases = cases_of(Feedback.of(evidence, ids, [""] * len(ids), settings, pooled=False), ids)
    sources = ", ".join(table.source for table in tables)
    if not tables:
        raise InputError("Nothing to evaluate on. Give judgments or clicks.")
    if not cases:
        raise InputError(f"{sources}: no query has a click or a grade above 0, so there is nothing to measure.")
    if not front and (searcher.generation.rows[keys_of(ids)] < 0).all():
        raise InputError(f"{sources}: none of its ids, such as {ids[0]!r}, is in the catalog. Check the id column.")
    evaluation = compare_modes(
        searcher, cases, {query: sorted(own - {""}) for query, own in tags.items()}, progress, front
    )
    inputs = [table.report() for table in tables]
    return replace(evaluation, inputs=inputs, variants=compare_variants(evidence.events, settings))


def evaluate_recorded(searcher: Searcher, store: Store, progress: Progress, front: Front | None) -> Evaluation:
    """On the stored events that name a variant."""
    with store.database() as database:
        evidence = replace(Evidence.none(), events=read_rows(database, "events", "variant NOT NULL"))
    settings, ids = searcher.generation.settings, sorted(evidence.ids())
    cases = cases_of(Feedback.of(evidence, ids, [""] * len(ids), settings, pooled=False), ids, MAX_RECORDED_QUERIES)
    if not cases:
        raise InputError("Nothing to evaluate on. Give judgments or clicks, or record clicks with their query ids.")
    return replace(
        compare_modes(searcher, cases, {}, progress, front), variants=compare_variants(evidence.events, settings)
    )
