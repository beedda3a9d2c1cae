"""`forget`: erase people's events, or documents with all that names them. The next `train` never had them."""

from querybag.pipeline.live.updating import delete
from querybag.pipeline.publishing import publishing
from querybag.retrieval.generation import compacted
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Forgotten
from querybag.search.following import Follower
from querybag.store.ledger import erase_people, people


def forget(follower: Follower, users: list[str], sessions: list[str], ids: list[str], progress: Progress) -> Forgotten:
    """It waits for a running build or train, which may be about to store what is to be erased."""
    with follower.store.writing_parts() as database:
        generation, stored = follower.view().generation, database.documents_named(ids)
        if stored and len(generation.rows_of(stored)) == generation.statistics.documents:
            raise InputError("That would leave no document. Add another first, or remove the index folder.")
        if stored:
            delete(follower, stored)
            generation = compacted(follower.view().generation, progress)
        with publishing(follower.store, database, generation if stored else None, None, progress):
            known = people(database)
            events = erase_people(
                database,
                [known.pseudonym("user", user) for user in users],
                [known.pseudonym("session", session) for session in sessions],
            )
            judgments = 0
            for id_ in stored:
                events += database.run("DELETE FROM events WHERE id = ?", id_).rowcount
                judgments += database.run("DELETE FROM judgments WHERE id = ?", id_).rowcount
                database.run("DELETE FROM labels WHERE id = ?", id_)
                database.run("DELETE FROM documents WHERE id = ? AND NOT listed", id_)
            if events or stored:
                database.run("UPDATE state SET erased = number")
    return Forgotten(events, judgments, len(stored))
