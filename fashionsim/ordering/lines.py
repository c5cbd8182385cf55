"""Writes each product's line of an advice, with a reason made of figures that a buyer can check."""

import math
from collections import defaultdict

import numpy as np

from fashionsim.forecasting.outlook import conclusion
from fashionsim.history.scenario import Floats
from fashionsim.ordering.minimums import Decision
from fashionsim.ordering.orders import Line, Status, day_text, units_text
from fashionsim.ordering.projection import YEAR_DAYS, Projection
from fashionsim.ordering.transfers import Move

_NEGLIGIBLE = 0.5
"""Fewer expected units than this are no demand, and no shortage."""
_IN_SEASON, _OUT_OF_SEASON = 1.3, 0.5
"""The mean of the season's factor over the dates that an order covers."""


def write_lines(projection: Projection, decision: Decision, moves: list[Move], policy: str) -> list[Line]:
    writer = _LineWriter(projection, decision, moves, policy)
    return [writer.line(at) for at in range(len(decision.quantity))]


class _LineWriter:
    def __init__(self, projection: Projection, decision: Decision, moves: list[Move], policy: str) -> None:
        self._projection, self._decision, self._policy = projection, decision, policy
        self._products, self._today = projection.scenario.products, projection.date(0)
        self._left = projection.left(decision.stock, projection.lands)
        self._due_later = projection.due_between(projection.lands, projection.next_lands)
        self._runs_out = projection.runs_out(decision.stock)
        self._until_next = projection.demand(projection.next_lands)
        self._year = projection.demand(YEAR_DAYS)
        self._season = _season_of_orders(projection)
        coming = projection.morning.coming
        self._overdue = np.bincount(
            coming.product, coming.units * (coming.due_day < projection.today), len(self._left)
        )
        self._moves = defaultdict[int, list[str]](list)
        for source, destination, units in moves:
            self._moves[destination].append(
                f"move {units_text(units)} from {self._products.location[source]}"
            )
            self._moves[source].append(f"send {units_text(units)} to {self._products.location[destination]}")

    def line(self, at: int) -> Line:
        projection, decision, products = self._projection, self._decision, self._products
        is_counted, stock = bool(projection.morning.counted[at]), float(projection.morning.stock[at])
        status, clauses = self._explain(at) if is_counted else ("uncounted", ["not counted"])
        runs_out = self._runs_out[at] if is_counted else math.nan
        return Line(
            product=products.ids[at],
            name=products.name[at],
            location=products.location[at],
            supplier=products.supplier[at],
            quantity=round(float(decision.quantity[at]), 9) if is_counted else None,
            cost=round(float(decision.quantity[at] * products.cost[at]), 9),
            unit_cost=float(products.cost[at]),
            cost_assumed=bool(products.cost_assumed[at]),
            stock=stock if is_counted else None,
            on_order=float(projection.on_order[at]) if is_counted else None,
            forecast=round(float(self._until_next[at] / projection.next_lands[at]), 6),
            runs_out=None if math.isnan(runs_out) else projection.date(runs_out),
            cut=round(float(decision.cut[at]), 9),
            reason="; ".join(filter(None, clauses)),
            status=status,
            style=products.style[at],
            colour=products.colour[at],
            size=products.size[at],
            lands=projection.date(projection.lands[at]),
            expected=round(float(projection.expected[at]), 3),
            left=round(float(self._left[at]), 3) if is_counted else None,
            held=float(decision.held[at]),
            moved=float(decision.stock[at]) - stock,
        )

    def _explain(self, at: int) -> tuple[Status, list[str]]:
        decision = self._decision
        concluded = conclusion(self._projection.model, at, lambda date: day_text(date, self._today))
        late = f"counts on {units_text(self._overdue[at])} overdue" if self._overdue[at] else ""
        asides = [*self._moves.get(at, ()), late]
        if decision.quantity[at]:
            lands = f"lands {self._day(self._projection.lands[at])}"
            return "order", [lands, *self._need(at), *self._why_so_many(at), *asides, concluded]
        if decision.held[at]:
            return "held", [f"held: {decision.remarks[at]}", *self._need(at), *asides]
        if decision.cut[at]:
            minimum = decision.dropped.get(at)
            cause = (
                f"dropped: {minimum} is beyond the budget that is left" if minimum else "cut for the budget"
            )
            return "cut", [cause, *self._need(at), *asides]
        status, clauses = self._why_not(at)
        if status == "finished":
            return status, [concluded, *clauses, *asides]
        return status, [*clauses, *asides, concluded]

    def _need(self, at: int) -> list[str]:
        """The demand that an order placed today is for, and what is there to meet it."""
        projection, left, season = self._projection, self._left[at], self._season[at]
        until = min(projection.next_lands[at], max(projection.last_day[at], projection.lands[at]))
        when = ", in season" if season > _IN_SEASON else ", out of season" if season < _OUT_OF_SEASON else ""
        return [
            self._launch(at),
            f"{_about(projection.expected[at])} expected by {self._day(until)}{when}",
            f"{_about(abs(left))} {'owed' if left < 0 else 'left'} when it lands",
            f"{units_text(self._due_later[at])} more due after that" if self._due_later[at] else "",
        ]

    def _why_so_many(self, at: int) -> list[str]:
        decision, products = self._decision, self._products
        quantity, asked, pack = decision.quantity[at], decision.asked[at], products.pack[at]
        beyond = quantity - self._shortage(at)
        if at in decision.remarks:
            cause = decision.remarks[at]
        elif decision.cut[at]:
            cause = f"the budget cut {units_text(decision.cut[at])}"
        elif asked < products.minimum[at]:
            cause = f"raised to the minimum of {units_text(products.minimum[at])}"
        elif beyond >= 1:
            cause = f"{beyond:,.0f} to spare"
        else:
            cause = f"{self._policy} leaves it {-beyond:,.0f} short" if beyond <= -1 else ""
        return [cause, f"in packs of {pack:g}" if pack != 1 else ""]

    def _why_not(self, at: int) -> tuple[Status, list[str]]:
        projection, stock = self._projection, self._decision.stock[at]
        lands, next_lands, runs_out = projection.lands[at], projection.next_lands[at], self._runs_out[at]
        if projection.is_finished[at]:
            return "finished", [f"{units_text(stock)} left" if stock else ""]
        if projection.last_day[at] < lands:
            return "finished", [f"an order would not land until {self._day(lands)}"]
        if projection.model.findings.last_sale[at] < 0 and self._year[at] < _NEGLIGIBLE:
            return "enough", [self._launch(at), "no sales yet"]
        if self._shortage(at) >= _NEGLIGIBLE:
            out = "out of stock" if not stock else f"runs out {self._day(min(next_lands, runs_out))}"
            until = f"{self._day(next_lands)}, when the next order could land"
            short = f"{_about(self._shortage(at))} short by {until}"
            return "low", [self._launch(at) or out, short, self._why_left_low(at)]
        if runs_out < next_lands and self._until_next[at] - stock >= _NEGLIGIBLE:
            out = "out of stock" if not stock else f"runs out {self._day(runs_out)}"
            if projection.on_order[at]:
                return "enough", [
                    out,
                    f"{units_text(projection.on_order[at])} on order",
                    *self._need(at)[1:2],
                ]
            return "enough", [out, f"an order would land {self._day(lands)}, with {self._need(at)[1]}"]
        sells = f"{_about(self._until_next[at])} expected by {self._day(next_lands)}"
        if stock > self._year[at] and not self._launch(at):
            sells = f"{_about(self._year[at])} expected in a year"
            return "enough", [f"more than will sell: {units_text(stock)} in stock, and {sells}"]
        if projection.on_order[at]:
            has = f"{units_text(stock)} in stock and {units_text(projection.on_order[at])} on order"
            return "enough", [self._launch(at), f"enough with what is on order: {has}, for {sells}"]
        return "enough", [
            self._launch(at),
            f"enough in stock: {units_text(stock)}, for {sells}" if stock else f"only {sells}",
        ]

    def _why_left_low(self, at: int) -> str:
        products = self._products
        if self._policy == "current":
            if math.isnan(products.reorder_point[at] + products.order_up_to[at]):
                return "your rule has no reorder_point and order_up_to for it"
            return f"your rule waits for the reorder point of {units_text(products.reorder_point[at])}"
        if products.price[at] <= products.cost[at]:
            return f"it sells at {products.price[at]:,.2f} and costs {products.cost[at]:,.2f}"
        return f"{self._policy} does not order it"

    def _shortage(self, at: int) -> float:
        return float(self._projection.expected[at] - self._left[at] - self._due_later[at])

    def _launch(self, at: int) -> str:
        day = self._products.launched[at] * self._projection.scenario.period_days - self._projection.today
        return f"launches {self._day(day)}" if day > 0 else ""

    def _day(self, day: float) -> str:
        return day_text(self._projection.date(day), self._today)


def _about(units: float) -> str:
    return f"{units:,.0f}" if units >= 3 else f"{round(units, 1):g}"


def _season_of_orders(projection: Projection) -> Floats:
    """Each product's mean seasonal factor from when today's order lands until the next one could."""
    model, days = projection.model, projection.scenario.period_days
    first, last = projection.lands // days, projection.next_lands // days
    periods = np.arange(last.max())[:, None]
    season = model.factors.season(model.data.periods, model.data.periods + len(periods))
    return np.asarray(season.mean(axis=0, where=(periods >= first) & (periods < last)))
