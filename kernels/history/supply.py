"""Orders: placing them, and their coming early, late or never."""

from fashionsim.kernels import luck
from fashionsim.kernels.history.arrays import LEAD_LUCK, NEVER, SUPPLIER_LUCK, Action, Params, State
from fashionsim.kernels.history.dates import today, until_order_day
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    broadcast,
    ceil,
    gather,
    lane_sum,
    load_lanes,
    maximum,
    where,
)
from fashionsim.kernels.runtime.simd import store_lanes as put


@stage
def whole_packs(wanted: Lanes, minimum: Lanes, per_pack: Lanes, pack: Lanes) -> Lanes:
    """In Python it takes arrays of any shape."""
    return where(wanted > 0.0, ceil(maximum(wanted, minimum) * per_pack) * pack, 0.0)


@stage
def in_packs(shop: Params, wanted: Lanes, at: int) -> Lanes:
    return whole_packs(
        wanted, load_lanes(shop.minimum, at), load_lanes(shop.per_pack, at), load_lanes(shop.pack, at)
    )


@stage
def place_orders(shop: Params, store: State, checked_action: Action) -> int:
    """Returns how many were skipped, for its being no order day."""
    placed, skipped = store.orders[store.clock.step % len(store.orders)], broadcast(0.0)
    if until_order_day(shop, today(store)):
        for at in range(0, shop.tile.count, LANES):
            put(placed, at, 0.0)
            skipped += where(load_lanes(checked_action.order_quantity, at) > 0.0, 1.0, 0.0)
        return int(lane_sum(skipped))
    for at in range(0, shop.tile.count, LANES):
        units = in_packs(shop, load_lanes(checked_action.order_quantity, at), at)
        put(placed, at, units)
        put(store.on_order, at, load_lanes(store.on_order, at) + units)
    if shop.terms.risky:
        _draw_leads(shop, store)
    return 0


@stage
def _draw_leads(shop: Params, store: State) -> None:
    terms, step, row = shop.terms, store.clock.step, store.clock.step % len(store.orders)
    delays, losses = (
        luck.stream(store.clock.key, step, LEAD_LUCK),
        luck.stream(store.clock.key, step, SUPPLIER_LUCK),
    )
    for product in range(shop.tile.count):
        if store.orders[row, product] > 0.0:
            item = shop.tile.first + product
            delay = luck.below(delays, item, 2 * terms.lead_spread + 1) - terms.lead_spread
            comes = luck.uniform(losses, item) < terms.reliability
            store.leads[row, product] = max(int(shop.lead_time[product]) + delay, 0) if comes else NEVER
            if terms.cancels and not comes:
                store.on_order[product] -= store.orders[row, product]
                store.orders[row, product] = 0.0


@stage
def position(shop: Params, store: State, at: int) -> Lanes:
    """Stock and the open orders that can be expected to come, less those who wait."""
    trusted = 1.0 if shop.terms.cancels else shop.terms.reliability
    return (
        load_lanes(store.stock, at) + trusted * load_lanes(store.on_order, at) - load_lanes(store.waiting, at)
    )


@stage
def comes_whole(shop: Params, store: State) -> bool:
    """Whether today's delivery is just the orders of `due_row`, so that it needs no putting together."""
    first, last = opening_counts(shop, store)
    return bool(first == last and shop.terms.one_lead >= 0 and not shop.terms.risky)


@stage
def due_row(shop: Params, store: State) -> int:
    return int(store.clock.step % len(store.orders) - shop.terms.one_lead)


@stage
def deliver(shop: Params, store: State, arrived: Floats) -> None:
    """Write what comes today into `arrived`. It is still counted as on order."""
    if shop.terms.risky:
        _deliver_by_chance(shop, store, arrived)
    else:
        todays = store.clock.step % len(store.orders) * len(arrived)
        for at in range(0, shop.tile.count, LANES):
            put(arrived, at, gather(store.orders, todays, shop.placed_at, at))
    first, last = opening_counts(shop, store)
    for count in range(first, last):
        if shop.counts[count].due == store.clock.step:
            arrived[shop.counts[count].product] += shop.counts[count].units


@stage
def _deliver_by_chance(shop: Params, store: State, arrived: Floats) -> None:
    """Orders that have come are struck from the ring, and so are those that are now surely lost."""
    rows, lead_spread = len(store.orders), shop.terms.lead_spread
    todays = store.clock.step % rows
    for at in range(0, shop.tile.count, LANES):
        put(arrived, at, 0.0)
    for product in range(shop.tile.count):
        lead = int(shop.lead_time[product])
        for age in range(max(lead - lead_spread, 0), lead + lead_spread + 1):
            row = todays - age + (rows if age > todays else 0)
            if store.leads[row, product] == age:
                arrived[product] += store.orders[row, product]
                store.orders[row, product] = 0.0
            elif age == lead + lead_spread:
                store.on_order[product] -= store.orders[row, product]
                store.orders[row, product] = 0.0


@stage
def opening_counts(shop: Params, store: State) -> tuple[int, int]:
    """The range of `shop.counts` that the episode opened with."""
    start = store.diary.start - shop.terms.first_start
    return shop.first_count[start], shop.first_count[start + 1]


@stage
def never_coming(shop: Params, store: State, product: int) -> float:
    """Units that show as on order, and are lost."""
    units = 0.0
    if shop.terms.risky:
        for row in range(len(store.orders)):
            units += store.orders[row, product] if store.leads[row, product] == NEVER else 0.0
    return units


@stage
def due_between(shop: Params, store: State, soonest: float, latest: float, due: Floats) -> None:
    """Write into `due` the open orders promised for `soonest` to `latest` periods from this morning."""
    rows, step, lead_spread = len(store.orders), store.clock.step, float(shop.terms.lead_spread)
    for at in range(0, shop.tile.count, LANES):
        put(due, at, 0.0)
    for age in range(1, min(rows, step + 1)):
        placed = store.orders[(step - age) % rows]
        for at in range(0, shop.tile.count, LANES):
            left = load_lanes(shop.lead_time, at) - age
            within = (left > max(soonest, -lead_spread) - 0.5) & (left < latest + 0.5)
            put(due, at, load_lanes(due, at) + where(within, load_lanes(placed, at), 0.0))
    first, last = opening_counts(shop, store)
    for count in range(first, last):
        if max(soonest, 0.0) <= shop.counts[count].due - step <= latest:
            due[shop.counts[count].product] += shop.counts[count].units
