"""Events, judgments and spans as they are stored: each row stamped with the change that brought it.

So the evidence as of any earlier change can be had again, which is what a model was trained on.
"""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from querybag.inputs.table import PLACE, Table, by_blocks
from querybag.schema.settings import NO_DOCUMENT

_COMMON = {"change": pl.Int64, "query": pl.String, "id": pl.String, "language": pl.String}
EVENTS = pl.Schema(
    _COMMON
    | dict.fromkeys(["timestamp", "user", "session", "query_id", "position"], pl.Int64)
    | {"action": pl.String, "variant": pl.String, "count": pl.Int64}
)
JUDGMENTS = pl.Schema(_COMMON | {"source": pl.String, "grade": pl.Float64})
SPANS = pl.Schema({"change": pl.Int64, "query": pl.String, "spans": pl.String})  # JSON: [start, end, type] for each
_EVENT_IDENTITY = [name for name in EVENTS if name not in ("change", "count")]
_JUDGMENT_IDENTITY = [name for name in JUDGMENTS if name not in ("change", "grade")]


@dataclass(frozen=True)
class People:
    """Keyed hashes: enough to count a user once, and to find their events again, without keeping their id."""

    secret: bytes
    forgotten: dict[int, int]  # a user or session -> when

    def pseudonym(self, column: str, name: str) -> int:
        return self.pseudonyms(pl.Series(column, [name])).item()

    def pseudonyms(self, names: pl.Series) -> pl.Series:
        keyed = hashlib.blake2b(digest_size=8, key=self.secret, person=names.name.encode())

        def digest(name: bytes) -> bytes:
            (own := keyed.copy()).update(name)
            return own.digest()

        def hashed(block: pl.Series) -> pl.Series:
            distinct = block.drop_nulls().unique()
            hashes = np.frombuffer(b"".join(map(digest, distinct.cast(pl.Binary).to_list())), ">i8").astype(np.int64)
            return block.replace_strict(distinct, pl.Series(hashes), default=None, return_dtype=pl.Int64)

        return by_blocks(names, hashed)

    def is_forgotten(self) -> pl.Expr:
        """What they did afterwards is new."""
        when = pl.coalesce("user", "session").replace_strict(self.forgotten, default=None, return_dtype=pl.Int64)
        return pl.col("timestamp").fill_null(0) <= when


@dataclass(frozen=True)
class Evidence:
    events: pl.DataFrame
    judgments: pl.DataFrame
    spans: pl.DataFrame

    @classmethod
    def none(cls) -> Evidence:
        return cls(pl.DataFrame(schema=EVENTS), pl.DataFrame(schema=JUDGMENTS), pl.DataFrame(schema=SPANS))

    def where(self, condition: pl.Expr) -> Evidence:
        return Evidence(self.events.filter(condition), self.judgments.filter(condition), self.spans.filter(condition))

    def ids(self) -> set[str]:
        return {*self.events["id"].unique(), *self.judgments["id"].unique()} - {NO_DOCUMENT}

    def grades(self) -> pl.DataFrame:
        """The judgments that stand: a later grade from one source replaces its earlier one."""
        return self.judgments.unique(_JUDGMENT_IDENTITY, keep="last", maintain_order=True)

    def labelled(self) -> dict[str, list[tuple[int, int, str]]]:
        """Each labelled query's spans. A later labelling replaces an earlier one."""
        latest = dict(self.spans.select("query", "spans").iter_rows())
        return {query: [tuple(span) for span in json.loads(spans)] for query, spans in sorted(latest.items())}

    def adding(self, table: Table, change: int, people: People) -> Evidence:
        """This evidence with a table's new rows. Those that it has already are counted in the table as skipped."""
        if table.kind == "judgments":
            return replace(self, judgments=pl.concat([self.judgments, self._new_judgments(table, change)]))
        if table.kind == "spans":
            return replace(self, spans=pl.concat([self.spans, self._new_spans(table, change)]))
        events = self._new_events(table, change, people)
        return replace(self, events=pl.concat([self.events, events]) if len(self.events) else events)

    def _new_spans(self, table: Table, change: int) -> pl.DataFrame:
        held = self.spans.unique("query", keep="last")
        new = table.frame.unique("query", keep="last", maintain_order=True).join(held, ["query", "spans"], "anti")
        return new.with_columns(change=change).select(SPANS.names()).cast(SPANS)

    def _new_judgments(self, table: Table, change: int) -> pl.DataFrame:
        table.skip(~pl.struct(_JUDGMENT_IDENTITY).is_last_distinct(), "graded again further down", "query")
        held = self.grades().select(*_JUDGMENT_IDENTITY, held="grade")
        table.frame = table.frame.join(held, _JUDGMENT_IDENTITY, "left", nulls_equal=True, maintain_order="left")
        table.skip(pl.col("grade") == pl.col("held"), "already counted")
        return table.frame.with_columns(change=change).select(JUDGMENTS.names()).cast(JUDGMENTS)

    def _new_events(self, table: Table, change: int, people: People) -> pl.DataFrame:
        """Like rows within one file are separate events. Across files, the file that has most of them stands."""
        for name in ("user", "session", "query_id"):
            is_given = table.frame[name].count()
            hashed = people.pseudonyms(table.frame[name]) if is_given else pl.lit(None, pl.Int64).alias(name)
            table.frame = table.frame.with_columns(hashed)
        if people.forgotten:
            table.skip(people.is_forgotten(), "its user was forgotten")
        # Only an event at one of the table's own times can be the same, so a day's file meets little of a long log.
        times = pl.col("timestamp").is_in(table.frame["timestamp"].implode(), nulls_equal=True)
        if len(self.events) and len(same := self.events.filter(times)):
            held = same.group_by(_EVENT_IDENTITY).agg(held=pl.col("count").sum())
            beyond = pl.col("count").cum_sum().over(_EVENT_IDENTITY, order_by=PLACE) - pl.col("held").fill_null(0)
            table.frame = table.frame.join(held, _EVENT_IDENTITY, "left", nulls_equal=True, maintain_order="left")
            table.frame = table.frame.with_columns(count=pl.min_horizontal("count", beyond))
            table.skip(pl.col("count") <= 0, "already counted")
        return table.frame.with_columns(change=change).select(EVENTS.names()).cast(EVENTS)
