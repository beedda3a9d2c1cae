"""The documents that a model learns from: the listed ones, then the departed ones that still have evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import vstack

from querybag.bags.counting import Counter
from querybag.bags.feedback import Feedback
from querybag.bags.heirs import inherited
from querybag.encoders.encoder import Encoder
from querybag.evaluation.cases import Case
from querybag.evaluation.clustering import contrasts
from querybag.retrieval.documents import language_of
from querybag.retrieval.generation import Generation
from querybag.schema.reports import Contrast
from querybag.store.database import Database, StoredDocument
from querybag.store.evidence import Evidence
from querybag.store.vectors import BLOCK, Vectors


@dataclass(frozen=True)
class Corpus:
    generation: Generation
    departed: Sequence[StoredDocument]
    encoder: Encoder
    ids: list[str]
    languages: list[str]
    vectors: Vectors
    labels: Any  # a SciPy matrix of documents x values

    @classmethod
    def of(cls, generation: Generation, departed: Sequence[StoredDocument], encoder: Encoder) -> Self:
        rows, listed = np.arange(len(generation)), generation.documents
        labels = generation.statistics.values.of_documents([document.fields for document in departed])
        return cls(
            generation,
            departed,
            encoder,
            listed.ids.take(rows) + [document.id for document in departed],
            listed.languages.take(rows) + [language_of(document.fields, generation.settings) for document in departed],
            Vectors.joined([listed.vectors, vectors_of(departed, encoder)]) if departed else listed.vectors,
            vstack([listed.labels.matrix(), labels.matrix()], format="csr"),
        )

    def feedback(self, evidence: Evidence, counter: Counter = map) -> Feedback:
        feedback = Feedback.of(evidence, self.ids, self.languages, self.generation.settings, counter=counter)
        return inherited(feedback, self.vectors, len(self.generation))

    def contrasts(self, cases: Sequence[Case]) -> dict[str, Contrast | None]:
        return contrasts(cases, self.encoder.queries([case.query for case in cases]), self.ids, self.vectors)


def departed_from(generation: Generation, database: Database) -> list[StoredDocument]:
    """One that was deleted just now may still be in the generation."""
    return [document for document in database.documents("NOT listed") if not len(generation.rows_of([document.id]))]


def vectors_of(documents: Sequence[StoredDocument], encoder: Encoder) -> Vectors:
    blocks = (documents[start : start + BLOCK] for start in range(0, len(documents) + 1, BLOCK))
    floats = (np.array([document.vector for document in block]).reshape(-1, encoder.dimensions) for block in blocks)
    return Vectors.joined(list(map(Vectors.of, floats)))
