"""A CSV file of model labels. It takes the place of an earlier one, and never of a file that people have made."""

import csv
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from querybag.reporting.sheets import defused
from querybag.schema.errors import InputError
from querybag.schema.settings import MODEL_SOURCE


class Output:
    def __init__(self, path: str | os.PathLike[str], columns: Sequence[str], model: str) -> None:
        """It refuses before any work is done."""
        self._path, self._header = Path(path), [*columns, "source"]
        self.source = MODEL_SOURCE + (Path(model).resolve().name if Path(model).exists() else model)
        if self._path.suffix.lower() != ".csv" or not self._path.parent.is_dir():
            raise InputError(f"{path}: cannot write there. Name a .csv file in a folder that exists.")
        if self._path.exists() and not self._is_ours():
            raise InputError(f"{path}: it exists, and is not all by {self.source}. Name another file.")

    @property
    def cache(self) -> Path:
        return self._path.with_suffix(".replies")

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        try:
            with (draft := self._path.with_suffix(".draft")).open("w", encoding="utf-8-sig", newline="") as file:
                csv.writer(file).writerows(
                    [self._header, *([*map(defused, map(str, row)), self.source] for row in rows)]
                )
            draft.replace(self._path)
        except OSError as error:
            raise InputError(f"{self._path}: cannot write it ({error.strerror}).") from error

    def _is_ours(self) -> bool:
        with suppress(OSError, ValueError, csv.Error), self._path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file)
            return next(rows, self._header) == self._header and all(row[-1:] == [self.source] for row in rows)
        return False
