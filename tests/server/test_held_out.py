"""Training episodes unless the held-out dates are asked for, on every transport."""

import pytest

import fashionsim
from tests.live_server import live_server
from tests.server.clients import ask, eventually, http_session, ok, open_socket

SALES = "date,product,units\n2024-01-01,tea,3\n2024-01-20,tea,2\n"


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """They sell at cost, so their bound is no ceiling to take a share of."""
    home = tmp_path_factory.mktemp("shops")
    for name, test_from in {"stall": "2024-01-18", "edited": "2024-01-18", "new": "2024-01-01"}.items():
        (home / name).mkdir()
        (home / name / "sales.csv").write_text(SALES)
        (home / name / "products.csv").write_text("product,price,cost\ntea,1,1\n")
        (home / name / "scenario.toml").write_text(f"test_from = {test_from}\n")
    return home


@pytest.fixture(scope="module")
def url(shops):
    with live_server(
        *(word for name in ("stall", "edited", "new") for word in ("--task", shops / name))
    ) as at:
        yield at


def split_of(result):
    return result["observation"]["terms"]["split"]


def test_each_reset_chooses_and_a_plain_one_trains(url, http):
    def over_mcp(options):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        reply = ok(http.post("/mcp", json=call | {"params": {"name": "reset", "arguments": options}}))
        return reply["result"]["structuredContent"]

    with open_socket(url) as ws:
        for reset in (
            lambda options: ok(http.post("/reset", json=options)),
            lambda options: ask(ws, "reset", options)["data"],
            over_mcp,
        ):
            assert [split_of(reset(each)) for each in ({}, {"held_out": True}, {})] == [
                "train",
                "test",
                "train",
            ]
    assert http.post("/reset", json={"held_out": "no"}).status_code == 422
    assert "JSON body" in http.post("/reset?held_out=true").json()["detail"]


def test_the_list_gives_each_splits_length(url, http, shops):
    with open_socket(url) as ws:
        for held_out, split in {False: "train", True: "test"}.items():
            listed = ok(http.get("/tasks", params={"held_out": held_out}))["tasks"]
            assert listed == ask(ws, "tasks", {"held_out": held_out})["data"]
            assert listed[0]["max_steps"] == fashionsim.describe(shops / "stall", split=split).max_steps
    settings = {task["name"]: task["held_out_settings"] for task in listed}
    assert (settings["stall"], settings["kirana"]) == ({"split": "test"}, {})


def test_other_environments_ignore_it(http):
    start = {"task_name": "easy", "seed": 1}
    assert ok(http.post("/reset", json=start | {"held_out": True})) == ok(http.post("/reset", json=start))


def test_a_live_run_keeps_the_episode_under_way_or_starts_the_held_out_one(http):
    ok(http.post("/reset"))
    for options in ({"held_out": True}, {}):
        assert (
            split_of(ok(http.post("/live/start", json=options | {"interval_ms": 60_000}))["result"]) == "test"
        )
    ok(http.post("/live/start", json={"mode": "cover:3.5", "interval_ms": 0}))
    eventually(lambda: ok(http.get("/live/status"))["done"])
    assert ok(http.get("/state"))["step_count"] == 3


def test_a_split_written_while_serving_wins(http, shops):
    start = {"task_name": "edited", "held_out": True}
    assert split_of(ok(http.post("/reset", json=start))) == "test"
    (shops / "edited/scenario.toml").write_text('split = "train"\n')
    assert split_of(ok(http.post("/reset", json=start))) == "train"


def test_a_shop_with_nothing_to_train_on_is_served_held_out(http):
    assert "nothing to train on" in http.post("/reset", json={"task_name": "new"}).json()["detail"]
    assert "orders" in ok(http.get("/schema?task_name=new"))["action"]["properties"]
    assert split_of(ok(http.post("/reset", json={"task_name": "new", "held_out": True}))) == "test"


def test_a_client_holds_to_its_choice(url, shops):
    for held_out, split in {False: "train", True: "test"}.items():
        with fashionsim.HistoryEnv(url, held_out=held_out) as client:
            assert [client.reset().observation.terms.split for _ in range(2)] == [split, split]
            assert client.task == fashionsim.describe(shops / "stall", split=split)


def test_a_share_of_no_bound_is_null_everywhere(url):
    with http_session(url) as http, open_socket(url) as ws, fashionsim.HistoryEnv(url) as client:
        ok(http.post("/reset")), ask(ws, "reset"), client.reset()
        replies = [ok(http.request(method, "/grade")) for method in ("GET", "POST")]
        for grade in (*replies, ask(ws, "grade")["data"], client.grade()):
            assert grade["bound"] <= 0 and grade["share_of_bound"] is None
