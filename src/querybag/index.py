"""`Index`, and the two ways to get one."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, reporting, tracked
from querybag.schema.reports import Evaluation, Training
from querybag.schema.results import Bag, Results
from querybag.schema.settings import MAX_QUERY_CHARACTERS, MAX_RESULTS, MODES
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
    config: "Config | None" = None,
    encoder: PathLike | None = None,
    language: str | None = None,
    seed: int | None = None,
    progress: Progress | bool = False,
) -> "Index":
    """Build an index in the folder `path`. What the build found is in the result's `training`.

    `history` gives products that have left the catalog, so that their clicks still teach. `encoder`, `language`
    and `seed` override the config. `progress` is True for bars on standard error, or a callback.
    """
    from querybag.inputs.config import read_settings
    from querybag.pipeline.building import build_index

    settings = read_settings(config, encoder=encoder, language=language, seed=seed)
    with reporting(progress) as report:
        training = build_index(Store(path), catalog, judgments, clicks, history, settings, report)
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
        self, query: str, k: int = 10, offset: int = 0, mode: str = "best", *, language: str | None = None
    ) -> Results:
        """The `k` best documents from `offset` on. `language` is found from the query's words if not given."""
        if mode not in MODES:
            raise InputError(f"mode is {mode!r}. Use one of: {', '.join(MODES)}.")
        if not all(isinstance(n, Integral) and n >= 0 for n in (k, offset)) or k + offset > MAX_RESULTS:
            raise InputError(f"k and offset must be whole numbers from 0, and at most {MAX_RESULTS:,} together.")
        return self._searcher.search(_checked(query), int(k), int(offset), mode, language)

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        offset: int = 0,
        mode: str = "best",
        *,
        language: str | None = None,
        progress: Progress | bool = False,
    ) -> list[Results]:
        """What `search` gives for each query, in order."""
        if isinstance(queries, str):
            raise InputError("queries is one string. Give a list of them, or call search.")
        with reporting(progress) as report:
            listed = tracked(list(queries), "Searching", report)
            return [self.search(query, k, offset, mode, language=language) for query in listed]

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

    def queries_of(self, id: str) -> dict[str, float]:
        """A document's bag of queries, each with its share, largest first."""
        return self._searcher.interpreter.model.memory.bags.queries_of(str(id))

    def train(
        self,
        *,
        clicks: "Source" = None,
        judgments: "Source" = None,
        publish: bool = True,
        force: bool = False,
        progress: Progress | bool = False,
    ) -> Training:
        """Add evidence and learn again; no document is embedded.

        A model that is worse than the live one is refused, unless `force` is set. Without `publish`, nothing changes.
        """
        from querybag.pipeline.training import train_index

        with reporting(progress) as report:
            self.training = train_index(self._store, judgments, clicks, report, publish=publish, force=force)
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
        from querybag.evaluation.report import write_report
        from querybag.evaluation.trec import write_trec

        try:
            if report is not None:
                write_report(evaluation, self._store.path.name, self._searcher.generation.title_of, report)
            if trec is not None:
                write_trec(evaluation, trec)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot write it ({error.strerror}). Choose another path.") from error

    def _live(self) -> Searcher:
        return Searcher(Snapshot.load(self._store, self._store.live()))


def _checked(query: str) -> str:
    if not isinstance(query, str):
        raise InputError(f"A query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"The query has {len(query):,} characters. The limit is {MAX_QUERY_CHARACTERS:,}.")
    return query.encode(errors="replace").decode()
