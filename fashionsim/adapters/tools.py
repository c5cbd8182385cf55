"""Any task as tools that a language model calls: the class for TRL's `environment_factory`."""

import copy
import dataclasses
import difflib
import functools
import types
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self

from pydantic import TypeAdapter

from fashionsim.adapters.signatures import Argument, Schema, Tool, fields_of, single_argument
from fashionsim.adapters.tool_rollout import RolloutConfig, ToolRollout
from fashionsim.core import agent_memory, engines
from fashionsim.core.agent_memory import AgentMemory
from fashionsim.core.engines import Engine
from fashionsim.core.environment import Environment
from fashionsim.core.errors import InputError, NoEpisode
from fashionsim.core.tasks import DEFAULT_TASK, Task, environment_of, is_numeric, resolve, simulate
from fashionsim.core.validation import MAX_SEED, whole_number

_TRAINER_COLUMNS = frozenset({"prompt", "completion", "image", "images", "tools", "environment", "id"})
_LABEL_COLUMNS = frozenset({"name", "description", "version", "format_version"})
"""Settings that change nothing in play, under names that any dataset may use."""
_COMMON_WORDS = frozenset({"split", "period", "currency", "rules", "catalog", "products", "suppliers"})
"""Ordinary column names, which count as settings only for an engine that has them."""
_RESET_ARGUMENTS = ("task", "seed", "start_step", "max_steps")
_REMEDY = "If it is no setting, name it in ToolEnvironment's ignore_columns."

WAIT = Tool("wait", "Let one step pass without changing anything.", {})
_ACT = "Take one step. It answers with how things now stand, or why the action was rejected."
_NO_SEED = (
    "the dataset's row has no seed, and without one every batch would train on the same episode: give each"
    ' row its own, as with dataset.add_column("seed", range(len(dataset)))'
)
_CONFIG_FIELDS = tuple(field.name for field in dataclasses.fields(RolloutConfig))


def _text_argument(description: str) -> Argument:
    return Argument(str, {"type": "string"}, description, required=True)


WRITE_NOTES = Tool(
    "write_notes", agent_memory.WRITE_NOTES, {"text": _text_argument(agent_memory.NOTES_ARGUMENT)}
)
PAST_SALES = Tool(
    "past_sales", agent_memory.PAST_SALES, {"product": _text_argument(agent_memory.PRODUCT_ARGUMENT)}
)


class _ToolMethod:
    """A descriptor that gives a method the signature of `tool_of(instance)`, or of `tool_of(None)`."""

    def __init__(
        self, method: Callable[..., str], tool_of: Callable[["ToolEnvironment | None"], Tool]
    ) -> None:
        self._method, self._tool_of = method, tool_of

    def __get__(self, instance: "ToolEnvironment | None", owner: type | None = None) -> Callable[..., str]:
        function = self._tool_of(instance).wrap(self._method)
        return function if instance is None else types.MethodType(function, instance)


class ToolEnvironment:
    """A task as tools that a language model calls, for TRL's `environment_factory` and other harnesses.

    The tools are `act` and `wait`, which take a turn, and `write_notes` and `past_sales`, which do not. TRL
    offers the model every public method but `reset` and `get_reward`, so the other members are properties.

    Args:
        task: Serves rows that name none, and gives `act` the fields of its action as arguments. Left out,
            it is `kirana`, and `act` takes any task's action as one object.
        ignore_columns: Columns of the dataset that are not settings, whatever their names.
        settings: Fields of `RolloutConfig`, such as `step_tokens=1200`, or the task's settings.
    """

    def __init__(
        self, task: Task | None = None, *, ignore_columns: Collection[str] = (), **settings: object
    ) -> None:
        self._default_task = DEFAULT_TASK if task is None else task
        environment_of(self._default_task)
        self._named = task is not None
        self._ignored = {ignore_columns} if isinstance(ignore_columns, str) else set(ignore_columns)
        self._config, self._settings = split_config(RolloutConfig(), settings)
        self._schema: Schema | None = None
        self._reusable: Task | None = None
        self._rollout: ToolRollout | None = None
        self._baseline = 0.0
        self._unseeded_resets = 0

    def reset(
        self,
        task: Task | None = None,
        seed: int | None = None,
        start_step: int | None = None,
        max_steps: int | None = None,
        **other_columns: object,
    ) -> str:
        """Start the episode of a dataset row, and return its rules, first observation, turns and reward.

        The heuristic plays the first `start_step` steps, and the model at most `max_steps` after them.
        A column named like a setting overrides it. A dataset fills a gap with None, which means the default.

        A row with a `prompt` needs a seed. TRL passes `reset` only the row, and takes instances from a pool
        by their place in the batch, so nothing else says which rollouts form a group and must start alike.
        Called by hand with no seed, it plays the task's default seed, and then each next one.
        """
        last, self._rollout = self._rollout, None
        if seed is None and "prompt" in other_columns:
            raise InputError(_NO_SEED)
        lead_in = 0 if start_step is None else _count("start_step", start_step, 0)
        allowed = None if max_steps is None else _count("max_steps", max_steps, 1)
        task = self._default_task if task is None else task
        given = {
            name: value
            for name, value in other_columns.items()
            if value is not None and name not in self._ignored
        }
        config, columns = split_config(self._config, given)
        settings = _settings_in(columns, resolve(task)[0]) if columns.keys() - {"prompt"} else {}
        reused = last and not settings and task == self._reusable
        env = last.env if last and reused else self._open_task(task, settings)
        self._reusable = None if settings else task
        if lead_in >= env.task.max_steps:
            raise InputError(f"start_step must be below the {env.task.max_steps} steps of {env.task.name}")
        if seed is None:
            seed = env.task.default_seed + self._unseeded_resets
            self._unseeded_resets += 1
        observation = env.reset(_count("seed", seed, 0))
        worth, memory = env.opening_worth(), AgentMemory(observation)
        if lead_in:
            heuristic = env.player("heuristic")
            while env.state.step_count < lead_in and not observation.done:
                observation = env.step(heuristic(observation))
                memory.record(observation)
        if self._named and task == self._default_task:
            self._schema = self._schema or env.action_schema()
        rollout = ToolRollout(env, observation, allowed, worth, config, memory)
        text = rollout.opening(how_to_call(env.action_schema() if self._named else None))
        self._rollout, self._baseline = rollout, rollout.outcome()
        return text

    def get_reward(self) -> float:
        """The scaled gain over waiting at every turn, less the cost of rejected calls."""
        return self._current_rollout().gain_over(self._baseline)

    @property
    def done(self) -> bool:
        """Whether no turns are left."""
        return self._rollout is None or not self._rollout.turns_left

    @property
    def outcome(self) -> float | None:
        """The episode's final profit or score if the model does no more, or None before a reset."""
        return None if self._rollout is None else self._rollout.outcome()

    @property
    def tools(self) -> list[Schema]:
        """The definitions of the tools, in the form of OpenAI's API and of chat templates."""
        return tool_schemas(self._act_tool())

    def _act(self, /, *values: object, **fields: object) -> str:
        rollout = self._current_rollout()
        if len(values) + bool(fields) > 1:
            raise TypeError("act takes one action, or its fields by name")
        return rollout.act(values[0] if values else _action_in(fields, rollout.env))

    def _wait(self, /, **fields: object) -> str:
        rollout = self._current_rollout()
        return rollout.reject("wait takes no arguments") if fields else self.act(rollout.env.pass_action())

    def _write_notes(self, /, text: object = None, **unused: object) -> str:
        return self._current_rollout().consult(lambda memory: memory.write_notes(text))

    def _past_sales(self, /, product: object = None, **unused: object) -> str:
        rollout = self._current_rollout()
        return rollout.consult(lambda memory: memory.past_sales(product, rollout.fits))

    def _act_tool(self: "ToolEnvironment | None") -> Tool:
        if self is None:
            return act_tool(None)
        if self._named and self._schema is None:
            self._schema = open_task(self._default_task, self._settings).action_schema()
        return act_tool(self._schema)

    act = _ToolMethod(_act, _act_tool)
    wait = _ToolMethod(_wait, lambda instance: WAIT)
    write_notes = _ToolMethod(_write_notes, lambda instance: WRITE_NOTES)
    past_sales = _ToolMethod(_past_sales, lambda instance: PAST_SALES)

    def __copy__(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self), _rollout=copy.copy(self._rollout))
        return clone

    def _open_task(self, task: Task, columns: Mapping[str, object]) -> Environment:
        try:
            return open_task(task, {**self._settings, **columns})
        except InputError as error:
            if not columns:
                raise
            raise InputError(*error.problems, _columns_hint(columns)) from None

    def _current_rollout(self) -> ToolRollout:
        if self._rollout is None:
            raise NoEpisode("no episode has begun: call reset first")
        return self._rollout


def split_config(
    config: RolloutConfig, keywords: Mapping[str, object]
) -> tuple[RolloutConfig, dict[str, object]]:
    """`config` updated by the keywords that are its fields, and the remaining keywords."""
    changes = {name: _int_if_whole(keywords[name]) for name in _CONFIG_FIELDS if name in keywords}
    return dataclasses.replace(config, **changes), {k: v for k, v in keywords.items() if k not in changes}


def open_task(task: Task, settings: Mapping[str, object]) -> Environment:
    """Open a simulated task, never a live shop, with profit as a numeric task's reward."""
    return simulate(task, **({"reward": "profit"} if is_numeric(task) else {}) | dict(settings))


def act_tool(action: Schema | None) -> Tool:
    """The `act` tool for an action of this schema or, given None, for any task's action."""
    if action is None:
        return _act_of_any_task()
    return Tool("act", _ACT, fields_of(action) or single_argument({"this task": action}))


def tool_schemas(act: Tool) -> list[Schema]:
    """Every tool's definition, sorted by name as TRL lists them."""
    return [tool.schema() for tool in (act, PAST_SALES, WAIT, WRITE_NOTES)]


def how_to_call(action: Schema | None) -> str:
    return (
        "with the action's fields as arguments"
        if action and fields_of(action)
        else "with the action as `action`"
    )


@functools.cache
def _act_of_any_task() -> Tool:
    actions = {each.name: each.part("action") for each in engines.built_in() if each.action}
    return Tool(
        "act",
        _ACT,
        single_argument({name: TypeAdapter(each).json_schema() for name, each in actions.items()}),
    )


def _action_in(arguments: dict[str, object], env: Environment) -> object:
    """An action comes whole, as `action`, or as its fields. One of those may itself be called `action`."""
    if arguments.keys() == {"action"}:
        action = arguments["action"]
        is_object = isinstance(action, dict) or (isinstance(action, str) and action.lstrip().startswith("{"))
        field = fields_of(env.action_schema()).get("action")
        if field is None or (is_object and field.schema.get("type") != "object"):
            return action
    # A model sends null for an argument that it has no use for.
    return {name: value for name, value in arguments.items() if value is not None}


def _int_if_whole(value: object) -> Any:
    """Undo the conversion to floats that a dataset makes in a column of whole numbers with gaps."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _count(name: str, value: object, least: int) -> int:
    return whole_number(name, _int_if_whole(value), MAX_SEED, least)


def _settings_in(columns: Mapping[str, object], engine: Engine) -> dict[str, object]:
    """The dataset columns to pass to the task: its own engine's settings, and any other engine's.

    Passing another engine's lets the task refuse it. A store given `horizon` says that it has
    `horizon_days`.
    """
    own = _setting_names(engine)
    settings = (
        {*(own or ()), "live", *(_bundled_setting_names() - _COMMON_WORDS)} - _LABEL_COLUMNS - {"reward"}
    )
    for name in columns.keys() - settings - _TRAINER_COLUMNS - _LABEL_COLUMNS:
        if reason := _suspicion(name, settings, engine):
            warnings.warn(
                f"the dataset's column {name!r} is not passed to the task: {reason} {_REMEDY}", stacklevel=3
            )
    return {name: value for name, value in columns.items() if name in settings}


def _columns_hint(columns: Iterable[str]) -> str:
    """A line to add to the error of a task that would not open with these columns as settings."""
    return f"The dataset's row sets {' and '.join(columns)}. {_REMEDY}"


def _suspicion(name: str, settings: Iterable[str], engine: Engine) -> str | None:
    """Why a column that is not a setting may have been meant as one, or None."""
    if name == "split":  # most datasets have one
        return None
    if name == "reward":
        return "a rollout is paid in final profit or score, whatever the task's own reward."
    if name in _COMMON_WORDS:
        return f"{engine.name} has no such setting."
    if meant := difflib.get_close_matches(name, [*settings, *_RESET_ARGUMENTS], n=1, cutoff=0.85):
        return f"did you mean {meant[0]!r}?"
    return f"{engine.name} does not list its settings." if _setting_names(engine) is None else None


def _setting_names(engine: Engine) -> frozenset[str] | None:
    found = engine.part("settings")
    return None if found is None else frozenset(getattr(found, "model_fields", found))


@functools.cache
def _bundled_setting_names() -> frozenset[str]:
    return frozenset(name for engine in engines.built_in() for name in _setting_names(engine) or ())
