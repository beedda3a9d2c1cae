"""Pictures: find a product's file, turn it into pixels, and run the picture encoder on them."""

import io
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from querybag.encoders.packing import explained, held
from querybag.schema.errors import InputError

if TYPE_CHECKING:
    from querybag.encoders.session import Session

PICTURE_MODEL_FILE = "pictures.onnx"
MAX_BYTES, MAX_PIXELS = 50 * 2**20, 64_000_000
_COLOUR_BINS = {"RGB": (6, 6, 6), "HSV": (12, 4, 5)}
_MIDDLE = 0.25  # how far it reaches, where the edge is at 1
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")


def picture_name(fields: Mapping[str, Any]) -> str:
    """Of several, the first."""
    cell = fields.get("image", "")
    return cell[0] if isinstance(cell, list) else cell


def picture_path(name: str, folder: str) -> Path | None:
    """Where a name points, if there is a file."""
    path = os.path.normpath(Path(folder, name))
    return Path(path) if name and os.path.isfile(path) else None  # noqa: PTH113 - it never raises


def read_picture(path: str | os.PathLike[str]) -> bytes:
    """One byte more than the limit at most, which `pixels_of` then refuses."""
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read the picture ({getattr(error, 'strerror', error)}).") from error


def pixels_of(data: bytes, size: int) -> np.ndarray:
    """The whole picture, upright on a white square: a crop would cut a product's ends off."""
    from PIL import Image, ImageOps

    try:
        picture = Image.open(io.BytesIO(data), formats=_FORMATS)
        if len(data) > MAX_BYTES or picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        picture.draft("RGB", (size, size))
        upright = ImageOps.exif_transpose(picture).convert("RGBA")
        width, height = (max(round(side * size / max(upright.size)), 1) for side in upright.size)
        small = upright.resize((width, height))
    except Image.DecompressionBombError as error:
        raise InputError(
            f"The picture is over {MAX_BYTES >> 20} MB or {MAX_PIXELS:,} pixels. Scale it down."
        ) from error
    except Exception as error:  # each format's decoder has its own
        raise InputError(f"The picture is damaged, or not one of: {', '.join(_FORMATS)}.") from error
    square = Image.new("RGB", (size, size), "white")
    square.paste(small, ((size - small.width) // 2, (size - small.height) // 2), small)
    return np.array(square)


def colours_of(pixels: np.ndarray) -> list[np.ndarray]:
    """How much of the picture's middle each colour covers. Such models are taught to look past colour; shoppers not."""
    from PIL import Image

    line, found = np.exp(-(np.linspace(-1, 1, len(pixels)) ** 2) / (2 * _MIDDLE**2)), []
    for kind, bins in _COLOUR_BINS.items():
        levels = np.array(Image.fromarray(pixels).convert(kind)).reshape(-1, 3) * np.array(bins) // 256
        shares = np.bincount(np.ravel_multi_index(levels.T, bins), np.outer(line, line).ravel(), np.prod(bins))
        found.append(np.sqrt(shares / shares.sum(), dtype=np.float32))
    return found


class PictureEncoder:
    def __init__(self, file: Path) -> None:
        with explained(file):
            self._file, self._model = file, held(file)

    def features(self, data: bytes) -> np.ndarray:
        return np.concatenate(self.groups(pixels_of(data, self._session.shape[1])))

    @property
    def widths(self) -> list[int]:
        """Of each group of features."""
        return [len(own) for own in self.groups(np.zeros(self._session.shape[1:], np.uint8))]

    def groups(self, pixels: np.ndarray) -> list[np.ndarray]:
        return [*(own[0] for own in self._session.look_at(pixels[None])), *colours_of(pixels)]

    @cached_property
    def _session(self) -> Session:
        from querybag.encoders.session import Session

        with explained(self._file):
            return Session(self._model.tobytes())
