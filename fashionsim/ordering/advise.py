"""`advise`: open an episode on the morning after the last sale, and ask a policy what to order."""

import contextlib
import dataclasses
import datetime
import math
from numbers import Real
from pathlib import Path

import numpy as np

from fashionsim.batch.single import SINGLE
from fashionsim.core import tasks
from fashionsim.core.errors import InputError, Problems
from fashionsim.core.references import user_errors
from fashionsim.history.backtest import buying_terms
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.engine import TABLES
from fashionsim.history.loader import load_together, scenario_files, scenario_folder
from fashionsim.history.orders import OrderBook, OrderLine
from fashionsim.history.scenario import Counts, Floats, Scenario
from fashionsim.history.tables import read_products
from fashionsim.io.files import list_folder, only_file
from fashionsim.io.transactions import read_folder
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.ordering.budget import WantedOrder
from fashionsim.ordering.lines import write_lines
from fashionsim.ordering.minimums import decide
from fashionsim.ordering.orders import Advice, Incoming, Transfer
from fashionsim.ordering.projection import Projection
from fashionsim.ordering.stock import Morning, this_morning
from fashionsim.ordering.surplus import find_surplus
from fashionsim.ordering.transfers import plan_transfers
from fashionsim.policies.conventions import start
from fashionsim.policies.lookup import PolicyLike, is_built_in, name_of

DEFAULT_POLICY = "learned"
_DAYS_AHEAD = 91


def advise(
    shop: tasks.Task, policy: PolicyLike = DEFAULT_POLICY, budget: float | None = None, **settings: object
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
    shop = tasks.engine_task(shop)
    folder = shop.varied_from if isinstance(shop, Scenario) else scenario_folder(shop)

    def read() -> tuple[Scenario, Scenario, list[OrderLine]]:
        scenario, daily = _load(shop, settings)
        return scenario, daily, _purchases(folder, scenario) if folder else []

    scenario, daily, purchases = read_folder(folder, read) if folder else read()
    today = max(len(each.sales) * each.period_days for each in (scenario, daily))
    morning = this_morning(daily, today, purchases)

    buyer = _PolicyToday(policy, scenario, morning, today)
    asked = buyer.ask(morning.stock)
    projection = Projection(scenario, buyer.sim.demand_model, morning, today)
    moves, stock, asked = plan_transfers(projection, asked, buyer.ask)
    budgeted = None if budget is None else (float(budget), buyer.before_cuts())
    decision = decide(projection, stock, asked, buyer.rounded, budgeted)
    dead_stock, markdowns = find_surplus(projection, stock, decision.quantity)
    ids, name, coming = scenario.products.ids, name_of(policy), morning.coming
    date = scenario.first_date + datetime.timedelta(today)
    return Advice(
        shop=scenario.name,
        date=date,
        policy=name,
        currency=scenario.settings.currency,
        budget=None if budget is None else float(budget),
        lines=write_lines(projection, decision, moves, name),
        minimum_values={name: each.minimum_value for name, each in scenario.settings.suppliers.items()},
        notes=[*morning.notes, *_cycle_note(scenario), *scenario.notes],
        assumptions=[f"Today is an order day: {date}, the day after the last sale.", *buying_terms(scenario)],
        count_sheet=_count_sheet(shop),
        incoming=[
            Incoming(number, ids[at], float(units), projection.date(due - today))
            for number, at, units, due in zip(
                morning.numbers, coming.product, coming.units, coming.due_day, strict=True
            )
        ],
        placed_with={line.order: line.supplier for line in purchases if line.open},
        transfers=[Transfer(ids[source], ids[to], units) for source, to, units in moves],
        dead_stock=dead_stock,
        markdowns=markdowns,
    )


class _PolicyToday:
    """A policy in an episode that opens this morning. `sim` is that of the last `ask`.

    An order that was placed today is part of today's decision. So the policy decides without it, and it is
    then taken off: asking twice never orders twice, whatever the policy.
    """

    sim: HistoryBatch

    def __init__(self, policy: PolicyLike, scenario: Scenario, morning: Morning, today: int) -> None:
        self._policy, self._scenario, self._today = policy, scenario, today
        coming = morning.coming
        is_todays = (coming.day >= today) & np.array(list(map(bool, morning.numbers)), np.bool_)
        self._placed = np.bincount(coming.product, coming.units * is_todays, len(morning.stock))
        self._morning = morning._replace(coming=Counts._make(column[~is_todays] for column in coming))

    def ask(self, stock: Floats) -> Floats:
        """The units to order with that stock, before packs and minimums."""
        opening = _opening_today(self._scenario, self._morning._replace(stock=stock), self._today)
        sim = self.sim = HistoryBatch([opening], **SINGLE | {"threads": None})
        chosen, obs, action = sim.policy(self._policy), sim.reset(), sim.empty_action()
        is_ours = is_built_in(self._policy, sim.policies)
        with contextlib.nullcontext() if is_ours else user_errors(name_of(self._policy)):
            start(chosen, sim)(obs, action)
            sim.check(action)
        asked = np.maximum(action.order_quantity[0] - self._placed, 0) * self._morning.counted
        return np.asarray(asked * (self.rounded(asked) > 0))

    def rounded(self, units: Floats) -> Floats:
        """Raised to each product's minimum, and to whole packs."""
        action = self.sim.empty_action()
        action.order_quantity[0] = units
        return np.asarray(self.sim.ordered(action)[0])

    def before_cuts(self) -> WantedOrder:
        """What the budget weighs each pack by. The numbers of packs are filled in later."""
        terms, outlook = row_of(self.sim.params, 0), self.sim.outlook(0)
        return WantedOrder(
            packs=np.zeros(len(terms.pack)),
            least_packs=np.round(self.rounded(np.full(len(terms.pack), 1e-9)) / terms.pack),
            pack=terms.pack,
            cost=terms.cost,
            gain=np.maximum(terms.price - terms.cost + terms.shortage_cost + terms.backorder_cost, 0),
            mean=outlook.net_mean - self._placed,
            deviation=outlook.net_deviation,
            skew=outlook.net_skew,
        )


def _load(shop: object, settings: dict[str, object]) -> tuple[Scenario, Scenario]:
    """The shop in its own periods, and by day, since a count may fall within a week."""
    own = settings | {"split": "test"}
    [scenario] = load_together(shop, own)
    if scenario.period_days == 1 or not scenario_folder(shop):
        return scenario, scenario
    scenario, daily = load_together(shop, own, own | {"period": "day", "test_from": None})
    return scenario, daily


def _purchases(folder: Path, scenario: Scenario) -> list[OrderLine]:
    book, stocked = OrderBook(folder), set(scenario.products.ids)
    if any(line.open and line.product not in stocked for line in book.lines):
        # It may be listed, and not stocked.
        catalog = read_products(only_file(folder, "products", list_folder(folder), TABLES), Problems(), [])
        book.require_products(set(catalog.places))
    return book.lines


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

    first_day, coming = periods * scenario.period_days, morning.coming
    counts = Counts(
        day=np.full(products + len(coming.units), first_day),
        product=np.concatenate([np.arange(products), coming.product]),
        units=np.concatenate([morning.stock, coming.units]),
        on_order=np.concatenate([np.zeros(products, np.bool_), coming.on_order]),
        due_day=np.concatenate(
            [np.zeros(products, np.int64), np.maximum(coming.due_day - today, 0) + first_day]
        ),
    )
    return dataclasses.replace(
        scenario,
        settings=scenario.settings.model_copy(update={"salvage_fraction": 1.0, "demand": "replay"}),
        counts=counts,
        test_start=periods,
        starts=range(periods, periods + 1),
        horizon=ahead,
    )


def _count_sheet(shop: tasks.Task) -> str:
    sheets = [path for path in scenario_files(shop) if path.stem.lower() == "stock"]
    return str(next((path for path in sheets if path.exists()), sheets[0])) if sheets else "stock.csv"
