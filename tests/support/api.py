"""The real API in the test's own process, on real Postgres and Hindsight."""

from contextlib import asynccontextmanager

import httpx
import pytest

from oncall_memory.app import open_app
from oncall_memory.server import create_app
from oncall_memory.settings import Settings
from testkit.histories import POOL

POOL_CAUSE = "The voucher check leaks a database connection"
POOL_FIX = "Close the transaction in VoucherCheck"
RESTART = "Restart the checkout-api pods"
POOL_RESOLVED = {
    **POOL,
    "id": "INC-1",
    "occurred_at": "2025-03-04T10:00:00Z",
    "root_cause": POOL_CAUSE,
    "remedies": [
        {"action": RESTART, "outcome": "FAILED", "note": "Full again in ten minutes"},
        {"action": POOL_FIX, "outcome": "WORKED"},
    ],
}


def claim(**fields):
    usual = {"likely_root_cause": POOL_CAUSE, "recommended_fix": POOL_FIX, "confidence": "high"}
    readings = [{"id": "INC-1", "agrees": POOL["title"], "verdict": "same"}]
    return {**usual, "readings": readings, "runbook": [], "citations": ["INC-1"], **fields}


class Api(httpx.AsyncClient):
    async def send_json(self, path, body, **options):
        response = await self.post(path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    async def read(self, path, **params):
        return (await self.get(path, params=params)).raise_for_status().json()

    async def resolve(self, record=POOL_RESOLVED, **changes):
        return await self.send_json("/api/incidents/resolve", record | changes)

    async def analyze(self, seen=POOL, **changes):
        return await self.send_json("/api/incidents/analyze", seen | changes)

    async def compare(self, seen=POOL):
        return await self.send_json("/api/incidents/compare", seen)

    async def precedents(self, seen=POOL, **changes):
        return (await self.send_json("/api/precedents", seen | changes))["precedents"]


@asynccontextmanager
async def open_api(**settings):
    """Settings that are not given come from the environment."""
    async with open_app(Settings(**settings)) as app:
        api = create_app(app)
        client = Api(transport=httpx.ASGITransport(api), base_url="http://127.0.0.1", timeout=120)
        client.oncall = app
        async with api.router.lifespan_context(api), client:
            yield client


@pytest.fixture
async def api(service_settings):
    """With no model."""
    async with open_api() as client:
        yield client


@pytest.fixture
async def ledger_api(ledger_settings):
    """Hindsight is down, so that a write does not wait to be embedded."""
    async with open_api() as client:
        yield client


@pytest.fixture
def with_model(service_settings, model_server, monkeypatch):
    """Points the environment at the scripted model."""
    for name, value in model_server.env().items():
        monkeypatch.setenv(name, value)
    return model_server


@pytest.fixture
async def model_api(with_model):
    async with open_api() as client:
        yield client
