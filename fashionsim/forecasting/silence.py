"""Periods without sales that are too long for chance, and what they mean.

A product that sells in a share q of its periods is silent for n of them with probability (1 - q)^n. Its
`hazard` is -log(1 - q), so `hazard * n` is minus the log of that probability, here called the surprise.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import Flags, Floats, Ints, ShopData, Table
from fashionsim.forecasting.pooling import group_extreme, group_sums, ratio, totals

SURPRISING = 5.0
"""A chance of 1 in 150."""
_CLOSED_SURPRISE = 9.0
_ENDED_DAYS, _SHOULD_HAVE_SOLD_DAYS, _STOPPED_DAYS = 120, 21, 28
_YEAR_DAYS = 364
_RARELY, _MOSTLY, _LEAST_RECORD = 0.05, 0.75, 6


class Gaps(NamedTuple):
    """What can be told of each product's silences before any season is known."""

    first_period: Ints
    """When it came on sale: its launch, or its first sale if the wait for that was too long for chance."""
    last_sale: Ints
    """-1 if it has never sold."""
    last_in_any_size: Ints
    hazard: Floats
    """Of the product's style and colour in any size."""
    is_silent: Flags
    """Whether every size has been silent for too long, up to today."""
    has_stopped: Flags
    """Whether that has also lasted four weeks."""
    out_of_stock: Flags
    """(periods, products): silences during which other sizes sold, or which a count of 0 explains."""
    unexplained: Flags
    """(periods, products): the other silences between two sales that were too long for chance."""
    is_empty: Flags
    """Whether it has been counted at 0 since its last sale."""


class Verdicts(NamedTuple):
    """On the products that are silent today."""

    has_ended: Flags
    is_out_of_season: Flags
    out_of_stock: Flags
    """(periods, products)."""


def closed_periods(data: ShopData, sold: Flags) -> Flags:
    """Runs of periods in which the whole shop sold nothing. A weekday on which it never trades is not one."""
    selling = sold.sum(axis=1)
    week = data.periods_in(7)
    weekday = np.arange(data.periods) % week
    usual = ratio(totals(weekday, selling), np.bincount(weekday) + 0.0)[weekday]
    blank_share = (totals(weekday, selling == 0) + 0.5) / (np.bincount(weekday) + 1)
    surprise = np.where(usual > 0, np.maximum(usual, -np.log(blank_share[weekday])), 0)
    run = np.cumsum(selling > 0)
    if len(np.unique(run[selling == 0])) <= 1 + _RARELY * run[-1]:
        by_volume = _hazard_by_volume(data.sales.sum(axis=1, keepdims=True), run[-1:])
        surprise = np.maximum(surprise, by_volume * (usual > 0))
    return np.asarray((selling == 0) & (totals(run, surprise * (selling == 0))[run] > _CLOSED_SURPRISE))


def _hazard_by_volume(sales: Floats, selling: Ints) -> Floats:
    """Of each column, were it negative binomial as in its `selling` periods with a sale.

    A short record that has hardly a blank period cannot show how rare one is, but its units can.
    """
    units = sales.sum(axis=0)
    mean = units / np.maximum(selling, 1)
    excess = np.maximum(ratio(np.einsum("tp,tp->p", sales, sales), units) - mean - 1, 1e-6)
    return np.asarray(mean * np.log1p(excess) / excess * (selling >= _LEAST_RECORD))


def a_year_apart(data: ShopData, marks: Flags) -> Flags:
    """Whether the same dates are marked a year earlier or a year later."""
    year, again = data.periods_in(_YEAR_DAYS), np.zeros_like(marks)
    again[year:] |= marks[:-year]
    again[:-year] |= marks[year:]
    return again


def find_gaps(data: ShopData, sold: Flags, last_sale: Ints, is_open: Flags) -> Gaps:
    """`last_sale` is each period's latest period with a sale, and `is_open` is where one could be made."""
    periods, everyone, colourway = data.periods, np.arange(data.products), data.groups.colourway
    chances = np.zeros((periods + 1, data.products), np.int32)
    np.cumsum(is_open, axis=0, out=chances[1:])
    sales, last = sold.sum(axis=0), last_sale[-1].astype(np.int64)
    first = np.where(sales > 0, sold.argmax(axis=0), periods)
    span = np.maximum(chances[last + 1, everyone] - chances[first, everyone], sales)
    hazard = -np.log1p(-np.maximum(sales - 1, 0) / (span + 1.0))
    has_one_gap = ((sold[1:] > sold[:-1]).sum(axis=0) + sold[0] <= 2) & (sales >= _MOSTLY * span)
    hazard = np.maximum(hazard, _hazard_by_volume(data.sales, sales) * (has_one_gap | (span == sales)))
    opened = np.where(is_open.any(axis=0), is_open.argmax(axis=0), np.maximum(data.launched, periods))
    came_late = hazard * chances[first, everyone] > SURPRISING
    was_listed = (data.launched > 0) | (opened > data.periods_in(_STOPPED_DAYS))
    first_period = np.where(
        came_late, first, np.where(was_listed, np.minimum(opened, np.where(sales > 0, first, opened)), 0)
    )

    last_in_any_size = group_extreme(np.maximum, last, colourway)
    joint_hazard = totals(colourway, hazard)[colourway]
    # Sizes sell out one by one, so the last of them sells more slowly than they all did together.
    joint_hazard = np.minimum(
        joint_hazard, 2 * totals(colourway, hazard**2)[colourway] / np.maximum(joint_hazard, 1e-12)
    )
    silent_for = group_extreme(np.maximum, chances[-1] - chances[last_in_any_size + 1, everyone], colourway)
    is_silent = joint_hazard * silent_for > SURPRISING
    has_stopped = is_silent & (periods - 1 - last_in_any_size >= data.periods_in(_STOPPED_DAYS))

    # Each gap runs from `start` up to `stop`. Those between sales are many, so they must be more surprising.
    needed = SURPRISING + np.log(np.maximum(sales, 1))
    longest_by_chance = np.minimum(needed / np.maximum(hazard, 1e-9), periods).astype(np.int32)
    before, product = np.nonzero(
        sold[1:] & (last_sale[1:] - last_sale[:-1] > longest_by_chance + 1) & (last_sale[:-1] >= 0)
    )
    start, stop = (
        np.r_[last_sale[before, product], last] + 1,
        np.r_[before + 1, np.where(is_silent, last_in_any_size + 1, periods)],
    )
    product, needed = np.r_[product, everyone], np.r_[needed[product], np.full(data.products, SURPRISING)]
    is_long = hazard[product] * (chances[stop, product] - chances[start, product]) > needed
    start, stop, product, needed = (column[is_long] for column in (start, stop, product, needed))

    missed = _missed_beside_other_sizes(data, sales, start, stop, product)
    is_alone = missed * ratio(hazard, -np.expm1(-hazard))[product] > needed
    is_explained = is_alone | _was_counted_empty(data, start, stop, product) & (stop <= last[product])
    out_of_stock, unexplained = np.zeros((2, *sold.shape), np.bool_)
    shared = np.zeros((periods, colourway.max(initial=0) + 1), np.bool_)
    for gap in np.flatnonzero(is_explained | (stop <= last[product])):
        (out_of_stock if is_explained[gap] else unexplained)[start[gap] : stop[gap], product[gap]] = True
        shared[start[gap] : stop[gap], colourway[product[gap]]] |= ~is_alone[gap]
    for each in np.flatnonzero(is_silent):
        shared[last_in_any_size[each] + 1 :, colourway[each]] = True
    # A stock-out may run into the off season, in which every size is silent on the same dates each year.
    out = np.flatnonzero(out_of_stock.any(axis=0))
    shared = shared[:, colourway[out]]
    is_off_season = out_of_stock[:, out] & shared & a_year_apart(data, shared)
    out_of_stock[:, out] ^= is_off_season
    unexplained[:, out] |= is_off_season
    is_empty = _was_counted_empty(data, last + 1, np.full(data.products, periods + 1), everyone)
    return Gaps(
        first_period,
        last,
        last_in_any_size,
        joint_hazard,
        is_silent,
        has_stopped,
        out_of_stock,
        unexplained,
        is_empty,
    )


def _missed_beside_other_sizes(data: ShopData, sales: Ints, start: Ints, stop: Ints, product: Ints) -> Floats:
    """The periods with a sale that each gap should have had, going by what the other sizes sold in it."""
    colourway, missed = data.groups.colourway, np.zeros(len(product))
    has_sizes = np.bincount(colourway)[colourway[product]] > 1
    members = np.flatnonzero(np.isin(colourway, colourway[product[has_sizes]]))
    if len(members):
        groups, group = np.unique(colourway[members], return_inverse=True)
        running = np.zeros((data.periods + 1, len(groups)))
        np.cumsum(group_sums(data.sales[:, members] > 0, group), axis=0, out=running[1:])
        column, own = np.searchsorted(groups, colourway[product[has_sizes]]), sales[product[has_sizes]]
        during = running[stop[has_sizes], column] - running[start[has_sizes], column]
        missed[has_sizes] = during * own / np.maximum(running[-1, column] - during - own, 1)
    return missed


def _was_counted_empty(data: ShopData, start: Ints, stop: Ints, product: Ints) -> Flags:
    mornings, counted = data.empty_counts
    width = data.periods + 2
    keys = np.sort(counted * width + np.clip(mornings, 0, data.periods))
    return np.asarray(
        np.searchsorted(keys, product * width + stop) > np.searchsorted(keys, product * width + start)
    )


def judge(data: ShopData, gaps: Gaps, season_exposure: Table, is_finished: Flags) -> Verdicts:
    """Say why each silent product is silent. The first reason that fits is taken.

    `is_finished` marks those that have passed their end, their category's age or a clearance.
    `season_exposure` is the season's factor in the periods when the shop was open.
    """
    periods, year = np.arange(data.periods, dtype=np.int32)[:, None], data.periods_in(_YEAR_DAYS)
    is_after = periods > gaps.last_in_any_size
    # A fitted season has soft edges, so last year's own silence says better when nothing was to be sold.
    is_off_season = np.zeros_like(is_after)
    is_off_season[year:] = gaps.unexplained[:-year] & is_after[year:]
    chances = np.minimum(season_exposure, 1) * (is_after & ~is_off_season)
    should_have_sold, enough = chances.sum(axis=0), data.periods_in(_SHOULD_HAVE_SOLD_DAYS)
    is_open_case = gaps.is_silent & ~is_finished
    is_out_of_season = is_open_case & (gaps.hazard * should_have_sold <= SURPRISING)
    is_open_case &= ~is_out_of_season
    is_long_gone = data.periods - 1 - gaps.last_in_any_size >= data.periods_in(_ENDED_DAYS)
    is_long_gone &= is_open_case & (should_have_sold >= enough)
    # One that sold out before its season was over has not ended until it misses the next.
    missed_since = chances.sum(axis=0, where=periods > is_off_season.argmax(axis=0))
    is_long_gone &= ~gaps.is_empty | (is_off_season.sum(axis=0) < should_have_sold) | (missed_since >= enough)
    has_ended = is_long_gone | (gaps.is_silent & is_finished)
    out_of_stock = (
        (periods > gaps.last_sale) & ~is_off_season & (is_open_case & ~is_long_gone & gaps.is_empty)
    )
    return Verdicts(has_ended, is_out_of_season, out_of_stock)
