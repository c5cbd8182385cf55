"""The moving part of the demand model, and its predictive distribution, as pure functions of values.

A fit runs them over a shop's past, and an episode runs them on what its policy sells. A value is a number,
a vector of SIMD lanes, or a NumPy or JAX array.
"""

import math
from typing import NamedTuple

import numpy as np

from fashionsim.kernels import luck
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, kernel, stage
from fashionsim.kernels.runtime.simd import (
    LANES,
    Lanes,
    load_part,
    maximum,
    minimum,
    multiply_add,
    sqrt,
    store_part,
    where,
)

TINY = 1e-12
ENDLESS = 2.0**60
"""Stands for the sum over the rest of a life that has no end in sight."""
MAX_SKEW = 12.0
"""Beyond this the Wilson-Hilferty approximation loses the tail of a very slow seller."""
_PROMOTED_WEIGHT, _MOST_PROMOTED, _FEW_UNITS = 0.9, 1.5, 5.0
_UNSEEN_UNITS = 1.0
"""Added to a product's sales so far, so that a product that has yet to sell is not taken for dead."""


class Baseline(NamedTuple):
    """Exponential smoothing, at two speeds, of sales with the model's other factors divided out."""

    recent: Lanes
    long_run: Lanes
    evidence: Lanes
    """The exposure so far: the periods seen, each counted by its factor."""
    variance: Lanes
    """Of sales around the long-run level, for a period whose factor is 1."""


class Memory(NamedTuple):
    """The most exposure that each level remembers. A period's smoothing weight is 1 / (memory + 1)."""

    recent: float
    long_run: float


class Calibration(NamedTuple):
    """What a fit found for the span of a product's lead time and order cycle."""

    recent_share: Lanes
    drift: Lanes
    """The squared relative error of the mean that comes from looking so far ahead."""
    promotion_share: Lanes
    """A sale below this share of the planned or regular price is in an unplanned promotion."""
    clearance_evidence: Lanes
    """The baseline's evidence if the product opened at clearance, or else -1.

    Only a sale at the regular price adds to the evidence of such a product, and so ends its clearance.
    """


class LongRun(NamedTuple):
    """What a fit found of each product's last two years, which the baseline has mostly forgotten."""

    level: Lanes
    dispersion: Lanes  # around that one level, so 1 means Poisson sales that never drifted
    promoted: Lanes  # the share of the periods in promotions that no plan had


class PeriodFactors(NamedTuple):
    factor: Lanes
    weight: Lanes
    price: Lanes
    """The planned price, or else the regular one."""


class Windows(NamedTuple):
    """Factors or demand, summed over the spans that matter to an order placed today.

    All but the first start when it comes, and as demand they are 0 for a product that is at clearance.
    """

    lead: Lanes
    """Until it comes."""
    cycle: Lanes
    """Until the next order comes."""
    life: Lanes
    """Until it perishes."""
    rest: Lanes
    """Until the product ends."""
    after: Lanes
    """The mean of one period in the weeks after the cycle."""


class Forecast(NamedTuple):
    """Demand in any of the windows is negative binomial, with the variance that `demand_variance` gives."""

    means: Windows
    level: Lanes
    lumpiness: Lanes
    doubt: Lanes


@stage
def update_baseline(
    baseline: Baseline, memory: Memory, units: Lanes, censored: Lanes, factor: Lanes, weight: Lanes
) -> Baseline:
    """The baseline after a period that sold `units`, and that counts by `weight`.

    The smoothing runs on exposure and not on time, so a product forgets nothing while it is out of season.
    Where `censored` is 1, demand was at least the sales, so they count only if they exceed the forecast.
    """
    recent, long_run, evidence, variance = baseline
    expected = long_run * factor
    # How far a promotion lifts sales is unsure, so one that does far better than planned is not baseline.
    is_capped = (weight < _PROMOTED_WEIGHT) & (evidence > memory.recent)
    units = where(is_capped, minimum(units, _MOST_PROMOTED * expected + _FEW_UNITS), units)
    error = units - expected
    weight = where(censored * (TINY - error) > 0.0, 0.0, weight)
    exposure = weight * factor
    recent_gain = weight / (minimum(evidence, memory.recent) + exposure + TINY)
    gain = weight / (minimum(evidence, memory.long_run) + exposure + TINY)
    recent_error = maximum(units - recent * factor, where(censored > 0.0, 0.0, -1e300))
    updated = long_run + gain * error
    return Baseline(
        recent + recent_gain * recent_error,
        updated,
        evidence + exposure,
        # Welford's update. The weight divides a promotion's lift out of its error too.
        variance + gain * (weight * error * (units - updated * factor) - variance * factor),
    )


@stage
def baseline_level(baseline: Baseline, recent_share: Lanes) -> Lanes:
    """Mean demand in a period whose factor is 1."""
    level = baseline.long_run + recent_share * (baseline.recent - baseline.long_run)
    return level + where(baseline.evidence > 0.0, _UNSEEN_UNITS / (baseline.evidence + 7.0), 0.0)


@stage
def dispersion(baseline: Baseline) -> Lanes:
    """The variance of sales over their mean: 1 for single purchases, and more where they come in lumps."""
    return maximum(baseline.variance / (baseline.long_run + TINY), 1.0)


@stage
def level_doubt(baseline: Baseline, memory: Memory, level: Lanes, lumpiness: Lanes) -> Lanes:
    """The squared relative error of the level, from the few units that it rests on."""
    units = level * minimum(baseline.evidence, 2.0 * memory.long_run)
    return lumpiness / (units + lumpiness)


@stage
def forecast_over(
    baseline: Baseline, memory: Memory, calibration: Calibration, factors: Windows, external: Windows
) -> Forecast:
    level, lumpiness = baseline_level(baseline, calibration.recent_share), dispersion(baseline)
    is_bought = baseline.evidence > calibration.clearance_evidence
    rest = where(is_bought, multiply_add(level, factors.rest, external.rest), 0.0)
    means = Windows(
        multiply_add(level, factors.lead, external.lead),
        where(is_bought, multiply_add(level, factors.cycle, external.cycle), 0.0),
        where(is_bought, multiply_add(level, factors.life, external.life), 0.0),
        where(factors.rest < ENDLESS, rest, ENDLESS),
        where(is_bought, multiply_add(level, factors.after, external.after), 0.0),
    )
    return Forecast(
        means, level, lumpiness, calibration.drift + level_doubt(baseline, memory, level, lumpiness)
    )


@stage
def scaled(forecast: Forecast, by: Lanes) -> Forecast:
    lead, cycle, life, rest, after = forecast.means
    means = Windows(by * lead, by * cycle, by * life, where(rest < ENDLESS, by * rest, rest), by * after)
    return Forecast(means, by * forecast.level, forecast.lumpiness, forecast.doubt)


@stage
def demand_variance(mean: Lanes, lumpiness: Lanes, doubt: Lanes) -> Lanes:
    """The noise of the purchases, and the doubt about their mean, which is a squared relative error."""
    return mean * (lumpiness + doubt * mean)


@stage
def skewness(mean: Lanes, deviation: Lanes) -> Lanes:
    """Of the negative binomial distribution with this mean and standard deviation."""
    return minimum((2.0 * deviation * deviation - mean) / (mean * deviation + TINY), MAX_SKEW)


@stage
def quantile(mean: Lanes, deviation: Lanes, skew: Lanes, z: Lanes) -> Lanes:
    """The predictive distribution's quantile at the normal score `z`, before rounding to whole units or to 0.

    Demand is negative binomial. This is the Wilson-Hilferty quantile of the shifted gamma distribution
    that has the same first three moments, written so that it needs no division.
    """
    sixth = skew * (1.0 / 6.0)
    step = z - sixth
    bend = maximum(sixth * step, -1.0)
    return mean + deviation * step * (1.0 + bend + bend * bend * (1.0 / 3.0))


def chance_above(units: Floats, mean: Floats, deviation: Floats, skew: Floats) -> Floats:
    """The chance that demand exceeds so many units. It inverts `quantile`, but for a logistic tail."""
    sixth = np.maximum(skew / 6.0, 1e-6)
    z = (np.cbrt(1.0 + 3.0 * sixth * (units - mean) / (deviation + TINY)) - 1.0) / sixth + sixth
    return np.asarray(np.exp(-np.logaddexp(0.0, 1.7 * z)))


@stage
def normal_score(below: Lanes, above: Lanes) -> Lanes:
    """The standard normal quantile with these chances on either side, by Tukey's lambda curve.

    That takes only square roots. Both chances are given, since in float32 a small one is lost beside 1.
    """
    return 5.45 * (sqrt(sqrt(sqrt(below))) - sqrt(sqrt(sqrt(above))))


@stage
def draw_multiplier(draws: luck.Key, item: int, variance: float) -> float:
    """A gamma variate with a mean of 1, by Marsaglia and Tsang's method (2000)."""
    if variance < 1e-9:
        return 1.0
    own, shape = luck.fold(draws, item), 1.0 / variance
    # It needs a shape of 1 or more, so a smaller one is raised by 1, and a power of a uniform undoes that.
    undo = (1.0 - luck.uniform(own, 0)) ** variance if shape < 1.0 else 1.0
    d = shape + (1.0 if shape < 1.0 else 0.0) - 1.0 / 3.0
    tried = 1
    while True:
        z = luck.normal(own, tried)
        v = (1.0 + z / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and -luck.exponential(own, tried + 1) < 0.5 * z * z + d * (1.0 - v + math.log(v)):
            return float(d * v * undo * variance)
        tried += 2


@stage
def draw_demand(draws: luck.Key, item: int, mean: float, lumpiness: float) -> float:
    """Negative binomial, as a Poisson count whose mean is gamma distributed."""
    if mean < TINY:
        return 0.0
    rate = mean * draw_multiplier(luck.fold(draws, 0), item, (lumpiness - 1.0) / mean)
    return float(luck.poisson(luck.fold(draws, 1), item, rate))


def _smooth_history(
    states: Floats, memory: Memory, sales: Features, censored: Flags, factors: Features, weights: Features
) -> None:
    """Advance `states`, which has a row for each field of `Baseline`, through the tables' periods."""
    for period in range(len(sales)):
        for at in range(0, states.shape[1], LANES):
            before = Baseline(
                load_part(states[0], at),
                load_part(states[1], at),
                load_part(states[2], at),
                load_part(states[3], at),
            )
            units, factor = load_part(sales[period], at), load_part(factors[period], at)
            after = update_baseline(
                before, memory, units, load_part(censored[period], at), factor, load_part(weights[period], at)
            )
            for field in range(len(after)):
                store_part(states[field], at, after[field])


smooth_history = kernel(_smooth_history, "forecast", "smooth_history")
