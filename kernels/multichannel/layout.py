"""The retailer's arrays. Shapes are for one scenario or env; a batch puts that axis first."""

from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels.jit import Floats, Ints, Record, record_type

LUXURY, BUDGET = 0, 1
DEMAND_COLLAPSE, DEMAND_SPIKE, SUPPLY_DELAY, ELASTICITY_SHIFT = range(4)
DISRUPTION_LUCK, LEAD_LUCK, SUPPLIER_LUCK, DEMAND_LUCK = range(1, 5)
"""The purposes of the random draws."""
SET_LUXURY_PRICE, SET_BUDGET_PRICE, ORDER, ALLOCATE, PROMOTE = range(5)
"""What an entry of an action does. A price entry's kind is also its segment."""
OVER_STORAGE = 5
"""`Store.refused` has bit `kind` set for a refused entry, and this one too for an order with no room."""

LONGEST_DISRUPTION = 5
RECENT_DAYS = 3

TERMS = record_type(
    opening_cash=np.float64,
    cash_floor=np.float64,
    stockout_penalty=np.float64,
    order_fee=np.float64,
    reliability=np.float64,
    disruption_rate=np.float64,
    baseline_profit=np.float64,
    most_holding_cost=np.float64,
    horizon=np.int32,
    kind_count=np.int32,
    bundle=np.bool_,
    rewards_profit=np.bool_,
)
LEDGER = record_type(
    cash=np.float64,
    revenue=np.float64,
    purchases=np.float64,  # order fees included
    promotions=np.float64,
    holding_cost=np.float64,
    sold=np.float64,
    lost=np.float64,
    invalid_actions=np.int64,
    order_count=np.int32,
    disruption_count=np.int32,
)
PENDING_ORDER = record_type(
    quantity=np.int32, product=np.int32, placed=np.int32, due=np.int32, comes=np.bool_
)
DISRUPTION = record_type(severity=np.float64, product=np.int32, last_day=np.int32, kind=np.int32)
ENTRY = record_type(
    amount=np.float64,  # an allocation's luxury units
    budget_units=np.int32,
    product=np.int32,
    kind=np.int32,
)


class Known(NamedTuple):
    """What a shopkeeper would know: `sim.params`."""

    horizon: Any
    bundle: Any
    opening_cash: Any
    cash_floor: Any
    stockout_penalty: Any
    order_fee: Any
    reliability: Any
    unit_cost: Floats  # (products,)
    holding_cost: Floats  # (products,)
    max_inventory: Floats  # (products,)
    min_price: Floats  # (products,)
    max_price: Floats  # (products,)
    opening_price: Floats  # (products, segments)
    lead_mean: Floats  # (products,)
    lead_spread: Floats  # (products,)


class Shop(NamedTuple):
    """A task as the rules read it."""

    terms: Record
    disruption_kinds: Ints  # (4,), the first `kind_count` in use
    unit_cost: Floats  # (products,)
    holding_cost: Floats  # (products,)
    max_inventory: Floats  # (products,)
    min_price: Floats  # (products,)
    max_price: Floats  # (products,)
    opening_price: Floats  # (products, segments)
    lead_mean: Floats  # (products,)
    lead_spread: Floats  # (products,)
    opening_stock: Floats  # (products,)
    base_demand: Floats  # (products, segments)
    elasticity: Floats  # (products,)


class Store(NamedTuple):
    """An episode's state."""

    clock: Record
    ledger: Record
    inventory: Floats  # (products,), reserved units included
    pending: Floats  # (products,), the sum of `orders`
    reserved: Floats  # (products, segments)
    price: Floats  # (products, segments)
    priced_demand: Floats  # (products, segments), the mean at `price`, kept to save a power a day
    goodwill: Floats  # (products,)
    recent_demand: Ints  # (products, segments, RECENT_DAYS), by day modulo RECENT_DAYS
    sold: Floats  # (products, segments)
    lost: Floats  # (products, segments)
    stockout_days: Ints  # (products,)
    refused: Ints  # (products,), bits for the last action
    orders: Record  # (room,), the first `order_count` in use, oldest first
    disruptions: Record  # (LONGEST_DISRUPTION,), the first `disruption_count` in use, oldest first


class Action(NamedTuple):
    order_quantity: Ints  # (products,)
    promotion: Floats  # (products,)
    price: Floats  # (products, segments), 0 keeps it
    reserve: Ints  # (products, segments), -1 keeps it


class Inbox(NamedTuple):
    """An action as a list, in the order that it applies."""

    length: Ints  # (1,); without `bundle` it may exceed the room, and nothing applies
    entries: Record  # (room,)
