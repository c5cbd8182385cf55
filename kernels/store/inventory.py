"""The store's order book and its shelf of stock rows, processed in SIMD lanes where that is faster.

Only this file writes to a stock row, which lets it keep two cached values correct:

- `appeal` is each row's score before attention. Only a new price or an arrival changes it.
- `ledger.total_appeal` is its sum over the rows in stock. With social media each day weighs the rows afresh,
  so sales leave the total stale and no result depends on it.
"""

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
    store_lanes,
    where,
)
from fashionsim.kernels.store.arrays import (
    ETA_OUTCOMES,
    ETA_STREAM,
    SELLERS,
    CheckedAction,
    Params,
    Scratch,
    State,
)
from fashionsim.kernels.store.demand import appeal_of, initial_price
from fashionsim.kernels.store.drift import apply_quotes, has_drift

_END_OF_LIST = -1


_EPSILON = 1e-9
"""A remainder below this is sold too, since a rounding residue would keep the row's whole score in play."""


class Deliveries(NamedTuple):
    """One day's arrivals in the order placed, as a linked list through `orders`."""

    day: int
    orders: Record
    first: int
    next_index: Ints


@stage
def reset_orders(params: Params, state: State) -> None:
    for at in range(state.ledger.pending):
        copy_record(params.opening_orders[at], state.orders[at])


@stage
def place_orders(params: Params, state: State, checked_action: CheckedAction, scratch: Scratch) -> float:
    """Draw each order's lead time, schedule the step's deliveries, and return the cost of the orders."""
    ledger, count = state.ledger, checked_action.counts.orders
    day, placed = ledger.day, ledger.orders_placed
    draws, bill = luck.stream(state.clock.key, day, ETA_STREAM), 0.0
    for at in range(count):
        request, order = checked_action.orders[at], scratch.placed[at]
        fetch_next_line(checked_action.orders, at)
        offer, sku, seller = params.offers[request.offer], request.offer // SELLERS, request.offer % SELLERS
        outcome = luck.below(draws, int(sku) + (int(request.rank) << 32), ETA_OUTCOMES)
        eta = max(1, offer.quoted + params.eta_offsets[index(seller * ETA_OUTCOMES + outcome)])
        quantity, price = float(request.quantity), offer.price
        order.quantity, order.price, order.sku, order.seller = quantity, price, sku, seller
        order.due_day, order.created_day, order.number = day + eta, day, placed + at + 1
        bill += quantity * price
    if has_drift(params):
        bill = apply_quotes(params, state, scratch.placed[:count])
    ledger.orders_placed = placed + count
    kept, due = _partition_orders(params, state, scratch, state.orders[: ledger.pending], 0, 0)
    ledger.pending, due = _partition_orders(params, state, scratch, scratch.placed[:count], kept, due)
    _link_by_day(scratch, due, day + 1, params.terms.reward_days)
    return bill


@stage
def _partition_orders(
    params: Params, state: State, scratch: Scratch, orders: Record, kept: int, due: int
) -> tuple[int, int]:
    """Copy `orders` to the book if still pending after the step, and to `due` if due by the forecast's end.

    Returns the lengths of both lists. Copying every order and counting only some leaves no branch to
    mispredict.
    """
    next_step, last_day = (
        state.ledger.day + params.terms.commit_days,
        state.ledger.day + params.terms.reward_days,
    )
    for at in range(len(orders)):
        due_day = orders[at].due_day
        copy_record(orders[at], scratch.due[index(due)])
        copy_record(scratch.due[index(due)], state.orders[index(kept)])
        fetch_next_line(state.orders, kept)
        kept, due = kept + int(due_day > next_step), due + int(due_day <= last_day)
    return kept, due


@stage
def _link_by_day(scratch: Scratch, count: int, tomorrow: int, days: int) -> None:
    """Link the due orders into one list for each day, so that no day has to search them."""
    for day in range(days):
        scratch.first_due[day] = _END_OF_LIST
    for back in range(count):
        at = index(count - 1 - back)
        day = index(max(scratch.due[at].due_day - tomorrow, 0))
        scratch.next_due[at] = scratch.first_due[day]
        scratch.first_due[day] = at


@stage
def deliveries_on(scratch: Scratch, day: int) -> Deliveries:
    """Return what arrives at the end of the step's `day`, which counts from 0."""
    return Deliveries(day, scratch.due, scratch.first_due[day], scratch.next_due)


@stage
def count_in_transit(state: State, by_sku: NDArray[Any]) -> None:
    by_sku.fill(0.0)
    for at in range(state.ledger.pending):
        order = state.orders[at]
        by_sku[order.sku] += order.quantity


@stage
def write_down_orders(state: State, fraction: float) -> float:
    """Cut the value of the goods in transit to `fraction`, and return their value before the cut."""
    worth = 0.0
    for at in range(state.ledger.pending):
        order = state.orders[at]
        worth += order.quantity * order.price
        order.price *= fraction
    return worth


class Shelf(NamedTuple):
    """The stock rows of the live state, or the forecast's copy of them."""

    quantity: Floats
    cost: Floats
    price: Floats
    appeal: Floats
    sold: Floats
    """The units sold since `reset_sales`."""
    ledger: Record


@view
def live_shelf(state: State) -> Shelf:
    return Shelf(state.quantity, state.cost, state.price, state.appeal, state.sold, state.ledger)


@view
def forecast_shelf(scratch: Scratch) -> Shelf:
    rows = scratch.forecast_rows
    return Shelf(rows[0], rows[1], rows[2], rows[3], rows[4], scratch.forecast_ledger[0])


@stage
def copy_shelf(state: State, copy: Shelf) -> None:
    for at in range(0, len(copy.sold), LANES):
        store_lanes(copy.quantity, at, load_lanes(state.quantity, at))
        store_lanes(copy.cost, at, load_lanes(state.cost, at))
        store_lanes(copy.price, at, load_lanes(state.price, at))
        store_lanes(copy.appeal, at, load_lanes(state.appeal, at))
    copy.ledger.total_appeal = state.ledger.total_appeal


@stage
def reset_shelf(params: Params, shelf: Shelf, takings: Record) -> None:
    """Set the opening stock and its value."""
    for at in range(0, len(shelf.sold), LANES):
        store_lanes(shelf.quantity, at, load_lanes(params.opening_shelf[0], at))
        store_lanes(shelf.cost, at, load_lanes(params.opening_shelf[1], at))
        store_lanes(shelf.price, at, load_lanes(params.opening_shelf[2], at))
    update_appeal(params, shelf)
    shelf.ledger.total_appeal = _total_in_stock(shelf, shelf.appeal)
    reset_sales(shelf, takings)
    total_sales(shelf, takings)


@stage
def update_appeal(params: Params, shelf: Shelf) -> None:
    basis, weight, floor = _margin_rule(params, shelf)
    for at in range(0, len(basis), LANES):
        demand, price = load_lanes(params.demand, at), load_lanes(shelf.price, at)
        store_lanes(shelf.appeal, at, appeal_of(demand, load_lanes(basis, at), price, weight, floor))


@stage
def total_appeal(shelf: Shelf) -> float:
    return float(shelf.ledger.total_appeal)


@stage
def set_prices(params: Params, shelf: Shelf, checked_action: CheckedAction) -> None:
    basis, weight, floor = _margin_rule(params, shelf)
    gained = replaced = 0.0
    for at in range(checked_action.counts.prices):
        sku, price = checked_action.prices[at].sku, checked_action.prices[at].price
        fetch_next_line(checked_action.prices, at)
        in_stock, appeal = (
            shelf.quantity[sku] > 0.0,
            appeal_of(params.demand[sku], basis[sku], price, weight, floor),
        )
        replaced += where(in_stock, shelf.appeal[sku], 0.0)
        gained += where(in_stock, appeal, 0.0)
        shelf.price[sku], shelf.appeal[sku] = price, appeal
    _update_total_appeal(shelf, gained, replaced)


@stage
def receive(params: Params, shelf: Shelf, deliveries: Deliveries, takings: Record) -> None:
    """Add a day's deliveries to the stock, at a moving average cost."""
    (basis, weight, floor), markup = _margin_rule(params, shelf), params.terms.new_item_markup
    _prefetch_next_shelf(shelf, deliveries.day)
    arrivals, gained, replaced, at = 0, 0.0, 0.0, deliveries.first
    while at != _END_OF_LIST:
        order, at = deliveries.orders[index(at)], deliveries.next_index[index(at)]
        sku, units, paid = order.sku, order.quantity, order.price
        held, price = shelf.quantity[sku], shelf.price[sku]
        if price == 0.0:
            shelf.price[sku] = price = initial_price(paid, markup)
        # In this form the mean is exact for an empty row and for a restock at the same price. An error
        # in the last digit could lift a score from 0, and a lone score takes all the shoppers.
        shelf.cost[sku] = paid + (shelf.cost[sku] - paid) * (held / (held + units))
        shelf.quantity[sku] = held + units
        replaced += where(held > 0.0, shelf.appeal[sku], 0.0)
        shelf.appeal[sku] = appeal = appeal_of(params.demand[sku], basis[sku], price, weight, floor)
        arrivals, gained = arrivals + 1, gained + appeal
    takings.arrivals += arrivals
    _update_total_appeal(shelf, gained, replaced)


@stage
def reset_sales(shelf: Shelf, takings: Record) -> None:
    for at in range(0, len(shelf.sold), LANES):
        store_lanes(shelf.sold, at, 0.0)
    takings.cost_of_goods, takings.arrivals = 0.0, 0


@stage
def sell(params: Params, shelf: Shelf, shoppers: float, takings: Record) -> None:
    """Share a day's shoppers among the rows in proportion to score, as far as the stock goes."""
    if not shelf.ledger.total_appeal > 0.0:
        return
    share = shoppers / (shelf.ledger.total_appeal + params.terms.walk_away_score)
    cost_of_goods, total = broadcast(0.0), broadcast(0.0)
    for at in range(0, len(shelf.sold), LANES):
        appeal = load_lanes(shelf.appeal, at)
        sold, lasts = _serve_demand(shelf, appeal * share, at)
        cost_of_goods += sold * load_lanes(shelf.cost, at)
        total = where(lasts, total + appeal, total)
    takings.cost_of_goods += lane_sum(cost_of_goods)
    shelf.ledger.total_appeal = lane_sum(total)


@stage
def sell_with_attention(
    params: Params, shelf: Shelf, shoppers: float, attention: Floats, sold_today: Floats, takings: Record
) -> None:
    """Sell as `sell` does, with each score multiplied by its topic's `attention`."""
    scores, cost_of_goods = sold_today, broadcast(0.0)
    for at in range(0, len(shelf.sold), LANES):
        store_lanes(scores, at, load_lanes(shelf.appeal, at) * pick(attention, load_part(params.topic, at)))
    total = _total_in_stock(shelf, scores)
    share = shoppers / (total + params.terms.walk_away_score) if total > 0.0 else 0.0
    for at in range(0, len(shelf.sold), LANES):
        sold = _serve_demand(shelf, load_lanes(scores, at) * share, at)[0] if total > 0.0 else broadcast(0.0)
        cost_of_goods += sold * load_lanes(shelf.cost, at)
        store_lanes(sold_today, at, sold)
    takings.cost_of_goods += lane_sum(cost_of_goods)


@stage
def _serve_demand(shelf: Shelf, wanted: Lanes, at: int) -> tuple[Lanes, Lanes]:
    """Sell up to `wanted` units. Returns the units sold, and which rows still have stock."""
    quantity = load_lanes(shelf.quantity, at)
    left = quantity - wanted
    lasts = left > _EPSILON
    sold = where(lasts, wanted, quantity)
    store_lanes(shelf.quantity, at, where(lasts, left, 0.0))
    store_lanes(shelf.sold, at, load_lanes(shelf.sold, at) + sold)
    return sold, lasts


@stage
def total_sales(shelf: Shelf, takings: Record) -> None:
    """Total the window's sales and value the stock. No price changes within a window, so once is enough."""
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
        store_lanes(shelf.cost, at, where(kept, load_lanes(shelf.cost, at), 0.0))
        store_lanes(shelf.price, at, where(kept, load_lanes(shelf.price, at), 0.0))


@stage
def write_down_stock(shelf: Shelf, fraction: float) -> None:
    """Cut the stock's cost to `fraction`. Only the market rules do, where no score depends on that cost."""
    for at in range(0, len(shelf.cost), LANES):
        store_lanes(shelf.cost, at, load_lanes(shelf.cost, at) * fraction)


@stage
def _prefetch_next_shelf(shelf: Shelf, day: int) -> None:
    """Prefetch the next env's rows over the step's first days, since simultaneous requests would queue."""
    if day == 0:
        fetch_next(shelf.quantity, len(shelf.sold))
        fetch_next(shelf.appeal, len(shelf.sold))
    elif day == 1:
        fetch_next(shelf.cost, len(shelf.sold))
        fetch_next(shelf.price, len(shelf.sold))
    elif day == 2:
        fetch_next(shelf.sold, len(shelf.sold))


@stage
def _margin_rule(params: Params, shelf: Shelf) -> tuple[Floats, float, float]:
    """Return the costs that margins are measured over, the margin's weight in the score, and its floor."""
    terms = params.terms
    return params.cheapest if terms.market_rules else shelf.cost, terms.margin_weight, terms.margin_floor


@stage
def _total_in_stock(shelf: Shelf, scores: Floats) -> float:
    total = broadcast(0.0)
    for at in range(0, len(scores), LANES):
        total = where(load_lanes(shelf.quantity, at) > 0.0, total + load_lanes(scores, at), total)
    return lane_sum(total)


@stage
def _update_total_appeal(shelf: Shelf, gained: float, replaced: float) -> None:
    """Adjust the total after a few rows changed. It is summed afresh where cancellation would lose digits."""
    total = shelf.ledger.total_appeal + (gained - replaced)
    shelf.ledger.total_appeal = _total_in_stock(shelf, shelf.appeal) if total < 0.01 * replaced else total
