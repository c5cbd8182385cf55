"""Decodes the flat action that RL adapters use into the retailer's action.

A flat action has one control from -1 to 1 for each of `CONTROLS` and each product. At 0, `stock` orders up to
the average demand over the lead time, its spread and the review period; -1 orders nothing, and 1 doubles the
days. The other controls do nothing within 0.5 of zero, and have their full effect at the ends.

A shop has too few products to fill a SIMD vector, so here each lane is an env.
"""

from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels.multichannel.arrays import KEEP, Action
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.drivers import ACCEPTED, Queue, claim
from fashionsim.kernels.runtime.flat_action import NOT_FINITE, ROUNDING, past_dead_zone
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
    store_lanes,
    where,
)

CONTROLS = ("stock", "price_luxury", "price_budget", "reserve", "promotion")
_STOCK, _LUXURY_PRICE, _BUDGET_PRICE, _RESERVE, _PROMOTION = range(len(CONTROLS))
_LARGEST_PROMOTION = 2.0
"""A multiple of the product's promotion scale, which buys most of the possible lift in demand."""

FIELDS = ("day", "cash", "inventory", "pending", "average_demand", "prices_luxury", "prices_budget")
POSITIONS = record_type(**dict.fromkeys(FIELDS, np.uint32))


class DecoderParams(NamedTuple):
    """The decoder's constants, scenario axis first. All but the first two are `sim.params`, as floats."""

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


class EnvGroup(NamedTuple):
    """Up to one vector of envs from `first`. Lanes past `size` hold real rows, and are never written."""

    first: int
    size: int
    envs: Lanes
    scenarios: Lanes
    bundle: Lanes
    order_fee: Lanes


class Request(NamedTuple):
    """What one control asks for."""

    priority: Lanes
    """This is 0 for no request, and about 1 at most."""
    amount: Lanes
    bill: Lanes


class Selection(NamedTuple):
    """The cash left, and the request with the highest priority so far, for tasks with one action a day."""

    cash: Lanes
    priority: Lanes
    entry: Lanes
    amount: Lanes


def _decode(
    queue: Queue,
    scratch: Any,
    scenario: Ints,
    params: DecoderParams,
    obs: Features,
    flat_action: Features,
    action: Action,
) -> int:
    nan_check = broadcast(0.0)
    start, stop = claim(queue)
    while start < stop:
        for first in range(start, stop, LANES):
            size = min(LANES, stop - first)
            envs = first + minimum(load_lanes(LANE_NUMBERS, 0), size - 1.0)
            scenarios = load_part(scenario, first)
            group = EnvGroup(
                first,
                size,
                envs,
                scenarios,
                pick(params.bundle, scenarios),
                pick(params.order_fee, scenarios),
            )
            nan_check += _decode_group(params, group, obs, flat_action, action, scratch[1])
        start, stop = claim(queue)
    return ACCEPTED if lane_sum(nan_check) == 0.0 else NOT_FINITE


@stage
def _decode_group(
    params: DecoderParams,
    group: EnvGroup,
    obs: Features,
    flat_action: Features,
    action: Action,
    lane_buffer: Floats,
) -> Lanes:
    """Carry out every control's request, or with one action a day only that of the highest priority.

    Returns 0 in the lanes whose controls are all finite, and NaN in the others.
    """
    products, at, envs, nothing = params.unit_cost.shape[1], params.at[0], group.envs, broadcast(0.0)
    _clear(group, action)
    selection = Selection(
        maximum(column(obs, envs, at.cash) * (1.0 - ROUNDING), 0.0), nothing, nothing, nothing
    )
    nan_check = nothing
    for product in range(products):
        for kind in range(len(CONTROLS)):
            place = kind * products + product
            given = column(flat_action, envs, place)
            control, nan_check = maximum(minimum(given, 1.0), -1.0), nan_check + 0.0 * given
            if kind == _STOCK:
                request = _restock(params, group, obs, product, control, selection.cash)
            elif kind == _RESERVE:
                request = _reserve(column(obs, envs, at.inventory + product), past_dead_zone(control))
            elif kind == _PROMOTION:
                scale = column(params.promotion_scale, group.scenarios, product)
                request = _promote(_LARGEST_PROMOTION * scale, past_dead_zone(control), selection.cash)
            else:
                prices = at.prices_luxury if kind == _LUXURY_PRICE else at.prices_budget
                request = _reprice(
                    params, group, product, column(obs, envs, prices + product), past_dead_zone(control)
                )
            selection = _submit(
                group, kind * 1.0 + product * len(CONTROLS), request, selection, action, lane_buffer
            )
    _write(
        group, where(selection.priority > 0.0, selection.entry, -1.0), selection.amount, action, lane_buffer
    )
    return nan_check


@stage
def _submit(
    group: EnvGroup, entry: float, request: Request, selection: Selection, action: Action, lane_buffer: Floats
) -> Selection:
    """Write a request at once in the lanes with `bundle`. In the others, keep it if it is the best so far."""
    at_once, cash = (group.bundle > 0.0) & (request.priority > 0.0), selection.cash
    if any_lane(at_once):
        _write(group, where(at_once, entry, -1.0), request.amount, action, lane_buffer)
        cash = where(at_once, maximum(cash - request.bill, 0.0), cash)
    wins = (group.bundle < 1.0) & (request.priority > selection.priority)
    priority, amount = (
        where(wins, request.priority, selection.priority),
        where(wins, request.amount, selection.amount),
    )
    return Selection(cash, priority, where(wins, entry, selection.entry), amount)


@stage
def _restock(
    params: DecoderParams, group: EnvGroup, obs: Features, product: int, control: Lanes, cash: Lanes
) -> Request:
    """Order up to some days of demand. The priority is the share of that level which is missing."""
    at, envs, scenarios = params.at[0], group.envs, group.scenarios
    lead, limit = (
        column(params.lead_mean, scenarios, product),
        column(params.max_inventory, scenarios, product),
    )
    day, stock = column(obs, envs, at.day), column(obs, envs, at.inventory + product)
    # Before any demand is seen, the opening stock is the only hint of it.
    rate = where(day > 0.0, column(obs, envs, at.average_demand + product), stock / (lead + 1.0))
    gap = where(group.bundle > 0.0, 1.0, float(params.unit_cost.shape[1]))
    cover = (lead + gap + column(params.lead_spread, scenarios, product) + 1.0) * (1.0 + control)
    level = rate * minimum(cover, pick(params.horizon, scenarios) - day)
    position = stock + column(obs, envs, at.pending + product)
    units = minimum(shortfall(level, position, rate * lead) + 0.5, limit - position - floor(limit * ROUNDING))
    spare, cost = cash - group.order_fee, column(params.unit_cost, scenarios, product)
    units = floor(maximum(where(units * cost > spare, spare / maximum(cost, 1e-300), units), 0.0))
    return Request(units / (level + 1.0), units, units * cost + group.order_fee)


@stage
def _reprice(params: DecoderParams, group: EnvGroup, product: int, price: Lanes, push: Lanes) -> Request:
    """Move the price the share `push` of the way to a bound."""
    low, high = (
        column(params.min_price, group.scenarios, product),
        column(params.max_price, group.scenarios, product),
    )
    gap = maximum(push, 0.0) * (high - price) + minimum(push, 0.0) * (price - low)
    priority = where(_absolute(gap) > ROUNDING * price, 2.0 * _absolute(gap) / (high - low + ROUNDING), 0.0)
    return Request(priority, minimum(maximum(price + gap, low), high), broadcast(0.0))


@stage
def _reserve(stock: Lanes, push: Lanes) -> Request:
    """Reserve the share `push` of the stock: for luxury if it is positive, and for budget if negative."""
    return Request(_absolute(push), push * (stock * (1.0 - ROUNDING) + 0.5), broadcast(0.0))


@stage
def _promote(largest: Lanes, push: Lanes, cash: Lanes) -> Request:
    budget = minimum(push * largest, cash)
    return Request(budget * (1.0 / largest), budget, budget)


@stage
def _absolute(values: Lanes) -> Lanes:
    return maximum(values, 0.0 - values)


@stage
def _clear(group: EnvGroup, action: Action) -> None:
    for env in range(index(group.first), index(group.first + group.size)):
        for product in range(action.promotion.shape[1]):
            action.order_quantity[env, product], action.promotion[env, product] = 0, 0.0
            for segment in range(2):
                action.price[env, product, segment], action.reserve[env, product, segment] = 0.0, KEEP


@stage
def _write(group: EnvGroup, entries: Lanes, amounts: Lanes, action: Action, lane_buffer: Floats) -> None:
    """Write one entry per lane. An entry is `product * len(CONTROLS) + kind`, or -1 for none."""
    store_lanes(lane_buffer, 0, entries)
    store_lanes(lane_buffer, LANES, amounts)
    for lane in range(group.size):
        if lane_buffer[lane] < 0.0:
            continue
        env, amount = index(group.first + lane), lane_buffer[LANES + lane]
        product, kind = divmod(index(int(lane_buffer[lane])), index(len(CONTROLS)))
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
