"""The loops in which an engine's `Network` acts: fused with the step, once, or for an outside learner."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from fashionsim.kernels.runtime.episodes import ACCEPTED, RUNNING
from fashionsim.kernels.runtime.jit import Features, kernel, stage
from fashionsim.kernels.runtime.layout import (
    ActionT,
    KnownT,
    ParamsT,
    ScratchT,
    StateT,
)
from fashionsim.kernels.runtime.network import Network, Slate, think
from fashionsim.kernels.runtime.rollouts import Floor, floor_of, observer, taking_turns
from fashionsim.kernels.runtime.sharing import Queue, claim
from fashionsim.kernels.runtime.views import ArrayGroup, row_of

_PolicyArgs = tuple[ArrayGroup, Features]
"""The network's tables and its weights."""


class Turns(NamedTuple):
    """Each takes `(queue, buffers, params, state, aisles, known, ...)`. `tables` are the network's.

    In the first two, a thread's `buffers` begin with its scratch and end with its slate.
    """

    rollout: Callable[..., int]
    """`(tables, weights), until, statuses`. `weights` is (1 or envs, 1 or blocks, weights)."""
    act: Callable[..., int]
    """`(tables, weights), action`"""
    featurize: Callable[..., int]
    """`tables, slates`: sense into a slate for each env."""
    decode_action: Callable[..., int]
    """`tables, slates, action`: by the dials that have since been written on them."""


@functools.cache
def turns_of(network: Network) -> Turns:
    rules, sense, steer, can_act = network.rules, network.sense, network.steer, network.can_act
    refresh, view = _sight(network)
    clear = rules.layout.clear

    @stage
    def turn(
        floor: Floor, known: KnownT, buffers: Any, policy_args: _PolicyArgs, env: int, action: ActionT
    ) -> None:
        scratch, slate, (tables, weights) = buffers[0], buffers[-1], policy_args
        refresh(floor, scratch, slate.obs)
        obs, table = view(floor, known, slate), row_of(tables, floor.scenario)
        if can_act(obs, table):
            sense(obs, table, slate)
            think(weights[min(env, len(weights) - 1)], slate)
            steer(obs, table, slate, action)

    def act(
        queue: Queue,
        buffers: tuple[ScratchT, Slate],
        params: ParamsT,
        state: StateT,
        aisles: int,
        known: KnownT,
        policy_args: _PolicyArgs,
        action: ActionT,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor = floor_of(params, state, aisles, env)
                if state.clock[floor.state_row].ending == RUNNING:
                    turn(floor, row_of(known, floor.scenario), buffers, policy_args, env, row_of(action, env))
            start, stop = claim(queue)
        return ACCEPTED

    def look(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        aisles: int,
        known: KnownT,
        tables: ArrayGroup,
        slates: Slate,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, slate = floor_of(params, state, aisles, env), row_of(slates, env)
                refresh(floor, scratch, slate.obs)
                scenario = floor.scenario
                sense(view(floor, row_of(known, scenario), slate), row_of(tables, scenario), slate)
            start, stop = claim(queue)
        return ACCEPTED

    def follow(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        aisles: int,
        known: KnownT,
        tables: ArrayGroup,
        slates: Slate,
        action: ActionT,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, slate = floor_of(params, state, aisles, env), row_of(slates, env)
                scenario, filled = floor.scenario, row_of(action, env)
                obs, table = view(floor, row_of(known, scenario), slate), row_of(tables, scenario)
                clear(filled)
                if state.clock[floor.state_row].ending == RUNNING and can_act(obs, table):
                    steer(obs, table, slate, filled)
            start, stop = claim(queue)
        return ACCEPTED

    loops: tuple[Callable[..., int], ...] = taking_turns(rules, turn), act, look, follow
    return Turns(*(kernel(loop, rules.engine, f"network.{loop.__name__}") for loop in loops))


def _sight(network: Network) -> tuple[Callable[..., None], Callable[..., object]]:
    """Stages that bring a slate's observation up to date, and that give what the network reads."""
    split = network.rules.layout.split

    @stage
    def seen(floor: Floor, known: KnownT, slate: Slate) -> object:
        return split(known, slate.obs)

    return (_leave_unwritten, _the_floor) if network.reads_state else (observer(network.rules), seen)


@stage
def _leave_unwritten(floor: Floor, scratch: ScratchT, obs: Features) -> None:
    pass


@stage
def _the_floor(floor: Floor, known: KnownT, slate: Slate) -> Floor:
    return floor
