"""Tune a cross-encoder to tell a bag's members from the other documents that the ranker puts first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from querybag.encoders.cross import PAIR_TOKENS
from querybag.encoders.model_files import recipe_of, source_folder
from querybag.evaluation.cases import Case
from querybag.evaluation.metrics import ndcg
from querybag.finetune.fitting import Fitter, by_length, device, tensor
from querybag.finetune.lessons import MIN_CHECKS, Lessons
from querybag.finetune.models import install_cross_encoder, load_cross_encoder, trainable
from querybag.schema.settings import EncoderSettings

BATCH, MEMBERS, CHOICES = 8, 4, 8  # queries in a step; and for each, at most so many members among so many documents
RATE, SCALE = 7e-5, 0.5  # a pretrained one's logits are too sure for a choice among near misses
MAX_CHECKS = 200


class Page(NamedTuple):
    """The ranker's first hits for a query whose feedback it did not have."""

    case: Case
    query: str  # as a reranker is given it
    rows: np.ndarray


def tune_cross_encoder(
    lessons: Lessons, pages: Sequence[Page], settings: EncoderSettings, epochs: int, fitter: Fitter, folder: Path
) -> None:
    source, corpus = source_folder(settings.name, trainable=True), lessons.corpus
    (model, tokenizer), recipe = load_cross_encoder(source), recipe_of(source, settings)
    bags = {query: row for row, query in enumerate(lessons.queries)}
    checked = {case.query for case in lessons.checks[:MAX_CHECKS] if case.query not in bags and epochs > 1}
    checks = [page for page in pages if page.case.query in checked]
    taught = [page for page in pages if page.case.query not in checked]
    steps = -(-len(taught) // BATCH)

    def scores(pages: Sequence[tuple[str, np.ndarray]]) -> tuple[torch.Tensor, ...]:
        pairs = [(query, lessons.texts[row]) for query, rows in pages for row in rows]

        def run(places: np.ndarray) -> torch.Tensor:
            sides = map(list, zip(*(pairs[place] for place in places), strict=True))
            limit = min(recipe.max_tokens, PAIR_TOKENS)
            logits = model(
                **tokenizer(*sides, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(device())
            ).logits
            return logits[:, -1] - logits[:, :-1].sum(dim=1)

        return by_length([len(query) + len(text) for query, text in pairs], run).split([len(rows) for _, rows in pages])

    def choices(page: Page, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Some of its documents, and their shares of the gain."""
        rows = random.permutation(page.rows)
        gains = np.array([page.case.gains.get(corpus.ids[row], 0.0) for row in rows])
        barred = lessons.barred[[bags[page.case.query]]].indices if page.case.query in bags else []
        places = np.append(np.flatnonzero(gains)[:MEMBERS], np.flatnonzero((gains == 0) & ~np.isin(rows, barred)))
        return rows[places[:CHOICES]], gains[places[:CHOICES]] / gains[places[:CHOICES]].sum()

    def epoch(random: np.random.Generator) -> Iterator[torch.Tensor]:
        for batch in np.array_split(random.permutation(len(taught)), steps):
            documents, shares = zip(*(choices(taught[place], random) for place in batch), strict=True)
            logits = scores([(taught[place].query, rows) for place, rows in zip(batch, documents, strict=True)])
            yield -torch.stack(
                [(SCALE * own).log_softmax(0) @ tensor(wanted) for own, wanted in zip(logits, shares, strict=True)]
            ).mean()

    def score() -> float:
        found = zip(checks, scores([(page.query, page.rows) for page in checks]), strict=True)
        orders = ((page.case, page.rows[own.argsort(descending=True).cpu().numpy()]) for page, own in found)
        return float(np.mean([ndcg(case, [corpus.ids[row] for row in rows]) for case, rows in orders]))

    rates = [(own, RATE) for own in trainable(model)]
    key = lessons.digest(settings, epochs, [(page.query, page.rows.tolist()) for page in pages])
    fitter.fit(
        "Tuning the cross-encoder", key, rates, epoch, score if len(checks) >= MIN_CHECKS else None, epochs, steps
    )
    install_cross_encoder(model, tokenizer, replace(recipe, taught_until=lessons.until), folder)
