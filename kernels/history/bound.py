"""The most that a buyer could earn who knew all demand.

With no packs or minimums, each period's demand is best met on its own: from the latest delivery that could
precede it, from the next one, or not at all. What the shop opens with is in limited supply, so it goes where
it gains most over that, which is a transportation problem with a source for each opening lot.
"""

from typing import Annotated, NamedTuple

import numpy as np

from fashionsim.kernels.history.arrays import ON_SHELF, Params, State
from fashionsim.kernels.history.dates import until_order_day
from fashionsim.kernels.history.rules import open_on
from fashionsim.kernels.history.supply import opening_counts
from fashionsim.kernels.runtime.drivers import ACCEPTED, Queue, claim
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Floats, Ints, kernel, stage
from fashionsim.kernels.runtime.layout import Array

_NONE = -1
_ROUNDING = 1e-11


class Workings(NamedTuple):
    """One product's problem."""

    demand: Annotated[Floats, Array("steps")]  # not yet met from a lot
    margin: Annotated[Floats, Array("steps")]
    bought: Annotated[Floats, Array("steps")]  # what a unit of demand is worth without the lots
    supply: Annotated[Floats, Array("lots")]
    gain: Annotated[Floats, Array("lots", "steps")]
    flow: Annotated[Floats, Array("lots", "steps")]
    lot_gain: Annotated[Floats, Array("lots")]  # this and the rest hold the best path to each lot and step
    step_gain: Annotated[Floats, Array("steps")]
    step_before: Annotated[Ints, Array("lots", dtype=np.int64)]
    lot_before: Annotated[Ints, Array("steps", dtype=np.int64)]


@stage
def _buy_just_in_time(shop: Params, start: int, product: int, work: Workings) -> float:
    terms, steps, row = shop.terms, shop.terms.horizon, start - shop.terms.first_row
    lead, waits = int(shop.lead_time[product]), shop.waits[product] > 0.0
    soonest, latest = max(lead - terms.lead_spread, 0), lead + terms.lead_spread
    holding, waiting = shop.holding_cost[product], shop.backorder_cost[product]
    ordered, came, total = until_order_day(shop, start), _NONE, 0.0
    for step in range(steps):
        while ordered + latest < step:
            ordered += terms.order_every
        comes = max(ordered + soonest, step)
        came = step if comes == step else came
        price = shop.prices[row + step, product] if terms.has_prices else shop.price[product]
        work.demand[step], work.margin[step] = shop.demand[row + step, product], price - shop.cost[product]
        best = -shop.shortage_cost[product] - waiting * (steps - step)
        if came != _NONE and step - came < shop.shelf_life[product]:
            best = max(best, work.margin[step] - holding * (step - came))
        if waits and comes < steps:
            best = max(best, work.margin[step] - waiting * (comes - step))
        work.bought[step] = best
        total += best * work.demand[step]
    return total


@stage
def _add_lot(shop: Params, product: int, lot: int, units: float, due: int, work: Workings) -> float:
    """Returns what the lot would be worth unsold."""
    steps, life, cost = shop.terms.horizon, shop.shelf_life[product], shop.cost[product]
    holding, waiting = shop.holding_cost[product], shop.backorder_cost[product]
    unsold = -holding * max(steps - due, 0) - (1.0 - shop.terms.salvage_fraction) * cost
    if due + life <= steps:
        unsold = -holding * (life - 1.0) - cost
    work.supply[lot] = units
    for step in range(steps):
        sells = step < due + life if step >= due else shop.waits[product] > 0.0 and due < steps
        delay = holding * (step - due) if step >= due else waiting * (due - step)
        work.gain[lot, step] = work.margin[step] - delay - unsold - work.bought[step] if sells else -np.inf
        work.flow[lot, step] = 0.0
    return float(units * unsold)


@stage
def _best_path(work: Workings, lots: int, steps: int, least: float) -> int:
    """The step with demand left at which one more unit gains most, though others must change lots for it."""
    for lot in range(lots):
        work.lot_gain[lot], work.step_before[lot] = 0.0 if work.supply[lot] > 0.0 else -np.inf, _NONE
    for step in range(steps):
        work.step_gain[step] = -np.inf
    for _ in range(lots):
        for lot in range(lots):
            for step in range(steps):
                if work.lot_gain[lot] + work.gain[lot, step] > work.step_gain[step] + least:
                    work.step_gain[step], work.lot_before[step] = (
                        work.lot_gain[lot] + work.gain[lot, step],
                        lot,
                    )
        rerouted = False
        for lot in range(lots if lots > 1 else 0):
            for step in range(steps):
                freed = work.step_gain[step] - work.gain[lot, step] if work.flow[lot, step] > 0.0 else -np.inf
                if freed > work.lot_gain[lot] + least:
                    work.lot_gain[lot], work.step_before[lot], rerouted = freed, step, True
        if not rerouted:
            break
    best, most = _NONE, least
    for step in range(steps):
        if work.demand[step] > 0.0 and work.step_gain[step] > most:
            best, most = step, work.step_gain[step]
    return best


@stage
def _share_out_lots(work: Workings, lots: int, steps: int, least: float) -> float:
    """By successive best paths. Returns the gain."""
    total, last = 0.0, _best_path(work, lots, steps, least)
    while last != _NONE:
        units, lot = work.demand[last], work.lot_before[last]
        while work.step_before[lot] != _NONE:
            units = min(units, work.flow[lot, work.step_before[lot]])
            lot = work.lot_before[work.step_before[lot]]
        units = min(units, work.supply[lot])
        work.supply[lot] -= units
        work.demand[last] -= units
        total += units * work.step_gain[last]
        step = last
        while step != _NONE:
            lot = work.lot_before[step]
            work.flow[lot, step] += units
            step = work.step_before[lot]
            if step != _NONE:
                work.flow[lot, step] -= units
        last = _best_path(work, lots, steps, least)
    return total


@stage
def _bound_tile(shop: Params, store: State, work: Workings, bounds: Floats) -> None:
    (place, last), steps = opening_counts(shop, store), shop.terms.horizon
    for product in range(shop.tile.count):
        total, lots = _buy_just_in_time(shop, store.diary.start, product, work), 1
        total += _add_lot(shop, product, 0, store.stock[product], 0, work)
        while place < last and shop.counts[place].product == product:
            if shop.counts[place].due != ON_SHELF:
                total += _add_lot(shop, product, lots, shop.counts[place].units, shop.counts[place].due, work)
                lots += 1
            place += 1
        scale = 0.0
        for step in range(steps):
            scale = max(scale, abs(work.bought[step]) + abs(work.margin[step]))
        scale += shop.cost[product] + steps * (shop.holding_cost[product] + shop.backorder_cost[product])
        total += _share_out_lots(work, lots, steps, 1e-3 * _ROUNDING * scale)
        # A perfect buyer's profit is summed in another order, and must not pass it by rounding.
        bounds[product] = total + _ROUNDING * abs(total)


def _bounds(
    queue: Queue,
    tools: tuple[State, Workings],
    params: Params,
    tiles: int,
    scenarios: Ints,
    starts: Ints,
    bounds: Floats,
) -> int:
    """For episodes by scenario and start, a row of `bounds` for each of their tiles."""
    store, work = row_of(tools[0], 0), tools[1]
    first, stop = claim(queue)
    while first < stop:
        for row in range(first, stop):
            shop = row_of(params, scenarios[row // tiles] * tiles + row % tiles)
            open_on(shop, store, starts[row // tiles])
            _bound_tile(shop, store, work, bounds[row])
        first, stop = claim(queue)
    return ACCEPTED


bounds = kernel(_bounds, "history", "bounds")
