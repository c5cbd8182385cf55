"""Any task as tools that a language model calls: the class for TRL's `environment_factory`."""

import copy
import dataclasses
import difflib
import functools
import operator
import types
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self

from pydantic import TypeAdapter

from fashionsim.adapters.signatures import Tool, fields_of, whole
from fashionsim.adapters.window import Terms, Window
from fashionsim.core import engines
from fashionsim.core.engines import Engine
from fashionsim.core.environment import Environment
from fashionsim.core.errors import InputError, NoEpisode
from fashionsim.core.tasks import DEFAULT_TASK, Task, environment_of, is_numeric, resolve, simulate

# -- Telling the settings among a dataset row's columns from those that are only the trainer's.


_TRAINERS = frozenset({"prompt", "completion", "image", "images", "tools", "environment", "id"})
_LABELS = frozenset({"name", "description", "version", "format_version"})
"""Settings that change nothing in play, under names that any dataset may use."""
_EVERYDAY = frozenset({"split", "period", "currency", "rules", "catalog", "products", "suppliers"})
"""A setting only to an engine that has it."""
_OWN = ("task", "seed", "start_step", "max_steps")
_REMEDY = "If it is no setting, name it in ToolEnvironment's ignore_columns."


def settings_in(columns: Mapping[str, Any], engine: Engine) -> dict[str, Any]:
    """The columns that the task must honour or refuse: its engine's settings, and any other engine's.

    So `horizon` reaches a store, which says that it has `horizon_days`.
    """
    own = _names(engine)
    settings = {*(own or ()), "live", *(_bundled_names() - _EVERYDAY)} - _LABELS - {"reward"}
    for name in columns.keys() - settings - _TRAINERS - _LABELS:
        if doubt := _doubt(name, settings, engine):
            warnings.warn(
                f"the dataset's column {name!r} is not passed to the task: {doubt} {_REMEDY}", stacklevel=3
            )
    return {name: value for name, value in columns.items() if name in settings}


def blame_on(columns: Iterable[str]) -> str:
    """For a task that would not open with these settings."""
    return f"The dataset's row sets {' and '.join(columns)}. {_REMEDY}"


def _doubt(name: str, settings: Iterable[str], engine: Engine) -> str | None:
    """Why a column that is no setting may have been meant as one."""
    if name == "split":  # most datasets have one
        return None
    if name == "reward":
        return "a rollout is paid in final profit or score, whatever the task's own reward."
    if name in _EVERYDAY:
        return f"{engine.name} has no such setting."
    if meant := difflib.get_close_matches(name, [*settings, *_OWN], n=1, cutoff=0.85):
        return f"did you mean {meant[0]!r}?"
    return f"{engine.name} does not list its settings." if _names(engine) is None else None


def _names(engine: Engine) -> frozenset[str] | None:
    found = engine.part("settings")
    return None if found is None else frozenset(getattr(found, "model_fields", found))


@functools.cache
def _bundled_names() -> frozenset[str]:
    return frozenset(name for engine in engines.built_in() for name in _names(engine) or ())


WAIT = Tool("wait", "Let one step pass without changing anything.", {})
_ACT = "Take one step. It answers with how things now stand, or why the action was rejected."
_TERMS = tuple(field.name for field in dataclasses.fields(Terms))


class _Unseeded:
    """Shared by the whole process, since a trainer makes an environment for every rollout."""

    def __init__(self) -> None:
        self._played: set[str] = set()
        self._warned = False

    def note(self, task: str) -> None:
        if task in self._played and not self._warned:
            self._warned = True
            warnings.warn(
                f"ToolEnvironment.reset() got no seed again, so it is playing the same episode of {task} as"
                " before, and always will. To train on many episodes, give the dataset a `seed` column with"
                " a different number in each row.",
                stacklevel=3,
            )
        self._played.add(task)


_unseeded = _Unseeded()


class _Offered:
    """A method under the signature that `tool_of` gives for each environment, or for None on the class."""

    def __init__(
        self, method: Callable[..., str], tool_of: Callable[["ToolEnvironment | None"], Tool]
    ) -> None:
        self._method, self._tool_of = method, tool_of

    def __get__(self, holder: "ToolEnvironment | None", owner: type | None = None) -> Callable[..., str]:
        function = self._tool_of(holder).dressing(self._method)
        return function if holder is None else types.MethodType(function, holder)


class ToolEnvironment:
    """TRL offers the model every public method but `reset` and `get_reward`: those are `act` and `wait`.

    Args:
        task: Serves rows that name none, and gives `act` the fields of its action as arguments. Left out,
            it is `kirana`, and `act` takes any task's action as one object.
        ignore_columns: Columns of the dataset that are not settings, whatever their names.
        settings: The fields of `Terms`, such as `continuation="heuristic"`. Any other overrides the task's.
    """

    def __init__(
        self, task: Task | None = None, *, ignore_columns: Collection[str] = (), **settings: Any
    ) -> None:
        self._default_task = DEFAULT_TASK if task is None else task
        environment_of(self._default_task)
        self._named = task is not None
        self._ignored = {ignore_columns} if isinstance(ignore_columns, str) else set(ignore_columns)
        self._terms, self._settings = split_terms(Terms(), settings)
        self._schema: dict[str, Any] | None = None
        self._reusable: Task | None = None
        self._window: Window | None = None
        self._baseline = 0.0

    def reset(
        self,
        task: Task | None = None,
        seed: int | None = None,
        start_step: int | None = None,
        max_steps: int | None = None,
        **other_columns: Any,
    ) -> str:
        """Start the episode of a dataset row, and return its rules, first observation, turns and reward.

        The heuristic plays the first `start_step` steps, and the model at most `max_steps` after them.
        A column named like a setting overrides it. A dataset fills a gap with None, which means the default.
        """
        last, self._window = self._window, None
        lead_in = 0 if start_step is None else _count("start_step", start_step, 0)
        allowed = None if max_steps is None else _count("max_steps", max_steps, 1)
        task = self._default_task if task is None else task
        given = {
            name: value
            for name, value in other_columns.items()
            if value is not None and name not in self._ignored
        }
        terms, columns = split_terms(self._terms, given)
        settings = settings_in(columns, resolve(task)[0]) if columns.keys() - {"prompt"} else {}
        reused = last and not settings and task == self._reusable
        env = last.env if last and reused else self._opened(task, settings)
        self._reusable = None if settings else task
        if lead_in >= env.task.max_steps:
            raise InputError(f"start_step must be below the {env.task.max_steps} steps of {env.task.name}")
        if seed is None:
            _unseeded.note(env.task.name)
        # Without a seed the environment would move on to its next episode, and a group would differ.
        observation = env.reset(env.task.default_seed if seed is None else _count("seed", seed, 0))
        worth = env.opening_worth()
        if lead_in:
            heuristic = env.player("heuristic")
            while env.state.step_count < lead_in and not observation.done:
                observation = env.step(heuristic(observation))
        if self._named and task == self._default_task:
            self._schema = self._schema or env.action_schema()
        window = Window(env, observation, allowed, worth, terms)
        text = window.opening(how_to_call(env.action_schema() if self._named else None))
        self._window, self._baseline = window, window.outcome()
        return text

    def get_reward(self) -> float:
        """The scaled gain over waiting at every turn, less the cost of rejected calls."""
        return self._running().gain_over(self._baseline)

    def _act(self, /, *values: Any, **fields: Any) -> str:
        window = self._running()
        if len(values) + bool(fields) > 1:
            raise TypeError("act takes one action, or its fields by name")
        return window.act(values[0] if values else _action_in(fields, window.env))

    def _wait(self, /, **fields: Any) -> str:
        window = self._running()
        return window.reject("wait takes no arguments") if fields else self.act(window.env.pass_action())

    def _act_tool(self) -> Tool:
        if self._named and self._schema is None:
            self._schema = open_task(self._default_task, self._settings).action_schema()
        return act_tool(self._schema)

    act = _Offered(_act, lambda holder: act_tool(None) if holder is None else holder._act_tool())
    wait = _Offered(_wait, lambda holder: WAIT)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _window=copy.copy(self._window))
        return twin

    def _opened(self, task: Task, columns: Mapping[str, Any]) -> Environment[Any, Any]:
        try:
            return open_task(task, {**self._settings, **columns})
        except InputError as error:
            if not columns:
                raise
            raise InputError(*error.problems, blame_on(columns)) from None

    def _running(self) -> Window:
        if self._window is None:
            raise NoEpisode("no episode has begun: call reset first")
        return self._window


def split_terms(terms: Terms, keywords: Mapping[str, Any]) -> tuple[Terms, dict[str, Any]]:
    """`terms` with the keywords that are its fields, and the other keywords."""
    changes = {name: _whole(keywords[name]) for name in _TERMS if name in keywords}
    return dataclasses.replace(terms, **changes), {k: v for k, v in keywords.items() if k not in changes}


def open_task(task: Task, settings: Mapping[str, Any]) -> Environment[Any, Any]:
    """Never a live shop."""
    return simulate(task, **({"reward": "profit"} if is_numeric(task) else {}) | dict(settings))


def act_tool(action: dict[str, Any] | None) -> Tool:
    """For an action of this schema, or for any task's."""
    if action is None:
        return _act_of_any_task()
    return Tool("act", _ACT, fields_of(action) or whole({"this task": action}))


def how_to_call(action: dict[str, Any] | None) -> str:
    return (
        "with the action's fields as arguments"
        if action and fields_of(action)
        else "with the action as `action`"
    )


@functools.cache
def _act_of_any_task() -> Tool:
    actions = {each.name: each.part("action") for each in engines.built_in() if each.action}
    return Tool("act", _ACT, whole({name: TypeAdapter(each).json_schema() for name, each in actions.items()}))


def _action_in(arguments: dict[str, Any], env: Environment[Any, Any]) -> Any:
    """An action comes whole, as `action`, or as its fields. One of those may itself be called `action`."""
    if arguments.keys() == {"action"}:
        action = arguments["action"]
        is_object = isinstance(action, dict) or (isinstance(action, str) and action.lstrip().startswith("{"))
        field = fields_of(env.action_schema()).get("action")
        if field is None or (is_object and field.schema.get("type") != "object"):
            return action
    # A model sends null for an argument that it has no use for.
    return {name: value for name, value in arguments.items() if value is not None}


def _whole(value: Any) -> Any:
    """A table with gaps in a column of whole numbers may hand over the rest as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _count(name: str, value: Any, least: int) -> int:
    number = _whole(value)
    if isinstance(number, bool) or not hasattr(number, "__index__") or number < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return operator.index(number)
