"""Search by a vector that is no query's: a picture's, or another document's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from querybag.encoders.space import TowerEncoder
from querybag.retrieval.conditions import read_filter
from querybag.retrieval.filters import all_passing
from querybag.retrieval.nearest import Nearest
from querybag.schema.errors import InputError
from querybag.schema.requests import Request
from querybag.schema.results import Results
from querybag.search.matches import Matches
from querybag.search.paging import Pager
from querybag.search.searcher import Searcher
from querybag.store.vectors import unit

DEPTH = 200  # the matches, whatever the page


def by_picture(searcher: Searcher, request: Request, picture: bytes | np.ndarray) -> Results:
    """Words beside the picture count as much as it does."""
    encoder = searcher.snapshot.encoder
    if not (isinstance(encoder, TowerEncoder) and encoder.tower.has_pictures):
        raise InputError(
            "This index was built without pictures. Build it with the finetune extra installed, "
            "from a catalog whose `image` column names local files."
        )
    return _nearest(searcher, request, encoder.picture(picture), [])


def similar(searcher: Searcher, request: Request, id_: str) -> Results:
    """Not the document itself, nor its variants if they are collapsed."""
    generation = searcher.generation
    if not len(rows := generation.rows_of([id_])):
        raise InputError(f"No document has the id {id_[:60]!r}: it was never added, or was deleted.")
    group = generation.fields_of(rows)[0].get("group") if request.collapse else None
    variants = generation.columns["group"].rows_with(group) if isinstance(group, str) else rows
    return _nearest(searcher, request, unit(generation.documents.vectors[rows][0]), [*rows, *variants])


def _nearest(searcher: Searcher, request: Request, vector: np.ndarray, barred: Sequence[int]) -> Results:
    """Nearness has no natural end, so the matches are the nearest of those that pass the filter."""
    generation, request = searcher.generation, replace(request, mode="semantic")
    pager, condition = Pager(request, generation), read_filter(request.filter, generation.columns)
    reading = searcher.reader.read(request)
    vector = vector if reading.vector is None else unit(vector + reading.vector)
    allowed = generation.listed & all_passing(condition, generation) if condition else generation.listed.copy()
    allowed[list(barred)] = False
    search = Nearest(generation, searcher.snapshot.model.effort.doubled(), searcher.snapshot.lane)
    rows, cosines = generation.nearest_of(vector, search.rows(vector, allowed, condition), DEPTH)

    def moves(row: int) -> dict[str, float]:
        return {"vectors": float(cosines[rows == row].sum())}

    matches = Matches(rows, cosines, lanes=(("vector", rows),), moves=moves)
    matches = searcher.reader.steering.steered(matches, reading.rules).without("itself", np.array(barred, np.int64))
    return searcher.paged(request, pager, replace(reading, vector=vector), matches)
