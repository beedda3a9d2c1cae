"""Fold the changed documents into a new generation. Searches and writes go on meanwhile."""

from contextlib import suppress

from querybag.pipeline.publishing import publishing
from querybag.retrieval.generation import compacted
from querybag.schema.progress import Progress
from querybag.search.following import Follower
from querybag.store.folder import Busy


def compact(follower: Follower, progress: Progress) -> bool:
    """False if there is nothing to do, or if a build, train or compaction is running, which will do it."""
    with suppress(Busy), follower.store.writing_parts(wait=False) as database:
        view = follower.view()
        if view.state.changed and view.generation.statistics.documents:
            generation = compacted(view.generation, progress, follower.searcher().snapshot.model.values)
            with publishing(follower.store, database, generation, None, progress):
                return True
    return False
