"""Set up an index's vector space, and give each document its vector in it."""

import hashlib
import json
import shutil

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.encoders.model_files import install_encoder
from querybag.inputs.catalog import Catalog
from querybag.retrieval.documents import embedded_text
from querybag.schema.progress import Progress
from querybag.schema.settings import Settings
from querybag.store.database import StoredDocument
from querybag.store.folder import Store
from querybag.text.terms import key_of

_BLOCK = 50_000  # documents whose vectors are held at full precision at once


def make_space(store: Store, settings: Settings, reusable: str | None, progress: Progress) -> str:
    """The fingerprint of the model's files and the embedded fields. `reusable` is a space with the same encoder."""
    draft = store.new_part("space", "draft")
    if reusable:
        shutil.copytree(store.part("space", reusable), draft, dirs_exist_ok=True)
    else:
        progress("Fetching the encoder", 0, 1)
        install_encoder(settings.encoder, draft)
        progress("Fetching the encoder", 1, 1)
    embedded = sorted((name, kind) for name, kind in settings.fields.items() if kind in ("text", "category"))
    digest = hashlib.sha256(json.dumps(embedded).encode())
    for file in sorted(draft.iterdir()):
        digest.update(file.read_bytes())
    space = digest.hexdigest()[:16]
    if not store.part("space", space).exists():
        draft.rename(store.part("space", space))
        store.flush("space", space)
    return space


def embed(
    listed: Catalog,
    departed: Catalog,
    stored: list[StoredDocument],
    space: str,
    encoder: Encoder,
    settings: Settings,
    progress: Progress,
) -> list[StoredDocument]:
    """The listed documents by id, then the departed. A text that is stored in this space is not embedded again."""
    documents = [*sorted(listed.items()), *sorted(departed.items())]
    texts = [embedded_text(fields, settings) for _, fields in documents]
    digests = [key_of(space + text) for text in texts]
    vectors = {document.digest: document.vector for document in stored}
    new = list({digest: text for digest, text in zip(digests, texts, strict=True) if digest not in vectors}.items())
    for start in range(0, len(new), _BLOCK):
        keys, block = zip(*new[start : start + _BLOCK], strict=True)

        def report(stage: str, done: int, _: int, before: int = start) -> None:
            progress(stage, before + done, len(new))

        vectors |= zip(keys, encoder.documents(block, report).astype(np.float16), strict=True)
    return [
        StoredDocument(id_, id_ in listed, fields, digest, vectors[digest])
        for (id_, fields), digest in zip(documents, digests, strict=True)
    ]
