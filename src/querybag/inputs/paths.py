"""The value at a dotted path in a record."""

from typing import Any


def value_at(source: Any, path: str) -> Any:
    """A dotted path leads through objects, and through lists of them. A key may have dots of its own."""
    if isinstance(source, dict) and path in source:
        return source[path]
    if isinstance(source, list):
        found = [value for item in source if (value := value_at(item, path)) is not None]
        return [item for value in found for item in (value if isinstance(value, list) else [value])]
    if not isinstance(source, dict):
        return None
    steps = ((path[:at], path[at + 1 :]) for at, letter in enumerate(path) if letter == ".")
    return next((value_at(source[head], rest) for head, rest in steps if head in source), None)
