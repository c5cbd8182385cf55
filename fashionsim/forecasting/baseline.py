"""Fits the baseline: a prior for each new product, exponential smoothing, and how well that forecast.

The smoothing itself is in `kernels/forecast.py`, since an episode goes on with it.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import block_edges, block_sums, ratio, totals
from fashionsim.kernels import forecast as kernels
from fashionsim.kernels.forecast import Baseline, LongRun, Memory

MEMORIES = {1: Memory(13.0, 90.0), 7: Memory(1.5, 12.0)}
"""For daily and for weekly sales. The recent level spans about two weeks, and the long-run one thirteen."""
_LIKE_UNITS, _PEER_UNITS = 10.0, 3.0
"""A new product's first level is as sure as so many sales would make it: within about 30% or 60%."""
_PEER_DAYS, _LONG_RUN_DAYS = 91, 730
_HORIZON_WEEKS = (1, 2, 4, 8, 13)
_SCORED_WEEKS, _SCORED_PRODUCTS = 52, 2_000
_PRIOR_RECENT_SHARE, _PRIOR_DRIFT, _PRIOR_CASES = 0.3, 0.02, 20.0
_SINGLY, _LEAST_SINGLES, _LONE_TIMES = 2.5, 6, 2.5
"""A product sells singly if its average unit goes in a period of fewer units than the first of these."""
_ROUGH_DRIFT = 0.1
"""Only weights the errors, so that the best sellers do not decide alone."""


class Evidence(NamedTuple):
    """The tables that the smoothing runs over, as (periods, products)."""

    sales: Table
    censored: Flags
    factor: Table
    weight: Table

    def between(self, start: int, stop: int) -> "Evidence":
        return Evidence._make(table[start:stop] for table in self)


class Horizons(NamedTuple):
    """How the baseline forecast each of `_HORIZON_WEEKS` ahead, in the shop's own past."""

    recent_share: Floats = np.full(len(_HORIZON_WEEKS), _PRIOR_RECENT_SHARE)
    """The blend of the recent and long-run levels that erred least."""
    drift: Floats = np.full(len(_HORIZON_WEEKS), _PRIOR_DRIFT)
    """The squared relative error that remained, beyond the noise of the purchases."""

    def at(self, days: Ints) -> tuple[Floats, Floats]:
        known = 7 * np.array(_HORIZON_WEEKS)
        return np.interp(days, known, self.recent_share), np.interp(days, known, self.drift)


def prior_baseline(
    data: ShopData, sales: Table, exposure: Table, is_new: Flags, like_level: Floats, like_dispersion: Floats
) -> Baseline:
    """The level of a product's `like`, or if it has yet to sell the mean of its style, category or shop."""
    recent = slice(-data.periods_in(_PEER_DAYS), None)
    sold = sales[recent].sum(axis=0, where=exposure[recent] > 0, dtype=np.float64)
    levels, peers = ratio(sold, exposure[recent].sum(axis=0, dtype=np.float64)), np.zeros(data.products)
    for group in (np.zeros(data.products, np.int64), data.groups.category, data.groups.style):
        peers = ratio(totals(group, levels)[group], totals(group, levels > 0)[group], peers)
    has_like = like_level > 0
    level, lumpiness = (
        np.where(has_like, like_level, peers * is_new),
        np.where(has_like, like_dispersion, 1.0),
    )
    evidence = ratio(np.where(has_like, _LIKE_UNITS, _PEER_UNITS) * lumpiness, level)
    return Baseline(level, level, evidence, lumpiness * level)


def trim_lone_purchases(sales: Table, factor: Table, weekdays: Floats) -> None:
    """Where a product otherwise sells singly, cut its one large period down, in place.

    A single such purchase would multiply both its level and its variance. Where they recur, they count.
    """
    period, product = at = sales.argmax(axis=0), np.arange(sales.shape[1])
    largest = sales[at]
    sales[at] = 0
    others = sales.sum(axis=0)
    usual = ratio(np.einsum("tp,tp->p", sales, sales), others)
    # The weekday's factor is left out, since it may rest on that very purchase.
    lift = np.maximum(factor[at] / weekdays[period % len(weekdays), product], 1)
    sells_singly = (usual < _SINGLY) & (others >= _LEAST_SINGLES)
    sales[at] = np.where(sells_singly, np.minimum(largest, _LONE_TIMES * usual * lift), largest)


def fit_long_run(data: ShopData, evidence: Evidence, is_unplanned: Flags) -> LongRun:
    first = max(data.periods - data.periods_in(_LONG_RUN_DAYS), 0)
    sales, censored, factor, weight = evidence.between(first, data.periods)
    counts = (weight > 0) & ~censored

    def total(*tables: Table) -> Floats:
        return np.asarray(np.einsum(",".join(["tp"] * (len(tables) + 1)) + "->p", counts, *tables), float)

    sold, periods, promoted = total(sales), counts.sum(axis=0), is_unplanned[first:].sum(axis=0)
    level = ratio(sold, total(factor))
    squares = total(sales, sales) - 2 * level * total(sales, factor) + level**2 * total(factor, factor)
    return LongRun(level, np.maximum(ratio(squares, sold), 1.0), ratio(promoted, promoted + periods))


def smoothed(baseline: Baseline, memory: Memory, evidence: Evidence) -> Baseline:
    states = np.array(baseline)
    kernels.smooth_history(states, memory, *evidence)
    return Baseline(*states)


def fit_baseline(
    data: ShopData, baseline: Baseline, evidence: Evidence
) -> tuple[Baseline, Horizons, Horizons]:
    """Smooth the whole history, and score the forecasts that each of its last weeks would have made.

    The first horizons are for all the weeks up to each, as an order needs, and the second for that one week.
    """
    memory, sample = MEMORIES[data.period_days], slice(None, None, 1 + data.products // _SCORED_PRODUCTS)
    edges, weekly = block_edges(data.periods, data.periods_in(7))[-_SCORED_WEEKS - 1 :], []
    for start, stop in zip((0, *edges), edges, strict=False):
        baseline = smoothed(baseline, memory, evidence.between(start, stop))
        weekly.append([field[sample].copy() for field in baseline])
    past, counts = np.swapaxes(weekly, 0, 1), (evidence.weight[:, sample] > 0) & ~evidence.censored[:, sample]
    sold, seen = (
        np.cumsum(block_sums(table[:, sample] * counts, np.r_[edges[0], edges]), axis=0)
        for table in (evidence.sales, evidence.factor)
    )

    def scored(first: int, last: int) -> tuple[float, float]:
        origins = max(len(edges) - last, 0)
        actual, exposure = (
            sums[last : last + origins] - sums[first : first + origins] for sums in (sold, seen)
        )
        return _score(Baseline(*past[:, :origins]), memory, actual, exposure)

    up_to = Horizons(*np.transpose([scored(0, weeks) for weeks in _HORIZON_WEEKS]))
    return baseline, up_to, Horizons(*np.transpose([scored(weeks - 1, weeks) for weeks in _HORIZON_WEEKS]))


def _score(baseline: Baseline, memory: Memory, actual: Floats, exposure: Floats) -> tuple[float, float]:
    """The best share for the recent level by weighted least squares, and the drift by moments."""
    lumpiness, long_run = kernels.dispersion(baseline), kernels.baseline_level(baseline, 0.0) * exposure
    swing = (baseline.recent - baseline.long_run) * exposure
    has_record = baseline.evidence > 2 * memory.recent
    weight = has_record / (kernels.demand_variance(long_run + np.abs(swing), lumpiness, _ROUGH_DRIFT) + 1)
    share = ((weight * swing * (actual - long_run)).sum() + _PRIOR_CASES * _PRIOR_RECENT_SHARE) / (
        (weight * swing**2).sum() + _PRIOR_CASES
    )
    share = float(np.clip(share, 0, 1))
    level = kernels.baseline_level(baseline, share)
    mean = level * exposure
    noise = kernels.demand_variance(mean, lumpiness, kernels.level_doubt(baseline, memory, level, lumpiness))
    weight = has_record * (mean / (noise + _ROUGH_DRIFT * mean**2 + 1)) ** 2
    excess = np.minimum((actual - mean) ** 2, 25 * (noise + _ROUGH_DRIFT * mean**2)) - noise
    drift = ((weight * excess).sum() + _PRIOR_CASES * _PRIOR_DRIFT) / (
        (weight * mean**2).sum() + _PRIOR_CASES
    )
    return share, max(float(drift), 0.0)
