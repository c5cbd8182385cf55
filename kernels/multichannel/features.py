"""The observation as one row of numbers."""

from typing import Any, NamedTuple

from fashionsim.kernels.jit import Features, Ints, Record, stage
from fashionsim.kernels.multichannel.layout import BUDGET, LUXURY, RECENT_DAYS, Known, Shop, Store
from fashionsim.kernels.views import columns

SCALARS = 5
AGES = 5
"""Pending units show by days since ordering, from 1. The last column has that many or more."""


class View(NamedTuple):
    """The features, in the order of the row."""

    day: Any
    cash: Any
    disruption_active: Any
    disruption_severity: Any
    market_confidence: Any
    inventory: Features  # (products,), and so are all but the last
    pending: Features
    recent_demand_luxury: Features
    recent_demand_budget: Features
    average_demand: Features
    recent_stockouts: Features
    prices_luxury: Features
    prices_budget: Features
    reserved_luxury: Features
    reserved_budget: Features
    goodwill: Features
    pending_by_age: Features  # (products, AGES)


@stage
def split(shop: Known | Shop, obs: Features) -> View:
    n = len(shop.unit_cost)
    return View(
        columns(obs, 0, ()),
        columns(obs, 1, ()),
        columns(obs, 2, ()),
        columns(obs, 3, ()),
        columns(obs, 4, ()),
        columns(obs, SCALARS + 0 * n, (n,)),
        columns(obs, SCALARS + 1 * n, (n,)),
        columns(obs, SCALARS + 2 * n, (n,)),
        columns(obs, SCALARS + 3 * n, (n,)),
        columns(obs, SCALARS + 4 * n, (n,)),
        columns(obs, SCALARS + 5 * n, (n,)),
        columns(obs, SCALARS + 6 * n, (n,)),
        columns(obs, SCALARS + 7 * n, (n,)),
        columns(obs, SCALARS + 8 * n, (n,)),
        columns(obs, SCALARS + 9 * n, (n,)),
        columns(obs, SCALARS + 10 * n, (n,)),
        columns(obs, SCALARS + 11 * n, (n, AGES)),
    )


@stage
def observe(shop: Shop, store: Store, scratch: Any, row: Features) -> None:
    view, ledger, day = split(shop, row), store.ledger, store.clock.step
    row[0] = day
    row[1] = ledger.cash
    row[2] = ledger.disruption_count > 0
    row[3] = worst_severity(store.disruptions, ledger.disruption_count)
    row[4] = market_confidence(day, shop.terms.horizon)
    for product in range(len(store.inventory)):
        view.inventory[product] = store.inventory[product]
        view.pending[product] = store.pending[product]
        view.recent_demand_luxury[product] = recent_mean(store.recent_demand, product, LUXURY, day)
        view.recent_demand_budget[product] = recent_mean(store.recent_demand, product, BUDGET, day)
        view.average_demand[product] = average_demand(store, product, day)
        view.recent_stockouts[product] = store.stockout_days[product]
        view.prices_luxury[product] = store.price[product, LUXURY]
        view.prices_budget[product] = store.price[product, BUDGET]
        view.reserved_luxury[product] = store.reserved[product, LUXURY]
        view.reserved_budget[product] = store.reserved[product, BUDGET]
        view.goodwill[product] = store.goodwill[product]
        for age in range(AGES):
            view.pending_by_age[product, age] = 0.0
    for index in range(ledger.order_count):
        order = store.orders[index]
        view.pending_by_age[order.product, min(day - order.placed, AGES) - 1] += order.quantity


# The typed observation calls these too, in full precision and with a slice for `product`.


@stage
def recent_mean(history: Ints, product: Any, segment: int, day: int) -> Any:
    total = 0.0
    for slot in range(RECENT_DAYS):
        total = total + history[product, segment, slot]
    return total / min(max(day, 1), RECENT_DAYS)


@stage
def average_demand(store: Store, product: Any, day: int) -> Any:
    sold = store.sold[product, LUXURY] + store.sold[product, BUDGET]
    return (sold + store.lost[product, LUXURY] + store.lost[product, BUDGET]) / max(day, 1)


@stage
def worst_severity(events: Record, count: int) -> float:
    worst = 0.0
    for index in range(count):
        worst = max(worst, events[index].severity)
    return worst


@stage
def market_confidence(day: int, horizon: int) -> float:
    return 0.9 - 0.3 * day / horizon
