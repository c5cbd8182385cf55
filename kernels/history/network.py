"""What the network sees of each product, and how its outputs adjust the heuristic's order.

It sees what the shop would know, and no demand that the shop was not told of. Sales are set against what the
demand model expected of those same periods, so a season or a planned promotion is never counted twice. The
features are free of units, but for those of noise, since one sale is lumpier than a hundred. Each tuple of
names is in the order of the values of the function that is named like it.

| Features | Are about |
|---|---|
| Stock | What is on the shelf, on order, spare and expiring, and a pack, against the demand to be covered |
| Sales | The last periods and the recent level against the forecast; peaks, idle periods and sell-outs |
| Noise | Volume, lumpiness and the length of the record |
| Terms | The costs' ratios, shelf life, lead time, and whether customers wait or lost sales are seen |
| Model | The forecast's factors, its end, its doubt, and the product's last two years |
| Growth | The other products with the same name, category or location, and the rest of the shop |

The outputs only scale the forecast and its spread, so what the model does not buy, no weights will.
"""

from typing import NamedTuple

from fashionsim.kernels.forecast import ENDLESS, Forecast, LongRun, demand_variance, scaled
from fashionsim.kernels.history.arrays import (
    FIRST_LONG_RUN,
    RECENT,
    WEEK,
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
    period_factors,
    prefetch_expiring,
    prefetch_forecast,
    prefetch_products,
    prefetch_rows,
    stock_at_risk,
    today_of,
    until_order_day,
)
from fashionsim.kernels.history.policies import (
    TUNING,
    demand_rate,
    load_newsvendor_terms,
    newsvendor_order,
    position,
)
from fashionsim.kernels.history.rules import EPSILON, Terms, positive
from fashionsim.kernels.runtime.intrinsics import index, row_of
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, stage
from fashionsim.kernels.runtime.network import Head, Network, NetworkBuffers, contrast, output_factor, share
from fashionsim.kernels.runtime.rollouts import EnvView
from fashionsim.kernels.runtime.simd import Lanes, double, maximum, minimum, single, sqrt, store_part, where
from fashionsim.kernels.runtime.wide import WIDTH, full, gather, load, load_rows, row_sum, store, store_rows

POOLS = ("item", "category", "location", "shop")
"""The ways in which products are grouped with their peers."""

_SHOP = ("weekly", "unreliability", "lead_spread", "told_of_lost_orders")
_STOCK = ("stock", "on_order", "safety", "pack", "expiring")
_SALES = ("quick", "trend", "last", "before_last", "recent", "peak", "idle", "sold_out", "last_sold_out")
_NOISE = ("volume", "rarity", "lumpiness", "doubt", "calm", "youth")
TERM_FEATURES = ("service", "margin", "perishing", "lead", "window", "waits", "told")
_MODEL = ("factor", "rising", "turning", "ending", "drift", "long_level", "long_lumpiness", "promoted")
_GROWTH = tuple(f"{pool}_{speed}" for pool in POOLS for speed in ("quick", "trend"))
_FEATURES = (*_STOCK, *_SALES, *_NOISE, *TERM_FEATURES, *_MODEL, *_GROWTH)
_AT_SALES, _AT_NOISE, _AT_TERMS, _AT_MODEL, _AT_GROWTH = (
    _FEATURES.index(names[0]) for names in (_SALES, _NOISE, TERM_FEATURES, _MODEL, _GROWTH)
)

_FEW, _FEW_IN_A_GROUP = 0.1, 2.0
"""Units added to both sides of a comparison, so that a sale or two makes no trend."""
_MOST_DEVIATIONS = 3.0
_LEAST_REACH = 0.5
_STEADIEST = 0.9
"""So that a full enough shelf always stops an order."""
_DEAR_CYCLES = 200.0
"""Stock is dear if holding a unit for so many order cycles costs more than a lost sale."""
_NEAR_DAYS = 35.0
"""Where the lead time and cycle are longer, recent sales say little, and the outputs fade in proportion."""
_PEAK = 3.0
"""They fade likewise where a season or a plan multiplies demand by more than this."""
_OFF_SEASON = 0.25
"""A product is going out of season where its factor is below this."""

Three = tuple[Lanes, Lanes, Lanes]
_LEVELS, _SUMS = 0, 3
"""Scratch rows, in threes: each product's recent, quick and long-run levels, and their sums by group."""


class Outputs(NamedTuple):
    """Each is from -1 to 1. At 0 they give the heuristic's order."""

    forecast: Lanes  # scales the forecast, from 0.16 to 2.56 times
    safety: Lanes  # moves the quantile by up to three standard deviations
    steadiness: Lanes  # moves the order towards one cycle's forecast or away, the more the dearer stock is
    rounding: Lanes  # below 0, takes up to one pack off the order
    reversion: Lanes  # moves the forecast's level towards that of the last two years, or away


class PeriodDemand(NamedTuple):
    """The forecast's mean and variance, for each period of the lead time and one order cycle."""

    rate: Lanes
    variance: Lanes


class NetworkParams(NamedTuple):
    """A scenario's tables, with a column for each product and spares."""

    term_features: Features  # (TERM_FEATURES, columns)
    group_of: Ints  # (POOLS, columns), numbered from 0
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
    today, count = today_of(params, state), params.tile.products
    _write_shop(params.settings, buffers.shop_features)
    for tile in range(env.tiles):
        params, state = row_of(env.params, env.params_row + tile), row_of(env.state, env.state_row + tile)
        for at in range(0, params.tile.count, WIDTH):
            products, column = load_products(state, at), params.tile.first + at
            if env.streaming:
                prefetch_products(state, at)
                prefetch_forecast(params, today, at)
                prefetch_expiring(params, state, today, at, params.settings.risk_window)
                prefetch_rows(state.recent_sales, RECENT, at)
                prefetch_rows(state.recent_sold_out, RECENT, at)
            model = forecast(params, today, at, products.baseline)
            rate = demand_rate(params.settings, single(load_terms(params, at)), model)
            demand = PeriodDemand(
                rate, demand_variance(rate, model.lumpiness, model.doubt * _window(params, at))
            )
            quick, factor, sales = _sales(params, state, today, products, model.level)
            store_rows(features, 0, column, _stock(params, state, today, products, demand))
            store_rows(features, _AT_SALES, column, sales)
            store_rows(features, _AT_NOISE, column, _noise(params, products, demand))
            store_rows(features, _AT_MODEL, column, _model(params, today, at, model, factor))
            for row in range(len(TERM_FEATURES)):
                store(features[_AT_TERMS + row], column, load(tables.term_features[row], column))
            for row in range(buffers.allowed.shape[1]):
                store(buffers.allowed[0, row], column, full(today.to_order_day == 0))
            recent, long_run = single(products.baseline.recent), single(products.baseline.long_run)
            store_rows(work, _LEVELS, column, (factor * recent, factor * quick, factor * long_run))
    for pool in range(len(POOLS)):
        _write_growth(tables, work, count, pool, features)
    # What the spare lanes hold depends on the processor, and training would take it for a feature in use.
    for column in range(count, -(-count // WIDTH) * WIDTH):
        for row in range(len(_FEATURES)):
            features[row, column] = 0.0


@stage
def _write_shop(settings: Record, features: Features) -> None:
    features[0] = settings.period_days == WEEK
    features[1] = 3.0 * (1.0 - settings.reliability)
    features[2] = share(float(settings.lead_spread), 1.0)
    features[3] = settings.sees_lost_orders and settings.reliability < 1.0


@stage
def _window(params: Params, at: int) -> Lanes:
    """The periods that today's order must cover."""
    return single(load_terms(params, at).lead_time) + params.settings.order_every


@stage
def _stock(
    params: Params, state: State, today: Today, products: Products, demand: PeriodDemand
) -> tuple[Lanes, ...]:
    window, inventory = _window(params, products.at), products.inventory
    needed, deviation = demand.rate * window, sqrt(demand.variance * window)
    spare = position(params.settings, inventory) - needed
    return (
        contrast(single(inventory.stock), 0.5 * needed),
        contrast(positive(single(inventory.on_order)), 0.5 * needed),
        2.0 * spare / (maximum(spare, 0.0 - spare) + 2.0 * deviation + EPSILON),
        2.0 * share(load_newsvendor_terms(params, products.at).least_order, needed) - 1.0,
        2.0 * share(single(stock_at_risk(params, state, today, products, double(demand.rate))), needed),
    )


@stage
def _sales(
    params: Params, state: State, today: Today, products: Products, level: Lanes
) -> tuple[Lanes, Lanes, tuple[Lanes, ...]]:
    """Before the features come the level of the last few periods, and their mean factor."""
    at, baseline = products.at, single(products.baseline)
    sees_demand = single(load_terms(params, at).sees_demand)
    total = exposure = peak = idle = sold_out = quick_sales = quick_exposure = was_out = single(full(0.0))
    last = before_last = (total, total)
    kept, row = 1.0 - params.settings.quick_share, today.date % RECENT
    for age in range(RECENT, 0, -1):
        sold, was_out = (
            single(load(state.recent_sales[row], at)),
            single(load(state.recent_sold_out[row], at)),
        )
        factor = single(period_factors(params, today.outlook_row - age, at).factor)
        # As in the baseline, sales that the stock cut short are no sign of low demand.
        sold = where(was_out > sees_demand, maximum(sold, level * factor), sold)
        total, exposure, peak = total + sold, exposure + factor, maximum(peak, sold)
        quick_sales, quick_exposure = kept * quick_sales + sold, kept * quick_exposure + factor
        idle, sold_out = where(sold > 0.0, idle, idle + minimum(factor, 1.0)), sold_out + was_out
        before_last, last = last, (sold, factor)
        row = row + 1 if row + 1 < RECENT else 0
    quick = (quick_sales + _FEW * level) / (quick_exposure + _FEW)
    factor = exposure * (1.0 / RECENT)
    features = (
        2.0 * contrast(quick + _FEW, level + _FEW),
        3.0 * contrast(baseline.recent + _FEW, baseline.long_run + _FEW),
        contrast(last[0] + _FEW, level * last[1] + _FEW),
        contrast(before_last[0] + _FEW, level * before_last[1] + _FEW),
        2.0 * contrast(total * (1.0 / RECENT) + _FEW, level * factor + _FEW),
        2.0 * share(peak, total - peak + _FEW) - 0.7,
        idle * (2.0 / RECENT) - 0.5,
        sold_out * (2.0 / RECENT),
        was_out,
    )
    return quick, factor, features


@stage
def _noise(params: Params, products: Products, demand: PeriodDemand) -> tuple[Lanes, ...]:
    window, means = _window(params, products.at), single(products.means)
    needed = demand.rate * window
    return (
        contrast(needed, 30.0),
        2.0 * share(1.0, needed),
        contrast(demand.variance, 3.0 * demand.rate),
        2.0 * contrast(sqrt(demand.variance * window), 0.5 * needed),
        2.0 * contrast(means.slow_variance + _FEW, means.variance + _FEW),
        2.0 * share(8.0, single(products.baseline.evidence)),
    )


@stage
def _long_run(params: Params, today: Today, at: int) -> LongRun:
    opening = params.opening[index(today.start - params.settings.first_start)]
    return single(load_rows(LongRun, opening, FIRST_LONG_RUN, at))


@stage
def _long_run_gap(long_run: LongRun, level: Lanes) -> Lanes:
    """About the share by which the long run's level exceeds today's, from -0.5 to 0.5."""
    gap = maximum(minimum(2.0 * contrast(long_run.level, level), 0.5), -0.5)
    return where(long_run.level > 0.0, gap, 0.0)


@stage
def _model(params: Params, today: Today, at: int, demand: Forecast, past_factor: Lanes) -> tuple[Lanes, ...]:
    means, level, long_run = demand.means, demand.level, _long_run(params, today, at)
    cycle_rate = means.cycle * (1.0 / params.settings.order_every) + _FEW
    rate = demand_rate(params.settings, single(load_terms(params, at)), demand) + _FEW
    return (
        2.0 * contrast(cycle_rate, level + _FEW),
        2.0 * contrast(rate, level * past_factor + _FEW),
        2.0 * contrast(means.after + _FEW, cycle_rate),
        2.0 * share(means.cycle, means.rest),
        3.0 * share(sqrt(demand.doubt), 0.5) - 1.0,
        2.0 * _long_run_gap(long_run, level),
        2.0 * contrast(maximum(long_run.dispersion, 1.0), 1.0) - 0.8,
        2.0 * share(long_run.promoted, 0.3),
    )


@stage
def _load_three(work: Floats, first: int, column: int) -> Three:
    return load(work[first], column), load(work[first + 1], column), load(work[first + 2], column)


@stage
def _add_up(tables: NetworkParams, work: Floats, count: int, pool: int) -> None:
    """Sum the levels by group."""
    if tables.groups[pool] == 1:
        for row in range(3):
            work[_SUMS + row, 0] = row_sum(work[_LEVELS + row], count)
        return
    for group in range(0, tables.groups[pool], WIDTH):
        store_rows(work, _SUMS, group, (full(0.0), full(0.0), full(0.0)))
    group_of = tables.group_of[pool]
    for product in range(count):
        group, own = index(group_of[index(product)]), index(product)
        work[_SUMS, group] += work[_LEVELS, own]
        work[_SUMS + 1, group] += work[_LEVELS + 1, own]
        work[_SUMS + 2, group] += work[_LEVELS + 2, own]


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
        _add_up(tables, work, count, pool)
    for column in range(0, count, WIDTH):
        growth = single(full(0.0)), single(full(0.0))
        if has_peers:
            sums, own = _group_sums(tables, work, pool, column), _load_three(work, _LEVELS, column)
            recent = single(sums[0] - own[0]) + _FEW_IN_A_GROUP
            quick = single(sums[1] - own[1]) + _FEW_IN_A_GROUP
            long_run = single(sums[2] - own[2]) + _FEW_IN_A_GROUP
            growth = 6.0 * contrast(quick, recent), 4.0 * contrast(recent, long_run)
        store_rows(features, _AT_GROWTH + 2 * pool, column, growth)


@stage
def decode_action(env: EnvView, tables: NetworkParams, buffers: NetworkBuffers, action: Action) -> None:
    for tile in range(env.tiles):
        params, state = row_of(env.params, env.params_row + tile), row_of(env.state, env.state_row + tile)
        today = today_of(params, state)
        for at in range(0, params.tile.count, WIDTH):
            if env.streaming:
                prefetch_products(state, at)
                prefetch_forecast(params, today, at)
                prefetch_expiring(params, state, today, at, params.settings.risk_window)
            column = params.tile.first + at
            outputs = single(load_rows(Outputs, buffers.outputs[0], 0, column))
            store_part(
                action.order_quantity, column, _order(params, state, today, load_products(state, at), outputs)
            )


@stage
def _order(params: Params, state: State, today: Today, products: Products, outputs: Outputs) -> Lanes:
    terms, costs = single(load_terms(params, products.at)), load_newsvendor_terms(params, products.at)
    usual, cycle = forecast(params, today, products.at, products.baseline), params.settings.order_every
    power, window = _power_to_raise(params, products, usual), _window(params, products.at)
    near = minimum(_NEAR_DAYS * params.settings.periods_a_day / window, 1.0)
    near = minimum(near, (_PEAK * cycle * usual.level + EPSILON) / (usual.means.cycle + EPSILON))
    dearness = share(_DEAR_CYCLES * cycle * terms.holding_cost, costs.underage_cost)
    # Where stock is cheap, an episode hardly pays for too much of it, so training says little there.
    reach = near * maximum(dearness, _LEAST_REACH)
    reversion = near * outputs.reversion * _long_run_gap(_long_run(params, today, products.at), usual.level)
    demand = scaled(
        usual, output_factor(reach * _damped(outputs.forecast, power)) * (1.0 + _damped(reversion, power))
    )
    extra_safety = _MOST_DEVIATIONS * reach * _damped(outputs.safety, power)
    wanted = newsvendor_order(params, state, today, products, TUNING, demand, extra_safety)

    # Where stock is dear and lost sales are not made up, even orders beat ones that chase the stock.
    # They never pass the rule's limit against a write-down.
    evening = near * dearness * minimum(outputs.steadiness, _STEADIEST) * (demand.means.cycle - wanted)
    is_open_ended = where(demand.means.rest < ENDLESS, 0.0, 1.0 * (params.settings.salvage_fraction >= 1.0))
    wanted = wanted + _damped(evening, power * is_open_ended)

    wanted = wanted + maximum(minimum(2.0 * outputs.rounding, 0.0), -1.0) * costs.least_order
    return where(costs.lost_sale_cost + costs.underage_cost > 0.0, as_action(wanted), 0.0)


@stage
def _power_to_raise(params: Params, products: Products, demand: Forecast) -> Lanes:
    """From 1 down to 0, as a product stops selling or leaves its season.

    An episode is too short to show what dead stock costs, so training would buy too much of these.
    """
    settings, level = params.settings, demand.level + EPSILON
    selling = minimum(2.0 * single(products.baseline.recent) / level, 1.0)
    in_season = minimum(demand.means.cycle / (level * (_OFF_SEASON * settings.order_every)), 1.0)
    return selling * selling * in_season


@stage
def _damped(change: Lanes, power: Lanes) -> Lanes:
    """A rise is scaled by `power`, and a fall is kept whole."""
    return minimum(change, power * change)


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
