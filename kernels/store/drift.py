"""Sellers whose prices and delays drift, and how the built-in policies follow today's quotes.

Each seller has two levels, which are independent AR(1) processes with a standard normal distribution. One
scales all of its prices, and the other delays all of its deliveries. A store with no drift has no drifting
sellers, so its arrays for them are empty and none of this runs.
"""

import math
from typing import Any

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.jit import Record, stage
from fashionsim.kernels.store.arrays import DRIFT_STREAM, SELLERS, Action, Observation, Params, State
from fashionsim.kernels.store.limits import MAX_QUANTITY

PRICE, DELAY = range(2)
_WAITING_COST, _RUSHED_WAITING_COST = 0.004, 0.04
"""What a policy counts for each day of lead time, as a share of the price."""


@stage
def has_drift(params: Params) -> bool:
    return len(params.price_drift) > 0


@stage
def update_levels(params: Params, state: State, correlation: float) -> None:
    """Draw today's levels, which have this correlation with the last."""
    draws = luck.stream(state.clock.key, state.ledger.day, DRIFT_STREAM)
    for level in (PRICE, DELAY):
        for seller in range(SELLERS):
            shock = math.sqrt(1.0 - correlation * correlation) * luck.normal(draws, level * SELLERS + seller)
            state.drift[level, seller] = correlation * state.drift[level, seller] + shock


@stage
def price_factor(params: Params, state: State, seller: int) -> float:
    return math.exp(params.price_drift[seller] * state.drift[PRICE, seller])


@stage
def extra_days(params: Params, state: State, seller: int) -> int:
    return int(params.delay_drift[seller] * max(state.drift[DELAY, seller], 0.0) + 0.5)


@stage
def apply_quotes(params: Params, state: State, orders: Record) -> float:
    """Move new orders from their list terms to today's. Returns their cost."""
    bill = 0.0
    for at in range(len(orders)):
        order = orders[at]
        order.price *= price_factor(params, state, order.seller)
        order.due_day += extra_days(params, state, order.seller)
        bill += order.quantity * order.price
    return bill


@stage
def follow_quotes(obs: Observation, params: Any, action: Action) -> None:
    """Adapt orders that a policy planned on the list terms to today's quotes.

    Each goes to the seller that is now best for its price and lead time, and covers the sales of any longer
    wait. All shrink in proportion if cash is short. `params` is `PublicParams` or `NetworkParams`.
    """
    if not len(obs.price_factor):
        return
    bill = 0.0
    for sku in range(len(action.seller)):
        if action.order_quantity[sku] > 0:
            planned = action.seller[sku]
            cost = _WAITING_COST if planned == params.cheapest_seller[sku] else _RUSHED_WAITING_COST
            seller = _best_seller(obs, params, sku, cost)
            longer = (
                params.mean_eta[sku, seller] + float(obs.extra_days[seller]) - params.mean_eta[sku, planned]
            )
            units = action.order_quantity[sku] + longer * float(obs.sold[sku]) / params.commit_days
            action.order_quantity[sku], action.seller[sku] = int(min(max(units, 0.0), MAX_QUANTITY)), seller
            bill += (
                action.order_quantity[sku] * params.offer_price[sku, seller] * float(obs.price_factor[seller])
            )
    cash = _cash_for_stock(obs, params, action)
    if bill > cash:
        for sku in range(len(action.seller)):
            action.order_quantity[sku] = int(action.order_quantity[sku] * (cash / bill))


@stage
def _best_seller(obs: Observation, params: Any, sku: int, waiting_cost: float) -> int:
    best, lowest = 0, math.inf
    for seller in range(SELLERS):
        wait = params.mean_eta[sku, seller] + float(obs.extra_days[seller])
        cost = params.offer_price[sku, seller] * float(obs.price_factor[seller]) * (1.0 + waiting_cost * wait)
        if 0.0 < cost < lowest:
            best, lowest = seller, cost
    return best


@stage
def _cash_for_stock(obs: Observation, params: Any, action: Action) -> float:
    """The bank, less the step's expenses and what the action spends on upgrades and campaigns."""
    daily, spent = float(obs.daily_expense) + float(obs.recurring_cost), 0.0
    for upgrade in range(len(action.activate)):
        if action.activate[upgrade]:
            spent += params.upgrade_cost[upgrade]
            daily += params.upgrade_recurring_cost[upgrade]
    for topic in range(len(action.campaign_budget)):
        spent += action.campaign_budget[topic]
    return float(max(float(obs.bank) * (1.0 - 2.0 * ROUNDING) - params.commit_days * daily - spent, 0.0))
