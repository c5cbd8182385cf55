"""Checking an action, and carrying it out."""

from fashionsim.kernels import luck
from fashionsim.kernels.multichannel.arrays import (
    ALLOCATE,
    BUDGET,
    KEEP,
    LARGEST_AMOUNT,
    LEAD_LUCK,
    LUXURY,
    ORDER,
    OVER_STORAGE,
    PROMOTE,
    SUPPLIER_LUCK,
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
def has_room(shop: Params, store: State) -> bool:
    most_in_a_day = len(store.inventory) if shop.terms.bundle else 1
    return bool(store.ledger.order_count + most_in_a_day <= len(store.orders))


@stage
def accept(shop: Params, store: State, action: Action, checked_action: CheckedAction) -> int:
    """List the entries: prices, orders, allocations, promotions, each in product order."""
    products = len(action.promotion)
    checked_action.length[0] = 0
    for product in range(products):
        for segment in range(2):
            price = action.price[product, segment]
            if price != 0.0:
                if not 0.0 < price <= LARGEST_AMOUNT:
                    return fault(_PRICE, 2 * product + segment)
                _post(checked_action, segment, product, price, 0)
    for product in range(products):
        quantity = action.order_quantity[product]
        if quantity != 0:
            if quantity < 0:
                return fault(_QUANTITY, product)
            _post(checked_action, ORDER, product, float(quantity), 0)
    for product in range(products):
        luxury, budget = action.reserve[product, LUXURY], action.reserve[product, BUDGET]
        if luxury != KEEP or budget != KEEP:
            if min(luxury, budget) < KEEP:
                return fault(_RESERVE, 2 * product + int(luxury >= KEEP))
            _post(checked_action, ALLOCATE, product, float(luxury), budget)
    for product in range(products):
        spend = action.promotion[product]
        if spend != 0.0:
            if not 0.0 < spend <= LARGEST_AMOUNT:
                return fault(_PROMOTION, product)
            _post(checked_action, PROMOTE, product, spend, 0)
    return ACCEPTED if has_room(shop, store) else NO_ROOM


@stage
def _post(checked_action: CheckedAction, kind: int, product: int, amount: float, budget_units: int) -> None:
    if checked_action.length[0] < len(checked_action.entries):
        entry = checked_action.entries[checked_action.length[0]]
        entry.kind, entry.product, entry.amount, entry.budget_units = kind, product, amount, budget_units
    checked_action.length[0] += 1


@stage
def apply(shop: Params, store: State, checked_action: CheckedAction) -> int:
    """Carry out the entries that the rules allow, and return the number of invalid actions."""
    clock = store.clock
    if clock.ignored:
        for product in range(len(store.refused)):
            store.refused[product] = 0
    if checked_action.length[0] > 1 and not shop.terms.bundle:
        clock.ignored = checked_action.length[0]
        return 1
    invalid = 0
    for index in range(checked_action.length[0]):
        entry = checked_action.entries[index]
        kind, product = entry.kind, entry.product
        if kind == ORDER:
            done = _order(shop, store, product, entry.amount)
        elif kind == ALLOCATE:
            done = _allocate(store, product, entry.amount, float(entry.budget_units))
        elif kind == PROMOTE:
            done = _promote(store, product, entry.amount)
        else:
            done = _set_price(shop, store, product, kind, entry.amount)
        if not done:
            store.refused[product] |= 1 << kind
            invalid += 1
    clock.ignored = invalid
    return invalid


@stage
def _set_price(shop: Params, store: State, product: int, segment: int, price: float) -> bool:
    if not shop.min_price[product] <= price <= shop.max_price[product]:
        return False
    store.price[product, segment] = price
    reprice_demand(shop, store, product, segment)
    return True


@stage
def _order(shop: Params, store: State, product: int, quantity: float) -> bool:
    ledger, day = store.ledger, store.clock.step
    if store.inventory[product] + store.pending[product] + quantity > shop.max_inventory[product]:
        store.refused[product] |= 1 << OVER_STORAGE
        return False
    bill = quantity * shop.unit_cost[product] + shop.terms.order_fee
    if bill > max(ledger.cash, 0.0):
        return False
    ledger.cash -= bill
    ledger.purchases += bill
    lead = shop.lead_mean[product]
    if shop.lead_spread[product] > 0.0:
        lead += shop.lead_spread[product] * luck.normal(luck.stream(store.clock.key, day, LEAD_LUCK), product)
    order = store.orders[ledger.order_count]
    order.product, order.quantity, order.placed = product, int(quantity), day
    order.due = day + max(0, round(lead))
    order.comes = (
        luck.uniform(luck.stream(store.clock.key, day, SUPPLIER_LUCK), product) < shop.terms.reliability
    )
    ledger.order_count += 1
    store.pending[product] += quantity
    return True


@stage
def _allocate(store: State, product: int, luxury: float, budget: float) -> bool:
    for_luxury = store.reserved[product, LUXURY] if luxury == KEEP else luxury
    for_budget = store.reserved[product, BUDGET] if budget == KEEP else budget
    if for_luxury + for_budget > store.inventory[product]:
        return False
    store.reserved[product, LUXURY], store.reserved[product, BUDGET] = for_luxury, for_budget
    return True


@stage
def _promote(store: State, product: int, spend: float) -> bool:
    if spend > store.ledger.cash:
        return False
    store.ledger.cash -= spend
    store.ledger.promotions += spend
    store.goodwill[product] += spend
    return True
