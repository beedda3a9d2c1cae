"""Quepid's exports. Its basic and detailed CSV files have common names, and need no format."""

import json

import polars as pl

from querybag.inputs.layout import Format, Layout
from querybag.inputs.table import PLACE, Table
from querybag.schema.errors import InputError

_NO_JUDGES = ("position", "rank", "count", "clicks", "timestamp")


def _by_judge(tables: list[Table], layout: Layout) -> list[Table]:
    """A book has a column of grades for each judge, who becomes a source."""
    for table in tables:
        ours = [name for name in (PLACE, *layout.required, *layout.optional) if name not in ("grade", "source")]
        rest = [name for name in table.match.places if name not in (*ours, "source") and name.lower() not in _NO_JUDGES]
        judges = [name for name in rest if table.frame[name].str.contains(r"^[\d.,]+$").any()]
        if judges:
            table.skip(pl.all_horizontal(pl.col(name).is_null() for name in judges), "no grade")
            grades = table.frame.drop("source", "grade").unpivot(
                judges, index=ours, variable_name="source", value_name="grade"
            )
            table.frame = grades.drop_nulls("grade").sort(PLACE, maintain_order=True)
    return tables


def _by_query(tables: list[Table], layout: Layout) -> list[Table]:
    """A case as JSON has an object of ids and grades for each query."""
    for table in tables:
        try:
            ratings = [json.loads(cell or "{}") for cell in table.frame["ratings"]]
            ids, grades = [list(own.keys()) for own in ratings], [list(map(str, own.values())) for own in ratings]
        except (ValueError, AttributeError) as error:
            raise InputError(f"{table.source}: `ratings` must be an object of ids and their grades.") from error
        lists = {"id": pl.Series(ids, dtype=pl.List(pl.String)), "grade": pl.Series(grades, dtype=pl.List(pl.String))}
        table.frame = table.frame.with_columns(**lists).explode("id", "grade")
    return tables


QUEPID = (
    Format("Quepid book", ("query", "docid"), {}, _by_judge, unless=("grade",), keeps_rest=True),
    Format("Quepid case", ("query", "ratings"), {"ratings": ""}, _by_query, unless=("id",), supplies=("id",)),
)
