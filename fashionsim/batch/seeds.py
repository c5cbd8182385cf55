"""One seed for each env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fashionsim.environment import MAX_SEED, checked_seed
from fashionsim.errors import InputError

Seeds = int | Sequence[int] | NDArray[np.integer[Any]]


def deal_seeds(seed: Seeds, envs: int) -> NDArray[np.int64]:
    """`seed + i` for env `i`, or the given seeds as they are."""
    if np.ndim(seed) == 0:
        first = checked_seed(seed)
        if first + envs - 1 > MAX_SEED:
            raise InputError(f"seed {first} is too large for {envs} envs: the last may be {MAX_SEED}")
        return first + np.arange(envs, dtype=np.int64)
    seeds = np.asarray(seed)
    if seeds.shape != (envs,):
        raise InputError(f"give one seed, or one for each of the {envs} envs, not shape {seeds.shape}")
    if seeds.dtype.kind not in "iu" or seeds.min() < 0 or seeds.max() > MAX_SEED:
        raise InputError(f"seeds must be whole numbers from 0 to {MAX_SEED}")
    return seeds.astype(np.int64)
