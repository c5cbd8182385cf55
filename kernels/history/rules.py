"""The rules of a period, as pure functions of values.

A value is a vector of SIMD lanes in a compiled driver, a NumPy array in Python, and a traced array under
JAX. Nothing here loads, stores, loops or branches: `drivers.py` and `fashionsim.adapters.jax` do that.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels.forecast import Baseline, Calibration, Memory, PeriodFactors, update_baseline
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.jit import Record, stage
from fashionsim.kernels.runtime.simd import Lanes, ceil, floor, maximum, minimum, multiply_add, where

EPSILON = 1e-9
"""Fewer units than this are rounding error."""
NEVER = -1
"""The lead time of an order that is lost."""


class Terms(NamedTuple):
    """What never changes about a product. Times are in periods."""

    waits: Lanes  # 1 where unserved customers wait (backorders), and 0 where their sales are lost
    sees_demand: Lanes  # 1 where the shop learns of demand that it did not serve
    cost: Lanes
    holding_cost: Lanes
    shortage_cost: Lanes
    backorder_cost: Lanes
    pack: Lanes
    per_pack: Lanes  # a little under 1 / pack, so that rounding error cannot add a pack
    minimum: Lanes
    lead_time: Lanes
    shelf_life: Lanes  # infinite where the product keeps
    spoils: Lanes  # 1 where the shelf life can end within an episode
    launched: Lanes
    ends: Lanes  # the last period on sale, if that was known ahead
    ended: Lanes  # the same, or the one that the importer worked out afterwards, which no policy may read


class Inventory(NamedTuple):
    """The oldest units sell first, so the stock is the latest arrivals and needs no row for each age."""

    stock: Lanes
    on_order: Lanes  # a running sum, which whoever shows it takes through `positive`
    waiting: Lanes
    young: Lanes  # the arrivals that are still within their shelf life, sold or not


class Supply(NamedTuple):
    """A period's movements, which the driver looks up in its rings of past orders and arrivals."""

    ordered: Lanes  # less the orders that are given up as lost
    arrived: Lanes
    aged: Lanes  # the arrivals whose shelf life ends tonight


class Flows(NamedTuple):
    """The figures of a period, or their sums over an episode."""

    revenue: Lanes
    units_held: Lanes
    units_sold: Lanes
    units_lost: Lanes
    units_wasted: Lanes


class Sales(NamedTuple):
    """What the shop learns of a period."""

    units: Lanes
    sold_out: Lanes  # 1 or 0


class Means(NamedTuple):
    """Exponential smoothing of sales at three speeds, and of the squared errors of two of them."""

    pace: Lanes
    quick_mean: Lanes
    slow_mean: Lanes
    variance: Lanes
    slow_variance: Lanes


class Smoothing(NamedTuple):
    """The share of its error by which a period moves each mean."""

    pace: Lanes
    quick: Lanes
    slow: Lanes


@stage
def positive(units: Lanes) -> Lanes:
    """The units, or 0 where they are no more than rounding error."""
    return where(units > EPSILON, units, 0.0)


@stage
def whole_packs(terms: Terms, wanted: Lanes, negligible: float) -> Lanes:
    """The order that is placed: none, or at least the minimum and in whole packs."""
    packs = ceil(maximum(minimum(wanted, MAX_ORDER), terms.minimum) * terms.per_pack)
    return where(wanted > negligible, packs * terms.pack, 0.0)


@stage
def actual_lead_time(settings: Record, terms: Terms, delay_draw: Lanes, loss_draw: Lanes) -> Lanes:
    """What an order will take, or NEVER, from two uniform draws."""
    delay = floor((2 * settings.lead_spread + 1) * delay_draw) - settings.lead_spread
    return where(loss_draw < settings.reliability, maximum(terms.lead_time + delay, 0.0), NEVER)


@stage
def period(
    terms: Terms, inventory: Inventory, supply: Supply, demand: Lanes, price: Lanes
) -> tuple[Inventory, Flows, Sales]:
    """Receive the delivery, serve those who wait and then the demand, and throw away what is too old."""
    waits, spoils = terms.waits > 0.0, terms.spoils > 0.0
    on_order = inventory.on_order - supply.arrived + supply.ordered
    stock, young = inventory.stock + supply.arrived, inventory.young + supply.arrived

    wanted = where(waits, demand + inventory.waiting, demand)
    sold, surplus = minimum(wanted, stock), stock - wanted
    waiting, lost = where(waits, wanted - sold, 0.0), where(waits, 0.0, wanted - sold)

    young = where(spoils, young - supply.aged, young)
    wasted = where(spoils, positive(surplus - young), 0.0)
    held = positive(surplus) - wasted
    return (
        Inventory(held, on_order, waiting, young),
        Flows(sold * price, held, sold, lost, wasted),
        Sales(where(terms.sees_demand > 0.0, demand, sold), where(surplus > EPSILON, 0.0, 1.0)),
    )


@stage
def profit(terms: Terms, flows: Flows, waiting: Lanes) -> Lanes:
    """The reward. It is linear, so the profit of summed flows is the sum of their profits."""
    goods = (flows.units_sold + flows.units_wasted) * terms.cost
    stockout_cost = waiting * terms.backorder_cost + flows.units_lost * terms.shortage_cost
    return flows.revenue - goods - flows.units_held * terms.holding_cost - stockout_cost


@stage
def write_down(
    settings: Record, terms: Terms, date: Lanes, inventory: Inventory, flows: Flows
) -> tuple[Inventory, Flows]:
    """From a product's last night on, what is left is sold off. It counts as waste that earns a little."""
    cleared = where(date >= terms.ends, inventory.stock, 0.0)
    revenue, held = flows.revenue + cleared * terms.cost * settings.clearance_value, inventory.stock - cleared
    return (
        Inventory(held, inventory.on_order, inventory.waiting, inventory.young),
        Flows(revenue, held, flows.units_sold, flows.units_lost, flows.units_wasted + cleared),
    )


@stage
def closing_value(settings: Record, ended: Lanes, last_date: Lanes) -> Lanes:
    """The share of their cost that goods are worth after the episode's last period."""
    return where(last_date >= ended, settings.clearance_value, settings.salvage_fraction)


@stage
def closing_loss(
    settings: Record, terms: Terms, date: Lanes, inventory: Inventory, never_coming: Lanes
) -> Lanes:
    """After the last period, goods fall to their closing value and those still waiting are lost."""
    goods = inventory.stock + positive(inventory.on_order - never_coming)
    lost_share = 1.0 - closing_value(settings, terms.ended, date)
    return lost_share * terms.cost * goods + inventory.waiting * terms.shortage_cost


@stage
def learn(
    settings: Record,
    terms: Terms,
    baseline: Baseline,
    now: PeriodFactors,
    calibration: Calibration,
    sales: Sales,
    gap: Lanes,
    price: Lanes,
) -> Baseline:
    """The demand model's baseline after one more period. A price counts only if all demand was seen."""
    censored = where(gap > 0.0, 1.0, where(terms.sees_demand > 0.0, 0.0, sales.sold_out))
    least_price = calibration.promotion_share * now.price
    is_promotion = (sales.units * (1.0 - censored) > 0.0) & (price < least_price)
    weight = where(is_promotion, 0.0, now.weight)
    if_at_clearance = where((sales.units > 0.0) & (price >= least_price), weight, 0.0)
    weight = where(baseline.evidence > calibration.clearance_evidence, weight, if_at_clearance)
    return update_baseline(baseline, memory_of(settings), sales.units, censored, now.factor, weight)


@stage
def memory_of(settings: Record) -> Memory:
    return Memory(settings.recent_memory, settings.long_memory)


@stage
def smoothing_on(settings: Record, terms: Terms, date: Lanes) -> Smoothing:
    """A product's period number `n` moves each mean by `1 / n`, or by its usual share if that is more."""
    age = date + 1.0 - terms.launched
    on_sale, first = age > 0.0, 1.0 / maximum(age, 1.0)
    return Smoothing(
        where(on_sale, maximum(first, settings.pace_share), 0.0),
        where(on_sale, maximum(first, settings.quick_share), 0.0),
        where(on_sale, maximum(first, settings.slow_share), 0.0),
    )


@stage
def smooth(terms: Terms, means: Means, shares: Smoothing, sales: Sales, gap: Lanes) -> Means:
    """The means after one more period. `gap` is 1 where the records say that the product was out of stock.

    Censored sales say only that demand was at least that much, so they lower nothing.
    """
    least = where(terms.sees_demand > 0.0, -np.inf, where(sales.sold_out == 0.0, -np.inf, 0.0))
    least = where(gap > 0.0, 0.0, least)
    error = maximum(sales.units - means.pace, least)
    quick_error = maximum(sales.units - means.quick_mean, least)
    slow_error = maximum(sales.units - means.slow_mean, least)
    variance_error = maximum(multiply_add(error, error, -means.variance), least)
    slow_variance_error = maximum(multiply_add(slow_error, slow_error, -means.slow_variance), least)
    return Means(
        multiply_add(shares.pace, error, means.pace),
        multiply_add(shares.quick, quick_error, means.quick_mean),
        multiply_add(shares.slow, slow_error, means.slow_mean),
        multiply_add(shares.pace, variance_error, means.variance),
        multiply_add(shares.slow, slow_variance_error, means.slow_variance),
    )


@stage
def with_prior(
    settings: Record, terms: Terms, means: Means, date: Lanes, prior: Lanes, opening: float
) -> Means:
    """A product without sales has its prior from the last order day that could meet its launch.

    One that has launched, but has yet to be in stock, has it from the `opening`, which is 1 or 0.
    """
    wait = terms.launched - date
    launching = (wait >= 0.0) & (terms.lead_time + settings.order_every >= wait)
    new = launching | ((wait < 0.0) & (opening * prior > 0.0))
    pace, quick = where(new, prior, means.pace), where(new, prior, means.quick_mean)
    return Means(pace, quick, where(new, prior, means.slow_mean), means.variance, means.slow_variance)


@stage
def uncounted_stock(settings: Record, terms: Terms, means: Means, date: int) -> Lanes:
    """What an episode opens with if no stock was counted: the pace over the lead time and one order cycle."""
    units = positive(ceil(means.pace * (terms.lead_time + settings.order_every) - EPSILON))
    return where(date > terms.ends, 0.0, units)
