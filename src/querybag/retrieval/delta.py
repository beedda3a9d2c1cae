"""Lay changes over a generation, at a cost that does not grow with the catalog.

A changed document gets a new row at the end, and its old row is no longer listed. So every lane, filter and
feature reads one table. The generation that it started from stays as it was, for the requests that hold it.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from querybag.retrieval.documents import analyse_documents
from querybag.retrieval.fields import make_columns
from querybag.retrieval.generation import Generation, word_counts
from querybag.store.columns import Lookup, Strings
from querybag.store.database import StoredDocument
from querybag.store.vectors import Vectors
from querybag.text.terms import keys_of

# Changed rows are scanned exactly, and analysed by each process that opens the index. Compaction analyses all.
MIN_DELTA, MAX_DELTA, DELTA_SHARE = 500, 10_000, 0.04


def needs_compaction(changed: int, documents: int) -> bool:
    return changed >= min(max(documents * DELTA_SHARE, MIN_DELTA), MAX_DELTA)


def with_changes(generation: Generation, changed: Sequence[StoredDocument], change: int) -> Generation:
    keys = keys_of(document.id for document in changed)
    is_listed, before = np.array([document.listed for document in changed], bool), generation.rows[keys]
    added = [document for document in changed if document.listed]
    after = np.where(is_listed, len(generation) + np.cumsum(is_listed) - 1, -1)
    grown = _grown(generation, added, before[is_listed]) if added else generation

    listed = np.append(generation.listed, np.ones(len(added), bool))
    listed[before[before >= 0]] = False
    offsets, terms = grown.documents.term_offsets, grown.documents.terms
    lost = [terms[offsets[row] : offsets[row + 1]] for row in before[before >= 0]]
    gained = terms[offsets[len(generation)] :]
    steps = np.repeat([1, -1], [len(gained), sum(map(len, lost))])
    statistics = replace(
        grown.statistics,
        frequencies=grown.statistics.frequencies.plus(Lookup.of_sums(np.concatenate([gained, *lost]), steps)),
        documents=grown.statistics.documents + len(added) - len(lost),
    )
    return replace(grown, change=change, rows=grown.rows.patched(keys, after), listed=listed, statistics=statistics)


def _grown(generation: Generation, added: list[StoredDocument], before: np.ndarray) -> Generation:
    settings, statistics = generation.settings, generation.statistics
    guesses = [_still_inferred(generation, document, row) for document, row in zip(added, before, strict=True)]
    searched = [(document.id, guess | document.fields) for document, guess in zip(added, guesses, strict=True)]
    vectors = Vectors.of(np.array([document.vector for document in added]))
    documents = analyse_documents(searched, vectors, settings, statistics.values, generation.documents.mean_lengths)
    columns = make_columns([(document.id, document.fields) for document in added], settings)
    return replace(
        generation,
        documents=generation.documents.appended(documents),
        fields=generation.fields.appended(Strings.of(json.dumps(document.fields) for document in added)),
        inferred=generation.inferred.appended(Strings.of(map(json.dumps, guesses if generation.enriched else ()))),
        columns={name: column.appended(columns[name]) for name, column in generation.columns.items()},
        postings=generation.postings.adding(documents, len(generation)),
        stems=generation.stems.plus(Lookup.of_sums(documents.lexicon.terms)),
        statistics=replace(statistics, words=statistics.words.plus(word_counts(documents))),
    )


def _still_inferred(generation: Generation, document: StoredDocument, row: int) -> dict[str, str]:
    """What `enrich` filled in holds for as long as the title does."""
    if row < 0 or not generation.enriched:
        return {}
    rows = np.array([row])
    if generation.fields_of(rows)[0].get("title") != document.fields.get("title"):
        return {}
    return {name: value for name, value in generation.inferred_of(rows)[0].items() if name not in document.fields}
