import contextlib

import pytest

import fashionsim
from fashionsim.server import event_log
from tests.live_server import live_process
from tests.server.clients import events, eventually, http_session, ok
from tests.server.toy import STEPS
from tests.training.small import any_policy


def watch(client, **headers):
    with client.stream("GET", "/live/stream", headers=headers) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        *ticks, (last, status) = events(response)
    assert last == "end"
    return [tick for _, tick in ticks], status


@pytest.mark.parametrize("task", ["kirana", "hard", "product_listing_qa"])
def test_a_run_plays_what_the_policy_plays_in_process(http, task):
    ok(http.post("/live/start", json={"task_name": task, "seed": 3, "interval_ms": 0}))
    ticks, status = watch(http)
    env = fashionsim.make(task)
    observation = env.reset(seed=3)
    play = env.player("heuristic")
    for tick in ticks:
        action = play(observation)
        observation = env.step(action)
        assert tick["action"] == action.model_dump(mode="json")
        assert tick["result"]["reward"] == observation.reward
    assert observation.done
    assert (status["running"], status["done"], status["error"]) == (False, True, None)
    assert ok(http.get("/live/latest")) == ticks[-1]


def test_a_stream_opened_first_waits_for_the_run(toy):
    assert ok(toy.get("/live/latest"))["result"] is None
    with toy.stream("GET", "/live/stream") as response:
        started = ok(toy.post("/live/start", json={"mode": "noop", "interval_ms": 1}))
        ticks = [tick for name, tick in events(response) if name == "message"]
    assert (started["running"], started["result"]["observation"]["coins"]) == (True, 5)
    assert [tick["tick"] for tick in ticks] == list(range(1, STEPS + 1))
    assert {tick["action"]["coins"] for tick in ticks} == {0}


def test_a_reconnecting_browser_gets_only_what_it_missed(toy):
    ok(toy.post("/live/start", json={"interval_ms": 0}))
    ticks, _ = watch(toy, **{"Last-Event-ID": str(STEPS - 2)})
    assert [tick["tick"] for tick in ticks] == [STEPS - 1, STEPS]
    assert toy.get("/live/stream", headers={"Last-Event-ID": str(STEPS)}).status_code == 204


def test_a_run_takes_over_an_episode_and_hands_it_back(toy):
    ok(toy.post("/reset", json={"seed": 100}))
    ok(toy.post("/step", json={"action": {"coins": 10}}))
    ok(toy.post("/live/start", json={"interval_ms": 60_000}))
    eventually(lambda: ok(toy.get("/live/status"))["tick"] == 1)
    assert ok(toy.post("/live/stop"))["running"] is False
    ticks, status = watch(toy)
    assert ([tick["step_count"] for tick in ticks], status["done"]) == ([2], False)
    assert ok(toy.post("/step", json={"action": {}}))["observation"]["coins"] == 112


def test_a_reset_ends_the_run(toy):
    ok(toy.post("/live/start", json={"interval_ms": 60_000}))
    with toy.stream("GET", "/live/stream") as response:
        stream = events(response)
        assert next(stream)[0] == "message"
        ok(toy.post("/reset"))
        assert [name for name, _ in stream] == ["end"]
    assert ok(toy.get("/live/status"))["running"] is False
    assert ok(toy.get("/state"))["step_count"] == 0


def test_a_stopping_server_ends_its_streams(tmp_path):
    with contextlib.ExitStack() as watchers:
        with live_process("-m", "tests.server.toy", str(tmp_path)) as url:
            waiting, running = (watchers.enter_context(http_session(url)) for _ in range(2))
            ok(running.post("/live/start", json={"interval_ms": 60_000}))
            streams = [
                watchers.enter_context(each.stream("GET", "/live/stream")) for each in (waiting, running)
            ]
        assert [list(events(stream))[-1][0] for stream in streams] == ["end", "end"]


def test_a_slow_policy_stalls_nobody_and_can_be_stopped(toy_url, toy, gates):
    with http_session(toy_url) as one, http_session(toy_url) as two, http_session(toy_url) as three:
        try:
            for slow in (one, two, three):
                ok(slow.post("/live/start", json={"mode": "gated"}, timeout=120))
            eventually((gates / "policy.reached").exists)
            ok(toy.post("/live/start", json={"interval_ms": 0}, timeout=120))
            assert len(watch(toy)[0]) == STEPS
            for slow in (one, two, three):
                assert ok(slow.post("/live/stop", timeout=120))["tick"] == 0
        finally:
            (gates / "policy.open").touch()
        assert ok(one.get("/state"))["step_count"] == 0


def test_a_failing_policy_is_reported(toy):
    ok(toy.post("/live/start", json={"mode": "broken"}))
    assert watch(toy)[1]["error"] == "the broken policy failed with KeyError"


@pytest.mark.parametrize("mode", ["tests.server.toy:serve", "examples/mine.py:policy", "heuristc", ""])
def test_only_built_in_policies_can_be_named(toy, mode):
    ok(toy.post("/reset", json={"episode_id": "kept"}))
    refused = toy.post("/live/start", json={"mode": mode, "seed": 1})
    assert (refused.status_code, "noop, heuristic" in refused.json()["detail"]) == (422, True)
    assert ok(toy.get("/state"))["episode_id"] == "kept"


def test_learned_can_be_named_and_no_policy_file_can(http, tmp_path):
    def start(mode):
        return http.post("/live/start", json={"task_name": "easy", "mode": mode, "interval_ms": 0})

    any_policy("easy").save(tmp_path / "real.json")
    real, missing = (start(str(tmp_path / name)) for name in ("real.json", "fake.json"))
    assert (real.status_code, "unknown mode" in real.text) == (422, True)
    assert real.text == missing.text.replace("fake.json", "real.json")
    ok(start("learned"))
    status = watch(http)[1]
    assert (status["done"], status["error"]) == (True, None)


def recorded(backlog_budget, ticks):
    record = event_log.EventLog("jar", "noop", 0, backlog_budget)
    for step in range(ticks):
        record.record(step, {}, f'"{"x" * (event_log.BACKLOG_BYTES // 4)}"')
    return record


def replayed(record):
    ticks, seen = [], 0
    while tick := record.after(seen):
        seen, serialized = tick
        assert serialized.startswith(b'{"tick":%d,' % seen)
        ticks.append(seen)
    return ticks


def test_the_backlog_keeps_the_newest_ticks_that_fit():
    assert replayed(recorded(event_log.BacklogBudget(), 10)) == [8, 9, 10]


def test_all_runs_share_one_allowance_and_each_keeps_its_last_tick():
    backlog_budget = event_log.BacklogBudget()
    records = [recorded(backlog_budget, 3) for _ in range(20)]
    whole = event_log.ALL_BACKLOGS_BYTES // records[-1].backlog_bytes
    assert 0 < whole < 20
    assert [replayed(record) for record in records] == [[3]] * (20 - whole) + [[1, 2, 3]] * whole
