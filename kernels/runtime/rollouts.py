"""The loops in which a compiled policy acts: once in every env, or in turn with the step to the end.

A row policy reads an observation and fills an action. A state policy reads the state and fills the inbox,
so that nothing is written or checked for it: it is for an engine's own policies, which keep to the rules.
"""

import functools
from collections.abc import Callable
from typing import Generic, NamedTuple

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.episodes import ACCEPTED, NO_ROOM, RUNNING, Rules, shop_row, tick
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, kernel, stage
from fashionsim.kernels.runtime.layout import (
    ActionT,
    InboxT,
    KnownT,
    ParamsT,
    ScratchT,
    StateT,
)
from fashionsim.kernels.runtime.sharing import Queue, claim
from fashionsim.kernels.runtime.views import row_of

Decide = Callable[..., None]


class Desk(NamedTuple, Generic[ActionT, InboxT]):
    """What one thread reuses for every env that it plays."""

    obs: Features  # (features,)
    action: ActionT  # a batch action for one env
    inbox: InboxT  # likewise, with a row for each aisle


class Floor(NamedTuple, Generic[ParamsT, StateT]):
    """One env, all aisles. The first is at `params_row` of `params`, and at `state_row` of `state`."""

    params: ParamsT
    state: StateT
    scenario: int
    params_row: int
    state_row: int
    aisles: int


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
        aisles: int,
        obs: Features,
        action: ActionT,
        memory: Floats,
        weights: Floats,
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                clock = clocks[env * aisles]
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
def floor_of(params: ParamsT, state: StateT, aisles: int, env: int) -> Floor[ParamsT, StateT]:
    scenario = int(state.clock[env * aisles].scenario)
    return Floor(params, state, scenario, scenario * aisles, env * aisles, aisles)


@functools.cache
def observer(rules: Rules) -> Callable[..., None]:
    """A stage `(floor, scratch, obs)` that writes an env's whole observation."""
    observe = rules.observe

    @stage
    def observe_all(floor: Floor, scratch: ScratchT, obs: Features) -> None:
        for aisle in range(floor.aisles):
            observe(
                row_of(floor.params, floor.params_row + aisle),
                row_of(floor.state, floor.state_row + aisle),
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
        floor: Floor,
        known: KnownT,
        buffers: tuple[ScratchT, Desk],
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
    clear, aisled = rules.layout.clear, bool(rules.layout.aisle)

    def rollout(
        queue: Queue,
        buffers: tuple[ScratchT, Desk[ActionT, InboxT]],
        params: ParamsT,
        state: StateT,
        aisles: int,
        known: KnownT,
        policy_args: object,
        until: Ints,
        statuses: Ints,
    ) -> int:
        scratch, desk, count = buffers[0], buffers[1], aisles if aisled else 1
        action, worst = row_of(desk.action, 0), ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                floor, status = floor_of(params, state, count, env), ACCEPTED
                clock, first_params, first = state.clock[floor.state_row], floor.params_row, floor.state_row
                known_here = row_of(known, clock.scenario)
                while clock.ending == RUNNING and clock.step < until[env]:
                    # Asked before the policy acts, so that resuming does not show it one day twice.
                    if not has_room(row_of(params, first_params), row_of(state, first)):
                        status = NO_ROOM
                        break
                    clear(action)
                    turn(floor, known_here, buffers, policy_args, env, action)
                    for aisle in range(count):
                        env_state, inbox = row_of(state, first + aisle), row_of(desk.inbox, aisle)
                        status = max(
                            status, accept(row_of(params, first_params + aisle), env_state, action, inbox)
                        )
                    if status != ACCEPTED:
                        break
                    for aisle in range(count):
                        env_state = row_of(state, first + aisle)
                        advance(
                            row_of(params, first_params + aisle),
                            env_state,
                            row_of(desk.inbox, aisle),
                            scratch,
                        )
                        tick(env_state.clock)
                for aisle in range(count):
                    statuses[first + aisle] = status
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
        desk: Desk[ActionT, InboxT],
        params: ParamsT,
        state: StateT,
        aisles: int,
        weights: Floats,
        action: ActionT,
    ) -> int:
        inbox = row_of(desk.inbox, 0)
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state = row_of(state, row)
                if env_state.clock.ending == RUNNING:
                    env_params = row_of(params, shop_row(env_state.clock, row, aisles))
                    decide(env_params, env_state, inbox, weights)
                    to_action(env_params, env_state, inbox, row_of(action, row // aisles))
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(act, rules, decide)


@functools.cache
def state_rollout(
    rules: Rules[ParamsT, StateT, ActionT, InboxT, ScratchT], decide: Decide
) -> Callable[..., int]:
    """A kernel that plays each aisle to its end on its own, so that it stays in the nearest cache."""
    advance = rules.advance

    def rollout(
        queue: Queue,
        buffers: tuple[ScratchT, Desk[ActionT, InboxT]],
        params: ParamsT,
        state: StateT,
        aisles: int,
        weights: Floats,
        until: Ints,
    ) -> int:
        scratch, desk = buffers
        inbox = row_of(desk.inbox, 0)
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state, last = row_of(state, row), until[row // aisles]
                clock, env_params = env_state.clock, row_of(params, shop_row(env_state.clock, row, aisles))
                while clock.ending == RUNNING and clock.step < last:
                    decide(env_params, env_state, inbox, weights)
                    advance(env_params, env_state, inbox, scratch)
                    tick(clock)
            start, stop = claim(queue)
        return ACCEPTED

    return _kernel(rollout, rules, decide)
