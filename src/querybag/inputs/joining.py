"""Feedback whose ids are not the catalog's: whether they are its SKUs, or have been damaged."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import polars as pl

from querybag.inputs.table import Table
from querybag.schema.errors import InputError
from querybag.schema.settings import NO_DOCUMENT

Documents = Callable[[], Iterable[tuple[str, Mapping[str, Any]]]]

_ID = pl.col("id")
# Each is what two ids have in common if one is the other, damaged so.
_DAMAGES = {
    "a spreadsheet has made decimal numbers of the ids": _ID.str.replace(r"^(\d+)[.,]0+$", "$1"),
    "a spreadsheet has dropped the ids' leading zeros": _ID.str.replace(r"^0*(\d+)(?:[.,]0+)?$", "$1"),
    "a spreadsheet has grouped the ids' digits": _ID.str.replace_all(r"[,.\s](\d{3})\b", "$1"),
    "the ids differ in letter case": _ID.str.to_lowercase(),
}
_ROUNDED = r"^\d[.,]\d+E\+\d+$"


def join(tables: Iterable[Table], ids: Collection[str], documents: Documents) -> None:
    """A log may name products by their SKUs; those become their ids.

    Damaged ids are never mended, as 123 may be another product than 00123. Where they are most, that is an error.
    """
    known = pl.Series("id", list(ids), pl.String)
    for table in (table for table in tables if "id" in table.frame):
        named = table.frame.select("id").filter(_ID != NO_DOCUMENT).group_by("id", maintain_order=True).len()
        lost = named.filter(~_ID.is_in(known.implode()))
        joined = int(named["len"].sum()) - int(lost["len"].sum())
        owners = _owners(documents) if lost["len"].sum() > joined else {}
        if (found := lost.filter(_ID.is_in(list(owners))))["len"].sum() > joined:
            by_sku = _ID.is_in(found["id"].implode())
            table.note(by_sku, "its id is the `sku` of a product, so it counts for that one", "id")
            table.frame = table.frame.with_columns(id=pl.when(by_sku).then(_ID.replace(owners)).otherwise("id"))
            continue
        for cause, damaged, example in _damages(lost, known.to_frame()):
            if damaged["len"].sum() > joined:
                raise InputError(
                    f"{table.source}: {cause}, so they no longer join the catalog: {example}. "
                    "Export both files again, with the ids as text."
                )
            table.skip(_ID.is_in(damaged["id"].implode()), f"{cause} ({example})", "id")


def _owners(documents: Documents) -> dict[str, str]:
    """The id for each SKU that only one product has."""
    owners: dict[str, str] = {}
    for id_, fields in documents():
        for sku in own if isinstance(own := fields.get("sku", []), list) else [own]:
            owners[sku] = id_ if owners.get(sku, id_) == id_ else ""
    return {sku: id_ for sku, id_ in owners.items() if id_}


def _damages(lost: pl.DataFrame, known: pl.DataFrame) -> Iterable[tuple[str, pl.DataFrame, str]]:
    """Each cause, with the ids that it explains and an example."""
    for cause, form in _DAMAGES.items() if len(lost) else ():
        pairs = lost.with_columns(form=form).join(known.select(form=form, own="id"), "form", maintain_order="left")
        if len(pairs):
            yield cause, pairs.unique("id"), f"{pairs['id'][0][:60]!r} for the catalog's {pairs['own'][0][:60]!r}"
    if len(rounded := lost.filter(_ID.str.contains(_ROUNDED))):
        yield "a spreadsheet has rounded the ids", rounded, repr(rounded["id"][0][:60])
