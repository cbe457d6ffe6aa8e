"""Every way of resolving an open incident keeps all that was recorded on it."""

import pytest

from tests.support.api import POOL, POOL_FIX, RESTART
from tests.support.ledger import RESOLVE, record_of

WARNING = "Do not delete the WAL without a snapshot"
FAILED = {"action": RESTART, "outcome": "FAILED", "note": None}
FIXED = {"action": POOL_FIX, "outcome": "WORKED", "note": None}


async def worked_on(api, **options):
    id = (await api.send_json("/api/incidents", POOL | {"logs": "ERROR first"}, **options))["id"]
    await api.send_json(f"/api/incidents/{id}/updates", {"text": WARNING, "remedies": [FAILED]})
    return id


@pytest.mark.parametrize("params", [{}, {"expected_revision": 2}])
async def test_a_resolution_adds_to_an_open_incident(ledger_api, params):
    id = await worked_on(ledger_api)
    sent = {"id": id, "remedies": [FIXED], "narrative": "We closed it.", "logs": "ERROR last"}
    resolution = await ledger_api.send_json(RESOLVE, sent, params=params)
    assert (resolution["warnings"], resolution["retained"].count(WARNING)) == ([], 1)
    record = await record_of(ledger_api, id)
    assert record["remedies"] == [FAILED, FIXED]
    assert record["narrative"] == f"We closed it.\n\n{WARNING}"
    assert record["logs"] == "ERROR first\nERROR last"


async def test_a_form_that_saw_the_remedies_may_replace_them_but_not_a_later_note(ledger_api):
    id = await worked_on(ledger_api)
    copy = (await ledger_api.read(f"/api/incidents/{id}/timeline"))["resolution"]["narrative"]
    await ledger_api.send_json(f"/api/incidents/{id}/updates", {"text": "The replica lags"})
    sent = {"id": id, "remedies": [FIXED], "narrative": copy}
    await ledger_api.send_json(RESOLVE, sent, params={"expected_revision": 2, "overwrite": True})
    record = await record_of(ledger_api, id)
    assert record["remedies"] == [FIXED]
    assert record["narrative"] == f"{WARNING}\n\nThe replica lags"


async def test_resolving_again_keeps_the_notes_but_for_one_that_was_corrected_out(ledger_api):
    id = await worked_on(ledger_api)
    await ledger_api.resolve({"id": id})
    await ledger_api.resolve({"id": id, "narrative": "In short."})
    assert (await record_of(ledger_api, id))["narrative"] == f"In short.\n\n{WARNING}"
    await ledger_api.patch(f"/api/incidents/{id}", json={"narrative": "Shorter."})
    await ledger_api.resolve({"id": id, "category": "leak"})
    assert (await record_of(ledger_api, id))["narrative"] == "Shorter."


async def test_resolving_a_diagnosis_closes_the_incident_that_was_opened_from_it(ledger_api):
    diagnosis = (await ledger_api.analyze())["id"]
    of = {"params": {"diagnosis_id": diagnosis}}
    id = await worked_on(ledger_api, **of)
    assert (await ledger_api.read(f"/api/diagnoses/{diagnosis}"))["incident_id"] == id
    resolution = await ledger_api.send_json(RESOLVE, POOL | {"remedies": [FIXED]}, **of)
    (record,) = (await ledger_api.read("/api/incidents"))["items"]
    assert (resolution["id"], record["status"]) == (id, "resolved")
    assert record["remedies"] == [FAILED, FIXED]


async def test_resolving_a_merged_incident_names_the_one_that_goes_on(ledger_api):
    source, target = await worked_on(ledger_api), await worked_on(ledger_api)
    await ledger_api.send_json(f"/api/incidents/{source}/merge", {"into": target})
    refusal = await ledger_api.post(RESOLVE, json={"id": source})
    assert refusal.json()["detail"] == f"This incident was merged, and goes on as {target}."
