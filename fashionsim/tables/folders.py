"""Finding a task's tables in its folder, whatever their case and format."""

import os
from collections.abc import Collection
from pathlib import Path

from fashionsim import data
from fashionsim.errors import InputError, did_you_mean

SETTINGS_FILE = "scenario.toml"
SUFFIXES = (".csv", ".xlsx")
_BUNDLED = Path(data.__file__).parent


def task_folder(task: object, bundled: Collection[str], kind: str) -> Path:
    """A bundled name wins over a path. `kind` is for messages."""
    if isinstance(task, str) and task in bundled:
        return _BUNDLED / task
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"a {kind} is a name, a folder or a loaded scenario, not {type(task).__name__}")
    if task == "" or not os.path.isdir(task):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        name = os.fspath(task)
        raise InputError(f"{name!r} is neither a bundled {kind} nor a folder{did_you_mean(name, bundled)}")
    return Path(task)


def is_bundled(folder: Path) -> bool:
    return folder.parent.samefile(_BUNDLED)


def list_folder(folder: Path) -> dict[str, str]:
    """The folder's entries by lower-case name, since Windows and macOS users may write `Stock.CSV`.

    Each is a path from the folder: its name, or the whole path of a file that a bundled task borrows.
    """
    try:
        own = {name.lower(): name for name in sorted(os.listdir(folder))}  # noqa: PTH208 (twice as fast)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror})") from None
    return {file.name: str(file) for file in borrowed_files(folder)} | own


def borrowed_files(folder: Path) -> list[Path]:
    """Those of another bundled task, which stand in for any that this one lacks."""
    if folder.name not in data.BORROWS or not is_bundled(folder):
        return []
    return sorted((_BUNDLED / data.BORROWS[folder.name]).iterdir())


def table_files(stem: str, entries: dict[str, str]) -> list[str]:
    return [entries[stem + suffix] for suffix in SUFFIXES if stem + suffix in entries]


def only_file(folder: Path, stem: str, entries: dict[str, str], stems: Collection[str]) -> Path:
    """The one file that holds a table. `stems` are all the folder's tables, which are no misspelling."""
    names = table_files(stem, entries)
    if len(names) > 1:
        raise InputError(f"{folder}: has both {' and '.join(names)}: keep one")
    if not names:
        strays = [name for key, name in entries.items() if Path(key).stem not in (*stems, "scenario")]
        hint = did_you_mean(f"{stem}.csv", strays).replace("did you mean", "is it")
        raise InputError(f"{folder / stem}.csv: no such file{hint}")
    return folder / names[0]


def settings_path(folder: Path, entries: dict[str, str]) -> Path | None:
    if SETTINGS_FILE in entries:
        return folder / entries[SETTINGS_FILE]
    # Notepad adds .txt unasked, and the task would then quietly play by the default settings.
    if stray := entries.get(f"{SETTINGS_FILE}.txt"):
        raise InputError(f"{folder / stray}: rename it to {SETTINGS_FILE}")
    return None
