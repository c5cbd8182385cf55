"""The store's demand model: footfall, the appeal of a price, and attention from social media.

Shoppers are shared among the products in proportion to score, which is appeal times the attention of the
product's topic. Attention depends on the topic's life cycle and its buzz, and daily post counts reveal it
`lag_days` early. The policies use the same formulas as the rules.
"""

from typing import Any

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.arithmetic import exp, log
from fashionsim.kernels.runtime.intrinsics import index
from fashionsim.kernels.runtime.jit import Floats, stage
from fashionsim.kernels.runtime.simd import LANES, Lanes, load_lanes, maximum, store_lanes, where
from fashionsim.kernels.store.arrays import (
    PEAK_STREAM,
    POSTS_STREAM,
    REPLAY_START_STREAM,
    VIRAL_SIZE_STREAM,
    VIRAL_STREAM,
    Params,
    Scratch,
    State,
)
from fashionsim.kernels.store.limits import HISTORY_DAYS

_TINY_PRICE = 1e-100  # stands in for the price 0, so that nothing is divided by it


_WARM_UP_DAYS = 60
_PEAK_SLACK_DAYS = 10


@stage
def footfall(capacity: Any, satisfaction: Any) -> Any:
    """Return the number of shoppers a day. In Python it also takes arrays."""
    return where(capacity > 0.0, capacity, 0.0) * satisfaction / 100.0


@stage
def appeal_of(demand: Lanes, basis: Lanes, price: Lanes, weight: float, floor: float) -> Lanes:
    """Return a row's score before attention, with its margin over `basis`. Takes lanes or scalars."""
    margin = 100.0 * (price - basis) / where(price > _TINY_PRICE, price, _TINY_PRICE)
    appeal = demand - weight * where(margin > floor, margin, floor)
    return where(appeal > 0.0, appeal, 0.0)


@stage
def initial_price(cost: float, markup: float) -> float:
    """Return the price of a new stock row. The 1e-9 keeps float error from rounding a whole price up."""
    return float(max(cost + 1.0, np.ceil(cost * markup - 1e-9)))


@stage
def ceiling_margin(demand: Any, weight: Any) -> Any:
    """Return the margin, as a share of the price, at which a row's score falls to 0."""
    return demand / (100.0 * weight)


@stage
def price_at(margin: Lanes, basis: Lanes) -> Lanes:
    """Return the price at which the margin over `basis` is the share `margin` of the price."""
    return basis / (1.0 - margin)


@stage
def price_for(appeal: Lanes, demand: Lanes, basis: Lanes, weight: Any) -> Lanes:
    """Return the price at which a row has this appeal. Takes lanes, scalars or, in Python, arrays."""
    return price_at(ceiling_margin(demand - appeal, weight), basis)


@stage
def num_topics(params: Params) -> int:
    return len(params.replay)


@stage
def has_social_media(params: Params) -> bool:
    return num_topics(params) > 0


@stage
def reset_social_media(params: Params, state: State, scratch: Scratch) -> None:
    """Draw each topic's peak day, and simulate the buzz up to the opening day to give a history of posts."""
    social, key, opening_day = params.social, state.clock.key, state.ledger.day
    peaks, span = luck.stream(key, 0, PEAK_STREAM), params.terms.horizon_days - 1 + 2 * _PEAK_SLACK_DAYS
    for topic in range(num_topics(params)):
        state.peak[topic] = 1 - _PEAK_SLACK_DAYS + luck.uniform(peaks, topic) * span
    state.buzz.fill(0.0)
    scratch.added_buzz.fill(0.0)
    spare_days = max(0, social.replay_days - HISTORY_DAYS - params.terms.horizon_days - social.lag_days)
    state.ledger.replay_start = int(
        luck.uniform(luck.stream(key, 0, REPLAY_START_STREAM), 0) * (spare_days + 1)
    )
    for day in range(opening_day - _WARM_UP_DAYS, opening_day):
        if opening_day - day <= max(HISTORY_DAYS, social.lag_days):
            update_attention(params, state, scratch, day)
        update_buzz(params, state, scratch.added_buzz, day)


@stage
def update_attention(params: Params, state: State, scratch: Scratch, day: int) -> None:
    """Set the attention of `lag_days` from now from today's buzz, and draw today's posts from it."""
    social, later, by_topic = params.social, day + params.social.lag_days, scratch.by_topic
    attention = state.attention[later % len(state.attention)]
    _life_cycle(params, state, later, by_topic)
    for at in range(0, len(attention), LANES):
        life = social.life_floor + (1.0 - social.life_floor) * load_lanes(by_topic, at)
        drawn = life * exp(social.elasticity * log(1.0 + load_lanes(state.buzz, at)))
        store_lanes(attention, at, drawn)
        store_lanes(by_topic, at, social.posts_per_day * drawn)
    draws = luck.stream(state.clock.key, day, POSTS_STREAM)
    luck.poisson_row(draws, by_topic, state.posts[day % HISTORY_DAYS], scratch.uniforms)


@stage
def _life_cycle(params: Params, state: State, day: int, interest: Floats) -> None:
    """Write each topic's interest on `day`, from 0 to 1: a bell around its peak, or a replayed curve."""
    social = params.social
    for at in range(0, len(state.peak), LANES):
        since = float(day) - load_lanes(state.peak, at)
        # 1 / cosh(x)^2, in a form that cannot overflow.
        tail = exp(maximum(since, 0.0 - since) * (-2.0 / social.life_width))
        store_lanes(interest, at, 4.0 * tail / ((1.0 + tail) * (1.0 + tail)))
    replayed = min(state.ledger.replay_start + day + HISTORY_DAYS - 1, social.replay_days - 1)
    for topic in range(num_topics(params) if social.replay_days else 0):
        if params.replay[topic, 0] >= 0.0:
            interest[topic] = params.replay[topic, replayed]


@stage
def read_attention(params: Params, state: State, day: int, by_topic: Floats) -> None:
    attention = state.attention[day % len(state.attention)]
    for at in range(0, len(attention), LANES):
        store_lanes(by_topic, at, load_lanes(attention, at))
    by_topic[num_topics(params)] = 1.0  # for stock that the market lacks


@stage
def word_of_mouth(params: Params, sold: Floats, added_buzz: Floats) -> None:
    """Set `added_buzz` to the buzz that the day's sales create in each topic."""
    for at in range(0, len(added_buzz), LANES):
        store_lanes(added_buzz, at, 0.0)
    for sku in range(len(params.topic)):
        added_buzz[index(params.topic[sku])] += sold[sku]
    for at in range(0, len(added_buzz), LANES):
        store_lanes(added_buzz, at, load_lanes(added_buzz, at) * params.social.word_of_mouth)


@stage
def add_campaigns(params: Params, budgets: Floats, added_buzz: Floats) -> None:
    """Add each campaign's lift, which is an S-shaped (Hill) function of its budget."""
    social = params.social
    for topic in range(len(budgets)):
        if budgets[topic] > 0.0:
            square = budgets[topic] * budgets[topic]
            added_buzz[topic] += social.campaign_lift * square / (square + social.campaign_half_budget**2)


@stage
def update_buzz(params: Params, state: State, added_buzz: Floats, day: int) -> None:
    """Decay today's buzz, then add the base level, `added_buzz` and any viral jump."""
    social, key = params.social, state.clock.key
    for at in range(0, len(state.buzz), LANES):
        store_lanes(
            state.buzz,
            at,
            social.retention * load_lanes(state.buzz, at) + social.base_buzz + load_lanes(added_buzz, at),
        )
    chances, rate = luck.stream(key, day, VIRAL_STREAM), social.viral_rate
    for topic in range(num_topics(params)):
        if luck.uniform(chances, topic) < rate:
            state.buzz[topic] += social.viral_size * luck.exponential(
                luck.stream(key, day, VIRAL_SIZE_STREAM), topic
            )
