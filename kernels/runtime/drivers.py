"""An engine's `Rules`, and the loops over envs that every engine shares: check, step, reset and refresh.

Each stage sees one env: `params` is its scenario's row of the parameters, `state` its row of the state, and
`checked_action` its checked action. `scratch` belongs to the thread. In an engine with tiles, the first three
are one tile's, and each stage keeps to that tile's columns of the action and the observation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.intrinsics import CACHE_LINE, fetch_add, peek, row_of
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints, Record, kernel, record_type, stage
from fashionsim.kernels.runtime.layout import ActionT, CheckedActionT, Layout, ParamsT, ScratchT, StateT

Queue = tuple[Ints, int]
"""The counters of `work_queues`, and the row of the thread that reads them."""

_NEXT, _STOP, _GRAIN, _IDLE = range(4)
_MAX_GRAIN = 16
_SPINS = 5_000
"""Polls before a thread goes to sleep: a few times as long as waking it would take."""


def work_queues(envs: int, threads: int) -> Ints:
    """A row of counters for each thread, which works through envs of its own and then steals the others'.

    So a thread that wakes late or shares its core holds nobody up, and otherwise an env stays in one cache.
    """
    # Two cache lines a row, so that no two threads' counters share one.
    queues = np.zeros((threads, 2 * CACHE_LINE // 8), np.int64)
    edges = np.arange(threads + 1) * envs // threads
    queues[:, _NEXT], queues[:, _STOP] = edges[:-1], edges[1:]
    queues[:, _GRAIN] = envs if threads == 1 else max(1, min(_MAX_GRAIN, envs // (8 * threads)))
    return queues


@stage
def claim(queue: Queue) -> tuple[int, int]:
    """The next range of envs for this thread, which is empty when none is left."""
    queues, own = queue
    for offset in range(len(queues)):
        row = queues[(own + offset) % len(queues)]
        start = fetch_add(row, row[_GRAIN])
        if start < row[_STOP]:
            return start, min(start + row[_GRAIN], row[_STOP])
    return 0, 0


def _spin_for_job(queues: Ints, own: int) -> None:
    """Mark this thread idle, then stay awake a little while for the next job.

    Once the first thread has claimed envs, it has let go of the GIL.
    """
    queues[own, _IDLE] = 1
    for _ in range(_SPINS):
        if not peek(queues[own], _IDLE) and peek(queues[0], _NEXT):
            return


def _spin_until_idle(queues: Ints, other: int) -> None:
    for _ in range(_SPINS):
        if peek(queues[other], _IDLE):
            return


spin_for_job, spin_until_idle = kernel(_spin_for_job, "threads"), kernel(_spin_until_idle, "threads")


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
SHARES = ("reward", "total_reward", "ignored")
"""The fields in which a tile's clock has its share of the env's. In the rest, they all agree."""

ACCEPTED, NO_ROOM, _FIRST_FAULT, _FIELDS = 0, 1, 2, 16


@stage
def _always_room(params: object, state: object) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Rules(Generic[ParamsT, StateT, ActionT, CheckedActionT, ScratchT]):
    engine: str
    layout: Layout[ParamsT, StateT, ActionT, CheckedActionT, ScratchT]
    figures: tuple[str, ...]
    """The names of what `write_totals` writes, `profit` first. An env's are the sums of its tiles'."""
    begin: Callable[[ParamsT, StateT, ScratchT], None]
    """Set the opening state. The clock is already set."""
    accept: Callable[[ParamsT, StateT, ActionT, CheckedActionT], int]
    """Fill the checked action and change no state. Returns ACCEPTED, NO_ROOM or a `fault`."""
    advance: Callable[[ParamsT, StateT, CheckedActionT, ScratchT], None]
    """One step. Sets the clock's `reward`, `ignored` and `ending`."""
    observe: Callable[[ParamsT, StateT, ScratchT, Features], None]
    """Write every feature."""
    write_totals: Callable[[ParamsT, StateT, Floats], None]
    """The episode's figures so far."""
    has_room: Callable[[ParamsT, StateT], bool] = _always_room
    """Whether any action at all would fit without the state's list growing."""
    refresh: Callable[[ParamsT, StateT], None] | None = None
    """Work out the `derived` arrays, after a snapshot is restored."""

    @cached_property
    def drivers(self) -> "Drivers":
        return _build_drivers(self)


class Outcome(NamedTuple):
    """There are as many `rows` as envs times tiles."""

    obs: Features  # (envs, features), or empty to write no observation
    reward: Floats  # (rows,)
    done: Flags  # (rows,)
    ignored: Ints  # (rows,)
    totals: Floats  # (rows, 2 + figures): return, steps, then what `write_totals` writes
    final_obs: Features  # (envs, features), written where done


class Drivers(NamedTuple):
    """Each takes `(queue, scratch, params, state, tiles, ...)` and returns a status."""

    check: Callable[..., int]
    step: Callable[..., int]
    reset: Callable[..., int]
    refresh: Callable[..., int]


@stage
def fault(field: int, column: int) -> int:
    """The status on a malformed action: which of its arrays, and the flat position in the env's row."""
    return _FIRST_FAULT + field + _FIELDS * column


def locate_fault(status: int) -> tuple[int, int]:
    column, field = divmod(status - _FIRST_FAULT, _FIELDS)
    return field, column


@stage
def _next_episode(clock: Record) -> None:
    clock.episode += 1
    clock.key = luck.episode_key(clock.seed, clock.episode, clock.branch)
    clock.step = clock.ignored = 0
    clock.reward = clock.total_reward = 0.0
    clock.ending = RUNNING


@stage
def params_row(clock: Record, row: int, tiles: int) -> int:
    """The row of the parameters that goes with a row of the state."""
    return int(clock.scenario * tiles + row % tiles)


@stage
def tick(clock: Record) -> None:
    clock.step += 1
    clock.total_reward += clock.reward


def _build_drivers(rules: Rules[ParamsT, StateT, ActionT, CheckedActionT, ScratchT]) -> Drivers:
    accept, advance, begin, observe = rules.accept, rules.advance, rules.begin, rules.observe
    write_totals, recompute, tiled = (
        rules.write_totals,
        rules.refresh or _always_room,
        bool(rules.layout.tile),
    )

    def check(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        action: ActionT,
        checked_action: CheckedActionT,
        statuses: Ints,
    ) -> int:
        worst, count = ACCEPTED, tiles if tiled else 1
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state, env = row_of(state, row), row // count
                env_params = row_of(params, params_row(env_state.clock, row, count))
                statuses[row] = status = accept(
                    env_params, env_state, row_of(action, env), row_of(checked_action, row)
                )
                worst = max(worst, status)
            start, stop = claim(queue)
        return worst

    def step(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        checked_action: CheckedActionT,
        out: Outcome,
        autoreset: bool,
    ) -> int:
        loaded, env_params, count = 0, row_of(params, 0), tiles if tiled else 1
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state, env = row_of(state, row), row // count
                clock, totals = env_state.clock, out.totals[row]
                if params_row(clock, row, count) != loaded:
                    loaded = params_row(clock, row, count)
                    env_params = row_of(params, loaded)
                frozen = clock.ending != RUNNING
                if not frozen:
                    advance(env_params, env_state, row_of(checked_action, row), scratch)
                    tick(clock)
                out.reward[row] = 0.0 if frozen else clock.reward
                out.ignored[row] = 0 if frozen else clock.ignored
                out.done[row] = done = clock.ending != RUNNING
                totals[0], totals[1] = clock.total_reward, clock.step
                write_totals(env_params, env_state, totals[2:])
                # One call site for `observe` keeps the compiled code, and the wait for it, short.
                for final in range(int(done), -1, -1):
                    if out.obs.size:
                        observe(env_params, env_state, scratch, out.final_obs[env] if final else out.obs[env])
                    if final and autoreset:
                        _next_episode(clock)
                        begin(env_params, env_state, scratch)
            start, stop = claim(queue)
        return ACCEPTED

    def reset(
        queue: Queue,
        scratch: ScratchT,
        params: ParamsT,
        state: StateT,
        tiles: int,
        restart: Flags,
        read: Flags,
        obs: Features,
        totals: Floats,
    ) -> int:
        """Restart some envs, and write some envs' rows of `obs` and `totals` unless those are empty."""
        count = tiles if tiled else 1
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state, env = row_of(state, row), row // count
                env_params = row_of(params, params_row(env_state.clock, row, count))
                if restart[env]:
                    _next_episode(env_state.clock)
                    begin(env_params, env_state, scratch)
                if read[env] and obs.size:
                    observe(env_params, env_state, scratch, obs[env])
                if read[env] and totals.size:
                    totals[row, 0], totals[row, 1] = env_state.clock.total_reward, env_state.clock.step
                    write_totals(env_params, env_state, totals[row, 2:])
            start, stop = claim(queue)
        return ACCEPTED

    def refresh(queue: Queue, scratch: ScratchT, params: ParamsT, state: StateT, tiles: int) -> int:
        start, stop = claim(queue)
        while start < stop:
            for row in range(start, stop):
                env_state = row_of(state, row)
                recompute(row_of(params, params_row(env_state.clock, row, tiles)), env_state)
            start, stop = claim(queue)
        return ACCEPTED

    drivers: tuple[Callable[..., int], ...] = check, step, reset, refresh
    return Drivers(*(kernel(driver, rules.engine) for driver in drivers))
