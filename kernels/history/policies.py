"""The built-in buying rules. Each is a `drivers.Decide`, and reads nothing of the episode's recorded sales.

The heuristic is a newsvendor on the demand model's forecast. An order covers the demand of its own cycle,
less the stock that may be left when it comes, up to the quantile at which a unit more gains what it risks.
Demand that goes unmet before then is lost, so it is not made up for. This is Morton's myopic policy for lost
sales (1971), and where customers wait it is a base-stock policy. It works in float32, as the forecast does.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.forecast import (
    ENDLESS,
    TINY,
    Forecast,
    demand_variance,
    normal_score,
    quantile,
    skewness,
)
from fashionsim.kernels.history.arrays import FAR_FUTURE, NewsvendorTerms, Params, State
from fashionsim.kernels.history.drivers import Weights
from fashionsim.kernels.history.lookups import (
    Products,
    Today,
    counted_units,
    draw_uniform,
    forecast,
    load_each,
    load_products,
    load_terms,
    opening_counts,
    period_factors,
    slot_before,
    stock_at_risk,
    today_of,
)
from fashionsim.kernels.history.rules import EPSILON, Inventory, Terms, whole_packs
from fashionsim.kernels.runtime.intrinsics import rarely, row_of
from fashionsim.kernels.runtime.jit import Floats, Record, kernel, stage
from fashionsim.kernels.runtime.simd import Lanes, any_lane, double, maximum, minimum, single, sqrt, where
from fashionsim.kernels.runtime.wide import (
    WIDTH,
    block_of,
    full,
    load,
    load_record,
    store_rows,
    with_lane,
    within_block,
)

_ORDER_CHANCE, _NO_COST = 0.25, 1e-30
_YEAR_DAYS, _HIGH_DEVIATIONS = 365.0, 2.5
_NEGLIGIBLE = 0.25
"""Of a unit. Orders are rounded up, so without it the least chance of a sale would order a pack."""
_FALLING = 0.3
"""The share of a cycle's demand that is taken to be spare, if demand then stops."""
_SOFTNESS = 2.0 / np.pi
"""Makes (x + sqrt(x^2 + softness)) / 2 the mean of a standard normal's excess over -x, exactly so at 0."""


class Tuning(NamedTuple):
    caution: float
    """How much longer than the next order a spare unit is expected to be held, for demand that is erratic."""
    fresh: float
    """How far from the order's cycle to the end of its shelf life the stock may be meant to last."""
    packing: float
    """How much longer a spare unit is taken to be held because it brings a whole pack with it."""


# Tuned by `python -m bench.tune history` on training episodes alone: of the bundled shops, Online Retail and
# VN2. Policy files adjust this rule, so they need these figures kept.
TUNING = Tuning(caution=1.5, fresh=0.4, packing=0.75)


class NetDemand(NamedTuple):
    """The moments of what today's order would have to supply."""

    mean: Lanes
    deviation: Lanes
    skew: Lanes


class Leftover(NamedTuple):
    """The stock that will be left when today's order comes."""

    mean: Lanes
    variance: Lanes
    exposure: Lanes
    """The lead time's demand, times the chance that the stock outlasts it."""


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
def capped_base_stock(
    params: Params, state: State, today: Today, products: Products, units: Weights
) -> Lanes:
    """Order up to `units[0]`, but no more than `units[1]` at once (Xin, 2021)."""
    return minimum(units[0] - _nominal_position(products.inventory), units[1])


@stage
def current(params: Params, state: State, today: Today, products: Products, weights: Weights) -> Lanes:
    """Order by the shop's own reorder points."""
    held, at = products.inventory.stock + products.inventory.on_order, products.at
    return where(held > load(params.reorder_point, at) + EPSILON, 0.0, load(params.order_up_to, at) - held)


@stage
def newsvendor(params: Params, state: State, today: Today, products: Products, weights: Weights) -> Lanes:
    tuning = Tuning(weights[0], weights[1], weights[2])
    demand = forecast(params, today, products.at, products.baseline)
    return double(newsvendor_order(params, state, today, products, tuning, demand, 0.0))


@stage
def safety_factor(underage_cost: Lanes, overage_cost: Lanes) -> Lanes:
    """The normal quantile at the costs' critical ratio."""
    per_cost = 1.0 / (underage_cost + overage_cost + _NO_COST)
    return normal_score(underage_cost * per_cost, (overage_cost + _NO_COST) * per_cost)


def newsvendor_terms(settings: Record, terms: Terms, price: Floats) -> NewsvendorTerms:
    lost_sale_cost = np.maximum(price - terms.cost + terms.shortage_cost, 0.0)
    underage_cost = np.where(terms.waits > 0.0, terms.backorder_cost * settings.order_every, lost_sale_cost)
    return NewsvendorTerms(
        lost_sale_cost,
        underage_cost,
        least_order=whole_packs(terms, EPSILON, 0.0),
        cycle_safety=safety_factor(underage_cost, terms.holding_cost * settings.order_every),
        ending_safety=safety_factor(
            lost_sale_cost, (1.0 - settings.clearance_value) * terms.cost + terms.holding_cost
        ),
        closing_safety=safety_factor(
            lost_sale_cost, (1.0 - settings.salvage_fraction) * terms.cost + terms.holding_cost
        ),
        waste_safety=safety_factor(np.maximum(underage_cost, lost_sale_cost), terms.cost),
    )


@stage
def load_newsvendor_terms(params: Params, at: int) -> NewsvendorTerms:
    return single(load_record(NewsvendorTerms, params.newsvendor[block_of(at)], within_block(at)))


@stage
def _trusted(settings: Record) -> float:
    """The share of the open orders that can be expected to come."""
    return 1.0 if settings.sees_lost_orders else float(settings.reliability)


@stage
def position(settings: Record, inventory: Inventory) -> Lanes:
    """Stock and the open orders that can be expected to come, less those who wait."""
    return single(inventory.stock + _trusted(settings) * inventory.on_order - inventory.waiting)


@stage
def demand_rate(settings: Record, terms: Terms, demand: Forecast) -> Lanes:
    """The mean demand of a period, over the lead time and one order cycle."""
    return (demand.means.lead + demand.means.cycle) / (terms.lead_time + settings.order_every)


@stage
def _late_arrivals(
    params: Params, state: State, today: Today, at: int, demand: Forecast
) -> tuple[Lanes, Leftover]:
    """What open orders leave of themselves even if they find the shelf empty.

    An order that comes late cannot serve the demand before it, so more is left than the position suggests.
    Returns the most that the orders from any one on would leave on average, or -inf without any. The second
    result is for those that would leave most if demand ran high, which is stock that can be counted on.
    """
    settings, lead, zero = params.settings, single(load_terms(params, at).lead_time), single(full(0.0))
    left, since, most, surest, sure_left, sure_since = zero, zero, zero - np.inf, zero, zero, zero
    excess = _HIGH_DEVIATIONS * sqrt(demand.doubt)
    for ahead in range(settings.longest_lead - 1, 0, -1):
        slot = slot_before(state.orders, today.order_slot, len(state.orders) - ahead) + at
        due = single(load_each(state.orders, params.due_slots, slot, settings.alike))
        if rarely(today.step + ahead <= settings.last_due):
            due += single(counted_units(params, today.start, at, today.step + ahead, today.step + ahead))
        sold = demand.level * single(period_factors(params, today.outlook_row + ahead, at).factor)
        if rarely(settings.has_external):
            sold = demand.means.lead / maximum(lead, 1.0)
        left = where(lead > ahead, left + _trusted(settings) * due - sold, 0.0)
        since = where(lead > ahead, since + sold, 0.0)
        most = where((lead > ahead) & (due > 0.0), maximum(most, left), most)
        is_surer = left - excess * since > surest
        surest = where(is_surer, left - excess * since, surest)
        sure_left, sure_since = where(is_surer, left, sure_left), where(is_surer, since, sure_since)
    return most, Leftover(sure_left, demand_variance(sure_since, demand.lumpiness, demand.doubt), sure_since)


@stage
def _counted_too_late(params: Params, today: Today, at: int) -> Lanes:
    """The orders that the episode opened with, and that will come only after the cycle of today's."""
    settings, units = params.settings, full(0.0)
    window = load_terms(params, at).lead_time + settings.order_every
    first, last = opening_counts(params, today.start, at)
    for place in range(first, last):
        count = params.counts[place]
        late = where(count.due - today.step >= window, units + count.units, units)
        units = with_lane(units, count.product - at, late)
    return units


@stage
def leftover(
    params: Params, state: State, today: Today, products: Products, demand: Forecast
) -> tuple[Leftover, Leftover]:
    """The position less the lead time's demand, cut off at 0 unless customers wait, by a normal curve.

    The second result is the least that can be left, which `_late_arrivals` describes.
    """
    settings, terms, at = params.settings, single(load_terms(params, products.at)), products.at
    rate, lead_demand = demand_rate(settings, terms, demand), demand.means.lead
    spare = position(settings, products.inventory) - lead_demand
    if settings.perishes:
        spare -= single(stock_at_risk(params, state, today, products, double(rate)))
    if rarely(today.step + settings.order_every <= settings.last_due):
        spare -= _trusted(settings) * single(_counted_too_late(params, today, at))
    waits = terms.waits > 0.0
    late, least = _late_arrivals(params, state, today, at, demand)
    spare = where(waits, spare, maximum(spare, late))

    variance = demand_variance(lead_demand, demand.lumpiness, demand.doubt)
    if not settings.sees_lost_orders:
        variance += rate * rate * terms.lead_time * (settings.order_every * (1.0 - settings.reliability))
    root = sqrt(spare * spare + _SOFTNESS * variance) + TINY
    mean = 0.5 * (spare + root)
    lasts = where(waits, 1.0, mean / root)
    return Leftover(
        where(waits, spare, mean), variance * lasts * (0.36 + 0.64 * lasts), lasts * lead_demand
    ), least


@stage
def net_demand(settings: Record, demand: Forecast, mean: Lanes, left: Leftover) -> NetDemand:
    """The demand with this mean, less what is left. Orders that come late or never add to its variance."""
    rate, cycle = demand.means.cycle * (1.0 / settings.order_every), settings.order_every
    supply = settings.lead_spread * (settings.lead_spread + 1.0) / 3.0 + cycle * cycle * (
        1.0 - settings.reliability
    )
    variance = mean * (demand.lumpiness + demand.doubt * (mean + 2.0 * left.exposure))
    deviation = sqrt(variance + left.variance + rate * rate * supply)
    return NetDemand(mean - left.mean, deviation, maximum(skewness(mean + left.exposure, deviation), 0.0))


@stage
def _needed(settings: Record, demand: Forecast, mean: Lanes, left: Leftover, safety: Lanes) -> Lanes:
    net = net_demand(settings, demand, mean, left)
    return quantile(net.mean, net.deviation, net.skew, safety)


@stage
def _chance_below(units: Lanes, net: NetDemand) -> Lanes:
    """Roughly the normal distribution's lower half, without an exponential."""
    excess = units - net.mean
    sigmoid = 0.5 + 0.5 * excess / (sqrt(excess * excess + 4.0 * net.deviation * net.deviation) + TINY)
    return minimum(2.0 * sigmoid * sigmoid, 0.5)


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
    """The least of the orders that are best against holding costs, each write-down, and waste.

    Each is raised by `extra_safety` standard deviations.
    """
    settings, terms, means = params.settings, single(load_terms(params, products.at)), demand.means
    costs, cycle = load_newsvendor_terms(params, products.at), settings.order_every
    left, least = leftover(params, state, today, products, demand)

    # A spare unit is held until the next order, which erratic sales or a season's end put off.
    fall = maximum(means.cycle, cycle * demand_rate(settings, terms, demand)) - cycle * means.after
    spare = tuning.caution * (demand.lumpiness - 1.0) + _FALLING * maximum(fall, 0.0)
    held_for = cycle + minimum(spare / (means.after + TINY), _YEAR_DAYS * settings.periods_a_day)
    # Ordering a cycle early holds a whole pack for that cycle, to avoid a shortage of about one deviation.
    held_for += (
        tuning.packing
        * cycle
        * maximum(costs.least_order - 1.0, 0.0)
        / (1.0 + sqrt(means.cycle * demand.lumpiness))
    )
    overage_cost = terms.holding_cost * held_for
    units = _needed(
        settings, demand, means.cycle, left, safety_factor(costs.underage_cost, overage_cost) + extra_safety
    )
    if any_lane(means.rest < ENDLESS):
        # A spare unit may also be left when the product ends, and is then written down.
        rest = net_demand(settings, demand, means.rest, left)
        most = minimum(
            units, quantile(rest.mean, rest.deviation, rest.skew, costs.ending_safety + extra_safety)
        )
        write_down = (1.0 - settings.clearance_value) * terms.cost * _chance_below(most, rest)
        safety = safety_factor(costs.underage_cost, overage_cost + write_down) + extra_safety
        ending = minimum(most, _needed(settings, demand, means.cycle, left, safety))
        units = where(means.rest < ENDLESS, ending, units)
    # However unsure the leftover is, no more is needed than if the last open orders met an empty shelf.
    most = _needed(settings, demand, means.cycle, least, costs.cycle_safety + extra_safety)
    units = where(terms.waits > 0.0, units, minimum(units, most))

    if settings.salvage_fraction < 1.0:
        periods = settings.horizon - today.step - terms.lead_time
        mean = minimum(means.cycle * (periods / cycle), means.cycle) + means.after * maximum(
            periods - cycle, 0.0
        )
        closing = _needed(settings, demand, maximum(mean, 0.0), left, costs.closing_safety + extra_safety)
        units = where(periods > 0.0, minimum(units, closing), 0.0)
    if settings.perishes:
        mean = minimum(means.life, means.cycle + tuning.fresh * (means.life - means.cycle))
        fresh = _needed(settings, demand, mean, left, costs.waste_safety + extra_safety)
        units = where(terms.shelf_life < FAR_FUTURE, minimum(units, fresh), units)
    return units - _NEGLIGIBLE * minimum(terms.pack, 1.0)


class Outlook(NamedTuple):
    """What the heuristic works out for an order placed today, for those who explain or budget it."""

    lead_demand: Lanes
    cycle_demand: Lanes
    left: Lanes
    """The stock that is expected to be left when the order comes."""
    net_mean: Lanes
    """This and the next two are the `NetDemand` of the cycle."""
    net_deviation: Lanes
    net_skew: Lanes


def _write_outlook(
    all_params: Params, params_row: int, all_state: State, state_row: int, tiles: int, rows: Floats
) -> None:
    """Write a row for each field of `Outlook`, for the env whose tiles start at those rows."""
    for tile in range(tiles):
        params, state = row_of(all_params, params_row + tile), row_of(all_state, state_row + tile)
        today = today_of(params, state)
        for at in range(0, params.tile.count, WIDTH):
            products = load_products(state, at)
            demand = forecast(params, today, at, products.baseline)
            left = leftover(params, state, today, products, demand)[0]
            net = net_demand(params.settings, demand, demand.means.cycle, left)
            outlook = (demand.means.lead, demand.means.cycle, left.mean, net.mean, net.deviation, net.skew)
            store_rows(rows, 0, params.tile.first + at, outlook)


write_outlook = kernel(_write_outlook, "history", "outlook")
