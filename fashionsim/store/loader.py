"""From a store's folder to a checked `Scenario`. The kernels rely on these checks and repeat none."""

import functools
import hashlib
import os
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fashionsim.errors import InputError
from fashionsim.social_media.google_trends import load_replay
from fashionsim.social_media.settings import Replay, SocialSettings
from fashionsim.store.checks import (
    Where,
    catalog_problems,
    rule_problems,
    scenario_warnings,
    settings_problems,
)
from fashionsim.store.engine import ENGINE
from fashionsim.store.files import TABLES, read_tables
from fashionsim.store.limits import MAX_FILE_BYTES
from fashionsim.store.scenario import Scenario, Settings
from fashionsim.tables import Problems, quoted, read_bytes
from fashionsim.tables.folders import (
    SETTINGS_FILE,
    is_bundled,
    list_folder,
    settings_path,
    table_files,
    task_folder,
)
from fashionsim.toml_files import read_toml, validate

__all__ = ["load_scenario", "scenario_folder", "scenario_stamp", "scenario_warnings"]

_DEFAULT_REWARD = {"classic": "forecast", "market": "profit"}
_DEFAULT_DESCRIPTION = "A store of your own."
_LONGEST_TICK = 3.0
"""Seconds, of any file system's clock."""


class _SettingsFile(Settings):
    description: str = _DEFAULT_DESCRIPTION


def scenario_folder(task: object) -> Path | None:
    """Where a task's files are; None for a scenario in memory."""
    return None if isinstance(task, Scenario) else task_folder(task, ENGINE.bundled, "store")


def load_scenario(task: object = "kirana", /, **keywords: Any) -> Scenario:
    """A bundled store, a folder or a loaded `Scenario`, with keywords overriding its settings.

    `social=` takes None (no social media), a dict (laid over the task's own `[social]` table) or a
    `SocialSettings` (in place of it). Raises `InputError` with every problem found.
    """
    folder = scenario_folder(task)
    if folder is None:
        assert isinstance(task, Scenario)
        return _with_keywords(task, keywords)

    problems = Problems()
    tables = read_tables(folder, problems)
    settings, description = None, _DEFAULT_DESCRIPTION
    with problems.collect():
        path = settings_path(folder, list_folder(folder))
        settings, description = _settle(read_toml(path) if path else {}, keywords, str(path or ""), problems)
    if len(tables.parts) < len(TABLES):
        problems.raise_any()

    def where(part: str, index: int, column: str) -> str:
        return tables.sources[part][index].where(column)

    scenario = Scenario(
        name=Path(os.path.abspath(folder)).name,  # noqa: PTH100 (resolve would follow a link)
        description=description,
        version=ENGINE.bundled.get(folder.name, "v0") if is_bundled(folder) else "v0",
        settings=settings or Settings(),
        **{**tables.parts, "store": tables.parts["store"][0]},
    )
    problems.add(*catalog_problems(scenario, where, str(folder)))
    if settings:
        with problems.collect():
            scenario = scenario.model_copy(update={"replay": _replay(scenario, folder)})
        problems.add(*rule_problems(scenario, where))
    problems.raise_any()
    return scenario


def scenario_stamp(task: object, /, **keywords: Any) -> Hashable:
    """A fingerprint of the content of the files that `load_scenario` would read.

    Content rather than modification times, which miss an edit made within one tick of the clock. It
    never raises for a broken folder: the stamp differs, and loading then says why. Take it before loading.
    """
    try:
        folder = scenario_folder(task)
        if folder is None:
            return None
        entries = list_folder(folder)
    except InputError as error:
        return str(error)
    inside = f"{folder}{os.sep}"
    paths, written = [inside + name for stem in TABLES.values() for name in table_files(stem, entries)], {}
    if SETTINGS_FILE in entries:
        paths.append(inside + entries[SETTINGS_FILE])
        written = _written_in(paths[-1], _digest(paths[-1]))
    social = _merged(written, keywords).get("social")
    if isinstance(social, Mapping) and isinstance(replay := social.get("replay"), str | os.PathLike):
        paths.append(str(_replay_path(replay, folder)))
    return tuple((path, _digest(path)) for path in paths)


def _digest(path: str) -> bytes | None:
    """A file is read again unless it is as it was, and was already too old to change within a tick."""
    try:
        found = os.stat(path)  # noqa: PTH116 (a Path would cost more than all the rest)
        if time.time() - max(found.st_mtime, found.st_ctime) < _LONGEST_TICK:
            return _read_digest(path)
        return _settled_digest(path, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except (InputError, OSError, ValueError):
        return None


def _read_digest(path: str, *marks: int) -> bytes:
    return hashlib.sha256(read_bytes(Path(path), MAX_FILE_BYTES)).digest()


_settled_digest = functools.lru_cache(maxsize=256)(_read_digest)


@functools.lru_cache(maxsize=32)
def _written_in(settings_file: str, digest: bytes | None) -> dict[str, Any]:
    with suppress(InputError):
        return read_toml(Path(settings_file))
    return {}


def _merged(written: Mapping[str, Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    values, social = {**written, **keywords}, keywords.get("social")
    if isinstance(social, SocialSettings):
        values["social"] = dict(social)  # checked afresh, since model_copy checks nothing
    elif isinstance(social, Mapping) and isinstance(written.get("social"), Mapping):
        values["social"] = {**written["social"], **social}
    return values


def _settle(
    written: Mapping[str, Any], keywords: Mapping[str, Any], source: str, problems: Problems
) -> tuple[Settings, str]:
    values = _merged(written, keywords)
    values.setdefault("reward", _DEFAULT_REWARD.get(str(values.get("rules")), "forecast"))
    checked = dict(validate(_SettingsFile, values, source, keywords))
    description = checked.pop("description")
    settings = Settings(**checked)
    origin = "settings" if keywords or not source else source
    problems.add(*(f"{origin}: {problem}" for problem in settings_problems(settings)))
    return settings, description


def _replay_path(replay: str | os.PathLike[str], folder: Path | None) -> Path:
    """Beside the store's files if it is there; otherwise a path that exists from the working directory."""
    beside = (folder or Path()) / replay
    return Path(replay) if os.path.exists(replay) and not os.path.exists(beside) else beside  # noqa: PTH110


def _replay(scenario: Scenario, folder: Path | None) -> Replay | None:
    social = scenario.settings.social
    if not (social and social.replay):
        return None
    path = scenario.replay.source if scenario.replay else None
    return load_replay(path or _replay_path(social.replay, folder), scenario.topics, social.replay_topics)


def _with_keywords(scenario: Scenario, keywords: Mapping[str, Any]) -> Scenario:
    problems, before = Problems(), scenario.settings
    written = {**before.model_dump(), "description": scenario.description}
    if before.reward == _DEFAULT_REWARD.get(before.rules) and "rules" in keywords:
        del written["reward"]
    settings, description = _settle(written, keywords, scenario.name, problems)
    if keywords:
        scenario = scenario.model_copy(update={"settings": settings, "description": description})
    (export, pairs), (old_export, old_pairs) = _replay_choice(settings), _replay_choice(before)
    if export != old_export:
        scenario = scenario.model_copy(update={"replay": None})
    if (export, pairs) != (old_export, old_pairs):
        scenario = scenario.model_copy(update={"replay": _replay(scenario, None)})
    where = _where_in_memory(scenario)
    problems.add(*catalog_problems(scenario, where, scenario.name), *rule_problems(scenario, where))
    problems.raise_any()
    return scenario


def _replay_choice(settings: Settings) -> tuple[object, object]:
    return (settings.social.replay, settings.social.replay_topics) if settings.social else (None, None)


def _where_in_memory(scenario: Scenario) -> Where:
    def where(part: str, index: int, column: str) -> str:
        place = f"{scenario.name}, {TABLES[part]}"
        if part != "store":
            _, key = next(iter(getattr(scenario, part)[index]))
            place += f", {quoted(key)}"
        return f"{place}, column {column}"

    return where
