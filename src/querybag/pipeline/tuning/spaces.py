"""Which vector space a build publishes: the encoder's own, or a tuned one if that was asked for and wins."""

import time
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module

import numpy as np

from querybag.bags.feedback import Feedback
from querybag.intent.tagging import Spans
from querybag.learning.choosing import is_worse, mean_ndcg
from querybag.learning.learner import Fitted, Learner
from querybag.pipeline.embedding.checkpoints import Block
from querybag.pipeline.embedding.drafting import Draft, Drafter
from querybag.pipeline.embedding.picturing import Pictures
from querybag.schema.errors import ConfigError
from querybag.schema.reports import InputReport, Trial
from querybag.schema.settings import Settings

SEMANTIC_WORTH = 1 / 3  # of a gain in `semantic`, beside one in `best`, which most searches use

Chosen = tuple[Draft, Learner, Fitted]


class SpaceChooser:
    def __init__(self, settings: Settings, pictures: Pictures | None) -> None:
        """It refuses what cannot be done before any work is."""
        self._settings, self._pictures = settings, pictures
        self.reports: list[InputReport] = []
        self.reusable: list[Block] = []  # what the next build would have to embed again
        is_asked = settings.finetune.sides == "both" or settings.tower.enabled or settings.pictures.enabled
        if is_asked or pictures:
            try:
                import_module("querybag.finetune")
            except ConfigError:
                if is_asked or not pictures or not pictures.paths:
                    raise
                self._pictures, self.reports = None, [pictures.report({}, "using pictures takes the finetune extra")]
        self.has_towers = settings.tower.enabled or self._pictures is not None

    def choose(
        self, drafter: Drafter, plain: Draft, feedback: Feedback, labelled: Mapping[str, Spans], change: int
    ) -> Chosen:
        def fitted(draft: Draft) -> Chosen:
            learner = Learner(draft.corpus, drafter.progress)
            return draft, learner, learner.fit(feedback, labelled, change)

        settings, is_both = self._settings, self._settings.finetune.sides == "both"
        if not (is_both or self.has_towers):
            return fitted(plain)
        from querybag.pipeline.tuning.tuner import SpaceTuner

        start, tuner = time.monotonic(), SpaceTuner(drafter, feedback)
        tuned = tuner.both_sides(plain) if is_both else plain
        tuned = tuner.towers(tuned, self._pictures) if self.has_towers else tuned
        seconds, chosen, gains = time.monotonic() - start, fitted(tuned), dict[str, float]()
        # No text query shows what pictures are worth to a search by picture, so they are never dropped.
        is_kept = self._pictures or "always" in (settings.finetune.keep * is_both, settings.tower.keep)
        if not is_kept and chosen[2].choosing:
            rival = fitted(plain)
            gains = {mode: _figure(chosen, mode) - _figure(rival, mode) for mode in ("best", "semantic")}
            searchers = [learner.searcher(own.model) for _, learner, own in (chosen, rival)]
            if gains["best"] + SEMANTIC_WORTH * gains["semantic"] <= 0 or is_worse(
                searchers[0], searchers[1], rival[2].choosing, "Comparing the spaces", drafter.progress
            ):
                chosen = rival
        if chosen[0] is tuned:
            digests, vectors = zip(*((own.digest, own.vector) for own in plain.documents), strict=True)
            self.reusable = [(np.array(digests, np.int64), np.array(vectors)), *tuner.reusable]
        self.reports += tuner.reports
        name = " and ".join(["tuned encoder"] * is_both + ["towers"] * self.has_towers)
        return chosen[0], chosen[1], replace(chosen[2], trials=[Trial(name, chosen[0] is tuned, gains, seconds)])


def _figure(chosen: Chosen, mode: str) -> float:
    _, learner, fitted = chosen
    return mean_ndcg(learner.searcher(fitted.model), mode, fitted.choosing)
