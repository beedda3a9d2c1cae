"""A catalog in one vector space, ready to be learned on and published."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.encoders.space import open_space
from querybag.inputs.catalog import Catalog
from querybag.learning.corpus import Corpus, vectors_of
from querybag.pipeline.embedding.checkpoints import Checkpoints
from querybag.pipeline.embedding.space import Embedder, digest_of, embed, embed_here
from querybag.retrieval.documents import embedded_text
from querybag.retrieval.generation import Generation, in_space, make_generation
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.settings import Settings
from querybag.store.database import StoredDocument
from querybag.store.folder import Store
from querybag.store.vectors import unit_rows

PROBES, MIN_OWN_COSINE, MIN_RECOGNISED = 200, 0.5, 0.8  # the user's vectors may be of a text that is put otherwise


@dataclass(frozen=True)
class Draft:
    documents: list[StoredDocument]  # the listed by id, then the departed
    corpus: Corpus

    def moved(self, space: str, encoder: Encoder, documents: list[StoredDocument]) -> Self:
        count = len(self.corpus.generation)
        generation = in_space(self.corpus.generation, space, vectors_of(documents[:count], encoder))
        return type(self)(documents, Corpus.of(generation, documents[count:], encoder))


@dataclass(frozen=True)
class Drafter:
    store: Store
    listed: Catalog
    departed: Catalog
    settings: Settings
    progress: Progress
    embedder: Embedder = embed_here

    def draft(
        self,
        number: int,
        space: str,
        stored: Iterable[StoredDocument],
        given: Mapping[str, np.ndarray],
        enrich: Callable[[Generation], Generation] | None = None,
    ) -> Draft:
        """`given` are the user's own vectors."""
        encoder = open_space(self.store.part("space", space))
        own = self._checked(given, space, encoder)
        documents = self.embed(space, encoder, chain(own.values(), stored))
        documents = [own.get(document.id, document) for document in documents]
        vectors = vectors_of(documents[: len(self.listed)], encoder)
        generation = make_generation(number, space, sorted(self.listed.items()), vectors, self.settings, self.progress)
        generation = enrich(generation) if enrich else generation
        return Draft(documents, Corpus.of(generation, documents[len(self.listed) :], encoder))

    def embed(self, space: str, encoder: Encoder, stored: Iterable[StoredDocument]) -> list[StoredDocument]:
        given = self.listed, self.departed, stored, space, encoder, self.settings, self.progress
        return embed(*given, Checkpoints(self.store), self.embedder)

    def _checked(self, given: Mapping[str, np.ndarray], space: str, encoder: Encoder) -> dict[str, StoredDocument]:
        """Vectors of another model, or under the wrong ids, would spoil every search and raise no error."""
        if not given:
            return {}
        fields, name = self.listed, self.settings.encoder.name
        texts = [embedded_text(fields[id_], self.settings) for id_ in given]
        vectors, probes = unit_rows(np.array(list(given.values()))), slice(None, None, len(given) // PROBES + 1)
        if vectors.shape[1] != encoder.dimensions:
            raise InputError(
                f"vectors: they have {vectors.shape[1]} numbers, and those of {name} have {encoder.dimensions}. "
                "Name the encoder that made them."
            )
        cosines = vectors[probes] @ encoder.documents(texts[probes]).T
        own = cosines.diagonal()
        if own.mean() < MIN_OWN_COSINE or np.mean(own >= np.quantile(cosines, 0.75, axis=1)) < MIN_RECOGNISED:
            raise InputError(
                f"vectors: they are not what {name} makes of these documents (mean cosine {own.mean():.2f}). "
                "Name the encoder that made them, and check that each stands with its own id."
            )
        return {
            id_: StoredDocument(id_, True, fields[id_], digest_of(space, encoder, id_, fields[id_], text), row)
            for id_, text, row in zip(given, texts, vectors.astype(np.float16), strict=True)
        }
