"""What no episode of any engine can come to, and so no snapshot may hold."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.errors import InputError
from fashionsim.kernels import luck
from fashionsim.kernels.runtime.episodes import ENDINGS, RUNNING
from fashionsim.kernels.runtime.layout import StateGroup, declared

LARGEST = 1e30
"""Far above what any task's limits allow, and within an observation's float32."""
_ROUNDING = 1e-3


def require_possible(
    state: StateGroup, lengths: Sequence[int], unsigned: Collection[str], largest: float
) -> None:
    """`lengths` are the scenarios' `max_steps`. `unsigned` names arrays, or fields as `array.field`."""
    for name, values, default in _columns(state):
        if values.dtype.kind == "b":
            _require(name, values.view(np.uint8), values.view(np.uint8) <= 1)
        elif values.dtype.kind == "f" and np.isfinite(default):
            _require(name, values, np.abs(values) <= np.float64(largest))
        if name in unsigned:
            _require(name, values, values >= -_ROUNDING)
    clock = state.clock
    bounds = {"scenario": len(lengths), "ending": len(ENDINGS), "branch": 2}
    for field in (*bounds, "seed", "episode", "ignored"):
        bound = bounds.get(field, np.inf)
        _require(f"clock.{field}", clock[field], (clock[field] >= 0) & (clock[field] < bound))
    last = np.take(lengths, clock["scenario"]) - (clock["ending"] == RUNNING)
    _require("clock.step", clock["step"], (clock["step"] >= 0) & (clock["step"] <= last))
    key = luck.episode_key(clock["seed"], clock["episode"], clock["branch"])
    _require("clock.key", clock["key"], clock["key"] == key)


def _columns(state: StateGroup) -> Iterator[tuple[str, NDArray[Any], float]]:
    for name, array in declared(type(state)).items():
        held = getattr(state, name)
        for field in held.dtype.names or (None,):
            yield (f"{name}.{field}", held[field], 0) if field else (name, held, array.default)


def _require(name: str, values: NDArray[Any], possible: NDArray[np.bool_]) -> None:
    if not possible.all():
        raise InputError(f"the snapshot is damaged: its {name} holds {values[~possible][0]}, which cannot be")
