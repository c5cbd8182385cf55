"""The seasonal signals of the observation, as tables. Each is a ratio, which is 1 where nothing is known.

A row is made of the periods up to some date alone, and an episode reads only rows from before it began.
"""

from typing import NamedTuple

import numpy as np

from fashionsim.history.scenario import Floats, Ints, Scenario
from fashionsim.kernels.history.arrays import WEEK

_WEEKS_OF_WEEKDAYS = 26
_WEEKS_BEHIND, _LEAST_WEEKS, _MOST_WEEKS_AHEAD = 8, 2, 13
_DOUBT = 10.0
"""Units added to both sides of a ratio, so that a few sales make no season."""


class Signals(NamedTuple):
    by_product: Floats  # (rows, 2, products): its own, and its category's
    shop: Floats  # (rows,)


class Seasons(NamedTuple):
    signals: Signals
    year: int
    first: int
    """The period of the first row."""
    ahead: int
    """A row compares so many periods from its own with those before them."""


def weekdays(scenario: Scenario, categories: Ints) -> Signals:
    """From a week before the first start: how much more the row's weekday has lately sold than the rest."""
    periods = np.arange(scenario.starts.start - WEEK, scenario.starts.stop - 1)
    weeks = np.clip((periods + 1) // WEEK, 0, _WEEKS_OF_WEEKDAYS) * (scenario.period_days == 1)
    signals = _blank(len(periods), len(categories))
    for row in np.flatnonzero(weeks).tolist():
        recent = scenario.demand[periods[row] + 1 - WEEK * weeks[row] : periods[row] + 1]
        _compare(recent[WEEK - 1 :: WEEK].sum(axis=0), recent.sum(axis=0) / WEEK, categories, signals, row)
    return signals


def seasons(scenario: Scenario, categories: Ints) -> Seasons:
    """How sales went on from each date, against the weeks before it, for use a year later."""
    week, starts, products = WEEK // scenario.period_days, scenario.starts, scenario.products
    window = int(np.median(products.lead_time)) + scenario.settings.order_every
    year, ahead = 52 * week, min(max(window, _LEAST_WEEKS * week), _MOST_WEEKS_AHEAD * week)
    first = max(starts.start - year - ahead, 0)
    last = min(starts[-1] - ahead, starts[-1] + scenario.horizon - year)
    signals = _blank(max(last - first + 1, 0), len(categories))
    for period in range(max(first, _LEAST_WEEKS * week), last + 1):
        behind = min(period // week, _WEEKS_BEHIND) * week
        known = products.launched <= period - behind
        after = scenario.demand[period : period + ahead].sum(axis=0) * known
        before = scenario.demand[period - behind : period].sum(axis=0) * known * (ahead / behind)
        _compare(after, before, categories, signals, period - first)
    return Seasons(signals, year, first, ahead)


def _blank(rows: int, products: int) -> Signals:
    return Signals(np.ones((rows, 2, products), np.float32), np.ones(rows))


def _compare(sales: Floats, usual: Floats, categories: Ints, signals: Signals, row: int) -> None:
    pooled = (np.bincount(categories, sales) + _DOUBT) / (np.bincount(categories, usual) + _DOUBT)
    signals.by_product[row] = (sales + _DOUBT) / (usual + _DOUBT), pooled[categories]
    signals.shop[row] = (sales.sum() + _DOUBT) / (usual.sum() + _DOUBT)
