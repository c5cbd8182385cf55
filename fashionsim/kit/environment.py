"""A kit's engine, one typed episode at a time."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch import BatchAction
from fashionsim.batch.single import SingleEnvironment
from fashionsim.errors import InvalidAction, did_you_mean
from fashionsim.kernels.runtime.layout import declared
from fashionsim.kit.batch import KitBatch
from fashionsim.kit.models import KitObservation
from fashionsim.kit.scenario import Blueprint


class KitEnvironment(SingleEnvironment[KitBatch, Any, KitObservation]):
    """Each engine has a subclass, with its own `action_type`."""

    observation_type = KitObservation

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle cannot find such a subclass by name."""
        return environment_for, (self.sim,), vars(self)

    def pass_action(self) -> Any:
        return self.parse_action({})

    def example_action(self) -> Any:
        return self.parse_action(self.sim.example_action())

    def typed_action(self, action: BatchAction) -> Any:
        self.sim.check(action)
        table = declared(self.sim.rules.layout.action).items()
        return self.parse_action({name: self.sim.named(action[name][0], array) for name, array in table})

    def _apply(self, action: Any) -> KitObservation:
        dense = self.sim.empty_action()
        for name, entries in action:
            if isinstance(entries, dict):
                for product, value in entries.items():
                    _write(name, value, dense[name][0, self._position(product), ...])
            elif entries is not None:
                _write(name, entries, dense[name][0])
        self.sim.step(dense)
        observation: KitObservation = self.sim.observe(0)
        return observation

    def _position(self, product: str) -> int:
        if product not in self.sim.products:
            raise InvalidAction(
                f"unknown product {product[:100]!r}{did_you_mean(product, self.sim.products)}"
            )
        return self.sim.products.index(product)


def environment_for(sim: KitBatch) -> KitEnvironment:
    return _subclass(sim.blueprint)(sim)


@functools.cache
def _subclass(blueprint: Blueprint) -> type[KitEnvironment]:
    return type("KitEnvironment", (KitEnvironment,), {"action_type": blueprint.action_type})


def _write(name: str, values: ArrayLike, target: NDArray[Any]) -> None:
    if np.array(values, object).shape != target.shape:
        raise InvalidAction(f"{name} takes lists of the shape {target.shape}")
    target[...] = values
