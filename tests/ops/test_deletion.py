"""Deleting a record removes its text, and nothing else."""

import json
from importlib import import_module

import pytest

from testkit.alerts import ALERTMANAGER, alert, group, settled
from testkit.server import eventually
from tests.support.api import POOL, POOL_CAUSE, POOL_FIX, claim, open_api
from tests.support.ledger import RESOLVE, all_text, record_of

REPORT = POOL | {"title": "Checkout answers 503 again, the connection pool is exhausted"}
SECRET = {
    "id": "INC-2",
    "title": "Checkout returns 503 for the Zanzibar launch, connection pool exhausted",
    "occurred_at": "2025-06-01T10:00:00Z",
    "root_cause": "The Zanzibar importer holds every database connection open",
    "remedies": [
        {"action": "Double the Zanzibar shard count", "outcome": "FAILED", "note": "Zanzibar fell"},
        {"action": "Throttle the Zanzibar importer", "outcome": "WORKED"},
    ],
}


async def delete(api, id):
    return (await api.delete(f"/api/incidents/{id}")).raise_for_status().json()


async def test_a_diagnosis_loses_only_the_deleted_precedent(ledger_api):
    api = ledger_api
    await api.resolve()
    await api.resolve(**SECRET)
    answers = [await api.analyze(REPORT), await api.compare(REPORT)]
    assert all("Zanzibar" in json.dumps(answer) for answer in answers)
    assert (await delete(api, "INC-2"))["diagnoses_redacted"] == 2
    assert "zanzibar" not in (await all_text(api)).lower()
    for before in answers:
        after = await api.read(f"/api/diagnoses/{before['id']}")
        assert "INC-2" not in json.dumps(after)
        assert after["seen"] == before["seen"]
        (kept,) = after["precedents"]
        assert (kept["root_cause"], kept["remedies"][1]["action"]) == (POOL_CAUSE, POOL_FIX)
        avoid = (after.get("recommendation") or after["with_memory"])["avoid"]
        assert [warning["incident_id"] for warning in avoid] == ["INC-1"]
        assert "has been deleted" in after["notes"][-1]


async def test_a_models_answer_goes_only_if_it_drew_on_the_record(with_model, no_real_provider):
    async with open_api(hindsight_url=no_real_provider) as api:
        await api.resolve()
        await api.resolve(**SECRET)
        reworded = claim(likely_root_cause="A bulk job for Zanzibar hogs it", citations=["INC-2"])
        quoted = claim(runbook=["Look at the pool", "Throttle the Zanzibar importer"])
        with_model.queue(reworded, quoted)
        links = [(await api.analyze(REPORT))["id"] for _ in range(2)]
        await delete(api, "INC-2")
        assert "zanzibar" not in (await all_text(api)).lower()
        gone, kept = [await api.read(f"/api/diagnoses/{link}") for link in links]
    assert gone["recommendation"]["likely_root_cause"].startswith("[Removed")
    assert gone["recommendation"]["confidence"] == "unknown"
    assert kept["recommendation"]["likely_root_cause"] == POOL_CAUSE
    assert kept["recommendation"]["runbook"][0] == "Look at the pool"
    assert POOL_CAUSE in kept["exchange"]["prompt"]["text"]


async def test_an_incident_that_had_only_a_line_in_the_prompt_goes_too(
    with_model, no_real_provider
):
    async with open_api(hindsight_url=no_real_provider, prompt_tokens=1300) as api:
        for number in range(3, 7):
            await api.resolve(id=f"INC-{number}")
        await api.resolve(SECRET, title="The office printer jams")
        with_model.respond(claim(citations=[], runbook=["See what the Zanzibar importer holds"]))
        found = await api.analyze(REPORT)
        assert "\nid: INC-2 | " in found["exchange"]["memory_block"]
        await delete(api, "INC-2")
        assert "zanzibar" not in (await all_text(api)).lower()
        kept = await api.read(f"/api/diagnoses/{found['id']}")
        assert POOL_CAUSE in kept["exchange"]["memory_block"]


async def test_feedback_on_other_records_outlives_the_report_that_it_was_given_for(ledger_api):
    api = ledger_api
    await api.resolve()
    seen = POOL | {"title": SECRET["title"]}
    link = (await api.analyze(seen))["id"]
    await api.send_json(RESOLVE, seen | {"id": "INC-2"}, params={"diagnosis_id": link})
    await api.send_json("/api/marks", {"seen": seen, "relevant": {"INC-1": False, "INC-2": True}})
    assert (await delete(api, "INC-2"))["diagnoses_deleted"] == 1
    assert "zanzibar" not in (await all_text(api)).lower()
    async with open_api(hindsight_url=api.oncall.endpoints.hindsight_url) as restarted:
        for server in (api, restarted):
            (precedent,) = await server.precedents(seen)
            assert "Marked not relevant" in " ".join(precedent["reasons"])


async def test_a_recurrence_in_the_same_words_keeps_its_own_diagnosis(ledger_api):
    api = ledger_api

    async def fire(starts):
        await api.send_json(ALERTMANAGER, group(alert(starts=starts)))
        id = (await api.read("/api/incidents", status="open"))["items"][0]["id"]

        async def link():
            return (await api.read(f"/api/incidents/{id}"))["episode"]["diagnosis_id"]

        found = await eventually(link, "it is diagnosed")
        await api.send_json(ALERTMANAGER, group(alert(starts=starts, status="resolved")))
        await api.send_json(RESOLVE, {"id": id})
        return id, found

    (first, its_link), (_, other_link) = (
        await fire("2026-01-05T14:00Z"),
        await fire("2026-03-05T14:00Z"),
    )
    await delete(api, first)
    assert (await api.get(f"/api/diagnoses/{its_link}")).status_code == 404
    assert (await api.get(f"/api/diagnoses/{other_link}")).status_code == 200


async def test_recurrences_stay_linked_to_each_other(ledger_api):
    api = ledger_api
    for day, (id, link) in enumerate([("a", None), ("b", "a"), ("c", "b"), ("d", "a")], start=1):
        await api.resolve(id=id, duplicate_of=link, occurred_at=f"2025-01-0{day}")
    assert (await delete(api, "b"))["relinked"] == ["c"]
    assert (await record_of(api, "c"))["duplicate_of"] == "a"
    await delete(api, "a")
    assert [(await record_of(api, id))["duplicate_of"] for id in "cd"] == [None, "c"]
    assert (await api.read("/api/incidents/d"))["revisions"][-1]["kind"] == "unlinked"


async def test_its_title_leaves_an_incident_that_was_merged_into_it_and_restored(ledger_api):
    api = ledger_api
    kept = (await api.send_json("/api/incidents", POOL | {"logs": "ERROR one"}))["id"]
    seen = {"title": SECRET["title"], "logs": "ERROR two"}
    gone = (await api.send_json("/api/incidents", seen))["id"]
    await api.send_json(f"/api/incidents/{kept}/merge", {"into": gone})
    assert (await record_of(api, gone))["logs"] == "ERROR two\nERROR one"
    await api.send_json(f"/api/incidents/{kept}/restore", None)
    assert (await delete(api, gone))["merged"] == []
    assert "zanzibar" not in (await all_text(api)).lower()
    assert (await record_of(api, kept))["logs"] == "ERROR one"


async def test_incidents_that_were_merged_into_it_go_with_it(ledger_api):
    api = ledger_api
    reports = ({"title": "Zanzibar is slow"}, {"title": "Orders wait"}, {"title": "Checkout fails"})
    first, second, last = [(await api.send_json("/api/incidents", seen))["id"] for seen in reports]
    await api.send_json(f"/api/incidents/{second}/updates", {"text": "Zanzibar's importer did it"})
    await api.send_json(f"/api/incidents/{first}/merge", {"into": second})
    await api.send_json(f"/api/incidents/{second}/merge", {"into": last})
    await api.resolve(id="recurrence", duplicate_of=last)
    await api.send_json("/api/incidents/recurrence/retire", None)
    assert (await delete(api, last))["merged"] == [second, first]
    assert "zanzibar" not in (await all_text(api)).lower()
    assert (await record_of(api, "recurrence"))["duplicate_of"] is None


async def test_its_text_leaves_the_incidents_that_took_it_over_and_theirs_stays(ledger_api):
    api, own_logs = ledger_api, "\n".join(f"ERROR pool wait {n}" for n in range(300))
    reports = (
        {"title": "Zanzibar is slow", "logs": "ERROR pool wait 1\nERROR Zanzibar timed out"},
        {"title": "Orders wait"},
        POOL | {"logs": own_logs},
    )
    gone, second, last = [(await api.send_json("/api/incidents", seen))["id"] for seen in reports]
    for id, text, action in (
        (gone, "Zanzibar's importer did it\nAsk the Zanzibar team", "Stop Zanzibar"),
        (second, "The queue is long", "Add workers"),
    ):
        update = {"text": text, "remedies": [{"action": action, "outcome": "FAILED"}]}
        await api.send_json(f"/api/incidents/{id}/updates", update)
    await api.send_json(f"/api/incidents/{gone}/merge", {"into": second})
    await api.send_json(f"/api/incidents/{second}/merge", {"into": last})
    await api.send_json(f"/api/incidents/{last}/updates", {"logs": "ERROR later"})
    await api.send_json(f"/api/incidents/{last}/diagnose", None)
    closing = {"id": last, "root_cause": POOL_CAUSE}
    await api.send_json(RESOLVE, closing, headers={"Idempotency-Key": "close"})
    await api.analyze(REPORT)
    assert "Zanzibar's importer" in (await record_of(api, last))["narrative"]

    await delete(api, gone)
    assert "zanzibar" not in (await all_text(api)).lower()
    left = await record_of(api, last)
    assert left["logs"] == f"{own_logs}\nERROR later"
    assert (left["narrative"], left["root_cause"]) == ("The queue is long", POOL_CAUSE)
    assert "Orders wait" in left["symptoms"]
    assert [remedy["action"] for remedy in left["remedies"]] == ["Add workers"]
    assert (await api.oncall.ledger.as_of(last, 1)).logs == own_logs


@pytest.mark.parametrize("merged_by", ["this release", "0.2"])
async def test_its_alerts_leave_the_incident_that_took_them_over(ledger_api, merged_by):
    api = ledger_api
    secret = {"name": "Lag", "summary": "Zanzibar is slow", "description": "Ask Zanzibar"}
    sent = (group(alert("a", **secret), alert("b", **secret)), group(alert(status="resolved")))
    gone, kept = [(await api.send_json(ALERTMANAGER, one))["id"] for one in sent]
    await api.send_json(f"/api/incidents/{gone}/merge", {"into": kept})
    (before,) = await settled(api)
    assert (before["episode"]["total"], before["episode"]["firing"]) == (3, True)
    if merged_by == "0.2":
        migration = import_module("oncall_memory.db.migrations.versions.0021_merged_alerts")
        async with api.oncall.database.transaction() as connection:
            await connection.exec_driver_sql("UPDATE alerts SET merged_from = NULL")
            await connection.exec_driver_sql(migration.FIND_EARLIER_MERGES)

    await delete(api, gone)
    assert "zanzibar" not in (await all_text(api)).lower()
    (after,) = await settled(api)
    assert (after["episode"]["total"], after["episode"]["firing"]) == (1, False)
