"""What `build` and `train` share: taking in evidence, and saying what came of it."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from querybag.bags.feedback import Feedback
from querybag.evaluation.cases import cases_of
from querybag.evaluation.verdict import MIN_QUERIES, SCATTERED, is_scattered
from querybag.inputs.table import Table
from querybag.learning.corpus import Corpus
from querybag.learning.learner import Learned
from querybag.schema.reports import InputReport, Scores, Training
from querybag.schema.settings import MIN_USERS, NO_DOCUMENT, Settings
from querybag.store.database import Database
from querybag.store.evidence import Evidence, People
from querybag.store.ledger import people, read_evidence, retention_start, write_evidence

_RANKERS = {
    "learned": "The learned ranker was no worse than the simpler choices, so `best` uses it.",
    "untried": "There is too little feedback to learn a ranker, so `best` uses the default formula.",
}
PROBED_QUERIES = 300
_NOBODY = (
    "no user or session to count, so it helps ranking but cannot make its query a suggestion or an equivalent "
    f"(that takes {MIN_USERS} distinct users)"
)


def take_in(database: Database, tables: list[Table], ids: Collection[str], change: int, settings: Settings) -> Evidence:
    """The stored evidence with that of `tables`, less what is past its retention."""
    evidence = add_tables(read_evidence(database, change), tables, ids, change, people(database))
    if (start := retention_start(evidence.events, settings.retention_days)) is None:
        return evidence
    return replace(evidence, events=evidence.events.filter(pl.col("timestamp").fill_null(start) >= start))


def keep(database: Database, evidence: Evidence, change: int, settings: Settings) -> None:
    """Store what `take_in` added, and erase what it left out."""
    write_evidence(database, evidence, change)
    if (start := retention_start(evidence.events, settings.retention_days)) is not None:
        database.run("DELETE FROM events WHERE timestamp < ?", start)


def add_tables(evidence: Evidence, tables: list[Table], ids: Collection[str], change: int, known: People) -> Evidence:
    """With the rows that are new, and name a document that has one of the `ids`."""
    documents = pl.Series([*ids, NO_DOCUMENT], dtype=pl.String).implode()
    for table in tables:
        if table.kind != "spans":
            unknown = ~pl.col("id").is_in(documents)
            table.skip(unknown, "unknown id (a product that has left can be given as history)", "id")
        evidence = evidence.adding(table, change, known)
        if table.kind == "clicks":
            table.note(pl.col("user").is_null() & pl.col("session").is_null(), _NOBODY)
    return evidence


def outcome(
    learned: Learned,
    feedback: Feedback,
    inputs: list[InputReport],
    corpus: Corpus,
    against_live: Scores | None = None,
) -> Training:
    """The report of a model that is published."""
    kind, generation = learned.model.ranker.kind, corpus.generation
    beaten = f"The {kind} formula beat the learned ranker, so `best` uses the formula."
    return Training(
        published=True,
        refused=False,
        message=_RANKERS.get(kind if learned.tried else "untried", beaten),
        warnings=[SCATTERED] * _is_scattered(feedback, corpus),
        inputs=inputs,
        documents=len(generation),
        bags=int((learned.model.queries.memory.bags.evidence > 0).sum()),
        ranker=kind,
        position_bias=feedback.propensities.tolist(),
        held_out=learned.held_out,
        against_live=against_live,
        trials=learned.trials,
        vector_search=learned.model.effort.method(generation),
        vector_overlap=learned.model.effort.overlap,
        composes_queries=len(learned.model.queries.catalog.composer.vectors) > 0,
    )


def _is_scattered(feedback: Feedback, corpus: Corpus) -> bool:
    """Mixed-up ids still teach what is popular, so the held-out figures need not show them."""
    if len(cases := cases_of(feedback, corpus.ids, PROBED_QUERIES)) < MIN_QUERIES:
        return False
    found = corpus.contrasts(cases)
    return is_scattered(len(cases), found["against_random"], found["to_query"])
