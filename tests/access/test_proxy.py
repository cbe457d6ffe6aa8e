"""Nobody is an admin just because a proxy or a tunnel brought their request to loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn

from oncall_memory.app import open_app
from oncall_memory.records.revisions import Actor
from oncall_memory.server import create_app
from oncall_memory.settings import Settings
from testkit.alerts import ALERTMANAGER, group
from testkit.server import eventually
from tests.support.nginx import behind_nginx

HTTP_1_1 = 'proxy_http_version 1.1; proxy_set_header Connection "";'  # leaves no trace of a proxy
SLACK = {"slack_bot_token": "xoxb-1", "slack_workspace": "T1", "slack_channel": "C1"}


@asynccontextmanager
async def serving(**settings):
    """Yield the app, and the address at which it is served over real HTTP."""
    async with open_app(Settings(**settings), hindsight=False) as app:
        server = uvicorn.Server(uvicorn.Config(create_app(app), log_config=None))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            task = asyncio.create_task(server.serve([listener]))
            await eventually(lambda: server.started, "it serves")
            try:
                yield app, f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                await task


def refusal_of_a_stranger(url, directives):
    with behind_nginx(url, directives) as proxy:
        replies = [
            proxy.get("/api/export"),
            proxy.post("/api/tokens", json={"name": "stranger", "role": "admin"}),
            proxy.post("/mcp/", json={}),
            proxy.post(ALERTMANAGER, json=group()),
        ]
    assert [reply.status_code for reply in replies] == [401] * len(replies)
    return replies[0].json()["detail"]


async def test_a_server_with_no_settings_refuses_what_nginx_forwards(ledger_settings):
    async with serving() as (_, url):
        for directives in ("", f"{HTTP_1_1} proxy_set_header X-Forwarded-For $remote_addr;"):
            said = await asyncio.to_thread(refusal_of_a_stranger, url, directives)
            assert "came through a proxy" in said and "`oncall token create" in said


async def test_a_webhook_secret_opens_only_the_webhooks_through_nginx(ledger_settings, caplog):
    def use(url, token):
        with behind_nginx(url, HTTP_1_1) as proxy:
            alert = proxy.post(ALERTMANAGER, json=group(), headers={"Authorization": "Bearer hook"})
            export = proxy.get("/api/export", headers={"Authorization": f"Bearer {token}"})
        return alert.status_code, export.status_code

    async with serving(webhook_secret="hook") as (app, url):
        said = await asyncio.to_thread(refusal_of_a_stranger, url, HTTP_1_1)
        assert "ONCALL_WEBHOOK_SECRET is set" in said and said in caplog.text
        owner = await app.credentials.create_token("Kim", "admin", actor=Actor())
        assert await asyncio.to_thread(use, url, owner.token) == (200, 200)


@pytest.mark.parametrize(
    ("settings", "requires_auth"),
    [
        ({"public_url": "https://oncall.shop.example"}, True),
        ({"allowed_hosts": "localhost,oncall.shop.example"}, True),
        ({"pagerduty_secret": "pd"}, True),
        ({**SLACK, "slack_signing_secret": "signing"}, True),
        ({**SLACK, "slack_app_token": "xapp-1"}, False),  # Socket Mode calls out
        ({"public_url": "http://localhost:8000", "allowed_hosts": "[::1]:8000"}, False),
        ({}, False),
    ],
)
def test_which_settings_show_that_others_can_reach_it(settings, requires_auth):
    assert Settings(**settings).requires_auth == requires_auth
