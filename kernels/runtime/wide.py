"""Loads and stores of WIDTH float64 lanes, from one row or a whole named tuple at a time.

Sixteen lanes fill two registers of AVX-512, and eight fill two of AVX2. The halves do not wait for each
other, which keeps the processor busy where each period depends on the last. More would spill to memory.
Arrays are laid out by BLOCK, and sums are taken by `row_sum`, so that neither depends on the processor.
`simd.py` has the arithmetic. An index is into the flattened array, and values are cast from and to its type.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numpy.typing import NDArray

from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.intrinsics import ArrayGroup, data_of, emit_prefetch, index
from fashionsim.kernels.runtime.jit import HAS_AVX512, Ints, Record, primitive, record_type, stage
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    Reals,
    broadcast,
    lane_sum,
    load_entries,
    load_lanes,
    to_doubles,
    to_element,
    where,
    widen,
)

WIDTH = 16 if HAS_AVX512 else 8
_LANE_NUMBERS = np.arange(float(WIDTH))

T = TypeVar("T", bound=ArrayGroup)


def block_record(fields: Sequence[str]) -> np.dtype[Any]:
    """A struct with a block of products in each field, for `load_record`."""
    return record_type(**dict.fromkeys(fields, (np.float64, BLOCK)))


def full(value: float) -> Lanes:
    return np.full(WIDTH, float(value))


def load(array: NDArray[Any], at: int) -> Lanes:
    return array.reshape(-1)[at : at + WIDTH].astype(np.float64)


def store(array: NDArray[Any], at: int, values: Lanes) -> None:
    array.reshape(-1)[at : at + WIDTH] = values


def load_tail(row: NDArray[Any], at: int) -> Lanes:
    """Load from a row that is not padded. Lanes past its end are 0."""
    part = row[at : at + WIDTH]
    return np.concatenate([part, np.zeros(WIDTH - len(part))])


def load_rows(group: type[T], table: NDArray[Any], first: int, at: int) -> T:
    """A named tuple with a field from each row, from row `first` on. Unused fields cost nothing."""
    return group(*(load(row, at) for row in table[first : first + len(vars(group)["_fields"])]))


def store_rows(table: NDArray[Any], first: int, at: int, values: tuple[Lanes, ...]) -> None:
    for row, each in enumerate(values, first):
        store(table[row], at, each)


def load_record(group: type[T], record: Record, at: int) -> T:
    """A named tuple from a `block_record` that the kernel never changes. Unused fields cost nothing."""
    return group(*(record[name][at : at + WIDTH].copy() for name in record.dtype.names))


def gather(array: NDArray[Any], indices: Ints, at: int) -> Lanes:
    """The array's entries at `indices[at : at + WIDTH]`."""
    return array.reshape(-1)[indices.reshape(-1)[at : at + WIDTH]].astype(np.float64)


def load_indirect(array: NDArray[Any], indices: Ints, at: int) -> Lanes:
    """`gather` in one load, for indices that are known to be consecutive."""
    return load(array, int(indices.flat[at]))


def prefetch_gather(array: NDArray[Any], first: int, indices: Ints, at: int) -> None:
    """Start loading what `gather` would, from `first` entries further on. It may lie past the end."""


@stage
def block_of(column: int) -> int:
    return index(column) // index(BLOCK)


@stage
def within_block(column: int) -> int:
    return 0 if WIDTH == BLOCK else column & (BLOCK - 1)


@stage
def row_sum(row: NDArray[Any], count: int) -> float:
    """Of the first entries of a row that is padded with zeros, in one order on every processor."""
    total = broadcast(0.0)
    for at in range(0, count, LANES):
        total += load_lanes(row, at)
    return lane_sum(total)


@stage
def with_lane(values: Lanes, lane: int, value: Lanes) -> Lanes:
    return where(load(_LANE_NUMBERS, 0) == lane, value, values)


_VECTOR, _INT32, _FLAG = Reals(WIDTH), ir.IntType(32), ir.IntType(8)


def _pointer(builder: ir.IRBuilder, data: ir.Value, at: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(data, [at]), ir.VectorType(data.type.pointee, WIDTH).as_pointer())


def _load(builder: ir.IRBuilder, data: ir.Value, at: ir.Value) -> ir.Value:
    return to_doubles(builder, builder.load(_pointer(builder, data, at), align=1))


def _store(builder: ir.IRBuilder, data: ir.Value, at: ir.Value, values: ir.Value) -> None:
    if data.type.pointee == _FLAG:
        values = builder.zext(
            builder.fcmp_unordered("!=", values, values.type(None)), ir.VectorType(_FLAG, WIDTH)
        )
    else:
        values = to_element(builder, values, data.type.pointee)
    builder.store(values, _pointer(builder, data, at), align=1)


def _row_pointers(
    context: BaseContext,
    builder: ir.IRBuilder,
    kind: types.Type,
    table: ir.Value,
    first: ir.Value,
    count: int,
) -> list[ir.Value]:
    array = context.make_array(kind)(context, builder, table)
    rows = (builder.add(first, first.type(row)) for row in range(count))
    return [
        builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))]) for row in rows
    ]


def _tuple_of(group: types.Type) -> types.Type:
    return types.NamedUniTuple(_VECTOR, len(group.instance_class._fields), group.instance_class)


@primitive(full, lambda value: _VECTOR(types.float64))
def _emit_full(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0], WIDTH)


@primitive(load, lambda array, at: _VECTOR(array, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return _load(builder, data_of(context, builder, signature.args[0], args[0]), args[1])


@primitive(store, lambda array, at, values: types.none(array, types.intp, values))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    _store(builder, data_of(context, builder, signature.args[0], args[0]), args[1], args[2])
    return context.get_dummy_value()


@primitive(load_tail, lambda row, at: _VECTOR(row, types.intp))
def _emit_load_tail(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return to_doubles(builder, load_entries(context, builder, signature, args, WIDTH))


@primitive(load_rows, lambda group, table, first, at: _tuple_of(group)(group, table, types.intp, types.intp))
def _emit_load_rows(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    kind = signature.return_type
    rows = _row_pointers(context, builder, signature.args[1], args[1], args[2], len(kind))
    return context.make_tuple(builder, kind, [_load(builder, row, args[3]) for row in rows])


@primitive(store_rows, lambda table, first, at, values: types.none(table, types.intp, types.intp, values))
def _emit_store_rows(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = cgutils.unpack_tuple(builder, args[3])
    rows = _row_pointers(context, builder, signature.args[0], args[0], args[1], len(values))
    for row, each in zip(rows, values, strict=True):
        _store(builder, row, args[2], each)
    return context.get_dummy_value()


@primitive(load_record, lambda group, record, at: _tuple_of(group)(group, record, types.intp))
def _emit_load_record(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    kind, data = signature.return_type, builder.bitcast(args[1], ir.DoubleType().as_pointer())
    fields = [_load(builder, builder.gep(data, [args[2]]), _INT32(row * BLOCK)) for row in range(len(kind))]
    for field in fields:
        field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return context.make_tuple(builder, kind, fields)


@primitive(gather, lambda array, indices, at: _VECTOR(array, indices, types.intp))
def _emit_gather(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    """Plain loads: the gather instruction is no faster on most processors."""
    data, indices = (data_of(context, builder, signature.args[each], args[each]) for each in (0, 1))
    values = ir.VectorType(data.type.pointee, WIDTH)(ir.Undefined)
    for lane in range(WIDTH):
        place = builder.load(builder.gep(indices, [builder.add(args[2], args[2].type(lane))]))
        values = builder.insert_element(values, builder.load(builder.gep(data, [place])), _INT32(lane))
    return to_doubles(builder, values)


@primitive(load_indirect, lambda array, indices, at: _VECTOR(array, indices, types.intp))
def _emit_load_indirect(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data, indices = (data_of(context, builder, signature.args[each], args[each]) for each in (0, 1))
    return _load(builder, data, builder.load(builder.gep(indices, [args[2]])))


@primitive(
    prefetch_gather, lambda array, first, indices, at: types.none(array, types.intp, indices, types.intp)
)
def _emit_prefetch_gather(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data, indices = (data_of(context, builder, signature.args[each], args[each]) for each in (0, 2))
    for lane in range(WIDTH):
        place = builder.load(builder.gep(indices, [builder.add(args[3], args[3].type(lane))]))
        emit_prefetch(builder, builder.gep(builder.gep(data, [args[1]]), [place]))
    return context.get_dummy_value()
