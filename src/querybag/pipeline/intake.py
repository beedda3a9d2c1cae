"""What `build` and `train` share: taking in evidence, and saying what came of it."""

from collections.abc import Collection

import polars as pl

from querybag.bags.feedback import Feedback
from querybag.inputs.table import Table
from querybag.pipeline.learning import Learned
from querybag.schema.reports import InputReport, Scores, Training
from querybag.schema.settings import MIN_USERS, NO_DOCUMENT
from querybag.store.database import Database
from querybag.store.evidence import Evidence

_RANKERS = {
    "learned": "The learned ranker was no worse than the simpler choices, so `best` uses it.",
    "untried": "There is too little feedback to learn a ranker, so `best` uses the default formula.",
}
_NOBODY = (
    "no user or session to count, so it helps ranking but cannot make its query a suggestion or an equivalent "
    f"(that takes {MIN_USERS} distinct users)"
)


def take_in(database: Database, tables: list[Table], ids: Collection[str], change: int) -> Evidence:
    """The stored evidence, with the rows of `tables` that are new and name a known document."""
    evidence, known = database.evidence(), pl.Series([*ids, NO_DOCUMENT], dtype=pl.String).implode()
    for table in tables:
        if table.kind != "spans":
            table.skip(~pl.col("id").is_in(known), "unknown id (a product that has left can be given as history)", "id")
        evidence = evidence.adding(table, change, database.secret())
        if table.kind == "clicks":
            table.note(pl.col("user").is_null() & pl.col("session").is_null(), _NOBODY)
    return evidence


def outcome(
    learned: Learned,
    feedback: Feedback,
    inputs: list[InputReport],
    documents: int,
    against_live: Scores | None = None,
) -> Training:
    """The report of a model that is published."""
    kind = learned.model.ranker.kind
    beaten = f"The {kind} formula beat the learned ranker, so `best` uses the formula."
    return Training(
        published=True,
        refused=False,
        message=_RANKERS.get(kind if learned.tried else "untried", beaten),
        inputs=inputs,
        documents=documents,
        bags=int((learned.model.queries.memory.bags.evidence > 0).sum()),
        ranker=kind,
        position_bias=feedback.propensities.tolist(),
        held_out=learned.held_out,
        against_live=against_live,
    )
