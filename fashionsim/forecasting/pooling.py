"""Sums over groups of products and blocks of periods, and shrinking an estimate towards its group's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fashionsim.forecasting.data import Flags, Floats, Ints, Table

TINY = 1e-12
_CLEAR_DIFFERENCE = 4.0
"""In squared standard errors. A difference this large is believed even where the prior calls it unlikely."""

_OUTLIER = 7.0
"""In squared standard deviations."""

AnyFloats = NDArray[np.floating]


def group_sums(values: AnyFloats | Flags, group: Ints) -> Floats:
    """Add up the last axis by group. Groups are numbered from 0."""
    count, rows = int(group.max(initial=-1)) + 1, values.reshape(-1, values.shape[-1] or 1)
    if count == len(group) and (group == np.arange(count)).all():
        return values.astype(np.float64, copy=False)
    order, sums = np.argsort(group, kind="stable"), np.zeros((len(rows), count))
    present, starts = np.unique(group[order], return_index=True)
    if len(present):
        sums[:, present] = np.add.reduceat(rows.take(order, axis=1), starts, axis=1, dtype=np.float64)
    return sums.reshape(*values.shape[:-1], count)


def totals(group: Ints, values: AnyFloats | Flags | Ints, groups: int = 0) -> Floats:
    """Add up one row by group, into at least so many groups."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)


def last_true(table: Flags) -> Ints:
    """The last row that is true in each column, or -1."""
    return np.asarray((table * np.arange(1, len(table) + 1, dtype=np.int32)[:, None]).max(axis=0) - 1)


def group_extreme(extreme: np.ufunc, values: Ints, group: Ints) -> Ints:
    """The `np.minimum` or `np.maximum` of each product's group."""
    found = np.zeros(int(group.max()) + 1, np.int64)
    found[group] = values
    extreme.at(found, group, values)
    return found[group]


def block_edges(periods: int, length: int) -> Ints:
    """The edges of blocks counted back from the last period, so that only the first can be short."""
    return np.unique(np.maximum(np.arange(periods, -length, -length), 0))


def block_sums(table: Table | Flags | Floats, edges: Ints) -> Floats:
    sums = np.zeros((len(edges) - 1, *table.shape[1:]))
    for block in range(len(sums)):  # reduceat is several times slower along the first axis
        sums[block] = table[edges[block] : edges[block + 1]].sum(axis=0, dtype=np.float32)
    return sums


def ratio(part: AnyFloats, whole: AnyFloats, otherwise: float | AnyFloats = 0.0) -> Floats:
    return np.where(whole > TINY, part / np.maximum(whole, TINY), otherwise)


def gaussian_kernel(size: int, width: float, *, circular: bool = False) -> Floats:
    """A matrix that sums each position with its neighbours, which count less with distance."""
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    distance = np.minimum(distance, size - distance) if circular else distance
    return np.asarray(np.exp(-0.5 * (distance / width) ** 2))


def shrunk(difference: Floats, precision: Floats, prior_deviation: float) -> Floats:
    """The part of a measured difference to believe, given that such differences are usually small.

    It is the posterior mean under a normal prior, whose variance grows to fit a difference that is far
    beyond its own standard error. So a product that plainly differs from its group keeps its own value.
    """
    signal = np.maximum(prior_deviation**2 * precision, difference**2 * precision - _CLEAR_DIFFERENCE)
    return np.asarray(difference * signal / (signal + 1))


def pooled(estimate: Floats, precision: Floats, prior: float, levels: Sequence[tuple[Ints, float]]) -> Floats:
    """Each product's value, from its own noisy estimate and those of the groups that it belongs to.

    `levels` goes from the whole shop down. Each has every product's group, and how far a group usually
    lies from the level above. A level that divides the products no further is skipped.
    """
    value, groups_above = np.full(len(estimate), prior), 0
    for group, prior_deviation in levels:
        total = totals(group, precision)
        if len(total) > groups_above:
            difference = ratio(totals(group, precision * (estimate - value)), total)
            value += shrunk(difference, total, prior_deviation)[group]
        groups_above = len(total)
    return value


def weekly_dispersion(sales: Floats, exposure: Floats) -> Floats:
    """Each column's variance over its mean, from the differences between successive weeks.

    A slow change does not count, and a few sharp ones, such as a season's edges, count only so far.
    """
    share, total = ratio(exposure[1:], exposure[1:] + exposure[:-1]), sales[1:] + sales[:-1]
    variances = total * share * (1 - share)
    squares, pairs = ratio((sales[1:] - share * total) ** 2, variances), (variances > TINY).sum(axis=0)
    dispersion = np.ones(sales.shape[1])
    for _ in range(6):
        capped = np.minimum(squares, _OUTLIER * dispersion).sum(axis=0)
        dispersion = np.maximum(capped / np.maximum(pairs, 1), 1.0)
    return dispersion
