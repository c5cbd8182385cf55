"""The WebSocket routes, `/ws` and `/mcp`, which send one reply to each message."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable, Iterator

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from fashionsim.server import mcp, schemas
from fashionsim.server.schemas import CLIENT_ERRORS, ApiError, ErrorCode, api_error_for
from fashionsim.server.sessions import MAX_SESSION_ID, Caller, Session, SessionPool, SessionPoolDep

router = APIRouter()
_log = logging.getLogger(__name__)

# OpenEnv defines `state`. The rest let a client do without HTTP, which cannot reach a socket's session.
_QUERIES: dict[str, Callable[[SessionPool, Session], Awaitable[object]]] = {
    "state": lambda pool, session: session.state(),
    "grade": lambda pool, session: session.grade(),
    "example": lambda pool, session: session.example(),
    "schema": lambda pool, session: pool.catalog.schema(session.task_name),
}
_TYPES = ("reset", "step", *_QUERIES, "tasks", "mcp", "close")
_MCP_SUBPROTOCOL = "mcp"


@router.websocket("/ws")
async def play(socket: WebSocket, pool: SessionPoolDep) -> None:
    await socket.accept()
    omitter = schemas.TableOmitter() if socket.query_params.get("unchanged") == "omit" else None
    await _serve_socket(socket, pool, functools.partial(_handle, omitter), _error)


async def _serve_socket(
    socket: WebSocket,
    pool: SessionPool,
    handle: Callable[[Caller, str | bytes], Awaitable[str | None]],
    format_error: Callable[[ApiError], str],
) -> None:
    """Answer a socket's messages until it closes.

    `handle` returns each message's reply, which is "" if it has none and None to close the socket.
    `format_error` serializes an error.
    """

    async def answer(caller: Caller, text: str | bytes) -> str | None:
        try:
            return await handle(caller, text)
        except CLIENT_ERRORS as error:
            return format_error(api_error_for(error))
        except Exception as error:
            _log.exception("a WebSocket message failed")
            return format_error(
                ApiError(500, ErrorCode.EXECUTION_ERROR, f"the server failed with {type(error).__name__}")
            )

    # Starlette raises RuntimeError on writing to a socket that the client has just closed.
    with contextlib.suppress(WebSocketDisconnect, RuntimeError):
        try:
            with _caller(socket, pool) as caller:
                while True:
                    text = await _receive(socket, pool)
                    reply = await pool.workers.throttle_large(
                        len(text), functools.partial(answer, caller, text)
                    )
                    if reply is None:
                        break
                    if reply:
                        await socket.send_text(reply)
                    del text, reply  # An idle socket would keep them.
                    await asyncio.sleep(0)  # Yields, so that pipelined messages do not block other clients.
        except ApiError as refusal:
            await socket.send_text(format_error(refusal))
        await socket.close()


@contextlib.contextmanager
def _caller(socket: WebSocket, pool: SessionPool) -> Iterator[Caller]:
    """A socket has a session of its own, unless it names one. OpenEnv's clients say `session_id`."""
    name = socket.query_params.get("session") or socket.query_params.get("session_id")
    if not name:
        with pool.for_socket() as session:
            yield Caller(pool, own=session)
    elif len(name) <= MAX_SESSION_ID:
        yield Caller(pool, name)
    else:
        raise ApiError(
            422, ErrorCode.VALIDATION_ERROR, f"a session's name has up to {MAX_SESSION_ID} characters"
        )


async def _receive(socket: WebSocket, pool: SessionPool) -> str | bytes:
    try:
        async with asyncio.timeout(pool.settings.idle_timeout):
            frame = await socket.receive()
    except TimeoutError:
        raise pool.expired_error() from None
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return frame.get("text") or frame.get("bytes") or ""


async def _handle(omitter: schemas.TableOmitter | None, caller: Caller, text: str | bytes) -> str | None:
    pool, message = caller.pool, schemas.parse(text)
    match message:
        case {"type": "step", "data": {"type": "list_tools" | "call_tool"} as action} if caller.session_id:
            return schemas.dump({"type": "observation", "data": await mcp.answer_action(caller, action)})
        case {"type": "step", "data": dict(action), "expected_step": expected}:
            request = schemas.StepRequest(action=action, expected_step=expected)
            outcome = await caller.find().step(action, request.expected_step)
        case {"type": "step", "data": dict(action)}:
            outcome = await caller.find().step(action)
        case {"type": "step"}:
            raise ApiError(422, ErrorCode.VALIDATION_ERROR, 'a step needs its action, an object, as "data"')
        case {"type": "reset"}:
            with caller.claim() as session:
                outcome = await session.reset(schemas.ResetRequest.model_validate(_options(message)))
        case {"type": "tasks"}:
            held_out = schemas.TasksRequest.model_validate(_options(message)).held_out
            return schemas.dump({"type": "tasks", "data": await pool.catalog.describe_all(held_out)})
        case {"type": str(kind)} if kind in _QUERIES:
            return schemas.dump({"type": kind, "data": await _QUERIES[kind](pool, caller.find())})
        case {"type": "mcp"}:
            return schemas.dump(
                {"type": "mcp", "data": (await mcp.answer(caller, message.get("data"))).message}
            )
        case {"type": "close"}:
            if caller.session_id and message.get("end_session") is True:
                pool.close(caller.session_id)
            return None
        case _:
            raise ApiError(
                422,
                ErrorCode.UNKNOWN_TYPE,
                f'a message is an object whose "type" is one of {", ".join(_TYPES)}',
            )
    result = omitter.omit_unchanged(outcome.json, outcome.tables) if omitter else outcome.json
    return f'{{"type":"observation","data":{result}}}'


def _options(message: dict[str, object]) -> dict[str, object]:
    options = message.get("data")
    if not isinstance(options, dict | None):
        raise ApiError(
            422, ErrorCode.VALIDATION_ERROR, f'the "data" of a {message["type"]} message must be an object'
        )
    return options or {}


def _error(refusal: ApiError) -> str:
    data = {"message": refusal.detail, "code": refusal.code, "status": refusal.status_code}
    return schemas.dump({"type": "error", "data": data})


@router.websocket("/mcp")
async def mcp_socket(socket: WebSocket, pool: SessionPoolDep) -> None:
    await socket.accept(_MCP_SUBPROTOCOL if _MCP_SUBPROTOCOL in socket.scope["subprotocols"] else None)
    await _serve_socket(socket, pool, _handle_mcp, _mcp_error)


async def _handle_mcp(caller: Caller, text: str | bytes) -> str:
    message = (await mcp.answer_text(caller, text)).message
    return schemas.dump(message) if message else ""


def _mcp_error(refusal: ApiError) -> str:
    return schemas.dump(
        {"jsonrpc": "2.0", "id": None, "error": {"code": mcp.SERVER_ERROR, "message": refusal.detail}}
    )
