"""Checking an action, dense or typed. One set of functions says whether an entry is legal."""

from fashionsim.kernels.runtime.drivers import ACCEPTED, NO_ROOM, fault
from fashionsim.kernels.runtime.intrinsics import (
    bit_count,
    fetch_next,
    fetch_next_line,
    index,
    lowest_bit,
    row_of,
)
from fashionsim.kernels.runtime.jit import Floats, Ints, kernel, stage
from fashionsim.kernels.runtime.simd import SCAN, WORD, bits_outside, filled_bits
from fashionsim.kernels.store.arrays import SELLERS, Action, CheckedAction, Params, State
from fashionsim.kernels.store.limits import MAX_BUDGET, MAX_PRICE, MAX_QUANTITY, MIN_PRICE

# -- Whether an entry of an action is legal, as a reason code. Dense and typed actions both ask here.


LEGAL, NOT_CARRIED, NO_STOCK_ROW, ALREADY_ACTIVE, OUT_OF_RANGE, UNKNOWN, REPEATED = range(7)
"""A batch skips an entry for the first three reasons, and rejects the action for the fourth.

The last two take names, so only a typed action meets them. It is rejected for any reason.
"""


@stage
def of_order(shop: Params, offer: int, quantity: int) -> int:
    if not 0 < quantity <= MAX_QUANTITY:
        return OUT_OF_RANGE
    return LEGAL if shop.offers[offer].price > 0.0 else NOT_CARRIED


@stage
def of_price(store: State, sku: int, price: float) -> int:
    if not MIN_PRICE <= price <= MAX_PRICE:
        return OUT_OF_RANGE
    return LEGAL if store.price[sku] > 0.0 else NO_STOCK_ROW


@stage
def of_upgrade(store: State, upgrade: int) -> int:
    return ALREADY_ACTIVE if store.active[upgrade] else LEGAL


@stage
def of_campaign(budget: float) -> int:
    return LEGAL if 0.0 <= budget <= MAX_BUDGET else OUT_OF_RANGE


# -- Checking a dense action, and compacting its legal entries into short lists.


_QUANTITY, _SELLER, _PRICE, _ACTIVATE, _BUDGET = range(len(Action._fields))


@stage
def accept(shop: Params, store: State, action: Action, checked_action: CheckedAction) -> int:
    """A pass of its own before the step, because a malformed action must change nothing in any env.

    Each entry is written to its list and counted only if legal, which leaves no branch to mispredict.
    """
    skus = len(action.seller)
    fetch_next(store.price, skus)
    for at in range(0, skus, SCAN):
        unknown = bits_outside(action.seller, at, SELLERS - 1)
        if unknown:
            return fault(_SELLER, at + lowest_bit(unknown))

    orders = prices = upgrades = entries = 0
    for at in range(0, skus, WORD):
        ordered, priced = filled_bits(action.order_quantity, at), filled_bits(action.price, at)
        entries += bit_count(ordered) + bit_count(priced)
        while ordered:
            sku, ordered = index(at + lowest_bit(ordered)), ordered & (ordered - 1)
            quantity, offer = action.order_quantity[sku], index(sku * SELLERS + index(action.seller[sku]))
            reason = of_order(shop, offer, quantity)
            if reason == OUT_OF_RANGE:
                return fault(_QUANTITY, sku)
            request = checked_action.orders[index(orders)]
            request.offer, request.quantity, request.rank = offer, quantity, 0
            fetch_next_line(checked_action.orders, orders)
            orders += reason == LEGAL
        while priced:
            sku, priced = index(at + lowest_bit(priced)), priced & (priced - 1)
            price = action.price[sku]
            reason = of_price(store, sku, price)
            if reason == OUT_OF_RANGE:
                return fault(_PRICE, sku)
            change = checked_action.prices[index(prices)]
            change.sku, change.price = sku, price
            fetch_next_line(checked_action.prices, prices)
            prices += reason == LEGAL

    for at in range(0, len(action.activate), WORD):
        wanted = filled_bits(action.activate, at)
        entries += bit_count(wanted)
        while wanted:
            upgrade, wanted = at + lowest_bit(wanted), wanted & (wanted - 1)
            checked_action.upgrades[upgrades] = upgrade
            upgrades += of_upgrade(store, upgrade) == LEGAL

    for topic in range(len(action.campaign_budget)):
        if of_campaign(action.campaign_budget[topic]) != LEGAL:
            return fault(_BUDGET, topic)
        checked_action.campaign_budget[topic] = action.campaign_budget[topic]

    counts = checked_action.counts
    counts.orders, counts.prices, counts.upgrades = orders, prices, upgrades
    counts.ignored = entries - orders - prices - upgrades
    return ACCEPTED if store.ledger.pending + orders <= len(store.orders) else NO_ROOM


@stage
def has_room(shop: Params, store: State) -> bool:
    return bool(store.ledger.pending + len(shop.topic) <= len(store.orders))


# -- Checking a typed action, which lists its entries and may order a product many times.


ORDER, PRICE, UPGRADE, CAMPAIGN = KINDS = range(4)
NAMELESS = -1
"""In place of the number of something that the store has never heard of."""


def _judge(
    params: Params, state: State, entries: Floats, checked_actiones: CheckedAction, taken: Ints, reasons: Ints
) -> int:
    """Fill the checked action of one env, give each entry its reason code, and count the illegal ones.

    An entry is its kind, its product, upgrade or topic, its seller and its amount. `taken` is room to count
    the legal ones of each kind and item.
    """
    shop, store, checked_action = row_of(params, 0), row_of(state, 0), row_of(checked_actiones, 0)
    counts, illegal = checked_action.counts, 0
    counts.orders = counts.prices = counts.upgrades = counts.ignored = 0
    checked_action.campaign_budget.fill(0.0)
    taken.fill(0)
    for at in range(len(entries)):
        kind, item, seller = int(entries[at, 0]), int(entries[at, 1]), int(entries[at, 2])
        if item == NAMELESS or seller == NAMELESS:
            reasons[at] = UNKNOWN
        elif kind != ORDER and taken[kind, item]:
            reasons[at] = REPEATED
        else:
            reasons[at] = _take(
                shop, store, checked_action, kind, item, seller, entries[at, 3], taken[kind, item]
            )
            taken[kind, item] += reasons[at] == LEGAL
        illegal += reasons[at] != LEGAL
    # By number, as in a batch, so that both forms add the costs up in one order.
    for upgrade in range(len(store.active)):
        if taken[UPGRADE, upgrade]:
            checked_action.upgrades[counts.upgrades] = upgrade
            counts.upgrades += 1
    return illegal


@stage
def _take(
    shop: Params,
    store: State,
    checked_action: CheckedAction,
    kind: int,
    item: int,
    seller: int,
    amount: float,
    rank: int,
) -> int:
    counts = checked_action.counts
    if kind == ORDER:
        request, units = checked_action.orders[counts.orders], int(min(max(amount, 0.0), MAX_QUANTITY + 1.0))
        request.offer, request.quantity, request.rank = item * SELLERS + seller, units, rank
        reason = of_order(shop, request.offer, units)
        counts.orders += reason == LEGAL
    elif kind == PRICE:
        checked_action.prices[counts.prices].sku, checked_action.prices[counts.prices].price = item, amount
        reason = of_price(store, item, amount)
        counts.prices += reason == LEGAL
    elif kind == UPGRADE:
        reason = of_upgrade(store, item)
    else:
        checked_action.campaign_budget[item] = amount
        reason = of_campaign(amount)
    return reason


judge = kernel(_judge, "store", "judge")
