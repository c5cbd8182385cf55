"""Baselines: how the built-in policies score on the very episode that a session played."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel, Field

from fashionsim.core.environment import Environment, Observation
from fashionsim.server.workers import Workers

_log = logging.getLogger(__name__)

NOOP = "noop"
MAX_CPU_SECONDS = 60.0
"""The CPU time that one policy may use, not counting its first step, which may compile it."""
PAUSE_AFTER_SECONDS = 3.0
"""The baselines pause when no client has polled for this long."""


class Baseline(BaseModel):
    policy: str
    grade: dict[str, Any] | None = None
    left_out: str | None = Field(default=None, description="Why it will have no grade.")


class Results(BaseModel):
    finished: bool = Field(default=False, description="Until then, ask again.")
    rivals: list[Baseline]


def player_for(env: Environment[Any, Any], mode: str) -> Callable[[Observation], BaseModel]:
    return (lambda observation: env.pass_action()) if mode == NOOP else env.player(mode)


class Baselines:
    """Plays each policy on a clone of the episode's start, so all get the same data and random draws."""

    def __init__(self, env: Environment[Any, Any], opening: Observation) -> None:
        # `noop` stands for `pass`. It and the heuristic are quick, and wanted first.
        others = sorted(env.task.policies, key=lambda name: name != "heuristic")
        names = dict.fromkeys(name for name in (NOOP, *others) if name != "pass")
        self.results = Results(rivals=[Baseline(policy=name) for name in names])
        self._opening, self._polled_at = opening, 0.0
        self._steps = itertools.chain.from_iterable(map(self._play, self.results.rivals))
        self._task: asyncio.Task[None] | None = None
        try:
            self._env = env.clone()
        except Exception:  # Such as a real shop, of which there is only one.
            why = "the episode cannot be copied"
            self.results = Results(
                finished=True, rivals=[Baseline(policy=name, left_out=why) for name in names]
            )

    def resume(self, workers: Workers) -> None:
        """Start or resume playing in the background."""
        self._polled_at = time.monotonic()
        if not self.results.finished and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._take_steps(workers))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _take_steps(self, workers: Workers) -> None:
        """Play one step at a time, so that sessions share the threads and a closed one costs no more."""
        pool_key = self._env.task.name, "baselines"
        while not self.results.finished and time.monotonic() - self._polled_at < PAUSE_AFTER_SECONDS:
            self.results.finished = not await workers.in_thread(pool_key, lambda: next(self._steps, False))

    def _play(self, baseline: Baseline) -> Iterator[bool]:
        try:
            env, observation, spent = self._env.clone(), self._opening, 0.0
            player = player_for(env, baseline.policy)
            while not observation.done and spent < MAX_CPU_SECONDS:
                started = time.thread_time()
                observation = env.step(player(observation))
                spent += (time.thread_time() - started) * (env.state.step_count > 1)
                yield True
            if observation.done:
                baseline.grade = env.grade()
            else:
                baseline.left_out = f"it needs over {MAX_CPU_SECONDS:g} s on this task"
        except Exception as error:
            _log.exception("a baseline policy failed")
            baseline.left_out = f"it failed with {type(error).__name__}"
