"""`Index`, and the two ways to get one."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from querybag.engines.engine import Engine
from querybag.engines.naming import Naming
from querybag.engines.pgvector import Table
from querybag.front.candidates import searcher_over
from querybag.front.front import Front
from querybag.inputs.toml import Toml
from querybag.retrieval.lanes import VectorLane
from querybag.schema.errors import InputError, StoreError
from querybag.schema.progress import Progress, reporting, silent, tracked
from querybag.schema.reports import (
    Enrichment,
    Evaluation,
    Forgotten,
    Grades,
    InputReport,
    Insights,
    Status,
    Synced,
    Training,
    Update,
)
from querybag.schema.requests import Options, Request, checked_count, checked_query
from querybag.schema.results import Bag, Comparison, Explanation, Hit, Results, Understanding
from querybag.schema.settings import ENGINE_MODES, ENGINE_SECONDS, MAX_FACET_SIZE, MAX_INSIGHTS, MAX_RESULTS, MODES
from querybag.search import recalling
from querybag.search.following import Follower
from querybag.search.replica import Replica, is_bundle
from querybag.search.reranking import rerank
from querybag.search.searcher import Searcher
from querybag.store.folder import Store

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.inputs.sources import Source

PathLike = str | os.PathLike[str]
Ids = str | Iterable[str]


def build(
    path: PathLike,
    catalog: "Source",
    *,
    clicks: "Source" = None,
    judgments: "Source" = None,
    history: "Source" = None,
    spans: "Source" = None,
    config: Toml | None = None,
    rules: Toml | None = None,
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
        training = build_index(Store(path), catalog, judgments, clicks, history, spans, rules, settings, report)
    index = Index(path)
    index.training = training
    return index


def open(
    path: PathLike,
    *,
    engine: str | None = None,
    policy: str = "first",
    engine_query: Mapping[str, Any] | None = None,
    timeout: float = ENGINE_SECONDS,
    vectors: str | None = None,
) -> "Index":
    """Open the index, or the bundle, in the folder `path`.

    With `engine`, the address of an OpenSearch or Elasticsearch index, searches take their candidates from there.
    `engine_query` is the site's own search, with "{query}" for the text. `vectors` is the address of a PostgreSQL
    table that `export` has filled, to use as the vector lane.
    """
    front = None if engine is None else Front(Engine(engine, timeout), policy, engine_query)
    return Index(path, front, None if vectors is None else Table(vectors).nearest)


class Index:
    """A built index. Each call sees every change that any process has made, and may come from any thread."""

    def __init__(self, path: PathLike, front: Front | None = None, lane: VectorLane | None = None) -> None:
        self._store, self._front = Store(path), front
        self._source = Replica(self._store.path, lane) if is_bundle(self._store.path) else Follower(self._store, lane)
        self._searcher = self._source.searcher
        self._searcher()
        self.modes = (*(MODES if isinstance(self._source, Follower) else ["best"]), *(ENGINE_MODES if front else ()))
        """Those that `search` takes."""
        self.training: Training | None = None
        """The outcome of the `build` or `train` that this object last ran."""

    def __len__(self) -> int:
        return self.status().documents

    def __repr__(self) -> str:
        return f"<querybag.Index {str(self._store.path)!r}: {len(self):,} documents>"

    def search(
        self,
        query: str,
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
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
        what I typed". `model` is the version of a kept model.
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
        if self._front and mode in ("best", *ENGINE_MODES):
            return self._front.search(self._searcher(model), request)
        return self._own(request, model).search(request)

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
        """What `search` gives for each query, in order."""
        with reporting(progress) as report:
            listed = tracked(_listed(queries), "Searching", report)
            return [self.search(query, k, offset, mode, model=model, **options) for query in listed]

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
        with reporting(progress) as report:
            listed = tracked(_listed(queries), "Understanding", report)
            return [self.understand(query, language=language) for query in listed]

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
        rows = generation.rows_of(_ids(ids))
        return dict(zip(generation.documents.ids.take(rows), generation.fields_of(rows), strict=True))

    def status(self) -> Status:
        """How many documents there are, their fields, and the kept models."""
        return self._source.status()

    def upsert(self, documents: "Source", *, compact: bool = True, progress: Progress | bool = False) -> Update:
        """Add or replace documents, all or none. A row with no title changes only the fields that it gives.

        Once enough have changed, this call also compacts the index, unless `compact` is false.
        """
        from querybag.pipeline.updating import upsert

        with reporting(progress) as report:
            update = upsert(self._follower, documents, report)
            self._tidy(compact, report)
        return update

    def delete(self, ids: Ids, *, compact: bool = True) -> Update:
        """Take documents out of the catalog. Their evidence still teaches; `forget` erases that too."""
        from querybag.pipeline.updating import delete

        update = delete(self._follower, _ids(ids))
        self._tidy(compact, silent)
        return update

    def compact(self, *, progress: Progress | bool = False) -> bool:
        """Fold the changed documents into the mapped files now. False if there are none, or if a train will."""
        from querybag.pipeline.compacting import compact

        with reporting(progress) as report:
            return compact(self._follower, report)

    def record(self, *, clicks: "Source" = None, judgments: "Source" = None) -> list[InputReport]:
        """Store events or grades for the next `train`. An event with no timestamp happened now."""
        from querybag.pipeline.recording import record

        return record(self._follower.store, judgments, clicks, self._follower.view().generation.settings)

    def grades(self, query: str, *, source: str = "") -> Grades:
        """The grades that one source has given for a query as it was typed, trained on or not."""
        from querybag.pipeline.recording import grades_of

        return grades_of(self._follower.store, checked_query(query).strip(), checked_query(source))

    def forget(
        self, *, user: Ids = (), session: Ids = (), document: Ids = (), progress: Progress | bool = False
    ) -> Forgotten:
        """Erase the events of users or sessions, or documents with their evidence. The next `train` unlearns them."""
        from querybag.pipeline.forgetting import forget

        users, sessions, ids = map(_ids, (user, session, document))
        if not users + sessions + ids:
            raise InputError("Nothing to forget. Name a user, a session or a document.")
        with reporting(progress) as report:
            return forget(self._follower, users, sessions, ids, report)

    def set_rules(self, rules: Toml) -> list[str]:
        """Replace the rules with those of a TOML file or a dict. Returns the ids in them that the catalog lacks."""
        from querybag.inputs.rules import read_rules
        from querybag.pipeline.publishing import set_rules

        read = read_rules(rules, self._follower.view().generation.settings)
        with self._follower.store.database("write") as database, database.changing():
            set_rules(database, read)
        named = {id_ for rule in read.queries for id_ in (*rule.pin, *rule.bury, *rule.hide)}
        return sorted(named - self.documents(named).keys())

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
            self.training = train_index(self._follower, judgments, clicks, spans, report, publish=publish, force=force)
        return self.training

    def rollback(self, version: int | None = None) -> int:
        """Make the previous model live, or any that is kept, and return its version. The catalog stays as it is."""
        from querybag.pipeline.publishing import roll_back

        return roll_back(self._follower.store, version)

    def evaluate(
        self,
        *,
        judgments: "Source" = None,
        clicks: "Source" = None,
        model: int | None = None,
        report: PathLike | None = None,
        trec: PathLike | None = None,
        progress: Progress | bool = False,
    ) -> Evaluation:
        """Measure every mode, and compare the variants that clicks name. With no input, the recorded events are used.

        `report` names an HTML file to write, and `trec` a folder for TREC runs.
        """
        from querybag.evaluation.files import evaluate_feedback, evaluate_recorded

        with reporting(progress) as callback:
            if judgments is None and clicks is None:
                evaluation = evaluate_recorded(self._searcher(model), self._follower.store, callback, self._front)
            else:
                evaluation = evaluate_feedback(
                    self._searcher(model) if self._front else self._follower.searcher(model),
                    judgments,
                    clicks,
                    callback,
                    self._front,
                )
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
                searcher = self._searcher()
                insights = find_insights(searcher, SHOWN_QUERIES, silent)
                write_report(evaluation, insights, self._store.path.name, searcher.generation.title_of, report)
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
                enrichment = enrich_index(self._follower, report, publish=publish)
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
            insights = find_insights(self._follower.searcher(), checked_count("limit", limit, MAX_INSIGHTS), callback)
        with _writing():
            if out is not None:
                write_sheets(insights, out)
            if report is not None:
                write_insights(insights, self._store.path.name, report)
        return insights

    def sync(self, *, force: bool = False, progress: Progress | bool = False) -> Synced:
        """Take over the engine's new, changed and deleted documents. Deleting more than half takes `force`."""
        from querybag.pipeline.syncing import sync

        if not self._front:
            raise InputError("There is no engine to sync with. Open the index with engine=.")
        with reporting(progress) as report:
            synced = sync(self._follower, self._front.engine.connection, report, force=force)
            self._tidy(True, report)
        return synced

    def export(
        self,
        *,
        opensearch: str | None = None,
        shards: int = 1,
        postgres: str | None = None,
        synonyms: PathLike | None = None,
        parquet: PathLike | None = None,
        bundle: PathLike | None = None,
        progress: Progress | bool = False,
    ) -> None:
        """Send the documents to an engine's alias or a PostgreSQL table; write synonyms, Parquet tables or a bundle."""
        from querybag.exports import documents, files
        from querybag.exports.bundle import write_bundle

        searcher = self._follower.searcher()
        if not any((opensearch, postgres, synonyms, parquet, bundle)):
            raise InputError("Name where to export to: opensearch, postgres, synonyms, parquet or bundle.")
        with reporting(progress) as report, _writing():
            if synonyms:
                files.write_synonyms(searcher, Path(synonyms))
            if parquet:
                files.write_tables(searcher, Path(parquet), report)
            if bundle:
                write_bundle(self._follower, Path(bundle), report)
            if postgres:
                documents.to_postgres(searcher.snapshot, postgres, report)
            if opensearch:
                documents.to_engine(searcher.snapshot, opensearch, checked_count("shards", shards, 1024), report)

    @property
    def _follower(self) -> Follower:
        if isinstance(self._source, Replica):
            raise InputError(
                f"{self._store.path.name}: a bundle is read-only and has no documents. "
                "Open it with an engine to search; for all else, use the index that it was exported from."
            )
        return self._source

    def _own(self, request: Request, model: int | None) -> Searcher:
        """For a request that the index answers by itself."""
        if request.mode in ENGINE_MODES or request.engine_query is not None:
            raise InputError(
                f"engine_query and the modes {', '.join(ENGINE_MODES)} are for a search through an engine."
            )
        return self._follower.searcher(model)

    def _tidy(self, allowed: bool, progress: Progress) -> None:
        if allowed and self.status().compaction_due:
            with suppress(StoreError):  # the change is stored all the same, and the next one tries again
                self.compact(progress=progress)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: cannot write it ({error.strerror}). Choose another path.") from error


def _ids(ids: Ids) -> list[str]:
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str | Mapping) else [ids]
    if not all(isinstance(id_, str) or hasattr(id_, "__index__") for id_ in listed):
        raise InputError("Give an id as a string, or several as a list of strings.")
    return [str(id_).encode(errors="replace").decode().strip() for id_ in listed]


def _listed(queries: Iterable[str]) -> list[str]:
    if isinstance(queries, str):
        raise InputError("queries is one string. Give a list of them, or use the call that takes one query.")
    return list(queries)
