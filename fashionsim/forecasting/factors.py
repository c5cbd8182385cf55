"""The factors that multiply the baseline, and what the record says of each product's silences.

This is the part of a fit that needs no compiled code, so that the importer can judge silences cheaply.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting import life_cycle, plans, seasonality, silence
from fashionsim.forecasting.data import NEVER, NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import (
    block_edges,
    block_sums,
    group_extreme,
    last_true,
    weekly_dispersion,
)
from fashionsim.forecasting.prices import Prices, read_prices

_LEAST_PLANNED_DEPTH = 0.1
"""A planned price that is less than this below the regular one can still show a season."""
_GRACE_DAYS = 14
"""A style that still sells at the age when it was expected to end is given so much longer."""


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
        planned = plans.planned_between(self.data, start, stop, self.prices)
        lift = plans.learned_lift(self.response, planned, stop - start)
        lift.ravel()[planned.lift.at] *= planned.lift.value
        return lift

    def price(self, start: int, stop: int) -> Floats:
        """(periods, products): the planned price, or else the regular one."""
        depth = plans.planned_between(self.data, start, stop, self.prices).depth
        price = np.tile(self.prices.regular[-1], (stop - start, 1))
        price.ravel()[depth.at] *= np.exp(-depth.value)
        return price


class History(NamedTuple):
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


class RegularFit(NamedTuple):
    """All that is fitted before the response to prices and events, and before the baseline."""

    history: History
    factors: Factors
    findings: Findings
    like_level: Floats
    """The level that each product takes from its `like`, or 0."""
    dispersion: Floats
    """Of each product's weekly sales."""
    like: Ints


def fit_regular(data: ShopData) -> RegularFit:
    history = _read_history(data)
    gaps = history.gaps
    lives = life_cycle.read_lives(data, gaps.first_period, gaps.last_sale, gaps.has_stopped)
    factors, like_level, dispersion = _fit_regular_factors(data, history, lives)
    return RegularFit(history, *_judge_endings(data, history, factors), like_level, dispersion, lives.like)


def _read_history(data: ShopData) -> History:
    periods, sales = np.arange(data.periods, dtype=np.int32)[:, None], data.sales.astype(np.float32)
    sold = sales > 0
    last_sale = np.where(sold, periods, np.int32(-1))
    np.maximum.accumulate(last_sale, axis=0, out=last_sale)
    prices, discount = read_prices(data, last_sale, plans.planned_prices(data))
    planned = plans.planned_between(data, 0, data.periods, prices)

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
    return History(
        sales, prices, planned, gaps, closed, is_listed, is_stocked, is_demand, is_unplanned, is_promoted
    )


def _fit_regular_factors(
    data: ShopData, history: History, lives: life_cycle.Lives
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
    if history.prices.has_price_list.any():
        _divide_out_price_lists(data, history, weekdays, sales, exposure)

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


def _divide_out_price_lists(
    data: ShopData, history: History, weekdays: Floats, sales: Table, exposure: Table
) -> None:
    """Put every period of a product with a price list into `sales` and `exposure`, less its prices' effect.

    Such a product has few periods at one price, and its rivals' prices would pass for a season.
    """
    listed, planned = history.prices.has_price_list, history.planned
    whole = weekdays.astype(np.float32)[np.arange(data.periods) % seasonality.WEEK] * history.is_demand
    whole.ravel()[planned.lift.at] *= planned.lift.value
    response = plans.fit_response(
        data, history.sales, whole * listed, planned, np.ones(data.products), history.prices
    )
    lift = plans.learned_lift(response, planned, data.periods)
    weight = plans.period_weights(lift)
    np.copyto(sales, history.sales * history.is_demand * weight, where=listed)
    np.copyto(exposure, whole * lift * weight, where=listed)


def _judge_endings(data: ShopData, history: History, factors: Factors) -> tuple[Factors, Findings]:
    gaps, is_open = history.gaps, ~history.closed[:, None]
    after_grace = data.periods + data.periods_in(_GRACE_DAYS)
    is_expected_to_end = (factors.last_period < after_grace) & (data.ends == NEVER)
    is_finished = is_expected_to_end | (data.ends < data.periods) | (history.prices.clearance_from != NONE)
    verdicts = silence.judge(data, gaps, factors.season(0, data.periods) * is_open, is_finished)
    has_ended = verdicts.has_ended | (data.ends < data.periods)
    findings = Findings(
        last_sale=gaps.last_sale,
        last_promotion=last_true(history.is_unplanned),
        clearance_from=history.prices.clearance_from,
        has_ended=has_ended,
        is_out_of_season=verdicts.is_out_of_season,
        out_of_stock=(verdicts.out_of_stock | gaps.out_of_stock) & history.is_stocked & is_open,
        promoted=history.is_promoted,
        closed=history.closed,
    )
    last_period = np.where(is_expected_to_end & ~has_ended, after_grace - 1, factors.last_period)
    return replace(factors, last_period=last_period), findings


class Silence(NamedTuple):
    """What the importer records of a fit, so that a backtest does not take a silence for no demand."""

    ended_on: Ints
    """The period of the last sale of a product that was judged to have ended, or `NONE`."""
    out_of_stock: Flags
    """(periods, products)."""


def judge_silence(data: ShopData) -> Silence:
    findings = fit_regular(data).findings
    last_in_any_size = group_extreme(np.maximum, findings.last_sale, data.groups.colourway)
    return Silence(
        np.where(findings.has_ended & (data.ends == NEVER), last_in_any_size, NONE), findings.out_of_stock
    )
