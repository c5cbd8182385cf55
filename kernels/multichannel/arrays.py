"""The retailer's parameters, state, observation and action, declared as arrays.

The fields of `State` and of its records are the keys of snapshot files.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from fashionsim.kernels.runtime.drivers import CLOCK
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, record_type
from fashionsim.kernels.runtime.layout import PRODUCTS, ROOM, Array, Layout

LUXURY, BUDGET = 0, 1
DEMAND_COLLAPSE, DEMAND_SPIKE, SUPPLY_DELAY, ELASTICITY_SHIFT = range(4)
DISRUPTION_STREAM, LEAD_TIME_STREAM, SUPPLIER_STREAM, DEMAND_STREAM = range(1, 5)
"""Each kind of random draw has its own stream."""
SET_LUXURY_PRICE, SET_BUDGET_PRICE, ORDER, ALLOCATE, PROMOTE = range(5)
"""What an entry of an action does. A price entry's kind is also its segment."""
OVER_STORAGE = 5
"""`State.refused` has bit `kind` set for a refused entry, and this one too for an order with no room."""

MAX_DISRUPTION_DAYS = 5
RECENT_DAYS = 3
AGES = 5
"""Pending units show by days since ordering, from 1. The last column has that many or more."""
KEEP = -1
"""In `Action.reserve`, this leaves a reservation as it is."""
MAX_AMOUNT = 1e18
"""A price or a promotion beyond this is malformed."""

TERMS = record_type(
    opening_cash=np.float64,
    cash_floor=np.float64,
    stockout_penalty=np.float64,
    order_fee=np.float64,
    reliability=np.float64,
    disruption_rate=np.float64,
    baseline_profit=np.float64,
    max_holding_cost=np.float64,
    horizon=np.int32,
    kind_count=np.int32,
    bundle=np.bool_,
    rewards_profit=np.bool_,
    stock_at_cost=np.bool_,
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


# A scalar is a number in a kernel and an array over scenarios in `sim.params`, hence `Any`.
_Scalar = Annotated[Any, Array()]
_ByProduct = Annotated[Floats, Array(PRODUCTS)]
_BySegment = Annotated[Floats, Array(PRODUCTS, 2)]
_Feature = Annotated[Features, Array(PRODUCTS)]


class Params(NamedTuple):
    """A scenario's constants, including those that policies may not see."""

    terms: Annotated[Record, Array(dtype=TERMS)]
    disruption_kinds: Annotated[Ints, Array(4, dtype=np.int32)]  # the first `kind_count` in use
    unit_cost: _ByProduct
    holding_cost: _ByProduct
    max_inventory: _ByProduct
    min_price: _ByProduct
    max_price: _ByProduct
    opening_price: _BySegment
    lead_mean: _ByProduct
    lead_spread: _ByProduct
    opening_stock: _ByProduct
    base_demand: _BySegment
    elasticity: _ByProduct
    promotion_scale: _ByProduct


class PublicParams(NamedTuple):
    """The constants that policies may see, exposed as `sim.params`."""

    horizon: Annotated[Any, Array(dtype=np.int32)]
    bundle: Annotated[Any, Array(dtype=np.bool_)]
    opening_cash: _Scalar
    cash_floor: _Scalar
    stockout_penalty: _Scalar
    order_fee: _Scalar
    reliability: _Scalar
    unit_cost: _ByProduct
    holding_cost: _ByProduct
    max_inventory: _ByProduct
    min_price: _ByProduct
    max_price: _ByProduct
    opening_price: _BySegment
    lead_mean: _ByProduct
    lead_spread: _ByProduct


class State(NamedTuple):
    """Everything that changes during one env's episode."""

    clock: Annotated[Record, Array(dtype=CLOCK)]
    ledger: Annotated[Record, Array(dtype=LEDGER)]
    inventory: _ByProduct  # reserved units included
    pending: Annotated[Floats, Array(PRODUCTS, derived=True)]  # the sum of `orders`
    reserved: _BySegment
    price: _BySegment
    priced_demand: Annotated[Floats, Array(PRODUCTS, 2, derived=True)]  # cached: powers are slow
    goodwill: _ByProduct
    recent_demand: Annotated[Ints, Array(PRODUCTS, 2, RECENT_DAYS, dtype=np.int32)]  # a ring buffer
    sold: _BySegment
    lost: _BySegment
    stockout_days: Annotated[Ints, Array(PRODUCTS, dtype=np.int32)]
    refused: Annotated[Ints, Array(PRODUCTS, dtype=np.uint8)]  # bits for the last action
    orders: Annotated[Record, Array(ROOM, dtype=PENDING_ORDER)]  # the first `order_count`, oldest first
    disruptions: Annotated[Record, Array(MAX_DISRUPTION_DAYS, dtype=DISRUPTION)]  # the active ones first


class Observation(NamedTuple):
    """The fields of an observation row, as `sim.split(obs)` returns them."""

    day: _Scalar
    cash: _Scalar
    disruption_active: _Scalar
    disruption_severity: _Scalar
    market_confidence: _Scalar
    inventory: _Feature
    pending: _Feature
    recent_demand_luxury: _Feature
    recent_demand_budget: _Feature
    average_demand: _Feature
    recent_stockouts: _Feature
    prices_luxury: _Feature
    prices_budget: _Feature
    reserved_luxury: _Feature
    reserved_budget: _Feature
    goodwill: _Feature
    pending_by_age: Annotated[Features, Array(PRODUCTS, range(1, AGES + 1))]


_PRICES = f"above 0 and at most {MAX_AMOUNT:g}, or 0 to keep it"
_RESERVES = f"0 or more, or {KEEP} to keep it"


class Action(NamedTuple):
    order_quantity: Annotated[Ints, Array(PRODUCTS, dtype=np.int32, wanted="0 or more")]
    promotion: Annotated[Floats, Array(PRODUCTS, high=MAX_AMOUNT)]
    price: Annotated[Floats, Array(PRODUCTS, 2, high=MAX_AMOUNT, wanted=_PRICES)]
    reserve: Annotated[Ints, Array(PRODUCTS, 2, dtype=np.int32, default=KEEP, low=KEEP, wanted=_RESERVES)]


class CheckedAction(NamedTuple):
    """An action as a list of entries, in the order in which they apply."""

    length: Annotated[Ints, Array(1, dtype=np.int32)]  # without `bundle` it may exceed len(entries)
    entries: Annotated[Record, Array("entries", dtype=ENTRY)]


LAYOUT = Layout(
    Params, State, Action, public_params=PublicParams, observation=Observation, checked_action=CheckedAction
)
