"""The heuristic: order up to the quantile of a forecast at which a unit more gains as much as it risks."""

from typing import NamedTuple

from fashionsim.kernels.history.arrays import (
    CATEGORY,
    EPSILON,
    PACE,
    PRODUCT,
    SLOW,
    SLOW_VARIANCE,
    VARIANCE,
    WEEK,
    Params,
    State,
)
from fashionsim.kernels.history.dates import season_row, today, weekday_row
from fashionsim.kernels.history.shelf import stock_at_risk
from fashionsim.kernels.history.supply import in_packs, position
from fashionsim.kernels.runtime.jit import stage
from fashionsim.kernels.runtime.simd import Lanes, broadcast, ceil, load_lanes, maximum, minimum, sqrt, where

_TINY, _FOR_EVER = 1e-30, 1e6


class Tuning(NamedTuple):
    slow: float
    """The weight of the slow mean in the forecast. The pace has the rest."""
    unseen: float
    """Units added to a product's sales so far, so that one which has never sold is not taken for dead."""
    tail: float
    """How much heavier than the normal's the upper tail of erratic demand is. 1 is a gamma's."""
    caution: float
    """How much longer than the next order a spare unit is expected to be held, for demand that is erratic."""
    fresh: float
    """How far from the order's window to the end of its shelf life the stock may be meant to last."""
    rounding: float
    """The share of a pack by which an order for goods that perish is rounded down."""


# Found by bench/tune_history.py. Policy files bend this rule, so they would need these figures kept.
TUNING = Tuning(slow=0.7, unseen=1.0, tail=3.12, caution=5.0, fresh=0.3, rounding=0.3)


class Forecast(NamedTuple):
    rate: Lanes
    variance: Lanes
    """Of one period."""


@stage
def usual_rate(pace: Lanes, slow: Lanes, tuning: Tuning) -> Lanes:
    return pace + tuning.slow * (slow - pace)


@stage
def forecast(shop: Params, store: State, tuning: Tuning, at: int) -> Forecast:
    means, season = store.means, season_row(shop, store)
    rate = usual_rate(load_lanes(means[PACE], at), load_lanes(means[SLOW], at), tuning)
    age = today(store) - load_lanes(shop.launched, at)
    rate += where(age > 0.0, tuning.unseen / maximum(age, WEEK / shop.terms.period_days), 0.0)
    if season >= 0:
        lifts = shop.seasons[season]
        rate = rate * sqrt(
            sqrt(load_lanes(lifts[PRODUCT], at) * load_lanes(lifts[CATEGORY], at)) * shop.shop_seasons[season]
        )
    return Forecast(
        rate, maximum(0.5 * (load_lanes(means[VARIANCE], at) + load_lanes(means[SLOW_VARIANCE], at)), rate)
    )


@stage
def expected(shop: Params, store: State, outlook: Forecast, periods: Lanes) -> Lanes:
    """Demand over the coming periods, with the weekdays that whole weeks leave over."""
    odd_days, weight = periods - (ceil((periods + 0.5) * (1.0 / WEEK)) - 1.0) * WEEK, periods
    for ahead in range(WEEK - 1):
        lift = shop.shop_weekdays[weekday_row(shop, store, ahead)] - 1.0
        weight = weight + where(odd_days > ahead, lift, 0.0)  # in plain Python, += would change `periods`
    return outlook.rate * weight


@stage
def deviations(too_few: Lanes, too_many: Lanes) -> Lanes:
    """The normal quantile at the costs' critical ratio, by Tukey's lambda curve, which takes only roots."""
    ratio = too_few / (too_few + too_many + _TINY)
    return 5.45 * (sqrt(sqrt(sqrt(ratio))) - sqrt(sqrt(sqrt(1.0 - ratio))))


@stage
def quantile(
    shop: Params, store: State, tuning: Tuning, outlook: Forecast, periods: Lanes, safety: Lanes
) -> Lanes:
    """Of demand over the coming periods. Orders that come late or never add to its variance."""
    terms = shop.terms
    variance = outlook.variance * periods
    late = terms.lead_spread * (terms.lead_spread + 1.0) / 3.0
    unsure = broadcast(terms.order_every) if terms.cancels else periods
    lost = unsure * (terms.order_every * (1.0 - terms.reliability))
    deviation = sqrt(variance + outlook.rate * outlook.rate * (late + lost))
    # Cornish and Fisher's correction, for the skew that lumps add to a Poisson's.
    skew = tuning.tail * (outlook.variance / (outlook.rate + _TINY) - 1.0) / 3.0
    return maximum(
        expected(shop, store, outlook, periods) + safety * (deviation + skew * maximum(safety, 0.0)), 0.0
    )


@stage
def stakes(shop: Params, at: int) -> tuple[Lanes, Lanes]:
    """What a lost sale costs, and what a unit too few does: less, where customers wait."""
    missed = maximum(
        load_lanes(shop.price, at) - load_lanes(shop.cost, at) + load_lanes(shop.shortage_cost, at), 0.0
    )
    return missed, where(
        load_lanes(shop.waits, at) > 0.0, load_lanes(shop.backorder_cost, at) * shop.terms.order_every, missed
    )


@stage
def worth_ordering(
    shop: Params, store: State, tuning: Tuning, outlook: Forecast, boldness: Lanes, at: int
) -> Lanes:
    """The least of three levels: against holding costs, the closing write-down, and going off.

    Each is raised by `boldness` standard deviations.
    """
    terms, left = shop.terms, shop.terms.horizon - store.clock.step
    lead, cost, holding = (
        load_lanes(shop.lead_time, at),
        load_lanes(shop.cost, at),
        load_lanes(shop.holding_cost, at),
    )
    window, waits, pack = (
        lead + terms.order_every,
        load_lanes(shop.waits, at),
        in_packs(shop, broadcast(EPSILON), at),
    )
    missed, too_few = stakes(shop, at)

    # A spare unit is held until the next order, which a large pack or erratic sales put off.
    lumps = pack - 1.0 + tuning.caution * (outlook.variance / (outlook.rate + _TINY) - 1.0)
    held_for = terms.order_every + maximum(lumps, 0.0) / (outlook.rate + _TINY)
    level = quantile(shop, store, tuning, outlook, window, deviations(too_few, holding * held_for) + boldness)
    if terms.salvage_fraction < 1.0:
        safety = deviations(missed, (1.0 - terms.salvage_fraction) * cost + holding) + boldness
        level = where(
            lead < left, minimum(level, quantile(shop, store, tuning, outlook, broadcast(left), safety)), 0.0
        )

    good = position(shop, store, at) - stock_at_risk(shop, store, outlook.rate, at)
    if terms.perishes:
        life = minimum(load_lanes(shop.shelf_life, at), _FOR_EVER)
        lasting = minimum(lead + life, window + tuning.fresh * (life - terms.order_every))
        safety = deviations(maximum(too_few, missed), cost) + boldness
        fresh = quantile(shop, store, tuning, outlook, lasting, safety)
        level = where(life < _FOR_EVER, minimum(level, fresh - tuning.rounding * (pack - 1.0)), level)
    # Sales lost before the order comes are not made up.
    return level - where(waits > 0.0, good, maximum(good, expected(shop, store, outlook, lead)))
