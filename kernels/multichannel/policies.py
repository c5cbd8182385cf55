"""The built-in policies. Each reads one observation and what a shopkeeper would know."""

import math
from typing import NamedTuple

from fashionsim.kernels import luck
from fashionsim.kernels.luck import Key
from fashionsim.kernels.multichannel.arrays import (
    BUDGET,
    LARGEST_AMOUNT,
    LUXURY,
    Action,
    Observation,
    PublicParams,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_KEPT, MOST_LIFT, demand_at
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.jit import Floats, stage

# Observations are float32, so cash and large stocks may show a little off.
_ROUNDING = 2.0**-22
_LARGEST_PROMOTION = 0.05
"""Of the cash, for the random policy."""


class Lean(NamedTuple):
    """How far an order departs from the heuristic's."""

    forecast: float  # a factor on the demand
    safety: float  # standard deviations more
    batch: float  # a factor on the days that an order lasts


@stage
def act_at_random(obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: Key) -> None:
    """One of the five actions, with amounts that the rules allow; with `bundle`, one for every product."""
    products = len(obs.inventory)
    turns = products if shop.bundle else 1
    purse = spendable_cash(obs) / turns
    for turn in range(turns):
        dice = luck.fold(draws, turn)
        product = turn if shop.bundle else int(luck.uniform(dice, 0) * products)
        kind, size, side = int(luck.uniform(dice, 1) * 5), luck.uniform(dice, 2), luck.uniform(dice, 3)
        if kind == 0:
            low, high = shop.min_price[product], shop.max_price[product]
            action.price[product, int(side * 2)] = low + size * (high - low)
        elif kind == 1:
            most = min(
                room_for(obs, shop, product),
                units_affordable(shop.unit_cost[product], purse - shop.order_fee),
            )
            action.order_quantity[product] = math.ceil(size * most)
        elif kind == 2:
            units = int(size * (1.0 - _ROUNDING) * (float(obs.inventory[product]) + 1.0))
            luxury = int(side * (units + 1))
            action.reserve[product, LUXURY], action.reserve[product, BUDGET] = luxury, units - luxury
        elif kind == 3:
            action.promotion[product] = min(size * _LARGEST_PROMOTION * purse, LARGEST_AMOUNT)


@stage
def restock(obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: Key) -> None:
    """Order up to the demand expected before the next order could come, plus a safety stock.

    Without `bundle` it orders the one product that will run out first. When cash is short, every order
    shrinks alike. `memory` holds the task's `stock_at_cost`.
    """
    products, bill, best, most_urgent = len(obs.inventory), 0.0, -1, 0.0
    for product in range(products):
        quantity, urgency = reorder(obs, shop, product, memory[0] > 0.0, Lean(1.0, 0.0, 1.0))
        if quantity > 0 and (shop.bundle or urgency > most_urgent):
            if not shop.bundle and best >= 0:
                action.order_quantity[best], bill = 0, 0.0
            action.order_quantity[product], best, most_urgent = quantity, product, urgency
            bill += quantity * shop.unit_cost[product] + shop.order_fee
    fit_to_cash(obs, shop, action, bill)


@stage
def fit_to_cash(obs: Observation, shop: PublicParams, action: Action, bill: float) -> float:
    """Shrink the orders alike if their bill is too high. Returns the cash left."""
    cash = spendable_cash(obs)
    if bill <= cash:
        return cash - bill
    share = cash / bill
    for product in range(len(obs.inventory)):
        cost, wanted = shop.unit_cost[product], math.ceil(share * action.order_quantity[product])
        action.order_quantity[product] = quantity = min(wanted, units_affordable(cost, cash - shop.order_fee))
        if quantity > 0:
            cash -= quantity * cost + shop.order_fee
    return cash


@stage
def reorder(
    obs: Observation, shop: PublicParams, product: int, at_cost: bool, lean: Lean
) -> tuple[int, float]:
    """How many units to order, and how urgently."""
    rate, lead = lean.forecast * obs.average_demand[product], shop.lead_mean[product]
    days_left = shop.horizon - float(obs.day)
    # What a unit too few loses, when the supplier may keep the money.
    gain = (mean_price(obs, product) + shop.stockout_penalty) * shop.reliability - shop.unit_cost[product]
    if days_left <= lead or gain <= 0.0:
        return 0, 0.0
    stock = float(obs.inventory[product])
    if obs.day == 0 and not shop.bundle and len(obs.inventory) > 1:
        # No demand has been seen yet, but products queue for one action a day: start on the thinnest shelf.
        return min(int(2.0 * lean.forecast * stock), room_for(obs, shop, product)), 1.0 / (stock + 1.0)
    if rate <= 0.0:
        return 0, 0.0

    holding, gap = shop.holding_cost[product], days_between_orders(shop)
    cycle = gap
    if shop.order_fee > 0.0:  # the economic order quantity, in days
        cycle = max(gap, math.sqrt(2.0 * shop.order_fee / (rate * holding))) if holding > 0.0 else days_left
    position = stock + shop.reliability * obs.pending[product]
    if position >= _stock_for(obs, shop, product, lead + gap, gain, at_cost, lean):
        return 0, 0.0
    level = _stock_for(obs, shop, product, lead + lean.batch * cycle, gain, at_cost, lean)
    wanted = shortfall(level, position, rate * lead)
    quantity = int(min(max(wanted + 0.5, 0.0), room_for(obs, shop, product)))
    return quantity if quantity * gain > shop.order_fee else 0, rate / (position + 1.0)


@stage
def _stock_for(
    obs: Observation,
    shop: PublicParams,
    product: int,
    wanted_days: float,
    gain: float,
    at_cost: bool,
    lean: Lean,
) -> float:
    """The newsvendor's stock for so many days, with a logistic curve in place of the normal."""
    rate, days_left = lean.forecast * obs.average_demand[product], shop.horizon - float(obs.day)
    days, spread = min(wanted_days, days_left), shop.lead_spread[product]
    # A unit too many is held a while, and unless it counts at cost is wasted if the end comes first.
    unsold = 0.0 if at_cost else math.exp(-(days_left - days) * math.sqrt(rate / days))
    loss = shop.holding_cost[product] * (days - shop.lead_mean[product]) + unsold * shop.unit_cost[product]
    safety = min(math.log(gain / loss) / 1.7, 3.0) if loss > 0.0 else 3.0
    # Demand varies, its rate is only an estimate, and orders come late or never.
    variance = rate * days * (1.0 + days / obs.day)
    variance += (1.0 - unsold) * rate * rate * (spread * spread + days * (1.0 - shop.reliability))
    return float(rate * days + (safety + lean.safety) * math.sqrt(variance))


@stage
def days_between_orders(shop: PublicParams) -> float:
    """Without `bundle`, products take turns."""
    return 1.0 if shop.bundle else float(len(shop.unit_cost))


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
def room_for(obs: Observation, shop: PublicParams, product: int) -> int:
    limit = shop.max_inventory[product]
    return max(int(limit - obs.inventory[product] - obs.pending[product]) - int(limit * _ROUNDING), 0)


# -- The policy that the planner's branches play: one trial move today, and a steady routine after it.
#
# Its memory is a plan: `HEADER` numbers, then `NOTES` for each product. Unlike the other policies it is
# told the true demand rates, elasticities and promotion scales.


TRIAL_DAY, MOVE, GROUP, SIZE, SAFETY, EXTRA_DAYS, END_COVER, PROMOTION_WEIGHT, PRICE_WEIGHT = range(9)
HEADER = 9
ELASTICITY, PROMOTION_SCALE, BASE_DEMAND, BEST_PRICE, NOTED_PRICE, NOTED_DEMAND, NOTES = 0, 1, 2, 4, 6, 8, 10
"""Places among a product's notes. All but the first two hold two numbers, one for each segment."""
PRICE_LUXURY, PRICE_BUDGET, ORDER, PROMOTE, WAIT, ROUTINE = range(6)
"""Moves. A price move's number is also its segment."""
GROUPS = 4
"""A trial is for every fourth product, or without `bundle` for one of those, in turn."""


@stage
def follow_plan(obs: Observation, shop: PublicParams, action: Action, plan: Floats, draws: Key) -> None:
    products, cash = len(obs.inventory), spendable_cash(obs)
    trial = int(plan[MOVE]) if obs.day == plan[TRIAL_DAY] else ROUTINE
    group = int(plan[GROUP])
    most_urgency, best_product, best_move, best_amount = 0.0, 0, WAIT, 0.0
    in_turn = group + GROUPS * (int(obs.day) % max((products - group + GROUPS - 1) // GROUPS, 1))
    for product in range(products):
        notes = plan[HEADER + NOTES * product : HEADER + NOTES * (product + 1)]
        rate, margin = _outlook(obs, shop, product, notes)
        scale = notes[PROMOTION_SCALE]
        on_trial = trial != ROUTINE and (product % GROUPS == group if shop.bundle else product == in_turn)
        for move in range(WAIT):
            if on_trial and move == trial:
                amount, urgency = _trial_amount(obs, shop, product, move, plan[SIZE], rate, scale), math.inf
            elif (on_trial and trial == WAIT) or (trial != ROUTINE and not shop.bundle):
                continue
            elif move == ORDER:
                amount, urgency = _reorder(obs, shop, product, plan, rate, margin, scale)
            elif move == PROMOTE:
                amount, urgency = _promotion(obs, shop, product, rate, margin, scale)
                urgency *= plan[PROMOTION_WEIGHT]
            else:
                amount, urgency = _repricing(obs, shop, product, move, notes)
                urgency *= plan[PRICE_WEIGHT]
            if shop.bundle and urgency > 0.0:
                cash -= _make(shop, action, product, move, amount, room_for(obs, shop, product), cash)
            elif urgency > most_urgency:
                most_urgency, best_product, best_move, best_amount = urgency, product, move, amount
    _make(shop, action, best_product, best_move, best_amount, room_for(obs, shop, best_product), cash)


@stage
def _outlook(obs: Observation, shop: PublicParams, product: int, notes: Floats) -> tuple[float, float]:
    """Daily demand at today's prices before any promotion, and the margin on it."""
    rate = margin = 0.0
    for segment in range(2):
        price = _price(obs, product, segment)
        if price != notes[NOTED_PRICE + segment]:  # a power is dear, and prices seldom move
            notes[NOTED_PRICE + segment] = price
            notes[NOTED_DEMAND + segment] = demand_at(
                notes[BASE_DEMAND + segment], price, shop.opening_price[product, segment], notes[ELASTICITY]
            )
        rate += notes[NOTED_DEMAND + segment]
        margin += notes[NOTED_DEMAND + segment] * (price - _landed_cost(shop, product))
    return rate, margin


@stage
def _reorder(
    obs: Observation, shop: PublicParams, product: int, plan: Floats, rate: float, margin: float, scale: float
) -> tuple[float, float]:
    days_left, lead = shop.horizon - float(obs.day), shop.lead_mean[product]
    if margin <= 0.0 or days_left <= lead:
        return 0.0, 0.0
    # Promotions lift a line that earns well.
    rate *= 1.0 + MOST_LIFT * max(0.0, 1.0 - scale / margin) * (1.0 if shop.bundle else 0.5)
    position = float(obs.inventory[product]) + shop.reliability * obs.pending[product]
    to_the_end = plan[END_COVER] * rate * days_left
    spread = math.sqrt(rate * (lead + 1.0) + (rate * shop.lead_spread[product]) ** 2)
    floor = min(rate * (lead + 1.0) + plan[SAFETY] * spread, to_the_end)
    if position >= floor:
        return 0.0, 0.0
    extra = 0.0 if shop.bundle else rate * plan[EXTRA_DAYS]
    if shop.order_fee > 0.0:  # the economic order quantity
        extra = max(extra, math.sqrt(2.0 * shop.order_fee * rate / max(shop.holding_cost[product], 1e-9)))
    quantity = shortfall(min(floor + extra, to_the_end), position, rate * lead)
    if quantity < 0.5 or quantity * margin / rate <= shop.order_fee:
        return 0.0, 0.0
    return quantity, margin * min(floor - position, quantity) / rate


@stage
def _promotion(
    obs: Observation, shop: PublicParams, product: int, rate: float, margin: float, scale: float
) -> tuple[float, float]:
    """Top up goodwill to where the last unit spent just pays for itself, if there is stock to sell."""
    days = min(1.0 / (1.0 - GOODWILL_KEPT), 0.8 * (shop.horizon - float(obs.day)))
    stock = float(obs.inventory[product]) + (obs.pending[product] if shop.lead_mean[product] <= 1.0 else 0.0)
    prize = MOST_LIFT * margin * days
    if prize <= scale or stock < rate * min(days, shop.lead_mean[product] + 1.0):
        return 0.0, 0.0
    spend = scale * math.log(prize / scale) - obs.goodwill[product]
    return spend, max(spend, 0.0) ** 2 / (2.0 * scale)


@stage
def _repricing(
    obs: Observation, shop: PublicParams, product: int, segment: int, notes: Floats
) -> tuple[float, float]:
    """Move a price that still stands where it opened. One that a trial has moved is left alone."""
    opening, best = shop.opening_price[product, segment], notes[BEST_PRICE + segment]
    if abs(_price(obs, product, segment) - opening) > 1e-6 * opening or abs(best - opening) < 1e-3 * opening:
        return 0.0, 0.0
    return best, notes[BASE_DEMAND + segment] * (best - opening) ** 2 / best


@stage
def _trial_amount(
    obs: Observation, shop: PublicParams, product: int, move: int, size: float, rate: float, scale: float
) -> float:
    """A trial's size is days of demand, a factor on the price, or tenths of the promotion scale."""
    if move == ORDER:
        return size * rate
    return size * (scale / 10.0) if move == PROMOTE else size * _price(obs, product, move)


@stage
def _make(
    shop: PublicParams, action: Action, product: int, move: int, amount: float, room: int, cash: float
) -> float:
    """Write the nearest move that the rules allow, and return its cost."""
    if move == ORDER:
        cost = shop.unit_cost[product]
        quantity = min(int(min(amount + 0.5, room)), units_affordable(cost, cash - shop.order_fee))
        action.order_quantity[product] = quantity
        return float(quantity * cost + shop.order_fee) if quantity else 0.0
    if move == PROMOTE:
        action.promotion[product] = spend = max(min(amount, 0.5 * cash), 0.0)
        return spend
    if move != WAIT:
        action.price[product, move] = min(max(amount, shop.min_price[product]), shop.max_price[product])
    return 0.0


@stage
def _price(obs: Observation, product: int, segment: int) -> float:
    return float(obs.prices_luxury[product] if segment == LUXURY else obs.prices_budget[product])


@stage
def _landed_cost(shop: PublicParams, product: int) -> float:
    """The supplier keeps the money for orders that never come."""
    return float(shop.unit_cost[product] / max(shop.reliability, 1e-9))
