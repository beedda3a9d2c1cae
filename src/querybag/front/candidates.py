"""An engine's hits as candidates: their fields as we read them, and their vectors if they have any."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from querybag.engines.connection import Json
from querybag.engines.naming import Naming, unpack
from querybag.front.asking import Answer
from querybag.retrieval.generation import Generation, make_generation
from querybag.schema.progress import silent
from querybag.schema.results import Hit
from querybag.search.reranking import Candidate
from querybag.search.searcher import Searcher
from querybag.store.vectors import Vectors
from querybag.text.terms import keys_of


def hits_of(answer: Answer, naming: Naming, searcher: Searcher) -> list[Hit]:
    """In the engine's order, with its scores."""
    candidates = zip(
        _candidates(list(map(naming.document, answer.hits)), searcher.generation), answer.hits, strict=True
    )
    return [Hit(id_, hit.get("_score") or 0.0, fields, {}) for (id_, fields), hit in candidates]


def _candidates(documents: list[Json], generation: Generation) -> list[Candidate]:
    """Most cells are plain text or numbers, or just as the index has them. Only the others go through the reader."""
    types, split = generation.settings.field_types, generation.settings.separators
    found, doubts = list[Candidate](), dict[int, list[str]]()
    for place, document in enumerate(documents):
        found.append((document["id"], fields := {name: cell for name, cell in document.items() if name != "id"}))
        for name, cell in fields.items():
            if types[name] == "number" and type(cell) in (int, float) and abs(cell) < 1e300:
                fields[name] = float(cell)
            elif types[name] == "number" or name in split or not isinstance(cell, str) or not _is_plain(cell):
                doubts.setdefault(place, []).append(name)
    if not doubts:
        return found
    rows = generation.rows[keys_of(found[place][0] for place in doubts)]
    stored, unread = iter(generation.fields_of(rows[rows >= 0])), []
    for (place, names), row in zip(doubts.items(), rows, strict=True):
        own, fields = next(stored) if row >= 0 else {}, found[place][1]
        if all(own.get(name) == fields[name] for name in names):
            fields.update((name, own[name]) for name in names)
        else:
            unread.append(place)
    if unread:
        from querybag.inputs.catalog import read_candidates

        read = read_candidates([documents[place] for place in unread], replace(generation.settings, columns={}))
        for place, candidate in zip(unread, read, strict=True):
            found[place] = candidate
    return found


def _is_plain(text: str) -> bool:
    return bool(text) and text.isprintable() and text == text.strip()


def searcher_over(hits: Sequence[Hit], sources: Sequence[Any], searcher: Searcher) -> Searcher:
    """A replica has no documents, so these stand in for them, under the whole catalog's statistics."""
    snapshot, hollow = searcher.snapshot, searcher.generation
    known = {hit.id: (hit.fields, source) for hit, source in zip(hits, sources, strict=True) if hit.fields}
    if not known:
        return searcher
    catalog = [(id_, known[id_][0]) for id_ in sorted(known)]
    floats = np.array([unpack(known[id_][1], hollow.space, snapshot.encoder.dimensions) for id_, _ in catalog])
    generation = make_generation(0, hollow.space, catalog, Vectors.of(floats), hollow.settings, silent, like=hollow)
    return Searcher(replace(snapshot, generation=generation, lane=None), searcher.interpreter.encode)
