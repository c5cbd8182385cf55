"""The store's network: its forecast, its features, and the action that its outputs make."""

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
    scaling,
    share,
    show_lanes,
    show_one,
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
    where,
)
from fashionsim.kernels.runtime.simd import store_lanes as put
from fashionsim.kernels.store.arrays import MARKET_MARGIN_FLOOR, Action, Observation
from fashionsim.kernels.store.demand import appeal_of, price_for
from fashionsim.kernels.store.limits import HISTORY_DAYS, MAX_BUDGET, MAX_QUANTITY
from fashionsim.kernels.store.planning import read_posts
from fashionsim.kernels.store.policies import (
    extra_shoppers,
    footfall_of,
    legal_price,
    order,
    outgoings_of,
    position_of,
    spare_cash,
)
from fashionsim.kernels.store.rules import RULES

# -- The working behind the network's turn: what each product should fetch, and how fast it should sell.
#
# It goes from an observation to the slate's notes, a row for each figure. Features are made of the notes, and
# dials bend them.


CHEAPEST, FASTEST = range(2)
TINY = 1e-30

# Rows of the notes. The observation's own, in whole lanes:
HELD, POSITION, SOLD, STANDING, PAID = range(5)
# A product's usual price and score, how far it is worth stocking (if above 0), and its topic's attention:
PRICE, SCORE, KEENNESS, NOW, LATER = range(5, 10)
# By topic, and then one entry for the products that have none:
TOPIC_NOW, TOPIC_LATER, TOPIC_SPIKE, TOPIC_STEADY, TOPIC_EARNINGS = range(10, 15)
# What `steer` settles on (`WAY` is CHEAPEST or FASTEST), and the shop's figures:
NEW_PRICE, ORDER, WAY, TOTALS, NOTES = range(15, 20)
PER_SHOPPER, SHARE_NOW, SHARE_LATER = range(3)
"""In `TOTALS`: the margin that a shopper leaves, and a day's sales for each point of score."""

_ROUNDS = 3
_HABIT = 0.15
"""How far a dial must turn to change the range, under the classic rules."""


class NetworkParams(NamedTuple):
    """What a shopkeeper is told, for one scenario. Rows by product are padded with 0 to whole lanes."""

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
    offer: Floats  # likewise: 0 if nobody carries it
    eta: Floats  # likewise
    upgrade_cost: Floats
    upgrade_upkeep: Floats
    upgrade_satisfaction: Floats
    upgrade_capacity: Floats


@stage
def look_ahead(obs: Observation, shop: NetworkParams, notes: Floats) -> None:
    skus, topics = len(obs.quantity), len(obs.posts)
    _copy_shelf(obs, notes)
    if topics < notes.shape[1]:
        notes[TOPIC_NOW, topics] = notes[TOPIC_LATER, topics] = 1.0
    read_posts(obs, shop.lag_days, shop.posts_per_day, notes[TOPIC_NOW][:topics], notes[TOPIC_LATER][:topics])
    for at in range(0, skus, LANES):
        put(notes[NOW], at, gather(notes[TOPIC_NOW], 0, shop.topic, at))
        put(notes[LATER], at, gather(notes[TOPIC_LATER], 0, shop.topic, at))

    if shop.market_rules:
        # Prices and what a shopper leaves decide each other, and settle fast.
        notes[TOTALS, PER_SHOPPER] = 0.0
        for _ in range(_ROUNDS):
            _price_for_profit(shop, notes, skus)
            _add_up(obs, shop, notes)
    else:
        _keep_prices(shop, notes, skus)
        _add_up(obs, shop, notes)


@stage
def days_left(obs: Observation, shop: NetworkParams) -> float:
    return float(shop.horizon_days + 1.0 - float(obs.day))


@stage
def best_score(shop: NetworkParams, worth: Lanes, at: int) -> tuple[Lanes, Lanes]:
    """The price and score that earn most, where a sale gives up `worth`. As in the planner's rule."""
    price = sqrt(worth * load_lanes(shop.ceiling, at))
    return price, appeal_of(
        load_lanes(shop.demand, at), load_lanes(shop.cost, at), price, shop.margin_weight, -np.inf
    )


@stage
def _copy_shelf(obs: Observation, notes: Floats) -> None:
    """The columns beyond the last product stay at 0."""
    for sku in range(len(obs.quantity)):
        notes[HELD, sku], notes[POSITION, sku] = obs.quantity[sku], position_of(obs, sku)
        notes[STANDING, sku], notes[PAID, sku] = obs.selling_price[sku], obs.buying_price[sku]
        notes[SOLD, sku] = obs.sold[sku]


@stage
def _price_for_profit(shop: NetworkParams, notes: Floats, skus: int) -> None:
    """A sale costs the goods, and also what that shopper would have left on another shelf."""
    for at in range(0, skus, LANES):
        price, score = best_score(shop, load_lanes(shop.cost, at) + notes[TOTALS, PER_SHOPPER], at)
        put(notes[PRICE], at, price)
        put(notes[SCORE], at, score)
        put(notes[KEENNESS], at, where(load_lanes(shop.offer[CHEAPEST], at) > 0.0, 1.0, -1.0))


@stage
def _keep_prices(shop: NetworkParams, notes: Floats, skus: int) -> None:
    """Under the classic rules a dearer price costs goodwill, so prices and the range stand as they are."""
    selling = broadcast(0.0)
    for at in range(0, skus, LANES):
        standing, cost = load_lanes(notes[STANDING], at), load_lanes(shop.cost, at)
        price = where(standing > 0.0, standing, cost * shop.new_item_markup)
        basis = where(standing > 0.0, load_lanes(notes[PAID], at), cost)
        score = appeal_of(load_lanes(shop.demand, at), basis, price, shop.margin_weight, -np.inf)
        selling = selling + where(
            (standing > cost) & (load_lanes(shop.offer[CHEAPEST], at) > 0.0), score, 0.0
        )
        put(notes[PRICE], at, price)
        put(notes[SCORE], at, score)
    # A shop that has nothing worth restocking tries everything.
    untried = _HABIT if lane_sum(selling) == 0.0 else -_HABIT
    for at in range(0, skus, LANES):
        keenness = where(load_lanes(notes[STANDING], at) > 0.0, _HABIT, untried)
        offer = load_lanes(shop.offer[CHEAPEST], at)
        put(
            notes[KEENNESS], at, where((offer > 0.0) & (load_lanes(notes[PRICE], at) > offer), keenness, -1.0)
        )


@stage
def _add_up(obs: Observation, shop: NetworkParams, notes: Floats) -> None:
    now = later = earnings = broadcast(0.0)
    for at in range(0, len(obs.quantity), LANES):
        score = load_lanes(notes[SCORE], at)
        drawn = where(
            maximum(load_lanes(notes[KEENNESS], at), load_lanes(notes[POSITION], at)) > 0.0, score, 0.0
        )
        drawn = drawn * load_lanes(notes[LATER], at)
        now = now + where(load_lanes(notes[HELD], at) > 0.0, score * load_lanes(notes[NOW], at), 0.0)
        later, earnings = (
            later + drawn,
            earnings + drawn * (load_lanes(notes[PRICE], at) - load_lanes(shop.cost, at)),
        )
    notes[TOTALS, PER_SHOPPER] = max(lane_sum(earnings), 0.0) / (
        shop.walk_away_score + lane_sum(later) + TINY
    )
    notes[TOTALS, SHARE_NOW] = share_of(obs, shop, now)
    notes[TOTALS, SHARE_LATER] = share_of(obs, shop, later)


@stage
def share_of(obs: Observation, shop: NetworkParams, scores: Lanes) -> float:
    """A day's sales for each point of score, when these are on the shelf."""
    return float(footfall_of(obs) / max(shop.walk_away_score + lane_sum(scores), 1e-9))


# -- What the network sees of the shop, and of each product, topic and upgrade.


SHOP = ("days_left", "closing", "cash", "salvage", "walk_away")
_STOCK = ("shelf", "position", "leftover", "sold", "listed")
_TERMS = ("margin", "worth", "volume", "lead", "last_call", "rush_premium")
_TRENDS = ("attention", "rise", "spike", "steadiness")
HEADS = (
    Head("products", (*_STOCK, *_TERMS, *_TRENDS), ("cover", "rush", "price", "reprice", "carry")),
    Head("topics", (*_TRENDS, "stake", "weight", "last_call"), ("campaign", "budget")),
    Head("upgrades", ("payoff", "outlay"), ("buy",)),
)
PRODUCTS, TOPICS, UPGRADES = range(len(HEADS))
COVER, RUSH, PRICE_OUTPUT, REPRICE, CARRY = range(5)
CAMPAIGN, BUDGET = range(2)
BUY = 0

_FEW = 0.1
"""Units added to sales, so that a sale or two makes no contrast."""
_CAMPAIGN_DAYS = 10.0
"""For about how long a campaign is felt."""


@stage
def featurize(obs: Observation, shop: NetworkParams, slate: NetworkBuffers) -> None:
    look_ahead(obs, shop, slate.scratch)
    _read_shapes(obs, slate.scratch)
    _sense_shop(obs, shop, slate.scratch, slate.shop_features)
    _sense_topics(obs, shop, slate.scratch, slate.features[TOPICS], slate.allowed[TOPICS])
    _sense_products(obs, shop, slate.scratch, slate.features[PRODUCTS], slate.allowed[PRODUCTS])
    _sense_upgrades(obs, shop, slate.scratch, slate.features[UPGRADES], slate.allowed[UPGRADES])


@stage
def _sense_shop(obs: Observation, shop: NetworkParams, notes: Floats, features: Features) -> None:
    left, wait = days_left(obs, shop), shop.usual_wait + shop.commit_days
    turnover = footfall_of(obs) * notes[TOTALS, PER_SHOPPER] + outgoings_of(obs)
    features[0] = 2.0 * contrast(left, 3.0 * wait)
    features[1] = max(2.0 - left / wait, 0.0)
    features[2] = contrast(max(float(obs.bank), 0.0), 0.5 * wait * turnover)
    features[3] = shop.salvage_fraction - 0.5
    walking = shop.walk_away_score * notes[TOTALS, SHARE_LATER]
    features[4] = contrast(walking, max(footfall_of(obs) - walking, 0.0))


@stage
def _sense_products(
    obs: Observation, shop: NetworkParams, notes: Floats, features: Features, allowed: Features
) -> None:
    left, market = days_left(obs, shop), 1.0 * shop.market_rules
    for at in range(0, len(obs.quantity), LANES):
        show_lanes(features, 0, at, _stock(shop, notes, left, at))
        show_lanes(features, len(_STOCK), at, _terms(shop, notes, left, at))
        trends = _trends(
            load_lanes(notes[NOW], at),
            load_lanes(notes[LATER], at),
            gather(notes[TOPIC_SPIKE], 0, shop.topic, at),
            gather(notes[TOPIC_STEADY], 0, shop.topic, at),
        )
        show_lanes(features, len(_STOCK) + len(_TERMS), at, trends)
        fastest, listed = (
            load_lanes(shop.eta[FASTEST], at),
            where(load_lanes(notes[STANDING], at) > 0.0, 1.0, 0.0),
        )
        in_time = where((load_lanes(notes[KEENNESS], at) > -1.0) & (fastest < left), 1.0, 0.0)
        quicker = where(fastest < load_lanes(shop.eta[CHEAPEST], at), in_time, 0.0)
        dials = in_time, quicker, listed * market, listed * (1.0 - market), in_time * (1.0 - market)
        show_lanes(allowed, 0, at, dials)


@stage
def _stock(shop: NetworkParams, notes: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    daily = load_lanes(notes[SCORE], at) * notes[TOTALS, SHARE_LATER]
    now, later = daily * load_lanes(notes[NOW], at), daily * load_lanes(notes[LATER], at)
    position, window = load_lanes(notes[POSITION], at), load_lanes(shop.eta[CHEAPEST], at) + shop.commit_days
    return (
        2.0 * contrast(load_lanes(notes[HELD], at), now * (2.0 * shop.commit_days) + _FEW),
        2.0 * contrast(position, 0.5 * (now + later) * window + _FEW),
        2.0 * share(position, later * left + _FEW) - 0.5,
        contrast(load_lanes(notes[SOLD], at) + _FEW, now * shop.commit_days + _FEW),
        where(load_lanes(notes[STANDING], at) > 0.0, 0.0, -1.0),
    )


@stage
def _terms(shop: NetworkParams, notes: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    cost, eta = load_lanes(shop.cost, at), load_lanes(shop.eta[CHEAPEST], at)
    margin, window = maximum(load_lanes(notes[PRICE], at) - cost, 0.0), eta + shop.commit_days
    daily = load_lanes(notes[SCORE], at) * load_lanes(notes[LATER], at) * notes[TOTALS, SHARE_LATER]
    return (
        contrast(margin, cost),
        2.0 * contrast(margin, 2.0 * notes[TOTALS, PER_SHOPPER]),
        contrast(daily * window, 10.0),
        contrast(eta, 2.0 * shop.commit_days),
        maximum(minimum(2.0 - (left - eta) / window, 2.0), 0.0),
        2.0 * share(load_lanes(shop.offer[FASTEST], at) - load_lanes(shop.offer[CHEAPEST], at), margin),
    )


@stage
def _trends(now: Lanes, later: Lanes, spike: Lanes, steady: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return 2.0 * contrast(later, 1.5), 3.0 * contrast(later, now), spike, steady


@stage
def _sense_topics(
    obs: Observation, shop: NetworkParams, notes: Floats, features: Features, allowed: Features
) -> None:
    topics, earnings = len(obs.posts), notes[TOPIC_EARNINGS]
    if not topics:
        return
    for topic in range(min(topics + 1, len(earnings))):
        earnings[topic] = 0.0
    for sku in range(len(obs.quantity)):
        margin = max(notes[PRICE, sku] - shop.cost[sku], 0.0)
        earnings[index(shop.topic[sku])] += notes[SCORE, sku] * notes[LATER, sku] * margin

    felt = days_left(obs, shop) - shop.lag_days - 1.0
    usual = footfall_of(obs) * notes[TOTALS, PER_SHOPPER] / topics
    for topic in range(topics):
        daily = earnings[topic] * notes[TOTALS, SHARE_LATER]
        now, later = notes[TOPIC_NOW, topic], notes[TOPIC_LATER, topic]
        trends = _trends(now, later, notes[TOPIC_SPIKE, topic], notes[TOPIC_STEADY, topic])
        terms = (
            2.0 * contrast(daily * min(max(felt, 0.0), _CAMPAIGN_DAYS), 5.0 * shop.half_budget),
            2.0 * contrast(daily, usual),
            min(max(2.0 - felt / _CAMPAIGN_DAYS, 0.0), 2.0),
        )
        show_one(features, 0, topic, trends + terms)
        allowed[CAMPAIGN, topic] = allowed[BUDGET, topic] = felt > 0.0


@stage
def _read_shapes(obs: Observation, notes: Floats) -> None:
    """Whether a topic's posts have just leapt, and how near their quietest days came to the latest."""
    topics = len(obs.posts)
    if topics < notes.shape[1]:
        notes[TOPIC_SPIKE, topics] = notes[TOPIC_STEADY, topics] = 0.0
    for topic in range(topics):
        posts = obs.posts[topic]
        quietest = pair = 1.0 + float(posts[0]) + float(posts[1])
        for age in range(2, HISTORY_DAYS, 2):
            before, pair = pair, 1.0 + float(posts[age]) + float(posts[age + 1])
            quietest = min(quietest, pair)
        notes[TOPIC_SPIKE, topic] = 3.0 * contrast(pair, before)
        notes[TOPIC_STEADY, topic] = 2.0 * quietest / pair - 1.4


@stage
def _sense_upgrades(
    obs: Observation, shop: NetworkParams, notes: Floats, features: Features, allowed: Features
) -> None:
    for upgrade in range(len(obs.active)):
        takings, bill = upgrade_books(obs, shop, notes, upgrade, float(obs.capacity), float(obs.satisfaction))
        features[0, upgrade] = contrast(takings, bill)
        features[1, upgrade] = 2.0 * share(shop.upgrade_cost[upgrade], max(float(obs.bank), 0.0))
        allowed[BUY, upgrade] = takings > 0.0 and not obs.active[upgrade]


@stage
def upgrade_books(
    obs: Observation, shop: NetworkParams, notes: Floats, upgrade: int, capacity: float, satisfaction: float
) -> tuple[float, float]:
    """What it should bring in by the horizon, and what it costs until then."""
    extra = extra_shoppers(
        capacity, satisfaction, shop.upgrade_capacity[upgrade], shop.upgrade_satisfaction[upgrade]
    )
    left = days_left(obs, shop)
    takings = left * max(extra, 0.0) * notes[TOTALS, PER_SHOPPER]
    return takings, shop.upgrade_cost[upgrade] + left * shop.upgrade_upkeep[upgrade]


# -- From the network's dials to a bundle. Stock is paid for first, then upgrades, then campaigns.


_SAFETY_DAYS = 3.0
_RATIONED_WINDOWS = 2.0
"""For which prices try to make the shelf last."""
_RUSH_GAP = 0.6
"""The share of the sales before a slow delivery that must stand to be lost for an order to be rushed."""
_PRICE_STEP, _LEAST_MARGIN = 0.3, 0.02
"""Under the classic rules: the most that a margin moves in a step, and the least that it is taken to be."""
_CAMPAIGN_SLACK = 0.05
"""Small, so that training stumbles on campaigns."""
_USUAL_BUDGET = 1.2
"""Times the half budget: a little above where money buys the most buzz."""


@stage
def decode_action(obs: Observation, shop: NetworkParams, slate: NetworkBuffers, action: Action) -> None:
    notes, dials = slate.scratch, slate.dials[PRODUCTS]
    _set_prices(obs, shop, notes, dials, action)
    cash = _order(obs, shop, notes, dials, action, _cash_to_spend(obs, shop, notes))
    cash = _buy_upgrades(obs, shop, notes, slate.dials[UPGRADES, BUY], action, cash)
    _run_campaigns(shop, slate.dials[TOPICS], slate.allowed[TOPICS], action, cash)


@stage
def _set_prices(
    obs: Observation, shop: NetworkParams, notes: Floats, dials: Features, action: Action
) -> None:
    left = days_left(obs, shop)
    for at in range(0, len(action.price), LANES):
        if shop.market_rules:
            price = _market_price(shop, notes, load_lanes(dials[PRICE_OUTPUT], at), left, at)
        else:
            price = _classic_price(notes, load_lanes(dials[REPRICE], at), at)
        put(notes[NEW_PRICE], at, price)
    for sku in range(len(action.price)):
        standing, wanted = notes[STANDING, sku], notes[NEW_PRICE, sku]
        if standing > 0.0 and wanted != standing:
            action.price[sku] = legal_price(wanted)


@stage
def _market_price(shop: NetworkParams, notes: Floats, dial: Lanes, left: float, at: int) -> Lanes:
    """Mark down what would be left at the end, and mark up what would run out."""
    demand, cost, position = (
        load_lanes(shop.demand, at),
        load_lanes(shop.cost, at),
        load_lanes(notes[POSITION], at),
    )
    per_score = 1.0 / (notes[TOTALS, SHARE_NOW] * load_lanes(notes[NOW], at) + TINY)
    _, keenest = best_score(shop, shop.salvage_fraction * cost + notes[TOTALS, PER_SHOPPER], at)
    score = maximum(load_lanes(notes[SCORE], at), minimum(keenest, position * per_score * (1.0 / left)))
    rationed = min(_RATIONED_WINDOWS * shop.commit_days, left)
    lasting = (load_lanes(notes[HELD], at) + position) * per_score * (0.5 / rationed)
    most = demand - shop.margin_weight * MARKET_MARGIN_FLOOR
    return price_for(
        minimum(minimum(score, lasting) * scaling(0.0 - dial), most), demand, cost, shop.margin_weight
    )


@stage
def _classic_price(notes: Floats, dial: Lanes, at: int) -> Lanes:
    """A step from the standing price, since each change moves satisfaction."""
    standing = load_lanes(notes[STANDING], at)
    margin = maximum(standing - load_lanes(notes[PAID], at), _LEAST_MARGIN * standing)
    return standing + _PRICE_STEP * dial * margin


@stage
def _cash_to_spend(obs: Observation, shop: NetworkParams, notes: Floats) -> float:
    """Keep this window's outgoings, and up to half the rest for those that the shelf will not meet."""
    wait, takings = min(shop.usual_wait, days_left(obs, shop) - shop.commit_days), broadcast(0.0)
    for at in range(0, len(obs.quantity), LANES):
        wanted = load_lanes(notes[SCORE], at) * load_lanes(notes[NOW], at) * notes[TOTALS, SHARE_NOW]
        takings = takings + minimum(load_lanes(notes[HELD], at), wanted * wait) * load_lanes(notes[PRICE], at)
    cash = max(spare_cash(obs, shop.commit_days) - 2.0 * ROUNDING * float(obs.bank), 0.0)
    return cash - min(max(wait * outgoings_of(obs) - lane_sum(takings), 0.0), 0.5 * cash)


@stage
def _carried(shop: NetworkParams, notes: Floats, dials: Features, at: int) -> Lanes:
    """Above 0 if the product is to be restocked."""
    return load_lanes(notes[KEENNESS], at) + (1.0 - shop.market_rules) * load_lanes(dials[CARRY], at)


@stage
def _order(
    obs: Observation, shop: NetworkParams, notes: Floats, dials: Features, action: Action, cash: float
) -> float:
    """When the cash is short, every order shrinks alike. Returns what is left."""
    skus, drawn, bill = len(action.seller), broadcast(0.0), broadcast(0.0)
    for at in range(0, skus, LANES):
        on_sale = maximum(_carried(shop, notes, dials, at), load_lanes(notes[POSITION], at)) > 0.0
        drawn = drawn + where(on_sale, load_lanes(notes[SCORE], at) * load_lanes(notes[LATER], at), 0.0)
    per_score, left = share_of(obs, shop, drawn), days_left(obs, shop)
    for at in range(0, skus, LANES):
        units, way, offer = _wanted(shop, notes, dials, per_score, left, at)
        put(notes[ORDER], at, units)
        put(notes[WAY], at, way)
        bill = bill + units * offer
    afforded = cash / lane_sum(bill) if lane_sum(bill) > cash else 1.0
    for sku in range(skus):
        if notes[ORDER, sku] > 0.0:
            way = int(notes[WAY, sku])
            cash -= order(
                action, sku, shop.seller[way, sku], afforded * notes[ORDER, sku], shop.offer[way, sku]
            )
    return max(cash, 0.0)


@stage
def _wanted(
    shop: NetworkParams, notes: Floats, dials: Features, per_score: float, left: float, at: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Whole units to last until the next slow order could come, which seller, and at what price."""
    daily = per_score * load_lanes(notes[SCORE], at) * scaling(load_lanes(dials[COVER], at))
    later, position = daily * load_lanes(notes[LATER], at), load_lanes(notes[POSITION], at)
    soon = 0.5 * (daily * load_lanes(notes[NOW], at) + later)
    slow, fast, dear = (
        load_lanes(shop.eta[CHEAPEST], at),
        load_lanes(shop.eta[FASTEST], at),
        load_lanes(shop.offer[FASTEST], at),
    )
    enough = soon * minimum(slow, left) * (1.0 - _RUSH_GAP + load_lanes(dials[RUSH], at))
    # A shopper who finds the shelf bare still leaves something elsewhere, so that much is not lost.
    pays = dear + notes[TOTALS, PER_SHOPPER] < load_lanes(notes[PRICE], at)
    rush = (position < enough) & (fast < slow) & pays
    eta = where(rush, fast, slow)
    # Stock that is left over keeps its salvage value, so the last orders may run over by as much.
    last_day = left + shop.salvage_fraction * _SAFETY_DAYS
    days = minimum(slow + shop.commit_days + where(rush, 0.0, _SAFETY_DAYS), last_day) - eta
    short = soon * eta + later * days - maximum(position, soon * eta)
    units = minimum(maximum(ceil(short - 0.5), 0.0), MAX_QUANTITY)
    return (
        where((_carried(shop, notes, dials, at) > 0.0) & (eta < left), units, 0.0),
        where(rush, FASTEST, CHEAPEST),
        where(rush, dear, load_lanes(shop.offer[CHEAPEST], at)),
    )


@stage
def _buy_upgrades(
    obs: Observation, shop: NetworkParams, notes: Floats, dials: Features, action: Action, cash: float
) -> float:
    """The best first, since each changes what the next is worth. Returns the cash left."""
    capacity, satisfaction = float(obs.capacity), float(obs.satisfaction)
    while True:
        best, best_merit, best_outlay = -1, 0.0, 0.0
        for upgrade in range(len(obs.active)):
            outlay = shop.upgrade_cost[upgrade] + shop.commit_days * shop.upgrade_upkeep[upgrade]
            if outlay <= cash and not (obs.active[upgrade] or action.activate[upgrade]):
                takings, bill = upgrade_books(obs, shop, notes, upgrade, capacity, satisfaction)
                merit = contrast(takings, bill) + dials[upgrade]
                if takings > 0.0 and merit > best_merit:
                    best, best_merit, best_outlay = upgrade, merit, outlay
        if best < 0:
            return cash
        action.activate[best], cash = True, cash - best_outlay
        capacity += shop.upgrade_capacity[best]
        satisfaction = min(satisfaction + shop.upgrade_satisfaction[best], 100.0)


@stage
def _run_campaigns(
    shop: NetworkParams, dials: Features, allowed: Features, action: Action, cash: float
) -> None:
    """A small budget buys next to nothing, so a campaign is run in full or not at all, the keenest first."""
    budgets = action.campaign_budget
    while True:
        best, keenest = -1, _CAMPAIGN_SLACK
        for topic in range(len(budgets)):
            if dials[CAMPAIGN, topic] > keenest and allowed[CAMPAIGN, topic] and not budgets[topic]:
                best, keenest = topic, float(dials[CAMPAIGN, topic])
        if best < 0:
            return
        budget = min(_USUAL_BUDGET * shop.half_budget * scaling(float(dials[BUDGET, best])), MAX_BUDGET)
        if not 0.0 < budget <= cash:
            return
        budgets[best], cash = budget, cash - budget


# -- The store's network: `outlook.py` does its working, `sensing.py` its features, `steering.py` its dials.


NETWORK = Network(RULES, SHOP, HEADS, featurize, decode_action, scratch_rows=NOTES)
