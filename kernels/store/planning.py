"""The parameterised policy that the planner simulates and whose parameters it searches.

The policy's memory is a plan: `HEADER_SIZE` numbers, a flag for each upgrade, each topic's budget on the
campaign day, and then scratch space for two numbers per topic and two per product.

Shoppers are shared by score, so a product is worth carrying only if it earns more than its shoppers would
have earned the shop elsewhere. That opportunity cost, the hurdle, is added to the product's cost to give both
the assortment and the best prices.
"""

import math

from fashionsim.kernels.luck import Key
from fashionsim.kernels.runtime.arithmetic import shortfall
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.store.arrays import SELLERS, Action, Observation, PublicParams
from fashionsim.kernels.store.demand import appeal_of, price_for
from fashionsim.kernels.store.drift import follow_quotes
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_QUANTITY
from fashionsim.kernels.store.policies import clip_price, inventory_position, observed_footfall, spare_cash

HURDLE, INTEREST, PRICE_SPEED, MARKUP, COVER, SAFETY_DAYS, RUSH, RATIONING = range(8)
"""The positions in a plan of the parameters that the planner searches.

- HURDLE is the share of the margin per shopper that a product must beat.
- INTEREST is the return required on cash spent on stock.
- PRICE_SPEED is how far prices move towards their targets in a step, and MARKUP scales those targets.
- COVER scales the expected sales, and SAFETY_DAYS is the safety stock in days of them.
- RUSH is the share of the cheapest seller's lead time that stock must cover, or a faster one is used.
- RATIONING is the number of steps for which prices try to make the stock last.
"""
CAMPAIGN_DAY, USUAL_BUDGET, PER_SHOPPER, HEADER_SIZE = range(8, 12)

_POST_DAYS = 3


@stage
def follow_plan(obs: Observation, params: PublicParams, action: Action, plan: Floats, draws: Key) -> None:
    skus, upgrades, topics = len(obs.quantity), len(obs.active), len(params.topic_size)
    scratch = plan[HEADER_SIZE + upgrades + topics :]
    now, later = scratch[:topics], scratch[topics : 2 * topics]
    prices, scores = scratch[2 * topics : 2 * topics + skus], scratch[2 * topics + skus :]
    estimate_attention(obs, params.lag_days, params.posts_per_day, now, later)
    cash = spare_cash(obs, params.commit_days) - _invest(obs, params, action, plan)

    hurdle = carried = 0.0
    # The hurdle and the assortment depend on each other. After the first step, one iteration keeps up.
    for _ in range(1 if plan[PER_SHOPPER] > 0.0 else 4):
        hurdle = plan[HURDLE] * plan[PER_SHOPPER]
        carried = _choose_assortment(obs, params, plan, hurdle, later, prices, scores)
    _set_prices(obs, params, action, plan, hurdle, now, prices)
    _order(
        obs,
        params,
        action,
        plan,
        observed_footfall(obs) / max(carried, 1e-9),
        now,
        later,
        prices,
        scores,
        cash,
    )
    follow_quotes(obs, params, action)


@stage
def estimate_attention(
    obs: Observation, lag_days: int, posts_per_day: float, now: Floats, later: Floats
) -> None:
    """Estimate each topic's attention in the coming days (`now`) and as far ahead as posts show (`later`)."""
    newest = HISTORY_DAYS - _POST_DAYS
    first = min(max(HISTORY_DAYS - int(lag_days), 0), newest)
    for topic in range(len(now)):
        now[topic] = later[topic] = 1.0  # a pseudocount of one post, so that neither is ever 0
        for day in range(_POST_DAYS):
            now[topic] += obs.posts[topic, first + day]
            later[topic] += obs.posts[topic, newest + day]
        now[topic] /= 1.0 + _POST_DAYS * posts_per_day
        later[topic] /= 1.0 + _POST_DAYS * posts_per_day


@stage
def _invest(obs: Observation, params: PublicParams, action: Action, plan: Floats) -> float:
    """Buy the plan's upgrades and campaigns. Returns the bill."""
    bill = 0.0
    for upgrade in range(len(obs.active)):
        if plan[HEADER_SIZE + upgrade] and not obs.active[upgrade]:
            action.activate[upgrade] = True
            bill += params.upgrade_cost[upgrade]
    if obs.day == plan[CAMPAIGN_DAY]:
        for topic in range(len(action.campaign_budget)):
            action.campaign_budget[topic] = plan[HEADER_SIZE + len(obs.active) + topic]
            bill += action.campaign_budget[topic]
    return bill


@stage
def _choose_assortment(
    obs: Observation,
    params: PublicParams,
    plan: Floats,
    hurdle: float,
    later: Floats,
    prices: Floats,
    scores: Floats,
) -> float:
    """Write each product's usual price, and its score if it is worth reordering. Returns the total score."""
    total, earnings = float(params.walk_away_score), 0.0
    for sku in range(len(prices)):
        cost = params.reference_cost[sku]
        demand, basis = _demand_curve(obs, params, sku)
        required_price = cost * (1.0 + plan[INTEREST]) + hurdle
        current_price = (
            float(obs.selling_price[sku]) if obs.selling_price[sku] > 0.0 else cost * params.new_item_markup
        )
        prices[sku] = price = current_price + plan[PRICE_SPEED] * (
            plan[MARKUP] * _best_price(params, demand, basis, required_price) - current_price
        )
        carried = price > required_price and params.cheapest_seller[sku] >= 0
        scores[sku] = appeal_of(demand, basis, price, params.margin_weight, -math.inf) if carried else 0.0
        weight = scores[sku] * _attention(params, later, sku)
        total += weight
        earnings += weight * (price - cost)
    plan[PER_SHOPPER] = earnings / total if total > 0.0 else 0.0
    return total


@stage
def _set_prices(
    obs: Observation,
    params: PublicParams,
    action: Action,
    plan: Floats,
    hurdle: float,
    now: Floats,
    prices: Floats,
) -> None:
    """Under market rules, mark down what would be left at the end, and mark up what would run out."""
    if not params.market_rules:
        for sku in range(len(prices)):
            if obs.selling_price[sku] > 0.0 and plan[PRICE_SPEED] > 0.0:
                action.price[sku] = clip_price(prices[sku])
        return
    total, days_left = float(params.walk_away_score), params.horizon_days + 1.0 - float(obs.day)
    for sku in range(len(prices)):
        if obs.quantity[sku] > 0.0:
            demand, basis = _demand_curve(obs, params, sku)
            appeal = appeal_of(demand, basis, prices[sku], params.margin_weight, -math.inf)
            total += appeal * _attention(params, now, sku)
    share = max(observed_footfall(obs), 1e-9) / max(total, 1e-9)
    rationed_days = min(plan[RATIONING] * params.commit_days, days_left)
    for sku in range(len(prices)):
        if obs.selling_price[sku] > 0.0:
            demand, basis = _demand_curve(obs, params, sku)
            daily, held = share * _attention(params, now, sku), float(obs.quantity[sku])
            position = inventory_position(obs, sku)
            lowest = _best_price(
                params, demand, basis, params.salvage_fraction * params.reference_cost[sku] + hurdle
            )
            clearing = price_for(position / (daily * days_left), demand, basis, params.margin_weight)
            price = min(prices[sku], max(lowest, clearing))
            lasting = price_for(
                0.5 * (held + position) / (daily * rationed_days), demand, basis, params.margin_weight
            )
            action.price[sku] = clip_price(max(price, lasting))


@stage
def _order(
    obs: Observation,
    params: PublicParams,
    action: Action,
    plan: Floats,
    share: float,
    now: Floats,
    later: Floats,
    prices: Floats,
    scores: Floats,
    cash: float,
) -> None:
    """Order up to the sales expected before the next order could arrive, scaled down if cash is short."""
    days_left, bill = params.horizon_days + 1.0 - float(obs.day), 0.0
    for sku in range(len(scores)):
        if scores[sku] == 0.0:
            continue
        seller, position = params.cheapest_seller[sku], inventory_position(obs, sku)
        eta, daily = params.mean_eta[sku, seller], plan[COVER] * share * scores[sku]
        soon = 0.5 * daily * (_attention(params, now, sku) + _attention(params, later, sku))
        daily *= _attention(params, later, sku)
        slow_eta = eta
        if position < plan[RUSH] * soon * min(eta, days_left):
            for other in range(SELLERS):
                if 0.0 < params.offer_price[sku, other] < prices[sku] and params.mean_eta[sku, other] < eta:
                    seller, eta = other, params.mean_eta[sku, other]
        days = min(max(slow_eta - eta, 0.0) + params.commit_days + plan[SAFETY_DAYS], days_left - eta)
        short = shortfall(soon * eta + daily * days, position, soon * eta)
        units = int(min(max(short, 0.0), MAX_QUANTITY))
        action.order_quantity[sku], action.seller[sku] = units, seller
        bill += units * params.offer_price[sku, seller]
    if bill > max(cash, 0.0):
        for sku in range(len(scores)):
            action.order_quantity[sku] = int(action.order_quantity[sku] * max(cash, 0.0) / bill)


@stage
def _demand_curve(obs: Observation, params: PublicParams, sku: int) -> tuple[float, float]:
    """Return a row's demand score, capped so that some price stops its sales, and its margin's cost basis."""
    own_cost = not params.market_rules and obs.selling_price[sku] > 0.0
    basis = float(obs.buying_price[sku]) if own_cost else params.reference_cost[sku]
    return min(params.demand_score[sku], 99.0 * params.margin_weight), max(basis, 1e-11)


@stage
def _best_price(params: PublicParams, demand: float, basis: float, cost: float) -> float:
    """Maximise score times margin: the best price is the geometric mean of `cost` and the choke price."""
    return math.sqrt(cost * price_for(0.0, demand, basis, params.margin_weight))


@stage
def _attention(params: PublicParams, by_topic: Floats, sku: int) -> float:
    return float(by_topic[params.topic[sku]]) if params.topic[sku] >= 0 else 1.0
