"""Scores the demand model by a rolling-origin backtest: fit on the past, forecast the next weeks, move on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.data import Flags, Floats, Ints, ShopData
from fashionsim.forecasting.model import fit
from fashionsim.forecasting.pooling import block_sums, group_sums

LOW, HIGH = 0.1, 0.9
_NAIVE_WEEKS = 4
_LEAST_WEEKS_FITTED = 4
_MOST_ORIGINS, _MOST_CELLS = 6, 40_000_000
"""A large shop is scored at fewer origins, since each takes a fit."""


class Trials(NamedTuple):
    """Weekly forecasts beside what then sold, each as (origins, weeks ahead, products or groups)."""

    actual: Floats
    is_scored: Flags
    """False where the sales were not the demand: out of stock, shut, or not on sale."""
    mean: Floats
    low: Floats
    high: Floats
    naive: Floats
    """The mean of the last four weeks before the origin."""


class Accuracy(NamedTuple):
    """Errors are shares of the units sold. A figure is None where nothing could be scored."""

    origins: int
    weeks_ahead: int
    wape: float | None = None
    """The weighted absolute percentage error."""
    bias: float | None = None
    """Above 0 where the forecast was too high."""
    coverage: float | None = None
    """The share of weeks whose sales lay from `low` to `high`."""
    naive_wape: float | None = None
    naive_bias: float | None = None


def recent_origins(data: ShopData, weeks: int) -> tuple[list[int], int]:
    """Origins in the last year, and how many weeks ahead each is scored: at most a third of the history."""
    week = data.periods_in(7)
    weeks = min(weeks, data.periods // week // 3)
    latest = data.periods // week - weeks
    earliest = max(latest - 52, latest // 2, _LEAST_WEEKS_FITTED)
    if weeks < 1 or latest < earliest:
        return [], 0
    count = min(_MOST_ORIGINS, max(_MOST_CELLS // data.sales.size, 1))
    chosen = np.unique(np.linspace(latest, earliest, count).round().astype(np.int64))
    return (chosen * week + data.periods % week).tolist(), weeks


def rolling_origin(data: ShopData, origins: Iterable[int], weeks: int, group: Ints | None = None) -> Trials:
    """Each fit sees only the data before its origin. `group` adds products up before they are scored."""
    week, group = data.periods_in(7), np.arange(data.products) if group is None else group
    edges, trials = np.arange(weeks + 1) * week, []
    for origin in origins:
        periods = np.arange(origin, origin + edges[-1])
        is_listed = (periods[:, None] >= data.launched) & (periods[:, None] <= data.before(origin).ends)
        is_out = np.zeros_like(is_listed) if data.in_stock is None else is_listed & ~data.in_stock[periods]
        is_known = block_sums(is_out, edges) == 0
        prediction = (
            fit(data.before(origin)).predict(weeks, week).where(is_known).summed(group, data.groups.style)
        )
        recent = data.sales[max(origin - _NAIVE_WEEKS * week, 0) : origin]
        trials.append(
            Trials(
                actual=group_sums(block_sums(data.sales[periods], edges) * is_known, group),
                is_scored=group_sums(is_known & (block_sums(is_listed, edges) > 0), group) > 0,
                mean=prediction.mean,
                low=prediction.quantile(LOW),
                high=prediction.quantile(HIGH),
                naive=group_sums(recent.mean(axis=0) * week * is_known, group),
            )
        )
    return Trials(*map(np.array, zip(*trials, strict=True)))


def wape(trials: Trials, forecast: Floats) -> float:
    error = np.abs(forecast - trials.actual).sum(where=trials.is_scored)
    return float(error / trials.actual.sum(where=trials.is_scored))


def bias(trials: Trials, forecast: Floats) -> float:
    return float(forecast.sum(where=trials.is_scored) / trials.actual.sum(where=trials.is_scored) - 1)


def coverage(trials: Trials) -> float:
    """A week in which nothing was expected or sold is left out, since any interval covers it."""
    counts = trials.is_scored & ((trials.high > 0) | (trials.actual > 0))
    return float(((trials.low <= trials.actual) & (trials.actual <= trials.high))[counts].mean())


def score(data: ShopData, weeks: int, group: Ints | None = None) -> Accuracy:
    """The model's accuracy on the shop's own recent past, up to so many weeks ahead."""
    origins, weeks = recent_origins(data, weeks)
    if not origins:
        return Accuracy(0, 0)
    trials = rolling_origin(data, origins, weeks, group)
    if not trials.actual.sum(where=trials.is_scored):
        return Accuracy(len(origins), weeks)
    ours, naive = ((wape(trials, each), bias(trials, each)) for each in (trials.mean, trials.naive))
    return Accuracy(len(origins), weeks, *ours, coverage(trials), *naive)
