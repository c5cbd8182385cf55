"""The retailer's reset, step and observation, as docs/multichannel.md describes them."""

from typing import Any

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.actions import accept, apply, has_room
from fashionsim.kernels.multichannel.arrays import (
    AGES,
    BUDGET,
    DISRUPTION_STREAM,
    LAYOUT,
    LUXURY,
    MAX_DISRUPTION_DAYS,
    RECENT_DAYS,
    SUPPLY_DELAY,
    CheckedAction,
    Params,
    State,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_RETENTION, reprice_demand, simulate_sales
from fashionsim.kernels.multichannel.formulas import score_parts
from fashionsim.kernels.runtime.drivers import BANKRUPT, HORIZON, Rules
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, stage

_MIN_DISRUPTION_DAYS = 2


_slots = LAYOUT.slots


FIGURES = (
    "profit",
    "score",
    "fill_rate",
    "revenue",
    "holding_cost",
    "units_sold",
    "units_lost",
    "invalid_actions",
)
# Arithmetic on subnormal numbers is slow, and goodwill this small has long stopped moving demand.
_MIN_GOODWILL = 1e-30
_score_parts = stage(score_parts)


@stage
def begin(params: Params, state: State, scratch: object) -> None:
    """Reset one env to its scenario's opening state."""
    ledger = state.ledger
    ledger.cash = params.terms.opening_cash
    ledger.revenue = ledger.purchases = ledger.promotions = ledger.holding_cost = 0.0
    ledger.sold = ledger.lost = 0.0
    ledger.invalid_actions = ledger.order_count = ledger.disruption_count = 0
    for product in range(len(state.inventory)):
        state.inventory[product] = params.opening_stock[product]
        state.pending[product] = state.goodwill[product] = 0.0
        state.stockout_days[product] = state.refused[product] = 0
        for segment in range(2):
            state.price[product, segment] = params.opening_price[product, segment]
            state.priced_demand[product, segment] = params.base_demand[product, segment]
            state.reserved[product, segment] = state.sold[product, segment] = state.lost[product, segment] = (
                0.0
            )
            for slot in range(RECENT_DAYS):
                state.recent_demand[product, segment, slot] = 0


@stage
def advance(params: Params, state: State, checked_action: CheckedAction, scratch: object) -> None:
    """Simulate one day and set the reward."""
    clock, ledger, terms = state.clock, state.ledger, params.terms
    morning_cash, morning_goods = ledger.cash, _goods_gained(params, state)
    _update_disruptions(params, state)
    invalid = apply(params, state, checked_action)
    _receive_orders(state)
    revenue, lost = simulate_sales(params, state)
    holding = _end_day(params, state)

    ledger.invalid_actions += invalid
    if terms.rewards_profit:
        clock.reward = ledger.cash - morning_cash + (_goods_gained(params, state) - morning_goods)
    else:
        clock.reward = revenue - terms.stockout_penalty * lost - holding - invalid
    if ledger.cash < terms.cash_floor:
        clock.ending = BANKRUPT
    elif clock.step + 1 >= terms.horizon:
        clock.ending = HORIZON


@stage
def _update_disruptions(params: Params, state: State) -> None:
    """End the disruptions that have expired, and start a new one with probability `disruption_rate`."""
    events, day, count = state.disruptions, state.clock.step, 0
    for index in range(state.ledger.disruption_count):
        if events[index].last_day >= day:
            events[count] = events[index]
            count += 1
    draws = luck.stream(state.clock.key, day, DISRUPTION_STREAM)
    if luck.uniform(draws, 0) < params.terms.disruption_rate:
        event, lengths = events[count], MAX_DISRUPTION_DAYS - _MIN_DISRUPTION_DAYS + 1
        event.kind = params.disruption_kinds[int(luck.uniform(draws, 1) * params.terms.kind_count)]
        event.product = int(luck.uniform(draws, 2) * len(state.inventory))
        event.severity = 0.3 + 0.6 * luck.uniform(draws, 3)
        event.last_day = day + _MIN_DISRUPTION_DAYS + int(luck.uniform(draws, 4) * lengths) - 1
        count += 1
    state.ledger.disruption_count = count


@stage
def _receive_orders(state: State) -> None:
    """Add the orders that are due and not delayed to the stock, and remove those that the supplier lost."""
    orders, count = state.orders, 0
    for index in range(state.ledger.order_count):
        order = orders[index]
        if order.due > state.clock.step or (
            order.comes and _is_delayed(state.disruptions, state.ledger.disruption_count, order.product)
        ):
            orders[count] = order
            count += 1
        else:
            state.pending[order.product] -= order.quantity
            if order.comes:
                state.inventory[order.product] += order.quantity
    state.ledger.order_count = count


@stage
def _is_delayed(events: Record, count: int, product: int) -> bool:
    held = False
    for index in range(count):
        held |= events[index].kind == SUPPLY_DELAY and events[index].product == product
    return held


@stage
def _end_day(params: Params, state: State) -> float:
    """Pay for the stock held overnight, and decay the goodwill. Returns the holding cost."""
    holding = 0.0
    for product in range(len(state.inventory)):
        holding += state.inventory[product] * params.holding_cost[product]
        goodwill = state.goodwill[product] * GOODWILL_RETENTION
        state.goodwill[product] = goodwill if goodwill > _MIN_GOODWILL else 0.0
    state.ledger.cash -= holding
    state.ledger.holding_cost += holding
    return holding


@stage
def _goods_gained(params: Params, state: State) -> float:
    """Return the value of stock and open orders over the opening stock. A lost order counts until due."""
    gain = 0.0
    if params.terms.stock_at_cost:
        for product in range(len(state.inventory)):
            units = state.inventory[product] + state.pending[product] - params.opening_stock[product]
            gain += units * params.unit_cost[product]
    return gain


@stage
def profit_so_far(params: Params, state: State) -> float:
    return float(state.ledger.cash - params.terms.opening_cash + _goods_gained(params, state))


@stage
def observe(params: Params, state: State, scratch: object, row: Features) -> None:
    """Write one env's observation into `row`."""
    obs, ledger, day = _slots(params, row), state.ledger, state.clock.step
    obs.day[0], obs.cash[0] = day, ledger.cash
    obs.disruption_active[0] = ledger.disruption_count > 0
    obs.disruption_severity[0] = worst_severity(state.disruptions, ledger.disruption_count)
    obs.market_confidence[0] = market_confidence(day, params.terms.horizon)
    for product in range(len(state.inventory)):
        obs.inventory[product] = state.inventory[product]
        obs.pending[product] = state.pending[product]
        obs.recent_demand_luxury[product] = recent_mean(state.recent_demand, product, LUXURY, day)
        obs.recent_demand_budget[product] = recent_mean(state.recent_demand, product, BUDGET, day)
        obs.average_demand[product] = average_demand(state, product, day)
        obs.recent_stockouts[product] = state.stockout_days[product]
        obs.prices_luxury[product] = state.price[product, LUXURY]
        obs.prices_budget[product] = state.price[product, BUDGET]
        obs.reserved_luxury[product] = state.reserved[product, LUXURY]
        obs.reserved_budget[product] = state.reserved[product, BUDGET]
        obs.goodwill[product] = state.goodwill[product]
        for age in range(AGES):
            obs.pending_by_age[product, age] = 0.0
    for index in range(ledger.order_count):
        order = state.orders[index]
        obs.pending_by_age[order.product, min(day - order.placed, AGES) - 1] += order.quantity


@stage
def recent_mean(history: Ints, product: Any, segment: int, day: int) -> Any:
    """Return a segment's mean demand over the last days. The typed view passes a slice as `product`."""
    total = 0.0
    for slot in range(RECENT_DAYS):
        total = total + history[product, segment, slot]
    return total / min(max(day, 1), RECENT_DAYS)


@stage
def average_demand(state: State, product: Any, day: int) -> Any:
    """Return the mean daily demand so far. The typed view passes a slice as `product`."""
    sold = state.sold[product, LUXURY] + state.sold[product, BUDGET]
    return (sold + state.lost[product, LUXURY] + state.lost[product, BUDGET]) / max(day, 1)


@stage
def worst_severity(events: Record, count: int) -> float:
    worst = 0.0
    for index in range(count):
        worst = max(worst, events[index].severity)
    return worst


@stage
def market_confidence(day: int, horizon: int) -> float:
    return 0.9 - 0.3 * day / horizon


@stage
def tally(params: Params, state: State, totals: Floats) -> None:
    """Write the episode's totals in the order of `FIGURES`."""
    ledger, terms = state.ledger, params.terms
    profit, demand = profit_so_far(params, state), ledger.sold + ledger.lost
    _, fill_rate, _, score = _score_parts(
        profit, terms.baseline_profit, ledger.sold, demand, ledger.holding_cost, terms.max_holding_cost
    )
    totals[0], totals[1], totals[2] = profit, score, fill_rate
    totals[3], totals[4] = ledger.revenue, ledger.holding_cost
    totals[5], totals[6], totals[7] = ledger.sold, ledger.lost, ledger.invalid_actions


@stage
def refresh(params: Params, state: State) -> None:
    """Recompute the derived arrays after a snapshot is restored."""
    for product in range(len(state.inventory)):
        state.pending[product] = 0.0
        for segment in range(2):
            reprice_demand(params, state, product, segment)
    for index in range(state.ledger.order_count):
        state.pending[state.orders[index].product] += state.orders[index].quantity


RULES = Rules("multichannel", LAYOUT, FIGURES, begin, accept, advance, observe, tally, has_room, refresh)
