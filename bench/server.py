"""Steps a second and latency through one real server process, on loopback.

    python -m bench.server [--task kirana] [--seconds 3] [--sessions 16] [--policy planner]

Each client replays the heuristic's episode of one seed, or passes, and parses every reply in full. The
rate includes the resets between episodes; the latencies are of steps. Client and server share the machine.
"""

import argparse
import asyncio
import contextlib
import http.client
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx
import numpy as np
import pydantic_core
from websockets.asyncio.client import connect

import fashionsim
from bench.results import markdown
from tests.live_server import live_server

SEED = 0
Send = Callable[[str, dict[str, Any]], Awaitable[bool]]
"""Sends a reset or a step, and returns whether the episode is done."""
Transport = Callable[[], contextlib.AbstractAsyncContextManager[Send]]


def record(task: str, passing: bool = False) -> list[dict[str, Any]]:
    """The actions of one episode of the heuristic, or of passes, as JSON."""
    env = fashionsim.make(task)
    observation, actions = env.reset(seed=SEED), []
    play = env.player("heuristic")
    while not observation.done:
        actions.append((env.pass_action() if passing else play(observation)).model_dump(mode="json"))
        observation = env.step(actions[-1])
    return actions


@contextlib.asynccontextmanager
async def in_process(task: str) -> AsyncIterator[Send]:
    env = fashionsim.make(task)

    async def send(kind: str, data: dict[str, Any]) -> bool:
        return bool((env.reset(**data) if kind == "reset" else env.step(data)).done)

    yield send


@contextlib.asynccontextmanager
async def over_websocket(url: str, query: str = "") -> AsyncIterator[Send]:
    async with connect(f"ws{url.removeprefix('http')}/ws?{query}", max_size=None, proxy=None) as socket:

        async def send(kind: str, data: dict[str, Any]) -> bool:
            await socket.send(json.dumps({"type": kind, "data": data}))
            return bool(pydantic_core.from_json(await socket.recv())["data"]["done"])

        yield send


@contextlib.asynccontextmanager
async def over_typed_client(url: str) -> AsyncIterator[Send]:
    async with fashionsim.RemoteEnv(url) as client:

        async def send(kind: str, data: dict[str, Any]) -> bool:
            return (await (client.reset(**data) if kind == "reset" else client.step(data))).done

        yield send


@contextlib.asynccontextmanager
async def over_http(url: str) -> AsyncIterator[Send]:
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:

        async def send(kind: str, data: dict[str, Any]) -> bool:
            connection.request("POST", f"/{kind}", json.dumps(data if kind == "reset" else {"action": data}))
            return bool(pydantic_core.from_json(connection.getresponse().read())["done"])

        yield send


async def replay(transport: Transport, actions: list[dict[str, Any]], seconds: float) -> list[float]:
    """Replay whole episodes for at least `seconds`, and return each step's latency."""
    latencies: list[float] = []
    async with transport() as send:
        deadline = time.perf_counter() + seconds
        while not latencies or time.perf_counter() < deadline:
            done = await send("reset", {"seed": SEED})
            for action in actions:
                sent = time.perf_counter()
                done = await send("step", action)
                latencies.append(time.perf_counter() - sent)
            if not done:
                raise RuntimeError("the replay did not reach the end of its episode")
    return latencies


@contextlib.asynccontextmanager
async def live_runner(url: str, policy: str) -> AsyncIterator[None]:
    """Keep one other session playing `policy` with no pause."""
    async with httpx.AsyncClient(base_url=url, params={"session": "runner"}, timeout=600) as client:

        async def episode() -> None:
            (await client.post("/live/start", json={"mode": policy, "interval_ms": 0})).raise_for_status()
            while (status := (await client.get("/live/status")).json())["running"]:
                await asyncio.sleep(0.02)
            if status["error"]:
                raise RuntimeError(status["error"])

        async def forever() -> None:
            while True:
                await episode()

        await episode()  # It may compile.
        async with asyncio.TaskGroup() as group:
            runner = group.create_task(forever())
            yield
            runner.cancel()


async def measure(
    url: str, task: str, seconds: float, sessions: int, policy: str, with_in_process: bool
) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []

    async def add_row(label: str, transport: Transport, clients: int = 1, passing: bool = False) -> None:
        actions = record(task, passing)
        await replay(transport, actions, 0)
        started = time.perf_counter()
        played = await asyncio.gather(*(replay(transport, actions, seconds) for _ in range(clients)))
        elapsed, latencies = time.perf_counter() - started, np.concatenate(played)
        middle, slow = np.percentile(latencies * 1000, [50, 99])
        rows.append(
            {"client": label, "steps/s": len(latencies) / elapsed, "p50, ms": middle, "p99, ms": slow}
        )

    if with_in_process:
        await add_row("In process", lambda: in_process(task))
    await add_row("WebSocket", lambda: over_websocket(url))
    await add_row("WebSocket, `unchanged=omit`", lambda: over_websocket(url, "unchanged=omit"))
    await add_row(f"WebSocket, {sessions} sessions", lambda: over_websocket(url), sessions)
    await add_row("WebSocket, `pass`", lambda: over_websocket(url), passing=True)
    await add_row("`RemoteEnv`", lambda: over_typed_client(url))
    await add_row("HTTP", lambda: over_http(url))
    async with live_runner(url, policy):
        await add_row(f"WebSocket, beside `{policy}`", lambda: over_websocket(url))
    return rows


def transports(
    task: str = "kirana",
    seconds: float = 2.0,
    sessions: int = 16,
    policy: str | None = None,
    with_in_process: bool = False,
) -> list[dict[str, Any]]:
    """Start a server, and return a row for each way of reaching it."""
    policy = policy or ("planner" if "planner" in fashionsim.describe(task).policies else "heuristic")
    with live_server("--task", task) as url:
        return asyncio.run(measure(url, task, seconds, sessions, policy, with_in_process))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--task", default="kirana")
    parser.add_argument("--seconds", type=float, default=3.0, help="for each row")
    parser.add_argument("--sessions", type=int, default=16)
    parser.add_argument(
        "--policy", help="that another session plays; by default the planner, if there is one"
    )
    print(markdown(transports(**vars(parser.parse_args()), with_in_process=True)))


if __name__ == "__main__":
    main()
