"""Explicit SIMD: eight float64 lanes, which is one AVX-512 register, two of AVX2, or four of NEON.

Left to itself, LLVM uses half the width, guards each loop with overlap checks and a scalar tail, and adds in
an order that depends on where the loop was inlined. With explicit lanes and no fast-math, a sum has one order
in every kernel. `+ - * / < > >= ==` take lanes and scalars alike, and `&` and `|` combine comparisons.

Each function is defined twice: in Python, where lanes are a NumPy array, and as the LLVM code that a kernel
runs. The arithmetic also takes the lanes of `wide.py`, arrays of any shape, and JAX's arrays. `single` turns
lanes into float32, for estimates that need no more. The two precisions do not mix in one operation.
"""

import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, TypeVar, cast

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
"""A SIMD vector in a kernel, and an array or a scalar in Python. No static type covers them all."""
LANE_NUMBERS = np.arange(float(LANES))

T = TypeVar("T")


def padded(count: int) -> int:
    """The length of a row that `load_lanes` and `store_lanes` can cover with no tail."""
    return -(-count // LANES) * LANES


def broadcast(value: float) -> Lanes:
    return np.full(LANES, value)


def load_lanes(row: NDArray[Any], at: int) -> Lanes:
    """From float64 or float32."""
    return row[at : at + LANES].astype(np.float64)


def gather(rows: Floats, first: int, offsets: Ints, at: int) -> Lanes:
    """Entry `first + offset` of the flattened rows for each lane's int32 offset. Below 0 wraps around."""
    return rows.ravel()[first + offsets[at : at + LANES]]


def _library(*values: Lanes) -> ModuleType:
    """NumPy, unless one of the values is another library's array, as when JAX traces a rule."""
    for value in values:
        if not isinstance(value, np.ndarray | np.generic | int | float):
            return cast(ModuleType, value.__array_namespace__())
    return np


def ceil(values: Lanes) -> Lanes:
    return _library(values).ceil(values)


def floor(values: Lanes) -> Lanes:
    return _library(values).floor(values)


def sqrt(values: Lanes) -> Lanes:
    return _library(values).sqrt(values)


def multiply_add(one: Lanes, other: Lanes, total: Lanes) -> Lanes:
    """Compiled, this is a fused multiply-add, which rounds once."""
    return one * other + total


def store_lanes(row: Floats, at: int, values: Lanes) -> None:
    row[at : at + LANES] = values


def load_part(row: NDArray[Any], at: int) -> Lanes:
    """From a row of any numbers that is not padded. Lanes past its end are 0."""
    part = row[at : at + LANES]
    return np.concatenate([part, np.zeros(LANES - len(part))])


def store_part(row: NDArray[Any], at: int, values: Lanes) -> None:
    """Cast to the row's type, and write only as many lanes as fit."""
    row[at : at + len(values)] = values[: len(row) - at]


def pick(rows: Floats, places: Lanes) -> Lanes:
    """Those entries of the flattened rows."""
    return rows.ravel()[places.astype(np.intp)]


def column(table: NDArray[Any], rows: Lanes, at: int) -> Lanes:
    """One column's entries in those rows, of a C-ordered table of float64 or float32."""
    return table[rows.astype(np.intp), at].astype(np.float64)


def as_feature(values: Lanes) -> Lanes:
    """Rounded to float32, as an observation shows them."""
    return values.astype(np.float32).astype(np.float64)


def single(values: T) -> T:
    """Lanes in float32, or each field of a named tuple of them. Unused fields cost nothing.

    They take half the registers, and their divisions and roots a third of the time.
    """
    if isinstance(values, tuple):
        return type(values)(*map(single, values))
    return cast(T, np.asarray(values, np.float32))


def double(values: Lanes) -> Lanes:
    return np.asarray(values, np.float64)


def where(condition: Any, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """Never a branch. Takes scalars too."""
    return _library(condition, chosen, otherwise).where(condition, chosen, otherwise)[()]


@stage
def minimum(one: Lanes, other: Lanes) -> Lanes:
    return where(one < other, one, other)


@stage
def maximum(one: Lanes, other: Lanes) -> Lanes:
    return where(one > other, one, other)


def lane_sum(values: Lanes) -> float:
    while half := len(values) // 2:
        values = values[:half] + values[half:]
    return float(values[0])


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


class Reals(Vector):
    def __init__(self, width: int, scalar: types.Float = types.float64) -> None:
        element = ir.DoubleType() if scalar == types.float64 else ir.FloatType()
        super().__init__(f"Lanes{width}x{scalar}", element, width)
        self.scalar = scalar

    def operand(self, kind: types.Type) -> types.Type:
        """What an operation on these lanes casts one of its arguments to."""
        return kind if isinstance(kind, Reals) else self.scalar


class _Mask(Vector):
    def __init__(self, compared: Reals) -> None:
        super().__init__(f"MaskOf{compared}", ir.IntType(1), compared.width)
        self.compared = compared


LANES_TYPE = Reals(LANES)
_DOUBLES, _INT32 = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)
for _kind in (Vector, Reals, _Mask):
    register_model(_kind)(
        lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(kind.element, kind.width))
    )


def shuffle(builder: ir.IRBuilder, vector: ir.Value, order: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(order))(order))


def widen(builder: ir.IRBuilder, value: ir.Value, width: int = LANES) -> ir.Value:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _INT32(0))
    return shuffle(builder, first, [0] * width)


def to_doubles(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    doubles = ir.VectorType(ir.DoubleType(), values.type.count)
    if isinstance(values.type.element, ir.IntType):
        return builder.sitofp(values, doubles)
    return values if values.type == doubles else builder.fpext(values, doubles)


def to_element(builder: ir.IRBuilder, values: ir.Value, element: ir.Type) -> ir.Value:
    vector = ir.VectorType(element, values.type.count)
    if isinstance(element, ir.IntType):
        return builder.fptosi(values, vector)
    if element == ir.DoubleType():
        return to_doubles(builder, values)
    return values if values.type == vector else builder.fptrunc(values, vector)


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


def first_lanes(builder: ir.IRBuilder, count: ir.Value, width: int) -> ir.Value:
    places = ir.VectorType(_INT32, width)(list(range(width)))
    return builder.icmp_signed("<", places, widen(builder, builder.trunc(count, _INT32), width))


def store_entries(
    builder: ir.IRBuilder, stores: Sequence[tuple[ir.Value, ir.Value]], count: ir.Value
) -> None:
    """Store up to `count` lanes of each vector at its pointer."""
    kind = stores[0][0].type
    # Without AVX-512 a masked store is slow, so only the tail takes one.
    with builder.if_else(builder.icmp_signed(">=", count, count.type(kind.count)), likely=True) as (
        whole,
        tail,
    ):
        with whole:
            for values, pointer in stores:
                builder.store(values, pointer, align=1)
        with tail:
            name = f"llvm.masked.store.v{kind.count}{kind.element.intrinsic_name}.p0"
            mask = first_lanes(builder, count, kind.count)
            for values, pointer in stores:
                call_llvm(builder, name, ir.VoidType(), values, pointer, _INT32(1), mask)


def _define(
    function: Callable[..., object],
    result: Callable[[Reals], types.Type],
    emit: Callable[..., ir.Value],
    *matches: tuple[object, ...],
) -> None:
    """An operation on lanes of any one type, to which scalars among its operands are broadcast."""

    def typing(*kinds: types.Type) -> Signature | None:
        vectors = {kind for kind in kinds if isinstance(kind, Reals)}
        if len(vectors) != 1:
            return None
        [vector] = vectors
        return result(vector)(*map(vector.operand, kinds))

    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *(widen(builder, arg, signature.return_type.width) for arg in args))

    for match in matches or [()]:
        primitive(function, typing, *match)(lower)


def _intrinsic(name: str) -> Callable[..., ir.Value]:
    return lambda builder, *args: call_llvm(
        builder,
        f"llvm.{name}.v{args[0].type.count}{args[0].type.element.intrinsic_name}",
        args[0].type,
        *args,
    )


def _same(kind: Reals) -> Reals:
    return kind


def _comparison(relation: str) -> Callable[..., ir.Value]:
    return lambda builder, one, other: builder.fcmp_ordered(relation, one, other)


_BINARY = (Reals, Reals), (Reals, types.Float), (types.Float, Reals)
for _function, _instruction in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.isub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _define(_function, _same, _instruction, *_BINARY)
for _function, _relation in (
    (operator.lt, "<"),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
):
    _define(_function, _Mask, _comparison(_relation), *_BINARY)
_define(operator.neg, _same, ir.IRBuilder.fneg, (Reals,))
_define(ceil, _same, _intrinsic("ceil"))
_define(floor, _same, _intrinsic("floor"))
_define(sqrt, _same, _intrinsic("sqrt"))
_define(multiply_add, _same, _intrinsic("fma"))
_define(double, lambda kind: Reals(kind.width), to_doubles)


def _type_single(values: types.Type) -> Signature:
    if isinstance(values, Reals):
        return Reals(values.width, types.float32)(values)
    field = _type_single(values.dtype).return_type
    return types.NamedUniTuple(field, len(values), values.instance_class)(values)


@primitive(single, _type_single)
def _emit_single(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if isinstance(signature.return_type, Reals):
        return to_element(builder, args[0], ir.FloatType())
    fields = [to_element(builder, field, ir.FloatType()) for field in cgutils.unpack_tuple(builder, args[0])]
    return context.make_tuple(builder, signature.return_type, fields)


@primitive(broadcast, lambda value: LANES_TYPE(types.float64))
def _emit_broadcast(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return widen(builder, args[0])


@primitive(load_lanes, lambda row, at: LANES_TYPE(row, types.intp))
def _emit_load(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    held = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    values = builder.load(window(context, builder, signature, args, held), align=4)
    return to_doubles(builder, values)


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
    return to_doubles(builder, values)


def _load_each(builder: ir.IRBuilder, data: ir.Value, places: ir.Value) -> ir.Value:
    """Eight plain loads: the gather instruction is no faster on most processors."""
    values = _DOUBLES(ir.Undefined)
    for lane in map(_INT32, range(LANES)):
        place = builder.zext(builder.extract_element(places, lane), ir.IntType(64))
        values = builder.insert_element(values, builder.load(builder.gep(data, [place])), lane)
    return values


def _define_logic(
    function: Callable[..., object], emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]
) -> None:
    def lower(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *args)

    def typing(one: types.Type, other: types.Type) -> Signature | None:
        return one(one, other) if isinstance(one, _Mask) and isinstance(other, _Mask) else None

    primitive(function, typing, _Mask, _Mask)(lower)


_define_logic(operator.and_, ir.IRBuilder.and_)
_define_logic(operator.or_, ir.IRBuilder.or_)


@primitive(store_lanes, lambda row, at, values: types.none(row, types.intp, LANES_TYPE.operand(values)))
def _emit_store(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    builder.store(widen(builder, args[2]), window(context, builder, signature, args, _DOUBLES), align=8)
    return context.get_dummy_value()


def load_entries(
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
            mask = first_lanes(builder, left, width)
            builder.store(call_llvm(builder, name, vector, place, _INT32(1), mask, vector(None)), entries)
    return builder.load(entries)


@primitive(load_part, lambda row, at: LANES_TYPE(row, types.intp))
def _emit_load_part(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return to_doubles(builder, load_entries(context, builder, signature, args, LANES))


@primitive(store_part, lambda row, at, values: types.none(row, types.intp, values))
def _emit_store_part(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = to_element(builder, args[2], context.get_data_type(signature.args[0].dtype))
    place = window(context, builder, signature, args, values.type)
    store_entries(builder, [(values, place)], _entries_left(context, builder, signature, args))
    return context.get_dummy_value()


@primitive(as_feature, lambda values: LANES_TYPE(LANES_TYPE))
def _emit_as_feature(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.fpext(builder.fptrunc(args[0], ir.VectorType(ir.FloatType(), LANES)), _DOUBLES)


def _type_where(condition: types.Type, chosen: types.Type, otherwise: types.Type) -> Signature | None:
    if not isinstance(condition, _Mask):
        scalar = types.float32 if chosen == otherwise == types.float32 else types.float64
        return scalar(condition, scalar, scalar)
    vectors = {kind for kind in (chosen, otherwise) if isinstance(kind, Reals)} or {condition.compared}
    if len(vectors) != 1:
        return None
    [vector] = vectors
    return vector(condition, vector.operand(chosen), vector.operand(otherwise))


@primitive(where, _type_where)
def _emit_where(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if isinstance(signature.args[0], _Mask):
        args = [widen(builder, arg, signature.args[0].width) for arg in args]
    choice = builder.select(*args)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@primitive(lane_sum, lambda values: types.float64(values))
def _emit_lane_sum(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = args[0]
    while half := values.type.count // 2:
        low, high = (shuffle(builder, values, list(range(start, start + half))) for start in (0, half))
        values = builder.fadd(low, high)
    return builder.extract_element(values, _INT32(0))


@primitive(any_lane, lambda condition: types.boolean(condition))
def _emit_any_lane(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if not isinstance(signature.args[0], _Mask):
        return args[0]
    return cgutils.is_not_null(builder, builder.bitcast(args[0], ir.IntType(signature.args[0].width)))


@primitive(bits_outside, lambda row, at, limit: types.int64(row, types.intp, types.int64))
def _emit_bits_outside(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    values = load_entries(context, builder, signature, args, SCAN)
    vector, element = values.type, values.type.element
    if isinstance(element, ir.IntType):
        outside = builder.icmp_unsigned(">", values, widen(builder, builder.trunc(args[2], element), SCAN))
    else:
        above = builder.fcmp_unordered(">", values, widen(builder, builder.sitofp(args[2], element), SCAN))
        outside = builder.or_(above, builder.fcmp_unordered("<", values, vector(None)))
    return builder.zext(builder.bitcast(outside, ir.IntType(SCAN)), ir.IntType(64))
