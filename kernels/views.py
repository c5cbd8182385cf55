"""Views that cost nothing in a kernel and work the same on NumPy arrays."""

import math
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np import arrayobj

from fashionsim.kernels.jit import Features, compiled_as

T = TypeVar("T", bound=tuple[Any, ...])


def row_of(arrays: T, index: int) -> T:
    """The same named tuple for one env or scenario: every array indexed on its first axis."""
    return type(arrays)(*(array[index] for array in arrays))


def columns(obs: Features, start: int, shape: tuple[int, ...]) -> Any:
    """The features from `start` on, in `shape`, for one observation row or (in Python) for many."""
    return obs[..., start : start + math.prod(shape)].reshape(obs.shape[:-1] + shape)[()]


@compiled_as(row_of)
def _row_of(arrays: Any, index: Any) -> Any:
    return lambda arrays, index: _rows(arrays, index)


@compiled_as(columns)
def _columns(obs: Any, start: Any, shape: Any) -> Any:
    if len(shape) == 0:
        return lambda obs, start, shape: obs[start]
    return lambda obs, start, shape: _window(obs, start, shape)


def _view(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    itemsize = context.get_constant(types.intp, arrayobj.get_itemsize(context, kind))
    strides = [itemsize]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(kind)(context, builder)
    arrayobj.populate_array(view, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return view._getvalue()


@intrinsic
def _rows(typing: Any, arrays: Any, index: Any) -> Any:
    if any(array.layout != "C" for array in arrays):
        return None
    kinds = [array.dtype if array.ndim == 1 else array.copy(ndim=array.ndim - 1) for array in arrays]
    result = types.BaseTuple.from_types(kinds, arrays.instance_class)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = []
        for whole, kind, value in zip(arrays, kinds, cgutils.unpack_tuple(builder, args[0]), strict=True):
            array = context.make_array(whole)(context, builder, value)
            shape = cgutils.unpack_tuple(builder, array.shape)[1:]
            offset = args[1]
            for length in shape:
                offset = builder.mul(offset, length)
            data = builder.gep(array.data, [offset])
            if shape:
                rows.append(_view(context, builder, kind, data, shape))
            else:
                rows.append(arrayobj.load_item(context, builder, whole, data))
        return context.make_tuple(builder, result, rows)

    return result(arrays, types.intp), emit


@intrinsic
def _window(typing: Any, row: Any, start: Any, shape: Any) -> Any:
    result = row.copy(ndim=len(shape))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(row)(context, builder, args[0]).data, [args[1]])
        return _view(context, builder, result, data, cgutils.unpack_tuple(builder, args[2]))

    return result(row, types.intp, types.UniTuple(types.intp, len(shape))), emit
