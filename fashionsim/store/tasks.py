"""Store tasks, as `fashionsim.core.tasks` asks for them."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w

from fashionsim.core.environment import TaskInfo
from fashionsim.core.tasks import copy_folder, write_folder
from fashionsim.core.variation import VariationRng
from fashionsim.io.files import SETTINGS_FILE, list_folder, table_files
from fashionsim.io.saving import copy_file, write_text
from fashionsim.io.table_writing import write_table
from fashionsim.kernels.store.limits import MAX_PRICE, MAX_QUANTITY, MIN_PRICE
from fashionsim.store.batch import StoreBatch, describe_scenario
from fashionsim.store.checks import scenario_warnings
from fashionsim.store.environment import StoreEnvironment
from fashionsim.store.limits import MAX_DAYS
from fashionsim.store.loader import TABLES, load_scenario, scenario_folder
from fashionsim.store.scenario import (
    MarketRow,
    PendingOrder,
    Row,
    Scenario,
    SellerProfile,
    StockRow,
    StoreFigures,
    Upgrade,
)

COST_SPREAD, DEMAND_SPREAD, STOCK_SPREAD = 0.2, 0.1, 0.4


def redraw(scenario: Scenario, dice: VariationRng) -> Scenario:
    """Redraw each product's costs, demand, lead times and opening stock. Prices keep their margins."""
    scenario = scenario.model_copy(update={"name": dice.name(scenario.name)})
    if not dice.strength:  # rounding alone would move its figures
        return scenario
    settings = scenario.settings
    # Under the market rules a score at the ceiling would sell at any price.
    ceiling = 100 * settings.margin_weight if settings.rules == "market" else float("inf")

    costs = {name: dice.factor(COST_SPREAD) for name in scenario.products}
    demands = {name: dice.factor(DEMAND_SPREAD) for name in scenario.products}

    def money(name: str, amount: float) -> float:
        scaled = amount * costs[name]
        return min(max(round(scaled, 2) or scaled, MIN_PRICE), MAX_PRICE)

    def demand(row: MarketRow | StockRow) -> float:
        return min(round(row.demand_score * demands[row.product_name], 1), (row.demand_score + ceiling) / 2)

    def listed(row: MarketRow) -> MarketRow:
        changes: dict[str, float] = {"demand_score": demand(row)}
        for seller, (price, days) in row.offers.items():
            column = f"seller_{seller[-1].lower()}"
            changes[f"{column}_price_inr"] = money(row.product_name, price)
            changes[f"{column}_etd_days"] = min(max(1, days + dice.periods()), MAX_DAYS)
        return row.model_copy(update=changes)

    def stocked(row: StockRow) -> StockRow:
        cost = money(row.product_name, row.buying_price_inr)
        quantity = min(round(row.quantity_on_hand * dice.factor(STOCK_SPREAD)), MAX_QUANTITY)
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
            "market": tuple(map(listed, scenario.market)),
            "stock": tuple(map(stocked, scenario.stock)),
        }
    )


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
"""Left blank, so that an edit need not keep it right."""


def write_store(scenario: Scenario, folder: Path) -> None:
    for part, stem in TABLES.items():
        rows = [scenario.store] if part == "store" else getattr(scenario, part)
        cells = ([None if name == _DERIVED else cell for name, cell in row] for row in rows)
        write_table(folder / f"{stem}.csv", list(_ROWS[part].model_fields), cells, exact=True, guard=" ")
    keys = {"description": scenario.description, **scenario.settings.model_dump(exclude_none=True)}
    if export := scenario.replay and scenario.replay.source:
        keys["social"]["replay"] = _TRENDS + export.suffix
        copy_file(export, folder / keys["social"]["replay"])
    write_text(folder / SETTINGS_FILE, tomli_w.dumps(keys))


def describe(task: Any, **settings: Any) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: Any, **settings: Any) -> StoreEnvironment:
    return StoreEnvironment(task, **settings)


def make_batch(tasks: Sequence[Any], options: dict[str, Any], **settings: Any) -> StoreBatch:
    return StoreBatch([load_scenario(task, **settings) for task in tasks], **options)


def vary(task: Any, seed: int, strength: float = 1.0) -> Scenario:
    return redraw(load_scenario(task), VariationRng(seed, strength))


def check(task: Any) -> list[str]:
    return scenario_warnings(load_scenario(task))


def files(task: Any) -> list[Path]:
    folder = scenario_folder(task)
    if folder is None:
        return []
    entries = list_folder(folder)
    names = [entries.get(SETTINGS_FILE, SETTINGS_FILE)]
    for stem in TABLES.values():
        names += [f"{stem}.csv", *table_files(stem, entries)]
    replay = load_scenario(task).replay
    return [folder / name for name in names] + ([replay.source] if replay and replay.source else [])


def copy(task: Any, destination: Path) -> None:
    if isinstance(task, Scenario):
        write_folder(functools.partial(write_store, task), load_scenario, destination)
    else:
        load_scenario(task)  # a copy of what cannot be read could not be read either
        copy_folder(scenario_folder(task), destination)
