"""Alerts open the right incidents."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from oncall_memory.alerts.labels import service_of
from oncall_memory.alerts.payloads import read_payload
from testkit.alerts import ALERTMANAGER, alert, group, pagerduty, settled
from tests.support.api import claim, open_api

PAGERDUTY = "/api/webhooks/pagerduty"
KSM = {"job": "kube-state-metrics", "service": "mon-kube-state-metrics"}
KSM_POD = KSM | {"pod": "mon-kube-state-metrics-5d8f7b9c4-x2k9p"}


@pytest.fixture
def api(ledger_api):
    """How alerts are grouped does not depend on Hindsight."""
    return ledger_api


async def play(api, name):
    """Send a case's steps, each once the last is answered."""
    for step in json.loads((Path(__file__).parent / "cases" / f"{name}.json").read_text()):
        if "resolve" in step:
            await api.resolve(step["resolve"])
        if "alertmanager" in step:
            await api.send_json(ALERTMANAGER, step["alertmanager"])
            details = await settled(api)
    return details


def labelled(name="Errors", **labels):
    one = alert(name=name)
    return one | {"labels": {"alertname": name, **labels}, "fingerprint": repr((name, labels))}


async def timeline(api, id):
    return await api.read(f"/api/incidents/{id}/timeline")


async def test_different_alerts_and_senders_get_linked_incidents(ledger_settings, slack):
    async with open_api(slack_webhook_url=f"{slack.url}/hook") as api:
        await play(api, "swallowed-alert")
        details = await play(api, "two-senders-merged")
        cleanup, staging, production, cart = (detail["incident"] for detail in details)
        assert (cleanup["service"], cart["title"]) == ("cleanup", "The cart answers no request")
        assert len({detail["episode"]["diagnosis_id"] for detail in details} - {None}) == 4
        assert len(slack.messages) == 4
        for one, other in ((cart, cleanup), (production, staging)):
            assert [r["id"] for r in (await timeline(api, one["id"]))["related"]] == [other["id"]]


async def test_flapping_is_one_incident_with_a_count_and_slack_is_spared(ledger_settings, slack):
    async with open_api(slack_webhook_url=f"{slack.url}/hook") as api:
        (detail,) = await play(api, "flapping")
    assert (detail["episode"]["firings"], detail["episode"]["firing"]) == (3, False)
    said = [message["text"].split(":")[0] for message in slack.messages[1:]]
    assert said == ["The alerts have stopped", "Firing again"] * 2
    assert "flapping, 3 times" in slack.messages[-1]["text"]


async def test_a_groups_end_and_the_workload_behind_an_exporter(api):
    (detail,) = await play(api, "group-status-ignored")
    assert not detail["episode"]["firing"]
    crashing, _ = await play(api, "exporter-as-service")
    assert crashing["incident"]["service"] == "ledger"
    saved = await api.read(f"/api/diagnoses/{crashing['episode']['diagnosis_id']}")
    assert saved["recommendation"]["confidence"] != "high"


@pytest.mark.parametrize(
    ("labels", "service"),
    [
        ({"service": "cart", "job": "apps", "pod": "x-0"}, "cart"),
        ({"job": "cart", "pod": "cart-v2-0"}, "cart"),
        (KSM | {"pod": "cart-api-7c9f8d6b5d-q4z8w"}, "cart-api"),
        (KSM | {"pod": "fluent-bit-x7k2p"}, "fluent-bit"),
        (KSM | {"pod": "order-redis"}, "order-redis"),
        (KSM_POD | {"deployment": "cart"}, "cart"),
        (KSM_POD | {"job_name": "backup-29012345"}, "backup"),
        (KSM_POD | {"horizontalpodautoscaler": "cart"}, "cart"),
        (KSM_POD | {"node": "worker-1"}, None),
        ({"service": "mon-kubelet", "pod": "cart-0"}, "cart"),
        ({"job": "kubelet", "persistentvolumeclaim": "data-pg-0"}, "data-pg"),
        ({"job": "node-exporter", "pod": "node-exporter-b7k2p", "instance": "a:9100"}, None),
        ({"job": "blackbox-exporter", "service": "shop"}, "shop"),
        ({"job": "postgres-exporter"}, "postgres"),
        (KSM | {"alertname": "TargetDown"}, "mon-kube-state-metrics"),
    ],
)
def test_the_service_is_the_workload(labels, service):
    assert service_of(labels) == service


def test_heartbeats_open_nothing_and_missing_data_is_not_a_breach():
    heartbeats = [labelled("Watchdog"), labelled("InfoInhibitor")]
    assert read_payload("alertmanager", group(*heartbeats)) is None
    assert len(read_payload("alertmanager", group(*heartbeats, alert())).faults) == 1
    record = read_payload("grafana", group(labelled("DatasourceNoData", rulename="Pool"))).record
    assert record.title == "Data is missing for Pool"
    assert "Hikari" not in record.model_dump_json()
    quiet = {"cycle": "1", "title": "[No data] Disk full", "transition": "No Data"}
    assert read_payload("datadog", quiet).record.title == "Data is missing for Disk full"


async def test_a_truncated_group_does_not_end_an_incident(api):
    async def firing_after(status, truncated):
        sent = group(alert(status=status)) | {"status": status, "truncatedAlerts": truncated}
        await api.send_json(ALERTMANAGER, sent)
        return (await settled(api))[0]["episode"]["firing"]

    assert await firing_after("firing", 0)
    assert await firing_after("resolved", 7)
    assert not await firing_after("resolved", 0)


async def test_what_a_person_closed_swallows_nothing_and_stays_closed(api):
    async def send(*alerts):
        return await api.send_json(ALERTMANAGER, group(*alerts))

    await api.send_json(f"/api/incidents/{(await send())['id']}/retire", None)
    later = alert("b", starts="2026-03-05T14:10:00Z")
    second = await send(alert(), later)
    assert second["created"]

    await send(later | {"status": "resolved"})
    await api.resolve({"id": second["id"]})
    third = await send(later)
    assert third["created"]

    await api.delete(f"/api/incidents/{third['id']}")
    assert (await send(later | {"status": "resolved"}))["id"] is None
    assert await settled(api) == []

    await api.oncall.alerts.expire(datetime.now(UTC) + timedelta(days=1))
    assert (await send(later | {"status": "resolved"}))["created"]


async def test_pagerdutys_notes_after_the_resolution_are_kept_once(api):
    id = (await api.send_json(PAGERDUTY, pagerduty("triggered")))["id"]
    await api.resolve({"id": id, "narrative": "It was the pool."})
    for _ in range(2):
        await api.send_json(PAGERDUTY, pagerduty("annotated"))
    live = await timeline(api, id)
    assert live["incident"]["narrative"] == "It was the pool.\n\nRolling back."
    assert [event["text"] for event in live["timeline"] if event["kind"] == "note"] == [
        "Rolling back."
    ]
    await api.delete(f"/api/incidents/{id}")
    for kind in ("annotated", "resolved"):
        assert (await api.send_json(PAGERDUTY, pagerduty(kind)))["id"] is None


async def test_500_alerts_make_few_incidents_and_a_person_regroups_them(model_api, with_model):
    api = model_api
    with_model.respond(claim())
    storm = [labelled(f"Rule{n % 2}", service=f"app{n}") for n in range(490)]
    await api.send_json(ALERTMANAGER, group(*storm, labelled("CartDown", service="cart")))
    for number in range(9):
        await api.send_json(ALERTMANAGER, group(labelled("Rule0", service=f"late{number}")))
    details = {detail["incident"]["title"][:5]: detail for detail in await settled(api)}
    assert {name: one["episode"]["total"] for name, one in details.items()} == {
        "Rule0": 254,
        "Rule1": 245,
        "Check": 1,
    }
    assert len(with_model.requests) == 3

    first, second = (details[name]["incident"]["id"] for name in ("Rule0", "Rule1"))
    chosen = details["Rule0"]["episode"]["alerts"][0]
    new = (await api.send_json(f"/api/incidents/{first}/split", {"alerts": [chosen["key"]]}))["id"]
    await api.send_json(f"/api/incidents/{second}/updates", {"text": "A node is gone"})
    await api.send_json(f"/api/incidents/{second}/merge", {"into": first})
    await api.send_json(ALERTMANAGER, group(*storm))  # a repeat undoes neither
    details = {detail["incident"]["id"]: detail for detail in await settled(api)}
    assert (len(details), details[first]["episode"]["total"]) == (3, 498)
    assert details[new]["incident"]["service"] == "app0"
    assert details[new]["episode"]["diagnosis_id"]
    assert "A node is gone" in str((await timeline(api, first))["timeline"])
    await api.send_json(f"/api/incidents/{second}/updates", {"text": "Sent after the merge"})
    assert "Sent after the merge" in str((await timeline(api, first))["timeline"])


async def test_many_different_rules_are_a_storm_that_spares_another_severity(api):
    noise = [labelled(f"Rule{number}", severity="warning") for number in range(500)]
    await api.send_json(ALERTMANAGER, group(*noise, labelled("Down", severity="critical")))
    assert sorted(detail["episode"]["total"] for detail in await settled(api)) == [1, 500]


async def test_a_distinct_alert_in_a_storm_is_listed_found_and_split_off(ledger_api):
    api = ledger_api
    own = (await api.send_json("/api/incidents", {"title": "Mine", "occurred_at": "2026-03-01"}))[
        "id"
    ]
    noise = [labelled(f"Rule{n // 5}", service=f"app{n}") for n in range(250)]
    storm = (await api.send_json(ALERTMANAGER, group(*noise)))["id"]
    late = labelled("DiskFull", service="ledger") | {"startsAt": "2026-03-05T14:05:00Z"}
    await api.send_json(ALERTMANAGER, group(*(labelled(f"More{n}") for n in range(31))))
    assert (await api.send_json(ALERTMANAGER, group(late)))["id"] == storm

    listed = (await timeline(api, storm))["episode"]["alerts"]
    assert sum(one["text"].startswith("ledger: DiskFull") for one in listed) == 1
    assert [i["id"] for i in (await api.read("/api/incidents", q="DiskFull"))["items"]] == [storm]
    path = f"/api/incidents/{storm}/alerts"
    rest = await api.read(path, offset=200)
    assert len({one["key"] for one in listed + rest["alerts"]}) == rest["total"] == 282
    assert (await api.read(path, q="%"))["total"] == 0
    assert (await api.get("/api/incidents/none/alerts")).status_code == 404

    (found,) = (await api.read(path, q="diskfull ledger"))["alerts"]
    assert (await api.read("/api/open-incidents", limit=1))["items"][0]["id"] == own
    new = (await api.send_json(f"/api/incidents/{storm}/split", {"alerts": [found["key"]]}))["id"]
    assert (await timeline(api, new))["incident"]["service"] == "ledger"
    assert [i["id"] for i in (await api.read("/api/incidents", q="DiskFull"))["items"]] == [new]


async def test_datadogs_environments_are_apart_and_its_test_opens_nothing(ledger_api):
    async def send(title, **sent):
        sent = {"cycle": repr((title, sent)), "title": title, "transition": "Triggered", **sent}
        return (await ledger_api.send_json("/api/webhooks/datadog", sent))["id"]

    staging = await send("[Triggered on {env:staging,host:a}] [Shop] Errors")
    production = await send("[P1] [Triggered on {env:prod,host:b}] [Shop] Errors")
    assert await send("[Warn on {host:c}] [Shop] Errors", tags="env:prod,team:x") == production
    others = [
        await send("[Triggered on {env:prod}] [Search] Errors"),
        await send("[Triggered on {env:prod}] [Shop] Errors", monitor="2"),
        await send("[Triggered on {env:prod,service:cart}] [Shop] Errors"),
    ]
    assert len({staging, production, *others}) == 5
    incident = (await timeline(ledger_api, production))["incident"]
    assert incident["title"] == "[Shop] Errors (env=prod)"
    assert incident["symptoms"] == ["[Shop] Errors (env:prod,host:b)", "[Shop] Errors (host:c)"]
    assert await send("[Triggered on {env:prod}] [TEST] Disk") is None
    assert await send("[TEST] [P2] [Triggered] Disk", cycle="") is None


@pytest.mark.parametrize(
    ("one", "other", "labels", "same"),
    [
        ("http://alertmanager-0:9093", "http://alertmanager-1:9093", {}, True),
        ("http://3f2a9c1b7d44:9093", "http://b81e0d5a6c27:9093", {}, True),
        ("http://am-7c9f8d6b5d-q4z8w:9093", "http://am-7c9f8d6b5d-x2k9p:9093", {}, True),
        ("http://mon-a.example.com:9093", "http://mon-b.example.com:9093", {}, True),
        ("http://castor:9093", "http://pollux:9093", {"env": "prod"}, True),
        ("http://am-staging:9093", "http://am-prod:9093", {}, False),
        ("https://am.cell1.example.com", "https://am.cell2.example.com", {"env": "prod"}, False),
    ],
)
def test_replicas_of_alertmanager_are_one_sender(one, other, labels, same):
    sent = (group(labelled(**labels)) | {"externalURL": url} for url in (one, other))
    first, second = (read_payload("alertmanager", body).faults[0].scope for body in sent)
    assert (first == second) == same


async def test_two_full_storms_can_be_merged(ledger_api):
    storms = [[labelled(rule, service=f"{rule}{n}") for n in range(810)] for rule in ("Up", "Lag")]
    kept, other = (await ledger_api.send_json(ALERTMANAGER, group(*storms[0], *storms[1])))[
        "incidents"
    ]
    await ledger_api.send_json(f"/api/incidents/{other}/merge", {"into": kept})
    assert (await ledger_api.read(f"/api/incidents/{kept}/alerts", limit=1))["total"] == 1620


async def test_the_command_searches_an_incidents_alerts(ledger_api, command):
    sent = group(alert("db-1"), alert("db-2", status="resolved"))
    id = (await ledger_api.send_json(ALERTMANAGER, sent))["id"]
    shown = await asyncio.to_thread(command, "incident", "show", id, "--alerts", "--search", "DB-2")
    (line,) = shown.stdout.splitlines()
    assert "stopped" in line and line.endswith("(instance=db-2)")
