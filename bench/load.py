"""The latency of many sessions beside a stream of the costliest requests that the server allows, on loopback.

    python -m bench.load [--sessions 256] [--seconds 10] [--quick] [--each]

Each session has its own socket and seed, passes, and waits 2 s between steps, like an agent. Every reward is
checked against the same episode in process, so a misrouted or lost step ends the run. The stall is the
longest wait of one more session, which asks every 5 ms for a step of a tiny task. Another process sends the
worst requests, from four connections and with no pause. Memory is the server's peak, as Linux reports it.
"""

import argparse
import asyncio
import contextlib
import functools
import http.client
import itertools
import json
import multiprocessing
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pydantic_core
from websockets.asyncio.client import connect
from websockets.sync.client import connect as connect_blocking

import fashionsim
from bench.results import markdown
from fashionsim.core.environment import State
from fashionsim.multichannel.grader import EXAMPLE
from fashionsim.server.schemas import MAX_BODY, MAX_BRACKETS
from tests.live_server import SERVE, running

TASKS = ("kirana", "hard", "product_listing_qa", "supermarket")
THINKING_SECONDS = 2.0
"""Long enough that the sessions alone do not fill the server's one core, which would hide any stall."""
MONITOR_SECONDS = 0.005
CONNECTIONS = 4
SENT_AHEAD = 300
TIMEOUT = 600
SOCKET = {"max_size": None, "proxy": None, "ping_interval": None, "open_timeout": TIMEOUT}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def filled(frame, entry):
    """Replace the `*` in `frame` by as many entries as a request has room for. A `#` numbers them."""
    room = (MAX_BODY - len(frame) - 200) // (len(entry.replace("#", "00000")) + 1)
    if brackets := entry.count("[") + entry.count("{"):
        room = min(room, (MAX_BRACKETS - 10) // brackets)
    return frame.replace("*", ",".join(entry.replace("#", f"{number:05x}") for number in range(room)))


def worst_actions():
    """The costliest actions by label, each with its task and whether the server should accept it."""
    store = fashionsim.make("kirana")
    market = store.reset().market
    order = compact(store.example_action().orders[0].model_dump() | {"quantity": 1})
    misspelt = [{"product": f"{row.product_name}x", "price": 1} for row in market[:10]]
    unknown = '"#":0'
    return {
        "empty orders": ("kirana", filled('{"orders":[*]}', "{}"), False),
        "good orders": ("kirana", filled('{"orders":[*]}', order), True),
        "good orders, then a bad one": ("kirana", filled('{"orders":[*,{}]}', order), False),
        "a short list of empty orders": ("kirana", compact({"orders": [{}] * 999}), False),
        "misspelt products": ("kirana", compact({"prices": misspelt}), False),
        "upgrades": ("kirana", filled('{"action_ids":[*]}', "1"), False),
        "unknown fields": ("kirana", filled("{*}", unknown), False),
        "unknown fields of an order": ("kirana", filled('{"orders":[{*}]}', unknown), False),
        "nested lists": ("kirana", filled('{"orders":[*]}', "[" * 100 + "]" * 100), False),
        "a bad bundle": ("hard", filled('{"action":"bundle","actions":[*]}', '{"action":"order"}'), False),
        "a long bundle": ("hard", filled('{"action":"bundle","actions":[*]}', '{"action":"noop"}'), False),
        "a history's bad orders": ("supermarket", filled('{"orders":{*}}', '"#":-1'), False),
        "a history's unknown products": ("supermarket", filled('{"orders":{*}}', unknown), False),
        "an audit's parameters": (
            TASKS[2],
            filled('{"command":"update_product","params":{*}}', unknown),
            False,
        ),
        "as many parameters as it takes": (
            TASKS[2],
            compact({"command": "update_product", "params": dict.fromkeys(map(str, range(9_990)), 0)}),
            True,
        ),
        "an audit's long text": (TASKS[2], filled('{"command":"*"}', "<p"), True),
    }


@functools.cache
def worst_requests():
    """By label, a function that sends the request to an address and checks the answer."""
    unknown = filled("{*}", '"#":0')
    requests = {
        "/evaluate: empty summaries": over_http("/evaluate", filled('{"summaries":[*]}', "{}"), 422),
        "/evaluate: good summaries": over_http(
            "/evaluate", filled('{"summaries":[*]}', compact(EXAMPLE)), 200
        ),
        **{f"{route}: unknown fields": over_http(route, unknown, 422) for route in ("/reset", "/evaluate")},
        "/live/start: unknown fields": over_http("/live/start", unknown, 422),
        "/reset: chunks of one byte": in_one_byte_chunks,
        "/static: the largest file": over_http("/static/plotly.min.js", None, 200),
        "/schema": over_http("/schema", None, 200),
        "/openapi.json": over_http("/openapi.json", None, 200),
        "/ws: resets sent ahead": over_socket("kirana", '{"type":"reset"}', True, SENT_AHEAD),
        "/live: a run and its replay": live_run,
    }
    for label, (task, action, played) in worst_actions().items():
        requests[f"/step: {label}"] = over_http(
            "/step", f'{{"action":{action}}}', 200 if played else 422, task
        )
        requests[f"/ws: {label}"] = over_socket(task, f'{{"type":"step","data":{action}}}', played)
        requests[f"/mcp: {label}"] = over_mcp(task, action, played)
    return requests


@contextlib.contextmanager
def http_session(url, task=None, close=True):
    headers = {"X-Session-Id": uuid.uuid4().hex}
    with contextlib.closing(
        http.client.HTTPConnection(url.removeprefix("http://"), timeout=TIMEOUT)
    ) as connection:

        def send(route, body=None, more=None):
            connection.request("GET" if body is None else "POST", route, body, headers | (more or {}))
            response = connection.getresponse()
            return response.status, response.read()

        if task:
            send("/reset", compact({"task_name": task}))
        yield send
        if close:
            send("/close", "")


def require(holds, reply):
    if not holds:
        raise RuntimeError(f"unexpected reply: {reply!r:.300}")


def over_http(route, body, status, task=None):
    def request(url):
        with http_session(url, task) as send:
            got, reply = send(route, body)
        require(got == status and b"the request has over" not in reply[:100], reply)

    return request


def over_mcp(task, action, played):
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"step","arguments":{"action":*}}}'

    def request(url):
        with http_session(url, task) as send:
            reply = json.loads(send("/mcp", call.replace("*", action))[1])
        require(reply["result"]["isError"] is not played, reply)

    return request


def over_socket(task, message, played, copies=1):
    def request(url):
        with connect_blocking(socket_url(url), max_queue=None, **SOCKET) as socket:
            for text in (compact({"type": "reset", "data": {"task_name": task}}), *[message] * copies):
                socket.send(text)
            replies = [socket.recv(TIMEOUT)[:200] for _ in range(1 + copies)]
        require(replies[-1].startswith('{"type":"observation"') is played, replies[-1])

    return request


def in_one_byte_chunks(url):
    with http_session(url) as send:
        reply = send("/reset", "1\r\n \r\n" * 50_000 + "0\r\n\r\n", {"Transfer-Encoding": "chunked"})
    require(reply[0] == 200, reply)


def live_run(url):
    """Play a live run and read its stream. The session stays open, so the server keeps what it stores."""
    with http_session(url, close=False) as send:
        send("/live/start", '{"task_name":"kirana","interval_ms":0}')
        stream = send("/live/stream")[1]
    require(b'"done":true,"error":null' in stream[-200:], stream[-200:])


def socket_url(url):
    return f"ws{url.removeprefix('http')}/ws"


def send_worst_requests(url, labels, ready, stop):
    """Send these requests in a cycle until told to stop, each at least once. Returns how many were sent."""
    requests = worst_requests()
    queue = zip(itertools.count(), itertools.cycle(labels))

    def stream(_):
        for number, label in queue:
            if number >= len(labels) and stop.is_set():
                return number
            requests[label](url)

    ready.set()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return min(pool.map(stream, range(CONNECTIONS)))


class Player:
    """A session that passes at every step, and records its latencies and rewards."""

    def __init__(self, socket, task, seed, pause):
        self.socket, self.task, self.seed, self.pause = socket, task, seed, pause
        self.waits, self.rewards = [], []
        self.action = fashionsim.make(task).pass_action().model_dump(mode="json")

    async def ask(self, kind, data=None):
        sent = time.perf_counter()
        await self.socket.send(json.dumps({"type": kind, "data": data}))
        text = await self.socket.recv()
        self.waits.append(time.perf_counter() - sent)
        reply = pydantic_core.from_json(text)
        require(reply["type"] != "error", reply)
        return reply["data"]

    async def begin(self):
        await self.ask("reset", {"task_name": self.task, "seed": self.seed, "episode_id": str(self.seed)})

    async def step(self):
        result = await self.ask("step", self.action)
        self.rewards.append(result["reward"])
        if result["done"]:
            await self.ask("reset", {"episode_id": str(self.seed)})

    async def play(self, until, offset):
        self.waits.clear()
        await asyncio.sleep(offset * self.pause)
        while not until.done():
            await self.step()
            await asyncio.sleep(self.pause)

    async def check(self):
        """Replay the session in process, and raise if any reward or the final state differs."""
        env, expected = fashionsim.make(self.task), []
        env.reset(self.seed, str(self.seed))
        for _ in self.rewards:
            observation = env.step(self.action)
            expected.append(observation.reward)
            if observation.done:
                env.reset(None, str(self.seed))
        state = await self.ask("state")
        differs = any(state[name] != getattr(env.state, name) for name in State.model_fields)
        if differs or self.rewards != expected:
            raise RuntimeError(f"the session of {self.task} with seed {self.seed} differs from its replay")


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


async def measure(url, server, sessions, seconds, loads):
    async with contextlib.AsyncExitStack() as stack:

        async def open_session(task, seed, pause):
            connection = connect(socket_url(url), **SOCKET)
            player = Player(await stack.enter_async_context(connection), task, seed, pause)
            await player.begin()
            await player.step()
            return player

        players = [
            await open_session(TASKS[seed % len(TASKS)], seed, THINKING_SECONDS) for seed in range(sessions)
        ]
        monitor = await open_session("easy", sessions, MONITOR_SECONDS)
        everyone, context = [*players, monitor], multiprocessing.get_context("spawn")
        manager, pool = stack.enter_context(context.Manager()), stack.enter_context(context.Pool(1))
        rows = []
        for name, labels in loads.items():
            ready, stop = manager.Event(), manager.Event()
            sent = pool.apply_async(send_worst_requests, (url, labels, ready, stop)) if labels else None
            while sent and not sent.ready() and not ready.is_set():
                await asyncio.sleep(0.01)

            def stop_later(sent=sent, stop=stop):
                time.sleep(seconds)
                stop.set()
                return sent.get() if sent else 0

            started, over = time.perf_counter(), asyncio.ensure_future(asyncio.to_thread(stop_later))
            playing = asyncio.gather(*(each.play(over, n / len(everyone)) for n, each in enumerate(everyone)))
            requests, elapsed = await over, time.perf_counter() - started
            await playing
            waits = np.concatenate([player.waits for player in players]) * 1000
            rows.append(
                {
                    "load": name,
                    "requests": requests,
                    "steps/s": round(len(waits) / elapsed),
                    "p50, ms": round(np.percentile(waits, 50)),
                    "p99, ms": round(np.percentile(waits, 99)),
                    "stall, ms": round(max(monitor.waits) * 1000),
                    "peak MB": round(peak_megabytes(server)),
                }
            )
        for player in everyone:
            await player.check()
        return rows


def under_load(sessions=256, seconds=5.0, each=False, quick=False):
    """Start a server, and return a row for the sessions alone and one for each load beside them."""
    labels = list(worst_requests())
    if quick:
        sessions, seconds, labels = 8, 0.3, labels[::15]
    loads = {label: [label] for label in labels} if each else {"Worst requests": labels}
    with running(*SERVE) as (url, server):
        for label in {"/evaluate: good summaries", "/live: a run and its replay"} & set(labels):
            worst_requests()[label](url)  # These may compile, which must not be timed.
        return asyncio.run(measure(url, server, sessions, seconds, {"None": [], **loads}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sessions", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=10.0, help="for each row, at least")
    parser.add_argument("--each", action="store_true", help="a row for each kind of request")
    parser.add_argument("--quick", action="store_true", help="only check that it works")
    print(markdown(under_load(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
