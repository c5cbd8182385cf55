"""The retailer's built-in policies: the rules by name, the network's inputs and the planner's trials."""

from collections.abc import Iterator

import numpy as np

from fashionsim.batch.batch import Batch
from fashionsim.batch.network import BoundNetwork
from fashionsim.kernels.multichannel import policies
from fashionsim.kernels.multichannel.arrays import Observation, Params, PublicParams, State
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.kernels.multichannel.network import NETWORK, NetworkParams
from fashionsim.kernels.multichannel.policies import (
    BASE_DEMAND,
    BEST_PRICE,
    ELASTICITY,
    END_COVER,
    EXTRA_DAYS,
    GROUP,
    GROUPS,
    HEADER,
    MOVE,
    NOTES,
    ORDER,
    PRICE_BUDGET,
    PRICE_LUXURY,
    PRICE_WEIGHT,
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
from fashionsim.policies.planner import Heat, Planner, Round, Strategy

_SIZES = {
    ORDER: (1.5, 4.0, 8.0),
    PROMOTE: (6.0, 14.0),
    PRICE_LUXURY: (0.8, 1.5),
    PRICE_BUDGET: (0.75, 1.25, 2.0),
    WAIT: (0.0,),
}
_ROUTINE = {
    SAFETY: 1.4,
    EXTRA_DAYS: 4.0,
    END_COVER: 0.9,
    PROMOTION_WEIGHT: 2.0,
    PRICE_WEIGHT: 12.0,
}
_HEATS = (Heat(futures=4, keep=6), Heat(futures=10, keep=2), Heat(futures=30, keep=1))
_DAYS_AHEAD = 30
_END_COVER_AT_COST = 2.0
"""Where stock keeps its worth, a unit left at the end has cost only its holding."""


class RetailStrategy(Strategy):
    def __init__(self, sim: Batch[Params, PublicParams, State, Observation]) -> None:
        self.follow = follow_plan
        self.opening = _opening_plans(sim.kernel_params)
        groups = range(min(GROUPS, len(sim.products)))
        trials = [(move, group, size) for group in groups for move, sizes in _SIZES.items() for size in sizes]
        self._trials = np.array([(ROUTINE, 0, 0.0), *trials])

    def rounds(self, step: int) -> Iterator[Round]:
        yield Round(self._moves, _HEATS, _DAYS_AHEAD)

    def most_candidates(self) -> int:
        return len(self._trials)

    def worth(self, branches: Batch[Params, PublicParams, State, Observation], profit: Floats) -> Floats:
        """Goods count at cost until the episode ends."""
        if branches.done.all():
            return profit
        seen, shops = branches.split(branches.current_obs()), branches.scenario_index
        units = seen.inventory + branches.params.reliability[shops, None] * seen.pending
        # Such a task's profit has them already, and open orders as if all would come.
        counted = branches.kernel_params.terms["stock_at_cost"][shops, None]
        units = units - counted * (seen.inventory + seen.pending)
        return np.asarray(profit + ~branches.done * (units * branches.params.unit_cost[shops]).sum(axis=1))

    def _moves(self, seen: Observation, plans: Floats) -> Floats:
        candidates = np.repeat(plans[:, None], len(self._trials), axis=1)
        candidates[:, :, TRIAL_DAY] = seen.day[:, None]
        candidates[:, :, [MOVE, GROUP, SIZE]] = self._trials
        return candidates


def _opening_plans(shops: Params) -> Floats:
    header = np.zeros((len(shops.unit_cost), HEADER))
    header[:, list(_ROUTINE)] = list(_ROUTINE.values())
    header[shops.terms["stock_at_cost"], END_COVER] = _END_COVER_AT_COST
    # With one action a day and many products, few days can be spared from ordering, and orders must last.
    crowding = max(1.0, shops.unit_cost.shape[1] / GROUPS)
    header[:, EXTRA_DAYS] *= crowding
    header[:, [PRICE_WEIGHT, PROMOTION_WEIGHT]] /= crowding**2
    notes = np.zeros((*shops.unit_cost.shape, NOTES))
    notes[..., ELASTICITY] = shops.elasticity
    notes[..., PROMOTION_SCALE] = shops.promotion_scale
    notes[..., BASE_DEMAND : BASE_DEMAND + 2] = shops.base_demand
    # The monopolist's price under constant elasticity; where demand is inelastic, the highest allowed.
    power, cost = (
        ELASTIC_POWER * shops.elasticity,
        shops.unit_cost / np.maximum(shops.terms["reliability"], 1e-9)[:, None],
    )
    best = np.where(power > 1.0, cost * power / np.maximum(power - 1.0, 1e-9), np.inf)
    notes[..., BEST_PRICE : BEST_PRICE + 2] = best.clip(shops.min_price, shops.max_price)[..., None]
    return np.concatenate([header, notes.reshape(len(header), -1)], axis=1)


def _stock_at_cost(sim: Batch[Params, PublicParams, State, Observation]) -> Floats:
    """It stays out of `sim.params`, whose fields are a trained network's inputs."""
    by_scenario: Floats = sim.kernel_params.terms["stock_at_cost"]
    return by_scenario[sim.scenario_index, None]


_UNTRAINED: dict[str, BuiltInPolicy] = {
    "pass": RowPolicy(do_nothing),
    "random": RowPolicy(policies.act_at_random),
    "heuristic": RowPolicy(policies.restock, _stock_at_cost),
    "planner": Planner(RetailStrategy),
}


def built_in_policies() -> dict[str, BuiltInPolicy]:
    return _UNTRAINED | {"learned": shipped(Scenario.environment)}


_NOISE, _RATE = 0.04, 0.012
"""With half the noise, training can fail to find that prices are worth a day's action."""


def bind_network(sim: Batch[Params, PublicParams, State, Observation]) -> BoundNetwork:
    tables = (*sim.params, sim.kernel_params.promotion_scale, sim.kernel_params.terms["stock_at_cost"])
    return BoundNetwork(NETWORK, NetworkParams._make(np.array(table, order="C") for table in tables), _NOISE, _RATE)
