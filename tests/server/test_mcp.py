import asyncio
import json

import pytest
from fastapi.testclient import TestClient

from fashionsim.server import mcp, sessions
from fashionsim.server.app import create_app
from fashionsim.server.settings import Settings
from tests.server.clients import TIMEOUT, ask, ok, open_socket
from tests.server.toy import CoinJar


def call(client, method, **params):
    return ok(client.post("/mcp", json={"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))


def test_tools_play_the_callers_session(toy):
    assert [tool["name"] for tool in call(toy, "tools/list")["result"]["tools"]] == [
        "reset",
        "step",
        "write_notes",
        "past_sales",
    ]
    opening = call(toy, "tools/call", name="reset", arguments={"seed": 1})["result"]
    assert opening["content"][0]["text"] == 'The jar holds 1 coins.\n\nExample action: {"coins":1}'
    rejected = call(toy, "tools/call", name="step", arguments={"action": {"coins": 13}})["result"]
    assert (rejected["isError"], rejected["content"][0]["text"]) == (True, "thirteen coins are unlucky")
    stepped = call(toy, "tools/call", name="step", arguments={"action": {"coins": 4}})
    assert (stepped["id"], stepped["result"]["structuredContent"]["reward"]) == (7, 4)
    assert ok(toy.get("/state"))["secret"] == 5


def test_notes_and_past_sales_last_for_one_episode_of_one_session():
    def tool(name, session="a", **arguments):
        params = {"name": name, "arguments": arguments, "session_id": session}
        answer = call(client, "tools/call", **params)
        return answer["result"]["content"][0]["text"] if "result" in answer else answer["error"]["message"]

    with TestClient(create_app(Settings())) as client:
        assert "call reset first" in tool("write_notes", text="early")
        tool("reset", task_name="kirana", seed=0), tool("reset", "b", task_name="kirana", seed=0)
        assert "2,000 characters" in tool("write_notes", text="x" * 2001)
        tool("write_notes", text="Buy rice.")
        assert "Your notes: Buy rice." in tool("step", action={}, expected_step=0)
        tool("step", action={}, expected_step=0)
        observation = ok(client.post("/step?session=a", json={"action": {}}))["observation"]
        sales = tool("past_sales", product="Rice")
        assert "steps 1 to 2" in sales
        assert float(sales.split()[-1]) == round(observation["metadata"]["units_sold"]["Rice"], 1)
        assert "Your notes" not in tool("step", "b", action={}) + tool("reset")
        assert tool("past_sales", product="Rice").startswith("No sales")


def test_mistakes_get_json_rpc_errors(toy):
    for body, code in {"{}": -32600, "[]": -32600, "{": -32700, "": -32700}.items():
        assert ok(toy.post("/mcp", content=body))["error"]["code"] == code
    assert call(toy, "resources/list")["error"]["code"] == -32601
    assert call(toy, "tools/call", name="dance")["error"]["code"] == -32602
    notified = toy.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (notified.status_code, notified.content) == (202, b"")


def test_official_clients_each_get_an_episode_of_their_own(toy_url):
    sdk = pytest.importorskip("mcp")
    from mcp.client.streamable_http import streamable_http_client

    async def play(seed, both):
        async with (
            streamable_http_client(f"{toy_url}/mcp") as (read, write, _),
            sdk.ClientSession(read, write) as client,
        ):
            await client.initialize()
            await client.call_tool("reset", {"seed": seed})
            await both.wait()
            result = await client.call_tool("step", {"action": {"coins": 1}})
            return result.structuredContent["observation"]["coins"]

    async def together():
        both = asyncio.Barrier(2)
        return await asyncio.gather(play(10, both), play(20, both))

    assert asyncio.run(together()) == [11, 21]


@pytest.fixture
def local(tmp_path):
    with TestClient(create_app(Settings([lambda: CoinJar("jar", tmp_path)]))) as client:
        yield client


def initialize(client, version="2025-03-26"):
    client.headers.pop("Mcp-Session-Id", None)
    opened = client.post("/mcp", json=request(0, "initialize", protocolVersion=version))
    client.headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
    return opened.headers["Mcp-Session-Id"]


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def deposit(number, coins):
    return request(number, "tools/call", name="step", arguments={"action": {"coins": coins}})


RESET = request(1, "tools/call", name="reset", arguments={"seed": 10})
NOTIFICATION = {"jsonrpc": "2.0", "method": "notifications/initialized"}


@pytest.mark.parametrize("ending", ["delete", "close", "expiry", "restart"])
def test_an_ended_session_is_not_found_and_takes_no_place(local, ending):
    name = initialize(local)
    ok(local.post("/mcp", json=RESET))
    assert ok(local.get("/metadata"))["sessions"] == 1
    if ending == "delete":
        assert local.delete("/mcp").status_code == 204
    elif ending == "close":
        assert local.post(f"/close?session={name}").status_code == 204
    elif ending == "expiry":
        local.app.state.pool.find(name).last_used -= Settings.idle_timeout + 1
    else:
        local.app.state.pool = sessions.SessionPool(local.app.state.pool.settings)
    for body in (request(1, "ping"), RESET, deposit(1, 1), NOTIFICATION, [RESET]):
        refused = local.post("/mcp", json=body)
        assert refused.status_code == 404
        assert "send initialize" in refused.json()["error"]["message"]
    assert local.delete("/mcp").status_code == 404
    assert ok(local.get("/metadata"))["sessions"] == 0
    initialize(local)
    assert not ok(local.post("/mcp", json=RESET))["result"]["isError"]


def test_a_flood_of_handshakes_ends_no_episode(local, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_EMPTY_MCP_SESSIONS", 2)
    playing = initialize(local)
    ok(local.post("/mcp", json=RESET))
    names = [playing, *(initialize(local) for _ in range(4))]
    pings = [local.post("/mcp", json=request(1, "ping"), headers={"Mcp-Session-Id": name}) for name in names]
    assert [ping.status_code for ping in pings] == [200, 404, 404, 200, 200]


def test_a_batch_is_played_in_order_and_each_request_gets_its_answer(local):
    initialize(local)
    batch = [RESET, NOTIFICATION, deposit(2, 1), 5, request(3, "initialize"), deposit(4, 2)]
    replies = ok(local.post("/mcp", json=batch))
    assert [reply["id"] for reply in replies] == [1, 2, None, 3, 4]
    assert [reply["error"]["code"] for reply in replies[2:4]] == [-32600, -32600]
    assert replies[4]["result"]["structuredContent"]["observation"]["coins"] == 13
    quiet = local.post("/mcp", json=[NOTIFICATION, {"jsonrpc": "2.0", "id": 1, "result": {}}])
    assert (quiet.status_code, quiet.content) == (202, b"")
    with local.websocket_connect("/mcp") as socket:
        socket.send_json([RESET, deposit(2, 1)])
        assert [reply["result"]["isError"] for reply in socket.receive_json()] == [False, False]


def test_a_crash_in_a_batch_keeps_the_other_results(local, monkeypatch):
    monkeypatch.setattr(CoinJar, "step", lambda self, action: 1 / 0)
    opening, crash = ok(local.post("/mcp", json=[RESET, deposit(2, 1)]))
    assert (opening["result"]["isError"], crash["id"], crash["error"]["code"]) == (False, 2, -32603)


@pytest.mark.parametrize(
    ("version", "headers", "size", "cause"),
    [
        ("2025-06-18", {}, 1, "no batches"),
        ("2025-11-25", {"MCP-Protocol-Version": "2025-11-25"}, 1, "no batches"),
        ("2025-03-26", {}, mcp.MAX_BATCH + 1, "at most 100"),
    ],
)
def test_a_refused_batch_plays_nothing(local, version, headers, size, cause):
    initialize(local, version)
    refused = local.post("/mcp", json=[RESET] * size, headers=headers)
    assert refused.status_code == 400
    assert cause in refused.json()["error"]["message"]
    assert ok(local.get("/metadata"))["sessions"] == 0


def test_openenvs_clients_each_get_an_episode_of_their_own(toy_url, toy):
    clients = pytest.importorskip("openenv.core.mcp_client")
    taken = ok(toy.get("/metadata"))["sessions"]
    with clients.MCPToolClient(toy_url).sync() as one, clients.MCPToolClient(toy_url).sync() as two:
        assert [tool.name for tool in one.list_tools()] == ["reset", "step", "write_notes", "past_sales"]
        assert one.reset(seed=10).observation.coins == 10
        assert two.call_tool("reset", seed=20)["observation"]["coins"] == 20
        assert one.call_tool("step", action={"coins": 1})["observation"]["coins"] == 11
        with pytest.raises(RuntimeError, match="unlucky"):
            two.call_tool("step", action={"coins": 13})

        def step(name, coins):
            return two.step(clients.CallToolAction(tool_name=name, arguments={"action": {"coins": coins}}))

        assert "unlucky" in step("step", 13).observation.error.message
        assert step("dance", 1).observation.error.error_type == "tool_not_found"
        stepped = step("step", 2)
        assert (stepped.reward, stepped.observation.result["data"]["observation"]["coins"]) == (2, 22)
        assert len(two.step(clients.ListToolsAction()).observation.tools) == 4
        assert (one.state().step_count, two.state().step_count) == (1, 1)
    assert ok(toy.get("/metadata"))["sessions"] <= taken


def test_a_socket_carries_the_same_calls_for_a_session_of_its_own(toy_url):
    def message(name, **arguments):
        params = {"name": name, "arguments": arguments}
        return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    def coins(answer):
        return answer["result"]["structuredContent"]["observation"]["coins"]

    def send(text):
        ws.send(text)
        return json.loads(ws.recv(TIMEOUT))

    with open_socket(toy_url, "/mcp") as ws, open_socket(toy_url) as other:
        ws.send('{"jsonrpc": "2.0", "method": "notifications/initialized"}')
        assert coins(send(json.dumps(message("reset", seed=10)))) == 10
        ask(other, "reset", {"seed": 20})
        assert send("{")["error"]["code"] == -32700
        assert coins(send(json.dumps(message("step", action={"coins": 1})))) == 11
        assert coins(ask(other, "mcp", message("step", action={"coins": 1}))["data"]) == 21


def test_an_unknown_version_is_refused_but_can_be_bargained_over(toy):
    toy.headers["MCP-Protocol-Version"] = "1999-01-01"
    refused = toy.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (400, -32022)
    assert "2025-06-18" in refused.json()["error"]["data"]["supported"]
    for wanted, given in (("1999-01-01", "2025-11-25"), ("2025-03-26", "2025-03-26")):
        assert call(toy, "initialize", protocolVersion=wanted)["result"]["protocolVersion"] == given


def stateless(client, method, headers=None, **params):
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    params.setdefault("_meta", {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()})
    usual = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method, "Mcp-Name": params.get("name", "")}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post("/mcp", json=body, headers=usual | (headers or {}))


def test_the_stateless_revision_needs_no_handshake(toy):
    listed = ok(stateless(toy, "tools/list"))["result"]
    assert {"resultType", "ttlMs", "cacheScope", "tools"} <= set(listed)
    assert ok(stateless(toy, "tools/call", name="reset"))["result"]["resultType"] == "complete"
    for refused, expected in (
        (stateless(toy, "ping", {"Mcp-Method": "tools/list"}), (400, -32020)),
        (stateless(toy, "ping", {"MCP-Protocol-Version": "2025-06-18"}), (400, -32020)),
        (stateless(toy, "tools/call", {"Mcp-Name": "step"}, name="reset"), (400, -32020)),
        (stateless(toy, "ping", _meta={}), (400, -32602)),
        (stateless(toy, "resources/list"), (404, -32601)),
    ):
        assert (refused.status_code, refused.json()["error"]["code"]) == expected


def test_it_is_offered_only_to_a_client_that_names_its_session(toy):
    assert "2026-07-28" in ok(stateless(toy, "server/discover"))["result"]["supportedVersions"]
    del toy.headers["X-Session-Id"]
    assert ok(stateless(toy, "server/discover"))["result"]["supportedVersions"][0] == "2025-11-25"
