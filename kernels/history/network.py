"""What the network sees of each product, and how its outputs adjust the heuristic's order.

It sees what the shop would know, and no demand that the shop was not told of. The features are free of units,
but for those of noise, since one sale is lumpier than a hundred. Each tuple of names is in the order of the
values of the function that is named like it.

| Features | Are about |
|---|---|
| Stock | What is on the shelf, on order, spare and expiring, and a pack, against the demand to be covered |
| Sales | The last periods and the running means against the forecast; peaks, idle periods and sell-outs |
| Noise | Volume, lumpiness and the product's age |
| Terms | The costs' ratios, shelf life, lead time, and whether customers wait or lost sales are seen |
| Growth | The other products with the same name, category or location, and the rest of the shop |
| Seasons, a year ago, weekdays | The calendar, for the product, its category and the shop |
"""

from typing import NamedTuple

from fashionsim.kernels.forecast import demand_variance, scaled
from fashionsim.kernels.history.arrays import (
    AFTER,
    COMING,
    RECENT,
    WEEK,
    WEEKS_AFTER,
    Action,
    NewsvendorTerms,
    Params,
    State,
)
from fashionsim.kernels.history.drivers import RULES, as_action
from fashionsim.kernels.history.lookups import (
    Products,
    Today,
    forecast,
    load_products,
    load_terms,
    prefetch_expiring,
    prefetch_products,
    prefetch_rows,
    season_factors,
    season_row,
    stock_at_risk,
    today_of,
    until_order_day,
    weekday_factors,
    weekday_row,
)
from fashionsim.kernels.history.policies import (
    TUNING,
    demand_rate,
    load_newsvendor_terms,
    newsvendor_order,
    position,
)
from fashionsim.kernels.history.rules import EPSILON, Means, Terms, positive
from fashionsim.kernels.runtime.intrinsics import columns, index, row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, stage
from fashionsim.kernels.runtime.network import Head, Network, NetworkBuffers, contrast, scaling, share
from fashionsim.kernels.runtime.rollouts import EnvView
from fashionsim.kernels.runtime.simd import Lanes, lane_sum, maximum, minimum, sqrt, store_part, where
from fashionsim.kernels.runtime.wide import WIDTH, full, gather, load, load_rows, store, store_rows

POOLS = ("item", "category", "location", "shop")
"""The ways in which products are grouped with their peers."""
_BY_CATEGORY, _BY_SHOP = POOLS.index("category"), POOLS.index("shop")

_SHOP = ("season", "weekly", "unreliability", "lead_spread", "told_of_lost_orders")
_STOCK = ("stock", "on_order", "safety", "pack", "expiring")
_SALES = ("quick", "trend", "last", "before_last", "recent", "peak", "idle", "sold_out", "last_sold_out")
_NOISE = ("volume", "rarity", "lumpiness", "doubt", "calm", "youth")
TERM_FEATURES = ("service", "margin", "perishing", "lead", "window", "waits", "told")
_SEASONS = ("season", "category_season")
_GROWTH = tuple(f"{pool}_{speed}" for pool in POOLS for speed in ("quick", "trend"))
_YEAR_AGO = tuple(
    f"{whose}{when}" for whose in ("", "category_", "shop_") for when in ("year_ago", "year_ago_after")
)
_WEEKDAYS = ("weekday", "category_weekday")
_FEATURES = (*_STOCK, *_SALES, *_NOISE, *TERM_FEATURES, *_SEASONS, *_GROWTH, *_YEAR_AGO, *_WEEKDAYS)
_AT_SALES, _AT_NOISE, _AT_TERMS, _AT_SEASONS, _AT_GROWTH, _AT_YEAR_AGO, _AT_WEEKDAYS = (
    _FEATURES.index(names[0])
    for names in (_SALES, _NOISE, TERM_FEATURES, _SEASONS, _GROWTH, _YEAR_AGO, _WEEKDAYS)
)

_FEW, _FEW_IN_A_GROUP, _FEW_A_WEEK = 0.1, 2.0, 1.0
"""Units added to both sides of a comparison, so that a sale or two makes no trend."""
_MOST_DEVIATIONS = 3.0
_STEADIEST = 0.9
"""So that a full enough shelf always stops an order."""
_DEAR_CYCLES = 200.0
"""Stock is dear if holding a unit for so many order cycles costs more than a lost_sale_cost sale."""

Three = tuple[Lanes, Lanes, Lanes]
_MEANS, _LEVELS, _SUMS = range(0, 9, 3)
"""Scratch rows, in threes: each product's means, its levels a year ago, and their sums by group."""


class Outputs(NamedTuple):
    """Each is from -1 to 1. At 0 they give the heuristic's order."""

    forecast: Lanes  # scales the forecast, from 0.16 to 2.56 times
    safety: Lanes  # moves the quantile by up to three standard deviations
    steadiness: Lanes  # moves the order towards one cycle's forecast or away, the more the dearer stock is
    rounding: Lanes  # below 0, takes up to one pack off the order


class PeriodDemand(NamedTuple):
    """The forecast's mean and variance, for each period of the lead time and one order cycle."""

    rate: Lanes
    variance: Lanes


class NetworkParams(NamedTuple):
    """A scenario's tables, with a column for each product and spares."""

    term_features: Features  # (TERM_FEATURES, columns)
    group_of: Ints  # (POOLS, columns), numbered from 0
    delivery_weekday: Ints  # (WEEK, columns): for each day of a week, that on which an order would come
    groups: Ints  # (POOLS,): how many each has


def term_features(settings: Record, terms: Terms, costs: NewsvendorTerms) -> tuple[Lanes, ...]:
    """They never change, so they are worked out once."""
    window, holding = terms.lead_time + settings.order_every, terms.holding_cost * settings.order_every
    return (
        2.0 * contrast(sqrt(sqrt(costs.underage_cost)), 2.0 * sqrt(sqrt(holding))),
        contrast(costs.lost_sale_cost, terms.cost),
        2.0 * share(window, terms.shelf_life),
        contrast(terms.lead_time, 2.0 * settings.order_every),
        contrast(window * settings.period_days, 14.0),
        terms.waits,
        terms.sees_demand,
    )


@stage
def is_order_day(env: EnvView, tables: NetworkParams) -> bool:
    date = env.state.diary[env.state_row].start + env.state.clock[env.state_row].step
    return bool(until_order_day(env.params.settings[env.params_row], date) == 0)


@stage
def featurize(env: EnvView, tables: NetworkParams, buffers: NetworkBuffers) -> None:
    features, work = buffers.features[0], buffers.scratch
    params, state = row_of(env.params, env.params_row), row_of(env.state, env.state_row)
    today = today_of(params, state)
    season, count = season_row(params.settings, today.start, today.step), params.tile.products
    _write_shop(params, season, buffers.shop_features)
    for tile in range(env.tiles):
        params, state = row_of(env.params, env.params_row + tile), row_of(env.state, env.state_row + tile)
        for at in range(0, params.tile.count, WIDTH):
            products, column = load_products(state, at), params.tile.first + at
            if env.streaming:
                prefetch_products(state, at)
                prefetch_expiring(params, state, today, at, params.settings.risk_window)
                prefetch_rows(state.recent_sales, RECENT, at)
                prefetch_rows(state.recent_sold_out, RECENT, at)
            demand = _period_demand(params, today, products)
            store_rows(features, 0, column, _stock(params, state, today, products, demand))
            store_rows(features, _AT_SALES, column, _sales(state, today, products, demand))
            store_rows(features, _AT_NOISE, column, _noise(params, today, products, demand))
            store_rows(features, _AT_SEASONS, column, _seasons(params, season, at))
            store_rows(features, _AT_WEEKDAYS, column, _weekdays(params, tables, today, at))
            for row in range(len(TERM_FEATURES)):
                store(features[_AT_TERMS + row], column, load(tables.term_features[row], column))
            for row in range(buffers.allowed.shape[1]):
                store(buffers.allowed[0, row], column, full(today.to_order_day == 0))
            means = products.means
            store_rows(work, _MEANS, column, (means.pace, means.quick_mean, means.slow_mean))
            if season >= 0:
                store_rows(work, _LEVELS, column, _levels(params, season, at, means))
    for pool in range(len(POOLS)):
        _write_growth(tables, work, count, pool, features)
    _write_year_ago(params.settings, today, season, tables, work, count, features)


@stage
def _period_demand(params: Params, today: Today, products: Products) -> PeriodDemand:
    demand, window = forecast(params, today, products.at, products.baseline), _window(params, products.at)
    rate = demand_rate(params.settings, load_terms(params, products.at), demand)
    return PeriodDemand(rate, demand_variance(rate, demand.lumpiness, demand.doubt * window))


@stage
def _write_shop(params: Params, season: int, features: Features) -> None:
    settings = params.settings
    features[0] = 3.0 * contrast(params.shop_seasons[season], 1.0) if season >= 0 else 0.0
    features[1] = settings.period_days == WEEK
    features[2] = 3.0 * (1.0 - settings.reliability)
    features[3] = share(float(settings.lead_spread), 1.0)
    features[4] = settings.sees_lost_orders and settings.reliability < 1.0


@stage
def _window(params: Params, at: int) -> Lanes:
    """The periods that today's order must cover."""
    return load_terms(params, at).lead_time + params.settings.order_every


@stage
def _stock(
    params: Params, state: State, today: Today, products: Products, demand: PeriodDemand
) -> tuple[Lanes, ...]:
    window, inventory = _window(params, products.at), products.inventory
    needed, deviation = demand.rate * window, sqrt(demand.variance * window)
    spare = position(params.settings, inventory) - needed
    return (
        contrast(inventory.stock, 0.5 * needed),
        contrast(positive(inventory.on_order), 0.5 * needed),
        2.0 * spare / (maximum(spare, 0.0 - spare) + 2.0 * deviation + EPSILON),
        2.0 * share(load_newsvendor_terms(params, products.at).least_order, needed) - 1.0,
        2.0 * share(stock_at_risk(params, state, today, products, demand.rate), needed),
    )


@stage
def _sales(state: State, today: Today, products: Products, demand: PeriodDemand) -> tuple[Lanes, ...]:
    at, means, rate = products.at, products.means, demand.rate + _FEW
    total = peak = idle = sold_out = full(0.0)
    for row in range(RECENT):
        sold = load(state.recent_sales[row], at)
        total, peak, idle = total + sold, maximum(peak, sold), where(sold > 0.0, idle, idle + 1.0)
        sold_out = sold_out + load(state.recent_sold_out[row], at)
    return (
        2.0 * contrast(means.quick_mean + _FEW, rate),
        3.0 * contrast(means.pace + _FEW, means.slow_mean + _FEW),
        contrast(load(state.recent_sales[today.date % RECENT - 1], at) + _FEW, rate),
        contrast(load(state.recent_sales[today.date % RECENT - 2], at) + _FEW, rate),
        2.0 * contrast(total * (1.0 / RECENT) + _FEW, rate),
        2.0 * share(peak, total - peak + _FEW) - 0.7,
        idle * (2.0 / RECENT) - 0.5,
        sold_out * (2.0 / RECENT),
        load(state.recent_sold_out[today.date % RECENT - 1], at),
    )


@stage
def _noise(params: Params, today: Today, products: Products, demand: PeriodDemand) -> tuple[Lanes, ...]:
    window, means = _window(params, products.at), products.means
    needed, age = demand.rate * window, maximum(today.date - load_terms(params, products.at).launched, 0.0)
    return (
        contrast(needed, 30.0),
        2.0 * share(1.0, needed),
        contrast(demand.variance, 3.0 * demand.rate),
        2.0 * contrast(sqrt(demand.variance * window), 0.5 * needed),
        2.0 * contrast(means.slow_variance + _FEW, means.variance + _FEW),
        2.0 * share(8.0, age),
    )


@stage
def _seasons(params: Params, season: int, at: int) -> tuple[Lanes, Lanes]:
    if season < 0:
        return full(0.0), full(0.0)
    own, category = season_factors(params, season, at)
    return 3.0 * contrast(own, 1.0), 3.0 * contrast(category, 1.0)


@stage
def _weekdays(params: Params, tables: NetworkParams, today: Today, at: int) -> tuple[Lanes, Lanes]:
    """The factors of the day on which today's order would come, against the shop's."""
    own, category = weekday_factors(params, today, at)
    week = columns(params.shop_weekdays, weekday_row(params.settings, today.start, 0), (WEEK,))
    shop = gather(week, tables.delivery_weekday[today.step % WEEK], params.tile.first + at)
    return minimum(2.0 * (own - shop), 2.0), minimum(2.0 * (category - shop), 2.0)


@stage
def _levels(params: Params, season: int, at: int, means: Means) -> Three:
    """Today's rate, and a year ago those of the coming weeks and the weeks after. 0 if not on sale then."""
    coming, after = load(params.year_ago[season, COMING], at), load(params.year_ago[season, AFTER], at)
    new = coming < 0.0
    return (
        where(new, 0.0, means.pace + 0.7 * (means.slow_mean - means.pace)),
        where(new, 0.0, coming),
        where(new, 0.0, after),
    )


@stage
def _load_three(work: Floats, first: int, column: int) -> Three:
    return load(work[first], column), load(work[first + 1], column), load(work[first + 2], column)


@stage
def _add_up(tables: NetworkParams, work: Floats, count: int, pool: int, first: int) -> None:
    """Sum three rows of the scratch array by group."""
    if tables.groups[pool] == 1:
        one = two = three = full(0.0)
        for column in range(0, count, WIDTH):
            values = _load_three(work, first, column)
            one, two, three = one + values[0], two + values[1], three + values[2]
        work[_SUMS, 0], work[_SUMS + 1, 0], work[_SUMS + 2, 0] = lane_sum(one), lane_sum(two), lane_sum(three)
        return
    for group in range(0, tables.groups[pool], WIDTH):
        store_rows(work, _SUMS, group, (full(0.0), full(0.0), full(0.0)))
    group_of, values = tables.group_of[pool], columns(work[first], 0, (3, work.shape[1]))
    for product in range(count):
        group, own = index(group_of[index(product)]), index(product)
        work[_SUMS, group] += values[0, own]
        work[_SUMS + 1, group] += values[1, own]
        work[_SUMS + 2, group] += values[2, own]


@stage
def _group_sums(tables: NetworkParams, work: Floats, pool: int, column: int) -> Three:
    """What `_add_up` found for each product's group."""
    if tables.groups[pool] == 1:
        return full(work[_SUMS, 0]), full(work[_SUMS + 1, 0]), full(work[_SUMS + 2, 0])
    groups = tables.group_of[pool]
    return (
        gather(work[_SUMS], groups, column),
        gather(work[_SUMS + 1], groups, column),
        gather(work[_SUMS + 2], groups, column),
    )


@stage
def _write_growth(tables: NetworkParams, work: Floats, count: int, pool: int, features: Features) -> None:
    """Write the growth of each group's other products, so that a product which stands alone sees none."""
    has_peers = tables.groups[pool] < count
    if has_peers:
        _add_up(tables, work, count, pool, _MEANS)
    for column in range(0, count, WIDTH):
        growth = full(0.0), full(0.0)
        if has_peers:
            sums, own = _group_sums(tables, work, pool, column), _load_three(work, _MEANS, column)
            pace, quick = sums[0] - own[0] + _FEW_IN_A_GROUP, sums[1] - own[1] + _FEW_IN_A_GROUP
            growth = 6.0 * contrast(quick, pace), 4.0 * contrast(pace, sums[2] - own[2] + _FEW_IN_A_GROUP)
        store_rows(features, _AT_GROWTH + 2 * pool, column, growth)


@stage
def _write_year_ago(
    settings: Record,
    today: Today,
    season: int,
    tables: NetworkParams,
    work: Floats,
    count: int,
    features: Features,
) -> None:
    """The coming weeks of a year ago against today's rate, and the weeks after against those.

    They are for the product, for its category and for the shop.
    """
    few = _FEW_A_WEEK * settings.period_days / WEEK
    # Late in a long episode, the weeks after are the episode's own, whose demand is hidden.
    reach = (
        settings.first_season + season + settings.season_ahead + WEEKS_AFTER * WEEK // settings.period_days
    )
    for whose in range(3):
        pool = _BY_CATEGORY if whose == 1 else _BY_SHOP
        if season >= 0 and whose:
            _add_up(tables, work, count, pool, _LEVELS)
        for column in range(0, count, WIDTH):
            level = turn = full(0.0)
            if season >= 0:
                now, coming, after = (
                    _group_sums(tables, work, pool, column) if whose else _load_three(work, _LEVELS, column)
                )
                level = 3.0 * contrast(coming + few, now + few)
                if reach <= today.start:
                    turn = 3.0 * contrast(after + 3.0 * few, coming + 3.0 * few)
            store_rows(features, _AT_YEAR_AGO + 2 * whose, column, (level, turn))


@stage
def decode_action(env: EnvView, tables: NetworkParams, buffers: NetworkBuffers, action: Action) -> None:
    for tile in range(env.tiles):
        params, state = row_of(env.params, env.params_row + tile), row_of(env.state, env.state_row + tile)
        today = today_of(params, state)
        for at in range(0, params.tile.count, WIDTH):
            if env.streaming:
                prefetch_products(state, at)
                prefetch_expiring(params, state, today, at, params.settings.risk_window)
            column = params.tile.first + at
            outputs = load_rows(Outputs, buffers.dials[0], 0, column)
            store_part(
                action.order_quantity, column, _order(params, state, today, load_products(state, at), outputs)
            )


@stage
def _order(params: Params, state: State, today: Today, products: Products, outputs: Outputs) -> Lanes:
    terms, costs = load_terms(params, products.at), load_newsvendor_terms(params, products.at)
    usual, cycle = forecast(params, today, products.at, products.baseline), params.settings.order_every
    # `alive` falls from 1 to 0 as a product stops selling.
    lately = minimum(2.0 * products.means.pace / (demand_rate(params.settings, terms, usual) + EPSILON), 1.0)
    alive = lately * lately

    lift = scaling(_damped(outputs.forecast, alive))
    demand = scaled(usual, lift)
    extra_safety = _MOST_DEVIATIONS * _damped(outputs.safety, alive)
    wanted = newsvendor_order(params, state, today, products, TUNING, demand, extra_safety)

    # Where stock is dear and lost sales are not made up, even orders beat ones that chase the stock.
    dearness = share(_DEAR_CYCLES * cycle * terms.holding_cost, costs.underage_cost)
    steadiness = alive * dearness * minimum(outputs.steadiness, _STEADIEST)
    wanted = wanted + steadiness * (demand.means.cycle - wanted)

    wanted = wanted + maximum(minimum(2.0 * outputs.rounding, 0.0), -1.0) * costs.least_order
    return where(costs.lost_sale_cost + costs.underage_cost > 0.0, as_action(wanted), 0.0)


@stage
def _damped(output: Lanes, alive: Lanes) -> Lanes:
    """An episode is too short to show what dead stock costs, so outputs lose their power to order more."""
    return minimum(output, alive * output)


NETWORK = Network(
    RULES,
    _SHOP,
    (Head("products", _FEATURES, Outputs._fields),),
    featurize,
    decode_action,
    scratch_rows=_SUMS + 3,
    reads_state=True,
    can_act=is_order_day,
)
