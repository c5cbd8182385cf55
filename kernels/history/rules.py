"""A period in the shop, and the rules as the shared loops take them."""

from fashionsim.kernels import luck
from fashionsim.kernels.history.actions import accept, post
from fashionsim.kernels.history.arrays import (
    EPSILON,
    HELD,
    LAYOUT,
    LOST,
    ON_SHELF,
    PACE,
    PROFIT,
    RECENT,
    REVENUE,
    SOLD,
    START_LUCK,
    WASTED,
    Action,
    Params,
    Scratch,
    State,
)
from fashionsim.kernels.history.dates import today
from fashionsim.kernels.history.memory import foresee_launches, recall, remember
from fashionsim.kernels.history.observation import FIGURES, observe, tally
from fashionsim.kernels.history.shelf import expired, shelf_today, shelve, swept
from fashionsim.kernels.history.supply import (
    comes_whole,
    deliver,
    due_row,
    never_coming,
    opening_counts,
    place_orders,
)
from fashionsim.kernels.runtime.drivers import HORIZON, Rules
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    broadcast,
    ceil,
    lane_sum,
    load_lanes,
    minimum,
    where,
)
from fashionsim.kernels.runtime.simd import store_lanes as put


@stage
def advance(shop: Params, store: State, checked_action: Action, scratch: Scratch) -> None:
    clock, period = store.clock, today(store)
    clock.ignored = place_orders(shop, store, checked_action)
    arrived = scratch.arrived
    if comes_whole(shop, store):
        arrived = store.orders[due_row(shop, store)]
    else:
        deliver(shop, store, arrived)
    clock.reward = trade(shop, store, arrived)
    if clock.step + 1 >= shop.terms.horizon:
        clock.ending = HORIZON
        clock.reward -= close_books(shop, store)
    remember(shop, store, period)
    foresee_launches(shop, store, period + 1, False)


@stage
def trade(shop: Params, store: State, arrived: Floats) -> float:
    """From the morning's delivery to the night's holding cost. Returns the reward."""
    terms, period, total = shop.terms, today(store), broadcast(0.0)
    demands, shelf = shop.demand[period - terms.first_row], shelf_today(shop, store)
    prices = shop.prices[period - terms.first_row] if terms.has_prices else shop.price
    seen, sold_out = store.recent_sales[period % RECENT], store.recent_sold_out[period % RECENT]
    for at in range(0, shop.tile.count, LANES):
        demand, stock = load_lanes(demands, at), shelve(store, shelf, load_lanes(arrived, at), at)
        sold, lost, stockout_cost = serve(shop, store, stock, demand, at)
        left = swept(stock - sold)
        put(seen, at, where(load_lanes(shop.told, at) > 0.0, demand, sold) if terms.tells else sold)
        put(sold_out, at, where(left > 0.0, 0.0, 1.0))
        wasted = expired(shop, store, shelf, left, at) if terms.perishes else broadcast(0.0)
        left -= wasted
        put(store.stock, at, left)

        revenue, holding = sold * load_lanes(prices, at), left * load_lanes(shop.holding_cost, at)
        reward = revenue - (sold + wasted) * load_lanes(shop.cost, at) - holding - stockout_cost
        put(store.reward, at, reward)
        total += reward
        book(store.books, at, (reward, revenue, left, sold, lost, wasted))
    return lane_sum(total)


@stage
def serve(shop: Params, store: State, stock: Lanes, demand: Lanes, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """Those who wait, and then today's demand. Returns units sold and lost, and what failing them costs."""
    wanted = demand + load_lanes(store.waiting, at) if shop.terms.waits else demand
    sold = minimum(wanted, stock)
    lost, stockout_cost = wanted - sold, broadcast(0.0)
    if shop.terms.waits:
        waiting = lost * load_lanes(shop.waits, at)
        put(store.waiting, at, waiting)
        lost, stockout_cost = lost - waiting, waiting * load_lanes(shop.backorder_cost, at)
    return sold, lost, stockout_cost + lost * load_lanes(shop.shortage_cost, at)


@stage
def book(books: Floats, at: int, amounts: tuple[Lanes, ...]) -> None:
    """Add to each of `BOOKS`. Spelled out, since a loop would take the amounts through memory."""
    _add(books[PROFIT], at, amounts[PROFIT])
    _add(books[REVENUE], at, amounts[REVENUE])
    _add(books[HELD], at, amounts[HELD])
    _add(books[SOLD], at, amounts[SOLD])
    _add(books[LOST], at, amounts[LOST])
    _add(books[WASTED], at, amounts[WASTED])


@stage
def _add(row: Floats, at: int, amount: Lanes) -> None:
    put(row, at, load_lanes(row, at) + amount)


@stage
def close_books(shop: Params, store: State) -> float:
    """Goods fall to their salvage value, and those still waiting are lost. Returns what that costs."""
    total = 0.0
    for product in range(shop.tile.count):
        goods = store.stock[product] + store.on_order[product] - never_coming(shop, store, product)
        loss = (1.0 - shop.terms.salvage_fraction) * shop.cost[product] * goods
        loss += store.waiting[product] * shop.shortage_cost[product]
        store.reward[product] -= loss
        store.books[PROFIT, product] -= loss
        store.books[LOST, product] += store.waiting[product]
        store.waiting[product] = 0.0
        total += loss
    return total


@stage
def begin(shop: Params, store: State, scratch: Scratch) -> None:
    draws = luck.stream(store.clock.key, 0, START_LUCK)
    open_on(shop, store, shop.terms.first_start + luck.below(draws, 0, shop.terms.starts))


@stage
def open_on(shop: Params, store: State, start: int) -> None:
    store.diary.start = start
    for row in (store.stock, store.on_order, store.waiting, store.young):
        row.fill(0.0)
    for rows in (store.orders, store.arrivals, store.books):
        rows.fill(0.0)
    store.leads.fill(0)
    recall(shop, store)
    foresee_launches(shop, store, start, True)
    if not shop.counted[start - shop.terms.first_start]:
        for at in range(0, shop.tile.count, LANES):
            periods = load_lanes(shop.lead_time, at) + shop.terms.order_every
            put(store.stock, at, swept(ceil(load_lanes(store.means[PACE], at) * periods - EPSILON)))
    first, last = opening_counts(shop, store)
    for place in range(first, last):
        count = shop.counts[place]
        (store.stock if count.due == ON_SHELF else store.on_order)[count.product] += count.units


RULES = Rules("history", LAYOUT, FIGURES, begin, accept, advance, observe, tally, to_action=post)
