"""The one way that hot loops are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import intrinsic
from xxhash import xxh3_64_intdigest

AHEAD = 6  # how many scattered rows before its turn a loop asks for one


class _Cache(FunctionCache):
    """Numba's own, with two changes. Should Numba rename what they hook into, it works as it does without them."""

    def __init__(self, loop: Any) -> None:
        super().__init__(loop)
        self._loop = loop

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba watches a loop's own file alone, though constants and loops from others are compiled into it."""
        return super()._index_key(sig, codegen), _digest(self._loop)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return super().load_overload(sig, _Loading(target_context))


class _Loading:
    """A context for code that is compiled already. Refreshing a real one imports all that a compiler may need."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


@cache
def _digest(loop: Any) -> int:
    used = [loop.__globals__.get(name) for name in loop.__code__.co_names]
    constants = [np.asarray(value).tobytes() for value in used if isinstance(value, int | float | np.ndarray)]
    numbers = [value for value in loop.__code__.co_consts if isinstance(value, int | float)]
    loops = [_digest(value.py_func) for value in used if hasattr(value, "py_func")]
    return xxh3_64_intdigest(repr((loop.__code__.co_code, numbers, constants, loops)).encode())


def compiled[Loop: Callable[..., object]](loop: Loop) -> Loop:
    """Compile on first use and keep the machine code on disk.

    The loop keeps the GIL: a search runs a hundred short ones, and threads would spend longer handing it over.
    One on the query path uses no reduction of NumPy's, such as `sum`: loading that imports SciPy, which slows a start.
    And one that runs often fills an array that it is given, as handing back its own takes longer than many a loop.
    """
    dispatcher: Any = numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})(loop)
    dispatcher._cache = _Cache(loop)
    return cast(Loop, dispatcher)


def inlined[Loop: Callable[..., object]](step: Loop) -> Loop:
    """For a step of a compiled loop that takes arrays: a call would count references to each of them."""
    return cast(Loop, numba.njit(inline="always")(step))


def _prefetch(_: Any, array: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data, number = context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        for_reading, keep, as_data = number(0), number(3), number(1)
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, for_reading, keep, as_data])

    return numba.void(array, numba.int64), emit


prefetch = cast(Callable[[Any, int], None], intrinsic(_prefetch))
"""In a compiled loop, start loading an array's item, by its flat place. A place outside the array does no harm."""
