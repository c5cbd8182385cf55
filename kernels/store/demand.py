"""Demand: how many shoppers come, how a price appeals to them, and what social media adds."""

from typing import Any

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.arithmetic import exp, log
from fashionsim.kernels.runtime.intrinsics import index
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, load_lanes, maximum, where
from fashionsim.kernels.runtime.simd import store_lanes as put
from fashionsim.kernels.store.arrays import (
    GOES_VIRAL,
    PEAK,
    POSTS,
    REPLAY_START,
    VIRAL_SIZE,
    Params,
    Scratch,
    State,
)
from fashionsim.kernels.store.limits import HISTORY_DAYS

# -- How many shoppers come, and how a price appeals to them. The rules and every policy use these.


_NO_ROW = 1e-100  # stands in for the price 0, so that nothing is divided by it


@stage
def footfall(capacity: Any, satisfaction: Any) -> Any:
    """Shoppers a day. In Python it takes arrays too."""
    return where(capacity > 0.0, capacity, 0.0) * satisfaction / 100.0


@stage
def appeal_of(demand: Lanes, basis: Lanes, price: Lanes, weight: float, floor: float) -> Lanes:
    """A row's score before attention, with its margin measured against `basis`. Takes lanes or scalars."""
    margin = 100.0 * (price - basis) / where(price > _NO_ROW, price, _NO_ROW)
    appeal = demand - weight * where(margin > floor, margin, floor)
    return where(appeal > 0.0, appeal, 0.0)


@stage
def first_price(cost: float, markup: float) -> float:
    """Of a new row. The 1e-9 keeps float error from rounding a whole price up."""
    return float(max(cost + 1.0, np.ceil(cost * markup - 1e-9)))


@stage
def ceiling_margin(demand: Any, weight: Any) -> Any:
    """The share of its price that is margin when a row's score falls to 0."""
    return demand / (100.0 * weight)


@stage
def price_at(margin: Lanes, basis: Lanes) -> Lanes:
    """The price of which that share is margin."""
    return basis / (1.0 - margin)


@stage
def price_for(appeal: Lanes, demand: Lanes, basis: Lanes, weight: Any) -> Lanes:
    """The price at which a row has that score. Takes lanes, scalars or, in Python, arrays."""
    return price_at(ceiling_margin(demand - appeal, weight), basis)


# -- Social media: buzz, a style's life, the attention they make, and the posts that show it early.


WARM_UP_DAYS = 60
_PEAK_SLACK_DAYS = 10


@stage
def topics_of(shop: Params) -> int:
    return len(shop.replay)


@stage
def followed(shop: Params) -> bool:
    return topics_of(shop) > 0


@stage
def open_season(shop: Params, store: State, scratch: Scratch) -> None:
    """Draw the peaks, and run the buzz up to the opening day so that there is a history of posts."""
    social, key, opening_day = shop.social, store.clock.key, store.ledger.day
    peaks, span = luck.stream(key, 0, PEAK), shop.terms.horizon_days - 1 + 2 * _PEAK_SLACK_DAYS
    for topic in range(topics_of(shop)):
        store.peak[topic] = 1 - _PEAK_SLACK_DAYS + luck.uniform(peaks, topic) * span
    store.buzz.fill(0.0)
    scratch.talk.fill(0.0)
    spare_days = max(0, social.replay_days - HISTORY_DAYS - shop.terms.horizon_days - social.lag_days)
    store.ledger.replay_start = int(luck.uniform(luck.stream(key, 0, REPLAY_START), 0) * (spare_days + 1))
    for day in range(opening_day - WARM_UP_DAYS, opening_day):
        if opening_day - day <= max(HISTORY_DAYS, social.lag_days):
            publish(shop, store, scratch, day)
        stir(shop, store, scratch.talk, day)


@stage
def publish(shop: Params, store: State, scratch: Scratch, day: int) -> None:
    """Today's buzz sets the attention of `lag_days` from now, and today's posts show it."""
    social, later, by_topic = shop.social, day + shop.social.lag_days, scratch.by_topic
    attention = store.attention[later % len(store.attention)]
    _interest(shop, store, later, by_topic)
    for at in range(0, len(attention), LANES):
        life = social.life_floor + (1.0 - social.life_floor) * load_lanes(by_topic, at)
        drawn = life * exp(social.elasticity * log(1.0 + load_lanes(store.buzz, at)))
        put(attention, at, drawn)
        put(by_topic, at, social.posts_per_day * drawn)
    draws = luck.stream(store.clock.key, day, POSTS)
    luck.poisson_row(draws, by_topic, store.posts[day % HISTORY_DAYS], scratch.rolls)


@stage
def _interest(shop: Params, store: State, day: int, interest: Floats) -> None:
    """From 0 to 1: each topic's bell, or the curve that it replays."""
    social = shop.social
    for at in range(0, len(store.peak), LANES):
        since = float(day) - load_lanes(store.peak, at)
        # 1 / cosh(x)^2, in a form that cannot overflow.
        tail = exp(maximum(since, 0.0 - since) * (-2.0 / social.life_width))
        put(interest, at, 4.0 * tail / ((1.0 + tail) * (1.0 + tail)))
    replayed = min(store.ledger.replay_start + day + HISTORY_DAYS - 1, social.replay_days - 1)
    for topic in range(topics_of(shop) if social.replay_days else 0):
        if shop.replay[topic, 0] >= 0.0:
            interest[topic] = shop.replay[topic, replayed]


@stage
def todays_attention(shop: Params, store: State, day: int, by_topic: Floats) -> None:
    attention = store.attention[day % len(store.attention)]
    for at in range(0, len(attention), LANES):
        put(by_topic, at, load_lanes(attention, at))
    by_topic[topics_of(shop)] = 1.0  # for stock that the market lacks


@stage
def talk_of_sales(shop: Params, sold: Floats, talk: Floats) -> None:
    for at in range(0, len(talk), LANES):
        put(talk, at, 0.0)
    for sku in range(len(shop.topic)):
        talk[index(shop.topic[sku])] += sold[sku]
    for at in range(0, len(talk), LANES):
        put(talk, at, load_lanes(talk, at) * shop.social.word_of_mouth)


@stage
def add_campaigns(shop: Params, budgets: Floats, talk: Floats) -> None:
    social = shop.social
    for topic in range(len(budgets)):
        if budgets[topic] > 0.0:
            square = budgets[topic] * budgets[topic]
            talk[topic] += social.campaign_lift * square / (square + social.campaign_half_budget**2)


@stage
def stir(shop: Params, store: State, talk: Floats, day: int) -> None:
    """Turn today's buzz into tomorrow's."""
    social, key = shop.social, store.clock.key
    for at in range(0, len(store.buzz), LANES):
        put(
            store.buzz,
            at,
            social.retention * load_lanes(store.buzz, at) + social.base_buzz + load_lanes(talk, at),
        )
    chances, rate = luck.stream(key, day, GOES_VIRAL), social.viral_rate
    for topic in range(topics_of(shop)):
        if luck.uniform(chances, topic) < rate:
            store.buzz[topic] += social.viral_size * luck.exponential(
                luck.stream(key, day, VIRAL_SIZE), topic
            )
