"""Feedback to a model: fit on one part, choose on a second, report on a third, then remember everything."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from querybag.bags.feedback import Feedback
from querybag.bags.usage import Usage
from querybag.evaluation.cases import Case, cases_of
from querybag.evaluation.experiment import compare_modes
from querybag.evaluation.overlap import tuned_effort
from querybag.intent.analyst import Calibration
from querybag.intent.calibrating import Calibrator
from querybag.intent.phrases import phrases_of
from querybag.intent.suggestions import Suggestions
from querybag.intent.tagging import Spans, fit_tagger
from querybag.intent.taxonomy import Taxonomy
from querybag.learning.choosing import best_blend, best_ranker, is_worse, window
from querybag.learning.corpus import Corpus
from querybag.learning.precomputing import head_of
from querybag.ranking.fitting import Example, fit_ranker
from querybag.ranking.ranker import Ranker
from querybag.ranking.tier import Tier
from querybag.retrieval.nearest import EXACT, Effort
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Evaluation, Trial
from querybag.search.head import Head
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Model, Snapshot
from querybag.store.columns import Lookup
from querybag.text.terms import query_key
from querybag.understanding.composing import Composer
from querybag.understanding.floors import Floors
from querybag.understanding.interpreter import DEFAULT_BLEND, CatalogLessons, QueryModel
from querybag.understanding.memory import Memory
from querybag.understanding.names import Names
from querybag.understanding.remembering import Rememberer
from querybag.understanding.spelling.vocabulary import Vocabulary
from querybag.understanding.teaching import Teacher
from querybag.understanding.words import TitleWords

FIT_END, CHOICE_END = 0.75, 0.85  # places in the feedback; what lies beyond is only for the report
FOLDS = 5
NEWCOMER_SHARE = 0.1  # more is fairer to new documents, and wastes more of what is known of the others
MIN_CHOICE_QUERIES, MIN_EXAMPLES, MIN_REPORT_QUERIES = 10, 30, 5  # with fewer, chance would decide
# More than these take longer and change little.
MAX_FOLD_QUERIES, MAX_CHOICE_QUERIES, MAX_REPORT_QUERIES, MAX_COMPOSING_QUERIES = 1600, 1000, 1500, 600


class Window(NamedTuple):
    """A case's candidates, as a model that never saw its labels found them."""

    case: Case
    corrected: str
    rows: np.ndarray
    example: Example


@dataclass(frozen=True)
class Fitted:
    """A model that knows only the first part of the feedback."""

    model: Model
    tried: bool
    choosing: list[Case]  # none if they are too few to choose by
    windows: list[Window]
    everything: Memory  # of all the feedback
    trials: list[Trial]


@dataclass(frozen=True)
class Learned:
    model: Model
    tried: bool  # whether there was feedback enough to learn a ranker
    held_out: Evaluation | None
    trials: list[Trial]


class Learner:
    def __init__(self, corpus: Corpus, progress: Progress, catalog: CatalogLessons | None = None) -> None:
        """`catalog` is what an earlier model learned. It is kept if the text is still the same."""
        self.corpus, self._progress = corpus, progress
        generation = corpus.generation
        self._teacher = Teacher(generation.documents, corpus.vectors, generation.settings.seed)
        names, source = Names.fit(generation), generation.documents.digest()
        self._catalog = (
            replace(catalog, names=names)
            if catalog and catalog.source == source
            else CatalogLessons(
                source,
                Floors.fit(generation.documents.vectors, corpus.encoder),
                vocabulary := Vocabulary.of_catalog(generation.documents),
                Vocabulary.of_languages(*vocabulary.languages),
                words := TitleWords.fit(generation, corpus.encoder, progress),
                Composer.fit(generation, words, corpus.encoder),
                self._teacher.from_catalog(progress),
                names,
            )
        )
        self._rememberer = self._remembering(corpus, self._catalog)

    def fit(self, feedback: Feedback, labelled: Mapping[str, Spans], change: int) -> Fitted:
        generation = self.corpus.generation
        last_click = feedback.between(0, CHOICE_END).votes["timestamp"].drop_nulls().last()
        model = Model(
            space=generation.space,
            change=change,
            catalog_change=generation.change,
            values=generation.statistics.values,
            fitted_until=last_click if isinstance(last_click, int) else None,
            queries=self._query_model(feedback.between(0, 0), DEFAULT_BLEND),
            taxonomy=Taxonomy.fit(generation),
            calibration=Calibration.default(len(generation.statistics.values.fields)),
            tagger=fit_tagger(labelled, self.corpus.encoder, generation.settings.seed, self._progress),
            usage=Usage.of(feedback.queries),
            suggestions=Suggestions.of([]),
            ranker=Ranker.of_formula("default"),
            tier=Tier(),
            head=Head.of(),
            effort=Effort() if generation.settings.vector_overlap < 1 else EXACT,
        )
        self._check_composing(model, feedback.between(0, FIT_END))
        everything = self._rememberer.remember(feedback, self._progress, adopting=generation.enriched)
        model = replace(model, queries=self._query_model(feedback.between(0, FIT_END), DEFAULT_BLEND))

        choosing = cases_of(feedback.between(FIT_END, CHOICE_END), self.corpus.ids, MAX_CHOICE_QUERIES)
        tried, windows = False, list[Window]()
        if len(choosing) >= MIN_CHOICE_QUERIES:
            blend = best_blend(self.searcher(model), choosing, self._progress)
            model = replace(model, queries=replace(model.queries, blend=blend))
        model = replace(model, effort=tuned_effort(self.searcher(model), (case.query for case in choosing)))
        if len(choosing) >= MIN_CHOICE_QUERIES:
            windows, calibration = self._windows(model, feedback)
            model = replace(model, calibration=calibration)
            if tried := len(windows) >= MIN_EXAMPLES:
                learned = fit_ranker([own.example for own in windows], generation.settings.seed, self._progress)
                model = replace(model, ranker=best_ranker(self.searcher(model), learned, choosing, self._progress))
        return Fitted(model, tried, choosing if len(choosing) >= MIN_CHOICE_QUERIES else [], windows, everything, [])

    def finish(self, fitted: Fitted, feedback: Feedback) -> Learned:
        model, generation, held_out = fitted.model, self.corpus.generation, None
        reporting = cases_of(feedback.between(CHOICE_END, 1), self.corpus.ids, MAX_REPORT_QUERIES)
        if len(reporting) >= MIN_REPORT_QUERIES:
            self._rememberer.encoded.encode_ahead(case.query for case in reporting)
            held_out = compare_modes(
                self.searcher(model, feedback.between(0, CHOICE_END)), reporting, {}, self._progress
            )
        model = replace(model, queries=replace(model.queries, memory=fitted.everything))
        phrases = phrases_of(self.searcher(model).interpreter, model.usage, generation)
        head = head_of(self.searcher(model).snapshot, self._rememberer.encoded, self._progress)
        return Learned(
            replace(model, suggestions=Suggestions.of(phrases), head=head), fitted.tried, held_out, fitted.trials
        )

    def searcher(self, model: Model, remembering: Feedback | None = None) -> Searcher:
        """A searcher on a model; with `remembering`, on what it learned but with only that feedback in its bags."""
        generation, rememberer = self.corpus.generation.numbered_as(model.values), self._rememberer
        is_own = model.values.numbering == self.corpus.generation.statistics.values.numbering
        if remembering is not None and not (is_own and model.queries.catalog.is_like(self._catalog)):
            corpus = Corpus.of(generation, self.corpus.departed, self.corpus.encoder)
            rememberer = self._remembering(corpus, model.queries.catalog)
        if remembering is not None:
            model = replace(
                model, queries=replace(model.queries, memory=rememberer.remember(remembering)), head=Head.of()
            )
        return Searcher(Snapshot(generation, model, self.corpus.encoder), self._rememberer.encoded)

    @staticmethod
    def _remembering(corpus: Corpus, catalog: CatalogLessons) -> Rememberer:
        return Rememberer(corpus.generation, corpus.ids, corpus.vectors, corpus.labels, catalog, corpus.encoder)

    def _check_composing(self, cold: Model, feedback: Feedback) -> None:
        """Give it up if the feedback shows that the queries need the encoder. Twice the cases bring a new look."""
        composer = self._catalog.composer
        cases = cases_of(feedback, self.corpus.ids, MAX_COMPOSING_QUERIES) if len(composer.vectors) else []
        if len(cases) < max(MIN_EXAMPLES, 2 * composer.checked_on):
            return
        self._rememberer.encoded.encode_ahead(case.query for case in cases)
        plain = replace(self._catalog, composer=Composer.none())
        searchers = self.searcher(cold), self.searcher(replace(cold, queries=replace(cold.queries, catalog=plain)))
        if is_worse(*searchers, cases, "Checking composed vectors", self._progress):
            self._catalog, self._rememberer = plain, self._remembering(self.corpus, plain)
        else:
            self._catalog = replace(self._catalog, composer=replace(composer, checked_on=len(cases)))

    def _query_model(self, feedback: Feedback, blend: list[float]) -> QueryModel:
        memory = self._rememberer.remember(feedback)
        bags = memory.bags
        table = self._teacher.from_bags(
            self._catalog.table, bags, self._rememberer.tokens(bags), self._rememberer.places[bags.keys]
        )
        return QueryModel(self._catalog, table, memory, blend)

    def _windows(self, model: Model, feedback: Feedback) -> tuple[list[Window], Calibration]:
        """Each fold's features come from a table and bags that never saw its labels."""
        windows, calibrator = [], Calibrator(self.corpus.generation.statistics.values)
        untaught = min(self.corpus.encoder.recipe.taught_until, FIT_END)  # the encoder saw the labels before this
        folds = list(pairwise(np.linspace(untaught, FIT_END, round(FOLDS * (1 - untaught / FIT_END)) + 1).tolist()))
        for start, end in tracked(folds, "Trying held-out folds", self._progress):
            queries = self._query_model(feedback.known_to(start, end, FIT_END), model.queries.blend)
            if not len(queries.memory.bags):
                continue  # the first period of a log: serving will never be this ignorant
            calibration = calibrator.calibration(filtering=False)  # so far, so that features are as they will be
            searcher = self.searcher(replace(model, queries=_with_newcomers(queries), calibration=calibration))
            fold = feedback.between(start, end)
            truth = self._rememberer.bags(fold)
            labels = self._rememberer.labels(truth)
            for case in cases_of(fold, self.corpus.ids, MAX_FOLD_QUERIES):
                intent, rows, matrix = window(searcher, case)
                ids = searcher.generation.documents.ids.take(rows)
                gains = np.array([case.gains.get(id_, 0.0) for id_ in ids]) / max(case.gains.values())
                if gains.any():
                    example = Example(matrix, gains, case.weight**0.5)  # the head must not drown the tail
                    windows.append(Window(case, intent.meaning.wording.corrected, rows, example))
                if (row := int(truth.rows.get(query_key(intent.wording.typed, intent.wording.language)))) >= 0:
                    calibrator.add(intent, queries.memory.bags, truth, labels, row)
        return windows, calibrator.calibration()


def _with_newcomers(queries: QueryModel) -> QueryModel:
    """Make some documents look as if they had no feedback, so that the ranker learns to place a new one."""
    bags = queries.memory.bags
    kept = np.flatnonzero(np.random.default_rng(len(bags)).random(len(bags.keys)) >= NEWCOMER_SHARE)
    bags = replace(bags, numbers=Lookup.of(bags.keys[kept], kept, -1))
    return replace(queries, memory=replace(queries.memory, bags=bags))
