"""One client's episode. Every transport plays through this class."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fashionsim.core.agent_memory import AgentMemory
from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import NoEpisode
from fashionsim.server import schemas
from fashionsim.server.commentary import EpisodeCommentary
from fashionsim.server.event_log import EventLog
from fashionsim.server.schemas import Action, ApiError, ErrorCode
from fashionsim.server.settings import Settings
from fashionsim.server.task_catalog import TaskCatalog
from fashionsim.server.workers import Workers

T = TypeVar("T")


class Outcome(NamedTuple):
    """An observation, its serialized `StepResult`, and where the unchanged tables lie in that."""

    observation: Observation
    json: str
    tables: schemas.CachedTables


class Session:
    def __init__(
        self, catalog: TaskCatalog, workers: Workers, task_name: str, server_settings: Settings
    ) -> None:
        self._catalog, self.workers, self._server_settings = catalog, workers, server_settings
        self.task_name = task_name
        self._task_settings: dict[str, Any] = {}
        """The task settings that the last reset overrode."""
        self.lock = asyncio.Lock()
        """Whoever uses the environment holds this lock."""
        self.event_log: EventLog | None = None
        self.live_started = asyncio.Event()
        self.ended = False
        self.last_used = time.monotonic()
        self.users = 0
        """How many requests and live runs are using the session, which keeps it from expiring."""
        self._env: Environment[Any, Any] | None = None
        self.observation: Observation | None = None
        self.commentary: EpisodeCommentary | None = None
        self.memory: AgentMemory | None = None
        """Only an episode that MCP's `reset` began has one, since recording sales slows each step."""
        self._writer = schemas.ResultWriter()
        self._last_step: tuple[int, int] | None = None
        """The last step's `expected_step` and the hash of its action, if it came with an `expected_step`."""

    def outcome(self) -> Outcome:
        """Serialize the latest observation, with its commentary if the episode has any."""
        _, observation = self.episode()
        result, tables = self._writer.write(observation)
        return Outcome(observation, self.commentary.annotated(result) if self.commentary else result, tables)

    def episode(self) -> tuple[Environment[Any, Any], Observation]:
        if self._env is None or self.observation is None:
            raise NoEpisode("no episode has begun: call reset first")
        return self._env, self.observation

    async def reset(
        self, request: schemas.ResetRequest, with_commentary: bool = False, with_memory: bool = False
    ) -> Outcome:
        if request.task_name is not None:
            self._catalog.check(request.task_name)
        self.stop_live()
        async with self.lock:
            await self.reset_locked(request)
            self.memory = AgentMemory(self.episode()[1]) if with_memory else None
            if with_commentary:
                episode = self.episode()
                self.commentary = await self.workers.in_thread(
                    self.task_name, lambda: EpisodeCommentary(*episode)
                )
            return await self.workers.inline_if_quick(self.task_name, "first result", self.outcome)

    async def reset_locked(self, request: schemas.ResetRequest) -> None:
        """Start an episode. The caller holds `lock`. If the reset fails, the old episode goes on."""
        name = self._catalog.check(request.task_name or self.task_name)
        settings = await self._catalog.held_out_settings(name) if request.held_out else {}
        same = (name, settings) == (self.task_name, self._task_settings)
        env = self._env if self._env and same else await self._catalog.make(name, settings)
        seed = self._seed_for(request, name, env)
        opening = await self.workers.inline_if_quick(
            name, "reset", lambda: env.reset(seed, request.episode_id)
        )
        self._env, self.task_name, self._task_settings, self.observation = env, name, settings, opening
        self._last_step = self.memory = None
        self._drop_commentary()
        self._catalog.refresh(name, settings, env.task)
        self.stop_live()
        self.event_log = None
        self.live_started.clear()

    def _seed_for(self, request: schemas.ResetRequest, name: str, env: Environment[Any, Any]) -> int | None:
        """Choose the seed of a reset. None means the environment's next episode."""
        if request.seed is not None:
            return request.seed
        if env.has_fixed_seed() and not self._server_settings.fresh_episodes:
            return env.task.default_seed if request.task_name else None
        return None if env is self._env else self._catalog.fresh_seed(name, env.task.default_seed)

    async def step(self, action: dict[str, Any], expected_step: int | None = None) -> Outcome:
        action.pop("metadata", None)  # OpenEnv's own action classes all send this field.
        async with self.lock:
            if expected_step is None:
                return await self.step_locked(action)
            env, _ = self.episode()
            this_step = expected_step, hash(schemas.dump(action))
            if this_step == self._last_step:
                return self.outcome()
            if expected_step != (taken := env.state.step_count):
                message = (
                    f"expected_step is {expected_step}, but the episode's step_count is {taken}, "
                    "and this does not repeat its last step"
                )
                raise ApiError(409, ErrorCode.EXECUTION_ERROR, message)
            return await self.step_locked(action, this_step)

    async def step_locked(self, action: Action, key: tuple[int, int] | None = None) -> Outcome:
        """Play a step. The caller holds `lock`, and `key` is what a retry of this step is recognised by."""
        (env, before), commentary = self.episode(), self.commentary

        def play() -> Outcome:
            # The step is recorded before it is serialized, so that a failure there leaves nothing stale.
            self.observation, self._last_step = env.step(action), key
            if self.memory:
                self.memory.record(self.observation)
            if commentary:
                commentary.record(action, self.observation)
            return self.outcome()

        if isinstance(action, dict) and not before.done and schemas.is_long(action):
            pool_key = self.task_name, "long action"
            await self.workers.in_thread(pool_key, lambda: schemas.validate_in_chunks(env, action))
            return await self.workers.in_thread(pool_key, play)
        return await self.workers.inline_if_quick(self.task_name, "step", play)

    async def state(self) -> dict[str, Any]:
        if self._env is None:
            return (await self._catalog.sample(self.task_name)).state.model_dump()
        return await self._read_env(
            lambda env: (
                env.state.model_dump() | ({} if self._server_settings.hide_state else env.hidden_state())
            )
        )

    async def grade(self) -> dict[str, Any]:
        return await self._read_env(lambda env: env.grade())

    async def example(self) -> dict[str, Any]:
        return await self._read_env(
            lambda env: {
                "example_action": env.example_action().model_dump(mode="json"),
                "pass_action": env.pass_action().model_dump(mode="json"),
            }
        )

    async def consult(self, method: Callable[[AgentMemory], str]) -> str:
        """Use the episode's memory, which takes no step."""
        async with self.lock:
            if self.memory is None:
                raise NoEpisode("no episode has begun through MCP: call reset first")
            return method(self.memory)

    def stop_live(self) -> None:
        if self.event_log:
            self.event_log.stop()

    def end(self) -> None:
        """Stop the live run, and release any stream that is still waiting for one."""
        self.stop_live()
        self._drop_commentary()
        self.ended = True
        self.live_started.set()

    def _drop_commentary(self) -> None:
        if self.commentary:
            self.commentary.baselines.stop()
        self.commentary = None

    async def _read_env(self, read: Callable[[Environment[Any, Any]], T]) -> T:
        async with self.lock:
            env, _ = self.episode()
            return await self.workers.in_thread(self.task_name, lambda: read(env))
