import asyncio

import pytest

from tests.server.talk import ok


def call(client, method, **params):
    return ok(client.post("/mcp", json={"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))


def test_tools_play_the_callers_session(toy):
    assert [tool["name"] for tool in call(toy, "tools/list")["result"]["tools"]] == ["reset", "step"]
    opening = call(toy, "tools/call", name="reset", arguments={"seed": 1})["result"]
    assert opening["content"][0]["text"] == 'The jar holds 1 coins.\n\nExample action: {"coins":1}'
    rejected = call(toy, "tools/call", name="step", arguments={"action": {"coins": 13}})["result"]
    assert (rejected["isError"], rejected["content"][0]["text"]) == (True, "thirteen coins are unlucky")
    stepped = call(toy, "tools/call", name="step", arguments={"action": {"coins": 4}})
    assert (stepped["id"], stepped["result"]["structuredContent"]["reward"]) == (7, 4)
    assert ok(toy.get("/state"))["secret"] == 5


def test_mistakes_get_json_rpc_errors(toy):
    for body, code in {"{}": -32600, "[]": -32600, "{": -32700, "": -32700}.items():
        assert ok(toy.post("/mcp", content=body))["error"]["code"] == code
    assert call(toy, "resources/list")["error"]["code"] == -32601
    assert call(toy, "tools/call", name="dance")["error"]["code"] == -32602
    notified = toy.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (notified.status_code, notified.content) == (202, b"")


def test_official_clients_each_get_an_episode_of_their_own(toy_url):
    mcp = pytest.importorskip("mcp")
    from mcp.client.streamable_http import streamable_http_client

    async def play(seed, both):
        async with (
            streamable_http_client(f"{toy_url}/mcp") as (read, write, _),
            mcp.ClientSession(read, write) as client,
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


def test_a_leaving_client_frees_its_place(toy):
    toy.headers["Mcp-Session-Id"] = toy.headers.pop("X-Session-Id")
    call(toy, "tools/call", name="reset")
    taken = ok(toy.get("/metadata"))["sessions"]
    assert toy.delete("/mcp").status_code == 204
    assert ok(toy.get("/metadata"))["sessions"] < taken
    assert call(toy, "tools/call", name="step", arguments={"action": {}})["result"]["isError"]
