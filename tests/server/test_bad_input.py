"""Each mistake is told its cause, and the episode goes on."""

import json
import socket

import pytest

import fashionsim
from fashionsim.cli import main
from fashionsim.server.schemas import MAX_BODY
from tests.server.clients import ask, ok, open_socket

PRICE = '{"prices": [{"product": "x", "price": %s}]}'
ORDER = '{"orders": [{"product": "x", "seller": "Seller A", "quantity": %s}]}'
# What is sent, its status, and a word of the cause.
MISTAKES = {
    "malformed": ("step", '{"orders": [', 422, "not valid JSON"),
    "deep": ("step", "[" * 5000 + "]" * 5000, 422, "recursion limit"),
    "surrogate": ("reset", '{"episode_id": "\\ud800"}', 422, "not valid JSON"),
    "nan": ("step", PRICE % "NaN", 422, "prices.0.price"),
    "overflow": ("step", PRICE % "1e999", 422, "finite"),
    "huge": ("step", ORDER % 10**30, 422, "orders.0.quantity"),
    "endless digits": ("step", ORDER % ("9" * 5000), 422, "out of range"),
    "unknown product": ("step", ORDER % 1, 422, "'x'"),
    "unknown field": ("step", '{"order": []}', 422, "order"),
    "not an object": ("step", "[1]", 422, "action"),
    "oversized": ("step", json.dumps({"orders": "x" * 3 * MAX_BODY}), 413, "1,048,576 bytes"),
    "negative seed": ("reset", '{"seed": -1}', 422, "seed"),
    "huge seed": ("reset", f'{{"seed": {2**63}}}', 422, "seed"),
    "nan seed": ("reset", '{"seed": NaN}', 422, "seed"),
    "true seed": ("reset", '{"seed": true}', 422, "seed"),
    "misspelt task": ("reset", '{"task_name": "kiranna"}', 422, "did you mean 'kirana'"),
    "misspelt option": ("reset", '{"task": "easy"}', 422, "task"),
}


@pytest.fixture(scope="module")
def first_reward():
    env = fashionsim.make("kirana")
    env.reset(seed=4)
    return env.step({}).reward


@pytest.mark.parametrize("case", MISTAKES)
def test_over_http(http, first_reward, case):
    kind, text, status, cause = MISTAKES[case]
    ok(http.post("/reset", json={"seed": 4}))
    refused = http.post(f"/{kind}", content=f'{{"action": {text}}}' if kind == "step" else text)
    assert refused.status_code == status
    assert cause in refused.json()["detail"]
    assert ok(http.post("/step", json={"action": {}}))["reward"] == first_reward


@pytest.mark.parametrize("case", MISTAKES)
def test_over_a_websocket(url, first_reward, case):
    kind, text, _, cause = MISTAKES[case]
    with open_socket(url) as ws:
        ask(ws, "reset", {"seed": 4})
        ws.send(f'{{"type": "{kind}", "data": {text}}}')
        refused = json.loads(ws.recv(120))
        assert refused["type"] == "error"
        assert cause in refused["data"]["message"]
        assert ask(ws, "step", {})["data"]["reward"] == first_reward


def test_websocket_errors_carry_openenv_codes(url):
    codes = {
        "{": "INVALID_JSON",
        b"\xff": "INVALID_JSON",
        "": "INVALID_JSON",
        "[]": "UNKNOWN_TYPE",
        '{"type": "dance"}': "UNKNOWN_TYPE",
        '{"type": ["step"]}': "UNKNOWN_TYPE",
        '{"type": "step"}': "VALIDATION_ERROR",
        '{"type": "reset", "data": 0}': "VALIDATION_ERROR",
        '{"type": "step", "data": {}}': "EXECUTION_ERROR",
    }
    with open_socket(url) as ws:
        for text, code in codes.items():
            ws.send(text)
            assert json.loads(ws.recv(120))["data"]["code"] == code, text
        ws.send('{"type": "close"}')
        assert list(ws) == []


def test_the_size_limit_holds_without_a_declared_length(http):
    assert http.post("/reset", content=(b" " * 2**16 for _ in range(32))).status_code == 413


def test_a_body_may_start_with_a_byte_order_mark(http):
    ok(http.post("/reset", content='{"seed": 9}\r\n'.encode("utf-8-sig")))
    assert ok(http.get("/state"))["seed"] == 9


def test_serve_names_what_stops_it(capsys, monkeypatch, tmp_path):
    for folder in ("a", "b"):
        fashionsim.copy_task("kirana", tmp_path / folder / "shop")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("PORT", str(taken.getsockname()[1]))
        causes = {
            (): f"cannot listen on 127.0.0.1:{taken.getsockname()[1]}",
            ("--task", "kiranna"): "did you mean 'kirana'",
            ("--task", str(tmp_path / "a/shop"), "--task", str(tmp_path / "b/shop")): "both named 'shop'",
            ("--idle-timeout", "0"): "--idle-timeout",
        }
        for options, cause in causes.items():
            assert main(["serve", *options]) == 2
            assert cause in capsys.readouterr().err
