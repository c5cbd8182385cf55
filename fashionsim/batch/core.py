"""What a batch is made of: the hooks that an engine fills in, its buffers, and the calls into kernels."""

import copy as copying
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from fashionsim.batch import arrays
from fashionsim.batch.action import BatchAction
from fashionsim.batch.seeds import Seeds, deal_seeds
from fashionsim.batch.threads import MAX_THREADS, spread, usable_cores
from fashionsim.environment import Observation, TaskInfo, whole_number
from fashionsim.errors import InputError, InvalidAction, NoEpisode
from fashionsim.kernels import episodes
from fashionsim.kernels.episodes import Drivers, Outcome, Rules
from fashionsim.kernels.jit import Features, Flags, Floats, Ints, direct
from fashionsim.memory import require_memory

# Waking a thread costs about as much as stepping this many features.
_FEATURES_PER_THREAD = 50_000
NO_OBS, _NO_TOTALS = np.empty((0, 0), np.float32), np.empty((0, 0))


class Core(ABC):
    rules: ClassVar[Rules]
    drivers: ClassVar[Drivers]
    figure_names: ClassVar[tuple[str, ...]]
    """What `rules.tally` writes, `profit` first."""
    action_limits: ClassVar[Mapping[str, str]]
    """For each field of the action, what a well-formed entry is."""

    tasks: tuple[TaskInfo, ...]
    """One for each scenario. This and the rest are set by the engine before it calls `__init__`."""
    products: tuple[str, ...]
    feature_names: tuple[str, ...]
    policies: Mapping[str, Any]
    params: Any
    """What a shopkeeper would know: a named tuple of read-only arrays, scenario axis first."""
    _params: Any
    """What the kernels read, likewise."""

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
        self.autoreset, self.copy = bool(autoreset), bool(copy)
        self._started = False
        self._freeze_params()
        one_env = self._new_state()
        self._require_memory(one_env, envs)
        self._adopt(arrays.blank_like(one_env, envs))
        self._state.clock["scenario"] = np.arange(envs) % len(self.tasks)
        self._reseed(deal_seeds(self.tasks[0].default_seed if seed is None else seed, envs), slice(None))

    @abstractmethod
    def _new_state(self) -> Any:
        """A named tuple of zeroed arrays for one env, env axis included, with a `clock` of `CLOCK`."""

    @abstractmethod
    def _new_action(self) -> Any:
        """Likewise for an action."""

    @abstractmethod
    def _new_inbox(self) -> Any:
        """Likewise for a checked action."""

    @abstractmethod
    def _new_scratch(self) -> Any:
        """One thread's working arrays."""

    @abstractmethod
    def _content(self) -> Sequence[str]:
        """Each scenario as text that changes when its rules or figures do, and not between releases."""

    @abstractmethod
    def _observe(self, env: int) -> Observation: ...

    def _roomier(self, state: Any) -> Any:
        """A larger copy of the state, for an engine whose `accept` can answer NO_ROOM."""
        raise NotImplementedError

    def _fits(self, state: Any) -> bool:
        """Whether a snapshot's arrays are safe for the kernels, which check no index."""
        return all(new.shape == old.shape for new, old in zip(state, self._state, strict=True))

    @property
    def num_envs(self) -> int:
        return len(self._state.clock)

    @property
    def threads(self) -> int:
        """How many threads a step uses."""
        return self._threads_for(steps=1)

    def empty_action(self) -> BatchAction:
        action = BatchAction(arrays.blank_like(self._new_action(), self.num_envs), self.rules.clear)
        action.clear()
        return action

    def _with_state(self, state: Any) -> Self:
        twin = copying.copy(self)
        twin._adopt(state)
        return twin

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._freeze_params()  # pickling drops the flag, and a writable array would mean compiling again
        # Ray and joblib hand over read-only arrays, and `direct` kernels would write to them regardless.
        if not all(
            array.flags.writeable for array in (*self._state, *self._inbox, *self._out, self._verdicts)
        ):
            self._adopt(arrays.take(self._state, np.arange(self.num_envs)))

    def _freeze_params(self) -> None:
        for array in (*self.params, *self._params):
            array.flags.writeable = False

    def _adopt(self, state: Any) -> None:
        """Take `state` as this batch's own, with buffers to match."""
        self._adopt_state(state)
        self._inbox = arrays.blank_like(self._new_inbox(), self.num_envs)
        self._verdicts = np.zeros(self.num_envs, np.int64)
        self._out = self._new_outcome(
            final_obs=arrays.zeros((self.num_envs, len(self.feature_names)), np.float32)
        )
        self._action_shapes = [(self.num_envs, *array.shape[1:]) for array in self._new_action()]

    def _adopt_state(self, state: Any) -> None:
        self._state = state
        self._scratches = [self._new_scratch() for _ in range(self.threads)]

    def _require_memory(self, state: Any, envs: int) -> None:
        observations = 3 * 4 * len(self.feature_names)
        each = arrays.bytes_per_row(state, self._new_inbox(), self._new_action()) + observations
        require_memory(each * envs, f"a batch of {envs:,} envs")

    def _threads_for(self, steps: int) -> int:
        if self._threads is not None:
            return min(self._threads, self.num_envs)
        busy = self.num_envs * len(self.feature_names) * steps // _FEATURES_PER_THREAD
        return max(1, min(usable_cores(), busy, self.num_envs))

    def _run(self, kernel: Any, *args: Any) -> int:
        return spread(direct(kernel), len(self._verdicts), self._scratches, self._params, self._state, *args)

    def _advance(self, out: Outcome) -> Outcome:
        """Apply the inbox."""
        self._run(self.drivers.step, self._inbox, out, self.autoreset)
        return out

    def _restart(self, envs: Flags, read: Flags, obs: Features) -> None:
        self._run(self.drivers.reset, envs, read, obs, _NO_TOTALS)
        self._started = True

    def _reseed(self, seeds: Ints, envs: Flags | slice, episode: int = 0) -> None:
        """Make `episode` of `seeds` the next that `envs` play."""
        clock = self._state.clock
        clock["seed"][envs], clock["episode"][envs], clock["branch"][envs] = seeds, episode - 1, 0

    def _read(self, obs: Features) -> Floats:
        self._require_started()
        totals, every = np.empty_like(self._out.totals), np.ones(self.num_envs, np.bool_)
        self._run(self.drivers.reset, ~every, every, obs, totals)
        return totals

    def _answer(self, verdict: int, action: Any) -> None:
        """Make room if that is all that was lacking, and otherwise name the first malformed entry."""
        if verdict == episodes.NO_ROOM:
            self._adopt_state(self._roomier(self._state))
            return
        env = int(np.argmax(self._verdicts > episodes.NO_ROOM))
        field, column = episodes.locate_fault(int(self._verdicts[env]))
        name = self._new_action()._fields[field]
        found = "" if action is None else f", not {action[field][env].flat[column]}"
        raise InvalidAction(
            f"{name} of env {env} (column {column}) must be {self.action_limits[name]}{found}"
        )

    def _as_arrays(self, action: BatchAction | Mapping[str, Any]) -> Any:
        if isinstance(action, BatchAction):
            self._require_own(action)
            return action.arrays
        if not isinstance(action, Mapping):
            raise InvalidAction(
                f"a batch takes sim.empty_action() or a dict of arrays, not {type(action).__name__}"
            )
        filled = self.empty_action()
        for name, values in action.items():
            filled[name] = values
        return filled.arrays

    def _require_own(self, action: BatchAction) -> None:
        for name, array, shape in zip(
            action.arrays._fields, action.arrays, self._action_shapes, strict=False
        ):
            if array.shape != shape or name not in self.action_limits:
                raise InvalidAction(
                    f"{name} of shape {array.shape} is from another batch: this one takes {shape}"
                )

    def _require_started(self) -> None:
        if not self._started:
            raise NoEpisode("no episode has begun: call reset() on the whole batch first")

    def _new_obs(self) -> Features:
        return np.empty((self.num_envs, len(self.feature_names)), np.float32)

    def _new_outcome(self, final_obs: Features | None = None) -> Outcome:
        envs = self.num_envs
        return Outcome(
            obs=self._new_obs(),
            reward=np.empty(envs),
            done=np.empty(envs, np.bool_),
            ignored=np.empty(envs, np.int32),
            totals=np.empty((envs, 2 + len(self.figure_names))),
            final_obs=self._out.final_obs if final_obs is None else final_obs,
        )
