"""What the built-in policies make of the very episode that a session played."""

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
MOST_SECONDS = 60.0
"""Of CPU time for one policy, after its first step, which may compile it."""
FORGOTTEN_SECONDS = 3.0
"""They pause when nobody has asked for this long."""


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
    """Keeps a copy of the episode as it opened, so that each meets the same files and the same luck."""

    def __init__(self, env: Environment[Any, Any], opening: Observation) -> None:
        # `noop` stands for `pass`. It and the heuristic are quick, and wanted first.
        others = sorted(env.task.policies, key=lambda name: name != "heuristic")
        names = dict.fromkeys(name for name in (NOOP, *others) if name != "pass")
        self.results = Results(rivals=[Baseline(policy=name) for name in names])
        self._opening, self._asked_at = opening, 0.0
        self._steps = itertools.chain.from_iterable(map(self._play, self.results.rivals))
        self._race: asyncio.Task[None] | None = None
        try:
            self._env = env.clone()
        except Exception:  # Such as a real shop, of which there is only one.
            why = "the episode cannot be copied"
            self.results = Results(
                finished=True, rivals=[Baseline(policy=name, left_out=why) for name in names]
            )

    def play_on(self, workers: Workers) -> None:
        self._asked_at = time.monotonic()
        if not self.results.finished and (self._race is None or self._race.done()):
            self._race = asyncio.create_task(self._take_steps(workers))

    def stop(self) -> None:
        if self._race:
            self._race.cancel()

    async def _take_steps(self, workers: Workers) -> None:
        """One at a time, so that sessions take turns and one that has gone costs no more."""
        lane = self._env.task.name, "rivals"
        while not self.results.finished and time.monotonic() - self._asked_at < FORGOTTEN_SECONDS:
            self.results.finished = not await workers.in_thread(lane, lambda: next(self._steps, False))

    def _play(self, rival: Baseline) -> Iterator[bool]:
        try:
            env, observation, spent = self._env.clone(), self._opening, 0.0
            player = player_for(env, rival.policy)
            while not observation.done and spent < MOST_SECONDS:
                started = time.thread_time()
                observation = env.step(player(observation))
                spent += (time.thread_time() - started) * (env.state.step_count > 1)
                yield True
            if observation.done:
                rival.grade = env.grade()
            else:
                rival.left_out = f"it needs over {MOST_SECONDS:g} s on this task"
        except Exception as error:
            _log.exception("a rival failed")
            rival.left_out = f"it failed with {type(error).__name__}"
