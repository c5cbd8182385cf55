"""The observation as one row of numbers."""

from typing import Any

from fashionsim.kernels.multichannel.arrays import AGES, BUDGET, LAYOUT, LUXURY, RECENT_DAYS, Params, State
from fashionsim.kernels.runtime.jit import Features, Ints, Record, stage

_slots = LAYOUT.slots


@stage
def observe(shop: Params, store: State, scratch: object, row: Features) -> None:
    seen, ledger, day = _slots(shop, row), store.ledger, store.clock.step
    seen.day[0], seen.cash[0] = day, ledger.cash
    seen.disruption_active[0] = ledger.disruption_count > 0
    seen.disruption_severity[0] = worst_severity(store.disruptions, ledger.disruption_count)
    seen.market_confidence[0] = market_confidence(day, shop.terms.horizon)
    for product in range(len(store.inventory)):
        seen.inventory[product] = store.inventory[product]
        seen.pending[product] = store.pending[product]
        seen.recent_demand_luxury[product] = recent_mean(store.recent_demand, product, LUXURY, day)
        seen.recent_demand_budget[product] = recent_mean(store.recent_demand, product, BUDGET, day)
        seen.average_demand[product] = average_demand(store, product, day)
        seen.recent_stockouts[product] = store.stockout_days[product]
        seen.prices_luxury[product] = store.price[product, LUXURY]
        seen.prices_budget[product] = store.price[product, BUDGET]
        seen.reserved_luxury[product] = store.reserved[product, LUXURY]
        seen.reserved_budget[product] = store.reserved[product, BUDGET]
        seen.goodwill[product] = store.goodwill[product]
        for age in range(AGES):
            seen.pending_by_age[product, age] = 0.0
    for index in range(ledger.order_count):
        order = store.orders[index]
        seen.pending_by_age[order.product, min(day - order.placed, AGES) - 1] += order.quantity


# The typed observation calls these too, in full precision and with a slice for `product`.


@stage
def recent_mean(history: Ints, product: Any, segment: int, day: int) -> Any:
    total = 0.0
    for slot in range(RECENT_DAYS):
        total = total + history[product, segment, slot]
    return total / min(max(day, 1), RECENT_DAYS)


@stage
def average_demand(store: State, product: Any, day: int) -> Any:
    sold = store.sold[product, LUXURY] + store.sold[product, BUDGET]
    return (sold + store.lost[product, LUXURY] + store.lost[product, BUDGET]) / max(day, 1)


@stage
def worst_severity(events: Record, count: int) -> float:
    worst = 0.0
    for index in range(count):
        worst = max(worst, events[index].severity)
    return worst


@stage
def market_confidence(day: int, horizon: int) -> float:
    return 0.9 - 0.3 * day / horizon
