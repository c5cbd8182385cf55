"""`build_engine`, and the batch, typed environment and task family that it gives every kit engine."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, create_model

from fashionsim.batch import arrays
from fashionsim.batch.arrays import BatchAction, Sizes
from fashionsim.batch.batch import Batch, FlatActionSpec, units_by_column
from fashionsim.batch.network import BoundNetwork
from fashionsim.batch.single import SINGLE, SingleEnvironment
from fashionsim.compact import Listing, Part, Prose
from fashionsim.core import engines
from fashionsim.core.engines import Engine, register
from fashionsim.core.environment import Observation, TaskInfo
from fashionsim.core.errors import InputError, InvalidAction, did_you_mean
from fashionsim.core.tasks import BatchOptions
from fashionsim.core.validation import NotAFlag, Request, checked_flag
from fashionsim.core.variation import VariationRng
from fashionsim.kernels.runtime import kit
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.kit import range_of
from fashionsim.kernels.runtime.layout import PRODUCTS, Array, Layout, declared
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.kit.network import WHOLE_SHOP, bind_network
from fashionsim.kit.scenario import (
    EngineSpec,
    Scenario,
    compile_error,
    layout_problems,
    load_scenario,
    stage_problems,
    task_name_problems,
)
from fashionsim.policies.conventions import RowPolicy
from fashionsim.policies.lookup import PolicyLike

_VARIATION = 0.2


class KitObservation(Observation):
    """A kit engine's typed observation. An array over products is a dict by name, and any other a list."""

    rules: str
    example_action: dict[str, Any]
    known: dict[str, Any] = Field(description="The task's figures.")
    seen: dict[str, Any] = Field(description="How things stand.")

    def to_text(self, catalog: bool | None = None) -> str:
        lines = [*_lines(self.seen), *self._outcome()]
        if checked_flag("catalog", catalog, self.reward is None):
            lines[:0] = [self.rules, self._example(), *_lines(self.known)]
        return "\n".join(lines)

    def text_parts(self, catalog: bool | None = None) -> list[Part]:
        opening = checked_flag("catalog", catalog, self.reward is None)
        figures = self.seen | self.known if opening else self.seen
        parts: list[Part] = [self.rules, Prose(self._example())] if opening else []
        parts.append(
            Prose(
                "\n".join(_lines({key: each for key, each in figures.items() if not isinstance(each, dict)}))
            )
        )
        columns = {key: each for key, each in (self.seen | self.known).items() if isinstance(each, dict)}
        if columns:
            rows = [
                (name, *(_short_number(column[name]) for column in columns.values()))
                for name in next(iter(columns.values()))
            ]
            constant_columns = len(columns.keys() - self.seen.keys())
            parts.append(
                Listing(
                    "Products", ("product", *columns), rows, "the last in order", constant_columns, share=4
                )
            )
        return [*parts, *self._outcome()]

    def _example(self) -> str:
        return f"An action is JSON, and {{}} passes. For example: {_json(self.example_action)}"

    def _outcome(self) -> list[str]:
        if self.reward is None:
            return []
        return [f"Last reward {self.reward:.2f}." + " The episode is over." * self.done]


def _short_number(value: float | list[float]) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_short_number, value))}]"
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(round(value))


def _lines(values: dict[str, object]) -> list[str]:
    return [f"{name}: {_json(value)}" for name, value in values.items()]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def action_model(layout: Layout) -> type[Request]:
    """Create the pydantic model of the typed action. An array over products becomes a dict by name."""
    fields: dict[str, Any] = {
        name: (_field_type(array) | None, None) for name, array in declared(layout.action).items()
    }
    return create_model("Action", __base__=Request, __doc__="What is left out does nothing.", **fields)


def _field_type(array: Array) -> Any:
    number: Any = float if array.dtype.kind == "f" else int
    low, high = min(array.low, array.default), max(array.high, array.default)
    kind: Any = bool if array.dtype.kind == "b" else Annotated[number, Field(ge=low, le=high), NotAFlag]
    for axis, dim in reversed(list(enumerate(array.dims))):
        kind = dict[str, kind] if dim == PRODUCTS and not axis else list[kind]
    return kind


class _NoDecoderParams(NamedTuple):
    """A placeholder, since the linear decoder needs no constants."""

    unused: Floats


class KitBatch(Batch):
    """A batch of any engine made by `build_engine`."""

    _largest = np.inf  # an author's rules may keep infinity in the state

    def __init__(
        self, spec: EngineSpec, scenarios: Sequence[Scenario], **options: Unpack[BatchOptions]
    ) -> None:
        first, layout = scenarios[0], spec.rules.layout
        if any(other.lengths != first.lengths for other in scenarios):
            raise InputError(f"tasks in one batch need the same sizes: {first.name} has {first.lengths}")
        self._bind(spec)
        self.scenarios, self.products = tuple(scenarios), first.products
        self.tasks = tuple(scenario.info(spec) for scenario in scenarios)
        dims: dict[str, int | Sequence[str]] = {**first.lengths, PRODUCTS: self.products, WHOLE_SHOP: 1}
        self.sizes = Sizes(layout, **dims)
        self.traced = {"profit": "profit"}
        self._params = arrays.stack([scenario.params for scenario in scenarios])
        self.params = layout.public_params(
            *(getattr(self._params, name) for name in layout.public_params._fields)
        )
        super().__init__(**options)

    def flat_action_spec(self) -> FlatActionSpec:
        layout = self.rules.layout
        sizes = {
            name: array.high
            for name, array in declared(layout.observation).items()
            if np.isfinite(array.high)
        }
        action = declared(layout.action).items()
        return FlatActionSpec(
            units=units_by_column(self, **sizes | {"day": self._params.horizon}),
            names=tuple(name for field, array in action for name in self.sizes.names(field, array)),
            decode=self.spec.decode,
            tables=_NoDecoderParams(np.zeros(len(self.tasks))),
        )

    def _bind_network(self) -> BoundNetwork:
        return bind_network(self)

    def rollout(self, policy: PolicyLike, steps: int | None = None) -> dict[str, Floats]:
        try:
            return super().rollout(policy, steps)
        except NumbaError as error:
            raise compile_error(error) from error

    def _run(self, kernel: Callable[..., int], *args: object) -> int:
        try:
            return super()._run(kernel, *args)
        except NumbaError as error:
            raise compile_error(error) from error

    def as_json(self, values: NDArray[Any], array: Array) -> Any:
        """Convert one env's array to JSON: a dict by product name, or else a list."""
        plain = values.tolist()
        return dict(zip(self.products, plain, strict=True)) if array.dims[:1] == (PRODUCTS,) else plain

    def example_action(self) -> dict[str, Any]:
        """Return an action that sets the first array's first product to a tenth of its range."""
        name, array = next(iter(declared(self.rules.layout.action).items()))
        low, high = range_of(array)
        amount = low + (high - low) / 10
        values = np.full(
            array.shape(self.sizes.lengths), amount if array.dtype.kind == "f" else np.ceil(amount)
        )
        entries = self.as_json(values.astype(array.dtype), array)
        return {name: dict(list(entries.items())[:1]) if isinstance(entries, dict) else entries}

    def __getstate__(self) -> dict[str, object]:
        """Stages do not pickle, so a copy finds them through its engine's registration."""
        return {key: value for key, value in vars(self).items() if key not in ("spec", "rules", "policies")}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        engine = engines.named(attributes["tasks"][0].environment)
        assert engine is not None, "unpickling the state imports the module that registers it"
        self._bind(engine.part("family").spec)
        super().__setstate__(attributes)

    def _bind(self, spec: EngineSpec) -> None:
        self.spec, self.rules, self.policies = spec, spec.rules, spec.policies

    def task_contents(self) -> list[str]:
        label = [self.rules.engine, self.spec.version]
        return [json.dumps([*label, *(value.tolist() for value in each.params)]) for each in self.scenarios]

    def _observe(self, env: int) -> KitObservation:
        layout, state = self.rules.layout, row_of(self._state, env)
        public_params, clock = row_of(self.params, state.clock.scenario), state.clock
        features = {name: array for name, array in declared(layout.observation).items() if name != "day"}
        return KitObservation(
            rules=self.spec.description.strip(),
            example_action=self.example_action(),
            known={
                name: self.as_json(getattr(public_params, name), array)
                for name, array in declared(layout.public_params).items()
            },
            seen={"day": int(clock.step)}
            | {name: self.as_json(getattr(state, name), array) for name, array in features.items()},
            reward=clock.reward if clock.step else None,
            done=bool(clock.ending != RUNNING),
            metadata={"step": int(clock.step), "ending": ENDINGS[clock.ending]},
        )


class KitEnvironment(SingleEnvironment[KitBatch, Request, KitObservation]):
    """A batch of one as a typed environment. Each engine has a subclass with its own `action_type`."""

    observation_type = KitObservation

    def __reduce__(self) -> tuple[object, ...]:
        """Rebuild it from its batch, since pickle cannot find a generated subclass by name."""
        return environment_for, (self.sim,), vars(self)

    def pass_action(self) -> Request:
        return self.parse_action({})

    def example_action(self) -> Request:
        return self.parse_action(self.sim.example_action())

    def typed_action(self, action: BatchAction) -> Request:
        self.sim.check(action)
        table = declared(self.sim.rules.layout.action).items()
        return self.parse_action({name: self.sim.as_json(action[name][0], array) for name, array in table})

    def _apply(self, action: Request) -> KitObservation:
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
    return _subclass(sim.spec)(sim)


@functools.cache
def _subclass(spec: EngineSpec) -> type[KitEnvironment]:
    return type("KitEnvironment", (KitEnvironment,), {"action_type": spec.action_type})


def _write(name: str, values: ArrayLike, target: NDArray[Any]) -> None:
    if np.array(values, object).shape != target.shape:
        raise InvalidAction(f"{name} takes lists of the shape {target.shape}")
    target[...] = values


class KitFamily:
    """Describes, makes and varies a kit engine's tasks for `fashionsim.core.tasks`."""

    def __init__(self, spec: EngineSpec) -> None:
        self.spec = spec

    def describe(self, task: str | Scenario, **settings: object) -> TaskInfo:
        return load_scenario(self.spec, task, **settings).info(self.spec)

    def make(self, task: str | Scenario, **settings: object) -> KitEnvironment:
        return environment_for(self.make_batch([task], SINGLE, **settings))

    def make_batch(
        self, tasks: Sequence[str | Scenario], options: BatchOptions, **settings: object
    ) -> KitBatch:
        scenarios = [load_scenario(self.spec, task, **settings) for task in tasks]
        return KitBatch(self.spec, scenarios, **options)

    def vary(self, task: str | Scenario, seed: int, strength: float = 1.0) -> Scenario:
        """Scale each float in the parameter arrays by up to a fifth times `strength`, within its range."""
        scenario, rng = load_scenario(self.spec, task), VariationRng(seed, strength)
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
    spec = EngineSpec(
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
    bundled, observation = dict.fromkeys(tasks, version), "fashionsim.kit.engine:KitObservation"
    family, settings = KitFamily(spec), (PRODUCTS, *declared(params))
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
