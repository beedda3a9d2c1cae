"""The understanding of the most searched queries, worked out when the model is trained.

It holds their spelling, vectors, neighbours, nearest documents and description. Matching and ranking are not
stored, so each search still sees every change to the catalog.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from querybag.intent.analyst import Intent
from querybag.retrieval.generation import Generation
from querybag.schema.packing import packed, unpacked_understanding
from querybag.schema.results import Understanding
from querybag.store.columns import Lookup, Strings, offsets_of
from querybag.store.lists import Lists, union
from querybag.text.terms import key_of, keys_of
from querybag.understanding.interpreter import Interpreter, Shortlists, Wording

MAX_QUERIES = 10_000  # each takes about a millisecond of training


class Entry(NamedTuple):
    wording: Wording
    said: str  # its description, as JSON

    @classmethod
    def of(cls, intent: Intent, meaning: Understanding) -> Entry:
        near = union(intent.found.leading, dict(intent.found.lanes)["vector"])
        wording = replace(intent.wording, shortlists=Shortlists(union(intent.meaning.prediction.voters), near))
        return cls(wording, packed(replace(meaning, vector=None)))

    def described(self, vector: np.ndarray) -> Understanding:
        return unpacked_understanding(json.loads(self.said) | {"vector": vector})


@dataclass(frozen=True)
class Head:
    edition: str  # of the generation whose rows it names
    rows: Lookup  # the key of a query, just as it is typed -> its row
    spellings: Strings  # JSON: its language, changes and doubt
    descriptions: Strings
    neighbours: Lists
    documents: Lists
    encoded: Lookup  # the key of a text that takes the encoder -> its vector's row
    vectors: np.ndarray

    @classmethod
    def of(cls, edition: str = "", entries: Sequence[Entry] = (), encoded: dict[str, np.ndarray] | None = None) -> Self:
        wordings, encoded = [entry.wording for entry in entries], encoded or {}
        shortlists = [wording.shortlists for wording in wordings if wording.shortlists]
        return cls(
            edition,
            Lookup.of_rows(keys_of(wording.query for wording in wordings)),
            Strings.of(json.dumps([wording.language, wording.changes, wording.doubt]) for wording in wordings),
            Strings.of(entry.said for entry in entries),
            _lists([own.neighbours for own in shortlists]),
            _lists([own.documents for own in shortlists]),
            Lookup.of_rows(keys_of(encoded)),
            np.array(list(encoded.values()), np.float32),
        )

    def encoding(self, encode: Callable[[str], np.ndarray]) -> Callable[[str], np.ndarray]:
        def vector(text: str) -> np.ndarray:
            return self.vectors[row].copy() if (row := int(self.encoded.get(key_of(text)))) >= 0 else encode(text)

        return vector

    def entry(self, query: str, asked: str | None, interpreter: Interpreter, generation: Generation) -> Entry | None:
        """None if the query is not among them, or if a rule or a new document may have changed how it is read."""
        if self.edition != generation.edition or (row := int(self.rows.get(key_of(query)))) < 0:
            return None
        language, changes, doubt = json.loads(self.spellings[row])
        book = interpreter.rulebooks[language]
        if asked not in (None, language) or (changes and (book.kept or generation.is_changed)):
            return None
        shortlists = Shortlists(*(own[row][0].astype(np.int64) for own in (self.neighbours, self.documents)))
        wording = interpreter.worded(query, language, tuple(map(tuple, changes)), doubt, shortlists)
        return (
            None
            if book.opposes(wording.typed) or book.opposes(wording.tokens)
            else Entry(wording, self.descriptions[row])
        )


def _lists(rows: list[np.ndarray]) -> Lists:
    items = np.concatenate([np.empty(0, np.int32), *rows], dtype=np.int32)
    return Lists(offsets_of(map(len, rows)), items, np.empty(0, np.float32), 0)
