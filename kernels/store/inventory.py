"""A store's inventory: the stock rows, which only this file writes, and the order book."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.intrinsics import copy_record, fetch_next, fetch_next_line, index
from fashionsim.kernels.runtime.jit import Floats, Ints, Record, stage, view
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    broadcast,
    lane_sum,
    load_lanes,
    load_part,
    pick,
    where,
)
from fashionsim.kernels.runtime.simd import store_lanes as put
from fashionsim.kernels.store.arrays import ETA, ETA_OUTCOMES, SELLERS, CheckedAction, Params, Scratch, State
from fashionsim.kernels.store.demand import appeal_of, first_price

# -- The order book: placing orders, and finding each day's deliveries.


LAST = -1


class Deliveries(NamedTuple):
    """One day's orders in the order placed, as a chain through `orders` that ends at LAST."""

    day: int
    orders: Record
    first: int
    following: Ints


@stage
def open_book(shop: Params, store: State) -> None:
    for at in range(store.ledger.pending):
        copy_record(shop.opening_orders[at], store.orders[at])


@stage
def place(shop: Params, store: State, checked_action: CheckedAction, scratch: Scratch) -> float:
    """Draw each request's ETA, and plan the step's deliveries. Returns the bill."""
    ledger, count = store.ledger, checked_action.counts.orders
    day, placed = ledger.day, ledger.orders_placed
    draws, bill = luck.stream(store.clock.key, day, ETA), 0.0
    for at in range(count):
        request, order = checked_action.orders[at], scratch.placed[at]
        fetch_next_line(checked_action.orders, at)
        offer, sku, seller = shop.offers[request.offer], request.offer // SELLERS, request.offer % SELLERS
        outcome = luck.below(draws, int(sku) + (int(request.rank) << 32), ETA_OUTCOMES)
        eta = max(1, offer.quoted + shop.eta_offsets[index(seller * ETA_OUTCOMES + outcome)])
        quantity, price = float(request.quantity), offer.price
        order.quantity, order.price, order.sku, order.seller = quantity, price, sku, seller
        order.due_day, order.created_day, order.number = day + eta, day, placed + at + 1
        bill += quantity * price
    ledger.orders_placed = placed + count
    kept, due = _sort_out(shop, store, scratch, store.orders[: ledger.pending], 0, 0)
    ledger.pending, due = _sort_out(shop, store, scratch, scratch.placed[:count], kept, due)
    _chain_by_day(scratch, due, day + 1, shop.terms.reward_days)
    return bill


@stage
def _sort_out(
    shop: Params, store: State, scratch: Scratch, orders: Record, kept: int, due: int
) -> tuple[int, int]:
    """Keep in the book what will still be pending after the step, and list what comes by the forecast's end.

    Returns the lengths of both. Copying every order and counting only some leaves no branch to mispredict.
    """
    next_step, last_day = store.ledger.day + shop.terms.commit_days, store.ledger.day + shop.terms.reward_days
    for at in range(len(orders)):
        due_day = orders[at].due_day
        copy_record(orders[at], scratch.due[index(due)])
        copy_record(scratch.due[index(due)], store.orders[index(kept)])
        fetch_next_line(store.orders, kept)
        kept, due = kept + int(due_day > next_step), due + int(due_day <= last_day)
    return kept, due


@stage
def _chain_by_day(scratch: Scratch, count: int, tomorrow: int, days: int) -> None:
    """So that no day searches the list."""
    for day in range(days):
        scratch.first_due[day] = LAST
    for back in range(count):
        at = index(count - 1 - back)
        day = index(max(scratch.due[at].due_day - tomorrow, 0))
        scratch.next_due[at] = scratch.first_due[day]
        scratch.first_due[day] = at


@stage
def due_on(scratch: Scratch, day: int) -> Deliveries:
    """What arrives at the end of the step's `day`, which counts from 0."""
    return Deliveries(day, scratch.due, scratch.first_due[day], scratch.next_due)


@stage
def count_in_transit(store: State, by_sku: NDArray[Any]) -> None:
    by_sku.fill(0.0)
    for at in range(store.ledger.pending):
        order = store.orders[at]
        by_sku[order.sku] += order.quantity


@stage
def write_down_orders(store: State, fraction: float) -> float:
    """Returns what the goods in transit were worth."""
    worth = 0.0
    for at in range(store.ledger.pending):
        order = store.orders[at]
        worth += order.quantity * order.price
        order.price *= fraction
    return worth


# -- The shelf: pricing its rows, selling from them and restocking them, eight at a time where that pays.
#
# Nothing else writes to a row, so two things that it keeps to save work are always true:
#
# - `appeal` is each row's score before attention. Only a new price or an arrival changes it.
# - `ledger.total_appeal` is the sum of that over the rows in stock. Under social media each day weighs the
#   rows afresh, so sales leave the total stale and no result depends on it.


_DUST = 1e-9
"""A remainder under this is sold too: rounding dust would otherwise keep a whole score."""


class Shelf(NamedTuple):
    """The live store's rows, or the forecast's copies."""

    quantity: Floats
    cost: Floats
    price: Floats
    appeal: Floats
    sold: Floats
    """Since the till was opened."""
    ledger: Record


@view
def live(store: State) -> Shelf:
    return Shelf(store.quantity, store.cost, store.price, store.appeal, store.sold, store.ledger)


@view
def spare(scratch: Scratch) -> Shelf:
    rows = scratch.spare_shelf
    return Shelf(rows[0], rows[1], rows[2], rows[3], rows[4], scratch.spare_ledger[0])


@stage
def copy_over(store: State, copy: Shelf) -> None:
    for at in range(0, len(copy.sold), LANES):
        put(copy.quantity, at, load_lanes(store.quantity, at))
        put(copy.cost, at, load_lanes(store.cost, at))
        put(copy.price, at, load_lanes(store.price, at))
        put(copy.appeal, at, load_lanes(store.appeal, at))
    copy.ledger.total_appeal = store.ledger.total_appeal


@stage
def stock_up(shop: Params, shelf: Shelf, takings: Record) -> None:
    """Put out the opening stock, and value it."""
    for at in range(0, len(shelf.sold), LANES):
        put(shelf.quantity, at, load_lanes(shop.opening_shelf[0], at))
        put(shelf.cost, at, load_lanes(shop.opening_shelf[1], at))
        put(shelf.price, at, load_lanes(shop.opening_shelf[2], at))
    appraise(shop, shelf)
    shelf.ledger.total_appeal = _total_in_stock(shelf, shelf.appeal)
    open_till(shelf, takings)
    close_till(shelf, takings)


@stage
def appraise(shop: Params, shelf: Shelf) -> None:
    basis, weight, floor = _margin_rule(shop, shelf)
    for at in range(0, len(basis), LANES):
        demand, price = load_lanes(shop.demand, at), load_lanes(shelf.price, at)
        put(shelf.appeal, at, appeal_of(demand, load_lanes(basis, at), price, weight, floor))


@stage
def total_appeal(shelf: Shelf) -> float:
    return float(shelf.ledger.total_appeal)


@stage
def set_prices(shop: Params, shelf: Shelf, checked_action: CheckedAction) -> None:
    basis, weight, floor = _margin_rule(shop, shelf)
    gained = replaced = 0.0
    for at in range(checked_action.counts.prices):
        sku, price = checked_action.prices[at].sku, checked_action.prices[at].price
        fetch_next_line(checked_action.prices, at)
        in_stock, appeal = (
            shelf.quantity[sku] > 0.0,
            appeal_of(shop.demand[sku], basis[sku], price, weight, floor),
        )
        replaced += where(in_stock, shelf.appeal[sku], 0.0)
        gained += where(in_stock, appeal, 0.0)
        shelf.price[sku], shelf.appeal[sku] = price, appeal
    _amend_total(shelf, gained, replaced)


@stage
def receive(shop: Params, shelf: Shelf, deliveries: Deliveries, takings: Record) -> None:
    (basis, weight, floor), markup = _margin_rule(shop, shelf), shop.terms.new_item_markup
    _fetch_next_shelf(shelf, deliveries.day)
    arrivals, gained, replaced, at = 0, 0.0, 0.0, deliveries.first
    while at != LAST:
        order, at = deliveries.orders[index(at)], deliveries.following[index(at)]
        sku, units, paid = order.sku, order.quantity, order.price
        held, price = shelf.quantity[sku], shelf.price[sku]
        if price == 0.0:
            shelf.price[sku] = price = first_price(paid, markup)
        # In this form the mean is exact for an empty row and for a restock at the same price. An error
        # in the last digit could lift a score from 0, and a lone score takes all the shoppers.
        shelf.cost[sku] = paid + (shelf.cost[sku] - paid) * (held / (held + units))
        shelf.quantity[sku] = held + units
        replaced += where(held > 0.0, shelf.appeal[sku], 0.0)
        shelf.appeal[sku] = appeal = appeal_of(shop.demand[sku], basis[sku], price, weight, floor)
        arrivals, gained = arrivals + 1, gained + appeal
    takings.arrivals += arrivals
    _amend_total(shelf, gained, replaced)


@stage
def open_till(shelf: Shelf, takings: Record) -> None:
    for at in range(0, len(shelf.sold), LANES):
        put(shelf.sold, at, 0.0)
    takings.cost_of_goods, takings.arrivals = 0.0, 0


@stage
def sell(shop: Params, shelf: Shelf, shoppers: float, takings: Record) -> None:
    """Share a day's shoppers out by score, as far as the stock goes."""
    if not shelf.ledger.total_appeal > 0.0:
        return
    share = shoppers / (shelf.ledger.total_appeal + shop.terms.walk_away_score)
    cost_of_goods, total = broadcast(0.0), broadcast(0.0)
    for at in range(0, len(shelf.sold), LANES):
        appeal = load_lanes(shelf.appeal, at)
        sold, lasts = _hand_over(shelf, appeal * share, at)
        cost_of_goods += sold * load_lanes(shelf.cost, at)
        total = where(lasts, total + appeal, total)
    takings.cost_of_goods += lane_sum(cost_of_goods)
    shelf.ledger.total_appeal = lane_sum(total)


@stage
def sell_in_fashion(
    shop: Params, shelf: Shelf, shoppers: float, attention: Floats, sold_today: Floats, takings: Record
) -> None:
    """Likewise, with each score times its topic's `attention`."""
    scores, cost_of_goods = sold_today, broadcast(0.0)
    for at in range(0, len(shelf.sold), LANES):
        put(scores, at, load_lanes(shelf.appeal, at) * pick(attention, load_part(shop.topic, at)))
    total = _total_in_stock(shelf, scores)
    share = shoppers / (total + shop.terms.walk_away_score) if total > 0.0 else 0.0
    for at in range(0, len(shelf.sold), LANES):
        sold = _hand_over(shelf, load_lanes(scores, at) * share, at)[0] if total > 0.0 else broadcast(0.0)
        cost_of_goods += sold * load_lanes(shelf.cost, at)
        put(sold_today, at, sold)
    takings.cost_of_goods += lane_sum(cost_of_goods)


@stage
def _hand_over(shelf: Shelf, wanted: Lanes, at: int) -> tuple[Lanes, Lanes]:
    """Returns the units sold, and which rows have some left."""
    quantity = load_lanes(shelf.quantity, at)
    left = quantity - wanted
    lasts = left > _DUST
    sold = where(lasts, wanted, quantity)
    put(shelf.quantity, at, where(lasts, left, 0.0))
    put(shelf.sold, at, load_lanes(shelf.sold, at) + sold)
    return sold, lasts


@stage
def close_till(shelf: Shelf, takings: Record) -> None:
    """Total the sales and value the stock. No price changes while a till is open, so once is enough."""
    revenue, units, stock_value = broadcast(0.0), broadcast(0.0), broadcast(0.0)
    for at in range(0, len(shelf.sold), LANES):
        sold = load_lanes(shelf.sold, at)
        revenue += sold * load_lanes(shelf.price, at)
        units += sold
        stock_value += load_lanes(shelf.quantity, at) * load_lanes(shelf.cost, at)
    takings.revenue, takings.units_sold = lane_sum(revenue), lane_sum(units)
    takings.stock_value = lane_sum(stock_value)


@stage
def drop_sold_out(shelf: Shelf, in_transit: Floats) -> None:
    """Drop rows with nothing in stock or on order.

    The rule says daily, but nothing is ordered within a window, so its last day drops the same rows.
    """
    for at in range(0, len(in_transit), LANES):
        kept = load_lanes(shelf.quantity, at) + load_lanes(in_transit, at) > 0.0
        put(shelf.cost, at, where(kept, load_lanes(shelf.cost, at), 0.0))
        put(shelf.price, at, where(kept, load_lanes(shelf.price, at), 0.0))


@stage
def write_down_stock(shelf: Shelf, fraction: float) -> None:
    """Only under the market rules, where no score depends on what a row cost."""
    for at in range(0, len(shelf.cost), LANES):
        put(shelf.cost, at, load_lanes(shelf.cost, at) * fraction)


@stage
def _fetch_next_shelf(shelf: Shelf, day: int) -> None:
    """The next env's, over a step's first days. Asked for all at once, the requests would queue."""
    if day == 0:
        fetch_next(shelf.quantity, len(shelf.sold))
        fetch_next(shelf.appeal, len(shelf.sold))
    elif day == 1:
        fetch_next(shelf.cost, len(shelf.sold))
        fetch_next(shelf.price, len(shelf.sold))
    elif day == 2:
        fetch_next(shelf.sold, len(shelf.sold))


@stage
def _margin_rule(shop: Params, shelf: Shelf) -> tuple[Floats, float, float]:
    """What margins are measured against, their weight in the score, and their floor."""
    terms = shop.terms
    return shop.cheapest if terms.market_rules else shelf.cost, terms.margin_weight, terms.margin_floor


@stage
def _total_in_stock(shelf: Shelf, scores: Floats) -> float:
    total = broadcast(0.0)
    for at in range(0, len(scores), LANES):
        total = where(load_lanes(shelf.quantity, at) > 0.0, total + load_lanes(scores, at), total)
    return lane_sum(total)


@stage
def _amend_total(shelf: Shelf, gained: float, replaced: float) -> None:
    """After a few rows changed. It is summed afresh where subtraction would lose its digits."""
    total = shelf.ledger.total_appeal + (gained - replaced)
    shelf.ledger.total_appeal = _total_in_stock(shelf, shelf.appeal) if total < 0.01 * replaced else total
