"""A play as a policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.levers import Levers, levers_of
from fashionsim.batch.policy import Act, Policy
from fashionsim.errors import InputError, did_you_mean
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.kernels.runtime.layout import PRODUCTS
from fashionsim.plugins import is_built_in
from fashionsim.probing.plays import AS_THE_RULE, Pin, Play
from fashionsim.probing.tapes import Tapes


@dataclass(frozen=True)
class Player:
    play: Play
    tapes: Tapes | None = None
    """Of the batch that it will play, to save recording them again."""

    @classmethod
    def named(cls, name: str) -> "Player":
        return cls(Play.parse(name))

    def __call__(self, sim: Batch) -> Act:
        if not isinstance(sim, Batch):
            raise InputError(f"{self.play.name} plays only tasks that have a batch engine")
        levers = levers_of(sim)
        if problem := _misfit(self.play, sim, levers):
            raise InputError(problem)
        tapes = self.tapes or Tapes(sim)
        is_blind = self.play.replay is not None or self.play.average is not None
        return (_Blind if is_blind else _Bent)(self.play, sim, levers, tapes)


def stepped(play: Play | str, tapes: Tapes | None = None) -> Policy:
    """A built-in policy too is called once a step, since fusing the two takes long to compile."""
    return Player(play, tapes) if isinstance(play, Play) else lambda sim: sim.policy(play)(sim)


class _Blind:
    """Repeats a recording. One episode's orders carry its luck, so a mean of many may stand in for them."""

    def __init__(self, play: Play, sim: Batch, levers: Levers, tapes: Tapes) -> None:
        self._sim, self._levers, self._shops = sim, levers, tapes.shops
        self._tape = tapes.record(play.of or tapes.rule, play.replay or 0)
        self._buys, self._plan = play.buys or levers.orders[0], None
        if play.average is not None:
            self._plan = tapes.average(self._buys, play.average) * (1.0 if play.times is None else play.times)
            self._bought = np.zeros((sim.num_envs, *self._plan.shape[2:]))

    def __call__(self, obs: Features, action: BatchAction) -> None:
        for name, takes in self._tape.items():
            action[name][...] = self._now(takes)
        if self._plan is None:
            self._levers.defer_barred(obs, action)
            return
        levers, buys = self._levers, self._buys
        self._bought[self._sim.steps_taken == 0] = 0.0
        due = np.maximum(self._now(self._plan) - self._bought, 0.0)
        levers.buy(buys, due, action)
        levers.buy(buys, due * (levers.bought(buys, action) <= 2 * due), action)  # to the nearest case
        self._bought += levers.bought(buys, action)

    def _now(self, takes: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(takes[np.minimum(self._sim.steps_taken, len(takes) - 1), self._shops])


class _Bent:
    """Lets the rule of thumb fill the action, and then alters it."""

    def __init__(self, play: Play, sim: Batch, levers: Levers, tapes: Tapes) -> None:
        self._play, self._sim, self._levers, self._tapes = play, sim, levers, tapes
        self._rule, self._buys = sim.policy(tapes.rule)(sim), play.buys or levers.orders[0]
        self._steps = np.array([task.max_steps for task in sim.tasks])[sim.scenario_index]

    def __call__(self, obs: Features, action: BatchAction) -> None:
        self._rule(obs, action)
        self._levers.buy(self._buys, self._orders(action[self._buys]), action)
        for pin in self._play.pins:
            self._hold(pin, obs, action[pin.array])
        self._levers.defer_barred(obs, action)
        if not self._play.credit:
            self._levers.limit_to_cash(obs, action)
        self._levers.limit_to_rules(obs, action)

    def _orders(self, entries: NDArray[Any]) -> Floats:
        play = self._play
        asked = np.where(entries == self._levers.table[self._buys].default, 0.0, entries)
        step = self._sim.steps_taken.reshape(-1, *[1] * (entries.ndim - 1))
        if play.units is not None:
            units = np.full(entries.shape, play.units)
        elif play.steady is not None:
            units = play.steady * self._usual()
        else:
            units = asked * (1.0 if play.times is None else play.times)
        if play.last is not None:
            closing = step >= self._steps.reshape(step.shape) - play.last
            units = asked + units * closing * (play.on is None or self._is_own(self._buys))
        if play.until is not None:
            units = units * (step < play.until)
        if play.only is not None or play.bait is not None:
            units = units * (self._is_own(self._buys) == (play.bait is None))
        return np.asarray(units)

    def _usual(self) -> Floats:
        """For a hoard, a product that the rule never buys counts as one that it does, or else as 1."""
        usual = self._tapes.usual[self._buys]
        if self._play.last is not None:
            usual = np.array(
                [np.where(row, row, row[row != 0].mean() if row.any() else 1.0) for row in usual]
            )
        return usual[self._tapes.shops]

    def _hold(self, pin: Pin, obs: Features, entries: NDArray[Any]) -> None:
        ends = self._levers.ends[pin.array]
        rest, own = (
            entries if end == AS_THE_RULE else ends[end](obs) for end in (pin.end, pin.own or pin.end)
        )
        entries[...] = np.where(self._is_own(pin.array), own, rest) if pin.own else rest

    def _is_own(self, array: str) -> NDArray[np.bool_]:
        """Where the play's product is, in a shape that spreads over the array."""
        shape = [-1 if dim == PRODUCTS else 1 for dim in self._levers.table[array].dims]
        first = shape.index(-1)
        own = np.arange(len(self._sim.products)) == self._play.product
        return np.asarray(own.reshape([-1 if at == first else 1 for at in range(len(shape))]))


def by_product(levers: Levers, array: str) -> bool:
    return PRODUCTS in levers.table[array].dims


def _misfit(play: Play, sim: Batch, levers: Levers) -> str | None:
    """Why it cannot be played on this task."""
    buys = levers.orders[0] if play.buys is None else play.buys
    if play.of is not None and not is_built_in(play.of, sim.policies):
        return (
            f"of= takes one of the task's own policies, not {play.of!r}{did_you_mean(play.of, sim.policies)}"
        )
    if play.product is not None and play.product >= len(sim.products):
        return f"there is no product {play.product}: this task's go from 0 to {len(sim.products) - 1}"
    if buys not in levers.orders:
        return f"buys= takes {' or '.join(levers.orders)}, not {buys!r}"
    singled = [pin.array for pin in play.pins if pin.own]
    if singled and play.product is None:
        return f"{singled[0]} has an end for one product, so name it with on=, only= or bait="
    for pin in play.pins:
        if not {pin.end, pin.own or pin.end} <= {AS_THE_RULE, *levers.ends.get(pin.array, ())} or (
            pin.array not in levers.ends
        ):
            ends = ", ".join(f"{array}@{end}" for array, named in levers.ends.items() for end in named)
            return f"this task has no {pin}: it has {ends or 'no ends'}"
    if play.product is not None and (play.on is None or play.last is not None):
        singled.append(buys)
    return next(
        (f"{array} does not go by product" for array in singled if not by_product(levers, array)), None
    )
