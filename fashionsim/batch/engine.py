"""The batch as its users see it: many episodes in env-first arrays."""

import hashlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import arrays
from fashionsim.batch.action import BatchAction
from fashionsim.batch.core import NO_OBS, Core
from fashionsim.batch.policy import Policy, RowPolicy, as_policy, decide_kernel, rollout_kernel, start
from fashionsim.batch.seeds import Seeds, deal_seeds
from fashionsim.batch.snapshot import Snapshot
from fashionsim.batch.threads import spread
from fashionsim.environment import checked_seed, whole_number
from fashionsim.errors import InputError
from fashionsim.kernels import episodes, luck
from fashionsim.kernels.episodes import Desk, Outcome
from fashionsim.kernels.jit import Features, Flags, Floats, Ints
from fashionsim.kernels.views import row_of
from fashionsim.plugins import find_policy


class Batch(Core):
    """Made by `fashionsim.make_batch`. Use one batch from one thread at a time."""

    @property
    def scenario_index(self) -> Ints:
        """Each env's row of `params`."""
        return np.array(self._state.clock["scenario"])

    @property
    def steps_taken(self) -> Ints:
        """In each env's current episode."""
        return np.array(self._state.clock["step"])

    @property
    def done(self) -> Flags:
        """The envs that are frozen at the end of an episode."""
        return np.asarray(self._state.clock["ending"] != episodes.RUNNING)

    @property
    def bytes_per_env(self) -> int:
        """The size of one env's state, which is what a snapshot or a fork copies."""
        return arrays.bytes_per_row(self._state)

    def split(self, obs: Features) -> Any:
        """Views of an observation by name: (envs, skus) for each per-product feature."""
        if np.shape(obs)[-1:] != (len(self.feature_names),):
            raise ValueError(
                f"an observation has {len(self.feature_names)} columns, not shape {np.shape(obs)}"
            )
        return self.rules.split(row_of(self.params, 0), np.asarray(obs))

    def reset(
        self, seed: Seeds | None = None, mask: ArrayLike | None = None, out: Features | None = None
    ) -> Features:
        """Restart every env, or those in the boolean `mask`, and return all observations.

        With a seed they play its first episode, and without one their own seed's next. Given `out`, only
        the restarted envs' rows of it are written.
        """
        every = np.ones(self.num_envs, np.bool_)
        chosen = every if mask is None else np.array(mask)
        if chosen.dtype != np.bool_ or chosen.shape != every.shape:
            raise ValueError(
                f"mask must be {len(every)} booleans, not {chosen.dtype} of shape {chosen.shape}"
            )
        shape = self._out.obs.shape
        if out is not None and not (out.shape == shape and out.dtype == np.float32 and out.flags.carray):
            raise ValueError(f"out must be a writable, C-ordered float32 array of shape {shape}")
        if not chosen.all():
            self._require_started()
        if seed is not None:
            self._reseed(deal_seeds(seed, self.num_envs)[chosen], chosen)
        obs = self._new_obs() if out is None else out
        self._restart(chosen, every if out is None else chosen, obs)
        return obs

    def begin(self, seed: Seeds, episode: int = 0) -> None:
        """Start the given episode of `seed` in every env, without building observations."""
        self._reseed(deal_seeds(seed, self.num_envs), slice(None), checked_seed(episode, "episode"))
        every = np.ones(self.num_envs, np.bool_)
        self._restart(every, every, NO_OBS)

    def current_obs(self) -> Features:
        """The observations as they stand, as after a fork or a rollout."""
        obs = self._new_obs()
        self._read(obs)
        return obs

    def totals(self) -> dict[str, Floats]:
        """Each env's episode so far: `return`, `steps`, `profit` and the engine's own figures."""
        return self._name_totals(self._read(NO_OBS))

    def step(self, action: BatchAction | Mapping[str, Any]) -> tuple[Features, Floats, Flags, dict[str, Any]]:
        """Returns `obs, reward, done, info`. A malformed action raises, and changes nothing.

        `info` has `ignored` and the episode's totals for every env, and `final_obs` where `done`.
        """
        self.check(action)
        out = self._advance(self._new_outcome() if self.copy else self._out)
        info = self._name_totals(out.totals) | {"ignored": out.ignored, "final_obs": self._final_obs(out)}
        return out.obs, out.reward, out.done, info

    def check(self, action: BatchAction | Mapping[str, Any]) -> None:
        """Raise `InvalidAction`, naming the field and env, if `step` would."""
        self._require_started()
        filled = self._as_arrays(action)
        verdict = self._run(self.drivers.check, filled, self._inbox, self._verdicts)
        while verdict != episodes.ACCEPTED:
            self._answer(verdict, filled)
            verdict = self._run(self.drivers.check, filled, self._inbox, self._verdicts)

    def observe(self, env: int) -> Any:
        """The typed observation of one env."""
        self._require_started()
        in_range = type(env) is int and 0 <= env < self.num_envs
        return self._observe(env if in_range else int(self._indices([env])[0]))

    def policy(self, policy: Any) -> Policy:
        """A built-in policy by name, a `module:function`, or the function itself."""
        return as_policy(find_policy(policy, self.policies))

    def rollout(self, policy: Any, steps: int | None = None) -> dict[str, Floats]:
        """Play every env to the end of its episode, or for `steps` steps, and return `totals()`.

        Finished envs stay frozen until `reset`. A compiled policy is fused with the step, and any other
        is called once a step.
        """
        self._require_started()
        chosen = self.policy(policy)
        limit = max(task.max_steps for task in self.tasks) if steps is None else whole_number("steps", steps)
        if isinstance(chosen, RowPolicy):
            self._fused_rollout(chosen, limit)
        else:
            self._stepped_rollout(chosen, limit)
        return self.totals()

    def decide(self, policy: RowPolicy, obs: Features, action: BatchAction, memory: Floats) -> None:
        """Let a row policy fill a cleared action. Calling the policy with the batch does this for you."""
        rows = np.ascontiguousarray(obs, np.float32)
        if rows.shape != self._out.obs.shape or len(memory) != self.num_envs:
            raise ValueError(f"this batch's observations have shape {self._out.obs.shape}, not {rows.shape}")
        self._require_own(action)
        kernel = decide_kernel(self.rules, policy.decide)
        spread(
            kernel, len(rows), [0] * self.threads, self.params, self._state.clock, rows, action.arrays, memory
        )

    def snapshot(self) -> Snapshot:
        self._require_started()
        state = arrays.take(self._state, np.arange(self.num_envs))
        names = tuple(task.name for task in self.tasks)
        return Snapshot(self.tasks[0].environment, names, self._digest(), state._asdict())

    def restore(self, snapshot: Snapshot) -> Features:
        """Go back to a snapshot, random draws included, and return its observations."""
        if not isinstance(snapshot, Snapshot):
            raise InputError("restore takes a Snapshot: for a file, pass Snapshot.load(path)")
        if snapshot.digest != self._digest():
            raise InputError(
                f"the snapshot is of {', '.join(snapshot.tasks[:5])}, "
                "with other files or settings than this batch has"
            )
        saved = [snapshot.arrays.get(name, np.empty(0)) for name in self._state._fields]
        if any(_form(new) != _form(old) for new, old in zip(saved, self._state, strict=True)):
            raise InputError("the snapshot is damaged: its arrays are not this engine's")
        if snapshot.num_envs != self.num_envs:
            raise InputError(f"the snapshot has {snapshot.num_envs} envs, and this batch has {self.num_envs}")
        state = type(self._state)(
            *(np.ascontiguousarray(new).view(old.dtype) for new, old in zip(saved, self._state, strict=True))
        )
        scenarios = state.clock["scenario"]
        if scenarios.min() < 0 or scenarios.max() >= len(self.tasks) or not self._fits(state):
            raise InputError("the snapshot is damaged: its arrays do not fit this task")
        self._adopt_state(arrays.take(state, np.arange(self.num_envs)))
        self._started = True
        return self.current_obs()

    def fork(self, envs: ArrayLike, seed: Seeds | None = None) -> Self:
        """A new batch of copies of `envs`, which may repeat.

        Without a seed each copy meets its original's luck. With one, each draws a fresh future from a
        stream that no real episode uses, and copies given equal seeds share it.
        """
        self._require_started()
        chosen = self._indices(envs)
        seeds = None if seed is None else deal_seeds(seed, len(chosen))
        self._require_memory(self._state, len(chosen))
        twin = self._with_state(arrays.take(self._state, chosen))
        if seeds is not None:
            clock = twin._state.clock
            clock["seed"], clock["episode"], clock["branch"] = seeds, 0, 1
            clock["key"] = luck.episode_key(clock["seed"], 0, 1)
        return twin

    def clone(self) -> Self:
        """A copy of the whole batch, begun or not, that shares only the read-only parameters."""
        return self._with_state(arrays.take(self._state, np.arange(self.num_envs)))

    def _fused_rollout(self, policy: RowPolicy, steps: int) -> None:
        kernel, memory = rollout_kernel(self.rules, policy.decide), policy.opening_memory(self)
        until = self.steps_taken.astype(np.int64) + steps
        while True:
            tools = [(self._new_scratch(), self._new_desk()) for _ in range(self._threads_for(steps))]
            args = (self._params, self._state, self.params, memory, until, self._verdicts)
            verdict = spread(kernel, self.num_envs, tools, *args)
            if verdict == episodes.ACCEPTED:
                return
            self._answer(verdict, None)

    def _stepped_rollout(self, policy: Policy, steps: int) -> None:
        act, action, obs = start(policy, self), self.empty_action(), self.current_obs()
        autoreset, self.autoreset = self.autoreset, False
        try:
            for _ in range(steps):
                if self.done.all():
                    break
                act(obs, action)
                obs = self.step(action)[0]
        finally:
            self.autoreset = autoreset

    def _indices(self, envs: ArrayLike) -> NDArray[np.intp]:
        chosen = np.asarray(envs)
        if chosen.ndim != 1 or not chosen.size or chosen.dtype.kind not in "iu":
            raise ValueError("envs are chosen by whole-number index, at least one")
        outside = chosen[(chosen < -self.num_envs) | (chosen >= self.num_envs)]
        if outside.size:
            raise ValueError(f"there is no env {outside[0]} in a batch of {self.num_envs}")
        return chosen.astype(np.intp) % self.num_envs

    def _digest(self) -> str:
        return hashlib.sha256("\n".join(self._content()).encode()).hexdigest()

    def _new_desk(self) -> Desk:
        return Desk(arrays.zeros(len(self.feature_names), np.float32), self._new_action(), self._new_inbox())

    def _final_obs(self, out: Outcome) -> Features:
        if not self.copy:
            return out.final_obs
        if not out.done.any():
            return np.broadcast_to(np.float32(0), out.obs.shape)
        final_obs = np.zeros(out.obs.shape, np.float32)
        final_obs[out.done] = out.final_obs[out.done]
        return final_obs

    def _name_totals(self, totals: Floats) -> dict[str, Any]:
        return dict(zip(("return", "steps", *self.figure_names), totals.T, strict=True))


def _form(array: NDArray[Any]) -> tuple[Any, ...]:
    """An array's type without its lengths. Records compare by their fields, as a file keeps them."""
    return array.ndim, array.dtype.itemsize, dict(array.dtype.fields or {}) or array.dtype
