"""Eight float64 values at a time: one AVX-512 register, two of AVX2, or four of NEON.

Left to itself LLVM uses half the width, guards each loop with overlap checks and a scalar tail, and adds
in an order that depends on where the loop was inlined. With explicit lanes a sum has one order everywhere.
In Python a `Lanes` is a NumPy array of eight, and `+ - * / < > >=` take lanes and scalars alike. `&` and `|`
combine what comparisons give.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import models, register_model
from numpy.typing import NDArray

from fashionsim.kernels.runtime.intrinsics import call_llvm, data_of
from fashionsim.kernels.runtime.jit import Floats, Ints, primitive, stage

LANES = 8
SCAN, WORD = 16, 64
Lanes = Any
LANE_NUMBERS = np.arange(float(LANES))


def padded(count: int) -> int:
    """The length of a row that `load` and `store` can cover with no tail."""
    return -(-count // LANES) * LANES


def broadcast(value: float) -> Lanes:
    return np.full(LANES, value)


def load_lanes(row: NDArray[Any], at: int) -> Lanes:
    """From float64 or float32."""
    return row[at : at + LANES].astype(np.float64)


def gather(rows: Floats, first: int, offsets: Ints, at: int) -> Lanes:
    """Entry `first + offset` of the flattened rows for each lane's int32 offset. Below 0 wraps around."""
    return rows.ravel()[first + offsets[at : at + LANES]]


def ceil(values: Lanes) -> Lanes:
    return np.ceil(values)


def floor(values: Lanes) -> Lanes:
    return np.floor(values)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def store_lanes(row: Floats, at: int, values: Lanes) -> None:
    row[at : at + LANES] = values


def load_part(row: NDArray[Any], at: int) -> Lanes:
    """From a row of any numbers that is not padded. Lanes past its end are 0."""
    part = row[at : at + LANES]
    return np.concatenate([part, np.zeros(LANES - len(part))])


def store_part(row: NDArray[Any], at: int, values: Lanes) -> None:
    """Likewise: cast to the row's type, and write only as many as fit."""
    row[at : at + LANES] = values[: len(row) - at]


def pick(rows: Floats, places: Lanes) -> Lanes:
    """Those entries of the flattened rows."""
    return rows.ravel()[places.astype(np.intp)]


def column(table: NDArray[Any], rows: Lanes, at: int) -> Lanes:
    """One column's entries in those rows, of a C-ordered table of float64 or float32."""
    return table[rows.astype(np.intp), at].astype(np.float64)


def as_feature(values: Lanes) -> Lanes:
    """Rounded to float32, as an observation shows them."""
    return values.astype(np.float32).astype(np.float64)


def where(condition: Any, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """Never a branch. Takes scalars too."""
    picked: Any = np.where(condition, chosen, otherwise)
    return picked[()]


@stage
def minimum(one: Lanes, other: Lanes) -> Lanes:
    return where(one < other, one, other)


@stage
def maximum(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, one, other)


def lane_sum(values: Lanes) -> float:
    fours = values[:4] + values[4:]
    twos = fours[:2] + fours[2:]
    return float(twos[0] + twos[1])


def any_lane(condition: Any) -> bool:
    """Takes a scalar too."""
    return bool(np.any(condition))


def bits_outside(row: NDArray[Any], at: int, limit: int) -> int:
    """A bit for each of up to SCAN entries from `at` that is not within [0, limit]. NaN is not."""
    part = row[at : at + SCAN]
    return sum(1 << int(place) for place in np.flatnonzero(~((part >= 0) & (part <= limit))))


@stage
def filled_bits(row: NDArray[Any], start: int) -> int:
    """A bit for each of up to WORD entries from `start` that is not 0."""
    bits = 0
    for at in range(start, min(start + WORD, len(row)), SCAN):
        bits |= bits_outside(row, at, 0) << (at - start)
    return bits


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, element: ir.Type, width: int = LANES) -> None:
        super().__init__(name)
        self.element, self.width = element, width


LANES_TYPE, _MASK = Vector("Lanes", ir.DoubleType()), Vector("LaneMask", ir.IntType(1))
_DOUBLES, _INT32 = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
register_model(Vector)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(kind.element, kind.width))
)


def _shuffle(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def widen(builder: ir.IRBuilder, value: ir.Value, width: int = LANES) -> ir.Value:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _INT32(0))
    return _shuffle(builder, first, [0] * width)


def _operand(kind: types.Type) -> types.Type:
    return kind if kind == LANES_TYPE else types.float64


def window(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: Sequence[ir.Value],
    vector: ir.VectorType,
) -> ir.Value:
    """A pointer to the vector at `row[at]`, for a primitive that takes `(row, at, ...)`."""
    start = builder.gep(data_of(context, builder, signature.args[0], args[0]), [args[1]])
    return builder.bitcast(start, vector.as_pointer())


def _entries_left(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.sub(context.make_array(signature.args[0])(context, builder, args[0]).nitems, args[1])


def _first_lanes(builder: ir.IRBuilder, count: ir.Value, width: int) -> ir.Value:
    places = ir.VectorType(_INT32, width)(list(range(width)))
    return builder.icmp_signed("<", places, widen(builder, builder.trunc(count, _INT32), width))


def _define_operator(
    function: Callable[..., object],
    result: types.Type,
    emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value],
) -> None:
    def typing(*kinds: types.Type) -> Signature | None:
        return result(*map(_operand, kinds)) if LANES_TYPE in kinds else None

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *(widen(builder, arg) for arg in args))

    for match in ((LANES_TYPE, LANES_TYPE), (LANES_TYPE, types.float64), (types.float64, LANES_TYPE)):
        primitive(function, typing, *match)(lower)


for _function, _instruction in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.isub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _define_operator(_function, LANES_TYPE, _instruction)
_define_operator(operator.lt, _MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define_operator(operator.ge, _MASK, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_define_operator(operator.gt, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))


@primitive(broadcast, lambda value: LANES_TYPE(types.float64))
def _emit_spread(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0])


@primitive(load_lanes, lambda row, at: LANES_TYPE(row, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    held = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    values = builder.load(window(context, builder, signature, args, held), align=4)
    return values if held == _DOUBLES else builder.fpext(values, _DOUBLES)


@primitive(gather, lambda rows, first, offsets, at: LANES_TYPE(rows, types.intp, offsets, types.intp))
def _emit_gather(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    rows, whole = (
        context.make_array(signature.args[0])(context, builder, args[0]),
        ir.VectorType(_INT32, LANES),
    )
    offsets = builder.gep(data_of(context, builder, signature.args[2], args[2]), [args[3]])
    first, size = (widen(builder, builder.trunc(each, _INT32)) for each in (args[1], rows.nitems))
    places = builder.add(first, builder.load(builder.bitcast(offsets, whole.as_pointer()), align=4))
    places = builder.select(builder.icmp_signed("<", places, whole(None)), builder.add(places, size), places)
    return _load_each(builder, rows.data, places)


@primitive(pick, lambda rows, places: LANES_TYPE(rows, LANES_TYPE))
def _emit_pick(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    places = builder.fptosi(args[1], ir.VectorType(_INT32, LANES))
    return _load_each(builder, data_of(context, builder, signature.args[0], args[0]), places)


@primitive(column, lambda table, rows, at: LANES_TYPE(table, LANES_TYPE, types.intp))
def _emit_column(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    table = context.make_array(signature.args[0])(context, builder, args[0])
    rows, width = (
        builder.fptosi(args[1], ir.VectorType(ir.IntType(64), LANES)),
        builder.extract_value(table.shape, 1),
    )
    top, values = (
        builder.gep(table.data, [args[2]]),
        ir.VectorType(table.data.type.pointee, LANES)(ir.Undefined),
    )
    for lane in map(_INT32, range(LANES)):
        place = builder.mul(builder.extract_element(rows, lane), width)
        values = builder.insert_element(values, builder.load(builder.gep(top, [place])), lane)
    return values if values.type == _DOUBLES else builder.fpext(values, _DOUBLES)


def _load_each(builder: ir.IRBuilder, data: ir.Value, places: ir.Value) -> ir.Value:
    """Eight plain loads: the gather instruction is no faster on most processors."""
    values = _DOUBLES(ir.Undefined)
    for lane in map(_INT32, range(LANES)):
        place = builder.zext(builder.extract_element(places, lane), ir.IntType(64))
        values = builder.insert_element(values, builder.load(builder.gep(data, [place])), lane)
    return values


def _define_intrinsic(function: Callable[..., object], name: str) -> None:
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return call_llvm(builder, f"llvm.{name}.v{LANES}f64", _DOUBLES, args[0])

    primitive(function, lambda values: LANES_TYPE(LANES_TYPE))(lower)


def _define_logic(
    function: Callable[..., object], emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]
) -> None:
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *args)

    primitive(function, lambda *kinds: _MASK(*kinds) if kinds == (_MASK, _MASK) else None, _MASK, _MASK)(
        lower
    )


_define_intrinsic(ceil, "ceil")
_define_intrinsic(floor, "floor")
_define_intrinsic(sqrt, "sqrt")
_define_logic(operator.and_, ir.IRBuilder.and_)
_define_logic(operator.or_, ir.IRBuilder.or_)


@primitive(store_lanes, lambda row, at, values: types.none(row, types.intp, _operand(values)))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    builder.store(widen(builder, args[2]), window(context, builder, signature, args, _DOUBLES), align=8)
    return context.get_dummy_value()


def _load_entries(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value], width: int
) -> ir.Value:
    """Up to `width` entries from `row[at]`, with zeros past the row's end."""
    element = context.get_data_type(signature.args[0].dtype)
    vector = ir.VectorType(element, width)
    place = window(context, builder, signature, args, vector)
    left = _entries_left(context, builder, signature, args)
    entries = cgutils.alloca_once(builder, vector)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(width)), likely=True) as (whole, tail):
        with whole:
            builder.store(builder.load(place, align=1), entries)
        with tail:
            name = f"llvm.masked.load.v{width}{element.intrinsic_name}.p0"
            mask = _first_lanes(builder, left, width)
            builder.store(call_llvm(builder, name, vector, place, _INT32(1), mask, vector(None)), entries)
    return builder.load(entries)


@primitive(load_part, lambda row, at: LANES_TYPE(row, types.intp))
def _emit_load_part(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = _load_entries(context, builder, signature, args, LANES)
    if isinstance(values.type.element, ir.IntType):
        return builder.sitofp(values, _DOUBLES)
    return values if values.type == _DOUBLES else builder.fpext(values, _DOUBLES)


@primitive(store_part, lambda row, at, values: types.none(row, types.intp, LANES_TYPE))
def _emit_store_part(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    element = context.get_data_type(signature.args[0].dtype)
    vector, values = ir.VectorType(element, LANES), args[2]
    if vector != _DOUBLES:
        values = (builder.fptosi if isinstance(element, ir.IntType) else builder.fptrunc)(values, vector)
    place = window(context, builder, signature, args, vector)
    left = _entries_left(context, builder, signature, args)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True) as (whole, tail):
        with whole:
            builder.store(values, place, align=1)
        with tail:
            name = f"llvm.masked.store.v{LANES}{element.intrinsic_name}.p0"
            call_llvm(
                builder, name, ir.VoidType(), values, place, _INT32(1), _first_lanes(builder, left, LANES)
            )
    return context.get_dummy_value()


@primitive(as_feature, lambda values: LANES_TYPE(LANES_TYPE))
def _emit_as_feature(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.fpext(builder.fptrunc(args[0], ir.VectorType(ir.FloatType(), LANES)), _DOUBLES)


def _type_where(condition: types.Type, chosen: types.Type, otherwise: types.Type) -> Signature | None:
    if condition != _MASK and chosen == otherwise == types.float32:
        return chosen(condition, chosen, otherwise)
    return (LANES_TYPE if condition == _MASK else types.float64)(
        condition, _operand(chosen), _operand(otherwise)
    )


@primitive(where, _type_where)
def _emit_where(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    choice = builder.select(*([widen(builder, arg) for arg in args] if signature.args[0] == _MASK else args))
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@primitive(lane_sum, lambda values: types.float64(LANES_TYPE))
def _emit_lane_sum(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = args[0]
    for half in (4, 2, 1):
        low, high = (_shuffle(builder, values, list(range(start, start + half))) for start in (0, half))
        values = builder.fadd(low, high)
    return builder.extract_element(values, _INT32(0))


@primitive(any_lane, lambda condition: types.boolean(condition))
def _emit_any_lane(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if signature.args[0] != _MASK:
        return args[0]
    return cgutils.is_not_null(builder, builder.bitcast(args[0], ir.IntType(LANES)))


@primitive(bits_outside, lambda row, at, limit: types.int64(row, types.intp, types.int64))
def _emit_bits_outside(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = _load_entries(context, builder, signature, args, SCAN)
    vector, element = values.type, values.type.element
    if isinstance(element, ir.IntType):
        outside = builder.icmp_unsigned(">", values, widen(builder, builder.trunc(args[2], element), SCAN))
    else:
        above = builder.fcmp_unordered(">", values, widen(builder, builder.sitofp(args[2], element), SCAN))
        outside = builder.or_(above, builder.fcmp_unordered("<", values, vector(None)))
    return builder.zext(builder.bitcast(outside, ir.IntType(SCAN)), ir.IntType(64))
