"""A catalog or a log from an engine's index, as rows for the one reader."""

from querybag.engines.connection import Connection, is_address
from querybag.engines.naming import Naming, value_at
from querybag.inputs import ubi
from querybag.inputs.sources import Records, Source
from querybag.schema.settings import CLICK_COLUMNS, Settings


def catalog_from(source: Source, settings: Settings) -> Source:
    """With each address among the sources replaced by that index's documents."""

    def fetch(connection: Connection) -> Records:
        naming = Naming.of(connection, settings, None)
        hits = connection.scroll({"_source": list(naming.paths.values())})
        return Records(connection.address, list(map(naming.document, hits)))

    return (
        [fetch(Connection(part)) if is_address(part) else part for part in parts]
        if (parts := _parts(source))
        else source
    )


def clicks_from(source: Source, settings: Settings) -> Source:
    """An index is of UBI events, or else has the columns of a click log."""

    def fetch(connection: Connection) -> Records:
        events = [hit.get("_source", {}) for hit in connection.scroll({})]
        if not any(map(ubi.is_event, events)):
            paths = {name: [*settings.columns.get(name, []), name] for name in CLICK_COLUMNS}
            found = ({n: [value_at(event, path) for path in own] for n, own in paths.items()} for event in events)
            rows = [{n: next((v for v in own if v is not None), None) for n, own in row.items()} for row in found]
            return Records(connection.address, rows)
        name = connection.options.get("queries", connection.index.replace("events", "queries"))
        hits = connection.scroll({"_source": ubi.QUERY_FIELDS}, name) if name != connection.index else ()
        return Records(connection.address, ubi.clicks((hit.get("_source", {}) for hit in hits), events))

    return (
        [fetch(Connection(part)) if is_address(part) else part for part in parts]
        if (parts := _parts(source))
        else source
    )


def _parts(source: Source) -> list[Source]:
    """The sources, if any is an address."""
    parts = list(source) if isinstance(source, list | tuple) else [source]
    return parts if any(map(is_address, parts)) else []
