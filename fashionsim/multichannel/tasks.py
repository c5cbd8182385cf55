"""The retailer's `Family`: describing, making, checking, copying and varying its tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tomlkit

from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError
from fashionsim.core.tasks import BatchOptions, Task
from fashionsim.core.variation import VariationRng
from fashionsim.core.wording import first_lines
from fashionsim.io.saving import copy_file, write_text
from fashionsim.multichannel.scenario import (
    MAX_DAILY_DEMAND,
    MAX_LEAD,
    MAX_PRICE,
    Product,
    Scenario,
    load_scenario,
    scenario_file,
)

if TYPE_CHECKING:
    from fashionsim.multichannel.batch import RetailBatch
    from fashionsim.multichannel.environment import MultiChannelRetailEnv

_MAX_WARNINGS = 50


def describe(task: Task, **settings: object) -> TaskInfo:
    return load_scenario(task, **settings).info


def make(task: Task, **settings: object) -> "MultiChannelRetailEnv":
    from fashionsim.multichannel.environment import MultiChannelRetailEnv  # listing tasks needs no Numba

    return MultiChannelRetailEnv(task, **settings)


def make_batch(tasks: Sequence[Task], options: BatchOptions, **settings: object) -> "RetailBatch":
    from fashionsim.multichannel.batch import RetailBatch

    return RetailBatch([load_scenario(task, **settings) for task in tasks], **options)


def check(task: Task) -> list[str]:
    """Return a line for each thing that loads but is probably a mistake."""
    scenario, warnings = load_scenario(task), []
    if not scenario.bundle and len(scenario.products) > 4:
        warnings.append(f"one action a day is few for {len(scenario.products)} products: set bundle = true")
    if scenario.reliability == 0:
        warnings.append("reliability is 0, so no order ever comes")
    for product in scenario.products:
        if product.cost > max(product.prices):
            warnings.append(f"{product.name!r} costs {product.cost:g} and sells for {max(product.prices):g}")
        if not any(product.demands):
            warnings.append(f"{product.name!r} has no demand")
        if sum(product.demands) > product.max_inventory:
            warnings.append(f"{product.name!r} has room for less than a day's demand")
        if scenario.lead_of(product)[0] >= scenario.horizon:
            warnings.append(f"{product.name!r} has a lead time that runs past the horizon")
    return first_lines(warnings, _MAX_WARNINGS)


def copy(task: Task, destination: Path) -> None:
    require_toml_name(destination)
    if isinstance(task, Scenario):
        write_text(destination, as_toml(task))
    else:
        copy_file(scenario_file(task), destination)


def vary(task: Task, seed: int, strength: float = 1.0) -> Scenario:
    """Redraw each product's costs, demand, opening stock and lead time."""
    scenario, rng = load_scenario(task), VariationRng(seed, strength)

    def scaled(value: float, variation: float, limit: float) -> float:
        low, high = 1 - variation * rng.strength, 1 + variation * rng.strength
        return min(float(f"{value * max(low + (high - low) * rng.draw(), 0):.4g}"), limit)

    def redrawn(product: Product) -> Product:
        lead = scenario.lead_of(product)[0]
        lead += round(rng.uniform_shift() * max(1, lead / 2))
        changes = {
            "cost": scaled(product.cost, 0.2, MAX_PRICE),
            "holding_cost": scaled(product.holding_cost, 0.2, MAX_PRICE),
            "demand_luxury": scaled(product.demand_luxury, 0.4, MAX_DAILY_DEMAND),
            "demand_budget": scaled(product.demand_budget, 0.4, MAX_DAILY_DEMAND),
            "stock": round(scaled(product.stock, 0.5, product.max_inventory)),
            "lead_mean": float(min(max(lead, 0), MAX_LEAD)),
        }
        return product.model_copy(update=changes)

    # With no strength, rounding alone would move its figures.
    products = tuple(map(redrawn, scenario.products)) if rng.strength else scenario.products
    return scenario.model_copy(update={"name": rng.name(scenario.name[:250]), "products": products})


def as_toml(scenario: Scenario) -> str:
    """Return the task as TOML. The name is left out, since a task takes its file's name."""
    keys = scenario.model_dump(exclude_none=True, exclude={"name"})
    tables = (f"\n[[products]]\n{tomlkit.dumps(product)}" for product in keys.pop("products"))
    return tomlkit.dumps(keys) + "".join(tables)


def require_toml_name(destination: Path) -> None:
    if destination.suffix.lower() != ".toml":
        raise InputError(f"this task is one TOML file: name it {destination.name or 'shop'}.toml")
