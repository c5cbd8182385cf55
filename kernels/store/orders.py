"""The order book: placing orders, receiving them, and pruning those that came."""

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.jit import Floats, stage
from fashionsim.kernels.lanes import where
from fashionsim.kernels.machine import index
from fashionsim.kernels.store.arrays import ETA, SELLERS, Inbox, Params, Scratch, Shelf, State
from fashionsim.kernels.store.shelf import appeal_of, margin_rule, zero_row
from fashionsim.kernels.views import copy_record

_END = -1


@stage
def place_orders(shop: Params, store: State, inbox: Inbox) -> float:
    """Append the requests to the book, each with its ETA drawn once. Returns the bill."""
    ledger, count = store.ledger, inbox.counts.orders
    day, pending, placed = ledger.day, ledger.pending, ledger.orders_placed
    draws, bill = luck.stream(store.clock.key, day, ETA), 0.0
    for at in range(count):
        request, order = inbox.orders[at], store.orders[index(pending + at)]
        sku, seller, rank = request.sku, index(request.line % SELLERS), int(request.line // SELLERS)
        outcome = int(luck.uniform(draws, int(sku) + (rank << 32)) * shop.eta_offsets.shape[1])
        eta = max(1, shop.quoted[sku, seller] + shop.eta_offsets[seller, index(outcome)])
        quantity, price = float(request.quantity), shop.offer[sku, seller]
        order.quantity, order.price, order.sku, order.seller = quantity, price, sku, seller
        order.due_day, order.created_day, order.number = day + eta, day, placed + at + 1
        bill += quantity * price
    ledger.pending, ledger.orders_placed = pending + count, placed + count
    return bill


@stage
def schedule_arrivals(store: State, scratch: Scratch, days: int) -> None:
    """Chain the orders by the day on which they arrive, so that no day searches the book."""
    today, pending = store.ledger.day, store.ledger.pending
    for day in range(days + 1):
        scratch.first_due[day] = _END
    for back in range(pending):
        at = index(pending - 1 - back)
        day = index(min(max(store.orders[at].due_day - today - 1, 0), days))
        scratch.next_due[at] = scratch.first_due[day]
        scratch.first_due[day] = at


@stage
def receive(shop: Params, store: State, shelf: Shelf, scratch: Scratch, day: int) -> int:
    """Shelve what arrives at the end of the step's `day`, in the order placed. Returns how many came."""
    (basis, weight, floor), markup = margin_rule(shop, shelf), shop.terms.new_item_markup
    arrivals, at = 0, scratch.first_due[day]
    while at != _END:
        order = store.orders[index(at)]
        sku, units, paid = order.sku, order.quantity, order.price
        held, price = shelf.quantity[sku], shelf.price[sku]
        cost = where(held > 0.0, (held * shelf.cost[sku] + units * paid) / (held + units), paid)
        # The 1e-9 keeps float error from rounding a whole price up.
        marked_up = np.ceil(paid * markup - 1e-9)
        price = where(price > 0.0, price, where(marked_up > paid + 1.0, marked_up, paid + 1.0))
        shelf.quantity[sku], shelf.cost[sku], shelf.price[sku] = held + units, cost, price
        scratch.appeal[sku] = appeal_of(shop.demand[sku], basis[sku], price, weight, floor)
        arrivals, at = arrivals + 1, scratch.next_due[index(at)]
    return arrivals


@stage
def prune_arrived(store: State) -> None:
    today, kept = store.ledger.day, 0
    for at in range(store.ledger.pending):
        due_day = store.orders[at].due_day
        # Copying every order and counting only some leaves no branch to mispredict.
        copy_record(store.orders[at], store.orders[index(kept)])
        kept += int(due_day > today)
    store.ledger.pending = kept


@stage
def count_in_transit(store: State, in_transit: Floats) -> None:
    zero_row(in_transit)
    for at in range(store.ledger.pending):
        order = store.orders[at]
        in_transit[order.sku] += order.quantity
