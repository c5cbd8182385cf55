"""Putting a kit's engine together, and registering it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fashionsim.batch import RowPolicy
from fashionsim.engines import Engine, register
from fashionsim.errors import InputError
from fashionsim.kernels.runtime import kit
from fashionsim.kernels.runtime.layout import PRODUCTS, Layout, declared
from fashionsim.kernels.runtime.rollouts import do_nothing
from fashionsim.kit import problems
from fashionsim.kit.models import action_model
from fashionsim.kit.scenario import Blueprint
from fashionsim.kit.tasks import KitFamily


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
    if found := [*problems.in_table(layout), *problems.in_names(tasks), *problems.in_stages(stages)]:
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
    bundled, observation = dict.fromkeys(tasks, version), "fashionsim.kit.models:KitObservation"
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
