"""The loops over envs that every engine shares: check, step, reset, and whole episodes under a policy.

An engine supplies `Rules`, stages that each see one env: `shop` is its scenario's row of the parameters,
`store` its row of the state, and `inbox` its checked action. `scratch` belongs to the thread.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.jit import Features, Flags, Floats, Ints, kernel, record_type, stage
from fashionsim.kernels.sharing import Queue, claim
from fashionsim.kernels.views import row_of

RUNNING, HORIZON, BANKRUPT = 0, 1, 2
ENDINGS = (None, "horizon", "bankrupt")

CLOCK = record_type(
    seed=np.int64,
    episode=np.int64,
    key=np.uint64,
    reward=np.float64,  # of the last step
    total_reward=np.float64,
    ignored=np.int32,  # entries of the last action that the rules skipped
    step=np.int32,
    scenario=np.int32,
    branch=np.int16,
    ending=np.int16,
)
"""Every engine's state has a `clock` of this type."""

ACCEPTED, NO_ROOM, _FIRST_FAULT, _FIELDS = 0, 1, 2, 16


class Rules(NamedTuple):
    engine: str
    """The folder of kernels/ that holds them."""
    begin: Callable[..., None]
    """`(shop, store, scratch)`: set the opening state. The clock is already set."""
    clear: Callable[..., None]
    """`(action)`: make it pass. Python also calls it, on a whole batch's action."""
    accept: Callable[..., int]
    """`(shop, store, action, inbox)`: fill the inbox, change no state; ACCEPTED, NO_ROOM or a `fault`."""
    advance: Callable[..., None]
    """`(shop, store, inbox, scratch)`: one step. Sets the clock's `reward`, `ignored` and `ending`."""
    observe: Callable[..., None]
    """`(shop, store, scratch, row)`: write every feature."""
    split: Callable[..., Any]
    """`(known, obs)`: named views of the features. Python also calls it, on many rows."""
    tally: Callable[..., None]
    """`(shop, store, totals)`: the episode's figures so far."""
    has_room: Callable[..., bool]
    """`(shop, store)`: whether any action at all would fit without the state's arrays growing."""


class Outcome(NamedTuple):
    obs: Features  # (envs, features)
    reward: Floats  # (envs,)
    done: Flags  # (envs,)
    ignored: Ints  # (envs,)
    totals: Floats  # (envs, 2 + figures): return, steps, then what `tally` writes
    final_obs: Features  # (envs, features), written where done


class Desk(NamedTuple):
    """What one thread reuses for every env that it plays."""

    obs: Features  # (features,)
    action: Any  # a batch action for one env
    inbox: Any  # likewise


class Drivers(NamedTuple):
    check: Callable[..., int]
    step: Callable[..., int]
    reset: Callable[..., int]


@stage
def fault(field: int, column: int) -> int:
    """The verdict on a malformed action: which of its arrays, and the flat position in the env's row."""
    return _FIRST_FAULT + field + _FIELDS * column


def locate_fault(verdict: int) -> tuple[int, int]:
    column, field = divmod(verdict - _FIRST_FAULT, _FIELDS)
    return field, column


@stage
def _next_episode(clock: Any) -> None:
    clock.episode += 1
    clock.key = luck.episode_key(clock.seed, clock.episode, clock.branch)
    clock.step = clock.ignored = 0
    clock.reward = clock.total_reward = 0.0
    clock.ending = RUNNING


@stage
def _tick(clock: Any) -> None:
    clock.step += 1
    clock.total_reward += clock.reward


def build_drivers(rules: Rules) -> Drivers:
    """The engine's kernels. Each takes `(queue, scratch, params, state, ...)` and returns a verdict."""
    accept, advance, begin, observe = rules.accept, rules.advance, rules.begin, rules.observe
    tally = rules.tally

    def check(
        queue: Queue, scratch: Any, params: Any, state: Any, action: Any, inbox: Any, verdicts: Ints
    ) -> int:
        worst = ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                store = row_of(state, env)
                shop = row_of(params, store.clock.scenario)
                verdicts[env] = verdict = accept(shop, store, row_of(action, env), row_of(inbox, env))
                worst = max(worst, verdict)
            start, stop = claim(queue)
        return worst

    def step(
        queue: Queue, scratch: Any, params: Any, state: Any, inbox: Any, out: Outcome, autoreset: bool
    ) -> int:
        scenario, shop = 0, row_of(params, 0)
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                store, letter, result = row_of(state, env), row_of(inbox, env), row_of(out, env)
                clock = store.clock
                if clock.scenario != scenario:
                    scenario, shop = int(clock.scenario), row_of(params, clock.scenario)
                frozen = clock.ending != RUNNING
                if not frozen:
                    advance(shop, store, letter, scratch)
                    _tick(clock)
                out.reward[env] = 0.0 if frozen else clock.reward
                out.ignored[env] = 0 if frozen else clock.ignored
                out.done[env] = done = clock.ending != RUNNING
                result.totals[0], result.totals[1] = clock.total_reward, clock.step
                tally(shop, store, result.totals[2:])
                # One call site for `observe` keeps the compiled code, and the wait for it, short.
                for final in range(int(done), -1, -1):
                    observe(shop, store, scratch, result.final_obs if final else result.obs)
                    if final and autoreset:
                        _next_episode(clock)
                        begin(shop, store, scratch)
            start, stop = claim(queue)
        return ACCEPTED

    def reset(
        queue: Queue,
        scratch: Any,
        params: Any,
        state: Any,
        restart: Flags,
        read: Flags,
        obs: Features,
        totals: Floats,
    ) -> int:
        """Restart some envs and read some off, into `obs` and `totals` unless they are empty."""
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                store = row_of(state, env)
                if restart[env]:
                    _next_episode(store.clock)
                    begin(row_of(params, store.clock.scenario), store, scratch)
                if read[env] and obs.size:
                    observe(row_of(params, store.clock.scenario), store, scratch, obs[env])
                if read[env] and totals.size:
                    totals[env, 0], totals[env, 1] = store.clock.total_reward, store.clock.step
                    tally(row_of(params, store.clock.scenario), store, totals[env, 2:])
            start, stop = claim(queue)
        return ACCEPTED

    return Drivers(kernel(check, rules.engine), kernel(step, rules.engine), kernel(reset, rules.engine))


def _cached_under(rules: Rules, decide: Callable[..., None]) -> str | None:
    """Only our own policies are cached: the cache cannot see edits to a user's file."""
    return rules.engine if decide.__module__.startswith(f"fashionsim.kernels.{rules.engine}.") else None


def build_decide(rules: Rules, decide: Callable[..., None]) -> Callable[..., int]:
    """A kernel that lets a row policy fill a cleared batch action."""
    split = rules.split

    def act(
        queue: Queue, scratch: Any, known: Any, clocks: Any, obs: Features, action: Any, memory: Floats
    ) -> int:
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                clock = clocks[env]
                shop = row_of(known, clock.scenario)
                draws = luck.stream(clock.key, clock.step, luck.POLICY)
                decide(split(shop, obs[env]), shop, row_of(action, env), memory[env], draws)
            start, stop = claim(queue)
        return ACCEPTED

    return kernel(act, _cached_under(rules, decide), f"act.{decide.__name__}")


def build_rollout(rules: Rules, decide: Callable[..., None]) -> Callable[..., int]:
    """A kernel in which a row policy and the step take turns on one env until its episode ends."""
    accept, advance, clear, observe = rules.accept, rules.advance, rules.clear, rules.observe
    has_room, split = rules.has_room, rules.split

    def rollout(
        queue: Queue,
        tools: Any,
        params: Any,
        state: Any,
        known: Any,
        memory: Floats,
        until: Ints,
        verdicts: Ints,
    ) -> int:
        scratch, desk = tools
        action, inbox, worst = row_of(desk.action, 0), row_of(desk.inbox, 0), ACCEPTED
        start, stop = claim(queue)
        while start < stop:
            for env in range(start, stop):
                store = row_of(state, env)
                clock, verdict = store.clock, ACCEPTED
                shop, known_here = row_of(params, clock.scenario), row_of(known, clock.scenario)
                while clock.ending == RUNNING and clock.step < until[env]:
                    # Asked before the policy acts, so that resuming does not show it one day twice.
                    if not has_room(shop, store):
                        verdict = NO_ROOM
                        break
                    observe(shop, store, scratch, desk.obs)
                    clear(action)
                    draws = luck.stream(clock.key, clock.step, luck.POLICY)
                    decide(split(known_here, desk.obs), known_here, action, memory[env], draws)
                    verdict = accept(shop, store, action, inbox)
                    if verdict != ACCEPTED:
                        break
                    advance(shop, store, inbox, scratch)
                    _tick(clock)
                verdicts[env] = verdict
                worst = max(worst, verdict)
            start, stop = claim(queue)
        return worst

    return kernel(rollout, _cached_under(rules, decide), f"rollout.{decide.__name__}")
