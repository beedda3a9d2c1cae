"""A catalog or a log from an engine's index, as rows for the one reader."""

from collections.abc import Callable

from querybag.engines.connection import Connection, is_address
from querybag.engines.naming import Naming
from querybag.inputs.formats.ubi import QUERY_FIELDS
from querybag.inputs.sources import Records, Source
from querybag.schema.settings import Settings


def catalog_from(source: Source, settings: Settings) -> Source:
    def fetch(connection: Connection) -> Records:
        naming = Naming.of(connection, settings, None)
        hits = connection.scroll({"_source": list(naming.paths.values())})
        return Records(connection.address, list(map(naming.document, hits)), is_ours=True)

    return _fetched(source, fetch)


def clicks_from(source: Source) -> Source:
    """An index is of UBI events, whose queries are in another; or else it has the columns of a click log."""

    def fetch(connection: Connection) -> Records:
        hits = list(connection.scroll({}))
        name = connection.options.get("queries", connection.index.replace("events", "queries"))
        if name != connection.index and any("action_name" in hit.get("_source", {}) for hit in hits):
            hits += connection.scroll({"_source": QUERY_FIELDS}, name)
        return Records(connection.address, [hit.get("_source", {}) for hit in hits])

    return _fetched(source, fetch)


def _fetched(source: Source, fetch: Callable[[Connection], Records]) -> Source:
    """With each address among the sources replaced by that index's rows."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    if not any(map(is_address, parts)):
        return source
    return [fetch(Connection(part)) if is_address(part) else part for part in parts]
