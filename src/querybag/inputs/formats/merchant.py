"""A Google Merchant feed, as a table or as XML."""

import polars as pl

from querybag.inputs.formats.markup import without_markup
from querybag.inputs.layout import Format, Layout
from querybag.inputs.table import LIST_SEPARATOR, Table

_LABELS = ("color", "size", "material", "pattern", "gender", "age_group", "condition", "availability")
_FIELDS = dict.fromkeys(_LABELS, "keyword") | {"sale_price": "number", "link": "stored"}


def _reshape(tables: list[Table], layout: Layout) -> list[Table]:
    taxonomy = pl.col("google category")
    for table in tables:
        table.frame = table.frame.with_columns(
            without_markup(table.frame["description"]),
            pl.col("color", "material").str.replace_all("/", LIST_SEPARATOR),  # as the specification joins several
            category=pl.coalesce("category", pl.when(~taxonomy.str.contains(r"^\d+$")).then(taxonomy)),
            sku=pl.concat_str("sku", "gtin", "mpn", separator=LIST_SEPARATOR, ignore_nulls=True).replace("", None),
        )
    return tables


MERCHANT = Format(
    "Google Merchant feed",
    marks=("id, g:id", "image link, g:image link, google product category, item group id, gtin, mpn"),
    names={
        **{name: name for name in (*_FIELDS, "gtin", "mpn")},
        "color": "color, colour",
        "category": "product type",
        "google category": "google product category",
        "image": "image link",
        "group": "item group id",
    },
    reshape=_reshape,
    fields=_FIELDS,
)
