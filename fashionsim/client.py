"""Typed clients for a running server, blocking under `with` and awaitable under `async with`."""

import asyncio
import contextlib
import json
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypedDict, TypeVar, cast
from urllib.parse import urlsplit, urlunsplit

import pydantic_core
import websockets.asyncio.client
import websockets.sync.client
from pydantic import BaseModel, ConfigDict, JsonValue
from pydantic.json_schema import JsonSchemaValue
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from fashionsim.core import engines, versions
from fashionsim.core.environment import Observation, ObservationT, State, TaskInfo
from fashionsim.core.errors import InputError, InvalidAction, NoEpisode
from fashionsim.core.validation import checked_flag, checked_seed, whole_number

if TYPE_CHECKING:
    from fashionsim import AuditObservation, HistoryObservation, RetailObservation, StoreObservation  # noqa: F401

T = TypeVar("T")
Action = BaseModel | Mapping[str, object]
_Call = Generator[dict[str, object], Any, T]
"""A client call without I/O, shared by both modes: it yields each message and is sent the reply's data."""

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_RETRIED_ERRORS = (ConnectionError, TimeoutError)
_FIRST_PAUSE, _MAX_PAUSE = 0.1, 10.0
_END_SESSION = '{"type": "close", "end_session": true}'


@dataclass(frozen=True)
class StepResult(Generic[ObservationT]):
    """A server's reply to a reset or a step."""

    observation: ObservationT
    reward: float | None
    done: bool
    metadata: dict[str, Any]


class _Listing(TypedDict):
    """The keys of a task in the server's list that the client reads. The others are those of `TaskInfo`."""

    name: str
    environment: str
    version: str
    held_out_settings: dict[str, JsonValue]


class _UnknownObservation(Observation):
    """An observation of an environment that the server has and this installation does not."""

    model_config = ConfigDict(extra="allow")

    def to_text(self, catalog: bool | None = None) -> str:
        return self.model_dump_json()


class _ServedState(State):
    model_config = ConfigDict(extra="allow")


class AsyncEnv(Protocol[ObservationT]):
    """The type of a client inside `async with`."""

    task: TaskInfo | None

    async def reset(
        self, seed: int | None = None, episode_id: str | None = None, task_name: str | None = None
    ) -> StepResult[ObservationT]: ...
    async def step(self, action: Action) -> StepResult[ObservationT]: ...
    async def state(self) -> State: ...
    async def grade(self) -> dict[str, Any]: ...
    async def tasks(self) -> list[TaskInfo]: ...
    async def example_action(self) -> dict[str, Any]: ...
    async def pass_action(self) -> dict[str, Any]: ...
    async def action_schema(self) -> JsonSchemaValue: ...


class RemoteEnv(Generic[ObservationT]):
    """A session on a server, for any of its tasks. Observations have the type that their task gives them.

    Mistakes raise what they would in process: `InvalidAction`, `NoEpisode`, `InputError`. A server that is
    unreachable, full, or has dropped the session raises `ConnectionError`; `reset` then connects anew.

    Args:
        base_url: Where the server is.
        task_name: Left out, the server's first task that this class can play.
        held_out: Whether a shop's history plays its test period, and not training episodes.
        timeout: Seconds to wait for a reply. A task's first reset may compile kernels.
        headers: Sent on connecting, such as a private Space's `Authorization`.
        retries: How many times to connect again and repeat a message whose reply is lost. With any, the
            session outlasts its connection, and a repeated step is played once.
    """

    environment: ClassVar[str | None] = None

    def __init__(
        self,
        base_url: str = "http://localhost:8000",
        task_name: str | None = None,
        *,
        held_out: bool = False,
        timeout: float = 300.0,
        headers: Mapping[str, str] | None = None,
        retries: int = 0,
    ) -> None:
        self.base_url = base_url
        self.task: TaskInfo | None = None
        """The task of the last reset."""
        self.held_out_settings: dict[str, JsonValue] = {}
        """The settings that `held_out` changes in that task, if any."""
        self._task_name, self._held_out, self.timeout = task_name, checked_flag("held_out", held_out), timeout
        self._retries = whole_number("retries", retries, least=0)
        self._url = _socket_url(base_url, uuid.uuid4().hex if self._retries else None)
        self._options: dict[str, Any] = {
            "additional_headers": headers,
            "compression": None,
            "max_size": None,
            "open_timeout": timeout,
            "ping_interval": None,
            "proxy": None if urlsplit(self._url).hostname in _LOOPBACK else True,
        }
        self._socket: websockets.sync.client.ClientConnection | None = None
        self._async_socket: websockets.asyncio.client.ClientConnection | None = None
        self._async_lock: asyncio.Lock | None = None
        self._closing = contextlib.ExitStack()
        self._has_reset = False
        self._steps = 0
        self._tables: dict[str, list[object]] = {}
        """The last observation's tables, which the server does not send again while they are unchanged."""

    def reset(
        self, seed: int | None = None, episode_id: str | None = None, task_name: str | None = None
    ) -> StepResult[ObservationT]:
        """Start an episode; with no seed and no task, the next one of the current seed."""
        return self._run(self._reset(seed, episode_id, task_name))

    def step(self, action: Action) -> StepResult[ObservationT]:
        return self._run(self._step(action))

    def state(self) -> State:
        """The episode's state. Any further fields that the server shows become attributes."""
        return self._run(self._state())

    def grade(self) -> dict[str, Any]:
        return self._run(self._request("grade"))

    def tasks(self) -> list[TaskInfo]:
        return self._run(self._tasks())

    def example_action(self) -> dict[str, Any]:
        return self._run(self._request("example", "example_action"))

    def pass_action(self) -> dict[str, Any]:
        return self._run(self._request("example", "pass_action"))

    def action_schema(self) -> JsonSchemaValue:
        """The JSON Schema of the action, for the task of the last reset."""
        return self._run(self._request("schema", "action"))

    def close(self) -> None:
        """End a blocking client's session."""
        if self._socket is not None and self._retries:
            with contextlib.suppress(ConnectionClosed):
                self._socket.send(_END_SESSION)
        self._has_reset = False
        self._disconnect()

    def __enter__(self) -> Self:
        self._connect()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> AsyncEnv[ObservationT]:
        await self._connect_async()
        self._async_lock = asyncio.Lock()
        return cast(AsyncEnv[ObservationT], self)

    async def __aexit__(self, *exception: object) -> None:
        self._async_lock = None
        await self._close_async()

    def _reset(
        self, seed: int | None, episode_id: str | None, task_name: str | None
    ) -> _Call[StepResult[ObservationT]]:
        options = {"seed": None if seed is None else checked_seed(seed), "episode_id": episode_id}
        task, settings = self.task, self.held_out_settings
        if task_name is not None or not self._has_reset:
            name = self._task_name if task_name is None else task_name
            listing = self._choose((yield from self._listings()), name)
            task, settings = TaskInfo.model_validate(listing), listing["held_out_settings"]
            options["task_name"] = task.name
        if self._held_out:
            options["held_out"] = True
        data = yield {"type": "reset", "data": options}
        self.task, self._task_name, self._has_reset = task, task.name if task else None, True
        self.held_out_settings, self._steps = settings, 0
        return self._result(data)

    def _choose(self, tasks: list[_Listing], name: str | None) -> _Listing:
        playable = [task for task in tasks if self.environment in (None, task["environment"])]
        base, mark, variation = (name or "").partition("~")  # The server validates the variation.
        for task in playable:
            if name in (None, task["name"]):
                return task
        for task in playable:
            if base in (task["name"], versions.versioned_name(task["name"], task["version"])):
                return task | {"name": task["name"] + mark + variation}
            if str(name).rpartition("~")[0] == task["name"]:  # A served task may itself be varied.
                return task | {"name": str(name)}
        if not versions.listed_name(base):
            versions.refuse_unknown_version(name or "")
        names = ", ".join(task["name"] for task in playable)
        raise InputError(f"{self.base_url} has no task {name!r} for {type(self).__name__}: choose {names}")

    def _step(self, action: Action) -> _Call[StepResult[ObservationT]]:
        guard = {"expected_step": self._steps} if self._retries else {}
        data = yield {"type": "step", "data": action, **guard}
        self._steps += 1
        return self._result(data)

    def _state(self) -> _Call[State]:
        return _ServedState.model_validate((yield {"type": "state"}))

    def _tasks(self) -> _Call[list[TaskInfo]]:
        return [TaskInfo.model_validate(task) for task in (yield from self._listings())]

    def _listings(self) -> _Call[list[_Listing]]:
        return list((yield {"type": "tasks", "data": {"held_out": self._held_out}}))

    def _request(self, kind: str, part: str | None = None) -> _Call[dict[str, Any]]:
        data = yield {"type": kind}
        return dict(data[part] if part else data)

    def _result(self, data: dict[str, Any]) -> StepResult[ObservationT]:
        name = self.task.environment if self.task else ""
        engine = engines.named(name)
        model: Any = (engine and engine.part("observation")) or _UnknownObservation
        fields = data["observation"] | {name: self._tables[name] for name in data.get("unchanged", ())}
        observation = model.model_validate(fields | {key: data[key] for key in ("reward", "done")})
        self._tables = {name: list(rows) for name, rows in observation if type(rows) is list}
        return StepResult(observation, data["reward"], data["done"], data["metadata"])

    def _run(self, call: _Call[T]) -> T:
        """Drive a call over the socket. Inside `async with`, it returns a coroutine that does so."""
        if self._async_lock is not None:
            return cast(T, self._run_async(call, self._async_lock))
        data = None
        try:
            while True:
                message = call.send(data)
                data = _decode(message, self._exchange(_encode(message)))
        except StopIteration as end:
            return cast(T, end.value)
        except (InvalidAction, InputError):
            raise
        except BaseException:
            self.close()  # A reply may still be on its way, and would be taken for the next one.
            raise

    async def _run_async(self, call: _Call[T], lock: asyncio.Lock) -> T:
        async with lock:
            data = None
            try:
                while True:
                    message = call.send(data)
                    data = _decode(message, await self._exchange_async(_encode(message)))
            except StopIteration as end:
                return cast(T, end.value)
            except (InvalidAction, InputError):
                raise
            except BaseException:
                await self._close_async()
                raise

    def _exchange(self, text: str) -> str | bytes:
        for pause in self._backoff():
            try:
                return self._send(text)
            except _RETRIED_ERRORS:
                self._disconnect()
                time.sleep(pause)
        return self._send(text)

    async def _exchange_async(self, text: str) -> str | bytes:
        for pause in self._backoff():
            try:
                return await self._send_async(text)
            except _RETRIED_ERRORS:
                await self._disconnect_async()
                await asyncio.sleep(pause)
        return await self._send_async(text)

    def _backoff(self) -> Iterator[float]:
        """The pause before each retry, in seconds, which doubles up to a limit."""
        pause = _FIRST_PAUSE
        for _ in range(self._retries):
            yield pause
            pause = min(2 * pause, _MAX_PAUSE)

    def _send(self, text: str) -> str | bytes:
        socket = self._connect()
        with self._connection_errors():
            with contextlib.suppress(ConnectionClosed):  # The server says why before it disconnects.
                socket.send(text)
            return socket.recv(self.timeout)

    async def _send_async(self, text: str) -> str | bytes:
        socket = await self._connect_async()
        with self._connection_errors():
            with contextlib.suppress(ConnectionClosed):
                await socket.send(text)
            async with asyncio.timeout(self.timeout):
                return await socket.recv()

    def _connect(self) -> websockets.sync.client.ClientConnection:
        if self._socket is None:
            with self._connection_errors():
                connection = websockets.sync.client.connect(self._url, **self._options)
                self._socket = self._closing.enter_context(connection)
        return self._socket

    async def _connect_async(self) -> websockets.asyncio.client.ClientConnection:
        if self._async_socket is None:
            with self._connection_errors():
                self._async_socket = await websockets.asyncio.client.connect(self._url, **self._options)
        return self._async_socket

    async def _close_async(self) -> None:
        self._has_reset = False
        if self._async_socket is not None and self._retries:
            with contextlib.suppress(ConnectionClosed):
                await self._async_socket.send(_END_SESSION)
        await self._disconnect_async()

    def _disconnect(self) -> None:
        self._socket = None
        self._closing.close()

    async def _disconnect_async(self) -> None:
        socket, self._async_socket = self._async_socket, None
        if socket is not None:
            await socket.close()

    @contextlib.contextmanager
    def _connection_errors(self) -> Iterator[None]:
        """Turn the socket's errors into a `ConnectionError` or `TimeoutError` that names the server."""
        try:
            yield
        except TimeoutError:
            raise TimeoutError(f"{self.base_url} did not answer within {self.timeout:g} s") from None
        except ConnectionClosed as error:
            raise ConnectionError(f"{self.base_url} closed the session: {error}") from None
        except (OSError, WebSocketException) as error:
            cause = str(error)
            if isinstance(error, InvalidStatus):
                with contextlib.suppress(ValueError, LookupError, TypeError):  # A proxy's page is not JSON.
                    cause += f": {json.loads(error.response.body)['detail']}"
            raise ConnectionError(f"cannot reach a fashionsim server at {self.base_url}: {cause}") from None


class StoreEnv(RemoteEnv["StoreObservation"]):
    """A client for the store's tasks."""

    environment = "store"


class RetailEnv(RemoteEnv["RetailObservation"]):
    """A client for the multi-channel retailer's tasks."""

    environment = "multichannel"


class HistoryEnv(RemoteEnv["HistoryObservation"]):
    """A client for real shops' histories."""

    environment = "history"


class AuditEnv(RemoteEnv["AuditObservation"]):
    """A client for the Shopify audit's tasks."""

    environment = "audit"


def _socket_url(base_url: str, session: str | None) -> str:
    schemes = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
    with contextlib.suppress(ValueError):
        parts = urlsplit(base_url if "://" in base_url else f"http://{base_url}")
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/ws")
            query = "&".join(filter(None, (parts.query, "unchanged=omit", session and f"session={session}")))
            return urlunsplit((schemes[parts.scheme], parts.netloc, f"{path}/ws", query, ""))
    raise InputError(f"{base_url!r} is not a server's address, such as http://localhost:8000")


def _encode(message: dict[str, object]) -> str:
    try:
        return json.dumps(message, default=_to_json_value)
    except (TypeError, ValueError) as error:
        raise InvalidAction(f"it cannot be sent as JSON: {error}") from None


def _to_json_value(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # A policy's numbers are often NumPy's.
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")


def _decode(message: dict[str, object], text: str | bytes) -> Any:
    """The data of the reply to `message`. An error reply raises what the same mistake would in process."""
    reply = pydantic_core.from_json(text)
    if reply["type"] != "error":
        return reply["data"]
    cause, status = reply["data"]["message"], reply["data"].get("status")
    if status == 409:
        raise NoEpisode(cause)
    if status in (413, 422):
        raise InvalidAction(cause) if message["type"] == "step" else InputError(cause)
    raise ConnectionError(cause)
