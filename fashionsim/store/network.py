"""What the store's network knows of each shop: `sim.params`, and what its rules say a campaign costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fashionsim.batch import Batch
from fashionsim.batch.network import Wiring
from fashionsim.kernels.runtime.lanes import padded
from fashionsim.kernels.store.arrays import Known, Params, Seen, State
from fashionsim.kernels.store.network import NETWORK
from fashionsim.kernels.store.outlook import CHEAPEST, Shop
from fashionsim.kernels.store.shoppers import price_for
from fashionsim.store.scenario import Scenario

NOISE, RATE = 0.04, 0.015
_HIGHEST_MARGIN = 99.9
"""In percent. A score that allowed 100 would sell at any price."""


def wiring_of(sim: Batch[Params, Known, State, Seen], scenarios: Sequence[Scenario]) -> Wiring:
    known, weight = sim.params, sim.params.margin_weight[:, None]
    sellers = np.stack([known.cheapest_seller, known.fastest_seller], axis=1)
    chosen = np.arange(len(sellers))[:, None, None], np.arange(len(sim.products)), np.maximum(sellers, 0)
    eta, sold_by = known.mean_eta[chosen], sellers[:, CHEAPEST] >= 0
    bounded = np.minimum(known.demand_score, _HIGHEST_MARGIN * weight)
    socials = [each.settings.social for each in scenarios]
    shop = Shop(
        horizon_days=known.horizon_days,
        commit_days=known.commit_days,
        lag_days=known.lag_days,
        market_rules=known.market_rules,
        new_item_markup=known.new_item_markup,
        margin_weight=known.margin_weight,
        walk_away_score=known.walk_away_score,
        salvage_fraction=known.salvage_fraction,
        posts_per_day=known.posts_per_day,
        half_budget=np.array([social.campaign_half_budget if social else 0.0 for social in socials], float),
        usual_wait=eta[:, CHEAPEST].sum(axis=1) / np.maximum(sold_by.sum(axis=1), 1),
        demand=_in_lanes(np.where(known.market_rules[:, None], bounded, known.demand_score)),
        cost=_in_lanes(known.reference_cost),
        ceiling=_in_lanes(price_for(0.0, bounded, known.reference_cost, weight)),
        topic=_in_lanes(np.where(known.topic < 0, len(scenarios[0].topics), known.topic), np.int32),
        seller=_in_lanes(chosen[2], np.int8),
        offer=_in_lanes(known.offer_price[chosen]),
        eta=_in_lanes(eta),
        upgrade_cost=known.upgrade_cost,
        upgrade_upkeep=known.upgrade_recurring_cost,
        upgrade_satisfaction=known.upgrade_satisfaction,
        upgrade_capacity=known.upgrade_capacity,
    )
    return Wiring(NETWORK, Shop(*(np.array(table, order="C") for table in shop)), NOISE, RATE)


def _in_lanes(rows: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    wide = np.zeros((*rows.shape[:-1], padded(rows.shape[-1])), dtype)
    wide[..., : rows.shape[-1]] = rows
    return wide
