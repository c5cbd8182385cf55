"""The hindsight bound: the most that a buyer could earn who knew all demand.

With no packs or minimums, each period's demand is best met on its own: from the latest delivery that could
precede it, from the next one, or not at all. What the shop opens with is in limited supply, so it goes where
it gains most over that, which is a transportation problem with a source for each opening lot.
"""

from typing import Annotated, NamedTuple

import numpy as np

from fashionsim.kernels.history.arrays import ON_SHELF, Params, State
from fashionsim.kernels.history.drivers import open_on
from fashionsim.kernels.history.lookups import opening_counts, until_order_day
from fashionsim.kernels.history.rules import closing_value
from fashionsim.kernels.runtime.blocks import BLOCK
from fashionsim.kernels.runtime.drivers import ACCEPTED, Queue, claim
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Floats, Ints, kernel, stage
from fashionsim.kernels.runtime.layout import Array

_NONE = -1
_ROUNDING = 1e-11


class Workspace(NamedTuple):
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
def _buy_just_in_time(params: Params, start: int, product: int, work: Workspace) -> float:
    terms, lane = params.terms[product // BLOCK], product % BLOCK
    settings, steps, row = params.settings, params.settings.horizon, start - params.settings.first_row
    lead, waits = int(terms.lead_time[lane]), terms.waits[lane] > 0.0
    soonest, latest = max(lead - settings.lead_spread, 0), lead + settings.lead_spread
    holding, waiting = terms.holding_cost[lane], terms.backorder_cost[lane]
    ordered, came, total = until_order_day(params.settings, start), _NONE, 0.0
    for step in range(steps):
        while ordered + latest < step:
            ordered += settings.order_every
        comes = max(ordered + soonest, step)
        came = step if comes == step else came
        price = params.prices[(row + step) * settings.has_prices, product]
        work.demand[step], work.margin[step] = params.demand[row + step, product], price - terms.cost[lane]
        best = -terms.shortage_cost[lane] - waiting * (steps - step)
        is_kept = came == step or start + step <= terms.ends[lane]
        if came != _NONE and step - came < terms.shelf_life[lane] and is_kept:
            best = max(best, work.margin[step] - holding * (step - came))
        if waits and comes < steps:
            best = max(best, work.margin[step] - waiting * (comes - step))
        work.bought[step] = best
        total += best * work.demand[step]
    return total


@stage
def _add_lot(
    params: Params, start: int, product: int, lot: int, units: float, due: int, work: Workspace
) -> float:
    """Returns what the lot would be worth unsold."""
    terms, lane = params.terms[product // BLOCK], product % BLOCK
    steps, life, cost = params.settings.horizon, terms.shelf_life[lane], terms.cost[lane]
    holding, waiting = terms.holding_cost[lane], terms.backorder_cost[lane]
    value, last_sale = closing_value(params.settings, terms.ended[lane], start + steps - 1), due + life - 1.0
    unsold, cleared = (
        -holding * max(steps - due, 0) - (1.0 - value) * cost,
        max(terms.ends[lane] - start, due),
    )
    if cleared < min(steps, last_sale):
        unsold, last_sale = (
            -holding * (cleared - due) - (1.0 - params.settings.clearance_value) * cost,
            cleared,
        )
    elif last_sale < steps:
        unsold = -holding * (life - 1.0) - cost
    work.supply[lot] = units
    for step in range(steps):
        sells = step <= last_sale if step >= due else terms.waits[lane] > 0.0 and due < steps
        delay = holding * (step - due) if step >= due else waiting * (due - step)
        work.gain[lot, step] = work.margin[step] - delay - unsold - work.bought[step] if sells else -np.inf
        work.flow[lot, step] = 0.0
    return float(units * unsold)


@stage
def _best_path(work: Workspace, lots: int, steps: int, least: float) -> int:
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
def _share_out_lots(work: Workspace, lots: int, steps: int, least: float) -> float:
    """Assign the lots to demand by successive longest paths, and return the gain."""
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
def _bound_tile(params: Params, state: State, work: Workspace, bounds: Floats) -> None:
    steps = params.settings.horizon
    for product in range(params.tile.count):
        terms, lane = params.terms[product // BLOCK], product % BLOCK
        if lane == 0:
            place, last = opening_counts(params, state.diary.start, product)
        total, lots = _buy_just_in_time(params, state.diary.start, product, work), 1
        total += _add_lot(params, state.diary.start, product, 0, state.stock[product], 0, work)
        while place < last and params.counts[place].product == product:
            if params.counts[place].due != ON_SHELF:
                total += _add_lot(
                    params,
                    state.diary.start,
                    product,
                    lots,
                    params.counts[place].units,
                    params.counts[place].due,
                    work,
                )
                lots += 1
            place += 1
        scale = 0.0
        for step in range(steps):
            scale = max(scale, abs(work.bought[step]) + abs(work.margin[step]))
        scale += terms.cost[lane] + steps * (terms.holding_cost[lane] + terms.backorder_cost[lane])
        total += _share_out_lots(work, lots, steps, 1e-3 * _ROUNDING * scale)
        # A perfect buyer's profit is summed in another order, and must not pass it by rounding.
        bounds[product] = total + _ROUNDING * abs(total)


def _bounds(
    queue: Queue,
    buffers: tuple[State, Workspace],
    all_params: Params,
    tiles: int,
    scenarios: Ints,
    starts: Ints,
    bounds: Floats,
) -> int:
    """For episodes by scenario and start, write a row of `bounds` for each of their tiles."""
    state, work = row_of(buffers[0], 0), buffers[1]
    first, stop = claim(queue)
    while first < stop:
        for row in range(first, stop):
            params = row_of(all_params, scenarios[row // tiles] * tiles + row % tiles)
            open_on(params, state, starts[row // tiles])
            _bound_tile(params, state, work, bounds[row])
        first, stop = claim(queue)
    return ACCEPTED


bounds = kernel(_bounds, "history", "bounds")
