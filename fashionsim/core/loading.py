"""The steps that every engine shares in loading a task: settings, change detection, reloading and copying.

A task is a bundled name, a path or a scenario in memory. Keywords override its settings.
"""

import dataclasses
import functools
import hashlib
import os
import stat
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Generic, Self, TypeVar, cast

from fashionsim.core.errors import InputError
from fashionsim.core.tasks import Task, engine_task
from fashionsim.io.files import MB, borrowed_files, list_folder, settings_path
from fashionsim.io.saving import FilePath, copy_file
from fashionsim.io.toml import read_toml
from fashionsim.io.transactions import changing, contents, read_folder, requiring_readable

BuiltT = TypeVar("BuiltT")

_CLOCK_RESOLUTION = 3.0
"""In seconds. The coarsest file systems record modification times to two."""


def read_settings(folder: Path) -> tuple[dict[str, object], str]:
    """The keys of a folder's settings file and its path for messages. Both are empty if it has none."""
    path = settings_path(folder, list_folder(folder))
    return (read_toml(path), str(path)) if path else ({}, "")


def file_stamp(path: FilePath, max_hashed_bytes: int = MB) -> Hashable:
    """A fingerprint that changes when the file does, or None if the file cannot be read.

    A small file is identified by its content, since its modification time misses an edit made within
    one tick of the clock. A large one is identified by its size and times.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path would cost more than all the rest)
        identity = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if status.st_size > max_hashed_bytes or not stat.S_ISREG(status.st_mode):
            return identity
        if time.time() - max(status.st_mtime, status.st_ctime) < _CLOCK_RESOLUTION:
            return _digest(path)
        return _cached_digest(os.fspath(path), identity)
    except (OSError, ValueError):
        return None


def files_stamp(paths: Iterable[FilePath], max_hashed_bytes: int = MB) -> Hashable:
    """A fingerprint of several files and their names."""
    return tuple((os.fspath(path), file_stamp(path, max_hashed_bytes)) for path in paths)


def _digest(path: FilePath) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.lru_cache(maxsize=256)
def _cached_digest(path: str, identity: Hashable) -> bytes:
    return _digest(path)


@dataclasses.dataclass(frozen=True, eq=False)
class TaskSource(Generic[BuiltT]):
    """Where an environment's task came from, so that it can load the task again when its files change.

    It is immutable, so an environment and its clones can share one.
    """

    task: object
    """An absolute folder, since the working folder may change before the next reset, or a scenario."""
    settings: Mapping[str, object]
    build: Callable[..., BuiltT]
    stamp_of: Callable[..., Hashable]
    stamp: Hashable
    """Taken before loading, so that an edit made during the load is seen at the next check."""

    @staticmethod
    def open(
        task: Task,
        settings: Mapping[str, object],
        folder_of: Callable[[object], Path | None],
        stamp_of: Callable[..., Hashable],
        build: Callable[..., BuiltT],
    ) -> "TaskSource[BuiltT]":
        """`stamp_of` and `build` are module-level functions that take `(task, **settings)`."""
        own = engine_task(task)
        folder = folder_of(own)
        source = folder.absolute() if folder else own
        return TaskSource(source, settings, build, stamp_of, stamp_of(source, **settings))

    def load(self) -> BuiltT:
        """What `build` makes of the task. Sessions on the same files share it, so clone it before use."""
        if isinstance(self.task, Path) and all(isinstance(value, str) for value in self.settings.values()):
            return cast(BuiltT, _build_shared(self.build, self.task, self.stamp, *self.settings.items()))
        return self.build(self.task, **self.settings)

    def changed(self) -> Self | None:
        """The source with a new stamp if its files have changed, and otherwise None."""
        stamp = self.stamp_of(self.task, **self.settings)
        return None if stamp == self.stamp else dataclasses.replace(self, stamp=stamp)


@functools.lru_cache(maxsize=16)
def _build_shared(
    build: Callable[..., object], folder: Path, stamp: Hashable, *settings: tuple[str, str]
) -> object:
    return build(folder, **dict(settings))


def copy_folder(folder: Path | None, destination: Path) -> None:
    """Copy a task's folder, with any files that a bundled task borrows from another."""
    if folder is None:
        raise InputError("this task is only in memory, and has no files to copy")

    def copy(staging: Path) -> None:
        for file in (*borrowed_files(folder), *contents(folder)):
            if file.is_file():
                copy_file(file, staging / file.name)

    with changing(destination, new=True) as staging:
        read_folder(folder, lambda: copy(staging))


def write_folder(write: Callable[[Path], None], load: Callable[[Path], object], destination: Path) -> None:
    """Save a task that is in memory. `write` fills a folder, which is kept only if `load` can read it."""
    with changing(destination, new=True) as staging:
        write(staging)
        with requiring_readable(destination, staging):
            load(staging)
