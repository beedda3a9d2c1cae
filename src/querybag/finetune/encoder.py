"""Tune a sentence encoder on bags: for queries alone against the stored vectors, or for documents too."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from querybag.encoders.model_files import source_folder
from querybag.finetune.fitting import Fitter, by_length, device, tensor
from querybag.finetune.lessons import MIN_CHECKS, Lessons
from querybag.finetune.losses import Losses
from querybag.finetune.models import install_encoder, load_encoder, quietly, trainable
from querybag.schema.settings import TUNING_FILE, TuningSettings
from querybag.store.lists import union
from querybag.store.vectors import top

RATE, TRIPLET_RATE = 1e-4, 2e-5  # any faster, and hard triplets draw all queries to one point
TRAINING_TOKENS = 96  # of a longer text, tuning reads the start
CHECK_TOKENS, CHECK_DEPTH = 80_000, 8  # of the documents that are embedded anew to score an epoch


def tune_encoder(lessons: Lessons, settings: TuningSettings, fitter: Fitter, folder: Path) -> None:
    """Write the tuned model into `folder`, and where the settings ask for it, as sentence-transformers loads it."""
    corpus, recipe = lessons.corpus, lessons.corpus.encoder.recipe
    model = load_encoder(source_folder(corpus.generation.settings.encoder.name, trainable=True), recipe)
    model.max_seq_length = min(recipe.max_tokens, TRAINING_TOKENS)

    def queries(texts: Sequence[str]) -> torch.Tensor:
        return _encode(model, [recipe.query_prefix + text for text in texts])

    def documents(rows: np.ndarray) -> torch.Tensor:
        if settings.sides == "query":
            return tensor(corpus.vectors[rows])
        return _encode(model, [recipe.document_prefix + lessons.texts[row] for row in rows])

    loss, steps = Losses(model, lessons, settings, documents).of, -(-len(lessons) // settings.batch_size)

    def epoch(random: np.random.Generator) -> Iterator[torch.Tensor]:
        for rows in np.array_split(random.permutation(len(lessons)), steps):
            yield loss(queries([lessons.queries[row] for row in rows]), rows, random)

    rate = settings.learning_rate or (TRIPLET_RATE if settings.loss == "triplet" else RATE)
    rates = [(own, rate) for own in trainable(model)]
    score = _scoring(lessons, settings.sides, queries, documents) if lessons.checks else None
    key = lessons.digest(replace(settings, save="", keep=""))
    fitter.fit("Tuning the encoder", key, rates, epoch, score, settings.epochs, steps)

    model.max_seq_length, until = recipe.max_tokens, max(lessons.until, recipe.taught_until)
    if settings.save:
        with quietly(settings.save, "save"):
            model.save(settings.save, create_model_card=False)
            Path(settings.save, TUNING_FILE).write_text(json.dumps({"taught_until": until}), encoding="utf-8")
    install_encoder(model, replace(recipe, taught_until=until), folder)


def _encode(model: Any, texts: list[str]) -> torch.Tensor:
    def run(places: np.ndarray) -> torch.Tensor:
        batch = model.preprocess([texts[place] for place in places])
        moved = {name: own.to(device()) if torch.is_tensor(own) else own for name, own in batch.items()}
        return model(moved)["sentence_embedding"]

    return torch.nn.functional.normalize(by_length(list(map(len, texts)), run))


def _scoring(
    lessons: Lessons,
    sides: str,
    queries: Callable[[Sequence[str]], torch.Tensor],
    documents: Callable[[np.ndarray], torch.Tensor],
) -> Callable[[], float]:
    """Where documents have to be embedded anew, only some checks count, among their answers and nearest documents."""
    corpus, asked, answers = lessons.corpus, [case.query for case in lessons.checks], lessons.answers()
    rows = union(lessons.sample, *answers)
    if sides == "both":
        cosines = corpus.encoder.queries(asked) @ corpus.vectors[rows].T
        pools = [
            union(own[:CHECK_DEPTH], rows[top(near, CHECK_DEPTH)]) for own, near in zip(answers, cosines, strict=True)
        ]
        tokens = np.cumsum([sum(min(len(lessons.texts[row]) // 3, TRAINING_TOKENS) for row in own) for own in pools])
        count = max(int(tokens.searchsorted(CHECK_TOKENS)), MIN_CHECKS)
        asked, rows = asked[:count], union(*pools[:count])
    return lambda: lessons.score(queries(asked).cpu().numpy(), documents(rows).cpu().numpy(), rows)
