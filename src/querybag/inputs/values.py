"""Numbers as people write them. A cell that cannot be read becomes null."""

import polars as pl

from querybag.schema.errors import InputError

_CURRENCY = r"^[A-Z]{1,2}\p{Sc}|[\p{Sc}\s'’]|^(?:[A-Z]{3}|Rs\.?|kr\.?)|(?:[A-Z]{3}|kr\.?|zł|Kč|[.,]-)$"


def numbers(cells: pl.Series, decimal: str | None = ".", source: str = "") -> pl.Series:
    """The decimal sign is the one that the column shows anywhere. Otherwise it is `decimal`, if that is known."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    return cells.replace_strict(distinct, _numbers(distinct, decimal, source), default=None, return_dtype=pl.Float64)


def _numbers(cells: pl.Series, decimal: str | None, source: str) -> pl.Series:
    text = cells.str.normalize("NFKC").str.replace("−", "-")
    bare = text.str.replace_all(_CURRENCY, "")
    if bare.str.contains(r"^-?[\d.]*(,(\d{1,2}|\d{4,})$|\.\d{3}[.,]\d)|^0,").any():
        decimal = ","
    elif bare.str.contains(r"^-?[\d,]*(\.(\d{1,2}|\d{4,})$|,\d{3}[.,]\d)|^0\.").any():
        decimal = "."
    elif text.str.contains(r"\d\.\d{3} ?€$").any():
        decimal = ","
    elif decimal is None and len(doubtful := cells.filter(bare.str.contains(r"^-?\d+[.,]\d{3}$"))):
        raise InputError(
            f"{source}: in the {cells.name} {doubtful[0][:60]!r}, the mark could be a decimal sign or for thousands. "
            'Name the decimal sign in the config: decimal = "," or decimal = ".".'
        )
    if decimal == ",":
        bare = bare.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".", literal=True)
    values = bare.str.replace_all(r",(\d{3})\b", "$1").cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)
