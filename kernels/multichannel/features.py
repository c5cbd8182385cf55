"""What the network sees: ratios of things that an observation shows, so none has a size or a currency."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

from fashionsim.kernels.multichannel.arrays import AGES, BUDGET, LUXURY, Known, Seen
from fashionsim.kernels.multichannel.customers import GOODWILL_KEPT, MOST_LIFT
from fashionsim.kernels.multichannel.policies import days_between_orders, luxury_share, mean_price
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.network import Slate, contrast, share, show_one
from fashionsim.kernels.runtime.restocking import least, most

if TYPE_CHECKING:

    class Shop(Known):
        """`sim.params`, and the two terms that only a typed observation shows."""

        promotion_scale: Floats
        stock_at_cost: Any

else:  # a named tuple cannot inherit fields
    Shop = namedtuple("Shop", (*Known._fields, "promotion_scale", "stock_at_cost"))

_CALENDAR = ("first_day", "youth", "progress", "closing")
_STANDING = ("cash", "cover", "disruption", "unreliability", "bundle", "queue", "stock_at_cost")
SHOP_FEATURES = (*_CALENDAR, *_STANDING)

_STOCK = ("stock", "on_order", "just_ordered", "long_on_order", "stock_to_end", "supply_to_end", "fullness")
_DEMAND = ("volume", "trend", "luxury_share", "sold_out", "importance")
_TERMS = ("lead", "lead_spread", "last_call", "holding", "order_fee")
_PRICING = tuple(
    f"{segment}_{name}" for segment in ("luxury", "budget") for name in ("margin", "headroom", "price")
)
_SELLING = ("goodwill", "promotion_return", "reserved")
FEATURES = (*_STOCK, *_DEMAND, *_TERMS, *_PRICING, *_SELLING)
_AT_DEMAND = len(_STOCK)
_AT_TERMS = _AT_DEMAND + len(_DEMAND)
_AT_PRICING = _AT_TERMS + len(_TERMS)
_AT_SELLING = _AT_PRICING + len(_PRICING)

_RATE, _EARNINGS, NOTES = range(3)
_FEW = 0.1
"""Units added to a mean, so that a sale or two makes no trend."""


@stage
def show_features(obs: Seen, shop: Shop, slate: Slate) -> None:
    products, features, notes = len(obs.inventory), slate.features[0], slate.scratch
    earnings = outlay = cover = 0.0
    for product in range(products):
        notes[_RATE, product] = rate = _daily_demand(obs, shop, product)
        cost, demand = shop.unit_cost[product], rate * window(shop, product)
        notes[_EARNINGS, product] = rate * most(mean_price(obs, product) - cost, 0.0)
        earnings, outlay = earnings + notes[_EARNINGS, product], outlay + demand * cost
        cover += contrast(float(obs.inventory[product]) + obs.pending[product], demand)
    _show_shop(obs, shop, outlay, cover / products, slate.shop_features)
    for product in range(products):
        rate, own = notes[_RATE, product], notes[_EARNINGS, product]
        show_one(features, 0, product, _stock(obs, shop, product, rate))
        show_one(
            features, _AT_DEMAND, product, _demand(obs, product, rate, contrast(own * products, earnings))
        )
        show_one(features, _AT_TERMS, product, _terms(obs, shop, product, own))
        luxury, budget = float(obs.prices_luxury[product]), float(obs.prices_budget[product])
        pricing = _pricing(shop, product, LUXURY, luxury) + _pricing(shop, product, BUDGET, budget)
        show_one(features, _AT_PRICING, product, pricing)
        show_one(features, _AT_SELLING, product, _selling(obs, shop, product, own))


@stage
def window(shop: Shop, product: int) -> float:
    """The days that today's order must cover."""
    return float(shop.lead_mean[product] + days_between_orders(shop))


@stage
def _daily_demand(obs: Seen, shop: Shop, product: int) -> float:
    """Before any is seen, the opening stock is the only hint of it."""
    if obs.day > 0:
        return float(obs.average_demand[product]) + _FEW
    return float(obs.inventory[product] / (shop.lead_mean[product] + 1.0)) + _FEW


@stage
def _show_shop(obs: Seen, shop: Shop, outlay: float, cover: float, features: Features) -> None:
    day = float(obs.day)
    values = (
        1.0 * (day == 0.0),
        2.0 * share(2.0, day) - 0.5,
        2.0 * day / shop.horizon - 1.0,
        3.0 * share(3.0, shop.horizon - day) - 0.7,
        contrast(most(float(obs.cash), 0.0), outlay),
        2.0 * cover,
        1.0 * float(obs.disruption_severity),
        3.0 * (1.0 - shop.reliability),
        1.0 * shop.bundle,
        share(days_between_orders(shop) - 1.0, 2.0),
        1.0 * shop.stock_at_cost,
    )
    for place, value in enumerate(values):
        features[place] = value


@stage
def _stock(obs: Seen, shop: Shop, product: int, rate: float) -> tuple[float, ...]:
    stock, coming, ages = float(obs.inventory[product]), float(obs.pending[product]), obs.pending_by_age
    demand, to_end = 0.5 * rate * window(shop, product), rate * (shop.horizon - float(obs.day))
    return (
        1.5 * contrast(stock, demand),
        contrast(coming, demand),
        2.0 * share(float(ages[product, 0]), demand),
        2.0 * share(float(ages[product, AGES - 1]), demand),
        2.0 * contrast(stock, 0.5 * to_end),
        2.0 * contrast(stock + shop.reliability * coming, to_end),
        2.0 * (stock + coming) / most(shop.max_inventory[product], 1.0) - 1.0,
    )


@stage
def _demand(obs: Seen, product: int, rate: float, importance: float) -> tuple[float, ...]:
    recent = float(obs.recent_demand_luxury[product]) + obs.recent_demand_budget[product]
    return (
        contrast(rate, 4.0),
        3.0 * contrast(recent + _FEW, obs.average_demand[product] + _FEW),
        2.0 * luxury_share(obs, product) - 0.7,
        2.0 * obs.recent_stockouts[product] / (obs.day + 1.0),
        2.0 * importance,
    )


@stage
def _terms(obs: Seen, shop: Shop, product: int, earnings: float) -> tuple[float, ...]:
    lead, spread = shop.lead_mean[product], shop.lead_spread[product]
    return (
        contrast(lead, 3.0),
        2.0 * share(spread, lead + 1.0) - 0.5,
        4.0 * share(lead + spread, shop.horizon - float(obs.day)) - 1.0,
        contrast(10.0 * shop.holding_cost[product] * window(shop, product), shop.unit_cost[product]),
        2.0 * share(shop.order_fee, earnings),
    )


@stage
def _pricing(shop: Shop, product: int, segment: int, price: float) -> tuple[float, float, float]:
    """The first two go by the opening price, so that a price does not chase its own margin."""
    opening = shop.opening_price[product, segment]
    return (
        4.0 * contrast(opening * shop.reliability, 1.5 * shop.unit_cost[product]),
        4.0 * contrast(shop.max_price[product], opening) - 0.7,
        5.0 * contrast(price, opening),
    )


@stage
def _selling(obs: Seen, shop: Shop, product: int, earnings: float) -> tuple[float, ...]:
    scale, days = shop.promotion_scale[product], least(1.0 / (1.0 - GOODWILL_KEPT), shop.horizon - obs.day)
    reserved = float(obs.reserved_luxury[product]) + obs.reserved_budget[product]
    return (
        2.0 * share(float(obs.goodwill[product]), scale),
        2.0 * contrast(MOST_LIFT * earnings * days, 2.0 * scale),
        reserved / most(float(obs.inventory[product]), 1.0),
    )
