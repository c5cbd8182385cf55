"""A tile's columns of the observation, and its share of the episode's totals."""

from fashionsim.kernels.forecast import demand_variance
from fashionsim.kernels.history.arrays import (
    AGE_BANDS,
    BOOKS,
    DUE_BANDS,
    FAR_FUTURE,
    HELD,
    LAYOUT,
    RECENT,
    SOLD,
    WEEK,
    Observation,
    Params,
    State,
)
from fashionsim.kernels.history.lookups import (
    Products,
    Today,
    counted_units,
    forecast,
    is_sampled,
    load_products,
    load_terms,
    prefetch_expiring,
    prefetch_rows,
    prefetch_vector,
    season_factors,
    season_row,
    slot_before,
    stock_at_risk,
    today_of,
    weekday_and_day_of_year,
    weekday_factors,
    weekday_row,
)
from fashionsim.kernels.history.rules import positive
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    broadcast,
    lane_sum,
    load_lanes,
    sqrt,
    store_part,
    where,
)
from fashionsim.kernels.runtime.wide import WIDTH, full, load, row_sum

COSTS = ("cost_of_goods", "holding_cost", "stock_value")
"""What follows from the books, so that no period has to add it up."""
FIGURES = (*BOOKS, "units_waiting", *COSTS, "start", "scenario", "is_sampled")
_slots = LAYOUT.slots


@stage
def observe(params: Params, state: State, scratch: object, row: Features) -> None:
    obs, today = _slots(params, row), today_of(params, state)
    season, first = season_row(params.settings, today.start, today.step), params.tile.first
    if first == 0:
        _write_calendar(params, today, season, obs)
    for at in range(0, params.tile.count, WIDTH):
        products, column = load_products(state, at), first + at
        inventory, means = products.inventory, products.means
        _prefetch_observation(params, state, today, row, at)
        store_part(obs.stock, column, inventory.stock)
        store_part(obs.on_order, column, positive(inventory.on_order))
        store_part(obs.waiting, column, inventory.waiting)
        store_part(obs.pace, column, means.pace)
        store_part(obs.quick_mean, column, means.quick_mean)
        store_part(obs.slow_mean, column, means.slow_mean)
        store_part(obs.spread, column, sqrt(means.variance))
        store_part(obs.slow_spread, column, sqrt(means.slow_variance))
        store_part(obs.periods_on_sale, column, today.date - load_terms(params, at).launched)
        store_part(obs.expiring, column, stock_at_risk(params, state, today, products, 0.0))
        weekdays, seasons = weekday_factors(params, today, at), season_factors(params, season, at)
        store_part(obs.product_weekday, column, weekdays[0])
        store_part(obs.category_weekday, column, weekdays[1])
        store_part(obs.product_season, column, seasons[0])
        store_part(obs.category_season, column, seasons[1])
        demand = forecast(params, today, at, products.baseline)
        store_part(obs.lead_demand, column, demand.means.lead)
        store_part(obs.cycle_demand, column, demand.means.cycle)
        total = demand.means.lead + demand.means.cycle
        store_part(obs.demand_spread, column, sqrt(demand_variance(total, demand.lumpiness, demand.doubt)))
        _write_ages(state, today, products, obs.stock_by_age, column)
        _write_dues(params, state, today, at, obs.orders_by_due, column)
    for place in range(RECENT):
        ring_row = (today.date + place) % RECENT
        for at in range(0, params.tile.count, WIDTH):
            store_part(obs.recent_sales[place], first + at, load(state.recent_sales[ring_row], at))
            store_part(obs.recent_sold_out[place], first + at, load(state.recent_sold_out[ring_row], at))


@stage
def _prefetch_observation(params: Params, state: State, today: Today, row: Features, at: int) -> None:
    """Start loading what `advance` does not of the next tile, and a share of the next env's observation."""
    prefetch_expiring(params, state, today, at, params.settings.risk_window)
    for age in range(1, AGE_BANDS[-1]):
        prefetch_vector(state.arrivals, slot_before(state.arrivals, today.arrival_slot, age) + at)
    prefetch_rows(state.recent_sales, RECENT, at)
    prefetch_rows(state.recent_sold_out, RECENT, at)
    prefetch_rows(row, len(row) // params.tile.products, params.tile.first + at)


@stage
def _write_calendar(params: Params, today: Today, season: int, obs: Observation) -> None:
    settings = params.settings
    obs.day[0], obs.periods_left[0] = today.step, settings.horizon - today.step
    obs.periods_to_order_day[0] = today.to_order_day
    obs.weekday[0], obs.day_of_year[0] = weekday_and_day_of_year(settings, today.date)
    obs.shop_season[0] = params.shop_seasons[season] if season >= 0 else 1.0
    for ahead in range(WEEK):
        obs.shop_weekdays[ahead] = params.shop_weekdays[
            weekday_row(settings, today.start, today.step + ahead)
        ]


@stage
def _write_ages(state: State, today: Today, products: Products, bands: Features, column: int) -> None:
    """The stock is the latest arrivals, so what they leave of it is older. Only the opening's has age 0."""
    stock, age = products.inventory.stock, 1
    this_old, older = stock, stock if today.step else full(0.0)
    for band in range(len(AGE_BANDS) - 1):
        while age < AGE_BANDS[band + 1]:
            older, age = (
                older
                - load(state.arrivals, slot_before(state.arrivals, today.arrival_slot, age) + products.at),
                age + 1,
            )
        store_part(bands[band], column, positive(this_old - positive(older)))
        this_old = positive(older)
    store_part(bands[len(AGE_BANDS) - 1], column, this_old)


@stage
def _write_dues(params: Params, state: State, today: Today, at: int, bands: Features, column: int) -> None:
    settings, lead = params.settings, load_terms(params, at).lead_time
    newest = settings.order_every - today.to_order_day  # the age of the last order
    for band in range(len(DUE_BANDS)):
        soonest, units, age = DUE_BANDS[band] if band else -settings.lead_spread, full(0.0), newest
        latest = DUE_BANDS[band + 1] - 1 if band + 1 < len(DUE_BANDS) else FAR_FUTURE
        while age <= settings.longest_lead - soonest:
            if age >= settings.shortest_lead - latest:
                placed = load(state.orders, slot_before(state.orders, today.order_slot, age) + at)
                units = where((lead >= age + soonest) & (lead < age + latest + 1), units + placed, units)
            age += settings.order_every
        if today.step + DUE_BANDS[band] <= settings.last_due:
            units += counted_units(params, today.start, at, today.step + DUE_BANDS[band], today.step + latest)
        store_part(bands[band], column, units)


@stage
def costs_of(sold: Lanes, held: Lanes, cost: Lanes, holding_cost: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The figures that `COSTS` names."""
    return sold * cost, held * holding_cost, held * cost


@stage
def write_totals(params: Params, state: State, totals: Floats) -> None:
    """Write `FIGURES`. The last three say which episode it was, for its bound, and one tile adds them."""
    books, leading = len(BOOKS), params.tile.first == 0
    for figure in range(books + 1):
        totals[figure] = row_sum(state.books[figure] if figure < books else state.waiting, params.tile.count)
    goods = holding = value = broadcast(0.0)
    for at in range(0, params.tile.count, LANES):
        terms, lane = params.terms[at // BLOCK], at % BLOCK
        sold, held = load_lanes(state.books[SOLD], at), load_lanes(state.books[HELD], at)
        costs = costs_of(sold, held, load_lanes(terms.cost, lane), load_lanes(terms.holding_cost, lane))
        goods, holding, value = goods + costs[0], holding + costs[1], value + costs[2]
    totals[books + 1], totals[books + 2] = lane_sum(goods), lane_sum(holding)
    totals[books + 3] = lane_sum(value)
    totals[books + 4], totals[books + 5] = leading * state.diary.start, leading * state.clock.scenario
    totals[books + 6] = leading * is_sampled(params, state)
