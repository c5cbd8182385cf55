"""A batch's env-first arrays: their sizes, allocating and copying them, and the action."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fashionsim.core.errors import InvalidAction, did_you_mean
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.intrinsics import CACHE_LINE, ArrayGroup
from fashionsim.kernels.runtime.layout import PRODUCTS, Array, Dimension, Layout, declared
from fashionsim.kernels.runtime.simd import padded

T = TypeVar("T", bound=ArrayGroup)


_PAGE, _STAGGER = 4096, 13 * CACHE_LINE


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    kind, dims = np.dtype(dtype), (shape,) if isinstance(shape, int) else shape
    raw = np.zeros(math.prod(dims) * kind.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(dims, kind, raw, -raw.ctypes.data % CACHE_LINE)


def blank_like(arrays: T, envs: int) -> T:
    """Zeroed arrays with the same rows, for `envs` envs.

    They share one allocation, which is then large enough for huge pages. Large ones start at different places
    in a page, since a processor makes a load wait for any store at the same offset of another page.
    """
    offsets, end = [], 0
    for place, array in enumerate(arrays):
        size = envs * math.prod(array.shape[1:]) * array.itemsize
        offsets.append(end + (place * _STAGGER - end) % (_PAGE if size > 8 * _PAGE else CACHE_LINE))
        end = offsets[-1] + size
    raw = zeros(end, np.uint8)
    views = (
        np.ndarray((envs, *a.shape[1:]), a.dtype, raw, at) for a, at in zip(arrays, offsets, strict=True)
    )
    return type(arrays)(*views)


def take(arrays: T, envs: NDArray[np.intp]) -> T:
    """Copies of the rows `envs`, which must be in range."""
    copies = blank_like(arrays, len(envs))
    for array, copy in zip(arrays, copies, strict=True):
        # NumPy copies records field by field, and buffers the output in its default mode.
        np.take(_as_bytes(array), envs, axis=0, out=_as_bytes(copy), mode="clip")
    return copies


def copy_of(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    copy = np.zeros(array.shape, dtype)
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


class Sizes:
    """An engine's table of arrays at the sizes of one batch's tasks.

    `dims` gives each named dimension as a length, or as the labels that feature names use.
    """

    def __init__(self, layout: Layout, **dims: int | Sequence[object]) -> None:
        self._labels = {name: range(dim) if isinstance(dim, int) else dim for name, dim in dims.items()}
        self.lengths = {name: len(labels) for name, labels in self._labels.items()}
        self.tiles, self.width = 1, 0
        """How many tiles an env has, and the products that one has room for: 0 without tiles."""
        if layout.tile:
            self.tiles = math.ceil(self.lengths[PRODUCTS] / layout.tile)
            self.width = BLOCK * math.ceil(self.lengths[PRODUCTS] / self.tiles / BLOCK)
            self.tiles = math.ceil(self.lengths[PRODUCTS] / self.width)
        self.features = sum(
            math.prod(array.shape(self.lengths)) for array in declared(layout.observation).values()
        )

    def allocate(self, group: type[T], *leading: int, by_tile: bool = False, **lengths: int) -> T:
        """Zeroed arrays. With `by_tile` they have room for one tile's products."""
        lengths = self.lengths | ({PRODUCTS: self.width} if by_tile and self.width else {}) | lengths
        return group(
            *(
                zeros((*leading, *_padded_shape(array, lengths)), array.dtype)
                for array in declared(group).values()
            )
        )

    def labels(self, dimension: str) -> tuple[str, ...]:
        return tuple(map(str, self._labels[dimension]))

    def names(self, field: str, array: Array, *, labelled: Sequence[str] | None = None) -> Iterator[str]:
        """`field[label,...]` for each entry, in order. Dimensions left out of `labelled` go by number."""
        for labels in itertools.product(*(self._labels_of(dim, labelled) for dim in array.dims)):
            yield f"{field}[{','.join(map(str, labels))}]" if labels else field

    def to_tiles(self, whole: NDArray[Any]) -> NDArray[Any]:
        """From (n, ..., products) to a row for each tile: (n * tiles, ..., width)."""
        rows = zeros((len(whole), self.tiles, *whole.shape[1:-1], self.width), whole.dtype)
        for tile in range(self.tiles):
            part = whole[..., tile * self.width : (tile + 1) * self.width]
            rows[:, tile, ..., : part.shape[-1]] = part
        return rows.reshape(len(whole) * self.tiles, *rows.shape[2:])

    def from_tiles(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The reverse of `to_tiles`. It may be a view."""
        tiles = np.moveaxis(rows.reshape(len(rows) // self.tiles, self.tiles, *rows.shape[1:]), 1, -2)
        return tiles.reshape(*tiles.shape[:-2], self.tiles * self.width)[..., : self.lengths[PRODUCTS]]

    def _labels_of(self, dim: Dimension, labelled: Sequence[str] | None) -> Sequence[object]:
        if isinstance(dim, str):
            return self._labels[dim] if labelled is None or dim in labelled else range(self.lengths[dim])
        return range(dim) if isinstance(dim, int) else dim


def _padded_shape(array: Array, lengths: Mapping[str, int]) -> tuple[int, ...]:
    shape = array.shape(lengths)
    return (*shape[:-1], padded(shape[-1])) if array.padded else shape


class BatchAction(Mapping[str, NDArray[Any]]):
    """Env-first arrays, to be read and written as attributes or by name. A new or cleared action passes."""

    __slots__ = ("_clear", "arrays")
    arrays: ArrayGroup
    """The named tuple that the kernels take."""
    _clear: Callable[[ArrayGroup], None]

    def __init__(self, arrays: ArrayGroup, clear: Callable[[ArrayGroup], None]) -> None:
        object.__setattr__(self, "arrays", arrays)
        object.__setattr__(self, "_clear", clear)

    def clear(self) -> None:
        self._clear(self.arrays)

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in self.arrays._fields:
            raise AttributeError(self._unknown(name))
        return self[name]

    def __setattr__(self, name: str, values: ArrayLike) -> None:
        self[name] = values

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.arrays._fields:
            raise KeyError(self._unknown(name))
        array: NDArray[Any] = getattr(self.arrays, name)
        return array

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Copy `values` in. Raises `InvalidAction` if their shape is wrong or the cast would alter them."""
        if name not in self.arrays._fields:
            raise InvalidAction(self._unknown(name))
        self[name][...] = _checked_cast(name, values, self[name])

    def __iter__(self) -> Iterator[str]:
        yield from self.arrays._fields

    def __len__(self) -> int:
        return len(self.arrays)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.arrays, self._clear)

    def __copy__(self) -> "BatchAction":
        return type(self)(type(self.arrays)(*(array.copy() for array in self.arrays)), self._clear)

    def __repr__(self) -> str:
        return f"BatchAction({', '.join(f'{name}: {a.dtype}{list(a.shape)}' for name, a in self.items())})"

    def _unknown(self, name: str) -> str:
        return f"an action has {', '.join(self)}, but no {name!r}{did_you_mean(str(name), self)}"


def _checked_cast(name: str, values: ArrayLike, target: NDArray[Any]) -> NDArray[Any]:
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise InvalidAction(f"{name} is not an array: {error}") from None
    if given.shape != target.shape:
        raise InvalidAction(f"{name} must have shape {target.shape}, env first, not {given.shape}")
    if given.dtype.kind not in "biuf":
        raise InvalidAction(f"{name} must hold numbers, not {given.dtype}")
    with np.errstate(invalid="ignore", over="ignore"):
        cast = given.astype(target.dtype, copy=False)
    if target.dtype.kind != "f" and given.dtype != target.dtype and (cast != given).any():
        place = tuple(np.argwhere(cast != given)[0])
        wanted = "true or false" if target.dtype.kind == "b" else f"a whole number that fits {target.dtype}"
        raise InvalidAction(f"{name} of env {place[0]} must be {wanted}, not {given[place]}")
    return cast
