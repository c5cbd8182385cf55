"""Policies written over one observation row and compiled."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from numpy.typing import ArrayLike

from fashionsim.batch.action import BatchAction
from fashionsim.errors import InputError
from fashionsim.kernels.episodes import build_decide, build_rollout
from fashionsim.kernels.jit import Features, Floats

if TYPE_CHECKING:
    from fashionsim.batch.engine import Batch

Act = Callable[[Features, BatchAction], None]
Policy = Callable[["Batch"], Act]

decide_kernel = functools.cache(build_decide)
rollout_kernel = functools.cache(build_rollout)


@dataclass(frozen=True, eq=False)
class RowPolicy:
    """A compiled `decide(obs, shop, action, memory, draws)`, which `Batch.rollout` fuses with the step.

    `obs` is `sim.split` of one env's row, `shop` its row of `sim.params`, and `action` its row of a cleared
    action. `memory` is a float64 row of the env's own, and `draws` a key for `fashionsim.kernels.luck`.
    A `RowPolicy` is also an ordinary policy: call it with a batch.
    """

    decide: Callable[..., None]
    memory: Sequence[float] | Callable[["Batch"], ArrayLike] = ()
    """What `memory` holds as each episode opens: one row for all envs, or one for each."""

    def opening_memory(self, sim: "Batch") -> Floats:
        rows = np.asarray(self.memory(sim) if callable(self.memory) else self.memory, np.float64)
        return np.broadcast_to(rows, (sim.num_envs, rows.shape[-1])).copy()

    def __call__(self, sim: "Batch") -> Act:
        opening = self.opening_memory(sim)
        memory = opening.copy()

        def act(obs: Features, action: BatchAction) -> None:
            if memory.size:
                np.copyto(memory, opening, where=(sim.steps_taken == 0)[:, None])
            sim.decide(self, obs, action, memory)

        return act


def as_policy(function: Callable[..., Any]) -> Policy:
    """A bare `@njit` function is a row policy with no memory."""
    compiled = numba.extending.is_jitted(function) or hasattr(function, "py_func")
    return RowPolicy(function) if compiled else function


def start(policy: Policy, sim: "Batch") -> Act:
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
