"""A shop's history, one typed episode at a time."""

import functools
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from fashionsim.batch import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.errors import InvalidAction, did_you_mean
from fashionsim.history.batch import HistoryBatch
from fashionsim.history.loader import load_scenario, scenario_folder, scenario_stamp
from fashionsim.history.models import HistoryAction, HistoryObservation
from fashionsim.history.view import as_sent
from fashionsim.kernels.history.dates import until_order_day
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.views import row_of
from fashionsim.tasks import as_family_takes

_MOST_NAMED = 10


class HistoryEnvironment(SingleEnvironment[HistoryBatch, HistoryAction, HistoryObservation]):
    """What `make` gives for a history. It sees edits to the task's files at its next `reset`."""

    action_type = HistoryAction
    observation_type = HistoryObservation

    def __init__(self, task: Any = "supermarket", **settings: Any) -> None:
        task = as_family_takes(task)
        folder = scenario_folder(task)
        # Absolute, since the working folder may change before the next reset.
        self._source, self._settings = folder.absolute() if folder else task, settings
        super().__init__(self._load())

    def pass_action(self) -> HistoryAction:
        return HistoryAction()

    def example_action(self) -> HistoryAction:
        """A pack of the first product."""
        order = self.sim.empty_action()
        order.order_quantity[0, 0] = self.sim.params.pack[0, 0]
        return self.typed_action(order)

    def opening_worth(self) -> float:
        """Its stock and open orders, at cost."""
        seen = self.sim.split(self.sim.current_obs()[0])
        return float((seen.stock + seen.on_order) @ self.sim.params.cost[0])

    def typed_action(self, action: BatchAction) -> HistoryAction:
        """In whole packs, which a model can read and afford to write."""
        self._require_episode()
        self.sim.check(action)
        period = self.sim.state.diary["start"][0] + self.sim.steps_taken[0]
        if until_order_day(row_of(self.sim.kernel_params, 0), period):
            return self.pass_action()
        units = np.minimum(
            as_sent(self.sim.kernel_params, self.sim.sizes, action.order_quantity[0]), MAX_ORDER
        )
        return HistoryAction(orders={self.sim.products[at]: units[at] for at in np.flatnonzero(units)})

    def _load(self) -> HistoryBatch:
        stamp = scenario_stamp(self._source)
        if isinstance(self._source, Path) and self._settings.keys() <= {"split", "reward"}:
            sim, self._places = _open_folder(
                self._source, stamp, **{k: str(v) for k, v in self._settings.items()}
            )
        else:
            sim, self._places = _prepare(self._source, **self._settings)
        self._stamp = stamp
        return sim.clone()

    def _refresh(self) -> None:
        if scenario_stamp(self._source) != self._stamp:
            self.sim = self._load()
            self.task = self.sim.tasks[0]

    def _apply(self, action: HistoryAction) -> HistoryObservation:
        if unknown := [product for product in action.orders if product not in self._places]:
            hint = self._hint(unknown[0])
            raise InvalidAction(
                f"unknown product {', '.join(f'{each!r:.80}' for each in unknown[:_MOST_NAMED])}{hint}"
            )
        dense = self.sim.empty_action()
        dense.order_quantity[0, [self._places[product] for product in action.orders]] = list(
            action.orders.values()
        )
        self.sim.step(dense)
        observation: HistoryObservation = self.sim.observe(0)
        return observation

    def _hint(self, product: str) -> str:
        names = self.sim.scenarios[0].products.name
        if product in names:
            return f" (that is the name of {self.sim.products[names.index(product)]!r})"
        return did_you_mean(product, self.sim.products[:1000])


@functools.lru_cache(maxsize=8)
def _open_folder(folder: Path, stamp: Hashable, **settings: str) -> tuple[HistoryBatch, dict[str, int]]:
    """A server's sessions on the same files share one copy of the history."""
    return _prepare(folder, **settings)


def _prepare(source: Any, **settings: Any) -> tuple[HistoryBatch, dict[str, int]]:
    sim = HistoryBatch([load_scenario(source, **settings)], **SINGLE)
    return sim, {product: place for place, product in enumerate(sim.products)}
