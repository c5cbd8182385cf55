"""The store's side of the policy network: its input features, and the decoding of its outputs.

`_forecast` first estimates each product's best price and rate of sale into a scratch array. The features are
ratios of those estimates, so a policy fits any catalog and currency. With every output at 0 the policy is a
plain rule, which the outputs adjust:

- Under the market rules a product takes the price that earns most, marked up if stock would run out and down
  if it would outlast the season. Under the classic rules prices and the assortment stay.
- Orders cover the sales expected until the next order could arrive, and three days more. The fastest seller
  is used when a slow order would lose most of the sales meanwhile.
- Upgrades are bought when they should pay by the horizon. There are no campaigns.
"""

from typing import Any, NamedTuple

import numpy as np

from fashionsim.kernels.runtime.flat_action import ROUNDING
from fashionsim.kernels.runtime.intrinsics import index
from fashionsim.kernels.runtime.jit import Features, Floats, Ints, stage
from fashionsim.kernels.runtime.network import (
    Head,
    Network,
    NetworkBuffers,
    contrast,
    output_factor,
    share,
    store_column,
    store_features,
)
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    broadcast,
    ceil,
    gather,
    lane_sum,
    load_lanes,
    maximum,
    minimum,
    sqrt,
    store_lanes,
    where,
)
from fashionsim.kernels.store.arrays import MARKET_MARGIN_FLOOR, Action, Observation
from fashionsim.kernels.store.demand import appeal_of, price_for
from fashionsim.kernels.store.drift import follow_quotes
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_BUDGET, MAX_QUANTITY
from fashionsim.kernels.store.planning import estimate_attention
from fashionsim.kernels.store.policies import (
    clip_price,
    daily_expenses,
    extra_shoppers,
    inventory_position,
    observed_footfall,
    spare_cash,
    write_order,
)
from fashionsim.kernels.store.rules import RULES

CHEAPEST, FASTEST = range(2)
_TINY = 1e-30

# The rows of the scratch array. The first are copied from the observation, padded to whole lanes:
ON_HAND, POSITION, SOLD, CURRENT_PRICE, UNIT_COST = range(5)
# A product's usual price and score, whether to restock it (if above 0), and its topic's attention:
PRICE, SCORE, CARRY_SCORE, ATTENTION_NOW, ATTENTION_LATER = range(5, 10)
# By topic, and then one entry for the products that have none:
TOPIC_NOW, TOPIC_LATER, TOPIC_SPIKE, TOPIC_STEADY, TOPIC_EARNINGS = range(10, 15)
# What `decode_action` chooses (SELLER_CHOICE is CHEAPEST or FASTEST), and the shop's totals:
NEW_PRICE, ORDER, SELLER_CHOICE, TOTALS, SCRATCH_ROWS = range(15, 20)
PER_SHOPPER, SHARE_NOW, SHARE_LATER = range(3)
"""The columns of `TOTALS`: the margin earned per shopper, and a day's sales for each point of score."""

_ITERATIONS = 3
_CARRY_THRESHOLD = 0.15
"""How large the `carry` output must be to change the assortment, under the classic rules."""


SHOP_FEATURES = ("days_left", "closing", "cash", "salvage", "walk_away")
_STOCK = ("shelf", "position", "leftover", "sold", "listed")
_TERMS = ("margin", "worth", "volume", "lead", "last_call", "rush_premium")
_TRENDS = ("attention", "rise", "spike", "steadiness")
HEADS = (
    Head("products", (*_STOCK, *_TERMS, *_TRENDS), ("cover", "rush", "price", "reprice", "carry")),
    Head("topics", (*_TRENDS, "stake", "weight", "last_call"), ("campaign", "budget")),
    Head("upgrades", ("payoff", "outlay"), ("buy",)),
)
"""Policy files record these names. Each feature compares two quantities:

- `days_left`, `closing`: the time left, and a delivery's lead time. `cash`: the bank, and the turnover in
  that lead time. `salvage` is what leftovers fetch, and `walk_away` the share of shoppers who buy nothing.
- `shelf`, `position`, `leftover`, `sold`: stock, stock with orders, or the last window's sales, and the
  expected sales. `listed` says whether the product has a stock row.
- `margin`, `worth`, `rush_premium`: the margin, and the cost, the usual margin per shopper, or the fastest
  seller's surcharge.
- `volume`: sales, and a few units. `lead`, `last_call`: the lead time, and a window or the time left.
- `attention`, `rise`, `spike`, `steadiness`: a topic's latest posts, and the usual or earlier counts.
- `stake`, `weight`: a topic's earnings, and a campaign's cost or the other topics' earnings.
- `payoff`: an upgrade's expected gain and its cost. `outlay`: its price and the bank.

The outputs run from -1 to 1. `cover` scales the expected sales, and `rush` turns to the fastest seller
sooner. `price` (market rules) and `reprice` (classic rules) raise the price. `carry` (classic rules) adds or
drops the product. `campaign` runs one, `budget` scales it, and `buy` is added to `payoff`.
"""
PRODUCTS, TOPICS, UPGRADES = range(len(HEADS))
COVER, RUSH, PRICE_OUTPUT, REPRICE, CARRY = range(5)
CAMPAIGN, BUDGET = range(2)
BUY = 0

_PSEUDOCOUNT = 0.1
"""Units added to both sides of a ratio, so that a sale or two does not swing it."""
_CAMPAIGN_DAYS = 10.0
"""About how long a campaign's effect lasts."""


_SAFETY_DAYS = 3.0
_RATIONED_WINDOWS = 2.0
"""The number of windows for which prices try to make the stock last."""
_RUSH_GAP = 0.6
"""The share of the sales before a slow delivery that must be at risk for an order to be rushed."""
_PRICE_STEP, _LEAST_MARGIN = 0.3, 0.02
"""Under the classic rules: the largest relative move of a margin in a step, and the least margin assumed."""
_CAMPAIGN_SLACK = 0.05
"""The output above which a campaign runs. It is small so that training explores campaigns."""
_USUAL_BUDGET = 1.2
"""A multiple of `half_budget`, a little above the budget that buys the most buzz for the money."""


class NetworkParams(NamedTuple):
    """The public constants of one scenario. Rows by product are padded with 0 to whole lanes."""

    horizon_days: Any
    commit_days: Any
    lag_days: Any
    market_rules: Any
    new_item_markup: Any
    margin_weight: Any
    walk_away_score: Any
    salvage_fraction: Any
    posts_per_day: Any
    half_budget: Any  # what buys half of the most that a campaign can
    usual_wait: Any  # days, for the cheapest sellers
    demand: Floats
    cost: Floats  # the reference cost
    ceiling: Floats  # the price at which it stops selling, under the market rules
    topic: Ints  # the number of topics, if it has none
    seller: Ints  # (CHEAPEST and FASTEST, columns)
    offer: Floats  # by the same two sellers; 0 if nobody carries it
    eta: Floats  # by the same two sellers
    upgrade_cost: Floats
    upgrade_recurring_cost: Floats
    upgrade_satisfaction: Floats
    upgrade_capacity: Floats
    offer_price: Floats  # this and the next two are for `follow_quotes`, and are not padded
    mean_eta: Floats
    cheapest_seller: Ints


@stage
def featurize(obs: Observation, params: NetworkParams, buffers: NetworkBuffers) -> None:
    """Write the network's input features, and a mask of the outputs that can have an effect."""
    _forecast(obs, params, buffers.scratch)
    _describe_trends(obs, buffers.scratch)
    _shop_features(obs, params, buffers.scratch, buffers.shop_features)
    _topic_features(obs, params, buffers.scratch, buffers.features[TOPICS], buffers.allowed[TOPICS])
    _product_features(obs, params, buffers.scratch, buffers.features[PRODUCTS], buffers.allowed[PRODUCTS])
    _upgrade_features(obs, params, buffers.scratch, buffers.features[UPGRADES], buffers.allowed[UPGRADES])


@stage
def decode_action(obs: Observation, params: NetworkParams, buffers: NetworkBuffers, action: Action) -> None:
    """Turn the network's outputs into an action. Cash goes to stock, then upgrades, then campaigns."""
    scratch, outputs = buffers.scratch, buffers.outputs[PRODUCTS]
    _set_prices(obs, params, scratch, outputs, action)
    cash = _order(obs, params, scratch, outputs, action, _cash_to_spend(obs, params, scratch))
    cash = _buy_upgrades(obs, params, scratch, buffers.outputs[UPGRADES, BUY], action, cash)
    _run_campaigns(params, buffers.outputs[TOPICS], buffers.allowed[TOPICS], action, cash)
    follow_quotes(obs, params, action)


@stage
def _forecast(obs: Observation, params: NetworkParams, scratch: Floats) -> None:
    """Estimate each product's usual price, score and attention, and the shop's totals."""
    skus, topics = len(obs.quantity), len(obs.posts)
    _copy_shelf(obs, scratch)
    if topics < scratch.shape[1]:
        scratch[TOPIC_NOW, topics] = scratch[TOPIC_LATER, topics] = 1.0
    estimate_attention(
        obs, params.lag_days, params.posts_per_day, scratch[TOPIC_NOW][:topics], scratch[TOPIC_LATER][:topics]
    )
    for at in range(0, skus, LANES):
        store_lanes(scratch[ATTENTION_NOW], at, gather(scratch[TOPIC_NOW], 0, params.topic, at))
        store_lanes(scratch[ATTENTION_LATER], at, gather(scratch[TOPIC_LATER], 0, params.topic, at))

    if params.market_rules:
        # Prices and the margin per shopper depend on each other, and the iteration converges fast.
        scratch[TOTALS, PER_SHOPPER] = 0.0
        for _ in range(_ITERATIONS):
            _price_for_profit(params, scratch, skus)
            _update_totals(obs, params, scratch)
    else:
        _keep_prices(params, scratch, skus)
        _update_totals(obs, params, scratch)


@stage
def _days_left(obs: Observation, params: NetworkParams) -> float:
    return float(params.horizon_days + 1.0 - float(obs.day))


@stage
def _best_price_and_score(params: NetworkParams, worth: Lanes, at: int) -> tuple[Lanes, Lanes]:
    """Return the price and score that earn most if a sale costs `worth`, as in the planner's policy."""
    price = sqrt(worth * load_lanes(params.ceiling, at))
    return price, appeal_of(
        load_lanes(params.demand, at), load_lanes(params.cost, at), price, params.margin_weight, -np.inf
    )


@stage
def _copy_shelf(obs: Observation, scratch: Floats) -> None:
    """Copy the observed stock rows. The columns beyond the last product stay at 0."""
    for sku in range(len(obs.quantity)):
        scratch[ON_HAND, sku], scratch[POSITION, sku] = obs.quantity[sku], inventory_position(obs, sku)
        scratch[CURRENT_PRICE, sku], scratch[UNIT_COST, sku] = obs.selling_price[sku], obs.buying_price[sku]
        scratch[SOLD, sku] = obs.sold[sku]


@stage
def _price_for_profit(params: NetworkParams, scratch: Floats, skus: int) -> None:
    """Price each product as if a sale cost the goods plus the margin that its shopper brings elsewhere."""
    for at in range(0, skus, LANES):
        price, score = _best_price_and_score(
            params, load_lanes(params.cost, at) + scratch[TOTALS, PER_SHOPPER], at
        )
        store_lanes(scratch[PRICE], at, price)
        store_lanes(scratch[SCORE], at, score)
        store_lanes(scratch[CARRY_SCORE], at, where(load_lanes(params.offer[CHEAPEST], at) > 0.0, 1.0, -1.0))


@stage
def _keep_prices(params: NetworkParams, scratch: Floats, skus: int) -> None:
    """Keep the prices and the assortment, since under the classic rules a rise lowers satisfaction."""
    selling = broadcast(0.0)
    for at in range(0, skus, LANES):
        current_price, cost = load_lanes(scratch[CURRENT_PRICE], at), load_lanes(params.cost, at)
        price = where(current_price > 0.0, current_price, cost * params.new_item_markup)
        basis = where(current_price > 0.0, load_lanes(scratch[UNIT_COST], at), cost)
        score = appeal_of(load_lanes(params.demand, at), basis, price, params.margin_weight, -np.inf)
        selling = selling + where(
            (current_price > cost) & (load_lanes(params.offer[CHEAPEST], at) > 0.0), score, 0.0
        )
        store_lanes(scratch[PRICE], at, price)
        store_lanes(scratch[SCORE], at, score)
    # A shop that has nothing worth restocking tries everything.
    untried = _CARRY_THRESHOLD if lane_sum(selling) == 0.0 else -_CARRY_THRESHOLD
    for at in range(0, skus, LANES):
        carry_score = where(load_lanes(scratch[CURRENT_PRICE], at) > 0.0, _CARRY_THRESHOLD, untried)
        offer = load_lanes(params.offer[CHEAPEST], at)
        store_lanes(
            scratch[CARRY_SCORE],
            at,
            where((offer > 0.0) & (load_lanes(scratch[PRICE], at) > offer), carry_score, -1.0),
        )


@stage
def _update_totals(obs: Observation, params: NetworkParams, scratch: Floats) -> None:
    now = later = earnings = broadcast(0.0)
    for at in range(0, len(obs.quantity), LANES):
        score = load_lanes(scratch[SCORE], at)
        drawn = where(
            maximum(load_lanes(scratch[CARRY_SCORE], at), load_lanes(scratch[POSITION], at)) > 0.0, score, 0.0
        )
        drawn = drawn * load_lanes(scratch[ATTENTION_LATER], at)
        now = now + where(
            load_lanes(scratch[ON_HAND], at) > 0.0, score * load_lanes(scratch[ATTENTION_NOW], at), 0.0
        )
        later, earnings = (
            later + drawn,
            earnings + drawn * (load_lanes(scratch[PRICE], at) - load_lanes(params.cost, at)),
        )
    scratch[TOTALS, PER_SHOPPER] = max(lane_sum(earnings), 0.0) / (
        params.walk_away_score + lane_sum(later) + _TINY
    )
    scratch[TOTALS, SHARE_NOW] = _sales_per_score(obs, params, now)
    scratch[TOTALS, SHARE_LATER] = _sales_per_score(obs, params, later)


@stage
def _sales_per_score(obs: Observation, params: NetworkParams, scores: Lanes) -> float:
    """Return a day's sales for each point of score, when products with these scores are in stock."""
    return float(observed_footfall(obs) / max(params.walk_away_score + lane_sum(scores), 1e-9))


@stage
def _shop_features(obs: Observation, params: NetworkParams, scratch: Floats, features: Features) -> None:
    left, wait = _days_left(obs, params), params.usual_wait + params.commit_days
    turnover = observed_footfall(obs) * scratch[TOTALS, PER_SHOPPER] + daily_expenses(obs)
    features[0] = 2.0 * contrast(left, 3.0 * wait)
    features[1] = max(2.0 - left / wait, 0.0)
    features[2] = contrast(max(float(obs.bank), 0.0), 0.5 * wait * turnover)
    features[3] = params.salvage_fraction - 0.5
    walking = params.walk_away_score * scratch[TOTALS, SHARE_LATER]
    features[4] = contrast(walking, max(observed_footfall(obs) - walking, 0.0))


@stage
def _product_features(
    obs: Observation, params: NetworkParams, scratch: Floats, features: Features, allowed: Features
) -> None:
    left, market = _days_left(obs, params), 1.0 * params.market_rules
    for at in range(0, len(obs.quantity), LANES):
        store_features(features, 0, at, _stock_features(params, scratch, left, at))
        store_features(features, len(_STOCK), at, _supply_features(params, scratch, left, at))
        trends = _trend_features(
            load_lanes(scratch[ATTENTION_NOW], at),
            load_lanes(scratch[ATTENTION_LATER], at),
            gather(scratch[TOPIC_SPIKE], 0, params.topic, at),
            gather(scratch[TOPIC_STEADY], 0, params.topic, at),
        )
        store_features(features, len(_STOCK) + len(_TERMS), at, trends)
        fastest, listed = (
            load_lanes(params.eta[FASTEST], at),
            where(load_lanes(scratch[CURRENT_PRICE], at) > 0.0, 1.0, 0.0),
        )
        in_time = where((load_lanes(scratch[CARRY_SCORE], at) > -1.0) & (fastest < left), 1.0, 0.0)
        quicker = where(fastest < load_lanes(params.eta[CHEAPEST], at), in_time, 0.0)
        outputs = in_time, quicker, listed * market, listed * (1.0 - market), in_time * (1.0 - market)
        store_features(allowed, 0, at, outputs)


@stage
def _stock_features(params: NetworkParams, scratch: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    daily = load_lanes(scratch[SCORE], at) * scratch[TOTALS, SHARE_LATER]
    now, later = (
        daily * load_lanes(scratch[ATTENTION_NOW], at),
        daily * load_lanes(scratch[ATTENTION_LATER], at),
    )
    position, window = (
        load_lanes(scratch[POSITION], at),
        load_lanes(params.eta[CHEAPEST], at) + params.commit_days,
    )
    return (
        2.0 * contrast(load_lanes(scratch[ON_HAND], at), now * (2.0 * params.commit_days) + _PSEUDOCOUNT),
        2.0 * contrast(position, 0.5 * (now + later) * window + _PSEUDOCOUNT),
        2.0 * share(position, later * left + _PSEUDOCOUNT) - 0.5,
        contrast(load_lanes(scratch[SOLD], at) + _PSEUDOCOUNT, now * params.commit_days + _PSEUDOCOUNT),
        where(load_lanes(scratch[CURRENT_PRICE], at) > 0.0, 0.0, -1.0),
    )


@stage
def _supply_features(params: NetworkParams, scratch: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    cost, eta = load_lanes(params.cost, at), load_lanes(params.eta[CHEAPEST], at)
    margin, window = maximum(load_lanes(scratch[PRICE], at) - cost, 0.0), eta + params.commit_days
    daily = (
        load_lanes(scratch[SCORE], at)
        * load_lanes(scratch[ATTENTION_LATER], at)
        * scratch[TOTALS, SHARE_LATER]
    )
    return (
        contrast(margin, cost),
        2.0 * contrast(margin, 2.0 * scratch[TOTALS, PER_SHOPPER]),
        contrast(daily * window, 10.0),
        contrast(eta, 2.0 * params.commit_days),
        maximum(minimum(2.0 - (left - eta) / window, 2.0), 0.0),
        2.0 * share(load_lanes(params.offer[FASTEST], at) - load_lanes(params.offer[CHEAPEST], at), margin),
    )


@stage
def _trend_features(
    now: Lanes, later: Lanes, spike: Lanes, steady: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return 2.0 * contrast(later, 1.5), 3.0 * contrast(later, now), spike, steady


@stage
def _topic_features(
    obs: Observation, params: NetworkParams, scratch: Floats, features: Features, allowed: Features
) -> None:
    topics, earnings = len(obs.posts), scratch[TOPIC_EARNINGS]
    if not topics:
        return
    for topic in range(min(topics + 1, len(earnings))):
        earnings[topic] = 0.0
    for sku in range(len(obs.quantity)):
        margin = max(scratch[PRICE, sku] - params.cost[sku], 0.0)
        earnings[index(params.topic[sku])] += scratch[SCORE, sku] * scratch[ATTENTION_LATER, sku] * margin

    felt = _days_left(obs, params) - params.lag_days - 1.0
    usual = observed_footfall(obs) * scratch[TOTALS, PER_SHOPPER] / topics
    for topic in range(topics):
        daily = earnings[topic] * scratch[TOTALS, SHARE_LATER]
        now, later = scratch[TOPIC_NOW, topic], scratch[TOPIC_LATER, topic]
        trends = _trend_features(now, later, scratch[TOPIC_SPIKE, topic], scratch[TOPIC_STEADY, topic])
        terms = (
            2.0 * contrast(daily * min(max(felt, 0.0), _CAMPAIGN_DAYS), 5.0 * params.half_budget),
            2.0 * contrast(daily, usual),
            min(max(2.0 - felt / _CAMPAIGN_DAYS, 0.0), 2.0),
        )
        store_column(features, 0, topic, trends + terms)
        allowed[CAMPAIGN, topic] = allowed[BUDGET, topic] = felt > 0.0


@stage
def _describe_trends(obs: Observation, scratch: Floats) -> None:
    """Measure how far each topic's posts have just jumped, and how near their minimum is to the latest."""
    topics = len(obs.posts)
    if topics < scratch.shape[1]:
        scratch[TOPIC_SPIKE, topics] = scratch[TOPIC_STEADY, topics] = 0.0
    for topic in range(topics):
        posts = obs.posts[topic]
        quietest = pair = 1.0 + float(posts[0]) + float(posts[1])
        for age in range(2, HISTORY_DAYS, 2):
            before, pair = pair, 1.0 + float(posts[age]) + float(posts[age + 1])
            quietest = min(quietest, pair)
        scratch[TOPIC_SPIKE, topic] = 3.0 * contrast(pair, before)
        scratch[TOPIC_STEADY, topic] = 2.0 * quietest / pair - 1.4


@stage
def _upgrade_features(
    obs: Observation, params: NetworkParams, scratch: Floats, features: Features, allowed: Features
) -> None:
    for upgrade in range(len(obs.active)):
        takings, bill = _upgrade_gain_and_cost(
            obs, params, scratch, upgrade, float(obs.capacity), float(obs.satisfaction)
        )
        features[0, upgrade] = contrast(takings, bill)
        features[1, upgrade] = 2.0 * share(params.upgrade_cost[upgrade], max(float(obs.bank), 0.0))
        allowed[BUY, upgrade] = takings > 0.0 and not obs.active[upgrade]


@stage
def _upgrade_gain_and_cost(
    obs: Observation,
    params: NetworkParams,
    scratch: Floats,
    upgrade: int,
    capacity: float,
    satisfaction: float,
) -> tuple[float, float]:
    """Return the margin that an upgrade should add by the horizon, and its cost until then."""
    extra = extra_shoppers(
        capacity, satisfaction, params.upgrade_capacity[upgrade], params.upgrade_satisfaction[upgrade]
    )
    left = _days_left(obs, params)
    takings = left * max(extra, 0.0) * scratch[TOTALS, PER_SHOPPER]
    return takings, params.upgrade_cost[upgrade] + left * params.upgrade_recurring_cost[upgrade]


@stage
def _set_prices(
    obs: Observation, params: NetworkParams, scratch: Floats, outputs: Features, action: Action
) -> None:
    left = _days_left(obs, params)
    for at in range(0, len(action.price), LANES):
        if params.market_rules:
            price = _market_price(params, scratch, load_lanes(outputs[PRICE_OUTPUT], at), left, at)
        else:
            price = _classic_price(scratch, load_lanes(outputs[REPRICE], at), at)
        store_lanes(scratch[NEW_PRICE], at, price)
    for sku in range(len(action.price)):
        current_price, wanted = scratch[CURRENT_PRICE, sku], scratch[NEW_PRICE, sku]
        if current_price > 0.0 and wanted != current_price:
            action.price[sku] = clip_price(wanted)


@stage
def _market_price(params: NetworkParams, scratch: Floats, output: Lanes, left: float, at: int) -> Lanes:
    """Mark down what would be left at the end, and mark up what would run out."""
    demand, cost, position = (
        load_lanes(params.demand, at),
        load_lanes(params.cost, at),
        load_lanes(scratch[POSITION], at),
    )
    per_score = 1.0 / (scratch[TOTALS, SHARE_NOW] * load_lanes(scratch[ATTENTION_NOW], at) + _TINY)
    _, clearance_score = _best_price_and_score(
        params, params.salvage_fraction * cost + scratch[TOTALS, PER_SHOPPER], at
    )
    score = maximum(
        load_lanes(scratch[SCORE], at), minimum(clearance_score, position * per_score * (1.0 / left))
    )
    rationed = min(_RATIONED_WINDOWS * params.commit_days, left)
    lasting = (load_lanes(scratch[ON_HAND], at) + position) * per_score * (0.5 / rationed)
    most = demand - params.margin_weight * MARKET_MARGIN_FLOOR
    return price_for(
        minimum(minimum(score, lasting) * output_factor(0.0 - output), most),
        demand,
        cost,
        params.margin_weight,
    )


@stage
def _classic_price(scratch: Floats, output: Lanes, at: int) -> Lanes:
    """Move only a step from the current price, since each change moves satisfaction."""
    current_price = load_lanes(scratch[CURRENT_PRICE], at)
    margin = maximum(current_price - load_lanes(scratch[UNIT_COST], at), _LEAST_MARGIN * current_price)
    return current_price + _PRICE_STEP * output * margin


@stage
def _cash_to_spend(obs: Observation, params: NetworkParams, scratch: Floats) -> float:
    """Reserve this window's expenses, and up to half of the rest for later ones that sales will not cover."""
    wait, takings = min(params.usual_wait, _days_left(obs, params) - params.commit_days), broadcast(0.0)
    for at in range(0, len(obs.quantity), LANES):
        wanted = (
            load_lanes(scratch[SCORE], at)
            * load_lanes(scratch[ATTENTION_NOW], at)
            * scratch[TOTALS, SHARE_NOW]
        )
        takings = takings + minimum(load_lanes(scratch[ON_HAND], at), wanted * wait) * load_lanes(
            scratch[PRICE], at
        )
    cash = max(spare_cash(obs, params.commit_days) - 2.0 * ROUNDING * float(obs.bank), 0.0)
    return cash - min(max(wait * daily_expenses(obs) - lane_sum(takings), 0.0), 0.5 * cash)


@stage
def _carry_score(params: NetworkParams, scratch: Floats, outputs: Features, at: int) -> Lanes:
    """Return a score that is above 0 if the product is to be restocked."""
    return load_lanes(scratch[CARRY_SCORE], at) + (1.0 - params.market_rules) * load_lanes(outputs[CARRY], at)


@stage
def _order(
    obs: Observation, params: NetworkParams, scratch: Floats, outputs: Features, action: Action, cash: float
) -> float:
    """Write the orders, scaled down in proportion if cash is short. Returns the cash left."""
    skus, drawn, bill = len(action.seller), broadcast(0.0), broadcast(0.0)
    for at in range(0, skus, LANES):
        on_sale = maximum(_carry_score(params, scratch, outputs, at), load_lanes(scratch[POSITION], at)) > 0.0
        drawn = drawn + where(
            on_sale, load_lanes(scratch[SCORE], at) * load_lanes(scratch[ATTENTION_LATER], at), 0.0
        )
    per_score, left = _sales_per_score(obs, params, drawn), _days_left(obs, params)
    for at in range(0, skus, LANES):
        units, choice, offer = _order_quantities(params, scratch, outputs, per_score, left, at)
        store_lanes(scratch[ORDER], at, units)
        store_lanes(scratch[SELLER_CHOICE], at, choice)
        bill = bill + units * offer
    afforded = cash / lane_sum(bill) if lane_sum(bill) > cash else 1.0
    for sku in range(skus):
        if scratch[ORDER, sku] > 0.0:
            choice = int(scratch[SELLER_CHOICE, sku])
            cash -= write_order(
                action,
                sku,
                params.seller[choice, sku],
                afforded * scratch[ORDER, sku],
                params.offer[choice, sku],
            )
    return max(cash, 0.0)


@stage
def _order_quantities(
    params: NetworkParams, scratch: Floats, outputs: Features, per_score: float, left: float, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the units that last until the next slow order could arrive, the seller, and its price."""
    daily = per_score * load_lanes(scratch[SCORE], at) * output_factor(load_lanes(outputs[COVER], at))
    later, position = daily * load_lanes(scratch[ATTENTION_LATER], at), load_lanes(scratch[POSITION], at)
    soon = 0.5 * (daily * load_lanes(scratch[ATTENTION_NOW], at) + later)
    slow, fast, fast_price = (
        load_lanes(params.eta[CHEAPEST], at),
        load_lanes(params.eta[FASTEST], at),
        load_lanes(params.offer[FASTEST], at),
    )
    enough = soon * minimum(slow, left) * (1.0 - _RUSH_GAP + load_lanes(outputs[RUSH], at))
    # A shopper who finds the product sold out still buys something else, so that much is not lost.
    pays = fast_price + scratch[TOTALS, PER_SHOPPER] < load_lanes(scratch[PRICE], at)
    rush = (position < enough) & (fast < slow) & pays
    eta = where(rush, fast, slow)
    # Stock that is left over keeps its salvage value, so the last orders may run over by as much.
    last_day = left + params.salvage_fraction * _SAFETY_DAYS
    days = minimum(slow + params.commit_days + where(rush, 0.0, _SAFETY_DAYS), last_day) - eta
    short = soon * eta + later * days - maximum(position, soon * eta)
    units = minimum(maximum(ceil(short - 0.5), 0.0), MAX_QUANTITY)
    return (
        where((_carry_score(params, scratch, outputs, at) > 0.0) & (eta < left), units, 0.0),
        where(rush, FASTEST, CHEAPEST),
        where(rush, fast_price, load_lanes(params.offer[CHEAPEST], at)),
    )


@stage
def _buy_upgrades(
    obs: Observation, params: NetworkParams, scratch: Floats, outputs: Features, action: Action, cash: float
) -> float:
    """Buy greedily, the best first, since each changes what the next is worth. Returns the cash left."""
    capacity, satisfaction = float(obs.capacity), float(obs.satisfaction)
    while True:
        best, best_merit, best_outlay = -1, 0.0, 0.0
        for upgrade in range(len(obs.active)):
            outlay = (
                params.upgrade_cost[upgrade] + params.commit_days * params.upgrade_recurring_cost[upgrade]
            )
            if outlay <= cash and not (obs.active[upgrade] or action.activate[upgrade]):
                takings, bill = _upgrade_gain_and_cost(obs, params, scratch, upgrade, capacity, satisfaction)
                merit = contrast(takings, bill) + outputs[upgrade]
                if takings > 0.0 and merit > best_merit:
                    best, best_merit, best_outlay = upgrade, merit, outlay
        if best < 0:
            return cash
        action.activate[best], cash = True, cash - best_outlay
        capacity += params.upgrade_capacity[best]
        satisfaction = min(satisfaction + params.upgrade_satisfaction[best], 100.0)


@stage
def _run_campaigns(
    params: NetworkParams, outputs: Features, allowed: Features, action: Action, cash: float
) -> None:
    """Run campaigns in order of output, each in full or not at all, since a small budget buys little."""
    budgets = action.campaign_budget
    while True:
        best, best_output = -1, _CAMPAIGN_SLACK
        for topic in range(len(budgets)):
            if outputs[CAMPAIGN, topic] > best_output and allowed[CAMPAIGN, topic] and not budgets[topic]:
                best, best_output = topic, float(outputs[CAMPAIGN, topic])
        if best < 0:
            return
        budget = min(
            _USUAL_BUDGET * params.half_budget * output_factor(float(outputs[BUDGET, best])), MAX_BUDGET
        )
        if not 0.0 < budget <= cash:
            return
        budgets[best], cash = budget, cash - budget


NETWORK = Network(RULES, SHOP_FEATURES, HEADS, featurize, decode_action, scratch_rows=SCRATCH_ROWS)
