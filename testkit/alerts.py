"""Webhook payloads, in the senders' shapes."""

from testkit.histories import POOL
from testkit.server import eventually

ALERTMANAGER = "/api/webhooks/alertmanager"


def alert(instance="a", status="firing", starts="2026-03-05T14:00:00Z", name="Errors", **notes):
    return {
        "status": status,
        "labels": {"alertname": name, "service": POOL["service"], "instance": instance},
        "annotations": {"summary": POOL["title"], "description": POOL["description"], **notes},
        "startsAt": starts,
        "endsAt": "0001-01-01T00:00:00Z",
        "fingerprint": f"{name}-{instance}",
    }


def group(*alerts):
    alerts = alerts or [alert()]
    return {"version": "4", "groupKey": alerts[0]["labels"]["alertname"], "alerts": alerts}


def pagerduty(kind, at="2026-03-05T14:00:00Z"):
    data = {"id": "Q1", "title": POOL["title"], "service": {"summary": "checkout-api"}}
    if kind == "annotated":
        data = {"id": "N1", "incident": {"id": "Q1", "summary": "x"}, "content": "Rolling back."}
    return {
        "event": {"event_type": f"incident.{kind}", "occurred_at": at, "agent": None, "data": data}
    }


async def settled(api):
    """The open incidents, oldest first, once every alert is answered."""

    async def idle():
        return not await api.oncall.alerts.pending()

    await eventually(idle, "every alert is answered")
    items = (await api.read("/api/incidents", status="open", order="oldest", limit=1000))["items"]
    return [await api.read(f"/api/incidents/{item['id']}") for item in items]
