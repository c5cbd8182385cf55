"""The typed store: a batch of one."""

import functools
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from fashionsim.batch import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.errors import InvalidAction
from fashionsim.store.batch import StoreBatch
from fashionsim.store.bundle import has_its_shape
from fashionsim.store.loader import load_scenario, scenario_folder, scenario_stamp
from fashionsim.store.models import StoreAction, StoreObservation
from fashionsim.tasks import DEFAULT_TASK, as_family_takes


class StoreEnvironment(SingleEnvironment[StoreBatch, StoreAction, StoreObservation]):
    """What `make` gives for a store task. It sees edits to the task's files at its next `reset`."""

    action_type = StoreAction
    observation_type = StoreObservation

    def __init__(self, task: Any = DEFAULT_TASK, **settings: Any) -> None:
        task = as_family_takes(task)
        folder = scenario_folder(task)
        # Absolute, since the working folder may change before the next reset.
        self._source, self._settings = folder.absolute() if folder else task, settings
        super().__init__(self._load())

    def pass_action(self) -> StoreAction:
        return StoreAction()

    def example_action(self) -> StoreAction:
        self._require_episode()
        return StoreAction(**self.sim.view(0).example(self.sim.state_of_env(0)))

    def opening_worth(self) -> float:
        return float(self.sim.kernel_params.terms["opening_net_worth"][0])

    def typed_action(self, action: BatchAction) -> StoreAction:
        return self.parse_action(self.sim.legal_part(action))

    def _load(self) -> StoreBatch:
        stamp = scenario_stamp(self._source, **self._settings)
        sim = _open(self._source, stamp, self._settings)
        self._stamp = stamp
        return sim.clone()

    def _refresh(self) -> None:
        if scenario_stamp(self._source, **self._settings) != self._stamp:
            self.sim = self._load()
            self.task = self.sim.tasks[0]

    def _play(self, action: Any) -> StoreObservation:
        """A model was validated when it was made. Only an edit or a subclass is worth doing that again."""
        if type(self) is StoreEnvironment and has_its_shape(action) and self.sim.step_if_legal(action):
            return self.sim.observe_single()
        return super()._play(action)

    def _apply(self, action: StoreAction) -> StoreObservation:
        if not self.sim.step_if_legal(action):
            raise InvalidAction(self.sim.why_illegal(action))
        return self.sim.observe_single()


def _open(source: Any, stamp: Hashable, settings: dict[str, Any]) -> StoreBatch:
    """A server's sessions on the same files share one copy of the catalog."""
    if isinstance(source, Path) and not settings:
        return _open_folder(source, stamp)
    return StoreBatch([load_scenario(source, **settings)], **SINGLE)


@functools.lru_cache(maxsize=16)
def _open_folder(folder: Path, stamp: Hashable) -> StoreBatch:
    return StoreBatch([load_scenario(folder)], **SINGLE)
