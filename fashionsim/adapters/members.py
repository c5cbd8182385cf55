"""The attributes that each env of a vector environment would have, were it an object and not a row."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from numpy.typing import NDArray

from fashionsim.adapters.training import RENDERING, TrainingBatch
from fashionsim.errors import InputError, did_you_mean

_SHARED = ("observation_space", "action_space", "feature_names", "action_names", "row_names", "render_mode")
_FIXED = (*_SHARED, "metadata", "spec", "_max_episode_steps", "np_random_seed", "render")


class Members:
    def __init__(self, batch: TrainingBatch) -> None:
        self._batch = batch
        self._given: dict[str, list[Any]] = {"np_random": [None] * batch.sim.num_envs}

    def seed_of(self, env: int) -> int:
        sim = self._batch.sim
        return int(sim.state.clock["seed"][env * sim.sizes.aisles])

    def reseed(self, envs: NDArray[np.intp]) -> None:
        """Their generators are made when asked for, since each costs as much as many steps."""
        for env in envs.tolist():
            self._given["np_random"][env] = None

    def get(self, name: str, spec: Any) -> Sequence[Any]:
        batch, envs = self._batch, range(self._batch.sim.num_envs)
        shared = {each: getattr(batch, each) for each in _SHARED}
        shared |= {"metadata": RENDERING, "spec": spec, "_max_episode_steps": batch.max_steps}
        if name in shared:
            return [shared[name]] * len(envs)
        if name == "render":
            return [functools.partial(batch.render, env) for env in envs]
        if name == "np_random_seed":
            return [self.seed_of(env) for env in envs]
        if name == "np_random":
            made = self._given[name]
            made[:] = [made[env] or seeding.np_random(self.seed_of(env))[0] for env in envs]
        if name not in self._given:
            hint = did_you_mean(name, [*_FIXED, *self._given])
            raise AttributeError(f"the envs of a batch are rows of arrays, with no {name!r}{hint}")
        return self._given[name]

    def set(self, name: str, values: list[Any]) -> None:
        if name in _FIXED:
            raise InputError(f"{name} is fixed once the envs are made")
        self._given[name] = values
