"""From tasks to the kernels' arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fashionsim.batch.arrays import zeros
from fashionsim.kernels.episodes import CLOCK
from fashionsim.kernels.jit import Floats
from fashionsim.kernels.multichannel import layout
from fashionsim.kernels.multichannel.features import AGES, SCALARS, View
from fashionsim.kernels.multichannel.layout import Action, Inbox, Known, Shop, Store
from fashionsim.multichannel.scenario import DISRUPTION_KINDS, Product, Scenario


def shop_of(scenarios: Sequence[Scenario]) -> Shop:
    def each(read: Callable[[Scenario, Product], Any]) -> Floats:
        return np.array(
            [[read(task, product) for product in task.products] for task in scenarios], np.float64
        )

    terms = zeros(len(scenarios), layout.TERMS)
    kinds = zeros((len(scenarios), len(DISRUPTION_KINDS)), np.int32)
    for row, codes, task in zip(terms, kinds, scenarios, strict=True):
        row.opening_cash, row.cash_floor, row.horizon = task.cash, task.cash_floor, task.horizon
        row.stockout_penalty, row.order_fee = task.stockout_penalty, task.order_fee
        row.reliability, row.disruption_rate = task.reliability, task.disruption_rate
        row.baseline_profit, row.most_holding_cost = task.target_profit, task.most_holding_cost
        row.bundle, row.rewards_profit = task.bundle, task.reward == "profit"
        row.kind_count = len(task.disruption_kinds)
        codes[: row.kind_count] = [DISRUPTION_KINDS.index(kind) for kind in task.disruption_kinds]
    return Shop(
        terms=terms,
        disruption_kinds=kinds,
        unit_cost=each(lambda _, product: product.cost),
        holding_cost=each(lambda _, product: product.holding_cost),
        max_inventory=each(lambda _, product: product.max_inventory),
        min_price=each(lambda _, product: product.bounds[0]),
        max_price=each(lambda _, product: product.bounds[1]),
        opening_price=each(lambda _, product: product.prices),
        lead_mean=each(lambda task, product: task.lead_of(product)[0]),
        lead_spread=each(lambda task, product: task.lead_of(product)[1]),
        opening_stock=each(lambda _, product: product.stock),
        base_demand=each(lambda _, product: product.demands),
        elasticity=each(lambda _, product: product.elasticity),
    )


def known_of(shop: Shop) -> Known:
    return Known._make(
        getattr(shop, name) if name in Shop._fields else np.array(shop.terms[name]) for name in Known._fields
    )


def feature_names(products: Sequence[str]) -> tuple[str, ...]:
    by_product = (f"{field}[{product}]" for field in View._fields[SCALARS:-1] for product in products)
    by_age = (f"{View._fields[-1]}[{product},{age + 1}]" for product in products for age in range(AGES))
    return (*View._fields[:SCALARS], *by_product, *by_age)


def new_store(products: int, order_room: int) -> Store:
    one, pair = (1, products), (1, products, 2)
    return Store(
        clock=zeros(1, CLOCK),
        ledger=zeros(1, layout.LEDGER),
        inventory=zeros(one),
        pending=zeros(one),
        reserved=zeros(pair),
        price=zeros(pair),
        priced_demand=zeros(pair),
        goodwill=zeros(one),
        recent_demand=zeros((*pair, layout.RECENT_DAYS), np.int32),
        sold=zeros(pair),
        lost=zeros(pair),
        stockout_days=zeros(one, np.int32),
        refused=zeros(one, np.uint8),
        orders=zeros((1, order_room), layout.PENDING_ORDER),
        disruptions=zeros((1, layout.LONGEST_DISRUPTION), layout.DISRUPTION),
    )


def new_action(products: int) -> Action:
    one, pair = (1, products), (1, products, 2)
    return Action(zeros(one, np.int32), zeros(one), zeros(pair), zeros(pair, np.int32))


def new_inbox(entry_room: int) -> Inbox:
    return Inbox(zeros((1, 1), np.int32), zeros((1, entry_room), layout.ENTRY))
