"""Published data sets: Amazon's ESCI, Wayfair's WANDS, and those in BEIR's layout. Each can be given as its folder."""

from pathlib import Path

import polars as pl

from querybag.inputs.formats.markup import without_markup
from querybag.inputs.layout import Format, Layout
from querybag.inputs.table import LIST_SEPARATOR, Table
from querybag.schema.errors import InputError

_ESCI = "shopping_queries_dataset"
_FILES = {
    "catalog": ("corpus.jsonl", "product.csv", f"{_ESCI}_products.parquet"),
    "judgments": ("qrels/{split}.tsv", "label.csv", f"{_ESCI}_examples.parquet"),
}
_LOCALES = {"us": "en", "es": "es", "jp": "ja"}
# The gains of ESCI's ranking task. Its first release spelled the labels out.
_GAINS = {"exact": "1", "substitute": "0.1", "complement": "0.01", "irrelevant": "0"}
_GAINS |= {label[0]: gain for label, gain in _GAINS.items()}


def file_in(folder: Path, layout: Layout) -> str:
    names = [name.format(split=layout.split) for name in _FILES.get(layout.kind, ())]
    for file in (
        folder / below / f"{n}{end}" for below in ("", "dataset", _ESCI) for n in names for end in ("", ".gz")
    ):
        if file.is_file():
            return str(file)
    lacking = f" with none of {', '.join(names)}" if names else ""
    raise InputError(f"{folder}: it is a folder{lacking}. Name the file of the {layout.kind}.")


def _one_locale(table: Table, layout: Layout) -> None:
    """An id is a product only within its locale."""
    table.frame = table.frame.with_columns(pl.col("language").replace(_LOCALES))
    if table.frame["language"].n_unique() > 1:
        wanted = layout.settings.language
        table.skip(pl.col("language") != wanted, f"of another locale (the language setting is {wanted!r})", "language")


def _esci_products(tables: list[Table], layout: Layout) -> list[Table]:
    for table in tables:
        _one_locale(table, layout)
        text = table.frame.select(description=pl.concat_str("bullets", "description", separator=" ", ignore_nulls=True))
        table.frame = table.frame.with_columns(without_markup(text.to_series()))
    return tables


def _esci_examples(tables: list[Table], layout: Layout) -> list[Table]:
    for table in tables:
        _one_locale(table, layout)
        if table.frame["split"].n_unique() > 1:
            table.skip(pl.col("split") != layout.split, f"not in the {layout.split} split", "split")
        table.frame = table.frame.with_columns(
            pl.col("grade").str.to_lowercase().replace(_GAINS),
            tag=pl.when(pl.col("small") == "1").then(pl.lit("small version")),
        )
    return tables


def _wands_products(tables: list[Table], layout: Layout) -> list[Table]:
    for table in tables:
        table.frame = table.frame.with_columns(
            pl.col("category").str.replace_all(" / ", " > "), pl.col("class").str.replace_all(r"\|", LIST_SEPARATOR)
        )
    return tables


ESCI_PRODUCTS = Format(
    "ESCI products",
    marks=("product bullet point", "product locale"),
    names={
        "bullets": "product bullet point",
        "color": "product color, product color name",
        "language": "product locale",
    },
    reshape=_esci_products,
    fields={"color": "keyword"},
)
ESCI_EXAMPLES = Format(
    "ESCI examples",
    marks=("esci label",),
    names={"grade": "esci label", "language": "product locale, query locale", "split": "", "small": "small version"},
    reshape=_esci_examples,
)
WANDS_PRODUCTS = Format(
    "WANDS products",
    marks=("product class", "category hierarchy"),
    names={"category": "category hierarchy", "class": "product class", "average_rating": "", "review_count": ""},
    reshape=_wands_products,
    fields={"class": "keyword", "average_rating": "number", "review_count": "number"},
)
