"""A period in the shop, and the rules as the shared loops take them."""

from fashionsim.kernels import luck
from fashionsim.kernels.history.actions import accept, post
from fashionsim.kernels.history.arrays import (
    DUST,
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
from fashionsim.kernels.runtime.episodes import HORIZON, Rules
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.lanes import LANES, Lanes, lane_sum, lesser, load, round_up, spread, where
from fashionsim.kernels.runtime.lanes import store as put


@stage
def advance(shop: Params, store: State, inbox: Action, scratch: Scratch) -> None:
    clock, period = store.clock, today(store)
    clock.ignored = place_orders(shop, store, inbox)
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
    terms, period, total = shop.terms, today(store), spread(0.0)
    demands, shelf = shop.demand[period - terms.first_row], shelf_today(shop, store)
    prices = shop.prices[period - terms.first_row] if terms.has_prices else shop.price
    seen, sold_out = store.recent_sales[period % RECENT], store.recent_sold_out[period % RECENT]
    for at in range(0, shop.aisle.count, LANES):
        demand, stock = load(demands, at), shelve(store, shelf, load(arrived, at), at)
        sold, lost, grievance = serve(shop, store, stock, demand, at)
        left = swept(stock - sold)
        put(seen, at, where(load(shop.told, at) > 0.0, demand, sold) if terms.tells else sold)
        put(sold_out, at, where(left > 0.0, 0.0, 1.0))
        wasted = expired(shop, store, shelf, left, at) if terms.perishes else spread(0.0)
        left -= wasted
        put(store.stock, at, left)

        revenue, holding = sold * load(prices, at), left * load(shop.holding_cost, at)
        reward = revenue - (sold + wasted) * load(shop.cost, at) - holding - grievance
        put(store.reward, at, reward)
        total += reward
        book(store.books, at, (reward, revenue, left, sold, lost, wasted))
    return lane_sum(total)


@stage
def serve(shop: Params, store: State, stock: Lanes, demand: Lanes, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """Those who wait, and then today's demand. Returns units sold and lost, and what failing them costs."""
    wanted = demand + load(store.waiting, at) if shop.terms.waits else demand
    sold = lesser(wanted, stock)
    lost, grievance = wanted - sold, spread(0.0)
    if shop.terms.waits:
        waiting = lost * load(shop.waits, at)
        put(store.waiting, at, waiting)
        lost, grievance = lost - waiting, waiting * load(shop.backorder_cost, at)
    return sold, lost, grievance + lost * load(shop.shortage_cost, at)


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
    put(row, at, load(row, at) + amount)


@stage
def close_books(shop: Params, store: State) -> float:
    """Goods fall to their salvage value, and those still waiting are lost. Returns what that costs."""
    total = 0.0
    for product in range(shop.aisle.count):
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
        for at in range(0, shop.aisle.count, LANES):
            periods = load(shop.lead_time, at) + shop.terms.order_every
            put(store.stock, at, swept(round_up(load(store.means[PACE], at) * periods - DUST)))
    first, last = opening_counts(shop, store)
    for place in range(first, last):
        count = shop.counts[place]
        (store.stock if count.due == ON_SHELF else store.on_order)[count.product] += count.units


RULES = Rules("history", LAYOUT, FIGURES, begin, accept, advance, observe, tally, to_action=post)
