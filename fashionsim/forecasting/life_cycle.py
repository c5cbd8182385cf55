"""How demand moves with a style's age, and at what age it ends: from its category, or from its `like`."""

from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import NEVER, NONE, Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import (
    block_sums,
    gaussian_kernel,
    group_extreme,
    group_sums,
    ratio,
    totals,
    weekly_dispersion,
)

_ABOUT_ONE_AGE = 0.2
_MOST_WEEKS = 104
_SLOPE_DEVIATION = 0.1
"""The prior's standard deviation, for the change in log demand in a week of age."""
_BUMP_WEEKS, _BUMP_UNITS = 1.5, 40.0
"""The width of a curve's departures from steady decay, and the units that it takes to half believe one."""
_RECENT_DAYS = 91
_LONGEST_CHAIN = 4
_PERIODS_AT_ONCE = 128


class Lives(NamedTuple):
    """For each product, the record of its whole style."""

    born: Ints
    """The launch, or the first sale in any size."""
    is_new: Flags
    """Whether that was after the history began, so that its age is known."""
    last_sale: Ints
    is_finished: Flags
    like: Ints
    """The product that it follows, which has sold, or `NONE`."""


class LifeCycles(NamedTuple):
    """The factor for each product's age."""

    curves: Floats
    """(weeks of age, curves). The first curve is flat, and each holds its last value from then on."""
    curve: Ints
    born: Ints

    def multiply(self, table: Table, start: int, period_days: int) -> Table:
        """Apply the factor, in place, to a table of (periods from `start`, products)."""
        aging = np.flatnonzero(self.curve)
        for block in range(0, len(table) if len(aging) else 0, _PERIODS_AT_ONCE):
            rows = table[block : block + _PERIODS_AT_ONCE]
            weeks = (start + block + np.arange(len(rows))[:, None] - self.born[aging]) * period_days // 7
            rows[:, aging] *= self.curves[np.clip(weeks, 0, len(self.curves) - 1), self.curve[aging]]
        return table


def read_lives(data: ShopData, first_period: Ints, last_sale: Ints, has_stopped: Flags) -> Lives:
    style = data.groups.style
    born = group_extreme(np.minimum, first_period, style)
    is_finished = totals(style, ~has_stopped & (data.ends >= data.periods))[style] == 0
    style_last_sale = group_extreme(np.maximum, last_sale, style)
    return Lives(born, born > 0, style_last_sale, is_finished, _followed(data, style_last_sale >= 0))


def usual_lives(data: ShopData, lives: Lives) -> Ints:
    """For each product, the age at which its category's styles end, if that applies to it, or `NEVER`.

    It takes two styles that ended at about one age, and most of those that could have done so.
    """
    groups, found = data.groups, np.full(data.products, NEVER)
    ages = lives.last_sale + 1 - lives.born
    styles = np.unique(groups.style, return_index=True)[1]
    styles = styles[(lives.is_new & groups.has_category & (ages > 0))[styles]]
    finished = totals(groups.category[styles], lives.is_finished[styles])
    for category in np.flatnonzero(finished >= 2):
        members = styles[groups.category[styles] == category]
        ended = ages[members[lives.is_finished[members]]]
        slack = _ABOUT_ONE_AGE * np.median(ended) + data.periods_in(7)
        alike = ended[np.abs(ended - np.median(ended)) <= slack]
        outlived = ~lives.is_finished[members] & (ages[members] > np.median(ended) + slack)
        if len(alike) >= 2 and 2 * len(alike) > len(ended) + outlived.sum():
            life = round(float(np.median(alike)))
            found[(groups.category == category) & lives.is_new & (ages <= life + slack)] = life
    return found


def category_cycles(
    data: ShopData, sales: Table, exposure: Table, lives: Lives, usual_life: Ints
) -> LifeCycles:
    """One curve for each category whose styles have a usual life."""
    aging, curve = np.flatnonzero(usual_life < NEVER), np.zeros(data.products, np.int64)
    if not len(aging):
        return LifeCycles(np.ones((1, 1)), curve, lives.born)
    group = np.unique(data.groups.category[aging], return_inverse=True)[1]
    curve[aging] = 1 + group
    sold, seen = (_by_age(data, table, aging, lives.born[aging]) for table in (sales, exposure))
    return LifeCycles(
        np.column_stack([np.ones(_MOST_WEEKS), _fit_curves(sold, seen, group)]), curve, lives.born
    )


def _followed(data: ShopData, has_sold: Flags) -> Ints:
    """Each product's `like`. One that has itself yet to sell passes on its own."""
    like = data.like
    for _ in range(_LONGEST_CHAIN):
        like = np.where((like != NONE) & ~has_sold[like], data.like[like], like)
    return np.where((like != NONE) & has_sold[like] & (like != np.arange(len(like))), like, NONE)


def follow_likes(
    data: ShopData, sales: Table, exposure: Table, lives: Lives, cycles: LifeCycles
) -> tuple[LifeCycles, Floats]:
    """Give each product with a `like` the curve of that style's life. Also returns the level to start at.

    `exposure` has every factor but the life cycle. A style that has always been on sale has no life to
    follow, so it gives only its recent level.
    """
    like = lives.like
    style, followers, levels = data.groups.style, np.flatnonzero(like != NONE), np.zeros(data.products)
    if not len(followers):
        return cycles, levels
    models = np.flatnonzero(np.isin(style, style[like[followers]]))
    has_life = (lives.is_new | lives.is_finished)[models]
    since = np.where(has_life, lives.born[models], max(data.periods - data.periods_in(_RECENT_DAYS), 0))
    sold, seen = (_by_age(data, table, models, since) for table in (sales, exposure))
    group = np.unique(style[models], return_inverse=True)[1]
    curves = _fit_curves(sold, seen * has_life, group)
    own = ratio(sold.sum(axis=0), (seen * curves[:, group]).sum(axis=0))
    model = np.searchsorted(models, like[followers])
    average = (totals(group, own) / np.bincount(group))[group]
    levels[followers] = np.where(data.like_style[followers], average[model], own[model])

    curve = cycles.curve.copy()
    curve[followers] = np.where(has_life[model], cycles.curves.shape[1] + group[model], 0)
    known = np.broadcast_to(cycles.curves, (_MOST_WEEKS, cycles.curves.shape[1]))
    return LifeCycles(np.hstack([known, curves]), curve, cycles.born), levels


def last_periods(data: ShopData, lives: Lives, usual_life: Ints) -> Ints:
    """A given end, or else the age at which the product's `like` ended, or else its category's usual age."""
    like = lives.like
    like_life = (
        np.where(data.ends[like] < NEVER, data.ends[like], lives.last_sale[like]) + 1 - lives.born[like]
    )
    has_outlived = lives.last_sale + 1 - lives.born > (1 + _ABOUT_ONE_AGE) * like_life
    follows = (like != NONE) & lives.is_finished[like] & lives.is_new[like] & ~has_outlived
    life = np.where(follows, like_life, usual_life)
    expected = np.where(life < NEVER, np.maximum(lives.born + life - 1, lives.last_sale), NEVER)
    return np.where(data.ends < NEVER, data.ends, expected)


def _by_age(data: ShopData, table: Table, products: Ints, born: Ints) -> Floats:
    """(weeks of age, products)."""
    week = data.periods_in(7)
    periods = born + np.arange(min(_MOST_WEEKS * week, data.periods))[:, None]
    aligned = table[np.minimum(periods, data.periods - 1), products] * (periods < data.periods)
    return block_sums(aligned, np.arange(_MOST_WEEKS + 1) * week)


def _fit_curves(sold: Floats, seen: Floats, group: Ints) -> Floats:
    """(weeks of age, groups): exponential decay by Poisson regression, times what smoothly departs from it.

    Each product has its own level. The decay carries the curve through ages that were seen only at a
    markdown or out of stock. Growth is not carried beyond the ages that were seen.
    """
    dispersion = weekly_dispersion(sold, seen)
    sold, seen, age = sold * (seen > 0) / dispersion, seen / dispersion, np.arange(_MOST_WEEKS)[:, None]
    slope, units = np.zeros(group.max() + 1), sold.sum(axis=0)
    for _ in range(6):
        shape = seen * np.exp(slope[group] * age)
        shape = ratio(shape, shape.sum(axis=0))
        centred = age - (shape * age).sum(axis=0)
        gradient = totals(group, (sold * centred).sum(axis=0)) - slope / _SLOPE_DEVIATION**2
        information = totals(group, units * (shape * centred**2).sum(axis=0)) + 1 / _SLOPE_DEVIATION**2
        slope += np.clip(gradient / information, -0.1, 0.1)
    is_seen = group_sums(seen, group) > 0
    oldest = (is_seen * age).max(axis=0)
    decay = np.exp(slope * np.where(slope > 0, np.minimum(age, oldest), age))
    expected = seen * decay[:, group]
    expected *= ratio(units, expected.sum(axis=0))
    kernel = gaussian_kernel(_MOST_WEEKS, _BUMP_WEEKS)
    curves = (
        decay
        * (kernel @ group_sums(sold, group) + _BUMP_UNITS)
        / (kernel @ group_sums(expected, group) + _BUMP_UNITS)
    )
    return np.asarray(
        np.maximum(curves / ratio((curves * is_seen).sum(axis=0), is_seen.sum(axis=0), 1.0), 0.01)
    )
