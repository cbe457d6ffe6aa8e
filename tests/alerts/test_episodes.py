import asyncio
import hmac
import json
import time

import pytest

from testkit.alerts import ALERTMANAGER, alert, group, pagerduty, settled
from tests.support.api import POOL, claim, open_api


@pytest.fixture
def api(ledger_api):
    """How alerts are grouped does not depend on Hindsight."""
    return ledger_api


async def test_a_hundred_concurrent_copies_are_one_incident_and_one_diagnosis(
    model_api, with_model
):
    payload = group(alert("a"), alert("b"))
    receipts = await asyncio.gather(
        *(model_api.send_json(ALERTMANAGER, payload) for _ in range(100))
    )
    (detail,) = await settled(model_api)
    assert sum(receipt["created"] for receipt in receipts) == 1
    assert {receipt["id"] for receipt in receipts} == {detail["incident"]["id"]}
    assert (detail["episode"]["total"], len(with_model.requests)) == (2, 1)
    assert (detail["incident"]["title"], detail["incident"]["service"]) == (
        POOL["title"],
        "checkout-api",
    )


async def test_a_group_ends_with_its_last_alert_and_is_not_remembered(api):
    async def firing_after(*alerts):
        await api.send_json(ALERTMANAGER, group(*alerts))
        (detail,) = await settled(api)
        return detail["episode"]["firing"]

    late = {"instance": "b", "starts": "2026-03-05T19:00:00Z"}
    assert await firing_after(alert())
    assert await firing_after(alert(), alert(**late))
    assert await firing_after(alert(status="resolved"), alert(**late))
    assert not await firing_after(alert(status="resolved", **late))
    assert await firing_after(alert())  # after a gap, Prometheus repeats a live alert's start
    assert await api.precedents() == []


@pytest.mark.parametrize("status", ["firing", "resolved"])
async def test_the_same_alert_next_month_is_a_new_incident(api, status):
    await api.send_json(ALERTMANAGER, group(alert(status=status)))
    await api.send_json(ALERTMANAGER, group(alert(starts="2026-04-05T14:00:00Z")))
    assert len(await settled(api)) == 2


async def test_a_repeat_leaves_what_a_person_resolved(api):
    id = (await api.send_json(ALERTMANAGER, group()))["id"]
    await api.resolve({"id": id, "root_cause": "A leak"})
    await api.send_json(ALERTMANAGER, group(alert(), alert("b")))
    assert await settled(api) == []
    assert (await api.precedents())[0]["root_cause"] == "A leak"


async def test_a_storm_is_capped_and_loses_no_alert(with_model, no_real_provider):
    with_model.respond(claim())
    async with open_api(alert_calls_per_hour=3, hindsight_url=no_real_provider) as api:
        storm = [group(alert(name=f"Storm{number}")) for number in range(25)]
        await asyncio.gather(*(api.send_json(ALERTMANAGER, payload) for payload in storm))
        ids = [detail["episode"]["diagnosis_id"] for detail in await settled(api)]
        saved = [await api.read(f"/api/diagnoses/{id}") for id in ids]
    assert (len(saved), len(with_model.requests)) == (25, 3)
    assert sum("3 model calls" in " ".join(one["notes"]) for one in saved) == 22


async def test_grafana_says_when_an_end_is_no_recovery_and_its_test_is_ignored(api):
    await api.send_json("/api/webhooks/grafana", group(alert(name="TestAlert")))
    await api.send_json("/api/webhooks/grafana", group())
    paused = alert(status="resolved", grafana_state_reason="Paused")
    await api.send_json("/api/webhooks/grafana", group(paused))
    (detail,) = await settled(api)
    assert "Paused" in detail["episode"]["doubt"]


async def test_pagerduty_events_in_any_order(api):
    async def after(kind, at):
        await api.send_json("/api/webhooks/pagerduty", pagerduty(kind, f"2026-03-05T{at}:00Z"))
        (detail,) = await settled(api)
        return detail

    await api.send_json("/api/webhooks/pagerduty", {"event": {"event_type": "pagey.ping"}})
    assert not (await after("resolved", "15:00"))["episode"]["firing"]
    assert not (await after("triggered", "14:00"))["episode"]["firing"]
    assert (await after("reopened", "16:00"))["episode"]["firing"]
    await after("annotated", "16:05")
    incident = (await after("annotated", "16:05"))["incident"]
    retained = (await api.resolve({"id": incident["id"]}))["retained"]
    assert (incident["id"], retained.count("Rolling back.")) == ("pagerduty:Q1", 1)


async def test_datadog(api):
    sent = {"cycle": "7", "title": "[Triggered] Disk full", "date": "1772720527000", "service": ""}
    for transition in ("Triggered", "Renotify", "Recovered"):
        await api.send_json("/api/webhooks/datadog", sent | {"transition": transition})
    (detail,) = await settled(api)
    assert (detail["incident"]["title"], detail["episode"]["firing"]) == ("Disk full", False)
    assert detail["incident"]["occurred_at"].startswith("2026-03-05")


async def test_malformed_payloads_are_refused_and_secrets_masked(api):
    for body in ("{", "[]", '{"alerts": 3}', '{"alerts": [{"startsAt": "soon"}]}'):
        assert (await api.post(ALERTMANAGER, content=body)).status_code == 422
    leaky = alert(summary="NUL \0 in redis://u:hunter2secret@db")
    leaky["labels"]["password"] = "hunter2secret"
    await api.send_json(ALERTMANAGER, group(leaky, alert("b")))
    assert "hunter2secret" not in json.dumps(await settled(api))


async def test_the_webhook_secret_opens_the_webhooks_and_nothing_else(ledger_settings):
    def sign(key, body):
        return hmac.new(key.encode(), body.encode(), "sha256").hexdigest()

    body, event, now = json.dumps(group()), json.dumps(pagerduty("triggered")), int(time.time())
    grafana, stamp = "X-Grafana-Alerting-Signature", "X-Grafana-Alerting-Timestamp"
    calls = [
        ("alertmanager", {}, 401),
        ("alertmanager", {"Authorization": "Bearer hook"}, 200),
        ("alertmanager", {"Authorization": "Bearer token"}, 200),
        ("alertmanager", {"Authorization": "Basic YW55Omhvb2s="}, 200),
        ("alertmanager", {"Authorization": "Basic ???"}, 401),
        ("grafana", {grafana: sign("hook", body)}, 200),
        ("grafana", {grafana: sign("hook", body + " ")}, 401),
        ("grafana", {grafana: sign("hook", f"{now}:{body}"), stamp: str(now)}, 200),
        ("grafana", {grafana: sign("hook", f"1000:{body}"), stamp: "1000"}, 401),
        ("pagerduty", {"X-PagerDuty-Signature": f"v1=00,v1={sign('pd', event)}"}, 200),
        ("pagerduty", {"X-PagerDuty-Signature": f"v1={sign('other', event)}"}, 401),
    ]
    async with open_api(token="token", webhook_secret="hook", pagerduty_secret="pd") as api:
        for source, headers, status in calls:
            content = event if source == "pagerduty" else body
            response = await api.post(f"/api/webhooks/{source}", content=content, headers=headers)
            assert response.status_code == status, (source, headers)
        hook = {"Authorization": "Bearer hook"}
        assert (await api.get("/api/incidents", headers=hook)).status_code == 401


async def test_a_later_alert_is_not_absorbed_by_a_resolved_incident(api):
    await api.resolve({"id": (await api.send_json(ALERTMANAGER, group()))["id"]})
    later = alert("b", starts="2026-04-05T14:00:00Z")
    assert (await api.send_json(ALERTMANAGER, group(alert(), later)))["created"]


async def test_a_note_may_come_before_its_incident(api):
    for kind in ("annotated", "triggered"):
        await api.send_json("/api/webhooks/pagerduty", pagerduty(kind))
    assert (await settled(api))[0]["incident"]["service"] == "checkout-api"
