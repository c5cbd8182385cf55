"""Writes each product's line of an advice: when it would run out, and why it is ordered or not."""

import datetime
from collections import defaultdict

import numpy as np

from fashionsim.core.wording import counted
from fashionsim.forecasting.data import NONE
from fashionsim.forecasting.model import DemandModel
from fashionsim.forecasting.outlook import conclusion
from fashionsim.history.scenario import Floats, Scenario
from fashionsim.ordering.orders import NOT_WORTH_IT, Line
from fashionsim.ordering.stock import Morning

_FORECAST_WEEKS = 52
_DAYS = 7.0 * np.arange(2 * _FORECAST_WEEKS + 1)
_NO_DEMAND = 0.5
"""Fewer units than this are expected of a product that will not sell."""


def write_lines(
    scenario: Scenario,
    model: DemandModel,
    morning: Morning,
    today: int,
    asked: Floats,
    wanted: Floats,
    kept: Floats,
) -> list[Line]:
    """The policy `asked` for units, packs made those `wanted`, and the budget `kept` some."""
    products, days, date = (
        scenario.products,
        scenario.period_days,
        scenario.first_date + datetime.timedelta(today),
    )
    coming, ever_sold, lines = defaultdict(list), scenario.sales.sum(axis=0) > 0, []
    for at, due, units in zip(
        morning.coming.product, morning.coming.due_day, morning.coming.units, strict=True
    ):
        coming[at].append((max(int(due) - today, 0), float(units)))
    expected, cycle = _cumulative_demand(model), scenario.settings.order_every * days
    for at, product in enumerate(products.ids):
        is_counted, stock = bool(morning.counted[at]), float(morning.stock[at])
        launch, lead = max(int(products.launched[at]) * days - today, 0), int(products.lead_time[at]) * days
        by_landing, by_next = np.interp([lead, lead + cycle], _DAYS, expected[at])
        lasts = _days_it_lasts(stock, sorted(coming[at]), expected[at]) if is_counted else None
        concluded, findings = conclusion(model, at), model.findings
        is_finished = findings.has_ended[at] or findings.clearance_from[at] != NONE
        line = Line(
            product=product,
            name=products.name[at],
            location=products.location[at],
            supplier=products.supplier[at],
            quantity=round(float(kept[at]), 9) if is_counted else None,
            cost=round(float(kept[at] * products.cost[at]), 9),
            unit_cost=float(products.cost[at]),
            cost_assumed=bool(products.cost_assumed[at]),
            stock=stock if is_counted else None,
            on_order=sum((units for _, units in coming[at]), 0.0) if is_counted else None,
            forecast=round(float(by_next) / (lead + cycle), 6),
            runs_out=None if lasts is None else date + datetime.timedelta(lasts),
            cut=round(float(wanted[at] - kept[at]), 9),
            reason="not counted",
        )
        reason = line.reason
        if is_counted and kept[at]:
            reason = _why_ordered(line, lasts, lead, launch, bool(ever_sold[at]))
            reason += _why_so_many(line, float(asked[at]), products.minimum[at], products.pack[at])
        elif (
            is_counted
            and not (line.cut or launch)
            and concluded
            and (is_finished or by_next - by_landing < _NO_DEMAND)
        ):
            reason, concluded = concluded, ""
        elif is_counted:
            reason = _why_not(line, lasts, lead, launch, bool(ever_sold[at]), float(products.price[at]))
        line = line._replace(reason=f"{reason}; {concluded}" if is_counted and concluded else reason)
        lines.append(line)
    return lines


def _cumulative_demand(model: DemandModel) -> Floats:
    """(products, `_DAYS`). The second year is taken to repeat the first, unless the product ends."""
    weeks = model.predict(_FORECAST_WEEKS, model.data.periods_in(7)).mean
    again = weeks * (model.factors.last_period > model.data.periods + model.data.periods_in(_DAYS[-1]))
    return np.cumsum(np.vstack([0 * weeks[:1], weeks, again]).T, axis=1)


def _days_it_lasts(stock: float, coming: list[tuple[int, float]], expected: Floats) -> int | None:
    """An open order helps only if it comes before the shelf is empty."""
    for due, units in coming:
        stock += units if np.interp(due, _DAYS, expected) <= stock + _NO_DEMAND else 0.0
    if stock + _NO_DEMAND >= expected[-1]:
        return None
    return round(float(np.interp(stock + 1e-6, expected, _DAYS)))


def _why_ordered(line: Line, lasts: int | None, lead: int, launch: int, ever_sold: bool) -> str:
    if launch:
        return f"launches in {counted(launch, 'day')}"
    if not ever_sold:
        return "no sales yet"
    if not line.stock:
        return "out of stock"
    if lasts is not None and lasts < lead:
        return "runs out before delivery"
    return "tops up" if lasts is None else f"{counted(lasts, 'day')} left"


def _why_so_many(line: Line, asked: float, minimum: float, pack: float) -> str:
    if line.cut:
        return f", budget cut {line.cut:,.10g}"
    if asked < minimum:
        return ", raised to the minimum"
    return f", in packs of {pack:g}" if pack != 1 else ""


def _loss(line: Line, price: float) -> str:
    return f": it sells at {price:,.2f} and costs {line.unit_cost:,.2f}" if price <= line.unit_cost else ""


def _why_not(line: Line, lasts: int | None, lead: int, launch: int, ever_sold: bool, price: float) -> str:
    if line.cut:
        return "cut for the budget"
    if launch:
        return f"launches in {counted(launch, 'day')}"
    if not ever_sold:
        return "no sales yet"
    if lasts is not None and lasts <= lead:
        return "waiting for an order" if line.on_order else NOT_WORTH_IT + _loss(line, price)
    return "enough with what is on order" if line.on_order else "enough in stock"
