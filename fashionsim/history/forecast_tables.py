"""The demand model as the tables that an episode looks up.

The model is fitted at a grid of dates, and an episode takes the latest fit before its start. The tables
hold nothing of the sales or prices from that start on. Only the baseline moves within the episode.
"""

import math
from typing import NamedTuple

import numpy as np

from fashionsim.forecasting.baseline import Evidence, smoothed
from fashionsim.forecasting.data import NONE, Ints, ShopData, Table
from fashionsim.forecasting.model import DemandModel, external_forecasts, fit
from fashionsim.forecasting.plans import period_weights
from fashionsim.history.scenario import Scenario
from fashionsim.kernels.forecast import ENDLESS, Calibration, PeriodFactors, Windows
from fashionsim.kernels.history.arrays import OPENING, RECENT

_LEAST_GRID_DAYS = 42
_MOST_FITS, _MOST_FITTED_CELLS = 8, 60_000_000
"""A long or a large history is fitted at fewer dates."""
_AFTER_DAYS, _REACH_DAYS = 28, 365
"""How far the window after the cycle runs, and how far ahead of a delivery an end or a shelf life counts."""


class ForecastTables(NamedTuple):
    outlook: Table
    """(rows, `PeriodFactors` and `Windows`, products). The factors' sums leave out what `external` covers."""
    external: Table
    """(rows, `Windows`, products): the units that forecasts from elsewhere give. It may have no rows."""
    outlook_row: Ints
    """(starts,): the row of each start's first period. The `RECENT` rows before it have past factors."""
    opening: Table
    """(starts, `Baseline`, `Calibration` and `LongRun`, products)."""


def forecast_tables(scenario: Scenario) -> tuple[ForecastTables, DemandModel]:
    """Also returns the latest fit. A scenario that starts after its last sale is fitted on all its data."""
    data, starts, lead = scenario.shop_data(), scenario.starts, scenario.products.lead_time
    fits = min(_MOST_FITS, max(_MOST_FITTED_CELLS // max(data.sales.size, 1), 1))
    step = max(data.periods_in(_LEAST_GRID_DAYS), math.ceil(len(starts) / fits))
    # The rows run on by a lead time, for the demand before each open order comes.
    grid = [(origin, min(origin + step, starts.stop)) for origin in starts[::step]]
    extra = RECENT + scenario.horizon + int(lead.max())
    edges = np.cumsum([0, *(stop - origin + extra for origin, stop in grid)])
    firsts = edges[:-1] + RECENT
    tables = ForecastTables(
        outlook=np.zeros(
            (edges[-1], len(PeriodFactors._fields + Windows._fields), data.products), np.float32
        ),
        external=np.zeros(
            (edges[-1] * bool(len(data.external.units)), len(Windows._fields), data.products), np.float32
        ),
        outlook_row=np.concatenate(
            [first + np.arange(stop - origin) for first, (origin, stop) in zip(firsts, grid, strict=True)]
        ),
        opening=np.zeros((len(starts), len(OPENING), data.products), np.float32),
    )
    for (origin, stop), first, last in zip(grid, firsts, edges[1:], strict=True):
        model = fit(data if origin == data.periods else data.before(origin))
        if past := min(origin, RECENT):
            span = origin - past, origin
            tables.outlook[first - past : first, 0] = model.factors.regular(*span) * model.factors.lift(*span)
        _write_outlook(scenario, model, tables.outlook[first:last], tables.external[first:last])
        _write_openings(
            scenario,
            data,
            model,
            tables.outlook[first:],
            tables.opening[origin - starts.start : stop - starts.start],
        )
    return tables, model


def _write_outlook(scenario: Scenario, model: DemandModel, outlook: Table, external: Table) -> None:
    data, factors, products = model.data, model.factors, scenario.products
    origin, cycle, lead = data.periods, scenario.settings.order_every, products.lead_time
    after, reach = max(cycle, data.periods_in(_AFTER_DAYS)), data.periods_in(_REACH_DAYS)
    periods_left = factors.last_period + 1 - origin
    has_end = periods_left <= len(outlook) + lead + reach
    life = np.minimum(products.shelf_life, reach)
    needed = len(outlook) + int((lead + np.maximum(life, cycle + after)).max())
    stop = origin + max(needed, int(periods_left.max(where=has_end, initial=0)))

    lift = factors.lift(origin, stop)
    factor = factors.regular(origin, stop) * lift
    now = PeriodFactors(
        factor, period_weights(lift[: len(outlook)]), factors.price(origin, origin + len(outlook))
    )
    for column, values in enumerate(now):
        outlook[:, column] = values[: len(outlook)]
    outlook[:, 1] *= outlook[:, 0] > 0
    del lift, now
    windows = outlook[:, len(PeriodFactors._fields) :]

    def write(table: Table, rows: range, amounts: Table) -> None:
        """Sum a table of periods from the origin over each row's windows."""
        sums = np.zeros((len(amounts) + 1, data.products))
        np.cumsum(amounts, axis=0, out=sums[1:])
        everyone = np.arange(data.products)
        for row in rows:
            landing, next_landing = sums[row + lead, everyone], sums[row + lead + cycle, everyone]
            table[row] = Windows(
                lead=landing - sums[row],
                cycle=next_landing - landing,
                life=sums[row + lead + life, everyone] - landing,
                rest=np.where(has_end, sums[-1] - landing, ENDLESS),
                after=(sums[row + lead + cycle + after, everyone] - next_landing) / after,
            )

    # Each stretch of rows knows the same forecasts from elsewhere.
    newly_known = data.external.made_day // data.period_days + 1 - origin
    firsts = np.union1d([0], newly_known[(newly_known > 0) & (newly_known < len(outlook))]).tolist()
    for first, last in zip(firsts, [*firsts[1:], len(outlook)], strict=True):
        if len(external):
            units, covered = external_forecasts(data, origin + first, origin, stop)
            write(external, range(first, last), units)
        write(windows, range(first, last), factor * (1 - covered) if len(external) else factor)


def _write_openings(
    scenario: Scenario, data: ShopData, model: DemandModel, outlook: Table, openings: Table
) -> None:
    """From the fit's origin to each later start, the baseline follows the records as an episode's would."""
    baseline, window = model.baseline, scenario.products.lead_time + scenario.settings.order_every
    calibration = Calibration(
        *model.horizons.at(window * data.period_days),
        1 - model.factors.prices.least_discount,
        np.where(model.findings.clearance_from == NONE, -1, baseline.evidence),
    )
    openings[0] = (*baseline, *calibration, *model.long_run)
    for row, period in enumerate(range(model.data.periods, model.data.periods + len(openings) - 1)):
        today, sales = slice(period, period + 1), data.sales[period : period + 1].astype(np.float32)
        censored = np.zeros(sales.shape, np.bool_) if data.in_stock is None else ~data.in_stock[today]
        factor, weight = outlook[row, 0:1], outlook[row, 1:2].copy()
        if data.prices is not None:
            weight[(sales > 0) & (data.prices[today] < calibration.promotion_share * outlook[row, 2:3])] = 0
        weight[(sales <= 0) & (baseline.evidence <= calibration.clearance_evidence)] = 0
        baseline = smoothed(baseline, model.memory, Evidence(sales, censored, factor, weight))
        openings[row + 1] = (*baseline, *calibration, *model.long_run)
