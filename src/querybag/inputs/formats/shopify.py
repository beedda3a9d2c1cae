"""Shopify's product export, under its older and its newer names. A product has a row for each variant and picture."""

import polars as pl

from querybag.inputs import values
from querybag.inputs.formats.markup import without_markup
from querybag.inputs.layout import Format, Layout
from querybag.inputs.table import LIST_SEPARATOR, PLACE, Table

_SLOTS = (1, 2, 3)
_OPTIONS = {"color": ["color", "colour"], "size": ["size"], "material": ["material"]}  # any other goes to `options`
_OF_VARIANTS = ("id", "sku", "price", *(f"value{slot}" for slot in _SLOTS))


def _reshape(tables: list[Table], layout: Layout) -> list[Table]:
    for table in tables:
        table.skip(pl.col("handle").is_null(), "no handle", "title")
        table.frame = table.frame.with_columns(without_markup(table.frame["description"]))
        of_product = pl.exclude(PLACE, "handle", *_OF_VARIANTS)
        table.frame = table.frame.with_columns(of_product.fill_null(of_product.drop_nulls().first().over("handle")))
        if table.kind != "history":
            published, status = (pl.col(name).str.to_lowercase() for name in ("published", "status"))
            hidden = published.is_in(["false", "0"]) | status.is_in(["draft", "archived", "unlisted"])
            table.skip(hidden, "the product is not published", "handle")
        prices = values.numbers(table.frame["price"], table.decimal(layout.settings), table.source)
        products = _products(table.frame.with_columns(amount=prices))
        table.merged += len(table.frame) - len(products)
        table.frame = products
    return tables


def _products(rows: pl.DataFrame) -> pl.DataFrame:
    """One for each id: that is the handle, unless the config names a column of the variants."""
    several = ["sku", *_OPTIONS, "options"]
    named = [name for names in _OPTIONS.values() for name in names]
    rows = rows.with_columns(
        **{field: _chosen(names, are_wanted=True).fill_null(pl.col(field)) for field, names in _OPTIONS.items()},
        options=_chosen([*named, "title"], are_wanted=False),
        group=pl.coalesce("group", pl.when(pl.col("id") != pl.col("handle")).then("handle")),
        category=pl.coalesce(pl.col("category").replace("Uncategorized", None), "type"),
        type=pl.when(pl.col("category") != "Uncategorized").then("type"),
        tags=pl.col("tags").str.replace_all(",", LIST_SEPARATOR),
    )
    items = pl.col(several).str.split(LIST_SEPARATOR).explode().drop_nulls().unique(maintain_order=True)
    return rows.group_by("id", maintain_order=True).agg(
        pl.exclude("price", *several).drop_nulls().first(),
        items.str.join(LIST_SEPARATOR).replace("", None),
        price=pl.coalesce(pl.col("amount").min().cast(pl.String), pl.col("price").drop_nulls().first()),
    )


def _chosen(names: list[str], *, are_wanted: bool) -> pl.Expr:
    """A row's values for the options that have one of these names, or for those that have none."""
    is_meant = {slot: pl.col(f"option{slot}").str.to_lowercase().is_in(names) == are_wanted for slot in _SLOTS}
    cells = (pl.when(own).then(f"value{slot}") for slot, own in is_meant.items())
    return pl.concat_str(cells, separator=LIST_SEPARATOR, ignore_nulls=True).replace("", None)


SHOPIFY = Format(
    "Shopify product export",
    marks=("handle, url handle", "body (html), option1 value, variant price, variant sku, published on online store"),
    names={
        **dict.fromkeys(["id", "handle"], "handle, url handle"),
        "description": "body (html)",
        "category": "product category",
        "type": "type",
        "brand": "vendor",
        "tags": "tags",
        "sku": "variant sku",
        "price": "variant price",
        "image": "image src, product image url",
        "published": "published, published on online store",
        "status": "status",
        **{f"option{slot}": f"option{slot} name" for slot in _SLOTS},
        **{f"value{slot}": f"option{slot} value" for slot in _SLOTS},
    },
    reshape=_reshape,
    supplies=("title",),
    fields=dict.fromkeys(["type", "tags", *_OPTIONS, "options"], "keyword"),
)
