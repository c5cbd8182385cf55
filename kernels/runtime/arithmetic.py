"""Arithmetic that the engines share: `exp` and `log` of SIMD vectors, and helpers for buying rules.

The C library has `exp` and `log` only for one number at a time. These are within a few units of the last
digit, and give a lane the same result whatever its neighbours hold.
"""

import math
from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from fashionsim.kernels.runtime.intrinsics import call_llvm
from fashionsim.kernels.runtime.jit import primitive, stage
from fashionsim.kernels.runtime.simd import LANES, LANES_TYPE, Lanes, maximum

_LN2_HIGH = float(np.float32(math.log(2.0)))
"""So short that its product with an exponent is exact."""
_LN2_LOW = -1.904654299957768e-09
_EXP_SERIES = [1.0 / math.factorial(power) for power in range(14)]
_ATANH_SERIES = [2.0 / (2 * power + 1) for power in range(11)]
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_DOUBLES, _WHOLE = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


def exp(values: Lanes) -> Lanes:
    """Takes a scalar too."""
    return np.exp(values)


def log(values: Lanes) -> Lanes:
    """Takes finite values from 1e-307 up."""
    return np.log(values)


def _all(value: float) -> ir.Value:
    return (_WHOLE if isinstance(value, int) else _DOUBLES)([value] * LANES)


def _series(builder: ir.IRBuilder, x: ir.Value, terms: Sequence[float]) -> ir.Value:
    """By Estrin's scheme, whose halves do not wait for each other."""
    parts = [_all(term) for term in terms]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        summed = [
            call_llvm(builder, f"llvm.fmuladd.v{LANES}f64", _DOUBLES, high, x, low) for low, high in pairs
        ]
        parts, x = summed + parts[2 * len(summed) :], builder.fmul(x, x)
    return parts[0]


def _type_exp(values: types.Type) -> Signature | None:
    return LANES_TYPE(LANES_TYPE) if values == LANES_TYPE else types.float64(types.float64)


@primitive(exp, _type_exp)
def _emit_exp(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    x = args[0]
    if x.type != _DOUBLES:
        return call_llvm(builder, "llvm.exp.f64", x.type, x)
    for beyond, bound in (("<", _all(-746.0)), (">", _all(710.0))):
        x = builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x)
    # Adding 1.5 * 2^52 rounds to a whole number, and leaves it in the low bits.
    rounder = _all(1.5 * 2.0**_MANTISSA_BITS)
    shifted = builder.fadd(builder.fmul(x, _all(1.0 / math.log(2.0))), rounder)
    doublings = builder.fsub(shifted, rounder)
    for part in (_LN2_HIGH, _LN2_LOW):
        x = builder.fsub(x, builder.fmul(doublings, _all(part)))
    result = _series(builder, x, _EXP_SERIES)
    whole = builder.sub(builder.bitcast(shifted, _WHOLE), builder.bitcast(rounder, _WHOLE))
    # In two halves, so that the result can underflow and overflow as it should.
    half = builder.ashr(whole, _all(1))
    for power in (half, builder.sub(whole, half)):
        bits = builder.shl(builder.add(power, _all(_EXPONENT_BIAS)), _all(_MANTISSA_BITS))
        result = builder.fmul(result, builder.bitcast(bits, _DOUBLES))
    return result


@primitive(log, lambda values: LANES_TYPE(LANES_TYPE))
def _emit_log(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    # As 2^doublings times a number from the root of a half to the root of 2.
    bits = builder.bitcast(args[0], _WHOLE)
    above = builder.sub(bits, builder.bitcast(_all(math.sqrt(0.5)), _WHOLE))
    whole = builder.ashr(above, _all(_MANTISSA_BITS))
    rest = builder.bitcast(builder.sub(bits, builder.shl(whole, _all(_MANTISSA_BITS))), _DOUBLES)
    ratio = builder.fdiv(builder.fsub(rest, _all(1.0)), builder.fadd(rest, _all(1.0)))
    near = builder.fmul(ratio, _series(builder, builder.fmul(ratio, ratio), _ATANH_SERIES))
    return builder.fadd(builder.fmul(builder.sitofp(whole, _DOUBLES), _all(math.log(2.0))), near)


@stage
def least(one: Lanes, other: Lanes) -> Lanes:
    """`minimum` for scalars of either width. Unlike with Numba's `min`, a loop over it is vectorised."""
    return one if one < other else other


@stage
def most(one: Lanes, other: Lanes) -> Lanes:
    return one if one > other else other


@stage
def shortfall(level: Lanes, position: Lanes, demand_while_waiting: Lanes) -> Lanes:
    """What brings stock plus orders up to `level`. Sales lost before the order comes are not made up."""
    return level - maximum(position, demand_while_waiting)
