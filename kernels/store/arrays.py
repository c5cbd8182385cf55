"""The store's arrays. Shapes are for one env or scenario; a batch puts that axis first.

One env's SKUs are contiguous, and `shelf` is their number padded to whole lanes. A product has a stock row
when its price is above 0.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels.jit import Flags, Floats, Ints, Record, record_type
from fashionsim.kernels.store.limits import HISTORY_DAYS as HISTORY_DAYS

SELLERS = 4
ETA_OUTCOMES = 11
MARKET_MARGIN_FLOOR = -50.0

# The purposes of random draws.
ETA, PEAK, GOES_VIRAL, VIRAL_SIZE, POSTS, REPLAY_START = 1, 2, 3, 4, 5, 6

TERMS = record_type(
    daily_expense=np.float64,
    new_item_markup=np.float64,
    margin_weight=np.float64,
    margin_floor=np.float64,
    walk_away_score=np.float64,
    salvage_fraction=np.float64,
    opening_net_worth=np.float64,
    opening_profit=np.float64,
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
    total_appeal=np.float64,  # of the rows in stock; not kept up under social media
    profit=np.float64,  # this and the next three are since the episode opened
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
    stock_value=np.float64,  # at the close
)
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
COUNTS = record_type(orders=np.int32, prices=np.int32, upgrades=np.int32, ignored=np.int32)


class Params(NamedTuple):
    terms: Record
    social: Record
    demand: Floats  # (shelf,)
    cheapest: Floats  # (shelf,) the lowest offer, or else the opening buying price
    offers: Record  # (skus * SELLERS,)
    eta_offsets: Ints  # (SELLERS * ETA_OUTCOMES,) equally likely
    upgrades: Record  # (upgrades,)
    topic: Ints  # (skus,) `topics` for stock that the market lacks
    replay: Floats  # (topics, days) -1 for a topic that keeps the bell
    opening_shelf: Floats  # (5, shelf) the rows of a Shelf, of which the first three are set
    opening_ledger: Record
    opening_orders: Record  # (at least opening_ledger.pending,)


class State(NamedTuple):
    clock: Record
    ledger: Record
    takings: Record  # (2,) of the last step: the committed days, then the forecast's
    quantity: Floats  # (shelf,)
    cost: Floats  # (shelf,)
    price: Floats  # (shelf,)
    appeal: Floats  # (shelf,) each row's score if it has stock, before attention
    sold: Floats  # (shelf,) in the last window
    active: Flags  # (upgrades,)
    orders: Record  # (room,) in the order placed
    buzz: Floats  # (topics,)
    peak: Floats  # (topics,)
    attention: Floats  # (longest lag + 1, topics) a ring by day
    posts: Ints  # (HISTORY_DAYS, topics) a ring by day


class Action(NamedTuple):
    order_quantity: Ints  # (skus,)
    seller: Ints  # (skus,)
    price: Floats  # (skus,) 0 keeps it
    activate: Flags  # (upgrades,)
    campaign_budget: Floats  # (topics,)


class Inbox(NamedTuple):
    """A checked action as short lists, so that the step never scans for it."""

    counts: Record
    orders: Record  # (room,)
    priced: Ints  # (skus,)
    prices: Floats  # (skus,)
    upgrades: Ints  # (upgrades,)
    campaign_budget: Floats  # (topics,)


class Shelf(NamedTuple):
    """What a day of trading reads and changes: the live store's rows, or the forecast's copies."""

    quantity: Floats
    cost: Floats
    price: Floats
    appeal: Floats
    sold: Floats


class Scratch(NamedTuple):
    forecast: Floats  # (5, shelf) the rows of a Shelf
    score: Floats  # (shelf,) today's, under social media
    sold_before: Floats  # (shelf,) this window's sales up to this morning
    in_transit: Floats  # (shelf,)
    by_topic: Floats  # (topics + 1,)
    first_due: Ints  # (most reward days + 1,) each day's first arrival, as an index into the order book
    next_due: Ints  # (room,) the arrival after each order, on its day
