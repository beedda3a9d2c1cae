"""The catalog's pictures: which there are, and what the picture encoder makes of them."""

import hashlib
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from querybag.encoders.hardware import cores
from querybag.encoders.pictures import PictureEncoder, picture_name, picture_path, read_picture
from querybag.encoders.space import Gallery
from querybag.inputs.catalog import Catalog
from querybag.inputs.sources import Source
from querybag.pipeline.embedding.checkpoints import Block, Checkpoints
from querybag.schema.errors import InputError
from querybag.schema.progress import Progress
from querybag.schema.reports import InputReport, Problem
from querybag.schema.settings import PictureSettings
from querybag.store.columns import Lookup
from querybag.store.vectors import Vectors
from querybag.text.terms import keys_of

BLOCK = 512  # pictures between two checkpoints


@dataclass(frozen=True)
class Pictures:
    gallery: Gallery
    names: dict[str, str]  # id -> its `image`
    paths: dict[str, Path]  # id -> its file, where there is one

    @classmethod
    def find(
        cls, documents: Catalog, catalog: Source, settings: PictureSettings, given: Mapping[str, np.ndarray]
    ) -> Self | None:
        """None if they are not wanted, or if nothing was said of them and no file is found."""
        if settings.enabled is False:
            return None
        folder = os.path.abspath(settings.folder or _folder_of(catalog))  # noqa: PTH100 - links stay as they are
        names = {id_: name for id_, fields in documents.items() if not given and (name := picture_name(fields))}
        found = ((id_, picture_path(name, folder)) for id_, name in names.items() if not name.lower().endswith(".svg"))
        paths = {id_: path for id_, path in found if path}
        if not (paths or given):
            if settings.enabled:
                example = f", such as {next(iter(names.values()))[:60]!r}," if names else ""
                raise InputError(
                    f"No `image` of the catalog{example} is a file in {folder}. Name the pictures' folder."
                )
            return None
        is_used = settings.folder or given or any(not Path(names[id_]).is_absolute() for id_ in paths)
        root = os.path.commonpath([*{str(path.parent) for path in paths.values()}, *[folder] * bool(is_used)])
        vectors = Vectors.of(np.array(list(given.values())) if given else np.zeros((0, 1)))
        return cls(Gallery(folder, root, Lookup.of_rows(keys_of(given)), vectors), names, paths)

    def including(self, departed: Catalog) -> Self:
        """With the files that are left of products that have gone, or a relisted one would not look like its twin."""
        paths = {id_: path for id_, fields in departed.items() if (path := self.gallery.path_of(fields))}
        return replace(self, paths=paths | self.paths)

    def features(
        self, model: Path, checkpoints: Checkpoints, progress: Progress
    ) -> tuple[dict[str, np.ndarray], Block]:
        """Of those that can be read: by id, and by a digest of the model and the file, for the next build."""
        encoder, seed = PictureEncoder(model), int.from_bytes(hashlib.sha256(model.read_bytes()).digest()[:7])
        known = {key: row for keys, block in checkpoints for key, row in zip(keys.tolist(), block, strict=True)}

        def looked_at(path: Path) -> tuple[int, np.ndarray] | None:
            with suppress(InputError):
                key = xxh3_64_intdigest(data := read_picture(path), seed) >> 1
                return key, known[key] if key in known else encoder.features(data).astype(np.float16)
            return None

        files, found = list(dict.fromkeys(self.paths.values())), dict[Path, tuple[int, np.ndarray]]()
        with ThreadPoolExecutor(cores()) as pool:
            for start in range(0, len(files), BLOCK):
                progress("Embedding pictures", start, len(files))
                block = files[start : start + BLOCK]
                read = {path: own for path, own in zip(block, pool.map(looked_at, block), strict=True) if own}
                if new := {key: row for key, row in read.values() if key not in known}:
                    checkpoints.add(_block(new))
                found |= read
        progress("Embedding pictures", len(files), len(files))
        return {id_: found[path][1] for id_, path in self.paths.items() if path in found}, _block(dict(found.values()))

    def report(
        self, used: Mapping[str, object], reason: str = "the file is damaged, too large or no picture"
    ) -> InputReport:
        """A product is indexed with or without its picture."""
        missing = [id_ for id_ in self.names if id_ not in self.paths]
        faults = {"no local picture file": missing, reason: [id_ for id_ in self.paths if id_ not in used]}
        skipped = [
            Problem(fault, len(ids), f"id {ids[0][:60]!r}: {self.names[ids[0]][:60]!r}")
            for fault, ids in faults.items()
            if ids
        ]
        return InputReport("pictures", "pictures", len(self.names), len(self.names.keys() & used.keys()), skipped, [])


def _block(rows: dict[int, np.ndarray]) -> Block:
    return np.array(list(rows), np.int64), np.array(list(rows.values()), np.float16)


def _folder_of(catalog: Source) -> Path:
    first = catalog[0] if isinstance(catalog, list | tuple) and catalog else catalog
    return Path(first).parent if isinstance(first, str | os.PathLike) and "://" not in str(first) else Path()
