"""The calls of `Index` that answer queries."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from querybag.encoders.pictures import read_picture
from querybag.engines.naming import Naming
from querybag.index.batches import answered
from querybag.retrieval.nearest import VectorLane
from querybag.schema.errors import InputError
from querybag.schema.packing import unpacked_results, unpacked_understanding
from querybag.schema.progress import Progress, reporting
from querybag.schema.reports import Status
from querybag.schema.requests import Options, Request, checked_count, checked_query
from querybag.schema.results import Bag, Comparison, Explanation, Hit, Results, Understanding
from querybag.schema.settings import ENGINE_MODES, MAX_FACET_SIZE, MAX_RESULTS, MODES
from querybag.search import likeness, recalling
from querybag.search.batch import Batch
from querybag.search.following import Follower
from querybag.search.replica import Replica, is_bundle
from querybag.search.reranking import rerank
from querybag.search.searcher import Searcher
from querybag.store.folder import Store

if TYPE_CHECKING:
    from querybag.front.front import Front

PathLike = str | os.PathLike[str]
Ids = str | Iterable[str]


class Asking:
    def __init__(self, path: PathLike, front: "Front | None" = None, lane: VectorLane | None = None) -> None:
        self._store, self._front = Store(path), front
        self._source = Replica(self._store.path, lane) if is_bundle(self._store.path) else Follower(self._store, lane)
        self._searcher = self._source.searcher
        self._searcher()
        self.modes = (*(MODES if isinstance(self._source, Follower) else ["best"]), *(ENGINE_MODES if front else ()))
        """Those that `search` takes."""

    def __len__(self) -> int:
        return self.status().documents

    def search(
        self,
        query: str = "",
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        image: PathLike | bytes | Sequence[float] | np.ndarray | None = None,
        filter: Mapping[str, Any] | None = None,
        facets: Collection[str] | None = None,
        facet_size: int = MAX_FACET_SIZE,
        sort: str | Collection[str] | None = None,
        collapse: bool = True,
        highlight: bool = False,
        explain: bool = False,
        language: str | None = None,
        without: Collection[str] = (),
        model: int | None = None,
        engine_query: Mapping[str, Any] | None = None,
    ) -> Results:
        """The `k` best documents from `offset` on. An empty query browses the catalog.

        `sort` names fields, each with "-" before it for the highest first. `language` is found from the query's
        words if not given. `without` switches off parts of the search, such as "spelling" for "search instead for
        what I typed". `model` is the version of a kept model. `image` is a picture's file, bytes or vector.
        """
        request = Request(
            query,
            k,
            offset,
            mode,
            filter,
            facets,
            facet_size,
            sort,
            collapse,
            highlight,
            explain,
            language,
            without,
            engine_query,
        )
        if image is not None:
            return likeness.by_picture(self._own(request, model), request, _picture(image))
        if self._front and mode in ("best", *ENGINE_MODES):
            return self._front.search(self._searcher(model), request)
        return self._own(request, model).search(request)

    def similar(
        self, id: str, k: int = 10, offset: int = 0, *, model: int | None = None, **options: Unpack[Options]
    ) -> Results:
        """The documents that are most like one, by their vectors: of their text, attributes and picture."""
        request = Request("", k, offset, **options)
        return likeness.similar(self._own(request, model), request, checked_ids([id])[0])

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        model: int | None = None,
        progress: Progress | bool = False,
        **options: Unpack[Options],
    ) -> list[Results]:
        """What `search` gives for each query, in order. A long list is spread over the cores."""
        arguments = {"k": k, "offset": offset, "mode": mode, "model": model, **options}
        return self._many(queries, "search", arguments, unpacked_results, progress)

    def explain(
        self,
        query: str,
        id: str,
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        model: int | None = None,
        **options: Unpack[Options],
    ) -> Explanation:
        """Why a document stands where it does in this search, or the stage that lost it."""
        request = Request(query, k, offset, mode, **options)
        return self._own(request, model).explain(request, str(id))

    def understand(self, query: str, *, language: str | None = None, model: int | None = None) -> Understanding:
        """What a query means: its spelling, vector, specificity, categories, entities and equivalents."""
        request = Request(query, language=language)
        if self._front:
            return self._front.understand(self._searcher(model), request)
        searcher = self._own(request, model)
        return searcher.reader.understand(request, Naming.assumed(searcher.generation.settings))

    def understand_many(
        self, queries: Iterable[str], *, language: str | None = None, progress: Progress | bool = False
    ) -> list[Understanding]:
        """What `understand` gives for each query, in order."""
        return self._many(queries, "understand", {"language": language}, unpacked_understanding, progress)

    def compare(self, query: str, other: str, *, language: str | None = None) -> Comparison:
        """How similar two queries' bags are, and whether that makes them equivalent."""
        return self._follower.searcher().reader.compare((checked_query(query), checked_query(other)), language)

    def suggest(self, typed: str, k: int = 10) -> list[str]:
        """At most `k` queries that complete what has been typed, best first."""
        return recalling.suggestions(self._searcher(), checked_query(typed), checked_count("k", k, MAX_RESULTS))

    def rerank(
        self,
        query: str,
        ids: Iterable[str | Mapping[str, Any]],
        *,
        language: str | None = None,
        model: int | None = None,
    ) -> Results:
        """Order another engine's hits: ids, or dicts of an id and fields. All of them come back."""
        from querybag.front.candidates import searcher_over
        from querybag.inputs.catalog import read_candidates

        searcher, given = self._searcher(model), list(ids) if isinstance(ids, Iterator) else ids
        request, candidates = Request(query, language=language), read_candidates(given, searcher.generation.settings)
        if isinstance(self._source, Replica):
            sources = [hit.get("fields", hit) if isinstance(hit, Mapping) else None for hit in given]
            searcher = searcher_over([Hit(id_, 0.0, fields, {}) for id_, fields in candidates], sources, searcher)
        return rerank(searcher, request, candidates)

    def bag(self, query: str, *, language: str | None = None, model: int | None = None) -> Bag | None:
        """The query's observed bag, or None if it has no clicks and no relevant judgment."""
        return recalling.bag_of(self._searcher(model), checked_query(query), language)

    def queries_of(self, id: str, *, inferred: bool = False) -> dict[str, float]:
        """A document's bag of queries, each with its share, largest first; or the one that `enrich` `inferred`."""
        memory = self._searcher().interpreter.model.memory
        return memory.adopted.queries_of(str(id), memory.bags) if inferred else memory.bags.queries_of(str(id))

    def documents(self, ids: Ids) -> dict[str, dict[str, Any]]:
        """The fields of those that are in the catalog."""
        generation = self._follower.view().generation
        rows = generation.rows_of(checked_ids(ids))
        return dict(zip(generation.documents.ids.take(rows), generation.fields_of(rows), strict=True))

    def status(self) -> Status:
        """How many documents there are, their fields, and the kept models."""
        return self._source.status()

    @property
    def has_rerankers(self) -> bool:
        """Whether the live model has a slower tier."""
        return self._searcher().snapshot.model.tier.is_used

    @property
    def _follower(self) -> Follower:
        if isinstance(self._source, Replica):
            raise InputError(
                f"{self._store.path.name}: a bundle is read-only and has no documents. "
                "Open it with an engine to search; for all else, use the index that it was exported from."
            )
        return self._source

    def _many[Result](
        self,
        queries: Iterable[str],
        name: str,
        arguments: dict[str, Any],
        unpacked: Callable[[Any], Result],
        progress: Progress | bool,
    ) -> list[Result]:
        task = None if self._front or self._searcher().snapshot.lane else (self._store.path, name, arguments)
        with reporting(progress) as report:
            listed, ask = listed_queries(queries), self._asker(name, arguments)
            return answered(listed, ask, task, unpacked, f"{name.capitalize()}ing", report)

    def _asker(self, name: str, arguments: dict[str, Any]) -> Callable[[list[str]], list[Any]]:
        """One of the calls, for several queries at a time."""
        if self._front or "image" in arguments:
            return lambda queries: [getattr(self, name)(query, **arguments) for query in queries]
        options = {key: value for key, value in arguments.items() if key != "model"}
        batch = Batch(self._own(Request("", **options), arguments.get("model")).snapshot)
        return lambda queries: getattr(batch, name)([Request(query, **options) for query in queries])

    def _own(self, request: Request, model: int | None) -> Searcher:
        """For a request that the index answers by itself."""
        if request.mode in ENGINE_MODES or request.engine_query is not None:
            raise InputError(
                f"engine_query and the modes {', '.join(ENGINE_MODES)} are for a search through an engine."
            )
        return self._follower.searcher(model)


def _picture(image: object) -> bytes | np.ndarray:
    if isinstance(image, str | os.PathLike | bytes):
        return image if isinstance(image, bytes) else read_picture(image)
    with suppress(TypeError, ValueError):
        if np.isfinite(vector := np.array(image, np.float32)).all():
            return vector
    raise InputError("image: give a picture's path or bytes, or its vector as a list of numbers.")


def checked_ids(ids: Ids) -> list[str]:
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | Mapping) else [ids]
    if not all(isinstance(id_, str) or hasattr(id_, "__index__") for id_ in listed):
        raise InputError("Give an id as a string, or several as a list of strings.")
    return [str(id_).encode(errors="replace").decode().strip() for id_ in listed]


def listed_queries(queries: Iterable[str]) -> list[str]:
    if isinstance(queries, str):
        raise InputError("queries is one string. Give a list of them, or use the call that takes one query.")
    return list(queries)
