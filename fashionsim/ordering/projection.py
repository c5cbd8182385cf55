"""What is expected to happen without today's order: each product's demand, and its stock as that runs down.

Every figure that an advice quotes comes from here. Days are counted from today, and demand is its mean.
"""

import datetime
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from fashionsim.forecasting.data import NONE, Flags
from fashionsim.forecasting.model import DemandModel
from fashionsim.history.scenario import Floats, Ints, Scenario
from fashionsim.ordering.stock import Morning

YEAR_DAYS = 365
_FURTHEST_DAYS = 730
_MOST_DAILY_WEEKS = 26
"""Up to the last delivery that matters, or so many weeks, demand is forecast by period and not by week."""


class Projection:
    """Arrays are by product. An order placed today `lands`, and has to last until the `next_lands`."""

    def __init__(self, scenario: Scenario, model: DemandModel, morning: Morning, today: int) -> None:
        products, days = scenario.products, scenario.period_days
        self.scenario, self.model, self.morning, self.today = scenario, model, morning, today
        self.lands = products.lead_time * days
        self.next_lands = self.lands + scenario.settings.order_every * days
        self.is_finished: Flags = model.findings.has_ended | (model.findings.clearance_from != NONE)
        self.last_day = (model.factors.last_period + 1) * days - 1 - today
        """Of being on sale. It is far off where no end is known."""
        self._offset = today - len(scenario.sales) * days  # in a weekly shop, the days of an unfinished week
        self._edges, self._cumulative = _cumulative_demand(model, int(self.next_lands.max()) + self._offset)
        self._everyone = np.arange(len(products.ids))
        self._before_today = self._since_origin(np.full(len(products.ids), self._offset), self._everyone)
        coming = morning.coming
        self._due = np.maximum(coming.due_day - today, 0)
        self.on_order = np.bincount(coming.product, coming.units, len(products.ids)).astype(np.float64)
        self.expected = self.demand(self.next_lands) - self.demand(self.lands)
        """The demand that today's order is for."""

    def date(self, day: float) -> datetime.date:
        return self.scenario.first_date + datetime.timedelta(self.today + int(day))

    def demand(self, days: Floats | Ints | float, products: Ints | None = None) -> Floats:
        """From today until the morning of that day."""
        at = self._everyone if products is None else products
        return self._since_origin(np.asarray(days) + self._offset + 0 * at, at) - self._before_today[at]

    def due_between(self, after: Ints | int, before: Ints | int) -> Floats:
        coming, zero = self.morning.coming, 0 * self._everyone
        inside = (self._due > (after + zero)[coming.product]) & (self._due < (before + zero)[coming.product])
        return np.bincount(coming.product[inside], coming.units[inside], len(zero)).astype(np.float64)

    def left(self, stock: Floats, days: Ints) -> Floats:
        """On the morning of that day, with its deliveries. It is negative where customers are waiting.

        Stock is taken to be fresh today, and is gone once the newest of it has passed its shelf life.
        """
        products, coming = self.scenario.products, self.morning.coming
        least = np.where(np.isnan(products.backorder_cost), 0.0, -np.inf)
        life = np.where(products.shelf_life > 0, products.shelf_life * self.scenario.period_days, np.inf)
        level, since = stock.copy(), np.zeros(len(stock))

        def run_down(at: Ints, until: Ints) -> None:
            kept = np.maximum(level[at] - self.demand(until, at) + self.demand(since[at], at), least[at])
            level[at], since[at] = np.where(until - since[at] >= life[at], np.minimum(kept, 0), kept), until

        for day in np.unique(self._due):
            rows = (self._due == day) & (day <= days[coming.product])
            at = np.unique(coming.product[rows])
            run_down(at, np.full(len(at), day))
            np.add.at(level, coming.product[rows], coming.units[rows])
        run_down(self._everyone, days)
        return level

    def runs_out(self, stock: Floats) -> Floats:
        """The first day with unmet demand, or NaN within two years. An order helps only if it is in time."""
        supply, coming = stock.copy(), self.morning.coming
        for day in np.unique(self._due):
            at, units = coming.product[self._due == day], coming.units[self._due == day]
            np.add.at(supply, at, units * (self.demand(day, at) <= _with_slack(supply[at])))
        low, high = np.zeros(len(stock)), np.full(len(stock), _FURTHEST_DAYS + 1.0)
        while (low < high).any():
            middle = (low + high) // 2
            is_out = (self.demand(middle + 1) > _with_slack(supply)) | (low == high)
            low, high = np.where(is_out, low, middle + 1), np.where(is_out, middle, high)
        return np.where(low > _FURTHEST_DAYS, np.nan, low)

    def _since_origin(self, days: Floats | Ints, products: Ints) -> Floats:
        row = np.clip(np.searchsorted(self._edges, days, "right") - 1, 0, len(self._edges) - 2)
        start, before = self._edges[row], self._cumulative[row, products]
        # In the week in which a product ends, its demand is that of the days up to its end.
        stop = np.clip(self.last_day[products] + 1 + self._offset, start + 1, self._edges[row + 1])
        share = np.clip((days - start) / (stop - start), 0, 1)
        return np.asarray(before + share * (self._cumulative[row + 1, products] - before))


def grouped(keys: Iterable[Hashable]) -> list[Ints]:
    """The products that share each key, leaving out those whose key is empty."""
    groups = defaultdict[Hashable, list[int]](list)
    for at, key in enumerate(keys):
        groups[key].append(at)
    return [np.array(members) for key, members in groups.items() if key]


def _with_slack(units: Floats) -> Floats:
    """So that 8 units last two days at a forecast of 4.01 a day."""
    return units + np.minimum(0.02 * units, 0.5) + 1e-6


def _cumulative_demand(model: DemandModel, near_days: int) -> tuple[Ints, Floats]:
    """Some days from the model's origin, and the demand up to each as (days, products)."""
    days, week = model.data.period_days, model.data.periods_in(7)
    weeks = math.ceil((_FURTHEST_DAYS + 14) / 7)
    near = min(math.ceil(near_days / 7), _MOST_DAILY_WEEKS)
    means = [
        np.zeros((1, model.data.products)),
        model.predict(near * week).mean,
        model.predict(weeks, week).mean[near:],
    ]
    edges = np.r_[np.arange(near * week) * days, np.arange(near, weeks + 1) * 7]
    return edges, np.cumsum(np.vstack(means), axis=0)
