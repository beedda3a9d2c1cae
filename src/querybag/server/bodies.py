"""What requests may hold, and the shape of each reply, for checking and for the OpenAPI document."""

from dataclasses import fields, is_dataclass
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, JsonValue, StrictBool, StrictInt, create_model

from querybag.schema import settings

MAX_ROWS = 10_000  # documents, events or judgments in one request

Text = Annotated[str, Field(max_length=settings.MAX_QUERY_CHARACTERS)]
Name = Annotated[str, Field(max_length=200)]
Id = Text | StrictInt
Count = Annotated[StrictInt, Field(ge=0, le=settings.MAX_RESULTS)]
Document = dict[str, JsonValue]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Understand(Body):
    query: Text
    language: Name | None = None
    model: StrictInt | None = Field(None, description="The version of a kept model; the live one by default.")


class Paged(Understand):
    k: Count = 10
    offset: Count = 0
    mode: Literal[settings.MODES + settings.ENGINE_MODES] = "best"  # type: ignore[valid-type]
    filter: Document | None = Field(None, examples=[{"brand": ["Ryobi", "Makita"], "price": {"lte": 100}}])
    facets: Annotated[list[Name], Field(max_length=settings.MAX_FACETS)] | None = None
    facet_size: Annotated[StrictInt, Field(ge=0, le=settings.MAX_FACET_SIZE)] = settings.MAX_FACET_SIZE
    sort: Name | Annotated[list[Name], Field(max_length=settings.MAX_SORTS)] | None = Field(None, examples=["-price"])
    collapse: StrictBool = True
    highlight: StrictBool = False
    explain: StrictBool = False
    without: list[Literal[settings.PARTS]] = []  # type: ignore[valid-type]
    engine_query: Document | None = Field(None, description="Your own search for the engine. It needs the token.")


class Search(Paged):
    query: Text = ""
    image: Base64Bytes | Annotated[list[float], Field(max_length=settings.MAX_DIMENSIONS)] | None = Field(
        None, description="A picture to search by, in base64; or its vector."
    )


class Explain(Paged):
    id: Id


class Similar(Body):
    id: Id
    k: Count = 10
    offset: Count = 0
    filter: Document | None = None
    collapse: StrictBool = True


class Rerank(Understand):
    ids: list[Id | Document] = Field(max_length=settings.MAX_RESULTS)


class Row(Body):
    model_config = ConfigDict(extra="ignore")  # as in a file


class Event(Row):
    query: Text
    id: Id | None = Field(None, description="None for a search that has no click.")
    action: Name | None = Field(None, examples=["impression", "click", "cart", "purchase"])
    query_id: Name | None = Field(None, description="From the search's reply. It names the mode and the model.")
    variant: Name | None = None
    user: Id | None = None
    session: Id | None = None
    position: Annotated[StrictInt, Field(ge=0)] | None = None
    timestamp: Name | float | None = Field(None, description="ISO 8601 or Unix time; now by default.")
    count: Annotated[StrictInt, Field(ge=1)] | None = None
    language: Name | None = None


class Judgment(Row):
    query: Text
    id: Id
    grade: float = 1
    source: Name | None = None
    language: Name | None = None


Events = Annotated[list[Event], Field(max_length=MAX_ROWS)] | Event
Judgments = Annotated[list[Judgment], Field(max_length=MAX_ROWS)] | Judgment


class Refusal(BaseModel):
    detail: str


class BagDocument(BaseModel):
    id: str
    share: float
    fields: dict[str, Any]


class BagView(BaseModel):
    query: str
    specificity: float
    evidence: float
    size: int
    documents: list[BagDocument]


@cache
def reply_of(result: Any, omit: tuple[str, ...] = (), **more: Any) -> Any:
    """The type of what `as_json` makes of a result."""
    if is_dataclass(result):
        hints = get_type_hints(result, localns={"np": np})
        kept = (field for field in fields(result) if field.metadata.get("json", True) and field.name not in omit)
        types = {field.name: reply_of(hints[field.name], field.metadata.get("omit", ())) for field in kept} | more
        shape: dict[str, Any] = {name: (kind, ...) for name, kind in types.items()}
        return create_model(result.__name__ + "Summary" * bool(omit), **shape)  # type: ignore[union-attr]
    origin, parts = get_origin(result), tuple(map(reply_of, get_args(result)))
    if origin is None:
        return list[float] if result is np.ndarray else result
    return reduce(or_, parts) if origin is UnionType else origin[parts]
