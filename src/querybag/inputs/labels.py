"""The inputs around a model's labelling: queries, and labels for documents."""

import polars as pl

from querybag.inputs.layout import Layout
from querybag.inputs.names import JUDGMENT_NAMES
from querybag.inputs.sources import Source, read_tables
from querybag.inputs.table import Table
from querybag.schema.errors import InputError
from querybag.schema.settings import MODEL_SOURCE, Settings

LABEL_FIELDS = ("category", "description")

Label = tuple[str, str, str]  # an id, a field and its value


def restore(table: Table, *columns: str) -> None:
    """In the files that we write for a model, an apostrophe keeps a spreadsheet from taking a cell for a formula."""
    is_ours = pl.col("source").str.starts_with(MODEL_SOURCE)
    table.frame = table.frame.with_columns(
        pl.when(is_ours).then(pl.col(name).str.replace(r"""^'([=+\-@"'])""", "$1")).otherwise(name).alias(name)
        for name in columns
    )


def read_labels(source: Source, settings: Settings) -> list[Label]:
    """One for each cell that is filled."""
    found = []
    for table in read_tables(source, Layout("labels", ("id",), (*LABEL_FIELDS, "source"), settings).unmapped()):
        restore(table, "id", *LABEL_FIELDS)
        own = table.frame.unpivot(LABEL_FIELDS, index="id").drop_nulls().rows()
        if not own:
            raise InputError(f"{table.source}: no row has an id with a {' or a '.join(LABEL_FIELDS)}.")
        found += own
    return found


def read_queries(source: Source) -> list[str]:
    tables = read_tables(source, Layout("queries", ("query",), common=JUDGMENT_NAMES))
    return [query for table in tables for query in table.frame["query"].drop_nulls().unique(maintain_order=True)]
