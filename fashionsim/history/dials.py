"""The history's units and dials."""

from collections.abc import Sequence

import numpy as np

from fashionsim.batch import Batch
from fashionsim.batch.dials import Dials, units_by_column
from fashionsim.history.scenario import Floats, Scenario
from fashionsim.kernels.history import dials as kernels
from fashionsim.kernels.history.arrays import AGE_BANDS, DUE_BANDS, RECENT, Known, Params, Seen, State


def dials_of(sim: Batch[Params, Known, State, Seen], scenarios: Sequence[Scenario]) -> Dials:
    known, sales = sim.params, np.array([_usual_sales(scenario) for scenario in scenarios])
    stock = 2 * sales * (known.lead_time + known.order_every[:, None]) + known.pack

    def banded(unit: Floats, bands: int) -> Floats:
        return unit[:, None].repeat(bands, axis=1)

    units = units_by_column(
        sim,
        # Of the training episodes, so that a network meets the same units in the test.
        **dict.fromkeys(("day", "periods_left"), 91 / known.period_days),
        periods_to_order_day=known.order_every,
        weekday=6,
        day_of_year=365,
        periods_on_sale=365 / known.period_days,
        **dict.fromkeys(("stock", "on_order", "waiting", "expiring"), stock),
        **dict.fromkeys(("pace", "quick_mean", "slow_mean", "spread", "slow_spread"), 2 * sales),
        stock_by_age=banded(stock, len(AGE_BANDS)),
        orders_by_due=banded(stock, len(DUE_BANDS)),
        recent_sales=banded(2 * sales + 1, RECENT),
    )
    names = ("stock", *(f"stock[{product}]" for product in sim.products))
    return Dials(units, names, kernels.decode, known)


def _usual_sales(scenario: Scenario) -> Floats:
    """Over the first four weeks, which come before any episode unless the history is very short."""
    first_weeks = scenario.sales[
        : min(28 // scenario.period_days, scenario.test_start, scenario.starts.start)
    ]
    usual = first_weeks.sum(axis=0) / max(len(first_weeks), 1)
    return np.where(usual > 0, usual, usual.mean() or 1.0)
