"""A policy's actions in one episode, kept to be played again."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.levers import levers_of
from fashionsim.batch.policy import Act, start
from fashionsim.kernels.runtime.jit import Features, Floats

Tape = dict[str, NDArray[Any]]
"""Each array of the action as (steps, shops, ...). It ends with a step that passes."""

_RULES_OF_THUMB = ("trend", "heuristic")
_NO_RULES = ("pass", "random", "learned", "planner")


def rule_of_thumb(sim: Batch) -> str:
    """`trend`, or else `heuristic`, or else the engine's first policy of its own, or else `random`."""
    offered = sim.tasks[0].policies
    own = (name for name in offered if name not in _NO_RULES)
    return next((name for name in _RULES_OF_THUMB if name in offered), None) or next(own, "random")


class Tapes:
    """Recorded in each of a batch's shops, on copies, so that they are the same in any batch."""

    def __init__(self, sim: Batch) -> None:
        _, self._firsts, self.shops = np.unique(sim.scenario_index, return_index=True, return_inverse=True)
        self._sim, self.rule = sim, rule_of_thumb(sim)
        self._averages: dict[tuple[str, int], Floats] = {}

    @cached_property
    def _studio(self) -> Batch:
        return levers_of(self._sim).recording_batch(self._firsts)

    def record(self, policy: str, seed: int) -> Tape:
        studio, blank = self._studio, self._studio.empty_action()

        def take(action: BatchAction) -> Tape:
            for name, passing in blank.items():
                action[name][studio.done] = passing[0]
            return {name: entries.copy() for name, entries in action.items()}

        takes = _filmed(studio, policy, [seed] * studio.num_envs, take)
        return {name: np.stack([each[name] for each in (*takes, blank)]) for name in blank}

    def average(self, array: str, episodes: int) -> Floats:
        """What the rule has bought by each step, as (steps, shops, ...): the mean of its first seeds."""
        if (array, episodes) not in self._averages:
            shops = self._studio.num_envs
            self._studio.begin(0)
            crowd = self._studio.fork(np.repeat(np.arange(shops), episodes))
            levers = levers_of(crowd)

            def take(action: BatchAction) -> Any:
                units = (levers.bought(array, action).T * ~crowd.done).T
                return units.reshape(shops, episodes, *units.shape[1:]).mean(axis=1)

            means = _filmed(crowd, self.rule, list(range(episodes)) * shops, take)
            self._averages[array, episodes] = np.cumsum(means, axis=0)
        return self._averages[array, episodes]

    @cached_property
    def usual(self) -> dict[str, Floats]:
        """What the rule of thumb asks for in a step, as (shops, ...): its mean over seed 0's episode."""
        steps = np.array([task.max_steps for task in self._studio.tasks])[self._studio.scenario_index]
        return {
            name: (np.where(takes == takes[-1], 0.0, takes).sum(axis=0).T / steps).T
            for name, takes in self.record(self.rule, 0).items()
        }


def _filmed(studio: Batch, policy: str, seeds: list[int], take: Callable[[BatchAction], Any]) -> list[Any]:
    """What `take` makes of each of the policy's actions, over an episode on each seed."""
    takes = []

    def recording(sim: Batch) -> Act:
        choose = start(sim.policy(policy), sim)

        def act(obs: Features, action: BatchAction) -> None:
            choose(obs, action)
            takes.append(take(action))

        return act

    studio.begin(seeds)
    studio.rollout(recording)
    return takes
