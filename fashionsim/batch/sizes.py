"""An engine's table of arrays at the sizes of one batch's tasks."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import T, zeros
from fashionsim.kernels.runtime.lanes import padded
from fashionsim.kernels.runtime.layout import PRODUCTS, Array, Dimension, Layout, declared


class Sizes:
    """`dims` gives each named dimension as a length, or as the labels that feature names use."""

    def __init__(self, layout: Layout, **dims: int | Sequence[object]) -> None:
        self._labels = {name: range(dim) if isinstance(dim, int) else dim for name, dim in dims.items()}
        self.lengths = {name: len(labels) for name, labels in self._labels.items()}
        self.aisles, self.width = 1, 0
        """How many aisles an env has, and the products that one has room for: 0 without aisles."""
        if layout.aisle:
            self.aisles = math.ceil(self.lengths[PRODUCTS] / layout.aisle)
            self.width = padded(math.ceil(self.lengths[PRODUCTS] / self.aisles))
            self.aisles = math.ceil(self.lengths[PRODUCTS] / self.width)
        self.features = sum(math.prod(array.shape(self.lengths)) for array in declared(layout.seen).values())

    def allocate(self, group: type[T], *leading: int, by_aisle: bool = False, **lengths: int) -> T:
        """Zeroed arrays. `by_aisle`, they have room for one aisle's products."""
        lengths = self.lengths | ({PRODUCTS: self.width} if by_aisle and self.width else {}) | lengths
        return group(
            *(zeros((*leading, *_roomy(array, lengths)), array.dtype) for array in declared(group).values())
        )

    def labels(self, dimension: str) -> tuple[str, ...]:
        return tuple(map(str, self._labels[dimension]))

    def names(self, field: str, array: Array, *, labelled: Sequence[str] | None = None) -> Iterator[str]:
        """`field[label,...]` for each entry, in order. Dimensions left out of `labelled` go by number."""
        for labels in itertools.product(*(self._labels_of(dim, labelled) for dim in array.dims)):
            yield f"{field}[{','.join(map(str, labels))}]" if labels else field

    def to_aisles(self, whole: NDArray[Any]) -> NDArray[Any]:
        """From (n, ..., products) to a row for each aisle: (n * aisles, ..., width)."""
        rows = zeros((len(whole), self.aisles, *whole.shape[1:-1], self.width), whole.dtype)
        for aisle in range(self.aisles):
            part = whole[..., aisle * self.width : (aisle + 1) * self.width]
            rows[:, aisle, ..., : part.shape[-1]] = part
        return rows.reshape(len(whole) * self.aisles, *rows.shape[2:])

    def from_aisles(self, rows: NDArray[Any]) -> NDArray[Any]:
        """The reverse of `to_aisles`. It may be a view."""
        aisles = np.moveaxis(rows.reshape(len(rows) // self.aisles, self.aisles, *rows.shape[1:]), 1, -2)
        return aisles.reshape(*aisles.shape[:-2], self.aisles * self.width)[..., : self.lengths[PRODUCTS]]

    def _labels_of(self, dim: Dimension, labelled: Sequence[str] | None) -> Sequence[object]:
        if isinstance(dim, str):
            return self._labels[dim] if labelled is None or dim in labelled else range(self.lengths[dim])
        return range(dim) if isinstance(dim, int) else dim


def _roomy(array: Array, lengths: Mapping[str, int]) -> tuple[int, ...]:
    shape = array.shape(lengths)
    return (*shape[:-1], padded(shape[-1])) if array.padded else shape
