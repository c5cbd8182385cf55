"""Between the state as the kernels hold it and as a snapshot does: with no padding, aisles or caches."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from fashionsim.batch import arrays
from fashionsim.batch.sizes import Sizes
from fashionsim.errors import InputError
from fashionsim.kernels.runtime.episodes import SHARES
from fashionsim.kernels.runtime.layout import (
    PRODUCTS,
    ROOM,
    Array,
    StateGroup,
    StateT,
    declared,
)

Stored = Mapping[str, NDArray[Any]]


def pack(state: StateGroup, sizes: Sizes) -> dict[str, NDArray[Any]]:
    stored = {}
    for name, array in _kept(type(state)).items():
        held = getattr(state, name)
        if sizes.width:
            held = sizes.from_aisles(held) if PRODUCTS in array.dims else held[:: sizes.aisles]
        stored[name] = arrays.copy_of(_unpadded(held, array, sizes))
    for share in SHARES:
        stored["clock"][share] = state.clock[share].reshape(-1, sizes.aisles).sum(axis=1)
    return stored


def from_format_1(stored: Stored, group: type, sizes: Sizes) -> Stored:
    """Format 1 held the kernels' own arrays."""
    kept = {name: array for name, array in _kept(group).items() if name in stored and stored[name].ndim}
    return {name: _unpadded(stored[name], array, sizes) for name, array in kept.items()}


def unpack(stored: Stored, group: type[StateT], sizes: Sizes, envs: int) -> StateT:
    """A state, less what is derived. Raises `InputError` unless every array has its type and shape."""
    kept, room = _kept(group), 0
    for name, array in kept.items():
        if name not in stored or stored[name].ndim != 1 + len(array.dims) or not _alike(stored[name], array):
            raise InputError("the snapshot is damaged: its arrays are not this engine's")
        room = stored[name].shape[-1] if ROOM in array.dims else room
    if len(stored["clock"]) != envs:
        raise InputError(f"the snapshot has {len(stored['clock'])} envs, and this batch has {envs}")
    lengths = sizes.lengths | {ROOM: room}
    if any(stored[name].shape != (envs, *array.shape(lengths)) for name, array in kept.items()):
        raise InputError("the snapshot is damaged: its arrays do not fit this task")

    room = max(room, sizes.lengths.get(ROOM, 0))
    state = sizes.allocate(group, envs * sizes.aisles, by_aisle=True, room=room)
    for name, array in kept.items():
        saved = stored[name]
        if sizes.width:
            saved = sizes.to_aisles(saved) if PRODUCTS in array.dims else saved.repeat(sizes.aisles, axis=0)
        arrays.paste(saved, getattr(state, name))
    for share in SHARES:
        state.clock.reshape(envs, sizes.aisles)[share][:, 1:] = 0
    return state


def _kept(group: type) -> dict[str, Array]:
    return {name: array for name, array in declared(group).items() if not array.derived}


def _unpadded(held: NDArray[Any], array: Array, sizes: Sizes) -> NDArray[Any]:
    return held[..., : array.shape(sizes.lengths)[-1]] if array.padded else held


def _alike(saved: NDArray[Any], array: Array) -> bool:
    """Records compare by their fields' names and types, wherever in the record those lie."""
    ours, theirs = array.dtype, saved.dtype
    if not (ours.names and theirs.names):
        return bool(ours == theirs)
    return {name: ours[name] for name in ours.names} == {name: theirs[name] for name in theirs.names}
