"""The demand model: `fit` it on the data before a date, and `predict` what comes after.

    mean demand = baseline x weekday x season x life cycle x price and events

The baseline is exponential smoothing of sales with the other factors divided out. The others are fitted
one after another, each with the product of the earlier ones as its exposure, as in a Poisson regression.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting import plans
from fashionsim.forecasting.baseline import (
    MEMORIES,
    Evidence,
    Horizons,
    fit_baseline,
    fit_long_run,
    prior_baseline,
    trim_lone_purchases,
)
from fashionsim.forecasting.data import NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.factors import Factors, Findings, fit_regular
from fashionsim.forecasting.pooling import block_sums, group_sums
from fashionsim.forecasting.prices import read_prices
from fashionsim.kernels import forecast as kernels
from fashionsim.kernels.forecast import Baseline, LongRun, Memory

_SURELY_ENDED = 1e9
"""The evidence for the baseline of 0 that an ended product has."""


class Prediction(NamedTuple):
    """Demand in each of some spans of periods, as (spans, products). It is negative binomial."""

    mean: Floats
    variance: Floats
    drift: Floats
    """The squared relative error of the mean that the variants of a style have in common."""

    def where(self, kept: Flags) -> "Prediction":
        return Prediction(self.mean * kept, self.variance * kept, self.drift)

    def summed(self, group: Ints, style: Ints) -> "Prediction":
        """The total demand of each group of products."""
        part, first = np.unique(group * len(style) + style, return_inverse=True, return_index=True)[:0:-1]
        shared = group_sums(group_sums(self.mean, part) ** 2, group[first]) - group_sums(self.mean**2, group)
        variance = group_sums(self.variance, group) + self.drift * np.maximum(shared, 0)
        return Prediction(group_sums(self.mean, group), variance, 0 * self.drift)

    def quantile(self, probability: float) -> Floats:
        deviation = np.sqrt(self.variance)
        z = kernels.normal_score(probability, 1 - probability)
        return np.asarray(
            np.maximum(kernels.quantile(self.mean, deviation, kernels.skewness(self.mean, deviation), z), 0)
        )


@dataclass(frozen=True, eq=False, repr=False)
class DemandModel:
    """A fit. Its origin is the first period after its data."""

    factors: Factors
    baseline: Baseline
    horizons: Horizons
    week_horizons: Horizons
    """For a single week so far ahead, where `horizons` is for all the weeks up to it."""
    findings: Findings
    long_run: LongRun

    @property
    def data(self) -> ShopData:
        return self.factors.data

    @property
    def memory(self) -> Memory:
        return MEMORIES[self.data.period_days]

    def predict(self, spans: int, periods_each: int = 1) -> Prediction:
        """Demand in so many spans of periods from the origin. Forecasts from elsewhere replace the mean."""
        data = self.data
        start, stop = data.periods, data.periods + spans * periods_each
        factor = self.factors.regular(start, stop) * self.factors.lift(start, stop)
        ends = np.arange(1, spans + 1)[:, None] * periods_each
        recent_share, drift = self.week_horizons.at(ends * data.period_days)
        level = kernels.baseline_level(self.baseline, recent_share)
        units, covered = external_forecasts(data, start, start, stop)
        edges = np.arange(spans + 1) * periods_each
        mean = level * block_sums(factor * (1 - covered), edges) + block_sums(units, edges)
        lumpiness = kernels.dispersion(self.baseline)
        doubt = drift + kernels.level_doubt(self.baseline, self.memory, level, lumpiness)
        return Prediction(mean, kernels.demand_variance(mean, lumpiness, doubt), drift)


def external_forecasts(data: ShopData, today: int, start: int, stop: int) -> tuple[Table, Table]:
    """The newest forecasts from elsewhere that were made before period `today`, as (periods, products).

    Returns their units, and the share of each period that they cover.
    """
    rows, days = data.external, data.period_days
    is_known = (rows.made_day < today * days) | (data.is_current and today >= data.periods)
    kept = np.flatnonzero(
        is_known & (rows.first_day < stop * days) & (rows.first_day + rows.days > start * days)
    )
    if not len(kept):
        none = np.broadcast_to(np.float32(0), (stop - start, data.products))
        return none, none
    newest = np.full(((stop - start) * days, data.products), NONE)
    for offset in range(int(rows.days[kept].max())):
        day = rows.first_day[kept] + offset - start * days
        inside = (offset < rows.days[kept]) & (day >= 0) & (day < len(newest))
        np.maximum.at(newest, (day[inside], rows.product[kept[inside]]), kept[inside])
    by_period = newest.reshape(stop - start, days, -1)
    units = np.where(by_period == NONE, 0, (rows.units / rows.days)[by_period]).sum(axis=1)
    return units.astype(np.float32), (by_period != NONE).mean(axis=1, dtype=np.float32)


def fit(data: ShopData) -> DemandModel:
    """Fit the model on all of `data`. For a backtest, pass `data.before(origin)`."""
    if not data.periods:
        return _without_history(data)
    history, factors, findings, like_level, dispersion, like = fit_regular(data)
    sales, gaps, planned = history.sales, history.gaps, history.planned

    factor = factors.regular(0, data.periods)
    factor.ravel()[planned.lift.at] *= planned.lift.value
    response = plans.fit_response(
        data, sales, factor * history.is_demand, planned, dispersion, history.prices
    )
    weight = plans.learned_lift(response, planned, data.periods)
    factor *= weight
    weight = plans.period_weights(weight)
    weight *= history.is_listed & ~history.is_unplanned & ~history.closed[:, None] & (factor > 0)

    trim_lone_purchases(sales, factor, factors.weekdays)
    is_new = (gaps.last_sale < 0) & (gaps.first_period > 0)
    prior = prior_baseline(data, sales, factor * history.is_demand, is_new, like_level, dispersion[like])
    # A season may end a little sooner than it did before, which says nothing of how well the next will sell.
    # The last sale is left out too, since a record that is cut off just after a sale runs high.
    is_after = np.arange(data.periods)[:, None] >= gaps.last_sale
    weight *= ~(is_after & (findings.is_out_of_season | findings.out_of_stock.any(axis=0, where=is_after)))
    evidence = Evidence(sales, ~history.is_stocked | findings.out_of_stock, factor, weight)
    baseline, horizons, week_horizons = fit_baseline(data, prior, evidence)
    for field, value in zip(baseline, Baseline(0.0, 0.0, _SURELY_ENDED, 0.0), strict=True):
        field[findings.has_ended] = value
    factors = replace(factors, response=response)
    long_run = fit_long_run(data, evidence, history.is_unplanned)
    return DemandModel(factors, baseline, horizons, week_horizons, findings, long_run)


def _without_history(data: ShopData) -> DemandModel:
    no, none = np.zeros(data.products, np.bool_), np.full(data.products, NONE)
    factors, empty = Factors.flat(data, read_prices(data, none, None)[0]), data.sales > 0
    findings = Findings(none, none, none, no, no, empty, empty, no[:0])
    baseline, long_run = Baseline(*np.zeros((4, data.products))), LongRun(*np.zeros((3, data.products)))
    return DemandModel(factors, baseline, Horizons(), Horizons(), findings, long_run)
