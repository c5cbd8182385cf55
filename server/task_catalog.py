"""The tasks that a client may name.

A name from a client is only ever a key here, never a path. A key may be followed by a variation, as in
`fashion~3`. There is no end to those, so they are not cached.
"""

import collections
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import Field
from pydantic.json_schema import JsonSchemaValue

from fashionsim.core import engines, tasks, versions
from fashionsim.core.environment import Environment, TaskInfo
from fashionsim.core.errors import InputError, did_you_mean
from fashionsim.core.validation import MAX_SEED
from fashionsim.core.variation import variation_in
from fashionsim.server.settings import Source
from fashionsim.server.workers import Workers

T = TypeVar("T")


class Listing(TaskInfo):
    """A task as `/tasks` lists it."""

    held_out_settings: dict[str, Any] = Field(
        description="What `held_out` changes in this task, if anything."
    )
    board: str | None = Field(description="The module under `/static/` that draws it in the web page.")


@dataclass
class _Entry:
    usual: TaskInfo
    held_out: TaskInfo
    held_out_settings: dict[str, object]
    board: str | Path | None

    def listing(self, held_out: bool) -> Listing:
        task = self.held_out if held_out else self.usual
        own = f"board-{quote(task.environment, safe='')}.js"
        board = own if isinstance(self.board, Path) else self.board
        return Listing(**dict(task), held_out_settings=self.held_out_settings, board=board)


class TaskCatalog:
    """The served tasks by name. It loads each on first use, and makes environments for sessions."""

    def __init__(self, given: Sequence[Source], workers: Workers) -> None:
        self._workers = workers
        self._sources: dict[str, Source] = {}
        self._entries: dict[str, _Entry] = {}
        self._schemas: dict[str, dict[str, JsonSchemaValue]] = {}
        self._seeds_used = collections.Counter[str]()
        self._loading = threading.Lock()
        for each in tasks.members(list(given) or tasks.DEFAULT_TASK):
            source = tasks.engine_task(each) if isinstance(each, str) and "~" not in each else each
            name = (
                source
                if isinstance(source, str) and source in tasks.BUNDLED
                else _read_entry(source).usual.name
            )
            if self._sources.setdefault(name, source) != source:
                raise InputError(f"{self._sources[name]} and {source} are both named {name!r}: rename one")
        for name in tasks.task_names():
            self._sources.setdefault(name, name)
        self.default = next(iter(self._sources))
        workers.base_task_of = self.base_name

    def base_name(self, name: str) -> str:
        """Return the listed task that `name` is a variation of, or else `name`."""
        base = name.rpartition("~")[0]
        return base if name not in self._sources and base in self._sources else name

    def check(self, name: str) -> str:
        """Return the name as it is listed here, which `NAME-vN` may not be.

        Raises `InputError` if unknown.
        """
        if self.base_name(name) not in self._sources:
            base, mark, variation = name.partition("~")
            listed = versions.listed_name(base)
            if listed and self._sources.get(listed) == listed:
                name = listed + mark + variation
            else:
                versions.refuse_unknown_version(name)
        if (base_name := self.base_name(name)) not in self._sources:
            raise InputError(
                f"unknown task {name!r}{did_you_mean(name, self._sources)}: "
                f"this server has {', '.join(self._sources)}"
            )
        if base_name != name:
            variation_in(name).seed(name)
        return name

    async def describe(self, name: str, held_out: bool = False) -> Listing:
        return (await self._entry(name)).listing(held_out)

    async def describe_all(self, held_out: bool = False) -> list[Listing]:
        """Describe every task, the default first."""
        return [await self.describe(name, held_out) for name in self._sources]

    async def board_file(self, environment: str) -> Path | None:
        """Return the JavaScript module that a served task's engine has registered, if it has its own."""
        for name in self._sources:
            entry = await self._entry(name)
            if entry.usual.environment == environment and isinstance(entry.board, Path):
                return entry.board
        return None

    async def held_out_settings(self, name: str) -> dict[str, object]:
        """Read a held-out episode's settings afresh, since a served task's files may be edited."""
        name = self.base_name(self.check(name))
        entry, source = await self._entry(name), self._sources[name]
        entry.held_out_settings = await self._workers.in_thread(name, lambda: _held_out(source))
        return entry.held_out_settings

    async def make(self, name: str, settings: dict[str, object]) -> Environment:
        return await self._with_source(name, lambda source: _make(source, settings))

    async def sample(self, name: str) -> Environment:
        """Make an environment to read types from. It is the held-out one, since a task may have no other."""
        return await self.make(name, (await self._entry(name)).held_out_settings)

    async def schema(self, name: str) -> dict[str, JsonSchemaValue]:
        await self._entry(name)
        name = self.base_name(self.check(name))
        if name not in self._schemas:
            env = await self.sample(name)
            self._schemas[name] = await self._workers.in_thread(name, lambda: _schemas(env))
        return self._schemas[name]

    def fresh_seed(self, name: str, first: int) -> int:
        """Return a seed that no session has had for this task or for any variation of it."""
        name = self.base_name(name)
        self._seeds_used[name] += 1
        return (first + self._seeds_used[name] - 1) % (MAX_SEED + 1)

    def refresh(self, name: str, settings: dict[str, object], task: TaskInfo) -> None:
        """Update a task's description with what a reset under `settings` found."""
        if (entry := self._entries.get(name)) is None:
            return
        if task.name == name and not settings:
            entry.usual = task
        if task.name == name and settings == entry.held_out_settings:
            entry.held_out = task

    async def _entry(self, name: str) -> _Entry:
        name = self.check(name)
        if self.base_name(name) != name:
            return await self._with_source(name, _read_entry)
        if name not in self._entries:
            await self._workers.in_thread("catalog", lambda: self._load(name))
        return self._entries[name]

    async def _with_source(self, name: str, work: Callable[[Source], T]) -> T:
        name = self.check(name)
        base_name = self.base_name(name)
        await self._entry(base_name)
        source = self._sources[base_name]
        if base_name == name:
            return await self._workers.in_thread(name, lambda: work(source))
        if callable(source) and not isinstance(source, type):
            raise InputError(f"{base_name} is made by a function, and cannot be varied")
        seed, _, strength = variation_in(name)
        # Variations have their own thread pool, so that a queue of them holds up no episode.
        pool_key = base_name, "varying"
        return await self._workers.in_thread(pool_key, lambda: work(tasks.vary(source, seed, strength)))

    def _load(self, name: str) -> None:
        # This is what imports an environment, and two threads importing one package can deadlock.
        with self._loading:
            if name not in self._entries:
                self._entries[name] = _read_entry(self._sources[name])


def _make(source: Source, settings: dict[str, object]) -> Environment:
    if callable(source) and not isinstance(source, type):
        return source()
    return tasks.make(source, **settings)


def _schemas(env: Environment) -> dict[str, JsonSchemaValue]:
    return {
        "action": env.action_schema(),
        "observation": env.observation_type.model_json_schema(),
        "state": env.state_type.model_json_schema(),
    }


def _held_out(source: Source) -> dict[str, object]:
    """Return the held-out settings. An environment made by a function has its settings already."""
    return {} if callable(source) else tasks.held_out(source)


def _read_entry(source: Source) -> _Entry:
    if callable(source):
        task = _make(source, {}).task
        engine = engines.named(task.environment)
        return _Entry(task, task, {}, engine.board if engine else None)
    settings = _held_out(source)
    held_out = tasks.describe(source, **settings)
    try:
        usual = tasks.describe(source) if settings else held_out
    except InputError:
        usual = held_out  # All of it is held out. It stays on the list, and a plain reset says so.
    return _Entry(usual, held_out, settings, tasks.resolve(source)[0].board)
