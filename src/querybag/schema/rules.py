"""What a merchandiser has decided, whatever the model learns."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self


@dataclass(frozen=True)
class QueryRule:
    queries: list[str]  # none for a rule that holds for every search
    equivalents: bool  # whether it covers the queries' equivalence classes
    pin: list[str]
    bury: list[str]
    hide: list[str]
    category: dict[str, str]  # field -> path
    redirect: str | None


@dataclass(frozen=True)
class Rules:
    queries: list[QueryRule] = field(default_factory=list)
    synonyms: dict[str, list[str]] = field(default_factory=dict)  # one way; a two-way set stands once for each member
    never_correct: list[str] = field(default_factory=list)
    never_equate: list[list[str]] = field(default_factory=list)

    @classmethod
    def loads(cls, text: str) -> Self:
        stored = json.loads(text)
        return cls(**stored | {"queries": [QueryRule(**rule) for rule in stored.get("queries", [])]})

    def dumps(self) -> str:
        return json.dumps(asdict(self))
