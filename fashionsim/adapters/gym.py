"""A batch as a Gymnasium environment, single or vector. The SB3 adapter builds on it too."""

import functools
import secrets
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from fashionsim.adapters.codec import (
    QUANTITIES,
    Actions,
    Codec,
    Observations,
    OrderCodec,
    Params,
    ProductCodec,
    Tables,
    codec_for,
    require_choice,
)
from fashionsim.batch.batch import Batch
from fashionsim.batch.core import Seeds, seeds_for_envs
from fashionsim.batch.threads import Lock, locked
from fashionsim.core.errors import InputError, NoEpisode, did_you_mean
from fashionsim.core.tasks import DEFAULT_TASK, Task, make_batch
from fashionsim.core.validation import checked_flag, checked_seed, whole_number
from fashionsim.kernels.runtime.jit import Features, Flags, Floats
from fashionsim.kernels.runtime.layout import declared
from fashionsim.kernels.runtime.network import FEATURE_LIMIT

SomeSeeds = Seeds | Sequence[int | None] | None
Infos = dict[str, Any]
Space = spaces.Space[Any]
Names = tuple[str, ...] | dict[str, tuple[str, ...]]
"""The name of each entry of a vector, or of each column of each table."""

PRODUCT_REWARD = "product_reward"
RENDERING: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 1}
_SHARED = ("observation_space", "action_space", "feature_names", "action_names", "row_names", "render_mode")
_FIXED = (*_SHARED, "metadata", "spec", "_max_episode_steps", "np_random_seed", "render")


def observation_space(codec: Codec | ProductCodec) -> Space:
    if isinstance(codec, Codec):
        return spaces.Box(-codec.limit, codec.limit, (len(codec.feature_names),), np.float32)
    parts: list[tuple[str, Space]] = []
    for name, table in codec.by_name(codec.blank()).items():
        if table.dtype == np.int8:
            parts.append((name, spaces.MultiBinary(table.shape[1:])))
        else:
            limit = float(np.finfo(np.float32).max) if name == QUANTITIES else FEATURE_LIMIT
            parts.append((name, spaces.Box(-limit, limit, table.shape[1:], np.float32)))
    return spaces.Dict(parts)


def action_space(sim: Batch, codec: Codec | ProductCodec, actions: str) -> tuple[Space, Names]:
    if actions == "structured":
        return _structured(sim)
    if isinstance(codec, OrderCodec):
        return spaces.Box(0, codec.largest_order, (len(sim.products),), np.float32), sim.products
    if actions == "flat":
        return _unit_box(len(codec.flat_names)), codec.flat_names
    assert isinstance(codec, ProductCodec)
    heads = [
        (head, _unit_box(len(codec.row_names[head]), len(each))) for head, each in codec.output_names.items()
    ]
    return spaces.Dict(heads), codec.output_names


def _unit_box(*shape: int) -> Space:
    return spaces.Box(-1, 1, shape, np.float32)


def _structured(sim: Batch) -> tuple[Space, tuple[str, ...]]:
    limits, table = sim.flat_action_spec().limits, declared(sim.rules.layout.action)
    rows = {name: array[0] for name, array in sim.empty_action().items() if array.size}
    fields: list[tuple[str, Space]] = []
    for name, row in rows.items():
        if row.dtype == np.bool_:
            fields.append((name, spaces.MultiBinary(len(row))))
        else:
            low, high = limits.get(name, (table[name].low, table[name].high))
            fields.append((name, spaces.Box(low, high, row.shape, row.dtype)))
    return spaces.Dict(fields), tuple(rows)


class TrainingBatch:
    """A batch with a learner's spaces, to which the Gymnasium and SB3 classes add their conventions."""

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
        require_choice("render_mode", render_mode, Literal["ansi", None])
        # As in Gymnasium, no seed means a random one. These lie far above the seeds that `compare` plays.
        first = 2**40 + secrets.randbits(60) if seed is None else seed
        settings = {"reward": "profit"} | settings
        unlimited = max_episode_steps is None or max_episode_steps == -1  # as `gymnasium.make` has it
        self.max_steps = None if unlimited else whole_number("max_episode_steps", max_episode_steps)
        # The kernels know no time limit. And rows of products are read from the state, so an episode's last
        # must be read before it restarts.
        self._restarts = autoreset and (by_product or not unlimited)
        settings["autoreset"] = autoreset and not self._restarts
        self.sim: Batch = make_batch(task, num_envs, first, copy=False, **settings)
        self.codec, self.render_mode = codec_for(self.sim, observations, params, actions), render_mode
        self._first_seeds, self._decodes = seeds_for_envs(first, self.sim.num_envs), actions != "structured"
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

    def step(self, action: Any) -> tuple[Floats, Flags, Flags, Infos]:
        """Returns `reward, terminated, truncated, info`. The arrays in `info` last until the next step."""
        if self._decodes:
            self.codec.decode(action, self._current(), self._action)
        decoded = self._action if self._decodes else action
        if type(self.codec) is ProductCodec:  # which alone reads no raw observation
            reward, done, info = self.sim.step_unobserved(decoded)
        else:
            self._raw, reward, done, info = self.sim.step(decoded)
        reward, done = reward.copy(), done.copy()
        if PRODUCT_REWARD in info:  # It may be a view of the state, which the next reset or step changes.
            info[PRODUCT_REWARD] = info[PRODUCT_REWARD].copy()
        truncated = (
            np.zeros(len(done), np.bool_) if self.max_steps is None else info["steps"] >= self.max_steps
        )
        if self._restarts:
            if (ended := done | truncated).any():
                self._finals = self.codec.encode_some(self._current(), ended)
                self.reset(mask=ended)
        elif self.sim.autoreset and np.count_nonzero(done):
            self._finals = self.codec.encode_some(info["final_obs"], done)
        return reward, done, truncated, info

    def finals(self) -> Features | list[Tables]:
        """With `autoreset`: the last observation of each episode that has just ended."""
        return self._finals

    def observe(self) -> Features | Tables:
        """Call it between a reset or a step and the next step, whose action is relative to it."""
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
    """The locking, copying and pickling that the Gymnasium and SB3 classes share."""

    _batch: TrainingBatch

    @property
    def lock(self) -> Lock:
        return self._batch.sim.lock

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Ray and joblib hand over read-only arrays. The batch copies its own, and the rest are copied."""
        sim = attributes["_batch"].sim
        vars(self).update(deepcopy(attributes, {id(sim): sim}))

    def __copy__(self) -> Self:
        """Only the tasks' read-only parameters are shared."""
        with self.lock:
            return deepcopy(self, {id(self._batch.sim): self._batch.sim.clone()})


class _EnvAttributes:
    """The attributes that each env of a vector environment would have, were it an object and not a row."""

    def __init__(self, batch: TrainingBatch) -> None:
        self._batch = batch
        self._given: dict[str, list[Any]] = {"np_random": [None] * batch.sim.num_envs}

    def seed_of(self, env: int) -> int:
        sim = self._batch.sim
        return int(sim.state.clock["seed"][env * sim.sizes.tiles])

    def reseed(self, envs: NDArray[np.intp]) -> None:
        """Their generators are made when asked for, since each costs as much as many steps."""
        for env in envs.tolist():
            self._given["np_random"][env] = None

    def get(self, name: str, spec: EnvSpec | None) -> Sequence[Any]:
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


class GymEnv(Adapter, gymnasium.Env[Any, Any]):
    """One env as a `gymnasium.Env`. Keywords choose the spaces or override the task, as in `make_vec`."""

    metadata = RENDERING

    def __init__(self, task: Task = DEFAULT_TASK, **options: Any) -> None:
        self._batch = batch = TrainingBatch(task, 1, None, autoreset=False, **options)
        self.observation_space, self.action_space = batch.observation_space, batch.action_space
        self.feature_names, self.action_names = batch.feature_names, batch.action_names
        self.row_names, self.render_mode, self._done = batch.row_names, batch.render_mode, False

    @locked
    def reset(self, *, seed: int | None = None, options: Infos | None = None) -> tuple[Any, Infos]:
        seed = None if seed is None else checked_seed(seed)
        super().reset(seed=seed)
        self._batch.reset(seed)
        self._done = False
        return self._observe(), {}

    @locked
    def step(self, action: Any) -> tuple[Any, float, bool, bool, Infos]:
        if self._done:
            raise NoEpisode("the episode is over: call reset to start another")
        if isinstance(action, Mapping):
            reward, done, truncated, info = self._batch.step(
                {name: [values] for name, values in action.items()}
            )
        else:
            reward, done, truncated, info = self._batch.step(np.expand_dims(action, 0))
        self._done = bool(done[0])
        names = ("ignored", *self._batch.totals_names()) if self._done else ("ignored",)
        figures = {name: info[name][0].item() for name in names}
        if PRODUCT_REWARD in info:
            figures[PRODUCT_REWARD] = info[PRODUCT_REWARD][0]
        return self._observe(), float(reward[0]), self._done, bool(truncated[0]), figures

    def render(self) -> Any:
        return self._batch.render(0)

    def _observe(self) -> Features | Tables:
        obs = self._batch.observe()
        return {name: table[0] for name, table in obs.items()} if isinstance(obs, dict) else obs[0]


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
        task: A name, a path or a result of `vary`; or a list of them, which the envs take in turn.
        num_envs: How many episodes run side by side.
        seed: For a first `reset` without one: env `i` plays `seed + i`. Left out, it is drawn at random.
        autoreset_mode: `"NextStep"`, `"SameStep"` or `"Disabled"`, or Gymnasium's `AutoresetMode`.
        observations: `"scaled"` to about unit range, `"raw"`, or `"products"`: a dict that has a row of
            unit-free features for each product, as the network of `train` sees them.
        actions: `"flat"` numbers from -1 to 1, or the batch's own `"structured"` arrays in a dict. With
            observations by product they default to `"products"`: that network's outputs, in a dict. They
            may also be `"orders"`: each product's order in units, beside its raw `quantities`.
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
    """A batch as a Gymnasium `VectorEnv`, which `make_vec` makes.

    It returns what a `SyncVectorEnv` would, and also gives `product_reward` on an episode's last step.
    """

    def __init__(self, batch: TrainingBatch, mode: AutoresetMode) -> None:
        self._batch, self.autoreset_mode, self.num_envs = batch, mode, batch.sim.num_envs
        self.metadata, self.render_mode = RENDERING | {"autoreset_mode": mode}, batch.render_mode
        self.single_observation_space, self.single_action_space = batch.observation_space, batch.action_space
        self.observation_space = batch_space(batch.observation_space, self.num_envs)
        self.action_space = batch_space(batch.action_space, self.num_envs)
        self.feature_names, self.action_names = batch.feature_names, batch.action_names
        self.row_names = batch.row_names
        self._finished: Flags = np.zeros(self.num_envs, np.bool_)
        self._attributes = _EnvAttributes(batch)
        super().reset(seed=self._attributes.seed_of(0))

    @locked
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
            self._attributes.reseed(seeded)
            super().reset(seed=self._attributes.seed_of(seeded[0]))
        self._finished[slice(None) if mask is None else mask] = False
        return self._batch.observe(), {}

    @locked
    def step(self, actions: Any) -> tuple[Any, Floats, Flags, Flags, Infos]:
        batch, mode, waiting = self._batch, self.autoreset_mode, self._finished
        any_waiting = np.count_nonzero(waiting)
        if any_waiting and mode is AutoresetMode.DISABLED:
            raise NoEpisode(
                f"env {waiting.argmax()} has finished: call reset with "
                "options={'reset_mask': terminated | truncated}"
            )
        reward, done, truncated, info = batch.step(actions)
        ignored, playing = {"ignored": info["ignored"].astype(np.int64)}, ~waiting
        if any_waiting:  # A truncated env has just played on, which counts for nothing.
            reward[waiting] = done[waiting] = truncated[waiting] = 0
        ended = done | truncated
        # It goes with `reward`, so it stays out of `final_info`, where a learner would miss the last step's.
        by_product = {}
        if PRODUCT_REWARD in info:
            info[PRODUCT_REWARD][waiting] = 0.0
            by_product = {PRODUCT_REWARD: info[PRODUCT_REWARD], f"_{PRODUCT_REWARD}": playing.copy()}
        if not (any_waiting or np.count_nonzero(ended)):
            return batch.observe(), reward, done, truncated, ignored | {"_ignored": playing} | by_product
        totals = _masked({name: info[name] for name in batch.totals_names()}, done)
        if mode is AutoresetMode.SAME_STEP:
            infos = _masked(ignored, ~ended) | self._finals(_masked(ignored, ended) | totals, ended)
        else:
            infos = _masked(ignored, playing) | totals
            if any_waiting:
                batch.reset(mask=waiting)
            self._finished = ended
        return batch.observe(), reward, done, truncated, infos | by_product

    def render(self) -> Any:
        return tuple(map(self._batch.render, range(self.num_envs)))

    def call(self, name: str, *args: object, **kwargs: object) -> tuple[Any, ...]:
        """Each env's attribute, or its result if it is a method."""
        found = self._attributes.get(name, self.spec)
        return tuple(each(*args, **kwargs) if callable(each) else each for each in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: object) -> None:
        """A list or a tuple has a value for each env, and anything else is for all."""
        each = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise InputError(f"give one value, or one for each of the {self.num_envs} envs, not {len(each)}")
        self._attributes.set(name, each)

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
