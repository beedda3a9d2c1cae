"""An engine's index as the query path uses it: its field names, and searches with a short time-out."""

import time

from querybag.engines.connection import Connection, Json
from querybag.engines.naming import Naming
from querybag.schema.errors import ConfigError
from querybag.schema.settings import Settings

MAPPING_SECONDS = 60  # how long the field names are trusted; an alias may move to other ones


class Engine:
    def __init__(self, address: str, seconds: float) -> None:
        if not 0 < seconds < 10**6:
            raise ConfigError("The engine's time-out must be above 0 seconds.")
        self.connection, self._seconds = Connection(address), seconds
        self._named: tuple[Settings, Naming, float] | None = None

    def naming(self, settings: Settings) -> Naming:
        named = self._named
        if named is None or named[0] != settings or time.monotonic() > named[2]:
            naming = Naming.of(self.connection, settings, self._seconds)
            named = self._named = settings, naming, time.monotonic() + MAPPING_SECONDS
        return named[1]

    def search(self, body: Json) -> Json:
        return self.connection.search(body, self._seconds)
