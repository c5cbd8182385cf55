"""Handles: one interface to an environment, whether it runs in process or on a server."""

import contextlib
import math
import os
from collections.abc import Mapping

from pydantic import BaseModel

from fashionsim.client import RemoteEnv
from fashionsim.core import tasks
from fashionsim.core.environment import Observation, TaskInfo
from fashionsim.core.errors import InputError

_TRAINING = {"split": "train"}


class LocalHandle:
    """An environment in this process, with actions as JSON."""

    def __init__(self, task: tasks.Task, settings: Mapping[str, object], held_out: bool = False) -> None:
        self.settings = {**(tasks.held_out(task) if held_out else {}), **settings}
        self.env = tasks.simulate(task, **self.settings)
        self.task: TaskInfo = self.env.task

    def reset(self, seed: int) -> Observation:
        observation: Observation = self.env.reset(seed=seed)
        return observation

    def step(self, action: Mapping[str, object]) -> Observation:
        observation: Observation = self.env.step(action)
        return observation

    def pass_action(self) -> dict[str, object]:
        return action_json(self.env.pass_action())

    def figures(self) -> dict[str, float]:
        return _numbers(self.env.grade())

    def close(self) -> None:
        """An in-process environment holds nothing to release."""


class RemoteHandle:
    """An environment on a server, with the same methods as a `LocalHandle`."""

    def __init__(self, task: tasks.Task, settings: Mapping[str, object], url: str, held_out: bool) -> None:
        """A server offers each task with its default or its held-out settings, and no others."""
        held_out = settings != _TRAINING if settings else held_out
        self._client: RemoteEnv[Observation] = RemoteEnv(url, source_of(task), held_out=held_out)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._client.reset()
            offered = self._client.held_out_settings
            self.settings = offered if held_out else _TRAINING if offered and settings else {}
            if refused := [name for name in settings if settings[name] != self.settings.get(name)]:
                raise InputError(f"a server's tasks keep their own settings: leave out {', '.join(refused)}")
            on_failure.pop_all()
        assert self._client.task is not None
        self.task: TaskInfo = self._client.task

    def reset(self, seed: int) -> Observation:
        return self._client.reset(seed=seed).observation

    def step(self, action: Mapping[str, object]) -> Observation:
        return self._client.step(action).observation

    def pass_action(self) -> dict[str, object]:
        return _without_blanks(self._client.pass_action())

    def figures(self) -> dict[str, float]:
        return _numbers(self._client.grade())

    def close(self) -> None:
        self._client.close()


EnvHandle = LocalHandle | RemoteHandle


def open_handle(
    task: tasks.Task, settings: Mapping[str, object], env_url: str | None, held_out: bool = False
) -> EnvHandle:
    """Open a task here or at `env_url`. With `held_out`, `settings` override the task's held-out settings."""
    return (
        RemoteHandle(task, settings, env_url, held_out) if env_url else LocalHandle(task, settings, held_out)
    )


def source_of(task: tasks.Task) -> str:
    """The name or path that finds the task again, which is empty for a task that is only in memory."""
    return os.fspath(task) if isinstance(task, str | os.PathLike) else ""


def action_json(action: BaseModel) -> dict[str, object]:
    """An action as JSON, without its null fields."""
    return _without_blanks(action.model_dump(mode="json"))


def _without_blanks(action: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in action.items() if value is not None}


def _numbers(grade: Mapping[str, object]) -> dict[str, float]:
    """The finite numbers of a grade. A grade includes the episode's totals, which a server does not send."""
    return {
        name: float(value)
        for name, value in grade.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
