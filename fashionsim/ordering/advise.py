"""`advise`: open an episode on the morning after the last sale, and ask a policy what to order."""

import contextlib
import dataclasses
import datetime
import math
from numbers import Real

import numpy as np

from fashionsim.batch.single import SINGLE
from fashionsim.core import tasks
from fashionsim.core.errors import InputError
from fashionsim.core.references import user_errors
from fashionsim.history.backtest import buying_terms
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.loader import load_together, scenario_files, scenario_folder
from fashionsim.history.scenario import Counts, Floats, Scenario
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.ordering.budget import WantedOrder, afford
from fashionsim.ordering.lines import write_lines
from fashionsim.ordering.orders import Advice
from fashionsim.ordering.stock import Morning, this_morning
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
    shop = tasks.as_family_takes(shop)
    scenario, daily = _load(shop, settings)
    today = max(len(each.sales) * each.period_days for each in (scenario, daily))
    morning = this_morning(daily, today)

    sim = HistoryBatch([_opening_today(scenario, morning, today)], **SINGLE | {"threads": None})
    chosen, obs, action, name = sim.policy(policy), sim.reset(), sim.empty_action(), name_of(policy)
    with contextlib.nullcontext() if is_built_in(policy, sim.policies) else user_errors(name):
        start(chosen, sim)(obs, action)
        sim.check(action)
    wanted = sim.ordered(action)[0] * morning.counted
    quantity = wanted if budget is None else _within_budget(sim, wanted, float(budget))

    date = scenario.first_date + datetime.timedelta(today)
    return Advice(
        shop=scenario.name,
        date=date,
        policy=name,
        currency=scenario.settings.currency,
        budget=None if budget is None else float(budget),
        lines=write_lines(
            scenario, sim.demand_model, morning, today, action.order_quantity[0], wanted, quantity
        ),
        minimum_values={name: each.minimum_value for name, each in scenario.settings.suppliers.items()},
        notes=[*morning.notes, *_cycle_note(scenario), *scenario.notes],
        assumptions=[f"Today is an order day: {date}, the day after the last sale.", *buying_terms(scenario)],
        count_sheet=_count_sheet(shop),
    )


def _load(shop: object, settings: dict[str, object]) -> tuple[Scenario, Scenario]:
    """The shop in its own periods, and by day, since a count may fall within a week."""
    own = settings | {"split": "test"}
    [scenario] = load_together(shop, own)
    if scenario.period_days == 1 or not scenario_folder(shop):
        return scenario, scenario
    scenario, daily = load_together(shop, own, own | {"period": "day", "test_from": None})
    return scenario, daily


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
        due_day=np.concatenate([np.zeros(products, np.int64), coming.due_day - today + first_day]),
    )
    return dataclasses.replace(
        scenario,
        settings=scenario.settings.model_copy(update={"salvage_fraction": 1.0, "demand": "replay"}),
        counts=counts,
        test_start=periods,
        starts=range(periods, periods + 1),
        horizon=ahead,
    )


def _within_budget(sim: HistoryBatch, wanted: Floats, budget: float) -> Floats:
    terms, outlook = row_of(sim.params, 0), sim.outlook(0)
    smallest = sim.empty_action()
    smallest.order_quantity[:] = 1e-9
    order = WantedOrder(
        packs=np.round(wanted / terms.pack),
        least_packs=np.round(sim.ordered(smallest)[0] / terms.pack),
        pack=terms.pack,
        cost=terms.cost,
        gain=np.maximum(terms.price - terms.cost + terms.shortage_cost + terms.backorder_cost, 0),
        mean=outlook.net_mean,
        deviation=outlook.net_deviation,
        skew=outlook.net_skew,
    )
    return np.asarray(afford(order, budget) * terms.pack)


def _count_sheet(shop: tasks.Task) -> str:
    sheets = [path for path in scenario_files(shop) if path.stem.lower() == "stock"]
    return str(next((path for path in sheets if path.exists()), sheets[0])) if sheets else "stock.csv"
