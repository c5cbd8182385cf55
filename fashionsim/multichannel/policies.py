"""The retailer's built-in policies by name, its network's constants, and the planner's search."""

from collections.abc import Iterator

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.network import BoundNetwork
from fashionsim.kernels.multichannel import policies
from fashionsim.kernels.multichannel.arrays import Observation, Params, PublicParams, State
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.kernels.multichannel.network import NETWORK, NetworkParams
from fashionsim.kernels.multichannel.planning import (
    BASE_DEMAND,
    BEST_PRICE,
    ELASTICITY,
    END_COVER,
    EXTRA_DAYS,
    GROUP,
    GROUPS,
    HEADER_SIZE,
    MOVE,
    ORDER,
    PRICE_BUDGET,
    PRICE_LUXURY,
    PRICE_WEIGHT,
    PRODUCT_SIZE,
    PROMOTE,
    PROMOTION_SCALE,
    PROMOTION_WEIGHT,
    ROUTINE,
    SAFETY,
    SIZE,
    TRIAL_DAY,
    WAIT,
    follow_plan,
)
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.multichannel.scenario import Scenario
from fashionsim.policies.conventions import RowPolicy
from fashionsim.policies.learned import shipped
from fashionsim.policies.lookup import BuiltInPolicy
from fashionsim.policies.planner import Decision, HalvingStage, Planner, Strategy

_SIZES = {
    ORDER: (1.5, 4.0, 8.0),
    PROMOTE: (6.0, 14.0),
    PRICE_LUXURY: (0.8, 1.5),
    PRICE_BUDGET: (0.75, 1.25, 2.0),
    WAIT: (0.0,),
}
"""The sizes tried for each move: days of demand, tenths of the promotion scale, or a factor on the price."""
_ROUTINE = {
    SAFETY: 1.4,
    EXTRA_DAYS: 4.0,
    END_COVER: 0.9,
    PROMOTION_WEIGHT: 2.0,
    PRICE_WEIGHT: 12.0,
}
_ELIMINATION = (
    HalvingStage(rollouts=4, keep=6),
    HalvingStage(rollouts=10, keep=2),
    HalvingStage(rollouts=30, keep=1),
)
_DAYS_AHEAD = 30
_END_COVER_AT_COST = 2.0
"""With `stock_at_cost` a unit left at the end costs only its holding, so the last orders are larger."""


_NOISE, _LEARNING_RATE = 0.04, 0.012
"""The perturbation size and the learning rate with which evolution strategies train the network.

With half the noise, training can fail to find that prices are worth a day's action.
"""


def built_in_policies() -> dict[str, BuiltInPolicy]:
    return {
        "pass": RowPolicy(do_nothing),
        "random": RowPolicy(policies.act_at_random),
        "heuristic": RowPolicy(policies.restock, _stock_at_cost),
        "planner": Planner(RetailStrategy),
        "learned": shipped(Scenario.environment),
    }


def _stock_at_cost(sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    """Return the heuristic's memory. The flag is not in `sim.params`, whose fields are network inputs."""
    by_scenario: Floats = sim.kernel_params.terms["stock_at_cost"]
    return by_scenario[sim.scenario_index, None]


def bind_network(sim: Batch[Params, PublicParams, State, Observation]) -> BoundNetwork:
    tables = (*sim.params, sim.kernel_params.promotion_scale, sim.kernel_params.terms["stock_at_cost"])
    return BoundNetwork(
        NETWORK, NetworkParams._make(np.array(table, order="C") for table in tables), _NOISE, _LEARNING_RATE
    )


class RetailStrategy(Strategy):
    """The retailer's part of the planner, which looks 30 days ahead.

    Its candidates are waiting, and a few sizes of order, price and promotion for each product group.
    """

    def __init__(self, sim: Batch[Params, PublicParams, State, Observation]) -> None:
        self.base_policy = follow_plan
        self.initial_plans = _opening_plans(sim.kernel_params)
        groups = range(min(GROUPS, len(sim.products)))
        trials = [(move, group, size) for group in groups for move, sizes in _SIZES.items() for size in sizes]
        self._trials = np.array([(ROUTINE, 0, 0.0), *trials])

    def decisions(self, step: int) -> Iterator[Decision]:
        yield Decision(self._moves, _ELIMINATION, _DAYS_AHEAD)

    def max_candidates(self) -> int:
        return len(self._trials)

    def value(self, branches: Batch[Params, PublicParams, State, Observation], profit: Floats) -> Floats:
        """Return the profit plus the goods at cost, which count until the episode ends."""
        if branches.done.all():
            return profit
        obs, scenarios = branches.split(branches.current_obs()), branches.scenario_index
        units = obs.inventory + branches.params.reliability[scenarios, None] * obs.pending
        # With `stock_at_cost` the profit already counts the goods, and open orders as if all would arrive.
        counted = branches.kernel_params.terms["stock_at_cost"][scenarios, None]
        units = units - counted * (obs.inventory + obs.pending)
        return np.asarray(
            profit + ~branches.done * (units * branches.params.unit_cost[scenarios]).sum(axis=1)
        )

    def _moves(self, obs: Observation, plans: Floats) -> Floats:
        candidates = np.repeat(plans[:, None], len(self._trials), axis=1)
        candidates[:, :, TRIAL_DAY] = obs.day[:, None]
        candidates[:, :, [MOVE, GROUP, SIZE]] = self._trials
        return candidates


def _opening_plans(params: Params) -> Floats:
    header = np.zeros((len(params.unit_cost), HEADER_SIZE))
    header[:, list(_ROUTINE)] = list(_ROUTINE.values())
    header[params.terms["stock_at_cost"], END_COVER] = _END_COVER_AT_COST
    # With one action a day and many products, few days can be spared from ordering, and orders must last.
    crowding = max(1.0, params.unit_cost.shape[1] / GROUPS)
    header[:, EXTRA_DAYS] *= crowding
    header[:, [PRICE_WEIGHT, PROMOTION_WEIGHT]] /= crowding**2
    entries = np.zeros((*params.unit_cost.shape, PRODUCT_SIZE))
    entries[..., ELASTICITY] = params.elasticity
    entries[..., PROMOTION_SCALE] = params.promotion_scale
    entries[..., BASE_DEMAND : BASE_DEMAND + 2] = params.base_demand
    # The monopolist's price under constant elasticity; where demand is inelastic, the highest allowed.
    power, cost = (
        ELASTIC_POWER * params.elasticity,
        params.unit_cost / np.maximum(params.terms["reliability"], 1e-9)[:, None],
    )
    best = np.where(power > 1.0, cost * power / np.maximum(power - 1.0, 1e-9), np.inf)
    entries[..., BEST_PRICE : BEST_PRICE + 2] = best.clip(params.min_price, params.max_price)[..., None]
    return np.concatenate([header, entries.reshape(len(header), -1)], axis=1)
