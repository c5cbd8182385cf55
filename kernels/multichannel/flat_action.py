"""From dials to the multi-channel retailer's action. Each of `DIALS` has one for every product.

A shop has too few products to fill a vector, so here each lane is an env.
"""

from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels.multichannel.arrays import KEEP, Action
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.drivers import ACCEPTED, Queue, claim
from fashionsim.kernels.runtime.flat_action import NOT_FINITE, ROUNDING, past_slack
from fashionsim.kernels.runtime.intrinsics import index
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, kernel, record_type, stage
from fashionsim.kernels.runtime.simd import (
    LANE_NUMBERS,
    LANES,
    Lanes,
    any_lane,
    broadcast,
    column,
    floor,
    lane_sum,
    load_lanes,
    load_part,
    maximum,
    minimum,
    pick,
    where,
)
from fashionsim.kernels.runtime.simd import store_lanes as put

DIALS = ("stock", "price_luxury", "price_budget", "reserve", "promotion")
_STOCK, _LUXURY_PRICE, _BUDGET_PRICE, _RESERVE, _PROMOTION = range(len(DIALS))
_LARGEST_PROMOTION = 2.0
"""Times the product's promotion scale. It buys most of the demand that goodwill can."""

FIELDS = ("day", "cash", "inventory", "pending", "average_demand", "prices_luxury", "prices_budget")
POSITIONS = record_type(**dict.fromkeys(FIELDS, np.uint32))


class DecoderParams(NamedTuple):
    """Each has the scenario axis first. All but the first two are `sim.params`, as floats."""

    at: Record  # each feature's first column
    promotion_scale: Floats
    horizon: Floats
    bundle: Floats
    order_fee: Floats
    unit_cost: Floats
    max_inventory: Floats
    min_price: Floats
    max_price: Floats
    lead_mean: Floats
    lead_spread: Floats


class Group(NamedTuple):
    """Up to eight envs from `first`. Lanes past `size` hold real rows, and are never written."""

    first: int
    size: int
    envs: Lanes
    shops: Lanes
    bundle: Lanes
    order_fee: Lanes


class Request(NamedTuple):
    urge: Lanes
    """0 for none, and about 1 at most."""
    amount: Lanes
    bill: Lanes


class Purse(NamedTuple):
    cash: Lanes
    urge: Lanes
    """This and the rest are of the strongest request that is still waiting."""
    entry: Lanes
    amount: Lanes


def _decode(
    queue: Queue,
    scratch: Any,
    scenario: Ints,
    shop: DecoderParams,
    raw: Features,
    flat: Features,
    action: Action,
) -> int:
    suspect = broadcast(0.0)
    start, stop = claim(queue)
    while start < stop:
        for first in range(start, stop, LANES):
            size = min(LANES, stop - first)
            envs = first + minimum(load_lanes(LANE_NUMBERS, 0), size - 1.0)
            shops = load_part(scenario, first)
            group = Group(first, size, envs, shops, pick(shop.bundle, shops), pick(shop.order_fee, shops))
            suspect += _decode_group(shop, group, raw, flat, action, scratch[1])
        start, stop = claim(queue)
    return ACCEPTED if lane_sum(suspect) == 0.0 else NOT_FINITE


@stage
def _decode_group(
    shop: DecoderParams, group: Group, obs: Features, flat: Features, action: Action, room: Floats
) -> Lanes:
    """Carry out every dial's request, or with one action a day only the strongest.

    Returns 0 where every dial is finite.
    """
    products, at, envs, nothing = shop.unit_cost.shape[1], shop.at[0], group.envs, broadcast(0.0)
    _clear(group, action)
    purse = Purse(maximum(column(obs, envs, at.cash) * (1.0 - ROUNDING), 0.0), nothing, nothing, nothing)
    suspect = nothing
    for product in range(products):
        for kind in range(len(DIALS)):
            place = kind * products + product
            given = column(flat, envs, place)
            dial, suspect = maximum(minimum(given, 1.0), -1.0), suspect + 0.0 * given
            if kind == _STOCK:
                request = _restock(shop, group, obs, product, dial, purse.cash)
            elif kind == _RESERVE:
                request = _reserve(column(obs, envs, at.inventory + product), past_slack(dial))
            elif kind == _PROMOTION:
                scale = column(shop.promotion_scale, group.shops, product)
                request = _promote(_LARGEST_PROMOTION * scale, past_slack(dial), purse.cash)
            else:
                prices = at.prices_luxury if kind == _LUXURY_PRICE else at.prices_budget
                request = _reprice(
                    shop, group, product, column(obs, envs, prices + product), past_slack(dial)
                )
            purse = _submit(group, kind * 1.0 + product * len(DIALS), request, purse, action, room)
    _write(group, where(purse.urge > 0.0, purse.entry, -1.0), purse.amount, action, room)
    return suspect


@stage
def _submit(
    group: Group, entry: float, request: Request, purse: Purse, action: Action, room: Floats
) -> Purse:
    at_once, cash = (group.bundle > 0.0) & (request.urge > 0.0), purse.cash
    if any_lane(at_once):
        _write(group, where(at_once, entry, -1.0), request.amount, action, room)
        cash = where(at_once, maximum(cash - request.bill, 0.0), cash)
    wins = (group.bundle < 1.0) & (request.urge > purse.urge)
    urge, amount = where(wins, request.urge, purse.urge), where(wins, request.amount, purse.amount)
    return Purse(cash, urge, where(wins, entry, purse.entry), amount)


@stage
def _restock(
    shop: DecoderParams, group: Group, obs: Features, product: int, dial: Lanes, cash: Lanes
) -> Request:
    """Order up to some days of demand. The urge is the share of that level which is missing."""
    at, envs, shops = shop.at[0], group.envs, group.shops
    lead, limit = column(shop.lead_mean, shops, product), column(shop.max_inventory, shops, product)
    day, stock = column(obs, envs, at.day), column(obs, envs, at.inventory + product)
    # Before any demand is seen, the opening stock is the only hint of it.
    rate = where(day > 0.0, column(obs, envs, at.average_demand + product), stock / (lead + 1.0))
    gap = where(group.bundle > 0.0, 1.0, float(shop.unit_cost.shape[1]))
    cover = (lead + gap + column(shop.lead_spread, shops, product) + 1.0) * (1.0 + dial)
    level = rate * minimum(cover, pick(shop.horizon, shops) - day)
    position = stock + column(obs, envs, at.pending + product)
    units = minimum(shortfall(level, position, rate * lead) + 0.5, limit - position - floor(limit * ROUNDING))
    spare, cost = cash - group.order_fee, column(shop.unit_cost, shops, product)
    units = floor(maximum(where(units * cost > spare, spare / maximum(cost, 1e-300), units), 0.0))
    return Request(units / (level + 1.0), units, units * cost + group.order_fee)


@stage
def _reprice(shop: DecoderParams, group: Group, product: int, price: Lanes, push: Lanes) -> Request:
    """Move that share of the way to a bound."""
    low, high = column(shop.min_price, group.shops, product), column(shop.max_price, group.shops, product)
    gap = maximum(push, 0.0) * (high - price) + minimum(push, 0.0) * (price - low)
    urge = where(_size(gap) > ROUNDING * price, 2.0 * _size(gap) / (high - low + ROUNDING), 0.0)
    return Request(urge, minimum(maximum(price + gap, low), high), broadcast(0.0))


@stage
def _reserve(stock: Lanes, push: Lanes) -> Request:
    """That share of the stock: above 0 for luxury, below it for budget."""
    return Request(_size(push), push * (stock * (1.0 - ROUNDING) + 0.5), broadcast(0.0))


@stage
def _promote(largest: Lanes, push: Lanes, cash: Lanes) -> Request:
    budget = minimum(push * largest, cash)
    return Request(budget * (1.0 / largest), budget, budget)


@stage
def _size(values: Lanes) -> Lanes:
    return maximum(values, 0.0 - values)


@stage
def _clear(group: Group, action: Action) -> None:
    for env in range(index(group.first), index(group.first + group.size)):
        for product in range(action.promotion.shape[1]):
            action.order_quantity[env, product], action.promotion[env, product] = 0, 0.0
            for segment in range(2):
                action.price[env, product, segment], action.reserve[env, product, segment] = 0.0, KEEP


@stage
def _write(group: Group, entries: Lanes, amounts: Lanes, action: Action, room: Floats) -> None:
    """`entries` count by product and then by kind, and are -1 where there is nothing to do."""
    put(room, 0, entries)
    put(room, LANES, amounts)
    for lane in range(group.size):
        if room[lane] < 0.0:
            continue
        env, amount = index(group.first + lane), room[LANES + lane]
        product, kind = divmod(index(int(room[lane])), index(len(DIALS)))
        if kind == _STOCK:
            action.order_quantity[env, product] = int(amount)
        elif kind == _PROMOTION:
            action.promotion[env, product] = amount
        elif kind == _RESERVE:
            action.reserve[env, product, 0] = int(max(amount, 0.0))
            action.reserve[env, product, 1] = int(max(-amount, 0.0))
        else:
            action.price[env, product, kind - _LUXURY_PRICE] = amount


decode = kernel(_decode, "multichannel", "decode")
