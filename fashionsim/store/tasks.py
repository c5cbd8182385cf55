"""Store tasks, as `fashionsim.tasks` asks for them."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fashionsim.environment import TaskInfo
from fashionsim.errors import InputError
from fashionsim.store.batch import StoreBatch, describe_scenario
from fashionsim.store.environment import StoreEnvironment
from fashionsim.store.loader import load_scenario, scenario_folder, scenario_warnings
from fashionsim.store.scenario import Scenario
from fashionsim.store.variation import redraw


def describe(task: Any, **settings: Any) -> TaskInfo:
    return describe_scenario(load_scenario(task, **settings))


def make(task: Any, **settings: Any) -> StoreEnvironment:
    return StoreEnvironment(task, **settings)


def make_batch(tasks: Sequence[Any], options: dict[str, Any], **settings: Any) -> StoreBatch:
    return StoreBatch([load_scenario(task, **settings) for task in tasks], **options)


def vary(task: Any, seed: int) -> Scenario:
    return redraw(load_scenario(task), seed)


def check(task: Any) -> list[str]:
    return scenario_warnings(load_scenario(task))


def copy(task: Any, destination: Path) -> None:
    folder = scenario_folder(task)
    if folder is None:
        raise InputError("this task is only in memory, and has no files to copy")
    files = [file for file in folder.iterdir() if file.is_file()]
    destination.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, destination / file.name)  # not its mode: an installed copy may be read-only
