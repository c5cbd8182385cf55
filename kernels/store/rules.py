"""The store's reset, step and observation, as docs/store.md describes them."""

from fashionsim.kernels.runtime.drivers import BANKRUPT, HORIZON, RUNNING, Rules
from fashionsim.kernels.runtime.intrinsics import CACHE_LINE, copy_record, prefetch
from fashionsim.kernels.runtime.jit import Features, Floats, Record, stage
from fashionsim.kernels.runtime.simd import LANES, load_lanes, store_part
from fashionsim.kernels.store import demand, drift, inventory
from fashionsim.kernels.store.actions import accept, has_room
from fashionsim.kernels.store.arrays import COMMITTED, FORECAST, LAYOUT, CheckedAction, Params, Scratch, State
from fashionsim.kernels.store.demand import footfall, num_topics
from fashionsim.kernels.store.inventory import count_in_transit
from fashionsim.kernels.store.limits import HISTORY_DAYS

FIGURES = ("profit", "revenue", "units_sold", "bankrupt")
_slots = LAYOUT.slots


@stage
def begin(params: Params, state: State, scratch: Scratch) -> None:
    """Reset one env to its scenario's opening state."""
    copy_record(params.opening_ledger, state.ledger)
    inventory.reset_shelf(params, inventory.live_shelf(state), state.takings[COMMITTED])
    inventory.reset_orders(params, state)
    state.active.fill(False)
    if drift.has_drift(params):
        drift.update_levels(params, state, 0.0)
    if demand.has_social_media(params):
        demand.reset_social_media(params, state, scratch)


@stage
def advance(params: Params, state: State, checked_action: CheckedAction, scratch: Scratch) -> None:
    """Apply the action, simulate one commit window, and set the reward."""
    terms, ledger, shelf = params.terms, state.ledger, inventory.live_shelf(state)
    capital, profit = ledger.bank + state.takings[COMMITTED].stock_value, ledger.profit
    appeal = inventory.total_appeal(shelf)

    state.clock.ignored = checked_action.counts.ignored
    ledger.bank -= inventory.place_orders(params, state, checked_action, scratch)
    inventory.set_prices(params, shelf, checked_action)
    _buy_upgrades(params, state, checked_action)
    _pay_for_campaigns(ledger, checked_action)
    _update_satisfaction(terms, ledger, appeal, inventory.total_appeal(shelf))

    _simulate_window(params, state, checked_action, scratch)
    if terms.forecast:
        _simulate_forecast(params, state, scratch)
    _commit(params, state, scratch)
    if drift.has_drift(params):
        drift.update_levels(params, state, terms.drift_correlation)

    if terms.forecast:
        _reward_forecast(terms, state, capital)
    if state.clock.ending != RUNNING:
        _settle_episode(params, state)
    if not terms.forecast:
        _reward_profit(terms, state, profit)


@stage
def _spend(ledger: Record, amount: float) -> None:
    ledger.bank -= amount
    ledger.profit -= amount


@stage
def _buy_upgrades(params: Params, state: State, checked_action: CheckedAction) -> None:
    ledger = state.ledger
    for at in range(checked_action.counts.upgrades):
        state.active[checked_action.upgrades[at]], upgrade = (
            True,
            params.upgrades[checked_action.upgrades[at]],
        )
        _spend(ledger, upgrade.cost)
        ledger.recurring += upgrade.recurring
        ledger.capacity += upgrade.capacity
        ledger.satisfaction += upgrade.satisfaction


@stage
def _pay_for_campaigns(ledger: Record, checked_action: CheckedAction) -> None:
    for topic in range(len(checked_action.campaign_budget)):
        _spend(ledger, checked_action.campaign_budget[topic])


@stage
def _update_satisfaction(terms: Record, ledger: Record, before: float, after: float) -> None:
    """Under the classic rules, satisfaction follows the change in total appeal that new prices made."""
    if not terms.market_rules and after > 0.0:
        ledger.satisfaction *= 1.0 + (after - before) / after
    ledger.satisfaction = min(max(ledger.satisfaction, 1.0), 100.0)


@stage
def _simulate_window(params: Params, state: State, checked_action: CheckedAction, scratch: Scratch) -> None:
    """Simulate the days of the commit window. No money moves until `_commit`."""
    ledger, shelf, takings = state.ledger, inventory.live_shelf(state), state.takings[COMMITTED]
    shoppers = footfall(ledger.capacity, ledger.satisfaction)
    inventory.reset_sales(shelf, takings)
    for day in range(params.terms.commit_days):
        if demand.has_social_media(params):
            demand.update_attention(params, state, scratch, ledger.day + day)
            demand.read_attention(params, state, ledger.day + day, scratch.by_topic)
            inventory.sell_with_attention(
                params, shelf, shoppers, scratch.by_topic, scratch.sold_today, takings
            )
            demand.word_of_mouth(params, scratch.sold_today, scratch.added_buzz)
            if day == 0:
                demand.add_campaigns(params, checked_action.campaign_budget, scratch.added_buzz)
            demand.update_buzz(params, state, scratch.added_buzz, ledger.day + day)
        else:
            inventory.sell(params, shelf, shoppers, takings)
        inventory.receive(params, shelf, inventory.deliveries_on(scratch, day), takings)
    _total_window(params, ledger, shelf, takings, params.terms.commit_days)


@stage
def _simulate_forecast(params: Params, state: State, scratch: Scratch) -> None:
    """Simulate the forecast reward's extra days on a copy of the shelf."""
    terms, ledger, takings = params.terms, state.ledger, state.takings[FORECAST]
    shelf, shoppers = inventory.forecast_shelf(scratch), footfall(ledger.capacity, ledger.satisfaction)
    inventory.copy_shelf(state, shelf)
    inventory.reset_sales(shelf, takings)
    for day in range(terms.commit_days, terms.reward_days):
        inventory.sell(params, shelf, shoppers, takings)
        inventory.receive(params, shelf, inventory.deliveries_on(scratch, day), takings)
    _total_window(params, ledger, shelf, takings, terms.reward_days - terms.commit_days)


@stage
def _total_window(params: Params, ledger: Record, shelf: inventory.Shelf, takings: Record, days: int) -> None:
    inventory.total_sales(shelf, takings)
    takings.expenses = days * (params.terms.daily_expense + ledger.recurring)


@stage
def _commit(params: Params, state: State, scratch: Scratch) -> None:
    """Book the window's revenue and costs, and decide whether the episode ends."""
    terms, ledger, takings = params.terms, state.ledger, state.takings[COMMITTED]
    ledger.bank += takings.revenue - takings.expenses
    ledger.profit += takings.revenue - takings.cost_of_goods - takings.expenses
    ledger.revenue += takings.revenue
    ledger.units_sold += takings.units_sold
    ledger.day += terms.commit_days
    if terms.market_rules:
        inventory.count_in_transit(state, scratch.in_transit)
        inventory.drop_sold_out(inventory.live_shelf(state), scratch.in_transit)
    if ledger.bank < 0.0:
        state.clock.ending = BANKRUPT
    elif ledger.day > terms.horizon_days:
        state.clock.ending = HORIZON


@stage
def _settle_episode(params: Params, state: State) -> None:
    """Write the goods down, and charge a bankrupt shop for the days left so that quitting never pays."""
    terms, ledger = params.terms, state.ledger
    if state.clock.ending == BANKRUPT:
        days_left = max(0, terms.horizon_days - ledger.day + 1)
        ledger.bankruptcy_charge = days_left * (terms.daily_expense + ledger.recurring)
    if terms.market_rules:
        inventory.write_down_stock(inventory.live_shelf(state), terms.salvage_fraction)
        worth = state.takings[COMMITTED].stock_value + inventory.write_down_orders(
            state, terms.salvage_fraction
        )
        ledger.profit -= (1.0 - terms.salvage_fraction) * worth


@stage
def _reward_forecast(terms: Record, state: State, capital: float) -> None:
    """Set the reward to 0.5 plus the relative change in capital by the end of the forecast."""
    ledger, ahead = state.ledger, state.takings[FORECAST]
    ledger.starting_capital = capital
    ledger.ending_capital = ledger.bank + ahead.revenue - ahead.expenses + ahead.stock_value
    # Recurring costs have already left the bank: the forecast reward counts them twice by definition.
    ledger.difference = ledger.ending_capital - capital - terms.reward_days * ledger.recurring
    state.clock.reward = 0.5 + ledger.difference / capital if capital > 0.0 else 0.5


@stage
def _reward_profit(terms: Record, state: State, profit_before: float) -> None:
    """Set the reward to the step's profit over the opening net worth.

    Buying turns cash into goods of equal value, so net worth changes exactly as profit does.
    """
    ledger = state.ledger
    ledger.starting_capital = terms.opening_net_worth + profit_before
    ledger.ending_capital = terms.opening_net_worth + ledger.profit
    ledger.difference = ledger.profit - profit_before - ledger.bankruptcy_charge
    state.clock.reward = ledger.difference / terms.opening_net_worth


@stage
def observe(params: Params, state: State, scratch: Scratch, row: Features) -> None:
    """Write one env's observation into `row`."""
    ledger, skus, upgrades, topics = state.ledger, len(params.topic), len(state.active), num_topics(params)
    obs = _slots(params, row)
    for at in range(0, skus, LANES):
        # Prefetch the next env's row at the pace at which this one is written.
        for line in range(3):
            prefetch(row, (len(row) + 5 * at) * row.itemsize + line * CACHE_LINE)
        store_part(obs.quantity, at, load_lanes(state.quantity, at))
        store_part(obs.buying_price, at, load_lanes(state.cost, at))
        store_part(obs.selling_price, at, load_lanes(state.price, at))
        store_part(obs.sold, at, load_lanes(state.sold, at))
    count_in_transit(state, obs.in_transit)
    for upgrade in range(upgrades):
        obs.active[upgrade] = state.active[upgrade]
    obs.day[0], obs.bank[0] = ledger.day, ledger.bank
    obs.satisfaction[0], obs.capacity[0] = ledger.satisfaction, ledger.capacity
    obs.daily_expense[0], obs.recurring_cost[0] = params.terms.daily_expense, ledger.recurring
    obs.cumulative_profit[0] = params.terms.opening_profit + ledger.profit
    if topics:
        for age in range(HISTORY_DAYS):
            posts = state.posts[(ledger.day + age) % HISTORY_DAYS]
            for topic in range(topics):
                obs.posts[topic, age] = posts[topic]
    for seller in range(len(obs.price_factor)):
        obs.price_factor[seller] = drift.price_factor(params, state, seller)
        obs.extra_days[seller] = drift.extra_days(params, state, seller)


@stage
def tally(params: Params, state: State, totals: Floats) -> None:
    """Write the episode's totals in the order of `FIGURES`."""
    ledger = state.ledger
    totals[0] = ledger.profit - ledger.bankruptcy_charge
    totals[1], totals[2], totals[3] = ledger.revenue, ledger.units_sold, state.clock.ending == BANKRUPT


@stage
def refresh(params: Params, state: State) -> None:
    """Recompute the derived arrays after a snapshot is restored."""
    inventory.update_appeal(params, inventory.live_shelf(state))


RULES = Rules("store", LAYOUT, FIGURES, begin, accept, advance, observe, tally, has_room, refresh)
