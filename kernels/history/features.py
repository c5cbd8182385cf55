"""What the network sees of a product: what the shop would know, and no demand that it was not told of.

Each tuple of names is in the order of the values of the stage that is named like it.
"""

from typing import NamedTuple

from fashionsim.kernels.history import peers
from fashionsim.kernels.history.arrays import (
    CATEGORY,
    EPSILON,
    PACE,
    PRODUCT,
    QUICK,
    RECENT,
    SLOW,
    SLOW_VARIANCE,
    VARIANCE,
    WEEK,
    Params,
    State,
)
from fashionsim.kernels.history.dates import season_row, today, until_order_day, weekday_row
from fashionsim.kernels.history.newsvendor import TUNING, Forecast, forecast, stakes
from fashionsim.kernels.history.shelf import stock_at_risk
from fashionsim.kernels.history.supply import in_packs, position
from fashionsim.kernels.runtime.intrinsics import index, row_of
from fashionsim.kernels.runtime.jit import Features, Ints, stage
from fashionsim.kernels.runtime.network import NetworkBuffers, contrast, share, show_lanes
from fashionsim.kernels.runtime.rollouts import EnvView
from fashionsim.kernels.runtime.simd import LANES, Lanes, broadcast, load_lanes, maximum, sqrt, where
from fashionsim.kernels.runtime.simd import store_lanes as put
from fashionsim.kernels.runtime.simd import store_part as show

SHOP_FEATURES = ("season", "weekly", "unreliability", "lead_spread", "told_of_lost_orders")
_STOCK = ("stock", "on_order", "safety", "pack", "expiring")
_SALES = ("quick", "trend", "last", "before_last", "recent", "peak", "idle", "sold_out", "last_sold_out")
_NOISE = ("volume", "rarity", "lumpiness", "doubt", "calm", "youth")
_TERMS = ("service", "margin", "perishing", "lead", "window", "waits", "told", "season", "category_season")
_WEEKDAYS = ("weekday", "category_weekday")
_AT_SALES = len(_STOCK)
_AT_NOISE = _AT_SALES + len(_SALES)
_AT_TERMS = _AT_NOISE + len(_NOISE)
_AT_GROWTH = _AT_TERMS + len(_TERMS)
_AT_YEAR_AGO = _AT_GROWTH + len(peers.GROWTH)
_AT_WEEKDAYS = _AT_YEAR_AGO + len(peers.YEAR_AGO)

PRODUCT_FEATURES = (*_STOCK, *_SALES, *_NOISE, *_TERMS, *peers.GROWTH, *peers.YEAR_AGO, *_WEEKDAYS)

RATE, VARIANCE_NOTE, ORDER, _SUMS = range(4)
NOTES = _SUMS + peers.ROWS
_FEW = 0.1
"""Units added to a mean, so that a sale or two makes no trend."""


class NetworkParams(NamedTuple):
    pools: Ints  # (POOLS, columns): each product's group, numbered from 0


@stage
def is_order_day(floor: EnvView, tables: NetworkParams) -> bool:
    return bool(
        until_order_day(row_of(floor.params, floor.params_row), today(row_of(floor.state, floor.state_row)))
        == 0
    )


@stage
def featurize(floor: EnvView, tables: NetworkParams, slate: NetworkBuffers) -> None:
    features, notes, allowed = slate.features[0], slate.scratch, 1.0 * is_order_day(floor, tables)
    sums = notes[_SUMS:]
    peers.add_up(floor, tables.pools, sums)
    for tile in range(floor.tiles):
        shop, store = (
            row_of(floor.params, floor.params_row + tile),
            row_of(floor.state, floor.state_row + tile),
        )
        if tile == 0:
            _sense_shop(shop, store, slate.shop_features)
        for at in range(0, shop.tile.count, LANES):
            outlook, column = forecast(shop, store, TUNING, at), shop.tile.first + at
            put(notes[RATE], column, outlook.rate)
            put(notes[VARIANCE_NOTE], column, outlook.variance)
            show_lanes(features, 0, column, _stock(shop, store, outlook, at))
            show_lanes(features, _AT_SALES, column, _sales(store, outlook, at))
            show_lanes(features, _AT_NOISE, column, _noise(shop, store, outlook, at))
            show_lanes(features, _AT_TERMS, column, _terms(shop, store, at))
            for pool in range(len(peers.POOLS)):
                growth = peers.growth(shop, store, tables.pools, sums, pool, at)
                show_lanes(features, _AT_GROWTH + 2 * pool, column, growth)
            show_lanes(features, _AT_YEAR_AGO, column, peers.year_ago(shop, store, tables.pools, sums, at))
            for dial in range(slate.allowed.shape[1]):
                show(slate.allowed[0, dial], column, broadcast(allowed))
        _sense_weekdays(shop, store, features)


@stage
def _sense_shop(shop: Params, store: State, features: Features) -> None:
    season = season_row(shop, store)
    features[0] = 3.0 * contrast(shop.shop_seasons[season], 1.0) if season >= 0 else 0.0
    features[1] = shop.terms.period_days == WEEK
    features[2] = 3.0 * (1.0 - shop.terms.reliability)
    features[3] = share(float(shop.terms.lead_spread), 1.0)
    features[4] = shop.terms.cancels and shop.terms.reliability < 1.0


@stage
def _sense_weekdays(shop: Params, store: State, features: Features) -> None:
    """Of the day on which today's order would come, against the shop's."""
    for product in range(shop.tile.count):
        day, column = (
            weekday_row(shop, store, int(shop.lead_time[product])),
            index(shop.tile.first + product),
        )
        for whose in (PRODUCT, CATEGORY):
            lift = shop.weekdays[day, whose, product] - shop.shop_weekdays[day]
            features[_AT_WEEKDAYS + whose, column] = min(2.0 * lift, 2.0)


@stage
def _window(shop: Params, at: int) -> Lanes:
    """The periods that today's order must cover."""
    return load_lanes(shop.lead_time, at) + shop.terms.order_every


@stage
def _stock(shop: Params, store: State, outlook: Forecast, at: int) -> tuple[Lanes, ...]:
    demand, deviation = outlook.rate * _window(shop, at), sqrt(outlook.variance * _window(shop, at))
    stock, coming = load_lanes(store.stock, at), load_lanes(store.on_order, at)
    spare = position(shop, store, at) - demand
    return (
        contrast(stock, 0.5 * demand),
        contrast(coming, 0.5 * demand),
        2.0 * spare / (maximum(spare, 0.0 - spare) + 2.0 * deviation + EPSILON),
        2.0 * share(in_packs(shop, broadcast(EPSILON), at), demand) - 1.0,
        2.0 * share(stock_at_risk(shop, store, outlook.rate, at), demand),
    )


@stage
def _sales(store: State, outlook: Forecast, at: int) -> tuple[Lanes, ...]:
    period, rate = today(store), outlook.rate + _FEW
    total = peak = idle = sold_out = broadcast(0.0)
    for row in range(RECENT):
        sold = load_lanes(store.recent_sales[row], at)
        total, peak, idle = total + sold, maximum(peak, sold), idle + where(sold > 0.0, 0.0, 1.0)
        sold_out = sold_out + load_lanes(store.recent_sold_out[row], at)
    last, before_last = (period + RECENT - 1) % RECENT, (period + RECENT - 2) % RECENT
    return (
        2.0 * contrast(load_lanes(store.means[QUICK], at) + _FEW, rate),
        3.0 * contrast(load_lanes(store.means[PACE], at) + _FEW, load_lanes(store.means[SLOW], at) + _FEW),
        contrast(load_lanes(store.recent_sales[last], at) + _FEW, rate),
        contrast(load_lanes(store.recent_sales[before_last], at) + _FEW, rate),
        2.0 * contrast(total * (1.0 / RECENT) + _FEW, rate),
        2.0 * share(peak, total - peak + _FEW) - 0.7,
        idle * (2.0 / RECENT) - 0.5,
        sold_out * (2.0 / RECENT),
        load_lanes(store.recent_sold_out[last], at),
    )


@stage
def _noise(shop: Params, store: State, outlook: Forecast, at: int) -> tuple[Lanes, ...]:
    window, means = _window(shop, at), store.means
    demand, age = outlook.rate * window, maximum(today(store) - load_lanes(shop.launched, at), 0.0)
    return (
        contrast(demand, 30.0),
        2.0 * share(1.0, demand),
        contrast(outlook.variance, 3.0 * outlook.rate),
        2.0 * contrast(sqrt(outlook.variance * window), 0.5 * demand),
        2.0 * contrast(load_lanes(means[SLOW_VARIANCE], at) + _FEW, load_lanes(means[VARIANCE], at) + _FEW),
        2.0 * share(8.0, age),
    )


@stage
def _terms(shop: Params, store: State, at: int) -> tuple[Lanes, ...]:
    window, season, (missed, too_few) = _window(shop, at), season_row(shop, store), stakes(shop, at)
    holding, cost = load_lanes(shop.holding_cost, at) * shop.terms.order_every, load_lanes(shop.cost, at)
    own = load_lanes(shop.seasons[season, PRODUCT], at) if season >= 0 else broadcast(1.0)
    category = load_lanes(shop.seasons[season, CATEGORY], at) if season >= 0 else broadcast(1.0)
    return (
        2.0 * contrast(sqrt(sqrt(too_few)), 2.0 * sqrt(sqrt(holding))),
        contrast(missed, cost),
        2.0 * share(window, load_lanes(shop.shelf_life, at)),
        contrast(load_lanes(shop.lead_time, at), 2.0 * shop.terms.order_every),
        contrast(window * shop.terms.period_days, 14.0),
        load_lanes(shop.waits, at),
        load_lanes(shop.told, at),
        3.0 * contrast(own, 1.0),
        3.0 * contrast(category, 1.0),
    )
