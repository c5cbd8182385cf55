"""`/mcp`, over HTTP and as a WebSocket."""

from typing import Annotated

from fastapi import Header, Request, Response, WebSocket

from fashionsim.server import mcp, schemas, websocket
from fashionsim.server.schemas import ApiError
from fashionsim.server.sessions import MAX_SESSION_ID, Caller, SessionId, SessionPoolDep, new_router, reply

router = new_router("mcp")

_EXAMPLE = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
_BODY = {"content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}}
_SUBPROTOCOL = "mcp"

McpSessionId = Annotated[str, Header(max_length=MAX_SESSION_ID)]


@router.post(
    "/mcp",
    name="mcp",
    openapi_extra={"requestBody": _BODY},
    responses={
        202: {"description": "A notification gets no answer."},
        400: {"description": "A JSON-RPC error about the protocol's version or headers."},
        404: {"description": "A JSON-RPC error: the session has ended, or a stateless method is unknown."},
    },
)
async def call(
    request: Request, pool: SessionPoolDep, session_id: SessionId, mcp_session_id: McpSessionId = ""
) -> Response:
    """JSON-RPC 2.0: `initialize`, `server/discover`, `ping`, `tools/list` and `tools/call`."""
    version = pool.resume_mcp(mcp_session_id)
    if mcp_session_id and version is None:
        return _response(mcp.SESSION_NOT_FOUND)
    caller = Caller(pool, session_id or mcp_session_id or None)
    answer = await mcp.answer_text(caller, await request.body(), request.headers, version)
    response = _response(answer)
    if answer.negotiated:
        # MCP clients send this back, and so each has an episode of its own.
        response.headers["Mcp-Session-Id"] = pool.open_mcp(answer.negotiated)
    return response


@router.delete("/mcp", status_code=204, responses={404: {"description": "The session has ended already."}})
async def end_session(pool: SessionPoolDep, mcp_session_id: McpSessionId) -> Response:
    """An MCP client sends this as it leaves, which frees its slot."""
    if pool.resume_mcp(mcp_session_id) is None:
        return _response(mcp.SESSION_NOT_FOUND)
    pool.close(mcp_session_id)
    return Response(status_code=204)


def _response(answer: mcp.Answer) -> Response:
    response = reply(schemas.dump(answer.message)) if answer.message else Response()
    response.status_code = answer.status
    return response


@router.websocket("/mcp")
async def mcp_socket(socket: WebSocket, pool: SessionPoolDep) -> None:
    await socket.accept(_SUBPROTOCOL if _SUBPROTOCOL in socket.scope["subprotocols"] else None)
    await websocket.serve_socket(socket, pool, _answer, _error_message)


async def _answer(caller: Caller, text: str | bytes) -> str:
    message = (await mcp.answer_text(caller, text)).message
    return schemas.dump(message) if message else ""


def _error_message(refusal: ApiError) -> str:
    return schemas.dump(
        {"jsonrpc": "2.0", "id": None, "error": {"code": mcp.SERVER_ERROR, "message": refusal.detail}}
    )
