"""Store tasks, as `fashionsim.tasks` asks for them."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fashionsim.environment import TaskInfo
from fashionsim.store.batch import StoreBatch, describe_scenario
from fashionsim.store.environment import StoreEnvironment
from fashionsim.store.files import TABLES
from fashionsim.store.loader import load_scenario, scenario_folder, scenario_warnings
from fashionsim.store.scenario import Scenario
from fashionsim.store.variation import redraw
from fashionsim.store.writing import write_store
from fashionsim.tables.folders import SETTINGS_FILE, list_folder, table_files
from fashionsim.tasks import copy_folder, write_folder
from fashionsim.variation import Dice


def describe(task: Any, **settings: Any) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: Any, **settings: Any) -> StoreEnvironment:
    return StoreEnvironment(task, **settings)


def make_batch(tasks: Sequence[Any], options: dict[str, Any], **settings: Any) -> StoreBatch:
    return StoreBatch([load_scenario(task, **settings) for task in tasks], **options)


def vary(task: Any, seed: int, strength: float = 1.0) -> Scenario:
    return redraw(load_scenario(task), Dice(seed, strength))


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
