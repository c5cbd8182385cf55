"""Putting a kit's engine together, and registering it."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fashionsim.batch.arrays import BatchAction
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.core.engines import Engine, register
from fashionsim.core.environment import TaskInfo
from fashionsim.core.errors import InputError, InvalidAction, did_you_mean
from fashionsim.core.variation import VariationRng
from fashionsim.kernels.runtime import kit
from fashionsim.kernels.runtime.layout import PRODUCTS, Layout, declared
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.kit.batch import KitBatch, KitObservation, action_model
from fashionsim.kit.scenario import Blueprint, Scenario, in_names, in_stages, in_table, load_scenario
from fashionsim.policies.conventions import RowPolicy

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


_SPREAD = 0.2


class KitFamily:
    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint

    def describe(self, task: Any, **settings: Any) -> TaskInfo:
        return load_scenario(self.blueprint, task, **settings).info(self.blueprint)

    def make(self, task: Any, **settings: Any) -> KitEnvironment:
        return environment_for(self.make_batch([task], SINGLE, **settings))

    def make_batch(self, tasks: Sequence[Any], options: dict[str, Any], **settings: Any) -> KitBatch:
        scenarios = [load_scenario(self.blueprint, task, **settings) for task in tasks]
        return KitBatch(self.blueprint, scenarios, **options)

    def vary(self, task: Any, seed: int, strength: float = 1.0) -> Scenario:
        """Each real number in an array moves by up to a fifth times `strength`, within its range."""
        scenario, dice = load_scenario(self.blueprint, task), VariationRng(seed, strength)
        changes = {}
        for name, array in declared(type(scenario.params)).items():
            if array.dims and array.dtype.kind == "f":
                values = getattr(scenario.params, name)
                factors = np.reshape([dice.factor(_SPREAD) for _ in values.flat], values.shape)
                changes[name] = np.clip(values * factors, array.low, array.high)
        params = scenario.params._replace(**changes)
        return dataclasses.replace(scenario, name=dice.name(scenario.name), params=params)


def build_engine(
    name: str,
    description: str,
    *,
    params: type,
    state: type,
    action: type,
    advance: Callable[..., float],
    begin: Callable[..., None] | None = None,
    tasks: Mapping[str, Mapping[str, Any]],
    policies: Mapping[str, Callable[..., None] | RowPolicy] | None = None,
    version: str = "v0",
    board: Path | None = None,
    commentator: str | type | None = None,
) -> Engine:
    """Register an engine that has batches, forks, snapshots, a typed environment and every adapter.

    Args:
        description: The goal and the rules, as a language model is told them.
        params: A named tuple of `Array`s for a task's figures. One is the scalar `horizon`, in steps.
        state: Likewise for an episode, after its `clock`.
        action: Likewise for an action, each with its range.
        advance: A stage `(shop, store, action)` that plays one step and returns its profit.
        begin: A stage `(shop, store)`, for an opening state other than the arrays' defaults.
        tasks: By name, the values of `params`, and under `products` their names.
        policies: Row policies by name, beside `pass` and `random`.
        version: Raise it when a task's results change.
        board: A JavaScript module that draws it in the web page.
        commentator: A `Commentator` subclass, which tells that page the goal and what each step did.
    """
    layout = Layout(params, state, action)
    stages = {f"policy {key!r}": getattr(each, "decide", each) for key, each in (policies or {}).items()}
    stages |= {"advance": advance, "begin": begin}
    if found := [*in_table(layout), *in_names(tasks), *in_stages(stages)]:
        raise InputError(*(f"engine {name!r}: {problem}" for problem in found))
    players = {"pass": do_nothing, "random": kit.random_policy(layout), **(policies or {})}
    blueprint = Blueprint(
        rules=kit.complete_rules(name, layout, advance, begin),
        description=description,
        version=version,
        tasks=tasks,
        policies={
            key: each if isinstance(each, RowPolicy) else RowPolicy(each) for key, each in players.items()
        },
        decode=kit.linear_decoder(name, layout),
        action_type=action_model(layout),
    )
    bundled, observation = dict.fromkeys(tasks, version), "fashionsim.kit.batch:KitObservation"
    family, settings = KitFamily(blueprint), (PRODUCTS, *declared(params))
    return register(
        Engine(
            name,
            family,
            bundled,
            observation=observation,
            board=board,
            commentator=commentator,
            settings=settings,
        )
    )
