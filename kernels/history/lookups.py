"""Where the drivers and policies find values: dates, a vector of products, and the rings of the past.

Everything here is for the WIDTH products from column `at` of one tile.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.kernels import luck
from fashionsim.kernels.forecast import (
    Baseline,
    Calibration,
    Forecast,
    PeriodFactors,
    Windows,
    draw_demand,
    draw_multiplier,
    forecast_over,
)
from fashionsim.kernels.history.arrays import (
    BASELINE,
    CATEGORY,
    DEMAND_DRAWS,
    FIRST_CALIBRATION,
    FIRST_WINDOW,
    LEVEL_DRAWS,
    MEANS,
    OUTLOOK,
    PRODUCT,
    RECENT,
    WEEK,
    Params,
    State,
)
from fashionsim.kernels.history.rules import Inventory, Means, Terms, memory_of, positive
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.intrinsics import CACHE_LINE, index, prefetch, rarely
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, stage
from fashionsim.kernels.runtime.simd import Lanes, lane_sum, maximum, minimum, multiply_add, single, where
from fashionsim.kernels.runtime.wide import (
    WIDTH,
    block_of,
    full,
    gather,
    load,
    load_indirect,
    load_record,
    load_rows,
    prefetch_gather,
    store,
    store_rows,
    with_lane,
    within_block,
)

_THURSDAY = 3  # 1970 began on one


class Today(NamedTuple):
    start: int
    step: int
    date: int
    to_order_day: int
    outlook_row: int
    table_slot: int  # this and the rest are where today's row starts, in the tables and in the state's rings
    order_slot: int
    arrival_slot: int
    recent_slot: int


class Products(NamedTuple):
    """The state of a vector of products, which a driver keeps in registers."""

    at: int
    inventory: Inventory
    means: Means
    baseline: Baseline


@stage
def until_order_day(settings: Record, date: Lanes) -> Lanes:
    return (settings.an_order_day - date) % settings.order_every


@stage
def weekday_and_day_of_year(settings: Record, date: Lanes) -> tuple[Lanes, Lanes]:
    day = settings.first_day + date * settings.period_days
    # From 1601, centuries, leap cycles and years each end with their odd day.
    left = (day + 134_774) % 146_097
    left = (left - (left // 36_524 - left // 146_096) * 36_524) % 1_461
    return (day + _THURSDAY) % WEEK, left - (left // 365 - left // 1_460) * 365 + 1


@stage
def weekday_row(settings: Record, start: Lanes, step: Lanes) -> Lanes:
    """The row of that step's weekday in the last week before the episode."""
    return start - settings.first_start + step % WEEK


@stage
def season_row(settings: Record, start: Lanes, step: Lanes) -> Lanes:
    """The row of this time in the latest year that has seen nothing of the episode, or a negative one."""
    years = (step + settings.season_ahead - 1) // settings.year + 1
    return start + step - years * settings.year - settings.first_season


@stage
def today_of(params: Params, state: State) -> Today:
    start, step, width = state.diary.start, int(np.int64(state.clock.step)), len(state.stock)
    return Today(
        start,
        step,
        start + step,
        until_order_day(params.settings, start + step),
        params.outlook_row[start - params.settings.first_start] + step,
        (start + step - params.settings.first_row) * width,
        step % len(state.orders) * width,
        step % len(state.arrivals) * width,
        (start + step) % RECENT * width,
    )


@stage
def tomorrow(params: Params, state: State, today: Today) -> Today:
    """The next period's `today_of`, without its divisions."""
    return Today(
        today.start,
        today.step + 1,
        today.date + 1,
        (today.to_order_day if today.to_order_day else params.settings.order_every) - 1,
        today.outlook_row + 1,
        today.table_slot + len(state.stock),
        next_slot(state.orders, today.order_slot),
        next_slot(state.arrivals, today.arrival_slot),
        next_slot(state.recent_sales, today.recent_slot),
    )


@stage
def next_slot(ring: Floats, slot: int) -> int:
    return 0 if slot + ring.shape[1] == ring.shape[0] * ring.shape[1] else slot + ring.shape[1]


@stage
def slot_before(ring: Floats, slot: int, age: int) -> int:
    earlier = slot - age * ring.shape[1]
    return int(earlier + ring.shape[0] * ring.shape[1] if earlier < 0 else earlier)


@stage
def load_terms(params: Params, at: int) -> Terms:
    return load_record(Terms, params.terms[block_of(at)], within_block(at))


@stage
def load_products(state: State, at: int) -> Products:
    stock = load(state.stock, at)
    # What the shop opens with is as fresh as a delivery.
    young = load(state.young, at) if state.clock.step else stock
    inventory = Inventory(stock, load(state.on_order, at), load(state.waiting, at), young)
    return Products(
        at, inventory, load_rows(Means, state.means, 0, at), load_rows(Baseline, state.baseline, 0, at)
    )


@stage
def store_products(state: State, products: Products) -> None:
    at, inventory, means, baseline = products
    store(state.stock, at, inventory.stock)
    store(state.on_order, at, inventory.on_order)
    store(state.waiting, at, inventory.waiting)
    store(state.young, at, inventory.young)
    store_rows(state.means, 0, at, means)
    store_rows(state.baseline, 0, at, baseline)


@stage
def period_factors(params: Params, row: int, at: int) -> PeriodFactors:
    return load_rows(PeriodFactors, params.outlook[block_of(at), index(row)], 0, within_block(at))


@stage
def load_calibration(params: Params, start: int, at: int) -> Calibration:
    return load_rows(
        Calibration, params.opening[index(start - params.settings.first_start)], FIRST_CALIBRATION, at
    )


@stage
def opening_baseline(params: Params, start: int, at: int) -> Baseline:
    return load_rows(Baseline, params.opening[index(start - params.settings.first_start)], 0, at)


@stage
def forecast(params: Params, today: Today, at: int, baseline: Baseline) -> Forecast:
    """The demand model's forecast for an order placed today, in float32 as its tables are."""
    calibration, factors, external = _forecast_tables(params, today, at)
    memory = memory_of(params.settings)
    return forecast_over(single(baseline), memory, single(calibration), single(factors), single(external))


@stage
def _forecast_tables(params: Params, today: Today, at: int) -> tuple[Calibration, Windows, Windows]:
    row, zero = index(today.outlook_row), full(0.0)
    factors = load_rows(Windows, params.outlook[block_of(at), row], FIRST_WINDOW, within_block(at))
    external = Windows(zero, zero, zero, zero, zero)
    if rarely(params.settings.has_external):
        external = load_rows(Windows, params.external[block_of(at), row], 0, within_block(at))
    return load_calibration(params, today.start, at), factors, external


@stage
def is_sampled(params: Params, state: State) -> bool:
    """A fork with a seed always is, so that a planner cannot read the recorded future."""
    return bool(params.settings.is_sampled or state.clock.branch)


@stage
def sampled_demand(params: Params, state: State, today: Today, at: int) -> Lanes:
    """A draw from the model as it stood when the episode opened. Its level is drawn once for the episode."""
    baseline = opening_baseline(params, today.start, at)
    calibration, factors, external = _forecast_tables(params, today, at)
    opening = forecast_over(baseline, memory_of(params.settings), calibration, factors, external)
    if params.settings.is_poisson:
        opening = Forecast(opening.means, baseline.long_run, full(1.0), full(0.0))
    mean, demand = opening.level * period_factors(params, today.outlook_row, at).factor, full(0.0)
    levels, draws = (
        luck.stream(state.clock.key, 0, LEVEL_DRAWS),
        luck.stream(state.clock.key, today.step, DEMAND_DRAWS),
    )
    for lane in range(min(WIDTH, params.tile.count - at)):
        product = params.tile.first + at + lane
        own = _lane(mean, lane) * draw_multiplier(levels, product, _lane(opening.doubt, lane))
        demand = with_lane(demand, lane, draw_demand(draws, product, own, _lane(opening.lumpiness, lane)))
    return demand


@stage
def _lane(values: Lanes, lane: int) -> float:
    return lane_sum(with_lane(full(0.0), lane, values))


@stage
def prefetch_rows(array: NDArray[Any], rows: int, at: int) -> None:
    """Start loading a vector's share of the next tile's array, to arrive while this tile is worked on.

    A large batch does not fit in the cache, and the processor cannot foresee reads from so many rows.
    """
    first = (array.size + at * rows) * array.itemsize
    for byte in range(first, first + rows * WIDTH * array.itemsize, WIDTH * 8):
        for line in range(0, WIDTH * 8, CACHE_LINE):
            prefetch(array, byte + line)


@stage
def prefetch_products(state: State, at: int) -> None:
    """Start loading what `load_products` will read of the next tile."""
    prefetch_rows(state.stock, 1, at)
    prefetch_rows(state.on_order, 1, at)
    prefetch_rows(state.waiting, 1, at)
    prefetch_rows(state.young, 1, at)
    prefetch_rows(state.means, len(MEANS), at)
    prefetch_rows(state.baseline, len(BASELINE), at)


@stage
def prefetch_vector(ring: Floats, slot: int) -> None:
    """Start loading one vector of the next tile's ring."""
    for byte in range(0, WIDTH * ring.itemsize, CACHE_LINE):
        prefetch(ring, (ring.size + slot) * ring.itemsize + byte)


@stage
def prefetch_forecast(params: Params, today: Today, at: int) -> None:
    """Start loading the rows of the next block's forecast tables, which differ from one env to the next."""
    outlook = params.outlook[block_of(at)]
    for row in range(len(OUTLOOK)):
        prefetch(
            outlook, (outlook.size + (today.outlook_row * len(OUTLOOK) + row) * BLOCK) * outlook.itemsize
        )


@stage
def prefetch_expiring(params: Params, state: State, today: Today, at: int, periods: int) -> None:
    """Start loading the next tile's arrivals that expire within so many periods, were its step the same."""
    slot = today.arrival_slot
    for _ in range(periods):
        prefetch_gather(state.arrivals, state.arrivals.size, params.aged_slots, slot + at)
        slot = next_slot(state.arrivals, slot)


@stage
def load_each(table: Floats | Features, slots: Ints, at: int, alike: bool) -> Lanes:
    """Each product's entry of a table, by its own slot. Where the products are `alike`, that is one load."""
    return load_indirect(table, slots, at) if alike else gather(table, slots, at)


@stage
def stock_at_risk(params: Params, state: State, today: Today, products: Products, rate: Lanes) -> Lanes:
    """What would be thrown away within the lead time and one order cycle, selling `rate` a period.

    The stock that has `left` periods or fewer to sell is the stock, less the young arrivals that have more.
    """
    settings, terms, inventory = params.settings, load_terms(params, products.at), products.inventory
    life, window = terms.shelf_life, terms.lead_time + settings.order_every
    if rarely(today.step == 0):
        return where(window >= life, positive(inventory.stock - rate * minimum(life, window)), 0.0)
    window, first = where(life < np.inf, minimum(window, life - 1.0), 0.0), life - today.step
    older, risk, slot, left = inventory.stock - inventory.young, full(0.0), today.arrival_slot, full(1.0)
    for _ in range(settings.risk_window):
        expiring = load_each(state.arrivals, params.aged_slots, slot + products.at, settings.alike)
        older = where(left >= first, older + expiring, older)
        risk = where(window >= left, maximum(risk, multiply_add(-rate, left, older)), risk)
        slot, left = next_slot(state.arrivals, slot), left + 1.0
    return positive(risk)


@stage
def weekday_factors(params: Params, today: Today, at: int) -> tuple[Lanes, Lanes]:
    """The product's and its category's factors for the day on which today's order would come."""
    week, slots = weekday_row(params.settings, today.start, 0), params.weekday_slots[today.step % WEEK]
    return (
        load_each(params.weekdays[PRODUCT, week:], slots, at, params.settings.alike),
        load_each(params.weekdays[CATEGORY, week:], slots, at, params.settings.alike),
    )


@stage
def season_factors(params: Params, season: int, at: int) -> tuple[Lanes, Lanes]:
    """The product's and its category's factors, which are 1 where nothing is known."""
    if season < 0:
        return full(1.0), full(1.0)
    return load(params.seasons[season, PRODUCT], at), load(params.seasons[season, CATEGORY], at)


@stage
def opening_counts(params: Params, start: int, at: int) -> tuple[int, int]:
    """The range of `params.counts` that these products' block opens with."""
    edges = params.first_count[start - params.settings.first_start]
    return edges[block_of(at)], edges[block_of(at) + 1]


@stage
def counted_units(params: Params, start: int, at: int, soonest: int, latest: int) -> Lanes:
    """The opening counts that are due from one step to another. What is ON_SHELF comes before step 0."""
    (first, last), units = opening_counts(params, start, at), full(0.0)
    for place in range(first, last):
        count = params.counts[place]
        if soonest <= count.due <= latest:
            units = with_lane(units, count.product - at, units + count.units)
    return units


@stage
def draw_uniform(params: Params, state: State, step: int, at: int, purpose: int) -> Lanes:
    """A draw for each product."""
    draws, found = luck.stream(state.clock.key, step, purpose), full(0.0)
    for lane in range(WIDTH):
        found = with_lane(found, lane, luck.uniform(draws, params.tile.first + at + lane))
    return found
