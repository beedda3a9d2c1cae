"""The four losses of a sentence encoder, each of one batch of queries."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sentence_transformers import util
from sentence_transformers.sentence_transformer import losses

from querybag.finetune.fitting import BARRED, SCALE, quick_precision, tensor
from querybag.finetune.lessons import Lessons
from querybag.finetune.negatives import Negatives
from querybag.schema.settings import TuningSettings
from querybag.store.lists import among, union

MARGIN = 0.1  # of a triplet, in cosine


class Losses:
    """`documents` gives the vectors of some rows: the stored ones, or with both sides tuned the model's."""

    def __init__(
        self, model: Any, lessons: Lessons, settings: TuningSettings, documents: Callable[[np.ndarray], torch.Tensor]
    ) -> None:
        self._model, self._lessons, self._documents = model, lessons, documents
        self._negatives = Negatives(lessons, "random" if settings.loss == "centroid" else settings.negatives)
        is_whole = (settings.loss, settings.sides) == ("softmax", "query")
        self._catalog = documents(lessons.sample) if is_whole else None
        self.of = {"centroid": self._centroid, "mnrl": self._mnrl, "triplet": self._triplet, "softmax": self._softmax}[
            settings.loss
        ]

    def _centroid(self, queries: torch.Tensor, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        return 1 - (queries * tensor(self._lessons.centroids[rows])).sum(dim=1).mean()

    def _triplet(self, queries: torch.Tensor, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        drawn = self._drawn(rows, random)
        loss = losses.TripletLoss(self._model, losses.TripletDistanceMetric.COSINE, MARGIN)
        return loss.compute_loss_from_embeddings([queries, *self._documents(drawn).chunk(2)], torch.empty(0))

    def _mnrl(self, queries: torch.Tensor, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        """Each query meets the whole batch's documents, less those that are relevant to it too."""
        drawn = self._drawn(rows, random)
        barred = self._lessons.barred[rows][:, drawn].toarray()
        np.fill_diagonal(barred, False)
        loss = losses.MultipleNegativesRankingLoss(
            self._model, SCALE, lambda left, right: util.cos_sim(left, right).masked_fill(tensor(barred), BARRED)
        )
        return loss.compute_loss_from_embeddings([queries, *self._documents(drawn).chunk(2)], torch.empty(0))

    def _softmax(self, queries: torch.Tensor, rows: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        """Of the bag's shares, over the catalog; or where its vectors move, over the batch's documents."""
        lessons, members = self._lessons, self._lessons.members[rows]
        if self._catalog is None:
            columns = union(self._drawn(rows, random))
            cosines = queries @ self._documents(columns).T
        else:
            beyond = (held := union(members.indices))[~among(held, lessons.sample)]
            columns = np.append(lessons.sample, beyond)
            with quick_precision():
                cosines = torch.cat([queries @ self._catalog.T, queries @ self._documents(beyond).T], dim=1).float()
        shares = members[:, columns].toarray()
        barred = lessons.barred[rows][:, columns].toarray() & (shares == 0)
        logits = (SCALE * cosines).masked_fill(tensor(barred), BARRED)
        return torch.nn.functional.cross_entropy(logits, tensor(shares / shares.sum(axis=1, keepdims=True)))

    def _drawn(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A member for each query, then a negative for each. One that has none gets its member again, to no effect."""
        members, negatives = self._lessons.draw_members(rows, random), self._negatives.draw(rows, random)
        return np.append(members, np.where(negatives < 0, members, negatives))
