"""What the shop remembers of its sales: running means at three time scales, spreads, and the last week."""

from typing import Any

import numpy as np

from fashionsim.kernels.history.arrays import (
    CHECKPOINT,
    PACE,
    QUICK,
    RECENT,
    SLOW,
    SLOW_VARIANCE,
    VARIANCE,
    Params,
    State,
)
from fashionsim.kernels.runtime.jit import Record, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, broadcast, load_lanes, maximum, where
from fashionsim.kernels.runtime.simd import store_lanes as put

Means = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]
Shares = tuple[Lanes, Lanes, Lanes]


@stage
def shares_at(terms: Record, age: Lanes) -> Shares:
    """How far a product's period number `age` moves its pace, its quick mean and its slow one."""
    on_sale, first = where(age > 0.0, 1.0, 0.0), 1.0 / maximum(age, 1.0)
    return (
        on_sale * maximum(first, terms.pace_share),
        on_sale * maximum(first, terms.quick_share),
        on_sale * maximum(first, terms.slow_share),
    )


@stage
def learn(means: Means, seen: Lanes, cut_short: Any, shares: Shares) -> Means:
    """The `MEANS` after one more period. In Python it takes rows of any length.

    Sales that were `cut_short` say only that demand was at least that much, so they lower nothing.
    """
    (pace, quick, slow, variance, slow_variance), floor = means, where(cut_short, 0.0, -np.inf)
    error, slow_error = maximum(seen - pace, floor), maximum(seen - slow, floor)
    return (
        pace + shares[PACE] * error,
        quick + shares[QUICK] * maximum(seen - quick, floor),
        slow + shares[SLOW] * slow_error,
        variance + shares[PACE] * maximum(error * error - variance, floor),
        slow_variance + shares[SLOW] * maximum(slow_error * slow_error - slow_variance, floor),
    )


@stage
def remember(shop: Params, store: State, period: int) -> None:
    """Learn from a period, once it is in the ring of recent sales."""
    terms = shop.terms
    if terms.one_launch >= 0 and not terms.has_gaps:
        shares = shares_at(terms, period + 1.0 - terms.one_launch)
        for at in range(0, shop.tile.count, LANES):
            _learn_lanes(store, period % RECENT, at, load_lanes(shop.told, at), shares)
        return
    for at in range(0, shop.tile.count, LANES):
        gap = load_lanes(shop.gaps[period - terms.first_row], at) if terms.has_gaps else broadcast(0.0)
        told, age = (
            where(gap > 0.0, -1.0, load_lanes(shop.told, at)),
            period + 1.0 - load_lanes(shop.launched, at),
        )
        _learn_lanes(store, period % RECENT, at, told, shares_at(terms, age))


@stage
def _learn_lanes(store: State, row: int, at: int, told: Lanes, shares: Shares) -> None:
    """Sales are cut short where the sold-out flag is above `told`."""
    means = store.means
    before = (
        load_lanes(means[PACE], at),
        load_lanes(means[QUICK], at),
        load_lanes(means[SLOW], at),
        load_lanes(means[VARIANCE], at),
        load_lanes(means[SLOW_VARIANCE], at),
    )
    after = learn(
        before,
        load_lanes(store.recent_sales[row], at),
        load_lanes(store.recent_sold_out[row], at) > told,
        shares,
    )
    put(means[PACE], at, after[PACE])
    put(means[QUICK], at, after[QUICK])
    put(means[SLOW], at, after[SLOW])
    put(means[VARIANCE], at, after[VARIANCE])
    put(means[SLOW_VARIANCE], at, after[SLOW_VARIANCE])


@stage
def recall(shop: Params, store: State) -> None:
    """Fill the last week from the records, and catch up with it from the latest checkpoint."""
    terms, start = shop.terms, store.diary.start
    checkpoint = (start - terms.first_row) // CHECKPOINT
    for mean in range(len(store.means)):
        for at in range(0, shop.tile.count, LANES):
            put(store.means[mean], at, load_lanes(shop.memories[checkpoint, mean], at))
    store.recent_sales.fill(0.0)
    store.recent_sold_out.fill(0.0)
    for period in range(max(start - RECENT, terms.first_row), start):
        row = period - terms.first_row
        sales = shop.recorded[row] if terms.has_gaps else shop.demand[row]
        for at in range(0, shop.tile.count, LANES):
            put(store.recent_sales[period % RECENT], at, load_lanes(sales, at))
            if terms.has_gaps:
                put(store.recent_sold_out[period % RECENT], at, load_lanes(shop.gaps[row], at))
        if row >= checkpoint * CHECKPOINT:
            remember(shop, store, period)


@stage
def foresee_launches(shop: Params, store: State, period: int, opening: bool) -> None:
    """Give a product that has no sales yet its prior, from the last order day that could meet its launch.

    One that has launched, but has yet to be in stock, has it from the opening.
    """
    if period > shop.terms.last_launch and not (opening and len(shop.priors)):
        return
    priors = shop.priors[store.diary.start - shop.terms.first_start]
    for product in range(shop.tile.count):
        wait = shop.launched[product] - period
        overdue = opening and wait < 0 and priors[product] > 0.0
        if overdue or 0 <= wait <= shop.lead_time[product] + shop.terms.order_every:
            means = store.means
            means[PACE, product] = means[QUICK, product] = means[SLOW, product] = priors[product]
