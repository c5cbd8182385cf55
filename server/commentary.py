"""Explaining an episode to a person: commentary on each result, and the built-in policies' scores on it."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from fashionsim.commentary import Account, Commentator, Quote, commentator_for
from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import InvalidAction
from fashionsim.core.validation import mistakes_in
from fashionsim.server import schemas
from fashionsim.server.event_log import serialize_tick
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


def player_for(env: Environment, mode: str) -> Callable[[Observation], BaseModel]:
    return (lambda observation: env.pass_action()) if mode == NOOP else env.player(mode)


class Baselines:
    """Plays each policy on a clone of the episode's start, so all get the same data and random draws."""

    def __init__(self, env: Environment, opening: Observation) -> None:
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


class Commentary(Account):
    step_count: int
    goal: str = Field(description="The episode's goal, in a sentence.")
    figure: str = Field(description="The member of the grade that counts.")
    standing: float = Field(description="That figure so far.")
    change: float = Field(description="What this step added to it.")
    total_reward: float = Field(description="The sum of the rewards so far.")
    details: dict[str, Any] = Field(description="Further data for the environment's board.")
    grade: dict[str, Any] | None = Field(description="Once the episode is over.")


class PlayedStep(NamedTuple):
    """A step, kept unserialized for a client that has missed its result."""

    step_count: int
    action: schemas.Action
    observation: Observation
    commentary: str

    def as_tick(self) -> bytes:
        result, _ = schemas.ResultWriter().write(self.observation)
        return serialize_tick(0, self.step_count, self.action, _annotated(result, self.commentary))


def _annotated(result: str, commentary: str) -> str:
    return f'{result[:-1]},"commentary":{commentary}}}'


class EpisodeCommentary:
    """The commentary on one episode, created right after its reset.

    Only the holder of the session's lock calls its methods.
    """

    def __init__(self, env: Environment, opening: Observation) -> None:
        self._env, self._now, self._total_reward = env, opening, 0.0
        self._standing: float | None = None
        try:
            self._use_commentator(commentator_for(env, opening))
        except Exception:
            self._fall_back()
        self.baselines = Baselines(env, opening)
        self.latest: PlayedStep | None = None
        """The last step. It is replaced in one assignment, so reading it needs no lock."""

    def annotated(self, result: str) -> str:
        """Add the latest commentary to a serialized result."""
        return _annotated(result, self._commentary)

    def record(self, action: schemas.Action, after: Observation) -> None:
        """Comment on a step that has just been played."""
        before, self._now = self._now, after
        self._total_reward += after.reward or 0.0
        try:
            account = self._commentator.account(before, self._env.parse_action(action), after)
            self._commentary = self._comment(account)
        except Exception:
            self._fall_back()  # The step has been played, so its result has to go out.
        self.latest = PlayedStep(self._env.state.step_count, action, after, self._commentary)

    def quote(self, action: dict[str, Any]) -> Quote:
        try:
            if schemas.is_long(action):
                schemas.validate_in_chunks(self._env, action)
            return self._commentator.quote(self._env.parse_action(action), self._now)
        except InvalidAction as refusal:
            return Quote(mistakes=mistakes_in(refusal, action))

    def _use_commentator(self, commentator: Commentator) -> None:
        self._commentator, self._figure, self._goal = commentator, commentator.figure(), commentator.goal()
        self._commentary = self._comment(Account())

    def _fall_back(self) -> None:
        _log.exception("a commentator failed, and the plain one takes over")
        self._use_commentator(Commentator(self._env, self._now))

    def _comment(self, account: Account) -> str:
        standing = self._commentator.standing(self._now)
        commentary = Commentary(
            **dict(account),
            step_count=self._env.state.step_count,
            goal=self._goal,
            figure=self._figure,
            standing=standing,
            change=0.0 if self._standing is None else standing - self._standing,
            total_reward=self._total_reward,
            details=self._commentator.details(self._now),
            grade=self._env.grade() if self._now.done else None,
        )
        self._standing = standing
        return schemas.dump(commentary)
