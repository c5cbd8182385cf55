"""From scenarios to the read-only arrays that the kernels and policies take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.arrays import record, stack
from fashionsim.core.errors import InputError
from fashionsim.kernels.runtime.simd import padded
from fashionsim.kernels.store.arrays import (
    LEDGER,
    MARKET_MARGIN_FLOOR,
    OFFER,
    ORDER,
    SOCIAL,
    TERMS,
    UPGRADE,
    Params,
    PublicParams,
)
from fashionsim.social_media.settings import SocialSettings
from fashionsim.store.scenario import SELLERS, Behavior, Scenario

ETA_WEIGHTS: dict[Behavior, dict[int, int]] = {
    "overcommits": {0: 2, 1: 4, 2: 5},
    "strict": {0: 11},
    "undercommits": {-2: 5, -1: 4, 0: 2},
    "variable": {-1: 2, 0: 4, 1: 3, 2: 2},
}
"""Days past the quote, in elevenths."""
CLASSIC_MARGIN_WEIGHT = 3.0


def build_params(scenarios: Sequence[Scenario]) -> tuple[Params, PublicParams]:
    shapes = [(len(each.products), len(each.upgrades), len(each.topics)) for each in scenarios]
    for scenario, shape in zip(scenarios, shapes, strict=True):
        if shape != shapes[0]:
            raise InputError(
                f"tasks in one batch need the same numbers of products, upgrades and topics: "
                f"{scenarios[0].name} has {shapes[0]} and {scenario.name} has {shape}"
            )
    params = [_params(scenario) for scenario in scenarios]
    return stack(params), stack([_known(each) for each in params])


def _params(scenario: Scenario) -> Params:
    skus = {name: sku for sku, name in enumerate(scenario.products)}
    topics = {name: number for number, name in enumerate(scenario.topics)}
    demand, cheapest = np.zeros((2, padded(len(skus))))
    stock = np.zeros((3, len(demand)))
    offers = np.zeros((len(skus), len(SELLERS)), OFFER)
    offer = offers["price"]
    topic = np.full(len(skus), len(topics), np.int32)
    for sku, listed in enumerate(scenario.market):
        demand[sku], topic[sku] = listed.demand_score, topics.get(listed.category, 0)
        for seller, (price, days) in listed.offers.items():
            offers[sku, SELLERS.index(seller)] = price, days
    for row in scenario.stock:
        sku = skus[row.product_name]
        stock[:, sku] = row.quantity_on_hand, row.buying_price_inr, row.selling_price_inr
        demand[sku], cheapest[sku] = row.demand_score, row.buying_price_inr
    for order in scenario.pending_orders:
        sku = skus[order.product_name]
        cheapest[sku] = cheapest[sku] or order.buy_price_inr
    offered = np.flatnonzero(offer.any(axis=1))
    cheapest[offered] = np.where(offer > 0, offer, np.inf).min(axis=1)[offered]

    habits = [ETA_WEIGHTS[seller.timeline_behavior] for seller in scenario.sellers]
    upgrades = [
        (
            each.cost_inr,
            each.recurring_cost_inr,
            each.customer_satisfaction_delta,
            each.order_processing_capacity_delta,
        )
        for each in scenario.upgrades
    ]
    opening, replay = scenario.store, _replay(scenario)
    orders = [
        record(
            ORDER,
            quantity=order.quantity,
            price=order.buy_price_inr,
            sku=skus[order.product_name],
            due_day=opening.day + order.days_remaining,
            number=-1 - place,
            seller=SELLERS.index(order.seller_name),
        )
        for place, order in enumerate(scenario.pending_orders)
    ]
    return Params(
        terms=_terms(scenario),
        social=_social(scenario.settings.social, replay.shape[1]),
        demand=demand,
        cheapest=cheapest,
        offers=offers.ravel(),
        eta_offsets=np.array([np.repeat(list(each), list(each.values())) for each in habits]).ravel(),
        upgrades=np.array(upgrades, UPGRADE),
        topic=topic,
        replay=replay,
        opening_shelf=stock,
        opening_ledger=record(
            LEDGER,
            bank=opening.bank_balance_inr,
            satisfaction=opening.customer_satisfaction,
            capacity=opening.order_processing_capacity,
            day=opening.day,
            pending=len(orders),
        ),
        opening_orders=np.array(orders, ORDER),
    )


def _terms(scenario: Scenario) -> NDArray[Any]:
    settings, market = scenario.settings, scenario.settings.rules == "market"
    goods = sum(row.quantity_on_hand * row.buying_price_inr for row in scenario.stock)
    goods += sum(order.quantity * order.buy_price_inr for order in scenario.pending_orders)
    return record(
        TERMS,
        daily_expense=scenario.store.current_daily_expense_inr,
        new_item_markup=settings.new_item_markup,
        margin_weight=settings.margin_weight if market else CLASSIC_MARGIN_WEIGHT,
        margin_floor=MARKET_MARGIN_FLOOR if market else -np.inf,
        walk_away_score=settings.walk_away_score if market else 0.0,
        salvage_fraction=settings.salvage_fraction if market else 1.0,
        opening_net_worth=scenario.store.bank_balance_inr + goods,
        opening_profit=scenario.store.cumulative_profit_inr,
        horizon_days=settings.horizon_days,
        commit_days=settings.commit_days,
        reward_days=settings.lookahead_days if settings.reward == "forecast" else settings.commit_days,
        market_rules=market,
        forecast=settings.reward == "forecast",
    )


def _social(settings: SocialSettings | None, replay_days: int) -> NDArray[Any]:
    if settings is None:
        return record(SOCIAL)
    # A record's `base` is NumPy's own attribute.
    rates = settings.model_dump(include=set(SOCIAL.names or ()))
    return record(SOCIAL, **rates, base_buzz=settings.base, replay_days=replay_days)


def _replay(scenario: Scenario) -> NDArray[np.float64]:
    curves = scenario.replay.curves if scenario.replay and scenario.topics else {}
    replay = np.full((len(scenario.topics), max(map(len, curves.values()), default=0)), -1.0)
    for number, topic in enumerate(scenario.topics):
        replay[number] = curves.get(topic, -1.0)
    return replay


def _known(shop: Params) -> PublicParams:
    skus, topics, terms = len(shop.topic), len(shop.replay), shop.terms
    offers = shop.offers.reshape(skus, len(SELLERS))
    offer, quoted, offsets = offers["price"], offers["quoted"], shop.eta_offsets.reshape(len(SELLERS), -1)
    carried = offer > 0
    mean_eta = np.maximum(1, quoted[:, :, None] + offsets).mean(axis=2) * carried
    lowest = offer == shop.cheapest[:skus, None]
    return PublicParams(
        demand_score=shop.demand[:skus],
        offer_price=offer,
        quoted_eta=quoted,
        mean_eta=mean_eta,
        cheapest_seller=np.where(carried.any(axis=1), np.where(lowest, mean_eta, np.inf).argmin(axis=1), -1),
        fastest_seller=np.where(carried.any(axis=1), np.where(carried, mean_eta, np.inf).argmin(axis=1), -1),
        reference_cost=shop.cheapest[:skus],
        topic=np.where(shop.topic < topics, shop.topic, -1).astype(np.int64),
        topic_size=np.bincount(shop.topic, minlength=topics)[:topics],
        upgrade_cost=shop.upgrades["cost"],
        upgrade_recurring_cost=shop.upgrades["recurring"],
        upgrade_satisfaction=shop.upgrades["satisfaction"],
        upgrade_capacity=shop.upgrades["capacity"],
        horizon_days=terms["horizon_days"],
        commit_days=terms["commit_days"],
        market_rules=terms["market_rules"],
        new_item_markup=terms["new_item_markup"],
        margin_weight=terms["margin_weight"],
        walk_away_score=terms["walk_away_score"],
        salvage_fraction=terms["salvage_fraction"],
        lag_days=shop.social["lag_days"],
        posts_per_day=shop.social["posts_per_day"],
    )
