"""`Index`, and the two ways to get one."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, reporting, silent, tracked
from querybag.schema.reports import Enrichment, Evaluation, Insights, Training
from querybag.schema.results import Bag, Comparison, Results, Understanding
from querybag.schema.settings import MAX_INSIGHTS, MAX_QUERY_CHARACTERS, MAX_RESULTS, MODES, PARTS
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Snapshot
from querybag.store.folder import Store

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.inputs.config import Config
    from querybag.inputs.sources import Source

PathLike = str | os.PathLike[str]


def build(
    path: PathLike,
    catalog: "Source",
    *,
    clicks: "Source" = None,
    judgments: "Source" = None,
    history: "Source" = None,
    spans: "Source" = None,
    config: "Config | None" = None,
    encoder: PathLike | None = None,
    language: str | None = None,
    seed: int | None = None,
    progress: Progress | bool = False,
) -> "Index":
    """Build an index in the folder `path`. What the build found is in the result's `training`.

    `history` gives products that have left the catalog, so that their clicks still teach, and `spans` labelled
    entities. `encoder`, `language` and `seed` override the config. `progress` is True for bars on standard error,
    or a callback.
    """
    from querybag.inputs.config import read_settings
    from querybag.pipeline.building import build_index

    settings = read_settings(config, encoder=encoder, language=language, seed=seed)
    with reporting(progress) as report:
        training = build_index(Store(path), catalog, judgments, clicks, history, spans, settings, report)
    index = Index(path)
    index.training = training
    return index


def open(path: PathLike) -> "Index":
    """Open the index in the folder `path`."""
    return Index(path)


class Index:
    """A built index. It answers from what was live when it was opened or last trained, and from any thread."""

    def __init__(self, path: PathLike) -> None:
        self._store = Store(path)
        self._searcher = self._live()
        self.training: Training | None = None
        """The outcome of the `build` or `train` that this object last ran."""

    def __len__(self) -> int:
        return len(self._searcher.generation)

    def __repr__(self) -> str:
        return f"<querybag.Index {str(self._store.path)!r}: {len(self):,} documents>"

    def search(
        self,
        query: str,
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        language: str | None = None,
        without: Collection[str] = (),
    ) -> Results:
        """The `k` best documents from `offset` on. `language` is found from the query's words if not given.

        `without` switches off parts of the search, such as "spelling" for "search instead for what I typed".
        """
        parts = [without] if isinstance(without, str) else list(without)
        if any(part not in PARTS for part in parts):
            raise InputError(f"without is {without!r}. Use any of: {', '.join(PARTS)}.")
        if mode not in MODES:
            raise InputError(f"mode is {mode!r}. Use one of: {', '.join(MODES)}.")
        if not all(isinstance(n, Integral) and n >= 0 for n in (k, offset)) or k + offset > MAX_RESULTS:
            raise InputError(f"k and offset must be whole numbers from 0, and at most {MAX_RESULTS:,} together.")
        return self._searcher.search(_checked(query), int(k), int(offset), mode, language, parts)

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        language: str | None = None,
        without: Collection[str] = (),
        progress: Progress | bool = False,
    ) -> list[Results]:
        """What `search` gives for each query, in order."""
        with reporting(progress) as report:
            listed = tracked(_listed(queries), "Searching", report)
            return [self.search(query, k, offset, mode, language=language, without=without) for query in listed]

    def understand(self, query: str, *, language: str | None = None) -> Understanding:
        """What a query means: its spelling, vector, specificity, categories, entities and equivalents."""
        return self._searcher.understand(_checked(query), language)

    def understand_many(
        self, queries: Iterable[str], *, language: str | None = None, progress: Progress | bool = False
    ) -> list[Understanding]:
        """What `understand` gives for each query, in order."""
        with reporting(progress) as report:
            listed = tracked(_listed(queries), "Understanding", report)
            return [self.understand(query, language=language) for query in listed]

    def compare(self, query: str, other: str, *, language: str | None = None) -> Comparison:
        """How similar two queries' bags are, and whether that makes them equivalent."""
        return self._searcher.compare((_checked(query), _checked(other)), language)

    def suggest(self, typed: str, k: int = 10) -> list[str]:
        """At most `k` queries that complete what has been typed, best first."""
        return self._searcher.snapshot.model.suggestions.complete(_checked(typed), _count("k", k, MAX_RESULTS))

    def rerank(self, query: str, ids: Iterable[str | Mapping[str, Any]], *, language: str | None = None) -> Results:
        """Order another engine's hits: ids, or dicts of an id and fields. All of them come back."""
        from querybag.inputs.catalog import read_candidates

        searcher = self._searcher
        return searcher.rerank(_checked(query), read_candidates(ids, searcher.generation.settings), language)

    def bag(self, query: str, *, language: str | None = None) -> Bag | None:
        """The query's observed bag, or None if it has no clicks and no relevant judgment."""
        interpreter = self._searcher.interpreter
        wording = interpreter.read(_checked(query), language)
        row, bags = interpreter.bag_row(wording.typed, wording.language), interpreter.model.memory.bags
        return bags.describe(row) if row >= 0 and bags.evidence[row] else None

    def queries_of(self, id: str, *, inferred: bool = False) -> dict[str, float]:
        """A document's bag of queries, each with its share, largest first; or the one that `enrich` `inferred`."""
        memory = self._searcher.interpreter.model.memory
        return memory.adopted.queries_of(str(id), memory.bags) if inferred else memory.bags.queries_of(str(id))

    def train(
        self,
        *,
        clicks: "Source" = None,
        judgments: "Source" = None,
        spans: "Source" = None,
        publish: bool = True,
        force: bool = False,
        progress: Progress | bool = False,
    ) -> Training:
        """Add evidence and learn again; no document is embedded.

        A model that is worse than the live one is refused, unless `force` is set. Without `publish`, nothing changes.
        """
        from querybag.pipeline.training import train_index

        with reporting(progress) as report:
            self.training = train_index(self._store, judgments, clicks, spans, report, publish=publish, force=force)
        self._searcher = self._live()
        return self.training

    def evaluate(
        self,
        *,
        judgments: "Source" = None,
        clicks: "Source" = None,
        report: PathLike | None = None,
        trec: PathLike | None = None,
        progress: Progress | bool = False,
    ) -> Evaluation:
        """Measure every mode. `report` names an HTML file to write, and `trec` a folder for TREC runs."""
        from querybag.evaluation.files import evaluate_feedback

        with reporting(progress) as callback:
            evaluation = evaluate_feedback(self._searcher, judgments, clicks, callback)
        self.save_evaluation(evaluation, report=report, trec=trec)
        return evaluation

    def save_evaluation(
        self, evaluation: Evaluation, *, report: PathLike | None = None, trec: PathLike | None = None
    ) -> None:
        """Write the files of an evaluation, such as `training.held_out`."""
        from querybag.evaluation.insights import find_insights
        from querybag.evaluation.report import SHOWN_QUERIES, write_report
        from querybag.evaluation.trec import write_trec

        with _writing():
            if report is not None:
                insights = find_insights(self._searcher, SHOWN_QUERIES, silent)
                write_report(evaluation, insights, self._store.path.name, self._searcher.generation.title_of, report)
            if trec is not None:
                write_trec(evaluation, trec)

    def enrich(
        self, *, out: PathLike | None = None, publish: bool = True, progress: Progress | bool = False
    ) -> Enrichment:
        """Fill in missing values, list wrong ones and duplicates, and give unclicked documents a bag of queries.

        `out` names a folder for CSV files. Without `publish`, the index does not change.
        """
        from querybag.evaluation.sheets import write_sheets
        from querybag.pipeline.enriching import enrich_index

        with _writing():
            if out is not None:
                Path(out).mkdir(parents=True, exist_ok=True)  # before the work, not after
            with reporting(progress) as report:
                enrichment = enrich_index(self._store, report, publish=publish)
            self._searcher = self._live()
            if out is not None:
                write_sheets(enrichment, out)
        return enrichment

    def insights(
        self,
        limit: int = 1000,
        *,
        out: PathLike | None = None,
        report: PathLike | None = None,
        progress: Progress | bool = False,
    ) -> Insights:
        """Broad, failing and zero-result queries, equivalence classes and synonyms: at most `limit` of each.

        `out` names a folder for CSV files, and `report` an HTML file.
        """
        from querybag.evaluation.insights import find_insights
        from querybag.evaluation.report import write_insights
        from querybag.evaluation.sheets import write_sheets

        with reporting(progress) as callback:
            insights = find_insights(self._searcher, _count("limit", limit, MAX_INSIGHTS), callback)
        with _writing():
            if out is not None:
                write_sheets(insights, out)
            if report is not None:
                write_insights(insights, self._store.path.name, report)
        return insights

    def _live(self) -> Searcher:
        return Searcher(Snapshot.load(self._store, self._store.live()))


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: cannot write it ({error.strerror}). Choose another path.") from error


def _count(name: str, count: int, most: int) -> int:
    if not isinstance(count, Integral) or not 0 <= count <= most:
        raise InputError(f"{name} is {count!r}. Give a whole number from 0 to {most:,}.")
    return int(count)


def _listed(queries: Iterable[str]) -> list[str]:
    if isinstance(queries, str):
        raise InputError("queries is one string. Give a list of them, or use the call that takes one query.")
    return list(queries)


def _checked(query: str) -> str:
    if not isinstance(query, str):
        raise InputError(f"A query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"The query has {len(query):,} characters. The limit is {MAX_QUERY_CHARACTERS:,}.")
    return query.encode(errors="replace").decode()
