"""From a shop's folder to a checked `Scenario`. The kernels rely on these checks and repeat none."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from fashionsim.errors import InputError
from fashionsim.history.engine import ENGINE
from fashionsim.history.folder import TABLES, file_stamp, is_history, table_paths
from fashionsim.history.records import Records, read_records, with_defaults
from fashionsim.history.scenario import Scenario
from fashionsim.history.settings import Settings
from fashionsim.history.splits import with_episodes
from fashionsim.tables import Problems
from fashionsim.tables.folders import SETTINGS_FILE, SUFFIXES, list_folder, settings_path, task_folder
from fashionsim.toml_files import read_toml, validate
from fashionsim.transactions import read_folder

__all__ = [
    "is_history",
    "load_scenario",
    "load_unsaved",
    "scenario_files",
    "scenario_folder",
    "scenario_stamp",
    "written_split",
]

_DEFAULTS_FOR_PRODUCTS = ("lead_time", "holding_rate", "suppliers")


def scenario_folder(task: object) -> Path | None:
    """Where a task's files are; None for a scenario in memory."""
    return None if isinstance(task, Scenario) else task_folder(task, ENGINE.bundled, "shop")


def load_scenario(task: object, /, **keywords: Any) -> Scenario:
    """A bundled shop, a folder or a loaded `Scenario`, with keywords overriding its settings.

    Raises `InputError` with every problem found.
    """
    folder = scenario_folder(task)
    if folder is None:
        assert isinstance(task, Scenario)
        return _with_keywords(task, keywords) if keywords else task
    return read_folder(folder, lambda: _load(folder, keywords, _cached_records))


def load_unsaved(folder: Path) -> Scenario:
    """A folder of drafts, as `check` would load it. Its tables are not kept in memory for another load."""
    keywords = {} if written_split(folder) else {"split": "test"}
    return _load(folder, keywords, lambda folder: read_records(folder, str(folder)))


def _load(folder: Path, keywords: Mapping[str, Any], read: Callable[[Path], Records]) -> Scenario:
    entries, problems = list_folder(folder), Problems()
    settings = records = None
    with problems.collect():
        path = settings_path(folder, entries)
        written = read_toml(path) if path else {}
        settings = validate(Settings, {**written, **keywords}, str(path or ""), keywords)
    with problems.collect():
        records = read(folder)
    problems.raise_any()
    assert settings is not None and records is not None
    return with_episodes(records.scenario(settings))


def scenario_files(task: object) -> list[Path]:
    """The files that a task is read from, and those that would clash with them if written."""
    folder = scenario_folder(task)
    if folder is None:
        return []
    entries = list_folder(folder)
    names = [SETTINGS_FILE, *(stem + suffix for stem in TABLES for suffix in SUFFIXES)]
    return [folder / entries.get(name, name) for name in names]


def scenario_stamp(task: object) -> Hashable:
    """Changes when the task's files do. It never raises: loading says why. Take it before loading."""
    try:
        return tuple(map(file_stamp, scenario_files(task)))
    except InputError as error:
        return str(error)


def written_split(task: object) -> str | None:
    """The split that the task itself chooses, if it does. It never raises: loading says why."""
    try:
        folder = scenario_folder(task)
        if folder is None:
            assert isinstance(task, Scenario)
            return task.settings.split if "split" in task.settings.model_fields_set else None
        split = read_folder(folder, lambda: _written_settings(folder)).get("split")
    except InputError:
        return None
    return None if split is None else str(split)


def _written_settings(folder: Path) -> dict[str, Any]:
    path = settings_path(folder, list_folder(folder))
    return read_toml(path) if path else {}


def _cached_records(folder: Path) -> Records:
    home = Path(os.path.abspath(folder))  # noqa: PTH100 (resolve would follow a link)
    return _records(folder, home, _tables_stamp(folder))


@lru_cache(maxsize=4)
def _records(folder: Path, home: Path, stamp: Hashable) -> Records:
    records = read_records(folder, home.name)
    if _tables_stamp(folder) != stamp:  # they must not be cached under the old stamp
        raise InputError(f"{folder}: changed while it was being read: try again")
    return records


def _tables_stamp(folder: Path) -> Hashable:
    return tuple(map(file_stamp, table_paths(folder, list_folder(folder))))


def _with_keywords(scenario: Scenario, keywords: Mapping[str, Any]) -> Scenario:
    before = scenario.settings
    settings = validate(
        Settings, {**before.model_dump(exclude_unset=True), **keywords}, scenario.name, keywords
    )
    changed = {key for key in keywords if getattr(settings, key) != getattr(before, key)}
    fixed = ["period", *(() if scenario.own_terms else _DEFAULTS_FOR_PRODUCTS)]
    if refused := [key for key in fixed if key in changed]:
        raise InputError(
            *(
                f"keyword {key}: cannot change in a loaded scenario: pass it with the folder"
                for key in refused
            )
        )
    if not changed.isdisjoint(_DEFAULTS_FOR_PRODUCTS):
        scenario = with_defaults(scenario, settings)
    moves_test = not changed.isdisjoint(("test_from", "order_every", "lead_time", "suppliers"))
    return with_episodes(replace(scenario, settings=settings), None if moves_test else scenario.test_start)
