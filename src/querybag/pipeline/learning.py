"""Feedback to a model: fit on one part, choose on a second, report on a third, then remember everything."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from querybag.bags.feedback import Feedback, query_key
from querybag.bags.usage import Usage
from querybag.evaluation.cases import Case, cases_of
from querybag.evaluation.experiment import compare_modes
from querybag.evaluation.metrics import ndcg
from querybag.intent.analyst import Calibration, Intent
from querybag.intent.calibrating import Calibrator
from querybag.intent.phrases import phrases_of
from querybag.intent.suggestions import Suggestions
from querybag.intent.tagging import Spans, fit_tagger
from querybag.intent.taxonomy import Taxonomy
from querybag.pipeline.corpus import Corpus
from querybag.ranking.columns import FORMULAS
from querybag.ranking.fitting import Example, fit_ranker
from querybag.ranking.ranker import Ranker
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Evaluation
from querybag.search.modes import window_of
from querybag.search.searcher import Searcher
from querybag.search.snapshot import Model, Snapshot
from querybag.store.columns import Lookup
from querybag.store.vectors import top
from querybag.understanding.floors import Floors
from querybag.understanding.interpreter import DEFAULT_BLEND, CatalogLessons, QueryModel, Wording
from querybag.understanding.names import Names
from querybag.understanding.remembering import Rememberer
from querybag.understanding.teaching import Teacher
from querybag.understanding.vocabulary import Vocabulary
from querybag.understanding.words import TitleWords

FIT_END, CHOICE_END = 0.75, 0.85  # places in the feedback; what lies beyond is only for the report
FOLDS = 5
NEWCOMER_SHARE = 0.1  # more is fairer to new documents, and wastes more of what is known of the others
MIN_CHOICE_QUERIES, MIN_EXAMPLES, MIN_REPORT_QUERIES = 10, 30, 5  # with fewer, chance would decide
# More than these take longer and change little.
MAX_FOLD_QUERIES, MAX_CHOICE_QUERIES, MAX_BLEND_QUERIES, MAX_REPORT_QUERIES = 1600, 1000, 400, 1500
BLENDS = [DEFAULT_BLEND, *map(list, product([1.0], (0.0, 0.4, 1.0, 3.0), (0.0, 0.5, 2.0), (0.0, 0.5, 1.5)))]


@dataclass(frozen=True)
class Learned:
    model: Model
    tried: bool  # whether there was feedback enough to learn a ranker
    held_out: Evaluation | None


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
                TitleWords.fit(generation, corpus.encoder, progress),
                self._teacher.from_catalog(progress),
                names,
            )
        )
        self._rememberer = Rememberer(
            generation, corpus.ids, corpus.vectors, corpus.labels, self._catalog, corpus.encoder
        )

    def learn(self, feedback: Feedback, labelled: Mapping[str, Spans], change: int) -> Learned:
        generation = self.corpus.generation
        everything = self._rememberer.remember(feedback, self._progress, adopting=generation.enriched)
        last_click = feedback.between(0, CHOICE_END).votes["timestamp"].drop_nulls().last()
        queries = self._query_model(feedback.between(0, FIT_END), DEFAULT_BLEND)
        model = Model(
            space=generation.space,
            change=change,
            catalog_change=generation.change,
            values=generation.statistics.values,
            fitted_until=last_click if isinstance(last_click, int) else None,
            queries=queries,
            taxonomy=Taxonomy.fit(generation),
            calibration=Calibration.default(len(generation.statistics.values.fields)),
            tagger=fit_tagger(labelled, self.corpus.encoder, generation.settings.seed, self._progress),
            usage=Usage.of(feedback.queries),
            suggestions=Suggestions.of([]),
            ranker=Ranker.of_formula("default"),
        )

        choosing = cases_of(feedback.between(FIT_END, CHOICE_END), self.corpus.ids, MAX_CHOICE_QUERIES)
        tried = False
        if len(choosing) >= MIN_CHOICE_QUERIES:
            model = replace(model, queries=replace(queries, blend=self._best_blend(model, choosing)))
            examples, calibration = self._examples(model, feedback)
            model = replace(model, calibration=calibration)
            if tried := len(examples) >= MIN_EXAMPLES:
                learned = fit_ranker(examples, generation.settings.seed, self._progress)
                model = replace(model, ranker=self._best_ranker(model, learned, choosing))

        held_out = None
        reporting = cases_of(feedback.between(CHOICE_END, 1), self.corpus.ids, MAX_REPORT_QUERIES)
        if len(reporting) >= MIN_REPORT_QUERIES:
            held_out = compare_modes(
                self.searcher(model, feedback.between(0, CHOICE_END)), reporting, {}, self._progress
            )
        model = replace(model, queries=replace(model.queries, memory=everything))
        phrases = phrases_of(self.searcher(model).interpreter, model.usage, generation)
        return Learned(replace(model, suggestions=Suggestions.of(phrases)), tried, held_out)

    def searcher(self, model: Model, remembering: Feedback | None = None) -> Searcher:
        """A searcher on a model; with `remembering`, on what it learned but with only that feedback in its bags."""
        generation, rememberer = self.corpus.generation.numbered_as(model.values), self._rememberer
        is_own = model.values.numbering == self.corpus.generation.statistics.values.numbering
        if not is_own or model.queries.catalog.source != self._catalog.source:  # it learned from another catalog
            corpus = Corpus.of(generation, self.corpus.departed, self.corpus.encoder)
            rememberer = Rememberer(
                generation, corpus.ids, corpus.vectors, corpus.labels, model.queries.catalog, corpus.encoder
            )
        if remembering is not None:
            model = replace(model, queries=replace(model.queries, memory=rememberer.remember(remembering)))
        return Searcher(Snapshot(generation, model, self.corpus.encoder), self._rememberer.encode)

    def _query_model(self, feedback: Feedback, blend: list[float]) -> QueryModel:
        memory = self._rememberer.remember(feedback)
        bags = memory.bags
        table = self._teacher.from_bags(
            self._catalog.table, bags, self._rememberer.tokens(bags), self._rememberer.places[bags.keys]
        )
        return QueryModel(self._catalog, table, memory, blend)

    def _best_blend(self, model: Model, cases: list[Case]) -> list[float]:
        searcher, documents = self.searcher(model), self.corpus.generation.documents
        blends, totals = np.array(BLENDS, np.float32), np.zeros(len(BLENDS))
        heaviest = sorted(cases, key=lambda case: -case.weight)[:MAX_BLEND_QUERIES]
        for case in tracked(heaviest, "Blending vectors", self._progress):
            parts = searcher.interpreter.understand(_wording(searcher, case)).parts
            cosines = blends @ [documents.vectors.dot(part) for part in parts]
            totals += [case.weight**0.5 * ndcg(case, documents.ids.take(top(row, 10, -np.inf))) for row in cosines]
        return BLENDS[totals.argmax()]

    def _examples(self, model: Model, feedback: Feedback) -> tuple[list[Example], Calibration]:
        """Each fold's features come from a table and bags that never saw its labels."""
        examples, calibrator = [], Calibrator(self.corpus.generation.statistics.values)
        folds = list(pairwise(np.linspace(0, FIT_END, FOLDS + 1).tolist()))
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
                intent, ids, matrix = _window(searcher, case)
                gains = np.array([case.gains.get(id_, 0.0) for id_ in ids]) / max(case.gains.values())
                if gains.any():
                    examples.append(Example(matrix, gains, case.weight**0.5))  # the head must not drown the tail
                if (row := int(truth.rows.get(query_key(intent.wording.typed, intent.wording.language)))) >= 0:
                    calibrator.add(intent, queries.memory.bags, truth, labels, row)
        return examples, calibrator.calibration()

    def _best_ranker(self, model: Model, learned: Ranker, cases: list[Case]) -> Ranker:
        """The learned ranker, with its trees or without, if it is no worse than every formula; or the best of those."""
        searcher, rankers = (
            self.searcher(model),
            [learned, learned.linear(), *map(Ranker.of_formula, reversed(FORMULAS))],
        )
        totals = np.zeros(len(rankers))
        for case in tracked(cases, "Choosing a ranker", self._progress):
            _, ids, matrix = _window(searcher, case)
            orders = (np.argsort(-ranker.score(matrix), kind="stable")[:10] for ranker in rankers)
            totals += [case.weight**0.5 * ndcg(case, [ids[place] for place in order]) for order in orders]
        return rankers[totals.argmax()]


def _with_newcomers(queries: QueryModel) -> QueryModel:
    """Make some documents look as if they had no feedback, so that the ranker learns to place a new one."""
    bags = queries.memory.bags
    kept = np.flatnonzero(np.random.default_rng(len(bags)).random(len(bags.keys)) >= NEWCOMER_SHARE)
    bags = replace(bags, numbers=Lookup.of(bags.keys[kept], kept, -1))
    return replace(queries, memory=replace(queries.memory, bags=bags))


def _wording(searcher: Searcher, case: Case) -> Wording:
    return searcher.interpreter.read(case.query, case.language)


def _window(searcher: Searcher, case: Case) -> tuple[Intent, list[str], np.ndarray]:
    intent = searcher.analyst.analyse(_wording(searcher, case))
    window = window_of(intent, searcher.analyst)
    return intent, searcher.generation.documents.ids.take(window.found.window), window.matrix
