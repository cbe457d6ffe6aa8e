import pytest

from oncall_memory.errors import InputError
from oncall_memory.settings import Settings
from oncall_memory.surfaces.guards import check_listening
from tests.support.api import POOL, open_api

BAD_BODIES = [
    ({}, "title"),
    ({"title": " "}, "title"),
    ({"title": "x" * 2_001}, "title"),
    ({"title": "a\0b"}, "title"),
    ({**POOL, "logs": "x" * 25_000_001}, "logs"),
    ({**POOL, "symptoms": {"a": 1}}, "symptoms"),
    ({**POOL, "occurred_at": "yesterday"}, "occurred_at"),
    ({**POOL, "log": "FATAL"}, "log"),
    ([], "body"),
]


async def test_bad_input_names_the_field_and_stores_nothing(api):
    for route in ("/api/incidents/analyze", "/api/incidents/resolve", "/api/precedents"):
        for body, field in BAD_BODIES:
            response = await api.post(route, json=body)
            assert (response.status_code, response.json()["field"]) == (422, field), route
        broken = await api.post(route, content="{", headers={"Content-Type": "application/json"})
        assert broken.status_code == 422
    outcome = await api.post("/api/incidents/resolve", json={**POOL, "fix": "x", "outcome": "ish"})
    assert "outcome" in outcome.json()["detail"]
    remedies = {**POOL, "remedies": [{"action": "Restart", "result": "FAILED"}]}
    assert (await api.post("/api/incidents/resolve", json=remedies)).status_code == 422
    assert (await api.post("/api/precedents", content=b" " * 64_000_001)).status_code == 413
    assert (await api.read("/api/incidents", status="all"))["total"] == 0


async def test_foreign_hosts_and_origins_are_refused(api):
    for header in (
        {"Host": "other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
    ):
        assert (await api.get("/api/incidents", headers=header)).status_code == 403
    ours = await api.get("/api/incidents", headers={"Origin": "http://127.0.0.1"})
    assert "default-src 'self'" in ours.raise_for_status().headers["content-security-policy"]


async def test_a_token_guards_all_but_the_health_states(service_settings):
    async with open_api(token="sesame") as api:
        for method, path in (("GET", "/api/incidents"), ("GET", "/metrics"), ("POST", "/mcp/")):
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                assert (await api.request(method, path, headers=headers)).status_code == 401
        assert "MASKED" not in (await api.get("/api/incidents")).text
        assert (await api.read("/api/health"))["ledger"]["incidents"] is None
        api.headers["Authorization"] = "Bearer sesame"
        assert (await api.read("/api/incidents"))["items"] == []


def test_it_listens_beyond_loopback_only_with_a_token():
    with pytest.raises(InputError, match="ONCALL_TOKEN"):
        check_listening(Settings(), "0.0.0.0")
    check_listening(Settings(token="sesame"), "0.0.0.0")
