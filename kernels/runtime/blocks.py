"""SIMD blocks of sixteen float32 values, in which a network takes its products.

In Python a `Block` is a NumPy array. Multiplying and adding rounds once, so that all processors agree.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from fashionsim.kernels.runtime.intrinsics import call_llvm
from fashionsim.kernels.runtime.jit import Features, primitive
from fashionsim.kernels.runtime.simd import Vector, store_entries, widen, window

BLOCK, SQUARE = 16, 8
Block = Features


def fill_block(value: float) -> Block:
    return np.full(BLOCK, value, np.float32)


def load_block(array: Features, at: int) -> Block:
    """`at` is an index into the flattened array, as in `store_block`."""
    return array.reshape(-1)[at : at + BLOCK].copy()


def store_block(array: Features, at: int, values: Block) -> None:
    array.reshape(-1)[at : at + BLOCK] = values


def add_weighted(weight: float, values: Block, total: Block) -> Block:
    return (float(weight) * values.astype(np.float64) + total).astype(np.float32)


def clip_block(values: Block, low: float, high: float) -> Block:
    """NaN becomes `low`."""
    return np.minimum(np.where(values > low, values, low), high).astype(np.float32)


def is_nonzero(values: Block) -> bool:
    return bool(values.any())


def transpose_square(source: Features, row: int, column: int, limit: float, target: Features) -> None:
    """Copy the square of SQUARE rows and columns from `source[row, column]` to `target[column, row]`.

    Values are clipped to within `limit` of 0, and what lies outside `target` is left out.
    """
    square = target[column : column + SQUARE, row : row + SQUARE]
    square[...] = clip_block(source[row:, column:].T[: len(square), : square.shape[1]], -limit, limit)


_BLOCK, _FLOATS = Vector("Block", ir.FloatType(), BLOCK), ir.VectorType(ir.FloatType(), BLOCK)
_QUARTET, _SQUARE_ROW = ir.VectorType(ir.FloatType(), 4), ir.VectorType(ir.FloatType(), SQUARE)


def _clip(builder: ir.IRBuilder, *operands: ir.Value) -> ir.Value:
    values, low, high = (widen(builder, each, operands[0].type.count) for each in operands)
    raised = builder.select(builder.fcmp_ordered(">", values, low), values, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)


@primitive(fill_block, lambda value: _BLOCK(types.float32))
def _emit_fill(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0], BLOCK)


@primitive(load_block, lambda array, at: _BLOCK(array, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(window(context, builder, signature, args, _FLOATS), align=4)


@primitive(store_block, lambda array, at, values: types.none(array, types.intp, _BLOCK))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    builder.store(args[2], window(context, builder, signature, args, _FLOATS), align=4)
    return context.get_dummy_value()


@primitive(add_weighted, lambda weight, values, total: _BLOCK(types.float32, _BLOCK, _BLOCK))
def _emit_add_weighted(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return call_llvm(builder, f"llvm.fma.v{BLOCK}f32", _FLOATS, widen(builder, args[0], BLOCK), *args[1:])


@primitive(clip_block, lambda values, low, high: _BLOCK(_BLOCK, types.float32, types.float32))
def _emit_clip(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return _clip(builder, *args)


@primitive(is_nonzero, lambda values: types.boolean(_BLOCK))
def _emit_is_nonzero(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    differs = builder.fcmp_unordered("!=", args[0], _FLOATS(None))
    return cgutils.is_not_null(builder, builder.bitcast(differs, ir.IntType(BLOCK)))


@primitive(
    transpose_square,
    lambda source, row, column, limit, target: types.none(
        source, types.intp, types.intp, types.float32, target
    ),
)
def _emit_transpose_square(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    source, target = (context.make_array(signature.args[at])(context, builder, args[at]) for at in (0, 4))
    row, column, limit = args[1:4]

    def pointer(array: cgutils.Structure, first: ir.Value, offset: int, at: ir.Value) -> ir.Value:
        """Past the array's last row it stays on that row."""
        rows, length = cgutils.unpack_tuple(builder, array.shape)
        wanted, last = builder.add(first, first.type(offset)), builder.sub(rows, rows.type(1))
        start = builder.mul(builder.select(builder.icmp_signed("<", wanted, last), wanted, last), length)
        return builder.bitcast(builder.gep(array.data, [builder.add(start, at)]), _SQUARE_ROW.as_pointer())

    def load_halves(offset: int, at: int) -> ir.Value:
        """Four entries of one row, and those of the row four below it."""
        places = (
            pointer(source, row, offset + down, builder.add(column, column.type(at))) for down in (0, 4)
        )
        low, high = (builder.load(builder.bitcast(place, _QUARTET.as_pointer()), align=4) for place in places)
        return _clip(builder, _mix(builder, low, high, range(SQUARE)), builder.fneg(limit), limit)

    # Each half of a register is transposed by itself, because moves across the halves are slow.
    rows = []
    for at in (0, 4):
        one, two, three, four = (load_halves(offset, at) for offset in range(4))
        for pairs in ((0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)):
            upper, lower = _mix(builder, one, two, pairs), _mix(builder, three, four, pairs)
            rows += [
                _mix(builder, upper, lower, order)
                for order in ((0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15))
            ]
    left = builder.sub(builder.extract_value(target.shape, 1), row)
    # Backwards, so that the target's last row gets its own values last.
    places = [(rows[offset], pointer(target, column, offset, row)) for offset in reversed(range(SQUARE))]
    store_entries(builder, places, left)
    return context.get_dummy_value()


def _mix(builder: ir.IRBuilder, one: ir.Value, other: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), len(order))(list(order)))
