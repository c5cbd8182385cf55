"""A batch's state, in memory and on disk."""

import itertools
import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from fashionsim.environment import explain
from fashionsim.errors import InputError
from fashionsim.memory import require_memory
from fashionsim.saving import replacing
from fashionsim.versions import current_name

FORMAT_VERSION = 2
_HEADER = "header"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Copies of every env's state. It restores into a batch of the same tasks and size."""

    environment: str
    tasks: tuple[str, ...]
    digest: str
    """Of the tasks' content, so that a snapshot is never played under other rules."""
    arrays: dict[str, NDArray[Any]]
    version: int = FORMAT_VERSION
    """Of the arrays' format."""
    task_versions: tuple[str, ...] = ()
    """Empty in files from before any task had a second version."""

    @property
    def task_names(self) -> list[str]:
        """Today's names for its tasks, of which newer versions may have come since."""
        versions = itertools.chain(self.task_versions, itertools.repeat("v0"))
        return list(map(current_name, self.tasks, versions))

    @property
    def num_envs(self) -> int:
        return len(self.arrays["clock"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` archive, with no pickle, to exactly `path`."""
        header = {
            "format": "fashionsim-snapshot",
            "version": self.version,
            "environment": self.environment,
            "tasks": self.tasks,
            "task_versions": self.task_versions,
            "digest": self.digest,
        }
        members: dict[str, Any] = {_HEADER: np.array(json.dumps(header)), **self.arrays}
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **members)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with Path(path).open("rb") as file:
            try:
                header, arrays = _read(file, f"{path}")
                return cls(**dict(header), arrays=arrays)
            except InputError:
                raise
            except Exception as error:  # zipfile and NumPy pass on whatever their parsers raise
                cause = explain(error, 1) if isinstance(error, ValidationError) else str(error)
                cause = " ".join(cause.removeprefix("action: ").split())[:200] or type(error).__name__
                raise InputError(f"{path} is not a fashionsim snapshot, or is damaged: {cause}") from None


class _Version(BaseModel):
    version: int


class _Header(_Version):
    environment: str
    tasks: tuple[str, ...] = Field(fail_fast=True)
    task_versions: tuple[str, ...] = Field(default=(), fail_fast=True)
    digest: str


def _read(file: BinaryIO, name: str) -> tuple[_Header, dict[str, NDArray[Any]]]:
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        require_memory(sum(member.file_size for member in archive.infolist()), name)
        for member in archive.namelist():
            with archive.open(member) as content:
                arrays[member.removesuffix(".npy")] = np.lib.format.read_array(content, allow_pickle=False)
                if content.read(1):  # and only a member that is read to its end has its checksum checked
                    raise ValueError(f"{member} is longer than it says")
    if missing := {_HEADER, "clock"} - arrays.keys():
        raise ValueError(f"it has no {min(missing)}")
    text = str(arrays.pop(_HEADER))
    if (version := _Version.model_validate_json(text).version) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{name} has snapshot format {version}, and this release reads "
            f"formats 1 to {FORMAT_VERSION}: upgrade fashionsim"
        )
    return _Header.model_validate_json(text), arrays
