"""The documents' vectors in a PostgreSQL table, and that table as the vector lane. Logins are libpq's business."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from querybag.retrieval.conditions import Condition, Exists, Joined, Not, Within
from querybag.retrieval.fields import steps_of
from querybag.retrieval.values import listed
from querybag.schema.errors import ConfigError, EngineError, needing

if TYPE_CHECKING:
    from psycopg import Connection

DEFAULT_TABLE = "querybag"
CONNECT_SECONDS, QUERY_MILLISECONDS = 5, 5000
SEARCH_BREADTH = 300  # HNSW's ef_search
_MARK = "querybag space "
_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}

Row = tuple[str, dict[str, Any], np.ndarray]  # id, fields, vector


class Table:
    def __init__(self, address: str) -> None:
        """The table's name follows a "#"."""
        with needing("postgres"):
            import psycopg
        self._psycopg, (self._server, _, table) = psycopg, address.partition("#")
        if not address.startswith(("postgresql://", "postgres://")):
            raise ConfigError("That is no PostgreSQL address. Give one such as postgresql://user@host/database#table.")
        if re.search(r"://[^@]*:[^@]*@|password=", address):
            raise ConfigError("The database's address has a password in it. Put it in PGPASSWORD or ~/.pgpass.")
        self._name, self.address = table or DEFAULT_TABLE, address
        self._table, self._own = psycopg.sql.Identifier(self._name).as_string(), threading.local()

    def replace(self, rows: Iterable[Row], kinds: dict[str, str], space: str, dimensions: int) -> None:
        """In one transaction. Readers have the old table until the new one is whole, with its indexes."""
        sql, table = self._psycopg.sql, self._table
        new = sql.Identifier(f"querybag_{np.random.default_rng().integers(2**62):x}").as_string()
        with self._explained(), self._psycopg.connect(self._server, connect_timeout=CONNECT_SECONDS) as database:
            if (held := self._space(database)) is not None and not held.startswith(_MARK):
                raise EngineError(self.address, f"querybag did not make the table {self._name!r}. Name another.")
            database.execute("CREATE EXTENSION IF NOT EXISTS vector")
            database.execute(
                f"CREATE TABLE {new} (id text PRIMARY KEY, fields jsonb NOT NULL, labels text[] NOT NULL, "
                f"numbers jsonb NOT NULL, embedding vector({dimensions:d}) NOT NULL)"
            )
            with database.cursor().copy(f"COPY {new} FROM STDIN") as copy:
                for id_, fields, vector in rows:
                    copy.write_row((id_, *_cells(id_, fields, kinds), _written(vector)))
            database.execute("SET LOCAL maintenance_work_mem = '512MB'")
            database.execute(f"CREATE INDEX ON {new} USING hnsw (embedding vector_ip_ops)")
            database.execute(f"CREATE INDEX ON {new} USING gin (labels)")
            database.execute(f"ANALYZE {new}")
            database.execute(f"COMMENT ON TABLE {new} IS {sql.Literal(_MARK + space).as_string()}")
            database.execute(f"DROP TABLE IF EXISTS {table}")
            database.execute(f"ALTER TABLE {new} RENAME TO {table}")

    def nearest(self, space: str, vector: np.ndarray, count: int, condition: Condition | None) -> dict[str, float]:
        """The ids of the nearest that meet the condition, with their cosines: as many as there are, up to `count`."""
        values: list[Any] = [_written(vector)]
        where = _where(condition, values) if condition else "true"
        table = self._table.replace("%", "%%")
        select = f"SELECT id, embedding <#> %s::vector AS distance FROM {table} WHERE {where}"
        with self._explained():
            database = self._connection(space)
            found = database.execute(f"{select} ORDER BY distance LIMIT {count:d}", values).fetchall()
            if len(found) < count:  # the graph gives up under a narrow filter; a scan does not
                exact = (
                    f"WITH passing AS MATERIALIZED ({select}) SELECT * FROM passing ORDER BY distance LIMIT {count:d}"
                )
                found = database.execute(exact, values).fetchall()
        return {id_: -distance for id_, distance in found}

    def _connection(self, space: str) -> Connection[Any]:
        """One for each thread. The table's space is read each time, as another export may have replaced it."""
        database = getattr(self._own, "database", None)
        try:
            held = self._space(database) if database else None
        except self._psycopg.OperationalError:  # the server was restarted
            database = None
        if database is None:
            database = self._own.database = self._psycopg.connect(
                self._server, connect_timeout=CONNECT_SECONDS, autocommit=True
            )
            database.execute(f"SET statement_timeout = {QUERY_MILLISECONDS}; SET hnsw.ef_search = {SEARCH_BREADTH}")
            database.execute("SET plan_cache_mode = force_custom_plan")  # a filter's width decides the plan
            version = (
                "SELECT string_to_array(extversion, '.')::int[] >= '{0,8}' FROM pg_extension WHERE extname = 'vector'"
            )
            if database.execute(version).fetchone() == (True,):  # it can then search on until a filter is met
                database.execute("SET hnsw.iterative_scan = relaxed_order")
            held = self._space(database)
        if held != _MARK + space:
            fault = "there is no such table" if held is None else "its vectors are not from this index's encoder"
            raise EngineError(self.address, f"{fault}. Run `querybag export --postgres`.")
        return database

    def _space(self, database: Connection[Any]) -> str | None:
        ask = "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass(%s)"
        return next((comment for (comment,) in database.execute(ask, [self._table])), None)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            raise EngineError(self.address, f"{' '.join(str(error).split())[:300]}") from error


def _written(vector: np.ndarray) -> str:
    return str(vector.astype(np.float64).round(6).tolist())


def _label(field: str, key: object = "") -> str:
    return f"{field}={key}"


def _cells(id_: str, fields: dict[str, Any], kinds: dict[str, str]) -> tuple[str, list[str], str]:
    """Labels are the keys that querybag's own filters go by, so both pass the same documents."""
    own = {name: listed((fields | {"id": id_}).get(name)) for name in kinds}
    labels = [_label(name) for name in kinds if own[name]]
    for name, kind in kinds.items():
        labels += [_label(name, key) for value in own[name] if kind != "number" for key, _ in steps_of(kind, value)]
    numbers = {name: own[name] for name, kind in kinds.items() if kind == "number"}
    return json.dumps(fields).replace("\\u0000", "\\u0020"), labels, json.dumps(numbers)  # jsonb holds no NUL


def _where(condition: Condition, values: list[Any]) -> str:
    """Its parameters are added to `values`."""
    if isinstance(condition, Not):
        return f"NOT {_where(condition.part, values)}"
    if isinstance(condition, Joined):
        parts = [_where(part, values) for part in condition.parts] or [str(condition.every)]
        return f"({(' AND ' if condition.every else ' OR ').join(parts)})"
    if isinstance(condition, Exists):
        values.append([_label(condition.field)])
    elif isinstance(condition, Within) or condition.kind == "number":
        bounds = condition.bounds if isinstance(condition, Within) else {}
        tests = [f"amount::float8 {_SIGNS[key]} %s" for key in bounds] or ["amount::float8 = ANY(%s)"]
        values += [condition.field, *(bounds.values() if isinstance(condition, Within) else [condition.values])]
        return f"EXISTS (SELECT FROM jsonb_array_elements(numbers -> %s::text) AS amount WHERE {' AND '.join(tests)})"
    else:
        steps = (steps_of(condition.kind, value) for value in condition.values)
        values.append([_label(condition.field, own[-1][0]) for own in steps if own])
    return "(labels && %s::text[])"
