"""History tasks, as `fashionsim.tasks` asks for them."""

import dataclasses
import functools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fashionsim.environment import TaskInfo
from fashionsim.history import limits
from fashionsim.history.batch import HistoryBatch, describe_scenario
from fashionsim.history.checks import scenario_warnings
from fashionsim.history.environment import HistoryEnvironment
from fashionsim.history.loader import (
    load_scenario,
    load_unsaved,
    scenario_files,
    scenario_folder,
    written_split,
)
from fashionsim.history.scenario import Scenario
from fashionsim.history.syllabus import syllabus as syllabus
from fashionsim.history.writing import write_history
from fashionsim.tasks import copy_folder, write_folder
from fashionsim.variation import Dice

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
    scenario, dice, folder = load_scenario(task), Dice(seed, strength), scenario_folder(task)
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
