"""Set up an index's vector space, and give each document its vector in it."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.encoders.space import TowerEncoder
from querybag.inputs.catalog import Catalog, Fields
from querybag.pipeline.embedding.checkpoints import Block, Checkpoints
from querybag.pipeline.embedding.installing import install_encoder
from querybag.retrieval.documents import embedded_text
from querybag.schema.progress import Progress
from querybag.schema.settings import Settings
from querybag.store.database import StoredDocument
from querybag.store.folder import Store
from querybag.text.terms import key_of

BLOCK = 8192  # documents between two checkpoints

Embedder = Callable[[Encoder, Mapping[int, str]], Iterable[Block]]
"""From texts by their digests to blocks of their vectors, in any order."""


def make_space(
    store: Store, settings: Settings, reusable: str | None, progress: Progress, *, is_given: bool = False
) -> str:
    """`reusable` is a space with the same encoder. `is_given` if the user brings the documents' vectors."""
    draft = store.new_part("space", "draft")
    if reusable:
        shutil.copytree(store.part("space", reusable), draft, dirs_exist_ok=True)
    else:
        progress("Fetching the encoder", 0, 1)
        install_encoder(settings.encoder, draft)
        progress("Fetching the encoder", 1, 1)
    return name_space(store, "draft", settings, is_given=is_given)


def name_space(store: Store, drafted: str, settings: Settings, *, is_given: bool = False) -> str:
    """Name a drafted space by the fingerprint of its files and the embedded fields."""
    draft = store.part("space", drafted)
    embedded = sorted((name, kind) for name, kind in settings.fields.items() if kind in ("text", "category"))
    digest = hashlib.sha256(json.dumps([embedded, is_given]).encode())
    for file in sorted(filter(Path.is_file, draft.rglob("*"))):
        digest.update(file.read_bytes())
    space = digest.hexdigest()[:16]
    if not store.part("space", space).exists():
        draft.rename(store.part("space", space))
        store.flush("space", space)
    return space


def digest_of(space: str, encoder: Encoder, id_: str, fields: Fields, text: str) -> int:
    """Of all that a document's vector depends on."""
    return key_of(space + text + (encoder.besides_text(id_, fields) if isinstance(encoder, TowerEncoder) else ""))


def embed_block(encoder: Encoder, digests: np.ndarray, texts: list[str], threads: int | None = None) -> Block:
    return digests, encoder.documents(texts, threads=threads).astype(np.float16)


def embed_here(encoder: Encoder, texts: Mapping[int, str]) -> Iterator[Block]:
    digests, own = np.array(list(texts), np.int64), list(texts.values())
    for start in range(0, len(own), BLOCK):
        yield embed_block(encoder, digests[start : start + BLOCK], own[start : start + BLOCK])


def embed(
    listed: Catalog,
    departed: Catalog,
    stored: Iterable[StoredDocument],
    space: str,
    encoder: Encoder,
    settings: Settings,
    progress: Progress,
    checkpoints: Checkpoints | None = None,
    embedder: Embedder = embed_here,
) -> list[StoredDocument]:
    """The listed documents by id, then the departed. A text that is stored in this space is not embedded again."""
    documents = [*sorted(listed.items()), *sorted(departed.items())]
    texts = [embedded_text(fields, settings) for _, fields in documents]
    digests = [digest_of(space, encoder, *document, text) for document, text in zip(documents, texts, strict=True)]
    new = dict(zip(digests, texts, strict=True))
    vectors = {document.digest: document.vector for document in stored if new.pop(document.digest, None) is not None}
    for keys, block in checkpoints or ():
        vectors |= (pair for pair in zip(keys.tolist(), block, strict=True) if new.pop(pair[0], None) is not None)
    before = len(vectors)
    if new:
        progress("Embedding documents", 0, len(new))
        owners = dict(zip(digests, documents, strict=True)) if isinstance(encoder, TowerEncoder) else {}
        for keys, block in embedder(encoder, new):
            if isinstance(encoder, TowerEncoder):
                block = encoder.products(block, [new[key] for key in keys], [owners[key] for key in keys])
            vectors |= zip(keys.tolist(), block, strict=True)
            if checkpoints:
                checkpoints.add((keys, block))
            progress("Embedding documents", len(vectors) - before, len(new))
    return [
        StoredDocument(id_, id_ in listed, fields, digest, vectors[digest])
        for (id_, fields), digest in zip(documents, digests, strict=True)
    ]
