"""The pool of sessions: who gets one, when it is taken back, and finding a request's own."""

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
from fashionsim.server.event_log import Backlogs
from fashionsim.server.schemas import Code, Problem, Refusal
from fashionsim.server.session import Session
from fashionsim.server.settings import Settings
from fashionsim.server.task_catalog import TaskCatalog
from fashionsim.server.workers import Workers

# -- Who has a session: the places, who gets one, and when it is taken back.


MAX_SESSION_ID = 128
REMEMBERED_EXPIRIES = 10_000
MAX_EMPTY_MCP_SESSIONS = 10_000
"""They have no episode and take no place. Past this, the least recently used one ends."""


class SessionPool:
    """Only the event loop touches it. An id of None is the lasting session, which takes no place."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.workers = Workers()
        self.menu = TaskCatalog(settings.tasks, self.workers)
        self.backlogs = Backlogs()
        self._lasting = self._blank()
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
        """An id never seen gets a session with no episode, which takes no place."""
        if session_id is None:
            return self._lasting
        self._expire_if_idle(session_id)
        if session_id in self._expired_tasks:
            raise self.expiry()
        session = self._named.get(session_id) or self._blank()
        session.last_used = time.monotonic()
        return session

    @contextlib.contextmanager
    def claim(self, session_id: str | None) -> Iterator[Session]:
        """Find or open a session. It keeps its place afterwards only if it has an episode."""
        if session_id is None:
            yield self._lasting
            return
        self._expire_if_idle(session_id)
        if session_id not in self._named:
            self._require_place()
            self._named[session_id] = self._blank(self._expired_tasks.pop(session_id, None))
        session = self._named[session_id]
        try:
            with in_use(session):
                yield session
        finally:
            if session.observation is None and not session.users and self._named.get(session_id) is session:
                del self._named[session_id]

    @contextlib.contextmanager
    def for_socket(self) -> Iterator[Session]:
        self._require_place()
        self._sockets += 1
        try:
            yield self._blank()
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
            self._lasting.end()
            self._lasting = self._blank()
            return
        self._mcp_versions.pop(session_id, None)
        if session_id in self._named:
            self._named.pop(session_id).end()

    def close_all(self) -> None:
        for session_id in (None, *self._named):
            self.close(session_id)

    def expiry(self) -> Refusal:
        message = f"this session expired after {self.settings.idle_timeout:g} s idle: reset to start another"
        return Refusal(410, Code.SESSION_ERROR, message)

    def _blank(self, task_name: str | None = None) -> Session:
        return Session(self.menu, self.workers, task_name or self.menu.default, self.settings)

    def _require_place(self) -> None:
        limit = self.settings.max_sessions
        if self._sockets + len(self._named) >= limit and self.occupied() >= limit:
            message = f"the server is at its capacity of {limit} sessions: close one, or try again later"
            raise Refusal(503, Code.CAPACITY_REACHED, message)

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
    """Whose session a message is for: a socket's own, or else the lobby's of that id."""

    lobby: SessionPool
    session_id: str | None = None
    own: Session | None = None

    @property
    def is_shared(self) -> bool:
        return self.own is None and self.session_id is None

    def find(self) -> Session:
        return self.own or self.lobby.find(self.session_id)

    def claim(self) -> contextlib.AbstractContextManager[Session]:
        return contextlib.nullcontext(self.own) if self.own else self.lobby.claim(self.session_id)


@contextlib.contextmanager
def in_use(session: Session) -> Iterator[None]:
    """The session is not idle meanwhile."""
    session.users += 1
    try:
        yield
    finally:
        session.users -= 1
        session.last_used = time.monotonic()


# -- What the HTTP routers share: reading bodies, finding the caller's session, writing replies.


_BODY_FIELDS = {
    ("/reset", "/live/start"): {"seed", "episode_id", "task_name", "held_out", "mode", "interval_ms"},
    ("/reset",): {"commentary"},
    ("/step", "/live/start"): {"expected_step"},
}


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
                raise Refusal(422, Code.INVALID_JSON, "the request broke off") from None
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
            return await (await _lobby(request)).workers.in_turn(size, lambda: handle(request))

        return handle_json


def _check_query(request: Request) -> None:
    """Ignoring these likely guesses would play another task, or in another's session, without a word."""
    names = request.query_params.keys()
    if "session_id" in names:
        raise InputError("name a session with ?session= or the X-Session-Id header, not ?session_id=")
    for route, fields in _BODY_FIELDS.items():
        if request.scope["path"].endswith(route) and (misplaced := fields & set(names)):
            raise InputError(f"put {', '.join(sorted(misplaced))} in the JSON body, not in the address")


def new_router(tag: str) -> APIRouter:
    refused = {"model": Problem, "description": "Refused, with the cause. Nothing changed."}
    full = {"model": Problem, "description": "Every session's place is taken."}
    return APIRouter(route_class=_JsonRoute, tags=[tag], responses={"4XX": refused, 503: full})


def reply(written: str | bytes) -> Response:
    return Response(written, media_type="application/json")


async def _lobby(connection: HTTPConnection) -> SessionPool:
    lobby: SessionPool = connection.app.state.lobby
    return lobby


async def _session_id(
    x_session_id: Annotated[
        str, Header(max_length=MAX_SESSION_ID, description="Any name, for a session of your own.")
    ] = "",
    session: Annotated[str, Query(max_length=MAX_SESSION_ID, description="The same as the header.")] = "",
) -> str | None:
    return x_session_id or session or None


SessionPoolDep = Annotated[SessionPool, Depends(_lobby)]
SessionId = Annotated[str | None, Depends(_session_id)]


async def _session(lobby: SessionPoolDep, session_id: SessionId) -> Session:
    return lobby.find(session_id)


SessionDep = Annotated[Session, Depends(_session)]
