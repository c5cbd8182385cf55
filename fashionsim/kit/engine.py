"""`build_engine`, which assembles and registers a kit engine, with its typed environment and its `Family`."""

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
from fashionsim.kit.scenario import (
    Blueprint,
    Scenario,
    layout_problems,
    load_scenario,
    stage_problems,
    task_name_problems,
)
from fashionsim.policies.conventions import RowPolicy

_VARIATION = 0.2


class KitEnvironment(SingleEnvironment[KitBatch, Any, KitObservation]):
    """A batch of one as a typed environment. Each engine has a subclass with its own `action_type`."""

    observation_type = KitObservation

    def __reduce__(self) -> tuple[object, ...]:
        """Rebuild it from its batch, since pickle cannot find a generated subclass by name."""
        return environment_for, (self.sim,), vars(self)

    def pass_action(self) -> Any:
        return self.parse_action({})

    def example_action(self) -> Any:
        return self.parse_action(self.sim.example_action())

    def typed_action(self, action: BatchAction) -> Any:
        self.sim.check(action)
        table = declared(self.sim.rules.layout.action).items()
        return self.parse_action({name: self.sim.as_json(action[name][0], array) for name, array in table})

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


class KitFamily:
    """Describes, makes and varies a kit engine's tasks for `fashionsim.core.tasks`."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint

    def describe(self, task: str | Scenario, **settings: object) -> TaskInfo:
        return load_scenario(self.blueprint, task, **settings).info(self.blueprint)

    def make(self, task: str | Scenario, **settings: object) -> KitEnvironment:
        return environment_for(self.make_batch([task], SINGLE, **settings))

    def make_batch(
        self, tasks: Sequence[str | Scenario], options: dict[str, Any], **settings: object
    ) -> KitBatch:
        scenarios = [load_scenario(self.blueprint, task, **settings) for task in tasks]
        return KitBatch(self.blueprint, scenarios, **options)

    def vary(self, task: str | Scenario, seed: int, strength: float = 1.0) -> Scenario:
        """Scale each float in the parameter arrays by up to a fifth times `strength`, within its range."""
        scenario, rng = load_scenario(self.blueprint, task), VariationRng(seed, strength)
        changes = {}
        for name, array in declared(type(scenario.params)).items():
            if array.dims and array.dtype.kind == "f":
                values = getattr(scenario.params, name)
                factors = np.reshape([rng.factor(_VARIATION) for _ in values.flat], values.shape)
                changes[name] = np.clip(values * factors, array.low, array.high)
        params = scenario.params._replace(**changes)
        return dataclasses.replace(scenario, name=rng.name(scenario.name), params=params)


def build_engine(
    name: str,
    description: str,
    *,
    params: type,
    state: type,
    action: type,
    advance: Callable[..., float],
    begin: Callable[..., None] | None = None,
    tasks: Mapping[str, Mapping[str, object]],
    policies: Mapping[str, Callable[..., None] | RowPolicy] | None = None,
    version: str = "v0",
    board: Path | None = None,
    commentator: str | type | None = None,
) -> Engine:
    """Register an engine that has batches, forks, snapshots, a typed environment and every adapter.

    Args:
        description: The goal and the rules, as a language model is told them.
        params: A named tuple of `Array`s for a task's constants. One is the scalar `horizon`, in steps.
        state: A named tuple of `Array`s for an episode's state, with `clock` first.
        action: A named tuple of `Array`s for an action, each with its range.
        advance: A stage `(params, state, action)` that plays one step and returns its profit.
        begin: A stage `(params, state)`, for an opening state other than the arrays' defaults.
        tasks: For each task's name, the values of `params`, and the product names under `products`.
        policies: Row policies by name, beside `pass` and `random`.
        version: Raise it when a task's results change.
        board: A JavaScript module that draws it in the web page.
        commentator: A `Commentator` subclass, which tells that page the goal and what each step did.
    """
    layout = Layout(params, state, action)
    stages = {f"policy {key!r}": getattr(each, "decide", each) for key, each in (policies or {}).items()}
    stages |= {"advance": advance, "begin": begin}
    if found := [*layout_problems(layout), *task_name_problems(tasks), *stage_problems(stages)]:
        raise InputError(*(f"engine {name!r}: {problem}" for problem in found))
    all_policies = {"pass": do_nothing, "random": kit.random_policy(layout), **(policies or {})}
    blueprint = Blueprint(
        rules=kit.complete_rules(name, layout, advance, begin),
        description=description,
        version=version,
        tasks=tasks,
        policies={
            key: each if isinstance(each, RowPolicy) else RowPolicy(each)
            for key, each in all_policies.items()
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
