"""A batch with a learner's spaces, to which the Gymnasium and SB3 classes add their conventions."""

import secrets
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Literal, Self

import numpy as np

from fashionsim.adapters.codec import Observations, Params, codec_for, require_choice
from fashionsim.adapters.products import Tables
from fashionsim.adapters.spaces import action_space, observation_space
from fashionsim.batch import Batch, Seeds
from fashionsim.batch.seeds import deal_seeds
from fashionsim.batch.turns import Lock
from fashionsim.environment import whole_number
from fashionsim.errors import InputError, NoEpisode
from fashionsim.flags import checked_flag
from fashionsim.kernels.runtime.jit import Features, Flags, Floats
from fashionsim.tasks import Task, make_batch

Actions = Literal["flat", "structured", "products"]
SomeSeeds = Seeds | Sequence[int | None] | None

RENDERING: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 1}


class TrainingBatch:
    def __init__(
        self,
        task: Task | Sequence[Task],
        num_envs: int,
        seed: Seeds | None,
        *,
        autoreset: bool,
        observations: Observations = "scaled",
        actions: Actions | None = None,
        params: Params = False,
        render_mode: str | None = None,
        copy: bool = True,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        by_product = observations == "products"
        if actions is None:
            actions = "products" if by_product else "flat"
        require_choice("actions", actions, Actions)
        if actions == "products" and not by_product:
            raise InputError('actions="products" needs observations="products"')
        require_choice("render_mode", render_mode, Literal["ansi", None])
        # As in Gymnasium, no seed means fresh luck. These lie far above the seeds that `compare` plays.
        first = 2**40 + secrets.randbits(60) if seed is None else seed
        settings = {"reward": "profit"} | settings
        unlimited = max_episode_steps is None or max_episode_steps == -1  # as `gymnasium.make` has it
        self.max_steps = None if unlimited else whole_number("max_episode_steps", max_episode_steps)
        # The kernels know no time limit. And rows of products are read from the state, so an episode's last
        # must be read before it restarts.
        self._restarts = autoreset and (by_product or not unlimited)
        settings["autoreset"] = autoreset and not self._restarts
        self.sim: Batch = make_batch(task, num_envs, first, copy=False, **settings)
        self.codec, self.render_mode = codec_for(self.sim, observations, params), render_mode
        self._first_seeds, self._dials = deal_seeds(first, self.sim.num_envs), actions != "structured"
        self._action = self.sim.empty_action()
        self._raw: Features | None = None
        self._out: Any = None if checked_flag("copy", copy) else self.codec.blank()
        self._finals: Features | list[Tables] = []
        self.observation_space = observation_space(self.codec)
        self.action_space, self.action_names = action_space(self.sim, self.codec, actions)
        self.feature_names = self.codec.feature_names
        self.row_names: dict[str, tuple[str, ...]] = getattr(self.codec, "row_names", {})

    def reset(self, seed: SomeSeeds = None, mask: Flags | None = None) -> None:
        """As `Batch.reset`, but a list of seeds may hold None for an env that keeps its own."""
        seeds: Any = seed
        if isinstance(seed, Sequence) and any(each is None for each in seed):
            if len(seed) != self.sim.num_envs:
                raise InputError(
                    f"give one seed, or one for each of the {self.sim.num_envs} envs, not {len(seed)}"
                )
            seeds = [
                int(old) if new is None else new for old, new in zip(self._first_seeds, seed, strict=True)
            ]
            if self._raw is not None:
                kept = np.array([each is None for each in seed])
                chosen = np.ones_like(kept) if mask is None else mask
                self.sim.reset(seeds, chosen & ~kept, self._raw)
                seeds, mask = None, chosen & kept
        self._raw = self.sim.reset(seeds, mask, self._raw)

    def step(self, action: Any) -> tuple[Floats, Flags, Flags, dict[str, Any]]:
        """Returns `reward, terminated, truncated, info`. The arrays in `info` last until the next step."""
        if self._dials:
            self.codec.decode(action, self._current(), self._action)
        self._raw, reward, done, info = self.sim.step(self._action if self._dials else action)
        reward, done = reward.copy(), done.copy()
        cut = np.zeros(len(done), np.bool_) if self.max_steps is None else info["steps"] >= self.max_steps
        if self._restarts:
            if (ended := done | cut).any():
                self._finals = self.codec.encode_some(self._raw, ended)
                self.reset(mask=ended)
        elif self.sim.autoreset and np.count_nonzero(done):
            self._finals = self.codec.encode_some(info["final_obs"], done)
        return reward, done, cut, info

    def finals(self) -> Features | list[Tables]:
        """With `autoreset`: the last observation of each episode that has just ended."""
        return self._finals

    def observe(self) -> Features | Tables:
        """Call it between a reset or a step and the next step, whose dials are relative to it."""
        return self.codec.encode(self._current(), self._out)

    def totals_names(self) -> tuple[str, ...]:
        return ("return", "steps", *self.sim.figure_names)

    def render(self, env: int) -> str | None:
        return self.sim.observe(env).to_text() if self.render_mode else None

    def _current(self) -> Features:
        if self._raw is None:
            raise NoEpisode("no episode has begun: call reset first")
        return self._raw


class Adapter:
    """What the classes around a `TrainingBatch` share."""

    _batch: TrainingBatch

    @property
    def lock(self) -> Lock:
        return self._batch.sim.lock

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Ray and joblib hand over read-only arrays. The batch sees to its own, and the rest are copied."""
        sim = attributes["_batch"].sim
        vars(self).update(deepcopy(attributes, {id(sim): sim}))

    def __copy__(self) -> Self:
        """Only the tasks' read-only parameters are shared."""
        with self.lock:
            return deepcopy(self, {id(self._batch.sim): self._batch.sim.clone()})
