"""The listed documents with what was learned of them, to OpenSearch, Elasticsearch or PostgreSQL."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from querybag.engines.connection import Connection, Json
from querybag.engines.loading import load, vector_mapping
from querybag.engines.naming import OWN, pack
from querybag.engines.pgvector import Table
from querybag.retrieval.generation import Generation
from querybag.schema.progress import Progress, tracked
from querybag.search.snapshot import Snapshot
from querybag.text.terms import key_of

MAX_QUERIES = 50  # of a document's bag of queries
_BLOCK = 1000
_ANALYZERS = {
    "en": "english",
    "de": "german",
    "fr": "french",
    "es": "spanish",
    "it": "italian",
    "nl": "dutch",
    "pt": "portuguese",
    "ru": "russian",
    "sv": "swedish",
    **dict.fromkeys(["zh", "ja", "ko"], "cjk"),
}


class Document(NamedTuple):
    row: int
    id: str
    fields: dict[str, Any]
    inferred: dict[str, Any]
    vector: np.ndarray


def listed_documents(generation: Generation, stage: str, progress: Progress) -> Iterator[Document]:
    listed, documents = np.flatnonzero(generation.listed), generation.documents
    for start in tracked(range(0, len(listed), _BLOCK), stage, progress):
        rows = listed[start : start + _BLOCK]
        parts = documents.ids.take(rows), generation.fields_of(rows), generation.inferred_of(rows)
        yield from map(Document, rows.tolist(), *parts, documents.vectors[rows], strict=True)


def to_engine(snapshot: Snapshot, address: str, shards: int, progress: Progress) -> None:
    connection, generation = Connection(address), snapshot.generation
    vector, settings = vector_mapping(connection, snapshot.encoder.dimensions)
    text = {"type": "text", "analyzer": _ANALYZERS.get(generation.settings.language, "standard")}
    label = text | {"fields": {"keyword": {"type": "keyword", "ignore_above": 2000}}}
    by_type: Json = {"text": text, "number": {"type": "double"}, "stored": {"type": "keyword", "ignore_above": 2000}}
    types = generation.settings.field_types
    properties = {name: by_type.get(kind, label) for name, kind in types.items()} | {"title": label}
    own = {
        "vector": vector,
        "packed": {"type": "keyword", "index": False, "doc_values": False},
        "queries": text,
        "inferred": {"properties": {name: label for name, kind in types.items() if kind in ("keyword", "category")}},
    }
    mappings = {"dynamic": "strict", "properties": properties | {OWN: {"properties": own}}}
    documents = ((d.id, _source(d, snapshot)) for d in listed_documents(generation, "Sending documents", progress))
    load(connection, settings | {"number_of_shards": shards, "auto_expand_replicas": "0-1"}, mappings, documents)


def to_postgres(snapshot: Snapshot, address: str, progress: Progress) -> None:
    generation = snapshot.generation
    kinds = {name: column.kind for name, column in generation.columns.items() if name and column.kind != "title"}
    rows = ((d.id, d.fields, d.vector) for d in listed_documents(generation, "Copying vectors", progress))
    Table(address).replace(rows, kinds, generation.space, snapshot.encoder.dimensions)


def _source(document: Document, snapshot: Snapshot) -> Json:
    """Only queries that anyone may see leave the index."""
    memory, vectors = snapshot.model.queries.memory, snapshot.generation.documents.vectors
    key, rows = key_of(document.id), np.empty(0, np.int64)
    for numbers, lists in (
        (memory.adopted.numbers, memory.adopted.queries),
        (memory.bags.numbers, memory.bags.holders),
    ):
        if (number := int(numbers.get(key))) >= 0:
            rows = lists[number][0]
    own = {
        "vector": document.vector.astype(np.float64).round(5).tolist(),
        "packed": pack(snapshot.generation.space, vectors.codes[document.row], vectors.scales[document.row]),
        "queries": memory.bags.queries.take(rows[memory.bags.public[rows]][:MAX_QUERIES]),
        "inferred": document.inferred,
    }
    return document.fields | {OWN: own}
