"""`Batch`: many episodes that step together, and what it tells the adapters and `compare` about its tasks."""

import datetime
import hashlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import arrays
from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.core import NO_OBS, Core, Seeds, seeds_for_envs
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.snapshot import Snapshot, Stored, from_format_1, pack, require_valid_state, unpack
from fashionsim.batch.threads import locked
from fashionsim.core.environment import ObservationT
from fashionsim.core.errors import InputError
from fashionsim.core.validation import checked_seed, whole_number
from fashionsim.core.versions import current_name
from fashionsim.io.saving import FilePath
from fashionsim.kernels import luck
from fashionsim.kernels.runtime import drivers
from fashionsim.kernels.runtime.drivers import Outcome
from fashionsim.kernels.runtime.intrinsics import ArrayGroup
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Record
from fashionsim.kernels.runtime.layout import FeaturesT, ParamsT, PublicParamsT, StateT
from fashionsim.policies.conventions import CompiledPolicy, Policy, as_policy, start
from fashionsim.policies.learned import LearnedPolicy
from fashionsim.policies.lookup import PolicyLike, find_policy, is_policy_file


class FlatActionSpec(NamedTuple):
    """How the adapters scale an engine's observation, and decode a vector from -1 to 1 into its action."""

    units: Floats
    """(scenarios, features): a typical size for each feature."""
    names: tuple[str, ...]
    decode: Callable[..., int]
    tables: ArrayGroup
    """What `decode` knows of each scenario: C-ordered arrays, of the same types for every task."""
    limits: Mapping[str, tuple[float, float]] = MappingProxyType({})
    """The range of a field of the structured action, where the table's would not do for a space."""


class Backtest(NamedTuple):
    """What `compare` needs to know of a task that replays the same recorded demand in every episode.

    Seeds do not vary that demand, so intervals come from resampling the batch's `product_sums`.
    """

    span: str
    """What is replayed, in words."""
    certain: bool
    """Whether nothing at all is left to chance, so that one episode is enough."""
    too_short: str | None
    """Why it cannot name a winner, if so."""
    notes: tuple[str, ...]
    assumptions: tuple[str, ...]
    figures: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    """Gives the totals from `product_sums`, added up over any products."""
    labels: Mapping[str, Sequence[str]]
    """Columns that describe the products: `product`, `name` and any others."""
    first_date: datetime.date
    period_days: int
    demand: Floats  # (steps, products)
    curve: tuple[str, ...]
    """Simple policies, from the least stock to the most, that a report draws as a curve."""
    caveats: tuple[str, ...] = ()
    """What makes the sums of money doubtful, to be said beside the verdict."""
    unruled: int = 0
    """How many products the shop's own rule, `current`, says nothing about."""

    @property
    def last_date(self) -> datetime.date:
        return self.first_date + datetime.timedelta(len(self.demand) * self.period_days - 1)


class Batch(Core[ParamsT, PublicParamsT, StateT, FeaturesT, ObservationT]):
    """Many independent episodes that step together, in arrays with a row for each env.

    `fashionsim.make_batch` makes one, and each numeric engine has a subclass. Every call holds the batch's
    lock, so threads may share it.
    """

    backtest: Backtest | None = None
    _network: BoundNetwork | None = None
    _saved_autoreset: tuple[bool, ...] = ()
    """What `autoreset` was before each rollout that is under way."""

    @abstractmethod
    def flat_action_spec(self) -> FlatActionSpec:
        """How the training adapters scale its observations, and what a flat action means."""

    def network(self) -> BoundNetwork:
        """The engine's neural network, bound to this batch's tasks. Training and policy files run it."""
        if self._network is None:
            self._network = self._bind_network()
        return self._network

    def _bind_network(self) -> BoundNetwork:
        raise InputError(
            f"the {self.tasks[0].environment} engine has no network: see Adding an engine, in the manual"
        )

    def block_profits(self) -> Floats:
        """Profit so far: (envs, 1), or by the network's blocks of products where those are independent."""
        return self.totals()["profit"][:, None]

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """A `Network` or a lock does not pickle.

        They are dropped here, since an engine may override `__getstate__`.
        """
        # The arrays are read later, when another thread may be in the middle of a step.
        make, args, state, *rest = cast(tuple[Any, ...], super(Batch, self.clone()).__reduce_ex__(protocol))
        return make, args, state | {"_network": None, "lock": None}, *rest

    def __copy__(self) -> Self:
        return self.clone()

    @property
    def bytes_per_env(self) -> int:
        """The size of one env's state, which is what a fork copies."""
        return self.sizes.tiles * arrays.bytes_per_row(self._state)

    @locked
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
            self._reseed(seeds_for_envs(seed, self.num_envs)[chosen], chosen)
        obs = self._new_obs() if out is None else out
        self._restart(chosen, every if out is None else chosen, obs)
        return obs

    @locked
    def begin(self, seed: Seeds, episode: int = 0) -> None:
        """Start the given episode of `seed` in every env, without building observations."""
        self._reseed(seeds_for_envs(seed, self.num_envs), slice(None), checked_seed(episode, "episode"))
        every = np.ones(self.num_envs, np.bool_)
        self._restart(every, every, NO_OBS)

    @locked
    def current_obs(self) -> Features:
        """The observations as they stand, as after a fork or a rollout."""
        obs = self._new_obs()
        self._read(obs)
        return obs

    @locked
    def totals(self) -> dict[str, Floats]:
        """Each env's episode so far: `return`, `steps`, `profit` and the engine's own figures."""
        return self._name_totals(self._read(NO_OBS))

    def product_sums(self) -> dict[str, Floats]:
        """For a batch with a `backtest`: figures that add up over products, each as (envs, products)."""
        raise NotImplementedError

    def ordered(self, action: BatchAction) -> Floats:
        """For a batch with a `backtest`: the units of each product that the action would order now."""
        raise NotImplementedError

    def baselines(self) -> Sequence[str]:
        """The policies worth comparing on its tasks, if not the usual ones."""
        return ()

    @locked
    def step(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Features, Floats, Flags, dict[str, NDArray[Any]]]:
        """Returns `obs, reward, done, info`. A malformed action raises, and changes nothing.

        `info` has `ignored` and the episode's totals for every env, and `final_obs` where `done`.
        """
        self.check(action)
        out = self._advance(self._new_outcome() if self.copy else self._out)
        reward, done, info = self._results(out)
        return out.obs, reward, done, info | {"final_obs": self._final_obs(out)}

    @locked
    def step_unobserved(
        self, action: BatchAction | Mapping[str, ArrayLike]
    ) -> tuple[Floats, Flags, dict[str, NDArray[Any]]]:
        """`step` without building observations. Its `reward, done, info` last until the next step."""
        self.check(action)
        return self._results(self._advance(self._out._replace(obs=NO_OBS)))

    @locked
    def check(self, action: BatchAction | Mapping[str, ArrayLike]) -> None:
        """Raise `InvalidAction`, naming the field and env, if `step` would."""
        self._require_started()
        filled = self._as_arrays(action)
        status = self._run(self.rules.drivers.check, filled, self._checked_action, self._statuses)
        while status != drivers.ACCEPTED:
            self._handle_status(status, filled)
            status = self._run(self.rules.drivers.check, filled, self._checked_action, self._statuses)

    @locked
    def observe(self, env: int) -> ObservationT:
        """The typed observation of one env."""
        self._require_started()
        in_range = type(env) is int and 0 <= env < self.num_envs
        return self._observe(env if in_range else int(self._indices([env])[0]))

    def policy(self, policy: PolicyLike) -> Policy:
        """A built-in policy by name, a policy file, a `module:function`, or the function itself."""
        is_file = is_policy_file(policy)
        found = LearnedPolicy.load(cast(FilePath, policy)) if is_file else find_policy(policy, self.policies)
        if isinstance(found, LearnedPolicy):
            found.weights_for(self)  # another environment's is refused before anything plays
        return as_policy(found)

    def rollout(self, policy: PolicyLike, steps: int | None = None) -> dict[str, Floats]:
        """Play every env to the end of its episode, or for `steps` steps, and return `totals()`.

        Finished envs stay frozen until `reset`. A compiled policy is fused with the step, and any other
        is called once a step.
        """
        self._require_started()
        chosen = self.policy(policy)
        limit = max(task.max_steps for task in self.tasks) if steps is None else whole_number("steps", steps)
        if isinstance(chosen, CompiledPolicy):
            with self.lock:
                chosen.play(self, self.steps_taken.astype(np.int64) + limit, self._threads_for(limit))
                return self.totals()
        self._stepped_rollout(chosen, limit)
        return self.totals()

    @locked
    def snapshot(self) -> Snapshot:
        """Copy every env's state, so that `restore` can go back to it."""
        self._require_started()
        names = tuple(task.name for task in self.tasks)
        versions = tuple(task.version for task in self.tasks)
        stored = pack(self._state, self.sizes)
        return Snapshot(self.tasks[0].environment, names, self._digest(), stored, task_versions=versions)

    @locked
    def restore(self, snapshot: Snapshot) -> Features:
        """Go back to a snapshot, random draws included, and return its observations."""
        if not isinstance(snapshot, Snapshot):
            raise InputError("restore takes a Snapshot: for a file, pass Snapshot.load(path)")
        if snapshot.digest != self._digest():
            theirs = ", ".join(snapshot.task_names[:5])
            ours = ", ".join(current_name(task.name, task.version) for task in self.tasks[:5])
            if theirs != ours:
                raise InputError(
                    f"the snapshot is of {theirs}, not {ours}: restore it into a batch of {theirs}"
                )
            raise InputError(f"the snapshot is of {theirs}, with other files or settings than this batch has")
        saved, group = snapshot.arrays, self.rules.layout.state
        plain = from_format_1(saved, group, self.sizes) if snapshot.version == 1 else saved
        state = unpack(self._upgraded(plain, snapshot.version), group, self.sizes, self.num_envs)
        require_valid_state(state, [task.max_steps for task in self.tasks], self._unsigned, self._largest)
        if not self._is_valid_state(state):
            raise InputError("the snapshot is damaged: its arrays do not fit this task")
        self._set_state(state)
        if self.rules.refresh:
            self._run(self.rules.drivers.refresh)
        self._started = True
        return self.current_obs()

    @locked
    def fork(self, envs: ArrayLike, seed: Seeds | None = None) -> Self:
        """A new batch of copies of `envs`, which may repeat.

        Without a seed each copy has its original's random draws. With one, each draws a fresh future from
        a stream that no real episode uses, and copies given equal seeds share it.
        """
        self._require_started()
        chosen = self._indices(envs)
        seeds = None if seed is None else seeds_for_envs(seed, len(chosen))
        self._require_memory(self._state, len(chosen))
        state = self._state_of(chosen)
        if seeds is not None:
            clock = state.clock.reshape(-1, self.sizes.tiles)
            clock["seed"], clock["episode"], clock["branch"] = seeds[:, None], 0, 1
            clock["key"] = luck.episode_key(clock["seed"], 0, 1)
        return self._with_state(state)

    @locked
    def clone(self) -> Self:
        """A copy of the whole batch, begun or not, that shares only the read-only parameters."""
        return self._with_state(self._state_of(np.arange(self.num_envs)))

    def _upgraded(self, stored: Stored, version: int) -> Stored:
        """A snapshot's arrays, with any that the engine's state has gained since that format."""
        return stored

    def _stepped_rollout(self, policy: Policy, steps: int) -> None:
        act, action, obs = start(policy, self), self.empty_action(), self.current_obs()
        with self.lock:
            self._saved_autoreset, self.autoreset = (*self._saved_autoreset, self.autoreset), False
        try:
            for _ in range(steps):
                if self.done.all():
                    break
                act(obs, action)
                obs = self.step(action)[0]
        finally:
            with self.lock:
                self._saved_autoreset, self.autoreset = self._saved_autoreset[:-1], self._saved_autoreset[-1]

    def _indices(self, envs: ArrayLike) -> NDArray[np.intp]:
        chosen = np.asarray(envs)
        if chosen.ndim != 1 or not chosen.size or chosen.dtype.kind not in "iu":
            raise ValueError("envs are chosen by whole-number index, at least one")
        outside = chosen[(chosen < -self.num_envs) | (chosen >= self.num_envs)]
        if outside.size:
            raise ValueError(f"there is no env {outside[0]} in a batch of {self.num_envs}")
        return chosen.astype(np.intp) % self.num_envs

    def _digest(self) -> str:
        return hashlib.sha256("\n".join(self.task_contents()).encode()).hexdigest()

    def _results(self, out: Outcome) -> tuple[Floats, Flags, dict[str, NDArray[Any]]]:
        """Each env's `reward, done, info`, from those of its tiles."""
        info: dict[str, NDArray[Any]] = {**self._name_totals(out.totals), "ignored": out.ignored}
        if (tiles := self.sizes.tiles) == 1:
            return out.reward, out.done, info
        info["ignored"] = out.ignored.reshape(-1, tiles).sum(axis=1, dtype=np.int32)
        return out.reward.reshape(-1, tiles).sum(axis=1), out.done[::tiles].copy(), info

    def _final_obs(self, out: Outcome) -> Features:
        if not self.copy:
            return out.final_obs
        if not out.done.any():
            return np.broadcast_to(np.float32(0), out.obs.shape)
        final_obs, done = np.zeros(out.obs.shape, np.float32), out.done[:: self.sizes.tiles]
        final_obs[done] = out.final_obs[done]
        return final_obs

    def _name_totals(self, totals: Floats) -> dict[str, Floats]:
        if (tiles := self.sizes.tiles) > 1:
            steps, totals = totals[::tiles, 1], totals.reshape(self.num_envs, tiles, -1).sum(axis=1)
            totals[:, 1] = steps
        return dict(zip(("return", "steps", *self.rules.figures), totals.T, strict=True))


def feature_columns(sim: Core[ParamsT, PublicParamsT, StateT, FeaturesT]) -> FeaturesT:
    """The observation's column numbers for each named feature."""
    numbers: NDArray[Any] = np.arange(sim.num_features)
    return sim.split(numbers)


def first_columns(sim: Core, record: np.dtype[np.void]) -> Record:
    """For each scenario, a `record` of where each of its named features begins."""
    numbers, firsts = feature_columns(sim), np.zeros(len(sim.tasks), record)
    for name in record.names or ():
        columns = np.ravel(getattr(numbers, name))
        firsts[name] = columns[0] if columns.size else 0
    return firsts


def units_by_column(sim: Core, **units: ArrayLike) -> Floats:
    """Lay out units given by feature name, each a number or an array with the scenario axis first.

    A feature that is left out, or whose unit is not positive, has the unit 1.
    """
    numbers, table = feature_columns(sim), np.ones((len(sim.tasks), sim.num_features))
    for name, unit in units.items():
        columns = np.asarray(getattr(numbers, name))
        table[:, columns] = np.reshape(unit, np.shape(unit) + (1,) * (1 + columns.ndim - np.ndim(unit)))
    return np.where(table > 0, table, 1.0)
