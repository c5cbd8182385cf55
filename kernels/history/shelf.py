"""The shelf. It sells oldest first, so what is on it is always the latest arrivals.

That spares it a row for each age: its total and a ring of arrivals say how old every unit is.
"""

from typing import NamedTuple

from fashionsim.kernels.history.arrays import EPSILON, Params, State
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import Lanes, broadcast, gather, load_lanes, maximum, minimum, where
from fashionsim.kernels.runtime.simd import store_lanes as put


@stage
def swept(units: Lanes) -> Lanes:
    return where(units > EPSILON, units, 0.0)


class Today(NamedTuple):
    """Where a period stands in the ring of arrivals."""

    fresh: Floats
    first_entry: int
    last_day: Floats
    """The arrivals that are on their last day, where the whole tile has one shelf life."""
    opening: bool


@stage
def shelf_today(shop: Params, store: State) -> Today:
    row = store.clock.step % len(store.arrivals)
    last_day = store.arrivals[row - max(shop.terms.one_life - 1, 0)]
    return Today(store.arrivals[row], row * len(store.young), last_day, store.clock.step == 0)


@stage
def shelve(store: State, today: Today, arrived: Lanes, at: int) -> Lanes:
    """Returns the stock. What the shop opens with is as fresh as a delivery."""
    stock = load_lanes(store.stock, at) + arrived
    put(today.fresh, at, stock if today.opening else arrived)
    put(store.on_order, at, swept(load_lanes(store.on_order, at) - arrived))
    return stock


@stage
def expired(shop: Params, store: State, today: Today, left: Lanes, at: int) -> Lanes:
    """How much of what is `left` tonight must go. Asked once in each period, in a tile that perishes."""
    young = load_lanes(store.young, at) + load_lanes(today.fresh, at)
    if shop.terms.one_life:
        young -= load_lanes(today.last_day, at)
    else:
        young -= gather(store.arrivals, today.first_entry, shop.aged_at, at) * load_lanes(shop.spoils, at)
    put(store.young, at, young)
    return swept(left - young)


@stage
def stock_aged(store: State, least_age: int, at: int) -> Lanes:
    """This morning's stock that has been on sale for at least so many periods, up to the ring's length."""
    step, older = store.clock.step, load_lanes(store.stock, at)
    if step == 0 and least_age > 0:
        return broadcast(0.0)
    for age in range(1, min(least_age, step + 1)):
        older -= load_lanes(store.arrivals[(step - age) % len(store.arrivals)], at)
    return swept(older)


@stage
def stock_at_risk(shop: Params, store: State, rate: Lanes, at: int) -> Lanes:
    """What would be thrown away within the lead time and one order cycle, selling `rate` a period."""
    step, rows = store.clock.step, len(store.arrivals)
    older, life = load_lanes(store.stock, at), load_lanes(shop.shelf_life, at)
    window, risk = load_lanes(shop.lead_time, at) + (shop.terms.order_every + 0.5), broadcast(0.0)
    row = step % rows
    for age in range(min(step, 1), min(step, rows) + 1 if shop.terms.perishes else 0):
        left = minimum(life - age, window)
        risk = where((left < window) & (left > 0.0), maximum(risk, older - rate * left), risk)
        row = (row if row else rows) - 1
        older -= load_lanes(store.arrivals[row], at)
    return swept(risk)
