"""Store a few events or grades at once, for the next `train` to learn from."""

from dataclasses import replace

import polars as pl

from querybag.inputs.feedback import read_feedback
from querybag.inputs.sources import Source
from querybag.pipeline.intake import add_tables
from querybag.schema.reports import Grades, InputReport
from querybag.schema.settings import Settings
from querybag.store.evidence import Evidence
from querybag.store.folder import Store
from querybag.store.ledger import now, people, read_rows, write_evidence

CLOCK_SLACK = 86_400_000  # a later time would make all other evidence look old


def record(store: Store, judgments: Source, clicks: Source, settings: Settings) -> list[InputReport]:
    tables = read_feedback(judgments, clicks, replace(settings, date_format=None))  # that is for the log's files
    for table in tables:
        if table.kind == "clicks":
            table.skip(pl.col("timestamp") > now() + CLOCK_SLACK, "the timestamp is in the future", "timestamp")
            table.frame = table.frame.with_columns(pl.col("timestamp").fill_null(now()))
    with store.database("write") as database, database.changing(quiet=True) as number:
        known = database.documents_named({id_ for table in tables for id_ in table.frame["id"]})
        write_evidence(database, add_tables(Evidence.none(), tables, known, number, people(database)), number)
    return [table.report() for table in tables]


def grades_of(store: Store, query: str, source: str) -> Grades:
    with store.database() as database:
        own = read_rows(database, "judgments", "query = ? AND source = ?", query, source)
        (top,) = database.run("SELECT max(grade) FROM judgments WHERE source != ?", source).fetchone()
    return Grades(dict(own.select("id", "grade").iter_rows()), top)
