"""What the user can mend. Each message names the file, the place and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class QuerybagError(Exception):
    """The base of every error that the user can mend."""


class InputError(QuerybagError):
    """A catalog, log, judgments file or argument cannot be used."""


class ConfigError(QuerybagError):
    """A setting is unknown or has an impossible value."""


class EncoderError(QuerybagError):
    """The encoder cannot be found, fetched or run."""


class StoreError(QuerybagError):
    """The index folder is missing, damaged, busy, or cannot be written."""


class EngineError(QuerybagError):
    """A search engine or database cannot be reached, refuses, or answers in part."""

    def __init__(self, address: str, message: str, status: int | None = None) -> None:
        super().__init__(address, message, status)
        self.address, self.message, self.status = address, message, status

    def __str__(self) -> str:
        return f"{self.address}: {self.message}"


class ClusterError(QuerybagError):
    """A Ray cluster cannot be reached, or has failed."""


class EndpointError(QuerybagError):
    """A language model's endpoint cannot be reached, refuses, or does not speak the protocol."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of a library that only an extra installs. pip keeps querybag as it is, wherever it is from."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(f'This needs an extra. Run: pip install "querybag[{extra}]"') from error
