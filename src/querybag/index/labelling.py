"""The calls of `Index` that have a model write labels. They change nothing in the index."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from querybag.index.asking import Asking, PathLike, listed_queries
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, reporting
from querybag.schema.reports import Labelled
from querybag.schema.requests import checked_count, checked_query
from querybag.schema.settings import MAX_CALLS, MAX_RERANK_DEPTH

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.evaluation.experiment import System
    from querybag.pipeline.labelling import Labeller

_MOST = 10**9


class Labelling(Asking):
    """`endpoint` is the address of an OpenAI-compatible API, and `options` go into each request to it. Its replies
    are kept beside `out`, so after `max_calls` or a failure the same call goes on from where it stopped."""

    def judge(
        self,
        queries: Iterable[str],
        out: PathLike,
        *,
        model: str | None = None,
        endpoint: str | None = None,
        pool: Sequence[PathLike] = ("best",),
        depth: int = 10,
        max_calls: int = MAX_CALLS,
        options: Mapping[str, Any] | None = None,
        progress: Progress | bool = False,
    ) -> Labelled:
        """Grade the first `depth` hits for each query with a cross-encoder or a language model, into a judgments file.

        `pool` names the systems whose hits are graded, which are then compared: a mode, a mode of a kept model such
        as "best@3", or a file of queries and ids.
        """
        from querybag.pipeline.labelling import judge

        asked = list(dict.fromkeys(filter(None, (checked_query(query).strip() for query in listed_queries(queries)))))
        depth, names = checked_count("depth", depth, MAX_RERANK_DEPTH), [pool] if isinstance(pool, str) else pool
        if not (asked and names and depth):
            raise InputError("Nothing to judge. Give queries, a system to pool and a depth above 0.")
        systems = {name: self._system(name, asked, depth) for name in map(str, names)}
        with reporting(progress) as report:
            by = _labeller(out, model, endpoint, max_calls, options)
            return judge(self._follower.view().generation, asked, systems, depth, by, report)

    def invent(
        self,
        out: PathLike,
        *,
        model: str,
        endpoint: str,
        documents: int = 500,
        each: int = 3,
        max_calls: int = MAX_CALLS,
        options: Mapping[str, Any] | None = None,
        progress: Progress | bool = False,
    ) -> Labelled:
        """Write `each` queries for a sample of the documents, into a judgments file."""
        from querybag.pipeline.labelling import invent

        counts = checked_count("documents", documents, _MOST), checked_count("each", each, 20) or 1
        with reporting(progress) as report:
            by = _labeller(out, model, endpoint, max_calls, options)
            return invent(self._follower.view().generation, *counts, by, report)

    def describe(
        self,
        out: PathLike,
        *,
        model: str,
        endpoint: str,
        documents: int = 500,
        categories: Iterable[str] = (),
        max_calls: int = MAX_CALLS,
        options: Mapping[str, Any] | None = None,
        progress: Progress | bool = False,
    ) -> Labelled:
        """Write a category and a short description for a sample of the documents that lack one, for `enrich`."""
        from querybag.pipeline.labelling import describe

        count, names = checked_count("documents", documents, _MOST), listed_queries(categories)
        with reporting(progress) as report:
            by = _labeller(out, model, endpoint, max_calls, options)
            return describe(self._follower.view().generation, count, names, by, report)

    def _system(self, name: str, queries: list[str], depth: int) -> "System":
        from querybag.inputs.rankings import rankings_of, read_run

        mode, _, version = name.partition("@")
        if mode in self.modes and (version.isdecimal() or not version):
            model = int(version) if version else None
            return lambda case: [hit.id for hit in self.search(case.query, depth, mode=mode, model=model).hits]
        if not Path(name).is_file():
            raise InputError(f"pool: {name!r} is neither a file nor a mode ({', '.join(self.modes)}).")
        generation = self._follower.view().generation
        rankings = rankings_of(read_run(name, generation.settings))
        if not len(generation.rows_of(id_ for query in queries for id_ in rankings.get(query, ()))):
            raise InputError(f"{name}: it has no id of the catalog for any of the queries. Check both columns.")
        return lambda case: rankings.get(case.query, [])


def _labeller(
    out: PathLike, model: str | None, endpoint: str | None, calls: int, options: Mapping[str, Any] | None
) -> "Labeller":
    from querybag.pipeline.labelling import Labeller

    if not isinstance(options, Mapping | None):
        raise InputError("options must be a dict of what to add to each request.")
    return Labeller(out, model, endpoint, checked_count("max_calls", calls, _MOST), options or {})
