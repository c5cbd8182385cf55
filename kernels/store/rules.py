"""One step of one store, as docs/store.md and docs/fashion.md tell it."""

from fashionsim.kernels.runtime.drivers import BANKRUPT, HORIZON, RUNNING, Rules
from fashionsim.kernels.runtime.intrinsics import CACHE_LINE, copy_record, prefetch
from fashionsim.kernels.runtime.jit import Features, Floats, Record, stage
from fashionsim.kernels.runtime.simd import LANES, load_lanes, store_part
from fashionsim.kernels.store import demand, inventory
from fashionsim.kernels.store.actions import accept, has_room
from fashionsim.kernels.store.arrays import COMMITTED, FORECAST, LAYOUT, CheckedAction, Params, Scratch, State
from fashionsim.kernels.store.demand import footfall, topics_of
from fashionsim.kernels.store.inventory import count_in_transit
from fashionsim.kernels.store.limits import HISTORY_DAYS

# -- The observation as one row of numbers, and the episode's totals.


FIGURES = ("profit", "revenue", "units_sold", "bankrupt")
_slots = LAYOUT.slots


@stage
def observe(shop: Params, store: State, scratch: Scratch, row: Features) -> None:
    ledger, skus, upgrades, topics = store.ledger, len(shop.topic), len(store.active), topics_of(shop)
    seen = _slots(shop, row)
    for at in range(0, skus, LANES):
        # The next env's row, at the pace at which this one is written.
        for line in range(3):
            prefetch(row, (len(row) + 5 * at) * row.itemsize + line * CACHE_LINE)
        store_part(seen.quantity, at, load_lanes(store.quantity, at))
        store_part(seen.buying_price, at, load_lanes(store.cost, at))
        store_part(seen.selling_price, at, load_lanes(store.price, at))
        store_part(seen.sold, at, load_lanes(store.sold, at))
    count_in_transit(store, seen.in_transit)
    for upgrade in range(upgrades):
        seen.active[upgrade] = store.active[upgrade]
    seen.day[0], seen.bank[0] = ledger.day, ledger.bank
    seen.satisfaction[0], seen.capacity[0] = ledger.satisfaction, ledger.capacity
    seen.daily_expense[0], seen.recurring_cost[0] = shop.terms.daily_expense, ledger.recurring
    seen.cumulative_profit[0] = shop.terms.opening_profit + ledger.profit
    if topics:
        for age in range(HISTORY_DAYS):
            posts = store.posts[(ledger.day + age) % HISTORY_DAYS]
            for topic in range(topics):
                seen.posts[topic, age] = posts[topic]


@stage
def tally(shop: Params, store: State, totals: Floats) -> None:
    ledger = store.ledger
    totals[0] = ledger.profit - ledger.bankruptcy_charge
    totals[1], totals[2], totals[3] = ledger.revenue, ledger.units_sold, store.clock.ending == BANKRUPT


@stage
def advance(shop: Params, store: State, checked_action: CheckedAction, scratch: Scratch) -> None:
    terms, ledger, goods = shop.terms, store.ledger, inventory.live(store)
    capital, profit = ledger.bank + store.takings[COMMITTED].stock_value, ledger.profit
    appeal = inventory.total_appeal(goods)

    store.clock.ignored = checked_action.counts.ignored
    ledger.bank -= inventory.place(shop, store, checked_action, scratch)
    inventory.set_prices(shop, goods, checked_action)
    buy_upgrades(shop, store, checked_action)
    pay_for_campaigns(ledger, checked_action)
    move_satisfaction(terms, ledger, appeal, inventory.total_appeal(goods))

    trade(shop, store, checked_action, scratch)
    if terms.forecast:
        look_ahead(shop, store, scratch)
    commit(shop, store, scratch)

    if terms.forecast:
        reward_forecast(terms, store, capital)
    if store.clock.ending != RUNNING:
        close_books(shop, store)
    if not terms.forecast:
        reward_profit(terms, store, profit)


@stage
def spend(ledger: Record, amount: float) -> None:
    ledger.bank -= amount
    ledger.profit -= amount


@stage
def buy_upgrades(shop: Params, store: State, checked_action: CheckedAction) -> None:
    ledger = store.ledger
    for at in range(checked_action.counts.upgrades):
        store.active[checked_action.upgrades[at]], upgrade = True, shop.upgrades[checked_action.upgrades[at]]
        spend(ledger, upgrade.cost)
        ledger.recurring += upgrade.recurring
        ledger.capacity += upgrade.capacity
        ledger.satisfaction += upgrade.satisfaction


@stage
def pay_for_campaigns(ledger: Record, checked_action: CheckedAction) -> None:
    for topic in range(len(checked_action.campaign_budget)):
        spend(ledger, checked_action.campaign_budget[topic])


@stage
def move_satisfaction(terms: Record, ledger: Record, before: float, after: float) -> None:
    if not terms.market_rules and after > 0.0:
        ledger.satisfaction *= 1.0 + (after - before) / after
    ledger.satisfaction = min(max(ledger.satisfaction, 1.0), 100.0)


@stage
def trade(shop: Params, store: State, checked_action: CheckedAction, scratch: Scratch) -> None:
    """The days that are kept. No money moves until `commit`."""
    ledger, goods, takings = store.ledger, inventory.live(store), store.takings[COMMITTED]
    shoppers = footfall(ledger.capacity, ledger.satisfaction)
    inventory.open_till(goods, takings)
    for day in range(shop.terms.commit_days):
        if demand.followed(shop):
            demand.publish(shop, store, scratch, ledger.day + day)
            demand.todays_attention(shop, store, ledger.day + day, scratch.by_topic)
            inventory.sell_in_fashion(shop, goods, shoppers, scratch.by_topic, scratch.sold_today, takings)
            demand.talk_of_sales(shop, scratch.sold_today, scratch.talk)
            if day == 0:
                demand.add_campaigns(shop, checked_action.campaign_budget, scratch.talk)
            demand.stir(shop, store, scratch.talk, ledger.day + day)
        else:
            inventory.sell(shop, goods, shoppers, takings)
        inventory.receive(shop, goods, inventory.due_on(scratch, day), takings)
    cash_up(shop, ledger, goods, takings, shop.terms.commit_days)


@stage
def look_ahead(shop: Params, store: State, scratch: Scratch) -> None:
    """The forecast's days, on a copy of the shelf. A shop with social media has no forecast."""
    terms, ledger, takings = shop.terms, store.ledger, store.takings[FORECAST]
    goods, shoppers = inventory.spare(scratch), footfall(ledger.capacity, ledger.satisfaction)
    inventory.copy_over(store, goods)
    inventory.open_till(goods, takings)
    for day in range(terms.commit_days, terms.reward_days):
        inventory.sell(shop, goods, shoppers, takings)
        inventory.receive(shop, goods, inventory.due_on(scratch, day), takings)
    cash_up(shop, ledger, goods, takings, terms.reward_days - terms.commit_days)


@stage
def cash_up(shop: Params, ledger: Record, goods: inventory.Shelf, takings: Record, days: int) -> None:
    inventory.close_till(goods, takings)
    takings.expenses = days * (shop.terms.daily_expense + ledger.recurring)


@stage
def commit(shop: Params, store: State, scratch: Scratch) -> None:
    """Book the days that are kept, and see whether the episode goes on."""
    terms, ledger, takings = shop.terms, store.ledger, store.takings[COMMITTED]
    ledger.bank += takings.revenue - takings.expenses
    ledger.profit += takings.revenue - takings.cost_of_goods - takings.expenses
    ledger.revenue += takings.revenue
    ledger.units_sold += takings.units_sold
    ledger.day += terms.commit_days
    if terms.market_rules:
        inventory.count_in_transit(store, scratch.in_transit)
        inventory.drop_sold_out(inventory.live(store), scratch.in_transit)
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
        inventory.write_down_stock(inventory.live(store), terms.salvage_fraction)
        worth = store.takings[COMMITTED].stock_value + inventory.write_down_orders(
            store, terms.salvage_fraction
        )
        ledger.profit -= (1.0 - terms.salvage_fraction) * worth


@stage
def reward_forecast(terms: Record, store: State, capital: float) -> None:
    ledger, ahead = store.ledger, store.takings[FORECAST]
    ledger.starting_capital = capital
    ledger.ending_capital = ledger.bank + ahead.revenue - ahead.expenses + ahead.stock_value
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


@stage
def begin(shop: Params, store: State, scratch: Scratch) -> None:
    copy_record(shop.opening_ledger, store.ledger)
    inventory.stock_up(shop, inventory.live(store), store.takings[COMMITTED])
    inventory.open_book(shop, store)
    store.active.fill(False)
    if demand.followed(shop):
        demand.open_season(shop, store, scratch)


@stage
def refresh(shop: Params, store: State) -> None:
    inventory.appraise(shop, inventory.live(store))


RULES = Rules("store", LAYOUT, FIGURES, begin, accept, advance, observe, tally, has_room, refresh)
