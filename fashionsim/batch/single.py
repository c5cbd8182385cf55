"""A typed environment as a view of a batch of one."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Generic, Self, TypeVar

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.batch import Batch
from fashionsim.batch.threads import Lock, locked
from fashionsim.core.environment import ActionT, Environment, ObservationT
from fashionsim.core.tasks import BatchOptions
from fashionsim.policies.conventions import start
from fashionsim.policies.lookup import PolicyLike

BatchT = TypeVar("BatchT", bound=Batch)

SINGLE = BatchOptions(num_envs=1, seed=None, threads=1, autoreset=False, copy=False)
"""The options for a typed environment's batch."""


class SingleEnvironment(Environment[ActionT, ObservationT], Generic[BatchT, ActionT, ObservationT]):
    """The base class of the numeric engines' typed environments, which wraps a batch of one env."""

    def __init__(self, sim: BatchT) -> None:
        super().__init__(sim.tasks[0])
        self.sim = sim

    @property
    def lock(self) -> Lock:
        return self.sim.lock

    @locked
    def reset(self, seed: int | None = None, episode_id: str | None = None) -> ObservationT:
        return super().reset(seed, episode_id)

    def step(self, action: ActionT | Mapping[str, object]) -> ObservationT:
        with self.sim.lock:
            return super().step(action)

    @abstractmethod
    def typed_action(self, action: BatchAction) -> ActionT:
        """The action with the effect of a one-env batch action, less the entries that would be skipped."""

    def _refresh(self) -> None:
        """Called before each episode: replace `sim` and `task` if the task's files have changed."""

    def _begin(self, seed: int, episode: int) -> ObservationT:
        lock = self.lock
        self._refresh()
        self.sim.lock = lock  # other threads may be waiting for it
        self.sim.begin(seed, episode)
        observation: ObservationT = self.sim.observe(0)
        return observation

    def totals(self) -> dict[str, float]:
        self._require_episode()
        return {name: float(values[0]) for name, values in self.sim.totals().items() if name != "steps"}

    def player(self, policy: PolicyLike) -> Callable[[ObservationT], ActionT]:
        sim = self.sim
        act, action = start(sim.policy(policy), sim), sim.empty_action()

        def play(observation: ObservationT) -> ActionT:
            act(sim.current_obs(), action)
            with self.lock:
                return self.typed_action(action)

        return play

    def play_out(self, policy: PolicyLike, observation: ObservationT) -> dict[str, float]:
        copied = self.clone()
        copied.sim.rollout(policy)
        return copied.totals()

    @locked
    def clone(self) -> Self:
        copied = self._shallow_copy()
        copied.sim = self.sim.clone()
        return copied
