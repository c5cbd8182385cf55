"""A tile's columns of the observation, and its share of the episode's totals."""

import numpy as np

from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    BOOKS,
    CATEGORY,
    DUE_BANDS,
    HELD,
    LAYOUT,
    PACE,
    PRODUCT,
    QUICK,
    RECENT,
    SLOW,
    SLOW_VARIANCE,
    SOLD,
    VARIANCE,
    WEEK,
    Observation,
    Params,
    Scratch,
    State,
)
from fashionsim.kernels.history.dates import (
    season_row,
    today,
    until_order_day,
    weekday_and_day_of_year,
    weekday_row,
)
from fashionsim.kernels.history.shelf import stock_aged, stock_at_risk, swept
from fashionsim.kernels.history.supply import due_between
from fashionsim.kernels.runtime.intrinsics import columns
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, broadcast, lane_sum, load_lanes, sqrt, store_part

COSTS = ("cost_of_goods", "holding_cost", "stock_value")
"""What follows from the books, so that no period has to add it up."""
FIGURES = (*BOOKS, "units_waiting", *COSTS, "start", "scenario")
_slots = LAYOUT.slots


@stage
def observe(shop: Params, store: State, scratch: Scratch, row: Features) -> None:
    seen, period = _slots(shop, row), today(store)
    if shop.tile.first == 0:
        _show_calendar(shop, store, seen)
    _show_row(shop, seen.stock, store.stock)
    _show_row(shop, seen.on_order, store.on_order)
    _show_row(shop, seen.waiting, store.waiting)
    _show_row(shop, seen.pace, store.means[PACE])
    _show_row(shop, seen.quick_mean, store.means[QUICK])
    _show_row(shop, seen.slow_mean, store.means[SLOW])
    for at in range(0, shop.tile.count, LANES):
        _show(shop, seen.expiring, at, stock_at_risk(shop, store, broadcast(0.0), at))
        _show(shop, seen.spread, at, sqrt(load_lanes(store.means[VARIANCE], at)))
        _show(shop, seen.slow_spread, at, sqrt(load_lanes(store.means[SLOW_VARIANCE], at)))
        _show(shop, seen.periods_on_sale, at, period - load_lanes(shop.launched, at))
        older = broadcast(0.0)
        for band in range(len(AGE_BANDS) - 1, -1, -1):
            aged = stock_aged(store, AGE_BANDS[band], at)
            _show(shop, seen.stock_by_age[band], at, swept(aged - older))
            older = aged
    for band in range(len(DUE_BANDS)):
        latest = DUE_BANDS[band + 1] - 1.0 if band + 1 < len(DUE_BANDS) else np.inf
        due_between(shop, store, DUE_BANDS[band] if band else -np.inf, latest, scratch.arrived)
        _show_row(shop, seen.orders_by_due[band], scratch.arrived)
    for place in range(RECENT):
        _show_row(shop, seen.recent_sales[place], store.recent_sales[(period + place) % RECENT])
        _show_row(shop, seen.recent_sold_out[place], store.recent_sold_out[(period + place) % RECENT])
    _show_seasons(shop, store, seen)


@stage
def _show(shop: Params, feature: Features, at: int, values: Lanes) -> None:
    store_part(columns(feature, shop.tile.first, (shop.tile.count,)), at, values)


@stage
def _show_row(shop: Params, feature: Features, values: Floats) -> None:
    for at in range(0, shop.tile.count, LANES):
        _show(shop, feature, at, load_lanes(values, at))


@stage
def _show_calendar(shop: Params, store: State, seen: Observation) -> None:
    period, season = today(store), season_row(shop, store)
    seen.day[0], seen.periods_left[0] = store.clock.step, shop.terms.horizon - store.clock.step
    seen.periods_to_order_day[0] = until_order_day(shop, period)
    seen.weekday[0], seen.day_of_year[0] = weekday_and_day_of_year(shop, period)
    seen.shop_season[0] = shop.shop_seasons[season] if season >= 0 else 1.0
    for ahead in range(WEEK):
        seen.shop_weekdays[ahead] = shop.shop_weekdays[weekday_row(shop, store, ahead)]


@stage
def _show_seasons(shop: Params, store: State, seen: Observation) -> None:
    first, season = shop.tile.first, season_row(shop, store)
    for at in range(0, shop.tile.count, LANES):
        _show(
            shop,
            seen.product_season,
            at,
            load_lanes(shop.seasons[season, PRODUCT], at) if season >= 0 else broadcast(1.0),
        )
        _show(
            shop,
            seen.category_season,
            at,
            load_lanes(shop.seasons[season, CATEGORY], at) if season >= 0 else broadcast(1.0),
        )
    for product in range(shop.tile.count):
        day = weekday_row(shop, store, int(shop.lead_time[product]))
        seen.product_weekday[first + product] = shop.weekdays[day, PRODUCT, product]
        seen.category_weekday[first + product] = shop.weekdays[day, CATEGORY, product]


@stage
def costs_of(sold: Lanes, held: Lanes, cost: Lanes, holding_cost: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """`COSTS`. In Python it takes arrays of any shape."""
    return sold * cost, held * holding_cost, held * cost


@stage
def tally(shop: Params, store: State, totals: Floats) -> None:
    """Write `FIGURES`. The last two say which episode it was, for its bound, and only one tile adds them."""
    books, leading = len(store.books), shop.tile.first == 0
    for figure in range(books + 1):
        row, total = store.books[figure] if figure < books else store.waiting, broadcast(0.0)
        for at in range(0, shop.tile.count, LANES):
            total += load_lanes(row, at)
        totals[figure] = lane_sum(total)
    goods = holding = value = broadcast(0.0)
    for at in range(0, shop.tile.count, LANES):
        sold, held = load_lanes(store.books[SOLD], at), load_lanes(store.books[HELD], at)
        costs = costs_of(sold, held, load_lanes(shop.cost, at), load_lanes(shop.holding_cost, at))
        goods, holding, value = goods + costs[0], holding + costs[1], value + costs[2]
    totals[books + 1], totals[books + 2] = lane_sum(goods), lane_sum(holding)
    totals[books + 3] = lane_sum(value)
    totals[books + 4], totals[books + 5] = leading * store.diary.start, leading * store.clock.scenario
