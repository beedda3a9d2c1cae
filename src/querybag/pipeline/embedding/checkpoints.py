"""What an unfinished build has embedded and tuned, so that the next one need not do it again."""

import secrets
import shutil
from collections.abc import Iterable, Iterator

import numpy as np

from querybag.store.folder import Store, flush

Block = tuple[np.ndarray, np.ndarray]  # digests, and their vectors in float16


class Checkpoints:
    """A digest covers the space and the text, so nothing here can be mistaken for another build's."""

    def __init__(self, store: Store) -> None:
        self.folder = store.path / "querybag.checkpoints"

    def __iter__(self) -> Iterator[Block]:
        for file in sorted(self.folder.glob("*.npz")):
            with np.load(file, allow_pickle=False) as saved:
                yield saved["digests"], saved["vectors"]

    def add(self, block: Block) -> None:
        self.folder.mkdir(exist_ok=True)
        with (draft := self.folder / "draft").open("wb") as file:
            np.savez(file, digests=block[0], vectors=block[1])
        flush(draft)
        draft.replace(self.folder / f"{secrets.token_hex(8)}.npz")

    def keep_only(self, blocks: Iterable[Block]) -> None:
        """A tuned space stores other vectors than those that it is made from, which the next build needs again."""
        shutil.rmtree(self.folder, ignore_errors=True)
        for block in blocks:
            self.add(block)

    def drop_tunings(self) -> None:
        for file in self.folder.glob("*.safetensors"):
            file.unlink()
