"""Deploy webhooks, with payloads in the senders' shapes."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

import pytest

from testkit.alerts import ALERTMANAGER, group
from tests.support.api import open_api

KEY = b"a signing key"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


def payload(name, **changes):
    return json.loads((Path(__file__).with_name("payloads") / f"{name}.json").read_text()) | changes


def headers(source, body, secret=SECRET, age=0):
    if source == "gitlab":
        stamp, key = str(int(time.time()) - age), KEY if secret == SECRET else b"guess"
        signature = base64.b64encode(hmac.digest(key, f"1.{stamp}.{body}".encode(), "sha256"))
        signing = {"webhook-id": "1", "webhook-timestamp": stamp}
        return signing | {"webhook-signature": f"v1,{signature.decode()}"}
    name = {"github": "X-Hub-Signature-256", "flux": "X-Signature"}[source]
    return {name: f"sha256={hmac.new(secret.encode(), body.encode(), 'sha256').hexdigest()}"}


@pytest.fixture
async def api(ledger_settings):
    settings = {
        "deploy_services": "larkspur/checkout=checkout-api",
        "deploy_environments": "Production",
    }
    async with open_api(webhook_secret=SECRET, require_token=True, **settings) as api:

        async def deliver(source, sent, **signing):
            body = sent if isinstance(sent, str) else json.dumps(sent)
            signed = headers(source, body, **signing)
            return (
                await api.post(f"/api/webhooks/{source}", content=body, headers=signed)
            ).status_code

        async def summaries():
            return [change.summary for change in await api.oncall.changes.latest(None, None)]

        api.deliver, api.summaries = deliver, summaries
        yield api


async def test_each_senders_deploy_is_one_change_and_a_forged_one_none(api):
    names = ["github-deployment-status", "github-push", "gitlab-deployment", "flux-generic"]
    for name in names:
        assert await api.deliver(name.partition("-")[0], payload(name), secret="guess") == 401
    assert await api.deliver("gitlab", payload("gitlab-deployment"), age=400) == 401
    assert await api.summaries() == []

    for name in names * 2:
        assert await api.deliver(name.partition("-")[0], payload(name)) == 200
    assert await api.deliver("github", urlencode({"payload": json.dumps(payload(names[0]))})) == 200
    plain = {"X-Gitlab-Token": SECRET}
    await api.send_json("/api/webhooks/gitlab", payload("gitlab-deployment"), headers=plain)
    changes = await api.oncall.changes.latest(None, None)
    assert sorted((c.service, f"{c.at:%F %R}", c.summary) for c in changes) == [
        (
            "checkout",
            "2026-03-04 09:14",
            "Kustomization shop/checkout: applied main@4be1c09: "
            "Deployment/shop/checkout configured",
        ),
        (
            "checkout-api",
            "2026-03-04 09:02",
            "Pushed 4be1c09 to main, and not known to be live: Lower the database pool size",
        ),
        ("checkout-api", "2026-03-04 09:14", "Deployed 4be1c09 (main) to production"),
        (
            "checkout-api",
            "2026-03-04 09:14",
            "Deployed 4be1c09d (Lower the database pool size) to production",
        ),
    ]


async def test_what_did_not_ship_is_not_shown_as_shipped(api):
    for status in ("running", "rejected", "failed", "canceled"):
        await api.deliver("gitlab", payload("gitlab-deployment", status=status))
    await api.deliver("gitlab", payload("gitlab-deployment", environment="staging"))
    await api.deliver("github", payload("github-push", ref="refs/heads/topic"))
    failure = payload("github-deployment-status")
    failure["deployment_status"]["state"] = "failure"
    await api.deliver("github", failure)
    assert await api.deliver("github", {"zen": "A ping."}) == 200
    assert sorted(await api.summaries()) == [
        "The deploy of 4be1c09 (main) to production failed. It may be partly in place.",
        "The deploy of 4be1c09d (Lower the database pool size) to production was rejected. "
        "Nothing changed.",
    ]


async def test_flux_counts_changed_objects_and_not_a_commit_that_changes_none(api):
    finished = ("ReconciliationSucceeded", "Reconciliation finished in 1s, next run in 10m0s")
    events = [
        ("a", "Progressing", "ConfigMap/shop/flags created\nDeployment/shop/checkout configured"),
        ("a", "Progressing", "Service/shop/old deleted"),
        ("a", "Progressing", "Health check passed in 5s"),
        ("a", *finished),
        ("b", *finished),
    ]
    for revision, reason, message in events * 2:
        metadata = {"kustomize.toolkit.fluxcd.io/revision": f"main@sha1:{revision * 40}"}
        event = payload("flux-generic", metadata=metadata, reason=reason, message=message)
        await api.deliver("flux", event)
    assert sorted(s.partition("main@aaaaaaa: ")[2] for s in await api.summaries()) == [
        "ConfigMap/shop/flags created, Deployment/shop/checkout configured",
        "Service/shop/old deleted",
    ]


async def test_previews_hide_neither_production_nor_another_environment(ledger_api):
    names = ["Production", "eu-west", "pre-prod", *["Preview"] * 12]
    for minute, name in enumerate(names):
        sent = payload("github-deployment-status")
        sent["deployment"] |= {"id": minute + 1, "production_environment": False}
        sent["deployment_status"] |= {
            "environment": name,
            "created_at": f"2026-03-04T09:{minute:02}Z",
        }
        await ledger_api.send_json("/api/webhooks/github", sent)
    listed = await ledger_api.oncall.changes.before(
        "checkout", datetime(2026, 3, 4, 10, tzinfo=UTC)
    )
    assert [change.stage for change in listed] == [None, *["preview"] * 7, "pre-prod", "eu-west"]


async def test_helm_counts_new_values_for_the_same_chart_and_its_own_rollback(api):
    release = {"kind": "HelmRelease", "namespace": "shop", "name": "checkout"}
    reasons = ["UpgradeSucceeded"] * 2 + ["UpgradeFailed"] * 2 + ["RollbackSucceeded"]
    for minute, reason in [*enumerate(reasons)] * 2:
        event = {"involvedObject": release, "reason": reason, "metadata": {"revision": "1.4.0"}}
        event |= {"severity": "error"} if "Failed" in reason else {}
        at = f"2026-03-04T09:0{minute}:00Z"
        await api.deliver("flux", payload("flux-generic", timestamp=at, **event))
    assert [summary.partition(": ")[2] for summary in await api.summaries()] == [
        "rolled back to 1.4.0",
        "failed to apply 1.4.0. It may be partly in place.",
        "applied 1.4.0",
        "applied 1.4.0",
    ]


async def test_one_job_may_report_several_changes_under_its_key(api):
    job = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": "job-7"}
    sent = [("search", "Migrated"), ("search", "Deployed"), ("cart", "Deployed")]
    for service, summary in sent * 2:
        await api.send_json("/api/changes", {"service": service, "summary": summary}, headers=job)
    changes = await api.oncall.changes.latest(None, None)
    assert [(change.service, change.summary) for change in reversed(changes)] == sent


async def test_the_webhook_secret_opens_the_generic_route_and_nothing_else(api):
    change, secret = (
        {"service": "search", "summary": "Synced"},
        {"Authorization": f"Bearer {SECRET}"},
    )
    assert (await api.post("/api/changes", json=change)).status_code == 401
    await api.send_json("/api/changes", change, headers=secret)
    assert await api.summaries() == ["Synced"]
    assert (await api.get("/api/changes", headers=secret)).status_code == 401


async def test_webhooks_are_closed_wherever_people_must_sign_in(ledger_settings):
    async with open_api(require_token=True) as api:
        for path in (ALERTMANAGER, "/api/webhooks/github"):
            assert (await api.post(path, json=group())).status_code == 401
