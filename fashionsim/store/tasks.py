"""The store's `Family`: describing, making, varying, checking and copying its tasks."""

import functools
from collections.abc import Sequence
from pathlib import Path

import tomlkit

from fashionsim.core.environment import TaskInfo
from fashionsim.core.loading import copy_folder, write_folder
from fashionsim.core.tasks import BatchOptions, Task
from fashionsim.core.variation import VariationRng
from fashionsim.io.files import SETTINGS_FILE, list_folder, table_files
from fashionsim.io.saving import copy_file, write_text
from fashionsim.io.table_writing import write_table
from fashionsim.kernels.store.limits import MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.store.batch import StoreBatch, describe_scenario
from fashionsim.store.checks import scenario_warnings
from fashionsim.store.environment import StoreEnvironment
from fashionsim.store.loader import TABLES, load_scenario, scenario_folder
from fashionsim.store.scenario import (
    MAX_DAYS,
    MarketRow,
    PendingOrder,
    Row,
    Scenario,
    SellerProfile,
    StockRow,
    StoreFigures,
    Upgrade,
)

_COST_VARIATION, _DEMAND_VARIATION, _STOCK_VARIATION = 0.2, 0.1, 0.4


_ROWS: dict[str, type[Row]] = {
    "store": StoreFigures,
    "stock": StockRow,
    "market": MarketRow,
    "sellers": SellerProfile,
    "pending_orders": PendingOrder,
    "upgrades": Upgrade,
}
_TRENDS = "trends"
_DERIVED = "stock_value_inr"
"""This column is written blank, so that an edit of the price or quantity need not update it."""


def describe(task: Task, **settings: object) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: Task, **settings: object) -> StoreEnvironment:
    return StoreEnvironment(task, **settings)


def make_batch(tasks: Sequence[Task], options: BatchOptions, **settings: object) -> StoreBatch:
    return StoreBatch([load_scenario(task, **settings) for task in tasks], **options)


def vary(task: Task, seed: int, strength: float = 1.0) -> Scenario:
    return _vary_scenario(load_scenario(task), VariationRng(seed, strength))


def check(task: Task) -> list[str]:
    return scenario_warnings(load_scenario(task))


def files(task: Task) -> list[Path]:
    folder = scenario_folder(task)
    if folder is None:
        return []
    entries = list_folder(folder)
    names = [entries.get(SETTINGS_FILE, SETTINGS_FILE)]
    for stem in TABLES.values():
        names += [f"{stem}.csv", *table_files(stem, entries)]
    replay = load_scenario(task).replay
    return [folder / name for name in names] + ([replay.source] if replay and replay.source else [])


def copy(task: Task, destination: Path) -> None:
    if isinstance(task, Scenario):
        write_folder(functools.partial(_write_folder, task), load_scenario, destination)
    else:
        load_scenario(task)  # a copy of what cannot be read could not be read either
        copy_folder(scenario_folder(task), destination)


def _vary_scenario(scenario: Scenario, rng: VariationRng) -> Scenario:
    """Redraw each product's costs, demand, lead times and opening stock. Prices keep their margins."""
    scenario = scenario.model_copy(update={"name": rng.name(scenario.name)})
    if not rng.strength:  # rounding alone would move its figures
        return scenario
    settings = scenario.settings
    # Under the market rules a score at the ceiling would sell at any price.
    ceiling = 100 * settings.margin_weight if settings.rules == "market" else float("inf")

    costs = {name: rng.factor(_COST_VARIATION) for name in scenario.products}
    demands = {name: rng.factor(_DEMAND_VARIATION) for name in scenario.products}

    def money(name: str, amount: float) -> float:
        scaled = amount * costs[name]
        return min(max(round(scaled, 2) or scaled, MIN_PRICE), MAX_PRICE)

    def demand(row: MarketRow | StockRow) -> float:
        return min(round(row.demand_score * demands[row.product_name], 1), (row.demand_score + ceiling) / 2)

    def varied_offer(row: MarketRow) -> MarketRow:
        changes: dict[str, float] = {"demand_score": demand(row)}
        for seller, (price, days) in row.offers.items():
            column = f"seller_{seller[-1].lower()}"
            changes[f"{column}_price_inr"] = money(row.product_name, price)
            changes[f"{column}_etd_days"] = min(max(1, days + rng.periods()), MAX_DAYS)
        return row.model_copy(update=changes)

    def varied_stock(row: StockRow) -> StockRow:
        cost = money(row.product_name, row.buying_price_inr)
        quantity = min(round(row.quantity_on_hand * rng.factor(_STOCK_VARIATION)), MAX_QUANTITY)
        changes = {
            "buying_price_inr": cost,
            "selling_price_inr": money(row.product_name, row.selling_price_inr),
            "demand_score": demand(row),
            "quantity_on_hand": float(quantity),
            "stock_value_inr": cost * quantity,
        }
        return row.model_copy(update=changes)

    return scenario.model_copy(
        update={
            "market": tuple(map(varied_offer, scenario.market)),
            "stock": tuple(map(varied_stock, scenario.stock)),
        }
    )


def _write_folder(scenario: Scenario, folder: Path) -> None:
    """Write a scenario as a folder that loads to the same figures."""
    for part, stem in TABLES.items():
        rows = [scenario.store] if part == "store" else getattr(scenario, part)
        cells = ([None if name == _DERIVED else cell for name, cell in row] for row in rows)
        write_table(folder / f"{stem}.csv", list(_ROWS[part].model_fields), cells, exact=True, guard=" ")
    keys = {"description": scenario.description, **scenario.settings.model_dump(exclude_none=True)}
    if export := scenario.replay and scenario.replay.source:
        keys["social"]["replay"] = _TRENDS + export.suffix
        copy_file(export, folder / keys["social"]["replay"])
    write_text(folder / SETTINGS_FILE, tomlkit.dumps(keys))
