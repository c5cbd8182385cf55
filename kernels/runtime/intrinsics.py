"""Machine instructions and free array views that Numba does not expose, each with its meaning in Python."""

import functools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.np import arrayobj
from numpy.typing import NDArray

from fashionsim.kernels.runtime.jit import Ints, Record, primitive, stage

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


def rarely(condition: bool) -> bool:
    """Tell the compiler to keep its registers and straight-line code for when the condition is false."""
    return condition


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
    """Start loading one cache line of the next env's row.

    A long row's requests would queue if made at once.
    """
    prefetch(row, (len(row) + at) * row.itemsize)


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def emit_prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    read, into_second_level, as_data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
    line = builder.bitcast(pointer, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, into_second_level, as_data)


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


@primitive(rarely, lambda condition: types.boolean(types.boolean))
def _emit_rarely(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return call_llvm(builder, "llvm.expect.i1", args[0].type, args[0], cgutils.false_bit)


@primitive(prefetch, lambda array, byte: types.none(array, types.intp))
def _emit_prefetch(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    start = builder.bitcast(data_of(context, builder, signature.args[0], args[0]), cgutils.voidptr_t)
    emit_prefetch(builder, builder.gep(start, [args[1]]))
    return context.get_dummy_value()


class ArrayGroup(Protocol):
    """A named tuple of arrays, which is how kernels take parameters, states and actions."""

    def __init__(self, *arrays: object) -> None: ...
    @property
    def _fields(self) -> tuple[str, ...]: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __len__(self) -> int: ...


T = TypeVar("T", bound=ArrayGroup)


def row_of(arrays: T, index: int) -> T:
    """The same named tuple for one env or scenario: every array indexed on its first axis."""
    return type(arrays)(*(array[index] for array in arrays))


def columns(obs: NDArray[Any], start: int, shape: tuple[int, ...]) -> Any:
    """The features from `start` on, in `shape`, for one observation row or (in Python) for many."""
    return obs[..., start : start + math.prod(shape)].reshape(obs.shape[:-1] + shape)[()]


def copy_record(source: Record, target: Record) -> None:
    for name in source.dtype.names:
        target[name] = source[name]


def local_copy(record: Record) -> Record:
    """Copy a record that is only read to the stack.

    No store can change it there, so it stays in registers.
    """
    return record


@primitive(local_copy, lambda record: record(record))
def _emit_local_copy(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    copy = cgutils.alloca_once(builder, args[0].type.pointee)
    copy.align = 8
    cgutils.raw_memcpy(builder, copy, args[0], context.get_constant(types.intp, signature.args[0].size), 1)
    return copy


@primitive(copy_record, lambda source, target: types.none(source, target) if source == target else None)
def _emit_copy_record(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    size = context.get_constant(types.intp, signature.args[0].size)
    cgutils.raw_memmove(builder, args[1], args[0], size, 1)
    return context.get_dummy_value()


def _view(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, data: ir.Value, shape: list[ir.Value]
) -> ir.Value:
    itemsize = context.get_constant(types.intp, arrayobj.get_itemsize(context, kind))
    strides = [itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    arrayobj.populate_array(view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return view._getvalue()


def _type_row_of(arrays: types.Type, index: types.Type) -> Signature | None:
    if any(array.layout != "C" for array in arrays):
        return None
    kinds = [array.dtype if array.ndim == 1 else array.copy(ndim=array.ndim - 1) for array in arrays]
    return types.BaseTuple.from_types(kinds, arrays.instance_class)(arrays, types.intp)


@primitive(row_of, _type_row_of)
def _emit_row_of(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    rows, values = [], cgutils.unpack_tuple(builder, args[0])
    for whole, kind, value in zip(signature.args[0], signature.return_type, values, strict=True):
        array = context.make_array(whole)(context, builder, value)
        shape = cgutils.unpack_tuple(builder, array.shape)[1:]
        data = builder.gep(array.data, [functools.reduce(builder.mul, shape, args[1])])
        if shape:
            rows.append(_view(context, builder, kind, data, shape))
        else:
            rows.append(arrayobj.load_item(context, builder, whole, data))
    return context.make_tuple(builder, signature.return_type, rows)


def _type_columns(row: types.Type, start: types.Type, shape: types.Type) -> Signature | None:
    if row.layout != "C":
        return None
    if not len(shape):
        return row.dtype(row, types.intp, shape)
    return row.copy(ndim=len(shape))(row, types.intp, types.UniTuple(types.intp, len(shape)))


@primitive(columns, _type_columns)
def _emit_columns(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data = builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])
    shape = cgutils.unpack_tuple(builder, args[2])
    return _view(context, builder, signature.return_type, data, shape) if shape else builder.load(data)
