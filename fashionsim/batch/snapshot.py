"""Snapshots: a batch's state in memory and on disk, and the checks before one is restored."""

import itertools
import json
import os
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from fashionsim.batch import arrays
from fashionsim.batch.arrays import Sizes
from fashionsim.core.errors import InputError
from fashionsim.core.validation import explain, require_memory
from fashionsim.core.versions import current_name
from fashionsim.io.saving import replacing
from fashionsim.kernels import luck
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING, SHARES
from fashionsim.kernels.runtime.layout import PRODUCTS, ROOM, Array, StateGroup, StateT, declared

FORMAT_VERSION = 3
_HEADER = "header"
LARGEST = 1e30
"""Far above what any task's limits allow, and within an observation's float32."""
_ROUNDING = 1e-3
Stored = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Copies of every env's state. It restores into a batch of the same tasks and size."""

    environment: str
    tasks: tuple[str, ...]
    digest: str
    """A hash of the tasks' content, so that a snapshot is never played under other rules."""
    arrays: dict[str, NDArray[Any]]
    version: int = FORMAT_VERSION
    """The version of the arrays' format."""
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
                cause = " ".join(cause.split())[:200] or type(error).__name__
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


def pack(state: StateGroup, sizes: Sizes) -> dict[str, NDArray[Any]]:
    """The state as a snapshot holds it, with no padding, tiles or derived arrays."""
    stored = {}
    for name, array in _stored_arrays(type(state)).items():
        held = getattr(state, name)
        if sizes.width:
            held = sizes.from_tiles(held) if PRODUCTS in array.dims else held[:: sizes.tiles]
        stored[name] = arrays.copy_of(_unpadded(held, array, sizes), array.stored_as)
    for share in SHARES:
        stored["clock"][share] = state.clock[share].reshape(-1, sizes.tiles).sum(axis=1)
    return stored


def from_format_1(stored: Stored, group: type, sizes: Sizes) -> Stored:
    """Format 1 held the kernels' own arrays."""
    kept = {
        name: array for name, array in _stored_arrays(group).items() if name in stored and stored[name].ndim
    }
    return {name: _unpadded(stored[name], array, sizes) for name, array in kept.items()}


def unpack(stored: Stored, group: type[StateT], sizes: Sizes, envs: int) -> StateT:
    """A state, less what is derived. Raises `InputError` unless every array has its type and shape."""
    kept, room = _stored_arrays(group), 0
    for name, array in kept.items():
        if (
            name not in stored
            or stored[name].ndim != 1 + len(array.dims)
            or not _has_type(stored[name], array)
        ):
            raise InputError("the snapshot is damaged: its arrays are not this engine's")
        room = stored[name].shape[-1] if ROOM in array.dims else room
    if len(stored["clock"]) != envs:
        raise InputError(f"the snapshot has {len(stored['clock'])} envs, and this batch has {envs}")
    lengths = sizes.lengths | {ROOM: room}
    if any(stored[name].shape != (envs, *array.shape(lengths)) for name, array in kept.items()):
        raise InputError("the snapshot is damaged: its arrays do not fit this task")

    room = max(room, sizes.lengths.get(ROOM, 0))
    state = sizes.allocate(group, envs * sizes.tiles, by_tile=True, room=room)
    for name, array in kept.items():
        saved = stored[name]
        if array.stored_as != array.dtype:
            with np.errstate(invalid="ignore"):
                _require(name, saved, saved.astype(array.dtype) == saved)
        if sizes.width:
            saved = sizes.to_tiles(saved) if PRODUCTS in array.dims else saved.repeat(sizes.tiles, axis=0)
        arrays.paste(saved, getattr(state, name))
    for share in SHARES:
        state.clock.reshape(envs, sizes.tiles)[share][:, 1:] = 0
    return state


def _stored_arrays(group: type) -> dict[str, Array]:
    return {name: array for name, array in declared(group).items() if not array.derived}


def _unpadded(held: NDArray[Any], array: Array, sizes: Sizes) -> NDArray[Any]:
    return held[..., : array.shape(sizes.lengths)[-1]] if array.padded else held


def _has_type(saved: NDArray[Any], array: Array) -> bool:
    """Records compare by their fields' names and types, wherever in the record those lie."""
    ours: np.dtype[Any] = array.stored_as
    theirs = saved.dtype
    if not (ours.names and theirs.names):
        return bool(ours == theirs)
    return {name: ours[name] for name in ours.names} == {name: theirs[name] for name in theirs.names}


def require_valid_state(
    state: StateGroup, lengths: Sequence[int], unsigned: Collection[str], largest: float
) -> None:
    """Refuse values that no episode of any engine can reach.

    `lengths` are the scenarios' `max_steps`. `unsigned` names arrays, or fields as `array.field`.
    """
    for name, values, default in _columns(state):
        if values.dtype.kind == "b":
            _require(name, values.view(np.uint8), values.view(np.uint8) <= 1)
        elif values.dtype.kind == "f" and np.isfinite(default):
            _require(name, values, np.abs(values) <= np.float64(largest))
        if name in unsigned:
            _require(name, values, values >= -_ROUNDING)
    clock = state.clock
    bounds = {"scenario": len(lengths), "ending": len(ENDINGS), "branch": 2}
    for field in (*bounds, "seed", "episode", "ignored"):
        bound = bounds.get(field, np.inf)
        _require(f"clock.{field}", clock[field], (clock[field] >= 0) & (clock[field] < bound))
    last = np.take(lengths, clock["scenario"]) - (clock["ending"] == RUNNING)
    _require("clock.step", clock["step"], (clock["step"] >= 0) & (clock["step"] <= last))
    key = luck.episode_key(clock["seed"], clock["episode"], clock["branch"])
    _require("clock.key", clock["key"], clock["key"] == key)


def _columns(state: StateGroup) -> Iterator[tuple[str, NDArray[Any], float]]:
    for name, array in declared(type(state)).items():
        held = getattr(state, name)
        for field in held.dtype.names or (None,):
            yield (f"{name}.{field}", held[field], 0) if field else (name, held, array.default)


def _require(name: str, values: NDArray[Any], possible: NDArray[np.bool_]) -> None:
    if not possible.all():
        raise InputError(f"the snapshot is damaged: its {name} holds {values[~possible][0]}, which cannot be")
