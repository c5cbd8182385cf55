"""Validation of an action, and applying its entries to the state."""

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.arrays import (
    ALLOCATE,
    BUDGET,
    KEEP,
    LEAD_TIME_STREAM,
    LUXURY,
    MAX_AMOUNT,
    ORDER,
    OVER_STORAGE,
    PROMOTE,
    SUPPLIER_STREAM,
    Action,
    CheckedAction,
    Params,
    State,
)
from fashionsim.kernels.multichannel.demand import reprice_demand
from fashionsim.kernels.runtime.drivers import ACCEPTED, NO_ROOM, fault
from fashionsim.kernels.runtime.jit import stage

_QUANTITY, _PROMOTION, _PRICE, _RESERVE = range(len(Action._fields))


@stage
def has_room(params: Params, state: State) -> bool:
    """Whether the order book could take the most orders that one day can place."""
    most_in_a_day = len(state.inventory) if params.terms.bundle else 1
    return bool(state.ledger.order_count + most_in_a_day <= len(state.orders))


@stage
def accept(params: Params, state: State, action: Action, checked_action: CheckedAction) -> int:
    """Check a dense action and list its entries: prices, orders, allocations, promotions, each by product."""
    products = len(action.promotion)
    checked_action.length[0] = 0
    for product in range(products):
        for segment in range(2):
            price = action.price[product, segment]
            if price != 0.0:
                if not 0.0 < price <= MAX_AMOUNT:
                    return fault(_PRICE, 2 * product + segment)
                _append_entry(checked_action, segment, product, price, 0)
    for product in range(products):
        quantity = action.order_quantity[product]
        if quantity != 0:
            if quantity < 0:
                return fault(_QUANTITY, product)
            _append_entry(checked_action, ORDER, product, float(quantity), 0)
    for product in range(products):
        luxury, budget = action.reserve[product, LUXURY], action.reserve[product, BUDGET]
        if luxury != KEEP or budget != KEEP:
            if min(luxury, budget) < KEEP:
                return fault(_RESERVE, 2 * product + int(luxury >= KEEP))
            _append_entry(checked_action, ALLOCATE, product, float(luxury), budget)
    for product in range(products):
        spend = action.promotion[product]
        if spend != 0.0:
            if not 0.0 < spend <= MAX_AMOUNT:
                return fault(_PROMOTION, product)
            _append_entry(checked_action, PROMOTE, product, spend, 0)
    return ACCEPTED if has_room(params, state) else NO_ROOM


@stage
def _append_entry(
    checked_action: CheckedAction, kind: int, product: int, amount: float, budget_units: int
) -> None:
    if checked_action.length[0] < len(checked_action.entries):
        entry = checked_action.entries[checked_action.length[0]]
        entry.kind, entry.product, entry.amount, entry.budget_units = kind, product, amount, budget_units
    checked_action.length[0] += 1


@stage
def apply(params: Params, state: State, checked_action: CheckedAction) -> int:
    """Carry out the entries that the rules allow, and return the number of invalid actions."""
    clock = state.clock
    if clock.ignored:
        for product in range(len(state.refused)):
            state.refused[product] = 0
    if checked_action.length[0] > 1 and not params.terms.bundle:
        clock.ignored = checked_action.length[0]
        return 1
    invalid = 0
    for index in range(checked_action.length[0]):
        entry = checked_action.entries[index]
        kind, product = entry.kind, entry.product
        if kind == ORDER:
            done = _order(params, state, product, entry.amount)
        elif kind == ALLOCATE:
            done = _allocate(state, product, entry.amount, float(entry.budget_units))
        elif kind == PROMOTE:
            done = _promote(state, product, entry.amount)
        else:
            done = _set_price(params, state, product, kind, entry.amount)
        if not done:
            state.refused[product] |= 1 << kind
            invalid += 1
    clock.ignored = invalid
    return invalid


@stage
def _set_price(params: Params, state: State, product: int, segment: int, price: float) -> bool:
    if not params.min_price[product] <= price <= params.max_price[product]:
        return False
    state.price[product, segment] = price
    reprice_demand(params, state, product, segment)
    return True


@stage
def _order(params: Params, state: State, product: int, quantity: float) -> bool:
    ledger, day = state.ledger, state.clock.step
    if state.inventory[product] + state.pending[product] + quantity > params.max_inventory[product]:
        state.refused[product] |= 1 << OVER_STORAGE
        return False
    bill = quantity * params.unit_cost[product] + params.terms.order_fee
    if bill > max(ledger.cash, 0.0):
        return False
    ledger.cash -= bill
    ledger.purchases += bill
    lead = params.lead_mean[product]
    if params.lead_spread[product] > 0.0:
        lead += params.lead_spread[product] * luck.normal(
            luck.stream(state.clock.key, day, LEAD_TIME_STREAM), product
        )
    order = state.orders[ledger.order_count]
    order.product, order.quantity, order.placed = product, int(quantity), day
    order.due = day + max(0, round(lead))
    order.comes = (
        luck.uniform(luck.stream(state.clock.key, day, SUPPLIER_STREAM), product) < params.terms.reliability
    )
    ledger.order_count += 1
    state.pending[product] += quantity
    return True


@stage
def _allocate(state: State, product: int, luxury: float, budget: float) -> bool:
    for_luxury = state.reserved[product, LUXURY] if luxury == KEEP else luxury
    for_budget = state.reserved[product, BUDGET] if budget == KEEP else budget
    if for_luxury + for_budget > state.inventory[product]:
        return False
    state.reserved[product, LUXURY], state.reserved[product, BUDGET] = for_luxury, for_budget
    return True


@stage
def _promote(state: State, product: int, spend: float) -> bool:
    if spend > state.ledger.cash:
        return False
    state.ledger.cash -= spend
    state.ledger.promotions += spend
    state.goodwill[product] += spend
    return True
