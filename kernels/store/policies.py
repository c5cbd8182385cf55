"""The store's rule-based policies. Each maps one observation row to an action.

`restock` is the heuristic for the classic rules. `follow_sales` and `follow_posts` are for the market rules:
they price and order alike, and differ in how they estimate attention.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.intrinsics import columns, index, lowest_bit
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import (
    LANE_NUMBERS,
    LANES,
    WORD,
    Lanes,
    as_feature,
    broadcast,
    filled_bits,
    floor,
    lane_sum,
    load_lanes,
    load_part,
    maximum,
    minimum,
    padded,
    pick,
    store_part,
    where,
)
from fashionsim.kernels.store.arrays import MARKET_MARGIN_FLOOR, SELLERS, Action, Observation, PublicParams
from fashionsim.kernels.store.demand import appeal_of, ceiling_margin, footfall, price_at
from fashionsim.kernels.store.drift import follow_quotes
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_BUDGET, MAX_PRICE, MAX_QUANTITY, MIN_PRICE

_ORDER_CHANCE, _REPRICE_CHANCE, _SPEND_CHANCE = 0.1, 0.1, 0.02
_SAFETY_DAYS = 2.0


@stage
def act_at_random(
    obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Order a tenth of the products, reprice another tenth, and now and then buy an upgrade or a campaign.

    On average the orders add up to one window's footfall.
    """
    skus = len(obs.quantity)
    largest = min(
        2.0 * observed_footfall(obs) * params.commit_days / (_ORDER_CHANCE * skus), MAX_QUANTITY - 1.0
    )
    for sku in range(skus):
        draw = luck.uniform(draws, sku)
        if draw < _ORDER_CHANCE:
            action.order_quantity[sku] = 1 + int(largest * draw / _ORDER_CHANCE)
            action.seller[sku] = int(SELLERS * luck.uniform(draws, skus + sku))
        elif draw > 1.0 - _REPRICE_CHANCE and obs.selling_price[sku] > 0.0:
            factor = 0.9 + 0.2 * (1.0 - draw) / _REPRICE_CHANCE
            action.price[sku] = clip_price(factor * float(obs.selling_price[sku]))
    for upgrade in range(len(obs.active)):
        action.activate[upgrade] = luck.uniform(draws, 2 * skus + upgrade) < _SPEND_CHANCE
    for topic in range(len(action.campaign_budget)):
        draw = luck.uniform(draws, 2 * skus + len(obs.active) + topic)
        if draw < _SPEND_CHANCE:
            action.campaign_budget[topic] = min(float(obs.daily_expense) * draw / _SPEND_CHANCE, MAX_BUDGET)


@stage
def restock(obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: luck.Key) -> None:
    """Keep every profitable row stocked from its cheapest seller, at today's prices.

    `memory` is scratch space for one score per product.
    """
    skus, total, earnings = len(obs.quantity), 0.0, 0.0
    for at in range(0, skus, WORD):
        rows = filled_bits(obs.selling_price, at)
        while rows:
            sku = index(at + lowest_bit(rows))
            rows &= rows - 1
            price, cost = float(obs.selling_price[sku]), params.reference_cost[sku]
            memory[sku] = score = appeal_of(
                params.demand_score[sku], cost, price, params.margin_weight, -np.inf
            )
            total += score
            earnings += score * (price - cost)
    if total == 0.0:
        _stock_empty_shop(obs, params, action, memory)
        follow_quotes(obs, params, action)
        return

    days_left = params.horizon_days + 1.0 - float(obs.day)
    share, bill = observed_footfall(obs) / total, 0.0
    for at in range(0, skus, WORD):
        rows = filled_bits(obs.selling_price, at)
        while rows:
            sku = index(at + lowest_bit(rows))
            rows &= rows - 1
            seller, cost = params.cheapest_seller[sku], params.reference_cost[sku]
            if seller >= 0 and obs.selling_price[sku] > cost:
                eta = params.mean_eta[sku, index(seller)]
                cover = min(eta + params.commit_days + _SAFETY_DAYS, days_left + _SAFETY_DAYS)
                daily = memory[sku] * share
                short = shortfall(daily * cover, inventory_position(obs, sku), daily * eta)
                if eta < days_left:
                    bill += write_order(action, sku, seller, short, cost)
    _buy_best_upgrade(obs, params, action, earnings / total, _fit_orders_to_cash(obs, params, action, bill))
    follow_quotes(obs, params, action)


@stage
def _stock_empty_shop(obs: Observation, params: PublicParams, action: Action, scores: Floats) -> None:
    """When nothing can sell, order a week's supply of each new product that sells at the usual markup."""
    total, bill = 0.0, 0.0
    for sku in range(len(obs.quantity)):
        cost, scores[sku] = params.reference_cost[sku], 0.0
        if params.cheapest_seller[sku] >= 0 and obs.selling_price[sku] == 0.0:
            price = cost * params.new_item_markup
            scores[sku] = appeal_of(params.demand_score[sku], cost, price, params.margin_weight, -np.inf)
            total += scores[sku]
    for sku in range(len(obs.quantity)):
        if scores[sku] > 0.0:
            short = 7.0 * observed_footfall(obs) * scores[sku] / total - float(obs.in_transit[sku])
            bill += write_order(action, sku, params.cheapest_seller[sku], short, params.reference_cost[sku])
    _fit_orders_to_cash(obs, params, action, bill)


@stage
def observed_footfall(obs: Observation) -> float:
    return float(footfall(float(obs.capacity), float(obs.satisfaction)))


@stage
def daily_expenses(obs: Observation) -> float:
    return float(obs.daily_expense) + float(obs.recurring_cost)


@stage
def spare_cash(obs: Observation, days: float) -> float:
    """Return what can be spent with no risk of bankruptcy for `days`, even if nothing sells."""
    return float(float(obs.bank) - days * daily_expenses(obs))


@stage
def clip_price(price: Lanes) -> Lanes:
    return minimum(maximum(price, MIN_PRICE), MAX_PRICE)


@stage
def inventory_position(obs: Observation, sku: int) -> float:
    return float(obs.quantity[sku]) + float(obs.in_transit[sku])


@stage
def write_order(action: Action, sku: int, seller: int, units: float, cost: float) -> float:
    """Order the whole part of `units`. Returns the bill."""
    quantity = int(min(max(units, 0.0), MAX_QUANTITY))
    action.order_quantity[sku], action.seller[sku] = quantity, seller
    return quantity * cost


@stage
def _fit_orders_to_cash(obs: Observation, params: PublicParams, action: Action, bill: float) -> float:
    """Cut the orders back, the last products first, until they are affordable. Returns the cash left."""
    cash = spare_cash(obs, params.commit_days)
    if bill <= cash:
        return cash - bill
    for sku in range(len(action.seller)):
        units, seller = action.order_quantity[sku], action.seller[sku]
        if units:
            cost = params.offer_price[sku, seller]
            cash -= write_order(action, sku, seller, min(units, cash / cost), cost)
    return cash


@stage
def extra_shoppers(
    capacity: float, satisfaction: float, more_capacity: float, more_satisfaction: float
) -> float:
    """Return what an upgrade adds to a day's footfall."""
    after = footfall(capacity + more_capacity, min(satisfaction + more_satisfaction, 100.0))
    return float(after - footfall(capacity, satisfaction))


@stage
def _buy_best_upgrade(
    obs: Observation, params: PublicParams, action: Action, per_shopper: float, cash: float
) -> None:
    """Activate the upgrade that gains most by the horizon, if one gains and is affordable."""
    days_left, capacity = params.horizon_days + 1.0 - float(obs.day), float(obs.capacity)
    best, best_gain = -1, 0.0
    for upgrade in range(len(obs.active)):
        extra = extra_shoppers(
            capacity,
            float(obs.satisfaction),
            params.upgrade_capacity[upgrade],
            params.upgrade_satisfaction[upgrade],
        )
        cost, upkeep = params.upgrade_cost[upgrade], params.upgrade_recurring_cost[upgrade]
        gain = days_left * (extra * per_shopper - upkeep) - cost
        if gain > best_gain and not obs.active[upgrade] and cost + params.commit_days * upkeep < cash:
            best, best_gain = upgrade, gain
    if best >= 0:
        action.activate[best] = True


class Tuning(NamedTuple):
    """The hyperparameters of a market policy, which are the first entries of its memory."""

    margin_share: float
    """The margin, as a share of the one at which a product stops selling."""
    safety_days: float
    """The days of sales held beyond what is needed until the next delivery."""
    closing_days: float
    """The days of sales stocked beyond the season's end. A negative number sells out early."""
    recency: float
    """The weight of the newest value in the exponential smoothing of attention."""
    reversion: float
    """How far attention is expected to move back to `usual_attention`."""
    usual_attention: float
    rush_days: float
    """The days of sales that must be at risk before the fastest seller is used."""


class Rates(NamedTuple):
    """The expected units sold a day, within the next `lag_days` and after them."""

    soon: Lanes
    later: Lanes


_SETTINGS, _ROWS_BY_TOPIC, _WEIGHTS = len(Tuning._fields), 4, padded(HISTORY_DAYS)


def opening_memory(tuning: Tuning, topics: int) -> Floats:
    """Return a market policy's memory: `tuning`, scratch rows by topic, and smoothing weights by day.

    The scratch rows have an extra entry for products with no topic. The smoothed level starts at the oldest
    day's posts, and each later day moves it by `recency` of the gap.
    """
    weights = np.zeros(_WEIGHTS)
    weights[:HISTORY_DAYS] = (1.0 - tuning.recency) ** np.arange(HISTORY_DAYS)[::-1]
    weights[1:] *= tuning.recency
    return np.concatenate([tuning, np.zeros(_ROWS_BY_TOPIC * (topics + 1)), weights])


@stage
def follow_sales(
    obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Estimate each topic's attention from the last window's sales of its stocked rows."""
    tuning, soon, later, sold, appeal = _unpack(memory, params)
    for topic in range(len(sold)):
        sold[topic] = appeal[topic] = 0.0
    served = 0.0
    for sku in range(len(params.topic)):
        served += obs.sold[sku]
        # A row that sold out says only that demand was at least that much.
        if obs.quantity[sku] > 0.0:
            price, topic = float(obs.selling_price[sku]), params.topic[sku]
            sold[topic] += obs.sold[sku]
            appeal[topic] += _appeal(params, sku, price)
    walked_away = observed_footfall(obs) * params.commit_days - served
    for topic in range(len(params.topic_size)):
        if soon[topic] == 0.0:
            soon[topic] = tuning.usual_attention
        if sold[topic] > 0.0 and appeal[topic] > 0.0 and walked_away > 0.0 and params.walk_away_score > 0.0:
            attention = sold[topic] / appeal[topic] * params.walk_away_score / walked_away
            soon[topic] += tuning.recency * (attention - soon[topic])
        later[topic] = soon[topic] + tuning.reversion * (tuning.usual_attention - soon[topic])
    _price_and_order(obs, params, action, tuning, soon, later)


@stage
def follow_posts(
    obs: Observation, params: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Estimate attention from the posts, whose last `lag_days` reveal the next `lag_days` of attention."""
    tuning, soon, later, _, _ = _unpack(memory, params)
    shown, per_post = min(max(params.lag_days, 1), HISTORY_DAYS), 1.0 / max(params.posts_per_day, 1e-9)
    ages, weights = load_lanes(LANE_NUMBERS, 0), memory[len(memory) - _WEIGHTS :]
    for topic in range(len(params.topic_size)):
        recent, smoothed = broadcast(0.0), broadcast(0.0)
        for at in range(0, HISTORY_DAYS, LANES):
            posts = load_part(obs.posts[topic], at)
            recent += where(ages + at >= HISTORY_DAYS - shown, posts, 0.0)
            smoothed += posts * load_lanes(weights, at)
        soon[topic], level = lane_sum(recent) / shown * per_post, lane_sum(smoothed) * per_post
        later[topic] = level + tuning.reversion * (tuning.usual_attention - level)
    _price_and_order(obs, params, action, tuning, soon, later)


@stage
def _price_and_order(
    obs: Observation, params: PublicParams, action: Action, tuning: Tuning, soon: Floats, later: Floats
) -> None:
    """Price every row, and order for attention that is `soon` for `lag_days` and `later` after that."""
    soon[-1] = later[-1] = 1.0  # products without a topic
    kept, total_soon, total_later = 1.0 - tuning.margin_share, broadcast(0.0), broadcast(0.0)
    for at in range(0, len(params.topic), LANES):
        appeal, topic = kept * load_part(params.demand_score, at), _topic(params, at)
        total_soon += appeal * pick(soon, topic)
        total_later += appeal * pick(later, topic)
    walk_away, shoppers = params.walk_away_score + 1e-9, observed_footfall(obs)
    share_soon = kept * shoppers / (walk_away + lane_sum(total_soon))
    share_later = kept * shoppers / (walk_away + lane_sum(total_later))

    bill, earnings = broadcast(0.0), broadcast(0.0)
    margin_per_score = ceiling_margin(tuning.margin_share, params.margin_weight)
    for at in range(0, len(params.topic), LANES):
        demand, cost = load_part(params.demand_score, at), load_part(params.reference_cost, at)
        price, current_price = (
            clip_price(price_at(margin_per_score * demand, cost)),
            load_part(obs.selling_price, at),
        )
        moves = (current_price > 0.0) & (
            (current_price < as_feature(price)) | (current_price > as_feature(price))
        )
        store_part(action.price, at, where(moves, price, 0.0))
        topic = _topic(params, at)
        rates = Rates(demand * pick(soon, topic) * share_soon, demand * pick(later, topic) * share_later)
        earnings += rates.later * (price - cost)
        bill += _restock(obs, params, action, tuning, rates, price, at)
    cash = _fit_orders_to_cash(obs, params, action, lane_sum(bill))
    _buy_best_upgrade(obs, params, action, lane_sum(earnings) / max(shoppers, 1e-9), cash)
    follow_quotes(obs, params, action)


@stage
def _restock(
    obs: Observation,
    params: PublicParams,
    action: Action,
    tuning: Tuning,
    rates: Rates,
    price: Lanes,
    at: int,
) -> Lanes:
    """Order from the cheapest seller, or the fastest if waiting loses too many sales. Returns the costs."""
    days_left = params.horizon_days + 1.0 - float(obs.day)
    season, offers = days_left + tuning.closing_days, SELLERS * (load_lanes(LANE_NUMBERS, 0) + at)
    cheapest, fastest = load_part(params.cheapest_seller, at), load_part(params.fastest_seller, at)
    offered = (cheapest >= 0.0) & (offers < params.offer_price.size)
    slow, fast = where(offered, offers + cheapest, 0.0), where(offered, offers + fastest, 0.0)
    slow_eta, fast_price = pick(params.mean_eta, slow), pick(params.offer_price, fast)

    position = load_part(obs.quantity, at) + load_part(obs.in_transit, at)
    lost = _sales(params, rates, minimum(slow_eta, season)) - position
    rushed = (lost > tuning.rush_days * rates.soon) & (fast_price < price)
    eta = where(rushed, pick(params.mean_eta, fast), slow_eta)
    cover = slow_eta + params.commit_days + where(rushed, 0.0, tuning.safety_days)
    short = shortfall(_sales(params, rates, minimum(cover, season)), position, _sales(params, rates, eta))
    wanted = offered & (short >= 0.5) & (eta < days_left)
    units = where(wanted, floor(minimum(short + 0.5, MAX_QUANTITY)), 0.0)
    store_part(action.order_quantity, at, units)
    store_part(action.seller, at, where(wanted, where(rushed, fastest, cheapest), 0.0))
    return units * where(rushed, fast_price, load_part(params.reference_cost, at))


@stage
def _topic(params: PublicParams, at: int) -> Lanes:
    topic = load_part(params.topic, at)
    return where(topic < 0.0, len(params.topic_size), topic)


@stage
def _sales(params: PublicParams, rates: Rates, days: Lanes) -> Lanes:
    return rates.soon * minimum(days, params.lag_days) + rates.later * maximum(days - params.lag_days, 0.0)


@stage
def _appeal(params: PublicParams, sku: int, price: float) -> float:
    return float(
        appeal_of(
            params.demand_score[sku],
            params.reference_cost[sku],
            price,
            params.margin_weight,
            MARKET_MARGIN_FLOOR,
        )
    )


@stage
def _unpack(memory: Floats, params: PublicParams) -> tuple[Tuning, Floats, Floats, Floats, Floats]:
    tuning = Tuning(memory[0], memory[1], memory[2], memory[3], memory[4], memory[5], memory[6])
    rows = columns(memory, _SETTINGS, (_ROWS_BY_TOPIC, len(params.topic_size) + 1))
    return tuning, rows[0], rows[1], rows[2], rows[3]
