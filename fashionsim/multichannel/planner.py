"""What the planner tries for the multi-channel retailer: each day, every sensible move."""

from collections.abc import Iterator

import numpy as np

from fashionsim.batch import Batch
from fashionsim.kernels.multichannel import planning
from fashionsim.kernels.multichannel.arrays import Known, Params, Seen, State
from fashionsim.kernels.multichannel.elasticity import ELASTIC_POWER
from fashionsim.kernels.multichannel.planning import ORDER, PRICE_BUDGET, PRICE_LUXURY, PROMOTE, ROUTINE, WAIT
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.planner.search import Heat, Round, Strategy

_SIZES = {
    ORDER: (1.5, 4.0, 8.0),
    PROMOTE: (6.0, 14.0),
    PRICE_LUXURY: (0.8, 1.5),
    PRICE_BUDGET: (0.75, 1.25, 2.0),
    WAIT: (0.0,),
}
_ROUTINE = {
    planning.SAFETY: 1.4,
    planning.EXTRA_DAYS: 4.0,
    planning.END_COVER: 0.9,
    planning.PROMOTION_WEIGHT: 2.0,
    planning.PRICE_WEIGHT: 12.0,
}
_HEATS = (Heat(futures=4, keep=6), Heat(futures=10, keep=2), Heat(futures=30, keep=1))
_DAYS_AHEAD = 30
_END_COVER_AT_COST = 2.0
"""Where stock keeps its worth, a unit left at the end has cost only its holding."""


class RetailStrategy(Strategy):
    def __init__(self, sim: Batch[Params, Known, State, Seen]) -> None:
        self.follow = planning.follow_plan
        self.opening = _opening_plans(sim.kernel_params)
        groups = range(min(planning.GROUPS, len(sim.products)))
        trials = [(move, group, size) for group in groups for move, sizes in _SIZES.items() for size in sizes]
        self._trials = np.array([(ROUTINE, 0, 0.0), *trials])

    def rounds(self, step: int) -> Iterator[Round]:
        yield Round(self._moves, _HEATS, _DAYS_AHEAD)

    def most_candidates(self) -> int:
        return len(self._trials)

    def worth(self, branches: Batch[Params, Known, State, Seen], profit: Floats) -> Floats:
        """Goods count at cost until the episode ends."""
        if branches.done.all():
            return profit
        seen, shops = branches.split(branches.current_obs()), branches.scenario_index
        units = seen.inventory + branches.params.reliability[shops, None] * seen.pending
        # Such a task's profit has them already, and open orders as if all would come.
        counted = branches.kernel_params.terms["stock_at_cost"][shops, None]
        units = units - counted * (seen.inventory + seen.pending)
        return np.asarray(profit + ~branches.done * (units * branches.params.unit_cost[shops]).sum(axis=1))

    def _moves(self, seen: Seen, plans: Floats) -> Floats:
        candidates = np.repeat(plans[:, None], len(self._trials), axis=1)
        candidates[:, :, planning.TRIAL_DAY] = seen.day[:, None]
        candidates[:, :, [planning.MOVE, planning.GROUP, planning.SIZE]] = self._trials
        return candidates


def _opening_plans(shops: Params) -> Floats:
    header = np.zeros((len(shops.unit_cost), planning.HEADER))
    header[:, list(_ROUTINE)] = list(_ROUTINE.values())
    header[shops.terms["stock_at_cost"], planning.END_COVER] = _END_COVER_AT_COST
    # With one action a day and many products, few days can be spared from ordering, and orders must last.
    crowding = max(1.0, shops.unit_cost.shape[1] / planning.GROUPS)
    header[:, planning.EXTRA_DAYS] *= crowding
    header[:, [planning.PRICE_WEIGHT, planning.PROMOTION_WEIGHT]] /= crowding**2
    notes = np.zeros((*shops.unit_cost.shape, planning.NOTES))
    notes[..., planning.ELASTICITY] = shops.elasticity
    notes[..., planning.PROMOTION_SCALE] = shops.promotion_scale
    notes[..., planning.BASE_DEMAND : planning.BASE_DEMAND + 2] = shops.base_demand
    # The monopolist's price under constant elasticity; where demand is inelastic, the highest allowed.
    power, cost = (
        ELASTIC_POWER * shops.elasticity,
        shops.unit_cost / np.maximum(shops.terms["reliability"], 1e-9)[:, None],
    )
    best = np.where(power > 1.0, cost * power / np.maximum(power - 1.0, 1e-9), np.inf)
    notes[..., planning.BEST_PRICE : planning.BEST_PRICE + 2] = best.clip(shops.min_price, shops.max_price)[
        ..., None
    ]
    return np.concatenate([header, notes.reshape(len(header), -1)], axis=1)
