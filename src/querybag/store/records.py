"""Dataclasses of arrays as folders: a memory-mapped `.npy` for each array, JSON for the rest. No pickle."""

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import numpy as np

Record = TypeVar("Record")
_VALUES = "values.json"


def save_record(record: Any, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    values = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            np.save(folder / f"{field.name}.npy", value, allow_pickle=False)
        elif is_dataclass(value):
            save_record(value, folder / field.name)
        else:
            values[field.name] = value
    if values:
        (folder / _VALUES).write_text(json.dumps(values), encoding="utf-8")


def load_record(kind: type[Record], folder: Path) -> Record:
    values = json.loads((folder / _VALUES).read_bytes()) if (folder / _VALUES).exists() else {}
    for name, hint in get_type_hints(kind).items():
        if hint is np.ndarray:
            # Copy-on-write, though never written: Numba would compile each loop again for read-only arrays.
            values[name] = np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c", allow_pickle=False))
        elif isinstance(hint, type) and is_dataclass(hint):
            values[name] = load_record(hint, folder / name)
    return kind(**values)
