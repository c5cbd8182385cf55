"""Sessions and places, shown on an environment that the server has no code for."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

import fashionsim
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.live_server import live_process, live_server
from tests.server.clients import TIMEOUT, ask, eventually, http_session, ok, open_socket
from tests.server.toy import STEPS


@pytest.fixture
def plain(toy_url):
    with httpx.Client(base_url=toy_url, timeout=TIMEOUT) as client:
        yield client


def deposit(client, coins):
    return client.post("/step", json={"action": {"coins": coins}})


def test_a_new_environment_gets_every_route(toy):
    opening = ok(toy.post("/reset", json={"seed": 7, "episode_id": "mine"}))
    metadata = {"episode": 0}
    assert opening == {
        "observation": {"coins": 7, "metadata": metadata},
        "reward": None,
        "done": False,
        "metadata": metadata,
    }
    assert ok(toy.get("/example")) == {"example_action": {"coins": 1}, "pass_action": {"coins": 0}}
    assert ok(deposit(toy, 3))["reward"] == 3
    state = {
        "episode_id": "mine",
        "step_count": 1,
        "task_name": "jar",
        "seed": 7,
        "done": False,
        "secret": 10,
    }
    assert ok(toy.get("/state")) == state
    assert ok(toy.get("/grade")) == ok(toy.post("/grade"))
    assert ok(toy.get("/grade"))["score"] == 10
    assert list(ok(toy.get("/schema"))["action"]["properties"]) == ["coins"]


def test_plain_http_keeps_one_episode_apart_from_named_sessions(plain, toy):
    ok(plain.post("/reset", json={"seed": 100}))
    ok(toy.post("/reset", json={"seed": 200}))
    ok(plain.post("/step", content='{"action": {"coins": 1}}', headers={"content-type": "text/plain"}))
    assert ok(plain.get("/state"))["secret"] == 101
    assert ok(plain.get("/state", params={"session": toy.headers["X-Session-Id"]}))["secret"] == 200


def test_a_bare_reset_moves_on_and_naming_a_task_starts_over(toy):
    def reset(**body):
        result = ok(toy.post("/reset", json=body or None))
        return (
            ok(toy.get("/state"))["task_name"],
            result["observation"]["coins"],
            result["metadata"]["episode"],
        )

    assert reset() == ("jar", 5, 0)
    assert reset(task_name="laboured", seed=9) == ("laboured", 9, 0)
    assert reset() == ("laboured", 9, 1)
    assert reset(task_name="laboured") == ("laboured", 5, 0)


def test_outside_an_episode_a_step_is_a_conflict(toy):
    assert ok(toy.get("/state"))["episode_id"] is None
    for response in (deposit(toy, 1), toy.get("/grade"), toy.get("/example")):
        assert response.status_code == 409
        assert "call reset" in response.json()["detail"]
    ok(toy.post("/reset"))
    assert [ok(deposit(toy, 1))["done"] for _ in range(STEPS)] == [False] * (STEPS - 1) + [True]
    late = deposit(toy, 1)
    assert (late.status_code, "is over" in late.json()["detail"]) == (409, True)


def test_steps_sent_together_to_one_session_take_turns(toy):
    ok(toy.post("/reset", json={"task_name": "laboured", "seed": 0}))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: deposit(toy, 1), range(STEPS + 4)))
    counts = [reply.json()["observation"]["coins"] for reply in replies if reply.status_code != 409]
    assert sorted(counts) == list(range(1, STEPS + 1))


@pytest.mark.parametrize("gate", ["reset", "step"])
def test_a_task_stuck_on_first_use_holds_up_no_other(toy_url, toy, gates, gate):
    def play(_):
        with http_session(toy_url) as client:
            ok(client.post("/reset", json={"task_name": f"gated_{gate}"}))
            return ok(deposit(client, 1))["observation"]["coins"]

    with ThreadPoolExecutor(5) as pool:
        stuck = [pool.submit(play, each) for each in range(5)]
        try:
            eventually((gates / f"{gate}.reached").exists)
            assert ok(toy.get("/health", timeout=120)) == {"status": "healthy"}
            ok(toy.post("/reset", timeout=120))
            assert ok(deposit(toy, 1))["reward"] == 1
            assert not any(each.done() for each in stuck)
        finally:
            (gates / f"{gate}.open").touch()
        assert [each.result() for each in stuck] == [6] * 5


def test_a_bug_in_an_environment_does_not_cost_the_socket(toy_url):
    with open_socket(toy_url) as ws:
        ask(ws, "reset")
        assert ask(ws, "step", {"coins": 666})["data"]["code"] == "EXECUTION_ERROR"
        assert ask(ws, "step", {"coins": 1})["data"]["observation"]["coins"] == 6


def test_a_full_server_says_so_until_a_slot_is_freed(tmp_path):
    with (
        live_process("-m", "tests.server.toy", str(tmp_path), "2") as url,
        http_session(url) as first,
        http_session(url) as second,
        open_socket(url) as ws,
    ):
        ask(ws, "reset")
        # Neither a failed reset nor a look takes the last place.
        assert second.post("/reset", json={"task_name": "nothing"}).status_code == 422
        ok(second.get("/state"))
        ok(first.post("/reset"))

        refused = second.post("/reset")
        assert (refused.status_code, refused.json()["code"]) == (503, "CAPACITY_REACHED")
        assert "2 sessions" in refused.json()["detail"]
        with open_socket(url) as another:
            assert json.loads(another.recv(120))["data"]["code"] == "CAPACITY_REACHED"
        ok(httpx.post(f"{url}/reset", timeout=TIMEOUT))
        ok(deposit(first, 1))

        ws.socket.shutdown(socket.SHUT_RDWR)
        eventually(lambda: second.post("/reset").status_code == 200)
        assert first.post("/close").status_code == 204
        assert ok(first.get("/metadata"))["sessions"] == 1
        assert deposit(first, 1).status_code == 409


def test_idle_sessions_expire_and_say_so(tmp_path):
    with (
        live_process("-m", "tests.server.toy", str(tmp_path), "3", "0.7") as url,
        http_session(url) as idle,
        http_session(url) as running,
    ):
        ok(httpx.post(f"{url}/reset", timeout=TIMEOUT))
        ok(running.post("/live/start", json={"interval_ms": 60_000}))
        ok(idle.post("/reset", json={"task_name": "laboured"}))
        with open_socket(url) as ws:
            farewell = json.loads(ws.recv(120))["data"]
        assert (farewell["code"], "expired" in farewell["message"]) == ("SESSION_ERROR", True)
        eventually(lambda: ok(idle.get("/metadata"))["sessions"] == 1)

        expired = deposit(idle, 1)
        assert (expired.status_code, "expired" in expired.json()["detail"]) == (410, True)
        # A run, unlike a reset, cannot expire again before the next request.
        assert ok(idle.post("/live/start", json={"interval_ms": 60_000}))["task_name"] == "laboured"
        assert ok(running.get("/live/status"))["running"]
        ok(httpx.post(f"{url}/step", json={"action": {}}, timeout=TIMEOUT))


def test_sockets_are_not_limited_by_the_usual_allowance_of_open_files(tmp_path):
    pytest.importorskip("resource")
    script = (
        "import resource as r, sys; r.setrlimit(r.RLIMIT_NOFILE, (40, r.getrlimit(r.RLIMIT_NOFILE)[1]));"
        "from tests.server.toy import serve; serve(sys.argv[1])"
    )
    with live_process("-c", script, str(tmp_path)) as url, contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(open_socket(url)) for _ in range(50)]
        assert {ask(ws, "reset")["type"] for ws in sockets} == {"observation"}


def test_a_client_that_answers_no_ping_is_kept():
    from fashionsim.server.app import app, configure

    config = configure(app)
    assert config.ws_ping_interval and config.ws_ping_timeout is None


def test_settings_in_the_address_are_refused_and_not_ignored(plain, toy):
    ok(toy.post("/reset", json={"episode_id": "kept"}))
    for refused, cause in (
        (toy.post("/reset?task_name=laboured&seed=3"), "seed, task_name in the JSON body"),
        (toy.post("/live/start?mode=noop"), "mode in the JSON body"),
        (plain.post("/reset?session_id=mine"), "?session="),
    ):
        assert (refused.status_code, cause in refused.json()["detail"]) == (422, True)
    assert ok(toy.get("/state?_=1"))["episode_id"] == "kept"


def test_with_fresh_episodes_a_reset_with_no_seed_never_replays():
    def opening(client, **body):
        ok(client.post("/reset", json=body))
        state = ok(client.get("/state"))
        rewards = [ok(client.post("/step", json={"action": {"action": "noop"}}))["reward"] for _ in range(5)]
        return state["seed"], tuple(rewards)

    first = fashionsim.describe("hard").default_seed
    with (
        live_server("--fresh-episodes", "--task", "hard") as url,
        http_session(url) as one,
        http_session(url) as two,
    ):
        played = [opening(client, task_name="hard") for client in (one, one, two, two)]
        one.post("/close")
        played.append(opening(one))
        assert [seed - first for seed, _ in played] == [0, 0, 1, 1, 2]
        assert len({rewards for _, rewards in played}) == len(played)
        assert opening(one, task_name="hard", seed=first + 1) == opening(two, seed=first + 1) == played[2]


@pytest.mark.parametrize(
    ("task", "episodes"), [("kirana", 4), ("full_store_audit", 4), ("hard~1", 4), ("hard", 1)]
)
def test_a_reset_with_no_seed_plays_a_new_episode_of_all_but_the_five_retailers(task, episodes):
    played = set()
    with TestClient(create_app(Settings())) as client:
        for session in "aabc":
            ok(client.post(f"/reset?session={session}", json={"task_name": task}))
            env, _ = client.app.state.pool.find(session).episode()
            played.add((env.state.seed, env._episode))
    assert len(played) == episodes


def test_a_socket_that_names_a_session_shares_it_and_leaves_it_open(toy_url, toy):
    path = f"/ws?session={toy.headers['X-Session-Id']}"
    with open_socket(toy_url, path) as ws:
        ask(ws, "reset", {"seed": 40})
        ws.send('{"type": "close"}')
        assert list(ws) == []
    assert ok(deposit(toy, 1))["observation"]["coins"] == 41
    with open_socket(toy_url, path) as ws:
        assert ask(ws, "step", {"coins": 1})["data"]["observation"]["coins"] == 42
        ws.send('{"type": "close", "end_session": true}')
        assert list(ws) == []
    assert deposit(toy, 1).status_code == 409
    with open_socket(toy_url, f"/ws?session={'x' * 129}") as ws:
        assert "128 characters" in json.loads(ws.recv(TIMEOUT))["data"]["message"]
