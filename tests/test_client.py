import asyncio
import contextlib
import itertools
import json
import socket
import subprocess
import sys
import threading

import httpx
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

import fashionsim
from tests.live_server import live_process
from tests.server.clients import ask, eventually, ok, open_socket


@pytest.fixture
def url(server_url):
    return server_url


@pytest.mark.parametrize(
    ("client_type", "task"),
    [("StoreEnv", "kirana"), ("RetailEnv", "easy"), ("AuditEnv", "product_listing_qa")],
)
def test_a_client_sees_what_the_environment_shows(url, client_type, task):
    env = fashionsim.make(task)
    observation = env.reset(seed=1)
    play = env.player("heuristic")
    with getattr(fashionsim, client_type)(base_url=url) as client:
        result = client.reset(seed=1)
        assert client.task == env.task
        assert client.action_schema() == env.action_schema()
        assert env.parse_action(client.pass_action()) == env.pass_action()
        assert env.parse_action(client.example_action()) == env.example_action()
        while not result.done:
            action = play(observation)
            result, observation = client.step(action), env.step(action)
            assert type(result.observation) is type(observation)
            assert result.observation.to_text() == observation.to_text()
            assert (result.reward, result.done) == (observation.reward, observation.done)
        assert client.grade() == env.grade()
        assert client.state().step_count == env.state.step_count


def test_the_catalog_that_the_server_leaves_out_is_put_back(url):
    env = fashionsim.make("kirana")
    with fashionsim.StoreEnv(url, "kirana") as client, open_socket(url, "/ws?unchanged=omit") as plain:
        pairs = [(client.reset(seed=1), env.reset(seed=1))]
        ask(plain, "reset", {"seed": 1})
        for action in ({}, {}, {"action_ids": [1]}, {}, {}):
            pairs[-1][0].observation.market.clear()
            pairs.append((client.step(action), env.step(action)))
            assert pairs[-1][0].observation.model_dump() == pairs[-1][1].model_dump()
            result = ask(plain, "step", action)["data"]
        assert "market" in result["unchanged"]
        assert "market" not in result["observation"]


def test_one_client_can_play_any_task(url):
    with fashionsim.RemoteEnv(url, "hard") as client:
        assert isinstance(client.reset().observation, fashionsim.RetailObservation)
        first = client.reset(task_name="fashion").observation
        assert isinstance(first, fashionsim.StoreObservation)
        env = fashionsim.make("fashion")
        env.reset(), env.reset()
        client.reset()
        assert client.step({}).reward == env.step({}).reward


def test_async_clients_play_side_by_side(url):
    async def play(seed):
        async with fashionsim.StoreEnv(base_url=url) as client:
            await client.reset(seed=seed)
            with pytest.raises(fashionsim.InvalidAction):
                await client.step({"action_ids": "none"})
            results = await asyncio.gather(*(client.step(fashionsim.StoreAction()) for _ in range(2)))
            return [result.reward for result in results]

    async def together():
        return await asyncio.gather(play(0), play(1))

    env = fashionsim.make("kirana")
    for seed, rewards in enumerate(asyncio.run(together())):
        env.reset(seed=seed)
        assert rewards == [env.step({}).reward for _ in range(2)]


def test_mistakes_raise_what_they_would_in_process(url):
    with fashionsim.StoreEnv(url.removeprefix("http://") + "/") as client:
        with pytest.raises(fashionsim.NoEpisode, match="reset"):
            client.step({})
        product = client.reset(seed=np.int64(3)).observation.stock[0].product_name
        with pytest.raises(fashionsim.InvalidAction, match=r"prices\.0\.price"):
            client.step({"prices": [{"product": product, "price": float("nan")}]})
        with pytest.raises(fashionsim.InvalidAction, match="JSON"):
            client.step({"orders": object()})
        with pytest.raises(fashionsim.InputError, match="seed"):
            client.reset(seed=-1)
        with pytest.raises(fashionsim.InputError, match="choose kirana, fashion"):
            client.reset(task_name="easy")
        client.step({"prices": [{"product": product, "price": np.float32(40)}]})
        assert (client.state().seed, client.state().step_count) == (3, 1)


def test_a_missing_server_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address):
            fashionsim.StoreEnv(address).reset()
    with pytest.raises(fashionsim.InputError, match="not a server's address"):
        fashionsim.StoreEnv("ftp://localhost")


def test_a_full_or_slow_server_is_reported_and_can_be_tried_again(tmp_path):
    with (
        live_process("-m", "tests.server.toy", str(tmp_path), "1") as url,
        fashionsim.RemoteEnv(url) as client,
    ):
        assert client.reset(seed=8).observation.coins == 8
        with pytest.raises(ConnectionError, match="capacity"):
            fashionsim.RemoteEnv(url).reset()
        client.reset(task_name="gated_step")
        client.timeout = 0.2
        with pytest.raises(TimeoutError):
            client.step({"coins": 1})
        (tmp_path / "step.open").touch()
        client.timeout = 60
        eventually(lambda: ok(httpx.get(f"{url}/metadata"))["sessions"] == 0)
        assert client.reset(seed=2).observation.coins == 2
        assert client.task.name == "gated_step"


def test_a_client_needs_neither_numba_nor_the_server(url):
    script = f"""
import sys, fashionsim
for client in (fashionsim.StoreEnv, fashionsim.RetailEnv, fashionsim.HistoryEnv, fashionsim.AuditEnv):
    with client({url!r}) as env:
        env.reset().observation.to_text()
print([name for name in ("numba", "fastapi", "fashionsim.server") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@contextlib.contextmanager
def lossy_line(url):
    """A relay to the server that hangs up in place of passing on every other step's reply."""
    steps = itertools.count()

    def relay(client):
        with open_socket(url, client.request.path) as upstream, contextlib.suppress(ConnectionClosed):
            for message in client:
                upstream.send(message)
                reply = upstream.recv()
                if json.loads(message)["type"] == "step" and next(steps) % 2 == 0:
                    return
                client.send(reply)

    with serve(relay, "127.0.0.1", 0) as line:
        threading.Thread(target=line.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{line.socket.getsockname()[1]}"


def test_with_retries_a_lost_reply_costs_no_step_and_plays_none_twice(url):
    def places():
        return ok(httpx.get(f"{url}/metadata"))["sessions"]

    async def play(address):
        async with fashionsim.StoreEnv(address, retries=1) as client:
            await client.reset(seed=6)
            return [(await client.step({})).reward for _ in range(3)]

    env = fashionsim.make("kirana")
    env.reset(seed=6)
    rewards = [env.step({}).reward for _ in range(3)]
    with lossy_line(url) as address:
        with fashionsim.StoreEnv(address, retries=1) as client:
            client.reset(seed=0), client.step({}), client.reset(seed=6)
            with pytest.raises(fashionsim.InvalidAction):
                client.step({"action_ids": "none"})
            assert [client.step({}).reward for _ in range(3)] == rewards
            assert client.state().step_count == 3
        assert asyncio.run(play(address)) == rewards
        with fashionsim.StoreEnv(address) as client, pytest.raises(ConnectionError):
            client.reset(), client.step({})
    eventually(lambda: places() == 0)
