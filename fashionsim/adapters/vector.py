"""A batch as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fashionsim.adapters.codec import Observations, Params
from fashionsim.adapters.members import Members
from fashionsim.adapters.training import RENDERING, Actions, Adapter, SomeSeeds, TrainingBatch
from fashionsim.batch import Seeds
from fashionsim.batch.turns import in_turn
from fashionsim.errors import InputError, NoEpisode
from fashionsim.kernels.runtime.jit import Flags, Floats
from fashionsim.tasks import DEFAULT_TASK, Task

Infos = dict[str, Any]


def make_vec(
    task: Task | Sequence[Task] = DEFAULT_TASK,
    num_envs: int = 1,
    seed: Seeds | None = None,
    *,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    observations: Observations = "scaled",
    actions: Actions | None = None,
    params: Params = False,
    max_episode_steps: int | None = None,
    **settings: Any,
) -> "BatchVectorEnv":
    """A Gymnasium `VectorEnv` that steps one batch.

    Args:
        task: A name, a path or a result of `vary`; or a list of them, dealt out over the envs in turn.
        num_envs: How many episodes run side by side.
        seed: For a first `reset` without one: env `i` plays `seed + i`. Left out, it is drawn at random.
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, or Gymnasium's `AutoresetMode`.
        observations: `"scaled"` to about unit range, `"raw"`, or `"products"`: a dict that has a row of
            unit-free features for each product, as the network of `train` sees them.
        actions: `"flat"` dials from -1 to 1, or the batch's own `"structured"` arrays in a dict. With
            observations by product they default to `"products"`: that network's dials, in a dict.
        params: Add `sim.params` to the observation: all of it, or the named fields.
        max_episode_steps: Truncate episodes after so many steps, as Gymnasium's `TimeLimit` does.
        settings: `threads` and `copy` as in `make_batch`, `render_mode`, and overrides of the task's
            settings. The reward is `"profit"` unless given.
    """
    try:
        mode = AutoresetMode(autoreset_mode)
    except ValueError:
        modes = ", ".join(repr(each.value) for each in AutoresetMode)
        raise InputError(f"autoreset_mode must be one of {modes}, not {autoreset_mode!r}") from None
    if "autoreset" in settings:
        raise InputError("make_vec takes autoreset_mode, not autoreset")
    settings |= {"observations": observations, "actions": actions, "params": params}
    settings["max_episode_steps"] = max_episode_steps
    settings.pop("disable_env_checker", None)  # `gymnasium.make_vec` hands on what is meant for `make`
    batch = TrainingBatch(task, num_envs, seed, autoreset=mode is AutoresetMode.SAME_STEP, **settings)
    return BatchVectorEnv(batch, mode)


class BatchVectorEnv(Adapter, VectorEnv[Any, Any, Any]):
    """Made by `make_vec`. It gives what a `SyncVectorEnv` of single environments would."""

    def __init__(self, batch: TrainingBatch, mode: AutoresetMode) -> None:
        self._batch, self.autoreset_mode, self.num_envs = batch, mode, batch.sim.num_envs
        self.metadata, self.render_mode = RENDERING | {"autoreset_mode": mode}, batch.render_mode
        self.single_observation_space, self.single_action_space = batch.observation_space, batch.action_space
        self.observation_space = batch_space(batch.observation_space, self.num_envs)
        self.action_space = batch_space(batch.action_space, self.num_envs)
        self.feature_names, self.action_names = batch.feature_names, batch.action_names
        self.row_names = batch.row_names
        self._finished: Flags = np.zeros(self.num_envs, np.bool_)
        self._members = Members(batch)
        super().reset(seed=self._members.seed_of(0))

    @in_turn
    def reset(self, *, seed: SomeSeeds = None, options: Infos | None = None) -> tuple[Any, Infos]:
        mask = (options or {}).get("reset_mask")
        if mask is not None:
            mask = np.asarray(mask)
            if mask.dtype != np.bool_ or mask.shape != (self.num_envs,):
                raise InputError(
                    f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} of shape {mask.shape}"
                )
        self._batch.reset(seed, mask)
        given = np.broadcast_to(np.asarray(seed, object) != np.asarray(None), self.num_envs)
        if (seeded := np.flatnonzero(given if mask is None else given & mask)).size:
            self._members.reseed(seeded)
            super().reset(seed=self._members.seed_of(seeded[0]))
        self._finished[slice(None) if mask is None else mask] = False
        return self._batch.observe(), {}

    @in_turn
    def step(self, actions: Any) -> tuple[Any, Floats, Flags, Flags, Infos]:
        batch, mode, waiting = self._batch, self.autoreset_mode, self._finished
        any_waiting = np.count_nonzero(waiting)
        if any_waiting and mode is AutoresetMode.DISABLED:
            raise NoEpisode(
                f"env {waiting.argmax()} has finished: call reset with "
                "options={'reset_mask': terminated | truncated}"
            )
        reward, done, cut, info = batch.step(actions)
        ignored, playing = {"ignored": info["ignored"].astype(np.int64)}, ~waiting
        if any_waiting:  # A truncated env has just played on, which counts for nothing.
            reward[waiting] = done[waiting] = cut[waiting] = 0
        ended = done | cut
        if not (any_waiting or np.count_nonzero(ended)):
            return batch.observe(), reward, done, cut, ignored | {"_ignored": playing}
        totals = _masked({name: info[name] for name in batch.totals_names()}, done)
        if mode is AutoresetMode.SAME_STEP:
            infos = _masked(ignored, ~ended) | self._finals(_masked(ignored, ended) | totals, ended)
        else:
            infos = _masked(ignored, playing) | totals
            if any_waiting:
                batch.reset(mask=waiting)
            self._finished = ended
        return batch.observe(), reward, done, cut, infos

    def render(self) -> Any:
        return tuple(map(self._batch.render, range(self.num_envs)))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Each env's attribute, or its result if it is a method."""
        found = self._members.get(name, self.spec)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """A list or a tuple has a value for each env, and anything else is for all."""
        each = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise InputError(f"give one value, or one for each of the {self.num_envs} envs, not {len(each)}")
        self._members.set(name, each)

    def _finals(self, final_info: Infos, ended: Flags) -> Infos:
        rows, final_obs = self._batch.finals(), np.empty(self.num_envs, object)
        final_obs[ended] = np.fromiter(rows, object, len(rows))
        finals = {"final_obs": final_obs, "final_info": final_info}
        return finals | {f"_{name}": ended.copy() for name in finals}


def _masked(figures: Infos, mask: Flags) -> Infos:
    """Gymnasium's form: each key is 0 outside the mask in `_key`, and absent if no env has it."""
    if not (count := np.count_nonzero(mask)):
        return {}
    values = {
        name: figure.copy() if count == len(mask) else np.where(mask, figure, 0)
        for name, figure in figures.items()
    }
    return values | {f"_{name}": mask.copy() for name in figures}
