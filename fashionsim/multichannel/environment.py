"""The retailer, one typed episode at a time."""

from typing import Any

import numpy as np

from fashionsim.batch import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.errors import InputError, InvalidAction, did_you_mean
from fashionsim.kernels.multichannel import arrays
from fashionsim.kernels.multichannel.arrays import KEEP
from fashionsim.multichannel import grader
from fashionsim.multichannel.batch import RetailBatch
from fashionsim.multichannel.limits import MAX_UNITS
from fashionsim.multichannel.loader import load_scenario
from fashionsim.multichannel.models import (
    SEGMENTS,
    AllocateAction,
    BundleAction,
    NoOpAction,
    OneAction,
    OrderAction,
    PromoteAction,
    RetailAction,
    RetailObservation,
    RetailState,
    SetPriceAction,
)
from fashionsim.multichannel.scenario import Scenario
from fashionsim.tasks import Task, as_family_takes, environment_of


class MultiChannelRetailEnv(SingleEnvironment[RetailBatch, RetailAction, RetailObservation]):
    """Plays a bundled task or a TOML file. Keywords override the task's settings."""

    action_type = RetailAction
    observation_type = RetailObservation
    state_type = RetailState

    def __init__(self, task: Task = "easy", **settings: Any) -> None:
        if environment_of(task) != Scenario.environment:
            raise InputError(f"{task} is not a multi-channel task: use fashionsim.make")
        super().__init__(RetailBatch([load_scenario(as_family_takes(task), **settings)], **SINGLE))
        self._positions = {name: index for index, name in enumerate(self.sim.products)}

    def pass_action(self) -> NoOpAction:
        return NoOpAction()

    def example_action(self) -> RetailAction:
        if self._episode_id is not None and not self._done:
            order = self.sim.empty_action()
            order.order_quantity[0, 0] = 5
            return self.typed_action(order)
        return NoOpAction()

    def opening_worth(self) -> float:
        task = self.sim.scenarios[0]
        return task.cash + sum(product.stock * product.cost for product in task.products)

    def typed_action(self, action: BatchAction) -> RetailAction:
        if self.sim.done[0]:
            return NoOpAction()
        trial = self.sim.fork([0])
        ignored = trial.step(action)[3]["ignored"][0]
        refused = trial.episode(0).store.refused
        if ignored and not refused.any():  # several actions, where the task allows one
            return NoOpAction()

        def allowed(kind: int, given: Any) -> list[int]:
            return [int(index) for index in np.flatnonzero(given & ~(refused >> kind & 1).astype(bool))]

        names, price, reserve = self.sim.products, action.price[0], action.reserve[0]
        quantity, spend = action.order_quantity[0], action.promotion[0]
        kept = np.where(reserve == KEEP, self.sim.episode(0).store.reserved, reserve)
        actions: list[OneAction] = [
            *(
                SetPriceAction(product=names[index], segment=segment, new_price=price[index, side])
                for side, segment in enumerate(SEGMENTS)
                for index in allowed(side, price[:, side] > 0)
            ),
            *(
                OrderAction(product=names[index], quantity=quantity[index])
                for index in allowed(arrays.ORDER, quantity > 0)
            ),
            *(
                AllocateAction(product=names[index], luxury_units=kept[index, 0], budget_units=kept[index, 1])
                for index in allowed(arrays.ALLOCATE, (reserve != KEEP).any(axis=1))
            ),
            *(
                PromoteAction(product=names[index], budget_allocated=spend[index])
                for index in allowed(arrays.PROMOTE, spend > 0)
            ),
        ]
        return BundleAction(actions=actions) if len(actions) > 1 else actions[0] if actions else NoOpAction()

    def grade(self) -> dict[str, Any]:
        totals = super().grade()
        return totals | grader.grade(self.sim.episode(0).summary())

    def hidden_state(self) -> dict[str, Any]:
        if self._episode_id is None:
            return {}
        episode = self.sim.episode(0)
        return {"state": episode.hidden(), "episode_metrics": episode.summary()}

    def _apply(self, action: RetailAction) -> RetailObservation:
        if isinstance(action, BundleAction) and not self.sim.scenarios[0].bundle:
            raise InvalidAction(f"{self.task.name} allows one action a day: a bundle needs bundle = true")
        dense = self.sim.empty_action()
        for each in action.actions if isinstance(action, BundleAction) else [action]:
            if not isinstance(each, NoOpAction):
                self._write(each, self._position(each.product), dense)
        self.sim.step(dense)
        observation: RetailObservation = self.sim.observe(0)
        return observation

    def _position(self, product: str) -> int:
        if product not in self._positions:
            names = self.sim.products
            known = (
                f"; the products are {', '.join(names)}" if len(names) <= 10 else did_you_mean(product, names)
            )
            raise InvalidAction(f"unknown product {product[:100]!r}{known}")
        return self._positions[product]

    @staticmethod
    def _write(action: OneAction, product: int, dense: BatchAction) -> None:
        """A bundle's orders of one product add up, as do its promotions. Otherwise the last word stands."""
        match action:
            case SetPriceAction():
                dense.price[0, product, SEGMENTS.index(action.segment)] = action.new_price
            case OrderAction():
                total = int(dense.order_quantity[0, product]) + action.quantity
                dense.order_quantity[0, product] = min(total, MAX_UNITS + 1)  # still more than any storage
            case AllocateAction():
                dense.reserve[0, product] = action.luxury_units, action.budget_units
            case PromoteAction():
                dense.promotion[0, product] += action.budget_allocated
