"""Compare the variants of an A/B test by what users did after each one's searches."""

import polars as pl

from querybag.bags.counting import person
from querybag.bags.position import slot
from querybag.schema.reports import Difference, Variant
from querybag.schema.settings import Settings

METRICS = ("click_rate", "purchase_rate", "mrr")
_Z = 1.96
_DIGITS = 10  # the last ones depend on the order in which Polars happens to sum


def compare_variants(events: pl.DataFrame, settings: Settings) -> dict[str, Variant]:
    """The variant with most searches is the control, and comes first."""
    searches = _searches(events.drop_nulls("variant"), settings)
    sizes = searches.group_by("variant").agg(pl.len(), people=pl.col("person").n_unique())
    sizes = sizes.sort("len", "variant", descending=[True, False])
    means = searches.group_by("variant").agg(pl.col(METRICS).mean()).rows_by_key("variant", named=True, unique=True)
    # One person's searches are not independent, so each person's errors are summed before they are squared.
    errors = (pl.col(METRICS) - pl.col(METRICS).mean().over("variant")) / pl.len().over("variant")
    searches, variants = searches.with_columns(errors), {}
    for name, count, people in sizes.iter_rows():
        control, differences = sizes["variant"][0], {}
        if name != control and min(people, sizes["people"][0]) > 1:
            sign = pl.col("variant").replace_strict({name: 1, control: -1}, default=0)
            spreads = (
                searches.group_by("person").agg((pl.col(METRICS) * sign).sum()).select((pl.col(METRICS) ** 2).sum())
            )
            for metric in METRICS:
                gap, reach = means[name][metric] - means[control][metric], _Z * spreads[metric][0] ** 0.5
                differences[metric] = Difference(*(round(gap + side * reach, _DIGITS) for side in (0, -1, 1)))
        variants[name] = Variant(count, people, {key: round(means[name][key], _DIGITS) for key in METRICS}, differences)
    return variants


def _searches(events: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """A row for each query id. Without one, a search is a person's query, or else the single event."""
    clicked = pl.col("action").is_in([action for action, weight in settings.actions.items() if weight > 0])
    who = pl.coalesce(person(events), "query_id", pl.int_range(pl.len()))
    search = pl.coalesce(pl.col("query_id").hash(), pl.struct("person", "session", "query").hash())
    return (
        events.with_columns(person=who, reciprocal=clicked / (slot() + 1))
        .group_by("variant", search=search)
        .agg(
            pl.col("person").min(),
            click_rate=clicked.any().cast(pl.Float64),
            purchase_rate=(pl.col("action") == "purchase").any().cast(pl.Float64),
            mrr=pl.col("reciprocal").max().fill_null(0),
        )
    )
