"""The retailer's rule-based policies. Each maps one observation and the public parameters to an action."""

import math
from typing import NamedTuple

from fashionsim.kernels import luck
from fashionsim.kernels.luck import Key
from fashionsim.kernels.multichannel.arrays import (
    BUDGET,
    LUXURY,
    MAX_AMOUNT,
    Action,
    Observation,
    PublicParams,
)
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.jit import Floats, stage

# Observations are float32, so cash and large stocks may show a little off.
_ROUNDING = 2.0**-22
_LARGEST_PROMOTION = 0.05
"""The largest share of its cash that the random policy spends on a promotion."""


class OrderAdjustment(NamedTuple):
    """How far an order departs from the heuristic's."""

    forecast: float  # a factor on the demand
    safety: float  # standard deviations more
    batch: float  # a factor on the days that an order lasts


@stage
def act_at_random(obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: Key) -> None:
    """Take one of the five actions with a random legal amount, or with `bundle` one for every product."""
    products = len(obs.inventory)
    num_actions = products if params.bundle else 1
    cash_each = spendable_cash(obs) / num_actions
    for number in range(num_actions):
        key = luck.fold(draws, number)
        product = number if params.bundle else int(luck.uniform(key, 0) * products)
        kind, size, side = int(luck.uniform(key, 1) * 5), luck.uniform(key, 2), luck.uniform(key, 3)
        if kind == 0:
            low, high = params.min_price[product], params.max_price[product]
            action.price[product, int(side * 2)] = low + size * (high - low)
        elif kind == 1:
            most = min(
                storage_left(obs, params, product),
                units_affordable(params.unit_cost[product], cash_each - params.order_fee),
            )
            action.order_quantity[product] = math.ceil(size * most)
        elif kind == 2:
            units = int(size * (1.0 - _ROUNDING) * (float(obs.inventory[product]) + 1.0))
            luxury = int(side * (units + 1))
            action.reserve[product, LUXURY], action.reserve[product, BUDGET] = luxury, units - luxury
        elif kind == 3:
            action.promotion[product] = min(size * _LARGEST_PROMOTION * cash_each, MAX_AMOUNT)


@stage
def restock(obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: Key) -> None:
    """Order up to the demand expected before the next order could come, plus a safety stock.

    Without `bundle` it orders the one product that will run out first. When cash is short, every order
    shrinks alike. `memory` holds the task's `stock_at_cost`.
    """
    products, bill, best, most_urgent = len(obs.inventory), 0.0, -1, 0.0
    for product in range(products):
        quantity, urgency = reorder(obs, params, product, memory[0] > 0.0, OrderAdjustment(1.0, 0.0, 1.0))
        if quantity > 0 and (params.bundle or urgency > most_urgent):
            if not params.bundle and best >= 0:
                action.order_quantity[best], bill = 0, 0.0
            action.order_quantity[product], best, most_urgent = quantity, product, urgency
            bill += quantity * params.unit_cost[product] + params.order_fee
    fit_to_cash(obs, params, action, bill)


@stage
def fit_to_cash(obs: Observation, params: PublicParams, action: Action, bill: float) -> float:
    """Scale the orders down in proportion if their bill is too high. Returns the cash left."""
    cash = spendable_cash(obs)
    if bill <= cash:
        return cash - bill
    share = cash / bill
    for product in range(len(obs.inventory)):
        cost, wanted = params.unit_cost[product], math.ceil(share * action.order_quantity[product])
        action.order_quantity[product] = quantity = min(
            wanted, units_affordable(cost, cash - params.order_fee)
        )
        if quantity > 0:
            cash -= quantity * cost + params.order_fee
    return cash


@stage
def reorder(
    obs: Observation, params: PublicParams, product: int, at_cost: bool, adjustment: OrderAdjustment
) -> tuple[int, float]:
    """Return how many units to order, and how urgently."""
    rate, lead = adjustment.forecast * obs.average_demand[product], params.lead_mean[product]
    days_left = params.horizon - float(obs.day)
    # The underage cost, allowing for orders that are paid for and never arrive.
    gain = (mean_price(obs, product) + params.stockout_penalty) * params.reliability - params.unit_cost[
        product
    ]
    if days_left <= lead or gain <= 0.0:
        return 0, 0.0
    stock = float(obs.inventory[product])
    if obs.day == 0 and not params.bundle and len(obs.inventory) > 1:
        # No demand has been seen yet, but products queue for one action a day: start with the lowest stock.
        return min(int(2.0 * adjustment.forecast * stock), storage_left(obs, params, product)), 1.0 / (
            stock + 1.0
        )
    if rate <= 0.0:
        return 0, 0.0

    holding, gap = params.holding_cost[product], days_between_orders(params)
    cycle = gap
    if params.order_fee > 0.0:  # the economic order quantity, in days
        cycle = max(gap, math.sqrt(2.0 * params.order_fee / (rate * holding))) if holding > 0.0 else days_left
    position = stock + params.reliability * obs.pending[product]
    if position >= _order_up_to_level(obs, params, product, lead + gap, gain, at_cost, adjustment):
        return 0, 0.0
    level = _order_up_to_level(
        obs, params, product, lead + adjustment.batch * cycle, gain, at_cost, adjustment
    )
    wanted = shortfall(level, position, rate * lead)
    quantity = int(min(max(wanted + 0.5, 0.0), storage_left(obs, params, product)))
    return quantity if quantity * gain > params.order_fee else 0, rate / (position + 1.0)


@stage
def _order_up_to_level(
    obs: Observation,
    params: PublicParams,
    product: int,
    wanted_days: float,
    gain: float,
    at_cost: bool,
    adjustment: OrderAdjustment,
) -> float:
    """Return the newsvendor level for `wanted_days`, with a logistic approximation of the normal quantile."""
    rate, days_left = adjustment.forecast * obs.average_demand[product], params.horizon - float(obs.day)
    days, lead_deviation = min(wanted_days, days_left), params.lead_spread[product]
    # The overage cost: holding, and the unit's cost if it is unsold at the end and counts for nothing.
    unsold = 0.0 if at_cost else math.exp(-(days_left - days) * math.sqrt(rate / days))
    loss = (
        params.holding_cost[product] * (days - params.lead_mean[product]) + unsold * params.unit_cost[product]
    )
    safety = min(math.log(gain / loss) / 1.7, 3.0) if loss > 0.0 else 3.0
    # Demand varies, its rate is only an estimate, and orders come late or never.
    variance = rate * days * (1.0 + days / obs.day)
    variance += (
        (1.0 - unsold) * rate * rate * (lead_deviation * lead_deviation + days * (1.0 - params.reliability))
    )
    return float(rate * days + (safety + adjustment.safety) * math.sqrt(variance))


@stage
def days_between_orders(params: PublicParams) -> float:
    """Return the review period. Without `bundle`, products take turns to be ordered."""
    return 1.0 if params.bundle else float(len(params.unit_cost))


@stage
def luxury_share(obs: Observation, product: int) -> float:
    luxury, budget = float(obs.recent_demand_luxury[product]), float(obs.recent_demand_budget[product])
    return luxury / (luxury + budget) if luxury + budget > 0.0 else 0.0


@stage
def mean_price(obs: Observation, product: int) -> float:
    luxury = luxury_share(obs, product)
    return float(luxury * obs.prices_luxury[product] + (1.0 - luxury) * obs.prices_budget[product])


@stage
def spendable_cash(obs: Observation) -> float:
    return max(float(obs.cash) * (1.0 - _ROUNDING), 0.0)


@stage
def units_affordable(unit_cost: float, cash: float) -> int:
    if cash < 0.0:
        return 0
    return int(min(cash / unit_cost, 1e9)) if unit_cost > 0.0 else 10**9


@stage
def storage_left(obs: Observation, params: PublicParams, product: int) -> int:
    limit = params.max_inventory[product]
    return max(int(limit - obs.inventory[product] - obs.pending[product]) - int(limit * _ROUNDING), 0)
