"""Playing over a WebSocket: one reply to each message."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from fashionsim.server import mcp, schemas
from fashionsim.server.schemas import CALLERS_MISTAKES, Code, Refusal, refusal_for
from fashionsim.server.session import Session
from fashionsim.server.sessions import MAX_SESSION_ID, Caller, SessionPool, SessionPoolDep

router = APIRouter()
_log = logging.getLogger(__name__)

# OpenEnv defines `state`. The rest let a client do without HTTP, which cannot reach a socket's session.
_QUESTIONS: dict[str, Callable[[SessionPool, Session], Awaitable[Any]]] = {
    "state": lambda lobby, session: session.state(),
    "grade": lambda lobby, session: session.grade(),
    "example": lambda lobby, session: session.example(),
    "schema": lambda lobby, session: lobby.menu.schema(session.task_name),
}
_TYPES = ("reset", "step", *_QUESTIONS, "tasks", "mcp", "close")


@router.websocket("/ws")
async def play(socket: WebSocket, lobby: SessionPoolDep) -> None:
    await socket.accept()
    abridger = schemas.Abridger() if socket.query_params.get("unchanged") == "omit" else None
    await converse(socket, lobby, functools.partial(_obey, abridger), _error)


async def converse(
    socket: WebSocket,
    lobby: SessionPool,
    obey: Callable[[Caller, str | bytes], Awaitable[str | None]],
    word: Callable[[Refusal], str],
) -> None:
    """`obey` gives each message's reply: "" if it has none, and None to hang up. `word` writes a refusal."""

    async def answer(caller: Caller, text: str | bytes) -> str | None:
        try:
            return await obey(caller, text)
        except CALLERS_MISTAKES as mistake:
            return word(refusal_for(mistake))
        except Exception as error:
            _log.exception("a WebSocket message failed")
            return word(Refusal(500, Code.EXECUTION_ERROR, f"the server failed with {type(error).__name__}"))

    # Starlette raises RuntimeError on writing to a socket that the client has just closed.
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        try:
            with _caller(socket, lobby) as caller:
                while True:
                    text = await _receive(socket, lobby)
                    reply = await lobby.workers.in_turn(len(text), functools.partial(answer, caller, text))
                    if reply is None:
                        break
                    if reply:
                        await socket.send_text(reply)
                    del text, reply  # An idle socket would keep them.
                    await asyncio.sleep(0)  # Messages sent ahead would otherwise be answered at one go.
        except Refusal as refusal:
            await socket.send_text(word(refusal))
        await socket.close()


@contextlib.contextmanager
def _caller(socket: WebSocket, lobby: SessionPool) -> Iterator[Caller]:
    """A socket has a session of its own, unless it names one. OpenEnv's clients say `session_id`."""
    name = socket.query_params.get("session") or socket.query_params.get("session_id")
    if not name:
        with lobby.for_socket() as session:
            yield Caller(lobby, own=session)
    elif len(name) <= MAX_SESSION_ID:
        yield Caller(lobby, name)
    else:
        raise Refusal(422, Code.VALIDATION_ERROR, f"a session's name has up to {MAX_SESSION_ID} characters")


async def _receive(socket: WebSocket, lobby: SessionPool) -> str | bytes:
    try:
        async with asyncio.timeout(lobby.settings.idle_timeout):
            frame = await socket.receive()
    except TimeoutError:
        raise lobby.expiry() from None
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return frame.get("text") or frame.get("bytes") or ""


async def _obey(abridger: schemas.Abridger | None, caller: Caller, text: str | bytes) -> str | None:
    lobby, message = caller.lobby, schemas.parse(text)
    match message:
        case {"type": "step", "data": {"type": "list_tools" | "call_tool"} as action} if caller.session_id:
            return schemas.dump({"type": "observation", "data": await mcp.answer_action(caller, action)})
        case {"type": "step", "data": dict(action), "expected_step": expected}:
            request = schemas.StepRequest(action=action, expected_step=expected)
            outcome = await caller.find().step(action, request.expected_step)
        case {"type": "step", "data": dict(action)}:
            outcome = await caller.find().step(action)
        case {"type": "step"}:
            raise Refusal(422, Code.VALIDATION_ERROR, 'a step needs its action, an object, as "data"')
        case {"type": "reset"}:
            with caller.claim() as session:
                outcome = await session.reset(schemas.ResetRequest.model_validate(_options(message)))
        case {"type": "tasks"}:
            held_out = schemas.TasksRequest.model_validate(_options(message)).held_out
            return schemas.dump({"type": "tasks", "data": await lobby.menu.describe_all(held_out)})
        case {"type": str(kind)} if kind in _QUESTIONS:
            return schemas.dump({"type": kind, "data": await _QUESTIONS[kind](lobby, caller.find())})
        case {"type": "mcp"}:
            return schemas.dump(
                {"type": "mcp", "data": (await mcp.answer(caller, message.get("data"))).message}
            )
        case {"type": "close"}:
            if caller.session_id and message.get("end_session") is True:
                lobby.close(caller.session_id)
            return None
        case _:
            raise Refusal(
                422, Code.UNKNOWN_TYPE, f'a message is an object whose "type" is one of {", ".join(_TYPES)}'
            )
    result = abridger.abridge(outcome.json, outcome.tables) if abridger else outcome.json
    return f'{{"type":"observation","data":{result}}}'


def _options(message: dict[str, Any]) -> dict[str, Any]:
    options = message.get("data")
    if not isinstance(options, dict | None):
        raise Refusal(
            422, Code.VALIDATION_ERROR, f'the "data" of a {message["type"]} message must be an object'
        )
    return options or {}


def _error(refusal: Refusal) -> str:
    data = {"message": refusal.detail, "code": refusal.code, "status": refusal.status_code}
    return schemas.dump({"type": "error", "data": data})
