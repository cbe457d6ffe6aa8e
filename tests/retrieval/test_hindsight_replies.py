"""A server at Hindsight's address that is slow, odd or too old is unavailable, with the reason."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest

from oncall_memory import Document, Query
from oncall_memory.app import open_app
from oncall_memory.errors import UnavailableError
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.settings import Settings


@asynccontextmanager
async def stand_in(answer, timeout=60):
    """`answer(path)` gives a JSON value, None for a 404, or the chunks of a body with no end."""

    async def serve(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            length = head.lower().partition("content-length:")[2].split()[:1]
            await reader.readexactly(int(*length or ["0"]))
            reply = answer(head.split()[1].partition("?")[0])
            status = b"404 Not Found" if reply is None else b"200 OK"
            writer.write(b"HTTP/1.1 %s\r\nconnection: close\r\n\r\n" % status)
            if isinstance(reply, bytes):
                while True:
                    writer.write(reply)
                    await writer.drain()
                    await asyncio.sleep(0.01)
            writer.write(json.dumps(reply).encode())
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
        port = listener.sockets[0].getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        server = HindsightServer(url, timeout=timeout)
        server.url = url
        yield server
        await server.aclose()


@pytest.mark.parametrize(
    ("reply", "timeout", "reason"),
    [
        ({"status": "ok"}, 60, "not Hindsight's"),
        ({"results": [{"text": None}]}, 60, "not Hindsight's"),
        (b" ", 0.3, "in time"),
        (b" " * 2_000_000, 60, "over 16 MB"),
    ],
    ids=["other-json", "other-shape", "drips", "floods"],
)
async def test_a_bad_reply_to_a_recall_is_an_outage(reply, timeout, reason):
    async with stand_in(lambda path: reply, timeout) as server:
        with pytest.raises(UnavailableError, match=reason):
            await server.bank("team").recall(Query(text="disk full"))


@pytest.mark.parametrize(
    ("version", "reason"),
    [
        (None, "too old"),
        ({"api_version": "1.2.0", "features": {"bank_config_api": False}}, "BANK_CONFIG_API=true"),
    ],
)
async def test_a_hindsight_that_we_cannot_use_is_named_at_start(service_settings, version, reason):
    replies, said = {"/v1/version": version, "/v1/default/banks": {"banks": []}}, []
    async with (
        stand_in(replies.get) as server,
        open_app(Settings(hindsight_url=server.url), said.append) as app,
    ):
        assert not await app.indexing.wait_for_hindsight()
    assert reason in said[0]


async def test_nothing_is_retained_in_a_bank_that_cannot_be_configured():
    paths = []

    def answer(path):
        paths.append(path)
        return None if path.endswith("/config") else {"success": True}

    async with stand_in(answer) as server:
        with pytest.raises(UnavailableError, match="BANK_CONFIG_API=true"):
            await server.bank("team").retain([Document(id="a", text="disk full")])
    assert not any(path.endswith("/memories") for path in paths)


async def test_the_real_one_is_healthy(hindsight):
    assert (await hindsight.healthy(), hindsight.fault) == (True, None)
