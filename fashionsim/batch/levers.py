"""What an engine tells `probe` about its action: what buys stock, and the extremes of the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch, feature_columns
from fashionsim.core import engines
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.kernels.runtime.kit import range_of
from fashionsim.kernels.runtime.layout import declared

End = Callable[[Features], ArrayLike]
"""Gives an extreme value of one of the action's arrays, from the observations."""


def fixed(values: ArrayLike) -> End:
    return lambda obs: values


class Levers:
    """Describes an engine's action to `probe`: which arrays buy stock, and the extreme values of the rest.

    This base class knows only the declared arrays, so it assumes that any of them may buy stock.
    """

    orders: tuple[str, ...]
    """The arrays that buy stock."""
    ends: dict[str, dict[str, End]]
    """For each array that has them, its extremes by name. Doing nothing is not one."""
    unit_margin: Floats
    """By product, what a unit might earn. In a large catalog the best are tried first."""

    def __init__(self, sim: Batch) -> None:
        self.sim, self.table = sim, declared(sim.rules.layout.action)
        self.known = sim.params._make(array[sim.scenario_index] for array in sim.params)
        self._columns = feature_columns(sim)
        self.orders, self.unit_margin = tuple(self.table), np.zeros(len(sim.products))
        self.ends = {
            name: {
                end: fixed(value)
                for end, value in zip(("lowest", "highest"), range_of(array), strict=True)
                if value != array.default and np.isfinite(value)
            }
            for name, array in self.table.items()
        }

    def seen(self, obs: Features, name: str) -> Features:
        """One feature of `sim.split(obs)`, which would take longer than a small batch's step."""
        return obs[:, getattr(self._columns, name)]

    def buy(self, name: str, units: Floats, action: BatchAction) -> None:
        """Put `units` in place of the array's entries, within its range."""
        array = self.table[name]
        low, high = range_of(array)
        if array.dtype.kind in "iu":
            units, high = np.rint(units), min(high, np.iinfo(array.dtype.name).max)
        nothing = np.where(action[name] == 0, 0, array.default)  # a policy's own 0 may not be the default
        action[name][...] = np.where(units != 0, np.clip(units, low, high), nothing)

    def bought(self, name: str, action: BatchAction) -> Floats:
        """The units that the array's entries would buy in this step."""
        return np.where(action[name] == self.table[name].default, 0.0, action[name])

    def recording_batch(self, envs: NDArray[np.intp]) -> Batch:
        """A batch in which to record what a policy does in those envs' shops."""
        return self.sim.fork(envs)

    def defer_barred(self, obs: Features, action: BatchAction) -> None:
        """Keep for later what the calendar forbids today.

        Open-loop policies call it, so read nothing else.
        """

    def limit_to_cash(self, obs: Features, action: BatchAction) -> None:
        """Cut the action back to the cash in hand, where the rules would let it spend more."""

    def limit_to_rules(self, obs: Features, action: BatchAction) -> None:
        """Cut the action back to what the rules would carry out."""

    @staticmethod
    def scale_to_cash(cash: Floats, amounts: NDArray[Any], costs: ArrayLike) -> Floats:
        """Shrink an env's `amounts` alike, in place, if they cost more than its cash. Returns the rest."""
        bill = (amounts * np.asarray(costs)).sum(axis=1)
        amounts[...] = amounts * np.divide(cash, bill, out=np.ones(len(bill)), where=bill > cash)[:, None]
        return np.asarray(np.maximum(cash - bill, 0.0))


def levers_of(sim: Batch) -> Levers:
    """The levers that its engine has registered, or else the general ones."""
    engine = engines.named(sim.tasks[0].environment)
    kind: type[Levers] = (engine and engine.part("levers")) or Levers
    return kind(sim)
