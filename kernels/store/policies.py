"""The store's built-in policies, each over one observation row."""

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
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_BUDGET, MAX_PRICE, MAX_QUANTITY, MIN_PRICE

_ORDER_CHANCE, _REPRICE_CHANCE, _SPEND_CHANCE = 0.1, 0.1, 0.02
_SAFETY_DAYS = 2.0


@stage
def act_at_random(
    obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Order a tenth of the products, on average one window's footfall in all; nudge prices; spend rarely."""
    skus = len(obs.quantity)
    largest = min(2.0 * footfall_of(obs) * shop.commit_days / (_ORDER_CHANCE * skus), MAX_QUANTITY - 1.0)
    for sku in range(skus):
        roll = luck.uniform(draws, sku)
        if roll < _ORDER_CHANCE:
            action.order_quantity[sku] = 1 + int(largest * roll / _ORDER_CHANCE)
            action.seller[sku] = int(SELLERS * luck.uniform(draws, skus + sku))
        elif roll > 1.0 - _REPRICE_CHANCE and obs.selling_price[sku] > 0.0:
            nudge = 0.9 + 0.2 * (1.0 - roll) / _REPRICE_CHANCE
            action.price[sku] = legal_price(nudge * float(obs.selling_price[sku]))
    for upgrade in range(len(obs.active)):
        action.activate[upgrade] = luck.uniform(draws, 2 * skus + upgrade) < _SPEND_CHANCE
    for topic in range(len(action.campaign_budget)):
        roll = luck.uniform(draws, 2 * skus + len(obs.active) + topic)
        if roll < _SPEND_CHANCE:
            action.campaign_budget[topic] = min(float(obs.daily_expense) * roll / _SPEND_CHANCE, MAX_BUDGET)


@stage
def restock(obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: luck.Key) -> None:
    """The classic heuristic: keep every profitable row stocked from its cheapest seller, at today's prices.

    `memory` is room for one score a product.
    """
    skus, total, earnings = len(obs.quantity), 0.0, 0.0
    for at in range(0, skus, WORD):
        rows = filled_bits(obs.selling_price, at)
        while rows:
            sku = index(at + lowest_bit(rows))
            rows &= rows - 1
            price, cost = float(obs.selling_price[sku]), shop.reference_cost[sku]
            memory[sku] = score = appeal_of(shop.demand_score[sku], cost, price, shop.margin_weight, -np.inf)
            total += score
            earnings += score * (price - cost)
    if total == 0.0:
        stock_an_empty_shop(obs, shop, action, memory)
        return

    days_left = shop.horizon_days + 1.0 - float(obs.day)
    share, bill = footfall_of(obs) / total, 0.0
    for at in range(0, skus, WORD):
        rows = filled_bits(obs.selling_price, at)
        while rows:
            sku = index(at + lowest_bit(rows))
            rows &= rows - 1
            seller, cost = shop.cheapest_seller[sku], shop.reference_cost[sku]
            if seller >= 0 and obs.selling_price[sku] > cost:
                eta = shop.mean_eta[sku, index(seller)]
                cover = min(eta + shop.commit_days + _SAFETY_DAYS, days_left + _SAFETY_DAYS)
                daily = memory[sku] * share
                short = shortfall(daily * cover, position_of(obs, sku), daily * eta)
                if eta < days_left:
                    bill += order(action, sku, seller, short, cost)
    buy_best_upgrade(obs, shop, action, earnings / total, pay_for_orders(obs, shop, action, bill))


@stage
def stock_an_empty_shop(obs: Observation, shop: PublicParams, action: Action, scores: Floats) -> None:
    """Where nothing can sell, order a week of every new product that will at the usual markup."""
    total, bill = 0.0, 0.0
    for sku in range(len(obs.quantity)):
        cost, scores[sku] = shop.reference_cost[sku], 0.0
        if shop.cheapest_seller[sku] >= 0 and obs.selling_price[sku] == 0.0:
            price = cost * shop.new_item_markup
            scores[sku] = appeal_of(shop.demand_score[sku], cost, price, shop.margin_weight, -np.inf)
            total += scores[sku]
    for sku in range(len(obs.quantity)):
        if scores[sku] > 0.0:
            short = 7.0 * footfall_of(obs) * scores[sku] / total - float(obs.in_transit[sku])
            bill += order(action, sku, shop.cheapest_seller[sku], short, shop.reference_cost[sku])
    pay_for_orders(obs, shop, action, bill)


@stage
def footfall_of(obs: Observation) -> float:
    return float(footfall(float(obs.capacity), float(obs.satisfaction)))


@stage
def outgoings_of(obs: Observation) -> float:
    return float(obs.daily_expense) + float(obs.recurring_cost)


@stage
def spare_cash(obs: Observation, days: float) -> float:
    """What can be spent with no risk of bankruptcy for so long, even if nothing sells."""
    return float(float(obs.bank) - days * outgoings_of(obs))


@stage
def legal_price(price: Lanes) -> Lanes:
    return minimum(maximum(price, MIN_PRICE), MAX_PRICE)


@stage
def position_of(obs: Observation, sku: int) -> float:
    return float(obs.quantity[sku]) + float(obs.in_transit[sku])


@stage
def order(action: Action, sku: int, seller: int, units: float, cost: float) -> float:
    """Order the whole part of `units`. Returns the bill."""
    quantity = int(min(max(units, 0.0), MAX_QUANTITY))
    action.order_quantity[sku], action.seller[sku] = quantity, seller
    return quantity * cost


@stage
def pay_for_orders(obs: Observation, shop: PublicParams, action: Action, bill: float) -> float:
    """Cut the orders back, the last products first, until they are affordable. Returns the cash left."""
    cash = spare_cash(obs, shop.commit_days)
    if bill <= cash:
        return cash - bill
    for sku in range(len(action.seller)):
        units, seller = action.order_quantity[sku], action.seller[sku]
        if units:
            cost = shop.offer_price[sku, seller]
            cash -= order(action, sku, seller, min(units, cash / cost), cost)
    return cash


@stage
def extra_shoppers(
    capacity: float, satisfaction: float, more_capacity: float, more_satisfaction: float
) -> float:
    """What an upgrade adds to a day's footfall."""
    after = footfall(capacity + more_capacity, min(satisfaction + more_satisfaction, 100.0))
    return float(after - footfall(capacity, satisfaction))


@stage
def buy_best_upgrade(
    obs: Observation, shop: PublicParams, action: Action, per_shopper: float, cash: float
) -> None:
    """Activate the upgrade that gains most by the horizon, if one gains and is affordable."""
    days_left, capacity = shop.horizon_days + 1.0 - float(obs.day), float(obs.capacity)
    best, best_gain = -1, 0.0
    for upgrade in range(len(obs.active)):
        extra = extra_shoppers(
            capacity,
            float(obs.satisfaction),
            shop.upgrade_capacity[upgrade],
            shop.upgrade_satisfaction[upgrade],
        )
        cost, upkeep = shop.upgrade_cost[upgrade], shop.upgrade_recurring_cost[upgrade]
        gain = days_left * (extra * per_shopper - upkeep) - cost
        if gain > best_gain and not obs.active[upgrade] and cost + shop.commit_days * upkeep < cash:
            best, best_gain = upgrade, gain
    if best >= 0:
        action.activate[best] = True


# -- The policies for the market rules. They price and order alike, and differ in how they judge attention.


class Tuning(NamedTuple):
    """The first entries of a policy's memory."""

    margin_share: float
    """The margin, as a share of the one at which a product stops selling."""
    safety_days: float
    """Of sales, held beyond what the next delivery needs."""
    closing_days: float
    """Of sales, stocked beyond the season's end; negative to sell out early."""
    recency: float
    """The weight of the newest evidence of attention against all that came before."""
    reversion: float
    """How far attention is expected to move back to `usual_attention`."""
    usual_attention: float
    rush_days: float
    """Of sales that must stand to be lost before the fastest seller is used."""


class Rates(NamedTuple):
    """Units a day."""

    soon: Lanes
    later: Lanes


_SETTINGS, _ROWS_BY_TOPIC, _WEIGHTS = len(Tuning._fields), 4, padded(HISTORY_DAYS)


def opening_memory(tuning: Tuning, topics: int) -> Floats:
    """The settings, working rows with an entry more than there are topics, and each day's weight in a level.

    A level starts at the oldest day's posts, and each later day moves it by `recency` of the gap.
    """
    weights = np.zeros(_WEIGHTS)
    weights[:HISTORY_DAYS] = (1.0 - tuning.recency) ** np.arange(HISTORY_DAYS)[::-1]
    weights[1:] *= tuning.recency
    return np.concatenate([tuning, np.zeros(_ROWS_BY_TOPIC * (topics + 1)), weights])


@stage
def follow_sales(
    obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Judge each topic by how its stocked rows sold in the last window."""
    tuning, soon, later, sold, appeal = _unpack(memory, shop)
    for topic in range(len(sold)):
        sold[topic] = appeal[topic] = 0.0
    served = 0.0
    for sku in range(len(shop.topic)):
        served += obs.sold[sku]
        # A row that sold out says only that demand was at least that much.
        if obs.quantity[sku] > 0.0:
            price, topic = float(obs.selling_price[sku]), shop.topic[sku]
            sold[topic] += obs.sold[sku]
            appeal[topic] += _appeal(shop, sku, price)
    walked_away = footfall_of(obs) * shop.commit_days - served
    for topic in range(len(shop.topic_size)):
        if soon[topic] == 0.0:
            soon[topic] = tuning.usual_attention
        if sold[topic] > 0.0 and appeal[topic] > 0.0 and walked_away > 0.0 and shop.walk_away_score > 0.0:
            attention = sold[topic] / appeal[topic] * shop.walk_away_score / walked_away
            soon[topic] += tuning.recency * (attention - soon[topic])
        later[topic] = soon[topic] + tuning.reversion * (tuning.usual_attention - soon[topic])
    run_boutique(obs, shop, action, tuning, soon, later)


@stage
def follow_posts(
    obs: Observation, shop: PublicParams, action: Action, memory: Floats, draws: luck.Key
) -> None:
    """Judge each topic by its posts: the last `lag_days` of them show the next `lag_days` of attention."""
    tuning, soon, later, _, _ = _unpack(memory, shop)
    shown, per_post = min(max(shop.lag_days, 1), HISTORY_DAYS), 1.0 / max(shop.posts_per_day, 1e-9)
    ages, weights = load_lanes(LANE_NUMBERS, 0), memory[len(memory) - _WEIGHTS :]
    for topic in range(len(shop.topic_size)):
        recent, smoothed = broadcast(0.0), broadcast(0.0)
        for at in range(0, HISTORY_DAYS, LANES):
            posts = load_part(obs.posts[topic], at)
            recent += where(ages + at >= HISTORY_DAYS - shown, posts, 0.0)
            smoothed += posts * load_lanes(weights, at)
        soon[topic], level = lane_sum(recent) / shown * per_post, lane_sum(smoothed) * per_post
        later[topic] = level + tuning.reversion * (tuning.usual_attention - level)
    run_boutique(obs, shop, action, tuning, soon, later)


@stage
def run_boutique(
    obs: Observation, shop: PublicParams, action: Action, tuning: Tuning, soon: Floats, later: Floats
) -> None:
    """Price every row, and order for attention that is `soon` for `lag_days` and `later` after that."""
    soon[-1] = later[-1] = 1.0  # products without a topic
    kept, total_soon, total_later = 1.0 - tuning.margin_share, broadcast(0.0), broadcast(0.0)
    for at in range(0, len(shop.topic), LANES):
        appeal, topic = kept * load_part(shop.demand_score, at), _topic(shop, at)
        total_soon += appeal * pick(soon, topic)
        total_later += appeal * pick(later, topic)
    leaving, shoppers = shop.walk_away_score + 1e-9, footfall_of(obs)
    share_soon = kept * shoppers / (leaving + lane_sum(total_soon))
    share_later = kept * shoppers / (leaving + lane_sum(total_later))

    bill, earnings = broadcast(0.0), broadcast(0.0)
    margin_per_score = ceiling_margin(tuning.margin_share, shop.margin_weight)
    for at in range(0, len(shop.topic), LANES):
        demand, cost = load_part(shop.demand_score, at), load_part(shop.reference_cost, at)
        price, standing = (
            legal_price(price_at(margin_per_score * demand, cost)),
            load_part(obs.selling_price, at),
        )
        moves = (standing > 0.0) & ((standing < as_feature(price)) | (standing > as_feature(price)))
        store_part(action.price, at, where(moves, price, 0.0))
        topic = _topic(shop, at)
        rates = Rates(demand * pick(soon, topic) * share_soon, demand * pick(later, topic) * share_later)
        earnings += rates.later * (price - cost)
        bill += _restock(obs, shop, action, tuning, rates, price, at)
    cash = pay_for_orders(obs, shop, action, lane_sum(bill))
    buy_best_upgrade(obs, shop, action, lane_sum(earnings) / max(shoppers, 1e-9), cash)


@stage
def _restock(
    obs: Observation, shop: PublicParams, action: Action, tuning: Tuning, rates: Rates, price: Lanes, at: int
) -> Lanes:
    """From the cheapest seller, or the fastest if waiting would lose too many sales. Returns the bills."""
    days_left = shop.horizon_days + 1.0 - float(obs.day)
    season, offers = days_left + tuning.closing_days, SELLERS * (load_lanes(LANE_NUMBERS, 0) + at)
    cheapest, fastest = load_part(shop.cheapest_seller, at), load_part(shop.fastest_seller, at)
    offered = (cheapest >= 0.0) & (offers < shop.offer_price.size)
    slow, fast = where(offered, offers + cheapest, 0.0), where(offered, offers + fastest, 0.0)
    slow_eta, dear = pick(shop.mean_eta, slow), pick(shop.offer_price, fast)

    position = load_part(obs.quantity, at) + load_part(obs.in_transit, at)
    lost = _sales(shop, rates, minimum(slow_eta, season)) - position
    rushed = (lost > tuning.rush_days * rates.soon) & (dear < price)
    eta = where(rushed, pick(shop.mean_eta, fast), slow_eta)
    cover = slow_eta + shop.commit_days + where(rushed, 0.0, tuning.safety_days)
    short = shortfall(_sales(shop, rates, minimum(cover, season)), position, _sales(shop, rates, eta))
    wanted = offered & (short >= 0.5) & (eta < days_left)
    units = where(wanted, floor(minimum(short + 0.5, MAX_QUANTITY)), 0.0)
    store_part(action.order_quantity, at, units)
    store_part(action.seller, at, where(wanted, where(rushed, fastest, cheapest), 0.0))
    return units * where(rushed, dear, load_part(shop.reference_cost, at))


@stage
def _topic(shop: PublicParams, at: int) -> Lanes:
    topic = load_part(shop.topic, at)
    return where(topic < 0.0, len(shop.topic_size), topic)


@stage
def _sales(shop: PublicParams, rates: Rates, days: Lanes) -> Lanes:
    return rates.soon * minimum(days, shop.lag_days) + rates.later * maximum(days - shop.lag_days, 0.0)


@stage
def _appeal(shop: PublicParams, sku: int, price: float) -> float:
    return float(
        appeal_of(
            shop.demand_score[sku], shop.reference_cost[sku], price, shop.margin_weight, MARKET_MARGIN_FLOOR
        )
    )


@stage
def _unpack(memory: Floats, shop: PublicParams) -> tuple[Tuning, Floats, Floats, Floats, Floats]:
    tuning = Tuning(memory[0], memory[1], memory[2], memory[3], memory[4], memory[5], memory[6])
    rows = columns(memory, _SETTINGS, (_ROWS_BY_TOPIC, len(shop.topic_size) + 1))
    return tuning, rows[0], rows[1], rows[2], rows[3]
