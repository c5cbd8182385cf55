"""The history's action, as `probe` pushes it."""

import numpy as np
from numpy.typing import NDArray

from fashionsim.batch import Batch, BatchAction
from fashionsim.batch.levers import Levers
from fashionsim.history.batch import HistoryBatch, before_the_test
from fashionsim.kernels.history.limits import MAX_ORDER
from fashionsim.kernels.runtime.jit import Features, Floats


class HistoryLevers(Levers):
    """Its prices are not decisions, and with no cash or storage to run out of, orders have no extreme."""

    sim: HistoryBatch

    def __init__(self, sim: HistoryBatch) -> None:
        super().__init__(sim)
        self.ends, self.unit_margin = {}, (sim.params.price - sim.params.cost)[0]
        self._held = np.zeros((sim.num_envs, len(sim.products)))

    def bought(self, name: str, action: BatchAction) -> Floats:
        return self.sim.ordered(action)

    def recording_batch(self, envs: NDArray[np.intp]) -> Batch:
        """Before the test, whatever is being played: a recording of the test would foresee it."""
        shops = [self.sim.scenarios[at] for at in self.sim.scenario_index[envs]]
        if all(shop.settings.split == "train" for shop in shops):
            return super().recording_batch(envs)
        return HistoryBatch([before_the_test(shop) for shop in shops], num_envs=len(shops), autoreset=False)

    def defer_barred(self, obs: Features, action: BatchAction) -> None:
        """Until the next order day: episodes start on any day, and an order on the wrong one is lost."""
        self._held[self.sim.steps_taken == 0] = 0.0
        wanted = np.minimum(self._held + action.order_quantity, MAX_ORDER)
        action.order_quantity[...] = wanted * (self.seen(obs, "periods_to_order_day") == 0)[:, None]
        self._held = wanted - action.order_quantity
