"""Allocating and copying named tuples of env-first arrays."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fashionsim.kernels.runtime.layout import declared
from fashionsim.kernels.runtime.machine import CACHE_LINE
from fashionsim.kernels.runtime.views import ArrayGroup

T = TypeVar("T", bound=ArrayGroup)


_PAGE, _STAGGER = 4096, 13 * CACHE_LINE


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64, place: int = 0) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two.

    Large arrays that are read side by side should differ in `place`, which sets where in a page each starts:
    a processor makes a load wait for any store at the same offset of another page.
    """
    kind, dims = np.dtype(dtype), (shape,) if isinstance(shape, int) else shape
    size = math.prod(dims) * kind.itemsize
    period = _PAGE if size > 8 * _PAGE else CACHE_LINE
    raw = np.zeros(size + period, np.uint8)
    return np.ndarray(dims, kind, raw, (place * _STAGGER - raw.ctypes.data) % period)


def blank_like(arrays: T, envs: int) -> T:
    """Zeroed arrays with the same rows, for `envs` envs."""
    return type(arrays)(*(zeros((envs, *a.shape[1:]), a.dtype, place) for place, a in enumerate(arrays)))


def take(arrays: T, envs: NDArray[np.intp]) -> T:
    """Copies of the rows `envs`, which must be in range."""
    copies = blank_like(arrays, len(envs))
    for array, copy in zip(arrays, copies, strict=True):
        # NumPy copies records field by field, and buffers the output in its default mode.
        np.take(_as_bytes(array), envs, axis=0, out=_as_bytes(copy), mode="clip")
    return copies


def copy_of(array: NDArray[Any]) -> NDArray[Any]:
    copy = np.zeros(array.shape, array.dtype)
    paste(array, copy)
    return copy


def paste(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Copy into the leading corner of `target`. Records go by their fields' names."""
    corner = target[tuple(map(slice, source.shape))]
    if source.dtype == target.dtype:
        raw = f"V{source.itemsize}" if source.dtype.names else source.dtype
        corner.view(raw)[...] = source.view(raw)
    elif source.dtype.names:
        for name in source.dtype.names:
            corner[name] = source[name]
    else:
        corner[...] = source


def stack(groups: Sequence[T]) -> T:
    """Give each declared array a scenario axis. Those that differ in length are padded with zeros."""
    stacked, kinds = [], [array.dtype for array in declared(type(groups[0])).values()]
    for kind, same in zip(kinds, zip(*groups, strict=True), strict=True):
        shape = [max(lengths) for lengths in zip(*map(np.shape, same), strict=True)]
        stacked.append(zeros((len(same), *shape), kind))
        for scenario, array in enumerate(same):
            paste(np.asarray(array)[None], stacked[-1][scenario:])
    return type(groups[0])(*stacked)


def record(kind: np.dtype[Any], **values: object) -> NDArray[Any]:
    filled = np.zeros((), kind)
    for name, value in values.items():
        filled[name] = value
    return filled


def bytes_per_row(*groups: ArrayGroup) -> int:
    return sum(array.nbytes // len(array) for arrays in groups for array in arrays)


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(len(array), array.size // len(array)).view(np.uint8)
