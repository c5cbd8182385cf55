"""The loops in which a compiled policy acts: once in every env, or alternating with the step to the end.

A row policy is a function that reads one env's observation and fills its action.
"""

import functools
from collections.abc import Callable
from typing import Generic, NamedTuple

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.drivers import (
    ACCEPTED,
    NO_ROOM,
    RUNNING,
    Queue,
    Rules,
    claim,
    tick,
)
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, kernel, stage
from fashionsim.kernels.runtime.layout import (
    ActionT,
    CheckedActionT,
    ParamsT,
    PublicParamsT,
    ScratchT,
    StateT,
)

Decide = Callable[..., None]


class ThreadScratch(NamedTuple, Generic[ActionT, CheckedActionT]):
    """What one thread reuses for every env that it plays."""

    obs: Features  # (features,)
    action: ActionT  # a batch action for one env
    checked_action: CheckedActionT  # likewise, with a row for each tile


class EnvView(NamedTuple, Generic[ParamsT, StateT]):
    """One env. Its first tile is at `params_row` of `params`, and at `state_row` of `state`."""

    params: ParamsT
    state: StateT
    scenario: int
    params_row: int
    state_row: int
    tiles: int
    streaming: bool
    """Whether the loop goes on to the next env after one step, so that prefetching that one pays."""


@stage
def do_nothing(obs: object, params: object, action: object, memory: Floats, draws: luck.Key) -> None:
    """A cleared action passes."""


def _kernel(function: Callable[..., int], rules: Rules, decide: Decide) -> Callable[..., int]:
    return kernel(function, rules.engine, f"{function.__name__}.{decide.__name__.strip('<>')}")


@functools.cache
def row_decider(rules: Rules, decide: Decide, weighted: bool) -> Callable[..., int]:
    """A kernel that lets a row policy fill a cleared batch action."""
    split = rules.layout.split

    def act(
        queue: Queue,
        scratch: ScratchT,
        public_params: PublicParamsT,
        clocks: Record,
        tiles: int,
        obs: Features,
        action: ActionT,
        memory: Floats,
        weights: Floats,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                clock = clocks[env * tiles]
                env_public = row_of(public_params, clock.scenario)
                draws = luck.stream(clock.key, clock.step, luck.POLICY)
                env_obs, env_action = split(env_public, obs[env]), row_of(action, env)
                if weighted:
                    decide(env_obs, env_public, env_action, memory[env], draws, weights)
                else:
                    decide(env_obs, env_public, env_action, memory[env], draws)
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(act, rules, decide)


@stage
def env_view(
    params: ParamsT, state: StateT, tiles: int, env: int, streaming: bool
) -> EnvView[ParamsT, StateT]:
    scenario = int(state.clock[env * tiles].scenario)
    return EnvView(params, state, scenario, scenario * tiles, env * tiles, tiles, streaming)


@functools.cache
def observer(rules: Rules) -> Callable[..., None]:
    """A stage `(view, scratch, obs)` that writes an env's whole observation."""
    observe = rules.observe

    @stage
    def observe_all(view: EnvView, scratch: ScratchT, obs: Features) -> None:
        for tile in range(view.tiles):
            observe(
                row_of(view.params, view.params_row + tile),
                row_of(view.state, view.state_row + tile),
                scratch,
                obs,
            )

    return observe_all


@functools.cache
def row_rollout(rules: Rules, decide: Decide, weighted: bool) -> Callable[..., int]:
    """`policy_loop` for a row policy, whose own arguments are its memory and its weights."""
    observe, split = observer(rules), rules.layout.split

    @stage
    def choose(
        view: EnvView,
        public_params: PublicParamsT,
        buffers: tuple[ScratchT, ThreadScratch],
        policy_args: tuple[Floats, Floats],
        env: int,
        action: ActionT,
    ) -> None:
        (scratch, thread), (memory, weights) = buffers, policy_args
        observe(view, scratch, thread.obs)
        clock = view.state.clock[view.state_row]
        draws = luck.stream(clock.key, clock.step, luck.POLICY)
        if weighted:
            decide(split(public_params, thread.obs), public_params, action, memory[env], draws, weights)
        else:
            decide(split(public_params, thread.obs), public_params, action, memory[env], draws)

    return _kernel(policy_loop(rules, choose), rules, decide)


def policy_loop(
    rules: Rules[ParamsT, StateT, ActionT, CheckedActionT, ScratchT], choose: Callable[..., None]
) -> Callable[..., int]:
    """A loop in which `choose` fills a cleared action, and the step applies it, until an env's episode ends.

    A thread's `buffers` begin with the rules' scratch and its `ThreadScratch`.
    """
    accept, advance, has_room = rules.accept, rules.advance, rules.has_room
    clear, tiled = rules.layout.clear, bool(rules.layout.tile)

    def rollout(
        queue: Queue,
        buffers: tuple[ScratchT, ThreadScratch[ActionT, CheckedActionT]],
        params: ParamsT,
        state: StateT,
        tiles: int,
        public_params: PublicParamsT,
        policy_args: object,
        until: Ints,
        statuses: Ints,
    ) -> int:
        scratch, thread, count = buffers[0], buffers[1], tiles if tiled else 1
        action, worst = row_of(thread.action, 0), ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                view, status = env_view(params, state, count, env, False), ACCEPTED
                clock, first_params, first = state.clock[view.state_row], view.params_row, view.state_row
                env_public = row_of(public_params, clock.scenario)
                while clock.ending == RUNNING and clock.step < until[env]:
                    # Asked before the policy acts, so that resuming does not show it one day twice.
                    if not has_room(row_of(params, first_params), row_of(state, first)):
                        status = NO_ROOM
                        break
                    clear(action)
                    choose(view, env_public, buffers, policy_args, env, action)
                    for tile in range(count):
                        env_state, checked_action = (
                            row_of(state, first + tile),
                            row_of(thread.checked_action, tile),
                        )
                        status = max(
                            status,
                            accept(row_of(params, first_params + tile), env_state, action, checked_action),
                        )
                    if status != ACCEPTED:
                        break
                    for tile in range(count):
                        env_state = row_of(state, first + tile)
                        advance(
                            row_of(params, first_params + tile),
                            env_state,
                            row_of(thread.checked_action, tile),
                            scratch,
                        )
                        tick(env_state.clock)
                for tile in range(count):
                    statuses[first + tile] = status
                worst = max(worst, status)
            start, stop = claim(queue)
        return worst

    return rollout
