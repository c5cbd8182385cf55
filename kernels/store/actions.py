"""Validation of actions. A batch's dense action and a typed action share the `_check_*` functions."""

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

LEGAL, NOT_CARRIED, NO_STOCK_ROW, ALREADY_ACTIVE, OUT_OF_RANGE, UNKNOWN, REPEATED = range(7)
"""The result of checking one entry of an action.

A batch skips an entry that is NOT_CARRIED, NO_STOCK_ROW or ALREADY_ACTIVE, and rejects an action with one
that is OUT_OF_RANGE. UNKNOWN and REPEATED concern names, so they arise only in a typed action, which is
rejected for any illegal entry.
"""


_QUANTITY, _SELLER, _PRICE, _ACTIVATE, _BUDGET = range(len(Action._fields))


ORDER, PRICE, UPGRADE, CAMPAIGN = KINDS = range(4)
"""The kinds of entry in a typed action."""
UNKNOWN_NAME = -1
"""The index given to a product, seller, upgrade or topic that the store does not have."""


@stage
def _check_order(params: Params, offer: int, quantity: int) -> int:
    if not 0 < quantity <= MAX_QUANTITY:
        return OUT_OF_RANGE
    return LEGAL if params.offers[offer].price > 0.0 else NOT_CARRIED


@stage
def _check_price(state: State, sku: int, price: float) -> int:
    if not MIN_PRICE <= price <= MAX_PRICE:
        return OUT_OF_RANGE
    return LEGAL if state.price[sku] > 0.0 else NO_STOCK_ROW


@stage
def _check_upgrade(state: State, upgrade: int) -> int:
    return ALREADY_ACTIVE if state.active[upgrade] else LEGAL


@stage
def _check_campaign(budget: float) -> int:
    return LEGAL if 0.0 <= budget <= MAX_BUDGET else OUT_OF_RANGE


@stage
def accept(params: Params, state: State, action: Action, checked_action: CheckedAction) -> int:
    """Check a dense action, and compact its legal entries into the lists of `checked_action`.

    This is a separate pass before the step, because a malformed action must change nothing in any env. Each
    entry is written to its list and counted only if legal, which leaves no branch to mispredict.
    """
    skus = len(action.seller)
    fetch_next(state.price, skus)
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
            reason = _check_order(params, offer, quantity)
            if reason == OUT_OF_RANGE:
                return fault(_QUANTITY, sku)
            request = checked_action.orders[index(orders)]
            request.offer, request.quantity, request.rank = offer, quantity, 0
            fetch_next_line(checked_action.orders, orders)
            orders += reason == LEGAL
        while priced:
            sku, priced = index(at + lowest_bit(priced)), priced & (priced - 1)
            price = action.price[sku]
            reason = _check_price(state, sku, price)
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
            upgrades += _check_upgrade(state, upgrade) == LEGAL

    for topic in range(len(action.campaign_budget)):
        if _check_campaign(action.campaign_budget[topic]) != LEGAL:
            return fault(_BUDGET, topic)
        checked_action.campaign_budget[topic] = action.campaign_budget[topic]

    counts = checked_action.counts
    counts.orders, counts.prices, counts.upgrades = orders, prices, upgrades
    counts.ignored = entries - orders - prices - upgrades
    return ACCEPTED if state.ledger.pending + orders <= len(state.orders) else NO_ROOM


@stage
def has_room(params: Params, state: State) -> bool:
    """Whether the order book could take an order for every product."""
    return bool(state.ledger.pending + len(params.topic) <= len(state.orders))


def _check_entries(
    batch_params: Params,
    batch_state: State,
    entries: Floats,
    checked_actions: CheckedAction,
    taken: Ints,
    reasons: Ints,
) -> int:
    """Check a typed action for a batch of one env, fill `checked_actions`, and count the illegal entries.

    A row of `entries` holds a kind, a product, upgrade or topic, a seller and an amount. A product may be
    ordered several times. Each entry's result goes into `reasons`. `taken` is scratch space for counting the
    legal entries by kind and item.
    """
    params, state, checked_action = (
        row_of(batch_params, 0),
        row_of(batch_state, 0),
        row_of(checked_actions, 0),
    )
    counts, illegal = checked_action.counts, 0
    counts.orders = counts.prices = counts.upgrades = counts.ignored = 0
    checked_action.campaign_budget.fill(0.0)
    taken.fill(0)
    for at in range(len(entries)):
        kind, item, seller = int(entries[at, 0]), int(entries[at, 1]), int(entries[at, 2])
        if item == UNKNOWN_NAME or seller == UNKNOWN_NAME:
            reasons[at] = UNKNOWN
        elif kind != ORDER and taken[kind, item]:
            reasons[at] = REPEATED
        else:
            reasons[at] = _add_entry(
                params, state, checked_action, kind, item, seller, entries[at, 3], taken[kind, item]
            )
            taken[kind, item] += reasons[at] == LEGAL
        illegal += reasons[at] != LEGAL
    # Upgrades are listed by index, as in a batch, so that both forms add the costs up in one order.
    for upgrade in range(len(state.active)):
        if taken[UPGRADE, upgrade]:
            checked_action.upgrades[counts.upgrades] = upgrade
            counts.upgrades += 1
    return illegal


@stage
def _add_entry(
    params: Params,
    state: State,
    checked_action: CheckedAction,
    kind: int,
    item: int,
    seller: int,
    amount: float,
    rank: int,
) -> int:
    """Append one entry to `checked_action` if it is legal, and return its reason code."""
    counts = checked_action.counts
    if kind == ORDER:
        request, units = checked_action.orders[counts.orders], int(min(max(amount, 0.0), MAX_QUANTITY + 1.0))
        request.offer, request.quantity, request.rank = item * SELLERS + seller, units, rank
        reason = _check_order(params, request.offer, units)
        counts.orders += reason == LEGAL
    elif kind == PRICE:
        checked_action.prices[counts.prices].sku, checked_action.prices[counts.prices].price = item, amount
        reason = _check_price(state, item, amount)
        counts.prices += reason == LEGAL
    elif kind == UPGRADE:
        reason = _check_upgrade(state, item)
    else:
        checked_action.campaign_budget[item] = amount
        reason = _check_campaign(amount)
    return reason


check_entries = kernel(_check_entries, "store", "check_entries")
