"""The `planner` policy: try candidate decisions on forked branches, and take the one that earns most."""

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

# -- The search that every environment shares. A plan is the memory row of a compiled policy.


_BRANCH_BYTES = 16 * 2**20
"""For all the branches that exist at one time, unless one alone is larger."""
_STANDARD_ERRORS = 1.5


class Heat(NamedTuple):
    """The candidates still in the running each play `futures` more branches, and `keep` challengers go on."""

    futures: int
    keep: int


class Round(NamedTuple):
    """One question, such as what to charge. The first candidate is to carry on as planned."""

    changes: Callable[[Any, Floats], Floats]
    """From `sim.split` of some envs and their plans, to candidates (envs, candidates, plan)."""
    heats: Sequence[Heat]
    steps: int | None
    """How far each branch is played; None is to the end."""


class Strategy(ABC):
    follow: Callable[..., None]
    """The row policy that carries out a plan."""
    opening: Floats  # (scenarios, plan)

    @abstractmethod
    def rounds(self, step: int) -> Iterator[Round]:
        """The questions to settle at this step of an episode, in order."""

    @abstractmethod
    def worth(self, branches: Batch, profit: Floats) -> Floats:
        """What branches are worth where they stopped, which may be short of the end."""

    @abstractmethod
    def most_candidates(self) -> int:
        """In any round."""


def best_plans(sim: Batch, strategy: Strategy, envs: Ints, obs: Features, plans: Floats) -> Floats:
    """Improve the plans of `envs`, each as if it were alone."""
    group_size = max(1, _BRANCH_BYTES // (8 * strategy.opening.shape[1] * strategy.most_candidates()))
    steps = sim.steps_taken[envs]
    for step in np.unique(steps).tolist():
        rows = np.flatnonzero(steps == step)
        for start in range(0, len(rows), group_size):
            group = rows[start : start + group_size]
            seen = sim.split(obs[group])
            for question in strategy.rounds(step):
                candidates = question.changes(seen, plans[group])
                plans[group] = _race(sim, strategy, envs[group], candidates, question)
    return plans


def _race(sim: Batch, strategy: Strategy, envs: Ints, candidates: Floats, question: Round) -> Floats:
    """Challengers drop out heat by heat. The last must beat the first candidate by more than luck would."""
    worth, rows = np.empty((*candidates.shape[:2], 0)), np.arange(len(envs))[:, None]
    for heat in question.heats:
        seeds = _fresh_seeds(sim, envs, worth.shape[2] + np.arange(heat.futures))
        worth = np.dstack([worth, _play(sim, strategy, envs, candidates, seeds, question.steps)])
        gains = worth[:, 1:] - worth[:, :1]
        # One that changes nothing would otherwise keep a place from one that was merely unlucky.
        promise = np.where(gains.any(axis=2), gains.mean(axis=2), -np.inf)
        kept = np.argsort(-promise, axis=1, kind="stable")[:, : heat.keep] + 1
        kept = np.hstack([np.zeros_like(rows), kept])
        worth, candidates = worth[rows, kept], candidates[rows, kept]
    gain = worth[:, 1] - worth[:, 0]
    doubt = _STANDARD_ERRORS * gain.std(axis=1) / math.sqrt(max(gain.shape[1] - 1, 1))
    return np.where((gain.mean(axis=1) > doubt)[:, None], candidates[:, 1], candidates[:, 0])


def _fresh_seeds(sim: Batch, envs: Ints, futures: Ints) -> Ints:
    """(envs, futures), from nothing but each env's own seed, episode and step."""
    clock = sim.state.clock[envs * sim.sizes.tiles]
    key = luck.fold(luck.episode_key(clock["seed"], clock["episode"], clock["branch"]), clock["step"])
    numbers: Any = futures[None, :]
    return np.asarray(luck.fold(key[:, None], numbers) >> np.uint64(1), np.int64)


def _play(
    sim: Batch, strategy: Strategy, envs: Ints, candidates: Floats, seeds: Ints, steps: int | None
) -> Floats:
    """The worth of each env, candidate and future. An env's candidates all meet the same futures."""
    shape = (*candidates.shape[:2], seeds.shape[1])
    worth = np.empty(shape)
    each = sim.bytes_per_env + 16 * sim.num_features + 16 * candidates.shape[2]
    at_once = max(1, _BRANCH_BYTES // each)
    for start in range(0, worth.size, at_once):
        env, candidate, future = np.unravel_index(np.arange(start, min(start + at_once, worth.size)), shape)
        branches = sim.fork(envs[env], seed=seeds[env, future])
        plans = candidates[env, candidate]
        profit = branches.rollout(RowPolicy(strategy.follow, plans), steps)["profit"]
        worth[env, candidate, future] = strategy.worth(branches, profit)
    return worth


@dataclass(frozen=True)
class Planner:
    """An engine lists one among its policies, with its own strategy."""

    strategy: Callable[[Batch], Strategy]

    def __call__(self, sim: Batch) -> Act:
        strategy = self.strategy(sim)
        follow = RowPolicy(strategy.follow)
        plans = strategy.opening[sim.scenario_index]

        def act(obs: Features, action: BatchAction) -> None:
            starting = sim.steps_taken == 0
            plans[starting] = strategy.opening[sim.scenario_index[starting]]
            playing = np.flatnonzero(~sim.done)
            plans[playing] = best_plans(sim, strategy, playing, obs[playing], plans[playing])
            follow.act(sim, obs, action, plans)

        return act


def planner(sim: Batch) -> Act:
    """The planner of whichever engine the batch is of."""
    return sim.policy("planner")(sim)
