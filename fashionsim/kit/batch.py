"""Many episodes of a kit engine, stepped at once, and its typed action and observation."""

import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError
from numpy.typing import NDArray
from pydantic import Field, create_model

from fashionsim.batch import arrays
from fashionsim.batch.arrays import Sizes
from fashionsim.batch.batch import Batch
from fashionsim.batch.flat_action import FlatActionSpec, units_by_column
from fashionsim.batch.network import BoundNetwork
from fashionsim.compact import Listing, Part, Prose
from fashionsim.core import engines
from fashionsim.core.environment import Observation
from fashionsim.core.errors import InputError
from fashionsim.core.validation import NotAFlag, Request, checked_flag
from fashionsim.kernels.runtime.drivers import ENDINGS, RUNNING
from fashionsim.kernels.runtime.intrinsics import row_of
from fashionsim.kernels.runtime.jit import Floats
from fashionsim.kernels.runtime.kit import range_of
from fashionsim.kernels.runtime.layout import PRODUCTS, Array, Layout, declared
from fashionsim.kit.network import WHOLE_SHOP, bind_network
from fashionsim.kit.scenario import Blueprint, Scenario, compile_error
from fashionsim.policies.lookup import PolicyLike


class KitObservation(Observation):
    """An array over products is a dict by name, and any other a list."""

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


def action_model(layout: Layout) -> Any:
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

    def __init__(self, blueprint: Blueprint, scenarios: Sequence[Scenario], **options: Any) -> None:
        first, layout = scenarios[0], blueprint.rules.layout
        if any(other.lengths != first.lengths for other in scenarios):
            raise InputError(f"tasks in one batch need the same sizes: {first.name} has {first.lengths}")
        self._bind(blueprint)
        self.scenarios, self.products = tuple(scenarios), first.products
        self.tasks = tuple(scenario.info(blueprint) for scenario in scenarios)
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
            decode=self.blueprint.decode,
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

    def __getstate__(self) -> dict[str, Any]:
        """Stages do not pickle, so a copy finds them through its engine's registration."""
        return {
            key: value for key, value in vars(self).items() if key not in ("blueprint", "rules", "policies")
        }

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        engine = engines.find(lambda engine: engine.name == attributes["tasks"][0].environment)
        assert engine is not None, "unpickling the state imports the module that registers it"
        self._bind(engine.part("family").blueprint)
        super().__setstate__(attributes)

    def _bind(self, blueprint: Blueprint) -> None:
        self.blueprint, self.rules, self.policies = blueprint, blueprint.rules, blueprint.policies

    def task_contents(self) -> list[str]:
        label = [self.rules.engine, self.blueprint.version]
        return [json.dumps([*label, *(value.tolist() for value in each.params)]) for each in self.scenarios]

    def _observe(self, env: int) -> KitObservation:
        layout, state = self.rules.layout, row_of(self._state, env)
        public_params, clock = row_of(self.params, state.clock.scenario), state.clock
        features = {name: array for name, array in declared(layout.observation).items() if name != "day"}
        return KitObservation(
            rules=self.blueprint.description.strip(),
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
