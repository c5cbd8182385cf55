"""Writes each product's line of an advice: when it would run out, and why it is ordered or not."""

import datetime
from collections import defaultdict

from fashionsim.core.wording import counted
from fashionsim.history.scenario import Floats, Scenario
from fashionsim.ordering.orders import NOT_WORTH_IT, Line
from fashionsim.ordering.stock import Morning

_FURTHEST_DAYS = 730


def write_lines(
    scenario: Scenario,
    morning: Morning,
    today: int,
    rate: Floats,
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
    for at, product in enumerate(products.ids):
        is_counted, stock, daily = bool(morning.counted[at]), float(morning.stock[at]), float(rate[at]) / days
        launch, lead = max(int(products.launched[at]) * days - today, 0), int(products.lead_time[at]) * days
        lasts = _days_it_lasts(stock, sorted(coming[at]), daily, launch) if is_counted else None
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
            forecast=daily,
            runs_out=None if lasts is None else date + datetime.timedelta(lasts),
            cut=round(float(wanted[at] - kept[at]), 9),
            reason="not counted",
        )
        if is_counted and kept[at]:
            reason = _why_ordered(line, lasts, lead, launch, bool(ever_sold[at]))
            line = line._replace(
                reason=reason + _why_so_many(line, float(asked[at]), products.minimum[at], products.pack[at])
            )
        elif is_counted:
            price = float(products.price[at])
            line = line._replace(reason=_why_not(line, lasts, lead, launch, bool(ever_sold[at]), price))
        lines.append(line)
    return lines


def _days_it_lasts(stock: float, coming: list[tuple[int, float]], daily: float, launch: int) -> int | None:
    """An open order helps only if it comes before the shelf is empty."""
    if daily <= 0:
        return None
    for due, units in coming:
        stock += units if due <= launch + stock / daily else 0.0
    days = launch + stock / daily
    return int(days) if days <= _FURTHEST_DAYS else None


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
