"""A batch's action: named arrays with the env axis first."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.errors import InvalidAction, did_you_mean
from fashionsim.kernels.runtime.views import ArrayGroup


class BatchAction(Mapping[str, NDArray[Any]]):
    """Read and write its arrays as attributes or by name. As made, and after `clear`, it passes."""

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
        self[name][...] = _conform(name, values, self[name])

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


def _conform(name: str, values: ArrayLike, target: NDArray[Any]) -> NDArray[Any]:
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
