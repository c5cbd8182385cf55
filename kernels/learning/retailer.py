"""From dials to the multi-channel retailer's action. Each of `DIALS` has one for every product."""

import math
from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels.jit import Features, Floats, Record, record_type, stage
from fashionsim.kernels.learning.dials import ROUNDING, build_decoder, least, most, past_slack

DIALS = ("stock", "price_luxury", "price_budget", "reserve", "promotion")
_STOCK, _LUXURY_PRICE, _BUDGET_PRICE, _RESERVE, _PROMOTION = range(len(DIALS))
_KEEP = -1
_LARGEST_PROMOTION = 20.0
"""Buys most of the demand that goodwill can."""

FIELDS = ("day", "cash", "inventory", "pending", "average_demand", "prices_luxury", "prices_budget")
POSITIONS = record_type(**dict.fromkeys(FIELDS, np.int64))


class Shop(NamedTuple):
    """Shapes are for one scenario. All but the first are as in `sim.params`."""

    at: Record  # each feature's first column
    horizon: Any
    bundle: Any
    order_fee: Any
    unit_cost: Floats
    max_inventory: Floats
    min_price: Floats
    max_price: Floats
    lead_mean: Floats
    lead_spread: Floats


@stage
def decode_retailer(shop: Shop, obs: Features, dials: Features, action: Any, amounts: Floats) -> None:
    """Carry out every dial's request, or with one action a day only the strongest."""
    products = len(shop.unit_cost)
    cash, strongest, strength = most(obs[shop.at.cash] * (1.0 - ROUNDING), 0.0), -1, 0.0
    for product in range(products):
        action.order_quantity[product], action.promotion[product] = 0, 0.0
        for segment in range(2):
            action.price[product, segment], action.reserve[product, segment] = 0.0, _KEEP
    for kind in range(len(DIALS)):
        for product in range(products):
            place = kind * products + product
            amount, urge = _request(shop, obs, kind, product, float(dials[place]), cash)
            if shop.bundle:
                if urge > 0.0:
                    cash = most(cash - _write(shop, kind, product, amount, action), 0.0)
            else:
                amounts[place] = amount
                strongest, strength = place if urge > strength else strongest, most(urge, strength)
    if strongest >= 0:
        _write(shop, strongest // products, strongest % products, amounts[strongest], action)


@stage
def _request(shop: Shop, obs: Features, kind: int, product: int, dial: float, cash: float) -> Any:
    """What a dial asks for, and how strongly: 0 for not at all, and about 1 at most."""
    push = past_slack(dial)
    if kind == _STOCK:
        return _restock(shop, obs, product, dial, cash)
    if kind == _RESERVE:
        stock = obs[shop.at.inventory + product] * (1.0 - ROUNDING) + 0.5
        return math.copysign(np.floor(abs(push) * stock), push), abs(push)
    if kind == _PROMOTION:
        budget = least(most(push, 0.0) * _LARGEST_PROMOTION, cash)
        return budget, budget * (1.0 / _LARGEST_PROMOTION)
    price = float(obs[(shop.at.prices_luxury if kind == _LUXURY_PRICE else shop.at.prices_budget) + product])
    low, high = shop.min_price[product], shop.max_price[product]
    gap = most(push, 0.0) * (high - price) + least(push, 0.0) * (price - low)
    worthwhile = abs(gap) > ROUNDING * price
    return least(most(price + gap, low), high), worthwhile * 2.0 * abs(gap) / (high - low + ROUNDING)


@stage
def _restock(shop: Shop, obs: Features, product: int, dial: float, cash: float) -> tuple[float, float]:
    """Order up to some days of demand. The urge is the share of that level which is missing."""
    at, lead, stock = shop.at, shop.lead_mean[product], float(obs[shop.at.inventory + product])
    # Before any demand is seen, the opening stock is the only hint of it.
    rate = float(obs[at.average_demand + product]) if obs[at.day] > 0 else stock / (lead + 1.0)
    gap = 1.0 if shop.bundle else float(len(shop.unit_cost))
    cover = (lead + gap + shop.lead_spread[product] + 1.0) * (1.0 + dial)
    level, position = (
        rate * least(cover, shop.horizon - float(obs[at.day])),
        stock + obs[at.pending + product],
    )
    # Demand that finds the shelf empty before the order comes is lost.
    units = level - most(position, rate * lead) + 0.5
    limit = shop.max_inventory[product]
    units = least(units, limit - position - np.floor(limit * ROUNDING))
    units = least(units, (cash - shop.order_fee) / most(shop.unit_cost[product], 1e-300))
    units = np.floor(most(units, 0.0))
    return units, units / (level + 1.0)


@stage
def _write(shop: Shop, kind: int, product: int, amount: float, action: Any) -> float:
    """Returns the bill."""
    if kind == _STOCK:
        action.order_quantity[product] = int(amount)
        return float(amount * shop.unit_cost[product] + shop.order_fee)
    if kind == _PROMOTION:
        action.promotion[product] = amount
        return amount
    if kind == _RESERVE:
        action.reserve[product, 0], action.reserve[product, 1] = int(max(amount, 0.0)), int(max(-amount, 0.0))
    else:
        action.price[product, kind - _LUXURY_PRICE] = amount
    return 0.0


decode = build_decoder(decode_retailer)
