"""The loops in which a compiled policy acts: once in every env, or in turn with the step to the end.

A row policy reads an observation and fills an action. A state policy reads the state and fills
the checked action,
so that nothing is written or checked for it: it is for an engine's own policies, which keep to the rules.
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
    params_row,
    tick,
)
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, kernel, stage
from fashionsim.kernels.runtime.layout import ActionT, InboxT, KnownT, ParamsT, ScratchT, StateT

Decide = Callable[..., None]


class ThreadScratch(NamedTuple, Generic[ActionT, InboxT]):
    """What one thread reuses for every env that it plays."""

    obs: Features  # (features,)
    action: ActionT  # a batch action for one env
    checked_action: InboxT  # likewise, with a row for each tile


class EnvView(NamedTuple, Generic[ParamsT, StateT]):
    """One env, all tiles. The first is at `params_row` of `params`, and at `state_row` of `state`."""

    params: ParamsT
    state: StateT
    scenario: int
    params_row: int
    state_row: int
    tiles: int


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
        known: KnownT,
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
                known_here = row_of(known, clock.scenario)
                draws = luck.stream(clock.key, clock.step, luck.POLICY)
                seen, filled = split(known_here, obs[env]), row_of(action, env)
                if weighted:
                    decide(seen, known_here, filled, memory[env], draws, weights)
                else:
                    decide(seen, known_here, filled, memory[env], draws)
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(act, rules, decide)


@stage
def env_view(params: ParamsT, state: StateT, tiles: int, env: int) -> EnvView[ParamsT, StateT]:
    scenario = int(state.clock[env * tiles].scenario)
    return EnvView(params, state, scenario, scenario * tiles, env * tiles, tiles)


@functools.cache
def observer(rules: Rules) -> Callable[..., None]:
    """A stage `(floor, scratch, obs)` that writes an env's whole observation."""
    observe = rules.observe

    @stage
    def observe_all(floor: EnvView, scratch: ScratchT, obs: Features) -> None:
        for tile in range(floor.tiles):
            observe(
                row_of(floor.params, floor.params_row + tile),
                row_of(floor.state, floor.state_row + tile),
                scratch,
                obs,
            )

    return observe_all


@functools.cache
def row_rollout(rules: Rules, decide: Decide, weighted: bool) -> Callable[..., int]:
    """`taking_turns` for a row policy, whose own arguments are its memory and its weights."""
    observe, split = observer(rules), rules.layout.split

    @stage
    def turn(
        floor: EnvView,
        known: KnownT,
        buffers: tuple[ScratchT, ThreadScratch],
        policy_args: tuple[Floats, Floats],
        env: int,
        action: ActionT,
    ) -> None:
        (scratch, desk), (memory, weights) = buffers, policy_args
        observe(floor, scratch, desk.obs)
        clock = floor.state.clock[floor.state_row]
        draws = luck.stream(clock.key, clock.step, luck.POLICY)
        if weighted:
            decide(split(known, desk.obs), known, action, memory[env], draws, weights)
        else:
            decide(split(known, desk.obs), known, action, memory[env], draws)

    return _kernel(taking_turns(rules, turn), rules, decide)


def taking_turns(
    rules: Rules[ParamsT, StateT, ActionT, InboxT, ScratchT], turn: Callable[..., None]
) -> Callable[..., int]:
    """A loop in which `turn` fills a cleared action, and the step applies it, until an env's episode ends.

    A thread's `buffers` begin with its scratch and its desk.
    """
    accept, advance, has_room = rules.accept, rules.advance, rules.has_room
    clear, tiled = rules.layout.clear, bool(rules.layout.tile)

    def rollout(
        queue: Queue,
        buffers: tuple[ScratchT, ThreadScratch[ActionT, InboxT]],
        params: ParamsT,
        state: StateT,
        tiles: int,
        known: KnownT,
        policy_args: object,
        until: Ints,
        statuses: Ints,
    ) -> int:
        scratch, desk, count = buffers[0], buffers[1], tiles if tiled else 1
        action, worst = row_of(desk.action, 0), ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, status = env_view(params, state, count, env), ACCEPTED
                clock, first_params, first = state.clock[floor.state_row], floor.params_row, floor.state_row
                known_here = row_of(known, clock.scenario)
                while clock.ending == RUNNING and clock.step < until[env]:
                    # Asked before the policy acts, so that resuming does not show it one day twice.
                    if not has_room(row_of(params, first_params), row_of(state, first)):
                        status = NO_ROOM
                        break
                    clear(action)
                    turn(floor, known_here, buffers, policy_args, env, action)
                    for tile in range(count):
                        env_state, checked_action = (
                            row_of(state, first + tile),
                            row_of(desk.checked_action, tile),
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
                            row_of(desk.checked_action, tile),
                            scratch,
                        )
                        tick(env_state.clock)
                for tile in range(count):
                    statuses[first + tile] = status
                worst = max(worst, status)
            start, stop = claim(queue)
        return worst

    return rollout


@functools.cache
def state_decider(
    rules: Rules[ParamsT, StateT, ActionT, InboxT, ScratchT], decide: Decide
) -> Callable[..., int]:
    """A kernel that writes what a state policy would do into a batch action."""
    to_action = rules.to_action
    assert to_action is not None, "an engine with state policies has a `to_action` stage"

    def act(
        queue: Queue,
        desk: ThreadScratch[ActionT, InboxT],
        params: ParamsT,
        state: StateT,
        tiles: int,
        weights: Floats,
        action: ActionT,
    ) -> int:
        checked_action = row_of(desk.checked_action, 0)
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state = row_of(state, row)
                if env_state.clock.ending == RUNNING:
                    env_params = row_of(params, params_row(env_state.clock, row, tiles))
                    decide(env_params, env_state, checked_action, weights)
                    to_action(env_params, env_state, checked_action, row_of(action, row // tiles))
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(act, rules, decide)


@functools.cache
def state_rollout(
    rules: Rules[ParamsT, StateT, ActionT, InboxT, ScratchT], decide: Decide
) -> Callable[..., int]:
    """A kernel that plays each tile to its end on its own, so that it stays in the nearest cache."""
    advance = rules.advance

    def rollout(
        queue: Queue,
        buffers: tuple[ScratchT, ThreadScratch[ActionT, InboxT]],
        params: ParamsT,
        state: StateT,
        tiles: int,
        weights: Floats,
        until: Ints,
    ) -> int:
        scratch, desk = buffers
        checked_action = row_of(desk.checked_action, 0)
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state, last = row_of(state, row), until[row // tiles]
                clock, env_params = env_state.clock, row_of(params, params_row(env_state.clock, row, tiles))
                while clock.ending == RUNNING and clock.step < last:
                    decide(env_params, env_state, checked_action, weights)
                    advance(env_params, env_state, checked_action, scratch)
                    tick(clock)
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(rollout, rules, decide)
