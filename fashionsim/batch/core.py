"""`Core`, the base class of `Batch`: its state and buffers, the hooks for engines, and the kernel calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import arrays
from fashionsim.batch.arrays import BatchAction, Sizes
from fashionsim.batch.snapshot import LARGEST
from fashionsim.batch.threads import MAX_THREADS, Lock, add_lock, parallel_for, usable_cores
from fashionsim.core.environment import ObservationT, TaskInfo
from fashionsim.core.errors import InputError, InvalidAction, NoEpisode
from fashionsim.core.validation import MAX_SEED, Flag, checked_seed, require_memory, whole_number
from fashionsim.kernels.runtime import drivers
from fashionsim.kernels.runtime.drivers import Outcome, Rules
from fashionsim.kernels.runtime.intrinsics import ArrayGroup, row_of
from fashionsim.kernels.runtime.jit import Features, Flags, Floats, Ints, Record, direct
from fashionsim.kernels.runtime.layout import ROOM, FeaturesT, ParamsT, PublicParamsT, StateT, declared
from fashionsim.kernels.runtime.rollouts import ThreadScratch
from fashionsim.policies.lookup import BuiltInPolicy

Seeds = int | Sequence[int] | NDArray[np.integer[Any]]

# Waking a thread costs about as much as stepping this many features.
_FEATURES_PER_THREAD = 50_000
NO_OBS, _NO_TOTALS = np.empty((0, 0), np.float32), np.empty((0, 0))


def seeds_for_envs(seed: Seeds, envs: int) -> NDArray[np.int64]:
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


def _clear(action: ArrayGroup) -> None:
    for held, array in zip(action, declared(type(action)).values(), strict=True):
        held.fill(array.default)


class Core(ABC, Generic[ParamsT, PublicParamsT, StateT, FeaturesT, ObservationT]):
    """The internals of a batch, which own its arrays and run kernels over them.

    Engines, policies and adapters read `state` and `kernel_params`, and run kernels with `launch`.
    """

    rules: Rules[ParamsT, StateT]
    traced: Mapping[str, str]
    """The series that a report plots over time, each the sum of a feature or one of the totals."""

    tasks: tuple[TaskInfo, ...]
    """One task for each scenario. The engine sets this and the next five before it calls `__init__`."""
    products: tuple[str, ...]
    sizes: Sizes
    policies: Mapping[str, BuiltInPolicy]
    params: PublicParamsT
    """What a policy may know of each scenario: a named tuple of read-only arrays, scenario axis first."""
    _params: ParamsT
    """What the kernels read, in the same form."""
    autoreset, copy = Flag(), Flag()
    lock: Lock
    """Held by every call that reads or changes the state."""
    _state: StateT
    _unsigned: Collection[str] = ()
    """The state's arrays, or fields as `array.field`, that are never below 0."""
    _largest = LARGEST

    def __init__(
        self,
        num_envs: int,
        seed: Seeds | None = None,
        threads: int | None = None,
        autoreset: bool = True,
        copy: bool = True,
    ) -> None:
        envs = whole_number("num_envs", num_envs, 2**31 - 1)
        if envs < len(self.tasks):
            raise InputError(f"{len(self.tasks)} tasks need at least as many envs, not num_envs={envs}")
        self._threads = None if threads is None else whole_number("threads", threads, MAX_THREADS)
        self.autoreset, self.copy = autoreset, copy
        add_lock(self)
        self._started = False
        self._freeze_params()
        one_env = self.sizes.allocate(self.rules.layout.state, 1, by_tile=True)
        self._require_memory(one_env, envs)
        self._set_state_and_buffers(arrays.blank_like(one_env, envs * self.sizes.tiles))
        self._clocks["scenario"] = np.arange(envs)[:, None] % len(self.tasks)
        self._reseed(seeds_for_envs(self.tasks[0].default_seed if seed is None else seed, envs), slice(None))

    @abstractmethod
    def task_contents(self) -> Sequence[str]:
        """Each scenario as text that changes when its rules or figures do, and not between releases."""

    @abstractmethod
    def _observe(self, env: int) -> ObservationT: ...

    def _is_valid_state(self, state: StateT) -> bool:
        """Whether a snapshot's values are safe for the kernels, which check no index."""
        return True

    @property
    def num_envs(self) -> int:
        return len(self._state.clock) // self.sizes.tiles

    @property
    def num_features(self) -> int:
        return self.sizes.features

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        features = declared(self.rules.layout.observation).items()
        return tuple(name for field, array in features for name in self.sizes.names(field, array))

    @property
    def figure_names(self) -> tuple[str, ...]:
        """The totals that follow `return` and `steps`, `profit` first."""
        return self.rules.figures

    @property
    def scenario_index(self) -> Ints:
        """Each env's row of `params`."""
        return np.array(self._clocks["scenario"][:, 0])

    @property
    def steps_taken(self) -> Ints:
        """The steps taken in each env's current episode."""
        return np.array(self._clocks["step"][:, 0])

    @property
    def done(self) -> Flags:
        """The envs that are frozen at the end of an episode."""
        return np.asarray(self._clocks["ending"][:, 0] != drivers.RUNNING)

    @property
    def threads(self) -> int:
        """How many threads a step uses."""
        return self._threads_for(steps=1)

    def split(self, obs: Features) -> FeaturesT:
        """Views of an observation by name: (envs, products) for each per-product feature."""
        if np.shape(obs)[-1:] != (self.num_features,):
            raise ValueError(f"an observation has {self.num_features} columns, not shape {np.shape(obs)}")
        seen: FeaturesT = self.rules.layout.split(row_of(self.params, 0), np.asarray(obs))
        return seen

    def empty_action(self) -> BatchAction:
        """A new action for this batch, which does nothing until its arrays are filled."""
        action = BatchAction(self.sizes.allocate(self.rules.layout.action, self.num_envs), _clear)
        action.clear()
        return action

    @property
    def state(self) -> StateT:
        """The live arrays, with a row for each tile of each env. They hold what no policy may know."""
        return self._state

    @property
    def kernel_params(self) -> ParamsT:
        """What the rules read of each scenario, including what `params` leaves out."""
        return self._params

    def arrays_of(self, action: BatchAction) -> ArrayGroup:
        """The action as a kernel takes it. Kernels check no index, so another batch's is refused."""
        if type(action.arrays) is not self.rules.layout.action:
            raise InvalidAction("the action is from another batch, of another engine")
        for name, array, shape in zip(action.arrays._fields, action.arrays, self._action_shapes, strict=True):
            if array.shape != shape:
                raise InvalidAction(
                    f"{name} of shape {array.shape} is from another batch: this one takes {shape}"
                )
        return action.arrays

    def launch(
        self,
        kernel: Callable[..., int],
        *args: object,
        buffers: Sequence[object] | None = None,
        by_tile: bool = False,
    ) -> None:
        """Run `kernel(queue, buffers, params, state, tiles, *args)` over the envs, or over their tiles.

        There is a thread for each of `buffers`, which by default are the rules' scratch.
        """
        with self.lock:
            self._require_started()
            count = len(self._statuses) if by_tile else self.num_envs
            per_thread = self._scratches if buffers is None else buffers
            parallel_for(kernel, count, per_thread[:count], *self._kernel_args(), *args)

    def launch_rollout(
        self,
        kernel: Callable[..., int],
        policy_args: object,
        until: Ints,
        extras: Sequence[tuple[object, ...]],
    ) -> None:
        """Run a `policy_loop` kernel, making room as it asks. There is a thread for each of `extras`."""
        with self.lock:
            while True:
                buffers = [
                    (self._new_scratch(), self._new_policy_buffers(), *extra)
                    for extra in extras[: self.num_envs]
                ]
                args = (*self._kernel_args(), self.params, policy_args, until, self._statuses)
                if (status := parallel_for(kernel, self.num_envs, buffers, *args)) == drivers.ACCEPTED:
                    return
                self._handle_status(status, None)

    @property
    def scratches(self) -> Sequence[object]:
        """The rules' working arrays for each thread of a step, to be used only while `lock` is held."""
        return self._scratches

    @property
    def _clocks(self) -> Record:
        """The clocks as (envs, tiles)."""
        return self._state.clock.reshape(-1, self.sizes.tiles)

    def _kernel_args(self) -> tuple[ParamsT, StateT, int]:
        """What every kernel over the state takes first."""
        return self._params, self._state, self.sizes.tiles

    def _state_of(self, envs: NDArray[np.intp]) -> StateT:
        """A copy of those envs' state."""
        tiles = self.sizes.tiles
        return arrays.take(self._state, (envs[:, None] * tiles + np.arange(tiles)).ravel())

    def _with_state(self, state: StateT) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        add_lock(copied)
        copied._set_state_and_buffers(state)
        return copied

    def __setstate__(self, attributes: dict[str, object]) -> None:
        self.__dict__.update(attributes)
        add_lock(self)
        self._freeze_params()  # pickling drops the flag, and a writable array would mean compiling again
        # Ray and joblib hand over read-only arrays, and `direct` kernels would write to them regardless.
        if not all(
            array.flags.writeable
            for array in (*self._state, *self._checked_action, *self._out, self._statuses)
        ):
            self._set_state_and_buffers(self._state_of(np.arange(self.num_envs)))

    def _freeze_params(self) -> None:
        for array in (*self.params, *self._params):
            array.flags.writeable = False

    def _set_state_and_buffers(self, state: StateT) -> None:
        """Take `state` as this batch's own, with buffers to match."""
        self._set_state(state)
        layout, rows = self.rules.layout, len(state.clock)
        self._checked_action = self.sizes.allocate(layout.checked_action, rows, by_tile=True)
        self._statuses = np.zeros(rows, np.int64)
        self._out = self._new_outcome(final_obs=arrays.zeros((self.num_envs, self.num_features), np.float32))
        self._action_shapes = [
            (self.num_envs, *array.shape(self.sizes.lengths)) for array in declared(layout.action).values()
        ]

    def _set_state(self, state: StateT) -> None:
        self._state = state
        self._scratches = [self._new_scratch() for _ in range(self.threads)]

    def _growable(self) -> dict[str, NDArray[Any]]:
        """The state's arrays that can grow."""
        table = declared(self.rules.layout.state).items()
        return {name: getattr(self._state, name) for name, array in table if ROOM in array.dims}

    def _grow_lists(self) -> None:
        longer = {}
        for name, held in self._growable().items():
            room = held.shape[-1] * 3 // 2 + 1
            require_memory(2.5 * held.nbytes, f"{room:,} {name} in each of {self.num_envs:,} envs")
            longer[name] = arrays.zeros((*held.shape[:-1], room), held.dtype)
            arrays.paste(held, longer[name])
        self._set_state(type(self._state)(*map(longer.get, self._state._fields, self._state)))

    def _new_scratch(self) -> object:
        group, room = (
            self.rules.layout.scratch,
            max((a.shape[-1] for a in self._growable().values()), default=0),
        )
        return 0 if group is None else self.sizes.allocate(group, by_tile=True, room=room)

    def _new_policy_buffers(self) -> ThreadScratch:
        layout, sizes = self.rules.layout, self.sizes
        checked_action = sizes.allocate(layout.checked_action, sizes.tiles, by_tile=True)
        return ThreadScratch(
            arrays.zeros(self.num_features, np.float32), sizes.allocate(layout.action, 1), checked_action
        )

    def _require_memory(self, state: StateT, envs: int) -> None:
        thread = self._new_policy_buffers()
        each = arrays.bytes_per_row(thread.action) + 3 * thread.obs.nbytes
        each += self.sizes.tiles * arrays.bytes_per_row(state, thread.checked_action)
        require_memory(each * envs, f"a batch of {envs:,} envs")

    def _threads_for(self, steps: int) -> int:
        rows = len(self._state.clock)
        if self._threads is not None:
            return min(self._threads, rows)
        busy = self.num_envs * self.num_features * steps // _FEATURES_PER_THREAD
        return max(1, min(usable_cores(), busy, rows))

    def _run(self, kernel: Callable[..., int], *args: object) -> int:
        return parallel_for(direct(kernel), len(self._statuses), self._scratches, *self._kernel_args(), *args)

    def _advance(self, out: Outcome) -> Outcome:
        """Apply the checked action."""
        self._run(self.rules.drivers.step, self._checked_action, out, self.autoreset)
        return out

    def _restart(self, envs: Flags, read: Flags, obs: Features) -> None:
        self._run(self.rules.drivers.reset, envs, read, obs, _NO_TOTALS)
        self._started = True

    def _reseed(self, seeds: Ints, envs: Flags | slice, episode: int = 0) -> None:
        """Make `episode` of `seeds` the next that `envs` play."""
        clock = self._clocks
        clock["seed"][envs], clock["episode"][envs], clock["branch"][envs] = seeds[:, None], episode - 1, 0

    def _read(self, obs: Features) -> Floats:
        self._require_started()
        totals, every = np.empty_like(self._out.totals), np.ones(self.num_envs, np.bool_)
        self._run(self.rules.drivers.reset, ~every, every, obs, totals)
        return totals

    def _handle_status(self, status: int, action: ArrayGroup | None) -> None:
        """Make room if that is all that was lacking, and otherwise name the first malformed entry."""
        if status == drivers.NO_ROOM:
            self._grow_lists()
            return
        row = int(np.argmax(self._statuses > drivers.NO_ROOM))
        env, (field, column) = row // self.sizes.tiles, drivers.locate_fault(int(self._statuses[row]))
        name, array = list(declared(self.rules.layout.action).items())[field]
        found = "" if action is None else f", not {getattr(action, name)[env].flat[column]}"
        raise InvalidAction(f"{name} of env {env} (column {column}) must be {array.wanted}{found}")

    def _as_arrays(self, action: BatchAction | Mapping[str, ArrayLike]) -> ArrayGroup:
        if isinstance(action, BatchAction):
            return self.arrays_of(action)
        if not isinstance(action, Mapping):
            raise InvalidAction(
                f"a batch takes sim.empty_action() or a dict of arrays, not {type(action).__name__}"
            )
        filled = self.empty_action()
        for name, values in action.items():
            filled[name] = values
        return filled.arrays

    def _require_started(self) -> None:
        if not self._started:
            raise NoEpisode("no episode has begun: call reset() on the whole batch first")

    def _new_obs(self) -> Features:
        return np.empty((self.num_envs, self.num_features), np.float32)

    def _new_outcome(self, final_obs: Features | None = None) -> Outcome:
        rows = len(self._state.clock)
        return Outcome(
            obs=self._new_obs(),
            reward=np.empty(rows),
            done=np.empty(rows, np.bool_),
            ignored=np.empty(rows, np.int32),
            totals=np.empty((rows, 2 + len(self.rules.figures))),
            final_obs=self._out.final_obs if final_obs is None else final_obs,
        )
