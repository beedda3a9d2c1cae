"""Vectors that the user has made already, by id."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from querybag.inputs.files.frames import cell_text
from querybag.inputs.layout import Layout
from querybag.inputs.sources import Source
from querybag.schema.errors import InputError
from querybag.schema.reports import InputReport, Problem
from querybag.schema.settings import MAX_DIMENSIONS

_LAYOUT = Layout("vectors", ("id", "vector"), common={"id": "ids", "vector": "vectors, embedding, embeddings"})


def read_vectors(
    source: Source, ids: Mapping[str, object], kind: str
) -> tuple[dict[str, np.ndarray], list[InputReport]]:
    """Those of the `ids`, from a Parquet, JSON Lines or .npz file, a data frame, or a dict from ids to vectors."""
    if source is None:
        return {}, []
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else kind
    try:
        given, cells = (list(source), list(source.values())) if isinstance(source, Mapping) else _columns(source, name)
        matrix = np.array(cells, np.float32)
    except (OSError, ValueError, TypeError, AttributeError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name}: cannot read it ({error}). Give ids, each with a list of as many numbers.") from error
    names = [cell_text(id_).strip() for id_ in given]
    if matrix.ndim != 2 or len(matrix) != len(names) or not 1 < matrix.shape[1] <= MAX_DIMENSIONS:
        raise InputError(f"{name}: give each id one vector, all of one length from 2 to {MAX_DIMENSIONS:,}.")
    if len(unusable := np.flatnonzero(~np.isfinite(matrix).all(axis=1) | ~matrix.any(axis=1))):
        raise InputError(f"{name}: the vector of {names[unusable[0]][:60]!r} is all zeros, or has what is no number.")
    vectors = dict(zip(names, matrix, strict=True))
    if len(vectors) < len(names):
        twice = pl.Series(names).filter(pl.Series(names).is_duplicated())[0]
        raise InputError(f"{name}: the id {twice[:60]!r} has two vectors. Remove one.")
    unknown = [id_ for id_ in names if id_ not in ids]
    if len(unknown) == len(names):
        raise InputError(f"{name}: none of its ids, such as {names[0][:60]!r}, is in the catalog.")
    skipped = [Problem("unknown id", len(unknown), repr(id_[:60])) for id_ in unknown[:1]]
    report = InputReport(name, kind, len(names), len(names) - len(unknown), skipped, [])
    return {id_: vector for id_, vector in vectors.items() if id_ in ids}, [report]


def _columns(source: Source, name: str) -> tuple[list[Any], Any]:
    if isinstance(source, str | os.PathLike):
        suffix = Path(name).suffix.lower()
        if suffix not in (".npz", ".parquet", ".pq", ".jsonl", ".ndjson"):
            raise InputError(f"{name}: cannot read vectors from a {suffix} file. Give .parquet, .jsonl or .npz.")
        with Path(name).open("rb") as file:
            read = pl.read_parquet if suffix in (".parquet", ".pq") else pl.read_ndjson
            source = dict(np.load(file, allow_pickle=False)) if suffix == ".npz" else read(file)
    elif not hasattr(source, "columns"):
        source = pl.DataFrame(list(source))
    header = list(source if isinstance(source, dict) else source.columns)
    places = _LAYOUT.match(header, name).places
    ids, vectors = (source[header[places[column]]] for column in _LAYOUT.required)
    return list(ids), vectors if isinstance(vectors, np.ndarray) else list(vectors.to_numpy())
