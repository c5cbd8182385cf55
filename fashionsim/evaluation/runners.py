"""A loaded task, on which any policy plays any run of episodes. An arena can be pickled to a cluster."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core import tasks
from fashionsim.core.environment import TaskInfo, headline_of
from fashionsim.core.errors import InputError
from fashionsim.core.references import user_errors
from fashionsim.evaluation.results import Columns, as_columns
from fashionsim.policies.lookup import (
    BuiltInPolicy,
    PolicyFunction,
    PolicyLike,
    find_policy,
    is_built_in,
    is_policy_file,
)

if TYPE_CHECKING:
    from fashionsim.batch.arrays import BatchAction
    from fashionsim.batch.backtest import Backtest
    from fashionsim.batch.batch import Batch
    from fashionsim.policies.conventions import Act, Policy


# -- An engine's `traced` series, such as cash and stock, noted while a batch plays.


TRACED_EPISODES = 200
_MOST_POINTS = 200


def traced_steps(max_steps: int) -> NDArray[np.int64]:
    return np.unique(np.linspace(0, max_steps, _MOST_POINTS + 1).round().astype(np.int64))


class Recorder:
    """A policy that plays as `policy` does. An episode that ends early keeps its last figures."""

    def __init__(self, policy: "Policy", max_steps: int) -> None:
        self._policy, self._steps = policy, traced_steps(max_steps)
        self._points: list[dict[str, NDArray[Any]]] = []

    def __call__(self, sim: "Batch") -> "Act":
        from fashionsim.policies.conventions import start

        act, step = start(self._policy, sim), 0

        def noting(obs: NDArray[np.float32], action: "BatchAction") -> None:
            nonlocal step
            if step == self._steps[len(self._points)]:
                self._points.append(_series(sim, obs))
            step += 1
            act(obs, action)

        return noting

    def finish(self, sim: "Batch") -> dict[str, NDArray[Any]]:
        last = [_series(sim, sim.current_obs())] * (len(self._steps) - len(self._points))
        points = self._points + last
        return {name: np.column_stack([point[name] for point in points]) for name in sim.traced}


def _series(sim: "Batch", obs: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
    seen = sim.split(obs)._asdict()
    values = seen if seen.keys() >= set(sim.traced.values()) else sim.totals() | seen
    return {
        name: values[source].reshape(len(obs), -1).sum(axis=1, dtype=np.float64)
        for name, source in sim.traced.items()
    }


class TypedRecorder:
    """A `Recorder` for a replay. It notes every step, and the first env's products."""

    def __init__(self, policy: "Policy") -> None:
        self._policy = policy
        self._pages: list[dict[str, NDArray[Any]]] = []

    def __call__(self, sim: "Batch") -> "Act":
        from fashionsim.policies.conventions import start

        act = start(self._policy, sim)

        def noting(obs: NDArray[np.float32], action: "BatchAction") -> None:
            act(obs, action)
            self._note(sim, obs, action)

        return noting

    def finish(self, sim: "Batch") -> dict[str, NDArray[Any]]:
        self._note(sim, sim.current_obs(), sim.empty_action())
        profit, stock, orders = (np.array([page[name] for page in self._pages]) for name in self._pages[0])
        return {"reward": np.diff(profit), "stock": stock[1:], "orders": orders[:-1]}

    def _note(self, sim: "Batch", obs: NDArray[np.float32], action: "BatchAction") -> None:
        stock, orders = getattr(sim.split(obs[0]), sim.traced["stock"]), sim.ordered(action)[0]
        page = {
            "profit": sim.totals()["profit"].mean(),
            "stock": stock.copy(),
            "orders": orders.astype(np.float32),
        }
        self._pages.append(page)


_USUAL_POLICIES = ("pass", "heuristic", "planner")
_MOST_ENVS, _BATCH_BYTES = 4096, 64 * 2**20
# For each kind of policy: the most episodes played by default, and the features to be stepped in them.
_COMPILED, _IN_PYTHON, _PLANNING = (100_000, 2 * 10**9), (10_000, 10**8), (200, 4 * 10**6)
_REPLAYS = 20
"""Enough to average out a supplier's luck, which every product meets on its own."""
_PLANNED_AT_ONCE, _TYPED_EPISODES, _TYPED_AT_ONCE = 20, 100, 5


class Shard(NamedTuple):
    """Episodes that are played together."""

    episodes: range
    first_seed: int
    """The seed of episode 0, which need not be among these."""
    trace: bool


class Played(NamedTuple):
    figures: Columns
    traces: Columns
    seconds: float
    product_sums: Columns
    """Over these episodes, for a replay."""


class Runner(ABC):
    task: TaskInfo
    built_in: Mapping[str, BuiltInPolicy]
    replay: "Backtest | None" = None
    names: Sequence[str]
    """Of the shops that the episodes take in turn."""

    @functools.cached_property
    def traced_length(self) -> int:
        return self.task.max_steps

    def usual_policies(self) -> Sequence[str]:
        """What `compare` plays unless told."""
        return [name for name in _USUAL_POLICIES if name in self.built_in]

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        """A built-in policy's name, or the user's function."""
        found = find_policy(policy, self.built_in)
        return policy if is_built_in(policy, self.built_in) else found

    def function(self, policy: PolicyLike) -> PolicyFunction:
        """What a resolved policy stands for."""
        return find_policy(policy, self.built_in)

    def play(self, name: str, policy: PolicyLike, shard: Shard) -> Played:
        with contextlib.nullcontext() if isinstance(policy, str) else user_errors(name):
            return self.play_shard(policy, shard)

    @abstractmethod
    def contents(self) -> Sequence[Hashable]:
        """What tells shops of one name apart."""

    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def default_episodes(self, policy: PolicyLike) -> int:
        """As many as are worth a short wait."""

    @abstractmethod
    def shard_size(self, policy: PolicyLike) -> int: ...

    @abstractmethod
    def play_shard(self, policy: PolicyLike, shard: Shard) -> Played: ...


def open_runner(task: tasks.Task | Sequence[tasks.Task], threads: int | None, **settings: Any) -> Runner:
    shops = tasks.members(task)
    if not shops:
        raise InputError("give at least one task")
    if len(shops) == 1:
        shop = tasks.as_family_takes(shops[0])
        settings = tasks.held_out(shop) | settings
        return (
            BatchRunner([shop], threads, **settings)
            if tasks.is_numeric(shop)
            else TypedRunner(shop, **settings)
        )
    # Only an engine knows which tasks can share a batch. A fault of one task's own is met again below.
    with contextlib.suppress(InputError):
        return BatchRunner(shops, threads, **tasks.held_out(shops[0]) | settings)
    return MixedRunner([open_runner(shop, threads, **settings) for shop in shops])


class BatchRunner(Runner):
    def __init__(self, shops: Sequence[tasks.Task], threads: int | None, **settings: Any) -> None:
        self._shops = tasks.make_batch(shops, len(shops), threads=threads, autoreset=False, **settings)
        self._sim: Batch | None = None
        self.built_in, self.replay = self._shops.policies, self._shops.replay
        self.task = max(self._shops.tasks, key=lambda task: task.max_steps)
        self.names = [task.name for task in self._shops.tasks]

    def contents(self) -> Sequence[Hashable]:
        return self._shops.task_contents()

    def headline(self) -> str:
        return headline_of(self._shops.figure_names)

    def usual_policies(self) -> Sequence[str]:
        return self._shops.baselines() or super().usual_policies()

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        return self._shops.policy(policy) if is_policy_file(policy) else super().resolve(policy)

    def default_episodes(self, policy: PolicyLike) -> int:
        from fashionsim.policies.conventions import CompiledPolicy

        if self.replay:
            return 1 if self.replay.certain else _REPLAYS
        compiled = isinstance(self._shops.policy(policy), CompiledPolicy)
        most, budget = _PLANNING if policy == "planner" else _COMPILED if compiled else _IN_PYTHON
        affordable = max(2, budget // (self._shops.num_features * self.task.max_steps))
        unit: int = 10 ** (len(str(affordable)) - 1)
        return min(most, affordable // unit * unit)

    def shard_size(self, policy: PolicyLike) -> int:
        each = self._shops.bytes_per_env + 16 * self._shops.num_features
        return max(1, min(_PLANNED_AT_ONCE if policy == "planner" else _MOST_ENVS, _BATCH_BYTES // each))

    def play_shard(self, policy: PolicyLike, shard: Shard) -> Played:
        from numba.core import event

        chosen = self._shops.policy(policy)
        recorder: TypedRecorder | Recorder | None = None
        if shard.trace:
            recorder = TypedRecorder(chosen) if self.replay else Recorder(chosen, self.traced_length)
        compiling: list[float] = []
        start = time.perf_counter()
        with event.install_timer("numba:compiler_lock", compiling.append):
            sim = self._batch_for(shard.episodes)
            sim.begin(shard.first_seed + _numbers(shard.episodes))
            figures = sim.rollout(recorder or chosen)
        seconds = time.perf_counter() - start - sum(compiling)
        if not sim.done.all():
            raise InputError("it reset or restored the batch that it was playing: plan on `sim.fork(...)`")
        sums = {name: each.sum(axis=0) for name, each in sim.product_sums().items()} if self.replay else {}
        return Played(figures, recorder.finish(sim) if recorder else {}, seconds, sums)

    def _batch_for(self, episodes: range) -> "Batch":
        """Episode `k` is played in shop `k` of the list, which repeats."""
        shops = _numbers(episodes) % self._shops.num_envs
        if self._sim is None or not np.array_equal(self._sim.scenario_index, shops):
            self._sim = None  # freed before its successor is allocated
            self._shops.begin(0)
            self._sim = self._shops.fork(shops)
        return self._sim


class TypedRunner(Runner):
    def __init__(self, task: tasks.Task, **settings: Any) -> None:
        self._env = tasks.simulate(task, **settings)
        self.task = self._env.task
        self.built_in = dict.fromkeys(self.task.policies, self._env.player)
        self.names, self._given = [self.task.name], repr(task)

    def contents(self) -> Sequence[Hashable]:
        return [self._given]

    def headline(self) -> str:
        self._env.reset(seed=0)
        return headline_of(self._env.totals())

    def default_episodes(self, policy: PolicyLike) -> int:
        return _TYPED_EPISODES

    def shard_size(self, policy: PolicyLike) -> int:
        return _TYPED_AT_ONCE

    def play_shard(self, policy: PolicyLike, shard: Shard) -> Played:
        env, totals, scores = self._env, [], []
        start = time.perf_counter()
        for episode in shard.episodes:
            obs = env.reset(seed=shard.first_seed + episode)
            choose, so_far = env.player(policy), []
            while not obs.done:
                if shard.trace:
                    so_far.append(env.grade()["score"])
                obs = env.step(choose(obs))
            totals.append({"steps": env.state.step_count, **env.totals()})
            if shard.trace:
                so_far.append(env.grade()["score"])
                scores.append(np.take(so_far, traced_steps(self.traced_length), mode="clip"))
        traces = {"score": np.array(scores)} if shard.trace else {}
        return Played(as_columns(totals), traces, time.perf_counter() - start, {})


class MixedRunner(Runner):
    """Shops that cannot share a batch, each in an arena of its own. It keeps the figures that all have."""

    def __init__(self, arenas: Sequence[Runner]) -> None:
        if len(judged := {arena.headline(): arena.task.name for arena in arenas}) > 1:
            ways = " and ".join(f"{name} by its {figure}" for figure, name in judged.items())
            raise InputError(f"these tasks are judged in different ways, {ways}: compare them apart")
        self._arenas, self.names = arenas, [arena.task.name for arena in arenas]
        self.task = max((arena.task for arena in arenas), key=lambda task: task.max_steps)
        self.built_in = arenas[0].built_in
        for arena in arenas:  # so that all trace the same steps, and none keeps a diary
            arena.replay, arena.traced_length = None, self.task.max_steps

    def contents(self) -> Sequence[Hashable]:
        return [arena.contents()[0] for arena in self._arenas]

    def headline(self) -> str:
        return self._arenas[0].headline()

    def usual_policies(self) -> Sequence[str]:
        usual = self._arenas[0].usual_policies()
        return [name for name in usual if all(is_built_in(name, arena.built_in) for arena in self._arenas)]

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        for arena in self._arenas:
            try:
                found = arena.resolve(policy)
            except InputError as error:
                raise InputError(*(f"{arena.task.name}: {problem}" for problem in error.problems)) from None
        return found

    def default_episodes(self, policy: PolicyLike) -> int:
        return min(arena.default_episodes(policy) for arena in self._arenas)

    def shard_size(self, policy: PolicyLike) -> int:
        return min(arena.shard_size(policy) for arena in self._arenas)

    def play_shard(self, policy: PolicyLike, shard: Shard) -> Played:
        count = len(self._arenas)
        turns = [shard.episodes[at::count] for at in range(min(count, len(shard.episodes)))]
        parts = [
            self._arenas[turn[0] % count].play_shard(policy, shard._replace(episodes=turn)) for turn in turns
        ]
        order = np.argsort(np.concatenate([_numbers(turn) for turn in turns]))

        def dealt(columns: Iterable[Columns]) -> Columns:
            return {name: values[order] for name, values in joined(columns).items()}

        figures, traces = dealt(part.figures for part in parts), dealt(part.traces for part in parts)
        return Played(figures, traces, sum(part.seconds for part in parts), {})


def joined(parts: Iterable[Columns]) -> dict[str, Any]:
    """The columns that all have, end to end. A part with no columns is passed over."""
    filled = [part for part in parts if part]
    shared = [name for name in filled[0] if all(name in part for part in filled)] if filled else []
    return {name: np.concatenate([part[name] for part in filled]) for name in shared}


def _numbers(episodes: range) -> NDArray[np.int64]:
    return np.arange(episodes.start, episodes.stop, episodes.step, dtype=np.int64)
