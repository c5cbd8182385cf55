"""The policy that the planner simulates: one trial move today, and a fixed routine after it.

Its memory is a plan: `HEADER_SIZE` numbers, then `PRODUCT_SIZE` for each product. Unlike the other policies,
it is given the true demand rates, elasticities and promotion scales.
"""

import math

from fashionsim.kernels.luck import Key
from fashionsim.kernels.multichannel.arrays import (
    LUXURY,
    Action,
    Observation,
    PublicParams,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_RETENTION, MAX_LIFT, demand_at
from fashionsim.kernels.multichannel.policies import spendable_cash, storage_left, units_affordable
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.jit import Floats, stage

TRIAL_DAY, MOVE, GROUP, SIZE, SAFETY, EXTRA_DAYS, END_COVER, PROMOTION_WEIGHT, PRICE_WEIGHT = range(9)
HEADER_SIZE = 9
ELASTICITY, PROMOTION_SCALE, BASE_DEMAND, BEST_PRICE, CACHED_PRICE, CACHED_DEMAND, PRODUCT_SIZE = (
    0,
    1,
    2,
    4,
    6,
    8,
    10,
)
"""Positions in a product's part of the plan. All but the first two hold a number for each segment."""
PRICE_LUXURY, PRICE_BUDGET, ORDER, PROMOTE, WAIT, ROUTINE = range(6)
"""The kinds of move. A price move's number is also its segment."""
GROUPS = 4
"""A trial is for every fourth product, or without `bundle` for one of those, in turn."""


@stage
def follow_plan(obs: Observation, params: PublicParams, action: Action, plan: Floats, draws: Key) -> None:
    """Make the plan's trial move on its day, and otherwise the routine's moves in order of urgency."""
    products, cash = len(obs.inventory), spendable_cash(obs)
    trial = int(plan[MOVE]) if obs.day == plan[TRIAL_DAY] else ROUTINE
    group = int(plan[GROUP])
    most_urgency, best_product, best_move, best_amount = 0.0, 0, WAIT, 0.0
    in_turn = group + GROUPS * (int(obs.day) % max((products - group + GROUPS - 1) // GROUPS, 1))
    for product in range(products):
        entries = plan[HEADER_SIZE + PRODUCT_SIZE * product : HEADER_SIZE + PRODUCT_SIZE * (product + 1)]
        rate, margin = _demand_and_margin(obs, params, product, entries)
        scale = entries[PROMOTION_SCALE]
        on_trial = trial != ROUTINE and (product % GROUPS == group if params.bundle else product == in_turn)
        for move in range(WAIT):
            if on_trial and move == trial:
                amount, urgency = _trial_amount(obs, params, product, move, plan[SIZE], rate, scale), math.inf
            elif (on_trial and trial == WAIT) or (trial != ROUTINE and not params.bundle):
                continue
            elif move == ORDER:
                amount, urgency = _reorder(obs, params, product, plan, rate, margin, scale)
            elif move == PROMOTE:
                amount, urgency = _promotion(obs, params, product, rate, margin, scale)
                urgency *= plan[PROMOTION_WEIGHT]
            else:
                amount, urgency = _repricing(obs, params, product, move, entries)
                urgency *= plan[PRICE_WEIGHT]
            if params.bundle and urgency > 0.0:
                cash -= _write_move(
                    params, action, product, move, amount, storage_left(obs, params, product), cash
                )
            elif urgency > most_urgency:
                most_urgency, best_product, best_move, best_amount = urgency, product, move, amount
    _write_move(
        params, action, best_product, best_move, best_amount, storage_left(obs, params, best_product), cash
    )


@stage
def _demand_and_margin(
    obs: Observation, params: PublicParams, product: int, entries: Floats
) -> tuple[float, float]:
    """Return the daily demand at today's prices before any promotion, and the margin on it."""
    rate = margin = 0.0
    for segment in range(2):
        price = _price(obs, product, segment)
        if price != entries[CACHED_PRICE + segment]:  # a power is slow, and prices seldom move
            entries[CACHED_PRICE + segment] = price
            entries[CACHED_DEMAND + segment] = demand_at(
                entries[BASE_DEMAND + segment],
                price,
                params.opening_price[product, segment],
                entries[ELASTICITY],
            )
        rate += entries[CACHED_DEMAND + segment]
        margin += entries[CACHED_DEMAND + segment] * (price - _landed_cost(params, product))
    return rate, margin


@stage
def _reorder(
    obs: Observation,
    params: PublicParams,
    product: int,
    plan: Floats,
    rate: float,
    margin: float,
    scale: float,
) -> tuple[float, float]:
    days_left, lead = params.horizon - float(obs.day), params.lead_mean[product]
    if margin <= 0.0 or days_left <= lead:
        return 0.0, 0.0
    # Promotions lift a line that earns well.
    rate *= 1.0 + MAX_LIFT * max(0.0, 1.0 - scale / margin) * (1.0 if params.bundle else 0.5)
    position = float(obs.inventory[product]) + params.reliability * obs.pending[product]
    to_the_end = plan[END_COVER] * rate * days_left
    deviation = math.sqrt(rate * (lead + 1.0) + (rate * params.lead_spread[product]) ** 2)
    reorder_point = min(rate * (lead + 1.0) + plan[SAFETY] * deviation, to_the_end)
    if position >= reorder_point:
        return 0.0, 0.0
    extra = 0.0 if params.bundle else rate * plan[EXTRA_DAYS]
    if params.order_fee > 0.0:  # the economic order quantity
        extra = max(extra, math.sqrt(2.0 * params.order_fee * rate / max(params.holding_cost[product], 1e-9)))
    quantity = shortfall(min(reorder_point + extra, to_the_end), position, rate * lead)
    if quantity < 0.5 or quantity * margin / rate <= params.order_fee:
        return 0.0, 0.0
    return quantity, margin * min(reorder_point - position, quantity) / rate


@stage
def _promotion(
    obs: Observation, params: PublicParams, product: int, rate: float, margin: float, scale: float
) -> tuple[float, float]:
    """Top up goodwill to where the last unit spent just pays for itself, if there is stock to sell."""
    days = min(1.0 / (1.0 - GOODWILL_RETENTION), 0.8 * (params.horizon - float(obs.day)))
    stock = float(obs.inventory[product]) + (
        obs.pending[product] if params.lead_mean[product] <= 1.0 else 0.0
    )
    gain = MAX_LIFT * margin * days
    if gain <= scale or stock < rate * min(days, params.lead_mean[product] + 1.0):
        return 0.0, 0.0
    spend = scale * math.log(gain / scale) - obs.goodwill[product]
    return spend, max(spend, 0.0) ** 2 / (2.0 * scale)


@stage
def _repricing(
    obs: Observation, params: PublicParams, product: int, segment: int, entries: Floats
) -> tuple[float, float]:
    """Move a price that is still at its opening value. One that a trial has moved is left alone."""
    opening, best = params.opening_price[product, segment], entries[BEST_PRICE + segment]
    if abs(_price(obs, product, segment) - opening) > 1e-6 * opening or abs(best - opening) < 1e-3 * opening:
        return 0.0, 0.0
    return best, entries[BASE_DEMAND + segment] * (best - opening) ** 2 / best


@stage
def _trial_amount(
    obs: Observation, params: PublicParams, product: int, move: int, size: float, rate: float, scale: float
) -> float:
    """Convert a trial's size: days of demand, a factor on the price, or tenths of a promotion scale."""
    if move == ORDER:
        return size * rate
    return size * (scale / 10.0) if move == PROMOTE else size * _price(obs, product, move)


@stage
def _write_move(
    params: PublicParams,
    action: Action,
    product: int,
    move: int,
    amount: float,
    free_storage: int,
    cash: float,
) -> float:
    """Write the nearest move that the rules allow, and return its cost."""
    if move == ORDER:
        cost = params.unit_cost[product]
        quantity = min(int(min(amount + 0.5, free_storage)), units_affordable(cost, cash - params.order_fee))
        action.order_quantity[product] = quantity
        return float(quantity * cost + params.order_fee) if quantity else 0.0
    if move == PROMOTE:
        action.promotion[product] = spend = max(min(amount, 0.5 * cash), 0.0)
        return spend
    if move != WAIT:
        action.price[product, move] = min(max(amount, params.min_price[product]), params.max_price[product])
    return 0.0


@stage
def _price(obs: Observation, product: int, segment: int) -> float:
    return float(obs.prices_luxury[product] if segment == LUXURY else obs.prices_budget[product])


@stage
def _landed_cost(params: PublicParams, product: int) -> float:
    """Return the cost per unit that arrives, since the supplier does not refund lost orders."""
    return float(params.unit_cost[product] / max(params.reliability, 1e-9))
