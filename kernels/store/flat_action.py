"""Decodes the flat action that RL adapters use into the store's action.

A flat action is a vector of controls from -1 to 1: `SHOP_CONTROLS`, then each product's stock, each product's
price, each upgrade and each topic's campaign. The shop's `stock` and `price` are added to every product's
own, so that a network can learn a common rule first.

- At 0, `stock` orders up to the last step's rate of sales over the lead time, one step and two days. Each
  unit changes those days by half. A product that is not carried yet is ordered above 0.8.
- Beyond 0.8 either way, `price` moves the price by a fifth of its range for each unit.
- Above 0.5, `rush` orders from the fastest seller, and an upgrade is bought.
- Sellers are the cheapest and the fastest on their list terms, even where those drift.
- From 0.5 to 1, a campaign spends from nothing to twice `campaign_half_budget`.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels.runtime.arithmetic import least, most, shortfall
from fashionsim.kernels.runtime.flat_action import DEAD_ZONE, ROUNDING, build_decoder, past_dead_zone
from fashionsim.kernels.runtime.intrinsics import columns
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, record_type, stage
from fashionsim.kernels.runtime.simd import LANES, broadcast, lane_sum, load_lanes
from fashionsim.kernels.store.arrays import Action
from fashionsim.kernels.store.demand import footfall

PLAIN_LOOPS = False  # these loops are scalar, so LLVM should vectorise them
SHOP_CONTROLS = ("stock", "price", "rush")
_STOCK, _PRICE, _RUSH, _PRODUCTS = range(len(SHOP_CONTROLS) + 1)
_SAFETY_DAYS = np.float32(2.0)
_JOINT_SLACK = np.float32(0.8)
"""The dead zone for the sum of a product's control and the shop's, which is wider than for one control."""
_PRICE_STEP = np.float32(0.2)
"""The price move for each unit beyond the dead zone, as a share of the span from cost to ceiling."""
_ZERO, _HALF, _ONE = (np.float32(value) for value in (0.0, 0.5, 1.0))

FIELDS = (
    *("quantity", "buying_price", "selling_price", "in_transit", "sold", "active"),
    *("day", "bank", "satisfaction", "capacity", "daily_expense", "recurring_cost"),
    "price_factor",
)
POSITIONS = record_type(**dict.fromkeys(FIELDS, np.int64))
TERMS = record_type(
    horizon_days=np.float64,
    commit_days=np.float64,
    closing_days=np.float64,  # of sales that may be stocked beyond the horizon
    walk_away_rows=np.float64,  # how many typical rows would draw as many shoppers as leaving does
    largest_campaign=np.float64,
    largest_order=np.float64,
    lowest_price=np.float64,
    highest_price=np.float64,
    market_rules=np.bool_,
    drifts=np.bool_,
)


class DecoderParams(NamedTuple):
    """The decoder's constants, with shapes for one scenario.

    An axis of 2 is the cheapest seller, then the fastest.
    """

    at: Record  # each feature's first column
    terms: Record
    seller: Ints  # (2, skus)
    offer: Features  # (2, skus) 0 if nobody carries it
    eta: Features  # (2, skus) infinite if nobody carries it
    reference_cost: Features  # (skus,)
    span: Features  # (skus,) from cost to the price at which it stops selling, as a multiple of cost
    upgrade_bill: Floats  # (upgrades,) its cost and one window's upkeep


@stage
def _decode(
    params: DecoderParams, obs: Features, flat_action: Features, action: Action, scratch: Floats
) -> None:
    at = params.at
    outgoings = params.terms.commit_days * (obs[at.daily_expense] + obs[at.recurring_cost])
    cash = max(obs[at.bank] * (1.0 - ROUNDING) - outgoings * (1.0 + ROUNDING), 0.0)
    cash = _invest(params, obs, flat_action, action, cash)
    _order(params, obs, flat_action, action, scratch, cash)
    _reprice(params, obs, flat_action, action)


@stage
def _invest(
    params: DecoderParams, obs: Features, flat_action: Features, action: Action, cash: float
) -> float:
    """Buy the upgrades and campaigns that are asked for, while the cash lasts. Returns what is left."""
    first, upgrades = _PRODUCTS + 2 * len(params.span), len(action.activate)
    for upgrade in range(upgrades):
        bill = params.upgrade_bill[upgrade]
        wanted = (
            (flat_action[first + upgrade] > DEAD_ZONE)
            & (obs[params.at.active + upgrade] == 0)
            & (bill <= cash)
        )
        action.activate[upgrade] = wanted
        cash -= bill * wanted
    for topic in range(len(action.campaign_budget)):
        push = max(past_dead_zone(float(flat_action[first + upgrades + topic])), 0.0)
        action.campaign_budget[topic] = budget = min(push * params.terms.largest_campaign, cash)
        cash -= budget
    return cash


@stage
def _order(
    params: DecoderParams, obs: Features, flat_action: Features, action: Action, bills: Floats, cash: float
) -> None:
    """Order up to a level of some days of sales. When cash is short, all orders shrink in proportion."""
    at, terms, skus, choice = params.at, params.terms, len(params.span), int(flat_action[_RUSH] > DEAD_ZONE)
    quantity, in_transit = columns(obs, at.quantity, (skus,)), columns(obs, at.in_transit, (skus,))
    sold, own = columns(obs, at.sold, (skus,)), columns(flat_action, _PRODUCTS, (skus,))
    etas, offers, sellers = params.eta[choice], params.offer[choice], params.seller[choice]
    ordered, chosen = action.order_quantity, action.seller

    rows = 0
    for sku in range(skus):
        rows += quantity[sku] + in_transit[sku] > _ZERO
    shoppers = footfall(np.float64(obs[at.capacity]), np.float64(obs[at.satisfaction]))
    even_share = np.float32(shoppers / (max(rows, 1) + terms.walk_away_rows))
    days_left = np.float32(terms.horizon_days + 1.0 - obs[at.day])
    longest, window = days_left + np.float32(terms.closing_days), np.float32(terms.commit_days)
    per_day, largest, shared = _ONE / window, np.float32(terms.largest_order), flat_action[_STOCK]

    for sku in range(skus):
        control, eta = own[sku] + shared, least(etas[sku], longest)
        position, rate = quantity[sku] + in_transit[sku], sold[sku] * per_day
        carried = position + rate > _ZERO
        # A row that is new or sold out has not shown what it can sell.
        rate = rate if (quantity[sku] > _ZERO) & (rate > _ZERO) else most(rate, even_share)
        cover = (eta + window + _SAFETY_DAYS) * (_ONE + _HALF * control if carried else _ONE)
        short = shortfall(rate * least(cover, longest), position, rate * eta)
        wanted = (carried | (control > _JOINT_SLACK)) & (eta < days_left)
        ordered[sku] = np.int32(least(most(short + _HALF, _ZERO), largest) if wanted else _ZERO)
    for sku in range(skus):
        bills[sku] = ordered[sku] * float(offers[sku])
    for sku in range(skus):
        chosen[sku] = sellers[sku]
    for sku in range(skus if terms.drifts else 0):
        bills[sku] *= obs[at.price_factor + sellers[sku]] * (1.0 + ROUNDING)

    total = broadcast(0.0)
    for first in range(0, skus, LANES):
        total = total + load_lanes(bills, first)
    if lane_sum(total) > cash:
        share = cash / lane_sum(total)
        for sku in range(skus):
            ordered[sku] = np.int32(ordered[sku] * share)


@stage
def _reprice(params: DecoderParams, obs: Features, flat_action: Features, action: Action) -> None:
    """Move prices a step, never below cost nor past the ceiling."""
    terms, skus, shared = params.terms, len(params.span), flat_action[_PRICE]
    prices, own = (
        columns(obs, params.at.selling_price, (skus,)),
        columns(flat_action, _PRODUCTS + skus, (skus,)),
    )
    paid, spans, changes = columns(obs, params.at.buying_price, (skus,)), params.span, action.price
    reference, market_rules = params.reference_cost, terms.market_rules
    lowest, highest = np.float32(terms.lowest_price), np.float32(terms.highest_price)
    for sku in range(skus):
        control, price, listed, bought = own[sku] + shared, prices[sku], reference[sku], paid[sku]
        cost = listed if market_rules else bought
        span, push = (
            cost * spans[sku],
            most(control - _JOINT_SLACK, _ZERO) + least(control + _JOINT_SLACK, _ZERO),
        )
        moved = least(most(price + push * _PRICE_STEP * span, least(cost, price)), most(cost + span, price))
        changed = (moved != price) & (price > _ZERO)
        changes[sku] = least(most(moved, lowest), highest) if changed else _ZERO


decode = build_decoder("store", _decode)
