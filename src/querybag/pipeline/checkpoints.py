"""The vectors of a build that has not been published yet, so that the next one need not embed them again."""

import secrets
import shutil
from collections.abc import Iterator

import numpy as np

from querybag.store.folder import Store, flush

Block = tuple[np.ndarray, np.ndarray]  # digests, and their vectors in float16


class Checkpoints:
    """A digest covers the space and the text, so nothing here can be mistaken for another build's."""

    def __init__(self, store: Store) -> None:
        self._folder = store.path / "querybag.checkpoints"

    def __iter__(self) -> Iterator[Block]:
        for file in sorted(self._folder.glob("*.npz")):
            with np.load(file, allow_pickle=False) as saved:
                yield saved["digests"], saved["vectors"]

    def add(self, block: Block) -> None:
        self._folder.mkdir(exist_ok=True)
        with (draft := self._folder / "draft").open("wb") as file:
            np.savez(file, digests=block[0], vectors=block[1])
        flush(draft)
        draft.replace(self._folder / f"{secrets.token_hex(8)}.npz")

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
