"""The calling conventions of batch policies: plain Python functions, and compiled row policies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.core import Core
from fashionsim.batch.threads import parallel_for
from fashionsim.core.errors import InputError
from fashionsim.kernels.runtime import rollouts
from fashionsim.kernels.runtime.jit import Features, Floats, Ints

Act = Callable[[Features, BatchAction], None]
Policy = Callable[[Any], Act]
"""A function that takes the batch and returns its `Act`."""


class CompiledPolicy(ABC):
    """A policy that `Batch.rollout` fuses with the step. Called with a batch, it is an ordinary policy."""

    @abstractmethod
    def __call__(self, sim: Core) -> Act: ...

    @abstractmethod
    def play(self, sim: Core, until: Ints, threads: int) -> None:
        """Step each env until it has taken so many steps, or is done."""


@dataclass(frozen=True, eq=False)
class RowPolicy(CompiledPolicy):
    """A policy that is compiled by Numba and acts for one env: `decide(obs, params, action, memory, draws)`.

    `obs` is `sim.split` of one env's row, `params` its row of `sim.params`, and `action` its row of a cleared
    action. `memory` is a float64 row of the env's own, and `draws` a key for `fashionsim.kernels.luck`.
    """

    decide: Callable[..., None]
    memory: Sequence[float] | Floats | Callable[[Any], ArrayLike] = ()
    """What `memory` holds as each episode opens: one row for all envs, or one for each."""
    weights: ArrayLike | None = field(default=None, repr=False)
    """A sixth argument for `decide`: one read-only float64 array, which all envs share."""

    def initial_memory(self, sim: Core) -> Floats:
        rows = np.asarray(self.memory(sim) if callable(self.memory) else self.memory, np.float64)
        return np.broadcast_to(rows, (sim.num_envs, rows.shape[-1])).copy()

    def __call__(self, sim: Core) -> Act:
        opening = self.initial_memory(sim)
        memory = opening.copy()

        def act(obs: Features, action: BatchAction) -> None:
            if memory.size:
                np.copyto(memory, opening, where=(sim.steps_taken == 0)[:, None])
            self.act(sim, obs, action, memory)

        return act

    def act(self, sim: Core, obs: Features, action: BatchAction, memory: Floats) -> None:
        rows, shape = np.ascontiguousarray(obs, np.float32), (sim.num_envs, sim.num_features)
        if rows.shape != shape or len(memory) != sim.num_envs:
            raise ValueError(f"this batch's observations have shape {shape}, not {rows.shape}")
        arrays = sim.arrays_of(action)
        kernel = rollouts.row_decider(sim.rules, self.decide, self.weights is not None)
        with sim.lock:
            args = (sim.params, sim.state.clock, sim.sizes.tiles, rows, arrays, memory)
            parallel_for(
                kernel, len(rows), [0] * min(sim.threads, len(rows)), *args, self._read_only_weights()
            )

    def play(self, sim: Core, until: Ints, threads: int) -> None:
        kernel = rollouts.row_rollout(sim.rules, self.decide, self.weights is not None)
        policy_args = (self.initial_memory(sim), self._read_only_weights())
        sim.launch_rollout(kernel, policy_args, until, [()] * threads)

    @cached_property
    def _shared(self) -> Floats:
        return np.array(() if self.weights is None else self.weights, np.float64, order="C", ndmin=1)

    def _read_only_weights(self) -> Floats:
        weights = self._shared.view()
        weights.flags.writeable = False
        return weights


def as_policy(function: Callable[..., Any]) -> Policy:
    """A bare `@njit` function is a row policy with no memory."""
    compiled = numba.extending.is_jitted(function) or hasattr(function, "py_func")
    return RowPolicy(function) if compiled else function


def start(policy: Policy, sim: Core) -> Act:
    """The policy's `act`, made to clear the action first and to report mistakes that would go unseen."""
    act: Callable[..., object] = policy(sim)
    if not callable(act):
        raise InputError("a policy takes the batch and must return a function act(obs, action)")

    def checked(obs: Features, action: BatchAction) -> None:
        action.clear()
        made = act(obs, action)
        if isinstance(made, Mapping | np.ndarray) and made is not action:
            raise InputError("act(obs, action) must fill `action` in place, not return another")

    return checked
