"""The bundled tasks, played over each transport."""

import asyncio
import json

import httpx
import pytest
from websockets.asyncio.client import connect

import fashionsim
from fashionsim.core.tasks import BUNDLED
from tests.live_server import live_server
from tests.server.clients import TIMEOUT, ask, http_session, ok, open_socket

STEPS_OF_A_HISTORY = 8
"""Its observations are large. test_held_out.py plays a small one to its end."""


def as_result(observation):
    body = observation.model_dump(mode="json")
    reward, done = body.pop("reward"), body.pop("done")
    return {"observation": body, "reward": reward, "done": done, "metadata": body["metadata"]}


@pytest.mark.parametrize("task", BUNDLED)
def test_http_websocket_and_process_give_the_same_episode(url, http, task):
    env = fashionsim.make(task)
    observation = env.reset(seed=11, episode_id="e")
    play, start = env.player("heuristic"), {"task_name": task, "seed": 11, "episode_id": "e"}
    with open_socket(url) as ws:
        assert (
            ok(http.post("/reset", json=start)) == ask(ws, "reset", start)["data"] == as_result(observation)
        )
        steps = STEPS_OF_A_HISTORY if BUNDLED[task] == "history" else env.task.max_steps
        while not observation.done and env.state.step_count < steps:
            action = play(observation).model_dump(mode="json")
            observation = env.step(action)
            assert ok(http.post("/step", json={"action": action})) == as_result(observation)
            assert ask(ws, "step", action) == {"type": "observation", "data": as_result(observation)}
        assert ok(http.get("/grade")) == ask(ws, "grade")["data"] == env.grade()
        assert ok(http.get("/state")) == ask(ws, "state")["data"]


def test_each_task_is_listed_with_a_schema_and_actions_that_work(http):
    listed = ok(http.get("/tasks"))["tasks"]
    assert {task["name"]: task["environment"] for task in listed} == BUNDLED
    assert listed[0]["name"] == "kirana"
    for task in listed:
        assert "heuristic" in task["policies"]
        schema = ok(http.get("/schema", params={"task_name": task["name"]}))
        opening = ok(http.post("/reset", json={"task_name": task["name"]}))
        assert set(opening["observation"]) | {"reward", "done"} == set(schema["observation"]["properties"])
        for action in ok(http.get("/example")).values():
            ok(http.post("/step", json={"action": action}))


def test_256_sessions_each_play_their_own_episode(url):
    env, expected = fashionsim.make("kirana"), []
    for seed in range(256):
        observation, turns = env.reset(seed=seed), []
        for _ in range(5):
            # No two sessions order alike, so a crossed action would show as surely as a crossed reply.
            row = observation.market[seed % len(observation.market)]
            order = {"product": row.product_name, "seller": min(row.offers), "quantity": 1 + seed}
            action = {"orders": [] if turns else [order]}
            observation = env.step(action)
            turns.append((action, observation.reward))
        expected.append((turns, env.grade()))
    assert len({tuple(reward for _, reward in turns) for turns, _ in expected}) == 256

    async def over_socket(seed, everyone):
        address = f"ws{url.removeprefix('http')}/ws"
        async with connect(address, open_timeout=None, ping_interval=None) as ws:

            async def send(kind, data=None):
                await ws.send(json.dumps({"type": kind, "data": data}))
                return json.loads(await ws.recv())["data"]

            await send("reset", {"seed": seed})
            await everyone.wait()
            turns = [(action, (await send("step", action))["reward"]) for action, _ in expected[seed][0]]
            return turns, await send("grade")

    async def over_http(seed, everyone, client):
        async def send(path, body=None):
            return ok(await client.post(path, json=body, params={"session": f"crowd-{seed}"}))

        await send("/reset", {"seed": seed})
        await everyone.wait()
        turns = [
            (action, (await send("/step", {"action": action}))["reward"]) for action, _ in expected[seed][0]
        ]
        return turns, await send("/grade")

    async def crowd():
        everyone = asyncio.Barrier(256)
        # One deadline for the crowd, since on a busy machine any one of its requests may wait long.
        async with asyncio.timeout(TIMEOUT), httpx.AsyncClient(base_url=url, timeout=None) as client:
            return await asyncio.gather(
                *(over_socket(s, everyone) if s % 16 else over_http(s, everyone, client) for s in range(256))
            )

    assert asyncio.run(crowd()) == expected


def test_evaluate_agrees_with_the_grade_of_the_episode(http):
    summaries, scores = [], []
    for seed in (1, 2):
        result = ok(http.post("/reset", json={"task_name": "hard", "seed": seed}))
        while not result["done"]:
            result = ok(http.post("/step", json={"action": {"action": "noop"}}))
        summaries.append(result["metadata"]["summary"])
        scores.append(ok(http.get("/grade"))["score"])
    single = ok(http.post("/evaluate", json={"summary": summaries[0]}))
    assert (single["mode"], single["result"]["score"]) == ("single", pytest.approx(scores[0]))
    several = ok(http.post("/evaluate", json={"summaries": summaries, "variance_penalty": 2}))["result"]
    assert several["adjusted_score"] == pytest.approx(sum(scores) / 2 - (scores[0] - scores[1]) ** 2 / 2)
    for body in ({}, {"summaries": []}, {"summary": {}}, {"summary": summaries[0], "summaries": summaries}):
        assert http.post("/evaluate", json=body).status_code == 422


def test_serve_takes_own_tasks_and_can_hide_state(http, tmp_path):
    ok(http.post("/reset", json={"task_name": "easy"}))
    assert {"state", "episode_metrics"} <= set(ok(http.get("/state")))

    fashionsim.copy_task("kirana", tmp_path / "corner_shop")
    fashionsim.copy_task("kirana", tmp_path / "unserved")
    options = ("--task", tmp_path / "corner_shop", "--task", "easy", "--hide-state")
    with live_server(*options) as url, http_session(url) as own, open_socket(url) as ws:
        ok(own.post("/reset"))
        assert ok(own.get("/state"))["task_name"] == "corner_shop"
        for path in ("corner_shop", "unserved"):
            assert own.post("/reset", json={"task_name": str(tmp_path / path)}).status_code == 422
            assert own.get("/schema", params={"task_name": str(tmp_path / path)}).status_code == 422
        ok(own.post("/reset", json={"task_name": "easy"}))
        ask(ws, "reset", {"task_name": "easy"})
        for state in (ok(own.get("/state")), ask(ws, "state")["data"]):
            assert not state.get("state") and not state.get("episode_metrics")


def test_the_examples_in_the_api_docs_work(http):
    api = ok(http.get("/openapi.json"))
    requests = {"/reset": "Reset", "/step": "Step", "/evaluate": "Evaluate", "/live/start": "Live"}
    for path, name in requests.items():
        for example in api["components"]["schemas"][f"{name}Request"]["examples"]:
            ok(http.post(path, json=example))
    assert http.post("/close").status_code == 204
