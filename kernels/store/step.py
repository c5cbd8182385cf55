"""One step of one store."""

from fashionsim.kernels.episodes import BANKRUPT, HORIZON, RUNNING
from fashionsim.kernels.jit import Record, stage
from fashionsim.kernels.lanes import where
from fashionsim.kernels.machine import index
from fashionsim.kernels.store import orders, trends
from fashionsim.kernels.store.arrays import Inbox, Params, Scratch, Shelf, State
from fashionsim.kernels.store.shelf import (
    allocate,
    appeal_of,
    appraise,
    cash_up,
    copy_row,
    margin_rule,
    prune_sold_out,
    total_score,
    value_of,
    zero_row,
)
from fashionsim.kernels.views import copy_record


@stage
def begin(shop: Params, store: State, scratch: Scratch) -> None:
    copy_record(shop.opening_ledger, store.ledger)
    copy_row(shop.opening_stock[0], store.quantity)
    copy_row(shop.opening_stock[1], store.cost)
    copy_row(shop.opening_stock[2], store.price)
    zero_row(store.sold)
    store.active.fill(False)
    for at in range(store.ledger.pending):
        copy_record(shop.opening_orders[at], store.orders[at])
    if len(store.buzz):
        trends.open_season(shop, store, scratch)


@stage
def advance(shop: Params, store: State, inbox: Inbox, scratch: Scratch) -> None:
    terms, ledger, clock = shop.terms, store.ledger, store.clock
    shelf = Shelf(store.quantity, store.cost, store.price, store.sold)
    appraise(shop, shelf, scratch.appeal)
    capital, profit = ledger.bank + value_of(shelf.quantity, shelf.cost), ledger.profit
    before = total_score(shelf.quantity, scratch.appeal)

    ledger.bank -= orders.place_orders(shop, store, inbox)
    skipped = set_prices(shop, shelf, inbox, scratch) + activate_upgrades(shop, store, inbox)
    clock.ignored = inbox.counts.ignored + skipped
    for topic in range(len(inbox.campaign_budget)):
        spend(ledger, inbox.campaign_budget[topic])
    move_satisfaction(terms, ledger, before, total_score(shelf.quantity, scratch.appeal))

    orders.schedule_arrivals(store, scratch, terms.reward_days)
    # The committed days on the live shelf, then the forecast's on a copy. As a loop it compiles once.
    for branch in range(1 + int(terms.forecast)):
        if branch:
            shelf = branch_off(shelf, scratch)
        first, last = (terms.commit_days, terms.reward_days) if branch else (0, terms.commit_days)
        trade(shop, store, shelf, inbox, scratch, first, last, store.takings[branch])
    commit(shop, store, scratch)

    if terms.forecast:
        reward_forecast(terms, store, capital, value_of(shelf.quantity, shelf.cost))
    if clock.ending != RUNNING:
        close_books(shop, store)
    if not terms.forecast:
        reward_profit(terms, store, profit)


@stage
def spend(ledger: Record, amount: float) -> None:
    ledger.bank -= amount
    ledger.profit -= amount


@stage
def set_prices(shop: Params, shelf: Shelf, inbox: Inbox, scratch: Scratch) -> int:
    """Returns how many were skipped for want of a stock row."""
    basis, weight, floor = margin_rule(shop, shelf)
    skipped = 0
    for at in range(inbox.counts.prices):
        sku = index(inbox.priced[at])
        has_row = shelf.price[sku] > 0.0
        shelf.price[sku] = price = where(has_row, inbox.prices[at], 0.0)
        scratch.appeal[sku] = appeal_of(shop.demand[sku], basis[sku], price, weight, floor)
        skipped += int(not has_row)
    return skipped


@stage
def activate_upgrades(shop: Params, store: State, inbox: Inbox) -> int:
    """Returns how many were skipped as already active."""
    ledger, skipped = store.ledger, 0
    for at in range(inbox.counts.upgrades):
        chosen = inbox.upgrades[at]
        if store.active[chosen]:
            skipped += 1
            continue
        store.active[chosen], upgrade = True, shop.upgrades[chosen]
        spend(ledger, upgrade.cost)
        ledger.recurring += upgrade.recurring
        ledger.capacity += upgrade.capacity
        ledger.satisfaction += upgrade.satisfaction
    return skipped


@stage
def move_satisfaction(terms: Record, ledger: Record, before: float, after: float) -> None:
    if not terms.market_rules and after > 0.0:
        ledger.satisfaction *= 1.0 + (after - before) / after
    ledger.satisfaction = min(max(ledger.satisfaction, 1.0), 100.0)


@stage
def branch_off(shelf: Shelf, scratch: Scratch) -> Shelf:
    """The forecast's copy. It only reads the order book, so that is shared."""
    rows = scratch.forecast
    copy_row(shelf.quantity, rows[0])
    copy_row(shelf.cost, rows[1])
    copy_row(shelf.price, rows[2])
    return Shelf(rows[0], rows[1], rows[2], rows[3])


@stage
def trade(
    shop: Params,
    store: State,
    shelf: Shelf,
    inbox: Inbox,
    scratch: Scratch,
    first: int,
    last: int,
    takings: Record,
) -> None:
    """Open the shop from day `first` to before day `last` of the step. No money moves until `commit`."""
    ledger, social = store.ledger, len(store.buzz) > 0
    footfall = max(0.0, ledger.capacity) * ledger.satisfaction / 100.0
    score = scratch.score if social else scratch.appeal
    cost_of_goods, arrivals = 0.0, 0
    zero_row(shelf.sold)
    for day in range(first, last):
        if social:
            trends.publish(shop, store, ledger.day + day)
            trends.score_today(shop, store, scratch, ledger.day + day)
        cost_of_goods += allocate(shelf, score, footfall, shop.terms.walk_away_score, scratch.score)
        arrivals += orders.receive(shop, store, shelf, scratch, day)
        if social:
            trends.gather_talk(shop, scratch.score, inbox.campaign_budget, day == 0, scratch.by_topic)
            trends.stir(shop, store, scratch.by_topic, ledger.day + day)
    cash_up(shelf, takings)
    takings.cost_of_goods, takings.arrivals = cost_of_goods, arrivals
    takings.expenses = (last - first) * (shop.terms.daily_expense + ledger.recurring)


@stage
def commit(shop: Params, store: State, scratch: Scratch) -> None:
    """Book the committed days, and see whether the episode goes on."""
    terms, ledger, takings = shop.terms, store.ledger, store.takings[0]
    ledger.bank += takings.revenue - takings.expenses
    ledger.profit += takings.revenue - takings.cost_of_goods - takings.expenses
    ledger.revenue += takings.revenue
    ledger.units_sold += takings.units_sold
    ledger.day += terms.commit_days
    orders.prune_arrived(store)
    if terms.market_rules:
        orders.count_in_transit(store, scratch.in_transit)
        prune_sold_out(Shelf(store.quantity, store.cost, store.price, store.sold), scratch.in_transit)
    if ledger.bank < 0.0:
        store.clock.ending = BANKRUPT
    elif ledger.day > terms.horizon_days:
        store.clock.ending = HORIZON


@stage
def close_books(shop: Params, store: State) -> None:
    """Charge a bankrupt for the days not traded, so that quitting never pays, and write the stock down."""
    terms, ledger = shop.terms, store.ledger
    if store.clock.ending == BANKRUPT:
        days_left = max(0, terms.horizon_days - ledger.day + 1)
        ledger.bankruptcy_charge = days_left * (terms.daily_expense + ledger.recurring)
    if terms.market_rules:
        goods = value_of(store.quantity, store.cost)
        for sku in range(len(shop.topic)):
            store.cost[sku] *= terms.salvage_fraction
        for at in range(ledger.pending):
            order = store.orders[at]
            goods += order.quantity * order.price
            order.price *= terms.salvage_fraction
        ledger.profit -= (1.0 - terms.salvage_fraction) * goods


@stage
def reward_forecast(terms: Record, store: State, capital: float, forecast_stock: float) -> None:
    ledger, ahead = store.ledger, store.takings[1]
    ledger.starting_capital = capital
    ledger.ending_capital = ledger.bank + ahead.revenue - ahead.expenses + forecast_stock
    # Recurring costs have already left the bank: the contract counts them twice.
    ledger.difference = ledger.ending_capital - capital - terms.reward_days * ledger.recurring
    store.clock.reward = 0.5 + ledger.difference / capital if capital > 0.0 else 0.5


@stage
def reward_profit(terms: Record, store: State, profit_before: float) -> None:
    """Buying turns cash into goods of equal worth, so net worth moves exactly as profit does."""
    ledger = store.ledger
    ledger.starting_capital = terms.opening_net_worth + profit_before
    ledger.ending_capital = terms.opening_net_worth + ledger.profit
    ledger.difference = ledger.profit - profit_before - ledger.bankruptcy_charge
    store.clock.reward = ledger.difference / terms.opening_net_worth
