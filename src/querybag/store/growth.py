"""Append to a mapped array without copying it.

A large array's file has spare room at its end, and is mapped copy-on-write. So a process can put new rows behind
it in its own memory, while the old ones stay shared. Whoever holds the shorter array sees no change.
"""

import numpy as np

ROOM_SHARE = 16  # the room is this part of the array; an array that outgrows it is copied once


def appended(array: np.ndarray, more: np.ndarray) -> np.ndarray:
    """`array` followed by `more`. Only the longest array so far may be appended to: the room has one tenant."""
    buffer, size = array.base, array.size + more.size
    has_room = isinstance(buffer, np.ndarray) and buffer.ndim == 1 and buffer.size >= size
    if buffer is None or not has_room or buffer.dtype != array.dtype or buffer.ctypes.data != array.ctypes.data:
        buffer = np.empty(size + size // ROOM_SHARE + 1024, array.dtype)
        buffer[: array.size] = array.ravel()
    buffer[array.size : size] = more.ravel()
    return buffer[:size].reshape(len(array) + len(more), *array.shape[1:])


def appended_offsets(offsets: np.ndarray, more: np.ndarray) -> np.ndarray:
    return appended(offsets, more[1:] + offsets[-1])
