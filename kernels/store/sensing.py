"""What the network sees of the shop, and of each product, topic and upgrade."""

from fashionsim.kernels.runtime.jit import Features, Floats, stage
from fashionsim.kernels.runtime.lanes import LANES, Lanes, gather, greater, lesser, load, where
from fashionsim.kernels.runtime.machine import index
from fashionsim.kernels.runtime.network import Head, Slate, contrast, share, show_lanes, show_one
from fashionsim.kernels.store import outlook as noted
from fashionsim.kernels.store.arrays import HISTORY_DAYS, Seen
from fashionsim.kernels.store.outlook import CHEAPEST, FASTEST, Shop, days_left, look_ahead
from fashionsim.kernels.store.policies import extra_shoppers, footfall_of, outgoings_of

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
COVER, RUSH, PRICE, REPRICE, CARRY = range(5)
CAMPAIGN, BUDGET = range(2)
BUY = 0

_FEW = 0.1
"""Units added to sales, so that a sale or two makes no contrast."""
_CAMPAIGN_DAYS = 10.0
"""For about how long a campaign is felt."""


@stage
def sense(obs: Seen, shop: Shop, slate: Slate) -> None:
    look_ahead(obs, shop, slate.scratch)
    _read_shapes(obs, slate.scratch)
    _sense_shop(obs, shop, slate.scratch, slate.shop_features)
    _sense_topics(obs, shop, slate.scratch, slate.features[TOPICS], slate.allowed[TOPICS])
    _sense_products(obs, shop, slate.scratch, slate.features[PRODUCTS], slate.allowed[PRODUCTS])
    _sense_upgrades(obs, shop, slate.scratch, slate.features[UPGRADES], slate.allowed[UPGRADES])


@stage
def _sense_shop(obs: Seen, shop: Shop, notes: Floats, features: Features) -> None:
    left, wait = days_left(obs, shop), shop.usual_wait + shop.commit_days
    turnover = footfall_of(obs) * notes[noted.TOTALS, noted.PER_SHOPPER] + outgoings_of(obs)
    features[0] = 2.0 * contrast(left, 3.0 * wait)
    features[1] = max(2.0 - left / wait, 0.0)
    features[2] = contrast(max(float(obs.bank), 0.0), 0.5 * wait * turnover)
    features[3] = shop.salvage_fraction - 0.5
    walking = shop.walk_away_score * notes[noted.TOTALS, noted.SHARE_LATER]
    features[4] = contrast(walking, max(footfall_of(obs) - walking, 0.0))


@stage
def _sense_products(obs: Seen, shop: Shop, notes: Floats, features: Features, allowed: Features) -> None:
    left, market = days_left(obs, shop), 1.0 * shop.market_rules
    for at in range(0, len(obs.quantity), LANES):
        show_lanes(features, 0, at, _stock(shop, notes, left, at))
        show_lanes(features, len(_STOCK), at, _terms(shop, notes, left, at))
        trends = _trends(
            load(notes[noted.NOW], at),
            load(notes[noted.LATER], at),
            gather(notes[noted.TOPIC_SPIKE], 0, shop.topic, at),
            gather(notes[noted.TOPIC_STEADY], 0, shop.topic, at),
        )
        show_lanes(features, len(_STOCK) + len(_TERMS), at, trends)
        fastest, listed = load(shop.eta[FASTEST], at), where(load(notes[noted.STANDING], at) > 0.0, 1.0, 0.0)
        in_time = where((load(notes[noted.KEENNESS], at) > -1.0) & (fastest < left), 1.0, 0.0)
        quicker = where(fastest < load(shop.eta[CHEAPEST], at), in_time, 0.0)
        dials = in_time, quicker, listed * market, listed * (1.0 - market), in_time * (1.0 - market)
        show_lanes(allowed, 0, at, dials)


@stage
def _stock(shop: Shop, notes: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    daily = load(notes[noted.SCORE], at) * notes[noted.TOTALS, noted.SHARE_LATER]
    now, later = daily * load(notes[noted.NOW], at), daily * load(notes[noted.LATER], at)
    position, window = load(notes[noted.POSITION], at), load(shop.eta[CHEAPEST], at) + shop.commit_days
    return (
        2.0 * contrast(load(notes[noted.HELD], at), now * (2.0 * shop.commit_days) + _FEW),
        2.0 * contrast(position, 0.5 * (now + later) * window + _FEW),
        2.0 * share(position, later * left + _FEW) - 0.5,
        contrast(load(notes[noted.SOLD], at) + _FEW, now * shop.commit_days + _FEW),
        where(load(notes[noted.STANDING], at) > 0.0, 0.0, -1.0),
    )


@stage
def _terms(shop: Shop, notes: Floats, left: float, at: int) -> tuple[Lanes, ...]:
    cost, eta = load(shop.cost, at), load(shop.eta[CHEAPEST], at)
    margin, window = greater(load(notes[noted.PRICE], at) - cost, 0.0), eta + shop.commit_days
    daily = (
        load(notes[noted.SCORE], at) * load(notes[noted.LATER], at) * notes[noted.TOTALS, noted.SHARE_LATER]
    )
    return (
        contrast(margin, cost),
        2.0 * contrast(margin, 2.0 * notes[noted.TOTALS, noted.PER_SHOPPER]),
        contrast(daily * window, 10.0),
        contrast(eta, 2.0 * shop.commit_days),
        greater(lesser(2.0 - (left - eta) / window, 2.0), 0.0),
        2.0 * share(load(shop.offer[FASTEST], at) - load(shop.offer[CHEAPEST], at), margin),
    )


@stage
def _trends(now: Lanes, later: Lanes, spike: Lanes, steady: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return 2.0 * contrast(later, 1.5), 3.0 * contrast(later, now), spike, steady


@stage
def _sense_topics(obs: Seen, shop: Shop, notes: Floats, features: Features, allowed: Features) -> None:
    topics, earnings = len(obs.posts), notes[noted.TOPIC_EARNINGS]
    if not topics:
        return
    for topic in range(min(topics + 1, len(earnings))):
        earnings[topic] = 0.0
    for sku in range(len(obs.quantity)):
        margin = max(notes[noted.PRICE, sku] - shop.cost[sku], 0.0)
        earnings[index(shop.topic[sku])] += notes[noted.SCORE, sku] * notes[noted.LATER, sku] * margin

    felt = days_left(obs, shop) - shop.lag_days - 1.0
    usual = footfall_of(obs) * notes[noted.TOTALS, noted.PER_SHOPPER] / topics
    for topic in range(topics):
        daily = earnings[topic] * notes[noted.TOTALS, noted.SHARE_LATER]
        now, later = notes[noted.TOPIC_NOW, topic], notes[noted.TOPIC_LATER, topic]
        trends = _trends(now, later, notes[noted.TOPIC_SPIKE, topic], notes[noted.TOPIC_STEADY, topic])
        terms = (
            2.0 * contrast(daily * min(max(felt, 0.0), _CAMPAIGN_DAYS), 5.0 * shop.half_budget),
            2.0 * contrast(daily, usual),
            min(max(2.0 - felt / _CAMPAIGN_DAYS, 0.0), 2.0),
        )
        show_one(features, 0, topic, trends + terms)
        allowed[CAMPAIGN, topic] = allowed[BUDGET, topic] = felt > 0.0


@stage
def _read_shapes(obs: Seen, notes: Floats) -> None:
    """Whether a topic's posts have just leapt, and how near their quietest days came to the latest."""
    topics = len(obs.posts)
    if topics < notes.shape[1]:
        notes[noted.TOPIC_SPIKE, topics] = notes[noted.TOPIC_STEADY, topics] = 0.0
    for topic in range(topics):
        posts = obs.posts[topic]
        quietest = pair = 1.0 + float(posts[0]) + float(posts[1])
        for age in range(2, HISTORY_DAYS, 2):
            before, pair = pair, 1.0 + float(posts[age]) + float(posts[age + 1])
            quietest = min(quietest, pair)
        notes[noted.TOPIC_SPIKE, topic] = 3.0 * contrast(pair, before)
        notes[noted.TOPIC_STEADY, topic] = 2.0 * quietest / pair - 1.4


@stage
def _sense_upgrades(obs: Seen, shop: Shop, notes: Floats, features: Features, allowed: Features) -> None:
    for upgrade in range(len(obs.active)):
        takings, bill = upgrade_books(obs, shop, notes, upgrade, float(obs.capacity), float(obs.satisfaction))
        features[0, upgrade] = contrast(takings, bill)
        features[1, upgrade] = 2.0 * share(shop.upgrade_cost[upgrade], max(float(obs.bank), 0.0))
        allowed[BUY, upgrade] = takings > 0.0 and not obs.active[upgrade]


@stage
def upgrade_books(
    obs: Seen, shop: Shop, notes: Floats, upgrade: int, capacity: float, satisfaction: float
) -> tuple[float, float]:
    """What it should bring in by the horizon, and what it costs until then."""
    extra = extra_shoppers(
        capacity, satisfaction, shop.upgrade_capacity[upgrade], shop.upgrade_satisfaction[upgrade]
    )
    left = days_left(obs, shop)
    takings = left * max(extra, 0.0) * notes[noted.TOTALS, noted.PER_SHOPPER]
    return takings, shop.upgrade_cost[upgrade] + left * shop.upgrade_upkeep[upgrade]
