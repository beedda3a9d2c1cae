"""Learn the slower tier: make each model that was asked for, and keep those that gain on held-out cases."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from querybag.bags.feedback import Feedback
from querybag.encoders.model_files import is_cross_encoder, source_folder
from querybag.encoders.packing import Packed
from querybag.encoders.space import TowerEncoder
from querybag.evaluation.cases import Case
from querybag.evaluation.metrics import ndcg
from querybag.intent.softmax import fit_softmax
from querybag.pipeline.checkpoints import Checkpoints
from querybag.pipeline.choosing import mean_ndcg, window
from querybag.pipeline.installing import install_model
from querybag.pipeline.learning import FIT_END, Fitted, Learner
from querybag.ranking.tier import QUERY_ENCODER, Reranker, Tier
from querybag.schema.errors import ConfigError, InputError
from querybag.schema.progress import Progress, tracked
from querybag.schema.reports import Trial
from querybag.schema.settings import EncoderSettings
from querybag.search.searcher import Searcher
from querybag.store.vectors import top

DEFAULT_WEIGHTS = {"cross": 0.2, "encoder": 2.0, "query": 2.0}  # beside the ranker's log odds, with nothing to fit on
QUERY_SHARES = (0.0, 0.25, 0.5, 0.75)
MIN_GAIN = 0.001  # of nDCG@10, to be worth a model's time
PRIOR_QUERIES = 5.0


QUERY_SIDE_REFUSAL = (
    "The query side alone cannot be tuned against towers, pictures or an encoder that was tuned on both sides. "
    "Leave those out, or set finetune.sides to 'both'."
)


def with_tier(
    learner: Learner, fitted: Fitted, asked: Tier, feedback: Feedback, checkpoints: Checkpoints, progress: Progress
) -> Fitted:
    tier, trials = _TierLearner(learner, fitted, checkpoints.folder, progress).learn(asked, feedback)
    return replace(fitted, model=replace(fitted.model, tier=tier), trials=[*fitted.trials, *trials])


class _TierLearner:
    def __init__(self, learner: Learner, fitted: Fitted, checkpoints: Path, progress: Progress) -> None:
        self._corpus, self._searcher, self._cases = learner.corpus, learner.searcher(fitted.model), fitted.choosing
        self._windows, self._checkpoints, self._progress = fitted.windows, checkpoints, progress

    def learn(self, asked: Tier, feedback: Feedback) -> tuple[Tier, list[Trial]]:
        rerankers, seconds = {}, {}
        for name, kind, make in self._makers(asked, feedback):
            start = time.monotonic()
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                make(Path(folder))
                rerankers[name] = Reranker(kind, Packed.of(Path(folder)), DEFAULT_WEIGHTS[kind])
            seconds[name] = time.monotonic() - start
        tier, gains = (
            replace(asked, rerankers=rerankers, query_share=0.0),
            {name: dict[str, float]() for name in rerankers},
        )
        if rerankers and self._cases:
            tier = self._weighed(tier, gains)
        if QUERY_ENCODER in rerankers:
            tier = self._shared(tier, gains[QUERY_ENCODER])
        kept = {n: own for n, own in tier.rerankers.items() if own.weight or (n == QUERY_ENCODER and tier.query_share)}
        return replace(tier, rerankers=kept), [Trial(name, name in kept, gains[name], seconds[name]) for name in gains]

    def _makers(self, asked: Tier, feedback: Feedback) -> Iterator[tuple[str, str, Callable[[Path], None]]]:
        """Each model's name and kind, and what writes it into a folder."""
        if asked.finetune.loss:
            yield QUERY_ENCODER, "query", partial(self._tune_queries, asked, feedback)
        for name in dict.fromkeys(asked.rerank.models):
            settings = EncoderSettings(name, self._corpus.generation.settings.encoder.precision)
            kind = "cross" if is_cross_encoder(source_folder(name)) else "encoder"
            is_tuned = kind == "cross" and asked.rerank.tune
            yield (
                name,
                kind,
                partial(self._tune_pairs, asked, feedback, settings) if is_tuned else partial(install_model, settings),
            )

    def _tune_queries(self, asked: Tier, feedback: Feedback, folder: Path) -> None:
        from querybag.finetune.encoder import tune_encoder
        from querybag.finetune.fitting import Fitter
        from querybag.pipeline.tuning import lessons_of, with_bags

        settings = self._corpus.generation.settings
        if isinstance(self._corpus.encoder, TowerEncoder) or (
            settings.finetune.sides == "both" and self._corpus.encoder.recipe.taught_until
        ):
            raise ConfigError(QUERY_SIDE_REFUSAL)
        lessons = with_bags(lessons_of(self._corpus, feedback, FIT_END))
        tune_encoder(lessons, asked.finetune, Fitter(self._checkpoints, settings.seed, self._progress), folder)

    def _tune_pairs(self, asked: Tier, feedback: Feedback, settings: EncoderSettings, folder: Path) -> None:
        from querybag.finetune.cross import Page, tune_cross_encoder
        from querybag.finetune.fitting import Fitter
        from querybag.pipeline.tuning import lessons_of

        ranker, ids, pages = self._searcher.snapshot.model.ranker, self._corpus.ids, []
        for case, query, rows, example in self._windows:
            best = rows[top(ranker.score(example.features), asked.rerank.depth, -np.inf)]
            if any(case.gains.get(ids[row]) for row in best):
                pages.append(Page(case, query, best))
        if not pages:
            raise InputError("There is too little feedback to tune a reranker on. Give more, or leave it untuned.")
        fitter = Fitter(self._checkpoints, self._corpus.generation.settings.seed, self._progress)
        lessons = lessons_of(self._corpus, feedback, FIT_END)
        tune_cross_encoder(lessons, pages, settings, asked.rerank.epochs, fitter, folder)

    def _weighed(self, tier: Tier, gains: dict[str, dict[str, float]]) -> Tier:
        """Fit all together, then drop the one that adds least for as long as it adds too little."""
        generation, ranker, pages = self._searcher.generation, self._searcher.snapshot.model.ranker, []
        for case in tracked(self._cases, "Weighing the rerankers", self._progress):
            intent, rows, matrix = window(self._searcher, case)
            best = top(scores := ranker.score(matrix), tier.rerank.depth, -np.inf)
            features = tier.features(intent, rows[best], generation.fields_of(rows[best]), generation)
            pages.append((case, generation.documents.ids.take(rows[best]), np.column_stack([scores[best], features])))
        defaults = np.array([1.0, *(own.weight for own in tier.rerankers.values())])
        weights = [case.weight**0.5 for case in self._cases]

        def fitted(used: list[int]) -> tuple[np.ndarray, float]:
            found, columns = np.zeros(len(defaults)), [0, *used]
            found[columns] = _fit(pages, columns, defaults[columns])
            orders = ((case, [ids[n] for n in top(table @ found, 10, -np.inf)]) for case, ids, table in pages)
            return found, float(np.average([ndcg(*own) for own in orders], weights=weights))

        used, names = list(range(1, len(defaults))), ["", *tier.rerankers]
        while used:
            figure = fitted(used)[1]
            added = {own: figure - fitted([other for other in used if other != own])[1] for own in used}
            for own, gain in added.items():
                gains[names[own]]["best"] = gain
            if added[least := min(added, key=added.__getitem__)] >= MIN_GAIN:
                break
            used.remove(least)
        found = zip(tier.rerankers.items(), fitted(used)[0][1:].tolist(), strict=True)
        return replace(tier, rerankers={name: replace(own, weight=weight) for (name, own), weight in found})

    def _shared(self, tier: Tier, gains: dict[str, float]) -> Tier:
        """With the share of the tuned query encoder under which `semantic` does best."""

        def figure(share: float) -> float:
            snapshot = self._searcher.snapshot
            model = replace(snapshot.model, tier=replace(tier, query_share=share))
            return mean_ndcg(
                Searcher(replace(snapshot, model=model), self._searcher.interpreter.encode), "semantic", self._cases
            )

        if not self._cases:
            return replace(tier, query_share=1.0 if tier.finetune.keep == "always" else 0.5)
        shares = (0.0, 1.0) if tier.finetune.keep == "always" else QUERY_SHARES
        figures = [figure(share) for share in tracked(shares, "Weighing the tuned encoder", self._progress)]
        best = 1 + int(np.argmax(figures[1:]))
        gains["semantic"] = figures[best] - figures[0]
        return replace(
            tier, query_share=shares[best] * (gains["semantic"] >= MIN_GAIN or tier.finetune.keep == "always")
        )


def _fit(pages: list[tuple[Case, list[str], np.ndarray]], columns: list[int], prior: np.ndarray) -> np.ndarray:
    """The columns' weights, where the first, the ranker's score, has 1."""
    gains = [np.array([case.gains.get(id_, 0.0) for id_ in ids]) for case, ids, _ in pages]
    wanted = [own / own.sum() * page[0].weight ** 0.5 for own, page in zip(gains, pages, strict=True) if own.any()]
    if not wanted:
        return prior
    table = np.concatenate([page[2][:, columns] for own, page in zip(gains, pages, strict=True) if own.any()])
    sizes = np.array([len(own) for own in wanted])
    found = prior * fit_softmax(
        table * prior, np.concatenate(wanted), sizes, np.ones(len(prior)), PRIOR_QUERIES, least=0
    )
    return np.append(1.0, found[1:] / max(found[0], 0.1))
