"""A batch as a Stable-Baselines3 `VecEnv`. Needs the `sb3` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fashionsim.adapters.gym import PRODUCT_REWARD, Adapter, Infos, TrainingBatch
from fashionsim.batch.core import Seeds
from fashionsim.batch.threads import locked
from fashionsim.core.tasks import DEFAULT_TASK, Task
from fashionsim.kernels.runtime.jit import Features, Flags

try:
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{error}: install the sb3 extra, with pip install ".[sb3]" in a clone'
    ) from error


class SB3VecEnv(Adapter, VecEnv):
    """A batch as a Stable-Baselines3 `VecEnv`.

    It takes the arguments of `make_vec`, but finished episodes always restart within the step.
    """

    def __init__(
        self,
        task: Task | Sequence[Task] = DEFAULT_TASK,
        num_envs: int = 1,
        seed: Seeds | None = None,
        **options: Any,
    ) -> None:
        # Its algorithms hold one observation while they ask for the next, so buffers are never reused.
        options["copy"] = True
        options.setdefault("actions", "flat")  # they take no Dict action
        self._batch = batch = TrainingBatch(task, num_envs, seed, autoreset=True, **options)
        self.feature_names, self.action_names = batch.feature_names, batch.action_names
        self.row_names = batch.row_names
        self.render_mode, self._actions = batch.render_mode, np.empty(0)
        super().__init__(batch.sim.num_envs, batch.observation_space, batch.action_space)

    @locked
    def reset(self) -> Any:
        self._batch.reset(self._seeds)
        self._reset_seeds()
        self._reset_options()
        return self._batch.observe()

    @locked
    def step(self, actions: Any) -> Any:
        return super().step(actions)

    def step_async(self, actions: Any) -> None:
        if isinstance(actions, Sequence | np.ndarray) and len(actions) and isinstance(actions[0], dict):
            actions = {name: [each[name] for each in actions] for name in actions[0]}
        self._actions = actions

    @locked
    def step_wait(self) -> tuple[Any, Features, Flags, list[Infos]]:
        batch = self._batch
        reward, terminated, truncated, info = batch.step(self._actions)
        done = terminated | truncated
        infos = [{"ignored": count, "TimeLimit.truncated": False} for count in info["ignored"].tolist()]
        for each, rewards in zip(infos, info.get(PRODUCT_REWARD, ()), strict=False):
            each[PRODUCT_REWARD] = rewards
        if done.any():
            for env, last in zip(done.nonzero()[0], batch.finals(), strict=True):
                totals = {name: float(info[name][env]) for name in batch.totals_names()}
                # `episode` is what a Monitor would add, and what the logger reads.
                episode = {"r": totals["return"], "l": int(totals["steps"])}
                infos[env] |= totals | {"terminal_observation": last, "episode": episode}
                infos[env]["TimeLimit.truncated"] = not terminated[env]
        return batch.observe(), reward.astype(np.float32), done, infos

    def close(self) -> None:
        """A batch holds nothing but memory."""

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise NotImplementedError("the envs of a batch share their attributes: set one for all or none")
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *method_args: object, indices: VecEnvIndices = None, **method_kwargs: object
    ) -> list[str | None]:
        if method_name != "render":
            raise AttributeError(f"the envs of a batch are rows of arrays, with no method {method_name!r}")
        return [self._batch.render(env) for env in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
