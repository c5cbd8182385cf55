"""Demand, and the sales that stock allows."""

import math

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.arrays import (
    BUDGET,
    DEMAND_COLLAPSE,
    DEMAND_LUCK,
    DEMAND_SPIKE,
    ELASTICITY_SHIFT,
    LUXURY,
    RECENT_DAYS,
    Params,
    State,
)
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.kernels.runtime.jit import Record, stage

MOST_DEMAND = 1e9
"""A cap on a segment's daily mean and on its price factor, which grows without bound as a price falls."""
MOST_LIFT, GOODWILL_KEPT = 0.6, 0.7


@stage
def demand_at(base: float, price: float, opening_price: float, elasticity: float) -> float:
    if price == opening_price or elasticity == 0.0 or base == 0.0:
        return base
    return base * min(
        math.exp(min(-ELASTIC_POWER * elasticity * math.log(price / opening_price), 30.0)), MOST_DEMAND
    )


@stage
def _mean_demand(shop: Params, store: State, product: int, segment: int, shift: float) -> float:
    base, opening = shop.base_demand[product, segment], shop.opening_price[product, segment]
    return demand_at(base, store.price[product, segment], opening, shop.elasticity[product] * shift)


@stage
def reprice_demand(shop: Params, store: State, product: int, segment: int) -> None:
    store.priced_demand[product, segment] = _mean_demand(shop, store, product, segment, 1.0)


@stage
def trade(shop: Params, store: State) -> tuple[float, float]:
    """Draw the day's demand and serve it. Returns the revenue and the units lost."""
    draws = luck.stream(store.clock.key, store.clock.step, DEMAND_LUCK)
    revenue = sold = lost = 0.0
    for product in range(len(store.inventory)):
        demand = _draw_demand(shop, store, draws, product)
        luxury, budget = _serve(store, product, demand[LUXURY], demand[BUDGET])
        lost += _note_sales(store, product, demand, luxury, budget)
        revenue += luxury * store.price[product, LUXURY] + budget * store.price[product, BUDGET]
        sold += luxury + budget
    _book_takings(store.ledger, revenue, sold, lost)
    return revenue, lost


@stage
def _draw_demand(shop: Params, store: State, draws: luck.Key, product: int) -> tuple[float, float]:
    shock, shift = _disturbance(store.disruptions, store.ledger.disruption_count, product)
    goodwill, slot = store.goodwill[product], store.clock.step % RECENT_DAYS
    lift = 1.0
    if goodwill > 0.0:
        lift += MOST_LIFT * (1.0 - math.exp(-goodwill / shop.promotion_scale[product]))
    for segment in range(2):
        mean = store.priced_demand[product, segment]
        if shift != 1.0:
            mean = _mean_demand(shop, store, product, segment, shift)
        mean = min(mean * shock * lift, MOST_DEMAND)
        demand = luck.poisson(draws, 2 * product + segment, mean) if mean > 0.0 else 0
        store.recent_demand[product, segment, slot] = demand
    return float(store.recent_demand[product, LUXURY, slot]), float(
        store.recent_demand[product, BUDGET, slot]
    )


@stage
def _note_sales(
    store: State, product: int, demand: tuple[float, float], luxury: float, budget: float
) -> float:
    """Returns the units lost."""
    store.sold[product, LUXURY] += luxury
    store.sold[product, BUDGET] += budget
    store.lost[product, LUXURY] += demand[LUXURY] - luxury
    store.lost[product, BUDGET] += demand[BUDGET] - budget
    short = demand[LUXURY] + demand[BUDGET] - luxury - budget
    store.stockout_days[product] += short > 0.0
    return short


@stage
def _book_takings(ledger: Record, revenue: float, sold: float, lost: float) -> None:
    ledger.cash += revenue
    ledger.revenue += revenue
    ledger.sold += sold
    ledger.lost += lost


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
def _serve(store: State, product: int, luxury_demand: float, budget_demand: float) -> tuple[float, float]:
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
