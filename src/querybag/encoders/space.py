"""A vector space's folder: a sentence encoder, and in some a tower on top of it with a picture encoder beside it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from querybag.encoders.encoder import Encoder
from querybag.encoders.packing import explained
from querybag.encoders.pictures import (
    PICTURE_MODEL_FILE,
    PictureEncoder,
    picture_name,
    picture_path,
    pixels_of,
    read_picture,
)
from querybag.encoders.tower import Tower, attribute_values
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress, silent
from querybag.store.columns import Lookup
from querybag.store.records import load_record
from querybag.store.vectors import BLOCK, Vectors
from querybag.text.terms import keys_of

TOWER_FOLDER, GALLERY_FOLDER = "tower", "gallery"
ONE_BY_ONE = 256  # so many queries pass the tower singly, and so get what a search gets to the bit


@dataclass(frozen=True)
class Gallery:
    """Where the products' pictures come from."""

    folder: str  # that their names start from
    root: str  # no file outside it is read
    given: Lookup  # if the user brought their vectors: an id's key -> its row
    vectors: Vectors

    @classmethod
    def none(cls) -> Gallery:
        return cls("", "", Lookup.of_rows(keys_of([])), Vectors.of(np.zeros((0, 1))))

    def given_for(self, ids: Sequence[str]) -> np.ndarray:
        rows = self.given[keys_of(ids)]
        return self.vectors[rows.clip(0)] * (rows >= 0)[:, None]

    def path_of(self, fields: Mapping[str, Any]) -> Path | None:
        path = picture_path(picture_name(fields), self.folder)
        return path if path and path.is_relative_to(self.root) else None


class TowerEncoder(Encoder):
    """`documents` gives only the texts' vectors, which `products` then joins with the rest."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with explained(folder):
            self.tower = load_record(Tower, folder / TOWER_FOLDER)
            self.gallery = load_record(Gallery, folder / GALLERY_FOLDER)
        has_model = self.tower.has_pictures and not len(self.gallery.given)
        self._pictures = PictureEncoder(folder / PICTURE_MODEL_FILE) if has_model else None

    def query(self, text: str) -> np.ndarray:
        return self.tower.queries(super().query(text)[None], [text])[0]

    def queries(self, texts: Sequence[str], progress: Progress = silent) -> np.ndarray:
        vectors = super().queries(texts, progress)
        step = BLOCK if len(texts) > ONE_BY_ONE else 1
        for start in range(0, len(texts), step):
            rows = slice(start, start + step)
            vectors[rows] = self.tower.queries(vectors[rows], texts[rows])
        return vectors

    def besides_text(self, id_: str, fields: Mapping[str, Any]) -> str:
        picture = picture_name(fields) if self._pictures else id_ * self.tower.has_pictures
        return repr((attribute_values(fields, self.tower.attributes), picture))

    def products(
        self, vectors: np.ndarray, texts: list[str], documents: Sequence[tuple[str, Mapping[str, Any]]]
    ) -> np.ndarray:
        pictures = np.array([self._features(*document) for document in documents])
        return self.tower.products(vectors, texts, [fields for _, fields in documents], pictures).astype(vectors.dtype)

    def lacks_picture(self, fields: Mapping[str, Any]) -> bool:
        """Whether it names one that cannot be read."""
        if not (self._pictures and picture_name(fields)):
            return False
        with suppress(InputError):
            return not ((path := self.gallery.path_of(fields)) and pixels_of(read_picture(path), 32).size)
        return True

    def _features(self, id_: str, fields: Mapping[str, Any]) -> np.ndarray:
        """Of a product's picture; zeros if it has none that can be read."""
        if len(self.gallery.given):
            return self.gallery.given_for([id_])[0]
        if self._pictures and (path := self.gallery.path_of(fields)):
            with suppress(InputError):
                return self._pictures.features(read_picture(path))
        return np.zeros(len(self.tower.picture.mean), np.float32)

    def picture(self, given: bytes | np.ndarray) -> np.ndarray:
        """A picture, or its features, as a query."""
        if isinstance(given, bytes) and self._pictures:
            given = self._pictures.features(given)
        if isinstance(given, bytes) or given.shape != self.tower.picture.mean.shape:
            wanted = "a picture" if self._pictures else f"its vector of {len(self.tower.picture.mean)} numbers"
            raise InputError(f"image: give {wanted}, as this index was built with those.")
        return self.tower.pictures(given[None])[0]


def is_tuned(folder: Path) -> bool:
    return (folder / TOWER_FOLDER).is_dir() or Encoder(folder).recipe.taught_until > 0


def open_space(folder: Path) -> Encoder:
    return TowerEncoder(folder) if (folder / TOWER_FOLDER).is_dir() else Encoder(folder)
