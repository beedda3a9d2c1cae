"""Dataclasses of arrays as folders: an `.npy` for each array, JSON for the rest. No pickle."""

import json
import mmap
from dataclasses import fields, is_dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from querybag.store.growth import ROOM_SHARE

_VALUES = "values.json"
MIN_MAPPED_BYTES = 2**18  # a mapping holds a file open, so the many small arrays are read instead


def save_record(record: Any, folder: Path, *, with_room: bool = False) -> None:
    """`with_room` is for a record that will be appended to once it is loaded."""
    folder.mkdir(exist_ok=True)
    values = {}
    for name, hint in _hints(type(record)).items():
        value = getattr(record, name)
        if hint is np.ndarray:
            _save_array(value, folder / f"{name}.npy", with_room)
        elif is_dataclass(hint):
            save_record(value, folder / name, with_room=with_room)
        elif _is_records(hint):
            values[name] = list(value)  # the keys may be users' text, so the folders are numbered
            for number, part in enumerate(value.values()):
                save_record(part, folder / f"{name}.{number}", with_room=with_room)
        else:
            values[name] = value
    if values:
        (folder / _VALUES).write_text(json.dumps(values), encoding="utf-8")


def load_record[Record](kind: type[Record], folder: Path) -> Record:
    values: dict[str, Any] = {}
    plain = cache(lambda: json.loads((folder / _VALUES).read_bytes()))
    for name, hint in _hints(kind).items():
        if hint is np.ndarray:
            values[name] = _load_array(folder / f"{name}.npy")
        elif isinstance(hint, type) and is_dataclass(hint):
            values[name] = load_record(hint, folder / name)
        elif _is_records(hint):
            keys = enumerate(plain()[name])
            values[name] = {key: load_record(get_args(hint)[1], folder / f"{name}.{number}") for number, key in keys}
        else:
            values[name] = plain()[name]
    return kind(**values)


_HINTS: dict[Any, dict[str, Any]] = {}


def _hints(kind: Any) -> dict[str, Any]:
    if kind not in _HINTS:
        hints = get_type_hints(kind)
        _HINTS[kind] = {field.name: hints[field.name] for field in fields(kind)}
    return _HINTS[kind]


def _is_records(hint: Any) -> bool:
    return get_origin(hint) is dict and is_dataclass(get_args(hint)[1])


def _save_array(array: np.ndarray, path: Path, with_room: bool) -> None:
    with path.open("wb") as file:
        np.lib.format.write_array(file, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
        if with_room and array.nbytes >= MIN_MAPPED_BYTES:
            file.truncate(file.tell() + array.size // ROOM_SHARE * array.itemsize)


def _load_array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if prod(shape) * dtype.itemsize < MIN_MAPPED_BYTES:
            flat = np.frombuffer(bytearray(file.read()), dtype)
        else:  # copy-on-write for all, as Numba would compile each loop again for read-only arrays
            flat = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), dtype, offset=file.tell())
    return flat[: prod(shape)].reshape(shape)
