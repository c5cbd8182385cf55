"""One episode at a time, as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from fashionsim.adapters.products import Tables
from fashionsim.adapters.training import RENDERING, Adapter, TrainingBatch
from fashionsim.batch.turns import in_turn
from fashionsim.environment import checked_seed
from fashionsim.errors import NoEpisode
from fashionsim.kernels.runtime.jit import Features
from fashionsim.tasks import DEFAULT_TASK, Task


class GymEnv(Adapter, gymnasium.Env[Any, Any]):
    """What `gymnasium.make` gives. Keywords choose the spaces or override the task, as in `make_vec`."""

    metadata = RENDERING

    def __init__(self, task: Task = DEFAULT_TASK, **options: Any) -> None:
        self._batch = batch = TrainingBatch(task, 1, None, autoreset=False, **options)
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.feature_names, self.action_names = batch.feature_names, batch.action_names
        self.row_names, self.render_mode, self._done = batch.row_names, batch.render_mode, False

    @in_turn
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        self._batch.reset(seed)
        self._done = False
        return self._observe(), {}

    @in_turn
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._done:
            raise NoEpisode("the episode is over: call reset to start another")
        if isinstance(action, Mapping):
            reward, done, cut, info = self._batch.step({name: [values] for name, values in action.items()})
        else:
            reward, done, cut, info = self._batch.step(np.expand_dims(action, 0))
        self._done = bool(done[0])
        names = ("ignored", *self._batch.totals_names()) if self._done else ("ignored",)
        figures = {name: info[name][0].item() for name in names}
        return self._observe(), float(reward[0]), self._done, bool(cut[0]), figures

    def render(self) -> Any:
        return self._batch.render(0)

    def _observe(self) -> Features | Tables:
        seen = self._batch.observe()
        return {name: table[0] for name, table in seen.items()} if isinstance(seen, dict) else seen[0]
