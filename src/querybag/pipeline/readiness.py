"""`readiness`: would bags help this catalog? It looks at the bags, and runs a small build as a pilot."""

import tempfile
from dataclasses import replace

import numpy as np
import polars as pl

from querybag.bags.feedback import Feedback
from querybag.engines.reading import catalog_from, clicks_from
from querybag.evaluation.cases import Case, cases_of
from querybag.evaluation.experiment import experiment, system_of
from querybag.evaluation.verdict import verdict_on
from querybag.inputs.catalog import Catalog, read_catalog
from querybag.inputs.feedback import read_feedback
from querybag.inputs.joining import join
from querybag.inputs.sources import Source
from querybag.learning.learner import CHOICE_END, MIN_REPORT_QUERIES, Learner
from querybag.pipeline.embedding.drafting import Drafter
from querybag.pipeline.embedding.space import make_space
from querybag.pipeline.intake import add_tables
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Lift, Pilot, QueryResult, Readiness
from querybag.schema.settings import Settings
from querybag.store.evidence import Evidence, People
from querybag.store.folder import Store
from querybag.text.terms import key_of

MAX_DOCUMENTS, MAX_QUERIES, MAX_CASES = 20_000, 4000, 1000  # of the pilot
WANTED_SHARE = 0.8  # of its documents, at most this share have feedback


def readiness(catalog: Source, judgments: Source, clicks: Source, settings: Settings, progress: Progress) -> Readiness:
    listed, settings, inputs = read_catalog(catalog_from(catalog, settings), settings)
    if not (tables := read_feedback(judgments, clicks_from(clicks), settings)):
        raise InputError("Readiness takes feedback. Give judgments or clicks, or make judgments with `judge`.")
    join(tables, listed, listed.items)
    evidence = add_tables(Evidence.none(), tables, listed, 1, People(b"", {}))
    inputs += [table.report() for table in tables]
    sample, evidence = _sampled(listed, evidence)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        space = make_space(store := Store(folder), settings, None, progress)
        corpus = Drafter(store, sample, {}, settings, progress).draft(1, space, [], {}).corpus
    feedback = corpus.feedback(evidence)
    if not (cases := cases_of(feedback, corpus.ids)):
        sources = ", ".join(table.source for table in tables)
        raise InputError(f"{sources}: no query has a click or a grade above 0 for an id that is in the catalog.")
    found = corpus.contrasts(cases_of(feedback, corpus.ids, MAX_CASES))
    positives = np.array([sum(gain > 0 for gain in case.gains.values()) for case in cases])
    report = Readiness(
        verdict="",
        reasons=[],
        inputs=inputs,
        documents=len(sample),
        queries=len(cases),
        positives=float(np.median(positives)),
        single_share=float(np.mean(positives == 1)),
        pilot=_pilot(Learner(corpus, progress), feedback, progress),
        **found,
    )
    verdict, reasons = verdict_on(report)
    return replace(report, verdict=verdict, reasons=reasons)


def _sampled(listed: Catalog, evidence: Evidence) -> tuple[Catalog, Evidence]:
    """Some queries with all their feedback and all its documents; and other documents at random."""
    pairs = pl.concat(rows.select("query", "id").unique() for rows in (evidence.events, evidence.judgments))
    by_query = sorted(pairs.group_by("query").agg("id").iter_rows(), key=lambda row: key_of(row[0]))
    queries, ids = list[str](), set[str]()
    for query, own in by_query[:MAX_QUERIES]:
        if len(listed) > MAX_DOCUMENTS and queries and len(ids) + len(own) > WANTED_SHARE * MAX_DOCUMENTS:
            continue
        queries.append(query)
        ids.update(own)
    kept = sorted(listed, key=lambda id_: (id_ not in ids, key_of(id_)))[:MAX_DOCUMENTS]
    return {id_: listed[id_] for id_ in kept}, evidence.where(pl.col("query").is_in(queries))


def _pilot(learner: Learner, feedback: Feedback, progress: Progress) -> Pilot | None:
    cases = cases_of(feedback.between(CHOICE_END, 1), learner.corpus.ids, MAX_CASES)
    if len(cases) < MIN_REPORT_QUERIES:
        return None
    cold, model = (learner.fit(own, {}, 1).model for own in (feedback.between(0, 0), feedback))
    bagged = learner.searcher(model, feedback.between(0, CHOICE_END))
    systems = {
        "pilot": system_of(bagged, "best"),
        "no feedback": system_of(learner.searcher(cold), "best"),
        "base": system_of(bagged, "base"),
    }
    found = experiment(cases, systems, "pilot", lambda *_: (), "Trying the pilot", progress)
    figures = {name: own["ndcg@10"] for name, own in found.metrics.items()}
    weights = np.array([case.weight for case in cases])
    changes = np.array([result.ndcg["pilot"] - result.ndcg["base"] for result in found.results])
    wrong = np.array([result.ndcg["base"] == 0 for result in found.results])
    right = np.array(list(map(_is_right, cases, found.results, strict=True)))

    def lift(chosen: np.ndarray) -> Lift:
        change = np.average(changes[chosen], weights=weights[chosen]) if chosen.any() else 0.0
        return Lift(int(chosen.sum()), float(weights[chosen].sum() / weights.sum()), float(change))

    gain = found.differences["no feedback"]["ndcg@10"]
    return Pilot(
        len(cases),
        figures["base"],
        1 - figures["base"],
        figures["no feedback"],
        figures["pilot"],
        gain,
        lift(wrong),
        lift(right),
    )


def _is_right(case: Case, result: QueryResult) -> bool:
    """The base model's first hit is among the best that there are."""
    return any(case.gains.get(id_) == max(case.gains.values()) for id_ in result.rankings["base"][:1])
