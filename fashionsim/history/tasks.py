"""History tasks, as `fashionsim.core.tasks` asks for them."""

import dataclasses
import datetime
import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError, Problems
from fashionsim.core.tasks import DataSplits, copy_folder, write_folder
from fashionsim.core.variation import VariationRng
from fashionsim.history import limits
from fashionsim.history.batch import HistoryBatch, describe_scenario
from fashionsim.history.checks import scenario_warnings
from fashionsim.history.engine import TABLES
from fashionsim.history.environment import HistoryEnvironment
from fashionsim.history.loader import (
    load_scenario,
    load_unsaved,
    scenario_files,
    scenario_folder,
    written_split,
)
from fashionsim.history.scenario import Scenario, with_episodes
from fashionsim.history.tables import LEFT_OUT, NO_DAY, Listing, read_products, several
from fashionsim.io.files import SETTINGS_FILE, list_folder, only_file, table_files
from fashionsim.io.saving import copy_file, write_text
from fashionsim.io.table_writing import write_table
from fashionsim.io.transactions import read_folder

# -- A varied history, as a folder that loads to the same figures.


def write_history(scenario: Scenario, folder: Path) -> None:
    """Its sales and counts are copied from the shop that it was varied from."""
    home = scenario.varied_from
    if home is None:
        raise InputError("this task is only in memory, and has no files to copy")
    read_folder(home, lambda: _write_from(home, scenario, folder))


def _write_from(home: Path, scenario: Scenario, folder: Path) -> None:
    entries, products, problems = list_folder(home), scenario.products, Problems()
    catalog = read_products(only_file(home, "products", entries, TABLES), problems, [])
    problems.raise_any()
    if tuple(listing.product for listing in catalog.stocked) != products.ids:
        raise InputError(f"{home} has other products than when {scenario.name} was made from it")
    for name in (*table_files("sales", entries), *table_files("stock", entries)):
        copy_file(home / name, folder / Path(name).name)

    terms = zip(products.cost, products.holding_cost, products.lead_time * scenario.period_days, strict=True)
    listings = [
        listing._replace(cost=float(cost), holding_cost=float(holding), lead_time=float(lead))
        for listing, (cost, holding, lead) in zip(catalog.stocked, terms, strict=True)
    ]
    unstocked = (product for product, place in catalog.places.items() if place == LEFT_OUT)
    rows = [*map(_cells, listings), *({"product": product, "stocked": False} for product in unstocked)]
    used = set().union(*rows)
    columns = [name for name in Listing._fields if name in used]
    write_table(folder / "products.csv", columns, ([*map(row.get, columns)] for row in rows), exact=True)

    # Left to itself, the test's length would follow the new lead times.
    keys = scenario.settings.model_dump(exclude_unset=True, exclude_none=True)
    keys["test_from"] = scenario.settings.test_from or scenario.date_of(scenario.test_start)
    write_text(folder / SETTINGS_FILE, tomli_w.dumps(keys))


def _cells(listing: Listing) -> dict[str, Any]:
    """Those that say more than a blank would."""
    cells = {
        name: value
        for name, value in listing._asdict().items()
        if value != Listing._field_defaults.get(name) and not (isinstance(value, float) and math.isnan(value))
    }
    if listing.launched != NO_DAY:
        cells["launched"] = datetime.date.fromordinal(listing.launched)
    return cells


# -- Which of a shop's dates are practised on, which choose among the weights, and which are left to test.


_MOST_VALIDATION_DAYS = 13 * 7
_LEAST_WAITS = 1.5
"""Of validation, or no order would come in time to count."""


def syllabus(task: Any, all_dates: bool, **settings: Any) -> DataSplits:
    """Dates that may not be used are cut off before anything plays. The last of the rest validate."""
    shop = load_scenario(task, **settings | {"split": "test"})
    end, cycle = len(shop.sales) if all_dates else shop.test_start, shop.settings.order_every
    wait = math.ceil(np.median(shop.products.lead_time)) + cycle  # until an order has told
    least = _whole_cycles(_LEAST_WAITS * wait, cycle)
    if end <= least + wait:
        raise InputError(_too_short(shop, end, least + wait + 1))
    usual = max(
        min(end // 5, _MOST_VALIDATION_DAYS // shop.period_days), min(shop.least_test_periods, end // 3)
    )
    start = end - max(min(_whole_cycles(usual, cycle), (end - wait - 1) // cycle * cycle), least)
    tables = {name: getattr(shop, name) for name in ("sales", "demand", "in_stock", "prices")}
    cut: dict[str, Any] = {name: table[:end] for name, table in tables.items() if table is not None}
    known = dataclasses.replace(shop, **cut)
    horizon = shop.settings.horizon and min(shop.settings.horizon, start)
    return DataSplits(
        practice=_with(known, start, split="train", horizon=horizon),
        validation=_with(known, start),
        test=None if all_dates else shop,
        dates=(shop.first_date, shop.date_of(end) - datetime.timedelta(days=1)),
        start="learned",
    )


def _whole_cycles(periods: float, cycle: int) -> int:
    """So that validation starts on an order day, as the test does."""
    return math.ceil(periods / cycle) * cycle


def _too_short(shop: Scenario, periods: int, needed: int) -> str:
    return (
        f"{shop.name}: has too little history to train on: {several(periods, shop.settings.period)}"
        f"{' before the test' * (periods < len(shop.sales))}, and with these lead times it needs {needed:,}."
        f"{' --all uses the test too, which would do.' * (len(shop.sales) >= needed)}"
        " The built-in policy `learned` needs none"
    )


def _with(shop: Scenario, test_start: int, **settings: Any) -> Scenario:
    return with_episodes(
        dataclasses.replace(shop, settings=shop.settings.model_copy(update=settings)), test_start
    )


_COST_SPREAD = 0.2


def describe(task: Any, **settings: Any) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: Any, **settings: Any) -> HistoryEnvironment:
    env = HistoryEnvironment(task, **settings)
    _warn_of_an_unused_horizon(env.sim.scenarios, settings)
    return env


def make_batch(tasks: Sequence[Any], options: dict[str, Any], **settings: Any) -> HistoryBatch:
    shops = [load_scenario(task, **settings) for task in tasks]
    _warn_of_an_unused_horizon(shops, settings)
    return HistoryBatch(shops, **options)


def _warn_of_an_unused_horizon(shops: Sequence[Scenario], settings: Mapping[str, Any]) -> None:
    if settings.get("horizon") and any(shop.horizon != shop.settings.horizon for shop in shops):
        warnings.warn(
            "horizon is the length of a training episode, and a history's test is always played whole:"
            ' give split="train", or shorten the test with test_from',
            stacklevel=2,
        )


def held_out(task: Any) -> dict[str, Any]:
    return {} if written_split(task) else {"split": "test"}


def vary(task: Any, seed: int, strength: float = 1.0) -> Scenario:
    """The sales stay as they happened. Each product's cost and lead time are redrawn."""
    scenario, dice, folder = load_scenario(task), VariationRng(seed, strength), scenario_folder(task)
    products = scenario.products
    factors, shifts = zip(*((dice.factor(_COST_SPREAD), dice.periods()) for _ in products.ids), strict=True)
    redrawn = products._replace(
        cost=products.cost * factors,
        holding_cost=products.holding_cost * factors,
        lead_time=np.clip(products.lead_time + shifts, 0, limits.MAX_LEAD_DAYS),
    )
    home = folder.absolute() if folder else scenario.varied_from
    return dataclasses.replace(
        scenario, name=dice.name(scenario.name), products=redrawn, own_terms=None, varied_from=home
    )


def check(task: Any) -> list[str]:
    return scenario_warnings(load_scenario(task, **held_out(task)))


def files(task: Any) -> list[Path]:
    return scenario_files(task)


def copy(task: Any, destination: Path) -> None:
    if isinstance(task, Scenario):
        write_folder(functools.partial(write_history, task), load_unsaved, destination)
    else:
        load_scenario(task, **held_out(task))  # a copy of what cannot be read could not be read either
        copy_folder(scenario_folder(task), destination)
