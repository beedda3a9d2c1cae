"""Tune a cross-encoder to tell a bag's members from the other documents that the ranker puts first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from querybag.encoders.cross import PAIR_TOKENS
from querybag.encoders.model_files import recipe_of, source_folder
from querybag.evaluation.metrics import ndcg
from querybag.finetune.fitting import Fitter, by_length, device, tensor
from querybag.finetune.lessons import Lessons
from querybag.finetune.models import install_cross_encoder, load_cross_encoder, trainable
from querybag.finetune.negatives import Negatives
from querybag.schema.progress import tracked
from querybag.schema.settings import EncoderSettings

BATCH, MEMBERS, CHOICES = 8, 3, 7  # queries in a step; and for each, at most so many members among so many documents
RATE, SCALE = 7e-5, 0.5  # a pretrained one's logits are too sure for a choice among near misses
MAX_QUERIES, MAX_CHECKS = 10_000, 200  # in an epoch, and to score one

Candidates = Callable[[str], tuple[str, np.ndarray]]
"""A query as the reranker will be given it, and the rows that the ranker puts first for it."""


def tune_cross_encoder(
    lessons: Lessons, candidates: Candidates, settings: EncoderSettings, epochs: int, fitter: Fitter, folder: Path
) -> None:
    source, material = source_folder(settings.name, trainable=True), lessons.material
    (model, tokenizer), recipe = load_cross_encoder(source), recipe_of(source, settings)
    taught = np.argsort(-lessons.evidence, kind="stable")[:MAX_QUERIES]
    found = {
        row: candidates(lessons.queries[row])
        for row in tracked(taught.tolist(), "Finding near misses", fitter.progress)
    }
    checks = [(case, *candidates(case.query)) for case in lessons.checks[:MAX_CHECKS]]
    anywhere, steps = Negatives(lessons, "random"), -(-len(taught) // BATCH)

    def scores(pages: Sequence[tuple[str, np.ndarray]]) -> tuple[torch.Tensor, ...]:
        pairs = [(query, material.texts[row]) for query, rows in pages for row in rows]

        def run(places: np.ndarray) -> torch.Tensor:
            sides = map(list, zip(*(pairs[place] for place in places), strict=True))
            limit = min(recipe.max_tokens, PAIR_TOKENS)
            logits = model(
                **tokenizer(*sides, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(device())
            ).logits
            return logits[:, -1] - logits[:, :-1].sum(dim=1)

        return by_length([len(query) + len(text) for query, text in pairs], run).split([len(rows) for _, rows in pages])

    def choices(row: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Some documents, and their shares of the bag."""
        bag, near = lessons.members[[row]], found[row][1]
        members = random.permutation(len(bag.data))[:MEMBERS]
        others = random.permutation(near[~np.isin(near, lessons.barred[[row]].indices)])[: CHOICES - len(members)]
        others = others if len(others) else anywhere.draw(np.full(CHOICES - len(members), row), random)
        shares = np.append(bag.data[members], np.zeros((others >= 0).sum()))
        return np.append(bag.indices[members], others[others >= 0]), shares / shares.sum()

    def epoch(random: np.random.Generator) -> Iterator[torch.Tensor]:
        for rows in np.array_split(random.permutation(taught), steps):
            drawn = [choices(row, random) for row in rows]
            logits = scores([(found[row][0], documents) for row, (documents, _) in zip(rows, drawn, strict=True)])
            wanted = (tensor(shares) for _, shares in drawn)
            yield -torch.stack([(SCALE * own).log_softmax(0) @ next(wanted) for own in logits]).mean()

    def score() -> float:
        pages = zip(checks, scores([(query, rows) for _, query, rows in checks]), strict=True)
        orders = ((case, rows[own.argsort(descending=True).cpu().numpy()]) for (case, _, rows), own in pages)
        return float(np.mean([ndcg(case, [material.ids[row] for row in rows]) for case, rows in orders]))

    rates, key = [(own, RATE) for own in trainable(model)], lessons.digest(settings, epochs)
    fitter.fit("Tuning the cross-encoder", key, rates, epoch, score if checks and epochs > 1 else None, epochs, steps)
    install_cross_encoder(model, tokenizer, replace(recipe, taught_until=lessons.until), folder)
