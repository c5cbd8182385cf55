"""`advise`: open an episode on the morning after the last sale, and ask a policy what to order."""

import contextlib
import dataclasses
import datetime
import math
from collections import defaultdict
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch.single import SINGLE
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.core.references import user_errors
from fashionsim.history.backtest import buying_terms
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.loader import load_scenario, scenario_files, scenario_folder
from fashionsim.history.scenario import Counts, Floats, Ints, Scenario
from fashionsim.history.tables import several, some
from fashionsim.kernels.history.arrays import EPSILON
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.ordering.budget import Wishes, afford
from fashionsim.ordering.orders import NOT_WORTH_IT, Advice, Line
from fashionsim.policies.conventions import start
from fashionsim.policies.lookup import PolicyLike, is_built_in, name_of

# -- From counts of any date to what is on the shelf and on order this morning.


_NEVER = np.iinfo(np.int64).min


class Morning(NamedTuple):
    counted: NDArray[np.bool_]
    counted_on: Ints  # days since the first date, where `counted`
    stock: Floats
    coming: Counts
    """The orders that are still open."""
    notes: list[str]


def this_morning(scenario: Scenario, today: int) -> Morning:
    """`today` is in days since the first date. A product's rows of one date are all that it had that day."""
    rows, products = scenario.counts, len(scenario.products.ids)

    def newest(chosen: NDArray[np.bool_]) -> Ints:
        days = np.full(products, _NEVER)
        np.maximum.at(days, rows.product[chosen], rows.day[chosen])
        return days

    def total(chosen: NDArray[np.bool_]) -> Floats:
        return np.bincount(rows.product[chosen], rows.units[chosen], products).astype(np.float64)

    counted_on = newest(~rows.on_order)
    counted = counted_on > _NEVER
    since_count = rows.on_order & counted[rows.product] & (rows.day >= counted_on[rows.product])
    listed_on = newest(since_count)[rows.product]
    ordered = since_count & _not_listed_again(rows, since_count, listed_on)
    came = ordered & (rows.due_day < today) & (rows.day < today)
    left = total(~rows.on_order & (rows.day == counted_on[rows.product])) + total(came)
    left -= _sold_since(scenario, np.where(counted, counted_on, today))

    unlisted = rows.on_order & (rows.due_day >= today) & (rows.day < counted_on[rows.product])
    notes = {
        "Counted earlier, so the sales of that day and later are taken off": counted & (counted_on < today),
        "Sold more since the count than it found, so taken as 0 in stock. Count again": left < -EPSILON,
        "Orders due since the count are taken to have come": total(came) > 0,
        "Counted after the last sale, and taken as it is. `fashionsim update` adds sales": counted_on > today,
        "An order listed before the newest count is left out. List it again if it is still open": (
            (total(unlisted) > 0) & (total(ordered) == 0)
        ),
    }
    ids = np.array(scenario.products.ids, object)
    said = [
        f"{note}: {several(which.sum(), 'product')} ({some(ids[which].tolist())})"
        for note, which in notes.items()
        if which.any()
    ]
    coming = Counts._make(column[ordered & ~came] for column in rows)
    return Morning(counted, counted_on, np.maximum(left, 0.0), coming, said)


def _not_listed_again(rows: Counts, since_count: NDArray[np.bool_], listed_on: Ints) -> NDArray[np.bool_]:
    """An order counts once: in the product's newest list, or in the last list before it was due."""
    kept = rows.day == listed_on
    for row in np.flatnonzero(since_count & ~kept & (rows.due_day < listed_on)):
        later = since_count & (rows.product == rows.product[row]) & (rows.day > rows.day[row])
        kept[row] = rows.due_day[row] < rows.day[later].min()
    return np.asarray(kept)


def _sold_since(scenario: Scenario, days: Ints) -> Floats:
    """A one-off sale is no demand, but it left the shelf all the same."""
    periods, bulk = np.arange(len(scenario.sales))[:, None] * scenario.period_days, scenario.one_offs
    since = bulk.day >= days[bulk.product]
    sold = scenario.sales.sum(axis=0, where=periods >= days)
    return np.asarray(sold + np.bincount(bulk.product[since], bulk.units[since], len(days)))


# -- Each product's line of an advice: when it would run out, and why it is ordered or not.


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
        counted, stock, daily = bool(morning.counted[at]), float(morning.stock[at]), float(rate[at]) / days
        launch, lead = max(int(products.launched[at]) * days - today, 0), int(products.lead_time[at]) * days
        lasts = _days_it_lasts(stock, sorted(coming[at]), daily, launch) if counted else None
        line = Line(
            product=product,
            name=products.name[at],
            location=products.location[at],
            supplier=products.supplier[at],
            quantity=round(float(kept[at]), 9) if counted else None,
            cost=round(float(kept[at] * products.cost[at]), 9),
            unit_cost=float(products.cost[at]),
            cost_assumed=bool(products.cost_assumed[at]),
            stock=stock if counted else None,
            on_order=sum((units for _, units in coming[at]), 0.0) if counted else None,
            forecast=daily,
            runs_out=None if lasts is None else date + datetime.timedelta(lasts),
            cut=round(float(wanted[at] - kept[at]), 9),
            reason="not counted",
        )
        if counted and kept[at]:
            reason = _why_ordered(line, lasts, lead, launch, bool(ever_sold[at]))
            line = line._replace(
                reason=reason + _why_so_many(line, float(asked[at]), products.minimum[at], products.pack[at])
            )
        elif counted:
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
        return f"launches in {several(launch, 'day')}"
    if not ever_sold:
        return "no sales yet"
    if not line.stock:
        return "out of stock"
    if lasts is not None and lasts < lead:
        return "runs out before delivery"
    return "tops up" if lasts is None else f"{several(lasts, 'day')} left"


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
        return f"launches in {several(launch, 'day')}"
    if not ever_sold:
        return "no sales yet"
    if lasts is not None and lasts <= lead:
        return "waiting for an order" if line.on_order else NOT_WORTH_IT + _loss(line, price)
    return "enough with what is on order" if line.on_order else "enough in stock"


DEFAULT_POLICY = "learned"
_DAYS_AHEAD = 91


def advise(
    shop: tasks.Task, policy: PolicyLike = DEFAULT_POLICY, budget: float | None = None, **settings: Any
) -> Advice:
    """The order for the period after the last sale, from each product's newest count.

    Args:
        shop: A history's name or folder.
        policy: A built-in name, a policy file, a trained policy, a `module:function` or the function.
        budget: The most that the order may cost.
        settings: Override the shop's settings, such as `lead_time=3`.
    """
    if tasks.environment_of(shop) != Scenario.environment:
        raise InputError(
            f"{shop} has no sales history to advise on: `fashionsim new --sales` makes a shop that has"
        )
    if budget is not None and not (isinstance(budget, Real) and 0 <= budget < math.inf):
        raise InputError(f"the budget must be a sum of money, 0 or more, not {budget!r}")
    shop = tasks.as_family_takes(shop)
    scenario = load_scenario(shop, **settings | {"split": "test"})
    daily = scenario
    if scenario.period_days > 1 and scenario_folder(shop):  # a count may fall within a week
        daily = load_scenario(shop, **settings | {"split": "test", "period": "day", "test_from": None})
    today = max(len(each.sales) * each.period_days for each in (scenario, daily))
    morning = this_morning(daily, today)

    sim = HistoryBatch([_opening_today(scenario, morning, today)], **SINGLE | {"threads": None})
    chosen, obs, action, name = sim.policy(policy), sim.reset(), sim.empty_action(), name_of(policy)
    with contextlib.nullcontext() if is_built_in(policy, sim.policies) else user_errors(name):
        start(chosen, sim)(obs, action)
        sim.check(action)
    wanted, (rate, variance) = sim.ordered(action)[0] * morning.counted, sim.forecast(0)
    quantity = wanted if budget is None else _within(sim, morning, wanted, rate, variance, float(budget))

    date = scenario.first_date + datetime.timedelta(today)
    return Advice(
        shop=scenario.name,
        date=date,
        policy=name,
        currency=scenario.settings.currency,
        budget=None if budget is None else float(budget),
        lines=write_lines(scenario, morning, today, rate, action.order_quantity[0], wanted, quantity),
        minimum_values={name: each.minimum_value for name, each in scenario.settings.suppliers.items()},
        notes=[*morning.notes, *_cycle_note(scenario), *scenario.notes],
        assumptions=[f"Today is an order day: {date}, the day after the last sale.", *buying_terms(scenario)],
        count_sheet=_count_sheet(shop),
    )


def _cycle_note(scenario: Scenario) -> list[str]:
    if "order_every" in scenario.settings.model_fields_set:
        return []
    return [
        f"this order counts on another one every {scenario.settings.period}: if you order less often, set"
        " order_every in scenario.toml"
    ]


def _opening_today(scenario: Scenario, morning: Morning, today: int) -> Scenario:
    """The shop with a test that starts now, and whose end is too far off to matter."""
    periods, ahead, products = len(scenario.sales), _DAYS_AHEAD // scenario.period_days, len(morning.stock)

    def extended(table: Any, value: Any) -> Any:
        return None if table is None else np.pad(table, ((0, ahead), (0, 0)), constant_values=value)

    first_day, coming = periods * scenario.period_days, morning.coming
    counts = Counts(
        day=np.full(products + len(coming.units), first_day),
        product=np.concatenate([np.arange(products), coming.product]),
        units=np.concatenate([morning.stock, coming.units]),
        on_order=np.concatenate([np.zeros(products, np.bool_), coming.on_order]),
        due_day=np.concatenate([np.zeros(products, np.int64), coming.due_day - today + first_day]),
    )
    return dataclasses.replace(
        scenario,
        settings=scenario.settings.model_copy(update={"salvage_fraction": 1.0}),
        sales=extended(scenario.sales, 0),
        demand=extended(scenario.demand, 0),
        in_stock=extended(scenario.in_stock, True),
        prices=None,
        counts=counts,
        test_start=periods,
        starts=range(periods, periods + 1),
        horizon=ahead,
    )


def _within(
    sim: HistoryBatch, morning: Morning, wanted: Floats, rate: Floats, variance: Floats, budget: float
) -> Floats:
    known = row_of(sim.params, 0)
    window, coming = known.lead_time + known.order_every, morning.coming
    position = morning.stock + np.bincount(coming.product, coming.units, len(wanted))
    smallest = sim.empty_action()
    smallest.order_quantity[:] = 1e-9
    wishes = Wishes(
        packs=np.round(wanted / known.pack),
        least_packs=np.round(sim.ordered(smallest)[0] / known.pack),
        pack=known.pack,
        cost=known.cost,
        gain=np.maximum(known.price - known.cost + known.shortage_cost + known.backorder_cost, 0),
        # Sales lost before the order comes are not made up.
        position=np.where(known.waits, position, np.maximum(position, rate * known.lead_time)),
        demand=rate * window,
        deviation=np.sqrt(variance * window),
    )
    return np.asarray(afford(wishes, budget) * known.pack)


def _count_sheet(shop: tasks.Task) -> str:
    sheets = [path for path in scenario_files(shop) if path.stem.lower() == "stock"]
    return str(next((path for path in sheets if path.exists()), sheets[0])) if sheets else "stock.csv"
