"""querybag learns what a site's queries mean from its catalog and its clicks or judgments."""

from typing import TYPE_CHECKING, Any

from querybag.schema.errors import (
    ClusterError,
    ConfigError,
    EncoderError,
    EndpointError,
    EngineError,
    InputError,
    QuerybagError,
    StoreError,
)

if TYPE_CHECKING:
    from querybag.index import Index, build, inspect, open, readiness

__all__ = [
    "ClusterError",
    "ConfigError",
    "EncoderError",
    "EndpointError",
    "EngineError",
    "Index",
    "InputError",
    "QuerybagError",
    "StoreError",
    "build",
    "inspect",
    "open",
    "readiness",
]


def __getattr__(name: str) -> Any:
    """Load the numerical libraries on first use, so that `querybag --help` does not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module 'querybag' has no attribute {name!r}")
    from querybag import index

    return getattr(index, name)
