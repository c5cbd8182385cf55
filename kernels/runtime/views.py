"""Views that cost nothing in a kernel and work the same on NumPy arrays."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.np import arrayobj
from numpy.typing import NDArray

from fashionsim.kernels.runtime.jit import Record, primitive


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
