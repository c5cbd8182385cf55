"""The stages that follow from a table of arrays alone, for an engine that writes only its own rules."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.drivers import ACCEPTED, HORIZON, RUNNING, Rules, fault
from fashionsim.kernels.runtime.flat_action import build_decoder
from fashionsim.kernels.runtime.intrinsics import ArrayGroup
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.layout import Array, Layout, StateGroup, declared, written

PLAIN_LOOPS = False  # these are scalar, and gain from being vectorised


def complete_rules(
    engine: str, layout: Layout, advance: Callable[..., float], begin: Callable[..., None] | None
) -> Rules:
    """Rules from `advance(params, state, action) -> profit` and `begin(params, state)`.

    `begin` runs after the state is set to its defaults.
    """
    arrays = {name: array for name, array in declared(layout.state).items() if name != "clock"}
    opening = [f"state.{name}.fill({array.default!r})" for name, array in arrays.items()]
    opening += ["own(params, state)"] if begin else []
    copies = [f"copy(state.{name}, obs.{name})" for name, array in arrays.items() if array.observed]
    observing = ["obs = slots(params, row)", "obs.day[0] = state.clock.step", *copies]

    def step(params: Any, state: StateGroup, checked_action: ArrayGroup, scratch: object) -> None:
        clock = state.clock
        clock.reward = advance(params, state, checked_action)
        if clock.ending == RUNNING and clock.step + 1 >= params.horizon:
            clock.ending = HORIZON

    return Rules(
        engine,
        layout,
        ("profit",),
        begin=written("begin", "params, state, scratch", opening, own=begin),
        accept=_accept(layout),
        advance=stage(step),
        observe=written("observe", "params, state, scratch, row", observing, slots=layout.slots, copy=_copy),
        write_totals=_write_totals,
    )


def _accept(layout: Layout) -> Callable[..., int]:
    lines = []
    for field, (name, array) in enumerate(declared(layout.action).items()):
        low, high = range_of(array)
        lines += [
            f"column = outside(action.{name}, {low!r}, {high!r}, {array.default!r})",
            f"if column >= 0: return fault({field}, column)",
            f"copy(action.{name}, checked_action.{name})",
        ]
    lines.append(f"return {ACCEPTED}")
    return written(
        "accept",
        "params, state, action, checked_action",
        lines,
        outside=_first_outside,
        fault=fault,
        copy=_copy,
    )


def random_policy(layout: Layout) -> Callable[..., None]:
    """A policy that draws every entry evenly from its range."""
    lines = [
        f"draw(action.{name}, luck.fold(draws, {field}), {_range_arguments(array)})"
        for field, (name, array) in enumerate(declared(layout.action).items())
    ]
    return written("act_at_random", "obs, params, action, memory, draws", lines, draw=_draw, luck=luck)


def linear_decoder(engine: str, layout: Layout) -> Callable[..., int]:
    """A flat action with a number for each entry, from the bottom of its range at -1 to the top at 1."""
    table = declared(layout.action).items()
    lines = [
        "at = 0",
        *(f"at = decode(action.{name}, flat, at, {_range_arguments(array)})" for name, array in table),
    ]
    return build_decoder(
        engine, written("decode_linearly", "params, obs, flat, action, workspace", lines, decode=_decode)
    )


def range_of(array: Array) -> tuple[float, float]:
    return (0, 1) if array.dtype == np.bool_ else (array.low, array.high)


def _range_arguments(array: Array) -> str:
    low, high = range_of(array)
    return f"{float(low)!r}, {float(high)!r}, {array.dtype.kind != 'f'}"


@stage
def _from_range(share: float, low: float, high: float, whole: bool) -> float:
    value = low + share * (high - low + whole)
    return min(float(math.floor(value)) if whole else value, high)


@stage
def _draw(entries: NDArray[Any], draws: luck.Key, low: float, high: float, whole: bool) -> None:
    for at in range(entries.size):
        entries.flat[at] = _from_range(luck.uniform(draws, at), low, high, whole)


@stage
def _decode(entries: NDArray[Any], flat: Features, first: int, low: float, high: float, whole: bool) -> int:
    for at in range(entries.size):
        entries.flat[at] = _from_range((float(flat[first + at]) + 1.0) / 2.0, low, high, whole)
    return first + entries.size


@stage
def _first_outside(entries: NDArray[Any], low: float, high: float, default: float) -> int:
    for at in range(entries.size):
        if not (low <= entries.flat[at] <= high or entries.flat[at] == default):
            return at
    return -1


@stage
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for at in range(source.size):
        target.flat[at] = source.flat[at]


@stage
def _write_totals(params: object, state: StateGroup, totals: Floats) -> None:
    totals[0] = state.clock.total_reward
