"""The API with helpers for one connector, named `team`, and no schedule unless a test runs one."""

import httpx
import pytest

from oncall_memory.app import open_app
from oncall_memory.server import create_app
from tests.support.api import Api
from tests.support.sources import TOKEN, VARIABLE, Repository


class Team(Api):
    async def connect(self, **config):
        return await self.send_json("/api/connectors", {"name": "team", **config})

    async def refusal(self, **config):
        response = await self.post("/api/connectors", json={"name": "team", **config})
        assert response.status_code == 422, response.text
        return response.text

    async def sync(self):
        """Return what it did, without the counts that are zero."""
        run = (await self.send_json("/api/connectors/team/sync", None))["last_run"]
        return {k: v for k, v in run.items() if v and k not in ("at", "listed", "summary")}

    async def records(self):
        return {incident.title: incident for incident in await self.oncall.ledger.all()}


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv(VARIABLE, TOKEN)


@pytest.fixture
async def team(ledger_settings):
    async with open_app(ledger_settings) as app:
        transport = httpx.ASGITransport(create_app(app))
        async with Team(transport=transport, base_url="http://127.0.0.1") as client:
            client.oncall = app
            yield client


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "ops")
