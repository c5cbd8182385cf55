"""The built-in buying rules. Each is a `drivers.Decide`, and reads nothing of the history but its seasons.

The heuristic is a newsvendor: it orders up to the quantile of a forecast at which a unit more gains as much
as it risks.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.history.arrays import FAR_FUTURE, WEEK, NewsvendorTerms, Params, State
from fashionsim.kernels.history.drivers import Weights
from fashionsim.kernels.history.lookups import (
    Products,
    Today,
    draw_uniform,
    load_terms,
    season_factors,
    season_row,
    stock_at_risk,
    weekday_row,
)
from fashionsim.kernels.history.rules import EPSILON, Inventory, Means, Terms, whole_packs
from fashionsim.kernels.runtime.jit import Floats, Record, stage
from fashionsim.kernels.runtime.simd import Lanes, ceil, maximum, minimum, sqrt, where
from fashionsim.kernels.runtime.wide import full, load, load_record, vector_at

_ORDER_CHANCE = 0.25
_TINY = 1e-30


class Tuning(NamedTuple):
    slow: float
    """The weight of the slow mean in the forecast. The pace has the rest."""
    unseen: float
    """Units added to a product's sales so far, so that one which has never sold is not taken for dead."""
    tail: float
    """How much heavier than the normal's the upper tail of erratic demand is. 1 is a gamma's."""
    caution: float
    """How much longer than the next order a spare unit is expected to be held, for demand that is erratic."""
    fresh: float
    """How far from the order's window to the end of its shelf life the stock may be meant to last."""
    rounding: float
    """The share of a pack by which an order for goods that perish is rounded down."""


# Tuned by `python -m bench.tune history` on training episodes alone: of the bundled shops, Online Retail, VN2
# and a Poisson shop with backorders. Policy files adjust this rule, so they need these figures kept.
TUNING = Tuning(slow=0.7, unseen=1.0, tail=3.12, caution=5.0, fresh=0.3, rounding=0.3)


class Forecast(NamedTuple):
    """The mean and variance of one period's demand."""

    rate: Lanes
    variance: Lanes


@stage
def order_nothing(params: Params, state: State, today: Today, products: Products, weights: Weights) -> Lanes:
    return full(0.0)


@stage
def order_at_random(
    params: Params, state: State, today: Today, products: Products, weights: Weights
) -> Lanes:
    """Order a quarter of the products, and on average what they sell."""
    roll = draw_uniform(params, state, today.step, products.at, luck.POLICY) / _ORDER_CHANCE
    usual = products.means.pace * params.settings.order_every / _ORDER_CHANCE
    # However little a product sells, its order is no rounding error.
    return where((roll < 1.0) & (usual > 0.0), maximum(2.0 * roll * usual, 2.0 * EPSILON), 0.0)


@stage
def cover(params: Params, state: State, today: Today, products: Products, days: Weights) -> Lanes:
    """Order up to `days[0]` at its pace."""
    return products.means.pace * (days[0] * params.settings.periods_a_day) - _nominal_position(
        products.inventory
    )


@stage
def _nominal_position(inventory: Inventory) -> Lanes:
    return inventory.stock + inventory.on_order - inventory.waiting


@stage
def minmax(params: Params, state: State, today: Today, products: Products, days: Weights) -> Lanes:
    """Order up to `days[1]` at its pace, once its position is down to `days[0]`."""
    low, high = days[0] * params.settings.periods_a_day, days[1] * params.settings.periods_a_day
    held, pace = _nominal_position(products.inventory), products.means.pace
    return where(held > low * pace + EPSILON, 0.0, high * pace - held)


@stage
def current(params: Params, state: State, today: Today, products: Products, weights: Weights) -> Lanes:
    """Order by the shop's own reorder points."""
    held, at = products.inventory.stock + products.inventory.on_order, products.at
    return where(held > load(params.reorder_point, at) + EPSILON, 0.0, load(params.order_up_to, at) - held)


@stage
def newsvendor(params: Params, state: State, today: Today, products: Products, weights: Weights) -> Lanes:
    tuning = Tuning(weights[0], weights[1], weights[2], weights[3], weights[4], weights[5])
    return newsvendor_order(
        params, state, today, products, tuning, forecast(params, today, products, tuning), 0.0
    )


@stage
def usual_rate(means: Means, tuning: Tuning) -> Lanes:
    return means.pace + tuning.slow * (means.slow_mean - means.pace)


@stage
def forecast(params: Params, today: Today, products: Products, tuning: Tuning) -> Forecast:
    settings, means = params.settings, products.means
    age, season = (
        today.date - load_terms(params, products.at).launched,
        season_row(settings, today.start, today.step),
    )
    rate = usual_rate(means, tuning) + where(
        age > 0.0, tuning.unseen / maximum(age, WEEK / settings.period_days), 0.0
    )
    if season >= 0:
        own, category = season_factors(params, season, products.at)
        rate = rate * sqrt(sqrt(own * category) * params.shop_seasons[season])
    return Forecast(rate, maximum(0.5 * (means.variance + means.slow_variance), rate))


@stage
def expected_demand(params: Params, today: Today, demand: Forecast, periods: Lanes) -> Lanes:
    """Demand over the coming periods, with the weekdays that whole weeks leave over."""
    odd_days, weight = periods - (ceil((periods + 0.5) * (1.0 / WEEK)) - 1.0) * WEEK, periods
    for ahead in range(WEEK - 1):
        lift = params.shop_weekdays[weekday_row(params.settings, today.start, today.step + ahead)] - 1.0
        weight = where(odd_days > ahead, weight + lift, weight)
    return demand.rate * weight


@stage
def safety_factor(underage_cost: Lanes, overage_cost: Lanes) -> Lanes:
    """The normal quantile at the costs' critical ratio, by Tukey's lambda curve, which takes only roots."""
    ratio = underage_cost / (underage_cost + overage_cost + _TINY)
    return 5.45 * (sqrt(sqrt(sqrt(ratio))) - sqrt(sqrt(sqrt(1.0 - ratio))))


def newsvendor_terms(settings: Record, terms: Terms, price: Floats) -> NewsvendorTerms:
    lost_sale_cost = np.maximum(price - terms.cost + terms.shortage_cost, 0.0)
    underage_cost = np.where(terms.waits > 0.0, terms.backorder_cost * settings.order_every, lost_sale_cost)
    return NewsvendorTerms(
        lost_sale_cost,
        underage_cost,
        least_order=whole_packs(terms, EPSILON, 0.0),
        closing_safety=safety_factor(
            lost_sale_cost, (1.0 - settings.salvage_fraction) * terms.cost + terms.holding_cost
        ),
        waste_safety=safety_factor(np.maximum(underage_cost, lost_sale_cost), terms.cost),
    )


@stage
def load_newsvendor_terms(params: Params, at: int) -> NewsvendorTerms:
    return load_record(NewsvendorTerms, params.newsvendor[vector_at(at)])


@stage
def position(settings: Record, inventory: Inventory) -> Lanes:
    """Stock and the open orders that can be expected to come, less those who wait."""
    trusted = 1.0 if settings.sees_lost_orders else settings.reliability
    return inventory.stock + trusted * inventory.on_order - inventory.waiting


@stage
def quantile(
    params: Params, today: Today, tuning: Tuning, demand: Forecast, periods: Lanes, safety: Lanes
) -> Lanes:
    """A quantile of demand over the coming periods. Orders that come late or never add to its variance."""
    settings = params.settings
    late = settings.lead_spread * (settings.lead_spread + 1.0) / 3.0
    unsure = full(settings.order_every) if settings.sees_lost_orders else periods
    lost = unsure * (settings.order_every * (1.0 - settings.reliability))
    deviation = sqrt(demand.variance * periods + demand.rate * demand.rate * (late + lost))
    # Cornish and Fisher's correction, for the skew that lumps add to a Poisson's.
    skew = tuning.tail / 3.0 * (demand.variance / (demand.rate + _TINY) - 1.0)
    mean = expected_demand(params, today, demand, periods)
    return maximum(mean + safety * (deviation + skew * maximum(safety, 0.0)), 0.0)


@stage
def newsvendor_order(
    params: Params,
    state: State,
    today: Today,
    products: Products,
    tuning: Tuning,
    demand: Forecast,
    extra_safety: Lanes,
) -> Lanes:
    """Order up to the least of three levels: against holding costs, the closing store-down, and waste.

    Each is raised by `extra_safety` standard deviations.
    """
    settings, terms, costs = (
        params.settings,
        load_terms(params, products.at),
        load_newsvendor_terms(params, products.at),
    )
    lead, cycle, left = terms.lead_time, settings.order_every, settings.horizon - today.step

    # A spare unit is held until the next order, which a large pack or erratic sales put off.
    lumps = costs.least_order - 1.0 + tuning.caution * (demand.variance / (demand.rate + _TINY) - 1.0)
    held_for = cycle + maximum(lumps, 0.0) / (demand.rate + _TINY)
    safety = safety_factor(costs.underage_cost, terms.holding_cost * held_for)
    level = quantile(params, today, tuning, demand, lead + cycle, safety + extra_safety)
    if settings.salvage_fraction < 1.0:
        closing = quantile(params, today, tuning, demand, full(left), costs.closing_safety + extra_safety)
        level = where(lead < left, minimum(level, closing), 0.0)

    usable = position(settings, products.inventory)
    if settings.perishes:
        usable = usable - stock_at_risk(params, state, today, products, demand.rate)
        life = minimum(terms.shelf_life, FAR_FUTURE)
        lasting = minimum(lead + life, lead + cycle + tuning.fresh * (life - cycle))
        fresh = quantile(params, today, tuning, demand, lasting, costs.waste_safety + extra_safety)
        level = where(
            life < FAR_FUTURE, minimum(level, fresh - tuning.rounding * (costs.least_order - 1.0)), level
        )
    # Sales lost before the order comes are not made up.
    return level - where(
        terms.waits > 0.0, usable, maximum(usable, expected_demand(params, today, demand, lead))
    )
