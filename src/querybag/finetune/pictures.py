"""Take a picture encoder from transformers, tune its last layers if asked, and export it."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from querybag.encoders.model_files import convert, read_json, source_folder
from querybag.encoders.pictures import pixels_of, read_picture
from querybag.finetune.fitting import SCALE, Fitter, device, quick_precision, tensor
from querybag.finetune.lessons import Lessons
from querybag.finetune.models import LOADING, exported, quietly
from querybag.schema.errors import EncoderError
from querybag.schema.settings import PictureSettings
from querybag.store.vectors import unit_rows

# A product fills its picture, so half the usual 224 pixels are enough, at a quarter of the time. These take any size.
SMALL_SIZE, _ANY_SIZE = 112, ("dinov2", "resnet", "convnext")
EPOCHS, BATCH, MAX_PICTURES, RATE, HEAD_RATE = 3, 64, 10_000, 5e-5, 3e-3
_LAYER = re.compile(r".*?layers?\.\d+\.")


class PictureModel(torch.nn.Module):
    """From bytes of pixels to what the model makes of the whole, and to an early layer's mean: texture and pattern."""

    def __init__(self, settings: PictureSettings) -> None:
        from transformers import AutoModel

        super().__init__()
        source = source_folder(settings.encoder, trainable=True)
        with quietly(settings.encoder, "load"):
            whole: Any = AutoModel.from_pretrained(source, **LOADING)
        self.model = getattr(whole, "vision_model", whole)  # of a CLIP, the half that sees
        self.projection = getattr(whole, "visual_projection", torch.nn.Identity())
        if self.model.main_input_name != "pixel_values":
            raise EncoderError(f"{settings.encoder}: it is not a model of pictures. Name one as pictures.encoder.")
        config, scaling = self.model.config, read_json(source, "preprocessor_config.json", {})
        self.size = settings.size or (
            SMALL_SIZE if config.model_type in _ANY_SIZE else getattr(config, "image_size", 224)
        )
        self.mean, self.spread = (
            torch.nn.Buffer(255 * torch.tensor(scaling.get(name, [0.5] * 3))) for name in ("image_mean", "image_std")
        )
        self.to(device()).eval().requires_grad_(False)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = self.model(((pixels.float() - self.mean) / self.spread).permute(0, 3, 1, 2), output_hidden_states=True)
        early = found.hidden_states[len(found.hidden_states) // 3]
        early = early.mean(dim=(2, 3) if early.dim() == 4 else 1)  # a convolution's channels come first
        return normalize(self.projection(found.pooler_output.flatten(1)).float()), normalize(early.float())

    def install(self, file: Path, precision: str) -> None:
        example = {"pixels": torch.zeros((1, self.size, self.size, 3), dtype=torch.uint8)}
        with exported(self, self.forward, example, ["whole", "early"], {}) as weights:
            convert(weights, file, precision)

    def tune(
        self, layers: int, paths: Mapping[int, Path], features: np.ndarray, lessons: Lessons, fitter: Fitter
    ) -> None:
        """Teach the last `layers` to tell which product's text and queries go with a picture.

        `paths` are by document, and `features` what the untuned model makes of each document's as a whole.
        """
        names = list(dict.fromkeys(found[0] for name, _ in self.named_parameters() if (found := _LAYER.match(name))))
        tuned = [
            own.requires_grad_() for name, own in self.named_parameters() if name.startswith(tuple(names[-layers:]))
        ]
        rows = np.random.default_rng(fitter.seed).permutation(list(paths))[:MAX_PICTURES]
        wanted = lessons.corpus.vectors[rows] + unit_rows(lessons.members.T.tocsr()[rows] @ lessons.vectors)
        wanted, mean = unit_rows(wanted - wanted.mean(axis=0)), features[rows].mean(axis=0, dtype=np.float32)
        known = features[rows] - mean
        start = np.linalg.solve(known.T @ known + np.eye(len(mean)), known.T @ wanted)
        head, steps = torch.nn.Parameter(tensor(np.ascontiguousarray(start))), -(-len(rows) // BATCH)
        targets = tensor(wanted)

        def epoch(random: np.random.Generator) -> Iterator[torch.Tensor]:
            for places in np.array_split(random.permutation(len(rows)), steps):
                pixels = np.array([pixels_of(read_picture(paths[row]), self.size) for row in rows[places]])
                with quick_precision():
                    seen = self(tensor(pixels))[0]
                yield cross_entropy(SCALE * normalize((seen - tensor(mean)) @ head) @ targets.T, tensor(places))

        rates = [(head, HEAD_RATE), *((own, RATE) for own in tuned)]
        key = lessons.digest("pictures", layers, features.sum(axis=1).tobytes())
        fitter.fit("Tuning the picture encoder", key, rates, epoch, None, EPOCHS, steps)
