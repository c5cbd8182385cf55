"""The `planner` policy: Monte Carlo rollouts over candidate plans, chosen by successive halving.

A plan is the memory row of a compiled base policy. At each step the planner forks the episode, plays each
candidate change to the plan on the same sampled futures, and keeps the best. It never sees the episode's
own future. Each engine supplies a `Strategy` with its candidates and its lookahead.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch
from fashionsim.kernels import luck
from fashionsim.kernels.runtime.jit import Features, Floats, Ints
from fashionsim.policies.conventions import Act, RowPolicy

_BRANCH_BYTES = 16 * 2**20
"""The memory for all the branches that exist at one time, unless one alone is larger."""
_STANDARD_ERRORS = 1.5
"""A challenger replaces the current plan only if it leads by this many standard errors."""


class HalvingStage(NamedTuple):
    """A stage of successive halving: each candidate plays `rollouts` more rollouts, and `keep` go on."""

    rollouts: int
    keep: int


class Decision(NamedTuple):
    """One decision to optimize, such as what to charge. Its first candidate is the current plan."""

    candidates: Callable[[Any, Floats], Floats]
    """Maps the split observations of some envs and their plans to candidates (envs, candidates, plan)."""
    stages: Sequence[HalvingStage]
    steps: int | None
    """The lookahead of each rollout, or None to play to the end."""


class Strategy(ABC):
    """An engine's part of the planner: its base policy, its candidates and its value estimate."""

    base_policy: Callable[..., None]
    """The row policy that carries out a plan."""
    initial_plans: Floats  # (scenarios, plan)

    @abstractmethod
    def decisions(self, step: int) -> Iterator[Decision]:
        """The decisions to optimize at this step of an episode, in order."""

    @abstractmethod
    def value(self, branches: Batch, profit: Floats) -> Floats:
        """The value of each branch where its rollout stopped, which may be before the end."""

    @abstractmethod
    def max_candidates(self) -> int:
        """The largest number of candidates in any decision."""


def best_plans(sim: Batch, strategy: Strategy, envs: Ints, obs: Features, plans: Floats) -> Floats:
    """Improve the plans of `envs`. Each env's result is independent of the others in the batch."""
    group_size = max(1, _BRANCH_BYTES // (8 * strategy.initial_plans.shape[1] * strategy.max_candidates()))
    steps = sim.steps_taken[envs]
    for step in np.unique(steps).tolist():
        rows = np.flatnonzero(steps == step)
        for start in range(0, len(rows), group_size):
            group = rows[start : start + group_size]
            split_obs = sim.split(obs[group])
            for decision in strategy.decisions(step):
                candidates = decision.candidates(split_obs, plans[group])
                plans[group] = _successive_halving(sim, strategy, envs[group], candidates, decision)
    return plans


def _successive_halving(
    sim: Batch, strategy: Strategy, envs: Ints, candidates: Floats, decision: Decision
) -> Floats:
    """Drop challengers stage by stage. The last one wins only if its lead is significant."""
    values, rows = np.empty((*candidates.shape[:2], 0)), np.arange(len(envs))[:, None]
    for stage in decision.stages:
        seeds = _rollout_seeds(sim, envs, values.shape[2] + np.arange(stage.rollouts))
        values = np.dstack([values, _rollout_values(sim, strategy, envs, candidates, seeds, decision.steps)])
        gains = values[:, 1:] - values[:, :1]
        # A candidate that changes nothing must not displace one that was only unlucky.
        mean_gain = np.where(gains.any(axis=2), gains.mean(axis=2), -np.inf)
        kept = np.argsort(-mean_gain, axis=1, kind="stable")[:, : stage.keep] + 1
        kept = np.hstack([np.zeros_like(rows), kept])
        values, candidates = values[rows, kept], candidates[rows, kept]
    gain = values[:, 1] - values[:, 0]
    threshold = _STANDARD_ERRORS * gain.std(axis=1) / math.sqrt(max(gain.shape[1] - 1, 1))
    return np.where((gain.mean(axis=1) > threshold)[:, None], candidates[:, 1], candidates[:, 0])


def _rollout_seeds(sim: Batch, envs: Ints, futures: Ints) -> Ints:
    """Seeds of shape (envs, futures), derived only from each env's own seed, episode and step."""
    clock = sim.state.clock[envs * sim.sizes.tiles]
    key = luck.fold(luck.episode_key(clock["seed"], clock["episode"], clock["branch"]), clock["step"])
    numbers: Any = futures[None, :]
    return np.asarray(luck.fold(key[:, None], numbers) >> np.uint64(1), np.int64)


def _rollout_values(
    sim: Batch, strategy: Strategy, envs: Ints, candidates: Floats, seeds: Ints, steps: int | None
) -> Floats:
    """The value of each env, candidate and future. An env's candidates share common random numbers."""
    shape = (*candidates.shape[:2], seeds.shape[1])
    values = np.empty(shape)
    branch_bytes = sim.bytes_per_env + 16 * sim.num_features + 16 * candidates.shape[2]
    chunk = max(1, _BRANCH_BYTES // branch_bytes)
    for start in range(0, values.size, chunk):
        env, candidate, future = np.unravel_index(np.arange(start, min(start + chunk, values.size)), shape)
        branches = sim.fork(envs[env], seed=seeds[env, future])
        plans = candidates[env, candidate]
        profit = branches.rollout(RowPolicy(strategy.base_policy, plans), steps)["profit"]
        values[env, candidate, future] = strategy.value(branches, profit)
    return values


@dataclass(frozen=True)
class Planner:
    """The policy that an engine lists as `planner`, with its own strategy."""

    strategy: Callable[[Batch], Strategy]

    def __call__(self, sim: Batch) -> Act:
        strategy = self.strategy(sim)
        follow = RowPolicy(strategy.base_policy)
        plans = strategy.initial_plans[sim.scenario_index]

        def act(obs: Features, action: BatchAction) -> None:
            starting = sim.steps_taken == 0
            plans[starting] = strategy.initial_plans[sim.scenario_index[starting]]
            playing = np.flatnonzero(~sim.done)
            plans[playing] = best_plans(sim, strategy, playing, obs[playing], plans[playing])
            follow.act(sim, obs, action, plans)

        return act


def planner(sim: Batch) -> Act:
    """The planner of the batch's own engine."""
    return sim.policy("planner")(sim)
