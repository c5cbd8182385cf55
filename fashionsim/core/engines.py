"""What an engine offers, and the registry of engines. An engine's code is imported only when it is needed."""

import functools
import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fashionsim.core.errors import InputError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from fashionsim.core.environment import Environment, Observation, TaskInfo

ENTRY_POINTS = "fashionsim.engines"
_BUILT_IN = ("store", "multichannel", "history", "audit")
"""The `engine` module of each of these packages registers it."""


class Claim(IntEnum):
    """How sure an engine is that a path is one of its tasks."""

    NO = 0
    PERHAPS = 1
    SURELY = 2


def files_ending(suffix: str) -> Callable[[Path], Claim]:
    """A `claim` for an engine whose tasks are files with this suffix."""
    return lambda path: Claim.PERHAPS if path.suffix.lower() == suffix and not path.is_dir() else Claim.NO


@dataclass(frozen=True, eq=False)
class Engine:
    """The registration of one kind of business: its name, its tasks, and where its parts are found.

    A field that names a module or a `module:attribute` may also hold the object.
    """

    name: str
    family: object
    """Loads and plays its tasks: see `fashionsim.core.tasks.Family`."""
    bundled: Mapping[str, str] = field(default_factory=dict)
    """The name and version of each of its bundled tasks. The first is its default."""
    numeric: bool = True
    """Whether it has a batch engine, which flat actions, traces, training and the planner need."""
    claim: Callable[[Path], Claim] = lambda path: Claim.NO
    takes: str = ""
    """A description of the paths that it claims, for messages."""
    file_names: tuple[str, ...] = ()
    """The files of a task's folder, which people may give in place of the folder."""
    observation: "str | type[Observation] | None" = None
    """Its `Observation` class, with which a client parses a server's replies."""
    board: str | Path | None = None
    """The JavaScript module that draws it in the web page: a file of the server's, or the path of one."""
    grader: object = None
    """Scores summaries for `/evaluate`: it has `Summary`, `grade`, `aggregate` and a default penalty."""
    commentator: str | type | None = None
    """Its `fashionsim.commentary.Commentator`, which tells the web page the goal and what each step did."""
    action: "str | type[BaseModel] | None" = None
    """The model of its action, to describe to a language model before a task is chosen."""
    settings: "str | type[BaseModel] | Collection[str] | None" = None
    """The keywords of its `make`, as a pydantic model or as names, which a dataset row may carry."""
    levers: str | type | None = None
    """Its `fashionsim.batch.levers.Levers`, which tell `probe` more of its action than the table does."""

    def part(self, name: str) -> Any:
        """The object that a field holds, imported first if the field names it."""
        found = getattr(self, name)
        return pkgutil.resolve_name(found) if isinstance(found, str) else found


_registered: dict[str, Engine] = {}
_listeners: list[Callable[[Engine], None]] = []


def register(engine: Engine) -> Engine:
    """Make an engine's tasks known by name. It replaces an earlier engine of its name, unless built in."""
    others = [] if engine.name in _BUILT_IN else [each for each in known() if each.name != engine.name]
    if engine.name in _BUILT_IN and engine.family != f"fashionsim.{engine.name}.tasks":
        raise InputError(f"there is already an engine called {engine.name!r}: choose another name")
    for other in others:
        if taken := sorted(other.bundled.keys() & engine.bundled.keys()):
            raise InputError(f"the {other.name} engine already has a task {taken[0]!r}: choose another name")
    _registered[engine.name] = engine
    for listener in _listeners:
        listener(engine)
    return engine


def on_each(listener: Callable[[Engine], None]) -> None:
    """Call `listener` with every engine, now and as more register."""
    for engine in known():
        listener(engine)
    _listeners.append(listener)


@functools.cache
def built_in() -> tuple[Engine, ...]:
    return tuple(importlib.import_module(f"fashionsim.{name}.engine").ENGINE for name in _BUILT_IN)


@functools.cache
def installed() -> tuple[Engine, ...]:
    """The built-in engines, and those that other packages name in an entry point."""
    from importlib.metadata import entry_points  # slow, and a bundled task never needs it

    found = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            found.append(register(as_engine(point.load(), point.name)))
        except (Exception, SystemExit) as error:
            warnings.warn(f"the engine {point.value} cannot be loaded: {error}", stacklevel=2)
    return (*built_in(), *found)


def known() -> list[Engine]:
    """The built-in engines, and any others that have registered so far."""
    return [*built_in(), *(engine for engine in _registered.values() if engine.name not in _BUILT_IN)]


def find(wanted: Callable[[Engine], bool]) -> Engine | None:
    """The first engine that matches. Entry points are loaded only if no known engine does."""
    return next(filter(wanted, known()), None) or next(filter(wanted, installed()), None)


def named(name: str) -> Engine | None:
    return find(lambda engine: engine.name == name)


def as_engine(given: object, name: str | None = None) -> Engine:
    """An `Engine` as it is, or one for a plain `Environment` class, whose one task is called `name`."""
    from fashionsim.core.environment import Environment  # pydantic is slow to import

    if isinstance(given, Engine):
        return given
    if not (isinstance(given, type) and issubclass(given, Environment)):
        raise InputError(f"{name or given!r} is neither an Engine nor a subclass of Environment")
    unset = [each for each in ("action_type", "observation_type") if not hasattr(given, each)]
    if missing := [*unset, *sorted(given.__abstractmethods__)]:
        raise InputError(f"{given.__name__} is not a whole Environment: it needs {', '.join(missing)}")
    name = name or given.__name__
    keywords = inspect.signature(given).parameters
    open_ended = any(each.kind is each.VAR_KEYWORD for each in keywords.values())
    return Engine(
        name,
        _ClassFamily(given),
        {name: "v0"},
        numeric=False,
        observation=given.observation_type,
        settings=None if open_ended else tuple(keywords),
    )


@dataclass(frozen=True)
class _ClassFamily:
    """The task family of a plain `Environment` class that takes its settings as keywords."""

    environment: "Callable[..., Environment]"

    def make(self, task: object, **settings: object) -> "Environment":
        try:
            inspect.signature(self.environment).bind(**settings)
        except TypeError as error:
            raise InputError(
                f"{self.environment.__name__} cannot be made with these settings: {error}"
            ) from None
        return self.environment(**settings)

    def describe(self, task: object, **settings: object) -> "TaskInfo":
        return self.make(task, **settings).task
