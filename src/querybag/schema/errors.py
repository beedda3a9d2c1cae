"""What the user can mend. Each message names the file, the place and the fix."""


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
