"""`upsert` and `delete`: one transaction each, which every process lays over its generation."""

from collections.abc import Iterable, Iterator

from querybag.inputs.catalog import Catalog, Fields, read_changes
from querybag.inputs.sources import Source
from querybag.pipeline.embedding import embed
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Update
from querybag.schema.settings import Settings
from querybag.search.following import Follower
from querybag.store.database import StoredDocument


def upsert(follower: Follower, source: Source, progress: Progress) -> Update:
    source, known = list(source) if isinstance(source, Iterator) else source, list[StoredDocument]()
    while True:
        view = follower.view()
        settings, space = view.generation.settings, view.state.space
        changes = read_changes(source, settings)
        with follower.store.database("write") as database:
            stored = database.documents_named(id_ for id_, _ in changes)
            old = {document.digest for document in stored.values()}
            # Embedded first, as other writers wait for the transaction; and again within it, where little is new.
            known = embed(
                _applied(changes, stored, settings),
                {},
                [*known, *stored.values()],
                space,
                view.encoder,
                settings,
                progress,
            )
            with database.changing() as number:
                live = follower.view()
                if (live.generation.settings, live.state.space) != (settings, space):
                    continue  # a build came between
                stored = database.documents_named(id_ for id_, _ in changes)
                documents = embed(
                    _applied(changes, stored, settings), {}, known, space, view.encoder, settings, progress
                )
                changed = [document for document in documents if not _is_same(document, stored.get(document.id))]
                database.change_documents(changed, number)
        return Update(len(changed), len(documents) - len(changed), sum(d.digest not in old for d in changed))


def delete(follower: Follower, ids: Iterable[str]) -> Update:
    """The rows stay, unlisted: their evidence still teaches."""
    ids = list(dict.fromkeys(ids))
    with follower.store.database("write") as database, database.changing() as number:
        stored = database.documents_named(ids).values()
        gone = [StoredDocument(d.id, False, d.fields, d.digest, d.vector) for d in stored if d.listed]
        database.change_documents(gone, number)
    return Update(len(gone), len(ids) - len(gone), 0)


def _applied(changes: list[tuple[str, Fields]], stored: dict[str, StoredDocument], settings: Settings) -> Catalog:
    """A row with a title is the whole document. One without changes only the fields that it gives."""
    documents: Catalog = {}
    for id_, given in changes:
        before = documents.get(id_) or (stored[id_].fields if id_ in stored and stored[id_].listed else {})
        fields = given if "title" in given else before | given
        if not any(settings.field_types.get(name) == "text" for name in fields):
            raise InputError(
                f"documents: {id_[:60]!r} is not in the catalog, so it needs a title. Nothing was changed."
            )
        documents[id_] = {name: fields[name] for name in settings.field_types if name in fields}
    return documents


def _is_same(document: StoredDocument, stored: StoredDocument | None) -> bool:
    return stored is not None and stored.listed and stored.fields == document.fields
