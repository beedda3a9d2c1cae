"""A log with a row for each result that was shown, and a column that says whether it was clicked."""

import polars as pl

from querybag.inputs.layout import Format, Layout
from querybag.inputs.names import GRADE_NAMES
from querybag.inputs.table import Table

_FLAGS = "clicked, is clicked, was clicked, is click, click"


def _reshape(tables: list[Table], layout: Layout) -> list[Table]:
    flag = pl.col("clicked").fill_null("0").str.to_lowercase().replace(GRADE_NAMES).cast(pl.Float64, strict=False)
    action = pl.when(flag > 0).then(pl.lit("click")).when(flag == 0).then(pl.lit("impression")).otherwise("clicked")
    for table in tables:
        table.frame = table.frame.with_columns(action=action)
    return tables


IMPRESSIONS = Format("impressions", (_FLAGS,), {"clicked": _FLAGS}, _reshape, unless=("action",))
