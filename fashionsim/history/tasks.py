"""The history engine's `Family`: making, checking, varying, copying and splitting a shop."""

import dataclasses
import datetime
import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError, Problems
from fashionsim.core.loading import copy_folder, write_folder
from fashionsim.core.tasks import DataSplits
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
from fashionsim.history.scenario import Scenario, for_validation, with_episodes
from fashionsim.history.tables import Listing, read_products
from fashionsim.io.files import SETTINGS_FILE, list_folder, only_file, table_files
from fashionsim.io.saving import copy_file, write_text
from fashionsim.io.table_writing import write_table
from fashionsim.io.transactions import read_folder

_COST_VARIATION = 0.2


def _write_history(scenario: Scenario, folder: Path) -> None:
    """Write a varied shop as a folder that loads to the same figures. Its sales are copied."""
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
    for name in (name for stem in TABLES if stem != "products" for name in table_files(stem, entries)):
        copy_file(home / name, folder / Path(name).name)

    terms = zip(products.cost, products.holding_cost, products.lead_time * scenario.period_days, strict=True)
    listings = [
        listing._replace(cost=float(cost), holding_cost=float(holding), lead_time=float(lead))
        for listing, (cost, holding, lead) in zip(catalog.stocked, terms, strict=True)
    ]
    rows = [*map(_cells, listings), *map(_cells, catalog.unstocked)]
    used = set().union(*rows)
    columns = [name for name in Listing._fields if name in used]
    write_table(folder / "products.csv", columns, ([*map(row.get, columns)] for row in rows), exact=True)

    # Left to itself, the test's length would follow the new lead times.
    keys = scenario.settings.model_dump(exclude_unset=True, exclude_none=True)
    keys["test_from"] = scenario.settings.test_from or scenario.date_of(scenario.test_start)
    write_text(folder / SETTINGS_FILE, tomlkit.dumps(keys))


def _cells(listing: Listing) -> dict[str, Any]:
    """The cells of a row that differ from a blank."""
    cells = {
        name: value
        for name, value in listing._asdict().items()
        if value != Listing._field_defaults.get(name) and not (isinstance(value, float) and math.isnan(value))
    }
    for column in cells.keys() & {"launched", "ends"}:
        cells[column] = datetime.date.fromordinal(cells[column])
    return cells


def data_splits(task: object, all_dates: bool, **settings: object) -> DataSplits:
    """Split a shop's dates into training, validation and test.

    The test's dates are cut off the first two before anything plays, unless `all_dates` is given.
    """
    shop = load_scenario(task, **settings | {"split": "test"})
    end = len(shop.sales) if all_dates else shop.test_start
    known = for_validation(shop, end)
    start = known.test_start
    horizon = shop.settings.horizon and min(shop.settings.horizon, start)
    return DataSplits(
        train=_with_split(known, start, split="train", horizon=horizon),
        validation=known,
        test=None if all_dates else shop,
        dates=(shop.first_date, shop.date_of(end) - datetime.timedelta(days=1)),
        start="learned",
    )


def _with_split(shop: Scenario, test_start: int, **settings: object) -> Scenario:
    return with_episodes(
        dataclasses.replace(shop, settings=shop.settings.model_copy(update=settings)), test_start
    )


def describe(task: object, **settings: object) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: object, **settings: object) -> HistoryEnvironment:
    env = HistoryEnvironment(task, **settings)
    _warn_of_an_unused_horizon(env.sim.scenarios, settings)
    return env


def make_batch(tasks: Sequence[object], options: dict[str, Any], **settings: object) -> HistoryBatch:
    shops = [load_scenario(task, **settings) for task in tasks]
    _warn_of_an_unused_horizon(shops, settings)
    return HistoryBatch(shops, **options)


def _warn_of_an_unused_horizon(shops: Sequence[Scenario], settings: Mapping[str, object]) -> None:
    if settings.get("horizon") and any(shop.horizon != shop.settings.horizon for shop in shops):
        warnings.warn(
            "horizon is the length of a training episode, and a history's test is always played whole:"
            ' give split="train", or shorten the test with test_from',
            stacklevel=2,
        )


def held_out(task: object) -> dict[str, Any]:
    return {} if written_split(task) else {"split": "test"}


def vary(task: object, seed: int, strength: float = 1.0) -> Scenario:
    """The sales stay as they happened. Each product's cost and lead time are redrawn."""
    scenario, rng, folder = load_scenario(task), VariationRng(seed, strength), scenario_folder(task)
    products = scenario.products
    factors, shifts = zip(*((rng.factor(_COST_VARIATION), rng.periods()) for _ in products.ids), strict=True)
    redrawn = products._replace(
        cost=products.cost * factors,
        holding_cost=products.holding_cost * factors,
        lead_time=np.clip(products.lead_time + shifts, 0, limits.MAX_LEAD_DAYS),
    )
    home = folder.absolute() if folder else scenario.varied_from
    return dataclasses.replace(
        scenario, name=rng.name(scenario.name), products=redrawn, own_terms=None, varied_from=home
    )


def check(task: object) -> list[str]:
    return scenario_warnings(load_scenario(task, **held_out(task)))


def files(task: object) -> list[Path]:
    return scenario_files(task)


def copy(task: object, destination: Path) -> None:
    if isinstance(task, Scenario):
        write_folder(functools.partial(_write_history, task), load_unsaved, destination)
    else:
        load_scenario(task, **held_out(task))  # a copy of what cannot be read could not be read either
        copy_folder(scenario_folder(task), destination)
