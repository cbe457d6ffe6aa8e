"""What release 0.1 misread is repaired once, and nothing newer is touched."""

import json
import zipfile
from pathlib import Path

import pytest

from oncall_memory.ops.backup import restore_backup
from tests.support.ledger import record_of

BACKUP = Path(__file__).parent / "0.1" / "ledger.zip"
FIX = "We deleted old segments."
AT = "2026-03-25T00:00:00Z"
POSTMORTEM = {
    "id": "search",
    "title": "Search is stale",
    "narrative": f"## Root cause\nThe disk was full.\n\n## Resolution\n{FIX}",
    "remedies": [{"action": FIX, "outcome": "WORKED", "note": None}],
}
RUSSIAN = "Поиск не работает"
GARBLED = {
    "id": "inc-7a21a5ff73e5",
    "title": RUSSIAN.encode("cp1251").decode("cp1252"),
    "service": "search",
    "occurred_at": AT,
}


async def upload(api, name, text):
    response = await api.post("/api/import", files={"files": (name, text.encode())})
    return response.raise_for_status().json()


async def from_export(api, folder, record, kind):
    revision = {"number": 1, "at": AT, "kind": kind, "author": None, "changes": []}
    await upload(api, "export.jsonl", json.dumps(record | {"revisions": [revision]}))


async def from_backup(api, folder, record, kind, backup=BACKUP, **further):
    """Restore the released backup, with this record added to it."""
    incident = {"id": record["id"], "record": json.dumps(record).replace("\\", "\\\\")}
    incident |= {"logs": "", "log_digest": "", "corrected": "{}", "revision": "1", "change": "1"}
    incident |= {"created_at": AT, "updated_at": AT, "listed_at": AT}
    incident |= {"status": "resolved", "words": ""}
    revision = {"incident_id": record["id"], "number": "1", "at": AT, "kind": kind, "changes": "[]"}
    added = {"incidents": incident, "revisions": revision, **further}
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(folder / "ledger.zip", "w") as new:
        new.writestr("manifest.json", manifest := old.read("manifest.json"))
        for table, columns in json.loads(manifest)["tables"].items():
            rows = old.read(f"{table}.copy").decode()
            if table in added:
                rows += "\t".join(added[table].get(column, "\\N") for column in columns) + "\n"
            new.writestr(f"{table}.copy", rows)
    await restore_backup(api.oncall.database, folder / "ledger.zip", replace=False)


each_way = pytest.mark.parametrize("take", [from_export, from_backup])


@each_way
@pytest.mark.parametrize(
    ("kind", "outcome", "revisions"), [("imported", "UNVERIFIED", 2), ("resolved", "WORKED", 1)]
)
async def test_only_a_guessed_fix_loses_its_outcome(
    ledger_api, tmp_path, take, kind, outcome, revisions
):
    await take(ledger_api, tmp_path, POSTMORTEM, kind)
    detail = await ledger_api.read("/api/incidents/search")
    assert detail["incident"]["remedies"][0]["outcome"] == outcome
    assert (detail["revision"], detail["corrected"]) == (revisions, [])
    first = await ledger_api.read("/api/incidents/search/revisions/1")
    assert first["remedies"] == POSTMORTEM["remedies"]


async def test_a_stated_outcome_stays_through_import_and_export(ledger_api):
    await upload(ledger_api, "history.jsonl", json.dumps(POSTMORTEM))
    (remembered,) = await ledger_api.oncall.diagnoses.history()
    assert remembered.remedies[0].outcome == "WORKED"
    export = (await ledger_api.get("/api/export")).text
    await ledger_api.delete("/api/incidents/search")
    await upload(ledger_api, "export.jsonl", export)
    assert (await record_of(ledger_api, "search"))["remedies"][0]["outcome"] == "WORKED"


@each_way
async def test_the_original_file_mends_a_garbled_record(ledger_api, tmp_path, take):
    await take(ledger_api, tmp_path, GARBLED, "imported")
    rows = f"Title,Service,Date\nВход не работает,auth,2026-03-25\n{RUSSIAN},search,2026-03-25"
    report = await upload(ledger_api, "log.csv", rows)
    assert (report["created"], report["updated"]) == (1, 1)
    assert (await record_of(ledger_api, GARBLED["id"]))["title"] == RUSSIAN


async def test_a_saved_precedent_gets_what_its_grade_stood_for(ledger_api):
    await restore_backup(ledger_api.oncall.database, BACKUP, replace=False)
    (alerted,) = (await ledger_api.read("/api/incidents", status="open"))["items"]
    link = (await ledger_api.read(f"/api/incidents/{alerted['id']}"))["episode"]["diagnosis_id"]
    best = (await ledger_api.read(f"/api/diagnoses/{link}"))["precedents"][0]
    assert (best["grade"], best["same_failure"], best["same_service"]) == (
        "direct_match",
        "yes",
        True,
    )


async def test_a_write_up_that_0_2_had_read_gets_its_impact_and_action_items(ledger_api, tmp_path):
    narrative = "Search was down for 8 minutes.\n\n## (Afterwards) Actions\n- [ ] Alert on the disk"
    record = POSTMORTEM | {"narrative": narrative, "retrospective": True}
    # As of the record's own change, so that only the migration has it looked at again.
    state = {"incident_id": "search", "change": "1", "digest": "read", "rejected": "{}"}
    state |= {"asked_model": "t", "to_review": "f"}
    backup = BACKUP.parents[1] / "0.2" / "ledger.zip"
    await from_backup(ledger_api, tmp_path, record, "imported", backup, write_ups=state)
    await ledger_api.oncall.findings.catch_up()
    found = await record_of(ledger_api, "search")
    assert found["impact_minutes"] == 8
    assert [(item["text"], item["status"]) for item in found["action_items"]] == [
        ("Alert on the disk", "open")
    ]
