"""A request full of mistakes is refused at its first few, and a long one that is right is played."""

import asyncio
import gc
import json
import weakref
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

import fashionsim
from fashionsim.core.errors import InvalidAction
from fashionsim.multichannel import grader
from fashionsim.server import schemas, workers
from fashionsim.server.schemas import MAX_BRACKETS, api_error_for
from tests.server.clients import ask, ok, open_socket
from tests.server.toy import CoinJar

MANY = 30_000
UNKNOWN = dict.fromkeys(map(str, range(MANY)), -1)
AUDIT = "product_listing_qa"
# The task, the action, and a word of the cause.
FLOODS = {
    "empty orders": ("kirana", {"orders": [{}] * MANY}, "orders.0.product"),
    "late upgrades": ("kirana", {"action_ids": [1] * 5500 + ["x"] * MANY}, "action_ids.5500:"),
    "unknown fields": ("kirana", UNKNOWN, "over 1,000 fields"),
    "an order's unknown fields": ("kirana", {"orders": [UNKNOWN]}, "orders: over 10,000 values"),
    "a misspelt list": ("kirana", {"order": [0] * MANY}, "order: over 10,000 values"),
    "a bundle": ("hard", {"actions": [{"action": "order"}] * MANY, "action": "bundle"}, "actions.0.order"),
    "a history's orders": ("supermarket", {"orders": UNKNOWN}, "orders.0:"),
    "an audit's params": (AUDIT, {"command": "update_product", "params": UNKNOWN}, "params: over 10,000"),
    "brackets": ("kirana", {"orders": [[]] * MAX_BRACKETS}, "lists and objects"),
}


def errors_in(cause):
    """As many as pydantic went on to find."""
    more = cause.rpartition("; and ")[2].removesuffix(" more")
    return cause.count(";") + (int(more) if more.isdigit() else 1)


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_of_mistakes_is_cut_short_on_every_transport(url, http, flood):
    task, action, cause = FLOODS[flood]
    ok(http.post("/reset", json={"task_name": task}))
    refused = http.post("/step", json={"action": action})
    told = refused.json()["detail"]
    assert (refused.status_code, cause in told) == (422, True)
    assert errors_in(told) <= 3 * schemas.CHUNK_VALUES

    params = {"name": "step", "arguments": {"action": action}}
    called = http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    assert json.dumps(told) in called.text
    assert ok(http.get("/state"))["step_count"] == 0
    with open_socket(url) as ws:
        ask(ws, "reset", {"task_name": task})
        assert ask(ws, "step", action)["data"]["message"] == told
        assert ask(ws, "state")["data"]["step_count"] == 0


@pytest.mark.parametrize("route", ["/reset", "/live/start", "/evaluate"])
def test_fields_are_counted_first(http, route):
    refused = http.post(route, json=UNKNOWN)
    assert (refused.status_code, "over 1,000 fields" in refused.json()["detail"]) == (422, True)


def test_grading_stops_at_the_first_bad_summary(http):
    summaries = [grader.EXAMPLE] * 2000 + [{}] * MANY
    told = http.post("/evaluate", json={"summaries": summaries}).json()["detail"]
    with pytest.raises(fashionsim.InputError) as in_process:
        grader.aggregate(summaries)
    for cause in (told, str(in_process.value)):
        assert {problem.split(".")[1] for problem in cause.split("; ")} == {"2000"}
    graded = ok(http.post("/evaluate", json={"summaries": summaries[:2000]}))
    assert graded["result"] == grader.aggregate(summaries[:2000])


def test_a_long_action_that_is_right_plays_as_it_does_in_process(http):
    env = fashionsim.make("kirana")
    env.reset(seed=1)
    action = {"orders": [env.example_action().orders[0].model_dump() | {"quantity": 1}] * 4000}
    ok(http.post("/reset", json={"seed": 1}))
    assert ok(http.post("/step", json={"action": action}))["reward"] == env.step(action).reward


def test_an_outsiders_action_is_not_faulted_for_being_cut(tmp_path):
    looked_at = []

    def whole(shares):
        assert sum(shares) == MANY
        return shares

    class Split(BaseModel):
        shares: Annotated[
            list[Annotated[int, BeforeValidator(lambda share: looked_at.append(share) or share)]],
            Field(min_length=MANY),
            AfterValidator(whole),
        ]
        notes: list[str]

    env = type("Splitter", (CoinJar,), {"action_type": Split})("jar", tmp_path)
    schemas.validate_in_chunks(env, {"shares": [1] * MANY, "notes": []})
    looked_at.clear()
    with pytest.raises(InvalidAction, match=r"shares\.0"):
        schemas.validate_in_chunks(env, {"shares": ["x"] * MANY, "notes": []})
    assert looked_at.count("x") == 2 * schemas.CHUNK_VALUES


def test_large_requests_take_turns_and_small_ones_do_not_wait(monkeypatch):
    async def play():
        crew, begun, gate = workers.Workers(), [], asyncio.Event()

        async def answer(name):
            begun.append(name)
            await gate.wait()
            return name

        def send(name, size):
            return asyncio.create_task(crew.throttle_large(size, lambda: answer(name)))

        sent = [send("first", workers.LARGE_BYTES), send("second", workers.LARGE_BYTES), send("small", 100)]
        await asyncio.sleep(0.05)
        seen = set(begun)
        gate.set()
        assert await asyncio.gather(*sent) == ["first", "second", "small"]
        return seen

    monkeypatch.setattr(workers, "MAX_HOLD_SECONDS", 600)
    assert asyncio.run(play()) == {"first", "small"}


def test_a_large_request_that_is_stuck_gives_up_its_turn(monkeypatch):
    async def play():
        crew, gate = workers.Workers(), asyncio.Event()

        async def release():
            gate.set()

        turns = (crew.throttle_large(workers.LARGE_BYTES, answer) for answer in (gate.wait, release))
        return await asyncio.wait_for(asyncio.gather(*turns), 120)

    monkeypatch.setattr(workers, "MAX_HOLD_SECONDS", 0.01)
    assert asyncio.run(play()) == [True, None]


def test_a_refused_request_is_freed_without_the_garbage_collector():
    class Body:
        pass

    def handle(body):
        error = InvalidAction("no")  # As a frame that awaits a future holds that future's exception.
        raise error

    body = Body()
    alive = weakref.ref(body)
    gc.disable()
    try:
        try:
            handle(body)
        except InvalidAction as error:
            api_error_for(error)
        del body
        assert alive() is None
    finally:
        gc.enable()
