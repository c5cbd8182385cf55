"""A step that names its place in the episode is played once, however often it is sent."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi.testclient import TestClient

from fashionsim.server.app import create_app
from fashionsim.server.schemas import ResultWriter
from fashionsim.server.settings import Settings
from tests.server.clients import TIMEOUT, ask, eventually, ok, open_socket
from tests.server.toy import STEPS, CoinJar


def deposit(client, coins, expected_step):
    return client.post("/step", json={"action": {"coins": coins}, "expected_step": expected_step})


def test_a_repeat_gets_the_stored_result_to_the_end_of_the_episode(toy):
    ok(toy.post("/reset", json={"seed": 0}))
    for step in range(STEPS):
        result = ok(deposit(toy, 1, step))
        assert ok(deposit(toy, 1, step)) == result
    assert (result["done"], ok(toy.get("/state"))["secret"]) == (True, STEPS)


def test_a_real_task_repeats_its_reply(http):
    ok(http.post("/reset"))
    step = {"action": ok(http.get("/example"))["example_action"], "expected_step": 0}
    assert ok(http.post("/step", json=step)) == ok(http.post("/step", json=step))
    assert ok(http.get("/state"))["step_count"] == 1


def test_any_other_mismatch_is_a_conflict_that_changes_nothing(toy):
    ok(toy.post("/reset", json={"seed": 0}))
    ok(deposit(toy, 1, 0))
    last = ok(deposit(toy, 2, 1))
    for coins, expected in ((1, 0), (3, 1), (2, 3)):
        refused = deposit(toy, coins, expected)
        assert (refused.status_code, "step_count is 2" in refused.json()["detail"]) == (409, True)
    assert deposit(toy, 13, 2).status_code == 422
    assert ok(deposit(toy, 2, 1)) == last
    assert ok(deposit(toy, 4, 2))["observation"]["coins"] == 7


def test_a_step_is_no_repeat_once_the_session_has_moved_on(toy):
    ok(toy.post("/reset", json={"seed": 0}))
    ok(deposit(toy, 1, 0))
    ok(toy.post("/reset", json={"seed": 100}))
    assert ok(deposit(toy, 1, 0))["observation"]["coins"] == 101
    ok(deposit(toy, 1, None))
    assert deposit(toy, 1, 0).status_code == 409
    ok(deposit(toy, 1, 2))
    ok(toy.post("/live/start", json={"interval_ms": 60_000}))
    eventually(lambda: ok(toy.get("/live/status"))["tick"] == 1)
    assert deposit(toy, 1, 2).status_code == 409


def test_copies_that_arrive_together_are_played_once(toy):
    ok(toy.post("/reset", json={"task_name": "laboured", "seed": 0}))
    with ThreadPoolExecutor(4) as pool:
        assert {
            ok(each)["observation"]["coins"] for each in pool.map(deposit, [toy] * 4, [1] * 4, [0] * 4)
        } == {1}


@pytest.mark.parametrize("expected_step", [-1, True, "0", 0.5])
def test_it_must_be_a_count(toy, expected_step):
    ok(toy.post("/reset"))
    refused = deposit(toy, 1, expected_step)
    assert (refused.status_code, "expected_step" in refused.json()["detail"]) == (422, True)


def test_it_is_not_ignored_in_the_address(toy):
    ok(toy.post("/reset"))
    assert toy.post("/step?expected_step=0", json={"action": {}}).status_code == 422


def test_over_a_websocket(toy_url):
    def step(expected_step):
        ws.send(json.dumps({"type": "step", "data": {"coins": 1}, "expected_step": expected_step}))
        return json.loads(ws.recv(TIMEOUT))["data"]

    with open_socket(toy_url) as ws:
        ask(ws, "reset", {"seed": 0})
        assert [step(each)["observation"]["coins"] for each in (0, 0, 1, None)] == [1, 1, 2, 3]
        assert [step(each)["status"] for each in (1, "3")] == [409, 422]


@pytest.fixture
def local(tmp_path):
    app = create_app(Settings([lambda: CoinJar("jar", tmp_path)]))
    with TestClient(app, raise_server_exceptions=False) as client:
        yield client


def test_a_step_whose_result_could_not_be_written_is_caught_up_with_and_not_replayed(local, monkeypatch):
    ok(local.post("/reset", json={"seed": 0, "commentary": True}))
    ok(deposit(local, 1, 0))
    with monkeypatch.context() as patch:
        patch.setattr(ResultWriter, "write", lambda *_: 1 / 0)
        assert deposit(local, 2, 1).status_code == 500
    (missed,) = ok(local.get("/steps?after=1"))["steps"]
    assert (missed["action"], missed["result"]["observation"]["coins"]) == ({"coins": 2}, 3)
    assert ok(deposit(local, 2, 1)) == missed["result"]
    assert ok(deposit(local, 4, 2))["commentary"]["total_reward"] == 7


def test_a_reset_whose_result_could_not_be_written_leaves_nothing_of_the_old_episode(local, monkeypatch):
    ok(local.post("/reset", json={"seed": 0}))
    ok(deposit(local, 1, 0))
    with monkeypatch.context() as patch:
        patch.setattr(ResultWriter, "write", lambda *_: 1 / 0)
        assert local.post("/reset", json={"seed": 50}).status_code == 500
    assert ok(deposit(local, 1, 0))["observation"]["coins"] == 51
