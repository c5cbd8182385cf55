"""The moving part of the demand model, and its predictive distribution, as pure functions of values.

A fit runs them over a shop's past, and an episode runs them on what its policy sells. A value is a number,
a vector of SIMD lanes, or a NumPy or JAX array.
"""

from typing import NamedTuple

from fashionsim.kernels.runtime.jit import Features, Flags, Floats, kernel, stage
from fashionsim.kernels.runtime.simd import Lanes, maximum, minimum, sqrt, where

TINY = 1e-12
MAX_SKEW = 12.0
"""Beyond this the Wilson-Hilferty approximation loses the tail of a very slow seller."""
_UNSEEN_UNITS = 0.5
"""Jeffreys' prior for a rate, so that a product that has yet to sell is not taken for dead."""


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


@stage
def update_baseline(
    baseline: Baseline, memory: Memory, units: Lanes, censored: Lanes, factor: Lanes, weight: Lanes
) -> Baseline:
    """The baseline after a period that sold `units`, and that counts by `weight`.

    The smoothing runs on exposure and not on time, so a product forgets nothing while it is out of season.
    Where `censored` is 1, demand was at least the sales, so they count only if they exceed the forecast.
    """
    recent, long_run, evidence, variance = baseline
    error = units - long_run * factor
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
        variance + gain * (error * (units - updated * factor) - variance * factor),  # Welford's update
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
def demand_variance(mean: Lanes, lumpiness: Lanes, doubt: Lanes) -> Lanes:
    """The noise of the purchases, and the doubt about their mean, which is a squared relative error."""
    return mean * (lumpiness + doubt * mean)


@stage
def skewness(mean: Lanes, deviation: Lanes) -> Lanes:
    """Of the negative binomial distribution with this mean and standard deviation."""
    return minimum(2.0 * deviation / (mean + TINY) - 1.0 / (deviation + TINY), MAX_SKEW)


@stage
def quantile(mean: Lanes, deviation: Lanes, skew: Lanes, z: Lanes) -> Lanes:
    """The predictive distribution's quantile at the normal score `z`, before rounding to whole units.

    Demand is negative binomial. This is the Wilson-Hilferty quantile of the shifted gamma distribution
    that has the same first three moments, written so that it needs no division.
    """
    sixth = skew * (1.0 / 6.0)
    step = z - sixth
    bend = maximum(sixth * step, -1.0)
    return maximum(mean + deviation * step * (1.0 + bend + bend * bend * (1.0 / 3.0)), 0.0)


@stage
def normal_score(probability: Lanes) -> Lanes:
    """The standard normal quantile, by Tukey's lambda curve, which takes only square roots."""
    return 5.45 * (sqrt(sqrt(sqrt(probability))) - sqrt(sqrt(sqrt(1.0 - probability))))


def _smooth_history(
    states: Floats, memory: Memory, sales: Features, censored: Flags, factors: Features, weights: Features
) -> None:
    """Advance `states`, which has a row for each field of `Baseline`, through the tables' periods."""
    recent, long_run, evidence, variance = states[0], states[1], states[2], states[3]
    for period in range(len(sales)):
        for at in range(len(recent)):
            recent[at], long_run[at], evidence[at], variance[at] = update_baseline(
                Baseline(recent[at], long_run[at], evidence[at], variance[at]),
                memory,
                1.0 * sales[period, at],
                1.0 * censored[period, at],
                1.0 * factors[period, at],
                1.0 * weights[period, at],
            )


smooth_history = kernel(_smooth_history, "forecast", "smooth_history")
