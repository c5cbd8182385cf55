"""Single machine instructions that Numba does not expose, each with its meaning in Python."""

import threading
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fashionsim.kernels.jit import Ints, compiled_as

CACHE_LINE = 64
_counter_lock = threading.Lock()


def fetch_add(counter: Ints, amount: int) -> int:
    """Add to `counter[0]` atomically, and return what it was."""
    with _counter_lock:
        before = int(counter[0])
        counter[0] += amount
    return before


def lowest_bit(bits: int) -> int:
    """The position of the lowest set bit, of which there must be one."""
    return (int(bits) & -int(bits)).bit_length() - 1


def prefetch(array: NDArray[Any], byte: int) -> None:
    """Start loading the cache line `byte` bytes into `array`. It may lie past the end."""


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def data_of(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@intrinsic
def _fetch_add(typing: Any, counter: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", data_of(context, builder, counter, args[0]), args[1], "monotonic")

    return types.int64(counter, types.int64), emit


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit


@intrinsic
def _prefetch(typing: Any, array: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.bitcast(data_of(context, builder, array, args[0]), cgutils.voidptr_t)
        read, into_second_level, as_data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        line = builder.gep(start, [args[1]])
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, into_second_level, as_data)
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


compiled_as(fetch_add)(lambda counter, amount: lambda counter, amount: _fetch_add(counter, amount))
compiled_as(lowest_bit)(lambda bits: lambda bits: _lowest_bit(bits))
compiled_as(prefetch)(lambda array, byte: lambda array, byte: _prefetch(array, byte))
