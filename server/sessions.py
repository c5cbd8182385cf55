"""The pool of sessions, and the FastAPI plumbing that reads a request and finds its session."""

import contextlib
import time
import uuid
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect, HTTPConnection

from fashionsim.core.errors import InputError
from fashionsim.server import schemas
from fashionsim.server.event_log import BacklogBudget
from fashionsim.server.schemas import ApiError, ErrorCode, Problem
from fashionsim.server.session import Session
from fashionsim.server.settings import Settings
from fashionsim.server.task_catalog import TaskCatalog
from fashionsim.server.workers import Workers

MAX_SESSION_ID = 128
REMEMBERED_EXPIRIES = 10_000
MAX_EMPTY_MCP_SESSIONS = 10_000
"""The limit on MCP sessions with no episode, which take no slot.

Past it, the least recently used one ends.
"""

_BODY_FIELDS = {
    ("/reset", "/live/start"): {"seed", "episode_id", "task_name", "held_out", "mode", "interval_ms"},
    ("/reset",): {"commentary"},
    ("/step", "/live/start"): {"expected_step"},
}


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
