"""One client's episode. Every transport plays through this class."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import NoEpisode
from fashionsim.server import schemas
from fashionsim.server.commentary import EpisodeCommentary
from fashionsim.server.event_log import EventLog
from fashionsim.server.schemas import Code, Refusal
from fashionsim.server.settings import Settings
from fashionsim.server.task_catalog import TaskCatalog
from fashionsim.server.workers import Workers

T = TypeVar("T")


class Outcome(NamedTuple):
    observation: Observation
    json: str
    tables: schemas.Tables


class Session:
    def __init__(self, menu: TaskCatalog, workers: Workers, task_name: str, serving: Settings) -> None:
        self._menu, self.workers, self._serving = menu, workers, serving
        self.task_name = task_name
        self._settings: dict[str, Any] = {}
        """Those that the last reset laid over the task's own."""
        self.lock = asyncio.Lock()
        """Held by whoever is using the environment."""
        self.ticker: EventLog | None = None
        self.ticker_started = asyncio.Event()
        self.ended = False
        self.last_used = time.monotonic()
        self.users = 0
        """Requests and runners that need the session to keep its place."""
        self._env: Environment[Any, Any] | None = None
        self.observation: Observation | None = None
        self.follower: EpisodeCommentary | None = None
        self._writer = schemas.ResultWriter()
        self._last_step: tuple[int, int] | None = None
        """Its `expected_step` and its action's hash, if it came with one."""

    def outcome(self, observation: Observation) -> Outcome:
        """For the latest observation."""
        return self._annotated(self._plain(observation))

    def _annotated(self, plain: Outcome) -> Outcome:
        return plain._replace(json=self.follower.annotated(plain.json)) if self.follower else plain

    def _plain(self, observation: Observation) -> Outcome:
        return Outcome(observation, *self._writer.write(observation))

    def episode(self) -> tuple[Environment[Any, Any], Observation]:
        if self._env is None or self.observation is None:
            raise NoEpisode("no episode has begun: call reset first")
        return self._env, self.observation

    async def reset(self, request: schemas.ResetRequest, followed: bool = False) -> Outcome:
        if request.task_name is not None:
            self._menu.check(request.task_name)
        self.stop_live()
        async with self.lock:
            opening = await self.reset_held(request)
            if followed:
                episode = self.episode()
                self.follower = await self.workers.in_thread(
                    self.task_name, lambda: EpisodeCommentary(*episode)
                )
            return self._annotated(opening)

    async def reset_held(self, request: schemas.ResetRequest) -> Outcome:
        """For the holder of `lock`. If it fails, the old episode goes on."""
        name = self._menu.check(request.task_name or self.task_name)
        settings = await self._menu.held_out_settings(name) if request.held_out else {}
        same = (name, settings) == (self.task_name, self._settings)
        env = self._env if self._env and same else await self._menu.make(name, settings)
        seed = self._seed_for(request, name, env)
        outcome = await self.workers.inline_if_quick(
            name, "reset", lambda: self._plain(env.reset(seed, request.episode_id))
        )
        self._env, self.task_name, self._settings, self.observation = env, name, settings, outcome.observation
        self._last_step = None
        self._unfollow()
        self._menu.refresh(name, settings, env.task)
        self.stop_live()
        self.ticker = None
        self.ticker_started.clear()
        return outcome

    def _seed_for(self, request: schemas.ResetRequest, name: str, env: Environment[Any, Any]) -> int | None:
        """None goes on to the environment's next episode."""
        if request.seed is not None:
            return request.seed
        if self._serving.fresh_episodes:
            return None if env is self._env else self._menu.fresh_seed(name, env.task.default_seed)
        return env.task.default_seed if request.task_name else None

    async def step(self, action: dict[str, Any], expected_step: int | None = None) -> Outcome:
        action.pop("metadata", None)  # OpenEnv's own action classes all send this field.
        async with self.lock:
            if expected_step is None:
                return await self.step_held(action)
            env, observation = self.episode()
            this_step = expected_step, hash(schemas.dump(action))
            if this_step == self._last_step:
                return self.outcome(observation)
            if expected_step != (taken := env.state.step_count):
                message = (
                    f"expected_step is {expected_step}, but the episode's step_count is {taken}, "
                    "and this does not repeat its last step"
                )
                raise Refusal(409, Code.EXECUTION_ERROR, message)
            outcome = await self.step_held(action)
            self._last_step = this_step
            return outcome

    async def step_held(self, action: Any) -> Outcome:
        """For the holder of `lock`."""
        (env, before), follower = self.episode(), self.follower

        def play() -> Outcome:
            plain = self._plain(env.step(action))
            return plain._replace(json=follower.follow(action, *plain[:2])) if follower else plain

        if isinstance(action, dict) and not before.done and schemas.is_long(action):
            lane = self.task_name, "long action"
            await self.workers.in_thread(lane, lambda: schemas.screen(env, action))
            outcome = await self.workers.in_thread(lane, play)
        else:
            outcome = await self.workers.inline_if_quick(self.task_name, "step", play)
        self.observation, self._last_step = outcome.observation, None
        return outcome

    async def state(self) -> dict[str, Any]:
        if self._env is None:
            return (await self._menu.sample(self.task_name)).state.model_dump()
        return await self._ask(
            lambda env: env.state.model_dump() | ({} if self._serving.hide_state else env.hidden_state())
        )

    async def grade(self) -> dict[str, Any]:
        return await self._ask(lambda env: env.grade())

    async def example(self) -> dict[str, Any]:
        return await self._ask(
            lambda env: {
                "example_action": env.example_action().model_dump(mode="json"),
                "pass_action": env.pass_action().model_dump(mode="json"),
            }
        )

    def stop_live(self) -> None:
        if self.ticker:
            self.ticker.stop()

    def end(self) -> None:
        """Let go of the runner, and of any stream that still waits for one."""
        self.stop_live()
        self._unfollow()
        self.ended = True
        self.ticker_started.set()

    def _unfollow(self) -> None:
        if self.follower:
            self.follower.rivals.stop()
        self.follower = None

    async def _ask(self, question: Callable[[Environment[Any, Any]], T]) -> T:
        async with self.lock:
            env, _ = self.episode()
            return await self.workers.in_thread(self.task_name, lambda: question(env))
