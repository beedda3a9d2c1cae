"""A generation: the catalog as of one change, in immutable arrays. Row numbers mean nothing outside it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from querybag.retrieval.documents import TITLE, Documents, analyse_documents
from querybag.retrieval.fields import Column, make_columns
from querybag.retrieval.postings import Postings
from querybag.retrieval.values import Values
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, silent
from querybag.schema.settings import Settings
from querybag.store.columns import Lookup, Strings
from querybag.store.sketches import Sketches
from querybag.store.vectors import Vectors, top
from querybag.text.terms import key_of, keys_of

EXACT_DOCUMENTS = 10_000  # the vectors of a larger catalog are sketched


@dataclass(frozen=True)
class Statistics:
    """All that understanding and ranking know of the catalog as a whole."""

    frequencies: Lookup  # term -> the documents that have it
    words: Lookup  # "language:word" -> how often the documents have it
    documents: int
    heads: Lookup  # term -> of the titles that have it, the share that name such a thing
    values: Values

    def rarity(self, terms: np.ndarray) -> np.ndarray:
        """BM25's inverse document frequency."""
        return np.log((self.documents + 1) / (self.frequencies[terms] + np.float32(0.5)))


@dataclass(frozen=True)
class Generation:
    change: int  # it has the documents up to this change
    made: int  # and was made with those up to this one
    space: str  # the fingerprint of its vectors' space
    settings: Settings
    documents: Documents  # in the order of their ids, and then those that changed since
    listed: np.ndarray  # false for a row that was deleted or replaced since
    fields: Strings  # JSON
    enriched: bool
    inferred: Strings  # JSON: the fields that `enrich` filled in. They are searched, and never embedded.
    rows: Lookup  # an id's key -> its row
    columns: dict[str, Column]
    stems: Lookup  # term -> above 0 if it is a word of its own, not only a pair
    postings: Postings
    sketches: Sketches
    statistics: Statistics

    def __len__(self) -> int:
        return len(self.documents)

    @property
    def settled(self) -> int:
        """How many rows it was made with. Those that follow are not in its postings' lists or its sketches."""
        return self.postings.lists.width

    @property
    def is_changed(self) -> bool:
        return self.change != self.made

    @property
    def edition(self) -> str:
        """The same for as long as its rows keep their numbers and their inferred fields."""
        return f"{self.made}:{self.enriched}"

    @cached_property
    def unlisted(self) -> np.ndarray:
        return np.flatnonzero(~self.listed)

    def numbered_as(self, values: Values) -> Generation:
        """For a model that learned from another catalog's values."""
        documents, own = self.documents, self.statistics.values
        if own.numbering != values.numbering:
            documents = replace(documents, labels=own.renumbered(documents.labels, values))
        return replace(self, documents=documents, statistics=replace(self.statistics, values=values))

    def rows_of(self, ids: Iterable[str]) -> np.ndarray:
        """Of those that are listed."""
        rows = self.rows[keys_of(ids)]
        return rows[rows >= 0]

    def by_id(self, rows: np.ndarray) -> np.ndarray:
        """Keys that sort some rows by their ids."""
        return rows if len(self) == self.settled else self.columns["id"].sort_keys(rows)

    def nearest_of(self, vector: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The nearest of some rows, with their cosines. Of twins, the lesser id comes first."""
        rows = rows[self.by_id(rows).argsort(kind="stable")]
        cosines = self.documents.vectors.dot(vector, rows)
        best = top(cosines, count, -np.inf)
        return rows[best], cosines[best].astype(np.float64)

    def fields_of(self, rows: np.ndarray) -> list[dict[str, Any]]:
        return _parsed(self.fields, rows)

    def inferred_of(self, rows: np.ndarray) -> list[dict[str, Any]]:
        return _parsed(self.inferred, rows) if self.enriched else [{} for _ in rows]

    def having(self, terms: Iterable[str]) -> np.ndarray:
        """The listed rows that have all of some terms, ascending."""
        rows = self.postings.common(keys_of(terms))
        return rows[self.listed[rows]] if len(self.unlisted) else rows

    def each_listed(self) -> list[tuple[str, dict[str, Any]]]:
        rows = np.flatnonzero(self.listed)
        return list(zip(self.documents.ids.take(rows), self.fields_of(rows), strict=True))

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
    values: Values | None = None,
    like: Generation | None = None,
) -> Generation:
    """`values` keeps an earlier numbering, which a model knows. `like` is the whole of which these are a part."""
    guesses = inferred or [{}] * len(catalog)
    searched = [(id_, {**guess, **fields}) for (id_, fields), guess in zip(catalog, guesses, strict=True)]
    if values is None:
        values = like.statistics.values if like is not None else Values.of([own for _, own in searched], settings)
    lengths = None if like is None else like.documents.mean_lengths
    documents = analyse_documents(searched, vectors, settings, values, lengths, progress)
    postings = Postings.of(documents)
    return Generation(
        change=change,
        made=change,
        space=space,
        settings=settings,
        documents=documents,
        listed=np.ones(len(catalog), bool),
        fields=Strings.of(json.dumps(fields, ensure_ascii=False) for _, fields in catalog),
        enriched=inferred is not None,
        inferred=Strings.of(json.dumps(guess, ensure_ascii=False) for guess in inferred or ()),
        rows=Lookup.of_rows(documents.keys),
        columns=make_columns(catalog, settings),
        postings=postings,
        stems=Lookup.of_sums(documents.lexicon.terms) if like is None else like.stems,
        sketches=Sketches.above(EXACT_DOCUMENTS, vectors),
        statistics=_statistics(documents, postings, values) if like is None else like.statistics,
    )


def remade(
    generation: Generation,
    progress: Progress,
    inferred: Mapping[str, Mapping[str, Any]] | None,
    values: Values | None = None,
) -> Generation:
    """The listed documents, as a build would have them. `inferred` is by id, or None if they are not enriched."""
    documents, rows = generation.documents, np.flatnonzero(generation.listed)
    if not len(rows):
        raise InputError("Every document has been deleted, so there is nothing to learn from. Add some first.")
    rows = rows[np.argsort(generation.columns["id"].sort_keys(rows))]
    catalog = list(zip(documents.ids.take(rows), generation.fields_of(rows), strict=True))
    guesses = None if inferred is None else [inferred.get(id_, {}) for id_, _ in catalog]
    vectors = Vectors(documents.vectors.codes[rows], documents.vectors.scales[rows])
    settings = generation.settings
    return make_generation(generation.change, generation.space, catalog, vectors, settings, progress, guesses, values)


def compacted(generation: Generation, progress: Progress, values: Values | None = None) -> Generation:
    rows = np.flatnonzero(generation.listed & generation.enriched)
    inferred = dict(zip(generation.documents.ids.take(rows), generation.inferred_of(rows), strict=True))
    return remade(generation, progress, inferred if generation.enriched else None, values)


def in_space(generation: Generation, space: str, vectors: Vectors) -> Generation:
    documents = replace(generation.documents, vectors=vectors)
    return replace(generation, space=space, documents=documents, sketches=Sketches.above(EXACT_DOCUMENTS, vectors))


def hollowed(generation: Generation) -> Generation:
    """Its statistics and settings, with no document."""
    vectors = Vectors.of(generation.documents.vectors[:0])
    return make_generation(0, generation.space, [], vectors, generation.settings, silent, like=generation)


def _statistics(documents: Documents, postings: Postings, values: Values) -> Statistics:
    frequencies = Lookup.of(postings.numbers.keys[:-1], np.diff(postings.lists.offsets).astype(np.float32))
    return Statistics(frequencies, word_counts(documents), len(documents), _heads(documents), values)


def word_counts(documents: Documents) -> Lookup:
    words = map(":".join, zip(documents.lexicon.languages, documents.lexicon.words, strict=True))
    return Lookup.of_sums(keys_of(words), np.bincount(documents.words))


def _heads(documents: Documents) -> Lookup:
    heads = Lookup.of_sums(documents.heads[documents.heads > 0])
    terms, titles = heads.keys[:-1], Lookup.of_sums(documents.terms[documents.zones >> TITLE & 1 > 0])
    return Lookup.of(terms, heads[terms] / (titles[terms] + 1))
