"""The `planner` policy: try candidate decisions on forked branches, and take the one that earns most."""

from typing import TYPE_CHECKING

import numpy as np

from fashionsim.batch import Batch, BatchAction, RowPolicy
from fashionsim.kernels.jit import Features
from fashionsim.planner.search import Strategy, best_plans

if TYPE_CHECKING:
    from fashionsim.batch.policy import Act

__all__ = ["planner"]


def planner(sim: Batch) -> "Act":
    strategy = strategy_for(sim)
    follow = RowPolicy(strategy.follow)
    plans = strategy.opening[sim.scenario_index]

    def act(obs: Features, action: BatchAction) -> None:
        starting = sim.steps_taken == 0
        plans[starting] = strategy.opening[sim.scenario_index[starting]]
        playing = np.flatnonzero(~sim.done)
        plans[playing] = best_plans(sim, strategy, playing, obs[playing], plans[playing])
        sim.decide(follow, obs, action, plans)

    return act


def strategy_for(sim: Batch) -> Strategy:
    if sim.tasks[0].environment == "store":
        from fashionsim.planner.store import StoreStrategy

        return StoreStrategy(sim)
    from fashionsim.planner.multichannel import RetailStrategy

    return RetailStrategy(sim)
