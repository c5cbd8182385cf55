"""Runners: a loaded task on which any policy plays any range of episodes. A runner can be pickled."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.core import tasks
from fashionsim.core.environment import TaskInfo, primary_metric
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
    from fashionsim.batch.batch import Backtest, Batch
    from fashionsim.policies.conventions import Act, Policy


TRACED_EPISODES = 200
_MAX_TRACE_POINTS = 200
_DEFAULT_POLICIES = ("pass", "heuristic", "planner")
_MAX_ENVS, _BATCH_BYTES = 4096, 64 * 2**20
# For each kind of policy: the most episodes played by default, and a budget in features times steps.
_COMPILED, _IN_PYTHON, _PLANNING = (100_000, 2 * 10**9), (10_000, 10**8), (200, 4 * 10**6)
_BACKTEST_EPISODES = 20
"""Enough to average out random deliveries, which each product draws independently."""
_PLANNER_SHARD, _TYPED_EPISODES, _TYPED_SHARD = 20, 100, 5


class Shard(NamedTuple):
    """Episodes that are played together."""

    episodes: range
    first_seed: int
    """The seed of episode 0, which need not be among these."""
    trace: bool


class ShardResult(NamedTuple):
    figures: Columns
    traces: Columns
    seconds: float
    product_sums: Columns
    """For a backtest: each product's sums over the shard's episodes."""


class Runner(ABC):
    """What `compare` needs of a task, whether it is played in batches or one typed episode at a time."""

    task: TaskInfo
    built_in: Mapping[str, BuiltInPolicy]
    backtest: "Backtest | None" = None
    names: Sequence[str]
    """The names of the shops, which the episodes take in turn."""

    @functools.cached_property
    def traced_length(self) -> int:
        return self.task.max_steps

    def default_policies(self) -> Sequence[str]:
        """The policies that `compare` plays when it is given none."""
        return [name for name in _DEFAULT_POLICIES if name in self.built_in]

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        """Check a policy, and return a built-in policy's name or the user's function."""
        found = find_policy(policy, self.built_in)
        return policy if is_built_in(policy, self.built_in) else found

    def function(self, policy: PolicyLike) -> PolicyFunction:
        """The function behind a resolved policy."""
        return find_policy(policy, self.built_in)

    def play(self, name: str, policy: PolicyLike, shard: Shard) -> ShardResult:
        with contextlib.nullcontext() if isinstance(policy, str) else user_errors(name):
            return self.play_shard(policy, shard)

    @abstractmethod
    def contents(self) -> Sequence[Hashable]:
        """A fingerprint of each shop, which distinguishes shops of the same name."""

    @abstractmethod
    def headline(self) -> str:
        """The metric that ranks policies."""

    @abstractmethod
    def default_episodes(self, policy: PolicyLike) -> int:
        """How many episodes the policy can play in a short wait."""

    @abstractmethod
    def shard_size(self, policy: PolicyLike) -> int: ...

    @abstractmethod
    def play_shard(self, policy: PolicyLike, shard: Shard) -> ShardResult: ...


def open_runner(task: tasks.Task | Sequence[tasks.Task], threads: int | None, **settings: Any) -> Runner:
    """The runner for a task or a list of them, under their held-out settings unless overridden."""
    shops = tasks.members(task)
    if not shops:
        raise InputError("give at least one task")
    if len(shops) == 1:
        shop = tasks.engine_task(shops[0])
        settings = tasks.held_out(shop) | settings
        return (
            BatchRunner([shop], threads, **settings)
            if tasks.is_numeric(shop)
            else TypedRunner(shop, **settings)
        )
    # Only an engine knows which tasks can share a batch. A task's own fault is raised again below.
    with contextlib.suppress(InputError):
        return BatchRunner(shops, threads, **tasks.held_out(shops[0]) | settings)
    return MixedRunner([open_runner(shop, threads, **settings) for shop in shops])


class BatchRunner(Runner):
    """Plays numeric tasks of one shape, many episodes at once."""

    def __init__(self, shops: Sequence[tasks.Task], threads: int | None, **settings: Any) -> None:
        self._shops = tasks.make_batch(shops, len(shops), threads=threads, autoreset=False, **settings)
        self._sim: Batch | None = None
        self.built_in, self.backtest = self._shops.policies, self._shops.backtest
        self.task = max(self._shops.tasks, key=lambda task: task.max_steps)
        self.names = [task.name for task in self._shops.tasks]

    def contents(self) -> Sequence[Hashable]:
        return self._shops.task_contents()

    def headline(self) -> str:
        return primary_metric(self._shops.figure_names)

    def default_policies(self) -> Sequence[str]:
        return self._shops.baselines() or super().default_policies()

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        return self._shops.policy(policy) if is_policy_file(policy) else super().resolve(policy)

    def default_episodes(self, policy: PolicyLike) -> int:
        from fashionsim.policies.conventions import CompiledPolicy

        if self.backtest:
            return 1 if self.backtest.certain else _BACKTEST_EPISODES
        compiled = isinstance(self._shops.policy(policy), CompiledPolicy)
        most, budget = _PLANNING if policy == "planner" else _COMPILED if compiled else _IN_PYTHON
        affordable = max(2, budget // (self._shops.num_features * self.task.max_steps))
        unit: int = 10 ** (len(str(affordable)) - 1)
        return min(most, affordable // unit * unit)

    def shard_size(self, policy: PolicyLike) -> int:
        each = self._shops.bytes_per_env + 16 * self._shops.num_features
        return max(1, min(_PLANNER_SHARD if policy == "planner" else _MAX_ENVS, _BATCH_BYTES // each))

    def play_shard(self, policy: PolicyLike, shard: Shard) -> ShardResult:
        from numba.core import event

        chosen = self._shops.policy(policy)
        recorder: BacktestRecorder | TraceRecorder | None = None
        if shard.trace:
            recorder = (
                BacktestRecorder(chosen) if self.backtest else TraceRecorder(chosen, self.traced_length)
            )
        compiling: list[float] = []
        start = time.perf_counter()
        with event.install_timer("numba:compiler_lock", compiling.append):
            sim = self._batch_for(shard.episodes)
            sim.begin(shard.first_seed + _as_array(shard.episodes))
            figures = sim.rollout(recorder or chosen)
        seconds = time.perf_counter() - start - sum(compiling)
        if not sim.done.all():
            raise InputError("it reset or restored the batch that it was playing: plan on `sim.fork(...)`")
        sums = {name: each.sum(axis=0) for name, each in sim.product_sums().items()} if self.backtest else {}
        return ShardResult(figures, recorder.finish(sim) if recorder else {}, seconds, sums)

    def _batch_for(self, episodes: range) -> "Batch":
        """Episode `k` is played in shop `k` of the list, which repeats."""
        shops = _as_array(episodes) % self._shops.num_envs
        if self._sim is None or not np.array_equal(self._sim.scenario_index, shops):
            self._sim = None  # freed before its successor is allocated
            self._shops.begin(0)
            self._sim = self._shops.fork(shops)
        return self._sim


class TypedRunner(Runner):
    """Plays a task that has no batch engine, one episode at a time."""

    def __init__(self, task: tasks.Task, **settings: Any) -> None:
        self._env = tasks.simulate(task, **settings)
        self.task = self._env.task
        self.built_in = dict.fromkeys(self.task.policies, self._env.player)
        self.names, self._given = [self.task.name], repr(task)

    def contents(self) -> Sequence[Hashable]:
        return [self._given]

    def headline(self) -> str:
        self._env.reset(seed=0)
        return primary_metric(self._env.totals())

    def default_episodes(self, policy: PolicyLike) -> int:
        return _TYPED_EPISODES

    def shard_size(self, policy: PolicyLike) -> int:
        return _TYPED_SHARD

    def play_shard(self, policy: PolicyLike, shard: Shard) -> ShardResult:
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
        return ShardResult(as_columns(totals), traces, time.perf_counter() - start, {})


class MixedRunner(Runner):
    """Plays shops that cannot share a batch, each with its own runner. It keeps the metrics they share."""

    def __init__(self, runners: Sequence[Runner]) -> None:
        if len(by_metric := {runner.headline(): runner.task.name for runner in runners}) > 1:
            ways = " and ".join(f"{name} by its {figure}" for figure, name in by_metric.items())
            raise InputError(f"these tasks are judged in different ways, {ways}: compare them apart")
        self._runners, self.names = runners, [runner.task.name for runner in runners]
        self.task = max((runner.task for runner in runners), key=lambda task: task.max_steps)
        self.built_in = runners[0].built_in
        for runner in runners:  # so that all trace the same steps, and none records a backtest
            runner.backtest, runner.traced_length = None, self.task.max_steps

    def contents(self) -> Sequence[Hashable]:
        return [runner.contents()[0] for runner in self._runners]

    def headline(self) -> str:
        return self._runners[0].headline()

    def default_policies(self) -> Sequence[str]:
        defaults = self._runners[0].default_policies()
        return [
            name for name in defaults if all(is_built_in(name, runner.built_in) for runner in self._runners)
        ]

    def resolve(self, policy: PolicyLike) -> PolicyLike:
        for runner in self._runners:
            try:
                found = runner.resolve(policy)
            except InputError as error:
                raise InputError(*(f"{runner.task.name}: {problem}" for problem in error.problems)) from None
        return found

    def default_episodes(self, policy: PolicyLike) -> int:
        return min(runner.default_episodes(policy) for runner in self._runners)

    def shard_size(self, policy: PolicyLike) -> int:
        return min(runner.shard_size(policy) for runner in self._runners)

    def play_shard(self, policy: PolicyLike, shard: Shard) -> ShardResult:
        count = len(self._runners)
        by_shop = [shard.episodes[at::count] for at in range(min(count, len(shard.episodes)))]
        parts = [
            self._runners[episodes[0] % count].play_shard(policy, shard._replace(episodes=episodes))
            for episodes in by_shop
        ]
        order = np.argsort(np.concatenate([_as_array(episodes) for episodes in by_shop]))

        def in_episode_order(columns: Iterable[Columns]) -> Columns:
            return {name: values[order] for name, values in concatenate_columns(columns).items()}

        figures, traces = (
            in_episode_order(part.figures for part in parts),
            in_episode_order(part.traces for part in parts),
        )
        return ShardResult(figures, traces, sum(part.seconds for part in parts), {})


def traced_steps(max_steps: int) -> NDArray[np.int64]:
    """The evenly spaced steps at which a trace is sampled."""
    return np.unique(np.linspace(0, max_steps, _MAX_TRACE_POINTS + 1).round().astype(np.int64))


class TraceRecorder:
    """Wraps a policy to record the engine's `traced` series, such as cash and stock.

    An episode that ends early keeps its last values.
    """

    def __init__(self, policy: "Policy", max_steps: int) -> None:
        self._policy, self._steps = policy, traced_steps(max_steps)
        self._points: list[dict[str, NDArray[Any]]] = []

    def __call__(self, sim: "Batch") -> "Act":
        from fashionsim.policies.conventions import start

        act, step = start(self._policy, sim), 0

        def record(obs: NDArray[np.float32], action: "BatchAction") -> None:
            nonlocal step
            if step == self._steps[len(self._points)]:
                self._points.append(_traced_values(sim, obs))
            step += 1
            act(obs, action)

        return record

    def finish(self, sim: "Batch") -> dict[str, NDArray[Any]]:
        last = [_traced_values(sim, sim.current_obs())] * (len(self._steps) - len(self._points))
        points = self._points + last
        return {name: np.column_stack([point[name] for point in points]) for name in sim.traced}


def _traced_values(sim: "Batch", obs: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
    fields = sim.split(obs)._asdict()
    values = fields if fields.keys() >= set(sim.traced.values()) else sim.totals() | fields
    return {
        name: values[source].reshape(len(obs), -1).sum(axis=1, dtype=np.float64)
        for name, source in sim.traced.items()
    }


class BacktestRecorder:
    """Wraps a policy to record every step's reward, and the first env's stock and orders by product."""

    def __init__(self, policy: "Policy") -> None:
        self._policy = policy
        self._records: list[dict[str, NDArray[Any]]] = []

    def __call__(self, sim: "Batch") -> "Act":
        from fashionsim.policies.conventions import start

        act = start(self._policy, sim)

        def record(obs: NDArray[np.float32], action: "BatchAction") -> None:
            act(obs, action)
            self._record(sim, obs, action)

        return record

    def finish(self, sim: "Batch") -> dict[str, NDArray[Any]]:
        self._record(sim, sim.current_obs(), sim.empty_action())
        profit, stock, orders = (
            np.array([entry[name] for entry in self._records]) for name in self._records[0]
        )
        return {"reward": np.diff(profit), "stock": stock[1:], "orders": orders[:-1]}

    def _record(self, sim: "Batch", obs: NDArray[np.float32], action: "BatchAction") -> None:
        stock, orders = getattr(sim.split(obs[0]), sim.traced["stock"]), sim.ordered(action)[0]
        entry = {
            "profit": sim.totals()["profit"].mean(),
            "stock": stock.copy(),
            "orders": orders.astype(np.float32),
        }
        self._records.append(entry)


def concatenate_columns(parts: Iterable[Columns]) -> dict[str, NDArray[Any]]:
    """Join the columns that all parts have, end to end. A part with no columns is skipped."""
    filled = [part for part in parts if part]
    shared = [name for name in filled[0] if all(name in part for part in filled)] if filled else []
    return {name: np.concatenate([part[name] for part in filled]) for name in shared}


def _as_array(episodes: range) -> NDArray[np.int64]:
    return np.arange(episodes.start, episodes.stop, episodes.step, dtype=np.int64)
