"""Demand, and the sales that stock allows."""

import math

from fashionsim.kernels import luck
from fashionsim.kernels.jit import Record, stage
from fashionsim.kernels.multichannel.layout import (
    BUDGET,
    DEMAND_COLLAPSE,
    DEMAND_LUCK,
    DEMAND_SPIKE,
    ELASTICITY_SHIFT,
    LUXURY,
    RECENT_DAYS,
    Shop,
    Store,
)

MOST_DEMAND = 1e9
"""A cap on a segment's daily mean and on its price factor, which grows without bound as a price falls."""


@stage
def demand_at(base: float, price: float, opening_price: float, elasticity: float) -> float:
    if price == opening_price or elasticity == 0.0 or base == 0.0:
        return base
    return base * min(math.exp(min(-1.5 * elasticity * math.log(price / opening_price), 30.0)), MOST_DEMAND)


@stage
def trade(shop: Shop, store: Store) -> tuple[float, float]:
    """Draw the day's demand and serve it. Returns the revenue and the units lost."""
    ledger, slot = store.ledger, store.clock.step % RECENT_DAYS
    draws = luck.stream(store.clock.key, store.clock.step, DEMAND_LUCK)
    revenue = sold = lost = 0.0
    for product in range(len(store.inventory)):
        shock, shift = _disturbance(store.disruptions, ledger.disruption_count, product)
        goodwill = store.goodwill[product]
        lift = 1.0 + 0.6 * (1.0 - math.exp(-goodwill / 10.0)) if goodwill > 0.0 else 1.0
        for segment in range(2):
            mean = store.priced_demand[product, segment]
            if shift != 1.0:
                mean = demand_at(
                    shop.base_demand[product, segment],
                    store.price[product, segment],
                    shop.opening_price[product, segment],
                    shop.elasticity[product] * shift,
                )
            mean = min(mean * shock * lift, MOST_DEMAND)
            demand = luck.poisson(draws, 2 * product + segment, mean) if mean > 0.0 else 0
            store.recent_demand[product, segment, slot] = demand

        luxury_demand = float(store.recent_demand[product, LUXURY, slot])
        budget_demand = float(store.recent_demand[product, BUDGET, slot])
        luxury, budget = _serve(store, product, luxury_demand, budget_demand)
        store.sold[product, LUXURY] += luxury
        store.sold[product, BUDGET] += budget
        store.lost[product, LUXURY] += luxury_demand - luxury
        store.lost[product, BUDGET] += budget_demand - budget
        short = luxury_demand + budget_demand - luxury - budget
        store.stockout_days[product] += short > 0.0
        revenue += luxury * store.price[product, LUXURY] + budget * store.price[product, BUDGET]
        sold += luxury + budget
        lost += short
    ledger.cash += revenue
    ledger.revenue += revenue
    ledger.sold += sold
    ledger.lost += lost
    return revenue, lost


@stage
def _disturbance(events: Record, count: int, product: int) -> tuple[float, float]:
    """The factors on a product's demand and on its elasticity."""
    shock = shift = 1.0
    for index in range(count):
        event = events[index]
        if event.product == product:
            if event.kind == DEMAND_COLLAPSE:
                shock *= 1.0 - 0.8 * event.severity
            elif event.kind == DEMAND_SPIKE:
                shock *= 1.0 + 1.5 * event.severity
            elif event.kind == ELASTICITY_SHIFT:
                shift *= 1.0 + event.severity
    return min(max(shock, 0.1), 3.0), shift


@stage
def _serve(store: Store, product: int, luxury_demand: float, budget_demand: float) -> tuple[float, float]:
    """Take each segment's units from its reservation, then from the open shelf."""
    reserved = store.reserved
    shelf = store.inventory[product] - reserved[product, LUXURY] - reserved[product, BUDGET]
    luxury_kept = min(luxury_demand, reserved[product, LUXURY])
    budget_kept = min(budget_demand, reserved[product, BUDGET])
    luxury, budget = luxury_demand - luxury_kept, budget_demand - budget_kept
    if luxury + budget > shelf:
        luxury = float(math.floor(shelf * luxury / (luxury + budget) + 0.5))
        budget = shelf - luxury
    reserved[product, LUXURY] -= luxury_kept
    reserved[product, BUDGET] -= budget_kept
    store.inventory[product] -= luxury_kept + budget_kept + luxury + budget
    return luxury_kept + luxury, budget_kept + budget
