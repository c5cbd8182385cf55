"""The store's parameters, state, observation and action, declared as arrays.

A product has a stock row when its price is above 0. The fields of `State` and of its records are the keys of
snapshot files.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from fashionsim.kernels.runtime.drivers import CLOCK
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints, Record, record_type
from fashionsim.kernels.runtime.layout import PRODUCTS, ROOM, Array, Layout
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_BUDGET, MAX_PRICE, MAX_QUANTITY, MIN_PRICE

SELLERS = 4
ETA_OUTCOMES = 11
MARKET_MARGIN_FLOOR = -50.0

# Each kind of random draw has its own stream.
ETA_STREAM, PEAK_STREAM, VIRAL_STREAM, VIRAL_SIZE_STREAM, POSTS_STREAM, REPLAY_START_STREAM = 1, 2, 3, 4, 5, 6
DRIFT_STREAM = 7

TERMS = record_type(
    daily_expense=np.float64,
    new_item_markup=np.float64,
    margin_weight=np.float64,
    margin_floor=np.float64,
    walk_away_score=np.float64,
    salvage_fraction=np.float64,
    opening_net_worth=np.float64,
    opening_profit=np.float64,
    drift_correlation=np.float64,  # of a seller's levels from one step to the next
    horizon_days=np.int64,
    commit_days=np.int64,
    reward_days=np.int64,  # the lookahead under the forecast reward, else the commit window
    market_rules=np.bool_,
    forecast=np.bool_,
)
SOCIAL = record_type(
    retention=np.float64,
    base_buzz=np.float64,
    viral_rate=np.float64,
    viral_size=np.float64,
    word_of_mouth=np.float64,
    life_floor=np.float64,
    life_width=np.float64,
    elasticity=np.float64,
    posts_per_day=np.float64,
    campaign_lift=np.float64,
    campaign_half_budget=np.float64,
    lag_days=np.int64,
    replay_days=np.int64,
)
OFFER = record_type(price=np.float64, quoted=np.int64)  # price 0 where the seller does not carry it
UPGRADE = record_type(cost=np.float64, recurring=np.float64, satisfaction=np.float64, capacity=np.float64)
LEDGER = record_type(
    bank=np.float64,
    satisfaction=np.float64,
    capacity=np.float64,
    recurring=np.float64,
    total_appeal=np.float64,  # summed over the rows in stock
    profit=np.float64,  # this and the next three are totals for the episode
    bankruptcy_charge=np.float64,
    revenue=np.float64,
    units_sold=np.float64,
    starting_capital=np.float64,  # this and the next two explain the last reward
    ending_capital=np.float64,
    difference=np.float64,
    day=np.int64,
    pending=np.int64,  # entries of the order book in use
    orders_placed=np.int64,
    replay_start=np.int64,
)
TAKINGS = record_type(
    revenue=np.float64,
    cost_of_goods=np.float64,
    expenses=np.float64,
    units_sold=np.float64,
    arrivals=np.int64,
    stock_value=np.float64,  # at the end of the window
)
"""The sales and costs of one window of days."""
COMMITTED, FORECAST = range(2)
ORDER = record_type(
    quantity=np.float64,
    price=np.float64,
    sku=np.uint32,
    due_day=np.uint32,  # the first day on which it can sell
    number=np.int32,  # from 1 in each episode; -1, -2, ... for the scenario's own
    created_day=np.uint16,
    seller=np.uint16,
)
REQUEST = record_type(
    offer=np.uint32,
    quantity=np.int32,
    rank=np.uint32,  # how many orders of this SKU come earlier in the bundle
)
NEW_PRICE = record_type(price=np.float64, sku=np.uint32)
COUNTS = record_type(orders=np.int32, prices=np.int32, upgrades=np.int32, ignored=np.int32)

_Row = Annotated[Floats, Array(PRODUCTS, padded=True)]
_ByProduct = Annotated[Floats, Array(PRODUCTS)]
_ByUpgrade = Annotated[Floats, Array("upgrades")]
_ByTopic = Annotated[Floats, Array("topics")]
_ByDriftingSeller = Annotated[Floats, Array("drifting_sellers")]  # all sellers, or none
_TopicRow = Annotated[Floats, Array("topics", padded=True)]
_Feature = Annotated[Features, Array(PRODUCTS)]
# A scalar is a number in a kernel and an array over scenarios in `sim.params`, hence `Any`.
_Scalar = Annotated[Any, Array()]
_Days = Annotated[Any, Array(dtype=np.int64)]


class Params(NamedTuple):
    """A scenario's constants, including those that policies may not see."""

    terms: Annotated[Record, Array(dtype=TERMS)]
    social: Annotated[Record, Array(dtype=SOCIAL)]
    demand: _Row
    cheapest: _Row  # the lowest offer, or else the opening buying price
    offers: Annotated[Record, Array("offers", dtype=OFFER)]  # SELLERS for each product
    eta_offsets: Annotated[Ints, Array(SELLERS * ETA_OUTCOMES, dtype=np.int64)]  # equally likely
    upgrades: Annotated[Record, Array("upgrades", dtype=UPGRADE)]
    topic: Annotated[Ints, Array(PRODUCTS, dtype=np.int32)]  # `topics` for stock that the market lacks
    replay: Annotated[Floats, Array("topics", "replay_days")]  # -1 for a topic with no replayed curve
    opening_shelf: Annotated[Floats, Array(("quantity", "cost", "price"), PRODUCTS, padded=True)]
    opening_ledger: Annotated[Record, Array(dtype=LEDGER)]
    opening_orders: Annotated[Record, Array("opening_orders", dtype=ORDER)]
    price_drift: _ByDriftingSeller
    delay_drift: _ByDriftingSeller


class PublicParams(NamedTuple):
    """The constants that policies may see, exposed as `sim.params`."""

    demand_score: _ByProduct
    offer_price: Annotated[Floats, Array(PRODUCTS, SELLERS)]  # 0 where the seller does not carry it
    quoted_eta: Annotated[Ints, Array(PRODUCTS, SELLERS, dtype=np.int64)]  # days
    mean_eta: Annotated[Floats, Array(PRODUCTS, SELLERS)]  # days, given the seller's behaviour
    cheapest_seller: Annotated[Ints, Array(PRODUCTS, dtype=np.int64)]  # -1 if nobody carries it
    fastest_seller: Annotated[Ints, Array(PRODUCTS, dtype=np.int64)]  # -1 if nobody carries it
    reference_cost: _ByProduct  # the lowest offer, or else the opening buying price
    topic: Annotated[Ints, Array(PRODUCTS, dtype=np.int64)]  # -1 without one
    topic_size: Annotated[Ints, Array("topics", dtype=np.int64)]  # in products
    upgrade_cost: _ByUpgrade
    upgrade_recurring_cost: _ByUpgrade
    upgrade_satisfaction: _ByUpgrade
    upgrade_capacity: _ByUpgrade
    horizon_days: _Days
    commit_days: _Days
    market_rules: Annotated[Any, Array(dtype=np.bool_)]
    new_item_markup: _Scalar
    margin_weight: _Scalar
    walk_away_score: _Scalar
    salvage_fraction: _Scalar
    lag_days: _Days
    posts_per_day: _Scalar
    price_drift: _ByDriftingSeller
    delay_drift: _ByDriftingSeller


class State(NamedTuple):
    """Everything that changes during one env's episode."""

    clock: Annotated[Record, Array(dtype=CLOCK)]
    ledger: Annotated[Record, Array(dtype=LEDGER)]
    takings: Annotated[Record, Array(2, dtype=TAKINGS)]  # of the last step: COMMITTED, then FORECAST
    quantity: _Row
    cost: _Row
    price: _Row
    appeal: Annotated[Floats, Array(PRODUCTS, padded=True, derived=True)]  # a row's score before attention
    sold: _Row  # in the last window
    active: Annotated[Flags, Array("upgrades", dtype=np.bool_)]
    orders: Annotated[Record, Array(ROOM, dtype=ORDER)]  # in the order placed
    buzz: _TopicRow
    peak: _TopicRow
    attention: Annotated[Floats, Array("days_ahead", "topics", padded=True)]  # a ring buffer by day
    posts: Annotated[Ints, Array(HISTORY_DAYS, "topics", dtype=np.int64)]  # a ring buffer by day
    drift: Annotated[Floats, Array(("price", "delay"), "drifting_sellers")]


class Observation(NamedTuple):
    """The fields of an observation row, as `sim.split(obs)` returns them."""

    quantity: _Feature
    buying_price: _Feature
    selling_price: _Feature  # 0 without a stock row
    in_transit: _Feature
    sold: _Feature  # in the last window
    active: Annotated[Features, Array("upgrades")]
    day: _Scalar
    bank: _Scalar
    satisfaction: _Scalar
    capacity: _Scalar
    daily_expense: _Scalar
    recurring_cost: _Scalar
    cumulative_profit: _Scalar
    posts: Annotated[Features, Array("topics", range(-HISTORY_DAYS, 0))]
    price_factor: Annotated[Features, Array("drifting_sellers")]  # today's prices over the list prices
    extra_days: Annotated[Features, Array("drifting_sellers")]  # added to the quoted lead times


_PRICES = f"0 to keep it, or from {MIN_PRICE:g} to {MAX_PRICE:g}"


class Action(NamedTuple):
    order_quantity: Annotated[Ints, Array(PRODUCTS, dtype=np.int32, high=MAX_QUANTITY)]
    seller: Annotated[Ints, Array(PRODUCTS, dtype=np.int8, high=SELLERS - 1)]
    price: Annotated[Floats, Array(PRODUCTS, high=MAX_PRICE, wanted=_PRICES)]
    activate: Annotated[Flags, Array("upgrades", dtype=np.bool_, default=False)]
    campaign_budget: Annotated[Floats, Array("topics", high=MAX_BUDGET)]


class CheckedAction(NamedTuple):
    """An action's legal entries as short lists, so that the step never scans for it."""

    counts: Annotated[Record, Array(dtype=COUNTS)]
    orders: Annotated[Record, Array(PRODUCTS, dtype=REQUEST)]
    prices: Annotated[Record, Array(PRODUCTS, dtype=NEW_PRICE)]
    upgrades: Annotated[Ints, Array("upgrades", dtype=np.int32)]
    campaign_budget: _ByTopic


class Scratch(NamedTuple):
    """A thread's working arrays, which hold nothing between steps."""

    forecast_rows: Annotated[Floats, Array(5, PRODUCTS, padded=True)]  # a copy of the shelf
    forecast_ledger: Annotated[Record, Array(1, dtype=LEDGER)]
    sold_today: _Row
    in_transit: _Row
    by_topic: Annotated[Floats, Array("topics_and_none", padded=True)]
    added_buzz: Annotated[Floats, Array("topics_and_none", padded=True)]  # from sales and campaigns
    uniforms: _TopicRow
    placed: Annotated[Record, Array(ROOM, dtype=ORDER)]  # in this step
    due: Annotated[Record, Array(ROOM, dtype=ORDER)]  # in this step or its forecast
    first_due: Annotated[Ints, Array("due_days", dtype=np.int32)]  # each day's first arrival in `due`
    next_due: Annotated[Ints, Array(ROOM, dtype=np.int32)]  # the arrival after each order, on its day


LAYOUT = Layout(
    Params,
    State,
    Action,
    public_params=PublicParams,
    observation=Observation,
    checked_action=CheckedAction,
    scratch=Scratch,
)
