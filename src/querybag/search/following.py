"""Keep up with an index that any process may change. A request takes one snapshot, and holds it to its end."""

import threading
from dataclasses import dataclass, field, replace

from querybag.encoders.encoder import Encoder
from querybag.encoders.space import open_space
from querybag.retrieval.delta import needs_compaction, with_changes
from querybag.retrieval.generation import Generation
from querybag.retrieval.nearest import VectorLane
from querybag.schema.errors import EncoderError, InputError, StoreError
from querybag.schema.reports import Status
from querybag.schema.rules import Rules
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Model, Snapshot
from querybag.store.database import State
from querybag.store.folder import Store
from querybag.understanding.rulebook import Rulebooks


@dataclass(frozen=True)
class View:
    """The index as of one change."""

    state: State
    generation: Generation
    encoder: Encoder
    rulebooks: Rulebooks
    models: dict[str, Model]  # by folder: those that have been asked for
    searchers: dict[int, Searcher] = field(default_factory=dict)  # by version

    def status(self) -> Status:
        documents, models, columns = self.generation.statistics.documents, self.state.models, self.generation.columns
        return Status(
            documents,
            {name: column.kind for name, column in columns.items() if name and len(column.cells)},
            models[0].version,
            {model.version: model.trained for model in sorted(models, key=lambda model: model.version)},
            needs_compaction(self.state.changed, documents),
        )


class Follower:
    def __init__(self, store: Store, lane: VectorLane | None = None) -> None:
        self._lane = lane
        self.store, self._lock = store, threading.Lock()
        self._view = self._next(None)

    def view(self) -> View:
        """It has every change that was acknowledged before this call."""
        if self.store.bell() not in (self._view.state.stamp, None):
            with self._lock:
                if self.store.bell() != self._view.state.stamp:
                    self._view = self._next(self._view)
        return self._view

    def searcher(self, version: int | None = None) -> Searcher:
        view = self.view()
        try:
            return self._searcher(view, version)
        except StoreError:
            if self.view() is view:
                raise
            return self.searcher(version)  # its model was removed just now

    def status(self) -> Status:
        return self.view().status()

    def _searcher(self, view: View, version: int | None) -> Searcher:
        models = view.state.models
        kept = next((model for model in models if version in (None, model.version)), None)
        if kept is None:
            versions = ", ".join(str(model.version) for model in models)
            raise InputError(f"model is {version!r:.60}. The versions that are kept are: {versions}.")
        if kept.version not in view.searchers:
            if kept.folder not in view.models:
                view.models[kept.folder] = self.store.load(Model, "model", kept.folder)
            model = view.models[kept.folder]
            if model.space != view.generation.space:
                raise StoreError(f"{self.store.path}: its model and its documents have different vector spaces.")
            generation = view.generation.numbered_as(model.values)
            view.searchers[kept.version] = Searcher(
                Snapshot(generation, model, view.encoder, view.rulebooks, kept.version, self._lane)
            )
        return view.searchers[kept.version]

    def _next(self, last: View | None) -> View:
        while True:
            with self.store.database() as database, database.reading():
                state = self.store.state(database)
                if last and last.state.stamp == state.stamp:
                    return last
                try:
                    view = self._loaded(state, last)
                except StoreError, EncoderError:
                    if self.store.state().generation == state.generation:
                        raise
                    continue  # its folders were replaced while they were being read
                changed = database.documents("change > ?", view.generation.change)
                change = database.last_document_change()
            if not changed:
                return view
            generation = with_changes(view.generation, changed, change)
            return replace(view, generation=generation)

    def _loaded(self, state: State, last: View | None) -> View:
        """All that has not changed is taken over."""
        same = {name for name, value in vars(last.state).items() if value == getattr(state, name)} if last else set()
        folders = {model.folder for model in state.models}
        return View(
            state,
            last.generation
            if last and "generation" in same
            else self.store.load(Generation, "generation", state.generation),
            last.encoder if last and "space" in same else open_space(self.store.part("space", state.space)),
            last.rulebooks if last and "rules" in same else Rulebooks(Rules.loads(state.rules)),
            {folder: model for folder, model in list(last.models.items()) if folder in folders} if last else {},
        )
