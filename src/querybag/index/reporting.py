"""The calls of `Index` that study it, and write reports and exports."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from querybag.index.asking import Asking, PathLike, listed_queries
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, reporting, silent
from querybag.schema.reports import Enrichment, Evaluation, Insights, TradeOffs
from querybag.schema.requests import checked_count, checked_query
from querybag.schema.settings import MAX_INSIGHTS

if TYPE_CHECKING:  # what only reads files or learns is imported when it is needed, so that a search starts quickly
    from querybag.inputs.sources import Source


class Reporting(Asking):
    def evaluate(
        self,
        *,
        judgments: "Source" = None,
        clicks: "Source" = None,
        run: "Source" = None,
        model: int | None = None,
        report: PathLike | None = None,
        trec: PathLike | None = None,
        progress: Progress | bool = False,
    ) -> Evaluation:
        """Measure every mode, and compare the variants that clicks name. With no input, the recorded events are used.

        `run` has the hits of the engine that is to be beaten. `report` names an HTML file to write, and `trec` a folder
        for TREC runs.
        """
        from querybag.evaluation.files import evaluate_feedback, evaluate_recorded

        searcher = self._searcher(model) if self._front else self._follower.searcher(model)
        with reporting(progress) as callback:
            if judgments is None and clicks is None and run is None:
                evaluation = evaluate_recorded(searcher, self._follower.store, callback, self._front)
            else:
                evaluation = evaluate_feedback(searcher, judgments, clicks, run, callback, self._front)
        self.save_evaluation(evaluation, report=report, trec=trec)
        return evaluation

    def bench(
        self, queries: Iterable[str] | None = None, *, report: PathLike | None = None, progress: Progress | bool = False
    ) -> TradeOffs:
        """The overlap, time and memory of vector search at several levels, on the given queries or the index's own.

        `report` names an HTML file for the chart.
        """
        from querybag.evaluation.tradeoffs import trade_offs
        from querybag.reporting.pages import write_trade_offs

        given = None if queries is None else list(map(checked_query, listed_queries(queries)))
        with reporting(progress) as callback:
            found = trade_offs(self._follower.searcher(), given, callback)
        if report is not None:
            with _writing():
                write_trade_offs(found, self._store.path.name, report)
        return found

    def save_evaluation(
        self, evaluation: Evaluation, *, report: PathLike | None = None, trec: PathLike | None = None
    ) -> None:
        """Write the files of an evaluation, such as `training.held_out`."""
        from querybag.evaluation.insights import find_insights
        from querybag.reporting.pages import SHOWN_QUERIES, write_report
        from querybag.reporting.trec import write_trec

        with _writing():
            if report is not None:
                searcher = self._searcher()
                insights = find_insights(searcher, SHOWN_QUERIES, silent)
                write_report(evaluation, insights, self._store.path.name, searcher.generation.title_of, report)
            if trec is not None:
                write_trec(evaluation, trec)

    def enrich(
        self,
        *,
        labels: "Source" = None,
        out: PathLike | None = None,
        publish: bool = True,
        progress: Progress | bool = False,
    ) -> Enrichment:
        """Fill in missing values, list wrong ones and duplicates, and give unclicked documents a bag of queries.

        `labels` are categories and descriptions, as `describe` writes them. `out` names a folder for CSV files.
        Without `publish`, the index does not change.
        """
        from querybag.pipeline.enriching import enrich_index
        from querybag.reporting.sheets import write_sheets

        with _writing():
            if out is not None:
                Path(out).mkdir(parents=True, exist_ok=True)  # before the work, not after
            with reporting(progress) as report:
                enrichment = enrich_index(self._follower, labels, report, publish=publish)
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
        from querybag.reporting.pages import write_insights
        from querybag.reporting.sheets import write_sheets

        with reporting(progress) as callback:
            insights = find_insights(self._follower.searcher(), checked_count("limit", limit, MAX_INSIGHTS), callback)
        with _writing():
            if out is not None:
                write_sheets(insights, out)
            if report is not None:
                write_insights(insights, self._store.path.name, report)
        return insights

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


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename}: cannot write it ({error.strerror}). Choose another path.") from error
