"""A day in the shop, and the rules as the shared drivers take them."""

from typing import Any

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.actions import accept, apply, has_room
from fashionsim.kernels.multichannel.arrays import (
    AGES,
    BUDGET,
    DISRUPTION_LUCK,
    LAYOUT,
    LONGEST_DISRUPTION,
    LUXURY,
    RECENT_DAYS,
    SUPPLY_DELAY,
    CheckedAction,
    Params,
    State,
)
from fashionsim.kernels.multichannel.demand import GOODWILL_KEPT, reprice_demand, trade
from fashionsim.kernels.multichannel.formulas import score_parts
from fashionsim.kernels.runtime.drivers import BANKRUPT, HORIZON, Rules
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, Record, stage

# -- Disruptions, and the orders that they hold up.


_SHORTEST_DISRUPTION = 2


@stage
def disrupt(shop: Params, store: State) -> None:
    """End the disruptions that have run their length, and perhaps start one."""
    events, day, count = store.disruptions, store.clock.step, 0
    for index in range(store.ledger.disruption_count):
        if events[index].last_day >= day:
            events[count] = events[index]
            count += 1
    draws = luck.stream(store.clock.key, day, DISRUPTION_LUCK)
    if luck.uniform(draws, 0) < shop.terms.disruption_rate:
        event, lengths = events[count], LONGEST_DISRUPTION - _SHORTEST_DISRUPTION + 1
        event.kind = shop.disruption_kinds[int(luck.uniform(draws, 1) * shop.terms.kind_count)]
        event.product = int(luck.uniform(draws, 2) * len(store.inventory))
        event.severity = 0.3 + 0.6 * luck.uniform(draws, 3)
        event.last_day = day + _SHORTEST_DISRUPTION + int(luck.uniform(draws, 4) * lengths) - 1
        count += 1
    store.ledger.disruption_count = count


@stage
def receive(store: State) -> None:
    """Shelve the orders that are due and not held, and strike off the lost ones."""
    orders, count = store.orders, 0
    for index in range(store.ledger.order_count):
        order = orders[index]
        if order.due > store.clock.step or (
            order.comes and _held(store.disruptions, store.ledger.disruption_count, order.product)
        ):
            orders[count] = order
            count += 1
        else:
            store.pending[order.product] -= order.quantity
            if order.comes:
                store.inventory[order.product] += order.quantity
    store.ledger.order_count = count


@stage
def _held(events: Record, count: int, product: int) -> bool:
    held = False
    for index in range(count):
        held |= events[index].kind == SUPPLY_DELAY and events[index].product == product
    return held


# -- The observation as one row of numbers.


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
_FORGOTTEN = 1e-30
_score_parts = stage(score_parts)


@stage
def advance(shop: Params, store: State, checked_action: CheckedAction, scratch: object) -> None:
    clock, ledger, terms = store.clock, store.ledger, shop.terms
    morning_cash, morning_goods = ledger.cash, _goods_gained(shop, store)
    disrupt(shop, store)
    invalid = apply(shop, store, checked_action)
    receive(store)
    revenue, lost = trade(shop, store)
    holding = _close(shop, store)

    ledger.invalid_actions += invalid
    if terms.rewards_profit:
        clock.reward = ledger.cash - morning_cash + (_goods_gained(shop, store) - morning_goods)
    else:
        clock.reward = revenue - terms.stockout_penalty * lost - holding - invalid
    if ledger.cash < terms.cash_floor:
        clock.ending = BANKRUPT
    elif clock.step + 1 >= terms.horizon:
        clock.ending = HORIZON


@stage
def _close(shop: Params, store: State) -> float:
    """Pay for the stock left overnight, and let goodwill fade. Returns the holding cost."""
    holding = 0.0
    for product in range(len(store.inventory)):
        holding += store.inventory[product] * shop.holding_cost[product]
        goodwill = store.goodwill[product] * GOODWILL_KEPT
        store.goodwill[product] = goodwill if goodwill > _FORGOTTEN else 0.0
    store.ledger.cash -= holding
    store.ledger.holding_cost += holding
    return holding


@stage
def _goods_gained(shop: Params, store: State) -> float:
    """What stock and open orders are worth beyond the opening stock. A lost order counts until it is due."""
    gain = 0.0
    if shop.terms.stock_at_cost:
        for product in range(len(store.inventory)):
            units = store.inventory[product] + store.pending[product] - shop.opening_stock[product]
            gain += units * shop.unit_cost[product]
    return gain


@stage
def profit_so_far(shop: Params, store: State) -> float:
    return float(store.ledger.cash - shop.terms.opening_cash + _goods_gained(shop, store))


@stage
def begin(shop: Params, store: State, scratch: object) -> None:
    ledger = store.ledger
    ledger.cash = shop.terms.opening_cash
    ledger.revenue = ledger.purchases = ledger.promotions = ledger.holding_cost = 0.0
    ledger.sold = ledger.lost = 0.0
    ledger.invalid_actions = ledger.order_count = ledger.disruption_count = 0
    for product in range(len(store.inventory)):
        store.inventory[product] = shop.opening_stock[product]
        store.pending[product] = store.goodwill[product] = 0.0
        store.stockout_days[product] = store.refused[product] = 0
        for segment in range(2):
            store.price[product, segment] = shop.opening_price[product, segment]
            store.priced_demand[product, segment] = shop.base_demand[product, segment]
            store.reserved[product, segment] = store.sold[product, segment] = store.lost[product, segment] = (
                0.0
            )
            for slot in range(RECENT_DAYS):
                store.recent_demand[product, segment, slot] = 0


@stage
def tally(shop: Params, store: State, totals: Floats) -> None:
    """Write `FIGURES`."""
    ledger, terms = store.ledger, shop.terms
    profit, demand = profit_so_far(shop, store), ledger.sold + ledger.lost
    _, fill_rate, _, score = _score_parts(
        profit, terms.baseline_profit, ledger.sold, demand, ledger.holding_cost, terms.most_holding_cost
    )
    totals[0], totals[1], totals[2] = profit, score, fill_rate
    totals[3], totals[4] = ledger.revenue, ledger.holding_cost
    totals[5], totals[6], totals[7] = ledger.sold, ledger.lost, ledger.invalid_actions


@stage
def refresh(shop: Params, store: State) -> None:
    for product in range(len(store.inventory)):
        store.pending[product] = 0.0
        for segment in range(2):
            reprice_demand(shop, store, product, segment)
    for index in range(store.ledger.order_count):
        store.pending[store.orders[index].product] += store.orders[index].quantity


RULES = Rules("multichannel", LAYOUT, FIGURES, begin, accept, advance, observe, tally, has_room, refresh)
