"""The retailer's demand model, and the sales that the stock allows."""

import math

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.arrays import (
    BUDGET,
    DEMAND_COLLAPSE,
    DEMAND_SPIKE,
    DEMAND_STREAM,
    ELASTICITY_SHIFT,
    LUXURY,
    RECENT_DAYS,
    Params,
    State,
)
from fashionsim.kernels.multichannel.formulas import ELASTIC_POWER
from fashionsim.kernels.runtime.jit import Record, stage

MAX_DEMAND = 1e9
"""A cap on a segment's daily mean and on its price factor, which grows without bound as a price falls."""
MAX_LIFT, GOODWILL_RETENTION = 0.6, 0.7
"""The most that goodwill can lift demand, and the share of goodwill that remains after a day."""


@stage
def demand_at(base: float, price: float, opening_price: float, elasticity: float) -> float:
    """Return the mean daily demand at `price`, under constant elasticity."""
    if price == opening_price or elasticity == 0.0 or base == 0.0:
        return base
    return base * min(
        math.exp(min(-ELASTIC_POWER * elasticity * math.log(price / opening_price), 30.0)), MAX_DEMAND
    )


@stage
def _mean_demand(params: Params, state: State, product: int, segment: int, shift: float) -> float:
    base, opening = params.base_demand[product, segment], params.opening_price[product, segment]
    return demand_at(base, state.price[product, segment], opening, params.elasticity[product] * shift)


@stage
def reprice_demand(params: Params, state: State, product: int, segment: int) -> None:
    state.priced_demand[product, segment] = _mean_demand(params, state, product, segment, 1.0)


@stage
def simulate_sales(params: Params, state: State) -> tuple[float, float]:
    """Draw the day's demand and serve it. Returns the revenue and the units lost."""
    draws = luck.stream(state.clock.key, state.clock.step, DEMAND_STREAM)
    revenue = sold = lost = 0.0
    for product in range(len(state.inventory)):
        demand = _draw_demand(params, state, draws, product)
        luxury, budget = _serve(state, product, demand[LUXURY], demand[BUDGET])
        lost += _record_sales(state, product, demand, luxury, budget)
        revenue += luxury * state.price[product, LUXURY] + budget * state.price[product, BUDGET]
        sold += luxury + budget
    _book_revenue(state.ledger, revenue, sold, lost)
    return revenue, lost


@stage
def _draw_demand(params: Params, state: State, draws: luck.Key, product: int) -> tuple[float, float]:
    shock, shift = _disruption_factors(state.disruptions, state.ledger.disruption_count, product)
    goodwill, slot = state.goodwill[product], state.clock.step % RECENT_DAYS
    lift = 1.0
    if goodwill > 0.0:
        lift += MAX_LIFT * (1.0 - math.exp(-goodwill / params.promotion_scale[product]))
    for segment in range(2):
        mean = state.priced_demand[product, segment]
        if shift != 1.0:
            mean = _mean_demand(params, state, product, segment, shift)
        mean = min(mean * shock * lift, MAX_DEMAND)
        demand = luck.poisson(draws, 2 * product + segment, mean) if mean > 0.0 else 0
        state.recent_demand[product, segment, slot] = demand
    return float(state.recent_demand[product, LUXURY, slot]), float(
        state.recent_demand[product, BUDGET, slot]
    )


@stage
def _record_sales(
    state: State, product: int, demand: tuple[float, float], luxury: float, budget: float
) -> float:
    """Add a product's sales and lost sales to its totals, and return the units lost."""
    state.sold[product, LUXURY] += luxury
    state.sold[product, BUDGET] += budget
    state.lost[product, LUXURY] += demand[LUXURY] - luxury
    state.lost[product, BUDGET] += demand[BUDGET] - budget
    short = demand[LUXURY] + demand[BUDGET] - luxury - budget
    state.stockout_days[product] += short > 0.0
    return short


@stage
def _book_revenue(ledger: Record, revenue: float, sold: float, lost: float) -> None:
    ledger.cash += revenue
    ledger.revenue += revenue
    ledger.sold += sold
    ledger.lost += lost


@stage
def _disruption_factors(events: Record, count: int, product: int) -> tuple[float, float]:
    """Return the factors by which the active disruptions scale a product's demand and its elasticity."""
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
def _serve(state: State, product: int, luxury_demand: float, budget_demand: float) -> tuple[float, float]:
    """Take each segment's units from its reservation, then from the open shelf."""
    reserved = state.reserved
    shelf = state.inventory[product] - reserved[product, LUXURY] - reserved[product, BUDGET]
    luxury_kept = min(luxury_demand, reserved[product, LUXURY])
    budget_kept = min(budget_demand, reserved[product, BUDGET])
    luxury, budget = luxury_demand - luxury_kept, budget_demand - budget_kept
    if luxury + budget > shelf:
        luxury = float(math.floor(shelf * luxury / (luxury + budget) + 0.5))
        budget = shelf - luxury
    reserved[product, LUXURY] -= luxury_kept
    reserved[product, BUDGET] -= budget_kept
    state.inventory[product] -= luxury_kept + budget_kept + luxury + budget
    return luxury_kept + luxury, budget_kept + budget
