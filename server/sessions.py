"""Sessions: one client's episode, the pool of them, and how a request finds its own."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, HTTPConnection

from fashionsim.core.agent_memory import AgentMemory
from fashionsim.core.environment import Environment, Observation
from fashionsim.core.errors import InputError, NoEpisode
from fashionsim.server import schemas
from fashionsim.server.commentary import EpisodeCommentary
from fashionsim.server.event_log import BacklogBudget, EventLog
from fashionsim.server.schemas import Action, ApiError, ErrorCode, Problem
from fashionsim.server.settings import Settings
from fashionsim.server.task_catalog import TaskCatalog
from fashionsim.server.workers import Workers

T = TypeVar("T")


MAX_SESSION_ID = 128
REMEMBERED_EXPIRIES = 10_000
MAX_EMPTY_MCP_SESSIONS = 10_000
"""The limit on MCP sessions with no episode, which take no slot. Past it, the least recently used ends."""

_BODY_FIELDS = {
    ("/reset", "/live/start"): {"seed", "episode_id", "task_name", "held_out", "mode", "interval_ms"},
    ("/reset",): {"commentary"},
    ("/step", "/live/start"): {"expected_step"},
}


class Outcome(NamedTuple):
    """An observation, its serialized `StepResult`, and where the unchanged tables lie in that."""

    observation: Observation
    json: str
    tables: schemas.CachedTables


class Session:
    """One client's episode. HTTP, WebSocket and MCP all play through this class."""

    def __init__(
        self, catalog: TaskCatalog, workers: Workers, task_name: str, server_settings: Settings
    ) -> None:
        self._catalog, self.workers, self._server_settings = catalog, workers, server_settings
        self.task_name = task_name
        self._task_settings: dict[str, object] = {}
        """The task settings that the last reset overrode."""
        self.lock = asyncio.Lock()
        """Whoever uses the environment holds this lock."""
        self.event_log: EventLog | None = None
        self.live_started = asyncio.Event()
        self.ended = False
        self.last_used = time.monotonic()
        self.users = 0
        """How many requests and live runs are using the session, which keeps it from expiring."""
        self._env: Environment | None = None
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

    def episode(self) -> tuple[Environment, Observation]:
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

    def _seed_for(self, request: schemas.ResetRequest, name: str, env: Environment) -> int | None:
        """Choose the seed of a reset. None means the environment's next episode."""
        if request.seed is not None:
            return request.seed
        if env.has_fixed_seed() and not self._server_settings.fresh_episodes:
            return env.task.default_seed if request.task_name else None
        return None if env is self._env else self._catalog.fresh_seed(name, env.task.default_seed)

    async def step(self, action: dict[str, object], expected_step: int | None = None) -> Outcome:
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

    async def state(self) -> dict[str, object]:
        if self._env is None:
            return (await self._catalog.sample(self.task_name)).state.model_dump()
        return await self._read_env(
            lambda env: (
                env.state.model_dump() | ({} if self._server_settings.hide_state else env.hidden_state())
            )
        )

    async def grade(self) -> dict[str, object]:
        return await self._read_env(lambda env: env.grade())

    async def example(self) -> dict[str, object]:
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

    async def _read_env(self, read: Callable[[Environment], T]) -> T:
        async with self.lock:
            env, _ = self.episode()
            return await self.workers.in_thread(self.task_name, lambda: read(env))


class SessionPool:
    """All sessions of a server, each of which takes one of `max_sessions` slots.

    Only the event loop touches the pool. An id of None means the default session, which takes no slot and
    never expires.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = Workers()
        self.catalog = TaskCatalog(settings.tasks, self.workers)
        self.backlog_budget = BacklogBudget()
        self._default = self._new_session()
        self._named: dict[str, Session] = {}
        self._sockets = 0
        self._expired_tasks: dict[str, str] = {}
        self._mcp_versions: dict[str, str] = {}
        """The protocol version of each open MCP session, the least recently used first."""

    def occupied(self) -> int:
        for session_id in list(self._named):
            self._expire_if_idle(session_id)
        return self._sockets + len(self._named)

    def find(self, session_id: str | None) -> Session:
        """Return the session of that id. An unknown id gets one with no episode, which takes no slot."""
        if session_id is None:
            return self._default
        self._expire_if_idle(session_id)
        if session_id in self._expired_tasks:
            raise self.expired_error()
        session = self._named.get(session_id) or self._new_session()
        session.last_used = time.monotonic()
        return session

    @contextlib.contextmanager
    def claim(self, session_id: str | None) -> Iterator[Session]:
        """Find or open a session. It keeps its slot afterwards only if it has an episode."""
        if session_id is None:
            yield self._default
            return
        self._expire_if_idle(session_id)
        if session_id not in self._named:
            self._require_slot()
            self._named[session_id] = self._new_session(self._expired_tasks.pop(session_id, None))
        session = self._named[session_id]
        try:
            with in_use(session):
                yield session
        finally:
            if session.observation is None and not session.users and self._named.get(session_id) is session:
                del self._named[session_id]

    @contextlib.contextmanager
    def for_socket(self) -> Iterator[Session]:
        self._require_slot()
        self._sockets += 1
        try:
            yield self._new_session()
        finally:
            self._sockets -= 1

    def open_mcp(self, version: str) -> str:
        if len(self._mcp_versions) >= MAX_EMPTY_MCP_SESSIONS + len(self._named):
            self.close(next(each for each in self._mcp_versions if each not in self._named))
        session_id = uuid.uuid4().hex
        self._mcp_versions[session_id] = version
        return session_id

    def resume_mcp(self, session_id: str) -> str | None:
        """Mark an MCP session as used and give its protocol version, or None if it is not open."""
        self._expire_if_idle(session_id)
        if (version := self._mcp_versions.pop(session_id, None)) is not None:
            self._mcp_versions[session_id] = version
            if session := self._named.get(session_id):
                session.last_used = time.monotonic()
        return version

    def close(self, session_id: str | None) -> None:
        if session_id is None:
            self._default.end()
            self._default = self._new_session()
            return
        self._mcp_versions.pop(session_id, None)
        if session_id in self._named:
            self._named.pop(session_id).end()

    def close_all(self) -> None:
        for session_id in (None, *self._named):
            self.close(session_id)

    def expired_error(self) -> ApiError:
        message = f"this session expired after {self.settings.idle_timeout:g} s idle: reset to start another"
        return ApiError(410, ErrorCode.SESSION_ERROR, message)

    def _new_session(self, task_name: str | None = None) -> Session:
        return Session(self.catalog, self.workers, task_name or self.catalog.default, self.settings)

    def _require_slot(self) -> None:
        limit = self.settings.max_sessions
        if self._sockets + len(self._named) >= limit and self.occupied() >= limit:
            message = f"the server is at its capacity of {limit} sessions: close one, or try again later"
            raise ApiError(503, ErrorCode.CAPACITY_REACHED, message)

    def _expire_if_idle(self, session_id: str) -> None:
        session = self._named.get(session_id)
        if session is None or session.users or session.lock.locked():
            return
        if time.monotonic() - session.last_used > self.settings.idle_timeout:
            self._mcp_versions.pop(session_id, None)
            # The task is remembered so that a bare reset does not land in another environment.
            self._expired_tasks[session_id] = self._named.pop(session_id).task_name
            if len(self._expired_tasks) > REMEMBERED_EXPIRIES:
                del self._expired_tasks[next(iter(self._expired_tasks))]


@dataclass(frozen=True)
class Caller:
    """The sender of a message, whose session is a socket's own, or else the pool's session of that id."""

    pool: SessionPool
    session_id: str | None = None
    own: Session | None = None

    @property
    def is_shared(self) -> bool:
        return self.own is None and self.session_id is None

    def find(self) -> Session:
        return self.own or self.pool.find(self.session_id)

    def claim(self) -> contextlib.AbstractContextManager[Session]:
        return contextlib.nullcontext(self.own) if self.own else self.pool.claim(self.session_id)


@contextlib.contextmanager
def in_use(session: Session) -> Iterator[None]:
    """Keep the session from expiring while the block runs."""
    session.users += 1
    try:
        yield
    finally:
        session.users -= 1
        session.last_used = time.monotonic()


class _JsonRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            schemas.check_size(int(self.headers.get("content-length", 0)))
            received = bytearray()
            try:
                async for chunk in self.stream():
                    received += chunk
                    schemas.check_size(len(received))
            except ClientDisconnect:
                raise ApiError(422, ErrorCode.INVALID_JSON, "the request broke off") from None
            self._body = bytes(received).strip()
        return self._body

    async def json(self) -> Any:
        return schemas.parse(await self.body())


class _JsonRoute(APIRoute):
    """Reads a body of bounded size as JSON whatever it is labelled, since `curl -d` calls it a form."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            _check_query(request)
            headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
            request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            request = _JsonRequest(request.scope, request.receive)
            size = len(await request.body()) if request.method == "POST" else 0
            return await (await _pool(request)).workers.throttle_large(size, lambda: handle(request))

        return handle_json


def _check_query(request: Request) -> None:
    """Refuse misplaced query parameters. Ignoring them would silently play another task or session."""
    names = request.query_params.keys()
    if "session_id" in names:
        raise InputError("name a session with ?session= or the X-Session-Id header, not ?session_id=")
    for route, fields in _BODY_FIELDS.items():
        if request.scope["path"].endswith(route) and (misplaced := fields & set(names)):
            raise InputError(f"put {', '.join(sorted(misplaced))} in the JSON body, not in the address")


def new_router(tag: str) -> APIRouter:
    refused = {"model": Problem, "description": "Refused, with the cause. Nothing changed."}
    full = {"model": Problem, "description": "Every session slot is taken."}
    return APIRouter(route_class=_JsonRoute, tags=[tag], responses={"4XX": refused, 503: full})


def reply(serialized: str | bytes) -> Response:
    return Response(serialized, media_type="application/json")


async def _pool(connection: HTTPConnection) -> SessionPool:
    pool: SessionPool = connection.app.state.pool
    return pool


async def _session_id(
    x_session_id: Annotated[
        str, Header(max_length=MAX_SESSION_ID, description="Any name, for a session of your own.")
    ] = "",
    session: Annotated[str, Query(max_length=MAX_SESSION_ID, description="The same as the header.")] = "",
) -> str | None:
    return x_session_id or session or None


SessionPoolDep = Annotated[SessionPool, Depends(_pool)]
SessionId = Annotated[str | None, Depends(_session_id)]


async def _session(pool: SessionPoolDep, session_id: SessionId) -> Session:
    return pool.find(session_id)


SessionDep = Annotated[Session, Depends(_session)]
