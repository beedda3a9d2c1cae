"""The one way that hot loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])


def compiled(loop: Loop) -> Loop:
    """Compile on first use and keep the machine code on disk. The loop runs without the GIL."""
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(loop))
