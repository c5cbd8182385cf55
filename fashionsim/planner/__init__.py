"""The `planner` policy: try candidate decisions on forked branches, and take the one that earns most."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashionsim.batch import Batch, BatchAction, RowPolicy
from fashionsim.batch.policy import Act
from fashionsim.kernels.runtime.jit import Features
from fashionsim.planner.search import Strategy, best_plans

__all__ = ["Planner", "planner"]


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
