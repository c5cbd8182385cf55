"""The demand model: `fit` it on the data before a date, and `predict` what comes after.

    mean demand = baseline x weekday x season x life cycle x price and events

The baseline is exponential smoothing of sales with the other factors divided out. The others are fitted
one after another, each with the product of the earlier ones as its exposure, as in a Poisson regression.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting import life_cycle, plans, seasonality, silence
from fashionsim.forecasting.baseline import (
    MEMORIES,
    Evidence,
    Horizons,
    fit_baseline,
    period_weights,
    prior_baseline,
)
from fashionsim.forecasting.data import NEVER, NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import (
    block_edges,
    block_sums,
    group_extreme,
    group_sums,
    last_true,
    weekly_dispersion,
)
from fashionsim.forecasting.prices import Prices, read_prices
from fashionsim.kernels import forecast as kernels
from fashionsim.kernels.forecast import Baseline, Memory

_LEAST_PLANNED_DEPTH = 0.1
"""A planned price that is less than this below the regular one can still show a season."""
_GRACE_DAYS = 14
"""A style that still sells at the age when it was expected to end is given so much longer."""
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
        z = kernels.normal_score(probability)
        return np.asarray(kernels.quantile(self.mean, deviation, kernels.skewness(self.mean, deviation), z))


class Findings(NamedTuple):
    """What the fit concluded about each product. `NONE` stands where a period does not apply."""

    last_sale: Ints
    last_promotion: Ints
    """The last period of an unplanned promotion."""
    clearance_from: Ints
    has_ended: Flags
    is_out_of_season: Flags
    out_of_stock: Flags
    """(periods, products): the silences that were judged to be stock-outs."""
    promoted: Flags
    """(periods, products): promotions and events, planned or not."""
    closed: Flags
    """(periods,)."""


@dataclass(frozen=True, eq=False, repr=False)
class Factors:
    """Everything that multiplies the baseline. It can be worked out for any periods."""

    data: ShopData
    prices: Prices
    first_period: Ints
    last_period: Ints
    """The end that was given, or else the one that the product's category or `like` suggests, or `NEVER`."""
    weekdays: Floats
    seasons: Floats | None
    life_cycles: life_cycle.LifeCycles
    response: plans.Response

    @staticmethod
    def flat(data: ShopData, prices: Prices) -> "Factors":
        """Those of a shop of which only the launches, ends and plans are known."""
        weekdays = np.ones((seasonality.WEEK, data.products))
        cycles = life_cycle.LifeCycles(np.ones((1, 1)), np.zeros(data.products, np.int64), data.launched)
        return Factors(
            data, prices, data.launched, data.ends, weekdays, None, cycles, plans.prior_response(data)
        )

    def season(self, start: int, stop: int) -> Table:
        """(periods, products)."""
        if self.seasons is None:
            return np.broadcast_to(np.float32(1), (stop - start, self.data.products))
        weeks = seasonality.week_numbers(self.data, np.arange(start, stop))
        return self.seasons.astype(np.float32)[weeks % seasonality.SLOTS]

    def regular(self, start: int, stop: int) -> Table:
        """(periods, products), at the regular price and outside events."""
        periods = np.arange(start, stop)
        table = self.weekdays.astype(np.float32)[periods % seasonality.WEEK]
        table *= self.season(start, stop)
        self.life_cycles.multiply(table, start, self.data.period_days)
        table *= (periods[:, None] >= self.first_period) & (periods[:, None] <= self.last_period)
        return table

    def lift(self, start: int, stop: int) -> Table:
        """(periods, products), from the plans."""
        planned = plans.planned_between(self.data, start, stop, self.prices.regular, self.prices.edges)
        lift = plans.learned_lift(self.response, planned, stop - start)
        lift.ravel()[planned.lift.at] *= planned.lift.value
        return lift


@dataclass(frozen=True, eq=False, repr=False)
class DemandModel:
    """A fit. Its origin is the first period after its data."""

    factors: Factors
    baseline: Baseline
    horizons: Horizons
    week_horizons: Horizons
    """For a single week so far ahead, where `horizons` is for all the weeks up to it."""
    findings: Findings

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


class _History(NamedTuple):
    """The sales, sorted by what each period can show. Tables are (periods, products)."""

    sales: Table
    prices: Prices
    planned: plans.Planned
    """The past plans, with the unplanned promotions among their prices."""
    gaps: silence.Gaps
    closed: Flags
    is_listed: Flags
    """Between its launch and its end, and not planned to be closed."""
    is_stocked: Flags
    """Listed, and not recorded as out of stock."""
    is_demand: Flags
    """Where the sales are surely all of the demand."""
    is_unplanned: Flags
    """In a promotion that no plan has."""
    is_promoted: Flags


def fit(data: ShopData) -> DemandModel:
    """Fit the model on all of `data`. For a backtest, pass `data.before(origin)`."""
    if not data.periods:
        return _without_history(data)
    history = _read_history(data)
    sales, gaps, planned = history.sales, history.gaps, history.planned
    lives = life_cycle.read_lives(data, gaps.first_period, gaps.last_sale, gaps.has_stopped)
    factors, like_level, dispersion = _fit_regular_factors(data, history, lives)
    factors, findings = _judge_endings(data, history, factors)

    factor = factors.regular(0, data.periods)
    factor.ravel()[planned.lift.at] *= planned.lift.value
    response = plans.fit_response(
        data, sales, factor * history.is_demand, planned, dispersion, history.prices.edges
    )
    weight = plans.learned_lift(response, planned, data.periods)
    factor *= weight
    weight = period_weights(weight)
    weight *= history.is_listed & ~history.is_unplanned & ~history.closed[:, None] & (factor > 0)

    is_new = (gaps.last_sale < 0) & (gaps.first_period > 0)
    prior = prior_baseline(
        data, sales, factor * history.is_demand, is_new, like_level, dispersion[lives.like]
    )
    evidence = Evidence(sales, ~history.is_stocked | findings.out_of_stock, factor, weight)
    baseline, horizons, week_horizons = fit_baseline(data, prior, evidence)
    for field, value in zip(baseline, Baseline(0.0, 0.0, _SURELY_ENDED, 0.0), strict=True):
        field[findings.has_ended] = value
    return DemandModel(replace(factors, response=response), baseline, horizons, week_horizons, findings)


def _read_history(data: ShopData) -> _History:
    periods, sales = np.arange(data.periods, dtype=np.int32)[:, None], data.sales.astype(np.float32)
    sold = sales > 0
    last_sale = np.where(sold, periods, np.int32(-1))
    np.maximum.accumulate(last_sale, axis=0, out=last_sale)
    prices, discount = read_prices(data, last_sale, plans.planned_prices(data))
    planned = plans.planned_between(data, 0, data.periods, prices.regular, prices.edges)

    is_unplanned = discount > 0
    is_unplanned.ravel()[planned.depth.at] = False
    is_promoted = is_unplanned.copy()
    is_promoted.ravel()[planned.depth.at[planned.depth.value > _LEAST_PLANNED_DEPTH]] = True
    for cells in planned.events.values():
        is_promoted.ravel()[cells.at] = True
    at = np.r_[planned.depth.at, np.flatnonzero(is_unplanned)]
    planned = planned._replace(
        depth=plans.Cells(at, np.r_[planned.depth.value, plans.depth_of(discount[is_unplanned])])
    )
    del discount

    closed = silence.closed_periods(data, sold)
    is_listed = (periods >= data.launched) & (periods <= data.ends)
    is_listed.ravel()[planned.lift.at[planned.lift.value == 0]] = False
    is_stocked = is_listed if data.in_stock is None else is_listed & data.in_stock
    gaps = silence.find_gaps(data, sold, last_sale, is_stocked & ~closed[:, None])
    # A closure, or a silence at either end of a record, shows a season if another year has it too.
    is_demand = (periods >= gaps.first_period) & ((periods <= gaps.last_in_any_size) | ~gaps.is_silent)
    is_demand |= silence.a_year_apart(data, gaps.unexplained)
    is_demand &= is_stocked & ~gaps.out_of_stock & (~closed | silence.a_year_apart(data, closed))[:, None]
    return _History(
        sales, prices, planned, gaps, closed, is_listed, is_stocked, is_demand, is_unplanned, is_promoted
    )


def _fit_regular_factors(
    data: ShopData, history: _History, lives: life_cycle.Lives
) -> tuple[Factors, Floats, Floats]:
    """The weekday, life cycle and season, from sales at the regular price and outside events.

    Also returns the level that each product takes from its `like`, and the dispersion of its weekly sales.
    """
    exposure = (history.is_demand & ~history.is_promoted).astype(np.float32)
    sales, lifted = history.sales * exposure, history.planned.lift
    exposure.ravel()[lifted.at] *= lifted.value
    weekdays = seasonality.fit_weekdays(data, sales, exposure)
    for weekday, factor in enumerate(weekdays):
        exposure[weekday :: seasonality.WEEK] *= factor.astype(np.float32)

    usual_life = life_cycle.usual_lives(data, lives)
    cycles = life_cycle.category_cycles(data, sales, exposure, lives, usual_life)
    seasons = seasonality.fit_seasons(data, sales, cycles.multiply(exposure.copy(), 0, data.period_days))
    if seasons is not None:
        is_young = (data.periods - lives.born) * data.period_days < seasonality.YEAR_DAYS
        seasons = np.where((lives.like != NONE) & is_young, seasons[:, lives.like], seasons)
    factors = replace(Factors.flat(data, history.prices), weekdays=weekdays, seasons=seasons)
    exposure *= factors.season(0, data.periods)
    cycles, like_level = life_cycle.follow_likes(data, sales, exposure, lives, cycles)

    weeks = block_edges(data.periods, data.periods_in(7))
    factors = replace(
        factors,
        life_cycles=cycles,
        # A product that has launched but has yet to be in stock may be at any moment.
        first_period=np.minimum(history.gaps.first_period, np.maximum(data.launched, data.periods)),
        last_period=life_cycle.last_periods(data, lives, usual_life),
    )
    return factors, like_level, weekly_dispersion(block_sums(sales, weeks), block_sums(exposure, weeks))


def _judge_endings(data: ShopData, history: _History, factors: Factors) -> tuple[Factors, Findings]:
    gaps, is_open = history.gaps, ~history.closed[:, None]
    after_grace = data.periods + data.periods_in(_GRACE_DAYS)
    is_expected_to_end = (factors.last_period < after_grace) & (data.ends == NEVER)
    is_finished = is_expected_to_end | (data.ends < data.periods) | (history.prices.clearance_from != NONE)
    verdicts = silence.judge(data, gaps, factors.season(0, data.periods) * is_open, is_finished)
    has_ended = verdicts.has_ended | (data.ends < data.periods)
    out_of_stock = (np.arange(data.periods)[:, None] > gaps.last_sale) & verdicts.is_out_of_stock
    findings = Findings(
        last_sale=gaps.last_sale,
        last_promotion=last_true(history.is_unplanned),
        clearance_from=history.prices.clearance_from,
        has_ended=has_ended,
        is_out_of_season=verdicts.is_out_of_season,
        out_of_stock=(out_of_stock | gaps.out_of_stock) & history.is_stocked & is_open,
        promoted=history.is_promoted,
        closed=history.closed,
    )
    last_period = np.where(is_expected_to_end & ~has_ended, after_grace - 1, factors.last_period)
    return replace(factors, last_period=last_period), findings


def _without_history(data: ShopData) -> DemandModel:
    no, none = np.zeros(data.products, np.bool_), np.full(data.products, NONE)
    factors, empty = Factors.flat(data, read_prices(data, none, None)[0]), data.sales > 0
    findings = Findings(none, none, none, no, no, empty, empty, no[:0])
    return DemandModel(factors, Baseline(*np.zeros((4, data.products))), Horizons(), Horizons(), findings)


class Silence(NamedTuple):
    """What the importer records of a fit, so that a backtest does not take a silence for no demand."""

    ended_on: Ints
    """The period of the last sale of a product that was judged to have ended, or `NONE`."""
    out_of_stock: Flags
    """(periods, products)."""


def judge_silence(data: ShopData) -> Silence:
    findings = fit(data).findings
    last_in_any_size = group_extreme(np.maximum, findings.last_sale, data.groups.colourway)
    return Silence(
        np.where(findings.has_ended & (data.ends == NEVER), last_in_any_size, NONE), findings.out_of_stock
    )
