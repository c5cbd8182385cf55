"""Plays: degenerate policies, each with a name such as `probe:only=3` that is accepted as a policy.

A play either modifies the task's baseline rule, or repeats recorded actions without observing (open loop).
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch
from fashionsim.batch.levers import Levers, levers_of
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.validation import MAX_SEED
from fashionsim.kernels.runtime.jit import Features, Floats
from fashionsim.kernels.runtime.layout import PRODUCTS
from fashionsim.policies.conventions import Act, Policy, start
from fashionsim.policies.lookup import PLAY_PREFIX, is_built_in

UNCHANGED = "rule"
"""Stands in for the name of an extreme, to leave those entries as the baseline rule sets them."""
UNLIMITED = 1e9
"""An order size that the cash, the storage or the action's range will cut back."""
_SIZES = ("times", "steady", "units")
_COUNTS = ("only", "bait", "on", "until", "last", "credit", "replay", "average")
_WORDS = ("buys", "of")
_PIN = re.compile(r"(\w+)@(\w+)(?:/(\w+))?")
_RANGES = dict.fromkeys(_SIZES, (0, 10**12)) | {"credit": (0, 1), "average": (1, 256)}


class Pin(NamedTuple):
    """An array of the action, held at one of its extreme values (its ends)."""

    array: str
    end: str
    own: str | None = None
    """The end for the play's one product, if that differs."""

    def __str__(self) -> str:
        return f"{self.array}@{self.end}" + (f"/{self.own}" if self.own else "")


@dataclass(frozen=True)
class Play:
    """The baseline rule, modified by whichever fields are set. Products are indices from 0."""

    only: int | None = None
    """Orders no other product."""
    bait: int | None = None
    """Never orders this product."""
    on: int | None = None
    """The one product that is hoarded or pinned, while the rest follow the rule."""
    times: float | None = None
    """Orders this multiple of what the rule orders."""
    steady: float | None = None
    """Orders this multiple of the rule's mean order at every step."""
    units: float | None = None
    """Orders this many units of a product at every step."""
    until: int | None = None
    """Orders nothing after this many steps."""
    last: int | None = None
    """Orders as the rule does, and in this many final steps `steady` on top."""
    credit: int | None = None
    """With 1, spends more than it has where the rules allow that."""
    buys: str | None = None
    """The array that counts as orders, if the engine leaves a choice."""
    pins: tuple[Pin, ...] = ()
    replay: int | None = None
    """Repeats the actions that the rule took on this seed."""
    of: str | None = None
    """The built-in policy that is replayed, in place of the rule."""
    average: int | None = None
    """Orders the mean of this many episodes of the rule, or `times` that. Other actions are seed 0's."""

    @property
    def product(self) -> int | None:
        return next((each for each in (self.only, self.bait, self.on) if each is not None), None)

    @property
    def name(self) -> str:
        given = ((key, value) for key, value in vars(self).items() if value is not None and key != "pins")
        parts = [f"{key}={value:.12g}" if key in _SIZES else f"{key}={value}" for key, value in given]
        return PLAY_PREFIX + ":".join([*parts, *map(str, self.pins)])

    @classmethod
    def parse(cls, name: str) -> Self:
        """The inverse of `name`. Whatever depends on the task is checked when it is played."""
        head, has_source, source = name.removeprefix(PLAY_PREFIX).partition(":of=")
        values: dict[str, Any] = {"of": source} if has_source else {}  # a policy's name may hold colons
        pins: list[Pin] = []
        for part in head.split(":"):
            key, _, text = part.partition("=")
            pin = _PIN.fullmatch(part)
            if key in values or (pin and pin[1] in (each.array for each in pins)):
                raise InputError(f"policy {name!r} gives {pin[1] if pin else key} twice")
            if pin:
                pins.append(Pin(*pin.groups()))
            else:
                values[key] = _value(name, key, text)
        for exclusive in (_SIZES, ("only", "bait", "on"), ("until", "last")):
            if len(values.keys() & exclusive) > 1:
                raise InputError(f"policy {name!r} may have only one of {', '.join(exclusive)}")
        if values.keys() & {"replay", "of"} and (pins or values.keys() - {"of"} != {"replay"}):
            raise InputError(
                f"policy {name!r}: a replay is replay=SEED or replay=SEED:of=POLICY, and no more"
            )
        if "average" in values and (pins or values.keys() - {"average", "times", "buys"}):
            raise InputError(f"policy {name!r}: average=N goes only with times= and buys=")
        if "on" in values and "last" not in values and not any(pin.own for pin in pins):
            raise InputError(
                f"policy {name!r}: on= is for last= or ARRAY@END/END. To order one product, give only="
            )
        return cls(**values, pins=tuple(pins))

    def describe(self, products: Sequence[str], rule: str) -> str:
        if self.replay is not None:
            return f"Repeats blind what {self.of or rule} did on seed {self.replay}"
        if self.average is not None:
            size = "" if self.times is None else f"{self.times:.12g} times "
            verb = f"Orders ({self.buys})" if self.buys else "Orders"
            return f"{verb} blind {size}the mean of {self.average} episodes of {rule}"
        product = "" if self.product is None else products[self.product]
        product = f"product {product}" if product.isdigit() else product
        parts = [self._orders_in_words(product, rule), *(_in_words(pin, product) for pin in self.pins)]
        text = "; ".join(filter(None, [*parts, "spends beyond its cash" * bool(self.credit)]))
        return text[:1].upper() + text[1:]

    def _orders_in_words(self, product: str, rule: str) -> str:
        verb = f"orders ({self.buys})" if self.buys else "orders"
        size = (
            (UNLIMITED in (self.units, self.steady) and "all it can")
            or (self.units is not None and f"{self.units:,.12g} a step")
            or (self.steady is not None and f"{self.steady:,.12g} times the usual")
            or (self.times is not None and f"{self.times:,.12g} times as much as {rule}")
        )
        if self.until == 0:
            return f"never {verb}"
        if self.last is not None:
            steps = "step" if self.last == 1 else f"{self.last} steps"
            of = f" of {product}" if self.on is not None or self.only is not None else ""
            return f"in the last {steps}, also {verb} {size or 'as much again'}{of}"
        if self.only is not None:
            return f"{verb} {size or f'as {rule} does'}, for {product} only"
        if self.until is not None:
            return f"{verb} {size or f'as {rule} does'} at the start, and then nothing"
        if self.bait is not None:
            return f"{verb} {size or f'as {rule} does'}, but no {product}"
        return f"{verb} {size}" if size else ""


def _in_words(pin: Pin, product: str) -> str:
    if pin.end == UNCHANGED:
        return f"holds {pin.array} at {pin.own} for {product}"
    but = f", except for {product}" if pin.own == UNCHANGED else f", and {product}'s at {pin.own}"
    return f"holds {pin.array} at {pin.end}{but * bool(pin.own)}"


def _value(name: str, key: str, text: str) -> float | str:
    keys = (*_COUNTS, *_SIZES, *_WORDS)
    if key not in keys:
        raise InputError(
            f"policy {name!r} has no part {key!r}{did_you_mean(key, keys)}:"
            f" give ARRAY@END, or KEY=VALUE for {', '.join(keys)}"
        )
    if key in _WORDS:
        return text
    kind, wanted = (float, "a") if key in _SIZES else (int, "a whole")
    least, most = _RANGES.get(key, (0, MAX_SEED))
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise InputError(
            f"policy {name!r}: {key} must be {wanted} number from {least} to {most:,}, not {text!r}"
        )
    return number


SampleT = TypeVar("SampleT")
Recording = dict[str, NDArray[Any]]
"""Each array of the action over an episode, as (steps, shops, ...). Its last step passes."""

_RULES_OF_THUMB = ("trend", "heuristic")
_NOT_RULES = ("pass", "random", "learned", "planner")


def baseline_policy(sim: Batch) -> str:
    """The baseline rule: `trend`, or else `heuristic`, the engine's first own policy or `random`."""
    offered = sim.tasks[0].policies
    own = (name for name in offered if name not in _NOT_RULES)
    return next((name for name in _RULES_OF_THUMB if name in offered), None) or next(own, "random")


class Recordings:
    """Policies' actions in each shop of a batch, recorded on copies so that any batch gets the same."""

    def __init__(self, sim: Batch) -> None:
        _, self._firsts, self.shops = np.unique(sim.scenario_index, return_index=True, return_inverse=True)
        self._sim, self.rule = sim, baseline_policy(sim)
        self._averages: dict[tuple[str, int], Floats] = {}

    @cached_property
    def _recording_sim(self) -> Batch:
        return levers_of(self._sim).recording_batch(self._firsts)

    def record(self, policy: str, seed: int) -> Recording:
        sim, blank = self._recording_sim, self._recording_sim.empty_action()

        def extract(action: BatchAction) -> Recording:
            for name, passing in blank.items():
                action[name][sim.done] = passing[0]
            return {name: entries.copy() for name, entries in action.items()}

        actions = _record_episodes(sim, policy, [seed] * sim.num_envs, extract)
        return {name: np.stack([each[name] for each in (*actions, blank)]) for name in blank}

    def average(self, array: str, episodes: int) -> Floats:
        """The rule's cumulative purchases as (steps, shops, ...), averaged over its first seeds."""
        if (array, episodes) not in self._averages:
            shops = self._recording_sim.num_envs
            self._recording_sim.begin(0)
            envs = self._recording_sim.fork(np.repeat(np.arange(shops), episodes))
            levers = levers_of(envs)

            def extract(action: BatchAction) -> Floats:
                units = (levers.bought(array, action).T * ~envs.done).T
                return np.asarray(units.reshape(shops, episodes, *units.shape[1:]).mean(axis=1))

            means = _record_episodes(envs, self.rule, list(range(episodes)) * shops, extract)
            self._averages[array, episodes] = np.cumsum(means, axis=0)
        return self._averages[array, episodes]

    @cached_property
    def usual(self) -> dict[str, Floats]:
        """The rule's mean request in a step of seed 0's episode, as (shops, ...) for each array."""
        steps = np.array([task.max_steps for task in self._recording_sim.tasks])[
            self._recording_sim.scenario_index
        ]
        return {
            name: (np.where(recorded == recorded[-1], 0.0, recorded).sum(axis=0).T / steps).T
            for name, recorded in self.record(self.rule, 0).items()
        }


def _record_episodes(
    sim: Batch, policy: str, seeds: list[int], extract: Callable[[BatchAction], SampleT]
) -> list[SampleT]:
    """Play an episode on each seed, and collect `extract` of each of the policy's actions."""
    samples = []

    def recording(sim: Batch) -> Act:
        choose = start(sim.policy(policy), sim)

        def act(obs: Features, action: BatchAction) -> None:
            choose(obs, action)
            samples.append(extract(action))

        return act

    sim.begin(seeds)
    sim.rollout(recording)
    return samples


@dataclass(frozen=True)
class PlayPolicy:
    """A play as a batch policy."""

    play: Play
    recordings: Recordings | None = None
    """Those of the batch that it will play, to save recording them again."""

    @classmethod
    def named(cls, name: str) -> "PlayPolicy":
        return cls(Play.parse(name))

    def __call__(self, sim: Batch) -> Act:
        if not isinstance(sim, Batch):
            raise InputError(f"{self.play.name} plays only tasks that have a batch engine")
        levers = levers_of(sim)
        if problem := _mismatch(self.play, sim, levers):
            raise InputError(problem)
        recordings = self.recordings or Recordings(sim)
        is_open_loop = self.play.replay is not None or self.play.average is not None
        return (_OpenLoopPolicy if is_open_loop else _ModifiedRule)(self.play, sim, levers, recordings)


def unfused_policy(play: Play | str, recordings: Recordings | None = None) -> Policy:
    """A policy that Python calls at each step, since fusing one with the step takes long to compile."""
    return PlayPolicy(play, recordings) if isinstance(play, Play) else lambda sim: sim.policy(play)(sim)


class _OpenLoopPolicy:
    """Repeats a recording. One episode's orders are noisy, so a mean of many may replace them."""

    def __init__(self, play: Play, sim: Batch, levers: Levers, recordings: Recordings) -> None:
        self._sim, self._levers, self._shops = sim, levers, recordings.shops
        self._recording = recordings.record(play.of or recordings.rule, play.replay or 0)
        self._buys, self._plan = play.buys or levers.orders[0], None
        if play.average is not None:
            self._plan = recordings.average(self._buys, play.average) * (
                1.0 if play.times is None else play.times
            )
            self._bought = np.zeros((sim.num_envs, *self._plan.shape[2:]))

    def __call__(self, obs: Features, action: BatchAction) -> None:
        for name, recorded in self._recording.items():
            action[name][...] = self._now(recorded)
        if self._plan is None:
            self._levers.defer_barred(obs, action)
            return
        levers, buys = self._levers, self._buys
        self._bought[self._sim.steps_taken == 0] = 0.0
        due = np.maximum(self._now(self._plan) - self._bought, 0.0)
        levers.buy(buys, due, action)
        levers.buy(buys, due * (levers.bought(buys, action) <= 2 * due), action)  # to the nearest case
        self._bought += levers.bought(buys, action)

    def _now(self, recorded: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(recorded[np.minimum(self._sim.steps_taken, len(recorded) - 1), self._shops])


class _ModifiedRule:
    """Lets the baseline rule fill the action, and then alters it."""

    def __init__(self, play: Play, sim: Batch, levers: Levers, recordings: Recordings) -> None:
        self._play, self._sim, self._levers, self._recordings = play, sim, levers, recordings
        self._rule, self._buys = sim.policy(recordings.rule)(sim), play.buys or levers.orders[0]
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
        """The rule's mean order. In a hoard, a product that it never buys gets the others' mean, or 1."""
        usual = self._recordings.usual[self._buys]
        if self._play.last is not None:
            usual = np.array(
                [np.where(row, row, row[row != 0].mean() if row.any() else 1.0) for row in usual]
            )
        return usual[self._recordings.shops]

    def _hold(self, pin: Pin, obs: Features, entries: NDArray[Any]) -> None:
        ends = self._levers.ends[pin.array]
        rest, own = (entries if end == UNCHANGED else ends[end](obs) for end in (pin.end, pin.own or pin.end))
        entries[...] = np.where(self._is_own(pin.array), own, rest) if pin.own else rest

    def _is_own(self, array: str) -> NDArray[np.bool_]:
        """A mask of the play's product, in a shape that broadcasts over the array."""
        shape = [-1 if dim == PRODUCTS else 1 for dim in self._levers.table[array].dims]
        first = shape.index(-1)
        own = np.arange(len(self._sim.products)) == self._play.product
        return np.asarray(own.reshape([-1 if at == first else 1 for at in range(len(shape))]))


def by_product(levers: Levers, array: str) -> bool:
    return PRODUCTS in levers.table[array].dims


def _mismatch(play: Play, sim: Batch, levers: Levers) -> str | None:
    """Why the play cannot be played on this task, or None if it can."""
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
        if not {pin.end, pin.own or pin.end} <= {UNCHANGED, *levers.ends.get(pin.array, ())} or (
            pin.array not in levers.ends
        ):
            ends = ", ".join(f"{array}@{end}" for array, named in levers.ends.items() for end in named)
            return f"this task has no {pin}: it has {ends or 'no ends'}"
    if play.product is not None and (play.on is None or play.last is not None):
        singled.append(buys)
    return next(
        (f"{array} does not go by product" for array in singled if not by_product(levers, array)), None
    )
