"""The official MCP client calls each tool, over both transports."""

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from oncall_memory.mcp import make_server
from testkit.server import PROGRAM
from tests.support.api import POOL, POOL_RESOLVED
from tests.support.ledger import record_of


async def use_every_tool(transport):
    record = {name: POOL_RESOLVED[name] for name in (*POOL, "id", "root_cause", "remedies")}
    async with Client(transport) as client:

        async def call(name, arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result.content
            return result.structured_content

        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names > {
            "find_precedents",
            "diagnose",
            "compare",
            "recurring_failures",
            "record_resolution",
        }
        assert (await client.call_tool("record_resolution", record)).is_error
        assert (await call("find_precedents", POOL))["precedents"] == []
        assert (await call("record_resolution", record | {"confirmed_by": "Kim"}))["id"] == "INC-1"
        assert (await call("find_precedents", POOL))["precedents"][0]["grade"] == "direct_match"
        assert (await call("diagnose", POOL))["recommendation"]["confidence"] == "high"
        assert (await call("compare", POOL))["without_memory"]["error"]["kind"] == "no_model"
        assert (await call("insights", {}))["total"]["count"] == 1
        refused = await client.call_tool("diagnose", {"title": " "})
        assert refused.is_error
        assert "title" in refused.content[0].text


async def test_over_stdio(oncall):
    command = StdioServerParameters(command=str(PROGRAM), args=["mcp"], env=oncall.env)
    with (oncall.folder / "mcp.log").open("w") as log:
        await use_every_tool(stdio_client(command, log))


async def test_over_http_with_the_token(oncall):
    with oncall.serve(env={"ONCALL_TOKEN": "sesame"}) as server:
        headers = {"Authorization": "Bearer sesame"}
        async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http:
            await use_every_tool(streamable_http_client(f"{server.url}/mcp", http_client=http))


async def test_a_resolution_keeps_every_argument_or_is_refused(ledger_api):
    given = {"logs": "FATAL: no slots", "occurred_at": "2025-03-04T10:00:00Z", "category": "leak"}
    record = {**POOL, **given, "id": "INC-1", "confirmed_by": "Kim"}
    async with Client(make_server(ledger_api.oncall)) as client:
        assert not (await client.call_tool("record_resolution", record)).is_error
        for more, said in (({"log": "x"}, "no argument log"), ({"expected_revision": 0}, "not 0")):
            refused = await client.call_tool("record_resolution", record | more)
            assert refused.is_error
            assert said in refused.content[0].text
    stored = await record_of(ledger_api, "INC-1")
    assert {name: stored[name] for name in given} == given
