"""Commentary, catching up, quotes and rivals."""

import json

import pytest

from fashionsim.server import commentary as server_commentary
from tests.server.clients import eventually, http_session, ok
from tests.server.toy import STEPS, CoinJar

FOLLOWED = {"task_name": "jar", "commentary": True}


def test_commentary_comes_only_when_asked_for_and_leaves_the_result_as_it_is(toy):
    step = {"action": {"coins": 3}, "expected_step": 0}
    ok(toy.post("/reset", json=FOLLOWED))
    told = ok(toy.post("/step", json=step))
    assert ok(toy.post("/step", json=step)) == told
    commentary = told.pop("commentary")
    assert [commentary[key] for key in ("step_count", "figure", "standing", "change")] == [1, "profit", 8, 3]
    assert "commentary" not in ok(toy.post("/reset", json={"task_name": "jar"}))
    assert ok(toy.post("/step", json=step)) == told
    for refused in (toy.get("/steps"), toy.get("/rivals"), toy.post("/quote", json={"action": {}})):
        assert (refused.status_code, "commentary" in refused.json()["detail"]) == (409, True)


def test_steps_gives_what_was_missed_by_hand_and_by_a_policy(toy):
    ok(toy.post("/reset", json=FOLLOWED))
    assert ok(toy.get("/steps")) == {"step_count": 0, "playing": None, "error": None, "steps": []}
    result = ok(toy.post("/step", json={"action": {"coins": 3}}))
    assert ok(toy.get("/steps"))["steps"] == [
        {"tick": 0, "step_count": 1, "action": {"coins": 3}, "result": result}
    ]
    ok(toy.post("/live/start", json={"interval_ms": 0, "expected_step": 1}))
    eventually(lambda: not ok(toy.get("/steps"))["playing"])
    missed = ok(toy.get("/steps", params={"after": 5}))["steps"]
    assert [each["result"]["commentary"]["step_count"] for each in missed] == list(range(6, STEPS + 1))
    assert missed[-1]["result"]["commentary"]["grade"] == ok(toy.get("/grade"))


def test_a_start_that_expects_a_step_never_resets_and_never_stops_a_run(toy):
    start = {"interval_ms": 60_000, "expected_step": 0}
    assert toy.post("/live/start", json=start).status_code == 409
    assert toy.get("/grade").status_code == 409
    ok(toy.post("/reset", json=FOLLOWED))
    assert toy.post("/live/start", json=start | {"seed": 1}).status_code == 422
    ok(toy.post("/live/start", json=start))
    eventually(lambda: ok(toy.get("/steps"))["step_count"])
    assert toy.post("/live/start", json=start).status_code == 409
    assert ok(toy.get("/steps"))["playing"] == "heuristic"


def test_baselines_wait_for_the_end_and_play_the_same_episode(http, url):
    def finish():
        ok(http.post("/live/start", json={"interval_ms": 0}))
        eventually(lambda: not ok(http.get("/steps"))["playing"])

    ok(http.post("/reset", json={"task_name": "product_listing_qa", "seed": 3}))
    ok(http.post("/reset", json={"commentary": True}))  # The seed's second episode.
    assert http.get("/rivals").status_code == 409
    finish()
    assert http.post("/quote", json={"action": {}}).status_code == 409
    eventually(lambda: ok(http.get("/rivals"))["finished"])
    grades = {each["policy"]: each["grade"] for each in ok(http.get("/rivals"))["rivals"]}
    assert list(grades) == ["noop", "heuristic", "random"]
    assert grades["heuristic"] == ok(http.get("/grade"))
    with http_session(url) as other:
        ok(other.post("/reset", json={"task_name": "product_listing_qa", "seed": 3}))
        ok(other.post("/reset"))
        ok(other.post("/live/start", json={"mode": "random", "interval_ms": 0}))
        eventually(lambda: ok(other.get("/live/status"))["done"])
        assert grades["random"] == ok(other.get("/grade"))


@pytest.mark.parametrize(("fault", "why"), [("slow", "it needs over 0 s"), ("unique", "cannot be copied")])
def test_a_baseline_that_cannot_finish_is_left_out(fault, why, monkeypatch):
    jar = CoinJar("jar", gates=None)
    monkeypatch.setattr(
        *((server_commentary, "MAX_CPU_SECONDS", 0) if fault == "slow" else (jar, "clone", None))
    )
    runs = server_commentary.Baselines(jar, jar.reset())
    list(runs._steps if fault == "slow" else ())
    first = json.loads(runs.results.model_dump_json())["rivals"][0]
    assert (first["grade"], why in first["left_out"]) == (None, True)
