"""The table of an engine's arrays. Allocation, feature names, `split` and snapshots all follow from it.

    class State(NamedTuple):
        clock: Annotated[Record, Array(dtype=CLOCK)]
        stock: Annotated[Floats, Array("products", observed=True)]

Shapes are for one env or scenario: a batch puts that axis first.
"""

import collections
import functools
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, Protocol, cast, get_type_hints

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import TypeVar

from fashionsim.kernels.runtime.intrinsics import ArrayGroup, columns
from fashionsim.kernels.runtime.jit import Features, Record, record_type, stage

Dimension = str | int | range | tuple[object, ...]
"""The name of a size that the task gives, a fixed size, or the labels of a fixed one."""

PRODUCTS = "products"
ROOM = "room"
"""The last dimension of a list in the state that grows when `accept` answers NO_ROOM."""
TILE = record_type(first=np.int64, count=np.int64, products=np.int64)
"""An engine with tiles has a parameter `tile` of this type: its own products, and the whole shop's."""


class StateGroup(ArrayGroup, Protocol):
    @property
    def clock(self) -> Record: ...


# One for each role in a `Layout`. The defaults are for code that learns its engine from a task's name.
ParamsT = TypeVar("ParamsT", bound=ArrayGroup, default=Any)
StateT = TypeVar("StateT", bound=StateGroup, default=Any)
ActionT = TypeVar("ActionT", bound=ArrayGroup, default=Any)
CheckedActionT = TypeVar("CheckedActionT", bound=ArrayGroup, default=Any)
ScratchT = TypeVar("ScratchT", default=Any)
PublicParamsT = TypeVar("PublicParamsT", bound=ArrayGroup, default=Any)
FeaturesT = TypeVar("FeaturesT", bound=ArrayGroup, default=Any)
_Value = TypeVar("_Value")


class Array:
    """One row of the table.

    Args:
        default: In an action, the entry that does nothing. In a state, what a kit's episode opens with.
        low: With `high`, the range of an action's entries.
        wanted: That range in words, for errors, if it is more than `low` to `high`.
        observed: The state's array is a feature too, for an engine that declares no observation.
        hidden: The parameter is kept from policies, for an engine that declares no public ones.
        derived: The rules' `refresh` can work it out from the rest, so snapshots leave it out.
        stored_as: Its type in snapshots, if that is not `dtype`.
        padded: Its last dimension is rounded up to whole lanes, which snapshots leave out too.
    """

    def __init__(
        self,
        *dims: Dimension,
        dtype: DTypeLike = np.float64,
        default: float = 0,
        low: float = 0,
        high: float = math.inf,
        wanted: str | None = None,
        observed: bool = False,
        hidden: bool = False,
        derived: bool = False,
        padded: bool = False,
        stored_as: DTypeLike | None = None,
    ) -> None:
        self.dims: tuple[Dimension, ...] = tuple(map(_plain, dims))
        self.dtype = np.dtype(dtype)
        self.stored_as = self.dtype if stored_as is None else np.dtype(stored_as)
        self.default: float = _plain(default)
        self.low: float = _plain(low)
        self.high: float = _plain(high)
        self.observed, self.hidden, self.derived, self.padded = observed, hidden, derived, padded
        self.wanted = wanted or (
            "true or false" if self.dtype == np.bool_ else f"from {_figure(low)} to {_figure(high)}"
        )

    def shape(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(sizes[dim] if isinstance(dim, str) else _fixed(dim) for dim in self.dims)


def _plain(value: _Value) -> _Value:
    """A NumPy scalar as Python's, whose `repr` a `written` stage can read."""
    return cast(_Value, value.item()) if isinstance(value, np.generic) else value


def _figure(number: float) -> str:
    return f"{number:,}" if isinstance(number, int) else f"{number:g}"


def _fixed(dim: int | range | tuple[object, ...]) -> int:
    return dim if isinstance(dim, int) else len(dim)


def declared(group: type) -> dict[str, Array]:
    """The `Array` of each of a named tuple's fields."""
    return _declared(group)


@functools.cache
def _declared(group: type) -> dict[str, Array]:
    arrays = {}
    for name, hint in get_type_hints(group, include_extras=True).items():
        found = [each for each in getattr(hint, "__metadata__", ()) if isinstance(each, Array)]
        if not found:
            raise TypeError(f"{group.__name__}.{name} must be declared as Annotated[..., Array(...)]")
        arrays[name] = found[0]
    return arrays


class Layout(Generic[ParamsT, StateT, ActionT, CheckedActionT, ScratchT, PublicParamsT, FeaturesT]):
    """An engine's arrays, as a named tuple for each role.

    Args:
        params: What the rules read of a scenario.
        state: An episode. Its first field is `clock`.
        action: What a policy fills in.
        public_params: The public parameters, `sim.params`. By default, those that are not `hidden`.
        observation: The features, in column order. By default, `day` and the state's `observed` arrays.
        checked_action: What `accept` hands to `advance`. By default, a copy of the action.
        scratch: One thread's working arrays.
        tile: The most products in a tile, for an engine whose products are independent. Each tile then
            has its own row of the parameters, state and checked action, with products as their last
            dimension, and threads share out tiles rather than envs.
    """

    def __init__(
        self,
        params: type[ParamsT],
        state: type[StateT],
        action: type[ActionT],
        *,
        public_params: type[PublicParamsT] | None = None,
        observation: type[FeaturesT] | None = None,
        checked_action: type[CheckedActionT] | None = None,
        scratch: type[ScratchT] | None = None,
        tile: int | None = None,
    ) -> None:
        self.params = params
        self.state = state
        self.action = action
        self.checked_action = checked_action or cast("type[CheckedActionT]", action)
        self.scratch = scratch
        self.tile = tile
        if next(iter(declared(state))) != "clock":
            raise TypeError(f"{state.__name__} must begin with clock: Annotated[Record, Array(dtype=CLOCK)]")
        shown = {name: array for name, array in declared(params).items() if not array.hidden}
        self.public_params: type[PublicParamsT] = public_params or _group("PublicParams", shown, params)
        observed = {name: array for name, array in declared(state).items() if array.observed}
        self.observation: type[FeaturesT] = observation or _group(
            "Observation", {"day": Array(), **observed}, state
        )

    @functools.cached_property
    def split(self) -> Callable[[PublicParamsT, Features], FeaturesT]:
        """`(public_params, obs)`: the features by name, of one row or, in Python, of many."""
        return self._views(self.public_params, "()")

    @functools.cached_property
    def slots(self) -> Callable[[ParamsT, Features], Any]:
        """`(params, row)`: the same, to be written. Each scalar is an array of one."""
        return self._views(self.params, "(1,)")

    @functools.cached_property
    def clear(self) -> Callable[[ActionT], None]:
        """`(action)`: make it pass."""
        fills = [f"action.{name}.fill({array.default!r})" for name, array in declared(self.action).items()]
        return written("clear", "action", fills)

    def _views(self, source: type, scalar: str) -> Callable[[ArrayGroup, Features], FeaturesT]:
        lines = ["at = 0"]
        for name, array in declared(self.observation).items():
            lengths = [_length(dim, source) for dim in array.dims]
            shape = f"({', '.join(lengths)},)" if lengths else scalar
            lines += [f"{name}_ = columns(obs, at, {shape})", f"at += {' * '.join(lengths) or 1}"]
        lines.append(f"return Observation({', '.join(f'{name}_' for name in declared(self.observation))})")
        return written("views", "params, obs", lines, columns=columns, Observation=self.observation)


def _length(dim: Dimension, source: type) -> str:
    """The expression that reads a dimension off one scenario's arrays."""
    if not isinstance(dim, str):
        return str(_fixed(dim))
    if dim == PRODUCTS and "tile" in declared(source) and declared(source)["tile"].dtype == TILE:
        return "params.tile.products"
    for name, array in declared(source).items():
        if dim in array.dims and not array.padded:
            return f"params.{name}.shape[{array.dims.index(dim)}]"
    raise TypeError(f"a feature has the dimension {dim!r}, so an array of {source.__name__} needs it too")


def _group(name: str, arrays: Mapping[str, Array], beside: type) -> Any:
    """A named tuple that pickle finds as an attribute of `beside`."""
    make: Any = collections.namedtuple
    group = make(name, arrays, module=beside.__module__)
    group.__annotations__ = {field: Annotated[Any, array] for field, array in arrays.items()}
    group.__qualname__ = f"{beside.__qualname__}.{name}"
    setattr(beside, name, group)
    return group


def written(name: str, arguments: str, lines: list[str], **names: Any) -> Callable[..., Any]:
    """A stage from lines of source. Numba cannot loop over a tuple's fields, so they are spelled out."""
    names |= {"inf": math.inf, "nan": math.nan}
    exec(f"def {name}({arguments}):\n" + "".join(f"    {line}\n" for line in lines or ["pass"]), names)
    names[name].__module__ = __name__
    function: Callable[..., Any] = stage(names[name])
    return function
