"""A generation: the catalog as of one change, in immutable arrays. Row numbers mean nothing outside it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from querybag.retrieval.documents import TITLE, Documents, analyse_documents
from querybag.retrieval.sketches import Sketches
from querybag.retrieval.values import Values
from querybag.schema.progress import Progress
from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings
from querybag.store.lists import Lists
from querybag.store.vectors import Vectors
from querybag.text.terms import key_of, keys_of


@dataclass(frozen=True)
class Statistics:
    """All that understanding and ranking know of the catalog as a whole."""

    frequencies: Lookup  # term -> the documents that have it
    documents: int
    heads: Lookup  # term -> of the titles that have it, the share that name such a thing
    values: Values

    def rarity(self, terms: np.ndarray) -> np.ndarray:
        """BM25's inverse document frequency."""
        return np.log((self.documents + 1) / (self.frequencies[terms] + np.float32(0.5)))


@dataclass(frozen=True)
class Generation:
    change: int
    space: str  # the fingerprint of its vectors' space
    settings: Settings
    documents: Documents  # in the order of their ids, so that a tie between rows is broken by id
    fields: Strings  # JSON
    enriched: bool
    inferred: Strings  # JSON: the fields that `enrich` filled in. They are searched, and never embedded.
    rows: Lookup  # an id's key -> its row
    terms: Lookup  # term -> its postings
    stems: Lookup  # term -> above 0 if it is a word of its own, not only a pair
    postings: Lists
    sketches: Sketches
    statistics: Statistics

    def __len__(self) -> int:
        return len(self.documents)

    def fields_of(self, rows: np.ndarray) -> list[dict[str, Any]]:
        return _parsed(self.fields, rows)

    def inferred_of(self, rows: np.ndarray) -> list[dict[str, Any]]:
        return _parsed(self.inferred, rows) if self.enriched else [{} for _ in rows]

    def having(self, terms: Iterable[str]) -> np.ndarray:
        """The rows that have all of some terms, ascending."""
        return self.postings.common(self.terms[keys_of(terms)])

    def title_of(self, id_: str) -> str:
        """A document's title, or its id if it has none or is not listed."""
        row = int(self.rows.get(key_of(id_)))
        return id_ if row < 0 else str(json.loads(self.fields[row]).get("title", id_))


def _parsed(objects: Strings, rows: np.ndarray) -> list[dict[str, Any]]:
    return json.loads(f"[{','.join(objects.take(rows))}]")


def make_generation(
    change: int,
    space: str,
    catalog: Sequence[tuple[str, Mapping[str, Any]]],
    vectors: Vectors,
    settings: Settings,
    progress: Progress,
    inferred: Sequence[Mapping[str, Any]] | None = None,
) -> Generation:
    guesses = inferred or [{}] * len(catalog)
    searched = [(id_, {**guess, **fields}) for (id_, fields), guess in zip(catalog, guesses, strict=True)]
    values = Values.of([fields for _, fields in searched], settings)
    documents = analyse_documents(searched, vectors, settings, values, progress=progress)
    terms, numbers, frequencies = np.unique(documents.terms, return_inverse=True, return_counts=True)
    rows = np.repeat(np.arange(len(catalog), dtype=np.int32), np.diff(documents.term_offsets))
    return Generation(
        change=change,
        space=space,
        settings=settings,
        documents=documents,
        fields=Strings.of(json.dumps(fields, ensure_ascii=False) for _, fields in catalog),
        enriched=inferred is not None,
        inferred=Strings.of(json.dumps(guess, ensure_ascii=False) for guess in inferred or ()),
        rows=Lookup.of_rows(documents.keys),
        terms=Lookup.of_rows(terms),
        postings=Lists.of(numbers, rows, documents.weights, (len(terms), len(catalog))),
        stems=Lookup.of_sums(documents.lexicon.terms),
        sketches=Sketches.of(vectors),
        statistics=Statistics(
            Lookup.of(terms, frequencies.astype(np.float32)), len(catalog), _heads(documents), values
        ),
    )


def _heads(documents: Documents) -> Lookup:
    heads = Lookup.of_sums(documents.heads[documents.heads > 0])
    terms, titles = heads.keys[:-1], Lookup.of_sums(documents.terms[documents.zones >> TITLE & 1 > 0])
    return Lookup.of(terms, heads[terms] / (titles[terms] + 1))
