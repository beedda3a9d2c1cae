"""`sync`: make the catalog what the engine's index has now. Only documents whose version changed are fetched."""

from functools import partial

from querybag.engines.connection import SCROLL_SIZE, Connection
from querybag.engines.naming import Naming
from querybag.inputs.catalog import Catalog, read_again
from querybag.pipeline.live.updating import Changes, delete, store_changes
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, silent, tracked
from querybag.schema.reports import Synced
from querybag.schema.settings import Settings
from querybag.search.following import Follower

MAX_DELETED_SHARE = 0.5  # more is likelier an index that is being refilled, or the wrong one


def sync(follower: Follower, connection: Connection, progress: Progress, *, force: bool) -> Synced:
    generation = follower.view().generation
    naming = Naming.of(connection, generation.settings, None)
    ours = set(generation.documents.ids.take(generation.listed.nonzero()[0]))
    listing = {"_source": [naming.paths["id"]] if "id" in naming.paths else False, "seq_no_primary_term": True}
    theirs = {naming.document(hit)["id"]: hit for hit in connection.scroll(listing)}
    gone = ours - theirs.keys()
    if len(gone) > MAX_DELETED_SHARE * len(ours) and not force:
        raise InputError(
            f"{connection.address} lacks {len(gone):,} of the {len(ours):,} documents, so nothing was changed. "
            "If it is the right index, and whole, use --force."
        )
    # An index that is made again under its name counts its versions anew, but has another uuid.
    made = connection.call("GET", connection.path("_settings", "index.uuid?flat_settings=true"))
    uuids = {name: index["settings"]["index.uuid"] for name, index in made.items()}
    stamps = {id_: f"{uuids.get(hit['_index'])} {hit['_primary_term']} {hit['_seq_no']}" for id_, hit in theirs.items()}
    with follower.store.database() as database:
        held = dict(database.run("SELECT id, stamp FROM documents WHERE stamp NOT NULL"))
    stale, changed, embedded = sorted(id_ for id_, stamp in stamps.items() if held.get(id_) != stamp), 0, 0

    for start in tracked(range(0, len(stale), SCROLL_SIZE), "Syncing", progress):
        ids = stale[start : start + SCROLL_SIZE]
        asked = {"query": {"ids": {"values": [theirs[id_]["_id"] for id_ in ids]}}, "_source": [*naming.paths.values()]}
        fetched = {(own := naming.document(hit)).pop("id"): own for hit in connection.scroll(asked)}
        update = store_changes(follower, partial(_usable, fetched), silent)
        usable = {id_ for id_, _ in _usable(fetched, generation.settings)}
        changed, embedded, gone = changed + update.changed, embedded + update.embedded, gone | ({*ids} - usable)
        with follower.store.database("write") as database, database.changing(quiet=True):
            for id_ in usable:  # the listing's stamp: if it has changed since, it is only fetched once more
                database.run("UPDATE documents SET stamp = ? WHERE id = ?", stamps.get(id_), id_)
    return Synced(changed, delete(follower, sorted(gone)).changed if gone else 0, embedded)


def _usable(documents: Catalog, settings: Settings) -> Changes:
    """Those with text. Each names a title, if only as None, so that it replaces the stored one whole."""
    texts = {name for name, kind in settings.field_types.items() if kind == "text"}
    read = read_again(documents, settings).items()
    return [(id_, {"title": None} | fields) for id_, fields in read if texts & fields.keys()]
