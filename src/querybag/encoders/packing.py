"""A transformer's three files, in a folder or as arrays that a record can hold, and what runs them."""

import json
import mmap
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from querybag.schema.errors import EncoderError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from querybag.encoders.session import Session

MODEL_FILE, TOKENIZER_FILE, RECIPE_FILE = "model.onnx", "tokenizer.json", "recipe.json"


@dataclass(frozen=True)
class Recipe:
    pooling: str
    query_prefix: str
    document_prefix: str
    max_tokens: int
    precision: str
    taught_until: float  # the place in the feedback up to which it was tuned; nothing may be fitted on that part again


@dataclass(frozen=True)
class Packed:
    model: np.ndarray  # the files' bytes
    tokenizer: np.ndarray
    recipe: Recipe

    @classmethod
    def of(cls, folder: Path) -> Self:
        """The files are held from now on, as a rebuild may remove the folder."""
        with explained(folder):
            recipe = Recipe(**json.loads((folder / RECIPE_FILE).read_bytes()))
            return cls(held(folder / MODEL_FILE), np.fromfile(folder / TOKENIZER_FILE, np.uint8), recipe)

    @classmethod
    def written_by(cls, write: Callable[[Path], None]) -> Self:
        """For a model that needs no folder of its own."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            write(Path(folder))
            return cls.of(Path(folder))


def held(file: Path) -> np.ndarray:
    with file.open("rb") as opened:
        return np.frombuffer(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


@contextmanager
def explained(name: object) -> Iterator[None]:
    try:
        yield
    except EncoderError:
        raise
    except Exception as error:  # tokenizers and ONNX Runtime raise plain exceptions
        raise EncoderError(f"{name}: cannot run the encoder ({error}).") from error


class Transformer:
    """Its tokenizer and its model are loaded when they are first needed."""

    def __init__(self, source: Path | Packed) -> None:
        self.folder = source if isinstance(source, Path) else None
        self.packed = Packed.of(source) if isinstance(source, Path) else source
        self.recipe = self.packed.recipe

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        from tokenizers import Tokenizer

        with explained(self.folder or "A reranker"):
            tokenizer = Tokenizer.from_buffer(self.packed.tokenizer.tobytes())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def _session(self) -> Session:
        return self._started()

    def _started(self, *provider: str) -> Session:
        from querybag.encoders.session import Session

        with explained(self.folder or "A reranker"):
            file = self.folder and self.folder / MODEL_FILE  # a session that is given bytes keeps them
            return Session(str(file) if file and file.exists() else self.packed.model.tobytes(), *provider)
