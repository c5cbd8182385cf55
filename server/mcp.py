"""The Model Context Protocol's methods and HTTP routes, with an episode's steps as tools.

The official SDK would bring some fifteen packages, cryptography among them, and has neither OpenEnv's methods
nor its sockets.
"""

import asyncio
import functools
import json
import logging
import uuid
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Header, Request, Response
from pydantic import BaseModel, Field, StrictInt, StrictStr, ValidationError
from pydantic.json_schema import JsonSchemaValue

import fashionsim
from fashionsim.core import agent_memory
from fashionsim.core.validation import explain
from fashionsim.server import schemas
from fashionsim.server.schemas import CLIENT_ERRORS, ApiError, api_error_for
from fashionsim.server.sessions import (
    MAX_SESSION_ID,
    Caller,
    SessionId,
    SessionPool,
    SessionPoolDep,
    new_router,
    reply,
)

SESSION_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
STATELESS_VERSION = "2026-07-28"
"""This revision has no `initialize` and no `Mcp-Session-Id`. Each request states its version."""
VERSIONS = (STATELESS_VERSION, *SESSION_VERSIONS)
BATCH_VERSIONS = ("2025-03-26", "2024-11-05")
"""The first requires batches, and is assumed of a client that names no version. Later ones forbid them."""
MAX_BATCH = 100
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
INTERNAL_ERROR, SERVER_ERROR, HEADER_MISMATCH, UNSUPPORTED_VERSION = -32603, -32000, -32020, -32022
TOOLS = ("reset", "step", "write_notes", "past_sales")

_log = logging.getLogger(__name__)
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "fashionsim", "version": fashionsim.__version__}
_CAPABILITIES = {
    "capabilities": {"tools": {}},
    "instructions": "Call reset to read a task's rules, then step until the episode is done.",
}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class Answer(NamedTuple):
    message: dict[str, Any] | list[dict[str, Any]] | None
    """The JSON-RPC response, or None for a notification."""
    status: int = 200
    negotiated: str | None = None
    """The protocol version, if the request was an `initialize`."""


class _RpcRequest(BaseModel):
    jsonrpc: Literal["2.0"]
    method: str
    params: dict[str, Any] | None = None
    id: StrictInt | StrictStr | None = None


class _WriteNotes(schemas.StrictRequest):
    text: str = Field(description=agent_memory.NOTES_ARGUMENT)


class _PastSales(schemas.StrictRequest):
    product: str = Field(description=agent_memory.PRODUCT_ARGUMENT)


class _RpcError(Exception):
    def __init__(self, code: int, message: str, status: int = 200, **more: object) -> None:
        self.error, self.status = {"code": code, "message": message, **more}, status


def _error_answer(call_id: int | str | None, failure: _RpcError) -> Answer:
    return Answer({"jsonrpc": "2.0", "id": call_id, "error": failure.error}, failure.status)


SESSION_NOT_FOUND = _error_answer(
    None, _RpcError(SERVER_ERROR, "this session has ended: send initialize, with no Mcp-Session-Id", 404)
)


async def answer_text(
    caller: Caller, text: str | bytes, headers: Mapping[str, str] | None = None, negotiated: str | None = None
) -> Answer:
    try:
        message = schemas.parse(text)
    except ApiError as refusal:
        return _error_answer(None, _RpcError(PARSE_ERROR, refusal.detail))
    return await answer(caller, message, headers, negotiated)


async def answer(
    caller: Caller, message: object, headers: Mapping[str, str] | None = None, negotiated: str | None = None
) -> Answer:
    """Answer a JSON-RPC message or batch.

    An HTTP request's `headers` must agree with its body, and `negotiated` is the protocol version of its
    session.
    """
    if not (isinstance(message, list) and message):
        return await _answer_one(caller, message, headers)
    version = (headers or {}).get("mcp-protocol-version") or negotiated or BATCH_VERSIONS[0]
    if version not in BATCH_VERSIONS:
        cause = f"protocol version {version[:100]!r} has no batches: send one request at a time"
        return _error_answer(None, _RpcError(INVALID_REQUEST, cause, 400))
    if len(message) > MAX_BATCH:
        return _error_answer(
            None, _RpcError(INVALID_REQUEST, f"a batch has at most {MAX_BATCH} messages", 400)
        )
    replies = []
    for member in message:  # In order, since each step depends on the last.
        if isinstance(reply := (await _answer_member(caller, member, headers)).message, dict):
            replies.append(reply)
        await asyncio.sleep(0)  # Other sessions get their turns.
    return Answer(replies) if replies else Answer(None, 202)


async def _answer_member(caller: Caller, member: Any, headers: Mapping[str, str] | None) -> Answer:
    if isinstance(member, dict) and member.get("method") == "initialize":
        return _error_answer(
            member.get("id"), _RpcError(INVALID_REQUEST, "initialize may not be part of a batch")
        )
    try:
        return await _answer_one(caller, member, headers)
    except Exception as error:  # A 500 would lose the results of the steps already played.
        _log.exception("a request in an MCP batch failed")
        cause = f"the server failed with {type(error).__name__}"
        return _error_answer(member.get("id"), _RpcError(INTERNAL_ERROR, cause))


async def _answer_one(caller: Caller, message: object, headers: Mapping[str, str] | None) -> Answer:
    if not isinstance(message, dict):
        return _error_answer(None, _RpcError(INVALID_REQUEST, "a JSON-RPC request is an object"))
    if "method" not in message and "id" in message and ("result" in message or "error" in message):
        return Answer(None, 202)  # A response gets no reply.
    try:
        call = _RpcRequest.model_validate(message)
    except ValidationError as error:
        return _error_answer(None, _RpcError(INVALID_REQUEST, explain(error)))
    try:
        stateless = _version(call, headers) == STATELESS_VERSION
        if "id" not in call.model_fields_set:
            return Answer(None, 202)
        if stateless:
            _check_stateless(call, headers)
        result = await _dispatch(caller, call.method, call.params or {}, stateless)
    except _RpcError as failure:
        return _error_answer(call.id, failure)
    if stateless:
        result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
    negotiated = result["protocolVersion"] if call.method == "initialize" else None
    return Answer({"jsonrpc": "2.0", "id": call.id, "result": result}, negotiated=negotiated)


def _version(call: _RpcRequest, headers: Mapping[str, str] | None) -> object:
    if call.method == "initialize":
        return None  # The version is yet to be negotiated.
    in_body, in_header = (
        _meta(call).get(f"{_META}protocolVersion"),
        (headers or {}).get("mcp-protocol-version"),
    )
    if headers is not None and in_body not in (None, in_header):
        raise _RpcError(HEADER_MISMATCH, "MCP-Protocol-Version must be the version in params._meta", 400)
    version = in_header if in_body is None else in_body
    if version not in (None, *VERSIONS):
        asked = str(version)[:100]
        message = f"unsupported protocol version {asked!r}: this server has {', '.join(VERSIONS)}"
        raise _RpcError(UNSUPPORTED_VERSION, message, 400, data={"supported": VERSIONS, "requested": asked})
    return version


def _meta(call: _RpcRequest) -> dict[str, object]:
    meta = (call.params or {}).get("_meta")
    return meta if isinstance(meta, dict) else {}


def _check_stateless(call: _RpcRequest, headers: Mapping[str, str] | None) -> None:
    for key in ("protocolVersion", "clientCapabilities"):
        if f"{_META}{key}" not in _meta(call):
            raise _RpcError(INVALID_PARAMS, f"params._meta needs {_META}{key}", 400)
    repeated = {"mcp-method": call.method}
    if call.method == "tools/call" and (name := (call.params or {}).get("name")) in TOOLS:
        repeated["mcp-name"] = name
    for header, value in repeated.items():
        if headers is not None and headers.get(header) != value:
            raise _RpcError(HEADER_MISMATCH, f"the header {header.title()} must be {value[:100]!r}", 400)


async def _dispatch(
    caller: Caller, method: str, params: dict[str, object], stateless: bool
) -> dict[str, Any]:
    match method:
        case "initialize":
            wanted = params.get("protocolVersion")
            version = wanted if wanted in SESSION_VERSIONS else SESSION_VERSIONS[0]
            return {"protocolVersion": version, "serverInfo": _SERVER, **_CAPABILITIES}
        case "server/discover":
            # A client takes the newest on offer. Without sessions, all that name none would share an episode.
            versions = SESSION_VERSIONS if caller.is_shared else VERSIONS
            return {"supportedVersions": versions, **_CAPABILITIES, **_UNCACHED}
        case "ping":
            return {}
        case "tools/list":
            return {"tools": await _tools(caller.pool), **(_UNCACHED if stateless else {})}
        case "tools/call" if params.get("session_id") is not None:
            return _for_openenv(await _call_tool(Caller(caller.pool, _session_named(params)), params))
        case "tools/call":
            return await _call_tool(caller, params)
        case "openenv/session/create":
            return {"session_id": uuid.uuid4().hex}
        case "openenv/session/close":
            caller.pool.close(session_id := _session_named(params))
            return {"session_id": session_id, "closed": True}
    raise _RpcError(METHOD_NOT_FOUND, f"unknown method {method[:100]!r}", 404 if stateless else 200)


def _session_named(params: dict[str, object]) -> str:
    session_id = params.get("session_id")
    if not isinstance(session_id, str) or not 0 < len(session_id) <= MAX_SESSION_ID:
        raise _RpcError(INVALID_PARAMS, 'give the "session_id" that openenv/session/create returned')
    return session_id


async def _tools(pool: SessionPool) -> list[dict[str, object]]:
    tasks = "".join(f"\n- {task.name}: {task.description}" for task in await pool.catalog.describe_all())
    return [
        {
            "name": "reset",
            "description": f"Start an episode, and get its rules and an example action. The tasks:{tasks}",
            "inputSchema": _schema(schemas.ResetRequest),
        },
        {
            "name": "step",
            "description": "Take one action, shaped like the example that reset gave, and see what follows.",
            "inputSchema": {
                "type": "object",
                "properties": {"action": {"type": "object"}},
                "required": ["action"],
            },
        },
        {"name": "write_notes", "description": agent_memory.WRITE_NOTES, "inputSchema": _schema(_WriteNotes)},
        {"name": "past_sales", "description": agent_memory.PAST_SALES, "inputSchema": _schema(_PastSales)},
    ]


@functools.cache
def _schema(model: type[BaseModel]) -> JsonSchemaValue:
    return model.model_json_schema()


async def _call_tool(caller: Caller, params: dict[str, Any]) -> dict[str, Any]:
    name, arguments = params.get("name"), params.get("arguments") or {}
    if name not in TOOLS or not isinstance(arguments, dict):
        raise _RpcError(INVALID_PARAMS, f'give "name", one of {", ".join(TOOLS)}, and an "arguments" object')
    return await _run_tool(caller, name, arguments)


async def _run_tool(caller: Caller, tool: str, arguments: dict[str, object]) -> dict[str, Any]:
    """Run a tool. An error is part of the result, where the model can read it and try again."""
    try:
        text, data = await (_play if tool in ("reset", "step") else _consult)(caller, tool, arguments)
    except CLIENT_ERRORS as error:
        return {"content": [{"type": "text", "text": api_error_for(error).detail}], "isError": True}
    return {"content": [{"type": "text", "text": text}], "structuredContent": data, "isError": False}


async def _play(caller: Caller, tool: str, arguments: dict[str, object]) -> tuple[str, dict[str, object]]:
    if tool == "reset":
        with caller.claim() as session:
            outcome = await session.reset(schemas.ResetRequest.model_validate(arguments), with_memory=True)
            footer = f"Example action: {schemas.dump((await session.example())['example_action'])}"
    else:
        request, session = schemas.StepRequest.model_validate(arguments), caller.find()
        outcome = await session.step(request.action, request.expected_step)
        footer = schemas.dump({"reward": outcome.observation.reward, "done": outcome.observation.done})
    notes = session.memory.reminder() if session.memory else []
    return "\n\n".join([outcome.observation.to_text(), *notes, footer]), json.loads(outcome.json)


async def _consult(caller: Caller, tool: str, arguments: dict[str, object]) -> tuple[str, dict[str, object]]:
    if tool == "write_notes":
        notes = _WriteNotes.model_validate(arguments).text
        text = await caller.find().consult(lambda memory: memory.write_notes(notes))
    else:
        product = _PastSales.model_validate(arguments).product
        text = await caller.find().consult(lambda memory: memory.past_sales(product))
    return text, {"text": text}


def _for_openenv(result: dict[str, Any]) -> dict[str, Any]:
    """Adapt a tool's result to OpenEnv's client, which reads `data` and ignores `isError`."""
    if result["isError"]:
        raise _RpcError(INVALID_PARAMS, result["content"][0]["text"])
    return result | {"data": result["structuredContent"]}


async def answer_action(caller: Caller, action: dict[str, object]) -> dict[str, object]:
    """OpenEnv's MCP client can also send `list_tools` and `call_tool` as the actions of socket steps."""
    if action["type"] == "list_tools":
        return {"observation": {"tools": await _tools(caller.pool)}, "reward": None, "done": False}
    name, result, error = action.get("tool_name"), None, None
    try:
        result = _for_openenv(await _call_tool(caller, {"name": name, "arguments": action.get("arguments")}))
    except _RpcError as failure:
        kind = "invalid_args" if name in TOOLS else "tool_not_found"
        error = {"error_type": kind, "message": failure.error["message"]}
    played: dict[str, Any] = {"reward": None, "done": False} | (result["data"] if result else {})
    played.pop("text", None)
    return played | {"observation": {"tool_name": name, "result": result, "error": error}}


router = new_router("mcp")

_EXAMPLE = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
_BODY = {"content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}}}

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
        return _response(SESSION_NOT_FOUND)
    caller = Caller(pool, session_id or mcp_session_id or None)
    answered = await answer_text(caller, await request.body(), request.headers, version)
    response = _response(answered)
    if answered.negotiated:
        # MCP clients send this back, and so each has an episode of its own.
        response.headers["Mcp-Session-Id"] = pool.open_mcp(answered.negotiated)
    return response


@router.delete("/mcp", status_code=204, responses={404: {"description": "The session has ended already."}})
async def end_session(pool: SessionPoolDep, mcp_session_id: McpSessionId) -> Response:
    """An MCP client sends this as it leaves, which frees its slot."""
    if pool.resume_mcp(mcp_session_id) is None:
        return _response(SESSION_NOT_FOUND)
    pool.close(mcp_session_id)
    return Response(status_code=204)


def _response(answer: Answer) -> Response:
    response = reply(schemas.dump(answer.message)) if answer.message else Response()
    response.status_code = answer.status
    return response
