"""How the network's dials bend the heuristic's orders, and set prices, promotions and reserves.

With every dial at 0 it is the heuristic. Each move has an amount and an urge, which is 0 for no move.
"""

from collections import namedtuple
from typing import TYPE_CHECKING, Any

from fashionsim.kernels.multichannel.arrays import (
    AGES,
    ALLOCATE,
    BUDGET,
    LARGEST_AMOUNT,
    LUXURY,
    ORDER,
    PROMOTE,
    Action,
    Observation,
    PublicParams,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_KEPT, MOST_LIFT
from fashionsim.kernels.multichannel.policies import (
    Lean,
    days_between_orders,
    fit_to_cash,
    luxury_share,
    mean_price,
    reorder,
    room_for,
    spendable_cash,
)
from fashionsim.kernels.multichannel.rules import RULES
from fashionsim.kernels.runtime.arithmetic import least, most
from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.network import Head, Network, NetworkBuffers, contrast, share, show_one

# -- What the network sees: ratios of things that an observation shows, so none has a size or a currency.


if TYPE_CHECKING:

    class Shop(PublicParams):
        """`sim.params`, and the two terms that only a typed observation shows."""

        promotion_scale: Floats
        stock_at_cost: Any

else:  # a named tuple cannot inherit fields
    Shop = namedtuple("Shop", (*PublicParams._fields, "promotion_scale", "stock_at_cost"))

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
def show_features(obs: Observation, shop: Shop, slate: NetworkBuffers) -> None:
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
def _daily_demand(obs: Observation, shop: Shop, product: int) -> float:
    """Before any is seen, the opening stock is the only hint of it."""
    if obs.day > 0:
        return float(obs.average_demand[product]) + _FEW
    return float(obs.inventory[product] / (shop.lead_mean[product] + 1.0)) + _FEW


@stage
def _show_shop(obs: Observation, shop: Shop, outlay: float, cover: float, features: Features) -> None:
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
def _stock(obs: Observation, shop: Shop, product: int, rate: float) -> tuple[float, ...]:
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
def _demand(obs: Observation, product: int, rate: float, importance: float) -> tuple[float, ...]:
    recent = float(obs.recent_demand_luxury[product]) + obs.recent_demand_budget[product]
    return (
        contrast(rate, 4.0),
        3.0 * contrast(recent + _FEW, obs.average_demand[product] + _FEW),
        2.0 * luxury_share(obs, product) - 0.7,
        2.0 * obs.recent_stockouts[product] / (obs.day + 1.0),
        2.0 * importance,
    )


@stage
def _terms(obs: Observation, shop: Shop, product: int, earnings: float) -> tuple[float, ...]:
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
def _selling(obs: Observation, shop: Shop, product: int, earnings: float) -> tuple[float, ...]:
    scale, days = shop.promotion_scale[product], least(1.0 / (1.0 - GOODWILL_KEPT), shop.horizon - obs.day)
    reserved = float(obs.reserved_luxury[product]) + obs.reserved_budget[product]
    return (
        2.0 * share(float(obs.goodwill[product]), scale),
        2.0 * contrast(MOST_LIFT * earnings * days, 2.0 * scale),
        reserved / most(float(obs.inventory[product]), 1.0),
    )


# The first five are in the order of the kinds of entry, and so are their urges.
_MOVES = ("luxury_price", "budget_price", "forecast", "reserve", "promotion")
_URGES = ("luxury_price_urge", "budget_price_urge", "order_urge", "reserve_urge", "promotion_urge")
_DIALS = (*_MOVES, *_URGES, "safety", "batch")
_KINDS = len(_MOVES)
_SAFETY_DIAL, _BATCH_DIAL = 2 * _KINDS, 2 * _KINDS + 1

_MOST_FORECAST, _MOST_BATCH, _MOST_URGE = 3.0, 4.0, 20.0
"""Factors at a dial's top. At its bottom they divide."""
_MOST_DEVIATIONS = 3.0
_MOST_GOODWILL, _LEAST_PROMOTION = 4.0, 0.05
"""In promotion scales."""
_LEAST_PRICE_MOVE = 0.01
"""Of the price."""

Move = tuple[float, float]


@stage
def featurize(obs: Observation, shop: Shop, slate: NetworkBuffers) -> None:
    show_features(obs, shop, slate)
    allowed = slate.allowed[0]
    for product in range(len(obs.inventory)):
        in_time = shop.horizon - obs.day > shop.lead_mean[product]
        orders = in_time and room_for(obs, shop, product) > 0
        prices = shop.min_price[product] < shop.max_price[product]
        for kind, possible in enumerate((prices, prices, orders, obs.inventory[product] > 0, obs.cash > 0)):
            allowed[kind, product], allowed[_KINDS + kind, product] = possible, possible and not shop.bundle
        allowed[_SAFETY_DIAL, product] = allowed[_BATCH_DIAL, product] = orders


@stage
def decode_action(obs: Observation, shop: Shop, slate: NetworkBuffers, action: Action) -> None:
    """Make every move, or with one action a day only the most urgent."""
    dials, bill = slate.dials[0], 0.0
    most_urge, best = 0.0, (0, 0, 0.0)
    for product in range(len(obs.inventory)):
        moves = (
            _reprice(shop, product, LUXURY, float(obs.prices_luxury[product]), float(dials[LUXURY, product])),
            _reprice(shop, product, BUDGET, float(obs.prices_budget[product]), float(dials[BUDGET, product])),
            _order(obs, shop, product, dials),
            _reserve(obs, shop, product, float(dials[ALLOCATE, product])),
            _promote(obs, shop, product, float(dials[PROMOTE, product])),
        )
        for kind, (amount, urge) in enumerate(moves):
            if urge > 0.0 and shop.bundle:
                bill += _write(obs, shop, kind, product, amount, action)
            elif urge > 0.0:
                urge *= _factor(float(dials[_KINDS + kind, product]), _MOST_URGE)
                if urge > most_urge:
                    most_urge, best = urge, (kind, product, amount)
    if most_urge > 0.0:
        bill = _write(obs, shop, best[0], best[1], best[2], action)
    _fit_promotions(action, fit_to_cash(obs, shop, action, bill))


@stage
def _factor(dial: float, top: float) -> float:
    """Close to `top ** dial`, without the power."""
    bend = dial * contrast(top, 1.0)
    return float((1.0 + bend) / (1.0 - bend))


@stage
def _reprice(shop: Shop, product: int, segment: int, price: float, dial: float) -> Move:
    """The dial is the share of the way from the opening price to a bound."""
    opening, low, high = (
        shop.opening_price[product, segment],
        shop.min_price[product],
        shop.max_price[product],
    )
    wanted = opening + most(dial, 0.0) * (high - opening) + least(dial, 0.0) * (opening - low)
    wanted = least(most(wanted, low), high)
    gap = 2.0 * abs(contrast(wanted, price))
    return wanted, gap if gap > _LEAST_PRICE_MOVE and wanted > 0.0 else 0.0  # a price of 0 means no change


@stage
def _order(obs: Observation, shop: Shop, product: int, dials: Features) -> Move:
    lean = Lean(
        _factor(float(dials[ORDER, product]), _MOST_FORECAST),
        _MOST_DEVIATIONS * dials[_SAFETY_DIAL, product],
        _factor(float(dials[_BATCH_DIAL, product]), _MOST_BATCH),
    )
    quantity, urgency = reorder(obs, shop, product, shop.stock_at_cost, lean)
    return float(quantity), urgency if quantity > 0 else 0.0


@stage
def _reserve(obs: Observation, shop: Shop, product: int, dial: float) -> Move:
    """Keep the dearer segment up to twice what it would buy before an order could come."""
    stock, luxury = float(obs.inventory[product]), _luxury_pays_more(obs, product)
    rate = float(obs.recent_demand_luxury[product] if luxury else obs.recent_demand_budget[product])
    units = float(
        int(least(2.0 * most(dial, 0.0) * rate * window(shop, product), stock - int(stock * ROUNDING)))
    )
    held = float(obs.reserved_luxury[product] if luxury else obs.reserved_budget[product])
    stray = float(obs.reserved_budget[product] if luxury else obs.reserved_luxury[product])
    return units, 0.05 * (abs(units - held) + stray) / (stock + 1.0)


@stage
def _luxury_pays_more(obs: Observation, product: int) -> bool:
    return bool(obs.prices_luxury[product] >= obs.prices_budget[product])


@stage
def _promote(obs: Observation, shop: Shop, product: int, dial: float) -> Move:
    """The dial is the goodwill to top up to."""
    scale = shop.promotion_scale[product]
    spend = least(_MOST_GOODWILL * dial * scale - obs.goodwill[product], spendable_cash(obs))
    return least(spend, LARGEST_AMOUNT), 0.2 * spend / scale if spend > _LEAST_PROMOTION * scale else 0.0


@stage
def _write(obs: Observation, shop: Shop, kind: int, product: int, amount: float, action: Action) -> float:
    """Returns the supplier's bill."""
    if kind == ORDER:
        action.order_quantity[product] = int(amount)
        return float(amount * shop.unit_cost[product] + shop.order_fee)
    if kind == PROMOTE:
        action.promotion[product] = amount
    elif kind == ALLOCATE:
        for_luxury = int(amount) if _luxury_pays_more(obs, product) else 0
        action.reserve[product, LUXURY], action.reserve[product, BUDGET] = (
            for_luxury,
            int(amount) - for_luxury,
        )
    else:
        action.price[product, kind] = amount
    return 0.0


@stage
def _fit_promotions(action: Action, cash: float) -> None:
    """They share what the orders leave."""
    wanted = 0.0
    for product in range(len(action.promotion)):
        wanted += action.promotion[product]
    if wanted > cash:
        for product in range(len(action.promotion)):
            action.promotion[product] *= most(cash, 0.0) / most(wanted, 1e-300)


NETWORK = Network(
    RULES, SHOP_FEATURES, (Head("products", FEATURES, _DIALS),), featurize, decode_action, scratch_rows=NOTES
)
