"""Make a better vector space from a draft: with the encoder tuned on both sides, with towers on top, or with both."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from querybag.bags.feedback import Feedback
from querybag.encoders.packing import RECIPE_FILE
from querybag.encoders.pictures import PICTURE_MODEL_FILE, PictureEncoder
from querybag.encoders.space import GALLERY_FOLDER, TOWER_FOLDER, Gallery, TowerEncoder, open_space
from querybag.encoders.tower import attribute_values
from querybag.finetune.fitting import Fitter
from querybag.finetune.lessons import Lessons
from querybag.finetune.tower import train_tower
from querybag.pipeline.embedding.checkpoints import Block, Checkpoints
from querybag.pipeline.embedding.drafting import Draft, Drafter
from querybag.pipeline.embedding.picturing import Pictures
from querybag.pipeline.embedding.space import digest_of, name_space
from querybag.schema.errors import InputError
from querybag.schema.reports import InputReport
from querybag.store.records import save_record
from querybag.store.vectors import BLOCK

# A space learns from the feedback up to this place, and the ranker from what follows: on the same queries, it would
# learn to trust vectors that had seen the answers.
SPACE_END = 0.45
MENTIONED_SHARE, PROBES = 0.05, 2000  # a field whose values no text mentions is stock or the like, and is not embedded


def with_bags(lessons: Lessons) -> Lessons:
    if not len(lessons):
        raise InputError(
            "There is too little feedback to tune on. Give clicks or judgments, or make some with `judge`."
        )
    return lessons


class SpaceTuner:
    def __init__(self, drafter: Drafter, feedback: Feedback) -> None:
        self._drafter, self._feedback, self._settings = drafter, feedback, drafter.settings
        self._checkpoints = Checkpoints(drafter.store)
        self._fitter = Fitter(self._checkpoints.folder, drafter.settings.seed, drafter.progress)
        self.reusable: list[Block] = []  # the pictures' features
        self.reports: list[InputReport] = []

    def both_sides(self, draft: Draft) -> Draft:
        from querybag.finetune.encoder import tune_encoder

        store, lessons = self._drafter.store, with_bags(Lessons.of(draft.corpus, self._feedback, SPACE_END))
        tune_encoder(lessons, self._settings.finetune, self._fitter, store.new_part("space", "tuned"))
        encoder = open_space(store.part("space", space := name_space(store, "tuned", self._settings)))
        return draft.moved(space, encoder, self._drafter.embed(space, encoder, []))

    def towers(self, draft: Draft, pictures: Pictures | None) -> Draft:
        store, corpus = self._drafter.store, draft.corpus
        folder, lessons = store.part("space", "towers"), Lessons.of(corpus, self._feedback, SPACE_END)
        shutil.copytree(store.part("space", corpus.generation.space), folder)
        groups = self._features(pictures, lessons, folder) if pictures else []
        features = np.hstack([np.zeros((len(corpus.ids), 0), np.float16), *groups])
        tower = train_tower(
            lessons, self._attributes(lessons), features, [own.shape[1] for own in groups], self._fitter
        )
        save_record(tower, folder / TOWER_FOLDER)
        save_record(pictures.gallery if pictures else Gallery.none(), folder / GALLERY_FOLDER)
        recipe = replace(corpus.encoder.recipe, taught_until=max(corpus.encoder.recipe.taught_until, lessons.until))
        (folder / RECIPE_FILE).write_text(json.dumps(asdict(recipe)), encoding="utf-8")

        encoder = TowerEncoder(store.part("space", space := name_space(store, "towers", self._settings)))
        documents, texts = [], lessons.texts
        for start in range(0, len(texts), BLOCK):
            rows = slice(start, start + BLOCK)
            block = draft.documents[rows]
            given = np.array([own.vector for own in block], np.float32), texts[rows], [own.fields for own in block]
            documents += [
                replace(own, digest=digest_of(space, encoder, own.id, own.fields, text), vector=vector)
                for own, text, vector in zip(
                    block, texts[rows], tower.products(*given, features[rows]).astype(np.float16), strict=True
                )
            ]
        return draft.moved(space, encoder, documents)

    def _features(self, pictures: Pictures, lessons: Lessons, folder: Path) -> list[np.ndarray]:
        """In groups, each with a row for each document. The picture encoder is left in `folder`."""
        ids, settings, gallery = lessons.corpus.ids, self._settings.pictures, pictures.gallery
        if len(gallery.given):
            return [gallery.given_for(ids)]
        from querybag.finetune.pictures import PictureModel

        model, every = PictureModel(settings), pictures.including(self._drafter.departed)

        def looked() -> tuple[Mapping[str, np.ndarray], list[np.ndarray]]:
            model.install(folder / PICTURE_MODEL_FILE, lessons.corpus.encoder.recipe.precision)
            found, block = every.features(folder / PICTURE_MODEL_FILE, self._checkpoints, self._drafter.progress)
            self.reusable.append(block)
            widths = PictureEncoder(folder / PICTURE_MODEL_FILE).widths
            matrix = np.array([found.get(id_, np.zeros(sum(widths), np.float16)) for id_ in ids])
            return found, np.hsplit(matrix, np.cumsum(widths[:-1])) if found else []

        found, groups = looked()
        self.reports.append(pictures.report(found))
        if found and settings.tuned_layers:
            paths = {row: every.paths[id_] for row, id_ in enumerate(ids) if id_ in found}
            model.tune(settings.tuned_layers, paths, groups[0], lessons, self._fitter)
            groups = looked()[1]
        return groups

    def _attributes(self, lessons: Lessons) -> list[str]:
        if (named := self._settings.tower.attributes) is not None:
            return [name.lower() for name in named]
        probes = slice(None, None, len(lessons.texts) // PROBES + 1)
        probed = list(zip(lessons.fields[probes], map(str.lower, lessons.texts[probes]), strict=True))

        def is_mentioned(name: str) -> bool:
            found = [
                f" {value.lower()} " in f" {text} "
                for own, text in probed
                for _, value in attribute_values(own, [name])
            ]
            return bool(found) and sum(found) >= MENTIONED_SHARE * len(found)

        return list(filter(is_mentioned, lessons.corpus.generation.statistics.values.fields))
