"""The policy that the planner's branches play: a shopkeeper whose habits are numbers to be searched.

Its memory is a plan: `HEADER` numbers, whether it wants each upgrade, each topic's budget on the campaign
day, and then working room for two numbers a topic and two a product.

Shoppers are shared out by score, so a product earns its place only if it makes more than the shopper would
have spent elsewhere. That hurdle, added to its cost, gives both the range to carry and the best prices.
"""

import math

from fashionsim.kernels.luck import Key
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.store.arrays import SELLERS, Action, Observation, PublicParams
from fashionsim.kernels.store.demand import appeal_of, price_for
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_QUANTITY
from fashionsim.kernels.store.policies import footfall_of, legal_price, position_of, spare_cash

HURDLE, INTEREST, PULL, MARKUP, COVER, SAFETY_DAYS, RUSH, RATIONING = range(8)
"""The habits:

- the share of the margin per shopper that a product must beat;
- the return asked on cash spent on stock;
- how far prices move towards their targets in a step, and a factor on those targets;
- a factor on expected sales, and the days of them to hold in reserve;
- the share of a slow order's wait that stock must cover, or else the fastest seller is used;
- the steps for which prices try to make the shelf last.
"""
CAMPAIGN_DAY, USUAL_BUDGET, PER_SHOPPER, HEADER = range(8, 12)

_POST_DAYS = 3


@stage
def follow_plan(obs: Observation, shop: PublicParams, action: Action, plan: Floats, draws: Key) -> None:
    skus, upgrades, topics = len(obs.quantity), len(obs.active), len(shop.topic_size)
    room = plan[HEADER + upgrades + topics :]
    now, later = room[:topics], room[topics : 2 * topics]
    prices, scores = room[2 * topics : 2 * topics + skus], room[2 * topics + skus :]
    read_posts(obs, shop.lag_days, shop.posts_per_day, now, later)
    cash = spare_cash(obs, shop.commit_days) - _invest(obs, shop, action, plan)

    hurdle = carried = 0.0
    # The hurdle and the range decide each other. Once they have settled, a round a step keeps up.
    for _ in range(1 if plan[PER_SHOPPER] > 0.0 else 4):
        hurdle = plan[HURDLE] * plan[PER_SHOPPER]
        carried = _choose_range(obs, shop, plan, hurdle, later, prices, scores)
    _set_prices(obs, shop, action, plan, hurdle, now, prices)
    _order(obs, shop, action, plan, footfall_of(obs) / max(carried, 1e-9), now, later, prices, scores, cash)


@stage
def read_posts(obs: Observation, lag_days: int, posts_per_day: float, now: Floats, later: Floats) -> None:
    """Each topic's attention in the coming days, and as far ahead as the posts show."""
    newest = HISTORY_DAYS - _POST_DAYS
    first = min(max(HISTORY_DAYS - int(lag_days), 0), newest)
    for topic in range(len(now)):
        now[topic] = later[topic] = 1.0  # a post's worth of doubt, so that neither is ever 0
        for day in range(_POST_DAYS):
            now[topic] += obs.posts[topic, first + day]
            later[topic] += obs.posts[topic, newest + day]
        now[topic] /= 1.0 + _POST_DAYS * posts_per_day
        later[topic] /= 1.0 + _POST_DAYS * posts_per_day


@stage
def _invest(obs: Observation, shop: PublicParams, action: Action, plan: Floats) -> float:
    """Buy the plan's upgrades and campaigns. Returns the bill."""
    bill = 0.0
    for upgrade in range(len(obs.active)):
        if plan[HEADER + upgrade] and not obs.active[upgrade]:
            action.activate[upgrade] = True
            bill += shop.upgrade_cost[upgrade]
    if obs.day == plan[CAMPAIGN_DAY]:
        for topic in range(len(action.campaign_budget)):
            action.campaign_budget[topic] = plan[HEADER + len(obs.active) + topic]
            bill += action.campaign_budget[topic]
    return bill


@stage
def _choose_range(
    obs: Observation,
    shop: PublicParams,
    plan: Floats,
    hurdle: float,
    later: Floats,
    prices: Floats,
    scores: Floats,
) -> float:
    """Note each product's usual price, and its score if it is worth reordering. Returns the total score."""
    total, earnings = float(shop.walk_away_score), 0.0
    for sku in range(len(prices)):
        cost = shop.reference_cost[sku]
        demand, basis = _demand_curve(obs, shop, sku)
        bar = cost * (1.0 + plan[INTEREST]) + hurdle
        standing = (
            float(obs.selling_price[sku]) if obs.selling_price[sku] > 0.0 else cost * shop.new_item_markup
        )
        prices[sku] = price = standing + plan[PULL] * (
            plan[MARKUP] * _best_price(shop, demand, basis, bar) - standing
        )
        carried = price > bar and shop.cheapest_seller[sku] >= 0
        scores[sku] = appeal_of(demand, basis, price, shop.margin_weight, -math.inf) if carried else 0.0
        weight = scores[sku] * _attention(shop, later, sku)
        total += weight
        earnings += weight * (price - cost)
    plan[PER_SHOPPER] = earnings / total if total > 0.0 else 0.0
    return total


@stage
def _set_prices(
    obs: Observation,
    shop: PublicParams,
    action: Action,
    plan: Floats,
    hurdle: float,
    now: Floats,
    prices: Floats,
) -> None:
    """Under market rules, mark down what would be left at the end, and mark up what would run out."""
    if not shop.market_rules:
        for sku in range(len(prices)):
            if obs.selling_price[sku] > 0.0 and plan[PULL] > 0.0:
                action.price[sku] = legal_price(prices[sku])
        return
    total, days_left = float(shop.walk_away_score), shop.horizon_days + 1.0 - float(obs.day)
    for sku in range(len(prices)):
        if obs.quantity[sku] > 0.0:
            demand, basis = _demand_curve(obs, shop, sku)
            appeal = appeal_of(demand, basis, prices[sku], shop.margin_weight, -math.inf)
            total += appeal * _attention(shop, now, sku)
    share = max(footfall_of(obs), 1e-9) / max(total, 1e-9)
    rationed_days = min(plan[RATIONING] * shop.commit_days, days_left)
    for sku in range(len(prices)):
        if obs.selling_price[sku] > 0.0:
            demand, basis = _demand_curve(obs, shop, sku)
            daily, held = share * _attention(shop, now, sku), float(obs.quantity[sku])
            position = position_of(obs, sku)
            lowest = _best_price(
                shop, demand, basis, shop.salvage_fraction * shop.reference_cost[sku] + hurdle
            )
            clearing = price_for(position / (daily * days_left), demand, basis, shop.margin_weight)
            price = min(prices[sku], max(lowest, clearing))
            lasting = price_for(
                0.5 * (held + position) / (daily * rationed_days), demand, basis, shop.margin_weight
            )
            action.price[sku] = legal_price(max(price, lasting))


@stage
def _order(
    obs: Observation,
    shop: PublicParams,
    action: Action,
    plan: Floats,
    share: float,
    now: Floats,
    later: Floats,
    prices: Floats,
    scores: Floats,
    cash: float,
) -> None:
    """Order up to the sales expected before the next order could come. Short of cash, all shrink alike."""
    days_left, bill = shop.horizon_days + 1.0 - float(obs.day), 0.0
    for sku in range(len(scores)):
        if scores[sku] == 0.0:
            continue
        seller, position = shop.cheapest_seller[sku], position_of(obs, sku)
        eta, daily = shop.mean_eta[sku, seller], plan[COVER] * share * scores[sku]
        soon = 0.5 * daily * (_attention(shop, now, sku) + _attention(shop, later, sku))
        daily *= _attention(shop, later, sku)
        slow_eta = eta
        if position < plan[RUSH] * soon * min(eta, days_left):
            for other in range(SELLERS):
                if 0.0 < shop.offer_price[sku, other] < prices[sku] and shop.mean_eta[sku, other] < eta:
                    seller, eta = other, shop.mean_eta[sku, other]
        days = min(max(slow_eta - eta, 0.0) + shop.commit_days + plan[SAFETY_DAYS], days_left - eta)
        short = shortfall(soon * eta + daily * days, position, soon * eta)
        units = int(min(max(short, 0.0), MAX_QUANTITY))
        action.order_quantity[sku], action.seller[sku] = units, seller
        bill += units * shop.offer_price[sku, seller]
    if bill > max(cash, 0.0):
        for sku in range(len(scores)):
            action.order_quantity[sku] = int(action.order_quantity[sku] * max(cash, 0.0) / bill)


@stage
def _demand_curve(obs: Observation, shop: PublicParams, sku: int) -> tuple[float, float]:
    """A row's demand score, held below where it would sell at any price, and what its margin is over."""
    own_cost = not shop.market_rules and obs.selling_price[sku] > 0.0
    basis = float(obs.buying_price[sku]) if own_cost else shop.reference_cost[sku]
    return min(shop.demand_score[sku], 99.0 * shop.margin_weight), max(basis, 1e-11)


@stage
def _best_price(shop: PublicParams, demand: float, basis: float, cost: float) -> float:
    """Where score times margin peaks: the geometric mean of `cost` and the price at which nothing sells."""
    return math.sqrt(cost * price_for(0.0, demand, basis, shop.margin_weight))


@stage
def _attention(shop: PublicParams, by_topic: Floats, sku: int) -> float:
    return float(by_topic[shop.topic[sku]]) if shop.topic[sku] >= 0 else 1.0
