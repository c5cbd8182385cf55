"""The compiled loops around the rules: one period for every product, whole episodes, and opening an episode.

Both drivers call `_step` on a vector of products. `advance` loads and stores the products' state around one
call. `rollout_kernel` does so around all of an episode's calls, so that the state stays in registers.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from fashionsim.kernels import luck
from fashionsim.kernels.history import rules
from fashionsim.kernels.history.arrays import (
    BOOKS,
    CHECKPOINT,
    LAYOUT,
    LEAD_DRAWS,
    LOST,
    ON_SHELF,
    PROFIT,
    RECENT,
    REVENUE,
    START_DRAWS,
    SUPPLIER_DRAWS,
    Action,
    Params,
    State,
)
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.history.lookups import (
    Products,
    Today,
    counted_units,
    draw_uniform,
    is_sampled,
    load_calibration,
    load_each,
    load_products,
    load_terms,
    opening_baseline,
    period_factors,
    prefetch_expiring,
    prefetch_forecast,
    prefetch_products,
    prefetch_rows,
    prefetch_vector,
    sampled_demand,
    slot_before,
    store_products,
    today_of,
    tomorrow,
)
from fashionsim.kernels.history.observation import FIGURES, observe, write_totals
from fashionsim.kernels.history.rules import (
    EPSILON,
    NEVER,
    Flows,
    Inventory,
    Means,
    Sales,
    Smoothing,
    Supply,
    Terms,
)
from fashionsim.kernels.runtime.drivers import (
    ACCEPTED,
    HORIZON,
    RUNNING,
    Queue,
    Rules,
    claim,
    fault,
    params_row,
    tick,
)
from fashionsim.kernels.runtime.intrinsics import (
    CACHE_LINE,
    columns,
    local_copy,
    lowest_bit,
    prefetch,
    rarely,
    row_of,
)
from fashionsim.kernels.runtime.jit import Ints, kernel, stage
from fashionsim.kernels.runtime.simd import Lanes, bits_outside, lane_sum, minimum, store_part, where
from fashionsim.kernels.runtime.wide import (
    WIDTH,
    full,
    load,
    load_rows,
    load_tail,
    prefetch_gather,
    row_sum,
    store,
    store_rows,
)

Weights = tuple[float, ...]
Decide = Callable[[Params, State, Today, Products, Weights], Lanes]
"""A policy: what a vector of products wants on an order day. The last argument is its own settings."""


class Mode(NamedTuple):
    """What a driver promises `_step`. Where these are constants, the compiler leaves out the other code."""

    steady: bool
    """The date is past `settings.steady_from`: no backorders, launches, endings, gaps or chance."""
    alike: bool
    """As in the settings."""
    learns: bool
    """Whether to keep the demand model's baseline up to date."""


@stage
def _step(
    params: Params, state: State, today: Today, products: Products, ordered: Lanes, mode: Mode
) -> tuple[Products, Flows]:
    """Feed the rules from the rings and tables, and record in the rings what they give."""
    settings, at, zero, steady = params.settings, products.at, full(0.0), mode.steady
    supply, terms, gap = _supply(params, state, today, products, ordered, mode), load_terms(params, at), zero
    shares = Smoothing(full(settings.pace_share), full(settings.quick_share), full(settings.slow_share))
    if steady:
        terms = Terms(zero, zero, *terms[2:])
    else:
        gap = load(params.gaps, today.table_slot * settings.has_gaps + at)
        if rarely(today.date < settings.mature_from):
            shares = rules.smoothing_on(settings, terms, today.date)
    demand = load(params.demand, today.table_slot + at)
    price = load(params.prices, today.table_slot * settings.has_prices + at)
    if not steady and rarely(is_sampled(params, state)):
        demand, gap = sampled_demand(params, state, today, at), zero
        price = period_factors(params, today.outlook_row, at).price

    inventory, flows, sales = rules.period(terms, products.inventory, supply, demand, price)
    if not steady and rarely(today.date >= settings.first_end):
        inventory, flows = rules.write_down(settings, terms, today.date, inventory, flows)
    means, baseline = rules.smooth(terms, products.means, shares, sales, gap), products.baseline
    if mode.learns:
        now, calibration = (
            period_factors(params, today.outlook_row, at),
            load_calibration(params, today.start, at),
        )
        baseline = rules.learn(settings, terms, baseline, now, calibration, sales, gap, price)

    store(state.recent_sales, today.recent_slot + at, sales.units)
    store(state.recent_sold_out, today.recent_slot + at, sales.sold_out)
    if not steady and rarely(settings.has_backorders):
        store(
            state.books[PROFIT],
            at,
            load(state.books[PROFIT], at) + rules.profit(terms, flows, inventory.waiting),
        )
    if not steady and rarely(today.date < settings.last_launch):
        prior = load(params.priors[today.start - settings.first_start], at)
        means = rules.with_prior(settings, terms, means, today.date + 1, prior, 0.0)
    return Products(at, inventory, means, baseline), flows


@stage
def _supply(
    params: Params, state: State, today: Today, products: Products, ordered: Lanes, mode: Mode
) -> Supply:
    at, (steady, alike, _) = products.at, mode
    if not steady and rarely(params.settings.unreliable):
        ordered, arrived = _deliver_unreliably(params, state, today, at, ordered)
    else:
        store(state.orders, today.order_slot + at, ordered)
        arrived = load_each(state.orders, params.due_slots, today.order_slot + at, alike)
    if not steady and rarely(today.step <= params.settings.last_due):
        arrived += counted_units(params, today.start, at, today.step, today.step)
    store(state.arrivals, today.arrival_slot + at, arrived)
    if rarely(today.step == 0):
        store(state.arrivals, at, arrived + products.inventory.stock)
    return Supply(
        ordered, arrived, load_each(state.arrivals, params.aged_slots, today.arrival_slot + at, alike)
    )


@stage
def _deliver_unreliably(
    params: Params, state: State, today: Today, at: int, ordered: Lanes
) -> tuple[Lanes, Lanes]:
    """`ordered` and `arrived` of `Supply`.

    An order leaves the ring as it comes, or once it is surely lost.
    """
    settings, terms = params.settings, load_terms(params, at)
    if today.to_order_day == 0:
        delay = draw_uniform(params, state, today.step, at, LEAD_DRAWS) if settings.lead_spread else full(0.0)
        loss = (
            draw_uniform(params, state, today.step, at, SUPPLIER_DRAWS)
            if settings.reliability < 1
            else full(0.0)
        )
        lead = rules.actual_lead_time(settings, terms, delay, loss)
        store(state.leads, today.order_slot + at, lead)
        if settings.sees_lost_orders:
            ordered = where(lead == NEVER, 0.0, ordered)
    store(state.orders, today.order_slot + at, ordered)

    arrived, age = full(0.0), settings.order_every - today.to_order_day if today.to_order_day else 0
    while age <= settings.longest_lead + settings.lead_spread:
        slot = slot_before(state.orders, today.order_slot, age) + at
        units = load(state.orders, slot)
        came = where(load(state.leads, slot) == age, units, 0.0)
        lost = where(terms.lead_time + settings.lead_spread == age, units - came, 0.0)
        store(state.orders, slot, units - came - lost)
        ordered, arrived, age = ordered - lost, arrived + came, age + settings.order_every
    return ordered, arrived


@stage
def _added(sums: Flows, flows: Flows) -> Flows:
    return Flows(
        sums.revenue + flows.revenue,
        sums.units_held + flows.units_held,
        sums.units_sold + flows.units_sold,
        sums.units_lost + flows.units_lost,
        sums.units_wasted + flows.units_wasted,
    )


@stage
def _save(params: Params, state: State, products: Products, last: Flows, sums: Flows) -> None:
    """Store the products' state, the last period's reward and the books.

    Profit follows from the summed flows, so no period has to work it out. But the flows do not say how long
    customers have waited, so where they do, `_step` adds it up.
    """
    at, terms = products.at, load_terms(params, products.at)
    total = where(terms.waits > 0.0, load(state.books[PROFIT], at), rules.profit(terms, sums, 0.0))
    store_products(state, products)
    store(state.reward, at, rules.profit(terms, last, products.inventory.waiting))
    store(state.books[PROFIT], at, total)
    store_rows(state.books, REVENUE, at, sums)


@stage
def _finish_step(params: Params, state: State) -> None:
    """Close the books if the step was the last, and leave the clock ready for its `tick`."""
    if state.clock.step + 1 >= params.settings.horizon:
        state.clock.ending = HORIZON
        for at in range(0, params.tile.count, WIDTH):
            _close_books(params, state, at)
    state.clock.reward = row_sum(state.reward, params.tile.count)
    state.clock.total_reward = row_sum(state.books[PROFIT], params.tile.count) - state.clock.reward


@stage
def _close_books(params: Params, state: State, at: int) -> None:
    inventory, never_coming = load_products(state, at).inventory, full(0.0)
    for row in range(len(state.orders) if params.settings.unreliable else 0):
        never_coming += where(load(state.leads[row], at) == NEVER, load(state.orders[row], at), 0.0)
    date, zero = state.diary.start + state.clock.step, full(0.0)
    loss = rules.closing_loss(params.settings, load_terms(params, at), date, inventory, never_coming)
    store(state.reward, at, load(state.reward, at) - loss)
    store(state.books[PROFIT], at, load(state.books[PROFIT], at) - loss)
    store(state.books[LOST], at, load(state.books[LOST], at) + inventory.waiting)
    store(state.waiting, at, zero)
    store_rows(state.baseline, 0, at, (zero, zero, zero, zero))


@stage
def accept(params: Params, state: State, action: Action, checked_action: Action) -> int:
    wanted = columns(action.order_quantity, params.tile.first, (params.tile.count,))
    for at in range(0, len(wanted), WIDTH):
        wrong = bits_outside(wanted, at, int(MAX_ORDER))
        if wrong:
            return fault(0, params.tile.first + at + lowest_bit(wrong))
        store(checked_action.order_quantity, at, load_tail(wanted, at))
    return ACCEPTED


@stage
def _prefetch_step(params: Params, state: State, today: Today, checked_action: Action, at: int) -> None:
    prefetch_products(state, at)
    prefetch_rows(checked_action.order_quantity, 1, at)
    prefetch_rows(state.reward, 1, at)
    prefetch_rows(state.books, len(BOOKS), at)
    prefetch_vector(state.orders, today.order_slot + at)
    prefetch_gather(state.orders, state.orders.size, params.due_slots, today.order_slot + at)
    prefetch_vector(state.arrivals, today.arrival_slot + at)
    prefetch_vector(state.recent_sales, today.recent_slot + at)
    prefetch_expiring(params, state, today, at, 1)
    prefetch_forecast(params, today, at)


@stage
def advance(params: Params, state: State, checked_action: Action, scratch: object) -> None:
    """Play one period for every product of a tile."""
    today, ignored, mode = today_of(params, state), full(0.0), Mode(False, params.settings.alike, True)
    for byte in range(0, params.tile.count * 8, CACHE_LINE):
        prefetch(params.demand, today.table_slot * 8 + byte)
        prefetch(params.prices, today.table_slot * params.settings.has_prices * 8 + byte)
    for at in range(0, params.tile.count, WIDTH):
        _prefetch_step(params, state, today, checked_action, at)
        wanted = load(checked_action.order_quantity, at)
        if today.to_order_day:
            ignored, wanted = ignored + where(wanted > 0.0, 1.0, 0.0), full(0.0)
        ordered = rules.whole_packs(load_terms(params, at), wanted, 0.0)
        products, flows = _step(params, state, today, load_products(state, at), ordered, mode)
        _save(params, state, products, flows, _added(load_rows(Flows, state.books, REVENUE, at), flows))
    state.clock.ignored = int(lane_sum(ignored))
    _finish_step(params, state)


@stage
def _prefetch_state(state: State, at: int) -> None:
    prefetch_products(state, at)
    prefetch_rows(state.reward, 1, at)
    prefetch_rows(state.books, len(BOOKS), at)
    prefetch_rows(state.orders, len(state.orders), at)
    prefetch_rows(state.arrivals, len(state.arrivals), at)
    prefetch_rows(state.recent_sales, RECENT, at)
    prefetch_rows(state.recent_sold_out, RECENT, at)


@functools.cache
def rollout_kernel(decide: Decide, reads_forecast: bool) -> Callable[..., int]:
    """A kernel that plays each env until it has taken so many steps, one vector of products at a time.

    Nothing needs the baseline if the policy does not read the forecast and the episode is played to its end.
    Only then is a period cheap enough for the steady modes to be worth compiling.
    """

    @stage
    def play(params: Params, state: State, weights: Weights, stop: int, mode: Mode) -> None:
        first = today_of(params, state)
        for at in range(0, params.tile.count, WIDTH):
            _prefetch_state(state, at)
            today, products = first, load_products(state, at)
            if mode.steady:
                stock, on_order, _, young = products.inventory
                products = Products(at, Inventory(stock, on_order, full(0.0), young), *products[2:])
            sums = load_rows(Flows, state.books, REVENUE, at)
            while True:
                ordered = full(0.0)
                if today.to_order_day == 0:
                    wanted = decide(params, state, today, products, weights)
                    ordered = rules.whole_packs(load_terms(params, at), wanted, EPSILON)
                products, flows = _step(params, state, today, products, ordered, mode)
                sums, today = _added(sums, flows), tomorrow(params, state, today)
                if today.step == stop:
                    break
            _save(params, state, products, flows, sums)
        state.clock.step = stop

    def rollout(
        queue: Queue, weights: Weights, all_params: Params, all_state: State, tiles: int, until: Ints
    ) -> int:
        start, end = claim(queue)
        while start < end:
            for row in range(start, end):
                state = row_of(all_state, row)
                clock, shared = state.clock, row_of(all_params, params_row(state.clock, row, tiles))
                params = Params(shared.tile, local_copy(shared.settings), *shared[2:])
                settings = params.settings
                stop = min(until[row // tiles], settings.horizon)
                if clock.ending == RUNNING and clock.step < stop:
                    steady_step = max(settings.steady_from - state.diary.start, settings.last_due + 1)
                    learns = reads_forecast or stop < settings.horizon
                    if is_sampled(params, state) or learns:
                        steady_step = stop
                    if clock.step < steady_step:
                        general = Mode(False, settings.alike, learns)
                        play(params, state, weights, min(steady_step, stop), general)
                    # The two calls differ in a constant, by which the compiler drops one kind of load.
                    if clock.step < stop and not reads_forecast:
                        if settings.alike:
                            play(params, state, weights, stop, Mode(True, True, False))
                        else:
                            play(params, state, weights, stop, Mode(True, False, False))
                    clock.step, clock.ignored = stop - 1, 0
                    _finish_step(params, state)
                    tick(clock)
            start, end = claim(queue)
        return ACCEPTED

    return kernel(rollout, "history", f"rollout.{decide.__name__}")


@stage
def as_action(wanted: Lanes) -> Lanes:
    """What a policy wants, within the range of an action."""
    return minimum(rules.positive(wanted), MAX_ORDER)


@functools.cache
def action_kernel(decide: Decide) -> Callable[..., int]:
    """A kernel that writes what the policy orders today into a batch action."""

    def act(
        queue: Queue, weights: Weights, all_params: Params, all_state: State, tiles: int, action: Action
    ) -> int:
        start, end = claim(queue)
        while start < end:
            for row in range(start, end):
                state, orders = row_of(all_state, row), action.order_quantity[row // tiles]
                params = row_of(all_params, params_row(state.clock, row, tiles))
                today = today_of(params, state)
                for at in range(0, params.tile.count if state.clock.ending == RUNNING else 0, WIDTH):
                    wanted = full(0.0)
                    if today.to_order_day == 0:
                        wanted = decide(params, state, today, load_products(state, at), weights)
                    store_part(orders, params.tile.first + at, as_action(wanted))
            start, end = claim(queue)
        return ACCEPTED

    return kernel(act, "history", f"act.{decide.__name__}")


@stage
def begin(params: Params, state: State, scratch: object) -> None:
    draws = luck.stream(state.clock.key, 0, START_DRAWS)
    open_on(params, state, params.settings.first_start + luck.below(draws, 0, params.settings.starts))


@stage
def open_on(params: Params, state: State, start: int) -> None:
    """Set the state in which an episode opens on a date."""
    settings, zero = params.settings, full(0.0)
    state.diary.start = start
    for rows in (state.orders, state.arrivals, state.books):
        rows.fill(0.0)
    state.leads.fill(0)
    for at in range(0, params.tile.count, WIDTH):
        _prefetch_state(state, at)
        terms, means = load_terms(params, at), _recall(params, state, start, at)
        if settings.has_priors:
            prior = load(params.priors[start - settings.first_start], at)
            means = rules.with_prior(settings, terms, means, start, prior, 1.0)
        stock, on_order = rules.uncounted_stock(settings, terms, means, start), zero
        if params.counted[start - settings.first_start]:
            stock = counted_units(params, start, at, ON_SHELF, ON_SHELF)
            on_order = counted_units(params, start, at, 0, settings.last_due)
        inventory = Inventory(stock, on_order, zero, zero)
        store_products(state, Products(at, inventory, means, opening_baseline(params, start, at)))


@stage
def _recall(params: Params, state: State, start: int, at: int) -> Means:
    """Fill the rings of recent sales from the records, and bring the latest checkpoint's means up to date."""
    settings, terms, width = params.settings, load_terms(params, at), len(state.stock)
    checkpoint, ring_row = (start - settings.first_row) // CHECKPOINT, start % RECENT
    means = load_rows(Means, params.checkpoints[checkpoint], 0, at)
    for date in range(start - RECENT, start):
        row, units, gap = date - settings.first_row, full(0.0), full(0.0)
        if row >= 0:
            units = load(params.recorded if settings.has_gaps else params.demand, row * width + at)
            gap = load(params.gaps, row * width * settings.has_gaps + at)
        store(state.recent_sales, ring_row * width + at, units)
        store(state.recent_sold_out, ring_row * width + at, gap)
        ring_row = ring_row + 1 if ring_row + 1 < RECENT else 0
        if row >= checkpoint * CHECKPOINT:
            means = rules.smooth(
                terms, means, rules.smoothing_on(settings, terms, date), Sales(units, gap), gap
            )
    return means


RULES = Rules("history", LAYOUT, FIGURES, begin, accept, advance, observe, write_totals)
