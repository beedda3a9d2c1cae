"""`upsert` and `delete`: one transaction each, which every process lays over its generation."""

from collections.abc import Callable, Iterable, Iterator

from querybag.encoders.space import TowerEncoder
from querybag.inputs.catalog import Catalog, Fields, read_changes
from querybag.inputs.sources import Source
from querybag.pipeline.embedding.space import embed
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Update
from querybag.schema.settings import Settings
from querybag.search.following import Follower
from querybag.store.database import StoredDocument

Changes = list[tuple[str, Fields]]


def upsert(follower: Follower, source: Source, progress: Progress) -> Update:
    source = list(source) if isinstance(source, Iterator) else source
    return store_changes(follower, lambda settings: read_changes(source, settings), progress)


def store_changes(follower: Follower, read: Callable[[Settings], Changes], progress: Progress) -> Update:
    while (update := _try_changes(follower, read, progress)) is None:
        pass
    return update


def _try_changes(follower: Follower, read: Callable[[Settings], Changes], progress: Progress) -> Update | None:
    """None if a build has changed the settings or the vector space meanwhile."""
    view = follower.view()
    settings, space = view.generation.settings, view.state.space
    changes = read(settings)
    ids = list(dict.fromkeys(id_ for id_, _ in changes))

    def documents(stored: dict[str, StoredDocument], *known: StoredDocument) -> list[StoredDocument]:
        fields = _applied(changes, stored, settings)
        return embed(fields, {}, [*known, *stored.values()], space, view.encoder, settings, progress)

    with follower.store.database("write") as database:
        embedded = documents(database.documents_named(ids))  # before the transaction, which others wait for
        with database.changing() as number:
            live, stored = follower.view(), database.documents_named(ids)
            if (live.generation.settings, live.state.space) != (settings, space):
                return None
            changed = [new for new in documents(stored, *embedded) if not _is_same(new, stored.get(new.id))]
            database.change_documents(changed, number)
    old = {document.digest for document in stored.values()}
    fresh, encoder = [new for new in changed if new.digest not in old], view.encoder
    unread = sum(encoder.lacks_picture(new.fields) for new in fresh) if isinstance(encoder, TowerEncoder) else 0
    return Update(len(changed), len(ids) - len(changed), len(fresh), unread)


def delete(follower: Follower, ids: Iterable[str]) -> Update:
    """The rows stay, unlisted: their evidence still teaches."""
    ids = list(dict.fromkeys(ids))
    with follower.store.database("write") as database, database.changing() as number:
        stored = database.documents_named(ids).values()
        gone = [StoredDocument(d.id, False, d.fields, d.digest, d.vector) for d in stored if d.listed]
        database.change_documents(gone, number)
    return Update(len(gone), len(ids) - len(gone), 0)


def _applied(changes: Changes, stored: dict[str, StoredDocument], settings: Settings) -> Catalog:
    """A row with a title is the whole document. One without changes only the fields that it gives."""
    documents: Catalog = {}
    for id_, given in changes:
        if "title" not in given and id_ not in documents and id_ in stored and not stored[id_].listed:
            continue  # a price feed lags behind deletions, and must neither fail for that nor undo them
        before = documents.get(id_) or (stored[id_].fields if id_ in stored else {})
        fields = given if "title" in given else before | given
        if not any(settings.field_types.get(name) == "text" for name in fields):
            raise InputError(
                f"documents: {id_[:60]!r} is not in the catalog, so it needs a title. Nothing was changed."
            )
        documents[id_] = {name: fields[name] for name in settings.field_types if fields.get(name) is not None}
    return documents


def _is_same(document: StoredDocument, stored: StoredDocument | None) -> bool:
    return stored is not None and stored.listed and stored.fields == document.fields
