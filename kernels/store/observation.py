"""What a policy sees: the observation's columns, the parameters that a shopkeeper knows, and totals."""

from typing import Any, NamedTuple

from fashionsim.kernels.episodes import BANKRUPT
from fashionsim.kernels.jit import Features, Floats, Ints, stage
from fashionsim.kernels.lanes import LANES, load, spread, store_features
from fashionsim.kernels.machine import CACHE_LINE, prefetch
from fashionsim.kernels.store.arrays import HISTORY_DAYS, Params, Scratch, State
from fashionsim.kernels.store.orders import add_in_transit
from fashionsim.kernels.views import columns

FIGURES = ("profit", "revenue", "units_sold", "bankrupt")


class Known(NamedTuple):
    """`sim.params`. Shapes are for one scenario; a batch puts that axis first."""

    demand_score: Floats  # (skus,)
    offer_price: Floats  # (skus, sellers) 0 where the seller does not carry it
    quoted_eta: Ints  # (skus, sellers) days
    mean_eta: Floats  # (skus, sellers) days, given the seller's habits
    cheapest_seller: Ints  # (skus,) -1 if nobody carries it
    fastest_seller: Ints  # (skus,) likewise
    reference_cost: Floats  # (skus,) the lowest offer, or else the opening buying price
    topic: Ints  # (skus,) -1 without one
    topic_size: Ints  # (topics,) products
    upgrade_cost: Floats  # (upgrades,)
    upgrade_recurring_cost: Floats  # (upgrades,)
    upgrade_satisfaction: Floats  # (upgrades,)
    upgrade_capacity: Floats  # (upgrades,)
    horizon_days: Any  # this and the rest are scalars
    commit_days: Any
    market_rules: Any
    new_item_markup: Any
    margin_weight: Any
    walk_away_score: Any
    salvage_fraction: Any
    lag_days: Any
    posts_per_day: Any


class Seen(NamedTuple):
    """`sim.split(obs)`, in column order."""

    quantity: Features  # (skus,)
    buying_price: Features  # (skus,)
    selling_price: Features  # (skus,) 0 without a stock row
    in_transit: Features  # (skus,)
    sold: Features  # (skus,) in the last window
    active: Features  # (upgrades,)
    day: Any  # this and the next six are scalars
    bank: Any
    satisfaction: Any
    capacity: Any
    daily_expense: Any
    recurring_cost: Any
    cumulative_profit: Any
    posts: Features  # (topics, HISTORY_DAYS) oldest first


PER_PRODUCT, STORE_FIGURES = Seen._fields[:5], Seen._fields[6:-1]


@stage
def _columns_of(obs: Features, skus: int, upgrades: int, topics: int) -> Seen:
    figures = 5 * skus + upgrades
    return Seen(
        columns(obs, 0, (skus,)),
        columns(obs, skus, (skus,)),
        columns(obs, 2 * skus, (skus,)),
        columns(obs, 3 * skus, (skus,)),
        columns(obs, 4 * skus, (skus,)),
        columns(obs, 5 * skus, (upgrades,)),
        columns(obs, figures, ()),
        columns(obs, figures + 1, ()),
        columns(obs, figures + 2, ()),
        columns(obs, figures + 3, ()),
        columns(obs, figures + 4, ()),
        columns(obs, figures + 5, ()),
        columns(obs, figures + 6, ()),
        columns(obs, figures + 7, (topics, HISTORY_DAYS)),
    )


@stage
def split(known: Known, obs: Features) -> Seen:
    return _columns_of(obs, len(known.topic), len(known.upgrade_cost), len(known.topic_size))


@stage
def observe(shop: Params, store: State, scratch: Scratch, row: Features) -> None:
    ledger, skus, upgrades, topics = store.ledger, len(shop.topic), len(store.active), len(store.buzz)
    seen = _columns_of(row, skus, upgrades, topics)
    for at in range(0, skus, LANES):
        # The next env's row, at the pace at which this one is written.
        for line in range(3):
            prefetch(row, (len(row) + 5 * at) * row.itemsize + line * CACHE_LINE)
        store_features(seen.quantity, at, load(store.quantity, at))
        store_features(seen.buying_price, at, load(store.cost, at))
        store_features(seen.selling_price, at, load(store.price, at))
        store_features(seen.sold, at, load(store.sold, at))
        store_features(seen.in_transit, at, spread(0.0))
    add_in_transit(store, seen.in_transit)
    for upgrade in range(upgrades):
        seen.active[upgrade] = store.active[upgrade]
    figures = columns(row, 5 * skus + upgrades, (7,))
    figures[0], figures[1], figures[2], figures[3] = (
        ledger.day,
        ledger.bank,
        ledger.satisfaction,
        ledger.capacity,
    )
    figures[4], figures[5] = shop.terms.daily_expense, ledger.recurring
    figures[6] = shop.terms.opening_profit + ledger.profit
    if topics:
        for age in range(HISTORY_DAYS):
            posts = store.posts[(ledger.day + age) % HISTORY_DAYS]
            for topic in range(topics):
                seen.posts[topic, age] = posts[topic]


@stage
def tally(shop: Params, store: State, totals: Floats) -> None:
    ledger = store.ledger
    totals[0] = ledger.profit - ledger.bankruptcy_charge
    totals[1], totals[2], totals[3] = ledger.revenue, ledger.units_sold, store.clock.ending == BANKRUPT
