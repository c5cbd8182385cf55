"""Sixteen float32 values at a time, which is how a network takes its products.

In Python a `Block` is a NumPy array. Multiplying and adding rounds once on any processor, so that all agree.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from fashionsim.kernels.runtime.jit import Features, primitive
from fashionsim.kernels.runtime.lanes import Vector, widen, window
from fashionsim.kernels.runtime.machine import call_llvm

BLOCK = 16
Block = Features


def blocks_of(count: int) -> int:
    return -(-count // BLOCK)


def fill_block(value: float) -> Block:
    return np.full(BLOCK, value, np.float32)


def load_block(row: Features, at: int) -> Block:
    return row[at : at + BLOCK].copy()


def store_block(row: Features, at: int, values: Block) -> None:
    row[at : at + BLOCK] = values


def multiply_add(weight: float, values: Block, total: Block) -> Block:
    return (float(weight) * values.astype(np.float64) + total).astype(np.float32)


def within(values: Block, low: float, high: float) -> Block:
    """NaN becomes `low`."""
    return np.minimum(np.where(values > low, values, low), high).astype(np.float32)


_BLOCK, _FLOATS = Vector("Block", ir.FloatType(), BLOCK), ir.VectorType(ir.FloatType(), BLOCK)


@primitive(fill_block, lambda value: _BLOCK(types.float32))
def _emit_fill(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0], BLOCK)


@primitive(load_block, lambda row, at: _BLOCK(row, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(window(context, builder, signature, args, _FLOATS), align=4)


@primitive(store_block, lambda row, at, values: types.none(row, types.intp, _BLOCK))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    builder.store(args[2], window(context, builder, signature, args, _FLOATS), align=4)
    return context.get_dummy_value()


@primitive(multiply_add, lambda weight, values, total: _BLOCK(types.float32, _BLOCK, _BLOCK))
def _emit_multiply_add(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return call_llvm(builder, f"llvm.fma.v{BLOCK}f32", _FLOATS, widen(builder, args[0], BLOCK), *args[1:])


@primitive(within, lambda values, low, high: _BLOCK(_BLOCK, types.float32, types.float32))
def _emit_within(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values, low, high = (widen(builder, arg, BLOCK) for arg in args)
    raised = builder.select(builder.fcmp_ordered(">", values, low), values, low)
    return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)
