"""The one way that hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Loop = TypeVar("Loop", bound=Callable[..., object])
AHEAD = 6  # how many scattered rows before its turn a loop asks for one


def compiled(loop: Loop) -> Loop:
    """Compile on first use and keep the machine code on disk. The loop runs without the GIL."""
    return cast(Loop, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(loop))


def inlined(step: Loop) -> Loop:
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
