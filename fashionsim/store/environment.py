"""The typed store: a batch of one."""

from typing import Any

import numpy as np

from fashionsim.batch import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.store.batch import StoreBatch
from fashionsim.store.bundle import BundleChecker
from fashionsim.store.loader import load_scenario, scenario_stamp
from fashionsim.store.models import StoreAction, StoreObservation
from fashionsim.store.rows import SELLERS
from fashionsim.tasks import DEFAULT_TASK


class StoreEnvironment(SingleEnvironment[StoreBatch, StoreAction, StoreObservation]):
    """What `make` gives for a store task. It sees edits to the task's files at its next `reset`."""

    action_type = StoreAction
    observation_type = StoreObservation

    def __init__(self, task: Any = DEFAULT_TASK, **settings: Any) -> None:
        self._source, self._settings = task, settings
        super().__init__(self._load())

    def pass_action(self) -> StoreAction:
        return StoreAction()

    def example_action(self) -> StoreAction:
        self._require_episode()
        return StoreAction(**self.sim.view(0).example(self.sim.shop_floor(0)))

    def typed_action(self, action: BatchAction) -> StoreAction:
        self.sim.check(action)
        sim, store = self.sim, self.sim.shop_floor(0)
        quantity, seller, price, activate, budget = (array[0] for array in action.values())
        upgrades, offers = sim.scenarios[0].upgrades, sim.params.offer_price[0]
        bundle = {
            "orders": [
                {"product": sim.products[sku], "seller": SELLERS[seller[sku]], "quantity": int(quantity[sku])}
                for sku in np.flatnonzero(quantity)
                if offers[sku, seller[sku]]
            ],
            "prices": [
                {"product": sim.products[sku], "price": float(price[sku])}
                for sku in np.flatnonzero(price)
                if store.price[sku]
            ],
            "action_ids": [upgrades[place].action_id for place in np.flatnonzero(activate & ~store.active)],
            "campaigns": [
                {"topic": sim.topics[topic], "budget": float(budget[topic])}
                for topic in np.flatnonzero(budget)
            ],
        }
        return self.parse_action(bundle)

    def _load(self) -> StoreBatch:
        stamp = scenario_stamp(self._source)
        scenario = load_scenario(self._source, **self._settings)
        self._stamp, self._checker = stamp, BundleChecker(scenario)
        return StoreBatch([scenario], **SINGLE)

    def _refresh(self) -> None:
        if scenario_stamp(self._source) != self._stamp:
            self.sim = self._load()
            self.task = self.sim.tasks[0]

    def _apply(self, action: StoreAction) -> StoreObservation:
        self.sim.step_bundle(self._checker.check(action, self.sim.shop_floor(0)))
        observation: StoreObservation = self.sim.observe(0)
        return observation
