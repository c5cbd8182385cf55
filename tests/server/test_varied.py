import threading

import pytest
from fastapi.testclient import TestClient

import fashionsim
from fashionsim import InputError
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.server.clients import ok


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("served.toml", "private.toml"):
        fashionsim.copy_task("hard", name)
    served = ["served.toml", "easy~7..8", lambda: fashionsim.make("easy", name="made")]
    with TestClient(create_app(Settings(served, fresh_episodes=True))) as client:
        yield client


def test_a_client_plays_a_varied_shop_as_it_is_played_in_process(url):
    local = fashionsim.make("hard~3@2")
    with fashionsim.RemoteEnv(url, "hard~3@2") as remote:
        assert remote.reset(seed=1).observation == local.reset(seed=1)
        assert remote.task == local.task
        assert remote.step(local.example_action()).observation == local.step(local.example_action())
        with pytest.raises(InputError, match="is a set of shops"):
            remote.reset(task_name="hard~0..3")
        assert remote.state().task_name == "hard~3@2"


def test_only_what_is_served_can_be_varied(client, tmp_path):
    fashionsim.copy_task("kirana", tmp_path / "hard~3")
    names = [task["name"] for task in ok(client.get("/tasks"))["tasks"]]
    assert names[:4] == ["served", "easy~7", "easy~8", "made"]
    expected = fashionsim.make(fashionsim.vary("hard", 3)).reset(seed=0)
    for name in ("served~3", "hard~3"):
        seen = ok(client.post("/reset", json={"task_name": name, "seed": 0}))["observation"]
        assert seen["inventory"] == expected.inventory

    for name, cause in [
        ("private.toml~3", "unknown task"),
        ("served.toml~3", "unknown task"),
        ("hard~1~2", "unknown task"),
        ("hard~../private.toml", "names no varied shop"),
        ("hard~0..1000", "is a set of shops"),
        ("hard~3@99", "must be a number from 0 to 4"),
        ("made~3", "cannot be varied"),
        ("full_store_audit~3", "cannot vary its tasks"),
    ]:
        for refusal in (
            client.post("/reset", json={"task_name": name}),
            client.get(f"/schema?task_name={name}"),
        ):
            assert 400 <= refusal.status_code < 500
            assert cause in refusal.text
    assert ok(client.get("/state"))["task_name"] == "hard~3"


def test_new_names_leave_nothing_behind(client):
    def held():
        pool = client.app.state.pool
        tables = [each for part in (pool.catalog, pool.workers) for each in vars(part).values()]
        return [len(each) for each in tables if isinstance(each, dict)]

    def visit(seed):
        name = f"hard~{seed}"
        ok(client.get(f"/schema?task_name={name}"))
        ok(client.post("/reset", json={"task_name": name, "held_out": True}))
        ok(client.post("/step", json={"action": {"action": "noop"}}))
        ok(client.get("/grade"))
        return ok(client.get("/state"))["seed"]

    visit(0)
    before, threads = held(), threading.active_count()
    assert len({visit(seed) for seed in range(1, 13)}) == 12
    assert sum(held()) <= sum(before) + 4  # the notes on whether a reset and a step are quick
    assert threading.active_count() <= threads + 3
