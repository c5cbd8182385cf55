"""The examples for Inspect AI and verifiers, run by the real libraries against a mock model."""

import asyncio
import importlib
import json
import socket

import pytest

import fashionsim
from tests.agent.mock_endpoint import Raw

SEED, SETTINGS = 1_000_000_000, {"horizon_days": 24}


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Telemetry is off, files stay in the test's folder, and looking up any host but loopback fails."""
    for name in (
        "HF_HUB_OFFLINE",
        "HF_HUB_DISABLE_TELEMETRY",
        "DO_NOT_TRACK",
        "OPENAI_AGENTS_DISABLE_TRACING",
    ):
        monkeypatch.setenv(name, "1")
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("MOCK_API_KEY", "none")
    resolve, refused = socket.getaddrinfo, []

    def loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            refused.append(host)
            raise socket.gaierror(f"{host} is not loopback")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not refused


def reply(name=None, **arguments):
    call = {"id": "call", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    message = {"role": "assistant", "content": "Let me see."} | ({"tool_calls": [call]} if name else {})
    body = {
        "id": "reply",
        "object": "chat.completion",
        "created": 0,
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if name else "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107},
    }
    return Raw(200, json.dumps(body))


@pytest.fixture
def heuristics_profit(mock):
    """The model copies the heuristic, and between its steps uses every other tool and makes mistakes."""
    env = fashionsim.make("grocer-year", **SETTINGS)
    observation, play, steps = env.reset(SEED), env.player("heuristic"), []
    while not observation.done:
        action = play(observation)
        steps.append(reply("act", **action.model_dump(mode="json", exclude_none=True)))
        observation = env.step(action)
    asides = [
        reply("past_sales", product="Rice"),
        reply(),
        reply("get_reward"),
        reply("act", action_ids=[99]),
    ]
    mock.script = [reply("write_notes", text="Rice sells."), steps[0], *asides, *steps[1:]]
    return env.totals()["profit"]


def assert_played_as_scripted(mock):
    first, last = mock.requests[0], mock.requests[-1]
    assert (len(mock.requests), mock.script) == (13, [])
    assert [tool["function"]["name"] for tool in first["tools"]] == [
        "act",
        "past_sales",
        "wait",
        "write_notes",
    ]
    assert "Day 1 of 24" in first["messages"][0]["content"]
    assert "Units of 'Rice' sold in steps 1 to 1" in mock.requests[3]["messages"][-1]["content"]
    assert [message["role"] for message in last["messages"]] == ["user", *["assistant", "tool"] * 6]
    assert last["messages"][0] == first["messages"][0]
    assert "Your notes: Rice sells." in last["messages"][-1]["content"]


def test_inspect_scores_the_profit_that_the_model_earns(mock, heuristics_profit, tmp_path):
    inspect_ai = pytest.importorskip("inspect_ai")
    task = importlib.import_module("examples.inspect_task").shop(**SETTINGS)
    (log,) = inspect_ai.eval(
        task,
        "openai-api/mock/mock",
        model_base_url=mock.url,
        log_dir=str(tmp_path),
        display="none",
        ctl_server=False,
        max_retries=0,
    )
    assert log.status == "success", log.error
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(heuristics_profit)
    assert_played_as_scripted(mock)


def test_verifiers_rewards_the_gain_that_the_model_earns(mock, heuristics_profit):
    vf = pytest.importorskip("verifiers")
    env = importlib.import_module("examples.verifiers_env").load_environment(episodes=1, **SETTINGS)
    client = vf.ClientConfig(api_base_url=mock.url, api_key_var="MOCK_API_KEY", max_retries=0)
    (output,) = env.evaluate_sync(client, "mock")["outputs"]
    idle = fashionsim.make("grocer-year", **SETTINGS)
    opening = idle.reset(SEED)
    gain = (heuristics_profit - idle.play_out("pass", opening)["profit"]) / idle.opening_worth()
    assert output["metrics"]["profit"] == pytest.approx(heuristics_profit)
    assert output["reward"] == pytest.approx(gain)
    assert_played_as_scripted(mock)


def test_verifiers_trains_on_a_historys_earlier_dates_and_evaluates_on_its_test_dates():
    pytest.importorskip("verifiers")
    env = importlib.import_module("examples.verifiers_env").load_environment("drugstore", 1, 1)
    training, test = ({"info": rows[0]["info"]} for rows in (env.get_dataset(), env.get_eval_dataset()))
    for state in (training, test):
        asyncio.run(env.setup_state(state))
    first_test_date = str(fashionsim.make("drugstore", split="test").reset(SEED).date)
    assert first_test_date in test["prompt"][0].content
    assert first_test_date not in training["prompt"][0].content
