"""The insights report, and action items across incidents."""

import json
from datetime import date

import pytest

from oncall_memory.demo.sample import sample_history
from oncall_memory.insights.failures import Grouping
from oncall_memory.insights.models import HistoryReading
from oncall_memory.insights.promises import PromiseReader
from oncall_memory.insights.report import InsightsBuilder, Scope
from oncall_memory.insights.wording import render_page
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from tests.support.api import POOL

ALERT = "Alert when the ledger's disk is nearly full"
ROTATE = "Rotate the WAL files nightly"


def incident(id, day, **fields):
    when = day and f"{day}T10:00Z"
    return Incident.model_validate({"id": id, "title": id, "occurred_at": when, **fields})


def report(incidents, reading=None, **scope):
    grouping = Grouping(incidents, reading or HistoryReading())
    promises = PromiseReader(Services()).read(incidents)
    return InsightsBuilder(grouping, promises, Services(), Scope(**scope), 100).build()


def test_hours_come_from_impact_and_what_is_missing_or_proposed_is_kept_apart():
    guessed = {"trigger": "release", "trigger_proposed_by": "classifier"}
    history = [
        incident("a", "2025-01-05", impact_minutes=60, trigger="release", service="maps-api"),
        incident("b", "2025-07-05", impact_minutes=120, **guessed),
        incident("c", "2025-07-06", resolved_at="2025-09-01T10:00Z"),
        incident("d", None, impact_minutes=30),
    ]
    found = report(history)
    assert (found.total.count, found.total.hours, found.total.without_hours) == (4, 3.5, 1)
    (release,) = found.by_trigger.rows
    assert (release.count, release.hours, release.proposed, release.proposed_hours) == (1, 1, 1, 2)
    assert [(one.id, one.proposed) for one in release.incidents] == [("a", False), ("b", True)]
    assert [row.count for row in found.by_quarter.rows] == [1, 0, 2]
    parts = (found.by_quarter, found.by_trigger, found.by_service)
    assert [part.not_counted for part in parts] == [1, 2, 3]

    july = report(history, since=date(2025, 7, 1), until=date(2025, 7, 5))
    assert [one.id for one in july.total.incidents] == ["b"]
    assert "want of a date: 1 incident" in july.summary[0]
    assert report(history, service="Maps").total.count == 1
    assert "0 incidents of mail" in render_page(report(history, service="mail"))


@pytest.mark.parametrize(
    ("counts", "said"),
    [
        ([1, 2, 4, 8], "too few"),
        ([1, 2, 3, 1, 3, 2, 2, 20, 1], "no trend"),
        ([2] * 9, "no trend"),
        ([1, 1, 2, 3, 4, 5, 6, 7, 1], "rose"),
    ],
)
def test_only_a_trend_beyond_chance_is_claimed(counts, said):
    history = [
        incident(f"{at}-{n}", f"{2020 + at // 4}-{at % 4 * 3 + 1:02}-{n + 1:02}")
        for at, count in enumerate(counts)
        for n in range(count)
    ]
    assert said in report(history).by_quarter.note


def test_the_sample_opens_with_the_leak_that_was_promised_three_times():
    found = report(sample_history())
    first = found.priorities[0]
    assert [one.id for one in first.incidents] == ["sample-001", "sample-011", "sample-026"]
    assert (len(first.undone[0].mentions), first.undone[0].status) == (3, "open")
    assert first.promised == "1 open, 1 of unknown status, 1 done"
    assert first.came_back.endswith("it came back 2 times.")
    assert "Restart" in found.failing_remedies.rows[0].label


def test_a_service_that_keeps_breaking_leads_where_no_failure_is_known_to_recur(postmortems):
    first, second, _ = report(*postmortems("moj")).priorities
    assert (first.label, first.kind, first.count, first.proposed) == ("Prometheus", "service", 0, 5)
    assert second.summary.startswith("3 incidents that look alike")
    assert second.label.startswith("Apply Pipeline downtime")
    # Nobody has said that they have one cause, so each tells its own.
    assert not second.cause
    assert len({one.cause for one in second.incidents}) == 3


def test_a_write_up_that_looks_back_on_undone_items_is_quoted_as_text():
    said = "The <b>alerting</b> actions of the last review were never done."
    link = {"source_url": "javascript:alert(1)", "title": "<script>x</script>"}
    found = report([incident("a", "2025-01-05", narrative=f"It broke. {said} Oops.", **link)])
    assert [one.quote for one in found.admissions] == [said]
    page = render_page(found)
    assert "&lt;b&gt;alerting" in page
    assert "<script" not in page
    assert "javascript:" not in page


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (ALERT, "alert when the ledger disk is nearly full (per node)", True),
        ("Raise the disk alert limit on db1", "Raise the disk alert limit on db2", False),
        ("Add the nightly WAL cleanup job", "Remove the nightly WAL cleanup job", False),
        ("Add monitoring", "Add monitoring", False),
    ],
)
def test_which_promises_are_one(one, other, is_same):
    history = [
        incident("a", "2025-01-05", action_items=[{"text": one, "status": "done"}]),
        incident("b", "2025-02-05", action_items=[other]),
    ]
    statuses = [promise.status for promise in PromiseReader(Services()).read(history)]
    assert statuses == (["unknown"] if is_same else ["done", "unknown"])


def test_in_a_large_history_only_changed_promises_are_made_again(monkeypatch):
    monkeypatch.setattr("oncall_memory.insights.promises._SMALL", 0)
    a, b, c = (
        incident(id, f"2025-0{month}-05", action_items=[text])
        for id, month, text in (("a", 1, ALERT), ("b", 2, ROTATE), ("c", 3, ALERT))
    )
    reader = PromiseReader(Services())
    _, rotate = reader.read([a, b])
    alert, unchanged = reader.read([a, b, c])
    assert ([one.incident_id for one in alert.mentions], unchanged is rotate) == (["a", "c"], True)

    done = incident("c", "2025-03-05", action_items=[{"text": ALERT, "status": "done", "url": "x"}])
    assert [one.status for one in reader.read([a, b, done])] == ["done", "unknown"]
    assert reader.read([b, done]) == PromiseReader(Services()).read([b, done])


def test_recurring_failures_and_the_report_count_the_same_hours():
    ticket = {"service": "ledger", "resolved_at": "2025-09-01T10:00Z"}
    history = [
        incident("a", "2025-01-05", impact_minutes=30, **ticket),
        incident("b", "2025-02-05", impact_minutes=60, duplicate_of="a", **ticket),
        incident("c", "2025-03-05", duplicate_of="a", **ticket),
    ]
    recurring, found = Grouping(history, HistoryReading()).recurrence(Services()), report(history)
    figures = (*recurring.failures, *recurring.services, *found.failures, *found.by_service.rows)
    assert [(one.count, one.hours) for one in figures] == [(3, 1.5)] * 4


async def test_a_tick_reaches_every_mention_outlasts_an_import_and_can_be_undone(ledger_api):
    api = ledger_api

    async def upload(*items):
        records = [
            {"id": id, "title": f"Outage {id}", "service": "ledger", "action_items": listed}
            | {"occurred_at": f"2020-0{month}-01T10:00Z"}
            for id, month, listed in (("A", 1, [ALERT]), ("B", 2, items))
        ]
        lines = "\n".join(map(json.dumps, records))
        (await api.post("/api/import", files={"files": ("a.jsonl", lines)})).raise_for_status()

    async def listed(**query):
        page = await api.read("/api/action-items", **query)
        return [(one["text"], one["status"], len(one["mentions"])) for one in page["items"]]

    await upload(ALERT)
    path = f"/api/action-items/{(await api.read('/api/action-items'))['items'][0]['key']}"
    ticked = (await api.patch(path, json={"status": "done", "owner": "Kim"})).json()
    await upload({"text": ALERT, "status": "open"}, ROTATE)
    assert await listed() == [(ALERT, "done", 2), (ROTATE, "unknown", 1)]
    assert await listed(owner="kim", service="Ledger", older_than=365) == [(ALERT, "done", 2)]
    assert await listed(status=["open", "unknown"], incident_id="A") == []
    assert await listed(older_than=100_000) == await listed(service="mail") == []

    await api.send_json(f"/api/decisions/{ticked['decision']}/undo", None)
    for _ in range(2):
        await api.send_json("/api/action-items", {"incident_id": "A", "text": "Buy disks"})
    assert await listed(incident_id="A") == [(ALERT, "unknown", 2), ("Buy disks", "open", 1)]
    for bad in ({}, {"status": "finished"}, {"state": "done"}):
        assert (await api.patch(path, json=bad)).status_code == 422
    assert (await api.patch("/api/action-items/x", json={"status": "done"})).status_code == 404
    assert (await api.get("/api/insights?since=2021-01-01&until=2020-01-01")).status_code == 422
    assert "2 incidents" in (await api.get("/api/insights/report")).text


async def test_a_large_history_answers_before_it_is_compared(ledger_api, monkeypatch):
    monkeypatch.setattr("oncall_memory.insights.service._WORTH_WAITING", 1)
    for id, month in (("A", 1), ("B", 2)):
        await ledger_api.resolve(id=id, occurred_at=f"2020-0{month}-01T10:00Z", resolved_at=None)
    found = [await ledger_api.read("/api/insights", wait=wait) for wait in (False, True, False)]
    seen = [(one["complete"], one["failure_count"]) for one in found]
    assert seen == [(False, 0), (True, 1), (True, 1)]


async def test_undone_items_reach_the_diagnosis_the_draft_and_questions(ledger_api):
    api = ledger_api
    await api.resolve(
        action_items=[ALERT, {"text": ROTATE, "status": "done"}],
        narrative="It was a long night.\n\nKim cleared them with reap_sessions.sh on the primary.",
    )
    id = (await api.send_json("/api/incidents", POOL))["id"]
    diagnosis = await api.send_json(f"/api/incidents/{id}/diagnose", None)
    assert diagnosis["precedents"][0]["undone"] == f"1 of unknown status: “{ALERT}”"
    assert "Promised: 1 of unknown" in (await api.get(f"/api/incidents/{id}/handover")).text

    async def ask(question, path="/api/ask"):
        answer = await api.send_json(path, {"question": question})
        return [source["quote"] for source in answer["sources"]] or answer["answer"]

    service = POOL["service"]
    assert await ask(f"Which action items from the {service} incidents are not done?") == [ALERT]
    assert await ask("Which action items were completed?") == [ROTATE]
    for junk in ("Which action items of the maps incidents are open?", "Who won the cup final?"):
        assert await ask(junk) == "The history does not say."
    script = await ask("Which script was used last time?", f"/api/incidents/{id}/ask")
    assert "reap_sessions.sh" in script[0]

    await api.send_json(
        "/api/action-items", {"incident_id": id, "text": "Buy disks", "owner": "Al"}
    )
    await api.resolve({"id": id})
    draft = (await api.get(f"/api/incidents/{id}/postmortem")).text
    assert (f"{ALERT} (status unknown)" in draft, ROTATE in draft) == (True, False)
    (await api.post("/api/import", files={"files": ("draft.md", draft)})).raise_for_status()
    stored = (await api.read(f"/api/incidents/{id}"))["incident"]["action_items"]
    assert stored == [{"text": "Buy disks", "status": "open", "owner": "Al", "url": None}]


def test_the_commands_tick_an_item_and_write_the_report(command, ledger_settings, tmp_path):
    (item,) = command.json("action", "list", "--demo", "--owner", "orders")["items"]
    assert "Saved" in command("action", "set", "--demo", item["key"], "--status", "done").stdout
    printed = command("insights", "--demo", "--service", "order", "--out", "a.html").stdout
    assert "Promised    1 done" in printed
    assert "Order confirmations are late again" in (tmp_path / "a.html").read_text()
    assert "Checkout timeouts" in command("recurring", "--demo", "--limit", 1).stdout
