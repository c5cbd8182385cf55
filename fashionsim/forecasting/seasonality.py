"""The weekday and season factors, each pooled from the shop down as far as the evidence needs.

Both take sales at the regular price with their exposure, which is the product of the other factors.
A season has a slot for each week of the year, counted from the fit's origin.
"""

import numpy as np

from fashionsim.forecasting.data import Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import (
    block_sums,
    gaussian_kernel,
    group_sums,
    ratio,
    shrunk,
    totals,
    weekly_dispersion,
)

WEEK, SLOTS, YEAR_DAYS = 7, 52, 365.25
_WEEKDAY_WEEKS = 26
_WEEKDAY_DEVIATIONS = (0.4, 0.1, 0.06)
"""How far the weekdays of the shop, a category and a style usually lie from those of the level above."""
_MOST_YEARS = 4
_WIDTHS = (3.5, 1.2, 0.01)
"""In weeks. A season's broad shape is fitted first, and then its detail down to a single week."""
_SIGNIFICANCE, _SLOT_SIGNIFICANCE = 2.5, 10.0
"""The standard errors that a season must clear as a whole, and the squared ones that a lone peak must."""
_OFF_SEASON_SLOTS, _OFF_SEASON_UNITS = 6, 10.0
"""The shortest off season, and the sales that a second year must have missed in it."""
_AFFINITY_DEVIATION = 0.4
_LEAST_FACTOR = 0.002
_MOST_GROWTH = np.log(3)
_TREND_UNITS = 20.0


def fit_weekdays(data: ShopData, sales: Table, exposure: Table) -> Floats:
    """(7, products), for the periods whose numbers leave each remainder. It is 1 for weekly sales."""
    weeks = min(data.periods // WEEK, _WEEKDAY_WEEKS) * (data.period_days == 1)
    factors = np.ones((WEEK, data.products))
    if weeks < 2:
        return factors
    first = data.periods - weeks * WEEK
    sold, seen = (table[first:].reshape(weeks, WEEK, -1) for table in (sales, exposure))
    # Each week has its own level, so that a trend or a season is not taken for a weekday.
    flat = seen * ratio(sold.sum(axis=1), seen.sum(axis=1))[:, None].astype(np.float32)
    actual, expected = sold.sum(axis=0, dtype=np.float64), flat.sum(axis=0, dtype=np.float64)
    residuals = sold - flat * ratio(actual, expected).astype(np.float32)
    dispersion = np.maximum(ratio((residuals**2).sum(axis=(0, 1)), actual.sum(axis=0)), 1.0)
    groups_above = 0
    for group, deviation in zip(_hierarchy(data), _WEEKDAY_DEVIATIONS, strict=True):
        if group.max() + 1 > groups_above:
            precision = group_sums(expected * factors / dispersion, group)
            measured = ratio(group_sums(actual / dispersion, group), precision, 1.0)
            factors *= 1 + shrunk(measured - 1, precision, deviation)[:, group]
        groups_above = group.max() + 1
    return np.asarray(np.roll(np.maximum(factors / factors.mean(axis=0), _LEAST_FACTOR), first, axis=0))


def _hierarchy(data: ShopData) -> tuple[Ints, Ints, Ints]:
    return np.zeros(data.products, np.int64), data.groups.category, data.groups.style


def week_numbers(data: ShopData, periods: Ints) -> Ints:
    """Slots since the origin, negative before it. The remainder by `SLOTS` is the slot of the year."""
    return np.asarray(
        np.floor((periods - data.periods + 0.5) * data.period_days * SLOTS / YEAR_DAYS), np.int64
    )


def fit_seasons(data: ShopData, sales: Table, exposure: Table) -> Floats | None:
    """(slots, products), with a mean of 1. A history shorter than a year has no season.

    The shop's season comes first, then each category's and then each style's. A group takes as much of
    the season above it as its own record bears out, and adds what its own years agree on.
    """
    if data.periods * data.period_days < SLOTS * WEEK:
        return None
    style = data.groups.style
    sold, expected = (_by_week(data, table) for table in (sales, exposure))
    expected *= ratio(sold.sum(axis=0), expected.sum(axis=0))
    sold, expected = group_sums(sold, style), group_sums(expected, style)
    # Dividing by the dispersion makes the noise of every style that of a Poisson count.
    dispersion = weekly_dispersion(sold, expected)
    sold, expected = ((table / dispersion).reshape(-1, SLOTS, len(dispersion)) for table in (sold, expected))
    expected *= _trend(sold, expected)

    season, category, groups_above = np.ones(sold.shape[1:]), np.zeros(len(dispersion), np.int64), 0
    category[style] = data.groups.category
    for group in (0 * category, np.unique(category, return_inverse=True)[1], np.arange(len(category))):
        if group.max() + 1 > groups_above:
            if groups_above:
                season = _inherit(sold, expected, season, group)
            season = season * _off_season(sold, _levelled(sold, expected * season), group)[:, group]
            for width in _WIDTHS:
                season = (
                    season * _agreed_ratio(sold, _levelled(sold, expected * season), group, width)[:, group]
                )
        groups_above = group.max() + 1
    return np.asarray(np.maximum(season / season.mean(axis=0), _LEAST_FACTOR)[:, style])


def _by_week(data: ShopData, table: Table) -> Floats:
    """Sums for whole years of slots, which end at the origin."""
    weeks = week_numbers(data, np.arange(data.periods))
    years = min(-(weeks[0] // SLOTS), _MOST_YEARS)
    return block_sums(table, np.searchsorted(weeks, np.arange(-years * SLOTS, 1)))


def _levelled(sold: Floats, expected: Floats) -> Floats:
    """`expected`, scaled so that each style's total is what it sold."""
    return np.asarray(expected * ratio(sold.sum(axis=(0, 1)), expected.sum(axis=(0, 1))))


def _trend(sold: Floats, expected: Floats) -> Floats:
    """Steady growth, from the same weeks of successive years, so that it is not taken for a season."""
    rates, common = ratio(sold, expected), np.minimum(expected[1:], expected[:-1])
    later, earlier = ((part * common).sum(axis=(0, 1)) for part in (rates[1:], rates[:-1]))
    if (common.sum(axis=2) > 0).sum() >= 4:
        shop = np.log((later.sum() + _TREND_UNITS) / (earlier.sum() + _TREND_UNITS))
    else:  # with one year, growth is what most months add to the month before
        months = [
            table[-1].sum(axis=1).reshape(-1, 4).sum(axis=1) + _TREND_UNITS for table in (sold, expected)
        ]
        shop = SLOTS / 4 * np.median(np.diff(np.log(months[0] / months[1])))
    prior = _TREND_UNITS * np.exp(np.array([shop, -shop]) / 2)
    growth = np.clip(np.log((later + prior[0]) / (earlier + prior[1])), -_MOST_GROWTH, _MOST_GROWTH)
    years = np.arange(-len(sold) * SLOTS, 0).reshape(-1, SLOTS, 1) / SLOTS
    return np.asarray(np.exp(growth * years))


def _inherit(sold: Floats, expected: Floats, season: Floats, group: Ints) -> Floats:
    """The season from above, flattened or sharpened to fit each group. A steady group takes none of it."""
    actual, flat = sold.sum(axis=0), _levelled(sold, expected).sum(axis=0)
    swing = season / ratio((flat * season).sum(axis=0), flat.sum(axis=0), 1.0) - 1
    precision = totals(group, (flat * swing**2).sum(axis=0))
    affinity = ratio(totals(group, ((actual - flat) * swing).sum(axis=0)), precision, 1.0)
    affinity = np.clip(1 + shrunk(affinity - 1, precision, _AFFINITY_DEVIATION), 0, 1.5)[group]
    return np.asarray(np.maximum(1 + affinity * swing, np.minimum(swing + 1, 0.1)))


def _off_season(sold: Floats, expected: Floats, group: Ints) -> Floats:
    """(slots, groups): nearly 0 in a long run of slots that sold nothing in two years, and 1 elsewhere.

    It comes before any smoothing, which would spread the season's first and last weeks into the run.
    """
    is_blank, yearly = group_sums(sold.sum(axis=0), group) <= 0, group_sums(expected, group)
    total, selling = yearly.sum(axis=0), np.cumsum(~is_blank, axis=0)
    run = selling % np.maximum(selling[-1], 1) + SLOTS * np.arange(total.shape[1])  # the year wraps round

    def over_run(values: Floats | Flags) -> Floats:
        return np.asarray(totals(run.ravel(), (values * is_blank).ravel())[run])

    missed_again = total - yearly.max(axis=0)
    is_off = (over_run(missed_again > 0) >= _OFF_SEASON_SLOTS) & (over_run(missed_again) > _OFF_SEASON_UNITS)
    return np.where(is_off & is_blank & (total > 0), 1 / (1 + over_run(total)), 1.0)


def _agreed_ratio(sold: Floats, expected: Floats, group: Ints, width: float) -> Floats:
    """(slots, groups): sales over expected sales, as far as independent records agree on it.

    The records are the group's years. Where it has under two, they are each of its styles' years. The
    covariance between records measures the signal and their differences the noise, for a Wiener filter.
    """
    kernel = gaussian_kernel(SLOTS, width, circular=True)
    # A year that saw only one side of a slot would seem to disagree with one that saw both.
    coverage = kernel @ (expected > 0)
    is_comparable = coverage >= 0.8 * coverage.max(axis=0)
    expected, excess = kernel @ expected * is_comparable, kernel @ (sold - expected) * is_comparable
    yearly_expected, yearly_excess = group_sums(expected, group), group_sums(excess, group)
    total, total_excess = yearly_expected.sum(axis=0), yearly_excess.sum(axis=0)
    squares, excess_squares = (yearly_expected**2).sum(axis=0), (yearly_excess**2).sum(axis=0)
    has_two_years = (squares < 0.9 * total**2).sum(axis=0) >= 0.6 * (total > 0.05 * total.mean(axis=0)).sum(
        axis=0
    )
    if len(group) > total.shape[1] and not has_two_years.all():
        squares = np.where(has_two_years, squares, group_sums((expected**2).sum(axis=0), group))
        excess_squares = np.where(has_two_years, excess_squares, group_sums((excess**2).sum(axis=0), group))

    # The sums over pairs of different records, and the pairs' share of all that is expected in a slot.
    pairs, products = np.maximum(total**2 - squares, 0), total_excess**2 - excess_squares
    is_paired = pairs > 0.1 * total**2
    weight = ratio(pairs, total) * is_paired
    deviation, covariance = ratio(total_excess, total), ratio(products, pairs) * is_paired
    scatter = np.maximum(deviation**2 - covariance, 0) * is_paired
    poisson = (kernel[0] ** 2).sum() / kernel[0].sum()
    usual_scatter = np.maximum(
        ratio((scatter * weight).sum(axis=0), ratio(weight, total).sum(axis=0)), poisson
    )
    noise = np.maximum(ratio(usual_scatter, total, 1e9), scatter)

    independent_slots = np.maximum(is_paired.sum(axis=0) * poisson / kernel[0].sum(), 1)
    signal = ratio((covariance * weight).sum(axis=0), weight.sum(axis=0))
    signal -= (
        _SIGNIFICANCE
        * ratio(usual_scatter * is_paired.sum(axis=0), weight.sum(axis=0))
        / np.sqrt(independent_slots)
    )
    signal = np.maximum(np.maximum(signal, 0), covariance - _SLOT_SIGNIFICANCE * noise)
    return np.asarray(1 + deviation * signal / (signal + noise))
