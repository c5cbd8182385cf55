"""Single machine instructions that Numba does not expose, each with its meaning in Python."""

import threading
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numpy.typing import NDArray

from fashionsim.kernels.runtime.jit import Ints, primitive, stage

CACHE_LINE = 64
_counter_lock = threading.Lock()


def fetch_add(counter: Ints, amount: int) -> int:
    """Add to `counter[0]` atomically, and return what it was."""
    with _counter_lock:
        before = int(counter[0])
        counter[0] += amount
    return before


def peek(flags: Ints, at: int) -> int:
    """Read an entry that another thread writes, after the short pause that a waiting loop should make."""
    return int(flags[at])


def lowest_bit(bits: int) -> int:
    """The position of the lowest set bit, of which there must be one."""
    return (int(bits) & -int(bits)).bit_length() - 1


def bit_count(bits: int) -> int:
    return (int(bits) % 2**64).bit_count()


def high_product(one: Any, other: int) -> int:
    """The upper 64 bits of the product of two unsigned numbers."""
    return int(one) * int(other) >> 64


def index(value: Any) -> int:
    """Mark a number as never negative, which spares each lookup Numba's test for wrap-around."""
    return int(value)


def prefetch(array: NDArray[Any], byte: int) -> None:
    """Start loading the cache line `byte` bytes into `array`. It may lie past the end."""


@stage
def fetch_next(row: NDArray[Any], entries: int) -> None:
    """Start loading the first `entries` of the next env's row, to arrive while this env is worked on."""
    size = row.size * row.itemsize
    for byte in range(size, size + entries * row.itemsize, CACHE_LINE):
        prefetch(row, byte)


@stage
def fetch_next_line(row: NDArray[Any], at: int) -> None:
    """Likewise for the entries at `at` alone. Asked for all at once, a long row's requests would queue."""
    prefetch(row, (len(row) + at) * row.itemsize)


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def data_of(context: BaseContext, builder: ir.IRBuilder, kind: types.Type, array: ir.Value) -> ir.Value:
    return context.make_array(kind)(context, builder, array).data


@primitive(fetch_add, lambda counter, amount: types.int64(counter, types.int64))
def _emit_fetch_add(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.atomic_rmw(
        "add", data_of(context, builder, signature.args[0], args[0]), args[1], "monotonic"
    )


@primitive(peek, lambda flags, at: types.int64(flags, types.intp))
def _emit_peek(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if builder.module.triple.startswith("x86"):
        call_llvm(builder, "llvm.x86.sse2.pause", ir.VoidType())
    entry = builder.gep(data_of(context, builder, signature.args[0], args[0]), [args[1]])
    return builder.load_atomic(entry, "acquire", 8, typ=ir.IntType(64))


@primitive(lowest_bit, lambda bits: types.uint32(types.int64))
def _emit_lowest_bit(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.trunc(builder.cttz(args[0], cgutils.true_bit), ir.IntType(32))


@primitive(bit_count, lambda bits: types.int64(types.int64))
def _emit_bit_count(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.ctpop(args[0])


@primitive(high_product, lambda one, other: types.int64(types.uint64, types.uint64))
def _emit_high_product(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    wide = ir.IntType(128)
    product = builder.mul(*(builder.zext(arg, wide) for arg in args))
    return builder.trunc(builder.lshr(product, wide(64)), args[0].type)


@primitive(index, lambda value: types.uint32(value))
def _emit_index(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return context.cast(builder, args[0], signature.args[0], types.uint32)


@primitive(prefetch, lambda array, byte: types.none(array, types.intp))
def _emit_prefetch(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    start = builder.bitcast(data_of(context, builder, signature.args[0], args[0]), cgutils.voidptr_t)
    read, into_second_level, as_data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
    line = builder.gep(start, [args[1]])
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, into_second_level, as_data)
    return context.get_dummy_value()
