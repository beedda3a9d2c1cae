"""Learn the slower tier: make each model that was asked for, and keep those that gain on held-out cases."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from querybag.bags.feedback import Feedback
from querybag.encoders.model_files import export_in, is_cross_encoder, source_folder
from querybag.encoders.packing import Packed
from querybag.learning.learner import FIT_END, Fitted, Learner
from querybag.pipeline.embedding.checkpoints import Checkpoints
from querybag.pipeline.embedding.installing import install_model
from querybag.pipeline.tuning.weighing import shared, weighed
from querybag.ranking.tier import QUERY_ENCODER, Reranker, Tier
from querybag.schema.errors import ConfigError, InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import Trial
from querybag.schema.settings import EncoderSettings
from querybag.store.vectors import top

# With nothing to fit on: each kind's weight beside the ranker's log odds, and a tuned query encoder's share.
DEFAULT_WEIGHTS, DEFAULT_SHARE = {"cross": 0.2, "encoder": 2.0, "query": 2.0}, 0.5


def check_tier(asked: Tier, *, is_space_tuned: bool) -> None:
    """Before minutes of work, not after."""
    if asked.finetune.loss and is_space_tuned:
        raise ConfigError(
            "The query side alone cannot be tuned against towers, pictures or an encoder that was tuned on both sides. "
            "Leave those out, or set finetune.sides to 'both'."
        )
    exports = [export_in(source_folder(name)) for name in asked.rerank.models]
    if asked.finetune.loss or asked.rerank.tune or not all(exports):
        import_module("querybag.finetune")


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
            rerankers[name] = Reranker(kind, Packed.written_by(make), DEFAULT_WEIGHTS[kind])
            seconds[name] = time.monotonic() - start
        share = (1.0 if asked.finetune.keep == "always" else DEFAULT_SHARE) * (QUERY_ENCODER in rerankers)
        tier = replace(asked, rerankers=rerankers, query_share=share)
        gains: dict[str, dict[str, float]] = {name: {} for name in rerankers}
        if rerankers and self._cases:
            tier, added = weighed(tier, self._searcher, self._cases, self._progress)
            gains = {name: {"best": gain} for name, gain in added.items()}
        if share and self._cases:
            tier, gains[QUERY_ENCODER]["semantic"] = shared(tier, self._searcher, self._cases, self._progress)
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
        from querybag.finetune.lessons import Lessons
        from querybag.pipeline.tuning.tuner import with_bags

        settings = self._corpus.generation.settings
        lessons = with_bags(Lessons.of(self._corpus, feedback, FIT_END))
        tune_encoder(lessons, asked.finetune, Fitter(self._checkpoints, settings.seed, self._progress), folder)

    def _tune_pairs(self, asked: Tier, feedback: Feedback, settings: EncoderSettings, folder: Path) -> None:
        from querybag.finetune.cross import Page, tune_cross_encoder
        from querybag.finetune.fitting import Fitter
        from querybag.finetune.lessons import Lessons

        ranker, ids, pages = self._searcher.snapshot.model.ranker, self._corpus.ids, []
        for case, query, rows, example in self._windows:
            best = rows[top(ranker.score(example.features), asked.rerank.depth, -np.inf)]
            if any(case.gains.get(ids[row]) for row in best):
                pages.append(Page(case, query, best))
        if not pages:
            raise InputError("There is too little feedback to tune a reranker on. Give more, or leave it untuned.")
        fitter = Fitter(self._checkpoints, self._corpus.generation.settings.seed, self._progress)
        lessons = Lessons.of(self._corpus, feedback, FIT_END)
        tune_cross_encoder(lessons, pages, settings, asked.rerank.epochs, fitter, folder)
