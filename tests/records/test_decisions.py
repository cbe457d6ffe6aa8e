"""Labels, splits and relevance marks are decisions: signed, listed and reversible."""

import json
from pathlib import Path

import pytest

from oncall_memory.errors import ConflictError
from oncall_memory.ops.backup import restore_backup
from oncall_memory.records.decisions import Edit, NewDecision
from oncall_memory.records.revisions import Actor
from tests.support.api import POOL
from tests.support.ledger import all_text, record_of

RELEASED = Path(__file__).parents[1] / "formats" / "0.2"


async def repeats(api, count, **fields):
    for number in range(1, count + 1):
        await api.resolve(id=f"INC-{number}", occurred_at=f"2025-{number:02}-01", **fields)


async def decisions_of(api, id):
    return (await api.read(f"/api/incidents/{id}"))["decisions"]


async def undo(api, decision, **params):
    return await api.send_json(f"/api/decisions/{decision}/undo", None, params=params)


async def failures(api):
    found = (await api.read("/api/recurring"))["items"]
    return sorted(sorted(one["id"] for one in f["incidents"] + f["possible"]) for f in found)


async def test_labels_are_signed_leave_extra_alone_and_are_undone_in_any_order(ledger_api):
    api = ledger_api
    await repeats(api, 2, ticket="T-9")
    before = await record_of(api, "INC-2")
    labels = [{"category": "leak", "confirm_symptoms": True}, {"category": "config"}]
    for label in (*labels, {"not_the_same_as": "INC-1"}, labels[1]):
        await api.send_json("/api/labels", {"id": "INC-2", **label}, params={"author": "Kim"})
    first, second, third = await decisions_of(api, "INC-2")
    assert (second["summary"], second["author"]) == ("Set the category to config.", "Kim")
    assert ((await record_of(api, "INC-2"))["extra"], await failures(api)) == (before["extra"], [])

    await undo(api, first["id"], author="Ravi")
    record = await record_of(api, "INC-2")
    assert (record["category"], len(record["rulings"])) == ("config", 1)
    for decision in (third, second, first):
        await undo(api, decision["id"])
    assert (await record_of(api, "INC-2"), await failures(api)) == (before, [["INC-1", "INC-2"]])
    assert [one["undone_by"] for one in await decisions_of(api, "INC-2")] == ["Ravi", None, None]
    assert (await api.post("/api/decisions/no%00ne/undo")).status_code == 404


async def test_a_decision_does_not_write_over_what_changed_meanwhile(ledger_api):
    await ledger_api.resolve()
    seen = await ledger_api.oncall.ledger.get("INC-1")
    await ledger_api.patch("/api/incidents/INC-1", json={"symptoms": ["503", "Timeouts"]})
    stale = NewDecision("label", "Rewrote it.", [Edit(seen, {"symptoms": ["503s"]})])
    with pytest.raises(ConflictError):
        await ledger_api.oncall.decisions.make(lambda: stale, actor=Actor("Kim"))


async def test_a_split_is_undone_on_every_record_that_it_relinked(ledger_api):
    api = ledger_api
    await repeats(api, 3)
    for id in ("INC-2", "INC-3"):
        await api.patch(f"/api/incidents/{id}", json={"duplicate_of": "INC-1"})
    for _ in range(2):
        key = {"Idempotency-Key": "k"}
        await api.send_json("/api/recurring/split", {"ids": ["INC-1"]}, headers=key)
    assert await failures(api) == [["INC-2", "INC-3"]]
    (split,) = await decisions_of(api, "INC-3")
    assert (await undo(api, split["id"]))["ids"] == ["INC-1", "INC-2", "INC-3"]
    links = [(await record_of(api, id))["duplicate_of"] for id in ("INC-2", "INC-3")]
    assert (links, await failures(api)) == (["INC-1"] * 2, [["INC-1", "INC-2", "INC-3"]])


@pytest.mark.parametrize("leaving", ["INC-1", "INC-2"])
async def test_linking_a_record_again_keeps_the_third_in_the_group(ledger_api, leaving):
    await repeats(ledger_api, 3)
    await ledger_api.send_json("/api/recurring/split", {"ids": [leaving]})
    assert leaving not in (await failures(ledger_api))[0]
    await ledger_api.send_json("/api/labels", {"id": "INC-2", "duplicate_of": "INC-1"})
    assert await failures(ledger_api) == [["INC-1", "INC-2", "INC-3"]]


async def test_undoing_a_mark_lets_the_earlier_one_count_and_then_none(ledger_api):
    api = ledger_api
    await api.resolve()

    async def verdict():
        return (await api.precedents())[0]["feedback"]

    for relevant in (True, True, False):
        await api.send_json("/api/marks", {"seen": POOL, "relevant": {"INC-1": relevant}})
    first, second = await decisions_of(api, "INC-1")
    assert await verdict() is False
    await undo(api, second["id"])
    assert await verdict() is True
    await undo(api, first["id"])
    assert await verdict() is None


async def test_deleting_an_incident_takes_its_title_out_of_marks_on_others(ledger_api):
    seen = {"title": "Zanzibar is down"}
    await ledger_api.resolve()
    await ledger_api.resolve(seen, id="INC-2")
    await ledger_api.send_json("/api/marks", {"seen": seen, "relevant": {"INC-1": True}})
    await ledger_api.delete("/api/incidents/INC-2")
    (mark,) = await decisions_of(ledger_api, "INC-1")
    assert mark["summary"] == "Marked it relevant to a deleted incident."
    assert "Zanzibar" not in await all_text(ledger_api)


@pytest.mark.parametrize("name", ["decided.zip", "decided.jsonl"])
async def test_what_0_2_stored_becomes_decisions_that_can_be_undone(ledger_api, name):
    api, path = ledger_api, RELEASED / name
    if path.suffix == ".zip":
        await restore_backup(api.oncall.database, path, replace=False)
    else:
        await api.post("/api/import", files={"files": (name, path.read_bytes())})
    files = {"files": ("again.jsonl", (RELEASED / "decided.jsonl").read_bytes())}
    assert (await api.post("/api/import", files=files)).json()["unchanged"] == 3

    ids = [json.loads(line)["id"] for line in files["files"][1].splitlines()]
    found = {id: await decisions_of(api, id) for id in ids}
    assert {id: [(one["kind"], one["author"]) for one in found[id]] for id in ids} == {
        "2026-03-04-gateway": [("review", "Sam")],
        "INC-1": [("label", "Kim"), ("relevance", "Ravi")],
        "INC-2": [("label", "Kim")],
    }
    assert (await record_of(api, "INC-1"))["extra"] == {"ticket": "T-9"}
    assert (await failures(api), (await api.read("/api/review"))["reviewed"]) == ([], 1)

    for decision in (one for id in ids for one in found[id]):
        await undo(api, decision["id"])
    write_up = await record_of(api, "2026-03-04-gateway")
    assert (write_up["root_cause"], write_up["remedies"]) == (None, [])
    assert (await record_of(api, "INC-2"))["duplicate_of"] == "INC-1"
    assert (await api.read("/api/review"))["total"] == 1


async def test_rulings_survive_a_csv_export_and_a_users_own_column_stays_theirs(ledger_api):
    api = ledger_api
    await api.resolve(rulings="See the minutes", first_occurrence="2024-01-01")
    await api.send_json("/api/labels", {"id": "INC-1", "first_occurrence": True})
    before = await record_of(api, "INC-1")
    assert before["extra"] == {"rulings": "See the minutes", "first_occurrence": "2024-01-01"}
    exported = (await api.get("/api/export", params={"format": "csv"})).text
    await api.delete("/api/incidents/INC-1")
    await api.post("/api/import", files={"files": ("export.csv", exported)})
    after = await record_of(api, "INC-1")
    assert (after["rulings"], after["extra"]) == (before["rulings"], before["extra"])
